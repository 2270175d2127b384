"""A column's role is decided before its cells are converted, and typed cells are not parsed."""

import io
import re
import warnings
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars
import pytest

import widemargin as wm
from widemargin.io import read_fasta, read_table

ONCE = ("-o", "m.wm", "--folds", 0)


def written(run, *arguments):
    out = run("predict", "m.wm", *arguments).out
    return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)


def decided_by(values, name="v", repeats=12):
    """A table in which each of ``values`` goes with a class of its own."""
    rows = [
        (value, i % 7, f"c{place}") for i in range(repeats) for place, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=[name, "noise", "y"])


def save_sheet(rows, formats=(), merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for column, number_format in dict(formats).items():
        for cell in book.active[column][1:]:
            cell.number_format = number_format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")


@pytest.mark.parametrize(
    "labels",
    [
        ["250.1", "250.10", "401.9"],
        ["250", "250.0", "250.00", "250.1"],
        ["01", "1", "2"],
        ["12E3", "12000", "7E2"],
        ["9007199254740993", "9007199254740992"],
        ["1,1", "1,10", "2,5"],
    ],
    ids=" ".join,
)
def test_labels_stay_as_written(run, labels):
    table = decided_by(labels).assign(x=lambda t: t.pop("y"))
    table.to_csv("t.csv", index=False)
    run("train", "t.csv", "-t", "v", "--task", "classification", *ONCE)
    assert written(run, "t.csv")["prediction"].tolist() == table["v"].tolist()
    assert "Accuracy: 100.00%" in run("evaluate", "m.wm", "t.csv").out


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "1.0", "2"], [1, 2]),
        (["+1", "1", "-1.00"], [-1, 1]),
        (["1.000000e+00", "1", "0"], [0, 1]),
        (["2.0", "2", "2", "other"], ["2", "other"]),
    ],
)
def test_a_whole_number_is_one_label_however_it_is_spelled(run, labels, classes):
    decided_by(labels).to_csv("t.csv", index=False)
    assert "count as one class" in run("train", "t.csv", "-t", "v", *ONCE).err
    assert wm.load("m.wm").classes_.tolist() == classes
    run("train", "t.csv", "-t", "v", "--column", "v=category", *ONCE)
    assert set(wm.load("m.wm").classes_) == set(labels)


def test_codes_that_a_guess_reads_as_numbers_are_pointed_out(run):
    decided_by(["250.1", "250.10", "401.9", "38.5"]).to_csv("t.csv", index=False)
    for target in "vy":
        err = run("train", "t.csv", "-t", target, *ONCE).err
        assert re.search("'250.1', '250.10' are read as one number.*--column v=category", err)
    assert read_table("t.csv", columns={"v": "category"})["v"].nunique() == 4


def test_na_can_be_a_label(run):
    table = decided_by(["EU", "NA", "AS"])
    table.to_csv("t.csv", index=False)
    assert "If 'NA' is a label" in run("train", "t.csv", "-t", "v", *ONCE).err
    run("train", "t.csv", "-t", "v", "--column", "v=category", *ONCE)
    assert "100.00% (36 of 36 rows)" in run("evaluate", "m.wm", "t.csv").out


def test_labels_in_fasta_headers_stay_as_written(run, rng):
    motifs = {"1.1": "GATTACAG", "1.10": "CCGGTTAA", "2.5": "TGCATGCA"}
    labels = list(motifs) * 10
    flanks = ["".join(rng.choice(list("ACGT"), 20)) for _ in labels]
    records = (f">s{i} label={c}\n{motifs[c] * 2}{flanks[i]}\n" for i, c in enumerate(labels))
    Path("t.fa").write_text("".join(records))
    run("train", "t.fa", "--task", "classification", *ONCE)
    assert written(run, "t.fa", "--keep", "label")["label"].tolist() == labels
    assert "Accuracy: 100.00%" in run("evaluate", "m.wm", "t.fa").out
    assert read_fasta("t.fa")["label"].tolist() == labels


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["3.1", "3.10"], ["--column", "v=category"]),
        (["1E3", "1000", "01000"], ["--column", "v=category"]),
        (["Male", "male", "Female"], ["--column", "v=category"]),
        (["AaBb", "AABB", "aabb", "aaBB", "AAbb"], []),
        (["AABB", "aabb"], []),
        (["mPa", "MPa", "kPa"], []),
        (["3.1", "3.10", "beta"], []),
        (["US", "NA", ""], []),
        (["T", "Y", "N", "F"], []),
    ],
    ids=str,
)
def test_categories_that_differ_are_told_apart(run, values, options):
    table = decided_by(values)
    table.to_csv("t.csv", index=False)
    run("train", "t.csv", "-t", "y", "-C", 10, *ONCE, *options)
    assert written(run, "t.csv")["prediction"].tolist() == table["y"].tolist()


