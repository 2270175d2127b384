"""Our svm-train, svm-predict and svm-scale, beside the real ones."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from widemargin import load
from widemargin.io import read_libsvm, read_libsvm_model

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

KERNEL_FLAGS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -g 0.3", "-t 3 -g 0.02 -r -0.2", "-t 4"]


@pytest.fixture
def files(sample, dump):
    def write(labels, precomputed=False):
        (X, y), (Z, z) = sample(labels), sample(labels, 60, seed=1)
        if not precomputed:
            dump("train", X, y)
            dump("test", np.column_stack([Z, np.arange(60) % 2]), z)  # Wider than training.
            return
        numbers = np.roll(np.arange(80), 7)
        for name, rows, targets in ("train", X[numbers], y[numbers]), ("test", Z, z):
            values = np.column_stack([numbers[: len(rows)] + 1, (rows @ X.T / 5 + 1) ** 2])
            dump(name, values, targets, 0, zeros=True)

    return write


def results(name):
    lines = Path(name).read_text().splitlines()
    title = lines.pop(0) if lines[0].startswith("label") else ""
    return title, np.loadtxt(lines)


def figures(text, name):
    return [float(value) for value in re.findall(rf"\b{name} ?= ?([-\d.e]+)", text)]


@pytest.mark.parametrize("kernel", KERNEL_FLAGS)
@pytest.mark.parametrize("machine", range(5))
def test_each_program_reads_the_others_model(ours, theirs, files, machine, kernel):
    files({0: (7, -2, 3), 1: (-1, 1), 2: (1,)}.get(machine, ()), kernel == "-t 4")
    # If nu times the rows is whole, a side may have no free vector, and rho is then not unique.
    flags = f"-s {machine} {kernel} -e 1e-6 -c 2 -n 0.41 -p 0.2 -m 40 -h 0 -w7 2 -w-2 0.5 train"
    our_log, their_log = ours(f"svm-train {flags} a"), theirs(f"svm-train {flags} b")
    for model in "ab":
        assert ours(f"svm-predict test {model} {model}1") == theirs(f"svm-predict test {model} 2")
        assert_allclose(results(f"{model}1")[1], results("2")[1], rtol=1e-10, atol=1e-12)
    assert_allclose(results("a1")[1], results("b1")[1], atol=1e-3)
    for name in ("obj", "rho", "nu", "C", "epsilon", "nSV", "nBSV"):
        near = 1 if name.endswith("SV") else 1e-4  # A coefficient may stop just short of a bound.
        assert_allclose(figures(our_log, name), figures(their_log, name), 1e-4, near, err_msg=name)
    headers = [Path(model).read_text().partition("SV\n")[0].splitlines() for model in "ab"]
    for mine, other in zip(*headers, strict=True):
        assert mine == other or mine.split()[0] == other.split()[0] in ("gamma", "coef0", "rho")


@pytest.mark.parametrize("labels", [(-1, 1), (2, 5), (5, 2), (7, -2, 3, 0), ()])
def test_probabilities_agree(ours, theirs, files, labels):
    files(labels)
    flags = f"-b 1 -e 1e-6 -s {0 if labels else 3} train"
    ours(f"svm-train {flags} a"), theirs(f"svm-train {flags} b")
    for model in "ab":
        for wanted in (0, 1):
            start = f"svm-predict -b {wanted} test {model}"
            assert ours(f"{start} {model}1") == theirs(f"{start} 2")
            assert results(f"{model}1")[0] == results("2")[0]
            assert_allclose(results(f"{model}1")[1], results("2")[1], rtol=2e-5)
    if labels:
        assert np.abs(results("a1")[1] - results("b1")[1])[:, 1:].mean() < 0.05
    else:
        spreads = (read_libsvm_model(model)._source.spread for model in "ab")
        assert_allclose(*spreads, rtol=1e-4)


def test_one_class_probabilities_rank_the_rows_in_tenths(ours, sample, dump):
    X, y = sample((1,), 200)
    dump("train", X, y)
    ours("svm-train -q -s 2 -b 1 train")
    ours("svm-predict -b 1 train train.model out")
    title, table = results("out")
    probability = table[np.argsort(read_libsvm_model("train.model").decision_function(X)), 1]
    assert title == "label normal outlier"
    assert (np.diff(probability) >= 0).all()
    assert set(probability) == {0.001, *(np.arange(1, 10) / 10), 0.999}
    assert np.abs(probability - np.linspace(0, 1, 200)).mean() < 0.06
    assert_allclose(table[:, 1] + table[:, 2], 1)


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        ((-1, 1), "-v 5"),
        ((7, -2, 3), "-v 4 -s 1"),
        ((7, -2, 3), "-v 3 -t 4"),
        ((2, 1), "-v 99"),
        ((), "-v 5 -s 3"),
    ],
)
def test_cross_validation_draws_the_same_folds(ours, theirs, files, labels, flags):
    files(labels, "-t 4" in flags)
    mine, other = (run(f"svm-train -q -e 1e-7 {flags} train") for run in (ours, theirs))
    assert re.sub(r"[\d.]+", "", mine) == re.sub(r"[\d.]+", "", other)
    if sys.platform == "linux":
        assert_allclose(figures(mine, "[a-z]*"), figures(other, "[a-z]*"), rtol=2e-5)
    assert not Path("train.model").exists()


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.5 -y -1 2"])
def test_scaling_gives_the_same_text(ours, theirs, sample, dump, flags):
    X, y = sample()
    X[:, 0], X[:, 2], X[:, 3] = np.abs(X[:, 0]) * 1e7, 4, 0
    dump("train", X, y)
    dump("test", *sample(rows=9, seed=1))
    assert ours(f"svm-scale {flags} -s a train") == theirs(f"svm-scale {flags} -s b train")
    assert len({run(f"svm-scale -r {name} test") for run in (ours, theirs) for name in "ab"}) == 1


def test_svm_grid_runs_our_executable(theirs, files):
    files((-1, 1))
    grid, real = shutil.which("svm-grid"), shutil.which("svm-train")
    if not grid:
        pytest.skip("svm-grid is not installed")
    script = Path("widemargin-svm-train").resolve()
    script.write_text(
        f"#!{sys.executable}\nfrom widemargin.cli.libsvm.executables import train\nexit(train())\n"
    )
    script.chmod(0o755)
    options = ["-log2c", "1,1,1", "-log2g", "-2,-2,1", "-gnuplot", "null", "-out", "null", "train"]
    mine, other = (
        subprocess.check_output([sys.executable, grid, "-svmtrain", program, *options], timeout=600)
        for program in (script, real)
    )
    assert mine == other


def test_fractional_labels_are_two_classes(ours, files):
    files((0.25, 0.75))
    ours("svm-train train")
    ours("svm-predict test train.model out")
    assert set(Path("out").read_text().split()) == {"0.25", "0.75"}


@pytest.mark.parametrize(
    "text",
    [
        "4 1:1\n4 1:2\n",
        "1\n2\n1\n",
        "1 0:1 1:1\n2 0:-1 1:1\n1 0:2\n",
        "3 1:1 2000000000:1\n2 1:-1\n",
        "1 1:1\n2 1:-1\n3 2:1\n",
    ],
)
def test_odd_files_are_treated_as_libsvm_treats_them(ours, theirs, text):
    Path("train").write_text(text)
    ours("svm-train train a"), theirs("svm-train train b")
    assert len({run(f"svm-predict train {m} out") for run in (ours, theirs) for m in "ab"}) == 1


@pytest.mark.parametrize(
    "flags",
    [
        *("-s 3 -n 0", "-s 2 -c 0", "-s 1 -c -1 -p -1", "-s 0 -n 5 -p -1", "-s 4 -p -1 -w7 -1"),
        *("-t 0 -g -1 -d -1", "-t 2 -r inf", "-s 3 -n nan", "-c 0 -c 2"),
    ],
)
def test_a_flag_that_is_not_used_may_have_any_value(ours, theirs, files, flags):
    files((7, -2, 3))
    ours(f"svm-train -e 1e-6 {flags} train a"), theirs(f"svm-train -e 1e-6 {flags} train b")
    theirs("svm-predict test a a1"), theirs("svm-predict test b b1")
    assert_allclose(results("a1")[1], results("b1")[1], atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        *(((1, 2), flags) for flags in ("-w1 0", "-w2 0", "-w1 0 -w2 0", "-w1 0 -t 4")),
        *(((-1, 1), flags) for flags in ("-w1 0", "-w-1 0 -t 0")),
        *(((7, -2, 3, 0), flags) for flags in ("-w-2 0", "-w7 0 -w3 0 -w0 2", "-w-2 0 -t 4")),
        ((7, -2, 3), "-w7 0 -w3 0"),
    ],
    ids=str,
)
@pytest.mark.parametrize("probability", [0, 1])
def test_a_class_without_weight_loses_its_pairs(ours, theirs, files, labels, flags, probability):
    files(labels, "-t 4" in flags)
    flags = f"-e 1e-6 -b {probability} {flags}"
    logs = ours(f"svm-train {flags} train a"), theirs(f"svm-train {flags} train b")
    if not probability:
        assert_allclose(*(figures(log, "obj") for log in logs), atol=1e-4)
        assert logs[0].count("inf") == logs[1].count("inf")
    rhos = (re.search("rho (.*)", Path(model).read_text())[1].split() for model in "ab")
    assert_allclose(*(np.array(rho, float) for rho in rhos), atol=1e-4)
    for wanted in range(probability + 1):
        for model in "ab":
            start = f"svm-predict -b {wanted} test {model}"
            assert ours(f"{start} {model}{wanted}") == theirs(f"{start} 2")
            assert_allclose(results(f"{model}{wanted}")[1], results("2")[1], rtol=2e-5)
    assert Path("a0").read_text() == Path("b0").read_text()
    if not probability:
        line = f"svm-train -q -v 3 {flags} train"
        assert ours(line) == theirs(line)


def test_probabilities_never_elect_a_class_without_weight(ours, files):
    files((7, -2, 3))
    ours("svm-train -b 1 -w-2 0 train a"), ours("svm-predict -b 1 test a out")
    assert set(results("out")[1][:, 0]) == {7, 3}
    assert results("out")[1][:, 2].max() < 0.005  # The error of LIBSVM's coupling.


@pytest.mark.parametrize("flags", ["-w7 0", "-w3 0 -b 1", "-w7 0 -w3 0", "-s 2 -n 1"])
def test_an_infinite_rho_survives_conversion(ours, theirs, files, flags):
    files((7, -2, 3))
    theirs(f"svm-train {flags} train b")
    assert "inf" in Path("b").read_text()
    ours("convert b --features 6 -o b.wm"), ours("convert b.wm -o back.model")
    theirs("svm-predict test b 1"), theirs("svm-predict test back.model 2")
    assert Path("1").read_text() == Path("2").read_text()
    assert load("b.wm").predict(read_libsvm("test")[0]).tolist() == results("1")[1].tolist()


def test_cross_validation_with_probabilities_takes_the_most_probable_class(ours, theirs, dump, rng):
    y = (np.arange(400) % 10 == 0).astype(int)
    dump("train", rng.normal(size=(400, 2)) + y[:, None], y)
    line = "svm-train -q -b 1 -w1 9 -v 3 train"
    assert_allclose(*(figures(run(line), "Accuracy") for run in (ours, theirs)), atol=2)


def test_values_that_need_nine_digits_survive(ours, dump):
    dump("train", 1e8 + np.arange(8.0)[:, None], np.arange(8) % 2)
    ours("svm-train -c 100 train")
    assert "100%" in ours("svm-predict train train.model out")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("svm-train -s 5 train", "-s must be a whole number from 0 to 4"),
        ("svm-train -c", "-c must be a number above 0"),
        ("svm-train -g nan train", "-g must be"),
        ("svm-train -s 4 -n 0 train", "-n must be"),
        ("svm-train -c 0 -s 3 train", "-c must be"),
        ("svm-train -w7 -1 train", "-w7 must be"),
        ("svm-train train nowhere/model", "cannot be written"),
        ("svm-train -x 1 train", "no option -x"),
        ("svm-train -wa 1 train", "label in -wa"),
        ("svm-train train -c 2", "options first"),
        ("svm-train train train", "also an input"),
        ("svm-train -s 1 -n 1 train", "class 3 has 26 rows"),
        ("svm-train -t 4 train", "line 1: with a precomputed kernel"),
        ("svm-predict -b 1 test kept kept2", "no probabilities"),
        ("svm-predict test train kept", "line 1"),
        ("svm-scale -l 2 train", "lower limit"),
        ("svm-scale -r train train", "range file"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(ours, files, line, cause):
    files((7, -2, 3))
    ours("svm-train train kept")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in ours(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
