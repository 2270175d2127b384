"""The textbook's statements, measured on fitted models."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from tests.estimators.cases import (
    all_machines,
    blobs,
    both_sizes,
    gaussian,
    scores,
    separable,
    signed_coefficients,
    task,
)
from widemargin import kernels as K
from widemargin.theory import as_network, check_mercer, feature_map, margin_report


def test_a_report_that_can_be_worked_by_hand():
    X, y = np.array([[-1, 0], [1, 0], [3, 0], [-3, 0], [2, 1]]), [0, 1, 1, 0, 1]
    report = margin_report(wm.SVC(kernel="linear", C=np.inf).fit(X, y), X, y)
    assert (report.margin, report.weight_norm, report.radius) == pytest.approx((1, 1, 3), 1e-5)
    assert report.vc_bound == min(9, 2) + 1
    assert report.leave_one_out_bound == 2 / 5
    assert_array_equal(report.roles, ["on", "on", "outside", "outside", "outside"])
    assert report.separable


@both_sizes
def test_the_hard_margin_is_one_over_the_root_of_the_alphas(n):
    X, y = separable(n)
    model = wm.SVC(C=np.inf, gamma=0.5, tol=1e-8).fit(X, y)
    report = margin_report(model, X, y)
    assert 1 / report.margin**2 == pytest.approx(np.abs(model.dual_coef_).sum())
    assert report.vc_bound == math.floor((report.radius / report.margin) ** 2) + 1
    assert "separated" in repr(report)


@pytest.mark.parametrize("kernel", [K.Linear(), K.Polynomial(2, 0.3, 1)], ids=str)
@both_sizes
def test_the_radius_is_that_of_the_smallest_ball_in_feature_space(kernel, n):
    X, y = blobs(n)
    points = feature_map(kernel, X)
    inside = {"type": "ineq", "fun": lambda ball: ball[0] - cdist(points, [ball[1:]])[:, 0]}
    ball = minimize(lambda ball: ball[0], np.r_[50, points.mean(axis=0)], constraints=inside)
    report = margin_report(wm.SVC(kernel=kernel).fit(X, y), X, y)
    assert report.radius == pytest.approx(ball.fun, rel=1e-4)
    assert report.dimension == (2 if isinstance(kernel, K.Linear) else 5)


@both_sizes
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_roles_and_slacks_follow_the_alphas(n, kernel):
    X, y = blobs(n, apart=2)
    matrix = gaussian(X, X)
    rows = X if kernel == "rbf" else matrix
    model = wm.SVC(C=2, kernel=kernel, gamma=0.5, tol=1e-8).fit(rows, y)
    report, coef = margin_report(model, rows, y), signed_coefficients(model, n)
    assert_array_equal(report.roles == "outside", coef == 0)
    assert_array_equal(np.isin(report.roles, ["inside", "error"]), np.abs(coef) == 2)
    assert_array_equal(report.roles == "error", model.predict(rows) != y)
    assert report.weight_norm**2 == pytest.approx(coef @ matrix @ coef)
    primal = report.weight_norm**2 / 2 + 2 * report.slacks.sum()
    assert primal == pytest.approx(model.certificate_.primal)
    assert "proved for separable data" in repr(report)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_leave_one_out_errors_are_support_vectors(kernel):
    X, y = blobs(50, apart=2)
    model = wm.SVC(kernel=kernel, gamma=0.5).fit(X, y)
    wrong = cross_val_score(model, X, y, cv=LeaveOneOut()) == 0
    assert set(np.flatnonzero(wrong)) <= set(model.support_)
    assert 0 < wrong.mean() <= margin_report(model, X, y).leave_one_out_bound < 0.7


def test_logistic_regression_differs_only_in_its_loss():
    X, y = blobs(80)

    def risk(plane, loss):
        return plane[:2] @ plane[:2] / 2 + loss((2 * y - 1) * (X @ plane[:2] + plane[2])).sum()

    for model, loss in (
        (wm.SVC(kernel="linear"), lambda margins: np.maximum(0, 1 - margins)),
        (LogisticRegression(tol=1e-10), lambda margins: np.logaddexp(0, -margins)),
    ):
        plane = np.r_[model.fit(X, y).coef_[0], model.intercept_]
        best = minimize(risk, plane, (loss,), method="Nelder-Mead")
        assert risk(plane, loss) == pytest.approx(best.fun, rel=1e-7)


def test_a_report_on_several_problems_through_a_pipeline():
    X, y = blobs(90, classes=3)
    labels = np.array(["<b>", "ant", "bee"])[y]
    model = make_pipeline(StandardScaler(), wm.SVC(gamma=0.5)).fit(X, labels)
    report = margin_report(model, X, labels)
    assert len(report) == 3
    assert report.margin == min(part.margin for part in report)
    pair = model[0].transform(X)[y < 2], y[y < 2]
    alone = margin_report(wm.SVC(gamma=0.5).fit(*pair), *pair)
    assert (report[0].margin, report[0].radius) == pytest.approx((alone.margin, alone.radius))
    assert "&lt;b&gt; (+) against ant" in report[0]._repr_html_()


def test_a_report_on_the_linear_solver_and_on_a_table():
    X, y = separable(60)
    expected = margin_report(wm.SVC(kernel="linear", C=1e4).fit(X, y), X, y)
    report = margin_report(wm.LinearSVC(C=1e4, loss="hinge").fit(X, y), X, y)
    assert (report.margin, report.radius) == pytest.approx((expected.margin, expected.radius), 0.01)
    frame = pd.DataFrame(X, columns=["a", "b"])
    table = wm.TableModel(wm.SVC()).fit(frame, y)
    assert_allclose(as_network(table)(frame), table.decision_function(frame), atol=1e-10)
    margins = margin_report(table, frame, y).functional_margins
    assert_allclose(margins, (2 * y - 1) * table.decision_function(frame))


def test_what_has_no_margin_says_so():
    X, y = blobs(60)
    with pytest.raises(TypeError, match="classifiers"):
        margin_report(wm.SVR().fit(X, y), X, y)
    with pytest.raises(ValueError, match="y holds 2"):
        margin_report(wm.SVC().fit(X, y), X, y + 1)
    with pytest.warns(UserWarning, match="semi-definite"):
        report = margin_report(wm.SVC(kernel="sigmoid").fit(X, y), X, y)
    assert math.isnan(report.radius)
    assert "no feature space" in " ".join(repr(report).split())


@pytest.mark.parametrize("kernel", [K.Linear(), K.RBF(), K.Exp(K.Linear()) * K.Polynomial(2)])
def test_true_kernels_are_not_refuted(kernel):
    assert check_mercer(kernel, blobs(60)[0])


@pytest.mark.parametrize("kernel", [K.Sigmoid(1, -1), K.Polynomial(2, 1, -1), cdist])
def test_the_witness_refutes(kernel):
    X, _ = blobs(60)
    check = check_mercer(kernel, X)
    assert check.refuted
    assert check.witness @ kernel(X, X) @ check.witness == pytest.approx(check.least_eigenvalue)
    assert check.least_eigenvalue < 0


def test_the_witness_of_asymmetry():
    matrix = np.eye(4)
    matrix[1, 3] = 0.5
    assert check_mercer("precomputed", matrix).witness == (1, 3)


def test_distinct_points_have_a_non_singular_gaussian_matrix():
    assert check_mercer(K.RBF(1), blobs(40, features=3)[0]).least_eigenvalue > 1e-4


def test_the_textbook_maps():
    assert_allclose(feature_map(K.Polynomial(2), [[2, 3]]), [[4, 9, 8.485]], atol=5e-4)
    for n in (1, 2, 16):
        assert feature_map(K.Polynomial(2, coef0=1), np.ones((1, n))).size == n * (n + 3) / 2 + 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kernel",
    [
        K.Linear(),
        K.Polynomial(4, 0.5, 2),
        K.Polynomial(0),
        K.Normalized(K.Polynomial(2, coef0=1)) + 3 * K.OnColumns(K.Linear(), [1]),
        (K.Linear() + K.Polynomial(2)) ** 2 * K.Linear(),
    ],
    ids=range(5),
)
def test_the_maps_dot_products_are_the_kernel(kernel, form, rng):
    X = rng.standard_normal((9, 3)) * (rng.random((9, 3)) < 0.7)
    mapped = sparse.csr_array(feature_map(kernel, form(X))).toarray()
    assert_allclose(mapped @ mapped.T, kernel(X), atol=1e-10)


def test_a_linear_machine_on_the_map_is_the_kernel_machine():
    (X, y), kernel = blobs(80), K.Polynomial(3, 0.2, 1)
    mapped = feature_map(kernel, X)
    expected = wm.SVC(kernel=kernel).fit(X, y).decision_function(X)
    assert_allclose(
        wm.SVC(kernel="linear").fit(mapped, y).decision_function(mapped), expected, 1e-6
    )


def test_maps_that_cannot_be_written_are_refused():
    with pytest.raises(ValueError, match="no explicit map"):
        feature_map(K.RBF(), [[1.0]])
    with pytest.raises(ValueError, match="over the limit"):
        feature_map(K.Polynomial(7), np.ones((1, 256)))


@all_machines
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", K.RBF() + K.Linear()], ids=str)
def test_the_forward_pass_is_the_decision_function(name, kernel):
    model, X, y = task(name, 60, classes=3, kernel=kernel)
    model.fit(X + 4, y)
    assert_allclose(as_network(model)(X), scores(model, X), atol=1e-8)


def test_the_layers_are_an_ordinary_tanh_or_rbf_network():
    X, y = blobs(60)
    model = wm.SVC(kernel="sigmoid", gamma=0.01, coef0=-0.5).fit(X, y)
    net = as_network(model)
    hidden = np.tanh(net.gain * X @ net.hidden_weights.T + net.hidden_bias)
    assert_allclose(hidden @ net.output_weights[:, 0] + net.output_biases, scores(model, X))
    assert_array_equal(net.hidden_weights, X[model.support_])
    net = as_network(model.set_params(kernel="rbf").fit(X, y))
    hidden = gaussian(X, net.hidden_weights, net.gain)
    assert_allclose(hidden @ net.output_weights[:, 0] + net.output_biases, scores(model, X))


@pytest.mark.parametrize("outer", ["search", "pipeline"])
def test_a_wrapped_table_models_network_is_in_the_targets_units(outer, rng):
    table = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    model = wm.TableModel(wm.SVR())
    if outer == "search":
        model = wm.SVMSearchCV(model, {"estimator__C": [1.0]}, cv=2)
    else:
        model = make_pipeline(StandardScaler(), model)
    model.fit(table, 500 + 100 * table["a"])
    assert_allclose(as_network(model)(table), model.predict(table))


def test_crammer_and_singers_margins_lie_between_pairs_of_classes():
    X, y = blobs(120, classes=3)
    model = wm.LinearSVC(multi_class="crammer_singer").fit(X + 5, y)
    report, values = margin_report(model, X + 5, y), model.decision_function(X + 5)
    rivals = np.where(np.arange(3) == y[:, None], -np.inf, values).max(axis=1)
    assert_allclose(report.functional_margins, values[np.arange(len(y)), y] - rivals)
    assert_array_equal(report.roles == "error", model.predict(X + 5) != y)
    assert report[1].sides == ([0], [2])
    assert report[1].weight_norm == pytest.approx(np.linalg.norm(model.coef_[0] - model.coef_[2]))


def test_mercers_check_gives_a_function_frames_as_a_fit_does():
    frame = pd.DataFrame(blobs(40)[0], columns=["a", "b"])
    assert check_mercer(lambda A, B: np.outer(A["a"], B["a"]), frame)
    assert check_mercer(lambda A, B: np.outer(A[:, 0], B[:, 0]), frame)
    assert not check_mercer(lambda A, B: np.outer(A["a"], B["b"]), frame)