@pytest.mark.parametrize("slips", [["red", "RED."], ["Red"] * 30, ["rEd"]])
def test_slips_are_merged_with_a_word_and_can_be_kept_apart(run, slips):
    colours = ["red", "blue"] * 30 + slips
    pd.DataFrame({"v": colours, "y": [c == "blue" for c in colours]}).to_csv("t.csv", index=False)
    err = run("train", "t.csv", "-t", "y", *ONCE).err
    assert re.search("count as one value.*--column v=category", err)
    assert len(wm.load("m.wm").get_feature_names_out()) == 2
    run("train", "t.csv", "-t", "y", "--column", "v=category", *ONCE)
    assert len(wm.load("m.wm").get_feature_names_out()) == len(set(colours))


def test_a_category_spelled_otherwise_at_prediction_is_named(run, fruit):
    run("train", "fruit.csv", "-t", "fruit", *ONCE)
    fruit.assign(farm=fruit["farm"].str.upper()).to_csv("new.csv", index=False)
    result = run("predict", "m.wm", "new.csv", "--scores")
    assert result.out == run("predict", "m.wm", "fruit.csv", "--scores").out
    assert re.search("took .*'NORTH'.* for training's .*'north'", result.err)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.10", "2.50", "3.00"],
        ["12E3", "1e5", "7"],
        ["+4915100000000", "+15550100", "+3312"],
        ["NA", "US", "?"],
        ["1,234", "5,678", ""],
        ["1", "", "3"],
        ["(3.25)", "1 000", "4-"],
    ],
    ids=" ".join,
)
def test_a_kept_cell_is_its_own_text(run, fruit, cells):
    run("train", "fruit.csv", "-t", "fruit", *ONCE)
    fruit[:3].assign(code=cells, mass=["100.50", "180.0", "260"]).to_csv("new.csv", index=False)
    kept = written(run, "new.csv", "--keep", "code", "--keep", "mass")
    assert kept["code"].tolist() == cells
    assert kept["mass"].tolist() == ["100.50", "180.0", "260"]


def test_long_codes_beside_an_empty_cell_in_parquet(run, fruit):
    run("train", "fruit.csv", "-t", "fruit", *ONCE)
    polars.from_pandas(fruit[:2]).with_columns(code=polars.Series([2**53 + 1, None])).write_parquet(
        "new.parquet"
    )
    assert written(run, "new.parquet", "--keep", "code")["code"].tolist() == [str(2**53 + 1), ""]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_typed_number_is_never_parsed(run, options):
    save_sheet([["a", "b", "c"], [1.125, "0,5", 1.125], [2.375, "1,5", "2,5"], [3.5, "2", 7]])
    expected = [[1.125, 0.5, 1.125], [2.375, 1.5, 2.5], [3.5, 2, 7]]
    assert read_table("t.xlsx", **options).to_numpy().tolist() == expected


@pytest.mark.parametrize("number", [float, Decimal])
def test_a_frame_with_numbers_among_text(number):
    X = pd.DataFrame({"a": [number("1.125"), "2,5", number("3.375"), "0,75"]})
    model = wm.TableModel(scale="none").fit(X, [0, 1, 1, 0])
    assert model.encode(X).ravel().tolist() == [1.125, 2.5, 3.375, 0.75]


def test_a_sheet_is_read_as_it_shows(run):
    hours = [2, 26.5, 49, 100.25]
    rows = [
        [s, timedelta(hours=h), z] for s, h, z in zip("a b ", hours, [1234, 2110] * 2, strict=True)
    ]
    save_sheet([["site", "took", "zip"], *rows], {"B": "[h]:mm", "C": "00000"}, ["A2:A3", "A4:A5"])
    table = read_table("t.xlsx")
    assert table["site"].tolist() == list("aabb")
    assert table["zip"].tolist() == ["01234", "02110"] * 2
    model = wm.TableModel(scale="none").fit(table, [0, 0, 1, 1])
    assert model.columns_ == {"site": "category", "took": "number", "zip": "category"}
    assert model.encode(table)[:, 0].tolist() == hours


