"""``wm.train`` and ``wm.evaluate`` do what the commands do."""

import inspect
import logging
import re
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pytest
import typer.main
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import widemargin as wm
from widemargin import kernels as K
from widemargin.cli.app import application
from widemargin.workflow import fitting


@pytest.fixture
def files(run, fruit, rng):
    """A noisy table, a file of text and one of FASTA."""
    noisy = fruit.assign(mass=fruit["mass"] + rng.normal(0, 40, 60).round(1))
    noisy.replace("melon", "apple").to_csv("table.csv", index=False)
    words = np.array(["red", "blue", "calm", "wild", "old", "new", "wet", "dry"])
    lines = [f"{'ab'[i % 2]}\t{' '.join(rng.choice(words[i % 2 :], 6))}\n" for i in range(60)]
    Path("text.tsv").write_text("".join(lines))
    dna = ["".join(rng.choice(list("ACGT"), 40)) + "GATTACA" * (i % 2) for i in range(40)]
    Path("dna.fa").write_text("".join(f">s{i} label={i % 2}\n{s}\n" for i, s in enumerate(dna)))


@pytest.mark.parametrize(
    ("name", "flags", "options"),
    [
        (
            "table.csv",
            "-t fruit --probability --class-weight pear=2 --drop width --column farm=category",
            {
                "target": "fruit",
                "probability": True,
                "class_weight": {"pear": 2},
                "drop": "width",
                "column": {"farm": "category"},
            },
        ),
        (
            "table.csv",
            "-t 2 -C 3 --no-tune --seed 4",
            {"target": 2, "C": 3, "tune": False, "seed": 4},
        ),
        ("text.tsv", "--set penalty=l1", {"set": {"penalty": "l1"}}),
        ("dna.fa", "", {}),
        ("dna.fa", "--kernel Spectrum(4)", {"kernel": K.Spectrum(4)}),
    ],
)
def test_the_same_model_and_scores_as_the_command(run, files, name, flags, options):
    out = run("train", name, "-o", "command.wm", "--folds", 3, *flags.split()).out
    result = wm.train(name, folds=3, output="python.wm", **options)
    assert Path("python.wm").read_bytes() == Path("command.wm").read_bytes()
    evaluated = run("evaluate", "command.wm", name).out
    last = re.findall("(?m)^(?:Held-out|Cross-validated) .*", out)[-1]
    assert last in result.notes
    chief = {n: v for n, v in result.scores.items() if not n.endswith(("_std", "_baseline"))}
    for scores, text in [(chief, last), (wm.evaluate(result.model, name), evaluated)]:
        assert len(scores) == len(re.findall(r": -?\d", text))
        for score in scores.values():
            assert any(f": {score:{form}}" in text for form in (".2%", ".4f", ".6g"))


def test_every_option_of_the_commands_is_a_keyword():
    commands = typer.main.get_command(application()).commands
    for name in ("train", "evaluate"):
        flags = {p.opts[0].lstrip("-").replace("-", "_") for p in commands[name].params}
        assert flags - {"json"} == set(inspect.signature(getattr(wm, name)).parameters)


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.set_axis([7] * len(table)),
        lambda table: table.astype({"fruit": "category"}),
        polars.from_pandas,
    ],
    ids=["plain", "repeated index", "categorical", "polars"],
)
def test_a_data_frame_gives_what_its_file_does(files, form):
    table = pd.read_csv("table.csv", engine="pyarrow")  # pandas 2's own may miss the last digit.
    given = form(table)
    ours, theirs = (wm.train(data, "fruit", tune=False) for data in (given, "table.csv"))
    assert ours.scores == theirs.scores
    assert ours.predictions.to_numpy().tolist() == theirs.predictions.to_numpy().tolist()
    assert list(theirs.predictions.index) == list(range(2, 62))
    assert wm.evaluate(ours.model, given) == wm.evaluate(theirs.model, "table.csv")
    assert list(given.columns) == list(table)


def test_predictions_are_those_of_scikit_learns_cross_validation(files):
    table = pd.read_csv("table.csv").rename("row {}".format)
    result = wm.train(table, "fruit", tune=False)
    y = table.pop("fruit")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = wm.TableModel(wm.SVC(), columns={"id": "drop"})
    assert result.predictions["fruit"].astype(y.dtype).equals(y)
    values = cross_val_predict(model, table, y, cv=folds, method="decision_function")
    np.testing.assert_allclose(result.predictions["score"], values)
    right = result.predictions["prediction"] == y
    assert result.scores["accuracy"] == pytest.approx(right.mean())
    assert sorted(set(result.predictions["fold"])) == [1, 2, 3, 4, 5]


