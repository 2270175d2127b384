import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_regressor

import widemargin as wm
from widemargin import kernels as K
from widemargin.io import read_liblinear_model, read_libsvm_model, write_onnx

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")

TWO, FOUR = ("no", "sí"), (7, -2, 3, 0)
TOLERANCES = {"float64": 1e-11, "float32": 1e-4}
COMPOSED = 0.3 * K.Normalized(K.Polynomial(2, 0.5, 1) + K.RBF()) ** 2 + K.OnColumns(
    K.Exp(0.1 * K.Linear()), [0, -1]
) * K.RBF(0.1)


def check(model, X, precision="float64"):
    write_onnx(model, "model.onnx", precision=precision)
    onnx.checker.check_model("model.onnx", full_check=True)
    session = runtime.InferenceSession("model.onnx")
    names = [output.name for output in session.get_outputs()]
    got = dict(zip(names, session.run(None, {"X": np.asarray(X, precision)}), strict=True))
    if not is_regressor(model):
        assert_array_equal(got.pop("prediction"), model.predict(X), strict=False)
    methods = {"scores": "decision_function", "probabilities": "predict_proba"}
    methods |= {"prediction": "predict"} if is_regressor(model) else {}
    expected = {k: getattr(model, name)(X) for k, name in methods.items() if hasattr(model, name)}
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        assert got[name].shape == values.shape
        assert_allclose(got[name], values, rtol=0, atol=TOLERANCES[precision] * abs(values).max())
    return session.get_modelmeta().custom_metadata_map


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (wm.SVC(), TWO),
        (wm.SVC(kernel="linear", probability=True), (False, True)),
        (wm.SVC(kernel="poly", coef0=1), FOUR),
        (wm.SVC(probability=True), FOUR),
        (wm.SVC(probability=True, class_weight={3: 0}), FOUR),
        (wm.SVC(probability=True, class_weight={3: 0}, multi_class="ovr"), FOUR),
        (wm.SVC(probability=True, multi_class="ecoc"), FOUR),
        (wm.SVC(probability=True, class_weight={"sí": 5}), TWO),
        (wm.NuSVC(probability=True, nu=0.2, class_weight={7: 4, 0: 0.7}), FOUR),
        (wm.SVC(probability=True, class_weight={7: 9}, multi_class="ecoc"), FOUR),
        (wm.SVC(multi_class=[[1, 0], [-1, 1], [0, -1]]), (1.0, 2.0, 3.0)),
        (wm.NuSVC(kernel="sigmoid", gamma=0.02, break_ties=True), FOUR),
        (wm.NuSVC(decision_function_shape="ovo"), FOUR),
        (wm.SVR(kernel=COMPOSED), ()),
        (wm.SVR(kernel=0.3 * K.RBF()), ()),
        (wm.SVR(epsilon=50), ()),
        (wm.NuSVR(), ()),
        (wm.OneClassSVM(), (1,)),
        (wm.LinearSVC(), TWO),
        (wm.LinearSVC(fit_intercept=False), FOUR),
        (wm.LinearSVR(), ()),
        (wm.LowRankSVC(rank=20), FOUR),
        (wm.TableModel(wm.SVR()), ()),
        (wm.TableModel(wm.LinearSVC(), scale="unit"), FOUR),
    ],
    ids=lambda value: " ".join(str(value).split())[:60],
)
def test_onnx_runtime_gives_our_outputs(sample, model, labels, precision):
    Z = sample(labels, 300, seed=1)[0]
    Z[0] = 0
    check(model.fit(*sample(labels)), Z, precision)


def test_sparse_training_and_a_large_offset(sample):
    X, y = sample(FOUR)
    check(wm.SVC().fit(sparse.csr_matrix(X), y), X)
    check(wm.SVC().fit(X + 1e8, y), X + 1e8)


def test_a_table_keeps_its_empty_cells_and_names(sample):
    X, y = sample(TWO)
    X[::7, 1] = np.nan
    table = pd.DataFrame(X, columns=list("abcde"))
    model = wm.TableModel().fit(table, y)
    table.iloc[3, 4] = np.nan
    metadata = check(model, table)
    assert json.loads(metadata["columns"]) == list("abcde")
    assert json.loads(metadata["classes"]) == list(TWO)


@pytest.mark.parametrize("labels", [(2, 5), (5, 2), FOUR])
def test_converted_models_break_ties_as_their_source_does(theirs, sample, dump, labels):
    dump("train", *sample(labels))
    Z = np.random.default_rng(0).normal(size=(2000, 5)) * (np.arange(2000) > 0)[:, None]
    theirs("svm-train train a"), theirs("liblinear-train train b")
    check(read_libsvm_model("a"), Z)
    check(read_liblinear_model("b"), Z)


def test_the_command_exports_and_refuses_by_name(ours, sample):
    X, y = sample(TWO)
    wm.save(wm.SVC().fit(X, y), "model.wm")
    ours("convert model.wm -o model.onnx --precision float32")
    assert runtime.InferenceSession("model.onnx").get_inputs()[0].type == "tensor(float)"
    wm.save(wm.SVC(kernel="precomputed").fit(X @ X.T, y), "model.wm")
    assert "precomputed" in ours("convert model.wm -o model.onnx", fails=True)
    with pytest.raises(ValueError, match="cannot hold the kernel Mapped"):
        write_onnx(wm.SVC(kernel=K.Mapped(K.RBF(), np.sin)).fit(X, y), "model.onnx")
