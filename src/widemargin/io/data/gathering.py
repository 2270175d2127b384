"""Gathering rows of text into large arrays: one table, or parts of a bounded size."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.io.data.delimited import Block, Row
from widemargin.io.data.text_cells import TextCells
from widemargin.io.streams import Chunking, check_size
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import listed

Piece = tuple[pd.Index, pa.Array]  # Some rows' lines, and their cells, column after column.

_CELLS_AT_ONCE = 2**15  # As Python strings, which take fifty bytes each.
_FEWEST_ROWS_A_PIECE = 256  # Each piece of a column takes a few hundred bytes itself.
_MOST_BYTES_A_PIECE = 2**26


def gather(
    path: FilePath, rows: Iterator[Any], names: list[str], basis: str, chunking: Chunking | None
) -> Iterator[TextCells]:
    """``basis`` says what gave the width. A short last part joins the one before it."""
    most = chunking.rows(len(names)) if chunking else 2**62
    full: list[Piece] = []
    growing: list[Piece] = []
    count = size = 0
    for piece in _pieces(path, rows, names, basis, max(1, most // 4)):
        growing.append(piece)
        count, size = count + len(piece[0]), size + piece[1].nbytes
        check_size(path, 8 * count * len(names))
        if count >= most or (chunking and size >= _MOST_BYTES_A_PIECE):
            if full:
                yield _joined(names, full)
            full, growing, count, size = growing, [], 0, 0
    if not (full or growing):
        raise ValueError(f"{path} has a header and no rows below it.")
    pa.default_memory_pool().release_unused()
    yield _joined(names, full + growing)


def _joined(names: list[str], pieces: list[Piece]) -> TextCells:
    (first, *others), blocks = zip(*pieces, strict=True)
    return TextCells(names, first.append(others).rename("line"), list(blocks), len(names))


def _pieces(
    path: FilePath, items: Iterator[Any], names: list[str], basis: str, most: int
) -> Iterator[Piece]:
    for kind, run in groupby(items, type):
        if kind is not Block:
            yield from _of_rows(path, run, names, basis)
            continue
        for block in run:
            if len(block.columns) != len(names):
                yield from _of_rows(path, block.rows(), names, basis)
                continue
            lines = pd.RangeIndex(block.line, block.line + len(block.columns[0]))
            for part in (slice(start, start + most) for start in range(0, len(lines), most)):
                yield lines[part], pa.concat_arrays([column[part] for column in block.columns])


def _of_rows(path: FilePath, rows: Iterator[Row], names: list[str], basis: str) -> Iterator[Piece]:
    width = len(names)
    batches: list[pa.Array] = []
    lines: list[int] = []
    while True:
        flat: list[str] = []  # Rows are not kept as lists, which the garbage collector would visit.
        for line, cells in islice(rows, max(1, _CELLS_AT_ONCE // width)):
            lines.append(line)
            flat += cells if len(cells) == width else _to_width(path, (line, cells), names, basis)
        batches.append(pc.utf8_trim_whitespace(pa.array(flat, pa.string())))
        count, size = len(lines), sum(batch.nbytes for batch in batches)
        if count and (not flat or count >= _FEWEST_ROWS_A_PIECE or size >= _MOST_BYTES_A_PIECE):
            has_gaps = lines[-1] - lines[0] >= count  # If not, a range takes no memory.
            index = pd.Index(lines if has_gaps else range(lines[0], lines[-1] + 1))
            order = np.arange(count * width, dtype=np.int32).reshape(count, width).T.ravel()
            yield index, pa.concat_arrays(batches).take(order)
            batches, lines = [], []
        if not flat:
            return


def _to_width(path: FilePath, row: Row, names: list[str], basis: str) -> list[str]:
    """A row of another width than the table, which may only have or lack empty cells at its end."""
    (line, cells), width = row, len(names)
    short = len(cells) < width and (any(names[len(cells) :]) or not any(names))
    if short or any(map(str.strip, cells[width:])):
        raise ValueError(
            f"{path}, line {line}: {len(cells):,} cell{'s' * (len(cells) != 1)} "
            f"({listed(cells, 2)}), against {width:,} in {basis}. Mend the line, and put "
            "quotes round any cell that holds the separator. If the table's top or its separator "
            "was misjudged, give `skip_lines` or `separator`."
        )
    return (cells + [""] * width)[:width]