def test_only_held_out_rows_have_predictions(files, monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_ROWS_NESTED", 0)
    result = wm.train("table.csv", "mass")
    assert len(result.predictions) == 12
    r2 = metrics.r2_score(result.predictions["mass"], result.predictions["prediction"])
    assert result.scores["r2"] == pytest.approx(r2)
    assert set(result.scores) == {"r2", "r2_std", "r2_baseline"}
    unscored = wm.train("table.csv", "mass", folds=0)
    assert (unscored.scores, len(unscored.predictions)) == ({}, 0)


def test_evaluate_gives_scikit_learns_figures(files):
    table = pd.read_csv("table.csv")
    wm.train(table, "fruit", folds=0, probability=True, output="m.wm")
    model, y = wm.load("m.wm"), table["fruit"]
    values = model.decision_function(table)
    assert wm.evaluate("m.wm", table, positive="apple") == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, model.predict(table)),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, model.predict(table)),
            "roc_auc": metrics.roc_auc_score(y, values),
            "average_precision": metrics.average_precision_score(y == "apple", -values),
            "log_loss": metrics.log_loss(y, model.predict_proba(table)),
        }
    )


def test_python_prints_nothing_and_keeps_the_notes(files, capsys, caplog):
    table = pd.read_csv("table.csv")
    table.loc[0, "fruit"], table.loc[1, "farm"] = None, table["farm"][1].upper()
    with pytest.warns(UserWarning, match="count as one value"):
        notes = "\n".join(wm.train(table, "fruit").notes)
    assert re.search("(?s)left out 1 of 60 rows.*count as one value.*Task: class.*`task`", notes)
    assert (*capsys.readouterr(), caplog.text) == ("", "", "")
    with caplog.at_level(logging.INFO):
        wm.train(table[2:], "fruit", folds=0)
    assert "Task: classification" in caplog.text


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fold": 3}, TypeError, "no option 'fold'. Did you mean 'folds'"),
        ({"folds": 2.5}, ValueError, "`folds` must be 2 or more"),
        ({"folds": -1}, ValueError, "`folds` must be 2 or more"),
        ({"seed": 2.5}, TypeError, "whole number"),
        ({"seed": -1}, ValueError, "seed must be from 0 to"),
        ({"task": "classify"}, ValueError, "task must be one of classification"),
        ({"separator": ";"}, ValueError, "how to read a file"),
        ({"weights": np.ones(60)}, TypeError, "a column's name"),
        ({"drop": "colour"}, ValueError, "no column 'colour' for `drop`"),
    ],
)
def test_a_bad_option_is_named(fruit, options, error, message):
    with pytest.raises(error, match=message):
        wm.train(fruit, "fruit", **options)


@pytest.fixture
def frame(rng):
    size = rng.normal(size=40)
    return pd.DataFrame({"size": size, "farm": rng.choice(["n", "s"], 40), "ripe": size > 0})


@pytest.mark.parametrize(
    "names", [np.arange(3), [0.5, 1.5, 2.5], pd.MultiIndex.from_product([["a"], list("xyz")])]
)
def test_any_column_label_names_the_target(frame, names):
    frame = frame.set_axis(names, axis=1)
    model = wm.train(frame, frame.columns[2], drop=[frame.columns[1]], folds=0).model
    assert list(model.columns_.values()) == ["number", "drop"]
    assert wm.evaluate(model, frame, frame.columns[2])["accuracy"] > 0.9


def test_a_numpy_integer_is_one_column_to_drop(frame):
    assert wm.train(frame, "ripe", drop=np.int64(2), folds=0).model.columns_["farm"] == "drop"


@pytest.mark.parametrize(
    ("name", "value"),
    [("header", 0), ("tune", "no"), ("C", [1, 10]), ("max_time", "5"), ("machine", wm.SVC())],
)
def test_an_option_of_the_wrong_type_is_refused_by_name(frame, name, value):
    with pytest.raises(TypeError, match=f"{name} must be"):
        wm.train(frame, "ripe", **{name: value})


def test_a_type_is_no_kind_of_column(frame):
    with pytest.raises(ValueError, match="no kind of column"):
        wm.train(frame, "ripe", column={"farm": str})


def test_1_names_the_class_true(frame):
    model = wm.train(frame, "ripe", class_weight={1: 2}, positive=1, folds=0).model
    assert model.estimator_.class_weight == {True: 2}


