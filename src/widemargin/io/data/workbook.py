"""The table on an Excel sheet. Its numbers stay numbers, and other cells are what it shows."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta
from typing import IO, Any, TypeAlias
from xml.etree.ElementTree import iterparse

import numpy as np
import pandas as pd
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries

from widemargin.io.data.delimited import Row
from widemargin.io.data.text_cells import TextCells
from widemargin.io.streams import check_size
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.cells import as_strings, listed
from widemargin.tables.names import match_name

_Cells: TypeAlias = dict[int, list[Any]]  # By line.
_Range: TypeAlias = tuple[int, int, int, int]  # Left, top, right and bottom, from 1.

_LAST_ROW = 2**20  # Excel's own limit.
# The number format of postcodes and the like, without its quotes and backslashes.
_CODE_FORMAT = re.compile(r"[A-Z -]*(?:0[ -]?){5,}")


def read_sheet(
    path: FilePath,
    sheet: str | None,
    skip_lines: int,
    as_shown: bool,
    lay_out: Callable[[Iterator[Row]], Iterator[TextCells]],
) -> pd.DataFrame:
    """The table that ``lay_out`` finds on ``sheet``, or else on the largest visible sheet.

    Format 1's models were trained on cells as they are stored, and not ``as_shown``.
    """
    rows, merged = _read(path, sheet, skip_lines, _shown if as_shown else _stored)
    starts = (next(i for i, cell in enumerate(row) if cell != "") for row in rows.values())
    margin = min(starts, default=0)
    width = max(map(len, rows.values()), default=0) - margin
    check_size(path, 8 * width * len(rows))
    rows = {line: (row + [""] * (margin + width - len(row)))[margin:] for line, row in rows.items()}
    (table,) = lay_out((line, list(map(str, row))) for line, row in rows.items())
    grid = np.array([rows[line] for line in table.index], object)[:, : len(table.names)]
    if as_shown:
        _fill_merged(path, grid, table.index, margin, merged)
    grid[grid == ""] = None
    columns = (pd.Series(cells, table.index, object) for cells in grid.T)
    columns = (as_strings(c) if set(map(type, c.dropna())) <= {str} else c for c in columns)
    return pd.concat(columns, axis=1).set_axis(table.names, axis=1)


def _read(
    path: FilePath, sheet: str | None, skip_lines: int, value_of: Callable[[Any], Any]
) -> tuple[_Cells, list[_Range]]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"), open(path, "rb") as file:  # About styles.
            reader = ExcelReader(file, read_only=True, data_only=True)
            reader.read()
            with closing(reader.wb) as book:
                titles = [page.title for page in book.worksheets]
                wanted = [page.title for page in book.worksheets if page.sheet_state == "visible"]
                if sheet is not None:
                    wanted = [title for title in titles if title == match_name(sheet, titles)]
                tables = {t: _filled_rows(book[t], skip_lines, value_of) for t in wanted}
                title = max(tables, key=lambda t: sum(map(len, tables[t].values())), default=None)
                parts = {page.name: link.target for page, link in reader.parser.find_sheets()}
                if title is not None:
                    merged, unsaved = _merged_and_unsaved(reader.archive.open(parts[title]))
    except OSError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and ZIP readers raise.
        raise ValueError(f"{path} cannot be read as an Excel workbook: {error}") from error
    if title is None:
        raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are {listed(titles, 30)}.")
    if sum(map(bool, tables.values())) > 1:
        warn(f"{path}: read {title!r}, the largest of its sheets. Give `sheet` for another.")
    if unsaved:
        warn(
            f"{path}: the formulas in {listed(unsaved)} have no saved value, so those cells count "
            "as empty. Open the workbook in a spreadsheet program and save it."
        )
    return tables[title], merged


def _filled_rows(page: Any, skip_lines: int, value_of: Callable[[Any], Any]) -> _Cells:
    page.reset_dimensions()  # The size that a sheet claims is often wrong.
    rows = {}
    for line, row in zip(range(1, _LAST_ROW + 1), page.rows, strict=False):
        cells = list(map(value_of, row))
        while cells and cells[-1] == "":
            cells.pop()
        if cells and line > skip_lines:
            rows[line] = cells
    return rows


def _stored(cell: Any) -> str | float:
    value = cell.value
    if type(value) is float or (type(value) is int and abs(value) < 10**15):
        return value
    return "" if value is None else str(value).strip()


def _shown(cell: Any) -> str | float:
    value = cell.value
    if type(value) is int and value >= 0 and "0000" in cell.number_format:
        pattern = re.sub(r'["\\]', "", cell.number_format.partition(";")[0])
        if _CODE_FORMAT.fullmatch(pattern) and len(str(value)) <= (places := pattern.count("0")):
            return pattern.replace("0", "{}").format(*str(value).zfill(places))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return "-" * (value < timedelta()) + clock
    return _stored(cell)


def _merged_and_unsaved(source: IO[bytes]) -> tuple[list[_Range], list[str]]:
    """Merged ranges, and formulas with no value. openpyxl tells neither of a sheet it streams."""
    merged, unsaved = [], []
    for _, element in iterparse(source):
        space, _, tag = element.tag.rpartition("}")
        if tag == "mergeCell":
            merged.append(range_boundaries(element.attrib["ref"]))
        elif tag == "row":
            element.clear()
        elif tag == "c" and element.find(space + "}f") is not None:
            gives_text = element.get("t") == "str"  # Which may be empty.
            if not (gives_text or element.findtext(space + "}v")):
                unsaved.append(element.get("r", "a cell"))
    return merged, unsaved


def _fill_merged(
    path: FilePath, grid: np.ndarray, lines: pd.Index, margin: int, merged: list[_Range]
) -> None:
    """Repeat a value down the rows that it is merged over. Across columns it is seldom meant."""
    filled, across = 0, []
    for left, top, right, bottom in (bounds for bounds in merged if None not in bounds):
        if top in lines and 0 < left - margin <= grid.shape[1]:
            cells = grid[slice(*lines.searchsorted([top, bottom + 1])), left - 1 - margin]
            if (filled := filled + cells.size) > grid.size:
                raise ValueError(f"{path} is damaged: its merged cells overlap.")
            cells[:] = cells[:1]
            if right > left:
                across.append(f"{get_column_letter(left)}{top}")
    if across:
        warn(f"{path}: {listed(across)}, merged across columns, counts in its first column alone.")
