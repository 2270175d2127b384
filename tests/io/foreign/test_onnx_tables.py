"""ONNX Runtime, on raw rows, against the model that was exported."""

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from tests.fixtures.onnx import assert_same, exported
from tests.fixtures.tables import customers, with_odd_cells
from widemargin import kernels as K

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("stays", {}),
        ("stays", {"scale": "rank", "learn_widths": True, "kernel": "exponential"}),
        ("stays", {"kernel": "laplacian", "cost": {("go", "stay"): 4}, "probability": True}),
        ("stays", {"kernel": "chi2", "scale": "rank", "threshold": "f1"}),
        ("tier", {"kernel": "intersection", "probability": True}),
        ("tier", {"kernel": "tanimoto", "multi_class": "ovr", "select": 3}),
        ("tier", {"machine": "low-rank", "rank": 40, "scale": "unit"}),
        ("value", {"interval": 0.8, "scale": "range", "missing": ["40", "basic"]}),
        ("value", {"machine": "linear"}),
    ],
    ids=str,
)
def test_raw_rows_give_the_same_results(target, options, tmp_path):
    X, targets = customers(300)
    model = wm.train(X.assign(y=targets[target]), "y", tune=False, **options).model
    assert_same(model, with_odd_cells(customers(200, 1)[0]), tmp_path / "m.onnx")


def test_numbers_alone_are_one_input(tmp_path, rng):
    X = pd.DataFrame(rng.lognormal(size=(1500, 3)), columns=list("abc")).assign(d=[0, 1, 1] * 500)
    kernel = K.Normalized(K.OnColumns(K.Intersection(), ["a", "b"]) + K.OnColumns(K.RBF(), "c"))
    model = wm.TableModel(wm.SVR(kernel=kernel), scale="rank").fit(X, X.a - X.c)
    assert_same(model, X * rng.uniform(0.1, 3, X.shape), tmp_path / "m.onnx")
    inputs = onnxruntime.InferenceSession(tmp_path / "m.onnx").get_inputs()
    assert [each.name for each in inputs] == ["X"]


def test_dates_are_read_or_the_run_fails(tmp_path, rng):
    days = pd.Timestamp("1890-01-01") + pd.to_timedelta(rng.integers(0, 80_000, 400), "D")
    X = pd.DataFrame({"day": days.strftime("%Y-%m-%d"), "x": rng.normal(size=400)})
    X.loc[::9, "day"] = None
    model = wm.TableModel(wm.SVR()).fit(X, days.day_of_week + X.x)
    edges = pd.DataFrame({"day": ["2000-02-29", "1900-03-01", "2023-12-31", "NA"], "x": 0.0})
    assert_same(model, pd.concat([X, edges]), tmp_path / "m.onnx")
    with pytest.raises(Exception, match="Column 'day' takes dates such as"):
        exported(model, X.assign(day="31/01/2024"), tmp_path / "m.onnx")


def test_a_value_outside_the_kernels_domain_fails_the_run(tmp_path, rng):
    X = pd.DataFrame(rng.random((50, 2)))
    model = wm.SVC(kernel="chi2").fit(X.to_numpy(), X[0] > 0.5)
    with pytest.raises(Exception, match="takes no negative values"):
        exported(model, X - 0.5, tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "cells",
    [
        [f"what a {word} day it was, number {i}" for i, word in enumerate(["fine", "bad"] * 20)],
        pd.date_range("2024-01-01", periods=40, freq="7h"),
    ],
    ids=["text", "times"],
)
def test_other_columns_are_refused_by_name(cells, tmp_path):
    model = wm.TableModel().fit(pd.DataFrame({"odd": cells}), [0, 1] * 20)
    with pytest.raises(ValueError, match="cannot hold the column 'odd'"):
        wm.io.write_onnx(model, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_several_targets_have_outputs_of_their_own(tmp_path):
    X, targets = customers(200)
    model = wm.TableModel(wm.MultiTarget(wm.SVR())).fit(X, targets[["value", "tier"]])
    found = exported(model, X, tmp_path / "m.onnx")
    both = np.column_stack([found["prediction_value"], found["prediction_tier"]])
    np.testing.assert_allclose(both, model.predict(X), atol=1e-8)


def test_float32_is_close(tmp_path):
    X, targets = customers(300)
    model = wm.TableModel(wm.SVC(kernel="exponential"), scale="rank").fit(X, targets.stays)
    found = exported(model, X, tmp_path / "m.onnx", precision="float32")
    np.testing.assert_allclose(found["scores"], model.decision_function(X), atol=1e-4)
