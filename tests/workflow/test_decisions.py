"""Costs, thresholds, intervals and quantiles: from the option to the saved and exported model."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.datasets import dump_svmlight_file

import widemargin as wm

TRAIN = ("train", "loans.csv", "-t", "risk", "-o", "m.wm", "--no-tune")


def loans(n, seed=0):
    rng = np.random.default_rng(seed)
    is_bad = rng.random(n) < 0.3
    table = pd.DataFrame({"debt": rng.normal(size=n) + 1.5 * is_bad, "age": rng.normal(size=n)})
    return table.assign(risk=np.where(is_bad, "bad", "good"))


def prices(n, seed=0):
    """The noise grows with ``b``, which says nothing of the mean."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.normal(size=n), "b": rng.random(n)})
    return table.assign(y=1000 + 100 * table.a + (10 + 60 * table.b) * rng.normal(size=n))


def onnx_outputs(model, X, path):
    onnxruntime = pytest.importorskip("onnxruntime")
    wm.io.write_onnx(model, path)
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": X.to_numpy()}), strict=True))


@pytest.mark.parametrize(
    "options",
    [{}, {"probability": True}, {"positive": "bad"}, {"machine": "linear", "probability": True}],
    ids=str,
)
def test_costs_come_near_the_least_possible(options, tmp_path):
    options = {"cost": {("bad", "good"): 5}, "tune": False, "output": tmp_path / "m.wm"} | options
    result, new = wm.train(loans(1500), "risk", loss="squared_hinge", **options), loans(5000, 1)
    predicted = wm.load(tmp_path / "m.wm").predict(new)
    cost = np.mean(np.where(new.risk == "bad", 5, 1) * (predicted != new.risk))
    cut = 0.75 + np.log(0.7 / 1.5) / 1.5
    assert cost < 1.1 * (1.5 * norm.cdf(cut - 1.5) + 0.7 * norm.sf(cut))
    assert wm.evaluate(result.model, new)["cost"] == pytest.approx(cost)
    assert result.scores["cost"] == pytest.approx(cost, abs=0.06)
    assert result.scores["cost_baseline"] == pytest.approx(0.7, abs=0.03)
    found = onnx_outputs(result.model, new[["debt", "age"]], tmp_path / "m.onnx")
    assert found["prediction"].tolist() == predicted.tolist()


@pytest.mark.parametrize("machine", ["svc", "linear", "low-rank"])
def test_of_many_classes_the_least_costly_is_predicted(rng, machine, tmp_path):
    labels = np.array(["a:1", "b", "c"])
    table = pd.DataFrame(
        {"x": rng.normal(size=300) + np.arange(300) % 3, "y": np.tile(labels, 100)}
    )
    model = wm.train(table, "y", cost=["a:1:b=8", "C:B = 8"], machine=machine, tune=False).model
    costs = np.array([[0, 8, 1], [1, 0, 1], [1, 8, 0]])
    predicted = labels[(model.predict_proba(table) @ costs).argmin(axis=1)]
    assert model.predict(table).tolist() == predicted.tolist()
    assert "b" not in predicted
    assert (
        onnx_outputs(model, table[["x"]], tmp_path / "m.onnx")["prediction"].tolist()
        == predicted.tolist()
    )


@pytest.mark.parametrize("goal", ["recall", "precision"])
def test_a_share_is_met_on_new_rows(goal):
    options = {"threshold": f"{goal}=0.75", "positive": "bad", "loss": "squared_hinge"}
    model = wm.train(loans(2000), "risk", tune=False, **options).model
    assert wm.evaluate(model, loans(5000, 1))[goal] == pytest.approx(0.75, abs=0.05)


def test_a_number_is_compared_with_the_printed_score_or_probability(run):
    loans(200).to_csv("loans.csv", index=False)
    for column, more in ("score", ()), ("probability_bad", ["--probability"]):
        run(*TRAIN, "--threshold", "0.25", "--positive", "bad", "--folds", 0, *more)
        run("predict", "m.wm", "loans.csv", "--scores", "-o", "p.csv")
        found = pd.read_csv("p.csv")
        assert ((found.prediction == "bad") == (found[column] >= 0.25)).all()
    assert wm.load("m.wm").threshold_ == 0.25


