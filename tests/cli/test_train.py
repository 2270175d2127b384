import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from widemargin import kernels as K
from widemargin.cli.console import announcing_compilation
from widemargin.kernels.expression import parse_kernel
from widemargin.runtime.jit import jit
from widemargin.workflow import duration

TRAIN = ("train", "fruit.csv", "-o", "m.wm", "--target", "fruit")
ONCE = ("--folds", 0)


def test_train_says_what_it_did(run, fruit):
    out = run(*TRAIN, "--no-tune").out
    for line in (
        r"60 rows of 5 columns",
        r"Task: classification of 'fruit'",
        r"id +left out +it looks like an identifier",
        r"mass +number",
        r"farm +category",
        r"Cross-validated accuracy: 100.00% \(5 folds\)",
        r"Certificate: converged",
    ):
        assert re.search(line, out), out
    assert wm.load("m.wm").score(fruit, fruit["fruit"]) == 1


def test_columns_can_be_overridden_dropped_and_used_as_weights(run, fruit):
    run(*TRAIN, *ONCE, "--column", "ID=number", "--drop", "4", "--weights", "width")
    model = wm.load("m.wm")
    assert model.columns_ == {"id": "number", "mass": "number", "width": "drop", "farm": "drop"}
    X = fruit[["id", "mass"]]
    expected = wm.TableModel(wm.SVC(), columns={"id": "number"})
    expected.fit(X, fruit["fruit"], sample_weight=fruit["width"])
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X))


def test_grouped_folds_keep_copies_of_a_row_together(run, rng):
    rows = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc"))
    rows = rows.assign(person=range(40), label=[0, 1] * 20)
    pd.concat([rows] * 4).to_csv("t.csv", index=False)
    train = ("train", "t.csv", "-o", "m.wm", "-C", 100, "--gamma", 10, "--no-tune")
    assert accuracy(run(*train, "--drop", "person").out) > 95
    assert accuracy(run(*train, "--groups", "person").out) < 75


def accuracy(out, title="Cross-validated accuracy"):
    return float(re.search(rf"{title}: ([\d.]+)%", out)[1])


@pytest.mark.parametrize(
    ("options", "machine", "parameters"),
    [
        ("-C inf", "SVC", {"C": np.inf}),
        ("--loss squared_hinge", "SVC", {"loss": "squared_hinge"}),
        ("--slack-power 2", "SVC", {"slack_power": 2}),
        ("--multi-class ovr", "SVC", {"multi_class": "ovr"}),
        ("--multi-class ecoc --probability", "SVC", {"multi_class": "ecoc", "probability": True}),
        ("--kernel poly --degree 2 --coef0 1", "SVC", {"kernel": "poly", "degree": 2, "coef0": 1}),
        ("--kernel sigmoid --gamma 0.1", "SVC", {"kernel": "sigmoid", "gamma": 0.1}),
        ("--class-weight pear=3", "SVC", {"class_weight": {"pear": 3}}),
        ("--nu 0.2", "NuSVC", {"nu": 0.2}),
        ("--machine svr -t mass --epsilon 0.2", "SVR", {"epsilon": 0.2}),
        ("--machine nu -t mass", "NuSVR", {}),
        ("--task outliers", "OneClassSVM", {"nu": 0.05}),
        ("--machine one-class --nu 0.1", "OneClassSVM", {"nu": 0.1}),
        ("--machine linear --set penalty=l1", "LinearSVC", {"penalty": "l1"}),
        ("--machine linear-svr -t mass", "LinearSVR", {}),
        ("--machine low-rank --rank 20", "LowRankSVC", {"rank": 20}),
        ("--machine LowRankSVR -t mass --rank 20", "LowRankSVR", {"rank": 20}),
    ],
)
def test_every_machine_is_reachable(run, fruit, options, machine, parameters):
    train = TRAIN[:-2] if "-t" in options.split() else TRAIN
    run(*train, *ONCE, *options.split())
    model = wm.load("m.wm")
    assert type(model.estimator_).__name__ == machine
    assert parameters.items() <= model.estimator_.get_params().items()
    predicted = pd.read_csv(io.StringIO(run("predict", "m.wm", "fruit.csv").out))["prediction"]
    if machine.endswith("SVC"):
        assert (predicted == fruit["fruit"]).mean() > 0.9
    elif machine.endswith("SVR"):
        assert np.abs(predicted - fruit["mass"]).mean() < 15
    else:
        assert (predicted == -1).mean() <= 0.1


def test_a_composed_kernel_trains_and_is_saved(run, fruit):
    text = "OnColumns(RBF(sigma=2), ['mass', 'width']) + 0.5 * Normalized(Exp(Linear())) ** 2"
    run(*TRAIN, *ONCE, "--kernel", text)
    kernel = K.OnColumns(K.RBF(sigma=2), ["mass", "width"])
    kernel += 0.5 * K.Normalized(K.Exp(K.Linear())) ** 2
    expected = wm.TableModel(wm.SVC(kernel=kernel)).fit(fruit.iloc[:, :4], fruit["fruit"])
    scores = wm.load("m.wm").decision_function(fruit)
    np.testing.assert_allclose(scores, expected.decision_function(fruit))


