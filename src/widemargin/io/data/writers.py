"""Writing a table of results, part by part, as CSV, Parquet or JSON Lines."""

import io
import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.io.data.output import printable
from widemargin.io.streams import format_suffix, writing

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?[0-9.]+([eE][-+]?[0-9]+)?$|[-+]$)[-=+@\t\r]")
_NEEDS_A_LOOK = r'^[-=+@]|[,"]|[^ -~]'


def write_table(table: pd.DataFrame, output: Path | None) -> None:
    write_parts([table], output)


def write_parts(parts: Iterable[pd.DataFrame], output: Path | None) -> int:
    """Returns the number of rows. Nothing is written or printed unless all the parts come."""
    suffix, count = "" if output is None else format_suffix(output), 0
    is_shown = output is None and sys.stdout.isatty()
    with _whole_or_not_at_all(output) as file, ExitStack() as stack:
        for number, part in enumerate(parts):
            count += len(part)
            if suffix in (".parquet", ".pq"):
                from pyarrow.parquet import ParquetWriter

                table = _as_arrow(part)
                if number == 0:
                    writer = stack.enter_context(ParquetWriter(file, table.schema))
                writer.write_table(table.cast(writer.schema))
            elif suffix in (".jsonl", ".ndjson"):
                file.write(_json_lines(part))
            else:
                separator = "\t" if suffix == ".tsv" else ","
                if number == 0:
                    header = pd.DataFrame([list(map(str, part))], dtype=object)
                    file.write(_delimited(header, separator, is_shown))
                file.write(_delimited(part, separator, is_shown))
    return count


@contextmanager
def _whole_or_not_at_all(output: Path | None) -> Iterator[BinaryIO]:
    if output is not None:
        with writing(output) as file:
            yield file
        return
    with TemporaryFile() as file:
        yield file
        file.seek(0)
        with io.TextIOWrapper(file, "utf-8", newline="") as text:
            shutil.copyfileobj(text, sys.stdout)


def _as_arrow(part: pd.DataFrame) -> pa.Table:
    columns = []
    for _, cells in part.items():
        try:
            column = pa.array(cells, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers among text.
            column = _text(cells)
        columns.append(column.cast(pa.string()) if pa.types.is_null(column.type) else column)
    return pa.table(columns, list(map(str, part)))


def _json_lines(part: pd.DataFrame) -> bytes:
    """pandas would round to 15 digits."""
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    return "".join(f"{encode(record)}\n" for record in _as_arrow(part).to_pylist()).encode()


def _text(cells: pd.Series) -> Any:
    """With nulls for empty cells. Arrow spells numbers ten times as fast as pandas."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        text = pa.array(cells, from_pandas=True).cast(pa.large_string())
        if cells.dtype.kind == "f" and (cells % 1 == 0).any():
            text = pc.replace_substring_regex(text, "^(-?[0-9]+)$", r"\1.0")
        return text
    text = pa.array(cells.astype("string[pyarrow]"))
    return getattr(text, "combine_chunks", lambda: text)().cast(pa.large_string())


def _delimited(part: pd.DataFrame, separator: str, is_shown: bool) -> Any:
    """Its rows as bytes, in which no text can act as a spreadsheet formula."""

    def inert(cell: str) -> str:
        cell = printable(cell) if is_shown else cell
        cell = f"'{cell}" if _FORMULA.match(cell) else cell
        return (
            '"' + cell.replace('"', '""') + '"' if re.search(f'[{separator}"\r\n]', cell) else cell
        )

    def word(text: str) -> Any:
        return pa.scalar(text, pa.large_string())

    columns = []
    for _, cells in part.items():
        text = _text(cells)
        if cells.dtype.kind not in "biufM":
            distinct = pc.unique(text)
            if pc.any(pc.match_substring_regex(distinct, _NEEDS_A_LOOK)).as_py():
                safe = [cell and inert(cell) for cell in distinct.to_pylist()]
                text = pa.array(safe, pa.large_string()).take(pc.index_in(text, distinct))
        columns.append(text.fill_null(word("")))
    if len(columns) == 1:  # An empty line would be no row.
        columns = [pc.if_else(pc.equal(columns[0], word("")), word('""'), columns[0])]
    columns[-1] = pc.binary_join_element_wise(columns[-1], word(""), word("\n"))
    lines = pc.binary_join_element_wise(*columns, word(separator))
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]
