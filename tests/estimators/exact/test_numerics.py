"""Inputs on which rounding, or a tolerance, could give a wrong answer without a word."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from tests.estimators.cases import blobs, gaussian, scores, signed_coefficients, task
from widemargin.samples.vectors import Vectors


def fit_quietly(model, X, y):
    """Some of these kernels are indefinite or nearly constant, and a fit says so."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return model.fit(X, y)


@pytest.fixture
def always_float32(monkeypatch):
    """Even where it would save no time."""
    monkeypatch.setattr("widemargin.gram.single._FEWEST_ROWS", 0)
    monkeypatch.setattr("widemargin.gram.single._WORTH_IT", np.inf)


def in_both_precisions(model, X):
    return [scores(model.set_params(precision=each), X) for each in ("float32", "float64")]


@pytest.mark.parametrize("apart", [10, 100, 300, 1000])
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_float32_is_right_for_groups_that_are_far_apart(name, apart, always_float32):
    model, X, y = task(name, 3000, gamma=0.5)
    X[1500:, 2] += apart
    rough, exact = in_both_precisions(model.fit(X, y), X)
    assert_allclose(rough, exact, atol=1e-3 * np.ptp(exact))
    assert_array_equal(rough > 0, exact > 0)


@pytest.mark.parametrize(
    ("parameters", "offset"),
    [
        ({"C": 1e6, "gamma": 1e-4}, 0),
        ({"kernel": "poly", "gamma": 0.01, "degree": 2}, 300),
        ({"kernel": "sigmoid", "gamma": 1e-6, "C": 1e6}, 0),
        ({"C": 1e-45}, 0),
    ],
    ids=str,
)
def test_float32_is_right_where_terms_cancel_or_leave_its_range(parameters, offset, always_float32):
    X, y = blobs(1000, apart=2)
    rough, exact = in_both_precisions(fit_quietly(wm.SVC(**parameters), X + offset, y), X + offset)
    assert_allclose(rough, exact, atol=1e-3 * np.ptp(exact))
    assert_array_equal(rough > 0, exact > 0)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("form", ["dense", "sparse", "whole"])
@pytest.mark.parametrize("classes", [2, 5])
def test_float32_serves_ordinary_rows_within_its_bound(kernel, form, classes, always_float32):
    X, y = blobs(1200, classes=classes, features=40)
    if form != "dense":
        X = np.round(X) if form == "whole" else sparse.csr_array(X * (np.abs(X) > 1.5))
    model = fit_quietly(wm.SVC(kernel=kernel, coef0=-0.1, decision_function_shape="ovo"), X, y)
    rough, exact = (values.reshape(1200, -1) for values in in_both_precisions(model, X))
    assert np.mean(rough != exact) > 0.5
    assert_array_equal(rough > 0, exact > 0)
    model.set_params(precision="float32").decision_function(X)
    sums, bounds = model._machine._expansion._bounded(Vectors(X))
    assert (np.abs(sums + model.intercept_ - exact) <= bounds).all()


@pytest.mark.parametrize("share_of_zeros", [0, 0.8], ids=["pixels", "binary"])
def test_float32_bounds_rows_off_the_grid_of_the_support(share_of_zeros, rng, always_float32):
    X = (
        rng.random((1500, 60)) > share_of_zeros
        if share_of_zeros
        else rng.integers(9, size=(1500, 60))
    )
    model = wm.SVC().fit(X, rng.integers(2, size=1500))
    X = X * rng.uniform(0.9, 1.1, X.shape)
    _, exact = in_both_precisions(model, X)
    model.set_params(precision="float32").decision_function(X)
    sums, bounds = model._machine._expansion._bounded(Vectors(X))
    assert (np.abs(sums + model.intercept_ - exact.reshape(-1, 1)) <= bounds).all()
    assert bounds.max() < 0.1


def test_float32_is_used_where_it_saves_time():
    X, y = blobs(2000, apart=4, features=60)
    rough, exact = in_both_precisions(wm.SVC().fit(X, y), np.vstack([X, X, X]))
    assert np.mean(rough != exact) > 0.5


