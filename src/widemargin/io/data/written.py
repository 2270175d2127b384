"""A table's cells as its file has them. They become numbers only once their role is known."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.io.data.text_cells import TextCells
from widemargin.runtime.arrays import Floats
from widemargin.runtime.compat import text_dtype
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.cells import MISSING, as_strings, blanked, emptied, listed, reading_as
from widemargin.tables.numerals import NO_NUMBER, Numerals
from widemargin.tables.spellings import codes_that_look_equal

# Codes, which a number could not give back: 007, or more digits than float64 holds.
_CODE = r"^(?:0[0-9]+|[0-9]{16,})$"
_ROWS_AT_ONCE = 2**16  # Bounds the temporary arrays, which for short cells dwarf the file.
_LOOKED_AT = 2000
_FEW_CODES = 200
_PLAIN = (np.dtypes.Float64DType, np.dtypes.Int64DType)


@dataclass
class WrittenTable:
    """Stripped text, with "" for an empty cell, and typed cells as they are.

    Attributes
    ----------
    cells
        Indexed by line.
    missing
        More words that mean "no value".
    decimal
        The decimal mark, if the user gave it.
    separator
        Between the cells of a text file.
    is_typed
        Whether every column has its type already, so that text stays text.
    text
        Of a text file, its cells as written, among them any that ``cells`` has as numbers.
    ends_with_target
        Whether the format's custom is that the last column is the target.
    is_residue_list
        Whether each row is a chain, which took a line for each residue.
    spelled
        The columns in which ``converted`` met numbers that Python would write otherwise.
    """

    path: FilePath
    cells: pd.DataFrame
    missing: Collection[str] = ()
    decimal: str | None = None
    separator: str | None = None
    is_typed: bool = False
    is_fasta: bool = False
    text: TextCells | None = None
    ends_with_target: bool = False
    is_residue_list: bool = False
    spelled: set[str] = field(default_factory=set)

    def rename(self, names: Collection[str]) -> None:
        self.cells = self.cells.set_axis(names, axis=1)
        self.text = self.text and replace(self.text, names=list(names))

    def written(self, name: str, blanks: Collection[str] = ("",)) -> pd.Series:
        """One column, with NaN for its empty cells alone, or for those that are ``blanks``."""
        cells = self.cells[name]
        if self.text and not _is_text(cells) and name in self.text.names:
            cells = self.text.column(self.text.names.index(name))
        if not _is_text(cells) or self.is_typed:
            return cells
        words = pa.array(blanks)
        parts = (_blanked(part, words).cast(pa.large_string()) for _, part in _parts(cells))
        text = pa.chunked_array(parts, pa.large_string())
        return pd.Series(pd.array(text, text_dtype()), cells.index, name=name)

    def words(self, name: str) -> pd.Series:
        """``written``, with NaN for the ``missing`` words too."""
        return blanked(self.written(name).to_frame(), self.missing)[name]

    def converted(
        self,
        words: Collection[str] = (),
        unused: Collection[str] = (),
        blanks: Collection[str] = ("",),
    ) -> pd.DataFrame:
        """The table, with numbers in each column that holds nothing else.

        The columns ``words`` and ``unused`` stay as written. The latter still help to show which
        decimal mark the file has. Other text is missing where it is one of ``blanks``.
        """
        numbers: dict[str, Floats] = {}
        words = {*words, "name", "sequence"} if self.is_fasta else set(words)
        types = zip(self.cells.columns.tolist(), self.cells.dtypes.tolist(), strict=True)
        # The others are numbers already, and are not taken one by one: there may be thousands.
        names = [name for name, kind in types if type(kind) not in _PLAIN or name in words]
        if not self.is_typed:
            try:
                numbers = self._numbers([name for name in names if name not in words], set(unused))
            except ValueError as error:
                raise ValueError(f"{self.path}, {error}") from None
        columns = {name: _whole_if_so(values) for name, values in numbers.items()}
        for name in (name for name in names if name not in numbers):
            columns[name] = self.written(name, ("",) if name in words else blanks)
        frame = pd.DataFrame({name: columns[name] for name in names}, self.cells.index, copy=False)
        if len(names) < self.cells.shape[1]:
            frame = pd.concat([self.cells.drop(columns=names), frame], axis=1)[self.cells.columns]
        return blanked(frame, self.missing)

    def warn_of_merged_codes(self, converted: pd.DataFrame, chosen: Collection[str]) -> None:
        """Of the columns that became numbers by a guess: their kind was not ``chosen``."""
        unread = {name for name, kind in self.cells.dtypes.items() if type(kind) not in _PLAIN}
        for name, dtype in converted.dtypes.items():
            if name in unread and dtype.kind in "iuf" and name not in chosen:
                warn_of_merged_codes(self.path, self.cells[name])

    def _numbers(self, names: list[str], unused: set[str]) -> dict[str, Floats]:
        blanks = pa.array([*MISSING, *map(str.strip, self.missing)])
        numbers: dict[str, Floats] = {}
        spelled: dict[str, Numerals] = {}  # Those that are not as Python writes numbers.
        columns = [c for name in names if (c := self.cells[name]).dtype == object or _is_text(c)]
        for cells in columns:
            if (plain := _plain_numbers(cells, blanks)) is not None:
                numbers[cells.name] = plain
            elif self._starts_with_numbers(cells) and not _has_codes(cells):
                spelled[cells.name] = self._numerals(cells)
        spelled = {name: numerals for name, numerals in spelled.items() if numerals.are_all_valid()}
        if spelled or self.separator == ";" or self.decimal == ",":  # Then 1.234 may be 1234.
            dotted = [name for name in numbers if _has(pa.array(self.cells[name]), "[.]")]
            spelled |= {name: self._numerals(self.cells[name]) for name in dotted}
        self.spelled.update(spelled)
        marks = set().union(*(numerals.evidence for numerals in spelled.values()))
        decimal = self.decimal or (marks.pop() if len(marks) == 1 else None)
        for name, numerals in spelled.items():
            if name not in unused and numerals.are_all_valid():  # Not so "inf", which is plain.
                usual = None if numerals.has_comma or self.separator == ";" else "."
                values, cells = numerals.values(decimal or usual), self.cells[name]
                numbers[name] = values[_codes(cells)] if _is_text(cells) else values
        return {name: values for name, values in numbers.items() if name not in unused}

    def _starts_with_numbers(self, cells: pd.Series) -> bool:
        """Prose, dates and identifiers show what they are in their first cells."""
        if cells.dtype != object:
            head = pa.array(cells.head(100))
            words = head.filter(pc.invert(pc.is_in(head, pa.array([*NO_NUMBER, *self.missing]))))
            if _has(words, "^[a-zA-Z][^0-9]*$") or not _has(pa.array(cells), "[0-9]"):
                return False
        return self._numerals(cells.head(100)).are_all_valid()

    def _numerals(self, cells: pd.Series) -> Numerals:
        """Of a text's distinct cells: where cells are short they are few, and parsing is costly."""
        if _is_text(cells):
            cells = as_strings(cells.iloc[_first_places(cells)])
        return Numerals(emptied(cells, cells.isin([word.strip() for word in self.missing])))


