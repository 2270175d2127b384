"""Wide rows rounded to 16 bits, on which the search for a Gaussian machine runs twice as fast."""

import math

import numpy as np

from widemargin.gram.layouts import TileLayout
from widemargin.gram.panels import ROUNDED_PAIRS, RoundedRows
from widemargin.gram.tiles import EXP2
from widemargin.runtime.arrays import Floats
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import working_array
from widemargin.runtime.simd import HAS_PAIR_PRODUCTS, add_unordered
from widemargin.runtime.threads import run_in_slices

_FEWEST_FEATURES = 96  # With fewer, the looser bound costs more in float64 than the search gains.
_LARGEST_SCALED_NORM = 500  # Beyond it, the bound on a kernel value's error nears the value.
_LARGEST_LEVEL = 2**15 - 1
_LONGEST_PIECE = 46_000  # The product of two pieces of this length fits int32, rounding included.
_VALUES_A_TASK = 2**18


def is_worth_rounding(layout: TileLayout) -> bool:
    is_dense = not (layout.is_sparse or layout.is_quantized)
    suits = HAS_PAIR_PRODUCTS and layout.params.transform == EXP2 and is_dense
    is_wide = suits and layout.vectors.width >= _FEWEST_FEATURES
    return bool(is_wide and layout.scaled_norms.max() < _LARGEST_SCALED_NORM)


def rounded_rows(layout: TileLayout) -> tuple[RoundedRows, float]:
    """The centred rows, and the most that rounding moved one, as a share of its length."""
    matrix, (n, width) = layout.vectors.matrix, layout.vectors.matrix.shape
    levels, steps = working_array((n, width + width % 2), np.int16), np.empty(n)
    levels[:, -1] = 0
    shares = run_in_slices(
        lambda part: _round(matrix[part], layout.centre, levels[part], steps[part]),
        n,
        max(1, _VALUES_A_TASK // width),
    )
    offsets, scales = layout.offsets.astype(np.float32), steps * math.sqrt(layout.params.factor)
    return RoundedRows(levels.view(np.int32), offsets, scales.astype(np.float32)), max(shares)


@jit
def _round(matrix: Floats, centre: Floats, levels: Floats, steps: Floats) -> float:
    """Each row gets the finest step at which no sum of the tiles can overflow."""
    width, worst = len(centre), 0.0
    row = np.empty(width)
    for i in range(len(matrix)):
        for j in range(width):
            row[j] = matrix[i, j] - centre[j]
        squared_norm = largest = 0.0
        for first in range(0, width, 2 * ROUNDED_PAIRS):
            piece, square = row[first : first + 2 * ROUNDED_PAIRS], 0.0
            for j in range(len(piece)):
                square = add_unordered(square, piece[j] * piece[j])
            squared_norm, largest = squared_norm + square, max(largest, square)
        step, too_large = math.sqrt(largest) / _LONGEST_PIECE, 0
        for j in range(width):
            too_large += abs(row[j]) > _LARGEST_LEVEL * step
        step = math.sqrt(largest) / _LARGEST_LEVEL if too_large else step
        steps[i], inverse, residual = step, 1 / step if step > 0 else 0.0, 0.0
        for j in range(width):
            level = np.rint(row[j] * inverse)
            levels[i, j] = np.int32(level)
            residual = add_unordered(residual, (row[j] - level * step) ** 2)
        if squared_norm > 0:
            worst = max(worst, math.sqrt(residual / squared_norm))
    return worst
