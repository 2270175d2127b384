"""Sums over the features of a term in ``x`` and ``z``, on the panels of ``panels.py``.

``arguments`` fills a tile with ``unit`` times a distance, or with the kernel's value itself. The
differences are taken feature by feature, so that a distance near zero keeps its digits.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.gram import panels
from widemargin.gram.panels import PANEL, STRIP, operands, six_from
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit, jit_in_place, jit_inline
from widemargin.runtime.simd import (
    absolute,
    fma,
    lane_count,
    least_lane,
    load,
    minimum,
    splat,
    sqrt,
    store,
    where_greater,
)
from widemargin.samples.featurewise import ABSOLUTE, CHI2, MINIMUM, PRODUCT, SQUARED, merged_sum


class DenseTerms(NamedTuple):
    """Packed as ``DenseRows`` are. A row's offset is its sum against a row of zeros, or ``x.x``.

    ``tiny`` is the least normal number of the values' type.
    """

    values: Any
    offsets: Any
    factor: float
    centre: Floats
    term: int
    unit: float
    tiny: float


class SparseTerms(NamedTuple):
    """Likewise for ``SparseRows``.

    A distance is found as a correction to one row's offset. If it comes to less than the share
    ``cancelled`` of both offsets, it is added up again term by term.
    """

    values: Any
    offsets: Any
    factor: float
    features: Any
    starts: Any
    width: int
    longest: int
    term: int
    unit: float
    tiny: float
    cancelled: float


@jit_inline
def _add_term(term: int, x: Any, value: float, tiny: Any, sums: Any) -> Any:
    z = splat(value, x)
    if term == ABSOLUTE:
        return sums + absolute(x - z)
    if term == SQUARED:
        return fma(x - z, x - z, sums)
    if term == CHI2:
        return sums + (x - z) * (x - z) / (x + (z + tiny))
    return sums + minimum(x, z) if term == MINIMUM else fma(x, z, sums)


@jit_inline
def _finish(term: int, offsets: Floats, right: Any, cols: Indices, tile: Floats) -> None:
    """From the sums to what the kernel's transform takes."""
    zero = splat(0, load(tile, 0, STRIP))
    for j in range(len(cols)):
        for i in range(0, PANEL, lane_count(zero)):
            sums = load(tile, j * PANEL + i, STRIP)
            if term == SQUARED:
                sums = sqrt(sums)
            elif term == PRODUCT:
                both = load(offsets, i, STRIP) + splat(right.offsets[cols[j]], zero)
                sums = where_greater(both, zero, sums / (both - sums), splat(1, zero))
            store(tile, j * PANEL + i, sums * splat(right.unit, zero))


@jit_inline
def _six_sums(term: int, values: Any, at: int, Z: Any, six: Any, tiny: Any) -> Any:
    c0, c1, c2, c3, c4, c5 = six
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0, tiny)
    for feature in range(np.uint64(0), np.uint64(Z.shape[1])):
        x = load(values, at + np.int64(feature) * lane_count(tiny), STRIP)
        s0 = _add_term(term, x, Z[c0, feature], tiny, s0)
        s1 = _add_term(term, x, Z[c1, feature], tiny, s1)
        s2 = _add_term(term, x, Z[c2, feature], tiny, s2)
        s3 = _add_term(term, x, Z[c3, feature], tiny, s3)
        s4 = _add_term(term, x, Z[c4, feature], tiny, s4)
        s5 = _add_term(term, x, Z[c5, feature], tiny, s5)
    return s0, s1, s2, s3, s4, s5


