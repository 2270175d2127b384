"""Splitting CSV and TSV text into rows of cells."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, tee
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from widemargin.io.streams import Chunks, checked_utf8, count_lines, format_suffix, numbered
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.numerals import PATTERNS

Row: TypeAlias = tuple[int, list[str]]  # The line that it starts on, and its cells.

_LONGEST_CELL = 2**24
_HEAD = 200  # Rows that choose the separator.
_WIDEST_BLOCK = 2000  # Arrow spends some time on each column of each chunk.
_SPACES = b" \t\v\f\x1c\x1d\x1e\x1f"
_SURELY_ROWS = 5  # Fewer lines in one cell may look like rows by chance.
_SEPARATORS = "\t;,|"  # The first wins a tie: "1,5;2,5" has two cells.
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')
_FIELD = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S+')
_ALIGNED_NUMBERS = re.compile(r"[0-9]\.? {2,}[-+.0-9]")


class Block(NamedTuple):
    """Rows on successive lines from ``line`` on, none of them blank, as stripped columns."""

    line: int
    columns: list[pa.Array]

    def rows(self) -> Iterator[Row]:
        cells = zip(*(column.to_pylist() for column in self.columns), strict=True)
        return enumerate(map(list, cells), self.line)


class DelimitedText:
    """A file's UTF-8 text, which is read once. Its first chunk settles the separator."""

    def __init__(self, path: FilePath, chunks: Chunks, skip_lines: int = 0) -> None:
        self._path, self._chunks = path, _cleaned(path, chunks, skip_lines)
        line, top = next(self._chunks, (1, b""))
        hint = re.fullmatch(r"sep=(.)\s*", first := next(_lines(top), ""))  # Written for Excel.
        self._hinted = hint[1] if hint and not skip_lines else None
        if self._hinted:
            line, top = line + 1, top[len(first.encode()) :]
        self._line, self._top = line, top
        self._earlier: deque[list[str]] = deque(maxlen=20)  # The latest rows.
        self._long_cells = 0  # How many rows have a cell of several lines.
        # The first and last line of each such row whose lines look like rows themselves.
        self._suspects: list[tuple[int, int]] = []

    def find_separator(self) -> str:
        """The separator that gives the most rows the same number of cells. " " is any space."""
        if self._hinted:
            return self._hinted
        head = list(islice(filter(str.strip, _lines(self._top)), _HEAD))
        shares = {separator: _regular_share(head, separator) for separator in _SEPARATORS}
        best = max(shares, key=lambda separator: shares[separator])
        if format_suffix(self._path) in (".tsv", ".tab") and not any("\t" in line for line in head):
            return best if shares[best] >= 0.9 else "\t"  # It may be one column of prose.
        if shares[best] < 0.5:
            return " " if _are_spaced_numbers(head) else ","
        if best == "\t" and _are_spaced_numbers(head):  # Typed with tabs and spaces mixed?
            is_aligned = 2 * sum(bool(_ALIGNED_NUMBERS.search(line)) for line in head) > len(head)
            if is_aligned or not _are_alike_below_titles(_tabs(self._top)):
                widths = (len(_fields(line)) for line in _lines(self._top) if line.strip())
                return " " if _are_alike_below_titles(widths) else best
        return best

    def rows(self, separator: str) -> Iterator[Row | Block]:
        """Below the first few hundred rows, each chunk that has nothing odd in it is one block."""
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"`separator` must be one character, not {separator!r}.")
        return self._rows(separator)

    def _rows(self, separator: str) -> Iterator[Row | Block]:
        cut = len(self._top) - len(self._top.split(b"\n", _HEAD + _HEAD)[-1])
        top, rest = (self._top[:cut], self._top[cut:]) if cut else (self._top, b"")
        below = self._line + count_lines(top)
        chunks = chain([(self._line, top)], [(below, rest)] * bool(rest), self._chunks)
        # Many TSV files quote nothing, and a stray quote must not swallow the lines after it.
        is_plain = separator == "\t" and _are_alike_below_titles(_tabs(self._top))
        last, filled, width, self._top = 0, 0, 0, b""
        for line, chunk in chunks:
            if filled >= _HEAD and (block := _block(line, chunk, separator, width)):
                yield block
                last = line + len(block.columns[0])
                continue
            if separator == "\t" and line > below:
                is_plain = set(_tabs(chunk)) <= {width - 1}
            rows: Iterator[Row]
            if separator == " ":
                rows = enumerate(map(_fields, _lines(chunk)), line)
            elif is_plain:
                split = (text.split("\t") for text in _lines(chunk))
                rows = enumerate(
                    ([_unquoted(c) if '"' in c else c for c in r] for r in split), line
                )
            else:
                rows = self._quoted_rows(separator, line, chunk, chunks)
            for last, cells in rows:
                if filled < _HEAD and any(map(str.strip, cells)):
                    filled += 1
                width = len(cells) if len(cells) > 1 or not width else width
                yield last, cells
        # Where many cells have several lines, a few look like rows by chance.
        if self._suspects and self._long_cells <= max(2, last / 100):
            warn(self._swallowed(*self._suspects[0]))

    def _quoted_rows(
        self, separator: str, start: int, chunk: bytes, later: Iterator[tuple[int, bytes]]
    ) -> Iterator[Row]:
        """Up to the end of a chunk. A row that runs on past it brings in the ``later`` ones."""
        done = 0

        def all_lines() -> Iterator[str]:
            yield from _lines(chunk)
            while reader.line_num > done and (following := next(later, None)):
                yield from _lines(following[1])

        read, lines = tee(all_lines())
        reader = _reader(read, separator)
        try:
            for cells in reader:
                line, first = start + done, next(lines)
                if reader.line_num > done + 1:
                    others = list(islice(lines, reader.line_num - done - 1))
                    # Padding after a quote is let pass, but not if the cell has several lines.
                    next(_reader([first, *others], separator, strict=True))
                    rows = _rows_among(others, len(cells), separator)
                    self._long_cells += 1
                    if rows:
                        self._suspects.append((line, line + len(others)))
                    if len(rows) >= _SURELY_ROWS and _are_like(rows, cells, self._earlier):
                        raise ValueError(self._swallowed(*self._suspects[-1]))
                yield line, [] if first.isspace() else cells
                self._earlier.append(cells)
                done = reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"{self._path}, line {start + done}: a quote is never closed, or a cell has more "
                f"than {_LONGEST_CELL:,} characters ({error}). Inside a quoted cell, write a quote "
                'as "".'
            ) from None

    def _swallowed(self, first: int, last: int) -> str:
        """A stray quote that a later one happens to close turns the rows between into one cell."""
        return (
            f"{self._path}, line {first}: a quote opens a cell that runs on to line {last}, and "
            "the lines in it look like rows of the table. If they are, remove that quote, or "
            'quote the whole cell and write the quote inside it as "".'
        )


