import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from sklearn import config_context, get_config, preprocessing
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score

import widemargin as wm
from widemargin import kernels as K


@pytest.fixture
def table(rng):
    count = 120
    y = pd.Series(rng.choice(["keep", "leave"], count), name="outcome")
    X = pd.DataFrame(
        {
            "customer_id": rng.permutation(count) + 5000,
            "spend": np.where(y == "keep", 9000, 3000) + rng.normal(0, 1000, count),
            "plan": rng.choice(["basic", "plus", "pro"], count),
            "autopay": rng.random(count) < 0.5,
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, count), "D"),
        }
    )
    X.loc[3, "spend"] = X.loc[5, "plan"] = np.nan
    return X, y


def notes_for(y):
    return [f"call {i} was {'great' if v == 'keep' else 'awful'} today" for i, v in enumerate(y)]


def test_the_encoding_is_what_one_would_write_by_hand(table):
    X, y = table
    X = X.drop(columns="joined")
    model = wm.TableModel().fit(X, y)
    spend = X["spend"].fillna(X["spend"].median())
    expected = {
        "spend": (spend - spend.mean()) / spend.std(ddof=0),
        "spend is missing": X["spend"].isna(),
        **{f"plan={plan}": X["plan"] == plan for plan in ("basic", "plus", "pro")},
        "plan is missing": X["plan"].isna(),
        "autopay": X["autopay"],
    }
    assert model.get_feature_names_out().tolist() == list(expected)
    rows = pd.DataFrame(expected).to_numpy(float)
    np.testing.assert_allclose(model.encode(X), rows, atol=1e-12)
    by_hand = wm.SVC().fit(rows, y).decision_function(rows)
    np.testing.assert_allclose(model.decision_function(X), by_hand, atol=1e-6)
    assert model.columns_["customer_id"] == "drop"
    assert is_classifier(model)
    assert model.certificate_.converged


