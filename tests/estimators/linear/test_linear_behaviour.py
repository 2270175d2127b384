"""LinearSVC and LinearSVR as estimators: their interface, their limits and hard inputs."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import widemargin as wm

pytestmark = pytest.mark.filterwarnings("error")

CLASSIFIERS = [
    {},
    {"loss": "hinge"},
    {"penalty": "l1"},
    {"multi_class": "crammer_singer"},
]


def blobs(rng, each=50, classes=2):
    y = np.repeat(np.arange(classes), each)
    return rng.normal(size=(len(y), 2)) + np.column_stack([3.0 * (y == 1), 3.0 * (y == 2)]), y


def text_like(rng, n=600):
    X = sparse.random_array((n, 4000), density=0.01, random_state=rng, format="csr") / 3
    return X, (X @ rng.normal(size=(4000, 3))).argmax(axis=1)


@pytest.mark.parametrize("each", [30, 1000])
@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
def test_a_huge_noise_column_does_no_harm(rng, settings, each):
    X, y = blobs(rng, each, classes=3)
    noisy = np.column_stack([X, 1e6 * rng.normal(size=len(y))])
    clean, model = wm.LinearSVC(**settings).fit(X, y), wm.LinearSVC(**settings).fit(noisy, y)
    assert model.certificate_.converged
    assert model.score(noisy, y) >= clean.score(X, y) - 0.03


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
def test_a_common_offset_is_warned_of_and_the_named_option_mends_it(rng, settings):
    X, y = blobs(rng, classes=3)
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        wm.LinearSVC(**settings).fit(X + 1e5, y)
    assert any("penalize_intercept=False" in str(warning.message) for warning in caught)
    free = wm.LinearSVC(**settings, penalize_intercept=False)
    expected = free.fit(X, y).decision_function(X)
    np.testing.assert_allclose(free.fit(X + 1e5, y).decision_function(X + 1e5), expected, atol=1e-6)


def test_timestamps(rng):
    seconds = rng.uniform(0, 86_400, (50, 1))
    X, y = seconds + 1.7e9, seconds[:, 0] > 43_200
    with pytest.warns(UserWarning, match="penalize_intercept=False"):
        assert wm.LinearSVC().fit(X, y).certificate_.converged
    for loss in ("hinge", "squared_hinge"):
        assert wm.LinearSVC(loss=loss, penalize_intercept=False).fit(X, y).score(X, y) == 1


def test_shifted_targets_are_warned_of_and_the_named_option_mends_it(rng):
    X = rng.normal(size=(100, 3))
    y = X @ [1.0, -2.0, 0.5] + 0.1 * rng.normal(size=100)
    with pytest.warns(UserWarning, match="penalize_intercept=False"):
        wm.LinearSVR().fit(X, y + 1e4)
    free = wm.LinearSVR(penalize_intercept=False)
    np.testing.assert_allclose(free.fit(X, y + 1e4).predict(X) - 1e4, free.fit(X, y).predict(X))


@pytest.mark.parametrize("value", [0.0, 0.1, 7e5])
def test_constant_targets(rng, value):
    X = rng.normal(size=(300, 3))
    model = wm.LinearSVR(penalize_intercept=False).fit(X, np.full(300, value))
    np.testing.assert_array_equal(model.predict(X), value)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_huge_c_on_overlapping_classes_is_solved(rng, loss):
    assert wm.LinearSVC(loss=loss, C=1e10).fit(*blobs(rng, 200)).certificate_.converged


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
@pytest.mark.parametrize("data", [lambda rng: blobs(rng, 200, 3), lambda rng: text_like(rng, 250)])
def test_an_unreachable_tol_stops_promptly_and_says_why(rng, data, settings):
    with pytest.warns(ConvergenceWarning, match="float64"):
        model = wm.LinearSVC(tol=1e-300, **settings).fit(*data(rng))
    assert model.n_iter_ < 300
    assert model.certificate_.duality_gap < 1e-10


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
def test_overflow_is_an_error(rng, settings):
    X, y = blobs(rng, classes=3)
    with pytest.raises(ValueError, match="too large for float64"):
        wm.LinearSVC(**settings).fit(X * 1e200, y)
    model = wm.LinearSVC(**settings).fit(X / 3, y)
    with pytest.raises(ValueError, match="too large for float64"):
        model.predict([[1.7e308, -1.7e308]])


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
def test_a_class_without_weight_leaves_the_others_right(rng, settings, free):
    X, y = blobs(rng, classes=3)
    model = wm.LinearSVC(**settings, penalize_intercept=not free).fit(X, y, y > 0)
    assert list(model.classes_) == [0, 1, 2]
    assert model.score(X[y > 0], y[y > 0]) > 0.9


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
def test_weights_equal_repeats(rng, settings):
    X, y = blobs(rng, 15, classes=3)
    counts = rng.integers(4, size=len(y))
    model = wm.LinearSVC(**settings, class_weight="balanced")
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).coef_
    np.testing.assert_allclose(model.fit(X, y, counts).coef_, repeated, atol=1e-7)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_bad_weights_are_refused(rng, bad):
    X, y = blobs(rng)
    with pytest.raises(ValueError, match="sample_weight"):
        wm.LinearSVC().fit(X, y, np.append(np.ones(99), bad))
    with pytest.raises(ValueError, match="class_weight"):
        wm.LinearSVC(class_weight={0: bad}).fit(X, y)


def test_every_container_gives_the_dense_result(rng):
    X, y = blobs(rng)
    X = np.round(X * 4)
    wide_indices = sparse.csr_array(X)
    wide_indices.indices = wide_indices.indices.astype(np.int64)
    wide_indices.indptr = wide_indices.indptr.astype(np.int64)
    halves = np.column_stack([X[:, 1] / 2, X[:, 0], X[:, 1] / 2]).ravel()
    unsorted = sparse.csr_matrix((halves, np.tile([1, 0, 1], 100), np.arange(0, 301, 3)))
    forms = [wide_indices, unsorted, sparse.coo_matrix(X), sparse.dok_array(X), X.tolist()]
    forms += [np.asfortranarray(X), X.astype(np.float32), X.astype(int)]
    dense = wm.LinearSVC().fit(X, y)
    for form in forms:
        np.testing.assert_allclose(wm.LinearSVC().fit(form, y).coef_, dense.coef_, atol=1e-9)
        np.testing.assert_allclose(dense.decision_function(form), dense.decision_function(X))


def test_threads_share_nothing(rng):
    X, y = text_like(rng)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda jobs: wm.LinearSVC(n_jobs=jobs).fit(X, y), [1, 2, 1, 3]))
    for model in models:
        np.testing.assert_allclose(model.coef_, models[0].coef_, atol=1e-10)


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
@pytest.mark.parametrize("data", [lambda rng: blobs(rng, 300, 3), text_like])
def test_a_warm_start_reaches_the_same_optimum(rng, data, settings):
    X, y = data(rng)
    warm = wm.LinearSVC(**settings, warm_start=True)
    for C in (0.5, 2.0, 1.0):
        cold = wm.LinearSVC(**settings, C=C).fit(X, y)
        warm.set_params(C=C).fit(X, y)
        for ours, other in zip(warm.certificate_, cold.certificate_, strict=True):
            assert ours.primal == pytest.approx(other.primal, rel=2e-4)
    assert warm.fit(X, y).n_iter_ < cold.n_iter_


def test_a_warm_start_survives_other_data_and_settings(rng):
    model = wm.LinearSVC(warm_start=True).fit(*text_like(rng))
    X, y = text_like(rng)
    changes = [{"loss": "hinge"}, {"fit_intercept": False}, {"multi_class": "crammer_singer"}]
    for change, rows in zip([*changes, {}, {}], [600, 600, 600, 600, 400], strict=True):
        y = rng.permutation(y)
        warm = model.set_params(**change).fit(X[:rows], y[:rows]).certificate_
        cold = wm.LinearSVC(**model.get_params()).fit(X[:rows], y[:rows]).certificate_
        assert sum(c.primal for c in warm) == pytest.approx(sum(c.primal for c in cold), rel=2e-4)
        assert warm.duality_gap >= 0
    assert model.fit(*blobs(rng)).certificate_.converged


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
@pytest.mark.parametrize(
    "limit", [{"max_iter": 0}, {"max_iter": 1}, {"max_time": 1e-9}, {"callback": lambda _: True}]
)
def test_limits_stop_a_fit_with_an_honest_certificate(rng, limit, settings):
    X, y = blobs(rng, 300, classes=3)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = wm.LinearSVC(**settings, **limit).fit(X, y)
    assert model.n_iter_ <= 1
    assert not model.certificate_.converged
    best = wm.LinearSVC(**settings).fit(X, y).certificate_
    assert all(a.dual <= b.primal for a, b in zip(model.certificate_, best, strict=True))


def test_an_interrupted_fit_leaves_the_estimator_as_it_was(rng):
    def interrupt(_):
        raise KeyboardInterrupt

    X, y = blobs(rng)
    fresh, fitted = wm.LinearSVC(callback=interrupt), wm.LinearSVC().fit(X, y)
    before = fitted.decision_function(X)
    for model in (fresh, fitted.set_params(callback=interrupt)):
        with pytest.raises(KeyboardInterrupt):
            model.fit(*text_like(rng))
    np.testing.assert_array_equal(fitted.decision_function(X), before)
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@pytest.mark.parametrize(
    "settings",
    [
        {"penalty": "l1", "loss": "hinge"},
        {"loss": "hinge", "dual": False},
        {"penalty": "l1", "dual": True},
    ],
)
def test_scikit_learns_refusals(rng, settings):
    with pytest.raises(ValueError, match="Unsupported set of arguments"):
        wm.LinearSVC(**settings).fit(*blobs(rng))


def test_too_many_weights_are_refused_quickly():
    X = sparse.csr_array((np.ones(4000), np.arange(4000), np.arange(4001)), shape=(4000, 2 * 10**9))
    with pytest.raises(ValueError, match="GB"):
        wm.LinearSVC().fit(X, np.arange(4000) % 2000)


@pytest.mark.parametrize(
    "model",
    [wm.LinearSVC(), wm.LinearSVC("l1", fit_intercept=False), wm.LinearSVR(warm_start=True)],
    ids=repr,
)
def test_saving_and_loading_change_nothing(rng, tmp_path, model):
    X, y = blobs(rng, classes=3)
    X = pd.DataFrame(X, columns=["a", "b"])
    model.fit(X, np.array(["x", "y", "z"])[y] if isinstance(model, wm.LinearSVC) else y)
    wm.save(model, tmp_path / "model.wm")
    for copy in (wm.load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        np.testing.assert_array_equal(copy.coef_, model.coef_)
        assert repr(copy.certificate_) == repr(model.certificate_)
        assert list(copy.feature_names_in_) == ["a", "b"]
        assert copy.fit(X, y).certificate_.converged


def test_sparsify_and_densify(rng, tmp_path):
    X, y = text_like(rng)
    model = wm.LinearSVC("l1").fit(X, y)
    expected = model.decision_function(X)
    wm.save(model.sparsify(), tmp_path / "model.wm")
    assert sparse.issparse(model.coef_)
    np.testing.assert_allclose(wm.load(tmp_path / "model.wm").decision_function(X), expected)
    np.testing.assert_allclose(model.decision_function(X.toarray()), expected)
    np.testing.assert_array_equal(model.densify().decision_function(X), expected)


@pytest.mark.parametrize("damage", [{"coef_": np.ones((2, 2))}, {"intercept_": np.full(3, np.nan)}])
def test_an_inconsistent_saved_model_is_refused(rng, damage):
    fitted = wm.LinearSVC().fit(*blobs(rng, classes=3))._export()
    with pytest.raises(ValueError, match="agree"):
        wm.LinearSVC()._restore(fitted | damage)


@pytest.mark.parametrize("junk", [1e9, 1e200])
@pytest.mark.parametrize("free", [True, False])
def test_rows_without_weight_may_hold_anything(junk, free, rng):
    X, y = blobs(rng)
    kept = np.arange(len(y)) % 7 > 0
    model = wm.LinearSVC(loss="hinge", penalize_intercept=not free)
    expected = model.fit(X[kept], y[kept]).decision_function(X)
    model.fit(np.where(kept[:, None], X, junk), y, kept.astype(float))
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-6)


def test_a_missing_label_among_text_is_named():
    with pytest.raises(ValueError, match="sample 2 has None"):
        wm.LinearSVC().fit(np.eye(4), np.array(["a", "b", None, "a"], object))
