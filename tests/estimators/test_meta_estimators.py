"""Inside scikit-learn's meta-estimators, our classes give what its own give."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm

EXACT = {"tol": 1e-8, "gamma": 0.2}
LINEAR = {"tol": 1e-10, "max_iter": 10**4}
WRAPPERS = {
    "pipeline": lambda m: make_pipeline(StandardScaler(), m.NuSVC(**EXACT)),
    "search": lambda m: GridSearchCV(m.SVC(**EXACT), {"C": [0.01, 1, 30]}, cv=3, n_jobs=2),
    "calibrated": lambda m: CalibratedClassifierCV(m.SVC(**EXACT), ensemble=False),
    "calibrated linear": lambda m: CalibratedClassifierCV(m.LinearSVC(**LINEAR)),
    "bagging": lambda m: BaggingClassifier(m.SVC(**EXACT), 4, random_state=0, n_jobs=2),
    "boosting": lambda m: AdaBoostClassifier(m.SVC(C=99, **EXACT), n_estimators=3, random_state=0),
    "stacking": lambda m: StackingClassifier([("svm", m.SVC(**EXACT))], m.LinearSVC(**LINEAR)),
    "rfe": lambda m: RFE(m.SVC(kernel="linear", tol=1e-8), n_features_to_select=3),
    "rfe linear": lambda m: RFE(m.LinearSVC(**LINEAR), n_features_to_select=3),
    "rest": lambda m: OneVsRestClassifier(m.SVC(**EXACT)),
    "selection": lambda m: make_pipeline(
        SelectFromModel(m.LinearSVC("l1", C=0.02, **LINEAR)), m.SVC(**EXACT)
    ),
}


def frame(kind, X):
    return pytest.importorskip(kind).DataFrame(dict(zip("abcde", X.T, strict=True)))


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize("name", WRAPPERS)
def test_the_results_are_scikit_learns(sample, name, kind):
    (X, y), (Z, _) = sample(("a", "b", "c")), sample(("a", "b", "c"), seed=1)
    X, Z = frame(kind, X), frame(kind, Z)
    ours, theirs = (WRAPPERS[name](module).fit(X, y) for module in (wm, svm))
    assert_array_equal(ours.predict(Z), theirs.predict(Z))
    method = "decision_function" if hasattr(theirs, "decision_function") else "predict_proba"
    assert_allclose(getattr(ours, method)(Z), getattr(theirs, method)(Z), atol=1e-3)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "LinearSVC", "LowRankSVC"])
def test_frames_give_the_arrays_results_and_their_names_are_checked(sample, name, kind):
    X, y = sample((0, 1))
    table, labels = frame(kind, X), pytest.importorskip(kind).Series(y)
    model = getattr(wm, name)().fit(table, labels)
    assert_allclose(model.predict(table), getattr(wm, name)().fit(X, y).predict(X))
    assert list(model.feature_names_in_) == list("abcde")
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[list("edcba")])


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "LinearSVC", "LinearSVR"])
def test_weights_are_routed(sample, rng, name):
    X, y = sample((0, 1))
    weights = rng.uniform(0.2, 3, len(y))
    expected = getattr(wm, name)().fit(StandardScaler().fit_transform(X), y, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        model = getattr(wm, name)().set_fit_request(sample_weight="importance")
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, model)
        search = GridSearchCV(pipeline, {}, cv=2, error_score="raise")
        search.fit(pd.DataFrame(X), y, importance=weights)
    assert_allclose(search.best_estimator_[-1].intercept_, expected.intercept_, atol=1e-8)


def test_a_precomputed_kernel_is_split_both_ways_and_targets_go_one_by_one(sample):
    X, y = sample()
    ours, theirs = (
        cross_val_predict(
            MultiOutputRegressor(m.SVR(kernel="linear", tol=1e-8)), X, np.column_stack([y, -y])
        )
        for m in (wm, svm)
    )
    assert_allclose(ours, theirs, atol=1e-4)
    assert_allclose(cross_val_predict(wm.SVR(kernel="precomputed"), X @ X.T, y), ours[:, 0])