def _cleaned(path: FilePath, chunks: Chunks, skip_lines: int) -> Iterator[tuple[int, bytes]]:
    """Numbered chunks of checked UTF-8, without zero bytes and the lines to skip."""
    held: list[tuple[int, bytes]] = []
    for line, chunk in numbered(chunks):
        if line == 1 and chunk.count(b"\0", 0, 4096) > len(chunk[:4096]) / 4:
            raise ValueError(
                f"{path} is full of zero bytes, so it is not plain text. If it is a table, give "
                "its `encoding`, such as utf-16."
            )
        chunk = checked_utf8(path, line, chunk).replace(b"\0", b"")
        if line <= skip_lines:
            chunk = b"".join(chunk.splitlines(keepends=True)[skip_lines + 1 - line :])
        if held and held[-1][0] + count_lines(held[-1][1]) != line:  # Lines were left out.
            yield held[0][0], b"".join(part for _, part in held)
            held = []
        if chunk:
            held.append((max(line, skip_lines + 1), chunk))
        # A chunk that may end inside a quoted cell is taken with the next.
        if held and (len(held) > 3 or not _ends_with_open_quote(chunk)):
            yield held[0][0], b"".join(part for _, part in held)
            held = []
    if held:
        yield held[0][0], b"".join(part for _, part in held)


