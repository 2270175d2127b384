import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import widemargin as wm
from widemargin.fitted.model import FittedModel
from widemargin.tables import widths


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 10)), columns=["fine", "smooth", *"abcdefgh"])
    X["town"], X["member"] = rng.choice(list("xyz"), rows), rng.random(rows) < 0.5
    return X, np.sin(3 * X.fine) + 0.4 * X.smooth + (X.town == "x") + rng.normal(0, 0.1, rows)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_cost_is_the_negated_log_posterior(rng, form):
    X, y, owners = rng.normal(size=(30, 4)), rng.normal(size=(30, 1)), np.array([0, 1, 1, 2])
    X[1], point = X[0], rng.uniform(0.2, 1, size=5)

    def written_out(point):
        scaled = X * point[2:][owners]
        covariance = np.exp(point[1] - cdist(scaled, scaled)) + np.exp(point[0]) * np.eye(30)
        prior = widths._COST_A_COLUMN * point[2:].sum() ** 2 / np.square(point[2:]).sum()
        return prior - multivariate_normal(cov=covariance).logpdf(y[:, 0]) - 15 * np.log(2 * np.pi)

    cost, gradient = widths._Posterior(form(X), owners, y).cost(point)
    assert cost == pytest.approx(written_out(point))
    np.testing.assert_allclose(gradient, approx_fprime(point, written_out), atol=1e-4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_start_is_the_variance_between_bins(rng, form):
    X = rng.choice([-1.0, 0, 2], (200, 3)) + np.array([0, 0, 5])
    y = scale(X[:, :1] ** 2 + rng.normal(size=(200, 1)))
    between = [pd.Series(y[:, 0]).groupby(x).transform("mean").var(ddof=0) for x in X.T]
    np.testing.assert_allclose(widths._explained_alone(form(X), y), np.array(between) - 2 / 200)


def test_columns_that_matter_only_together_are_found(rng):
    X = rng.normal(size=(400, 12))
    found = wm.TableModel(wm.SVC(), learn_widths=True).fit(X, X[:, 3] * X[:, 7] > 0).widths_
    assert set(np.argsort(list(found.values()))[:2]) == {3, 7}


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_columns_of_noise_get_wide(classes):
    (X, y), machine = table(600), wm.SVC(C=10) if classes else wm.SVR(C=10)
    y = pd.qcut(y, classes, labels=False) if classes else y
    plain, learnt = (
        wm.TableModel(machine, learn_widths=learns).fit(X[:300], y[:300])
        for learns in (False, True)
    )
    assert sorted(learnt.widths_, key=learnt.widths_.get)[0] == "fine"
    assert min(learnt.widths_[name] for name in "abcdefgh") > 3 * learnt.widths_["fine"]
    assert learnt.score(X[300:], y[300:]) > plain.score(X[300:], y[300:]) + 0.1
    assert learnt.certificate_.converged
    assert not hasattr(plain, "widths_")


def test_each_fold_of_a_search_learns_its_own():
    X, y = table(120)
    model = wm.TableModel(wm.SVR(tol=1e-7), learn_widths=True)
    search = wm.SVMSearchCV(model, {"estimator__C": [1.0]}, cv=3).fit(X, y)
    assert search.best_score_ == pytest.approx(cross_val_score(model, X, y, cv=3).mean(), abs=1e-5)


def test_rows_of_no_weight_teach_nothing():
    X, y = table(120)
    model, weights = wm.TableModel(wm.SVR(), learn_widths=True), np.arange(120) % 2
    first = model.fit(X, y, weights).widths_
    assert model.fit(X, y.where(weights > 0, -y), weights).widths_ == pytest.approx(first, rel=0.1)


def test_they_are_saved_and_undone_for_the_reader(tmp_path):
    X, y = table(80)
    plain, model = (wm.TableModel(wm.SVR(), learn_widths=each).fit(X, y) for each in (False, True))
    wm.save(model, tmp_path / "model.wm")
    again = wm.load(tmp_path / "model.wm")
    assert again.widths_ == model.widths_
    np.testing.assert_array_equal(again.predict(X), model.predict(X))
    shown = [FittedModel(m).feature_groups(False).cells(m.encode(X[:1])) for m in (plain, again)]
    assert shown[0] == shown[1]


def test_exports_hold_them(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    X, y = table(80)
    X = X.select_dtypes(float).to_numpy()
    model = wm.TableModel(wm.SVR(), learn_widths=True).fit(X, y)
    wm.io.write_onnx(model, tmp_path / "model.onnx")
    [found] = runtime.InferenceSession(tmp_path / "model.onnx").run(["prediction"], {"X": X})
    np.testing.assert_allclose(found, model.predict(X), atol=1e-9)
    wm.io.write_libsvm_model(model, tmp_path / "model", range_path=tmp_path / "range")
    again = wm.io.read_libsvm_model(tmp_path / "model", range_path=tmp_path / "range")
    np.testing.assert_allclose(again.predict(X), model.predict(X), atol=1e-6)


def test_what_has_no_widths_to_learn(rng):
    model = wm.TableModel(wm.SVR(), learn_widths=True)
    assert set(model.fit(rng.normal(size=(20, 3)), np.ones(20)).widths_.values()) == {1}
    with pytest.raises(ValueError, match="needs a target"):
        model.set_params(estimator=wm.OneClassSVM()).fit(rng.normal(size=(20, 3)))
    model.set_params(estimator=wm.SVC(kernel=wm.kernels.Spectrum(2)), columns={"dna": "sequence"})
    with pytest.raises(ValueError, match="does not apply to sequences"):
        model.fit(pd.DataFrame({"dna": ["ACGT", "GGCA"] * 5}), [0, 1] * 5)


def test_an_array_that_is_mostly_zeros_gets_the_widths_of_its_sparse_form(rng):
    X = 1.0 * (rng.random((3000, 8)) < 0.15)
    y = rng.random(3000) < np.where(X[:, 0] * X[:, 1] > 0, 0.9, 0.05)
    model = wm.TableModel(wm.LinearSVC(), scale="none", learn_widths=True)
    dense, stored = (list(model.fit(rows, y).widths_.values()) for rows in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(dense, stored, rtol=0.1)
