"""Machines with the Laplacian, exponential, chi-squared, intersection and Tanimoto kernels."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics import pairwise

import widemargin as wm
from widemargin import kernels as K

KERNELS = [K.Laplacian(0.3), K.Exponential(0.7), K.Chi2(0.5), K.Intersection(), K.Tanimoto()]
NAMES = [type(kernel).__name__.lower() for kernel in KERNELS]


def counts(rows=900, width=12, share=0.25):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(rows, width)) * (rng.random((rows, width)) < share)
    return X, X[:, 0] + X[:, 1] - X[:, 2] + rng.normal(0, 0.3, rows)


def test_values_are_those_of_scikit_learn():
    X, _ = counts(60, share=0.6)
    np.testing.assert_allclose(K.Laplacian(0.3)(X), pairwise.laplacian_kernel(X, gamma=0.3))
    np.testing.assert_allclose(K.Chi2(0.5)(X), pairwise.chi2_kernel(X, gamma=0.5))
    jaccard = 1 - pairwise.pairwise_distances(X > 0, metric="jaccard")
    np.testing.assert_allclose(K.Tanimoto()(X > 0), jaccard)
    for kernel in KERNELS:
        assert np.linalg.eigvalsh(kernel(np.vstack([X, np.zeros((2, 12))])))[0] > -1e-9
        np.testing.assert_allclose(kernel(sparse.csr_array(X), X[:9]), kernel(X)[:, :9])


@pytest.mark.parametrize("share", [0.25, 1])
@pytest.mark.parametrize("kernel", KERNELS, ids=NAMES)
def test_fits_match_libsvm_on_the_matrix(kernel, share, tmp_path):
    X, y = counts(share=share)
    rows, matrix = sparse.csr_array(X) if share < 1 else X, kernel(X)
    for name, target, method in ("SVC", y > 0.4, "decision_function"), ("SVR", y, "predict"):
        ours = getattr(wm, name)(kernel=kernel, C=2, tol=1e-6).fit(rows, target)
        theirs = getattr(svm, name)(kernel="precomputed", C=2, tol=1e-6).fit(matrix, target)
        assert ours.certificate_.converged
        assert ours.certificate_.convex
        wm.save(ours, tmp_path / "model.wm")
        found = getattr(wm.load(tmp_path / "model.wm"), method)(rows)
        np.testing.assert_allclose(found, getattr(theirs, method)(matrix), atol=2e-3)


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_default_gamma_ignores_the_unit(name):
    X, y = counts(300, share=1)
    small, large = (wm.SVR(kernel=name, tol=1e-7).fit(unit * X, y) for unit in (1, 1000))
    assert small.gamma_ == pytest.approx(1000 * large.gamma_)
    np.testing.assert_allclose(small.predict(X), large.predict(1000 * X), atol=1e-5)
    assert small.score(X, y) > 0.8


@pytest.mark.parametrize("kernel", KERNELS[2:], ids=NAMES[2:])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_negative_values_are_refused_by_name(kernel, form):
    X, y = counts(50)
    model = wm.SVR(kernel=kernel + K.Linear()).fit(form(X), y)
    X[7, 4] = -2
    message = f"{type(kernel).__name__} kernel takes no negative values, and feature 4 .* has -2"
    for call in (model.predict, kernel, lambda X: wm.SVR(kernel=kernel).fit(X, y)):
        with pytest.raises(ValueError, match=message):
            call(form(X))


def test_values_whose_squares_overflow_are_refused():
    with pytest.raises(ValueError, match="Exponential kernel takes values up to"):
        K.Exponential(1e-200)([[1e200], [0]])


@pytest.mark.parametrize("name", NAMES[2:])
def test_a_table_is_not_centred_for_them(name):
    X, y = counts(200, 3, share=1)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    model = wm.TableModel(wm.SVR(kernel=name)).fit(table, y)
    np.testing.assert_allclose(model.encode(table), X / X.max(axis=0))
    with pytest.raises(ValueError, match=r"column 'b' has some\. Give `scale='rank'`"):
        model.predict(table.assign(b=-1.0))
    with pytest.raises(ValueError, match="once it is centred"):
        model.set_params(scale="standard").fit(table, y)
    assert model.set_params(scale="rank").fit(table - 5, y).score(table - 5, y) > 0.6


def test_a_search_scales_for_each_kernel_as_a_fit_does():
    X, y = counts(200, 3, share=1)
    model, grid = wm.TableModel(wm.SVR(tol=1e-7)), {"estimator__kernel": ["rbf", *NAMES]}
    search = wm.SVMSearchCV(model, grid, cv=[(range(150), range(150, 200))], n_jobs=1).fit(X, y)
    alone = [
        model.set_params(**params).fit(X[:150], y[:150]).score(X[150:], y[150:])
        for params in search.cv_results_["params"]
    ]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], alone, atol=1e-5)


@pytest.mark.parametrize(
    ("kernel", "name"), [("laplacian", "gamma"), (K.Exponential(), "kernel__gamma")]
)
def test_a_search_finds_their_gamma(kernel, name):
    X, y = counts(200, 3, share=1)
    search = wm.SVMSearchCV(wm.SVR(kernel=kernel), cv=3).fit(1e4 * X, y)
    assert search.best_params_[name] < 1e-3
    assert search.best_score_ > 0.85


@pytest.mark.parametrize("name", NAMES)
def test_explanations_add_up_to_the_score(name):
    X, y = counts(120, 4, share=1)
    model = wm.TableModel(wm.SVR(kernel=name)).fit(X, y)
    [why] = wm.explain.predictions(model, X[:1], background=X)
    assert why.baseline + why.contributions.sum() == pytest.approx(model.predict(X[:1])[0])
