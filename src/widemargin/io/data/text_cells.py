"""A text file's cells in a few large arrays, and its columns of plain numbers, read all at once.

pandas takes longer to hand out each column of a wide table than it takes to read the whole file.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.runtime.arrays import Floats, Mask
from widemargin.tables.cells import MISSING

_LOOKED_AT = 2000  # Rows that show whether two spellings are one number.
_WHOLE = "-?(?:0|[1-9][0-9]{0,14})"  # No code, such as 007.
_GROUPED = "-?[1-9][0-9]{0,2}[.,][0-9]{3}"  # Its mark may be one of thousands.


@dataclass(frozen=True)
class TextCells:
    """Each of the ``blocks`` has some rows, column after column, of ``width`` columns.

    Any columns past those that have ``names`` are not part of the table.
    """

    names: list[str]
    index: pd.Index
    blocks: list[pa.Array]
    width: int

    def _spans(self) -> Iterator[tuple[pa.Array, slice]]:
        """Each block, and its rows."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start := start + len(block) // self.width)

    def _array(self, place: int) -> pd.api.extensions.ExtensionArray:
        counts = (len(block) // self.width for block in self.blocks)
        parts = [b.slice(place * n, n) for b, n in zip(self.blocks, counts, strict=True)]
        return pd.arrays.ArrowExtensionArray(pa.chunked_array(parts, pa.string()))

    def column(self, place: int) -> pd.Series:
        return pd.Series(self._array(place), self.index, name=self.names[place])

    def row(self, number: int) -> list[str]:
        block, rows = next(span for span in self._spans() if number < span[1].stop)
        places = np.arange(len(self.names)) * (rows.stop - rows.start) + number - rows.start
        return block.take(places).to_pylist()

    def without(self, lines: Collection[int]) -> "TextCells":
        kept = ~self.index.isin(lines)
        blocks = [block.filter(np.tile(kept[rows], self.width)) for block, rows in self._spans()]
        return replace(self, index=self.index[kept], blocks=list(filter(len, blocks)))

    def frame(self, places: Collection[int] | None = None) -> pd.DataFrame:
        places = range(len(self.names)) if places is None else places
        frame = pd.DataFrame(
            {place: self._array(place) for place in places}, self.index, copy=False
        )
        return frame.set_axis([self.names[place] for place in places], axis=1)

    def with_numbers(self, decimal: str | None, separator: str) -> tuple[pd.DataFrame, str | None]:
        """``frame``, with numbers in the columns that can be nothing else, and the decimal mark.

        The mark is None unless it was given or some cell shows it. Where it is in any doubt, every
        column stays text.
        """
        marks = [mark for mark in ".," if self._has(mark)]
        mark = decimal or (marks[0] if marks else ".")
        shown = decimal or (mark if self._shows(mark) else None)
        is_sure = shown or not marks or (mark == "." and separator != ";")
        if set(marks) - {mark} or not is_sure:
            return self.frame(), decimal
        values, is_plain = self._numbers(mark)
        is_whole = ((values == np.round(values)) & (np.abs(values) < 2**53)).all(axis=1)
        parts, places = [], []
        for kind, own in (np.float64, is_plain & ~is_whole), (np.int64, is_plain & is_whole):
            parts.append(
                pd.DataFrame(values[own].T.astype(kind, copy=False), self.index, copy=False)
            )
            places.append(np.flatnonzero(own))
        places.append(np.flatnonzero(~is_plain))
        frame = pd.concat([*parts, self.frame(places[-1].tolist())], axis=1, ignore_index=True)
        frame = frame.take(np.argsort(np.concatenate(places)), axis=1)
        return frame.set_axis(self.names, axis=1), shown

    def _has(self, mark: str) -> bool:
        """Whether any cell that may be a number has it."""
        pattern = f"^[^a-zA-Z]*(?:[{mark}][0-9]|[0-9][{mark}]$)"
        # The first few usually settle it, if there are any.
        parts = (part for block in self.blocks for part in (block[:1000], block[1000:]))
        candidates = (part.filter(pc.match_substring(part, mark)) for part in parts)
        return any(pc.any(pc.match_substring_regex(own, pattern)).as_py() for own in candidates)

    def _shows(self, mark: str) -> bool:
        """Whether some of the first numbers cannot be read without this decimal mark."""
        head = self.blocks[0][: 10 * _LOOKED_AT]
        marked = head.filter(pc.match_substring_regex(head, f"^{_WHOLE}[{mark}][0-9]+$"))
        return not pc.all(pc.match_substring_regex(marked, f"^{_GROUPED}$"), min_count=0).as_py()

    def _numbers(self, mark: str) -> tuple[Floats, Mask]:
        """Columns by rows, and which columns hold only plain numbers and empty cells."""
        values, is_plain = np.empty((self.width, len(self.index))), np.ones(self.width, bool)
        pattern = f"^{_WHOLE}(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]{{1,2}})?$"
        for block, rows in self._spans():
            is_number = pc.match_substring_regex(block, pattern)
            text = pc.if_else(is_number, block, None)
            text = pc.replace_substring(text, ",", ".") if mark == "," else text
            numbers = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
            values[:, rows] = numbers.reshape(self.width, -1)
            odd = np.flatnonzero(np.isnan(numbers))
            odd = odd[~np.asarray(pc.is_in(block.take(odd), pa.array(MISSING)))]
            is_plain[odd // (rows.stop - rows.start)] = False
            if rows.start < _LOOKED_AT:
                lengths = np.asarray(pc.binary_length(block)).reshape(self.width, -1)
                is_plain &= ~_has_two_spellings(values[:, rows], lengths)
        return values[: len(self.names)], is_plain[: len(self.names)]


def _has_two_spellings(values: Floats, lengths: np.ndarray) -> Mask:
    """Which columns have such as 3.1 and 3.10. They may be codes, and so get a closer look."""
    order = np.argsort(values, axis=1)
    values, lengths = (np.take_along_axis(each, order, axis=1) for each in (values, lengths))
    are_equal = (np.diff(values, axis=1) == 0) & (values[:, 1:] != 0)  # Not so 0.0 and -0.0.
    return (are_equal & (np.diff(lengths, axis=1) != 0)).any(axis=1)
