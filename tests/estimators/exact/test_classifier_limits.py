"""``max_time`` and Ctrl-C among many problems, and in the calibration."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

import widemargin as wm
from tests.estimators.cases import blobs, gaussian
from tests.estimators.fitting.test_time_limit import clock, cut_everywhere  # noqa: F401
from widemargin.estimators.fitting.training import Subproblem
from widemargin.estimators.multiclass.class_scores import code_of
from widemargin.estimators.probability import calibrator, held_out
from widemargin.io.checkpoint import checkpointing
from widemargin.solvers.dual import folds


@pytest.fixture
def ticking(clock):  # noqa: F811
    return clock


@pytest.fixture
def run_out_at(ticking):
    """Limits a model so that its time runs out at the given problem of each fit."""
    ticking.tick = 0.0

    def limited(model, problem):
        def callback(progress):
            if progress.problem >= problem:
                ticking.now += max(0.0, 1.3 - progress.elapsed)

        return clone(model).set_params(max_time=1, callback=callback, n_jobs=1)

    return limited


def clusters(count, size, seed=0):
    centres, y = (
        4 * np.random.default_rng(0).normal(size=(count, 10)),
        np.arange(count * size) % count,
    )
    return centres[y] + np.random.default_rng(seed + 1).normal(size=(len(y), 10)), y


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (wm.SVC(), 0.95),
        (wm.SVC(probability=True), 0.95),
        (wm.SVC(probability=True, class_weight={7: 3, 9: 0}), 0.95),
        (wm.SVC(kernel="linear", C=np.inf), 0.95),
        (wm.SVC(multi_class="ovr"), 0.95),
        (wm.SVC(multi_class="ovr", probability=True), 0.95),
        (wm.SVC(multi_class="ecoc", gamma=0.03, probability=True), 0.8),
        (wm.NuSVC(probability=True), 0.95),
    ],
    ids=str,
)
def test_200_classes_start_no_problem_after_the_limit_and_still_predict(
    model, least, run_out_at, monkeypatch
):
    started, solve = [], Subproblem.solve
    monkeypatch.setattr(Subproblem, "solve", lambda *given: started.append(0) or solve(*given))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = run_out_at(model, 2).fit(*clusters(200, 5))
    assert len(started) == 3
    assert (model.certificate_.converged, model.fit_status_) == (False, 1)
    assert model.certificate_[0].converged
    assert not model.certificate_[-1].converged
    assert len(model.certificate_) == len(model.intercept_) == len(model.n_iter_)
    new, labels = clusters(200, 1, seed=1)
    assert np.mean(model.predict(new[::3]) == labels[::3]) > least


def figures(model, matrix, y):
    """Each problem's violation and dual objective, from the fitted model and the whole matrix."""
    coefs = np.zeros((len(y), len(model.intercept_)))
    coefs[model.support_] = model._machine.weights.toarray()
    for coef, signs in zip(coefs.T, code_of(model).toarray()[y].T, strict=True):
        weights = model.class_weight_[y] * (signs != 0)
        if not (weights[signs > 0].any() and weights[signs < 0].any()):
            yield 0.0, 0.0
            continue
        is_nu, product = isinstance(model, wm.NuSVC), matrix @ coef
        size = model.nu * weights.sum() / np.abs(coef).sum() if is_nu else 1
        bound, alpha = weights * (1 / size if is_nu else model.C), signs * coef
        assert abs(coef.sum()) < 1e-9
        assert ((alpha >= 0) & (alpha <= bound * (1 + 1e-9)) & (coef == coef * abs(signs))).all()
        below, above = alpha < bound * (1 - 1e-9), alpha > 0
        rises, falls = np.where(signs > 0, below, above), np.where(signs > 0, above, below)
        gradient = product - (0 if is_nu else signs)
        violation = max(
            gradient[falls & group].max(initial=-np.inf)
            - gradient[rises & group].min(initial=np.inf)
            for group in ([signs > 0, signs < 0] if is_nu else [signs != 0])
        )
        yield max(0, violation), (0 if is_nu else alpha.sum()) - coef @ product * size**2 / 2


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(gamma=0.5),
        wm.SVC(gamma=0.5, C=0.01, class_weight={0: 0, 2: 3}, probability=True),
        wm.SVC(gamma=0.5, multi_class="ecoc", probability=True),
        wm.SVC(gamma=0.5, multi_class=[[1, 0], [-1, 1], [0, -1], [1, 1]], probability=True),
        wm.SVC(kernel="linear", multi_class="ovr"),
        wm.SVC(kernel="precomputed"),
        wm.NuSVC(gamma=0.5, probability=True),
        wm.NuSVC(gamma=0.5, nu=0.4, multi_class="ovr"),
    ],
    ids=str,
)
def test_wherever_many_problems_are_cut_their_certificates_are_true(model, ticking):
    X, y = blobs(80, classes=4)
    matrix = X @ X.T if model.kernel == "linear" else gaussian(X, X)
    X = matrix if model.kernel == "precomputed" else X
    for cut in cut_everywhere(model, X, y, ticking):
        expected = np.array(list(figures(cut, matrix, y)))
        cut.set_params(tol=5, **{"nu" if isinstance(cut, wm.NuSVC) else "C": 0.123})
        found = [(part.kkt_violation, part.dual) for part in cut.certificate_]
        assert_allclose(found, expected, rtol=1e-6, atol=1e-8)
        assert cut.certificate_.kkt_violation == max(found)[0]
        assert all(part.primal >= part.dual - 1e-9 for part in cut.certificate_)
        if cut.probability:
            assert_allclose(cut.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (wm.SVC(probability=True, warm_start=True), np.asarray),
        (wm.SVC(slack_power=2), sparse.csr_array),
        (wm.SVC(loss="squared_hinge", multi_class="ovr"), np.asarray),
        (wm.NuSVC(nu=0.95), np.asarray),
    ],
    ids=str,
)
def test_a_model_with_unreached_problems_is_saved_and_fitted_again(
    model, form, run_out_at, tmp_path
):
    X, y = clusters(5, 12)
    with pytest.warns(ConvergenceWarning):
        cut = run_out_at(model, 1).fit(form(X), y)
    wm.save(cut.set_params(callback=None), tmp_path / "m.wm")
    best = clone(model).fit(form(X), y)
    for again in (wm.load(tmp_path / "m.wm"), pickle.loads(pickle.dumps(cut))):
        assert_array_equal(again.decision_function(X), cut.decision_function(X))
        for found, optimum in zip(again.certificate_, best.certificate_, strict=True):
            assert found.dual - 1e-6 <= optimum.dual <= found.primal + 1e-6
    cut.set_params(max_time=None).fit(form(X), y)
    assert_allclose(cut.decision_function(X), best.decision_function(X), atol=1e-6)