def test_a_merged_title_is_still_a_title(run):
    save_sheet([["Trees"], list("abc"), [1, 2, 3], [4, None, 6], [7, 8, 9]], {}, ["A1:C1", "A4:B4"])
    with pytest.warns(UserWarning, match="line 1 as a title|'A4', merged across") as caught:
        np.testing.assert_array_equal(read_table("t.xlsx"), [[1, 2, 3], [4, np.nan, 6], [7, 8, 9]])
    assert len(caught) == 2


def test_formulas_with_no_saved_value_are_named(run):
    save_sheet([["a", "b", "c"], [1, "=A2*2", 0], [2, "=A3*2", 1]])
    with pytest.warns(UserWarning, match="formulas in 'B2', 'B3' have no saved value"):
        read_table("t.xlsx")


@pytest.mark.parametrize("name", ["order date", "joined"])
def test_a_spreadsheets_numbers_for_dates(run, rng, name):
    days = rng.integers(45000, 45400, 40).tolist()
    save_sheet([[name, "y"], *([day, day > 45200] for day in days)])
    assert "numbers for dates" in run("train", "t.xlsx", *ONCE).err
    run("train", "t.xlsx", "--column", f"{name}=date", *ONCE)
    dates = pd.Timestamp("1899-12-30") + pd.to_timedelta(days, "D")
    model = wm.load("m.wm")
    as_dates, as_numbers = (model.encode(pd.DataFrame({name: cells})) for cells in (dates, days))
    np.testing.assert_allclose(as_dates, as_numbers)


@pytest.fixture
def clock(rng):
    """Times in a summer and a winter, and whether each is in the morning."""
    times = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 360, 200), "D"))
    times += pd.to_timedelta(rng.integers(4 * 60, 22 * 60, 200), "min")
    return times, times.dt.hour < 12


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "America/St_Johns"])
@pytest.mark.parametrize("form", [lambda t: t, lambda t: t.astype("str")], ids=["typed", "text"])
def test_the_hour_is_the_local_one(clock, zone, form, tmp_path):
    times, y = clock
    aware = pd.DataFrame({"at": form(times.dt.tz_localize(zone))})
    with warnings.catch_warnings(action="error"):
        wm.save(wm.TableModel().fit(aware, y), tmp_path / "m.wm")
        model = wm.load(tmp_path / "m.wm")
        rows = model.encode(aware)
    plain = pd.DataFrame({"at": times})
    np.testing.assert_allclose(rows, wm.TableModel().fit(plain, y).encode(plain), atol=1e-8)
    with pytest.warns(UserWarning, match="has times in no zone, and had times in"):
        np.testing.assert_allclose(model.encode(plain), rows, atol=1e-8)


@pytest.mark.parametrize("form", [lambda t: t, lambda t: t.astype("str")], ids=["typed", "text"])
def test_the_same_instants_in_another_zone(clock, form):
    times = clock[0].dt.tz_localize("Asia/Tokyo")
    model = wm.TableModel().fit(pd.DataFrame({"at": form(times)}), clock[1])
    with pytest.warns(UserWarning, match="converted to that zone"):
        rows = model.encode(pd.DataFrame({"at": form(times.dt.tz_convert("UTC"))}))
    np.testing.assert_allclose(rows, model.encode(pd.DataFrame({"at": form(times)})), atol=1e-8)


FORMS_OF_VECTORS = {
    "arrays": lambda V: pd.DataFrame({"v": list(V)}),
    "lists": lambda V: pd.DataFrame({"v": V.tolist()}),
    "tuples": lambda V: pd.DataFrame({"v": list(map(tuple, V.tolist()))}),
    "images": lambda V: pd.DataFrame({"v": list(V.reshape(-1, 2, 3))}),
    "printed lists": lambda V: pd.DataFrame({"v": list(map(str, V.tolist()))}),
    "polars lists": lambda V: polars.DataFrame({"v": V.tolist()}),
    "polars arrays": lambda V: polars.DataFrame({"v": V}),
}


@pytest.mark.parametrize("form", FORMS_OF_VECTORS.values(), ids=FORMS_OF_VECTORS)
@pytest.mark.parametrize("step", [0.125, 1])
def test_a_column_of_vectors(rng, form, step):
    V = rng.integers(-99, 99, (40, 6)) * step
    model = wm.TableModel(scale="none").fit(form(V), V[:, 0] > 0)
    assert model.encode(form(V)).tolist() == V.tolist()
    assert model.encode(form(V[:1])).tolist() == V[:1].tolist()


