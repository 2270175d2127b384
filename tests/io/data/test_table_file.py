import csv
import gzip
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.io import read_table
from widemargin.tables.cells import with_text_inferred

pytestmark = pytest.mark.filterwarnings("ignore:.*(skipped line|one cell short)")

CLEAN = pd.DataFrame(
    {
        "kind": ["oak", "ash", "oak", "elm, old", "ash"],
        "height": [12.5, np.nan, -3.25, 1234.5, 0.125],
        "rings": [40, 7, 1200, 3, 15],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def assert_clean(frame, expected=CLEAN):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), with_text_inferred(expected))


def padded(text):
    rows = csv.reader(io.StringIO(text))
    return "".join(",".join(f'  "{cell}" ' for cell in row) + "\n" for row in rows)


SPELLINGS = {
    "clean": TEXT,
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "quoted tabs": CLEAN.to_csv(index=False, sep="\t", quoting=csv.QUOTE_ALL),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "byte-order mark": "\ufeff" + TEXT,
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "title": "Trees, 2024\n\n" + TEXT,
    "padded title": "Trees,,\n,,\n" + TEXT,
    "comments": "# Exported: 2024-01-31\n# By: me, myself\n" + TEXT,
    "separator hint": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "blank rows": TEXT.replace("\n", "\n  \n") + ",,\n",
    "padded cells": padded(TEXT),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "units": f"{HEADER}\n,m,years\n{BODY}",
    "totals": TEXT + "Total,1243.875,1265\n",
    "thousands": TEXT.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "spaced thousands": TEXT.replace("1234.5", "1\xa0234.5").replace("1200", "1'200"),
    "minus sign": TEXT.replace("-3.25", "\N{MINUS SIGN}3.25"),
    "brackets": TEXT.replace("-3.25", "(3.25)"),
    "spreadsheet error": TEXT.replace("ash,,", "ash,#DIV/0!,"),
    "question mark": TEXT.replace("ash,,", "ash, ?,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


def test_skipped_lines_are_reported_and_the_index_is_the_line(read):
    with pytest.warns(UserWarning, match="skipped") as caught:
        frame = read("Trees\n" + TEXT + ",,\nTotal,1,2\n")
    assert sorted(re.search(r"line (\d)", str(w.message))[1] for w in caught) == ["1", "8", "9"]
    assert frame.index.tolist() == [3, 4, 5, 6, 7]


def test_without_a_header_columns_are_numbered(read):
    expected = CLEAN.set_axis(["1", "2", "3"], axis=1)
    assert_clean(read(BODY), expected)
    assert_clean(read("Trees,,\n" + BODY), expected)
    assert read("1 2.5  3\n4 5 6\n", "t.dat").to_numpy().tolist() == [[1, 2.5, 3], [4, 5, 6]]
    assert len(read("oak,,\n" + BODY)) == 6


def test_headers_that_look_like_data(read):
    assert list(read("0,1,2,label\n.5,1,2,1\n.7,3,4,0\n")) == ["0", "1", "2", "label"]
    assert list(read("colour,ripe\nred,yes\nred,no\nblue,no\n")) == ["colour", "ripe"]
    assert list(read("2020,2021\n5,6\n", header=True)) == ["2020", "2021"]
    assert len(read(TEXT, header=False)) == 6


def test_stray_quotes_in_tsv_swallow_no_rows(read):
    frame = read('ham\t"Hello there\nspam\twin a 5" screen"\nham\tsee "you"\n', "t.tsv")
    assert frame["2"].tolist() == ['"Hello there', 'win a 5" screen"', 'see "you"']


@pytest.mark.parametrize("separator", ",;\t")
def test_cells_may_hold_line_breaks(read, separator):
    notes = pd.DataFrame({"n": [1, 2, 3], "note": ['a, "b"\nc\nd\ne', "f\ng; h\ni", "j\nk"]})
    assert_clean(read(notes.to_csv(index=False, sep=separator)), notes)


def test_codes_stay_text(read):
    assert read("zip,n\n01234,1\n98765,2\n")["zip"].tolist() == ["01234", "98765"]


@pytest.mark.parametrize(
    ("content", "message", "remedy", "column"),
    [
        ("a;b\n1,234;x\n5,678;y\n", "line 2.*'1,234'.*decimal", {"decimal": ","}, [1.234, 5.678]),
        ("a;b\n1.234;x\n5.678;y\n", "line 2.*'1.234'.*decimal", {"decimal": ","}, [1234, 5678]),
        (b"a,b\n1,x\n2,caf\xe9\n", "line 3.*encoding", {"encoding": "cp1252"}, [1, 2]),
        ("a,b\n1,x\n".encode("utf-16"), "encoding", {"encoding": "utf-16"}, [1]),
        ("a,b\n1,x\n".encode("utf-16-le"), "encoding", {"encoding": "utf-16-le"}, [1]),
        ("x,y,z\na,b\n1,x\n2,y\n", "line 1.*skip_lines", {"skip_lines": 1}, [1, 2]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_mends_it(read, content, message, remedy, column):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **remedy)["a"].tolist() == column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: 1 cell"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote is never closed"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a;b\n1,5;x\n2.5;y\n3.5;z\n", "line 2.*decimal mark ','"),
        ("1," * 100_001 + "\n", "more than 100,000 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_files(read, content, message):
    with pytest.raises(ValueError, match=f"t.csv.*{message}"):
        read(content)


def test_other_formats(read, tmp_path):
    assert_clean(read(gzip.compress(TEXT.encode()), "t.CSV.gz"))
    assert_clean(read(CLEAN.to_parquet(), "t.parquet"))
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(read_table(tmp_path / "t.xlsx"))
    for name, message in [("x.xlsx", "Excel"), ("x.parquet", "Parquet"), ("x.xls", "not read")]:
        with pytest.raises(ValueError, match=message):
            read(TEXT, name)


def test_the_largest_sheet_is_read_unless_one_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["note"])
    book.active.append([1])
    trees = book.create_sheet("Trees")
    for row in [["a", "b"], [1, 2.5], [3, 4]]:
        trees.append(row)
    book.save(path := tmp_path / "t.xlsx")
    with pytest.warns(UserWarning, match="'Trees', the largest"):
        assert read_table(path)["b"].tolist() == [2.5, 4]
    assert list(read_table(path, sheet="sheet")) == ["note"]
    with pytest.raises(ValueError, match=r"no sheet 'x'.*'Trees'"):
        read_table(path, sheet="x")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("tables/adult.test.xz", (16281, 15)),
        ("tables/german_credit.csv", (1000, 21)),
        ("tables/penguins-raw.csv", (344, 17)),
        ("text/sms_spam.tsv.xz", (5574, 2)),
        ("text/r8_test.tsv.xz", (2189, 2)),
        ("sequences/uci_splice.data.xz", (3190, 3)),
    ],
)
def test_public_tables_have_their_published_size(data_dir, name, shape):
    assert read_table(data_dir / name).shape == shape


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text('01a,;."\t\n -#', max_size=30))
def test_any_text_gives_a_table_or_an_error_that_names_the_file(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(text)
    try:
        outcome = 0 < len(read_table(path)) <= text.count("\n") + 1
    except ValueError as error:
        outcome = str(error).startswith(str(path))
    assert outcome


def test_row_names_as_r_writes_them(read):
    with pytest.warns(UserWarning, match="row names"):
        frame = read(CLEAN.set_axis(list("vwxyz")).to_csv(sep="\t", index_label=False), "t.tsv")
    assert frame.pop("unnamed 1").tolist() == list("vwxyz")
    assert_clean(frame)


def test_a_short_header_over_repeated_values_is_an_error(read):
    with pytest.raises(ValueError, match=r"line 2: 4 cells .* against 3 in the header"):
        read(CLEAN.set_axis(list("vvxyz")).to_csv(sep="\t", index_label=False), "t.tsv")


def test_parquet_vectors_become_columns_and_bytes_are_left_out(tmp_path):
    table = {"y": [b"a", b"b", b"a"], "v": [[0.5, 1], None, [2, 3]], "png": [b"\x89P"] * 3, "z": 1}
    pd.DataFrame(table, pd.Index(list("pqr"), name="key")).to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="skipped the column 'png'"):
        frame = read_table(tmp_path / "t.parquet")
    assert list(frame) == ["key", "y", "v_1", "v_2", "z"]
    assert frame["y"].astype("str").tolist() == ["a", "b", "a"]
    np.testing.assert_array_equal(frame[["v_1", "v_2"]], [[0.5, 1], [np.nan] * 2, [2, 3]])
