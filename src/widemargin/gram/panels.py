"""Dot products in registers: a panel of rows against a few columns at a time.

A panel is ``PANEL`` rows of the left side, repacked feature by feature so that one vector load
reads one feature of many rows. ``arguments`` fills a small tile with
``factor * x.z + x's offset + z's offset``, from which ``tiles`` makes kernel values.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import by_type, jit_in_place, jit_inline
from widemargin.runtime.simd import (
    REGISTER_BYTES,
    REGISTER_COUNT,
    SQUARE,
    add_to,
    converted,
    fma,
    lane_count,
    load,
    splat,
    store,
    transpose,
)

PANEL = max(64, 2 * REGISTER_BYTES)
COLUMNS = 24  # In one tile, which then stays in the first-level cache.

STRIP = REGISTER_COUNT // 8  # Six sums of this many registers leave room for the operands.
_SPARSE_STRIP = 8
_BYTE_STRIP = PANEL // REGISTER_BYTES


ROUNDED_PAIRS = 32  # Of features: a ``RoundedRows``' products are summed in int32 this far.


class DenseRows(NamedTuple):
    """Floats, or pairs of small integers packed in int32. Their sums are scaled by ``unit``.

    The tiles compute in the type of ``offsets``. They subtract ``centre`` unless it is empty.
    """

    values: Any
    offsets: Any
    factor: float
    unit: float
    centre: Floats


class ByteRows(NamedTuple):
    """Signed bytes, four to a uint32, whose squared distances are scaled by ``unit``.

    The instruction takes one side unsigned, so a panel holds ``x + 128``. ``column_norms`` undoes
    that: it is ``|z|^2 + 256 * sum(z)``, modulo 2**32.
    """

    values: Any
    norms: Any
    column_norms: Any
    unit: float


class RoundedRows(NamedTuple):
    """``sqrt(factor)`` times a row is near its int16 ``values``, in pairs, times its scale."""

    values: Any
    offsets: Floats
    scales: Floats


class BinaryRows(NamedTuple):
    """Rows of 0 and 1 as the ``features`` that are 1. Their distances fit in a byte."""

    features: Any
    starts: Any
    width: int
    unit: float


class SparseRows(NamedTuple):
    values: Any
    offsets: Any
    factor: float
    features: Any
    starts: Any
    width: int
    longest: int  # The most values in one row.


def new_dense(left: DenseRows) -> Any:
    width = left.values.shape[1]
    staged = np.empty((COLUMNS, width), left.offsets.dtype)
    values, offsets = (
        np.zeros(PANEL * width, left.offsets.dtype),
        np.zeros(PANEL, left.offsets.dtype),
    )
    return values, offsets, staged, np.arange(COLUMNS), np.empty(SQUARE, np.int64)


@jit_in_place
def _transpose(source: Any, rows: Indices, i: int, values: Any, starts: Indices) -> None:
    """Make up to ``SQUARE`` rows of ``source`` the panel's, from its row ``i`` on."""
    width, lanes = source.shape[1], lane_count(load(values, 0, STRIP))
    at, whole = (i & -lanes) * width + (i & lanes - 1), width - width % SQUARE
    if lanes < SQUARE or len(rows) < SQUARE:  # The square would span two strips, or other rows.
        whole = 0
    for k in range(len(rows)):
        starts[k] = rows[k] * width
    for feature in range(0, whole, SQUARE):
        transpose(values, at + feature * lanes, lanes, source, starts, feature)
    for k in range(len(rows) if whole < width else 0):
        at = ((i + k) & -lanes) * width + ((i + k) & lanes - 1)
        for feature in range(whole, width):
            values[np.uint64(at + feature * lanes)] = source[np.uint64(rows[k]), np.uint64(feature)]


@jit_inline
def _subtract_centre(rows: DenseRows, row: int, out: Any) -> None:
    source = rows.values[np.uint64(row)]
    for feature in range(len(out)):
        out[feature] = source[feature] - rows.centre[feature]


def pack_dense(left: DenseRows, rows: Indices, panel: Any) -> None:
    values, offsets, staged, places, starts = panel
    like, width = load(values, 0, STRIP), left.values.shape[1]
    height = len(rows) + -len(rows) % lane_count(like)
    for at in range((len(rows) & -lane_count(like)) * width, height * width, lane_count(like)):
        store(values, at, splat(0, like))  # What earlier rows left there must not be scaled again.
    for i in range(0, len(rows), SQUARE):
        source, index = operands(left, rows[i : i + SQUARE], staged, places)
        _transpose(source, index, i, values, starts)
    for i in range(height):  # A lane with no row must still give a finite kernel value.
        offsets[i] = left.offsets[np.uint64(rows[i])] if i < len(rows) else 0
    factor = splat(left.factor, like)
    for at in range(0, height * width, lane_count(like)):
        store(values, at, load(values, at, STRIP) * factor)