@pytest.mark.parametrize("options", [{}, {"positive": 0}, {"machine": "linear"}], ids=str)
def test_libsvm_holds_a_threshold_on_the_score(theirs, tmp_path, options):
    table = loans(200).assign(risk=lambda t: (t.risk == "bad") * 1)
    model = wm.train(table, "risk", threshold=0.6, scale="none", folds=0, **options).model
    wm.io.write_libsvm_model(model, tmp_path / "m")
    dump_svmlight_file(table[["debt", "age"]], table.risk, str(tmp_path / "rows"), zero_based=False)
    theirs(f"svm-predict -q {tmp_path}/rows {tmp_path}/m {tmp_path}/out")
    assert np.loadtxt(tmp_path / "out").tolist() == model.predict(table).tolist()


def test_libsvm_says_what_it_cannot_hold(tmp_path):
    table = loans(100).assign(risk=lambda t: (t.risk == "bad") * 1)
    model = wm.train(table, "risk", threshold=0.3, probability=True, folds=0).model
    with pytest.raises(ValueError, match="cannot hold this model's decision rule"):
        wm.io.write_libsvm_model(model, tmp_path / "m", range_path=tmp_path / "r")
    model = wm.train(prices(60), "y", interval=0.8, tune=False).model
    with pytest.warns(UserWarning, match="cannot hold the intervals"):
        wm.io.write_libsvm_model(model, tmp_path / "m", range_path=tmp_path / "r")


def test_a_new_fit_drops_the_rule():
    table = loans(100)
    model = wm.train(table, "risk", threshold=9, folds=0).model
    assert len(set(model.predict(table))) == 1
    assert len(set(model.fit(table[["debt", "age"]], table.risk).predict(table))) == 2


def test_intervals_cover_and_follow_the_noise(tmp_path):
    result = wm.train(prices(1500), "y", interval=0.9, tune=False, output=tmp_path / "m.wm")
    new = prices(5000, 1)
    lower, upper = wm.load(tmp_path / "m.wm").predict_interval(new).T
    inside = (lower <= new.y) & (new.y <= upper)
    assert 0.88 < inside.mean() < 0.92
    assert inside.groupby(pd.qcut(new.b, 4), observed=True).mean().min() > 0.85
    assert (upper - lower)[new.b > 0.75].mean() > 2 * (upper - lower)[new.b < 0.25].mean()
    scores = wm.evaluate(result.model, new)
    assert (scores["coverage"], scores["width"]) == pytest.approx(
        (inside.mean(), np.mean(upper - lower))
    )
    assert result.scores["coverage"] == pytest.approx(0.9, abs=0.03)
    found = onnx_outputs(result.model, new[["a", "b"]], tmp_path / "m.onnx")
    np.testing.assert_allclose([found["lower"], found["upper"]], [lower, upper], rtol=1e-7)


@pytest.mark.parametrize("kind", ["text", "sequence"])
def test_intervals_for_strings(rng, kind):
    words = ["ACGT", "GGCC", "ATAT"] if kind == "sequence" else ["red ", "blue ", "green "]
    cells = ["".join(rng.choice(words, 8)) for _ in range(80)]
    table = pd.DataFrame({"x": cells, "y": [c.count(words[0]) + rng.normal() for c in cells]})
    result = wm.train(table, "y", column={"x": kind}, interval=0.8, tune=False, folds=3)
    assert 0.65 < result.scores["coverage"] < 0.95


def test_a_quantile_is_tuned_by_its_own_loss():
    result = wm.train(prices(400), "y", quantile=0.9, folds=3)
    assert result.model._trials.scoring == "d2_pinball_score"
    assert wm.evaluate(result.model, prices(3000, 1))["share_below"] == pytest.approx(0.9, abs=0.04)


