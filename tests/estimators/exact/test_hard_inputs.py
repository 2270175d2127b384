"""Inputs on which other SVM libraries hang, or give a wrong model without a word."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from tests.estimators.cases import all_machines, blobs, both_sizes, gaussian, scores, task
from widemargin import kernels as K


def hinge_objective(model, X, y, C=1):
    slacks = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    return np.square(model.coef_).sum() / 2 + C * slacks.sum()


@both_sizes
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "offset"),
    [("linear", 1e5), ("linear", -1e9), ("rbf", 1e8), (K.RBF(0.5) + 0.5 * K.RBF(2), 1e8)],
    ids=str,
)
def test_a_common_offset(n, form, kernel, offset):
    X, y = blobs(n)
    model = wm.SVC(kernel=kernel, tol=1e-7)
    expected = model.fit(X, y).decision_function(X)
    moved = form(X + offset)
    assert_allclose(model.fit(moved, y).decision_function(moved), expected, atol=1e-4)


@both_sizes
@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_an_offset_in_the_target(n, name):
    model, X, y = task(name, n, tol=1e-6)
    assert_allclose(model.fit(X, y + 1e9).predict(X) - 1e9, model.fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("n", [50, 1000])
@pytest.mark.parametrize("ticks_a_second", [1, 1000])
def test_timestamps(n, ticks_a_second, rng):
    seconds = rng.uniform(0, 86400, n)
    X, y = (1.7e9 + seconds[:, None]) * ticks_a_second, seconds > 43200
    model = wm.SVC(kernel="linear").fit(X, y)
    assert 2 / model.coef_[0, 0] == pytest.approx(X[y].min() - X[~y].max(), rel=1e-3)
    assert model.score(X, y) == 1


@both_sizes
@pytest.mark.parametrize("column", [0, 1])
def test_one_column_is_far_larger(n, column):
    X, y = blobs(n)
    X[:, column] *= 1e4
    model = wm.SVC(kernel="linear").fit(X, y)
    w = model.dual_coef_[0] @ model.support_vectors_
    dual = np.abs(model.dual_coef_).sum() - w @ w / 2
    assert hinge_objective(model, X, y) == pytest.approx(dual, rel=1e-4)


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("nu", [0.001, 0.02, 0.5])
def test_one_class_flags_at_most_nu(n, nu):
    X, _ = blobs(n)
    assert np.mean(wm.OneClassSVM(nu=nu).fit_predict(X) < 0) <= nu


@both_sizes
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_one_class_that_surrounds_the_origin(n, kernel):
    X, _ = blobs(n)
    with pytest.warns(UserWarning, match="optimum is w = 0.*kernel='rbf'"):
        model = wm.OneClassSVM(kernel=kernel, nu=0.3).fit(X)
    assert (model.predict(X) == 1).all()
    assert model.certificate_.converged
    assert np.mean(model.fit_predict(X + 10) < 0) == pytest.approx(0.29, abs=0.02)


@both_sizes
def test_a_huge_C_minimises_the_hinge_loss(n):
    X, y = blobs(n, apart=2)
    signed = (2 * y - 1)[:, None] * np.c_[X, np.ones(n)]
    bounds = [(None, None)] * 3 + [(0, None)] * n
    least = linprog(
        np.r_[0, 0, 0, np.ones(n)], -np.c_[signed, np.eye(n)], -np.ones(n), bounds=bounds
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = wm.SVC(kernel="linear", C=1e10).fit(X, y)
    assert hinge_objective(model, X, y, 1e10) / 1e10 == pytest.approx(least.fun, rel=1e-3)


@both_sizes
@pytest.mark.parametrize(
    ("offset", "options"),
    [
        (0, {"tol": 1e-300}),
        (100, {"kernel": "poly", "degree": 4, "gamma": 1}),
        (1000, {"kernel": "poly", "degree": 8, "gamma": 1}),
    ],
    ids=str,
)
def test_a_fit_beyond_float64_stops_and_says_so(n, offset, options):
    X, y = blobs(n)
    with pytest.warns(ConvergenceWarning, match="float64 rounding|ill-conditioned"):
        model = wm.SVC(**options).fit(X + offset, y)
    assert not model.certificate_.converged
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X + offset)).all()


@both_sizes
def test_a_hard_margin_that_does_not_exist(n):
    X, y = blobs(n, apart=1)
    with pytest.raises(ValueError, match=r"no solution.*finite C"):
        wm.SVC(kernel="linear", C=np.inf).fit(X, y)
    with pytest.raises(ValueError, match="equal rows"):
        wm.SVC(gamma=50, C=np.inf).fit(np.r_[X, X[:1]], np.r_[y, 1 - y[0]])
    with pytest.raises(ValueError, match="no tube"):
        wm.SVR(kernel="linear", C=np.inf).fit(X, y)


def test_an_infeasible_nu_names_the_class_and_the_limit():
    X, _ = blobs(100)
    y = np.where(np.arange(100) < 10, "rare", "common")
    with pytest.raises(ValueError, match=r"'rare' has only 10 .* nu < 0\.2"):
        wm.NuSVC(nu=0.5).fit(X, y)


@both_sizes
def test_a_nu_with_no_margin_names_one_that_works(n):
    X, y = blobs(n, apart=2)
    with pytest.raises(ValueError, match="margin is zero") as refusal:
        wm.NuSVC(kernel="linear", nu=0.01).fit(X, y)
    usable = float(re.search(r"from about ([\d.]+)", str(refusal.value))[1])
    assert wm.NuSVC(kernel="linear", nu=usable).fit(X, y).score(X, y) > 0.75


@both_sizes
def test_overflow_is_an_error(n):
    X, y = blobs(n)
    with pytest.raises(ValueError, match="too large for float64"):
        wm.SVC(kernel="poly", degree=80, gamma=1).fit(X + 1e3, y)
    with pytest.raises(ValueError, match="too large for float64"):
        wm.SVC().fit(X * 1e200, y)
    with pytest.raises(ValueError, match="too large for float64"):
        wm.SVC(kernel=K.Exp(K.Linear())).fit(X * 100, y)
    far = np.r_[X, [[1e200, -1e200]]]
    with pytest.raises(ValueError, match=f"on sample {n}"):
        wm.SVC(kernel="poly").fit(X, y).predict(far)
    model = wm.SVC().fit(X, y)
    assert model.decision_function(far)[-1] == model.intercept_[0]


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("multi_class", ["ovo", "ovr", "ecoc"])
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("absent", [0, 2])
def test_a_class_without_weight(name, multi_class, probability, absent):
    model, X, y = task(name, 150, classes=3, multi_class=multi_class, probability=probability)
    model.fit(X, y, y != absent)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert model.score(X, y, y != absent) > 0.9
    assert absent not in model.predict(3 * X)


@all_machines
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1])
def test_bad_weights_are_refused(name, bad):
    model, X, y = task(name, 20)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, y, np.r_[np.ones(19), bad])
    if "SVC" in name:
        with pytest.raises(ValueError, match="class_weight"):
            model.set_params(class_weight={0: bad}).fit(X, y)


@all_machines
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_row_without_weight_may_hold_anything(name, kernel):
    model, X, y = task(name, 300, kernel=kernel, tol=1e-7)
    X += 3
    expected = scores(model.fit(X[1:], y[1:]), X)
    model.fit(np.r_[[[1e200] * 3], X[1:]], y, np.arange(300) > 0)
    assert_allclose(scores(model, X), expected, atol=1e-4)
    assert_array_equal(model.support_vectors_, X[model.support_])


@pytest.mark.parametrize("odd", [None, np.nan, 1])
def test_a_missing_label_is_named(odd):
    with pytest.raises(ValueError, match=f"sample 2 has {odd}"):
        wm.SVC().fit(blobs(4)[0], np.array(["a", "b", odd, "a"], object))


def test_nu_svc_honours_class_weights():
    X, y = blobs(100, apart=2)
    weighted = wm.NuSVC(gamma=0.5, class_weight={1: 2}).fit(X, y).decision_function(X)
    repeated = wm.NuSVC(gamma=0.5).fit(X.repeat(y + 1, axis=0), y.repeat(y + 1))
    assert_allclose(weighted, repeated.decision_function(X), atol=1e-7)


def wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def unsorted_with_duplicates(X):
    n, width = X.shape
    columns = np.tile(np.arange(width)[::-1], 2 * n)
    values = np.tile(X[:, ::-1] / 2, 2).ravel()
    return sparse.csr_matrix((values, columns, 2 * width * np.arange(n + 1)), shape=X.shape)


@both_sizes
@pytest.mark.parametrize("kernel", ["rbf", "linear", K.RBF(0.1) + K.Linear()], ids=str)
def test_every_container_gives_the_dense_result(n, kernel):
    X, y = blobs(n, features=4)
    X, model = np.rint(X), wm.SVC(kernel=kernel, tol=1e-8)
    expected = model.fit(X, y).decision_function(X)
    for form in (
        *(sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix, sparse.dok_array),
        *(sparse.bsr_array, wide_indices, unsorted_with_duplicates, np.asfortranarray),
        np.ndarray.tolist,
        *(lambda X, kind=kind: X.astype(kind) for kind in (np.int8, np.float32, ">f8", object)),
        lambda X: sparse.csr_array(X.astype(np.int8)),
    ):
        assert_allclose(model.decision_function(form(X)), expected, atol=1e-9)
        assert_allclose(clone(model).fit(form(X), y).decision_function(X), expected, atol=1e-5)


@all_machines
def test_distances_are_not_a_kernel(name):
    model, X, y = task(name, 100, kernel="precomputed")
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            model.fit(cdist(X, X), y)
        except ValueError as error:
            caught.append(error)
    assert "If it holds distances" in str(caught[0].message)


def test_other_things_that_are_not_kernels(rng):
    X, y = blobs(100)
    with pytest.warns(UserWarning, match="not positive semi-definite"):
        wm.SVC(kernel="sigmoid").fit(X + 10, y)
    with pytest.warns(UserWarning, match="not positive semi-definite"):
        wm.SVC(kernel=cdist).fit(X, y)
    with pytest.warns(UserWarning, match="not symmetric"):
        wm.SVC(kernel="precomputed").fit(gaussian(X, X + 0.01), y)
    with pytest.raises(ValueError, match="not symmetric"):
        wm.SVC(kernel=lambda A, B: gaussian(A, B + 1)).fit(X, y)


@both_sizes
def test_useless_kernels_suggest_the_remedy(n, rng):
    X, y = blobs(n)
    pixels = rng.integers(256, size=(n, 30))
    for options in ({"gamma": 1}, {"kernel": 2 * K.RBF(1)}):
        with pytest.warns(UserWarning, match="nearly 0.*gamma='scale'"):
            wm.SVC(**options).fit(pixels, y)
    with pytest.warns(UserWarning, match="nearly 1.*Standardise"):
        wm.SVC().fit(X + np.array([0, 1000]), y)
    uneven = (y == 0) | (np.arange(n) % 8 == 1)
    with pytest.warns(UserWarning, match="nearly 1.*Standardise"):
        wm.SVC().fit(X[uneven] + np.array([0, 200]), y[uneven])
    with pytest.warns(UserWarning, match="nearly 1.*Standardise"):
        wm.SVC().fit(np.r_[[[99999, 0]], X[uneven]], np.r_[0, y[uneven]])
    with pytest.warns(UserWarning, match="differ by only.*Standardise"):
        wm.SVC(kernel="linear").fit(X * 1e-6, y)
    with pytest.warns(UserWarning, match="Lower epsilon"):
        wm.SVR().fit(X, X[:, 0] * 1e-4)


@both_sizes
@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_a_constant_target(n, name):
    model, X, _ = task(name, n)
    assert_array_equal(model.fit(X, np.full(n, 0.3)).predict(X), 0.3)
    assert model.certificate_.duality_gap == 0


def test_eight_threads_with_one_seed_make_one_model():
    X, y = blobs(600, classes=3)

    def probabilities(_):
        return wm.SVC(probability=True, random_state=1).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(probabilities, range(8))
    for other in others:
        assert_array_equal(other, first)


@all_machines
def test_set_params_after_fit_changes_no_prediction(name):
    model, X, y = task(name, 60, classes=3, kernel=K.RBF(0.5))
    before = scores(model.fit(X, y), X), model.predict(X)
    for change in ({"kernel__gamma": 9}, {"kernel": "precomputed"}, {"kernel": "poly", "gamma": 3}):
        model.set_params(**change)
        if "SVC" in name:
            model.set_params(multi_class="ovr", probability=True)
        assert_array_equal(scores(model, X), before[0])
        assert_array_equal(model.predict(X), before[1])


def test_too_many_classes_are_refused_with_the_cost_and_the_alternative():
    y = np.arange(100_000) // 2
    with pytest.raises(ValueError, match=r"1,249,975,000 problems.*multi_class='ecoc'"):
        wm.SVC().fit(y[:, None], y)
