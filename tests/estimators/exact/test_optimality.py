"""Each machine's optimum beside a general QP solver's, and its certificate recomputed by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from tests.estimators.cases import (
    all_machines,
    blobs,
    both_sizes,
    gaussian,
    separable,
    signed_coefficients,
    task,
)

QP_SIZES = pytest.mark.parametrize("n", [60, 220])


def quadratic_programme(Q, p, upper, A, b):
    """The least ``a'Qa/2 + p'a`` with ``0 <= a <= upper`` and ``A a = b``, and that ``a``."""
    n = len(p)
    G, h = -np.eye(n), np.zeros(n)
    if upper < np.inf:
        G, h = np.vstack([G, np.eye(n)]), np.r_[h, np.full(n, upper)]
    arrays = (Q, p, G, h, np.atleast_2d(A), np.atleast_1d(b))
    options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10}
    cvxopt = pytest.importorskip("cvxopt")
    found = cvxopt.solvers.qp(*(cvxopt.matrix(np.array(a, float)) for a in arrays), options=options)
    return found["primal objective"], np.ravel(found["x"])


def assert_optimum(model, value):
    assert model.certificate_.converged
    assert model.certificate_.dual == pytest.approx(value, rel=1e-7)
    assert model.certificate_.primal == pytest.approx(value, rel=1e-6)


@QP_SIZES
@pytest.mark.parametrize(("C", "loss"), [(2, "hinge"), (2, "squared_hinge"), (np.inf, "hinge")])
def test_svc(n, C, loss):
    X, y = separable(n) if np.isinf(C) else blobs(n)
    s, squared = 2.0 * y - 1, loss == "squared_hinge"
    Q = np.outer(s, s) * gaussian(X, X) + squared * np.eye(n) / (2 * C)
    value, _ = quadratic_programme(Q, -np.ones(n), np.inf if squared else C, s, 0)
    assert_optimum(wm.SVC(C=C, loss=loss, gamma=0.5, tol=1e-8).fit(X, y), -value)


@QP_SIZES
def test_nu_svc(n):
    X, y = blobs(n)
    s = 2.0 * y - 1
    Q = np.outer(s, s) * gaussian(X, X)
    value, _ = quadratic_programme(Q, np.zeros(n), 1, [s, np.ones(n)], [0, 0.4 * n])
    assert_optimum(wm.NuSVC(nu=0.4, gamma=0.5, tol=1e-8).fit(X, y), -value)


@QP_SIZES
@pytest.mark.parametrize("name", ["SVR", "squared", "NuSVR"])
def test_regressors(n, name):
    _, X, y = task("SVR", n)
    s = np.repeat([1.0, -1.0], n)
    Q, p = np.outer(s, s) * np.tile(gaussian(X, X), (2, 2)), -s * np.tile(y, 2)
    if name == "SVR":
        model, (value, _) = wm.SVR(), quadratic_programme(Q, p + 0.1, 2, s, 0)
    elif name == "squared":
        model = wm.SVR(loss="squared_epsilon_insensitive")
        value, _ = quadratic_programme(Q + np.eye(2 * n) / 4, p + 0.1, np.inf, s, 0)
    else:
        model, (value, _) = wm.NuSVR(nu=0.3), quadratic_programme(Q, p, 2, [s, s * s], [0, 0.6 * n])
    assert_optimum(model.set_params(C=2, gamma=0.5, tol=1e-8).fit(X, y), -value)


@QP_SIZES
def test_one_class(n):
    X, _ = blobs(n)
    value, _ = quadratic_programme(gaussian(X, X), np.zeros(n), 1, np.ones(n), 0.3 * n)
    assert_optimum(wm.OneClassSVM(nu=0.3, gamma=0.5, tol=1e-8).fit(X), -value)


@both_sizes
@pytest.mark.parametrize(("power", "C"), [(1.5, 1), (2, 0.05), (3, 10)])
def test_slack_power_minimises_its_primal(n, power, C):
    X, y = blobs(n)
    model = wm.SVC(kernel="linear", C=C, slack_power=power, tol=1e-6).fit(X, y)

    def slack(plane):
        return np.maximum(0, 1 - (2 * y - 1) * (X @ plane[:2] + plane[2])).sum()

    def primal(plane):
        return plane[:2] @ plane[:2] / 2 + C * slack(plane) ** power

    plane = np.r_[model.coef_[0], model.intercept_]
    polished = minimize(primal, plane, method="Nelder-Mead", options={"xatol": 1e-9})
    assert primal(plane) == pytest.approx(polished.fun, rel=1e-6)
    assert model.certificate_.primal == pytest.approx(primal(plane), rel=1e-8)
    assert -1e-9 < model.certificate_.duality_gap < 1e-6
    # It is the soft margin whose cost solves C' = k C (sum of slacks)^(k - 1).
    cost = power * C * slack(plane) ** (power - 1)
    assert np.abs(model.dual_coef_).max() == pytest.approx(cost, rel=1e-4)


@pytest.mark.parametrize("n", [80, 1500])
@pytest.mark.parametrize("tol", [0.1, 1e-3, 1e-7])
@pytest.mark.parametrize(("kernel", "offset"), [("rbf", 0), ("linear", 0), ("linear", 300)])
def test_the_certificate_is_true_in_float64(n, tol, kernel, offset):
    X, y = blobs(n)
    model = wm.SVC(C=10, kernel=kernel, gamma=0.5, tol=tol).fit(X + offset, y)
    s, coef = 2 * y - 1, signed_coefficients(model, n)
    product = (gaussian(X, X) if kernel == "rbf" else X @ X.T) @ coef
    can_rise, can_fall = coef < 10 * y, coef > 10 * (y - 1)
    violation = max(0, (product - s)[can_fall].max() - (product - s)[can_rise].min())
    slacks = np.maximum(0, 1 - s * model.decision_function(X + offset))
    certificate = model.certificate_
    assert certificate.converged
    assert certificate.convex
    assert certificate.kkt_violation == pytest.approx(violation, abs=1e-9)
    assert violation <= (tol if n > 200 else 1e-10)
    assert certificate.dual == pytest.approx(s @ coef - coef @ product / 2, rel=1e-10)
    assert certificate.primal == pytest.approx(coef @ product / 2 + 10 * slacks.sum(), rel=1e-9)
    assert certificate.duality_gap == pytest.approx(1 - certificate.dual / certificate.primal)


@both_sizes
def test_alpha_says_where_each_sample_lies(n):
    X, y = blobs(n)
    model = wm.SVC(C=2, gamma=0.5, tol=1e-8).fit(X, y)
    s = 2 * y - 1
    alpha, margins = s * signed_coefficients(model, n), s * model.decision_function(X)
    free = (alpha > 0) & (alpha < 2)
    assert (alpha.min(), alpha.max()) == (0, 2)
    assert alpha @ s == pytest.approx(0, abs=1e-10)
    assert margins[alpha == 0].min() >= 1 - 1e-8
    assert margins[alpha == 2].max() <= 1 + 1e-8
    assert_allclose(margins[free], 1, atol=1e-8)
    assert_allclose((s - gaussian(X, X) @ (alpha * s))[free], model.intercept_[0], atol=1e-8)


@both_sizes
def test_a_hard_margin_is_as_wide_as_its_alphas_say(n):
    X, y = separable(n)
    model = wm.SVC(kernel="linear", C=np.inf, tol=1e-9).fit(X, y)
    norm = np.linalg.norm(model.coef_)
    along = X @ model.coef_[0] / norm
    width = along[y == 1].min() - along[y == 0].max()
    assert width == pytest.approx(2 / norm)
    assert 1 / (width / 2) ** 2 == pytest.approx(np.abs(model.dual_coef_).sum())


@both_sizes
def test_squared_slacks_are_a_hard_margin_with_a_ridge(n):
    X, y = blobs(n)
    squared = wm.SVC(C=3, loss="squared_hinge", gamma=0.5, tol=1e-8).fit(X, y)
    hard = wm.SVC(C=np.inf, kernel="precomputed", tol=1e-8).fit(gaussian(X, X) + np.eye(n) / 6, y)
    coef = signed_coefficients(squared, n)
    assert_allclose(coef, signed_coefficients(hard, n), atol=1e-6)
    slacks = np.maximum(0, 1 - (2 * y - 1) * squared.decision_function(X))
    primal = coef @ gaussian(X, X) @ coef / 2 + 3 * slacks @ slacks
    assert squared.certificate_.primal == pytest.approx(primal)


@both_sizes
def test_a_gaussian_hard_margin_fits_any_labelling(n, rng):
    X, y = rng.standard_normal((n, 5)), rng.integers(2, size=n)
    model = wm.SVC(C=np.inf, gamma=0.5).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() > 1 - 1e-3


@both_sizes
@pytest.mark.parametrize("nu", [0.25, 0.6])
def test_nu_lies_between_the_shares_of_errors_and_support_vectors(n, nu):
    X, y = blobs(n)
    model = wm.NuSVC(nu=nu).fit(X, y)
    assert (
        np.mean((2 * y - 1) * model.decision_function(X) < 0.998) <= nu <= len(model.support_) / n
    )
    model = wm.OneClassSVM(nu=nu).fit(X)
    assert np.mean(model.predict(X) < 0) <= nu <= len(model.support_) / n
    model, X, y = task("NuSVR", n, nu=nu)
    assert np.mean(np.abs(model.fit(X, y).dual_coef_) == 1) * len(model.support_) / n <= nu
    assert nu <= len(model.support_) / n


@all_machines
def test_a_rough_fit_brackets_the_optimum(name):
    model, X, y = task(name, 1500, tol=1e-8)
    best = model.fit(X, y).certificate_.dual
    rough = model.set_params(tol=0.05).fit(X, y).certificate_
    assert rough.dual < best < rough.primal


def test_several_problems_give_the_worst_certificate_and_each():
    X, y = blobs(900, classes=3)
    certificate = wm.SVC(gamma=0.5).fit(X, y).certificate_
    assert len(certificate) == 3
    assert certificate.kkt_violation == max(part.kkt_violation for part in certificate)
    assert certificate.duality_gap == max(part.duality_gap for part in certificate)
    alone = wm.SVC(gamma=0.5).fit(X[y != 1], y[y != 1]).certificate_
    assert certificate[1].dual == pytest.approx(alone.dual, rel=1e-5)


@pytest.mark.parametrize("power", [15, 300])
def test_a_slack_power_beyond_float64_stops_near_the_least_slack(power):
    X, y = blobs(300, apart=1)
    with pytest.warns(ConvergenceWarning):
        model = wm.SVC(kernel="linear", slack_power=power).fit(X, y)
    assert not model.certificate_.converged
    assert model.certificate_.primal > 1e30
    signs = 2.0 * y - 1
    planes = signs[:, None] * np.column_stack([X, np.ones(len(y))])
    least = linprog(
        np.r_[np.zeros(3), np.ones(len(y))],
        -np.hstack([planes, np.eye(len(y))]),
        -np.ones(len(y)),
        bounds=[(None, None)] * 3 + [(0, None)] * len(y),
    ).fun
    slack = np.maximum(0, 1 - signs * model.decision_function(X)).sum()
    assert slack == pytest.approx(least, rel=1e-2)