def test_the_command_prints_and_draws_them(run, tmp_path):
    loans(200).to_csv("loans.csv", index=False)
    assert "Rule: predict good where its score is" in run(*TRAIN, "--cost", "bad:good=5").out
    assert "Cost: " in run("evaluate", "m.wm", "loans.csv").out
    run("report", "m.wm", "loans.csv")
    assert "Precision and recall" in (tmp_path / "m.html").read_text()
    prices(100).to_csv("prices.csv", index=False)
    run("train", "prices.csv", "-o", "m.wm", "--no-tune", "--interval", 0.8)
    assert run("predict", "m.wm", "prices.csv").out.startswith("prediction,lower,upper\n")
    assert "Interval coverage: " in run("evaluate", "m.wm", "prices.csv").out
    run("report", "m.wm", "prices.csv")
    assert "Intervals and targets" in (tmp_path / "m.html").read_text()


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("risk", {"cost": "bad:good=5", "threshold": "f1"}, "one or the other"),
        ("risk", {"cost": "bad:fine=5"}, "The labels are 'bad', 'good'"),
        ("risk", {"cost": "bad=5"}, "TRUE:PREDICTED=X"),
        ("risk", {"cost": "bad:good=nan"}, "TRUE:PREDICTED=X"),
        ("risk", {"cost": ["bad:good=5", "bad:good=4"]}, "both 5 and 4"),
        ("risk", {"cost": "bad:bad=2"}, "dearer"),
        ("risk", {"cost": "bad:good=5", "folds": 0}, "needs held-out rows"),
        ("risk", {"threshold": "recall=90"}, "a share up to 1"),
        ("risk", {"threshold": "best"}, "takes a number"),
        ("risk", {"threshold": 2, "probability": True}, "between 0 and 1"),
        ("risk", {"interval": 0.9}, "is for regression"),
        ("risk", {"quantile": 0.9}, "is for regression"),
        ("risk", {"permutations": 9, "folds": 0}, "needs held-out rows"),
        ("risk", {"folds": "all"}, "2 or more, loo, or 0"),
        ("risk", {"select": 3}, "only 2 are in use"),
        ("debt", {"threshold": 0}, "chooses among classes"),
        ("debt", {"interval": 90}, "between 0 and 1"),
        ("debt", {"interval": 0.99}, "at least 199 rows"),
        ("debt", {"quantile": 0.5, "machine": "linear"}, "for the exact machine"),
        ("debt", {"quantile": 0.5, "epsilon": 0.1}, "has no epsilon"),
        (["debt", "age"], {"interval": 0.9}, "goes with one target"),
        (["debt", "risk"], {}, "All targets have one task"),
        (None, {"task": "outliers", "select": 1}, "outliers have none"),
    ],
)
def test_what_is_refused_before_any_fit(monkeypatch, target, options, cause):
    monkeypatch.setattr(wm.TableModel, "fit", None)
    with pytest.raises(ValueError, match=cause):
        wm.train(loans(100), target, **options)


def visits(seed, groups):
    """Ten nearly equal rows for each patient, who has one target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(groups, 8))
    table = pd.DataFrame(X.repeat(10, axis=0) + rng.normal(0, 0.01, (10 * groups, 8)))
    y = X[:, 0] + rng.normal(size=groups)
    return table.add_prefix("x").assign(y=y.repeat(10), patient=np.arange(groups).repeat(10))


def test_intervals_and_probabilities_hold_on_new_groups():
    new, options = visits(99, 1000)[::10], {"groups": "patient", "tune": False, "folds": 3}
    models = [wm.train(visits(seed, 60), "y", interval=0.9, **options).model for seed in range(4)]
    assert np.mean([wm.evaluate(model, new)["coverage"] for model in models]) > 0.84
    signs = [table.assign(y=table.y > 0) for table in (visits(0, 60), new)]
    model = wm.train(signs[0], "y", probability=True, **options).model
    assert wm.evaluate(model, signs[1])["log_loss"] < 0.75


def test_costs_are_scored_when_a_fold_lacks_a_class():
    table = loans(100)
    table.loc[0, "risk"] = "fraud"
    assert "cost" in wm.train(table, "risk", cost={("bad", "good"): 5}, tune=False).scores


def test_a_threshold_among_equal_scores_gets_a_warning(rng):
    table = pd.DataFrame({"a": rng.choice(["u", "v"], 300), "y": rng.random(300) < 0.2})
    with pytest.warns(UserWarning, match="may not hold on new rows"):
        wm.train(table, "y", threshold="recall=0.9", tune=False)