def _arguments_dense(panel: Any, right: DenseTerms, cols: Indices, tile: Floats) -> None:
    values, offsets, staged, places, _ = panel
    Z, places = operands(right, cols, staged, places)
    term, tiny = right.term, splat(right.tiny, load(tile, 0, STRIP))
    for j in range(0, len(cols), 6):
        six = six_from(places, j)
        for strip in range(0, PANEL, lane_count(tiny)):
            at = strip * Z.shape[1]
            # Each term gets a loop of its own, with no branch in it.
            if term == ABSOLUTE:
                s0, s1, s2, s3, s4, s5 = _six_sums(ABSOLUTE, values, at, Z, six, tiny)
            elif term == SQUARED:
                s0, s1, s2, s3, s4, s5 = _six_sums(SQUARED, values, at, Z, six, tiny)
            elif term == CHI2:
                s0, s1, s2, s3, s4, s5 = _six_sums(CHI2, values, at, Z, six, tiny)
            elif term == MINIMUM:
                s0, s1, s2, s3, s4, s5 = _six_sums(MINIMUM, values, at, Z, six, tiny)
            else:
                s0, s1, s2, s3, s4, s5 = _six_sums(PRODUCT, values, at, Z, six, tiny)
            at = j * PANEL + strip
            store(tile, at, s0)
            store(tile, at + PANEL, s1)
            store(tile, at + 2 * PANEL, s2)
            store(tile, at + 3 * PANEL, s3)
            store(tile, at + 4 * PANEL, s4)
            store(tile, at + 5 * PANEL, s5)
    _finish(term, offsets, right, cols, tile)


_new_lines: Any = jit(panels.new_sparse)
_pack_lines: Any = jit_in_place(panels.pack_sparse)


def _new_sparse(left: SparseTerms) -> Any:
    """With the rows themselves, and which of them are in the panel: -1 for a lane with none."""
    return _new_lines(left), (left.values, left.features, left.starts), np.empty(PANEL, np.int64)


def _pack_sparse(left: SparseTerms, rows: Indices, panel: Any) -> None:
    lines, _, packed = panel
    _pack_lines(left, rows, lines)
    for i in range(PANEL):
        packed[i] = rows[i] if i < len(rows) else -1


@jit_inline
def _sparse_sums(term: int, lines: Any, strip: int, right: SparseTerms, col: int) -> Any:
    """Where ``z`` is zero a distance's term is ``x``'s alone, and the others' terms are zero."""
    values, offsets, line_of, _ = lines
    sums = load(offsets, strip, STRIP)
    tiny = splat(right.tiny, sums)
    sums = sums if term <= CHI2 else splat(0, sums)
    for place in range(right.starts[col], right.starts[col + 1]):
        x = load(values, line_of[right.features[place]] * PANEL + strip, STRIP)
        if term <= CHI2:
            alone = x * x if term == SQUARED else absolute(x)
            sums = sums + _add_term(term, x, right.values[place], tiny, splat(0, x) - alone)
        else:
            sums = _add_term(term, x, right.values[place], tiny, sums)
    return sums


@jit_in_place
def _add_up_again(panel: Any, right: SparseTerms, col: int, strip: int, sums: Floats) -> None:
    (_, offsets, _, _), left, packed = panel
    columns = right.values, right.features, right.starts
    for i in range(len(sums)):
        if packed[strip + i] < 0:
            sums[i] = 0
        elif sums[i] < right.cancelled * (offsets[strip + i] + right.offsets[col]):
            sums[i] = merged_sum(right.term, left, packed[strip + i], columns, col)


def _arguments_sparse(panel: Any, right: SparseTerms, cols: Indices, tile: Floats) -> None:
    lines, term = panel[0], right.term
    offsets, lanes = lines[1], lane_count(load(tile, 0, STRIP))
    for strip in range(0, PANEL, lanes):
        for j in range(len(cols)):
            col, at = cols[j], j * PANEL + strip
            if term == ABSOLUTE:
                sums = _sparse_sums(ABSOLUTE, lines, strip, right, col)
            elif term == SQUARED:
                sums = _sparse_sums(SQUARED, lines, strip, right, col)
            elif term == CHI2:
                sums = _sparse_sums(CHI2, lines, strip, right, col)
            elif term == MINIMUM:
                sums = _sparse_sums(MINIMUM, lines, strip, right, col)
            else:
                sums = _sparse_sums(PRODUCT, lines, strip, right, col)
            store(tile, at, sums)
            both = load(offsets, strip, STRIP) + splat(right.offsets[col], sums)
            if term <= CHI2 and least_lane(sums - both * splat(right.cancelled, sums)) < 0:
                _add_up_again(panel, right, col, strip, tile[at : at + lanes])
    _finish(term, offsets, right, cols, tile)


STEPS = {
    DenseTerms: (panels.new_dense, panels.pack_dense, _arguments_dense),
    SparseTerms: (_new_sparse, _pack_sparse, _arguments_sparse),
}