@pytest.mark.parametrize("odd", [[0.5], "[0.5 ... 2.5]"])
def test_a_vector_that_is_cut_short_is_named(rng, odd):
    X = pd.DataFrame({"v": [*rng.random((30, 3)).tolist(), odd]})
    with pytest.raises(ValueError, match=r"row 30, column 'v'.*list of 3 numbers"):
        wm.TableModel().fit(X, [0, 1] * 15 + [0])


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_model_of_a_file_of_vectors_takes_what_pandas_reads(run, rng, suffix):
    V = rng.normal(size=(40, 4))
    table = pd.DataFrame({"v": V.tolist(), "y": V[:, 0] > 0, "site": ["a", "b"] * 20})
    getattr(table.set_index("site"), f"to_{suffix}")(f"t.{suffix}")
    run("train", f"t.{suffix}", *ONCE)
    scores = written(run, f"t.{suffix}", "--scores", "--keep", "v")["score"].astype(float)
    frame = getattr(pd, f"read_{suffix}")(f"t.{suffix}")
    np.testing.assert_allclose(wm.load("m.wm").decision_function(frame), scores)
    assert ((scores > 0) == table["y"]).mean() > 0.9


@pytest.mark.parametrize(
    ("dtype", "labels"),
    [("boolean", ["False", "True"]), ("Int64", ["0", "1"]), ("UInt8", ["0", "1"])],
)
@pytest.mark.parametrize("gaps", [0, 1])
def test_a_nullable_target(run, fruit, dtype, labels, gaps):
    table = fruit.assign(y=(fruit.pop("fruit") == "pear").astype(dtype)).convert_dtypes()
    table.loc[: gaps - 1, "y"] = None
    table.to_parquet("t.parquet")
    run("train", "t.parquet", "-t", "y", "-o", "m.wm", "--no-tune")
    assert sorted(set(written(run, "t.parquet")["prediction"])) == labels
    assert "Accuracy: 100.00%" in run("evaluate", "m.wm", "t.parquet").out
    known = table.dropna()
    model = wm.TableModel().fit(known[["mass"]], known["y"])
    assert list(map(str, model.classes_)) == labels


@pytest.mark.parametrize(
    "lines",
    [
        "c\tc\td\n\t\tclass\n",
        "continuous\tcontinuous\tdiscrete\n\t\t\n",
        "continuous\tc\tapple melon pear\n\tmeta\tclass\n",
    ],
)
def test_oranges_header(run, fruit, lines):
    text = fruit[["mass", "width", "fruit"]].to_csv(sep="\t", index=False)
    Path("t.tab").write_text(text.replace("\n", "\n" + lines, 1))
    assert "Orange" in run("train", "t.tab", "-t", "fruit", *ONCE).err
    assert wm.load("m.wm").classes_.tolist() == ["apple", "melon", "pear"]
    assert len(written(run, "t.tab")) == 60


@pytest.mark.parametrize(
    "names",
    [
        range(900, 940, 2),
        np.arange(400, 410, 0.5),
        range(4000, 3000, -50),
        [2019, 2020],
        range(1, 13),
    ],
    ids=["wavelengths", "fractions", "falling", "years", "months"],
)
def test_columns_that_are_named_by_numbers(run, rng, names):
    y = np.array(["ripe", "raw"] * 20)
    table = pd.DataFrame(rng.random((40, len(names))) + 3 * (y == "ripe")[:, None], columns=names)
    table.assign(**{"class": y}).to_csv("t.csv", index=False)
    assert "40 rows" in run("train", "t.csv", *ONCE).out
    table.iloc[:3].to_csv("new.csv", index=False)
    table.iloc[:3, ::-1].to_csv("reversed.csv", index=False)
    scored = written(run, "new.csv", "--scores")
    assert scored["prediction"].tolist() == y[:3].tolist()
    assert written(run, "reversed.csv", "--scores").equals(scored)


def test_rows_that_rise_are_not_a_header(run, rng):
    rows = pd.DataFrame(rng.random((40, 12)).cumsum(axis=1)).assign(y=["a", "b"] * 20)
    rows.to_csv("t.csv", index=False, header=False)
    assert "40 rows of 13 columns, numbered from 1" in run("train", "t.csv", *ONCE).out


