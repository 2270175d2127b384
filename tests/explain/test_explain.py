import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import _safe_indexing

import widemargin as wm
from widemargin import explain
from widemargin.explain.user_rows import are_training
from widemargin.fitted.model import FittedModel


def shapley(value, count):
    """The definition: a weighted sum over every coalition."""
    shares = np.zeros(count)
    for member in itertools.product([False, True], repeat=count):
        size, worth = sum(member), value(np.array(member))
        for player, plays in enumerate(member):
            weight = 1 / (count * math.comb(count - 1, size - plays))
            shares[player] += weight * worth * (1 if plays else -1)
    return shares


def by_definition(score, row, background):
    """The columns that do not play take every combination of their background values."""

    def value(plays):
        cells = [[row[j]] if plays[j] else background[:, j] for j in range(len(row))]
        return score(np.array(list(itertools.product(*cells)))).mean()

    return shapley(value, len(row))


def test_parts_add_up_to_the_models_own_score(each):
    model, X, _ = each
    rows = _safe_indexing(X, [0, 1, 2])
    found = explain.predictions(model, rows, background=X)
    scores = [one.score for one in found]
    assert [one.prediction for one in found] == pytest.approx(model.predict(rows).tolist())
    if len(getattr(model, "classes_", ())) <= 2:
        assert scores == pytest.approx(getattr(model, "decision_function", model.predict)(rows))
    for one in found:
        assert one.baseline + one.contributions.sum() == pytest.approx(one.score, abs=1e-8)
        if FittedModel(model).machine is not None:
            total = one.support_vectors(None)["contribution"].sum()
            assert one.intercept + total == pytest.approx(one.score, abs=1e-8)


@pytest.mark.parametrize(("kernel", "error"), [("rbf", 1e-10), ("linear", 1e-10), ("poly", 0.05)])
def test_contributions_are_shapley_values(rng, kernel, error):
    X = rng.normal(size=(80, 4))
    model = wm.SVC(kernel=kernel, coef0=1).fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 0)
    found = explain.predictions(model, X[[9]], background=X[:5])[0].contributions.sort_index()
    expected = by_definition(model.decision_function, X[9], X[:5])
    assert found.to_numpy() == pytest.approx(expected, abs=error * np.abs(expected).sum())


def test_a_category_is_one_player(fitted):
    X, y = fitted("table")[1:]
    X = X[["width", "farm"]]
    model = wm.TableModel().fit(X, y == "pear")

    def score(cells):
        return model.decision_function(pd.DataFrame(cells, columns=X.columns))

    found = explain.predictions(model, X[7:8], background=X[:6])[0].contributions
    expected = by_definition(score, X.to_numpy()[7], X.to_numpy()[:6])
    assert found[X.columns].to_numpy() == pytest.approx(expected)


def test_sparse_features_are_compared_with_their_absence(rng):
    X = rng.normal(size=(60, 5)) * (rng.random((60, 5)) < 0.7)
    model = wm.SVR().fit(sparse.csr_matrix(X), X[:, 0] * X[:, 1])
    found = explain.predictions(model, sparse.csr_matrix(X[:1]))[0].contributions
    expected = by_definition(model.predict, X[0], np.zeros((1, 5)))
    found = found.reindex([f"x{i}" for i in range(5)], fill_value=0)
    assert found.to_numpy() == pytest.approx(expected)


def test_wide_rows_add_up_though_the_integral_is_cut_short(rng):
    X = rng.normal(size=(60, 300))
    one = explain.predictions(wm.SVC(gamma=0.02).fit(X, X[:, 0] > 0), X[:1])[0]
    assert one.baseline + one.contributions.sum() == pytest.approx(one.score, abs=1e-9)


def test_a_class_of_pairs_scores_its_mean_margin(fitted):
    X, y = fitted("poly")[1:]
    model = wm.SVC(decision_function_shape="ovo").fit(X, y)
    pairs = model.decision_function(X[:1])[0]  # 0 against 1, 0 against 2, 1 against 2.
    one = explain.predictions(model, X[:1], label=1)[0]
    assert one.score == pytest.approx((pairs[2] - pairs[0]) / 2)
    assert explain.margins(model, X[:1], [1]) == pytest.approx([min(pairs[2], -pairs[0])])


