"""``-t a -t b``."""

import numpy as np
import pandas as pd
import pytest

import widemargin as wm


@pytest.fixture
def table(rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(90, 2)), columns=["u", "v"]).assign(kind=list("xyz") * 30)
    table = X.assign(
        a=np.sin(X.u), b=500 + 100 * X.v, big=np.where(X.u > 0, "yes", "no"), far=1 * (X.v > 0.5)
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("targets", "others"), [(["a", "b"], ["big", "far"]), (["big", "far"], ["a", "b"])]
)
def test_each_target_gets_what_it_would_alone(table, tmp_path, targets, others):
    result = wm.train(table, targets, drop=others, tune=False, output=tmp_path / "m.wm")
    model, scores = wm.load(tmp_path / "m.wm"), wm.evaluate(tmp_path / "m.wm", tmp_path / "t.csv")
    name = "r2" if "a" in targets else "accuracy"
    for place, target in enumerate(targets):
        alone = wm.train(table, target, drop=[*others, targets[1 - place]], folds=0).model
        assert model.predict(table)[:, place].tolist() == pytest.approx(
            alone.predict(table).tolist()
        )
        assert scores[f"{name}_{target}"] == pytest.approx(alone.score(table, table[target]))
    for found in (scores, result.scores):
        assert found[name] == pytest.approx(np.mean([found[f"{name}_{t}"] for t in targets]))
        assert found[name] > 0.8


@pytest.mark.usefixtures("table")
def test_the_commands(run):
    train = "train", "t.csv", "-o", "m.wm", "--folds", 3
    out = run(
        *train, "-t", "big", "-t", "far", "--probability", "--predictions", "p.csv", "--gamma", 0.3
    ).out
    assert "Each target's accuracy: big" in out
    assert list(pd.read_csv("p.csv"))[:4] == ["line", "big", "far", "prediction_big"]
    header = run("predict", "m.wm", "t.csv", "--scores").out.splitlines()[0]
    assert header.startswith("prediction_big,probability_big_no,probability_big_yes,score_big,pre")
    assert "Means over 2 targets" in run("evaluate", "m.wm", "t.csv").out
    assert "of 90 rows" in run("evaluate", "m.wm", "t.csv", "-t", "far").out
    assert "Give --target one of 'big', 'far'" in run("explain", "m.wm", "t.csv", status=1).err
    run("explain", "m.wm", "t.csv", "-t", "big")
    assert "several" in run("convert", "m.wm", "-o", "m.model", status=1).err
    assert "Tuned: C=" in run(*train, "-t", "a", "-t", "b").out


def test_a_row_that_lacks_one_target_is_left_out(table):
    table.loc[0, "a"] = table.loc[1, "b"] = np.nan
    result = wm.train(table, ["a", "b"], tune=False, permutations=2, folds=2)
    assert result.predictions.index.tolist() == list(range(2, 90))
    assert result.scores["p_value"] == 1 / 3
