"""Dot products in registers: a panel of rows against a few columns at a time.

A panel is ``PANEL`` rows of the left side, repacked feature by feature so that one vector load
reads one feature of many rows. ``arguments`` fills a small tile with
``factor * x.z + x's offset + z's offset``, from which ``tiles`` makes kernel values.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import by_type, jit, jit_in_place
from widemargin.runtime.simd import (
    REGISTER_BYTES,
    REGISTER_COUNT,
    converted,
    fma,
    lane_count,
    load,
    splat,
    store,
)
from widemargin.samples.rows import by_storage

PANEL = max(64, 2 * REGISTER_BYTES)
COLUMNS = 24  # In one tile, which then stays in the first-level cache.

_STRIP = REGISTER_COUNT // 8  # Six sums of this many registers leave room for the operands.
_SPARSE_STRIP = 8


class DenseRows(NamedTuple):
    """Floats, or pairs of small integers packed in int32. Their sums are scaled by ``unit``."""

    values: Any
    offsets: Any
    factor: float
    unit: float


class SparseRows(NamedTuple):
    values: Any
    offsets: Any
    factor: float
    features: Any
    starts: Any
    width: int
    longest: int  # The most values in one row.


@jit
def _aligned(size: int, like: Any) -> Any:
    """An array that starts on a cache line, so that no vector load straddles two."""
    raw = np.empty(size + 16, like.dtype)
    start = (-np.int64(raw.ctypes.data) % 64) // raw.itemsize
    return raw[start : start + size]


@jit
def zeros(size: int, like: Any) -> Any:
    values = _aligned(size, like)
    for place in range(size):
        values[place] = 0
    return values


def _new_dense(left: DenseRows) -> Any:
    return zeros(PANEL * left.values.shape[1], left.values), zeros(PANEL, left.values)


def _pack_dense(left: DenseRows, rows: Indices, panel: Any) -> None:
    values, offsets = panel
    width, lanes = left.values.shape[1], lane_count(load(offsets, 0, _STRIP))
    factor = values.dtype.type(left.factor)
    for i in range(len(rows)):
        row, start = np.uint64(rows[i]), (i - i % lanes) * width + i % lanes
        offsets[i] = left.offsets[row]
        for feature in range(width):
            values[np.uint64(start + feature * lanes)] = left.values[row, feature] * factor


def _arguments_dense(panel: Any, right: DenseRows, cols: Indices, tile: Floats) -> None:
    values, offsets = panel
    Z, last = right.values, len(cols) - 1
    width, lanes = Z.shape[1], lane_count(load(offsets, 0, _STRIP))
    for j in range(0, len(cols), 6):
        # Past the end the last column is repeated, into rows of the tile that nobody reads.
        c0, c1 = np.uint64(cols[j]), np.uint64(cols[min(j + 1, last)])
        c2, c3 = np.uint64(cols[min(j + 2, last)]), np.uint64(cols[min(j + 3, last)])
        c4, c5 = np.uint64(cols[min(j + 4, last)]), np.uint64(cols[min(j + 5, last)])
        for strip in range(0, PANEL, lanes):
            x = load(offsets, strip, _STRIP)
            s0, s1 = x + splat(right.offsets[c0], x), x + splat(right.offsets[c1], x)
            s2, s3 = x + splat(right.offsets[c2], x), x + splat(right.offsets[c3], x)
            s4, s5 = x + splat(right.offsets[c4], x), x + splat(right.offsets[c5], x)
            for feature in range(width):
                x = load(values, strip * width + feature * lanes, _STRIP)
                s0 = fma(x, splat(Z[c0, feature], x), s0)
                s1 = fma(x, splat(Z[c1, feature], x), s1)
                s2 = fma(x, splat(Z[c2, feature], x), s2)
                s3 = fma(x, splat(Z[c3, feature], x), s3)
                s4 = fma(x, splat(Z[c4, feature], x), s4)
                s5 = fma(x, splat(Z[c5, feature], x), s5)
            at = j * PANEL + strip
            _put(tile, at, s0, right.unit)
            _put(tile, at + PANEL, s1, right.unit)
            _put(tile, at + 2 * PANEL, s2, right.unit)
            _put(tile, at + 3 * PANEL, s3, right.unit)
            _put(tile, at + 4 * PANEL, s4, right.unit)
            _put(tile, at + 5 * PANEL, s5, right.unit)


def _put_integers(tile: Floats, at: int, sums: Any, unit: float) -> None:
    values = converted(sums, tile)
    store(tile, at, values * splat(unit, values))


def _put_floats(tile: Floats, at: int, sums: Any, unit: float) -> None:
    store(tile, at, sums)


_put = by_type(lambda _, at, sums, unit: sums.dtype.name == "int32", _put_integers, _put_floats)


@jit_in_place
def _clear(values: Any, line: int | np.int64) -> None:
    for i in range(PANEL):
        values[np.uint64(line * PANEL + i)] = 0


def _new_sparse(left: SparseRows) -> Any:
    # Only the features that the panel's rows have get a line in it. Line 0 is zero, for the rest.
    lines = 1 + min(left.width, PANEL * left.longest)
    values, offsets = _aligned(PANEL * lines, left.values), zeros(PANEL, left.values)
    _clear(values, np.int64(0))  # The others are cleared when they are first used: most never are.
    return values, offsets, np.zeros(left.width, np.uint32), np.zeros(lines, np.uint32)


def _pack_sparse(left: SparseRows, rows: Indices, panel: Any) -> None:
    values, offsets, line_of, feature_in = panel
    for line in range(1, feature_in[0] + 1):  # Place 0 counts the lines in use.
        line_of[feature_in[line]] = 0
    used, factor = np.int64(0), values.dtype.type(left.factor)
    for i in range(len(rows)):
        offsets[i] = left.offsets[rows[i]]
        for place in range(left.starts[rows[i]], left.starts[rows[i] + 1]):
            feature = left.features[place]
            if line_of[feature] == 0:
                used += 1
                line_of[feature], feature_in[used] = used, feature
                _clear(values, used)
            values[np.uint64(line_of[feature] * PANEL + i)] = left.values[place] * factor
    feature_in[0] = used


def _arguments_sparse(panel: Any, right: SparseRows, cols: Indices, tile: Floats) -> None:
    values, offsets, line_of, _ = panel
    for strip in range(0, PANEL, lane_count(load(offsets, 0, _SPARSE_STRIP))):
        for j in range(len(cols)):
            sums = load(offsets, strip, _SPARSE_STRIP)
            sums = sums + splat(right.offsets[cols[j]], sums)
            for place in range(right.starts[cols[j]], right.starts[cols[j] + 1]):
                x = load(values, line_of[right.features[place]] * PANEL + strip, _SPARSE_STRIP)
                sums = fma(x, splat(right.values[place], x), sums)
            store(tile, j * PANEL + strip, sums)


new_panel = by_storage(_new_dense, _new_sparse)
pack = by_storage(_pack_dense, _pack_sparse)
arguments = by_storage(_arguments_dense, _arguments_sparse, position=1)
