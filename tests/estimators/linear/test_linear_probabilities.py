"""``probability=True`` on the linear and low-rank classifiers."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import widemargin as wm
from tests.estimators.cases import blobs

machines = pytest.mark.parametrize(
    "machine", [wm.LinearSVC(), wm.LinearSVC(multi_class="crammer_singer"), wm.LowRankSVC(rank=30)]
)


@machines
@pytest.mark.parametrize("classes", [2, 4])
def test_they_are_as_good_as_scikit_learns_calibration(machine, classes, tmp_path):
    (X, y), (Z, truth) = (blobs(1500, 2, classes, seed=seed) for seed in (0, 1))
    model = clone(machine).set_params(probability=True).fit(X, y)
    peer = CalibratedClassifierCV(machine, ensemble=False).fit(X, y)
    found = model.predict_proba(Z)
    assert log_loss(truth, found) < 1.02 * log_loss(truth, peer.predict_proba(Z))
    np.testing.assert_array_equal(model.predict(Z), found.argmax(axis=1))
    plain = clone(machine).fit(X, y)
    np.testing.assert_array_equal(model.decision_function(Z), plain.decision_function(Z))
    assert not hasattr(plain, "predict_proba")
    wm.save(model, tmp_path / "m.wm")
    np.testing.assert_array_equal(wm.load(tmp_path / "m.wm").predict_proba(Z), found)


def test_memorised_noise_gives_no_confidence(rng):
    model = wm.LinearSVC(probability=True).fit(rng.normal(size=(200, 500)), np.arange(200) % 2)
    assert np.abs(model.predict_proba(rng.normal(size=(200, 500))) - 0.5).mean() < 0.1


@machines
def test_class_weights_move_decisions_and_not_probabilities(machine):
    X, y = blobs(3000, 2)
    X, y = X[kept := (y == 0) | (np.arange(3000) % 10 == 1)], y[kept]
    model = clone(machine).set_params(probability=True, class_weight="balanced").fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    assert model.predict(X).mean() > 1.4 * y.mean()


def test_a_class_of_one_row_and_one_of_no_weight():
    X, y = blobs(90, classes=3)
    y[0] = 3
    found = wm.LinearSVC(probability=True).fit(X, y, y != 1).predict_proba(X)
    assert not found[:, 1].any()
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_folds_that_a_limit_ended_are_left_out():
    X, y = blobs(1500, 2)
    reports = []
    wm.LinearSVC(loss="hinge", callback=reports.append).fit(X, y)
    model = wm.LinearSVC(loss="hinge", probability=True)
    whole = clone(model).fit(X, y)
    model.set_params(callback=lambda progress: progress.n_iter >= reports[-2].n_iter)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(X, y)
    assert any("calibration after 0 of 5 folds" in str(each.message) for each in caught)
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=0.02)
