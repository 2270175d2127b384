"""LinearSVC and LinearSVR reach the optimum of scikit-learn's objectives, and can prove it."""

import lzma
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits, load_iris, load_svmlight_file, load_wine

import widemargin as wm

LOSSES = ["hinge", "squared_hinge"]
REGRESSION_LOSSES = ["epsilon_insensitive", "squared_epsilon_insensitive"]
INTERCEPTS = [
    {},
    {"intercept_scaling": 3.0},
    {"fit_intercept": False},
    {"penalize_intercept": False},
]
# Each shape takes another path: Newton by columns or by rows, descent, Newton from a sample.
SHAPES = {"small": (60, 4), "small wide": (40, 300), "wide": (300, 3000), "tall": (9000, 6)}


def generated(rng, shape):
    n, d = SHAPES[shape]
    X = rng.normal(size=(n, d)) + 0.3
    if d > 100:
        X = sparse.csr_array(X * (rng.random((n, d)) < 0.03) / 5)
    return X, X @ rng.normal(size=d) + 0.5 * rng.normal(size=n) + 0.5, rng.uniform(0.2, 2, n)


def objective(model, X, y, weights=1.0, like=None):
    """The primal objective of a binary or regression model, written out."""
    settings = {"penalty": "l2", "penalize_intercept": True} | (like or model).get_params()
    w, b = np.ravel(model.coef_), np.ravel(model.intercept_)[0]
    scores = X @ w + b
    excess = 1 - y * scores if "hinge" in model.loss else np.abs(y - scores) - model.epsilon
    loss = np.sum(weights * np.maximum(excess, 0) ** (2 if "squared" in model.loss else 1))
    w = np.append(w, b / model.intercept_scaling * settings["penalize_intercept"])
    return (np.abs(w).sum() if settings["penalty"] == "l1" else w @ w / 2) + model.C * loss


def general_optimum(model, X, y, weights):
    """The optimum from an interior-point solver. Its variables are w, b and the slacks."""
    n, d = X.shape
    A = np.column_stack([X, np.full(n, float(model.fit_intercept))])
    squared, costs = "squared" in model.loss, model.C * weights
    P = np.diag([*np.ones(d), model.penalize_intercept / model.intercept_scaling**2, *2 * costs])
    P[d + 1 :] *= squared
    q = np.append(np.zeros(d + 1), costs * (not squared))
    if "hinge" in model.loss:
        sides = [(-y[:, None] * A, -np.ones(n))]
    else:
        sides = [(A, y + model.epsilon), (-A, model.epsilon - y)]
    sides.append((0 * A, np.zeros(n)))
    G = np.vstack([np.hstack([left, -np.eye(n)]) for left, _ in sides])
    h = np.concatenate([right for _, right in sides])
    options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10}
    cvxopt = pytest.importorskip("cvxopt")
    return cvxopt.solvers.qp(*map(cvxopt.matrix, (P, q, G, h)), options=options)["primal objective"]


def machine(loss, **settings):
    if "hinge" in loss:
        return wm.LinearSVC(loss=loss, **settings)
    return wm.LinearSVR(loss=loss, epsilon=0.2, **settings)


def quietly(model, *data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(*data)


@pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)
@pytest.mark.parametrize("loss", LOSSES + REGRESSION_LOSSES)
def test_small_problems_match_a_general_solver(rng, loss, intercept):
    X, y, weights = generated(rng, "small")
    y = np.sign(y) if "hinge" in loss else y
    model = machine(loss, C=2.0, **intercept).fit(X, y, weights)
    best = general_optimum(model, X, y, weights)
    assert objective(model, X, y, weights) == pytest.approx(best, rel=1e-8)
    assert model.certificate_.duality_gap < 1e-12
    assert model.certificate_.kkt_violation < 1e-8


@pytest.mark.parametrize("intercept", INTERCEPTS[1:], ids=str)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("loss", LOSSES + REGRESSION_LOSSES)
def test_the_certificate_brackets_the_optimum(rng, loss, shape, intercept):
    X, y, weights = generated(rng, shape)
    y = np.sign(y) if "hinge" in loss else y
    model = machine(loss, tol=1e-3, **intercept).fit(X, y, weights)
    finer = machine(loss, tol=1e-10, **intercept).fit(X, y, weights)
    assert model.certificate_.converged
    assert finer.certificate_.converged
    assert model.certificate_.duality_gap <= 1e-3
    assert model.certificate_.primal == pytest.approx(objective(model, X, y, weights), rel=1e-10)
    assert model.certificate_.dual <= objective(finer, X, y, weights) * (1 + 1e-12)


