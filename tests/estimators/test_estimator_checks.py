"""scikit-learn's estimator checks, on every public estimator."""

import warnings
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin as wm

REPEATS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
AS_REPEATS = dict.fromkeys(REPEATS, "not equivalent")
OF_ONE_TARGET = {
    "check_classifiers_classes": "two dimensions",
    "check_classifiers_one_label": "only one class",
    "check_classifiers_one_label_sample_weights": "one label",
    "check_classifiers_regression_target": "continuous",
    "check_classifiers_train": None,
    "check_classifier_multioutput": "scalar index",
    "check_methods_sample_order_invariance": "list index",
}


def search(machine):
    return wm.SVMSearchCV(machine, {"C": [1, 10]}, cv=2, error_score="raise")


# Each estimator, and the checks that it fails, with a part of the message.
CASES = [
    (wm.SVC(), {}),
    (wm.SVC(kernel="precomputed"), {}),
    (wm.SVC(probability=True), AS_REPEATS),
    (wm.NuSVC(), dict.fromkeys([*REPEATS, "check_class_weight_classifiers"], "infeasible")),
    (wm.SVR(), {}),
    (wm.NuSVR(), {}),
    (wm.QuantileSVR(), {}),
    (wm.OneClassSVM(), {}),
    (wm.LinearSVC(), {}),
    (wm.LinearSVC(loss="hinge"), {}),
    (wm.LinearSVC(probability=True), AS_REPEATS | {"check_classifiers_train": "not equal"}),
    (wm.LinearSVR(), {}),
    (wm.LowRankSVC(), {}),
    (wm.LowRankSVR(), {}),
    (wm.MultiTarget(wm.SVC()), OF_ONE_TARGET),
    (wm.MultiTarget(wm.SVR()), {}),
    (wm.TableModel(), AS_REPEATS),
    (wm.TableModel(wm.SVC()), AS_REPEATS),
    (wm.TableModel(wm.SVR()), AS_REPEATS),
    (wm.TableModel(wm.OneClassSVM()), AS_REPEATS | {"check_outliers_train": "score_samples"}),
    (search(wm.SVC()), {}),
    (search(wm.SVR()), {}),
]
FAILURES = {repr(estimator): failures for estimator, failures in CASES}


@parametrize_with_checks([estimator for estimator, _ in CASES])
def test_scikit_learns_checks(estimator, check):
    failures, name = FAILURES[repr(estimator)], check.func.__name__
    with warnings.catch_warnings(action="ignore"):
        if name in failures:
            with pytest.raises(Exception, match=failures[name]):
                check(estimator)
        else:
            check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
    ],
)
def test_the_residue_labeler_passes_those_that_need_no_fit(name):
    """scikit-learn has no checks to offer an estimator that takes only strings."""
    getattr(estimator_checks, name)("ResidueLabeler", wm.sequences.ResidueLabeler())


def test_every_public_estimator_is_checked():
    modules = [wm, *(import_module(f"widemargin.{n}") for n in wm._MODULES if n != "cluster")]
    public = [getattr(module, name) for module in modules for name in module.__all__]
    classes = {each for each in public if isinstance(each, type)}
    estimators = {c for c in classes if issubclass(c, BaseEstimator) and hasattr(c, "fit")}
    assert estimators == {type(each) for each, _ in CASES} | {wm.sequences.ResidueLabeler}


def test_each_failure_is_explained():
    page = (Path(__file__).parents[2] / "docs" / "differences.md").read_text()
    assert {name for _, failures in CASES for name in failures if f"`{name}`" not in page} == set()