def _has(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype) or cells.dtype == pd.ArrowDtype(pa.string())


def _parts(cells: pd.Series) -> Iterator[tuple[slice, pa.Array]]:
    text = pa.array(cells)
    for start in range(0, len(text), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield rows, pa.concat_arrays(getattr(text[rows], "chunks", [text[rows]]))


def _blanked(text: pa.Array, blanks: pa.Array) -> pa.Array:
    are_blank = pc.is_in(text, blanks)
    return pc.if_else(are_blank, None, text) if pc.any(are_blank).as_py() else text


def _plain_numbers(cells: pd.Series, blanks: pa.Array) -> Floats | None:
    """None unless every cell is blank, or is a number as Python writes one and no code."""
    if cells.dtype == object:
        return None
    numbers = np.empty(len(cells))
    try:
        _blanked(pa.array(cells)[:100], blanks).cast(pa.float64())  # Arrow goes on past an error.
        for rows, text in _parts(cells):
            lengths, firsts = _lengths_and_firsts(text)
            may_be_codes = (lengths > 15) | ((firsts == ord("0")) & (lengths > 1))
            if (
                may_be_codes.any()
                and pc.any(pc.ascii_is_decimal(text.filter(may_be_codes))).as_py()
            ):
                return None
            are_digits = (firsts - ord("0") < 10) & (lengths > 0)
            # Only the user's own words for "no value", such as 999, can start with a digit.
            has_blanks = len(blanks) > len(MISSING) or (
                not are_digits.all() and pc.is_in(text.filter(~are_digits), blanks).true_count
            )
            numbers[rows] = (_blanked(text, blanks) if has_blanks else text).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers


def _lengths_and_firsts(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """In bytes, from Arrow's buffers: ten times as fast as a regular expression."""
    _, offsets, data = text.buffers()
    kind = np.int64 if text.type == pa.large_string() else np.int32
    starts: np.ndarray = np.frombuffer(offsets, kind)[text.offset :][: len(text) + 1]
    return np.diff(starts), np.frombuffer(data or b"\0", np.uint8).take(starts[:-1], mode="clip")


def _has_codes(cells: pd.Series) -> bool:
    if cells.dtype == object:  # Of a sheet, with typed numbers among its cells.
        return _has(pa.array([cell for cell in cells if isinstance(cell, str)], pa.string()), _CODE)
    return _has(pa.array(cells), _CODE)


def _codes(cells: pd.Series) -> np.ndarray:
    """Each cell's place among the distinct ones, in the order in which they first appear."""
    text = pa.array(cells)
    return np.asarray(pc.index_in(text, pc.unique(text)))


def _first_places(cells: pd.Series) -> np.ndarray:
    highest = np.maximum.accumulate(_codes(cells))
    return np.searchsorted(highest, np.arange(highest[-1] + 1, dtype=highest.dtype))


def _whole_if_so(numbers: Floats) -> np.ndarray:
    """Integers, in the same memory, if all are."""
    numbers = np.require(numbers, requirements="W")
    parts = np.array_split(numbers, 1 + len(numbers) // _ROWS_AT_ONCE)
    if not all((np.abs(part) < 2**53).all() and (part == np.round(part)).all() for part in parts):
        return numbers
    for part in parts:
        part.view(np.int64)[:] = part.astype(np.int64)
    return numbers.view(np.int64)


def warn_of_merged_codes(path: FilePath, cells: pd.Series) -> None:
    if not _is_text(cells):
        return
    head = pa.array(cells)[:_LOOKED_AT]
    distinct = pc.unique(head).drop_null()
    are_few = len(distinct) <= min(_FEW_CODES, len(head) / 2)
    if are_few and (groups := codes_that_look_equal(distinct.to_pylist())):
        warn(
            f"{path}, column {cells.name!r}: {listed(groups[0])} are read as one number. If they "
            f"are different codes, give {reading_as(cells.name, 'category')}."
        )
