"""LIBSVM's and LIBLINEAR's model files, from Python and through ``widemargin convert``."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

import widemargin as wm
from widemargin import kernels as K
from widemargin.io import read_liblinear_model, read_libsvm_model, write_libsvm_model

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

THREE = (7, -2, 3)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (wm.SVC(kernel=K.RBF(sigma=2)), THREE),
        (wm.NuSVC(kernel="poly", coef0=1), ("5", "10")),
        (wm.SVC(kernel="linear"), (False, True)),
        (wm.SVR(epsilon=50), ()),
        (wm.NuSVR(), ()),
        (wm.OneClassSVM(), (1,)),
        (wm.LinearSVC(), (2, 4)),
        (wm.LinearSVC(fit_intercept=False), (2, 4)),
        (wm.LinearSVC(fit_intercept=False), (7, -2, 3, 0)),
        (wm.LinearSVC(), THREE),
        (wm.LinearSVR(), ()),
        (wm.LowRankSVC(rank=20), (2, 4)),
        (wm.LowRankSVR(rank=20), ()),
    ],
    ids=str,
)
def test_libsvm_predicts_as_our_model_does(theirs, sample, dump, model, labels):
    Z, _ = sample(labels, seed=1)
    Z[0] = 0  # A tie, without an intercept.
    expected = model.fit(*sample(labels)).predict(Z).astype(float)
    dump("test", Z, expected)
    write_libsvm_model(model, "model")
    theirs("svm-predict test model out")
    assert_allclose(np.loadtxt("out"), expected, atol=1e-12)
    assert_allclose(read_libsvm_model("model", n_features=5).predict(Z), expected, atol=1e-12)


@pytest.mark.parametrize("labels", [(1, 2), THREE])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_writing_and_reading_loses_no_digit(rng, labels, form):
    X, y = rng.normal(size=(60, 4)) * [1, 1, 1, 0], rng.choice(labels, 60)
    model = wm.SVC(probability=True).fit(form(X), y)
    write_libsvm_model(model, "model.gz")
    again = read_libsvm_model("model.gz")
    for name in ("support_vectors_", "dual_coef_", "intercept_", "probA_", "probB_", "n_support_"):
        value = getattr(model, name)
        assert_array_equal(
            getattr(again, name), value.toarray() if sparse.issparse(value) else value
        )
    assert not again.certificate_.converged


def test_label_order_and_probabilities_survive_our_own_format(ours, theirs, sample, dump):
    dump("train", *sample((7, -2, 3, 0)))
    theirs("svm-train -b 1 train first")
    ours("convert first -o kept.wm"), ours("convert kept.wm -o second.model")
    for model in "first", "second.model":
        theirs(f"svm-predict -b 1 train {model} {model}.out")
    assert Path("first.out").read_text() == Path("second.model.out").read_text()


@pytest.mark.parametrize("first_index", [0, 1])
def test_a_converted_model_remembers_its_first_index(ours, theirs, sample, dump, first_index):
    dump("train", *sample(), first_index)
    dump("test", *sample(seed=1), 1 - first_index)
    theirs("svm-train -s 3 -t 1 train model"), theirs("svm-predict test model out")
    ours("convert model -o model.wm"), ours("predict model.wm test -o out.csv")
    assert_allclose(pd.read_csv("out.csv")["prediction"], np.loadtxt("out"), atol=1e-12)


@pytest.mark.parametrize("bias", [-1, 0, 2.5])
@pytest.mark.parametrize(
    ("solver", "labels"),
    [(1, (-1, 1)), (2, (2, 5)), (3, THREE), (4, (5, 2)), (4, THREE), (5, (5, 2))]
    + [(solver, ()) for solver in (11, 12, 13)],
)
def test_liblinear_models_predict_as_liblinear_does(theirs, sample, dump, solver, labels, bias):
    Z, z = sample(labels, seed=1)
    Z[0] = 0
    dump("train", *sample(labels)), dump("test", Z, z)
    theirs(f"liblinear-train -s {solver} -B {bias} train model")
    theirs("liblinear-predict test model out")
    wm.save(read_liblinear_model("model"), "model.wm")
    assert_allclose(wm.load("model.wm").predict(Z), np.loadtxt("out"), atol=1e-12)


def test_liblinear_one_class_is_read_and_logistic_is_refused():
    text = "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 2\nbias -1\nrho 3\nw\n2 \n-1 \n"
    Path("model").write_text(text)
    assert read_liblinear_model("model").predict([[2, 0], [2, 1], [0, 0]]).tolist() == [1, -1, -1]
    Path("model").write_text(text.replace("ONECLASS_SVM", "L2R_LR"))
    with pytest.raises(ValueError, match="L2R_LR is a logistic"):
        read_liblinear_model("model")


@pytest.mark.parametrize("program", ["svm-%s -s 3", "liblinear-%s -B 1 -s 11"])
def test_a_range_file_becomes_the_models_scaling(ours, theirs, sample, dump, program):
    X, y = sample()
    X[:, 3] = 4
    dump("raw", X * 50, y * 100)
    Path("scaled").write_text(theirs("svm-scale -l 0 -y 0 1 -s range raw"))
    theirs(f"{program % 'train'} scaled model")
    theirs(f"{program.split()[0] % 'predict'} scaled model out")
    ours("convert model --range range -o model.wm")
    expected = 100 * (np.loadtxt("out") * np.ptp(y) + y.min())
    assert_allclose(wm.load("model.wm").predict(X * 50), expected, atol=0.01)


def test_a_table_models_scaling_becomes_a_range_file(ours, theirs, sample, dump):
    X, y = sample()
    table = pd.DataFrame(X * 50 + 9, columns=list("abcde"))
    model = wm.TableModel(wm.SVR()).fit(table, y * 100 + 7)
    wm.save(model, "model.wm")
    assert "--range" in ours("convert model.wm -o out.model", fails=True)
    assert "'a', 'b'" in ours("convert model.wm -o out.model --range range")
    dump("raw", table.to_numpy(), y)
    Path("scaled").write_text(theirs("svm-scale -r range raw"))
    theirs("svm-predict scaled out.model out")
    assert_allclose(np.loadtxt("out"), model.predict(table), atol=0.01)


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        (wm.SVC(), ("cat", "dog"), "'cat', 'dog'"),
        (wm.SVC(multi_class="ovr"), THREE, "against the rest"),
        (wm.LowRankSVC(rank=9), THREE, "against the rest"),
        (wm.SVC(break_ties=True), THREE, "break_ties"),
        (wm.SVC(kernel=K.RBF() + K.Linear()), THREE, "Sum"),
        (wm.TableModel(scale="unit"), THREE, "unit length"),
        (wm.TableModel(columns={"2": "category"}), THREE, "column '2' is read as category"),
    ],
    ids=str,
)
def test_what_the_format_cannot_hold_is_refused_by_name(sample, model, labels, cause):
    with pytest.raises(ValueError, match=cause):
        write_libsvm_model(model.fit(*sample(labels)), "model")
    assert not list(Path().iterdir())


def test_a_model_without_scaling_gets_a_range_file_that_changes_nothing(theirs, sample, dump):
    write_libsvm_model(wm.SVR().fit(*sample()), "model", range_path="range")
    dump("raw", *sample())
    Path("scaled").write_text(theirs("svm-scale -r range raw"))
    assert_array_equal(*(wm.io.read_libsvm(name)[0].toarray() for name in ("raw", "scaled")))


def test_a_pickle_is_loaded_only_when_trusted(ours, sample):
    X, y = sample(THREE)
    model = svm.SVC().fit(X, y)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    assert "--trust-pickle" in ours("convert model.pkl -o model.wm", fails=True)
    ours("convert model.pkl -o model.wm --trust-pickle")
    assert_array_equal(wm.load("model.wm").predict(X), model.predict(X))
    assert "--to" in ours("convert model.wm -o model.bin", fails=True)
    assert "only with ONNX" in ours("convert model.wm -o a.model --precision float32", fails=True)


def test_lsgkm_models_convert_both_ways(ours, rng):
    sequences = ["".join(rng.choice(list("ACGT"), 30)) for _ in range(12)]
    model = wm.SVC(kernel=K.GappedKmer(6, 4, 2)).fit(sequences, [1, -1] * 6)
    wm.save(model, "first.wm")
    ours("convert first.wm -o gkm.txt --to lsgkm --no-norc-line")
    ours("convert gkm.txt -o second.wm")
    assert "norc" not in Path("gkm.txt").read_text()
    assert_allclose(*(m.decision_function(sequences) for m in (model, wm.load("second.wm"))))
    for name in "out.model", "out.onnx":
        assert "GappedKmer" in ours(f"convert first.wm -o {name}", fails=True)