@pytest.mark.parametrize("name", ["ovr", "linear", "low rank"])
def test_a_class_against_the_rest_has_its_own_score(fitted, name):
    model, X, _ = fitted(name)
    one = explain.predictions(model, X[:1], label=2)[0]
    assert one.score == pytest.approx(model.decision_function(X[:1])[0, 2])


def test_support_vectors_are_training_rows(fitted):
    model, X, y = fitted("pipeline")
    table = explain.predictions(model, X[:1])[0].support_vectors(4)
    scaled = model[0].transform(X)
    distances = np.square(scaled[table.index] - scaled[0]).sum(axis=1)
    assert table["similarity"].to_numpy() == pytest.approx(np.exp(-distances / 3))
    assert table["label"].tolist() == y[table.index].tolist()
    assert table["contribution"].abs().is_monotonic_decreasing


def test_support_vectors_are_described_in_the_users_terms(fitted):
    model, X, _ = fitted("table")
    for row, text in explain.predictions(model, X[:1])[0].support_vectors(None)["sample"].items():
        mass, width, farm, ripe, picked = X.iloc[row]
        mass, ripe = "missing" if np.isnan(mass) else f"{mass:.4g}", "yes" if ripe else "no"
        assert (
            text == f"mass={mass}, width={width:.4g}, farm={farm}, ripe={ripe}, picked={picked:%F}"
        )


@pytest.mark.parametrize("machine", [wm.SVR(), wm.LinearSVR(), wm.SVR(kernel="poly", coef0=1)])
def test_importance_finds_the_columns_that_matter(rng, machine):
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["noise", "strong", "weak"])
    model = wm.TableModel(machine).fit(X, 3 * X["strong"] + X["weak"])
    sizes = explain.importance(model, X, max_rows=30)
    assert sizes.index.tolist() == ["strong", "weak", "noise"]
    assert sizes["strong"] == pytest.approx(3 * X["strong"].abs().mean(), rel=0.35)


@pytest.mark.parametrize("name", ["text", "text rbf", "vectoriser"])
def test_top_words(fitted, name):
    words = explain.top_words(fitted(name)[0], top=1)
    assert words[["towards", "word"]].to_numpy().tolist() == [["good", "superb"], ["bad", "awful"]]


def test_words_add_up_to_their_column(fitted):
    model, X, _ = fitted("text rbf")
    one = explain.predictions(model, X[:1])[0]
    assert one.words.index[0] == ("review", "awful")
    assert one.words.sum() == pytest.approx(one.contributions["review"])


def test_top_words_of_sequences_are_kmers(fitted):
    words = explain.top_words(fitted("dna classes")[0], top=1).set_index("towards")["word"]
    assert words[1] in "TGACTCA"
    assert words[2] in "GGGCGGG"


def test_labels_learned_by_heart_are_still_found():
    X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    X, wrong = pd.DataFrame(X, index=np.arange(150) * 2), [5, 50, 99]
    y[wrong] = (y[wrong] + 1) % 3
    model = wm.TableModel(wm.SVC(C=1e5, gamma=30)).fit(X, y)
    assert explain.mislabeled(model, X, y, cv=None).empty
    assert set(X.index[wrong]) <= set(explain.mislabeled(model, X, y).index)
    assert set(explain.mislabeled(wm.SVC().fit(X, y), X, y).index) == set(X.index[wrong])


def test_a_wrong_number_is_found_in_its_own_units(rng):
    X = rng.uniform(-1, 1, (120, 1))
    y = 1000 * X[:, 0] + rng.normal(0, 20, 120) + 800 * (np.arange(120) == 17)
    found = explain.mislabeled(wm.TableModel().fit(X, y), X, y)
    assert found.index[0] == 17
    assert found["margin"].iloc[0] == pytest.approx(800, abs=150)


def test_every_machine_can_be_refitted_to_judge_labels(each):
    model, X, y = each
    if y is None:
        with pytest.raises(TypeError, match="no labels"):
            explain.mislabeled(model, X, y)
        return
    found = explain.mislabeled(model, X, y, cv=2)
    assert len(found) < 30
    assert (found["label"] != found["prediction"]).all()


def test_training_rows_are_recognised(fitted, rng):
    model, X, _ = fitted("rbf")
    assert are_training(FittedModel(model), X) is True
    assert are_training(FittedModel(model), rng.permutation(X)) is None
    assert are_training(FittedModel(model), X + 0.01) is False