def _staged(right: DenseRows, cols: Indices, staged: Any, places: Indices) -> tuple[Any, Indices]:
    """The columns' rows less the centre, in the tiles' type, and where in that matrix each is."""
    for j in range(len(cols)):
        _subtract_centre(right, cols[j], staged[j])
    return staged, places[: len(cols)]


def _staged_if_needed(right: DenseRows, cols: Indices, staged: Any, places: Indices) -> Any:
    for j in range(len(cols) if len(right.centre) else 0):
        _subtract_centre(right, cols[j], staged[j])
    return (staged, places[: len(cols)]) if len(right.centre) else (right.values, cols)


operands = by_type(
    lambda r, *_: r[0].dtype == r[1].dtype,
    _staged,
    _staged_if_needed,
    forceinline=True,
    counts_references=False,
)


@jit_inline
def _one(cols: Indices, j: int) -> Any:
    return np.uint64(cols[np.uint64(min(j, len(cols) - 1))])


@jit_inline
def six_from(cols: Indices, j: int) -> tuple[Any, ...]:
    """Past the end the last column is repeated, into rows of the tile that nobody reads."""
    return (
        _one(cols, j),
        _one(cols, j + 1),
        _one(cols, j + 2),
        _one(cols, j + 3),
        _one(cols, j + 4),
        _one(cols, j + 5),
    )


@jit_inline
def _add_products(values: Any, at: int, Z: Any, six: Any, first: int, last: int, sums: Any) -> Any:
    """Add the products of the strip that starts ``at`` with six rows of ``Z``, in some features."""
    (c0, c1, c2, c3, c4, c5), (s0, s1, s2, s3, s4, s5) = six, sums
    for feature in range(np.uint64(first), np.uint64(last)):
        x = load(values, at + np.int64(feature) * lane_count(s0), STRIP)
        s0 = fma(x, splat(Z[c0, feature], x), s0)
        s1 = fma(x, splat(Z[c1, feature], x), s1)
        s2 = fma(x, splat(Z[c2, feature], x), s2)
        s3 = fma(x, splat(Z[c3, feature], x), s3)
        s4 = fma(x, splat(Z[c4, feature], x), s4)
        s5 = fma(x, splat(Z[c5, feature], x), s5)
    return s0, s1, s2, s3, s4, s5


def _arguments_dense(panel: Any, right: DenseRows, cols: Indices, tile: Floats) -> None:
    values, offsets, staged, places, _ = panel
    Z, places = operands(right, cols, staged, places)
    width, own = Z.shape[1], right.offsets
    for j in range(0, len(cols), 6):
        (c0, c1, c2, c3, c4, c5), six = six_from(cols, j), six_from(places, j)
        for strip in range(0, PANEL, lane_count(load(offsets, 0, STRIP))):
            x = load(offsets, strip, STRIP)
            s0, s1, s2 = x + splat(own[c0], x), x + splat(own[c1], x), x + splat(own[c2], x)
            s3, s4, s5 = x + splat(own[c3], x), x + splat(own[c4], x), x + splat(own[c5], x)
            sums = s0, s1, s2, s3, s4, s5
            s0, s1, s2, s3, s4, s5 = _add_products(values, strip * width, Z, six, 0, width, sums)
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


_put = by_type(
    lambda _, at, sums, unit: "int" in sums.dtype.name, _put_floats, _put_integers, forceinline=True
)


def _new_bytes(left: ByteRows) -> Any:
    values = np.empty(PANEL * left.values.shape[1], np.uint32)
    return values, np.empty(PANEL, np.uint32), np.empty(SQUARE, np.int64)


def _pack_bytes(left: ByteRows, rows: Indices, panel: Any) -> None:
    values, norms, starts = panel
    like = load(values, 0, STRIP)
    if len(rows) < PANEL:  # A lane with no row must still give a finite kernel value.
        values[:] = norms[:] = 0
    for i in range(0, len(rows), SQUARE):
        _transpose(left.values, rows[i : i + SQUARE], i, values, starts)
    for i in range(len(rows)):
        norms[i] = left.norms[np.uint64(rows[i])]
    for at in range(0, len(values), lane_count(like)):
        store(values, at, load(values, at, STRIP) ^ splat(0x80808080, like))


def _arguments_bytes(panel: Any, right: ByteRows, cols: Indices, tile: Floats) -> None:
    values, norms, _ = panel
    width, zero = right.values.shape[1], splat(0, load(values, 0, STRIP))
    for j in range(0, len(cols), 6):
        six, zeroes = six_from(cols, j), (zero, zero, zero, zero, zero, zero)
        for strip in range(0, PANEL, lane_count(zero)):
            sums = _add_products(values, strip * width, right.values, six, 0, width, zeroes)
            for k in range(6):
                both = load(norms, strip, STRIP) + splat(right.column_norms[six[k]], zero)
                _put(tile, (j + k) * PANEL + strip, both - sums[k] - sums[k], right.unit)


