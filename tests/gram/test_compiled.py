"""The tasks that the compiled rounds call, against the formula written out."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import widemargin as wm
from benchmarks.optimality import violation
from widemargin import kernels as K
from widemargin.gram.base import BaseGram
from widemargin.gram.build import CentredKernel
from widemargin.gram.class_blocks import ClassBlocks
from widemargin.gram.compiled import _block, _estimate, _product
from widemargin.gram.fused import FusedGram
from widemargin.runtime.team import working_as_team
from widemargin.runtime.threads import using_threads

ROWS, GAMMA = 901, 0.1

SHAPES = {
    "narrow": lambda rng: rng.standard_normal((ROWS, 5)) + 100,
    "cached": lambda rng: rng.standard_normal((ROWS, 40)) / 3,
    "rounded": lambda rng: rng.standard_t(3, (ROWS, 201)) / 12 + 1,
    "float32": lambda rng: (rng.standard_normal((ROWS, 130)) / 8 + 3).astype(np.float32),
    "pixels": lambda rng: rng.integers(0, 256, (ROWS, 101)) / 255,
    "fine pixels": lambda rng: rng.integers(0, 1024, (ROWS, 101)) / 1023,
    "very wide": lambda rng: rng.standard_normal((ROWS, 460)) / 12,
    "outliers": lambda rng: rng.standard_t(2, (ROWS, 5)),
    "binary": lambda rng: (rng.random((ROWS, 200)) < 0.1) * 0.5,
    "sparse": lambda rng: sparse.random_array((ROWS, 900), density=0.05, random_state=rng).tocsr(),
}


TASKS = {"matvec": _product, "approx_matvec": _estimate, "approx_block": _block}


def call(compiled, name, job):
    """From Python, so that these tests also run on a wheel, where nothing may be compiled."""
    TASKS[name](getattr(compiled, name).fixed, job, 0, 0)


@pytest.fixture(params=SHAPES)
def rows(request, rng):
    return SHAPES[request.param](rng)


@pytest.fixture(params=[(0, 1), (100, 3), (ROWS, 1)], ids=["no cache", "small cache", "all cached"])
def served(request, rows, rng):
    """A compiled matrix of shuffled rows, its team, and the same matrix by the formula."""
    columns, threads = request.param
    dense = rows.toarray() if sparse.issparse(rows) else rows.astype(float)
    index = rng.permutation(ROWS)[:800]
    gram = CentredKernel(K.RBF(GAMMA), None).gram(rows, columns * ROWS * 8)
    with using_threads(threads), gram.compiled(index, 200) as compiled, working_as_team() as team:
        yield compiled, team, np.exp(-GAMMA * cdist(dense[index], dense[index], "sqeuclidean"))


@pytest.mark.parametrize(("n_rows", "n_cols"), [(1, 1), (800, 800), (700, 430), (65, 790)])
def test_exact_products(served, rng, n_rows, n_cols):
    compiled, team, matrix = served
    rows, cols = rng.permutation(800)[:n_rows], rng.permutation(800)[:n_cols]
    weights, product = rng.standard_normal(n_cols), np.full(n_rows, np.nan)
    call(compiled, "matvec", (team, rows, cols, weights, product))
    np.testing.assert_allclose(product, matrix[np.ix_(rows, cols)] @ weights, atol=1e-11)


def test_the_error_bound_holds_as_changes_are_made_and_undone(served, rng):
    compiled, team, matrix = served
    rows, (coef, product, bound), (change, error) = (
        np.arange(800),
        np.zeros((3, 800)),
        np.zeros((2, 800)),
    )
    for scale in (100, 1, 1e-3, 10, 0, 0, 0.1):
        cols = np.flatnonzero(coef) if scale == 0 and coef.any() else rng.permutation(300)[:150]
        new = (scale or 1e-6) * rng.standard_normal(len(cols))
        growth = np.abs(new) - np.abs(coef[cols])
        call(compiled, "approx_matvec", (team, rows, cols, new - coef[cols], growth, change, error))
        coef[cols], product, bound = new, product + change, bound + error
        assert (np.abs(product - matrix @ coef) <= bound).all()
        if scale == 100:  # A bound that says nothing would pass too.
            assert bound.max() < 0.02 * np.abs(coef).sum()

        index = np.append(rng.permutation(400)[:158], [3, 3])
        block = np.full((160, 176), np.nan, np.float32)
        call(compiled, "approx_block", (team, index, block))
        np.testing.assert_allclose(block[:, :160], matrix[np.ix_(index, index)], atol=3e-4)


def test_a_pair_of_classes_gets_its_whole_matrix(rng):
    X, labels = SHAPES["rounded"](rng), rng.integers(-1, 3, ROWS)
    blocks = ClassBlocks.of(CentredKernel(K.RBF(GAMMA), None).gram(X, 2**28), labels)
    for pair in ([0, 1], [0, 2], [1, 2]):
        rows = np.flatnonzero(np.isin(labels, pair))
        assert blocks.pair(rows, support_share=0.01) is None
        store, places = blocks.pair(rows, support_share=0.5).stored()
        expected = np.exp(-GAMMA * cdist(X[rows], X[rows], "sqeuclidean"))
        np.testing.assert_allclose(store[np.ix_(places, places)], expected, atol=3e-4)


@pytest.mark.parametrize("machine", ["SVC", "NuSVC", "SVR", "OneClassSVM"])
def test_compiled_rounds_find_what_the_python_rounds_find(machine, rows, rng, monkeypatch):
    scores = rows @ rng.standard_normal(rows.shape[1])
    y = np.digitize(scores, np.quantile(scores, [1 / 3, 2 / 3]))
    with using_threads(3):
        model = getattr(wm, machine)(gamma=GAMMA, tol=1e-6).fit(rows, y)
    found = violation(model, rows, y)
    assert found <= 1e-6
    monkeypatch.setattr(FusedGram, "compiled", BaseGram.compiled)
    monkeypatch.setattr(FusedGram, "compiled_on", BaseGram.compiled_on)
    plain = getattr(wm, machine)(gamma=GAMMA, tol=1e-6).fit(rows, y)
    np.testing.assert_allclose(
        model._decision_values(rows), plain._decision_values(rows), atol=2e-4
    )


def test_unused_lanes_of_integer_rows_stay_finite(rng):
    """Twice the squared norm of such a row is beyond int32."""
    X, y = np.clip(np.rint(rng.normal(3900, 60, (1000, 64))), 0, 4095), rng.integers(2, size=1000)
    X[0, 0] = 0
    model = wm.SVC(gamma=1.05 / (64 * 3600), n_jobs=1).fit(X, y)
    assert np.isfinite(model.intercept_).all()
    assert model.certificate_.kkt_violation == pytest.approx(violation(model, X, y), abs=1e-9)


def test_float32_rows_are_read_as_they_are_and_stored_as_float64(rng):
    X, y = SHAPES["float32"](rng), rng.integers(2, size=ROWS)
    gram = CentredKernel(K.RBF(GAMMA), None).gram(X)
    assert getattr(gram, "source", gram)._sides(np.float64)[0].values is X
    single, double = (wm.SVC(tol=1e-7).fit(rows, y) for rows in (X, X.astype(float)))
    assert single.support_vectors_.dtype == np.float64
    np.testing.assert_allclose(single.decision_function(X), double.decision_function(X), atol=1e-6)