@pytest.mark.parametrize("shape", ["small", "wide"])
@pytest.mark.parametrize(
    "settings",
    [{"loss": loss} for loss in LOSSES + REGRESSION_LOSSES] + [{"penalty": "l1", "C": 3.0}],
    ids=str,
)
def test_the_objective_is_scikit_learns(rng, settings, shape):
    X, y, weights = generated(rng, shape)
    name = "LinearSVR" if "epsilon" in settings.get("loss", "") else "LinearSVC"
    y = np.sign(y) if name == "LinearSVC" else y
    settings = settings | {"tol": 1e-9, "intercept_scaling": 2.0, "random_state": 0}
    ours = getattr(wm, name)(**settings).fit(X, y, weights)
    theirs = quietly(getattr(svm, name)(**settings, max_iter=20_000), X, y, weights)
    assert ours.certificate_.converged
    assert ours.certificate_.primal == pytest.approx(objective(theirs, X, y, weights), rel=1e-6)
    assert ours.coef_.shape == theirs.coef_.shape
    assert ours.intercept_.shape == theirs.intercept_.shape


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0, 2: 0.5}], ids=str)
@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
@pytest.mark.parametrize("classes", [2, 3])
def test_classes_and_their_weights_are_scikit_learns(classes, multi_class, class_weight):
    X, y = load_wine(return_X_y=True)
    X = ((X - X.mean(axis=0)) / X.std(axis=0))[:, :4]
    y = np.where(y > 0, 2, 0) if classes == 2 else y
    settings = {"multi_class": multi_class, "class_weight": class_weight, "C": 0.3, "tol": 1e-9}
    ours = wm.LinearSVC(**settings).fit(X, y)
    theirs = quietly(svm.LinearSVC(**settings, random_state=0), X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def crammer_singer_objective(model, X, y):
    scores = model.decision_function(X)
    threats = scores + (model.classes_ != y[:, None]) - scores[np.arange(len(y)), y][:, None]
    penalty = np.sum(model.coef_**2) + model.penalize_intercept * np.sum(model.intercept_**2)
    return penalty / 2 + model.C * threats.max(axis=1).sum()


@pytest.mark.parametrize("intercept", [{}, *INTERCEPTS[2:]], ids=str)
@pytest.mark.parametrize("shape", ["unscaled", "wide", "two classes"])
def test_crammer_singer_certificate(rng, shape, intercept):
    X, y = load_wine(return_X_y=True)
    if shape == "wide":
        X, y = generated(rng, "wide")[0], rng.integers(4, size=300)
    model = wm.LinearSVC(multi_class="crammer_singer", **intercept)
    if shape == "two classes":
        # The two weight vectors are opposite, which makes it the hinge at twice the cost.
        hinge = quietly(wm.LinearSVC(loss="hinge", C=2.0, **intercept), X, y > 0)
        np.testing.assert_allclose(quietly(model, X, y > 0).coef_, hinge.coef_, atol=1e-7)
        assert model.certificate_.primal == pytest.approx(hinge.certificate_.primal / 2)
        return
    rough = quietly(model, X, y).certificate_
    assert rough.converged
    assert rough.primal == pytest.approx(crammer_singer_objective(model, X, y), rel=1e-9)
    quietly(model.set_params(tol=1e-9), X, y)
    assert rough.dual <= crammer_singer_objective(model, X, y) * (1 + 1e-9)


@pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)
def test_l1_meets_its_optimality_conditions(intercept):
    X, y = load_digits(return_X_y=True)
    y = np.where(y == 8, 1, -1)
    model = wm.LinearSVC("l1", C=0.01, tol=1e-9, **intercept).fit(X, y)
    forces = 2 * model.C * y * np.maximum(0, 1 - y * model.decision_function(X))
    w, slopes = model.coef_[0], X.T @ forces
    assert 0 < np.count_nonzero(w) < 50
    np.testing.assert_allclose(slopes[w != 0], np.sign(w[w != 0]), atol=1e-6)
    assert np.abs(slopes).max() <= 1 + 1e-6
    assert model.certificate_.primal == pytest.approx(objective(model, X, y))
    assert model.certificate_.converged


def test_l1_min_c_is_where_the_model_stops_being_empty():
    X, y = load_iris(return_X_y=True)
    least = wm.l1_min_c(X, y)
    assert least == pytest.approx(svm.l1_min_c(X, y))
    assert not wm.LinearSVC("l1", C=0.99 * least).fit(X, y).coef_.any()
    assert wm.LinearSVC("l1", C=1.01 * least).fit(X, y).coef_.any()


def test_an_unpenalised_intercept_gives_the_kernel_machines_model(rng):
    X, y, _ = generated(rng, "small")
    ours = wm.LinearSVC(loss="hinge", penalize_intercept=False).fit(X, y > 0)
    theirs = svm.SVC(kernel="linear", tol=1e-9).fit(X, y > 0)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_wide_data_that_defeats_descent_is_handed_to_newton(rng, loss):
    X, y, _ = generated(rng, "wide")
    X = sparse.hstack([X, 1e4 * rng.normal(size=(300, 1))]).tocsr()
    model = wm.LinearSVC(loss=loss).fit(X, np.sign(y))
    assert model.certificate_.converged
    assert model.certificate_.primal == pytest.approx(objective(model, X, np.sign(y)))


