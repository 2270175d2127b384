import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing as scalers
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import widemargin as wm
from widemargin.io import from_sklearn

pytestmark = [
    pytest.mark.usefixtures("in_a_scratch_folder"),
    pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning"),
]

TWO, FOUR = ("no", "yes"), (7, -2, 3, 0)


def assert_same_outputs(ours, theirs, X):
    if hasattr(theirs, "classes_"):
        assert_array_equal(ours.predict(X), theirs.predict(X))
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)
    for method in ("decision_function", "predict_proba"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.float32])
@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (svm.SVC(), TWO),
        (svm.SVC(probability=True, kernel="linear"), TWO),
        (svm.SVC(probability=True, class_weight="balanced"), FOUR),
        (svm.SVC(kernel="sigmoid", break_ties=True), FOUR),
        (svm.NuSVC(kernel="poly", coef0=1, decision_function_shape="ovo"), FOUR),
        (svm.SVR(gamma="auto"), ()),
        (svm.NuSVR(kernel="linear"), ()),
        (svm.OneClassSVM(), (1,)),
        (svm.LinearSVC(), FOUR),
        (svm.LinearSVC(fit_intercept=False, multi_class="crammer_singer", tol=0.1), TWO),
        (svm.LinearSVR(tol=0.1), ()),
    ],
    ids=str,
)
def test_a_converted_model_is_saved_and_gives_the_same_outputs(sample, model, labels, form):
    X, y = sample(labels)
    wm.save(from_sklearn(model.fit(form(X), y)), "model.wm")
    ours = wm.load("model.wm")
    assert type(ours) is getattr(wm, type(model).__name__)
    assert_same_outputs(ours, model, form(sample(labels, 200, seed=1)[0]))
    for name in ("support_", "n_support_", "dual_coef_", "coef_", "intercept_", "n_iter_"):
        if hasattr(model, name):
            values = (getattr(each, name) for each in (ours, model))
            assert_allclose(*(v.toarray() if sparse.issparse(v) else v for v in values), atol=1e-10)


def test_precomputed_and_callable_kernels(sample):
    (X, y), (Z, _) = sample(FOUR), sample(FOUR, seed=1)
    model = svm.SVC(kernel="precomputed").fit(X @ X.T, y)
    assert_same_outputs(from_sklearn(model), model, Z @ X.T)
    model = svm.SVC(kernel=lambda A, B: (A @ B.T + 1) ** 2).fit(X, y)
    assert_same_outputs(from_sklearn(model), model, Z)


@pytest.mark.parametrize("machine", [svm.SVC, wm.SVC, svm.LinearSVC])
@pytest.mark.parametrize(
    "steps",
    [
        [scalers.StandardScaler()],
        [scalers.MinMaxScaler((-2, 1)), scalers.StandardScaler(with_mean=False)],
        [scalers.RobustScaler(), "passthrough", scalers.Normalizer()],
        [scalers.MaxAbsScaler()],
    ],
    ids=str,
)
def test_a_pipeline_of_scalers_becomes_a_table_model(sample, steps, machine):
    X, y = sample(FOUR)
    pipeline = make_pipeline(*steps, machine()).fit(X * 9 + 5, y)
    wm.save(from_sklearn(pipeline), "model.wm")
    assert_same_outputs(wm.load("model.wm"), pipeline, X * 8)


def test_a_search_gives_its_best_model_and_columns_match_by_name(sample):
    X, y = sample(TWO)
    table = pd.DataFrame(X, columns=list("abcde"))
    pipeline = make_pipeline(scalers.StandardScaler(), svm.SVC()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"svc__C": [0.01, 3]}, cv=2).fit(table, y)
    scores = from_sklearn(search).decision_function(table.iloc[:, ::-1])
    assert_allclose(scores, search.decision_function(table), atol=1e-10)


@pytest.mark.parametrize("machine", [svm.SVC, svm.LinearSVC])
def test_a_converted_model_claims_no_proof_until_it_is_refitted(sample, machine):
    model = from_sklearn(machine(C=3).fit(*sample(TWO)))
    assert not model.certificate_.converged
    assert np.isnan(model.certificate_.duality_gap)
    assert model.fit(*sample(FOUR)).certificate_.converged
    assert model.C == 3


def test_what_has_no_equivalent_is_refused_by_name(sample):
    for model, cause in [
        (make_pipeline(PCA(), svm.SVC()), "'pca'"),
        (make_pipeline(scalers.MinMaxScaler(clip=True), svm.SVC()), "clip=True"),
        (CalibratedClassifierCV(svm.SVC()), "CalibratedClassifierCV"),
    ]:
        with pytest.raises(TypeError, match=cause):
            from_sklearn(model.fit(*sample(TWO)))
    with pytest.raises(NotFittedError):
        from_sklearn(svm.SVC())
    X, y = sample(FOUR)
    with pytest.raises(ValueError, match="no weight"):
        from_sklearn(svm.SVC().fit(X, y, sample_weight=y != -2))