def test_mistakes_are_named(fitted):
    model, X, y = fitted("linear")
    with pytest.raises(NotFittedError):
        explain.predictions(wm.SVC(), X)
    with pytest.raises(TypeError, match="LogisticRegression cannot be explained"):
        explain.importance(LogisticRegression().fit(X, y), X)
    with pytest.raises(ValueError, match="one of '0', '1', '2', not 7"):
        explain.predictions(model, X, label=7)
    with pytest.raises(ValueError, match="labels do not match"):
        explain.margins(model, X, y + 10)
    with pytest.raises(ValueError, match="at least two rows"):
        explain.importance(model, X[:1])
    with pytest.raises(TypeError, match="no words"):
        explain.top_words(model)
    with pytest.raises(TypeError, match="no support vectors"):
        explain.predictions(model, X[:1])[0].support_vectors()


def test_a_table_model_in_a_search_in_a_pipeline_still_encodes_its_rows(rng):
    table = pd.DataFrame(rng.normal(size=(60, 2)) * [1, 100], columns=["a", "b"])
    search = wm.SVMSearchCV(wm.TableModel(wm.SVC()), {"estimator__C": [1.0]}, cv=2)
    model = make_pipeline("passthrough", search).fit(table, table["a"] > 0)
    found = [each.score for each in explain.predictions(model, table[:3])]
    np.testing.assert_allclose(found, model.decision_function(table[:3]))


@pytest.mark.parametrize("machine", [wm.LinearSVC(), wm.SVC()], ids=repr)
def test_a_words_weight_is_its_effect_under_learnt_widths(fitted, machine, rng):
    _, X, y = fitted("text rbf")
    X = X[["review"]].assign(noise=rng.normal(size=len(X)))
    model = wm.TableModel(machine, learn_widths=True).fit(X, y)
    assert model.widths_["review"] != pytest.approx(1, abs=0.1)
    word, weight = explain.top_words(model, top=1).loc[0, ["word", "weight"]]
    rows = pd.DataFrame({"review": ["", word], "noise": X["noise"].mean()})
    assert weight == pytest.approx(np.diff(model.decision_function(rows))[0])


def test_scores_and_kmers_follow_the_positive_class(planted):
    X, y = planted(60)
    table = pd.DataFrame({"dna": X, "kind": np.array(["plain", "bound"])[y]})
    options = {"kernel": "GappedKmer(6, 4, 2)", "tune": False, "folds": 0}
    model = wm.train(table, "kind", positive="bound", **options).model
    words = explain.top_words(model, top=1).set_index("towards")["word"]
    assert words["bound"] in "GATTACA"
    one = explain.predictions(model, table[1:2])[0]
    assert one.label == "bound"
    assert one.score == pytest.approx(-model.decision_function(table[1:2])[0])
    assert one.score == pytest.approx(wm.sequences.importance(model, X[1:2])[0].sum())


def test_a_wrong_number_is_found_under_a_quantile(rng):
    X = rng.uniform(-1, 1, (400, 1))
    y = 5 * X[:, 0] + rng.normal(size=400).clip(-2.5, 2.5)
    y[[17, 90]] = 5 * X[[17, 90], 0] + [7, -6]
    model = wm.TableModel(wm.QuantileSVR(quantile=0.95, kernel="linear")).fit(X, y)
    assert explain.mislabeled(model, X, y).index.tolist() == [17, 90]


@pytest.mark.parametrize(
    ("settings", "kernel", "error"),
    [
        ({"scale": "rank", "learn_widths": True}, "rbf", 1e-9),
        ({"scale": "rank"}, "chi2", 0.05),
        ({"select": 2}, "laplacian", 0.05),
    ],
)
def test_contributions_are_of_the_users_columns_whatever_the_scaling(rng, settings, kernel, error):
    X = pd.DataFrame(rng.lognormal(size=(80, 3)), columns=["a", "noise", "b"])
    model = wm.TableModel(wm.SVC(kernel=kernel), **settings).fit(X, X["a"] > X["b"])
    found = explain.predictions(model, X[9:10], background=X[:5])[0].contributions
    expected = by_definition(model.decision_function, X.to_numpy()[9], X.to_numpy()[:5])
    found = found.reindex(X.columns, fill_value=0).to_numpy()
    assert found == pytest.approx(expected, abs=error * np.abs(expected).sum())
