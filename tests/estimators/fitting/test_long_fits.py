"""Watching, limiting, interrupting and resuming a fit."""

import pickle
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import widemargin as wm
from tests.estimators.cases import all_machines, blobs, both_sizes, scores, task


def test_the_callback_follows_each_problem_down_to_tol():
    X, y = blobs(1500, classes=3)
    seen = []
    model = wm.SVC(callback=seen.append).fit(X, y)
    for problem in range(3):
        rounds = [progress for progress in seen if progress.problem == problem]
        assert rounds[0].violation > rounds[0].tol >= rounds[-1].violation
        assert rounds[-1].n_iter == model.n_iter_[problem]
    assert {progress.n_problems for progress in seen} == {3}


@all_machines
@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"max_time": 0}, "max_time"),
        ({"max_iter": 7}, "max_iter"),
        ({"callback": bool}, "callback"),
    ],
    ids=str,
)
def test_a_limit_leaves_a_usable_model_with_a_true_certificate(name, limit, cause):
    model, X, y = task(name, 1500)
    best = model.fit(X, y).certificate_
    with pytest.warns(ConvergenceWarning, match=cause):
        model.set_params(**limit).fit(X, y)
    assert (model.fit_status_, model.certificate_.converged) == (1, False)
    assert model.certificate_.dual < best.primal
    assert model.certificate_.primal > best.dual
    assert np.isfinite(scores(model, X)).all()


@both_sizes
def test_max_iter_counts_pair_steps(n):
    with pytest.warns(ConvergenceWarning):
        model = wm.SVC(max_iter=3).fit(*blobs(n))
    assert model.n_iter_[0] == 3
    assert len(model.support_) <= 6


def test_the_progress_bar_ends_full_on_standard_error(capsys):
    wm.SVC(verbose=True).fit(*blobs(900, classes=3))
    output = capsys.readouterr()
    assert "100%" in output.err
    assert not output.out


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("classes", [2, 4])
def test_ctrl_c_leaves_the_estimator_as_it_was(classes):
    X, y = blobs(4000, apart=1, classes=classes)
    seen = []

    def press_once(progress):
        seen.append(progress)
        if len(seen) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        model = wm.SVC(callback=press_once)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        with pytest.raises(NotFittedError):
            model.predict(X)
        before = model.set_params(callback=None).fit(X[:50], y[:50] + 7).predict(X)
        seen = []
        with pytest.raises(KeyboardInterrupt):
            model.set_params(callback=press_once).fit(X, y)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert_array_equal(model.predict(X), before)


def test_a_failed_fit_keeps_the_last_model():
    X, y = blobs(60)
    model = wm.SVC().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(np.c_[X, X], y + 5, y)
    assert_array_equal(model.decision_function(X), before)
    assert_array_equal(model.classes_, [0, 1])


@all_machines
@both_sizes
def test_a_warm_start_reaches_the_cold_optimum(name, n):
    model, X, y = task(name, n, classes=3, tol=1e-7, warm_start=True)
    steps = [{"C": C} for C in (1, 3, 0.2)] if "C" in vars(model) else [{"nu": 0.6}, {"nu": 0.3}]
    for change in [*steps, {"gamma": 1.0}]:
        model = pickle.loads(pickle.dumps(model.set_params(**change).fit(X, y)))
        assert_allclose(scores(model, X), scores(clone(model).fit(X, y), X), atol=1e-4)
    for rows in (slice(None, None, -1), slice(n // 2)):
        expected = scores(clone(model).fit(X[rows], y[rows]), X)
        assert_allclose(scores(model.fit(X[rows], y[rows]), X), expected, atol=1e-4)


@both_sizes
def test_a_warm_start_across_losses(n):
    X, y = blobs(n, features=5)
    model = wm.SVC(gamma=1, tol=1e-7, warm_start=True)
    for change in ({}, {"C": np.inf}, {"C": 1, "loss": "squared_hinge"}, {"loss": "hinge"}):
        model.set_params(**change).fit(X, y)
        assert_allclose(scores(model, X), scores(clone(model).fit(X, y), X), atol=1e-5)


def test_a_warm_start_saves_steps():
    X, y = blobs(3000, features=5)
    model = wm.SVC(C=10, warm_start=True).fit(X, y).set_params(C=11)
    assert model.fit(X, y).n_iter_[0] < 0.8 * clone(model).fit(X, y).n_iter_[0]
