import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification

import widemargin as wm
from tests.fixtures.tables import customers, with_odd_cells
from widemargin import kernels as K


def assert_same(model, X):
    plain = pickle.loads(content := pickle.dumps(wm.io.to_sklearn(model)))
    assert b"widemargin" not in content
    if hasattr(model, "decision_function"):
        assert (plain.predict(X) == model.predict(X)).all()
        method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    else:
        method = "predict"
    np.testing.assert_allclose(getattr(plain, method)(X), getattr(model, method)(X), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(),
        wm.SVC(kernel="linear", break_ties=True),
        wm.NuSVC(kernel="poly", degree=2, coef0=1, decision_function_shape="ovo"),
        wm.SVC(kernel="laplacian"),
        wm.SVR(kernel=K.RBF(sigma=2)),
        wm.NuSVR(kernel="sigmoid", gamma=0.01),
        wm.QuantileSVR(quantile=0.8),
        wm.OneClassSVM(nu=0.2),
        wm.LinearSVC(),
        wm.LinearSVR(),
        wm.LowRankSVC(rank=20),
        wm.LowRankSVR(rank=20, kernel="laplacian"),
        wm.TableModel(wm.SVC()),
        wm.TableModel(wm.SVR(), select=3),
    ],
    ids=repr,
)
def test_estimators(model, n_classes, form):
    X, y = make_classification(200, 6, n_informative=4, n_classes=n_classes, random_state=0)
    X = form(X * (X > 0.5))
    assert_same(model.fit(X[:120], y[:120]), X[120:])


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("stays", {}),
        ("stays", {"scale": "rank", "learn_widths": True, "kernel": "exponential"}),
        ("stays", {"probability": True, "class_weight": "go=3"}),
        ("stays", {"machine": "linear", "probability": True, "cost": {("go", "stay"): 4}}),
        ("stays", {"threshold": "recall=0.95", "positive": "go", "kernel": "chi2"}),
        ("tier", {"scale": "unit"}),
        ("value", {"missing": ["40", "basic"]}),
    ],
    ids=str,
)
def test_tables(target, options):
    X, targets = customers(300)
    model = wm.train(X.assign(y=targets[target]), "y", tune=False, **options).model
    assert_same(model, with_odd_cells(customers(200, 1)[0]))


def test_text_predicts_in_a_process_without_widemargin(tmp_path, rng):
    words = rng.choice(["Good", "bad", "ﬁne", "día", ":)", "the", "film"], (80, 6))
    X = pd.DataFrame({"review": list(map(" ".join, words)), "stars": rng.integers(1, 6, 80)})
    model = wm.TableModel().fit(X, X.review.str.contains("bad"))
    case = wm.io.to_sklearn(model), X, model.decision_function(X)
    (tmp_path / "case").write_bytes(pickle.dumps(case))
    program = (
        "import pickle, sys; sys.modules['widemargin'] = None\n"
        "plain, X, scores = pickle.load(open('case', 'rb'))\n"
        "assert abs(plain.decision_function(X) - scores).max() < 1e-9"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("model", "part"),
    [
        (wm.SVC(kernel=K.RBF() + K.Linear()), "The kernel Sum"),
        (wm.SVC(multi_class="ovr"), "multi_class='ovr'"),
        (wm.SVC(probability=True), "probabilities"),
    ],
)
def test_the_part_without_a_counterpart_is_named(model, part, rng):
    model.fit(rng.normal(size=(60, 2)), [0, 1, 2] * 20)
    with pytest.raises(ValueError, match=f"{part}.* has no counterpart"):
        wm.io.to_sklearn(model)


def test_a_date_is_named():
    X = pd.DataFrame({"born": pd.date_range("2020-01-01", periods=20)})
    with pytest.raises(ValueError, match="date column 'born' has no counterpart"):
        wm.io.to_sklearn(wm.TableModel().fit(X, [0, 1] * 10))
