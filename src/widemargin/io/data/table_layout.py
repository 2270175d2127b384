"""Finding the table among a file's rows: titles above it, its header, totals below it."""

import re
from array import array
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.io.data.delimited import Block, Row
from widemargin.io.data.gathering import gather
from widemargin.io.data.header import (
    NUMBER,
    are_orange_rows,
    has_row_names,
    holds_units,
    is_header,
    is_value,
    names_any,
)
from widemargin.io.data.text_cells import TextCells
from widemargin.io.streams import Chunking
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import listed

MOST_COLUMNS = 100_000

_HEAD = 100  # Rows that settle the layout.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def lay_out(
    path: FilePath,
    rows: Iterator[Any],
    header: bool | None,
    expected: Collection[str],
    is_spaced: bool = False,
    chunking: Chunking | None = None,
) -> Iterator[TextCells]:
    """The table as stripped strings, indexed by line: whole, or in parts.

    Without a header, its names are "1", "2" and so on. Below the head, ``rows`` may have blocks.

    ``expected`` names, found in a row, show that it is the header. R and Orange write headers of
    their own in a file that ``is_spaced`` by tabs or spaces.
    """
    blanks = array("I")
    rows = _without_blanks(path, rows, blanks)
    head = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, _HEAD)]
    if not head:
        raise ValueError(f"{path} is empty.")
    width = Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    if max(width, len(head[0][1])) > MOST_COLUMNS:
        raise ValueError(
            f"{path} has more than {MOST_COLUMNS:,} columns, the most that a table may have. Wider "
            "data can be given as LIBSVM text."
        )
    top = [cells for _, cells in head]
    if start := _count_titles(top, width, expected):
        titles = listed((line for line, _ in head[:start]), 20)
        warn(f"{path}: skipped line {titles} as a title above the table.")
        head = head[start:]
    if is_spaced and header is not False and has_row_names(top[start:], width):
        warn(f"{path}: the header is one cell short, so the first column is taken for row names.")
        head[0], header = (head[0][0], ["", *head[0][1]]), True
    elif header is None:
        header = is_header(top[start:], width, expected)
        is_named = names_any(head[0][1], expected)
        if header and not is_named and sum(map(is_value, head[0][1])) > width / 2:
            note(
                f"{path}: line {head[0][0]} has numbers, and is taken for the header (change it "
                "with `header=False`)."
            )
    names = head.pop(0)[1] if header else [""] * width
    if header:
        head = _below_descriptions(path, head, names, is_spaced)
    if not head:
        raise ValueError(f"{path} has a header and no rows below it.")
    rows, ends = chain(head, rows), list[int]()
    if header and width > 1:
        rows = _without_repeated_tops(path, rows, top[: len(top) - len(head)], names, ends)
    parts = gather(path, rows, names, "the header" if header else "most rows", chunking)
    first = next(parts)
    while len(names) > 1 and not names[-1] and (first.column(len(names) - 1) == "").all():
        if not header and str(len(names)) in expected:
            break
        names = names[:-1]  # Left by a separator at each line's end.
    unnamed = "unnamed {}" if header else "{}"
    names = [name or unnamed.format(place) for place, name in enumerate(names, 1)]
    parts, totals = chain([first], parts), list[int]()
    del first
    for part, following in pairwise(chain(parts, [None])):
        assert part is not None
        start, last = part.index[0], part.index[-1]
        is_last = following is None
        # In a table of one column, a blank line may have been meant as an empty cell.
        may_hide_cells = is_last and len(names) == 1
        if may_hide_cells and (gaps := listed(n for n in blanks if head[0][0] < n < last)):
            warn(f'{path}: skipped line {gaps} as blank. Write "" for a cell that is empty.')
        stop = last if following is None else following.index[0]
        own_ends = [end for end in ends if start < end < stop] + ([last] if is_last else [])
        part = replace(part, names=names)
        found = _totals(part, own_ends)
        totals += found
        if is_last and totals:
            warn(f"{path}: skipped line {listed(totals)} as a row of totals.")
        yield part.without(found) if found else part


def _without_blanks(path: FilePath, rows: Iterator[Any], blanks: "array[int]") -> Iterator[Any]:
    """Adds to ``blanks`` the lines that have nothing on them. A lone ``""`` is a row."""
    of_empty_cells: list[int] = []
    for row in rows:
        line, cells = row
        if type(row) is Block or any(map(str.strip, cells)) or cells == [""]:
            yield row
        else:
            (of_empty_cells if len(cells) > 1 else blanks).append(line)
    if of_empty_cells:
        warn(f"{path}: skipped line {listed(of_empty_cells)}, in which every cell is empty.")


