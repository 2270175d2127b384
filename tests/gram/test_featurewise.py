"""The fused tiles of the featurewise kernels, against their formulas written out."""

import numpy as np
import pytest
from scipy import sparse

from widemargin import kernels as K
from widemargin.gram.build import build_expansion, build_gram

ROWS = 389  # No multiple of any panel, tile or register.


def ratio(top, bottom, of_zeros):
    return np.divide(top, bottom, out=np.full(top.shape, of_zeros), where=bottom > 0)


FORMULAS = {
    K.Laplacian(0.1): lambda x, Z: np.exp(-0.1 * np.abs(x - Z).sum(axis=1)),
    K.Exponential(0.4): lambda x, Z: np.exp(-0.4 * np.sqrt(np.square(x - Z).sum(axis=1))),
    K.Chi2(0.2): lambda x, Z: np.exp(-0.2 * ratio(np.square(x - Z), x + Z, 0.0).sum(axis=1)),
    K.Intersection(): lambda x, Z: np.minimum(x, Z).sum(axis=1),
    K.Tanimoto(): lambda x, Z: ratio(Z @ x, x @ x + (Z * Z).sum(axis=1) - Z @ x, 1.0),
}


def with_close_rows(X):
    """A copy, a copy that has moved a little, one with a tiny feature more, and two of zeros."""
    X[1], X[2], X[3], X[4:6] = X[0], X[0] * (1 + 1e-7), X[0] + 1e-9 * (X[0] == 0), 0
    X[-6:] = X[:6]
    return X


def narrow(rng):
    return with_close_rows(rng.exponential(size=(ROWS, 5)))


def wide(rng):
    return with_close_rows(rng.random((ROWS, 131)) * (rng.random((ROWS, 131)) < 0.7) / 4)


def far_from_the_origin(rng):
    return narrow(rng) + 1e6


def mostly_zeros(rng):
    return with_close_rows(rng.exponential(size=(ROWS, 120)) * (rng.random((ROWS, 120)) < 0.1))


def with_a_full_column(rng):
    X = mostly_zeros(rng)
    X[:, 0], X[:, 1] = 2020 + rng.integers(0, 3, ROWS), 7
    return sparse.csr_array(X)


def hashed(rng):
    """Far more columns than values, and the last rows have columns of their own."""
    X = mostly_zeros(rng)
    X[:350, -9:] = 0
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, X.indices * 1000, X.indptr), shape=(ROWS, 120_000))


SHAPES = narrow, wide, far_from_the_origin, mostly_zeros, with_a_full_column, hashed


@pytest.fixture(
    scope="module",
    params=[(kernel, make) for kernel in FORMULAS for make in SHAPES],
    ids=lambda case: f"{type(case[0]).__name__}-{case[1].__name__}",
)
def case(request):
    kernel, make = request.param
    X = make(np.random.default_rng(0))
    dense = X[:, np.unique(X.indices)].toarray() if sparse.issparse(X) else X
    return kernel, X, np.array([FORMULAS[kernel](x, dense) for x in dense])


def assert_near(found, expected, share=1e-11):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


def test_exact_methods(case, rng):
    kernel, X, matrix = case
    gram, rows = build_gram(kernel, kernel._encode(X), 2**24), rng.permutation(ROWS)
    weights = rng.standard_normal((95, 3))
    assert_near(kernel(X), matrix)
    assert_near(gram.diag(), matrix.diagonal())
    assert_near(gram.block(rows, rows), matrix[np.ix_(rows, rows)])
    assert_near(gram.matvec(rows, rows[:95], weights), matrix[np.ix_(rows, rows[:95])] @ weights)
    assert_near(gram.matvec(rows, np.arange(95), weights[:, 0]), matrix[rows, :95] @ weights[:, 0])


@pytest.mark.parametrize("columns_kept", [0, ROWS])
def test_rough_products_stay_within_their_error_bound(case, rng, columns_kept):
    kernel, X, matrix = case
    gram, rows = build_gram(kernel, kernel._encode(X), columns_kept * ROWS * 5), np.arange(ROWS)
    # With one column, the bound is that of each value.
    for cols in (*np.arange(8)[:, None], rng.permutation(ROWS)[:67]):
        weights = rng.standard_normal(len(cols)) * 10.0 ** rng.integers(-3, 4, len(cols))
        product, bound = gram.approx_matvec(rows, cols, weights)
        size = matrix.max() * np.abs(weights).sum()
        bound = 1e-11 * size + (0 if bound is None else bound)
        assert (np.abs(product - matrix[:, cols] @ weights) <= bound).all()
        assert np.max(bound) < 0.01 * size  # A bound that says nothing would pass too.
    assert_near(gram.approx_block(rows), matrix, 1e-3)


@pytest.mark.parametrize("count", [1, ROWS])
def test_expansions(case, rng, count):
    kernel, X, matrix = case
    weights = sparse.random_array((350, 4), density=0.6, format="csr", random_state=rng)
    expansion = build_expansion(kernel, kernel._encode(X[:350]), weights)
    assert_near(expansion(kernel._encode(X[-count:])), matrix[-count:, :350] @ weights)
