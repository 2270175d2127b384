"""``svm-scale``'s range files, and its arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from widemargin.io.data.libsvm_text import LARGEST_INDEX, Records, shown
from widemargin.io.foreign.text import Lines, formatted
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.cells import listed
from widemargin.tables.encoding import on_columns

_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class MinMax:
    """Takes each of ``lows`` to ``lower``, and each of ``highs`` to ``upper``."""

    lower: float
    upper: float
    lows: Floats
    highs: Floats

    def apply(self, values: Floats, which: Any = slice(None)) -> Floats:
        """The operations are in ``svm-scale``'s order, so that the digits are the same."""
        lows, highs = self.lows[which], self.highs[which]
        with np.errstate(all="ignore"):
            scaled = self.lower + (self.upper - self.lower) * (values - lows) / (highs - lows)
        scaled = np.where(values == lows, self.lower, np.where(values == highs, self.upper, scaled))
        if not np.isfinite(scaled).all():
            raise ValueError("A value cannot be scaled: its range is empty, or overflows float64.")
        return scaled

    def centres_and_scales(self) -> tuple[Floats, Floats]:
        """The same map, as ``(x - centres) / scales``."""
        with np.errstate(all="ignore"):
            scales = (self.highs - self.lows) / (self.upper - self.lower)
            return self.lows - self.lower * scales, scales


@dataclass(frozen=True)
class Ranges:
    """The features that are not among the ascending ``indices`` are left out."""

    indices: Indices
    features: MinMax
    target: MinMax | None = None

    @classmethod
    def learn(cls, matrix: Matrix, lower: float, upper: float) -> "Ranges":
        """A value that is not written counts as zero. Constant features are left out."""
        indices = np.unique(matrix.indices)
        if not len(indices):
            return cls(indices, MinMax(lower, upper, np.empty(0), np.empty(0)))
        used = on_columns(matrix, indices)
        lows, highs = used.min(axis=0).toarray()[0], used.max(axis=0).toarray()[0]
        varies = lows < highs
        return cls(indices[varies], MinMax(lower, upper, lows[varies], highs[varies]))

    @classmethod
    def read(cls, path: FilePath) -> "Ranges":
        lines = Lines(path)
        start = 3 if lines.texts[0] == b"y" else 0
        if start < len(lines) and lines.texts[start] != b"x":
            cause = f"a range file has the line 'x' here, not {shown(lines.texts[start])}"
            raise lines.fault(start, cause)
        if len(lines) < start + 2:
            raise ValueError(f"{path} is cut short: it has no limits for the features.")
        lines.check_ended()

        def limits(place: int) -> list[float]:
            lower, upper = lines.table(place, place + 1, 2, "the limits")[0].tolist()
            if not lower < upper:
                raise lines.fault(place, "the lower limit is not below the upper one")
            return [lower, upper]

        indices, lows, highs = lines.table(start + 2, len(lines), 3, "a feature's range").T
        usable = (indices == np.rint(indices)) & (indices >= 0) & (indices <= LARGEST_INDEX)
        usable[1:] &= indices[1:] > indices[:-1]
        if not (usable := usable & (lows <= highs)).all():
            cause = "expected a whole index above the last one, then a minimum and a maximum"
            raise lines.fault(start + 2 + int(usable.argmin()), cause)
        varies = lows < highs
        lower, upper = limits(start + 1)
        features, target = MinMax(lower, upper, lows[varies], highs[varies]), None
        if start:
            lower, upper = limits(1)
            target = MinMax(lower, upper, *lines.table(2, 3, 2, "the target's range").T)
        return cls(indices[varies].astype(np.int64), features, target)

    def with_target(self, targets: Floats, lower: float, upper: float) -> "Ranges":
        extremes = targets.min(keepdims=True), targets.max(keepdims=True)
        return replace(self, target=MinMax(lower, upper, *extremes))

    def warn_of_other_features(self, matrix: Matrix, path: FilePath) -> None:
        if len(new := np.setdiff1d(Ranges.learn(matrix, 0, 1).indices, self.indices)):
            warn(f"Left out the features that {path} does not have: {listed(new.tolist(), 5)}.")

    def text(self) -> str:
        lines, x, y = [], self.features, self.target
        if y is not None:
            lines += ["y", formatted(y.lower, y.upper), formatted(*y.lows, *y.highs)]
        lines += ["x", formatted(x.lower, x.upper), *map(formatted, self.indices, x.lows, x.highs)]
        return "\n".join(lines) + "\n"


def scaled_lines(ranges: Ranges, records: Records) -> Iterator[str]:
    """``svm-scale``'s output. Whatever can fail does so at once, before the first line is taken."""
    matrix, labels = on_columns(records.matrix, ranges.indices), records.labels
    targets = iter((labels if ranges.target is None else ranges.target.apply(labels)).tolist())
    values = ranges.features.apply(matrix.data, matrix.indices)
    zeros = ranges.features.apply(np.zeros(len(ranges.indices)))
    filled = np.flatnonzero(zeros)  # Where a value that is not written becomes one that must be.
    step = max(1, _VALUES_AT_ONCE // (1 + len(filled) + matrix.nnz // matrix.shape[0]))

    def lines() -> Iterator[str]:
        width, written = matrix.shape[1], 0
        for first in range(0, matrix.shape[0], step):
            starts = matrix.indptr[first : first + step + 1]
            rows, part = np.arange(len(starts) - 1), slice(starts[0], starts[-1])
            given = np.repeat(rows * width, np.diff(starts)) + matrix.indices[part]
            cells = np.concatenate([given, (rows[:, None] * width + filled).ravel()])
            cells, firsts = np.unique(cells, return_index=True)
            numbers = np.concatenate([values[part], np.tile(zeros[filled], len(rows))])[firsts]
            cells, numbers = cells[numbers != 0], numbers[numbers != 0].tolist()
            indices = ranges.indices[cells % width].tolist()
            pairs = [f"{index}:{value:g} " for index, value in zip(indices, numbers, strict=True)]
            for start, stop in pairwise(np.searchsorted(cells, np.arange(len(starts)) * width)):
                yield f"{next(targets):.17g} {''.join(pairs[start:stop])}\n"
            written += len(cells)
        if written > records.matrix.nnz:
            warn(
                f"The data had {records.matrix.nnz:,} values, and now has {written:,}. If it is "
                "sparse and not negative, -l 0 keeps it sparse."
            )

    return lines()
