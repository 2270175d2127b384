"""A file that is read in parts gives what it gives when it is read whole."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import widemargin as wm
from tests.fixtures.tables import customers
from widemargin.io import streams
from widemargin.io.data import pieces
from widemargin.io.data.table_file import Dialect
from widemargin.workflow import parts


@pytest.fixture
def cut(monkeypatch):
    def cut():
        monkeypatch.setattr(streams, "_CHUNK", 9000)
        monkeypatch.setattr(parts, "CHUNKING", streams.Chunking(most_rows=200))

    return cut


@pytest.fixture
def table(tmp_path):
    X, targets = customers(2000)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(2000) % 12, "D")
    table = X.assign(day=days.strftime("%Y-%m-%d"), y=targets.value.round(1))
    wm.train(table[:200], "y", folds=0, output=tmp_path / "m.wm")
    return table


def results(run, name, *options):
    return [run(command, "m.wm", name, *options) for command in ("predict", "evaluate")]


def late(table, column, cell):
    table = table.astype({column: object})
    table.loc[1990, column] = cell
    return table


def day_first(table):
    return table.assign(day=pd.to_datetime(table.day).dt.strftime("%d/%m/%Y"))


def thousands(table):
    return table.assign(spend=[f"1.{n % 1000:03}" for n in range(len(table))])


def month_first_at_last(table):
    return late(day_first(table), "day", "01/31/2024")


WRITERS = {
    "plain.csv": lambda t, path: t.to_csv(path, index=False),
    "quoted.csv": lambda t, path: t.to_csv(path, quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "european.csv.gz": lambda t, path: t.to_csv(path, sep=";", decimal=","),
    "tabs.tsv": lambda t, path: late(t, "plan", "two\nlines").to_csv(path, sep="\t"),
    "notes.csv": lambda t, path: t.assign(note='a, "b"\n' * 9).to_csv(path),
    "late-mark.csv": lambda t, path: late(thousands(t), "spend", "1.234,5").to_csv(path),
    "late-day.csv": lambda t, path: late(day_first(t), "day", "31/01/2024").to_csv(path),
    "late-month.csv": lambda t, path: month_first_at_last(t).to_csv(path),
    "late-category.csv": lambda t, path: late(t, "plan", "new").to_csv(path),
    "late-blank.csv": lambda t, path: late(t, "y", None).to_csv(path),
    "units.csv": lambda t, path: t.assign(age=t.age.astype(str) + " y").to_csv(path),
    "t.parquet": lambda t, path: t.to_parquet(path, row_group_size=700),
    "late-key.jsonl": lambda t, path: path.write_text(
        t[:900].drop(columns="spend").to_json(orient="records", lines=True)
        + t[900:].to_json(orient="records", lines=True)
    ),
    "late-string.jsonl": lambda t, path: late(t, "age", "41").to_json(
        path, orient="records", lines=True
    ),
    "joined.csv": lambda t, path: path.write_text(
        "".join(f"Report\n{t[i : i + 400].to_csv()}\nTotal,1,,,,,,2\n" for i in range(0, 2000, 400))
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_parts_give_the_wholes_results_and_notes(name, table, run, cut, tmp_path):
    WRITERS[name](table, tmp_path / name)
    whole = results(run, name)
    cut()
    found = results(run, name)
    expected, predicted = (pd.read_csv(io.StringIO(own[0].out)) for own in (whole, found))
    assert len(predicted) == 2000
    pd.testing.assert_frame_equal(predicted, expected, rtol=1e-12)
    assert found[1].out == whole[1].out
    assert [sorted(own.err.splitlines()) for own in found] == [
        sorted(own.err.splitlines()) for own in whole
    ]


@pytest.mark.parametrize(("early", "later"), [(1, 1.5), (7, "A7"), (None, 2.5)])
def test_a_kept_column_has_one_type(early, later, table, run, cut):
    late(table.assign(id=early), "id", later).to_json("t.jsonl", orient="records", lines=True)
    run("predict", "m.wm", "t.jsonl", "--keep", "id", "-o", "whole.parquet")
    cut()
    run("predict", "m.wm", "t.jsonl", "--keep", "id", "-o", "parts.parquet")
    pd.testing.assert_frame_equal(*map(pd.read_parquet, ("whole.parquet", "parts.parquet")))


def test_libsvm_text_whose_index_0_comes_late(run, cut, rng):
    X, y = rng.normal(size=(900, 4)), np.arange(900) % 3
    wm.save(wm.SVC().fit(X, y), "m.wm")
    X[:-1, 0] = 0
    dump_svmlight_file(X, y, "t", zero_based=True)
    cut()
    found = pd.read_csv(io.StringIO(run("predict", "m.wm", "t").out))
    assert (found.prediction == wm.load("m.wm").predict(X)).all()


@pytest.mark.parametrize("output", [(), ("-o", "out.csv"), ("-o", "out.parquet")])
@pytest.mark.parametrize("cell", ["old", "3 lb", '"open'])
def test_a_bad_row_late_in_the_file_leaves_no_output(output, cell, table, run, cut, tmp_path):
    (tmp_path / "t.csv").write_text(late(table, "age", "@").to_csv(index=False).replace("@", cell))
    (tmp_path / "out.csv").write_text("earlier")
    cut()
    found = run("predict", "m.wm", "t.csv", *output, status=1)
    assert "t.csv, line 1992" in found.err
    assert not found.out
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"m.wm", "t.csv", "out.csv"}


def test_the_size_limit_is_only_for_reading_whole(table, run, cut, monkeypatch):
    table.to_csv("t.csv")
    cut()
    monkeypatch.setattr(streams, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(streams, "machine_bytes", lambda: 200_000)
    assert run("predict", "m.wm", "t.csv").out.count("\n") == 2001
    assert "give --workers or --scheduler" in run("train", "t.csv", "-o", "n.wm", status=1).err


@pytest.mark.parametrize("seed", range(12))
def test_blocks_parts_and_pieces_agree_with_pythons_reader(seed, tmp_path, monkeypatch, cut):
    rng = np.random.default_rng(seed)
    odd = ["", " pad ", 'say "hi"', "a,b", "two\nlines", "é\u00a0", "\ttab", ";"]
    cells = rng.choice(["x", "12", "0.5", "word"], (3000, 4)).astype(object)
    places = rng.integers(0, cells.size, 3 * seed)
    cells.flat[places] = rng.choice(odd, len(places))
    cells[: 100 * seed, 3] = rng.choice(["two\nlines", "x"], 100 * seed)
    settings = {"sep": ",;|"[seed % 3], "lineterminator": ("\n", "\r\n")[seed % 2], "index": False}
    pd.DataFrame(cells, columns=list("abcd")).to_csv(path := tmp_path / "t.csv", **settings)
    with path.open(newline="", encoding="utf-8") as file:
        expected = [[c.strip() for c in row] for row in csv.reader(file, delimiter=settings["sep"])]
    cut()
    whole = wm.io.read_table(path, columns=dict.fromkeys("abcd", "text")).fillna("")
    assert whole.to_numpy().tolist() == expected[1:]
    monkeypatch.setattr(pieces, "PIECE_BYTES", 6400)
    found = [read().cells for read in pieces.pieces_of(path, Dialect(), ["a"])]
    assert len(found) > 3
    assert pd.concat(found).to_numpy().tolist() == expected[1:]
    assert pd.concat(found).index.tolist() == whole.index.tolist()
