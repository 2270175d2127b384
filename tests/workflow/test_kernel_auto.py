"""``kernel="auto"``: what it chooses on data with a known answer, and what it says."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import euclidean_distances

import widemargin as wm
from widemargin.tuning import halving


def table(target, rows=160, width=3):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, width)), columns=list("abcdefgh")[:width])
    return X.assign(y=target(X) + rng.normal(0, 0.2, rows))


def train(data, **options):
    return wm.train(data, "y", kernel="auto", **{"folds": 3, **options})


def line(result, start):
    [found] = [note for note in result.notes if note.startswith(start)]
    return found


@pytest.fixture
def one_search(monkeypatch):
    """A fold is held out, as for a large table, so that there is no search in each fold."""
    monkeypatch.setattr("widemargin.workflow.fitting._MOST_ROWS_NESTED", 0)


def test_a_flat_target_gets_the_simplest_model():
    result = train(table(lambda X: X.a - X.b + X.c, 90), folds=2)
    model = result.model
    assert (model.estimator.kernel, model.scale, model.learn_widths) == ("linear", "auto", False)
    assert line(result, "Chose").startswith("Chose the linear kernel (C=")
    assert "Second came the " in line(result, "Second")
    assert len(result.predictions) == 90


@pytest.mark.usefixtures("one_search")
def test_skewed_columns_and_noise_get_ranks_and_widths(tmp_path):
    data = table(lambda X: np.sin(3 * X.a), 300, 6)
    result = train(data.assign(a=np.exp(3 * data.a)), output=tmp_path / "model.wm")
    assert "with ranks, learnt widths and a squared loss" in line(result, "Chose")
    assert result.scores["r2"] > 0.8
    widths = wm.load(tmp_path / "model.wm").widths_
    assert min(widths, key=widths.get) == "a"


@pytest.mark.usefixtures("one_search")
def test_two_classes_go_by_auroc_unless_told_otherwise():
    data = table(lambda X: X.a * X.b)
    data["y"] = data.y > 0
    result = train(data)
    assert "auROC" in line(result, "Chose")
    assert {"accuracy", "roc_auc"} <= result.scores.keys()
    assert "auROC" not in line(train(data, scoring="accuracy"), "Chose")


@pytest.mark.usefixtures("one_search")
def test_what_the_user_gives_is_kept():
    model = train(table(lambda X: X.a**2), C=3, scale="range", learn_widths=True).model
    assert (model.estimator.C, model.scale, model.learn_widths) == (3, "range", True)
    assert model.estimator.kernel != "linear"


@pytest.mark.usefixtures("one_search")
def test_a_slow_machine_makes_the_same_model(monkeypatch):
    monkeypatch.setattr(halving, "_FIRST_ROWS", 60)  # So that there is a sample before the whole.
    data = table(lambda X: np.abs(X.a) + X.b)
    fast, started, clock = train(data), time.time(), time.time
    monkeypatch.setattr(time, "time", lambda: started + 20 * (clock() - started))
    slow = train(data, jobs=1)
    assert line(slow, "Chose") == line(fast, "Chose")
    np.testing.assert_allclose(slow.model.predict(data), fast.model.predict(data), atol=0.01)


@pytest.mark.usefixtures("one_search")
def test_the_cap_on_time_is_reported():
    result = train(table(lambda X: X.a**2), max_time=0)
    assert line(result, "The search ended for lack of time")
    assert result.model.certificate_.converged
    assert result.model.estimator.kernel == "rbf"


@pytest.mark.usefixtures("one_search")
def test_a_rare_class_in_few_groups():
    data = table(lambda X: X.a).assign(group=np.arange(160) // 8)
    data = data.assign(y=data.group < 3, b=data.b + 3 * (data.group < 3))
    result = train(data, groups="group", folds=5)
    assert line(result, "Chose")
    assert result.scores["roc_auc"] > 0.9


def test_auroc_does_not_choose_a_kernel_that_gives_every_row_one_label():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.2
    X = rng.normal(size=(400, 60)) + 0.5 * y[:, None]
    grid = {"kernel": ["rbf"], "C": None, "gamma": None}
    search = halving.HalvingSearch(wm.SVC(), [grid], scoring="roc_auc", cv=3).fit(X, y)
    nearest = np.median(np.sort(euclidean_distances(X, squared=True))[:, 1])
    assert max(search.cv_results_["param_gamma"]) * nearest < 3


def test_a_kernel_without_negative_values_is_drawn():
    X = np.random.default_rng(0).random((90, 3))
    model = wm.SVC(kernel="chi2").fit(X, X.argmax(axis=1))
    assert wm.plot.decision_surface(model, X, X.argmax(axis=1)).collections
    model = wm.SVC(kernel="intersection").fit(X[:, :1], X[:, 0] > 0.5)
    assert wm.plot.decision_surface(model, X[:, :1], X[:, 0] > 0.5).lines


@pytest.mark.usefixtures("one_search")
def test_the_held_out_rows_play_no_part_in_the_choice():
    data = table(lambda X: np.abs(X.a))
    first = train(data)
    data.iloc[first.predictions.index, -1] *= -1
    second = train(data)
    assert line(second, "Chose") == line(first, "Chose")
    assert second.scores["r2"] < 0 < first.scores["r2"]


def test_samples_grow_evenly():
    assert halving._shares(2900, 2) == []
    assert halving._shares(10_000, 2) == pytest.approx([0.2])
    for small, large in itertools.pairwise([*halving._shares(10**6, 30), 1]):
        assert 1.5 < large / small <= 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tune": False}, "tune=False"),
        ({"folds": 0}, "folds=0"),
        ({"gamma": 1}, "`gamma` belongs to one kernel"),
        ({"set": "kernel=poly"}, "`kernel` belongs to one kernel"),
        ({"task": "outliers"}, "needs a target"),
        ({"machine": "linear"}, "has no kernel"),
    ],
)
def test_what_cannot_go_with_it(options, cause):
    with pytest.raises(ValueError, match=cause):
        train(table(lambda X: X.a), **options)


@pytest.mark.usefixtures("fruit")
def test_the_command_shows_the_widths(run, tmp_path):
    options = ["--kernel", "Laplacian", "--scale", "rank", "--learn-widths"]
    run("train", "fruit.csv", "-t", "fruit", "-o", "m.wm", *options)
    assert "Learnt widths" in run("explain", "m.wm", "fruit.csv").out
    pd.read_csv("fruit.csv").head(2).map(lambda c: c * 1000 if isinstance(c, float) else c).to_csv(
        "far.csv"
    )
    assert " or more" in run("explain", "m.wm", "far.csv", "--row", "1").out
    run("report", "m.wm", "fruit.csv", "-o", "report.html")
    assert "Learnt widths" in (tmp_path / "report.html").read_text()