def _count_titles(head: list[list[str]], width: int, expected: Collection[str]) -> int:
    filled = [sum(map(bool, cells)) for cells in head]
    usual = np.median(filled)
    start = 0
    while start < len(head) - 1 and start < 20:
        cells = head[start]
        is_comment = cells[0].startswith("#") and len(cells) != width
        is_thin = filled[start] <= usual / 2 or (len(cells) < width and filled[start] <= 2 < usual)
        if not (is_comment or is_thin) or names_any(cells, expected):
            break
        start += 1
    if start == 0 or is_header(head[start:], width, expected):
        return start
    # With no header to mark the top, a thin row may be data with many empty cells.
    for count, cells in enumerate(head[:start]):
        is_lone_phrase = filled[count] == 1 and cells[0] and not is_value(cells[0])
        recurs = any(cells[0] == later[0] for later in head[start:])
        if not (cells[0].startswith("#") or is_lone_phrase) or recurs:
            return count
    return start


def _below_descriptions(
    path: FilePath, body: list[Row], names: list[str], is_spaced: bool
) -> list[Row]:
    """Without a row of units, or Orange's rows of types and roles."""
    if is_spaced and len(body) > 1:
        (line, types), (next_line, roles) = body[:2]
        roles = roles if next_line == line + 1 else []  # Or else that line was blank.
        if are_orange_rows(types, roles, [cells for _, cells in body[2:]]):
            marked = [f"{name}: {role}" for name, role in zip(names, roles, strict=False) if role]
            warn(
                f"{path}: skipped line {line}, {line + 1} as Orange's types and roles. "
                + f"The roles ({listed(marked)}) are not applied: see `target` and `drop`."
                * bool(marked)
            )
            return body[1 + bool(roles) :]
    # A later export's header and units are not data, and so must not hide the first's units.
    rows = [cells for _, cells in body]
    if body and holds_units([rows[0], *(r for r in rows[1:] if r not in (names, rows[0]))]):
        warn(f"{path}: skipped line {body[0][0]} as a row of units.")
        return body[1:]
    return body


def _without_repeated_tops(
    path: FilePath, rows: Iterator[Any], top: list[list[str]], names: list[str], found: list[int]
) -> Iterator[Any]:
    """Exports that were joined end to end repeat the ``top`` rows. Their lines go in ``found``."""
    repeats = [[cell.lower() for cell in cells] for cells in top]
    header = [name.lower() for name in names]
    starts = {cells[0] for cells in repeats} | set(header)

    def opened(row: Any) -> Iterable[Any]:
        if type(row) is not Block:
            return (row,)
        # Arrow and Python may differ in lower-casing letters beyond ASCII.
        firsts = pc.utf8_lower(row.columns[0])
        repeated = pc.is_in(firsts, pc.utf8_lower(pa.array([*names, *(cells[0] for cells in top)])))
        return row.rows() if pc.any(repeated).as_py() else (row,)

    for row in chain.from_iterable(map(opened, rows)):
        line, cells = row
        if type(row) is not Block and cells[0].strip().lower() in starts:
            words = [cell.strip().lower() for cell in cells]
            if words in repeats:
                found.append(line)
                continue
            if sorted(words) == sorted(header) and not any(map(is_value, words)):
                raise ValueError(
                    f"{path}, line {line}: the header appears again, with its columns in another "
                    "order. Give all parts of the file one order."
                )
        yield row
    if found:
        warn(f"{path}: skipped line {listed(found)}, where the header appears again.")


def _totals(table: TextCells, ends: list[int]) -> list[int]:
    """A total is the last row up to one of the lines ``ends``."""
    if len(table.index) < 3 or len(table.names) == 1:
        return []
    totals: dict[tuple[int, str], list[int]] = {}
    for row in sorted({bisect(table.index, end) - 1 for end in ends} - {-1}):
        words = [(i, c) for i, c in enumerate(table.row(row)) if c and not NUMBER.fullmatch(c)]
        if len(words) == 1 and _TOTAL.fullmatch(words[0][1]):
            totals.setdefault(words[0], []).append(table.index[row])
    return sorted(
        line
        for (place, word), lines in totals.items()
        if (table.column(place) == word).sum() == len(lines)  # Or else it is an ordinary value.
        for line in lines
    )
