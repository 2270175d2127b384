"""Linear, low-rank and table models whose rows stay on the workers, against one machine."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, make_classification

import widemargin as wm
from tests.fixtures.tables import customers
from widemargin import cluster
from widemargin.cluster import tables
from widemargin.io.data import pieces
from widemargin.workflow import on_workers


def assert_same_optimum(found, expected):
    assert found.certificate_.converged
    for own, other in zip(found.certificate_, expected.certificate_, strict=True):
        assert own.primal == pytest.approx(other.primal, rel=2e-6)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 64_000)
    monkeypatch.setattr(on_workers, "SMALL_FILE", 0)
    for module in (on_workers, tables):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 400)


@pytest.fixture
def table():
    """One row has a category of its own, and another the only empty age."""
    X, targets = customers(3000)
    X = X.assign(spend=X.spend.fillna(0), weight=np.arange(3000) % 3)
    X.loc[2500, "plan"] = "rare"
    return X, targets


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (wm.LinearSVC(tol=1e-6, class_weight="balanced"), 3),
        (wm.LinearSVC(tol=1e-6, loss="hinge", penalize_intercept=False), 2),
        (wm.LinearSVR(tol=1e-6, loss="squared_epsilon_insensitive", fit_intercept=False), 3),
        (wm.LowRankSVC(tol=1e-6, rank=40, random_state=0), 2),
        (wm.LowRankSVC(tol=1e-6, rank=40, random_state=0, cache_size=0.01, kernel="laplacian"), 2),
        (wm.LowRankSVR(tol=1e-6, rank=30, random_state=0), 3),
    ],
    ids=repr,
)
def test_estimators_reach_one_machines_objective(model, n_classes, servers, rng):
    X, y = make_classification(2500, 8, n_informative=5, n_classes=n_classes, random_state=0)
    weights = rng.integers(0, 3, len(y)) * (np.arange(len(y)) >= 900)
    with cluster.connect(servers.client):
        found = clone(model).fit(da.from_array(X, (900, 4)), da.from_array(y, 900), weights)
    assert_same_optimum(found, expected := clone(model).fit(X, y, weights))
    assert np.mean(np.isclose(found.predict(X), expected.predict(X), atol=0.02)) > 0.99


def test_wide_sparse_rows(servers):
    X = sparse.random(1200, 4000, 0.005, "csr", random_state=0)
    y, model = X[:, :2000].sum(axis=1).A1 > 5, wm.LinearSVC(tol=1e-6)
    with cluster.connect(servers.client):
        found = clone(model).fit(da.from_array(X, (600, -1), asarray=False), y)
    assert_same_optimum(found, model.fit(X, y))


def test_a_killed_worker_loses_nothing(servers):
    X, y = make_classification(3000, 8, random_state=0)

    def kill(progress):
        if progress.n_iter == 3:
            servers.kill_worker()

    model = wm.LowRankSVC(tol=1e-6, rank=30, loss="hinge", random_state=0)
    try:
        with cluster.connect(servers.client):
            found = clone(model).set_params(callback=kill).fit(da.from_array(X, (750, -1)), y)
        assert len(servers.workers) == 1
    finally:
        servers.ensure_workers(2)
    assert_same_optimum(found, model.fit(X, y))


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("parts", "stays", {"machine": "linear", "weights": "weight"}),
        ("t.csv", "value", {"machine": "low-rank", "rank": 30, "scale": "range"}),
        ("t.jsonl", "tier", {"machine": "linear", "drop": "zip"}),
        ("t.parquet", "stays", {}),
    ],
)
def test_train_gives_one_machines_model(
    name, target, options, table, servers, small_pieces, tmp_path
):
    X, targets = table
    whole, path = X.assign(y=targets[target]), tmp_path / name
    whole.loc[[5, 2000], "y"] = None
    {
        "parts": lambda: dd.from_pandas(whole, npartitions=11).to_parquet(path),
        "t.csv": lambda: path.write_text(
            "Title\n\n" + whole.to_csv(sep=";", decimal=",", index=False)
        ),
        "t.jsonl": lambda: whole.to_json(path, orient="records", lines=True),
        "t.parquet": lambda: whole.to_parquet(path, row_group_size=500),
    }[name]()
    options |= {"tune": False, "tuning_rows": 100, "tol": 1e-6}
    result = wm.train(path, "y", scheduler=servers.address, **options)
    expected = wm.train(path, "y", **options).model
    assert f"The workers read {path}: 3,000 rows" in "".join(result.notes)
    assert len(result.predictions) < 500
    assert "plan=rare" in result.model.get_feature_names_out()
    np.testing.assert_allclose(result.model.encode(X), expected.encode(X), atol=1e-9)
    assert_same_optimum(result.model, expected)


def test_libsvm_text(servers, small_pieces, tmp_path):
    X = sparse.random(3000, 300, 0.02, "csr", random_state=0)
    dump_svmlight_file(X, X.sum(axis=1).A1 > 3, str(path := tmp_path / "t"), zero_based=False)
    options = {"machine": "linear", "folds": 0, "tuning_rows": 100, "tol": 1e-6}
    result = wm.train(path, scheduler=servers.address, **options)
    assert "The workers read" in result.notes[0]
    assert_same_optimum(result.model, wm.train(path, **options).model)


def test_dask_frames_with_a_rare_class_and_a_rare_empty_cell(table, servers, small_pieces):
    X, y = table[0], table[1].stays.copy()
    y[1234], X.loc[77, "age"] = "odd", np.nan
    lazy = dd.from_pandas(X.assign(y=y), npartitions=4)
    with cluster.connect(servers.client):
        direct = wm.TableModel(wm.LinearSVC()).fit(lazy.drop(columns="y"), lazy.y)
        tuned = wm.train(lazy, "y", machine="linear", tuning_rows=100).model
    for model in (direct, tuned):
        assert model.classes_.tolist() == ["go", "odd", "stay"]
        assert "age is missing" in model.get_feature_names_out()
        assert model.score(X, y) > 0.85


def test_options_that_need_every_row_say_so(table, servers, small_pieces, tmp_path):
    table[0].assign(y=table[1].stays).to_csv(path := tmp_path / "t.csv", index=False)
    options = {"machine": "linear", "tune": False, "predictions": tmp_path / "p.csv"}
    result = wm.train(path, "y", scheduler=servers.address, **options)
    assert "as `predictions` needs them there" in result.notes[0]
    assert len(pd.read_csv(tmp_path / "p.csv")) == 3000


def test_a_bad_cell_on_a_worker_is_named_by_its_line(table, servers, small_pieces, tmp_path):
    whole = table[0].assign(y=table[1].stays).astype({"spend": object})
    whole.loc[2800, "spend"] = "much"
    whole.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match=r"t.csv, line 2802, column 'spend': 'much'"):
        wm.train(path, "y", scheduler=servers.address, tuning_rows=100)


def test_a_dask_frame_needs_no_cluster(table, small_pieces):
    whole = table[0].assign(y=table[1].stays)
    options = {"machine": "linear", "folds": 0, "tuning_rows": 100, "tol": 1e-6}
    found = wm.train(dd.from_pandas(whole, npartitions=3), "y", **options)
    assert "The workers read the table" in found.notes[0]
    assert_same_optimum(found.model, wm.train(whole, "y", **options).model)
