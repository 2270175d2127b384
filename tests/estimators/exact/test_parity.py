"""The five estimators beside scikit-learn's: values, attributes, layouts and signs."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
)

import widemargin as wm
from tests.estimators.cases import all_machines, blobs, both_sizes, gaussian, scores, task

WEIGHT_CHECKS = [
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
]


def fitted_pair(name, X, y, sample_weight=None, **parameters):
    ours = getattr(wm, name)(tol=1e-6, **parameters).fit(X, y, sample_weight)
    return ours, getattr(svm, name)(tol=1e-8, **parameters).fit(X, y, sample_weight)


@pytest.mark.parametrize("check", WEIGHT_CHECKS)
def test_nu_svc_passes_the_weight_checks_at_a_nu_that_their_data_allows(check):
    with pytest.raises(ValueError, match="infeasible"):
        check("NuSVC", svm.NuSVC())
    check("NuSVC", wm.NuSVC(nu=0.25))


@all_machines
def test_parameters_and_defaults_are_scikit_learns(name):
    ours = getattr(wm, name)().get_params()
    theirs = {k: p.default for k, p in inspect.signature(getattr(svm, name)).parameters.items()}
    different = {key for key, value in theirs.items() if ours[key] != value}
    assert different <= {"cache_size", "probability"}


@all_machines
@both_sizes
@pytest.mark.parametrize(
    "kernel",
    [
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": "auto"},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
    ],
    ids=str,
)
def test_decision_values(name, n, kernel):
    _, X, y = task(name, n)
    X = X / 2 + (name == "OneClassSVM")
    # If nu * n / 2 is whole, the intercept can be optimal anywhere in a range.
    options = {**kernel, "nu": 0.437} if name == "NuSVR" else kernel
    ours, theirs = fitted_pair(name, X, y, **options)
    # One class's scores grow with the number of rows, and LIBSVM keeps its kernel in float32.
    scale = max(1, np.abs(theirs.intercept_).max()) if name == "OneClassSVM" else 1
    assert_allclose(scores(ours, X + 0.1), scores(theirs, X + 0.1), atol=1e-4 * scale, rtol=0)
    assert ours.certificate_.converged


@all_machines
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_attributes(name, classes, form, kernel):
    _, X, y = task(name, 120, classes, features=6)
    ours, theirs = fitted_pair(name, form(X + 0.5), y, kernel=kernel)
    public = [a for a in dir(theirs) if a.endswith("_") and a[0] != "_" and "prob" not in a]
    for attribute in public:
        if not hasattr(theirs, attribute):
            assert not hasattr(ours, attribute), attribute
            continue
        mine, other = getattr(ours, attribute), getattr(theirs, attribute)
        assert type(mine) is type(other), attribute
        if sparse.issparse(other):
            mine, other = mine.toarray(), other.toarray()
        mine, other = np.asarray(mine), np.asarray(other)
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype), attribute
        if attribute != "n_iter_":
            assert_allclose(mine, other, atol=2e-3, err_msg=attribute)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("n", [100, 1200])
def test_many_classes(name, n):
    X, y = blobs(n, apart=2, classes=5)
    labels, new = np.array(list("dbeac"))[y], 2 * blobs(300, seed=1)[0]
    ours, theirs = fitted_pair(name, X, labels)
    for options in ({}, {"break_ties": True}, {"decision_function_shape": "ovo"}):
        for model in (ours, theirs):
            model.set_params(**{"break_ties": False, **options})
        assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)
        assert_array_equal(ours.predict(new), theirs.predict(new))


@all_machines
@both_sizes
def test_sample_weights(name, n, rng):
    _, X, y = task(name, n)
    ours, theirs = fitted_pair(name, X, y, rng.uniform(0.2, 3, n), gamma=0.5)
    assert_allclose(scores(ours, X), scores(theirs, X), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}], ids=str)
def test_class_weights(class_weight):
    X, y = blobs(400, classes=4)
    ours, theirs = fitted_pair("SVC", X, y % 3, class_weight=class_weight)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@all_machines
@both_sizes
def test_precomputed_and_callable_kernels(name, n):
    _, X, y = task(name, n, classes=3)
    new = X[:20] + 0.3
    ours, theirs = fitted_pair(name, gaussian(X, X), y, kernel="precomputed")
    expected = scores(theirs, gaussian(new, X))
    assert_allclose(scores(ours, gaussian(new, X)), expected, atol=1e-4)
    assert ours.support_vectors_.shape == (0, 0)
    by_function = getattr(wm, name)(kernel=gaussian, tol=1e-6).fit(X, y)
    assert_allclose(scores(by_function, new), expected, atol=1e-4)
    assert ours.certificate_.convex is by_function.certificate_.convex is None


def test_a_callable_kernel_is_never_asked_for_the_whole_matrix():
    X, y = blobs(3000, apart=4)
    sizes = []

    def dots(A, B):
        sizes.append(len(A) * len(B))
        return A @ B.T

    assert wm.SVC(kernel=dots, cache_size=1).fit(X, y).score(X, y) > 0.96
    assert max(sizes) < len(X) ** 2 / 8


@both_sizes
def test_a_nearly_linear_sigmoid(n):
    X, y = blobs(n)
    ours, theirs = fitted_pair("SVC", X, y, kernel="sigmoid", gamma=0.01, coef0=-0.5)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert ours.certificate_.convex is False
    assert np.isnan(ours.certificate_.duality_gap)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-7.0, 3.0]),
        np.array(["no", "yes"], object),
        np.array([2**62, 2**62 + 1]),
        pd.Series(["no", "yes"]),
        pd.Categorical(["no", "yes"]),
        pd.array([3, 4], "Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_any_labels(labels):
    X, y = blobs(60)
    expected = np.asarray(labels)[wm.SVC().fit(X, y).predict(X)]
    assert_array_equal(wm.SVC().fit(X, labels.take(y)).predict(X), expected)


def test_data_frames_are_matched_by_name():
    X, y = blobs(60)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = wm.SVC().fit(frame, y)
    assert_array_equal(model.feature_names_in_, ["a", "b"])
    assert_array_equal(model.decision_function(frame), wm.SVC().fit(X, y).decision_function(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_searches_and_pipelines():
    X, y = blobs(90, classes=3)
    grid = {"svc__C": [0.01, 1], "svc__kernel": ["linear", "rbf"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), library.SVC()), grid, cv=3).fit(X, y)
        for library in (wm, svm)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    precomputed = cross_val_score(wm.SVC(kernel="precomputed"), gaussian(X, X), y)
    assert_allclose(precomputed, cross_val_score(wm.SVC(gamma=0.5), X, y))
