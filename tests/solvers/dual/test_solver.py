"""Fits large enough for blocks, shrinking and float32 search, checked by unrelated float64 code."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import widemargin as wm
from benchmarks.data import noisy
from benchmarks.optimality import violation
from widemargin.samples.vectors import Vectors
from widemargin.solvers.dual import decomposition
from widemargin.solvers.dual.heuristics import HEURISTICS

MACHINES = {
    "SVC": {"C": 3},
    "NuSVC": {"nu": 0.4},
    "SVR": {"C": 2, "epsilon": 0.2},
    "OneClassSVM": {"nu": 0.2},
}


def sample(rows, features=10, seed=0):
    return noisy(rows, features, seed=seed)[:2]


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize("machine", MACHINES)
def test_the_certificate_is_true_in_float64(machine, tol):
    X, y = sample(2500)
    model = getattr(wm, machine)(gamma=0.1, tol=tol, **MACHINES[machine]).fit(X, y)
    found = violation(model, X, y)
    assert model.certificate_.converged
    assert found <= tol
    assert model.certificate_.kkt_violation == pytest.approx(found, abs=1e-3 * tol)


def test_the_check_itself_sees_a_fit_that_was_stopped():
    X, y = sample(1000)
    with pytest.warns(Warning, match="max_iter"):
        model = wm.SVC(gamma=0.1, max_iter=200).fit(X, y)
    assert violation(model, X, y) == pytest.approx(model.certificate_.kkt_violation)
    assert violation(model, X, y) > 0.1


@pytest.mark.parametrize("seed", range(8))
def test_random_problems_end_optimal(seed):
    rng = np.random.default_rng(seed)
    X, y = sample(rng.integers(300, 1800), rng.choice([4, 30, 70]), seed)
    if seed % 2:
        X = sparse.csr_matrix(X * (rng.random(X.shape) < 0.25))
    y = y + 2 * (rng.random(len(y)) < 0.3) * (seed % 3 == 0)
    model = wm.SVC(
        C=10 ** rng.uniform(-2, 2.5),
        kernel=["rbf", "poly", "linear", "rbf"][seed // 2],
        gamma=10 ** rng.uniform(-1, 0.3) / X.shape[1],
        coef0=1,
        cache_size=rng.choice([0.01, 1, 100]),
    ).fit(X, y)
    assert violation(model, X, y) <= model.tol


def test_shrinking_the_cache_and_threads_change_only_the_route():
    X, y = sample(2000, 60)
    settings = [{}, {"shrinking": False}, {"cache_size": 0.2}, {"n_jobs": 1}, {"n_jobs": 3}]
    scores = [wm.SVC(tol=1e-7, **each).fit(X, y).decision_function(X) for each in settings]
    for other in scores[1:]:
        np.testing.assert_allclose(other, scores[0], atol=1e-5)


@pytest.mark.parametrize("machine", MACHINES)
def test_selecting_from_a_sample_of_rows_ends_optimal(monkeypatch, machine):
    in_every_round = HEURISTICS._replace(blocks_to_sample=0, few_moved=2)
    monkeypatch.setattr(decomposition, "HEURISTICS", in_every_round)
    X, y = sample(3000, 4)
    model = getattr(wm, machine)(gamma=0.3, **MACHINES[machine]).fit(X, y)
    assert model.certificate_.converged
    assert violation(model, X, y) <= model.tol


def test_a_large_penalty_goes_on_in_float64():
    X, y = sample(600, 4)
    model = wm.SVC(C=1e6, gamma=0.2).fit(X, y)
    assert violation(model, X, y) <= model.tol


def test_precision_can_be_changed_after_the_fit(monkeypatch):
    monkeypatch.setattr("widemargin.gram.single._FEWEST_ROWS", 0)
    monkeypatch.setattr("widemargin.gram.single._WORTH_IT", np.inf)
    X, y = sample(1500)
    model = wm.SVC().fit(X, y)
    exact, rough = (
        model.decision_function(X),
        model.set_params(precision="float32").decision_function(X),
    )
    assert 0 < np.abs(exact - rough).max() < 1e-3
    np.testing.assert_array_equal(model.set_params(precision="float64").decision_function(X), exact)


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(C=30),
        wm.SVC(loss="squared_hinge"),
        wm.SVR(C=3),
        wm.SVR(loss="squared_epsilon_insensitive"),
    ],
    ids=repr,
)
def test_a_linear_kernel_starts_at_the_optimum_that_pair_steps_reach(model, rng):
    X, y = sample(900, 6)
    weights = rng.integers(0, 4, len(y))
    quick = clone(model).set_params(kernel="linear", tol=1e-7).fit(X + 50, y, weights)
    plain = clone(quick).set_params(max_iter=10**9).fit(X + 50, y, weights)
    np.testing.assert_allclose(quick.coef_, plain.coef_, atol=1e-5)
    assert quick.certificate_.primal == pytest.approx(plain.certificate_.primal, rel=1e-7)
    assert 3 * np.sum(quick.n_iter_) < np.sum(plain.n_iter_)


@pytest.mark.parametrize("cache_size", [0.1, 100], ids=["by-pair", "stored-whole"])
def test_many_small_classes(rng, cache_size):
    y = rng.integers(0, 12, 400)
    X = rng.standard_normal((400, 60)) + rng.standard_normal((12, 60))[y] / 3
    assert violation(wm.SVC(gamma=0.01, cache_size=cache_size).fit(X, y), X, y) < 1e-9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("machine", ["SVC", "NuSVC", "OneClassSVM"])
def test_repeated_rows_are_solved_as_one(rng, machine, form):
    distinct = (rng.random((700, 30)) < 0.2) * 1.0
    X = distinct[rng.integers(0, 700, 3000)]
    y = X[:, :8].sum(axis=1) + rng.standard_normal(3000) > 1.5  # Equal rows in both classes.
    model = getattr(wm, machine)(gamma=0.1, tol=1e-6, **MACHINES[machine])
    model.set_params(**{"nu": 0.7} if machine == "NuSVC" else {}).fit(form(X), y)
    assert violation(model, form(X), y) <= model.tol
    sizes = np.abs(sparse.csr_array(model.dual_coef_).data)
    sides = y[model.support_] * (machine != "OneClassSVM")
    free = np.column_stack([X[model.support_], sides])[sizes < sizes.max()]
    assert len(np.unique(free, axis=0)) == len(free)


def test_repeated_rows_keep_their_own_weights(rng):
    X, y = sample(600)
    index, weights = rng.integers(0, 600, 2500), 10 ** rng.uniform(-6, 1, 2500)
    repeated = wm.SVC(gamma=0.1, tol=1e-8).fit(X[index], y[index], weights)
    summed = wm.SVC(gamma=0.1, tol=1e-8).fit(X, y, np.bincount(index, weights, 600))
    np.testing.assert_allclose(
        repeated.decision_function(X), summed.decision_function(X), atol=1e-6
    )
    assert (np.abs(repeated.dual_coef_[0]) <= weights[repeated.support_]).all()
    assert abs(repeated.certificate_.duality_gap) < 1e-7


def test_rows_that_differ_below_the_hashs_rounding_stay_apart():
    X = np.column_stack([np.full(3000, 1e9), np.arange(3000) % 50 * 1e-12])
    originals = Vectors(X).originals
    np.testing.assert_array_equal(X[originals], X)
