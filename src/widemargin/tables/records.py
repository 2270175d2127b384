"""Encoding one record, without the data frame that would take a hundred times as long."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.tables.cells import blanked, missing_numbers, with_text_inferred
from widemargin.tables.column import Column
from widemargin.tables.columns import Category
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.numerals import LARGEST

Features = tuple[float | None, Indices, Floats]  # The measure, and the others that are not zero.

_NONE: tuple[Indices, Floats] = np.zeros(0, np.int64), np.zeros(0)
_REMEMBERED = 4096  # Distinct cells of a column.
_NUMBERS = (float, int, np.float64, np.float32, np.int64, np.int32)


class RecordEncoder:
    """Plain numbers and known categories are taken as they are. The column reads any other cell.

    Nothing in it changes but ``lru_cache``s, so threads may share it.
    """

    def __init__(self, encoding: TableEncoding) -> None:
        self.encoding = encoding
        self._readers = [(column.name, self._reader(column)) for column in encoding.columns]
        self._has_sequences = any(column.kind == "sequence" for column in encoding.columns)
        widths = [len(column.other_features()) for column in encoding.columns]
        *self._starts, self._width = np.cumsum([len(encoding.scaling.scales), *widths]).tolist()

    def encode(self, record: Mapping[str, Any]) -> Matrix:
        if self._has_sequences or not all(name in record for name, _ in self._readers):
            # A name may be spelled otherwise, or be that of a vector. If not, this says so.
            cells = {name: pd.Series([cell], dtype=object) for name, cell in record.items()}
            return self.encoding.encode(pd.DataFrame(cells or {"": None}, [0]))
        row, measures, scaling = np.zeros((1, self._width)), [], self.encoding.scaling
        for (name, read), start in zip(self._readers, self._starts, strict=True):
            measure, places, values = read(record[name])
            if measure is not None:
                measures.append(measure)
            if len(places):
                row[0, start + places] = values
        row[:, : len(measures)] = scaling.apply(np.array([measures], np.float64))
        return scaling.finish(sparse.csr_matrix(row) if self.encoding.is_sparse else row)

    def _reader(self, column: Column) -> Callable[[Any], Features]:
        words = self.encoding.missing
        by_column = partial(_by_column, column, words)
        remembered = lru_cache(_REMEMBERED, typed=True)(by_column)
        blanks = set(missing_numbers(words))
        # A bare number in a column of percentages needs the warning that the column gives.
        is_number = column.kind == "number" and getattr(column, "unit", "") != "%"
        known = {}
        if isinstance(column, Category):
            rows = _encoded(column, words, column.categories).others
            for value, a, b in zip(column.categories, rows.indptr, rows.indptr[1:], strict=False):
                known[value] = None, rows.indices[a:b], rows.data[a:b]

        def read(cell: Any) -> Features:
            if is_number and type(cell) in _NUMBERS and abs(cell) <= LARGEST and cell not in blanks:
                return float(cell), *_NONE
            if is_number and type(cell) is int and abs(cell) > LARGEST:
                cell = np.inf  # Which the column refuses by name. pandas would overflow.
            if type(cell) is str and cell in known:
                return known[cell]
            if cell is None or (type(cell) in _NUMBERS and cell != cell):
                return remembered(None)  # Each NaN would count as another key.
            is_short = type(cell) in (bool, *_NUMBERS) or (type(cell) is str and len(cell) < 200)
            return (remembered if is_short else by_column)(cell)

        return read


def _encoded(column: Column, words: list[str], cells: list[Any]) -> Any:
    frame = with_text_inferred(pd.DataFrame({column.name: pd.Series(cells, dtype=object)}))
    return column.encode(blanked(frame, words)[column.name])


def _by_column(column: Column, words: list[str], cell: Any) -> Features:
    measure, others = _encoded(column, words, [cell])
    row = sparse.csr_matrix(np.zeros((1, 0)) if others is None else others)
    return None if measure is None else float(measure[0]), row.indices, row.data
