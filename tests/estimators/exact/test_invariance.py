"""Changes to the input that must not change the model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import widemargin as wm
from tests.estimators.cases import all_machines, blobs, scores, task

examples = settings(max_examples=8, deadline=None, derandomize=True, database=None)
problems = st.fixed_dictionaries(
    {
        "n": st.sampled_from([30, 150, 450, 700]),
        "classes": st.integers(2, 3),
        "features": st.sampled_from([2, 7, 60]),
        "seed": st.integers(0, 1000),
        "kernel": st.sampled_from(["rbf", "linear", "poly"]),
    }
)


def drawn(name, problem):
    model, X, y = task(name, **problem, degree=2, coef0=1, tol=1e-8)
    if "SVC" in name:
        model.set_params(decision_function_shape="ovo")
    if name == "NuSVR":  # If nu * n / 2 is whole, the intercept need not be unique.
        model.set_params(nu=0.4373)
    offset = 1.5 if name == "OneClassSVM" else 0.5  # One class must not surround the origin.
    return model, X / np.sqrt(X.shape[1]) + offset, y, np.random.default_rng(problem["seed"])


def assert_same(first, second):
    assert_allclose(first, second, atol=1e-5 * max(1, np.abs(second).max()), rtol=0)


@all_machines
@examples
@given(problems)
def test_row_order(name, problem):
    model, X, y, rng = drawn(name, problem)
    order = rng.permutation(len(X))
    assert_same(scores(clone(model).fit(X[order], y[order]), X), scores(model.fit(X, y), X))


@all_machines
@examples
@given(problems, st.sampled_from([-40, 1e3, 1e6]))
def test_shifts(name, problem, shift):
    model, X, y, rng = drawn(name, problem)
    if model.kernel == "poly" or name == "OneClassSVM":  # These measure from the origin.
        model.set_params(kernel="rbf")
    moved = X + shift * rng.uniform(0.5, 1, X.shape[1])
    model.set_params(gamma=0.5)
    assert_same(scores(clone(model).fit(moved, y), moved), scores(model.fit(X, y), X))


@all_machines
@examples
@given(problems)
def test_weights_are_repeats(name, problem):
    model, X, y, rng = drawn(name, problem)
    if "SVC" in name:
        model.set_params(class_weight="balanced")
    counts = rng.integers(4, size=len(X))
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(scores(model.fit(X, y, counts), X), scores(repeated, X))


@pytest.mark.parametrize(
    "options",
    [{"loss": "squared_hinge"}, {"slack_power": 2}, {"multi_class": "ovr"}, {"C": np.inf}],
    ids=str,
)
def test_weights_are_repeats_for_every_loss(options, rng):
    X, y = blobs(150, classes=3, features=6)
    counts, model = rng.integers(5, size=150), wm.SVC(tol=1e-8, **options)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(scores(model.fit(X, y, counts), X), scores(repeated, X))


@all_machines
@examples
@given(problems, st.sampled_from([0.1, 0.5, 1.0]))
def test_sparse_rows_are_dense_rows(name, problem, density):
    model, X, y, rng = drawn(name, problem)
    X[:, 2:] *= rng.random(X[:, 2:].shape) < density
    rows = sparse.csr_array(X)
    expected = scores(model.fit(X, y), X)
    assert_same(scores(model, rows), expected)
    assert_same(scores(model.fit(rows, y), rows), expected)
    assert_same(scores(model, X), expected)


@all_machines
@pytest.mark.parametrize(
    "options", [{"n_jobs": 1}, {"shrinking": False}, {"cache_size": 0.01}], ids=str
)
def test_how_the_work_is_done(name, options):
    model, X, y = task(name, 1200, classes=3, features=60, tol=1e-8)
    assert_same(scores(clone(model).set_params(**options).fit(X, y), X), scores(model.fit(X, y), X))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_batches_and_precision(kernel):
    model, X, y = task("SVC", 1500, kernel=kernel)
    together = model.fit(X, y).decision_function(X)
    singly = [model.decision_function(row[None])[0] for row in X[:20]]
    assert_allclose(singly, together[:20], atol=1e-10)
    rough = model.set_params(precision="float32").fit(X, y).decision_function(X)
    assert_allclose(rough, together, atol=1e-3)


def test_the_input_is_neither_changed_nor_kept():
    X, y = blobs(300)
    weights, rows = np.ones(300), X.copy()
    for array in (rows, y, weights):
        array.flags.writeable = False
    model = wm.SVC().fit(rows, y, weights)
    before = model.decision_function(X)
    rows.flags.writeable = True
    rows[:] = 0
    assert_array_equal(model.decision_function(X), before)
    assert 0 <= model.certificate_.duality_gap < 1e-3
