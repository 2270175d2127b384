"""What scripts rely on: JSON, standard input and other formats of output."""

import io
import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import widemargin as wm

RELEASED = sorted((Path(__file__).parents[1] / "release" / "format-1").glob("*.wm"))


def parsed(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture
def give(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_train_evaluate_and_info_print_one_object(run, fruit):
    printed = run("train", "fruit.csv", "-t", "fruit", "-o", "m.wm", "--probability", "--json")
    trained, info = parsed(printed.out), parsed(run("info", "m.wm", "--json").out)
    assert "Certificate: converged" in printed.err
    assert trained["scores"]["accuracy"] > 0.9
    assert trained["model"] == "m.wm"
    assert any("identifier" in line for line in trained["notes"])
    assert info == {name: trained[name] for name in info}
    assert info["version"] == wm.__version__
    assert info["inputs"][-1] == {
        "name": "farm",
        "kind": "category",
        "categories": ["north", "south"],
    }
    assert info["outputs"] == run("predict", "m.wm", "fruit.csv").out.split()[0].split(",")
    assert info["certificate"]["duality_gap"] == wm.load("m.wm").certificate_.duality_gap
    evaluated = parsed(run("evaluate", "m.wm", "fruit.csv", "--json").out)
    assert evaluated["scores"] == wm.evaluate("m.wm", "fruit.csv")
    assert (evaluated["rows"], evaluated["table"]["pear"]["rows"]) == (60, 20)
    assert "farm   category  'north', 'south'" in run("info", "m.wm").out


def test_an_error_prints_no_json(run, fruit):
    assert not run("train", "fruit.csv", "-t", "absent", "-o", "m.wm", "--json", status=1).out


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_info_of_released_models(run, path):
    info = parsed(run("info", path, "--json").out)
    assert (info["version"], info["format"]) == ("0.1.0", 1)
    assert f"Model: {info['machine']}(" in run("info", path).out


def test_standard_input(run, fruit, give):
    give(fruit.to_csv(index=False).encode())
    assert "Read standard input: 60 rows" in run("train", "-", "-t", "fruit", "-o", "m.wm").out
    expected = run("predict", "m.wm", "fruit.csv").out
    for data in fruit.to_json(orient="records", lines=True).encode(), fruit.to_parquet():
        give(data)
        assert run("predict", "m.wm", "-").out == expected
    give(b"mass,width,farm\nheavy,2,north\n")
    assert "standard input, line 2, column 'mass'" in run("predict", "m.wm", "-", status=1).err


def test_parquet_and_json_lines_hold_what_csv_does(run, fruit):
    fruit.assign(tag=['=1+1,"é"', None] * 30).to_csv("tagged.csv")
    run("train", "fruit.csv", "-t", "fruit", "-o", "m.wm", "--folds", 0, "--probability")
    for name in ("p.csv", "p.parquet", "p.jsonl"):
        run("predict", "m.wm", "tagged.csv", "--keep", "tag", "-o", name)
    rows = [parsed(line) for line in Path("p.jsonl").read_text("utf-8").splitlines()]
    assert [row["tag"] for row in rows[:2]] == ['=1+1,"é"', None]
    pd.testing.assert_frame_equal(
        pd.DataFrame(rows), pd.read_parquet("p.parquet"), check_dtype=False
    )
    written = pd.read_csv("p.csv", engine="pyarrow")  # It reads every digit.
    assert written.pop("tag")[0] == '\'=1+1,"é"'
    assert written.to_dict("records") == pd.DataFrame(rows).drop(columns="tag").to_dict("records")
