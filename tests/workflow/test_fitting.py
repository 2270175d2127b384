import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold

import widemargin as wm
from widemargin.tuning.results import SearchResults
from widemargin.validation.splitters import make_splitter, splits_of
from widemargin.workflow import fitting

TRAIN = ("train", "rings.csv", "-o", "m.wm", "--folds", 3)


@pytest.fixture
def rings(tmp_path, rng):
    """A disc inside a ring, with some labels wrong. Also written to rings.csv."""
    table = pd.DataFrame(rng.normal(size=(150, 2)).round(3), columns=["a", "b"])
    inside = (np.hypot(table["a"], table["b"]) < 1.2) ^ (rng.random(150) < 0.05)
    table["label"] = np.where(inside, "in", "out")
    table.to_csv(tmp_path / "rings.csv", index=False)
    return table


@pytest.fixture
def large(monkeypatch):
    """Treat every table as one that is large enough to hold a fold out."""
    monkeypatch.setattr(fitting, "_MOST_ROWS_NESTED", 0)


@pytest.fixture
def searched(monkeypatch):
    """The lines of the rows that each search was given."""
    lines, fit = [], wm.SVMSearchCV.fit

    def recording(search, X, y, **params):
        lines.append(set(y.index))
        return fit(search, X, y, **params)

    monkeypatch.setattr(wm.SVMSearchCV, "fit", recording)
    return lines


def folds_of(table):
    return list(StratifiedKFold(3, shuffle=True, random_state=0).split(table, table["label"]))


def test_a_small_table_is_scored_by_a_search_in_each_fold(run, rings, searched):
    result = run(*TRAIN)
    assert not result.err  # Only a terminal gets a progress bar.
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%, auROC", result.out)[1]) > 80
    assert searched == [set(rings.index + 2), *(set(seen + 2) for seen, _ in folds_of(rings))]
    model = wm.load("m.wm")
    assert f"Tuned: C={model.estimator_.C:.4g}, gamma={model.estimator_.gamma:.4g}" in result.out
    assert model._trials.scoring == "accuracy"


def test_a_large_table_is_scored_on_a_fold_that_the_search_never_saw(run, rings, large, searched):
    out = run(*TRAIN).out
    (seen, unseen), model = folds_of(rings)[0], wm.load("m.wm")
    assert searched == [set(seen + 2)]
    X, y = rings[["a", "b"]], rings["label"]
    again = wm.TableModel(model.estimator).fit(X.iloc[seen], y[seen])
    assert f"Held-out accuracy: {again.score(X.iloc[unseen], y[unseen]):.2%}" in out
    assert model.estimator_.shape_fit_[0] == len(rings)


def test_the_search_takes_a_sample_that_keeps_a_rare_class(run, rng, searched):
    table = pd.DataFrame(
        {"a": rng.normal(size=1500), "label": ["rare"] * 9 + ["u", "v", "w"] * 497}
    )
    table.to_csv("rings.csv", index=False)
    run(*TRAIN, "--tuning-rows", 400, "--max-time", 0)
    assert 390 <= len(searched[0]) <= 410
    assert len(searched[0] & set(range(2, 11))) == 6


@pytest.mark.parametrize(
    ("options", "tuned"),
    [
        ("-C 3", ["gamma"]),
        ("--gamma 0.3 --probability", ["C"]),
        ("--kernel RBF(sigma=2)", ["C"]),
        ("--machine linear --scoring f1", ["C"]),
        ("-t a --gamma 1", ["C", "epsilon"]),
        ("-C 3 --gamma 0.3", []),
    ],
)
def test_only_the_settings_left_open_are_searched(run, rings, large, options, tuned):
    out = run(*TRAIN, *options.split()).out
    assert re.findall(r"(\w+)=", "".join(re.findall("Tuned: .*", out))) == tuned
    assert hasattr(wm.load("m.wm"), "predict_proba") == ("--probability" in options)


def test_two_groups_are_enough(run, rings, large, searched):
    rings.assign(site=[1] * 100 + [2] * 50).to_csv("rings.csv", index=False)
    assert "Held-out" in run(*TRAIN, "--groups", "site", "--max-time", 0).out
    assert searched[0] in (set(range(2, 102)), set(range(102, 152)))


@pytest.mark.parametrize("seed", range(5))
def test_folds_of_groups_keep_the_shares_of_the_classes(seed):
    groups = np.arange(100) // 5
    y, splitter = groups < 5, make_splitter(5, stratified=True, grouped=True, seed=seed)
    for train, test in splits_of(splitter, y, groups):
        assert (len(test), y[test].sum()) == (20, 5)
        assert set(groups[train]).isdisjoint(groups[test])


def test_a_tiny_table_still_gives_a_model(run):
    Path("rings.csv").write_text("a,label\n1,u\n2,u\n8,v\n9,v\n")
    assert "too few rows" in run(*TRAIN).err
    assert wm.load("m.wm").predict(pd.DataFrame({"a": [1.5]})) == "u"


def interrupt_call(monkeypatch, owner, name, number):
    """Press Ctrl-C after that call of a method."""
    method, calls = getattr(owner, name), iter(range(1, 10**6))

    def interrupted(*arguments, **settings):
        result = method(*arguments, **settings)
        if next(calls) == number:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(owner, name, interrupted)


def test_ctrl_c_in_the_search_keeps_the_best_setting_so_far(run, rings, monkeypatch):
    interrupt_call(monkeypatch, SearchResults, "_record", 2)
    result = run(*TRAIN, "--jobs", 1)
    assert "the best of 2 settings" in result.out
    assert "Interrupted" in result.err
    assert wm.load("m.wm").score(rings, rings["label"]) > 0.8


@pytest.mark.parametrize(("fit", "rows"), [(1, 150), (2, 100)])
def test_ctrl_c_in_a_later_fit_keeps_a_model(run, rings, large, monkeypatch, fit, rows):
    interrupt_call(monkeypatch, fitting, "_fit", fit)
    assert "Interrupted" in run(*TRAIN, "--max-time", 0).err
    assert wm.load("m.wm").estimator_.shape_fit_[0] == rows


def test_ctrl_c_before_there_is_a_model_keeps_the_old_file(run, rings, monkeypatch):
    Path("m.wm").write_text("old")
    interrupt_call(monkeypatch, fitting, "_fit", 1)
    run(*TRAIN, "--folds", 0, status=130)
    assert Path("m.wm").read_text() == "old"