def _ends_with_open_quote(chunk: bytes) -> bool:
    return chunk.count(b'"', chunk.rfind(b"\n", 0, -1) + 1) % 2 == 1


def _lines(chunk: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(chunk), "utf-8", newline="")


def _tabs(chunk: bytes) -> Iterator[int]:
    return (line.count("\t") for line in _lines(chunk) if line.strip())


def _block(line: int, chunk: bytes, separator: str, width: int) -> Block | None:
    """The chunk as Arrow reads it, far faster. None unless Python's reader is sure to agree."""
    if separator == " " or not separator.isascii() or not 0 < width <= _WIDEST_BLOCK:
        return None
    if b'"' in chunk and (separator == "\t" or b' "' in chunk or _ends_with_open_quote(chunk)):
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(chunk),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if b'"' in chunk and len(table) != count_lines(chunk) + (chunk[-1:] not in b"\r\n"):
        return None
    spaces = (space for space in _SPACES if space != ord(separator))
    has_spaces = not chunk.isascii() or any(space in chunk for space in spaces)
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    columns = list(map(pc.utf8_trim_whitespace, columns)) if has_spaces else columns
    is_blank = True
    for column in columns:
        if not (is_blank := is_blank & (np.asarray(pc.binary_length(column)) == 0)).any():
            return Block(line, columns)
    return None


def _reader(lines: Iterable[str], separator: str, **settings: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **settings)


def _regular_share(head: list[str], separator: str) -> float:
    """The largest share of the rows that have one number of cells, two or more."""
    shares = [0.0]
    ways = [csv.QUOTE_MINIMAL, csv.QUOTE_NONE] if separator == "\t" else [csv.QUOTE_MINIMAL]
    for quoting in ways:
        with suppress(csv.Error):
            widths = Counter(map(len, _reader(head, separator, quoting=quoting)))
            shares += [rows / widths.total() for width, rows in widths.items() if width > 1]
    return max(shares)


def _are_alike_below_titles(widths: Iterable[int]) -> bool:
    """Whether the last line's width, once it has appeared, is that of every line."""
    earlier, current, returned = set(), None, False
    for width in widths:
        if width != current:
            current, returned = width, width in earlier
            earlier.add(width)
    return not returned


def _are_spaced_numbers(head: list[str]) -> bool:
    rows = [_fields(line) for line in head]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    fields = [field for row in rows[1:] for field in row[:50]]
    numbers = sum(bool(re.fullmatch(PATTERNS["."], field)) for field in fields)
    is_regular = sum(len(row) == width for row in rows) >= 0.9 * len(rows)
    return is_regular and 2 * numbers >= len(fields) > len(head)


def _fields(line: str) -> list[str]:
    return list(map(_unquoted, _FIELD.findall(line))) if '"' in line else line.split()


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _rows_among(lines: list[str], width: int, separator: str) -> list[list[str]]:
    """The ``lines`` of one cell as rows, if nearly all have the table's ``width``."""
    rows = [next(_reader([line.replace('""', "")], separator)) for line in lines if line.strip()]
    fitting = [row for row in rows if len(row) == width]
    return fitting if len(fitting) >= 0.8 * len(rows) else []


def _are_like(rows: list[list[str]], cells: list[str], earlier: Iterable[list[str]]) -> bool:
    """Whether, in a column that no quote spans, ``rows`` hold what the rows around them do."""
    everything = [*rows, cells, *(row for row in earlier if len(row) == len(cells))]
    for place in (place for place, cell in enumerate(cells) if not re.search("[\r\n]", cell)):
        shapes = [re.sub(r"\S*[0-9]\S*", "0", row[place]) for row in everything]
        counts = Counter(shapes)
        if sum(counts[shape] > 1 for shape in shapes[: len(rows)]) >= 0.8 * len(rows):
            return True
    return False