def test_float32_is_not_used_where_its_bounds_would_cost_more_than_it_saves():
    X, y = blobs(2600, classes=26, features=4)
    model = wm.SVC(decision_function_shape="ovo").fit(X, y)
    assert_array_equal(*in_both_precisions(model, np.vstack([X, X])))


def test_float32_keeps_the_side_of_rows_on_the_boundary_and_of_huge_rows(always_float32):
    X, y = blobs(1000, apart=2)
    model = wm.SVC().fit(X, y)
    low, high = X[model.predict(X) == 0][:400], X[model.predict(X) == 1][:400]
    for _ in range(28):
        middle = (low + high) / 2
        is_high = model.predict(middle)[:, None] == 1
        low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
    rough, exact = in_both_precisions(model, np.vstack([low, high, [[1e30, 0]]]))
    assert_array_equal(rough > 0, exact > 0)
    assert rough[-1] == model.intercept_[0]


def smooth(n):
    X = np.random.default_rng(0).normal(size=(n, 4))
    return X, np.sin(X[:, 0]) + 0.3 * X[:, 1]


@pytest.mark.parametrize(
    ("C", "scale", "weights", "power"),
    [
        (1e3, 1, 1, 1),
        (1e8, 1, 1, 1),
        (1, 1e-8, 1, 1),
        (1, 1, 1e9, 1),
        (1, 1, np.logspace(-6, 6, 600), 1),
        (1e9, 1, 1, 2),
    ],
)
def test_a_regression_at_an_extreme_scale_closes_its_gap(C, scale, weights, power):
    X, y = smooth(600)
    y, epsilon, weights = y * scale, 0.1 * scale, weights * np.ones(600)
    loss = "squared_" * (power - 1) + "epsilon_insensitive"
    model = wm.SVR(C=C, epsilon=epsilon, gamma=0.5, loss=loss).fit(X, y, weights)
    coef, costs = signed_coefficients(model, 600), C * weights
    half_norm = coef @ gaussian(X, X) @ coef / 2
    primal = half_norm + costs @ np.maximum(np.abs(model.predict(X) - y) - epsilon, 0) ** power
    dual = y @ coef - epsilon * np.abs(coef).sum() - half_norm
    dual -= (power - 1) * np.sum(coef**2 / costs) / 4
    assert model.certificate_.converged
    assert model.certificate_.duality_gap <= 0.01
    assert model.certificate_.duality_gap == pytest.approx(1 - dual / primal, abs=1e-3)


def test_a_nu_regression_closes_its_gap_too():
    X, _ = smooth(600)
    model = wm.NuSVR(kernel="linear", C=1e4).fit(X, X @ [1, 2, 3, 4])
    assert model.certificate_.duality_gap <= 0.01


@pytest.mark.parametrize("n", [100, 600])
def test_a_gap_that_rounding_keeps_open_is_explained(n):
    with pytest.warns(ConvergenceWarning, match="duality gap is .* float64 rounding.*Lower C"):
        wm.SVR(C=1e17).fit(*smooth(n))


@pytest.mark.parametrize(("n", "nu"), [(40, 0.05), (40, 0.01), (500, 0.002)])
@pytest.mark.parametrize("features", [1, 3, 10])
@pytest.mark.parametrize("far", [[7], [7, 9]])
def test_one_class_says_why_a_far_row_is_not_flagged(n, nu, features, far):
    X = np.random.default_rng(0).normal(size=(n, features))
    with warnings.catch_warnings(action="error"):
        wm.OneClassSVM(nu=nu).fit(X)
    X[far, 0] = 50
    with pytest.warns(UserWarning, match=r"Sample [79] .* not flagged.* Raise nu") as caught:
        wm.OneClassSVM(nu=nu).fit(X)
    advised = float(str(caught[0].message).partition("about ")[2].partition(",")[0])
    assert (wm.OneClassSVM(nu=advised).fit_predict(X)[far] == -1).all()