WORDS = ["1.10", "1.1", "007", "12E3", "NA ok", "a,b", 'say "hi"', "Ünï", "x;y", "+49", "A", "a"]
WRITERS = {
    "t.csv": lambda table, name: table.to_csv(name, index=False),
    "t.tsv.gz": lambda table, name: table.to_csv(name, index=False, sep="\t"),
    "t.txt": lambda table, name: table.to_csv(name, index=False, sep=";", decimal=","),
    "t.xlsx": lambda table, name: table.to_excel(name, index=False),
    "t.parquet": lambda table, name: table.to_parquet(name),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("seed", range(6))
def test_a_generated_table_comes_back_whole(run, name, seed):
    rng = np.random.default_rng(seed)
    labels, count = rng.choice(WORDS, rng.integers(2, 5), replace=False), rng.integers(30, 150)
    codes = rng.permutation(np.arange(count) % len(labels))
    table = pd.DataFrame(
        {
            "x": (codes + rng.uniform(0, 0.1, count)).round(rng.integers(2, 6)),
            "label": labels[codes],
            "note": rng.choice([*WORDS, "", "NA", "two\nlines"][: rng.integers(1, 16)], count),
            "n": rng.integers(0, 5, count),
        }
    )[rng.permutation(["x", "label", "note", "n"])]
    WRITERS[name](table, name)
    np.testing.assert_array_equal(read_table(name)[["x", "n"]], table[["x", "n"]])
    options = ["--task", "classification", "--drop", "note", "--drop", "n", "-C", 100]
    run("train", name, *options, *ONCE)
    results = written(run, name, "--keep", "note", "--keep", "label")
    assert results["note"].tolist() == table["note"].tolist()
    assert results["label"].tolist() == results["prediction"].tolist() == table["label"].tolist()


def test_a_thousands_comma_is_no_decimal_mark_in_a_label_or_a_category(run):
    decided_by([1, 1000]).to_csv("t.csv", index=False)
    decided_by(["1", "1,000"]).to_csv("new.csv", index=False)
    run("train", "t.csv", "-t", "v", *ONCE)
    assert "Accuracy: 100.00%" in run("evaluate", "m.wm", "new.csv", "--decimal", ".").out
    run("train", "t.csv", "-t", "y", "--column", "v=category", *ONCE)
    assert written(run, "new.csv", "--scores").equals(written(run, "t.csv", "--scores"))


def test_groups_stay_as_written(run, fruit):
    fruit.assign(g=["1.1", "1.10", "2"] * 20).to_csv("t.csv", index=False)
    assert "only 3 groups" in run("train", "t.csv", "-t", "mass", "--groups", "g", "-o", "m.wm").err


@pytest.mark.parametrize("kind", ["date32", "timestamp[s]", "timestamp[us, tz=Asia/Tokyo]"])
def test_arrows_dates(clock, kind):
    times = clock[0].dt.floor("D") if kind == "date32" else clock[0]
    typed = times.dt.tz_localize("Asia/Tokyo") if "tz" in kind else times
    X, plain = pd.DataFrame({"at": typed.astype(f"{kind}[pyarrow]")}), pd.DataFrame({"at": times})
    rows = [wm.TableModel().fit(table, clock[1]).encode(table) for table in (X, plain)]
    np.testing.assert_allclose(*rows, atol=1e-8)


def test_losses_in_brackets_are_no_vectors():
    X = pd.DataFrame({"profit": [f"({1000 + 37 * i:,})" for i in range(59)] + ["(3,183.00)"]})
    model = wm.TableModel(scale="none").fit(X, np.arange(60) % 2)
    assert model.encode(X).ravel().tolist() == [-1000 - 37 * i for i in range(60)]


def test_a_position_counts_the_files_own_columns(run, fruit):
    places = [f"({i / 7:.2f}, {-i / 3:.2f})" for i in range(60)]
    fruit.assign(id=places).to_csv("t.csv", index=False)
    run("train", "t.csv", "-t", 5, "--drop", 3, "--drop", "id_2", *ONCE)
    model = wm.load("m.wm")
    used = [name for name, kind in model.columns_.items() if kind != "drop"]
    assert (model.target_name_, used) == ("fruit", ["id_1", "mass", "farm"])


def test_lists_of_different_lengths_do_not_stop_training(run, fruit):
    fruit.assign(past=[[i / 7] * (2 + i % 3) for i in range(60)]).to_csv("t.csv", index=False)
    assert "lists of different lengths" in run("train", "t.csv", "-t", "fruit", *ONCE).err


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [("00000;@", "00501"), (r"00000\-0000", "00000-0501"), ('"D-"00000', "D-00501"), ("000", 501)],
)
def test_formats_of_codes(run, number_format, shown):
    save_sheet([["a", "zip"], [1, 501], [2, 502]], {"B": number_format})
    assert read_table("t.xlsx")["zip"].iloc[0] == shown
