"""Spreads, permutations, selection and out-of-fold predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.feature_selection import RFE
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin.workflow import permutations
from widemargin.workflow.dataset import Dataset


def genes(signal, width=5, n=60, seed=0):
    """Only the first three columns tell the classes apart."""
    X, y = np.random.default_rng(seed).normal(size=(n, width)), np.arange(n) % 3 == 0
    X[:, :3] += signal * y[:, None]
    return pd.DataFrame(X).add_prefix("g").assign(y=np.where(y, "ill", "well"))


def test_the_spread_and_the_score_of_guessing():
    table = genes(1)
    result = wm.train(table, "y", tune=False)
    peer, folds = (
        make_pipeline(StandardScaler(), svm.SVC(tol=1e-8)),
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    each = cross_val_score(peer, table.drop(columns="y"), table.y, cv=folds)
    expected = {"accuracy": each.mean(), "accuracy_std": each.std(ddof=1)}
    expected |= {
        "accuracy_baseline": 2 / 3,
        "roc_auc_baseline": 0.5,
        "average_precision_baseline": 1 / 3,
    }
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected)
    assert any("Always guessing: 66.67%, 0.5000, 0.3333" in note for note in result.notes)


def test_one_fold_has_a_standard_error():
    scores = wm.train(genes(1, n=2500), "y", gamma=0.1).scores
    binomial = np.sqrt(scores["accuracy"] * (1 - scores["accuracy"]) / 500)
    assert 0.3 < scores["accuracy_std"] / binomial < 2


@pytest.mark.parametrize("options", [{}, {"machine": "linear"}], ids=str)
def test_p_values_are_small_with_signal_and_even_without(options):
    def p_value(table, count):
        settings = {"tune": False, "scoring": "roc_auc", "folds": 2, "permutations": count}
        return wm.train(table, "y", **settings | options).scores["p_value"]

    assert p_value(genes(2), 19) == 0.05
    found = [p_value(genes(0, seed=seed), 4) for seed in range(25)]
    assert np.mean(found) == pytest.approx(0.6, abs=0.15)
    assert set(found) == {0.2, 0.4, 0.6, 0.8, 1.0}


@pytest.mark.parametrize("target", ["y", "g0", "kind"])
def test_shared_matrices_give_the_scores_of_plain_fits(monkeypatch, target):
    table, found = genes(1).assign(kind=list("abcd") * 15), {}
    shared = permutations.on_shared_matrices

    def recording(model, data, splits, test):
        found.update(model=model, data=data, splits=splits, test=test)
        found["scores"] = shared(model, data, splits, test)
        return found["scores"]

    monkeypatch.setattr(permutations, "on_shared_matrices", recording)
    result = wm.train(table, target, tune=False, permutations=3)
    folds, data = result.predictions.fold.to_numpy(), found["data"]
    for number, score in enumerate(found["scores"]):
        y = data.y.iloc[permutations._within(folds, found["test"].rng(number))].to_numpy()
        each = [
            data.suited(found["model"]).fit(data.take(a).X, y[a]).score(data.take(b).X, y[b])
            for a, b in found["splits"]
        ]
        assert score == pytest.approx(np.mean(each))


def test_permutations_keep_to_the_groups(rng):
    groups = np.arange(40) // 4
    by_patient, by_visit = pd.Series(groups % 2), pd.Series(np.arange(40) % 2)
    moved = by_patient[
        permutations._order(Dataset("", np.zeros((40, 1)), by_patient, groups=groups), rng)
    ].to_numpy()
    assert (np.ptp(moved.reshape(10, 4), axis=1) == 0).all()
    assert moved.sum() == 20
    assert (moved != by_patient).any()
    order = permutations._order(Dataset("", np.zeros((40, 1)), by_visit, groups=groups), rng)
    assert (groups[order] == groups).all()
    assert sorted(order) == list(range(40)) != order.tolist()


def test_each_permutation_is_tuned_again(monkeypatch):
    targets, fit = set(), wm.SVMSearchCV.fit
    monkeypatch.setattr(
        wm.SVMSearchCV, "fit", lambda s, X, y: (targets.add(tuple(y)), fit(s, X, y))[1]
    )
    wm.train(genes(1), "y", gamma=0.1, folds=2, permutations=3)
    assert len(targets) == 1 + 2 * (1 + 3)


def test_selection_finds_what_scikit_learns_does():
    table = genes(2.5, 300)
    result = wm.train(table, "y", select=3, tune=False)
    X = StandardScaler().fit_transform(table.drop(columns="y"))
    peer = RFE(svm.SVC(kernel="linear"), n_features_to_select=3, step=5).fit(X, table.y)
    kept = [name for name, kind in result.model.columns_.items() if kind != "drop"]
    assert kept == table.columns[:-1][peer.support_].tolist() == ["g0", "g1", "g2"]
    assert sum(result.selection.values()) == 15
    assert min(result.selection[name] for name in kept) >= 4
    assert result.model.predict(table[kept]).tolist() == result.model.predict(table).tolist()


def test_selection_from_noise_scores_as_chance():
    found = [wm.train(genes(0, 1000, seed=s), "y", select=10, tune=False).scores for s in range(5)]
    assert np.mean([scores["roc_auc"] for scores in found]) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("scale", ["auto", "rank", "unit"])
def test_a_category_is_kept_whole(rng, tmp_path, scale):
    table = genes(0).assign(colour=rng.choice(["red", "green", "blue"], 60))
    table["y"] = (table.colour == "red") * 10.0 + rng.normal(size=60)
    wm.train(
        table, "y", select=1, scale=scale, learn_widths=True, folds=0, output=tmp_path / "m.wm"
    )
    model = wm.load(tmp_path / "m.wm")
    assert model.get_feature_names_out().tolist() == ["colour=blue", "colour=green", "colour=red"]
    assert model.score(table[["colour"]], table.y) > 0.9


def test_every_row_gets_a_prediction_even_in_a_large_table(run, monkeypatch):
    monkeypatch.setattr("widemargin.workflow.fitting._MOST_ROWS_NESTED", 0)
    (table := genes(1)).to_csv("genes.csv", index=False)
    out = run("train", "genes.csv", "-o", "m.wm", "--gamma", 0.1, "--predictions", "p.csv").out
    found = pd.read_csv("p.csv")
    assert list(found) == ["line", "y", "prediction", "score", "fold"]
    assert found.line.tolist() == list(range(2, 62))
    assert found.y.tolist() == table.y.tolist()
    assert f"Held-out accuracy: {np.mean(found.y == found.prediction):.2%}" in out
    refused = run("train", "genes.csv", "-o", "m.wm", "--predictions", "genes.csv", status=1)
    assert "also an input" in refused.err


def test_weights_that_follow_the_class_make_no_signal():
    found = []
    for seed in range(5):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 3))).add_prefix("x")
        table = table.assign(y=[0, 0, 0, 1] * 15, w=[3, 3, 3, 1] * 15)
        options = {"weights": "w", "permutations": 9, "tune": False, "folds": 3}
        found.append(wm.train(table, "y", **options).scores["p_value"])
    assert np.mean(found) > 0.3


@pytest.mark.parametrize("count", [19, 20, 21, 37])
def test_select_keeps_as_many_columns_as_were_asked_for(count):
    model = wm.train(genes(0, 300), "y", select=count, folds=0).model
    assert model.estimator_.n_features_in_ == count
