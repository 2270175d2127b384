"""Every fast way to serve a vector kernel, against the formula written out."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from widemargin import kernels as K
from widemargin.gram.build import build_expansion, build_gram
from widemargin.gram.cached import CachedGram
from widemargin.gram.panels import ByteRows
from widemargin.gram.triangle import TriangleGram
from widemargin.runtime.simd import HAS_PAIR_PRODUCTS
from widemargin.runtime.threads import using_threads
from widemargin.samples.quantizer import Quantizer
from widemargin.samples.vectors import Vectors

ROWS = 701  # No multiple of any panel, tile or register.


def narrow(rng):
    return rng.standard_normal((ROWS, 5))


def wide(rng):
    return rng.standard_normal((ROWS, 77)) / 4


def embeddings(rng):
    """Wide enough to be rounded, with an odd last piece, a spike, and a row at the centre."""
    X = rng.standard_normal((ROWS, 201)) / 8
    X[3, 7], X[4] = 5, 0
    return X + 1


def far_from_the_origin(rng):
    return rng.standard_normal((ROWS, 5)) + 1e7


def pixels(rng):
    return rng.integers(0, 256, (ROWS, 101)) / 255


def fine_pixels(rng):
    return rng.integers(0, 1024, (ROWS, 101)) / 1023


def very_wide(rng):
    """Its columns are cached on every processor."""
    return rng.standard_normal((ROWS, 460)) / 16


def mostly_zeros(rng):
    return (rng.random((ROWS, 120)) < 0.1) * 1.0


def few_values(rng):
    return mostly_zeros(rng) * rng.integers(1, 3, (ROWS, 120))


def text(rng):
    X = sparse.random_array((ROWS, 3000), density=0.02, format="lil", random_state=rng)
    X[5] = 0
    return X.tocsr()


def full_but_csr(rng):
    return sparse.csr_array(wide(rng))


def hashed(rng):
    """Far more columns than values."""
    X = sparse.random_array((ROWS, 300), density=0.02, format="csr", random_state=rng)
    return sparse.csr_array((X.data, X.indices * 1000, X.indptr), shape=(ROWS, 300_000))


FORMULAS = {
    "gaussian": (K.RBF(0.1), lambda A, B: np.exp(-0.1 * cdist(A, B, "sqeuclidean"))),
    "cubic": (K.Polynomial(3, 0.1, 1.0), lambda A, B: (0.1 * A @ B.T + 1) ** 3),
    "square": (K.Polynomial(2, 0.1, -1.0), lambda A, B: (0.1 * A @ B.T - 1) ** 2),
    "sigmoid": (K.Sigmoid(0.1, -0.5), lambda A, B: np.tanh(0.1 * A @ B.T - 0.5)),
    "linear": (K.Linear(), lambda A, B: A @ B.T),
}
SHAPES = (narrow, wide, pixels, mostly_zeros, text, hashed, full_but_csr)
CASES = [(name, make) for name in FORMULAS for make in SHAPES]
GAUSSIAN_SHAPES = (
    far_from_the_origin,
    embeddings,
    few_values,
    fine_pixels,
    very_wide,
)
CASES += [("gaussian", make) for make in GAUSSIAN_SHAPES]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0]}-{case[1].__name__}")
def case(request, rng):
    name, make = request.param
    (kernel, formula), X = FORMULAS[name], make(rng)
    dense = X[:, np.unique(X.indices)].toarray() if sparse.issparse(X) else X
    return kernel, X, formula(dense, dense)


def assert_near(found, expected, share=1e-12):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


def test_exact_methods(case, rng):
    kernel, X, matrix = case
    gram = build_gram(kernel, kernel._encode(X), 2**24)
    rows, cols = rng.permutation(ROWS)[:333], rng.permutation(ROWS)[:95]
    weights = rng.standard_normal((len(cols), 3))
    block = matrix[np.ix_(rows, cols)]
    assert_near(gram.diag(), matrix.diagonal())
    assert_near(gram.block(rows, cols), block)
    assert_near(gram.matvec(rows, cols, weights), block @ weights)
    assert_near(gram.matvec(rows, cols, weights[:, 0]), block @ weights[:, 0])
    part = np.arange(0, 333, 2)
    assert_near(gram.subset(rows).block(part, part), matrix[np.ix_(rows[part], rows[part])])


@pytest.mark.parametrize("columns_kept", [0, 40, ROWS])
def test_rough_products_stay_within_their_error_bound(case, rng, columns_kept):
    kernel, X, matrix = case
    gram = build_gram(kernel, kernel._encode(X), columns_kept * ROWS * 4)
    for count in (ROWS, 100, 500):
        rows, cols = np.sort(rng.permutation(ROWS)[:count]), rng.permutation(200)[:67]
        weights = rng.standard_normal(len(cols)) * 10.0 ** rng.integers(-3, 4, len(cols))
        block = matrix[np.ix_(rows, cols)]
        product, bound = gram.approx_matvec(rows, cols, weights)
        size = np.abs(block).max() * np.abs(weights).sum()
        bound = 1e-12 * size + (0 if bound is None else bound)
        assert (np.abs(product - block @ weights) <= bound).all()
        assert np.max(bound) < 1e-3 * size  # A bound that says nothing would pass too.
        index = np.append(rng.permutation(250)[:90], [3, 3])
        is_rounded = X.shape[1] == 201
        assert_near(
            gram.approx_block(index), matrix[np.ix_(index, index)], 1e-4 if is_rounded else 1e-5
        )


@pytest.mark.parametrize("count", [1, 11, 401])
def test_expansions(case, rng, count):
    kernel, X, matrix = case
    weights = sparse.random_array((400, 4), density=0.6, format="csr", random_state=rng)
    expansion = build_expansion(kernel, kernel._encode(X[:400]), weights)
    samples, expected = kernel._encode(X[-count:]), matrix[-count:, :400] @ weights
    assert_near(expansion(samples), expected)
    expansion.dtype = np.float32
    assert_near(expansion(samples), expected, 1e-4)


def test_threads_do_not_change_a_product(rng):
    kernel, X = K.RBF(0.1), rng.standard_normal((5000, 8))
    gram, rows = build_gram(kernel, kernel._encode(X), 0), np.arange(5000)
    weights, products = rng.standard_normal(300), []
    for threads in (1, 3):
        with using_threads(threads):
            products.append(gram.approx_matvec(rows, rows[:300], weights)[0])
    np.testing.assert_array_equal(*products)


def test_the_cache_keeps_to_its_budget(rng):
    kernel = K.RBF(0.1)
    gram = build_gram(kernel, kernel._encode(very_wide(rng)), 100_000)
    assert isinstance(gram, CachedGram)
    assert 0 < gram.store.nbytes <= 100_000


@pytest.mark.skipif(not HAS_PAIR_PRODUCTS, reason="this processor has no 16-bit pair products")
def test_pixels_take_the_integer_path(rng):
    kernel = K.RBF(0.1)
    assert build_gram(kernel, kernel._encode(pixels(rng)), 0)._layout.is_quantized


@pytest.mark.parametrize("levels", [2, 200, 256, 257])
def test_bytes_give_exact_distances_on_any_processor(levels, rng, monkeypatch):
    monkeypatch.setattr("widemargin.gram.layouts.HAS_PAIR_PRODUCTS", True)
    monkeypatch.setattr("widemargin.gram.layouts.HAS_BYTE_PRODUCTS", True)
    X, kernel, rows = (
        rng.integers(levels, size=(ROWS, 101)) / levels - 3,
        K.RBF(0.1),
        np.arange(ROWS),
    )
    X[0], X[1] = X.min(), X.max()
    gram = build_gram(kernel, kernel._encode(X), 0)
    assert isinstance(gram._layout.rows(np.float32), ByteRows) == (levels <= 256)
    expected = np.exp(-0.1 * cdist(X, X, "sqeuclidean"))
    np.testing.assert_allclose(gram.block(rows, rows), expected, rtol=1e-12)


@pytest.mark.parametrize("in_bytes", [False, True])
def test_one_value_off_the_grid_is_noticed(rng, in_bytes):
    X = pixels(rng)
    quantizer = Quantizer.guess(X, in_bytes)
    assert quantizer.encode(X) is not None
    X[-2, 7] += 1e-9
    assert quantizer.encode(X) is None


def test_rows_off_the_support_vectors_grid_are_predicted_exactly(rng):
    support, X = pixels(rng), rng.random((300, 101))
    kernel, formula = FORMULAS["gaussian"]
    weights = sparse.csr_array(rng.standard_normal((ROWS, 1)))
    expansion = build_expansion(kernel, kernel._encode(support), weights)
    assert_near(expansion(kernel._encode(X)), formula(X, support) @ weights)


@pytest.mark.parametrize("size", [1, 128, 300])
def test_a_stored_triangle_holds_the_whole_matrix(case, rng, size):
    kernel, X, matrix = case
    order = rng.permutation(ROWS)[:size]
    triangle = TriangleGram(build_gram(kernel, kernel._encode(X), 0), order)
    rows, cols = rng.permutation(size), rng.permutation(size)
    assert_near(triangle.block(rows, cols), matrix[np.ix_(order[rows], order[cols])])
    assert_near(triangle.diag(), matrix.diagonal()[order])


@pytest.mark.parametrize("rows", [0, 1, 9000])
def test_an_array_is_compressed_as_scipy_would(rng, rows):
    X = (rng.random((rows, 300)) < 0.01) * rng.standard_normal((rows, 300))
    found, expected = Vectors(X).csr(), sparse.csr_array(X)
    for part in ("data", "indices", "indptr", "shape"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))


def test_wide_rows_that_fold_onto_one_hash_are_not_taken_for_repeats():
    columns = np.array([3, 3 + 65521, 3, 7])
    X = sparse.csr_array((np.ones(4), columns, np.arange(5)), shape=(4, 200_000))
    assert Vectors(X).originals.tolist() == [0, 1, 0, 3]
