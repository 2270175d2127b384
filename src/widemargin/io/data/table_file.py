"""Reading a table, in any of its formats, as a data frame."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from widemargin.io.data import FORMATS
from widemargin.io.data.arff_text import looks_like_arff, parse_arff
from widemargin.io.data.delimited import DelimitedText
from widemargin.io.data.json_lines import looks_like_json, parse_json
from widemargin.io.data.table_layout import lay_out
from widemargin.io.data.text_cells import TextCells
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import Chunking, Chunks, format_suffix, read_chunks
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import MISSING, emptied, listed
from widemargin.tables.columns import WRITTEN_KINDS
from widemargin.tables.embeddings import spread_vectors

_WIDE = 100  # Columns, from which those of plain numbers are read all at once.
_WORKBOOKS = (".xlsx", ".xlsm")
_ARRAYS = (".npy", ".npz", ".mat")
_JSON = (".jsonl", ".ndjson", ".json")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".wm")


@dataclass(frozen=True)
class Dialect:
    """How a table is written: ``read_table``'s options."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_lines: int = 0
    missing: Collection[str] = ()
    sheet: str | None = None
    as_shown: bool = True  # For a workbook. See ``read_sheet``.


def read_table(
    path: FilePath,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    skip_lines: int = 0,
    missing: Collection[str] = (),
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a table as the command does.

    It may be CSV, TSV, JSON Lines or ARFF (also as .gz, .bz2 or .xz), Excel, Parquet or a folder of
    it, MATLAB, ``.npy`` or ``.npz``.

    Cells are stripped, and columns that hold only numbers become numbers. A title above the table
    and a row of totals below it are skipped with a warning.

    Parameters
    ----------
    path : path
        The file.
    header : bool, default=None
        Whether the first row names the columns. By default that is guessed. Without a header they
        are named "1", "2" and so on.
    separator : str, default=None
        The character between cells. By default it is guessed.
    decimal : {".", ","}, default=None
        The decimal mark, for files whose numbers could be read either way.
    encoding : str, default="utf-8"
        The encoding of a text file.
    skip_lines : int, default=0
        Lines to skip at the top.
    missing : list of str, default=()
        More words that mean "no value", beside an empty cell, ``NA``, ``?`` and the like.
    sheet : str, default=None
        The name of a workbook's sheet. By default the largest.
    columns : dict of str to str, default=None
        Kinds of column by name, as ``TableModel`` takes them. Those of the kinds ``"category"``,
        ``"text"`` and ``"sequence"`` stay as written: ``3.10`` is not ``3.1``.

    Returns
    -------
    pandas.DataFrame
        Indexed by each row's line.

    Raises
    ------
    ValueError
        The file is malformed or ambiguous. The message gives the line and the remedy.
    """
    missing = [missing] if isinstance(missing, str) else missing
    dialect = Dialect(header, separator, decimal, encoding, skip_lines, missing, sheet)
    (table,), kinds = parse_table(path, dialect), dict(columns or {})
    if absent := [name for name in kinds if name not in table.cells]:
        raise ValueError(f"{path} has no column {listed(absent)}, only {listed(table.cells, 30)}.")
    if table.is_typed:
        table.cells = spread_vectors(table.cells, kinds)
    words = [name for name, kind in kinds.items() if kind in WRITTEN_KINDS]
    frame = table.converted(words, blanks=MISSING)
    table.warn_of_merged_codes(frame, kinds)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "iu":
            frame[name] = frame[name].astype(np.float64)
        elif pd.api.types.is_object_dtype(dtype) and not table.is_typed and name not in words:
            frame[name] = emptied(frame[name], frame[name].isin(MISSING))
    return frame


def parse_table(
    path: FilePath,
    dialect: Dialect,
    expected: Collection[str] = (),
    chunks: Chunks | None = None,
    chunking: Chunking | None = None,
) -> Iterator[WrittenTable]:
    """A table's cells, given some ``expected`` column names, and a text file's ``chunks``.

    It is one part without ``chunking``, or if its format can only be read whole.
    """
    if dialect.decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` must be '.' or ',', not {dialect.decimal!r}.")
    for table in _parts(path, dialect, expected, chunks, chunking):
        if (names := table.cells.columns).has_duplicates:
            raise ValueError(
                f"{path}: two columns are named {names[names.duplicated()][0]!r}. Rename one. If "
                "the first row is not the header, give `header` or `skip_lines`."
            )
        yield table


def is_binary(path: FilePath) -> bool:
    return is_parquet(path) or format_suffix(path) in (*_WORKBOOKS, *_ARRAYS, *_UNREAD)


def is_parquet(path: FilePath) -> bool:
    if format_suffix(path) in (".parquet", ".pq") or os.path.isdir(path):
        return True
    if format_suffix(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:  # Such as standard input.
        return file.read(4) == b"PAR1"


def _parts(
    path: FilePath,
    dialect: Dialect,
    expected: Collection[str],
    chunks: Chunks | None,
    chunking: Chunking | None,
) -> Iterator[WrittenTable]:
    suffix, decimal = format_suffix(path), dialect.decimal
    table = partial(WrittenTable, path, missing=dialect.missing, decimal=decimal)
    find_table = partial(lay_out, path, header=dialect.header, expected=expected)
    if suffix in _UNREAD:
        raise ValueError(f"{path}: {suffix} files are not read as data. Give {FORMATS}")
    if is_parquet(path):
        from widemargin.io.data.parquet import read_parquet

        return map(partial(table, is_typed=True), read_parquet(path, chunking))
    if suffix in _ARRAYS:
        from widemargin.io.data.arrays import read_arrays

        return map(partial(table, is_typed=True), read_arrays(path, chunking))
    if suffix in _WORKBOOKS:
        from widemargin.io.data.workbook import read_sheet

        settings = dialect.sheet, dialect.skip_lines, dialect.as_shown
        return iter([table(read_sheet(path, *settings, find_table))])
    rest = iter(read_chunks(path, dialect.encoding, chunking) if chunks is None else chunks)
    start: Any = next(rest, b"")
    chunks = chain([start], rest)
    if suffix in _JSON or (looks_like_json(start) and suffix not in (".csv", ".tsv")):
        return map(partial(table, is_typed=True), parse_json(path, chunks, chunking))
    if suffix == ".arff" or looks_like_arff(start):
        return iter([table(parse_arff(path, chunks), is_typed=True, ends_with_target=True)])
    lines = DelimitedText(path, chunks, dialect.skip_lines)
    separator = dialect.separator or lines.find_separator()

    def of_text(text: TextCells) -> WrittenTable:
        is_wide = len(text.names) >= _WIDE
        cells, mark = text.with_numbers(decimal, separator) if is_wide else (text.frame(), decimal)
        return table(cells, decimal=mark, separator=separator, text=text)

    rows = lines.rows(separator)
    return map(of_text, find_table(rows, is_spaced=separator.isspace(), chunking=chunking))