def test_a_checkpoint_with_unreached_problems_is_resumed(run_out_at, tmp_path):
    X, y = clusters(5, 12)
    with checkpointing(tmp_path / "state"), pytest.warns(ConvergenceWarning):
        run_out_at(wm.SVC(), 3).fit(X, y)
    with checkpointing(tmp_path / "state"):
        resumed = wm.SVC().fit(X, y)
    assert_allclose(resumed.decision_function(X), wm.SVC().fit(X, y).decision_function(X))


def test_a_search_scores_unreached_problems_as_they_will_predict(run_out_at):
    X, y = blobs(120, apart=1.5, classes=6)
    model = run_out_at(wm.SVC(gamma=0.5), 2)
    with pytest.warns(ConvergenceWarning):
        solve = wm.SVMSearchCV(model, {"C": [1.0]}, cv=3, n_jobs=1).fit(X, y)
    with pytest.warns(ConvergenceWarning):
        assert solve.best_score_ == pytest.approx(cross_val_score(model, X, y, cv=3).mean())


@pytest.mark.parametrize("n", [150, 2500])
def test_wherever_the_calibration_is_cut_probabilities_follow_the_margin(n, ticking):
    (X, y), (new, labels) = blobs(n, apart=2), blobs(1000, apart=2, seed=1)
    for cut in cut_everywhere(wm.SVC(probability=True), X, y, ticking, 10):
        shares = cut.predict_proba(new)
        assert (np.diff(shares[cut.decision_function(new).argsort(), 1]) >= 0).all()
        if cut.certificate_._is_checked and cut.certificate_.kkt_violation < 0.01:
            assert log_loss(labels, shares) < 0.45


def test_no_fold_starts_after_the_limit(ticking, monkeypatch):
    ticking.tick, solves, solve = 0.0, [], folds.solve_approx

    def slow_solve(*given):
        ticking.now += 10
        return solves.append(0) or solve(*given)

    monkeypatch.setattr(folds, "solve_approx", slow_solve)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = wm.SVC(probability=True, max_time=15).fit(*blobs(2500, apart=1))
    assert len(solves) == 2
    assert model.certificate_.kkt_violation <= model.tol


def test_a_fold_during_which_a_callback_stops_the_fit_is_not_used(monkeypatch):
    seen, fit = [], calibrator.fit_sigmoid

    def stopped_meanwhile(soft, gram, control, *rest):
        for fold in folds.solve_folds(soft, gram, control, *rest):
            control._told_to_stop = True  # As by another problem's round, on another thread.
            yield fold

    monkeypatch.setattr(held_out, "solve_folds", stopped_meanwhile)
    monkeypatch.setattr(calibrator, "fit_sigmoid", lambda *a: seen.append(a[0]) or fit(*a))
    with pytest.warns(ConvergenceWarning, match="callback"):
        wm.SVC(probability=True).fit(*blobs(300, apart=1))
    assert np.isnan(seen[0]).all()


def test_ctrl_c_in_the_calibration_leaves_the_last_fit(monkeypatch):
    X, y = blobs(90, classes=3)
    model = wm.SVC(probability=True, multi_class="ovr").fit(X, y)
    before, calls, fit = model.predict_proba(X), [], calibrator.fit_sigmoid

    def interrupted(*given):
        if calls.append(0) or len(calls) == 2:
            raise KeyboardInterrupt
        return fit(*given)

    monkeypatch.setattr(calibrator, "fit_sigmoid", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[::-1], y)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    "name", ["intercept_", "probA_", "probB_", "code_", "class_weight_", "n_support_", "dual_coef_"]
)
@pytest.mark.parametrize("pickled", [False, True])
def test_a_fitted_array_cannot_be_changed_in_place(name, pickled):
    X, y = blobs(60, classes=3)
    model = wm.SVC(probability=True, multi_class="ovr").fit(X, y)
    model = pickle.loads(pickle.dumps(model)) if pickled else model
    before = getattr(model, name).copy(), model.predict_proba(X), model.predict(X)
    with pytest.raises((ValueError, AttributeError)):
        exec(f"model.{name} += 5", {"model": model})
    after = getattr(model, name), model.predict_proba(X), model.predict(X)
    for found, expected in zip(after, before, strict=True):
        assert_array_equal(found, expected)
