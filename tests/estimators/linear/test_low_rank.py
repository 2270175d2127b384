"""LowRankSVC and LowRankSVR against exact machines, and in bounded memory."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

import widemargin as wm
from widemargin import kernels as K

pytestmark = pytest.mark.filterwarnings("error")


def rings(rng, n, classes=2):
    X = rng.normal(size=(n, 3))
    radius = np.linalg.norm(X, axis=1) + 0.1 * rng.normal(size=n)
    return X, np.digitize(radius, [1.5] if classes == 2 else [1.2, 1.9])


@pytest.mark.parametrize(
    "kernel", [{}, {"kernel": "poly", "coef0": 1.0, "gamma": 0.5}, {"kernel": "linear"}], ids=str
)
def test_at_full_rank_it_is_the_exact_machine(rng, kernel):
    (X, y), new = rings(rng, 120), rng.normal(size=(40, 3))
    y[X[:, 0] > 0.5] = 1
    ours = wm.LowRankSVC(loss="hinge", **kernel).fit(X, y)
    exact = svm.SVC(tol=1e-5, **kernel).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(new), exact.decision_function(new), atol=2e-3)
    targets = np.sin(X[:, 0]) + 1e4
    ours, exact = wm.LowRankSVR(**kernel), svm.SVR(tol=1e-5, **kernel)
    difference = ours.fit(X, targets).predict(new) - exact.fit(X, targets).predict(new)
    assert np.abs(difference).max() < 2e-3


def test_it_is_the_best_model_in_the_span_of_its_landmarks(rng):
    X, y = rings(rng, 500)
    model = wm.LowRankSVC(rank=30, gamma=0.5, tol=1e-12).fit(X, y)
    kernel, weights = K.RBF(0.5), model.dual_coef_[0]
    assert model.landmarks_.shape == (30, 3)
    scores = kernel(X, model.landmarks_) @ weights + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-9)
    signs = 2 * y - 1
    forces = 2 * signs * np.maximum(0, 1 - signs * scores)
    slopes = kernel(model.landmarks_) @ weights - kernel(model.landmarks_, X) @ forces
    assert max(np.abs(slopes).max(), abs(forces.sum())) < 1e-5


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_streaming_gives_the_stored_fit(rng, loss):
    X, y = rings(rng, 3000, classes=3)
    model = wm.LowRankSVC(rank=40, loss=loss, tol=1e-9)
    stored = model.fit(X, y).decision_function(X)
    assert model.score(X, y) > 0.85
    streamed = model.set_params(cache_size=0.01).fit(X, y).decision_function(X)
    np.testing.assert_allclose(streamed, stored, atol=1e-3)


def test_a_memory_mapped_array_is_never_copied(rng, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (150_000, 200))
    X[:] = rng.standard_normal(X.shape, np.float32)
    X[:, :2] *= 20
    y = np.hypot(X[:, 0], X[:, 1]) > 24
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = wm.LowRankSVC(rank=20, cache_size=1, n_jobs=1)
    model.fit(X[:20_000], y[:20_000])  # Compiles.
    tracemalloc.start()
    accuracy = model.fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.9
    assert peak < 0.7 * X.nbytes
    assert type(model.landmarks_) is np.ndarray


@pytest.mark.parametrize("cache_size", ["auto", 0.001])
def test_strings(rng, tmp_path, cache_size):
    y = np.arange(400) % 2
    texts = ["".join(rng.choice(list("ACGT"), 30)) + "TATATA" * label for label in y]
    model = wm.LowRankSVC(kernel=K.Normalized(K.Spectrum(3)), rank=100, cache_size=cache_size)
    assert model.fit(texts[:300], y[:300]).score(texts[300:], y[300:]) > 0.85
    assert len(model.landmarks_) <= 64  # The kernel has no more features than that.
    wm.save(model, tmp_path / "model.wm")
    np.testing.assert_array_equal(
        wm.load(tmp_path / "model.wm").predict(texts), model.predict(texts)
    )


def test_sparse_rows_callables_and_offsets_give_the_same_model(rng):
    X, y = rings(rng, 400)
    model = wm.LowRankSVC(rank=30, gamma=0.5, tol=1e-12)
    expected = model.fit(X, y).decision_function(X)
    for form in (sparse.csr_array(X), X + 1e6):
        np.testing.assert_allclose(model.fit(form, y).decision_function(form), expected, atol=1e-5)
    model.set_params(kernel=lambda A, B: K.RBF(0.5)(A, B))
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), expected, atol=1e-5)


def test_an_indefinite_kernel_and_a_zero_kernel(rng):
    X, y = rings(rng, 400)
    assert wm.LowRankSVC(kernel="sigmoid", coef0=-1.0, rank=50).fit(X, y).score(X, y) > 0.85
    flat = wm.LowRankSVR(kernel="linear").fit(np.zeros((5, 2)), [1.0, 2.0, 3.0, 4.0, 5.0])
    assert flat.predict([[1.0, 1.0]]) == pytest.approx(3, abs=0.1 + 1e-9)


def test_rows_without_weight_are_no_landmarks(rng):
    X, y = rings(rng, 300)
    model = wm.LowRankSVC(rank=20).fit(X, y, X[:, 0] > 0)
    assert (model.landmarks_[:, 0] > 0).all()


def test_refusals(rng):
    X, y = rings(rng, 100)
    with pytest.raises(ValueError, match="precomputed"):
        wm.LowRankSVC(kernel="precomputed").fit(X @ X.T, y)
    with pytest.raises(ValueError, match="too large for float64"):
        wm.LowRankSVC(kernel="poly", degree=200, gamma=1e3).fit(X, y)
    with pytest.raises(ValueError, match="Lower rank"):
        wm.LowRankSVR(rank=10**6).fit(np.zeros((10**6, 1)), np.zeros(10**6))


@pytest.mark.parametrize("model", [wm.LowRankSVC(rank=20), wm.LowRankSVR(rank=20)], ids=repr)
def test_saving_and_later_settings_change_nothing(rng, tmp_path, model):
    X, y = rings(rng, 300, classes=3)
    expected = model.fit(X, y).predict(X)
    wm.save(model.set_params(gamma=50.0, rank=3), tmp_path / "model.wm")
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(wm.load(tmp_path / "model.wm").predict(X), expected)
    with pytest.raises(ValueError, match="fit together"):
        model._restore(
            model._export() | {"machine": model._export()["machine"] | {"support": X[:5]}}
        )


def test_landmarks_gather_where_the_classes_meet(rng):
    X = rng.normal(size=(4000, 2))
    y = X[:, 0] > 1.5
    near = np.abs(wm.LowRankSVC(rank=80, C=10.0).fit(X, y).landmarks_[:, 0] - 1.5) < 0.5
    assert near.mean() > 3 * np.mean(np.abs(X[:, 0] - 1.5) < 0.5)


@pytest.mark.parametrize("cache_size", ["auto", 1])
@pytest.mark.parametrize("gamma", [0.01, 2.0])  # Nearly dependent landmarks, and distinct ones.
def test_float32_features_do_not_spoil_the_certificate(rng, gamma, cache_size):
    X, y = rings(rng, 12_000)
    model = wm.LowRankSVC(rank=150, C=100.0, gamma=gamma, cache_size=cache_size).fit(X, y)
    weights, slack = model.dual_coef_[0], 1 - (2 * y - 1) * model.decision_function(X)
    primal = weights @ K.RBF(gamma)(model.landmarks_) @ weights / 2
    primal += model.C * np.sum(np.maximum(slack, 0) ** 2)
    assert model.certificate_.primal == pytest.approx(primal, rel=1e-5)
