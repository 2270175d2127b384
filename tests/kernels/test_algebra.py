"""Kernels on vectors, and new kernels from old, against their formulas written out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import widemargin as wm
from tests.estimators.cases import blobs, gaussian
from widemargin import kernels as K
from widemargin.samples import vectors


class Laplacian(K.Kernel):
    def __init__(self, gamma=1.0):
        self.gamma = gamma

    def __call__(self, A, B=None):
        return np.exp(-self.gamma * cdist(A, A if B is None else B, "cityblock"))


def dots(A, B):
    return A @ B.T


FORMULAS = [
    (K.Linear(), dots),
    (K.Polynomial(3, 0.5, 2), lambda A, B: (0.5 * dots(A, B) + 2) ** 3),
    (K.RBF(0.3), lambda A, B: gaussian(A, B, 0.3)),
    (K.RBF(sigma=2), lambda A, B: gaussian(A, B, 1 / 8)),
    (K.Sigmoid(0.01, -0.5), lambda A, B: np.tanh(0.01 * dots(A, B) - 0.5)),
    (K.Linear() + K.RBF(0.5), lambda A, B: dots(A, B) + gaussian(A, B)),
    (K.Linear() * K.RBF(0.5), lambda A, B: dots(A, B) * gaussian(A, B)),
    (sum([np.float64(2) * K.Linear(), K.Linear() * 3]), lambda A, B: 5 * dots(A, B)),
    (K.Linear() ** 2, lambda A, B: dots(A, B) ** 2),
    (K.Exp(0.1 * K.Linear()), lambda A, B: np.exp(0.1 * dots(A, B))),
    (K.Normalized(K.Linear()), lambda A, B: 1 - cdist(A, B, "cosine")),
    (K.Normalized(K.Exp(0.25 * K.Linear())), lambda A, B: gaussian(A, B, 1 / 8)),  # sigma = 2.
    (K.Mapped(K.RBF(0.5), abs), lambda A, B: gaussian(abs(A), abs(B))),
    (K.OnColumns(K.RBF(0.5), [2, 0]), lambda A, B: gaussian(A[:, ::2], B[:, ::2])),
    (K.OnColumns(K.Linear(), slice(2)), lambda A, B: dots(A[:, :2], B[:, :2])),
]
all_formulas = pytest.mark.parametrize(("kernel", "formula"), FORMULAS, ids=[*range(len(FORMULAS))])


@all_formulas
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_values(kernel, formula, form, rng):
    A, B = rng.standard_normal((7, 3)), rng.standard_normal((5, 3))
    assert_allclose(kernel(form(A), form(B)), formula(A, B), atol=1e-12)
    assert_allclose(clone(kernel)(form(A)), formula(A, A), atol=1e-12)


@all_formulas
def test_training_equals_training_on_the_matrix(kernel, formula):
    X, y = blobs(600, features=3)
    model = wm.SVC(kernel=kernel, tol=1e-7, cache_size=0.5).fit(X, y)
    on_matrix = wm.SVC(kernel="precomputed", tol=1e-7).fit(formula(X, X), y)
    expected = on_matrix.decision_function(formula(X + 0.1, X))
    assert_allclose(model.decision_function(X + 0.1), expected, atol=1e-4)
    assert model.certificate_.convex is not isinstance(kernel, K.Sigmoid)


def test_a_kernel_of_ones_own_composes_clones_and_pickles():
    X, y = blobs(300)
    kernel = K.Normalized(Laplacian(0.5) + K.Linear())
    matrix = np.exp(-0.5 * cdist(X, X, "cityblock")) + X @ X.T
    matrix /= np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    expected = wm.SVC(kernel="precomputed", tol=1e-7).fit(matrix, y).decision_function(matrix)
    model = pickle.loads(pickle.dumps(clone(wm.SVC(kernel=kernel, tol=1e-7)).fit(X, y)))
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
    assert model.certificate_.convex is None


def test_nested_parameters_can_be_searched():
    X, _ = blobs(120)
    y = np.sin(3 * X[:, 0]) > 0
    grid = {"kernel__k1__kernel__sigma": [0.5, 5], "kernel__k1__factor": [0, 10]}
    model = wm.SVC(kernel=1.0 * K.RBF(sigma=1) + K.Linear())
    best = GridSearchCV(model, grid, cv=3).fit(X, y).best_params_
    assert best == {"kernel__k1__kernel__sigma": 0.5, "kernel__k1__factor": 10}


def test_columns_by_name_beside_a_column_of_text():
    X, y = blobs(60)
    frame = pd.DataFrame({"note": "x", "a": X[:, 0], "b": X[:, 1]})
    model = wm.SVC(kernel=K.OnColumns(K.RBF(0.5), "a") * K.OnColumns(K.RBF(0.5), ["b"]))
    expected = wm.SVC(gamma=0.5).fit(X, y).decision_function(X)
    assert_allclose(model.fit(frame, y).decision_function(frame), expected, atol=1e-8)


def test_equal_rows_with_hashed_features_are_subtracted_together(rng, monkeypatch):
    narrow = np.repeat(rng.random((4, 6)) * (rng.random((4, 6)) < 0.5), 20, axis=0)
    wide = sparse.hstack([sparse.csr_array(narrow), sparse.csr_array((80, 2**20))], format="csr")
    calls, norms = [], vectors.squared_norms
    monkeypatch.setattr(vectors, "squared_norms", lambda rows: calls.append(1) or norms(rows))
    assert_allclose(K.Exponential()(wide), np.exp(-cdist(narrow, narrow)), rtol=1e-12)
    assert len(calls) < 10  # And not one for each of the 1,600 equal pairs.


def test_a_row_of_zeros_stays_at_the_origin():
    assert_allclose(K.Normalized(K.Linear())([[0, 0], [3, 4]]), [[0, 0], [0, 1]])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: -1 * K.Linear(), "factor"),
        (lambda: K.Linear() ** 0.5, "exponent"),
        (lambda: K.RBF(1, sigma=1), "two names"),
        (lambda: K.RBF(sigma=0), "sigma"),
        (lambda: K.Polynomial(2.5), "degree"),
        (lambda: K.Exp("rbf"), "must be a Kernel"),
        (lambda: K.OnColumns(K.Linear(), 2), "there are 2"),
        (lambda: K.OnColumns(K.Linear(), [True, False, False]), "mask of 3"),
        (lambda: K.OnColumns(K.Linear(), "age"), "'age'"),
        (lambda: K.Mapped(K.Linear(), lambda X: X[:1]), "one sample for each"),
        (lambda: K.Normalized(K.Sigmoid(0.01, -1)), "Cannot normalise"),
        (lambda: lambda A, B: np.ones(len(A)), "one value for each pair"),
    ],
)
def test_bad_kernels_are_refused(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        wm.SVC(kernel=make()).fit(*blobs(20))


def test_columns_of_columns_go_by_position(rng):
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    y = table["a"] > 0
    with pytest.raises(ValueError, match="cannot ask for 'a'"):
        wm.SVC(kernel=K.OnColumns(K.OnColumns(K.Linear(), "a"), ["c", "a"])).fit(table, y)
    model = wm.SVC(kernel=K.OnColumns(K.OnColumns(K.Linear(), 1), ["c", "a"])).fit(table, y)
    alone = wm.SVC(kernel="linear").fit(table[["a"]], y)
    assert_allclose(model.decision_function(table), alone.decision_function(table[["a"]]), 1e-6)


def test_a_call_that_a_fit_would_ignore_is_refused():
    with pytest.raises(TypeError, match="Subclass Kernel"):

        class Sharper(K.RBF):
            def __call__(self, A, B=None):
                return super().__call__(A, B) ** 5
