"""Replacing each column's values by their ranks among the training values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Mask, Matrix

_MOST_KNOTS = 1000
_SPAN = math.sqrt(12)  # Ranks that are spread evenly over it have a variance of 1.


@dataclass
class Ranks:
    """For each column, a rising line through ``(values, ranks)``, which is level beyond its ends.

    Equal values share the mean of their ranks. Column ``j`` has the knots from ``starts[j]`` to
    ``starts[j + 1]``.
    """

    values: Floats
    ranks: Floats
    starts: Indices

    def __post_init__(self) -> None:
        starts, count = self.starts, len(self.values)
        is_whole = starts.ndim == 1 and starts.dtype.kind == "i" and len(starts)
        is_whole = is_whole and starts[0] == 0 and starts[-1] == count and all(np.diff(starts) > 0)
        is_whole = is_whole and self.values.shape == self.ranks.shape == (count,)
        if not (is_whole and np.isfinite([self.values, self.ranks]).all()):
            raise ValueError("its ranks do not match its columns")

    @classmethod
    def learn(cls, numbers: Matrix, centred: bool) -> "Ranks":
        """Unless they are ``centred``, the ranks begin at 0. In sparse rows, 0 stays 0."""
        count, is_sparse = numbers.shape[0], sparse.issparse(numbers)
        if is_sparse:
            by_column = numbers.tocsc()
            columns = np.split(by_column.data, by_column.indptr[1:-1])
        lines = [_line(column, count) for column in (columns if is_sparse else numbers.T)]
        for values, ranks in lines:
            ranks -= np.interp(0, values, ranks) if is_sparse else 0.5 if centred else ranks[0]
        values, ranks = map(np.concatenate, zip(*lines, strict=True))
        return cls(values, _SPAN * ranks, np.cumsum([0, *(len(own) for own, _ in lines)]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def keeping(self, columns: Mask) -> "Ranks":
        lengths = np.diff(self.starts)
        knots = np.repeat(columns, lengths)
        return Ranks(self.values[knots], self.ranks[knots], np.cumsum([0, *lengths[columns]]))

    def apply(self, numbers: Matrix) -> Matrix:
        return self._interpolate(numbers, self.values, self.ranks)

    def invert(self, ranks: Floats) -> Floats:
        return self._interpolate(ranks, self.ranks, self.values)

    def _interpolate(self, table: Matrix, inputs: Floats, outputs: Floats) -> Matrix:
        def along(column: int, cells: Floats) -> Floats:
            own = slice(self.starts[column], self.starts[column + 1])
            return np.interp(cells, inputs[own], outputs[own])

        if not len(self):
            return table.copy()
        if not sparse.issparse(table):
            return np.column_stack([along(j, cells) for j, cells in enumerate(table.T)])
        result = table.tocsc(copy=True)
        result.sum_duplicates()
        for j in np.flatnonzero(np.diff(result.indptr)).tolist():
            cells = result.data[result.indptr[j] : result.indptr[j + 1]]
            cells[:] = along(j, cells)
        return result.tocsr()


def _line(stored: Floats, count: int) -> tuple[Floats, Floats]:
    """Knots for a column of ``count`` values. Those that are not ``stored`` are zero."""
    absent = count - len(stored)
    values, counts = np.unique(np.append(stored, [0.0] * bool(absent)), return_counts=True)
    counts[values == 0] += max(0, absent - 1)
    ends = np.cumsum(counts)
    kept = np.arange(len(values))
    if len(values) > _MOST_KNOTS:
        kept = np.unique(ends.searchsorted(np.linspace(1, count, _MOST_KNOTS)))
    return values[kept], (ends - counts / 2)[kept] / count
