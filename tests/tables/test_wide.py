"""A wide table's columns are taken all at once. That gives what taking each alone does."""

import warnings

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from widemargin.io.data import table_file
from widemargin.tables.columns import Number
from widemargin.tables.kinds import column_kinds, infer_kind
from widemargin.tables.plain_numbers import encode_columns

CELLS = [
    lambda rng, n: rng.normal(size=n).round(4).astype(str),
    lambda rng, n: np.char.mod("%.3f", rng.uniform(1, 900, n)),
    lambda rng, n: np.char.mod("%.2e", rng.normal(size=n)),
    lambda rng, n: rng.integers(-5, 10**6, n).astype(str),
    lambda rng, n: rng.choice(["1.5", "", "NA", "2", "-0.0", "0.0"], n),
    lambda rng, n: rng.choice(["3.1", "3.10", "4"], n),
    lambda rng, n: rng.choice(["007", "12", "9"], n),
    lambda rng, n: rng.choice(["+1", ".5", "inf", "1e400", "5.", "-"], n),
    lambda rng, n: rng.choice(["red", "1", ""], n),
    lambda rng, n: rng.choice(["1,234", "12"], n),
    lambda rng, n: rng.choice(["1 234.5", "12345678901234567", "9e15", "9e17"], n),
    lambda rng, n: np.full(n, ""),
]


def outcome(path, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return wm.io.read_table(path, **options), sorted(str(each.message) for each in caught)
        except ValueError as error:
            return pd.DataFrame(), str(error)


@pytest.mark.parametrize("seed", range(150))
def test_reading(tmp_path, monkeypatch, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "t.csv"
    kinds = rng.choice(CELLS, rng.integers(2, 6))
    table = pd.DataFrame({f"c{i}": kind(rng, 30) for i, kind in enumerate(kinds)}).assign(last="x")
    if rng.random() < 0.4:
        table = table.map(lambda cell: cell.translate(str.maketrans(".,", ",.")))
    table.to_csv(path, sep=rng.choice(list(",;\t")), index=False)
    options = {"decimal": rng.choice([None, None, ".", ","]), "missing": ["2"] * (seed % 2)}
    options |= {"columns": {"c0": "category"} if seed % 3 == 0 else None, "header": True}
    alone = outcome(path, **options)
    monkeypatch.setattr(table_file, "_WIDE", 0)
    together = outcome(path, **options)
    assert together[1] == alone[1]
    pd.testing.assert_frame_equal(together[0], alone[0], check_exact=True)


def test_labels_and_kept_columns_stay_as_written(run, rng):
    table = pd.DataFrame(rng.normal(size=(30, 120)).round(2)).add_prefix("g")
    table.assign(tag="1.50", y=["0.10", "0.25"] * 15).to_csv("t.csv", index=False)
    run("train", "t.csv", "-o", "m.wm", "--folds", 0)
    assert run("predict", "m.wm", "t.csv", "--keep", "tag").out.splitlines()[1] == "1.50,0.10"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n", [1, 10, 40, 150])
def test_kinds_and_encoding(rng, n):
    makers = [
        lambda: rng.normal(size=n),
        lambda: rng.permutation(n),
        lambda: np.arange(n) * 7 + 10_000,
        lambda: np.arange(n) // 2,
        lambda: rng.permutation(n) + 5000,
        lambda: rng.integers(41_000, 45_000, n),
        lambda: rng.integers(0, 10**6, n),
        lambda: np.ones(n),
        lambda: np.full(n, np.nan),
    ]
    for first in range(len(makers)):
        names = ["id", "sample", "gene", "start date", "year", "a", "b", "c", "d"]
        frame = pd.DataFrame({name: makers[first - i]() for i, name in enumerate(names)})
        for table in frame, frame.mask(rng.random(frame.shape) < 0.1):
            table = table.assign(kept=np.nan)
            found = column_kinds(table, {"kept": "number"})
            assert [found[name] for name in names] == [infer_kind(table[name]) for name in names]
            together, alone = ([Number(name) for name in table] for _ in range(2))
            for part, column in zip(encode_columns(together, table, True), alone, strict=True):
                np.testing.assert_equal(tuple(part), tuple(column.learn(table[column.name])))
            assert together == alone
