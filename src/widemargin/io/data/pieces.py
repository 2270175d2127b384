"""Cutting a file into pieces that other processes can read, each by itself."""

import os
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.io.data.any_format import read_file
from widemargin.io.data.examples import Part, lines_of, taken
from widemargin.io.data.table_file import Dialect, is_binary, is_parquet
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import Chunking, NamedPath, count_lines, is_compressed
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.memory import MEGABYTE

Piece = Callable[[], Part]

PIECE_BYTES = 64 * MEGABYTE
_HEAD_LINES = 500  # More than settle the separator and the header.


def pieces_of(path: FilePath, dialect: Dialect, expected: Collection[str]) -> list[Piece] | None:
    """None for a format that can only be read from its start."""
    absolute = NamedPath(Path(path).resolve(), str(path))
    if is_parquet(path):
        return _of_parquet(absolute, dialect)
    if is_binary(path) or is_compressed(path) or dialect.encoding != "utf-8":
        return None
    first = next(read_file(path, dialect, expected, chunking=Chunking(most_rows=_HEAD_LINES)))
    head_lines = dialect.skip_lines + _HEAD_LINES
    if not isinstance(first, WrittenTable):  # LIBSVM text.
        cuts = list(_cuts(path, head_lines, has_quotes=False))
    elif first.text:  # CSV or TSV.
        cuts = list(_cuts(path, head_lines, has_quotes=first.separator != " "))
    elif first.ends_with_target or first.is_residue_list:  # ARFF, or rows of many lines each.
        return None
    elif first.cells.index.name == "line":  # JSON Lines.
        cuts = list(_cuts(path, 1, has_quotes=False))
    else:
        return None
    read = partial(_read_text, absolute, dialect, expected, *cuts[0])
    spans = pairwise(cuts)
    pieces = [partial(read, start, stop, line) for (start, line), (stop, _) in spans]
    return [partial(read, cuts[0][0], cuts[0][0], 0), *pieces]


def _cuts(path: FilePath, head_lines: int, has_quotes: bool) -> Iterator[tuple[int, int]]:
    """Offsets at which rows start, with their lines: after the head, and then for each piece."""
    with open(path, "rb") as file:
        line, quotes, last = 1, 0, 0
        while text := file.readline(PIECE_BYTES) if not last else _whole_lines(file):
            line, quotes = line + count_lines(text), quotes + has_quotes * text.count(b'"')
            share = (file.tell() - last) / PIECE_BYTES if last else line / head_lines
            # An odd count is inside a quoted cell, or else, if it lasts, after a stray quote.
            if share >= (2 if quotes % 2 else 1):
                quotes, last = 0, file.tell()
                yield last, line
        if file.tell() > last:
            yield file.tell(), line


def _whole_lines(file: Any) -> bytes:
    return file.read(PIECE_BYTES // 64) + file.readline(PIECE_BYTES)


def _read_text(
    path: FilePath,
    dialect: Dialect,
    expected: Collection[str],
    head_size: int,
    below_head: int,
    start: int,
    stop: int,
    line: int,
) -> Part:
    """Each piece is read below the file's head, so that all get the same separator and names."""
    with open(path, "rb") as file:
        head = file.read(head_size)
        file.seek(start)
        chunks: list[bytes | int] = [head, line, file.read(stop - start)] if line else [head]
    (part,) = read_file(path, dialect, expected, chunks=chunks)
    lines = lines_of(part)
    if ((below_head <= lines) & (lines < line)).any():
        raise ValueError(
            f"{path}, line {below_head}: a stray quote above hides where rows start. Mend it, or "
            "save the table as Parquet."
        )
    return taken(part, np.flatnonzero(lines >= line))


def _of_parquet(path: NamedPath, dialect: Dialect) -> list[Piece]:
    from widemargin.io.data.parquet import row_groups

    batches: list[list[Any]] = [[]]
    for run in row_groups(path if os.path.isfile(path) else os.fspath(path), PIECE_BYTES):
        if batches[-1] and run.size + sum(each.size for each in batches[-1]) > PIECE_BYTES:
            batches.append([])
        batches[-1].append(run)
    return [partial(_read_parquet, path, dialect, batch) for batch in batches]


def _read_parquet(path: FilePath, dialect: Dialect, runs: list[Any]) -> Part:
    from widemargin.io.data.parquet import joined

    return WrittenTable(path, joined(runs), dialect.missing, dialect.decimal, is_typed=True)
