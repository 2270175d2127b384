"""Splitting CSV and TSV text into rows of cells."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, tee
from typing import Any, TypeAlias

from widemargin.io.streams import format_suffix
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.numerals import PATTERNS

Row: TypeAlias = tuple[int, list[str]]  # The line that it starts on, and its cells.

_LONGEST_CELL = 2**24
_HEAD = 200  # Rows that choose the separator.
_SURELY_ROWS = 5  # Fewer lines in one cell may look like rows by chance.
_SEPARATORS = "\t;,|"  # The first wins a tie: "1,5;2,5" has two cells.
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')
_FIELD = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S+')
_ALIGNED_NUMBERS = re.compile(r"[0-9]\.? {2,}[-+.0-9]")


class DelimitedText:
    """A file's UTF-8 text. Its lines are made as they are needed: short ones are costly."""

    def __init__(self, path: FilePath, chunks: Iterable[bytes], skip_lines: int = 0) -> None:
        buffer = io.BytesIO()
        buffer.writelines(chunks)  # Joining them would hold the file twice.
        content = buffer.getvalue()
        if content.count(b"\0", 0, 4096) > len(content[:4096]) / 4:
            raise ValueError(
                f"{path} is full of zero bytes, so it is not plain text. If it is a table, give "
                "its `encoding`, such as utf-16."
            )
        try:
            content.isascii() or content.decode()
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{path}, line {line}: this is not utf-8 text. Save the file as UTF-8, or give "
                "its `encoding`: cp1252 for Excel's plain CSV, utf-16 for its Unicode text."
            ) from None
        # Files that were joined end to end have a byte-order mark each.
        self._content = content.replace("\ufeff".encode(), b"").replace(b"\0", b"")
        self._path, self._skipped = path, skip_lines
        hint = re.fullmatch(r"sep=(.)\s*", next(self._lines(), ""))  # Written for Excel.
        self._hinted = hint[1] if hint and not skip_lines else None
        self._skipped += self._hinted is not None

    def _lines(self) -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        return islice(text, self._skipped, None)

    def find_separator(self) -> str:
        """The separator that gives the most rows the same number of cells. " " is any space."""
        if self._hinted:
            return self._hinted
        head = list(islice(filter(str.strip, self._lines()), _HEAD))
        shares = {separator: _regular_share(head, separator) for separator in _SEPARATORS}
        best = max(shares, key=lambda separator: shares[separator])
        if format_suffix(self._path) in (".tsv", ".tab") and not any("\t" in line for line in head):
            return best if shares[best] >= 0.9 else "\t"  # It may be one column of prose.
        if shares[best] < 0.5:
            return " " if _are_spaced_numbers(head) else ","
        if best == "\t" and _are_spaced_numbers(head):  # Typed with tabs and spaces mixed?
            is_aligned = 2 * sum(bool(_ALIGNED_NUMBERS.search(line)) for line in head) > len(head)
            if is_aligned or not self._has_a_row_on_each_line():
                widths = (len(_fields(line)) for line in self._lines() if line.strip())
                return " " if _are_alike_below_titles(widths) else best
        return best

    def rows(self, separator: str) -> Iterator[Row]:
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"`separator` must be one character, not {separator!r}.")
        if separator == " ":
            return enumerate(map(_fields, self._lines()), self._skipped + 1)
        if separator == "\t" and self._has_a_row_on_each_line():
            # Many TSV files quote nothing, and a stray quote must not swallow the lines after it.
            cells = (line.split("\t") for line in self._lines())
            rows = ([_unquoted(c) if '"' in c else c for c in row] for row in cells)
            return enumerate(rows, self._skipped + 1)
        return self._quoted_rows(separator)

    def _has_a_row_on_each_line(self) -> bool:
        return _are_alike_below_titles(line.count("\t") for line in self._lines() if line.strip())

    def _quoted_rows(self, separator: str) -> Iterator[Row]:
        read, lines = tee(self._lines())
        reader, done = _reader(read, separator), 0
        earlier: deque[list[str]] = deque(maxlen=20)
        suspects, long_cells = [], 0
        try:
            for cells in reader:
                line, first = self._skipped + done + 1, next(lines)
                if reader.line_num > done + 1:
                    others = list(islice(lines, reader.line_num - done - 1))
                    # Padding after a quote is let pass, but not if the cell has several lines.
                    next(_reader([first, *others], separator, strict=True))
                    rows, long_cells = _rows_among(others, len(cells), separator), long_cells + 1
                    suspects += [(line, line + len(others))] * bool(rows)
                    if len(rows) >= _SURELY_ROWS and _are_like(rows, cells, earlier):
                        raise ValueError(self._swallowed(*suspects[-1]))
                yield line, [] if first.isspace() else cells
                earlier.append(cells)
                done = reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"{self._path}, line {self._skipped + done + 1}: a quote is never closed, or a "
                f"cell has more than {_LONGEST_CELL:,} characters ({error}). Inside a quoted "
                'cell, write a quote as "".'
            ) from None
        if suspects and long_cells <= max(2, done / 100):  # Or else they are the file's habit.
            warn(self._swallowed(*suspects[0]))

    def _swallowed(self, first: int, last: int) -> str:
        """A stray quote that a later one happens to close turns the rows between into one cell."""
        return (
            f"{self._path}, line {first}: a quote opens a cell that runs on to line {last}, and "
            "the lines in it look like rows of the table. If they are, remove that quote, or "
            'quote the whole cell and write the quote inside it as "".'
        )


def _reader(lines: Iterable[str], separator: str, **settings: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **settings)


def _regular_share(head: list[str], separator: str) -> float:
    shares = [0.0]
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)[: 1 + (separator == "\t")]:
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
