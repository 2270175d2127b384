"""Rigorous bounds on the rounding error of float32 tiles, for training and for prediction."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.gram.layouts import TileLayout
from widemargin.gram.panels import COLUMNS, ROUNDED_PAIRS
from widemargin.gram.tiles import EXP2
from widemargin.runtime.arrays import Floats
from widemargin.runtime.simd import EXP2_SINGLE_ERROR

UNIT = 2.0**-24  # The relative error of one float32 operation.
FAR_ERROR = 2.0**-39  # Gaussian values under half of this get it as an absolute bound.

_FAR = 40  # Their exponent.
_QUANTIZED_FAR = 16  # What a larger exponent adds to the error of such rows is under FAR_ERROR.
_SINGLE_RANGE = 1e12  # Squares and sums of such values are still far inside float32's range.
_LARGEST_SCALED_NORM = 1e5  # Beyond it, float32 loses a percent of a Gaussian's value.


def in_range(*sizes: float) -> bool:
    return all(1 / _SINGLE_RANGE < size < _SINGLE_RANGE for size in sizes)


def suits_float32(layout: TileLayout, largest_value: float) -> bool:
    """Whether the bounds below hold for these rows."""
    if layout.is_quantized:
        return True
    resolved = layout.params.transform != EXP2 or layout.scaled_norms.max() < _LARGEST_SCALED_NORM
    longest = layout.squared_norms.max()
    return bool(resolved and in_range(longest, largest_value, layout.params.factor))


def sum_error(terms: int | Floats) -> float | Floats:
    """Of a float32 sum of products, relative to the sum of its terms' sizes."""
    return (terms + 2) * UNIT


def argument_error(layout: TileLayout) -> float:
    """Relative to the largest partial sum: one rounding for each term, and for the inputs."""
    terms = layout.float_rows(np.float32).longest if layout.is_sparse else layout.vectors.width
    return (4 + terms) * UNIT


def rounded_argument_error(layout: TileLayout, share: float) -> float:
    """Likewise for ``RoundedRows``, none of which moved by more than ``share`` of its length."""
    return 1.001 * share * (1 + share) + (10 + layout.vectors.width / (2 * ROUNDED_PAIRS)) * UNIT


class GaussianError(NamedTuple):
    """A value over ``FAR_ERROR / 2`` has a relative error of at most ``of_rows * of_columns``.

    Its argument's error is at most ``of_argument * (a + b)^2``, where ``a`` and ``b`` are the two
    rows' distances from the centre. By Cauchy and Schwarz that square is at most
    ``(c + a^2) * (1 + b^2 / c)``, for any ``c``. So a few distant rows do not loosen every bound.
    """

    of_argument: float
    c: float

    @classmethod
    def near(cls, of_argument: float, norms: Floats) -> "GaussianError":
        """With the best ``c`` for rows like these. Norms are ``scaled_norms`` throughout."""
        typical, others = norms.mean() / 2, (EXP2_SINGLE_ERROR + sum_error(COLUMNS)) / of_argument
        return cls(of_argument, math.sqrt(typical * (typical + others)) or 1.0)

    def of_rows(self, norms: Floats, largest_column_norm: float) -> Floats:
        length = np.sqrt(norms / 2)
        other_length = np.minimum(length + math.sqrt(_FAR), math.sqrt(largest_column_norm / 2))
        slope = math.log(2) * np.exp2(self.of_argument * (length + other_length) ** 2)
        return slope * self.of_argument * (self.c + norms / 2) + EXP2_SINGLE_ERROR

    def of_columns(self, norms: Floats) -> Floats:
        return 1 + norms / (2 * self.c)


def quantized_gaussian_error() -> float:
    """Relative, for quantized rows: an exact distance, rounded three times as it is scaled."""
    return float(np.exp2(3 * UNIT * _QUANTIZED_FAR) - 1 + EXP2_SINGLE_ERROR)


def power_error(layout: TileLayout) -> float:
    """Of a polynomial's value, relative to Cauchy and Schwarz's bound on that value."""
    return 1.01 * layout.params.transform * (argument_error(layout) + UNIT)
