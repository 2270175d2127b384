"""Reading CSV, TSV, Excel and Parquet files as data frames."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from widemargin.io.data.delimited import DelimitedText
from widemargin.io.data.table_layout import lay_out
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import format_suffix, read_chunks
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import MISSING, emptied, listed
from widemargin.tables.columns import WRITTEN_KINDS
from widemargin.tables.embeddings import spread_vectors

_WIDE = 100  # Columns, from which those of plain numbers are read all at once.
_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".json", ".jsonl", ".npy", ".npz", ".wm")
BINARY_SUFFIXES = (*_WORKBOOKS, *_PARQUET, *_UNREAD)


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
    """Read a table as the command does: CSV or TSV (also .gz, .bz2, .xz), Excel or Parquet.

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
    table, kinds = parse_table(path, dialect), dict(columns or {})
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
    chunks: Iterable[bytes] | None = None,
) -> WrittenTable:
    """A table's cells, given some ``expected`` column names, and a text file's ``chunks``."""
    if dialect.decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` must be '.' or ',', not {dialect.decimal!r}.")
    suffix, separator, decimal, text = format_suffix(path), dialect.separator, dialect.decimal, None
    if suffix in _UNREAD:
        raise ValueError(
            f"{path}: {suffix} files are not read as data. Give CSV, TSV, .xlsx, Parquet, LIBSVM "
            "text or FASTA."
        )
    find_table = partial(lay_out, path, header=dialect.header, expected=expected)
    if suffix in _PARQUET:
        from widemargin.io.data.parquet import read_parquet

        cells = read_parquet(path)
    elif suffix in _WORKBOOKS:
        from widemargin.io.data.workbook import read_sheet

        cells = read_sheet(path, dialect.sheet, dialect.skip_lines, dialect.as_shown, find_table)
    else:
        chunks = read_chunks(path, dialect.encoding) if chunks is None else chunks
        lines = DelimitedText(path, chunks, dialect.skip_lines)
        separator = separator or lines.find_separator()
        text = find_table(lines.rows(separator), is_spaced=separator.isspace())
        del lines
        is_wide = len(text.names) >= _WIDE
        cells, decimal = (
            text.with_numbers(decimal, separator) if is_wide else (text.frame(), decimal)
        )
    if cells.columns.has_duplicates:
        raise ValueError(
            f"{path}: two columns are named {cells.columns[cells.columns.duplicated()][0]!r}. "
            "Rename one. If the first row is not the header, give `header` or `skip_lines`."
        )
    is_typed = suffix in _PARQUET
    return WrittenTable(path, cells, dialect.missing, decimal, separator, is_typed, text=text)