@pytest.mark.parametrize(
    ("scale", "transformer"),
    [
        ("standard", preprocessing.StandardScaler()),
        ("range", preprocessing.MinMaxScaler((-1, 1))),
        ("unit", preprocessing.Normalizer()),
        ("none", preprocessing.FunctionTransformer()),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_scaling_matches_scikit_learn(rng, scale, transformer, container):
    X, new = rng.normal(5, 3, (2, 30, 4))
    model = wm.TableModel(wm.SVC(), scale=scale).fit(container(X), X[:, 0] > 5)
    np.testing.assert_allclose(model.encode(container(new)), transformer.fit(X).transform(new))


def test_sparse_rows_stay_sparse_and_cost_nothing_for_empty_columns(rng):
    X = sparse.random(60, 40, density=0.2, random_state=0, format="csr")
    y = rng.random(60) < 0.5
    rows = wm.TableModel(wm.SVC()).fit(X, y).encode(X)
    np.testing.assert_allclose(rows.toarray(), preprocessing.maxabs_scale(X).toarray())
    wide = sparse.csr_matrix((X.data, X.indices * 50_000_000, X.indptr), shape=(60, 2**31 - 2))
    assert (wm.TableModel(wm.SVC()).fit(wide, y).encode(wide) != rows).nnz == 0


def test_columns_match_by_name(table):
    X, y = table
    model = wm.TableModel().fit(X, y)
    scores = model.decision_function(X)
    other = X.iloc[:, ::-1].drop(columns="customer_id").rename(columns=str.upper).assign(new=1)
    np.testing.assert_array_equal(model.decision_function(other), scores)
    np.testing.assert_allclose(model.decision_function(X.astype("str")), scores)
    np.testing.assert_array_equal(model.decision_function(polars.from_pandas(X)), scores)
    with pytest.raises(ValueError, match="needs the column 'plan'"):
        model.predict(X.drop(columns="plan"))


def test_new_categories_and_empty_cells_get_a_prediction(table):
    X, y = table
    model = wm.TableModel().fit(X, y)
    new = pd.DataFrame({"spend": [9500, None], "plan": ["gold", " PRO "], "autopay": None})
    rows = pd.DataFrame(
        model.encode(new.assign(joined=None)), columns=model.get_feature_names_out()
    )
    assert rows.filter(like="plan").to_numpy().tolist() == [[0, 0, 0, 0], [0, 0, 1, 0]]
    assert model.predict(new.assign(joined=None))[0] == "keep"


def test_a_category_is_the_same_as_text_and_as_a_number():
    X = pd.DataFrame({"grade": ["01", "2", "x"] * 4})
    model = wm.TableModel().fit(X, [0, 1, 1] * 4)
    assert model.predict(pd.DataFrame({"grade": [1.0, 2.0]})).tolist() == [0, 1]


def test_the_order_of_day_and_month_is_remembered():
    days = [f"{day:02}/{month:02}/2024" for month in (1, 12) for day in range(1, 29)]
    model = wm.TableModel().fit(pd.DataFrame({"day": days}), [0] * 28 + [1] * 28)
    assert model.predict(pd.DataFrame({"day": ["12/01/2024", "01/12/2024"]})).tolist() == [0, 1]


def test_a_regression_target_is_scaled(rng):
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    y = np.sin(X["a"]) + X["b"]
    small, large = wm.TableModel().fit(X, y), wm.TableModel().fit(X, y * 1e6 + 1e9)
    np.testing.assert_allclose((large.predict(X) - 1e9) / 1e6, small.predict(X), atol=1e-4)
    assert is_regressor(large)
    assert small.score(X, y) > 0.9


def test_text_is_tf_idf_for_a_linear_machine(table):
    y = table[1]
    model = wm.TableModel().fit(notes_for(y), y)
    expected = TfidfVectorizer(sublinear_tf=True).fit(notes_for(y))
    new = ["What an AWFUL, awful day", "great"]
    np.testing.assert_allclose(model.encode(new).toarray(), expected.transform(new).toarray())
    assert isinstance(model.estimator_, wm.LinearSVC)
    assert model.predict(new).tolist() == ["leave", "keep"]


def test_on_columns_speaks_of_the_tables_own_columns(table):
    X, y = table
    kernel = K.OnColumns(K.RBF(0.5), "spend") + K.OnColumns(K.Linear(), [2])
    model = wm.TableModel(wm.SVC(kernel=kernel)).fit(X, y)
    rows = pd.DataFrame(model.encode(X), columns=model.get_feature_names_out())
    expected = K.RBF(0.5)(rows.filter(like="spend")) + K.Linear()(rows.filter(like="plan"))
    np.testing.assert_allclose(model.estimator_.kernel(rows.to_numpy()), expected)
    assert kernel.k1.columns == "spend"


def test_a_string_kernel_is_summed_over_sequence_columns(rng):
    left, right = ([("".join(r)) for r in rng.choice(list("ACGT"), (40, 12))] for _ in range(2))
    X, y = pd.DataFrame({"left": left, "right": right}), ["AC" in s for s in left]
    model = wm.TableModel(wm.SVC(kernel=K.Spectrum(2))).fit(X, y)
    gram = K.Spectrum(2)(left) + K.Spectrum(2)(right)
    expected = wm.SVC(kernel="precomputed").fit(gram, y).decision_function(gram)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-6)
    with pytest.raises(ValueError, match="need a string kernel"):
        wm.TableModel(wm.SVC()).fit(X, y)


@pytest.mark.parametrize("kind", ["classes", "text", "regression", "outliers", "sparse"])
def test_saving_changes_nothing(table, tmp_path, kind):
    X, y = table
    X = X.assign(note=notes_for(y)) if kind == "text" else X
    y = {"regression": X["customer_id"] * 0.1, "outliers": None}.get(kind, y)
    X = sparse.random(120, 9, density=0.3, random_state=0) if kind == "sparse" else X
    model = wm.TableModel().fit(X, y)
    wm.save(model, tmp_path / "m.wm")
    method = "predict" if kind == "regression" else "decision_function"
    for copy in (wm.load(tmp_path / "m.wm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(getattr(copy, method)(X), getattr(model, method)(X))
        assert copy.columns_ == model.columns_


def test_bad_input_leaves_the_earlier_fit_whole(table):
    X, y = table
    model = wm.TableModel().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=r"row 7, column 'outcome'.*needs a target"):
        model.fit(X[["spend"]], y.mask(y.index == 7))
    np.testing.assert_array_equal(model.decision_function(X), before)
    with pytest.raises(ValueError, match="no column 'spent'"):
        clone(model).set_params(columns={"spent": "drop"}).fit(X, y)


@pytest.mark.parametrize(("name", "target"), [("penguins", "species"), ("penguins-raw", "Species")])
def test_penguins_as_pandas_reads_them(data_dir, name, target):
    X = pd.read_csv(data_dir / "tables" / f"{name}.csv").sample(frac=1, random_state=0)
    y = X.pop(target)
    assert cross_val_score(wm.TableModel(wm.SVC()), X, y).mean() >= 0.97


@pytest.mark.skipif(
    "sparse_interface" not in get_config(), reason="The setting is new in scikit-learn 1.9."
)
def test_sparse_rows_follow_scikit_learns_sparse_interface(table, tmp_path):
    (tmp_path / "rows").write_text("1 1:2\n")
    model = wm.TableModel().fit(notes_for(table[1]), table[1])
    with config_context(sparse_interface="sparray"):
        assert isinstance(model.encode(["great"]), sparse.sparray)
        assert isinstance(wm.io.read_libsvm(tmp_path / "rows")[0], sparse.sparray)
    assert isinstance(model.encode(["great"]), sparse.spmatrix)


def test_a_warning_points_at_the_users_own_line():
    X = pd.DataFrame({"colour": ["red", "blue"] * 10 + ["RED"]})
    with pytest.warns(UserWarning, match="count as one value") as caught:
        wm.train(X.assign(y=X["colour"] == "blue"), folds=0)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_curly_apostrophe_makes_no_category_of_its_own():
    curly = "O\N{RIGHT SINGLE QUOTATION MARK}Neil"
    plain = pd.DataFrame({"name": ["O'Neil", "Lee"] * 6})
    mixed = pd.DataFrame({"name": [curly, *plain["name"][1:]]})
    for training in (plain, mixed):
        model = wm.TableModel(wm.SVC()).fit(training, [0, 1] * 6)
        assert model.encode(mixed).tolist() == [[0, 1], [1, 0]] * 6


def test_too_many_targets_are_refused_before_the_task_is_guessed(rng):
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        wm.TableModel().fit(rng.normal(size=(40, 2)), np.arange(12).repeat(6))