def _new_rounded(left: RoundedRows) -> Any:
    values = np.zeros(PANEL * left.values.shape[1], left.values.dtype)
    return (
        values,
        np.zeros(PANEL, left.offsets.dtype),
        np.zeros(PANEL, left.scales.dtype),
        np.empty(SQUARE, np.int64),
    )


def _pack_rounded(left: RoundedRows, rows: Indices, panel: Any) -> None:
    values, offsets, scales, starts = panel
    for i in range(0, len(rows), SQUARE):
        _transpose(left.values, rows[i : i + SQUARE], i, values, starts)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        offsets[i], scales[i] = left.offsets[row], left.scales[row]


def _arguments_rounded(panel: Any, right: RoundedRows, cols: Indices, tile: Floats) -> None:
    values, offsets, scales, _ = panel
    Z, like = right.values, load(tile, 0, STRIP)
    width, zero = Z.shape[1], splat(0, load(values, 0, STRIP))
    for at in range(0, COLUMNS * PANEL, lane_count(like)):
        store(tile, at, splat(0, like))
    for first in range(0, width, ROUNDED_PAIRS):  # This much of the panel stays in the first cache.
        last = min(width, first + ROUNDED_PAIRS)
        for j in range(0, len(cols), 6):
            six, zeroes = six_from(cols, j), (zero, zero, zero, zero, zero, zero)
            for strip in range(0, PANEL, lane_count(like)):
                sums = _add_products(values, strip * width, Z, six, first, last, zeroes)
                at = j * PANEL + strip
                add_to(tile, at, converted(sums[0], tile))
                add_to(tile, at + PANEL, converted(sums[1], tile))
                add_to(tile, at + 2 * PANEL, converted(sums[2], tile))
                add_to(tile, at + 3 * PANEL, converted(sums[3], tile))
                add_to(tile, at + 4 * PANEL, converted(sums[4], tile))
                add_to(tile, at + 5 * PANEL, converted(sums[5], tile))
    for j in range(len(cols)):
        scale, offset = splat(right.scales[cols[j]], like), splat(right.offsets[cols[j]], like)
        for i in range(0, PANEL, lane_count(like)):
            scaled = load(tile, j * PANEL + i, STRIP) * scale
            both = load(offsets, i, STRIP) + offset
            store(tile, j * PANEL + i, fma(scaled, load(scales, i, STRIP), both))


def _new_binary(left: BinaryRows) -> Any:
    """A line of bytes for each feature, and a last one for the rows' counts."""
    return np.zeros(PANEL * (left.width + 1), np.uint8)


def _pack_binary(left: BinaryRows, rows: Indices, panel: Any) -> None:
    like = load(panel, 0, _BYTE_STRIP)
    for at in range(0, len(panel), lane_count(like)):
        store(panel, at, splat(0, like))
    for i in range(len(rows)):
        start, stop = left.starts[rows[i]], left.starts[rows[i] + 1]
        panel[np.uint64(left.width * PANEL + i)] = stop - start
        for place in range(start, stop):
            panel[np.uint64(left.features[place] * PANEL + i)] = 2


def _arguments_binary(panel: Any, right: BinaryRows, cols: Indices, tile: Floats) -> None:
    counts = load(panel, right.width * PANEL, _BYTE_STRIP)
    for j in range(len(cols)):
        col = np.uint64(cols[j])
        start, stop = right.starts[col], right.starts[col + np.uint64(1)]
        distances = counts + splat(stop - start, counts)
        for place in range(start, stop):
            distances = distances - load(panel, right.features[place] * PANEL, _BYTE_STRIP)
        _put(tile, j * PANEL, distances, right.unit)


@jit_in_place
def _clear(values: Any, line: int | np.int64) -> None:
    for i in range(PANEL):
        values[np.uint64(line * PANEL + i)] = 0


def new_sparse(left: SparseRows) -> Any:
    # Only the features that the panel's rows have get a line in it. Line 0 is zero, for the rest.
    lines = 1 + min(left.width, PANEL * left.longest)
    values, offsets = np.empty(PANEL * lines, left.values.dtype), np.zeros(PANEL, left.values.dtype)
    _clear(values, np.int64(0))  # The others are cleared when they are first used: most never are.
    return values, offsets, np.zeros(left.width, np.uint32), np.zeros(lines, np.uint32)


def pack_sparse(left: SparseRows, rows: Indices, panel: Any) -> None:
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


# For each class of rows, the functions that make a panel, pack it, and fill a tile from it.
STEPS = {
    DenseRows: (new_dense, pack_dense, _arguments_dense),
    ByteRows: (_new_bytes, _pack_bytes, _arguments_bytes),
    RoundedRows: (_new_rounded, _pack_rounded, _arguments_rounded),
    BinaryRows: (_new_binary, _pack_binary, _arguments_binary),
    SparseRows: (new_sparse, pack_sparse, _arguments_sparse),
}
