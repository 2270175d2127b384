"""Finds data that is integers times a step, such as pixels divided by 255.

Distances between such rows are exact in integer arithmetic, which is also faster than float32.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import working_array
from widemargin.runtime.threads import run_in_slices

_MOST_LEVELS = 2**14 - 1  # Twice a value still fits int16.
_BYTE = range(-128, 128)
_SAMPLE = 2**15
_VALUES_A_TASK = 2**20
_ROUNDING = 8 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Quantizer:
    """The values ``origin + step * (k - zero_point)``, for the integers ``k`` in ``levels``."""

    origin: float
    step: float
    zero_point: int
    levels: range
    tolerance: float  # In steps: what float64 rounding explains, on the scale of the data's range.

    @classmethod
    def guess(cls, matrix: Floats, in_bytes: bool = False) -> "Quantizer | None":
        """The quantizer that a sample of the values suggests. ``encode`` checks every value."""
        values = np.unique(matrix[:: max(1, matrix.size // _SAMPLE)])
        if len(values) < 2:
            return None
        span = float(values[-1] - values[0])
        most = min(_MOST_LEVELS, int((2**31 / matrix.shape[1]) ** 0.5) - 1)  # Distances fit int32.
        levels = _BYTE if in_bytes else range(most + 1)
        steps = span / float(np.diff(values).min())
        if not steps < len(levels) - 0.5 <= most + 1:
            return None
        seen = round(steps)
        # The sample may have missed the extremes, so the spare levels go to both sides.
        zero_point = levels[(len(levels) - 1 - seen) // 2]
        return cls(float(values[0]), span / seen, zero_point, levels, seen * _ROUNDING)

    def encode(self, matrix: Floats) -> tuple[Any, Any] | None:
        """The levels, and their squared norms modulo 2**32. None if inexact.

        Rows are padded to a multiple of four bytes.
        """
        (n, width), size = matrix.shape, 1 if self.levels == _BYTE else 2
        levels = working_array((n, width + -width % (4 // size)), f"i{size}")
        levels[:, width:] = 0
        norms, ends = np.empty(n, np.int32), (self.levels[0], self.levels[-1])
        grid = (self.origin, 1 / self.step, self.zero_point, *ends, self.tolerance)
        fits = run_in_slices(
            lambda part: _encode(matrix[part], grid, levels[part], norms[part]),
            n,
            max(1, _VALUES_A_TASK // width),
        )
        return (levels, norms) if all(fits) else None


@jit
def _encode(matrix: Floats, grid: Any, levels: Any, norms: Any) -> bool:
    origin, steps_a_unit, zero_point, least, most, tolerance = grid
    for i in range(len(matrix)):
        misses = 0
        norm: Any = 0
        for j in range(matrix.shape[1]):
            steps = (matrix[i, j] - origin) * steps_a_unit
            nearest = min(max(np.rint(steps), least - zero_point), most - zero_point)
            misses += abs(steps - nearest) > tolerance
            level = np.int32(nearest + zero_point)
            levels[i, j] = level
            norm += np.int32(level * level)
        if misses:
            return False
        norms[i] = norm
    return True
