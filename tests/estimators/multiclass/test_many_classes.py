"""One against the rest, output codes and probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

import widemargin as wm
from tests.estimators.cases import blobs, both_sizes, gaussian
from widemargin.estimators.probability import calibration


@both_sizes
def test_one_against_the_rest(n):
    X, y = blobs(n, classes=4)
    model = wm.SVC(gamma=0.5, multi_class="ovr", tol=1e-7).fit(X, y)
    peer = OneVsRestClassifier(svm.SVC(gamma=0.5, tol=1e-8)).fit(X, y)
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-4)
    assert_array_equal(model.predict(X), peer.predict(X))
    assert set(model.support_) == set(np.concatenate([part.support_ for part in peer.estimators_]))
    by_hand = gaussian(X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), by_hand, atol=1e-10)


def test_a_code_of_ones_own_is_decoded_by_hinge_loss():
    X, y = blobs(120, classes=4)
    code = np.array([[1, 1, 0], [1, -1, 1], [-1, 0, -1], [-1, 1, 1]])
    model = wm.SVC(gamma=0.5, multi_class=code).fit(X, y)
    values = np.column_stack(
        [
            svm.SVC(gamma=0.5, tol=1e-8).fit(X[side != 0], side[side != 0]).decision_function(X)
            for side in code[y].T
        ]
    )
    losses = np.maximum(0, 1 - values[:, None] * code).mean(axis=2)
    assert_allclose(model.decision_function(X), -losses, atol=1e-5)
    assert_array_equal(model.predict(X), losses.argmin(axis=1))


@pytest.mark.parametrize("classes", [3, 5, 10, 26])
def test_generated_codes_keep_their_rows_apart(classes):
    X, y = blobs(6 * classes, apart=8, classes=classes)
    model = wm.SVC(multi_class="ecoc", gamma=0.05, C=10).fit(X, y)
    assert pdist(model.code_, "hamming").min() > 0.33
    assert 0 < pdist(model.code_.T, "hamming").min() <= pdist(model.code_.T, "hamming").max() < 1
    assert model.dual_coef_.shape == (model.code_.shape[1], len(model.support_))
    assert model.score(X, y) == 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ([[1, -1], [-1, 1]], "each of the 3 classes"),
        ([[1], [2], [-1]], "only -1, 0 and 1"),
        ([[1, 1], [-1, 1], [0, 1]], "Column 1"),
        ([[1], [1], [-1]], "same row"),
    ],
)
def test_bad_codes_are_refused(code, cause):
    with pytest.raises(ValueError, match=cause):
        wm.SVC(multi_class=code).fit(*blobs(30, classes=3))


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(),
        wm.SVC(kernel="linear"),
        wm.SVC(loss="squared_hinge"),
        wm.SVC(slack_power=1.2),
        wm.SVC(multi_class="ovr"),
        wm.SVC(multi_class="ecoc"),
        wm.NuSVC(nu=0.45),
    ],
    ids=str,
)
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_near_the_true_ones(model, classes):
    (X, y), (new, labels) = (blobs(900, apart=2, classes=classes, seed=seed) for seed in (0, 1))
    centres = blobs(classes, 2, classes)[0] - blobs(classes, 0, classes)[0]
    truth = gaussian(new, centres)
    calibrated = clone(model).set_params(probability=True).fit(X, y)
    shares = calibrated.predict_proba(new)
    assert log_loss(labels, shares) < 1.25 * log_loss(labels, truth / truth.sum(axis=1)[:, None])
    assert_allclose(shares.sum(axis=1), 1)
    assert_allclose(np.exp(calibrated.predict_log_proba(new)), shares)
    assert_array_equal(calibrated.predict(new), shares.argmax(axis=1))
    assert_allclose(calibrated.decision_function(new), model.fit(X, y).decision_function(new))


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (100, {"C": 10}),
        (100, {"C": 1e6}),
        (100, {"loss": "squared_hinge"}),
        (2000, {"C": 10}),
        (2000, {"kernel": "linear"}),
    ],
    ids=str,
)
def test_the_sigmoid_is_platts_on_held_out_values(n, options):
    X, y = blobs(n, apart=2.5 if n < 200 else 4, features=4)
    model = wm.SVC(gamma=0.5, **options)
    folds = np.empty(n, int)
    folds[np.lexsort((np.random.RandomState(3).random_sample(n), y))] = np.arange(n) % 5
    values = cross_val_predict(model, X, y, cv=PredefinedSplit(folds), method="decision_function")
    targets = (y * n / 2 + 1) / (n / 2 + 2)

    def loss(sigmoid):
        z = sigmoid[0] * values + sigmoid[1]
        return np.sum(np.logaddexp(0, z) - (1 - targets) * z)

    slope, shift = minimize(loss, [-1, 0]).x
    model.set_params(probability=True, random_state=3).fit(X, y)
    expected = expit(-slope * model.decision_function(X) - shift)
    assert_allclose(model.predict_proba(X)[:, 1], expected, atol=0.03)


def test_a_large_problem_is_calibrated_on_some_of_its_folds():
    (X, y), (new, labels) = (blobs(6000, apart=1, seed=seed) for seed in (0, 1))
    shares = wm.SVC(kernel="linear", probability=True).fit(X, y).predict_proba(new)
    assert np.abs(shares[:, 0] - expit(new[:, 0])).mean() < 0.02
    assert log_loss(labels, shares) < 0.6


def test_coupling_recovers_consistent_probabilities(rng):
    truth = rng.dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    odds = np.log(truth[:, first] / truth[:, second])
    sigmoids = np.tile([-1.0, 0.0], (10, 1))
    assert_allclose(calibration.probabilities(odds, sigmoids, None, np.ones(5, bool)), truth)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("classes", [1, 2])
def test_probabilities_with_a_class_of_one(multi_class, classes):
    X, y = blobs(60)
    X, y = np.r_[X, [[0, 9]]], np.r_[y % classes, 2]
    model = wm.SVC(C=10, probability=True, multi_class=multi_class).fit(X, y)
    shares = model.predict_proba(X)
    assert_array_equal(model.predict(X), model.classes_[shares.argmax(axis=1)])
    assert model.predict(X)[-1] == 2
    assert shares[:-1, -1].max() < 0.2


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_signal_never_reverses_the_margin(seed):
    X, y = blobs(20, apart=0.1, seed=seed)
    model = wm.SVC(C=0.1, probability=True).fit(X, y)
    shares = model.predict_proba(X)
    assert_array_equal(model.predict(X), shares.argmax(axis=1))
    assert (np.diff(shares[model.decision_function(X).argsort(), 1]) >= 0).all()


def test_many_rows_are_predicted_in_batches(monkeypatch):
    X, y = blobs(200, classes=4)
    model = wm.SVC(kernel="poly", probability=True).fit(X, y)
    whole = model.predict_proba(X), model.decision_function(X), model.predict(X)
    monkeypatch.setattr("widemargin.estimators.exact.base._VALUES_A_BATCH", 1)
    assert_allclose(model.predict_proba(X), whole[0], atol=1e-9)
    assert_allclose(model.decision_function(X), whole[1], atol=1e-9)
    assert_array_equal(model.predict(X), whole[2])
    with pytest.raises(ValueError, match="sample 200"):
        model.predict(np.r_[X, [[1e200, 0]]])


def test_probabilities_must_be_asked_for_before_the_fit():
    X, y = blobs(30)
    model = wm.SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