@pytest.mark.parametrize("loss", LOSSES + REGRESSION_LOSSES)
@pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)
@pytest.mark.parametrize("oddity", ["none", "equal rows", "one huge column", "sparse"])
def test_few_wide_rows_have_the_same_optimum_in_their_span(
    rng, loss, intercept, oddity, monkeypatch
):
    X, y = rng.normal(size=(30, 400)) / 20, np.resize([-1.0, 1.0], 30)
    X[:5] = X[5:10] if oddity == "equal rows" else X[:5]
    X[:, 0] *= 1e6 if oddity == "one huge column" else 1
    X = sparse.csr_array(X * (X > 0)) if oddity == "sparse" else X
    model = quietly(machine(loss, warm_start=True, C=0.1, **intercept), X, y)
    model = quietly(model.set_params(C=1), X, y)
    monkeypatch.setattr("widemargin.solvers.linear.solve._WIDE", np.inf)
    plain = quietly(machine(loss, **intercept), X, y)
    assert model.certificate_.duality_gap < max(1e-9, 10 * plain.certificate_.duality_gap)
    assert objective(model, X, y) == pytest.approx(model.certificate_.primal, rel=1e-9)
    assert objective(model, X, y) == pytest.approx(objective(plain, X, y), rel=1e-6)


@pytest.mark.parametrize("part", [np.s_[:, 0], np.s_[0], np.s_[:]], ids=["column", "row", "all"])
@pytest.mark.parametrize("scale", [1e6, 1e8])
def test_wide_rows_that_their_dot_products_lose_are_solved_as_they_are(
    rng, part, scale, monkeypatch
):
    X = rng.normal(size=(40, 300))
    y = np.sign(X[:, 1:6].sum(axis=1))
    X[part] *= scale
    model = quietly(wm.LinearSVC(), X, y)
    monkeypatch.setattr("widemargin.solvers.linear.solve._WIDE", np.inf)
    plain = quietly(wm.LinearSVC(), X, y)
    assert model.certificate_.converged >= plain.certificate_.converged
    assert objective(model, X, y) <= objective(plain, X, y) * (1 + 1e-9)


def test_conjugate_gradients_serve_where_no_matrix_can_be_factorised(rng):
    X = sparse.random_array((3000, 2600), density=0.004, random_state=rng)
    X = sparse.hstack([X, 1e4 * rng.normal(size=(3000, 1))]).tocsr()
    y = rng.choice([-1, 1], 3000)
    model = wm.LinearSVC(C=0.1).fit(X, y)
    slopes = X.T @ (0.2 * y * np.maximum(0, 1 - y * model.decision_function(X)))
    assert model.certificate_.converged
    assert np.sum((model.coef_[0] - slopes) ** 2) / 2 <= 1e-4 * objective(model, X, y)


@pytest.mark.parametrize("name", ["a9a", "ijcnn1", "w8a"])
def test_the_hinge_converges_where_liblinear_meets_its_cap(data_dir, name):
    with lzma.open(data_dir / "vectors" / f"{name}.xz") as file:
        X, y = load_svmlight_file(file)
    model = wm.LinearSVC(loss="hinge").fit(X, y)
    assert model.certificate_.converged
    assert model.certificate_.primal == pytest.approx(objective(model, X, y))


def test_a_newton_matrix_from_a_sample_of_rows_that_misses_rare_columns(rng):
    X = sparse.random_array((60_000, 200), density=0.02, random_state=rng, format="csr")
    X = sparse.hstack([X, 100 * sparse.eye_array(60_000, 10)]).tocsr()
    y = X @ rng.normal(size=210) + rng.normal(size=60_000)
    model = wm.LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False, tol=1e-12)
    ridge = np.linalg.solve((X.T @ X).toarray() + np.eye(210) / 2, X.T @ y)
    np.testing.assert_allclose(model.fit(X, y).coef_, ridge, atol=1e-4)
    assert model.n_iter_ <= 5


@pytest.mark.parametrize("columns", [2, 130])
def test_a_free_intercept_crosses_a_stretch_where_no_row_is_on_the_tube(columns):
    """Equal numbers of rows pull either way, and one light row decides."""
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y, weights = rng.normal(size=(5, columns)), rng.normal(size=5), [1, 1, 1, 1, 1e-4]
        model = wm.LinearSVR(C=1e-3, epsilon=0.2, penalize_intercept=False).fit(X, y, weights)
        assert model.certificate_.converged
        assert model.n_iter_ < 100
        best = general_optimum(model, X, y, np.array(weights))
        assert objective(model, X, y, np.array(weights)) <= best * (1 + 1e-6)


def test_crammer_singer_is_certified_when_its_multipliers_are_tiny(rng):
    X, y = 30 * rng.normal(size=(21, 130)), np.arange(21) % 3
    models = [
        wm.LinearSVC(multi_class="crammer_singer", C=C, penalize_intercept=False).fit(X, y)
        for C in (1, 100)
    ]
    for model in models:  # The margin is hard at both costs.
        assert model.certificate_.converged
        assert model.certificate_.dual == pytest.approx(np.square(models[0].coef_).sum() / 2, 1e-4)