def test_evaluate_refuses_what_is_no_fitted_model(frame):
    with pytest.raises(NotFittedError):
        wm.evaluate(wm.TableModel(), frame, "ripe")
    with pytest.raises(TypeError, match="not a TrainResult"):
        wm.evaluate(wm.train(frame, "ripe", folds=0), frame)


def test_evaluate_leaves_categories_and_empty_cells_to_a_pipeline(frame):
    frame.loc[0, "size"] = np.nan
    steps = make_column_transformer((SimpleImputer(), ["size"]), (OneHotEncoder(), ["farm"]))
    X, y = frame[["size", "farm"]], frame["ripe"]
    model = make_pipeline(steps, wm.SVC()).fit(X, y)
    assert wm.evaluate(model, frame, "ripe")["accuracy"] == model.score(X, y)


def in_dask(y):
    return dd.from_pandas(pd.Series(y), 2)


@pytest.mark.parametrize("form", [np.asarray, pd.Series, polars.Series, list, pd.Index, in_dask])
def test_targets_may_be_given_as_scikit_learns_y(form, rng):
    X = rng.normal(size=(60, 3))
    y = np.where(X[:, 0] + rng.normal(size=60) > 0, "up", "down")
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    found, expected = wm.train(X, form(y), tune=False), wm.train(table, "y", tune=False)
    assert found.scores == pytest.approx(expected.scores)
    np.testing.assert_allclose(
        found.model.decision_function(X), expected.model.decision_function(table)
    )
    assert wm.evaluate(found.model, X, form(y)) == pytest.approx(wm.evaluate(expected.model, table))
    assert len(repr(found)) < 400


def test_labels_are_not_taken_for_the_positions_of_columns(rng, tmp_path):
    X = rng.normal(size=(40, 3))
    y = 1 + (X[:, 2] > 0)
    assert wm.train(X, y.tolist(), folds=0).model.classes_.tolist() == [1, 2]
    assert wm.train(X, X[:, 0].tolist(), folds=0).model.target_name_ == "target"
    assert list(wm.train(X, [1, 2], folds=0).model.columns_) == ["3"]
    np.save(tmp_path / "x.npy", X)
    with pytest.raises(TypeError, match="With a file"):
        wm.train(tmp_path / "x.npy", y)


@pytest.mark.parametrize("names", ["abcd", "1234"])
@pytest.mark.parametrize("place", [0, 3])
def test_arrays_are_evaluated_in_the_order_of_training(names, place, rng):
    table = pd.DataFrame(rng.normal(size=(40, 4)), columns=list(names))
    model = wm.train(table, names[place], folds=0).model
    X, y = table.drop(columns=names[place]), table[names[place]].to_numpy()
    expected = metrics.r2_score(y, model.predict(X))
    assert wm.evaluate(model, X.to_numpy(), y)["r2"] == pytest.approx(expected)
    assert wm.evaluate(model, X, pd.Series(y, name="truth"))["r2"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="2 columns, and the model has one target"):
        wm.evaluate(model, table, np.c_[y, y])


@pytest.mark.parametrize("form", [np.asarray, lambda y: polars.from_pandas(y[["d", "c"]])])
def test_several_targets_are_evaluated_by_name_or_else_in_order(form, rng):
    table = pd.DataFrame(rng.normal(size=(40, 4)), columns=list("abcd"))
    X, y = table[["a", "b"]], table[["c", "d"]]
    model = wm.train(X, y, folds=0).model
    expected = metrics.r2_score(y, model.predict(X), multioutput="raw_values")
    found = wm.evaluate(model, X, form(y))
    assert [found["r2_c"], found["r2_d"]] == pytest.approx(expected)


def test_an_array_of_targets_is_checked_against_the_data(rng):
    X = pd.DataFrame(rng.normal(size=(40, 3)), rng.permutation(40), list("abc"))
    both = wm.train(X, X.to_numpy()[:, :2] * 2, tune=False).model
    assert wm.evaluate(both, X, X.to_numpy()[:, :2] * 2)["r2_target_2"] > 0.9
    assert list(wm.train(X, X["c"], folds=0).model.columns_) == ["a", "b"]
    assert list(wm.train(X, X.columns.to_numpy()[1:], folds=0).model.columns_) == ["a"]
    with pytest.raises(ValueError, match="39 values, and the data has 40 rows"):
        wm.train(X, np.ones(39))
    with pytest.raises(ValueError, match="column 'c' that is not the target"):
        wm.train(X, -X["c"])
