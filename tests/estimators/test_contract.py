"""What scikit-learn's users expect of an estimator's attributes, settings and callable kernels."""

import contextlib
import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config, svm
from sklearn.base import clone

import widemargin as wm
from tests.estimators.cases import NAMES, all_machines, blobs, both_sizes, gaussian, scores, task
from widemargin import kernels as K
from widemargin.gram.layouts import KernelParams
from widemargin.kernels.vector import VectorKernel

with_a_kernel = pytest.mark.parametrize("name", [*NAMES, "LowRankSVC", "LowRankSVR"])


def in_every_state(model, path):
    wm.save(model, path / "model.wm")
    return model, wm.load(path / "model.wm"), pickle.loads(pickle.dumps(model))


@with_a_kernel
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_refused_change_to_a_fitted_array_changes_nothing(name, storage, kernel, tmp_path):
    model, X, y = task(name, 60, kernel=kernel)
    X += 3
    expected = scores(model.fit(storage(X), y), X)
    arrays = ("intercept_", "dual_coef_", "support_", "support_vectors_", "coef_", "offset_")
    for each in in_every_state(model, tmp_path):
        with pytest.raises(ValueError, match="read-only"):
            each.intercept_ += 5
        for attribute in (a for a in (*arrays, "landmarks_") if hasattr(each, a)):
            values = getattr(each, attribute)
            with contextlib.suppress(ValueError):
                values *= 5
            with pytest.raises(AttributeError):
                setattr(each, attribute, values)
        assert_allclose(scores(pickle.loads(pickle.dumps(each)), X), expected, rtol=1e-12)


@with_a_kernel
def test_the_value_of_gamma_can_be_read(name, tmp_path):
    model, X, y = task(name, 60)
    assert not hasattr(model, "gamma_")
    for each in in_every_state(model.fit(X, y), tmp_path):
        assert each.gamma_ == pytest.approx(1 / (3 * X.var()))
    assert model.set_params(gamma="auto", kernel="poly").fit(X + 2, y).gamma_ == 1 / 3
    assert model.set_params(gamma="scale", kernel=K.RBF(sigma=2)).fit(X, y).gamma_ == 1 / 8
    assert not hasattr(model.set_params(kernel="linear").fit(X + 3, y), "gamma_")


@pytest.mark.parametrize(
    ("name", "classes"), [("LinearSVC", 2), ("LinearSVC", 3), ("LinearSVR", 2)]
)
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_a_linear_machine_predicts_with_weights_that_were_set_by_hand(name, classes, form):
    model, X, y = task(name, 90, classes=classes)
    theirs = getattr(svm, name)(max_iter=10**5).fit(X, y)
    for attribute in {"coef_", "intercept_", "classes_"} & set(vars(theirs)):
        setattr(model, attribute, form(getattr(theirs, attribute)))
    for rows in (X, X.tolist(), sparse.csr_array(X)):
        assert_allclose(model.predict(rows), theirs.predict(X))
    with pytest.raises(ValueError, match="X has 2 features, but coef_ has 3"):
        model.predict(X[:, :2])