@pytest.mark.parametrize(
    "text",
    ["open('x', 'w')", "RBF().__class__", "9**9**9", "RBF(", "RBF(gamma=-1)", "rbf - 1", "2"],
)
def test_a_kernel_expression_is_never_run(text):
    with pytest.raises(ValueError, match=r"kernel.* cannot be used"):
        parse_kernel(text)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1 1:2\n0 1:nan\n", "", "bad, line 2: .*not a finite number"),
        ("", "", "bad is empty"),
        ("a,y\n1,u\n2\n3,v\n", "", "bad, line 3: 1 cell"),
        ("a,y\n1,u\ninf,v\n", "", "bad, line 3, column 'a': 'inf'"),
        ("a,y\n1,u\n2,u\n", "", "bad: every row has the label 'u'"),
        ("a,b\n1,u\n2,v\n", "", "bad: say which column to predict with --target: 'a', 'b'"),
        ("a,y\n1,u\n2,v\n", "-t z", "bad: there is no column 'z' for --target"),
        ("a,y\n1,u\n2,v\n", "--task regression", "bad, line 2, column 'y': 'u'.* is not a number"),
        ("a,y\n1,u\n2,v\n", "--column a=colour", "'colour' is no kind of column"),
        ("a,y\n1,u\n2,v\n", "--rank 5 --machine svc", "SVC has no rank"),
        ("a,y\n1,u\n2,v\n", "--folds 2 --scoring r2", "r2 does not suit the target"),
        ("a,y\n1,u\n2,v\n", "--folds 2 --scoring neg_log_loss", "needs --probability"),
        ("a,y\n1,u\n2,v\n", "-C -1", "'C' parameter"),
        ("a;y\n1,250;u\n2,500;v\n", "", "bad, line 2.*Give --decimal"),
        ("a,y\n1,u\n1,v\n2,v\n", "-C inf", "hard margin"),
    ],
)
def test_bad_input_gives_one_message_and_keeps_the_old_model(run, content, options, message):
    Path("bad").write_text(content)
    Path("m.wm").write_text("old")
    err = run("train", "bad", "-o", "m.wm", *ONCE, *options.split(), status=1).err
    assert re.fullmatch(f"Error: .*{message}.*", err.splitlines()[-1]), err
    assert Path("m.wm").read_text() == "old"


def test_the_output_is_checked_before_any_work(run, fruit):
    assert "also an input" in run(*TRAIN, "-o", "fruit.csv", status=1).err
    assert "no folder" in run(*TRAIN, "-o", "nowhere/m.wm", status=1).err
    assert "gone.csv: No such file" in run("train", "gone.csv", "-o", "m.wm", status=1).err


def test_rows_without_a_target_are_left_out_by_line(run, fruit):
    fruit.assign(fruit=fruit["fruit"].mask(fruit.index == 4)).to_csv("fruit.csv", index=False)
    assert "left out 1 of 60 rows, which have no 'fruit' (line 6)" in run(*TRAIN, *ONCE).err


def test_labels_that_differ_by_case_are_pointed_out_or_merged(run, fruit):
    fruit.loc[0, "fruit"] = "Apple"
    fruit.to_csv("fruit.csv", index=False)
    assert "'Apple' counts as another class than 'apple'" in run(*TRAIN, *ONCE).err
    run(*TRAIN, *ONCE, "--loose-labels")
    assert wm.load("m.wm").classes_.tolist() == ["apple", "melon", "pear"]


def test_a_long_fit_is_announced_with_the_alternatives(run, fruit, monkeypatch):
    monkeypatch.setattr(duration, "_FEWEST_ROWS", 0)
    assert "may take" not in run(*TRAIN, *ONCE).err
    monkeypatch.setattr(duration, "_LONG", 0)
    assert re.search("may take about .*low-rank.*linear", run(*TRAIN, *ONCE).err)
    assert "may take" not in run(*TRAIN, *ONCE, "--machine", "linear").err


def test_compiling_is_announced_once_and_only_when_it_happens(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    double = jit(lambda x: 2 * x)
    with announcing_compilation():
        double(1), double(1.0)
    with announcing_compilation():
        double(1)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from widemargin.cli.main import main; main(['--help']); main(['train', '-h']);"
        "print({'numpy', 'pandas', 'sklearn', 'numba', 'scipy'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"--target" in result.stdout
    assert result.stdout.strip().endswith(b"set()")


def test_the_package_runs_as_a_module():
    result = subprocess.run([sys.executable, "-m", "widemargin", "--version"], capture_output=True)
    assert (result.returncode, result.stdout.split()[0]) == (0, b"widemargin")


def test_the_output_for_a_table_of_many_columns_fits_one_screen(run, rng):
    table = pd.DataFrame(rng.normal(size=(60, 40)).round(2)).add_prefix("measure_")
    table = table.assign(**{f"choice_{n}": rng.choice(["p", "q", "r"], 60) for n in range(12)})
    table = table.assign(fee=[f"{n % 17} EUR" for n in range(60)], same=1)
    table.assign(y=table["measure_0"] > 0).to_csv("wide.csv", index=False)
    result = run("train", "wide.csv", "-o", "m.wm", "--folds", 2)
    assert len((result.out + result.err).splitlines()) <= 24
    for fact in (
        "number +measure_0, ",
        "category +choice_0, ",
        r"fee \(in EUR\)",
        "left out +same",
    ):
        assert re.search(fact, result.out)
    assert "measure_39" in run("info", "m.wm").out


def test_help_begins_with_a_dozen_options(run):
    first = re.search(r"Options.*?--help", run("train", "--help").out, re.S)[0]
    flags = re.findall(r"^\W+?(--[\w-]+)", first, re.M)
    assert flags[:4] == ["--output", "--target", "--task", "--kernel"]
    assert len(flags) == 13  # With --help.


def test_a_model_that_ranks_well_but_gives_one_label_gets_a_note(run, rng):
    y = np.arange(100) < 10
    pd.DataFrame({"x": rng.normal(size=100) + 1.5 * y, "y": y}).to_csv("rare.csv", index=False)
    train = "train", "rare.csv", "-o", "m.wm", "--no-tune", "--machine", "linear", "-C", 0.01
    assert "--threshold f1" in run(*train).err
    assert "no better than guessing" not in run(*train, "--threshold", "f1").err
