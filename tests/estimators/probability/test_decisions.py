"""Asking for probabilities must not spoil the decisions, nor class weights the probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import balanced_accuracy_score, log_loss, recall_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import widemargin as wm

CENTRES = np.array([[0, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]])
UNEVEN = [0.6, 0.25, 0.08, 0.04, 0.03]


def gaussians(n, shares, apart=1.2, seed=0):
    """Rows of unit Gaussians, their classes, and their true probabilities."""
    rng, centres = np.random.default_rng(seed), apart * CENTRES[: len(shares)]
    y = rng.permutation(
        np.repeat(np.arange(len(shares)), np.rint(n * np.array(shares)).astype(int))
    )
    X = rng.standard_normal((len(y), 2)) + centres[y]
    return X, y, softmax(np.log(shares) - np.square(X[:, None] - centres).sum(axis=2) / 2, axis=1)


def without_and_with(model, *data):
    return [clone(model).set_params(probability=wanted).fit(*data) for wanted in (False, True)]


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(class_weight="balanced"),
        wm.SVC(class_weight={1: 8}),
        wm.SVC(class_weight="balanced", C=1e-4),
        wm.SVC(class_weight="balanced", kernel="linear", loss="squared_hinge"),
        wm.NuSVC(class_weight="balanced"),
    ],
    ids=str,
)
def test_a_rare_class_keeps_its_recall_and_its_share(model):
    (X, y, _), (new, labels, truth) = (gaussians(n, [0.95, 0.05], seed=n) for n in (800, 8000))
    plain, calibrated = without_and_with(model, X, y)
    recalls = [recall_score(labels, each.predict(new)) for each in (plain, calibrated)]
    assert recalls[0] > 0.5
    assert recalls[1] == pytest.approx(recalls[0], abs=0.1)
    shares = calibrated.predict_proba(new)
    assert shares[:, 1].mean() == pytest.approx(0.05, abs=0.01)
    assert log_loss(labels, shares) < 1.2 * log_loss(labels, truth)
    assert_array_equal(calibrated.predict(new), (shares * calibrated.class_weight_).argmax(axis=1))


ALL_PAIRS = [np.eye(5, dtype=int)[a] - np.eye(5, dtype=int)[b] for a in range(5) for b in range(a)]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("multi_class", ["ovo", "ovr", "ecoc", np.transpose(ALL_PAIRS)])
def test_many_uneven_classes(multi_class, class_weight):
    (X, y, _), (new, labels, _) = (gaussians(n, UNEVEN, 1.8, seed=n) for n in (600, 4000))
    model = wm.SVC(multi_class=multi_class, class_weight=class_weight)
    plain, calibrated = without_and_with(model, X, y)
    gains = plain.class_weight_[labels]
    assert calibrated.score(new, labels, gains) > plain.score(new, labels, gains) - 0.02
    shares = calibrated.predict_proba(new)
    assert_allclose(shares.mean(axis=0), UNEVEN, atol=0.02)
    peer = OneVsRestClassifier(svm.SVC(class_weight=class_weight))
    peer = CalibratedClassifierCV(peer, ensemble=False).fit(X, y)
    assert log_loss(labels, shares) < 1.15 * log_loss(labels, peer.predict_proba(new))


def test_mammography(data_dir):
    table = pd.read_csv(data_dir / "tables" / "mammography.csv.xz", header=None)
    X, y = table.iloc[:, :6].to_numpy(), (table[6] == "'1'").to_numpy()
    plain, calibrated = without_and_with(wm.SVC(class_weight="balanced"), X[::2], y[::2])
    scores = [balanced_accuracy_score(y[1::2], m.predict(X[1::2])) for m in (plain, calibrated)]
    assert scores[1] > scores[0] - 0.02 > 0.85
    assert calibrated.predict_proba(X[1::2])[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize(
    ("name", "count", "model"),
    [
        ("iris", 3, wm.SVC()),
        ("iris", 2, wm.SVC()),
        ("iris", 3, wm.SVC(C=0.01)),
        ("iris", 3, wm.SVC(kernel="linear")),
        ("iris", 3, wm.NuSVC()),
        ("wine", 2, wm.SVC()),
        ("breast_cancer", 3, wm.SVC()),
        ("digits", 2, wm.SVC()),
        ("digits", 2, wm.SVC(multi_class="ovr")),
        ("digits", 3, wm.SVC(multi_class="ecoc")),
    ],
    ids=str,
)
def test_a_few_rows_a_class(name, count, model):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X = X if name in ("iris", "digits") else scale(X)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(y))
        rows = np.concatenate([order[y[order] == label][:count] for label in np.unique(y)])
        plain, calibrated = without_and_with(model, X[rows], y[rows])
        assert calibrated.score(X, y) > plain.score(X, y) - 0.03
        assert log_loss(y, calibrated.predict_proba(X)) < np.log(len(plain.classes_))


@pytest.mark.parametrize("weight", [1 / 300, 1e-6, 1e-10])
def test_sample_weights_of_any_scale(weight):
    (X, y, _), (new, labels, truth) = (gaussians(n, [0.5, 0.5], seed=n) for n in (300, 4000))
    plain, calibrated = without_and_with(wm.SVC(), X, y, np.full(300, weight))
    assert calibrated.score(new, labels) > plain.score(new, labels) - 0.01 > 0.75
    assert log_loss(labels, calibrated.predict_proba(new)) < 1.15 * log_loss(labels, truth)


def test_only_the_product_of_the_weights_and_c_matters():
    X, y, _ = gaussians(150, [0.6, 0.3, 0.1])
    weights = np.random.default_rng(0).uniform(0.2, 2, 150)
    first, second = (
        wm.SVC(C=1 / size, probability=True, multi_class="ovr").fit(X, y, size * weights)
        for size in (1e-6, 1e6)
    )
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_adaboost(seed):
    (X, y, _), (new, labels, _) = (gaussians(n, [0.5, 0.5], 0.85, seed + n) for n in (300, 3000))
    ours, theirs = (
        AdaBoostClassifier(model, n_estimators=5, random_state=0).fit(X, y).score(new, labels)
        for model in (wm.SVC(probability=True), svm.SVC())  # Its predict ignores probabilities.
    )
    assert ours > max(theirs - 0.03, 0.68)


def test_where_the_folds_find_nothing_balanced_classes_follow_the_margin():
    X, y = np.arange(200.0)[:, None], np.arange(200) % 10 == 0  # No row's neighbour is rare.
    plain, calibrated = without_and_with(wm.SVC(gamma=0.5, class_weight="balanced"), X, y)
    assert_array_equal(calibrated.predict(X), plain.predict(X))
    assert_allclose(calibrated.predict_proba(X + 0.5)[:, 1], 0.1, atol=0.02)


def test_rows_that_are_all_alike_get_the_classes_shares():
    X, y = np.ones((400, 2)), np.arange(400) % 4 == 0
    model = wm.SVC(probability=True).fit(X, y)
    assert_allclose(model.predict_proba(X[:1]), [[0.75, 0.25]], atol=0.01)


def test_a_model_of_format_1_keeps_its_probabilities_and_counts_its_class_weights():
    X, y, _ = gaussians(300, [0.8, 0.15, 0.05])
    model = wm.SVC(probability=True, class_weight="balanced", multi_class="ovr").fit(X, y)
    fitted, old = model._export(), clone(model)
    del fitted["tempering"]
    old._restore(fitted)
    shares = softmax(-(model.decision_function(X) * model.probA_ + model.probB_), axis=1)
    assert_allclose(old.predict_proba(X), shares)
    assert_array_equal(old.predict(X), (shares * model.class_weight_).argmax(axis=1))
    del model._tempering  # As in a pickle.
    assert_array_equal(model.predict_proba(X), old.predict_proba(X))