@pytest.mark.skipif(
    "sparse_interface" not in get_config(), reason="The setting is new in scikit-learn 1.9."
)
@pytest.mark.parametrize("given", [sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize(
    ("interface", "kind"), [("sparray", sparse.csr_array), ("spmatrix", sparse.csr_matrix)]
)
def test_sparse_attributes_follow_the_sparse_interface(given, interface, kind, tmp_path):
    X, y = blobs(60)
    with config_context(sparse_interface=interface):
        exact, low = wm.SVC(kernel="linear").fit(given(X), y), wm.LowRankSVC().fit(given(X), y)
        found = [wm.LinearSVC().fit(X, y).sparsify().coef_]
        found += [each.dual_coef_ for each in in_every_state(exact, tmp_path)]
    found += [exact.coef_, exact.dual_coef_, exact.support_vectors_, low.landmarks_]
    assert {type(matrix) for matrix in found} == {kind}


def test_an_unknown_kernel_class_has_no_fused_formula():
    class Cubed(VectorKernel):
        def _of_dots(self, dots):
            return dots**3

    with pytest.raises(TypeError, match="Cubed"):
        KernelParams.of(Cubed())


def people(n):
    X, y = blobs(n)
    town = pd.Categorical(np.array(["Ely", "Rye", "Wem"])[np.arange(n) % 3])
    columns = {"a": X[:, 0], "b": X[:, 1], "town": town}
    return pd.DataFrame(columns, index=np.arange(n)[::-1] + 100), y


def by_name(A, B):
    same = A["town"].to_numpy()[:, None] == B["town"].to_numpy()
    return gaussian(A[["a", "b"]].to_numpy(), B[["a", "b"]].to_numpy()) + same


def by_type_and_index(A, B):
    codes = np.equal.outer(A.town.cat.codes.to_numpy(), B.town.cat.codes.to_numpy())
    return by_name(A, B) + codes + np.equal.outer(A.index.to_numpy() % 2, B.index.to_numpy() % 2)


@both_sizes
@pytest.mark.parametrize("kernel", [by_name, by_type_and_index])
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_callable_kernel_gets_frames(n, kernel, name):
    frame, y = people(n + 40)
    train, test = frame[:n], frame[n:]
    expected = scores(getattr(svm, name)(kernel=kernel, tol=1e-7).fit(train, y[:n]), test)
    model = getattr(wm, name)(kernel=kernel, tol=1e-8).fit(train, y[:n])
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_allclose(scores(each, test), expected, atol=1e-4)
    assert model.certificate_.duality_gap < 1e-5
    assert type(model.support_vectors_) is np.ndarray


def test_frames_reach_a_kernel_from_polars_from_arrays_and_at_low_rank():
    polars = pytest.importorskip("polars")
    frame, y = people(80)
    model = wm.SVC(kernel=by_name).fit(frame, y)
    expected = model.decision_function(frame)
    with pytest.warns(UserWarning, match="feature names"):
        assert_allclose(model.decision_function(frame.to_numpy()), expected)
    other = polars.DataFrame(frame.to_dict("list"))
    assert_allclose(model.fit(other, y).decision_function(other), expected)
    low = wm.LowRankSVC(kernel=by_name, loss="hinge").fit(frame, y)
    assert_allclose(low.decision_function(frame), expected, atol=1e-3)


@pytest.mark.parametrize(
    "kernel",
    [gaussian, lambda A, B: A @ B.T, lambda A, B: [[np.dot(a, b) for b in B] for a in A]],
)
def test_a_kernel_that_was_written_for_arrays_takes_a_frame_too(kernel):
    X, y = blobs(40)
    expected = wm.SVC(kernel=kernel).fit(X, y).decision_function(X)
    frame = pd.DataFrame(X)
    assert_allclose(wm.SVC(kernel=kernel).fit(frame, y).decision_function(frame), expected)


def test_a_kernel_that_asks_for_a_missing_column_raises_its_own_error():
    frame, y = people(20)
    with pytest.raises(KeyError, match="town"):
        wm.SVC(kernel=by_name).fit(frame[["a", "b"]], y)


@all_machines
def test_a_warm_start_is_warm_after_rows_are_added(name):
    model, X, y = task(name, 1530, classes=3, features=5, tol=1e-4, gamma=0.3, warm_start=True)
    cold = clone(model).fit(X, y)
    model.fit(X[:1500], y[:1500]).fit(X, y)
    assert np.sum(model.n_iter_) < 0.8 * np.sum(cold.n_iter_)
    assert_allclose(scores(model, X), scores(cold, X), atol=2e-3)
    model.fit(-X[:1500], y[:1500]).fit(X, y)  # Other rows are only a poor start.
    assert_allclose(scores(model, X), scores(cold, X), atol=2e-3)


def test_a_linear_warm_start_keeps_its_multipliers_after_rows_are_added():
    X = sparse.random_array(
        (610, 3000), density=0.01, format="csr", random_state=np.random.default_rng(0)
    )
    y = np.arange(610) % 2
    model = wm.LinearSVC(warm_start=True).fit(X[:600], y[:600])
    before = model.predict(X[:600])
    with pytest.warns(UserWarning, match="max_iter"):
        model.set_params(max_iter=0).fit(X, y)
    assert_array_equal(model.predict(X[:600]), before)
