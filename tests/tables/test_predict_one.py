import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from tests.fixtures.tables import customers, with_odd_cells


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("stays", {"threshold": "f1"}),
        ("tier", {"probability": True, "scale": "unit"}),
        ("value", {"scale": "rank", "learn_widths": True, "missing": ["40", "basic"]}),
        ("value", {"machine": "linear", "select": 3}),
    ],
    ids=str,
)
def test_it_equals_predict_from_many_threads(target, options):
    X, targets = customers(300)
    model = wm.train(X.assign(y=targets[target]), "y", tune=False, **options).model
    new = with_odd_cells(customers(200, 1)[0])
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.predict_one, new.to_dict("records")))
    expected = model.predict(new).tolist()
    assert found == (pytest.approx(expected, rel=1e-10) if target == "value" else expected)
    assert {type(each) for each in found} <= {str, int, float}


def test_cells_of_any_spelling_text_dates_and_vectors(rng):
    X = pd.DataFrame(
        {
            "mass": [f"{value:.1f} kg" for value in rng.uniform(1, 9, 60)],
            "day": pd.date_range("2024-01-01", periods=60, freq="9D"),
            "note": [
                f"a {word} little note, the {i}th" for i, word in enumerate(["red", "big"] * 30)
            ],
            "v": list(rng.normal(size=(60, 3))),
        }
    )
    for table in (X, X.drop(columns="v")):
        model = wm.TableModel(wm.SVR()).fit(table, rng.normal(size=60))
        found = [model.predict_one(record) for record in table.to_dict("records")]
        np.testing.assert_allclose(found, model.predict(table), atol=1e-12)
    typed = {"mass": 3, "day": "2024-03-01", "note": None, "other": object()}
    written = {"Mass": "3 kg", "day": pd.Timestamp("2024-03-01"), "note": ""}
    assert model.predict_one(typed) == pytest.approx(model.predict_one(written))


def test_mistakes_are_named():
    X, targets = customers(50)
    model, record = wm.TableModel().fit(X, targets.stays), X.iloc[0].to_dict()
    with pytest.raises(ValueError, match="needs the column 'age'"):
        model.predict_one({name: cell for name, cell in record.items() if name != "age"})
    for bad, message in ("old", "not a number"), (np.inf, "infinite"), (10**400, "too large"):
        with pytest.raises(ValueError, match=f"column 'age'.*{message}"):
            model.predict_one(record | {"age": bad})
    with pytest.raises(TypeError, match="takes a dict"):
        model.predict_one(list(record.values()))


def test_the_model_can_still_be_pickled_and_fitted_again():
    X, targets = customers(80)
    model, record = wm.TableModel(wm.SVR()).fit(X, targets.value), X.iloc[0].to_dict()
    first = model.predict_one(record)
    assert pickle.loads(pickle.dumps(model)).predict_one(record) == first
    model.fit(X[["age", "plan"]], targets.value)
    assert model.predict_one(record) == pytest.approx(model.predict(X[:1])[0])
