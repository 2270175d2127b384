"""Rows that stand for a whole file, so that each part of it is read as the whole would be.

How a cell is read may depend on others: one 1.234,5 shows the decimal mark, and one 31/01/2024
shows that days come first. Only their form matters, and a file has few forms.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.written import WrittenTable
from widemargin.runtime.arrays import Indices
from widemargin.tables.cells import as_strings, with_text_inferred

Part = WrittenTable | Records

MOST_FORMS = 300  # Of a column. Prose has many more, and none of them matters.
# Applied in turn, these give a cell's form: 1,234.5 and 9,876.0 both become 9,999.9.
_RULES = (
    (r"(?s)^.{40,}$", "long"),
    ("[0-9]{16,}", "#"),
    (r"^(1[3-9]|[23][0-9])([-/.])([0-9]+[-/.])", r"d\2\3"),  # A day that can be no month.
    (r"^([0-9]{1,2}[-/.])(1[3-9]|[23][0-9])([-/.])", r"\1d\3"),
    (r"^([^0-9]*)0", r"\1o"),
    ("[0-9]", "9"),
    ("9{4,}", "9999"),
)


def forms_of(cells: pd.Series) -> pd.Series:
    """Each cell's text, but for which digits it has. Of typed cells, their type and if empty."""
    if cells.dtype.kind in "biufmM" or pd.api.types.is_list_like(cells.iloc[0]):
        return cells.isna() + 2 * ord(cells.dtype.kind)
    text = pa.chunked_array(pa.array(as_strings(cells))).combine_chunks().dictionary_encode()
    forms = text.dictionary
    for pattern, form in _RULES:
        forms = pc.replace_substring_regex(forms, pattern, form)
    return pd.Series(pd.arrays.ArrowExtensionArray(forms.take(text.indices).fill_null("")))


class Examples:
    """``rows`` has the first row of each of the ``keys`` that a column's cells have."""

    def __init__(self, keys: Callable[[pd.Series], pd.Series] = forms_of, most: int = MOST_FORMS):
        self._keys, self._most = keys, most
        self._seen: dict[Any, set[Any]] = defaultdict(set)
        self.rows: Any = None

    def add(self, part: Part) -> None:
        if len(places := self.new_in(part)):
            self.rows = joined(self.rows, taken(part, places))

    def new_in(self, part: Part) -> Indices:
        """The rows that have a new key, which from now on is known."""
        places = set()
        for name, keys in self._columns(part):
            seen = self._seen[name]
            firsts = keys.reset_index(drop=True).drop_duplicates()
            new = firsts[[key not in seen for key in firsts.tolist()]].head(self._most - len(seen))
            seen.update(new.tolist())
            places.update(new.index.tolist())
        return np.array(sorted(places), np.int64)

    def _columns(self, part: Part) -> Any:
        if isinstance(part, WrittenTable):
            return ((name, self._keys(cells)) for name, cells in _cells(part).items())
        matrix, rows = part.matrix, np.arange(len(part))
        ends = matrix.indices.min(initial=1), matrix.indices.max(initial=0)
        found = [("label", self._keys(pd.Series(part.labels, name="label")))]
        for end in ends:  # These show the first index and the width.
            at = matrix.indptr.searchsorted(
                np.argmax(np.append(matrix.indices == end, True)), "right"
            )
            found.append((end, pd.Series(rows == at - 1)))
        return found


def _cells(table: WrittenTable) -> pd.DataFrame:
    return table.cells if table.text is None else table.text.frame()


def taken(part: Any, places: Indices) -> Any:
    if isinstance(part, Records):
        return part.take(places)
    return replace(part, cells=_cells(part).iloc[places], text=None, spelled=set())


def joined(first: Any, second: Any) -> Any:
    """Either may be None."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, Records):
        return first.joined(second)
    cells = pd.concat([_cells(first), _cells(second)])
    cells = with_text_inferred(cells) if first.is_typed else cells
    return replace(first, cells=cells, text=None, spelled=set())


def lines_of(part: Part) -> Any:
    return part.lines if isinstance(part, Records) else part.cells.index.to_numpy()
