"""Sequential minimal optimisation on one dense block, with second-order choice of the pair.

Fan, Chen and Lin, "Working set selection using second order information", JMLR 6, 2005.
"""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import CACHE_LINE, Floats
from widemargin.runtime.indexing import padded
from widemargin.runtime.jit import jit, jit_inline
from widemargin.runtime.simd import (
    REGISTER_BYTES,
    fma,
    lane_count,
    lane_numbers,
    least_lane,
    load,
    maximum,
    minimum,
    prefetch_to_read,
    splat,
    store,
    where_greater,
)
from widemargin.solvers.dual.selection import Variables

_STRIP = 2  # Registers.
LANES = _STRIP * REGISTER_BYTES // 4  # A block's rows must be padded to a multiple of this.

_AHEAD = 2048  # Bytes.
_SNAP = 1e-13  # A coefficient this near its bound, relative to the step, goes onto it.


@jit_inline
def _read_ahead(K: Floats, at: int) -> None:
    """A large block is not in the core's own cache, and a row ends before it would be foreseen."""
    for line in range(0, _STRIP * REGISTER_BYTES, CACHE_LINE):
        prefetch_to_read(K, at + (_AHEAD + line) // K.itemsize)


@jit
def _place_of_least(values: Any, places: Any) -> tuple[int, float]:
    least = least_lane(values)
    chosen = where_greater(values, splat(least, values), splat(np.inf, values), places)
    return int(least_lane(chosen)), least


@jit
def _step_and_choose(
    K: Floats, grad: Floats, barriers: Floats, g: int, i: int, j: int, step: float
) -> tuple[int, float]:
    """Apply a step on the pair to ``grad``. Return group ``g``'s best variable to raise."""
    width, like = len(grad), load(grad, 0, _STRIP)
    places, stride = lane_numbers(like), splat(lane_count(like), like)
    least, chosen, amount = splat(np.inf, like), places, splat(step, like)
    for t in range(0, width, lane_count(like)):
        _read_ahead(K, j * K.shape[1] + t)
        change = load(K, i * K.shape[1] + t, _STRIP) - load(K, j * K.shape[1] + t, _STRIP)
        values = fma(change, amount, load(grad, t, _STRIP))
        store(grad, t, values)
        values = values + load(barriers, 2 * g * width + t, _STRIP)
        chosen = where_greater(least, values, places, chosen)
        least = minimum(values, least)
        places = places + stride
    return _place_of_least(least, chosen)


@jit
def _choose_partner(
    K: Floats, half_diag: Floats, grad: Floats, barriers: Floats, g: int, i: int, flat: float
) -> tuple[int, float]:
    """The variable to lower that gains most with ``i``, and the largest violation with ``i``."""
    width, like = len(grad), load(grad, 0, _STRIP)
    places, stride, zero = lane_numbers(like), splat(lane_count(like), like), splat(0, like)
    own_grad, own_half, floor = splat(grad[i], like), splat(half_diag[i], like), splat(flat, like)
    best, widest, chosen = zero, zero, places
    for t in range(0, width, lane_count(like)):
        _read_ahead(K, i * K.shape[1] + t)
        gap = load(grad, t, _STRIP) - load(barriers, (2 * g + 1) * width + t, _STRIP)
        gap = maximum(gap - own_grad, zero)
        curvature = load(half_diag, t, _STRIP) + own_half - load(K, i * K.shape[1] + t, _STRIP)
        gain = gap * gap / maximum(curvature, floor)
        chosen = where_greater(gain, best, places, chosen)
        best, widest = maximum(gain, best), maximum(gap, widest)
        places = places + stride
    return _place_of_least(zero - best, chosen)[0], -least_lane(zero - widest)


@jit
def smo(
    K: Floats, variables: Variables, rho: Floats, tol: float, max_steps: int, over_relaxation: float
) -> tuple[int, float]:
    """Improve the ``variables`` in place. Return the steps taken and the violation left.

    It works in ``K``'s precision, on the gradient less an estimate of ``rho``. After one step per
    variable it is taken to be zigzagging, and steps are made ``over_relaxation`` times as long.
    Any factor under 2 still lowers the objective.
    """
    gradient, coef, lower, upper, group = variables
    size, width, n_groups = len(coef), padded(len(coef), LANES), len(rho)
    grad, half_diag = np.zeros(width, K.dtype), np.zeros(width, K.dtype)
    # Infinite where a variable is not in the group, or cannot rise (0) or fall (1).
    barriers = np.full((n_groups, 2, width), np.inf, K.dtype)
    largest = 0.0
    for t in range(size):
        grad[t], half_diag[t] = gradient[t] - rho[group[t]], K[t, t] / 2
        barriers[group[t], 0, t] = 0 if coef[t] < upper[t] else np.inf
        barriers[group[t], 1, t] = 0 if coef[t] > lower[t] else np.inf
        largest = max(largest, abs(K[t, t]))
    flat = (largest if largest > 0 else 1.0) * np.finfo(K.dtype).eps

    violations = np.zeros(n_groups)
    zero: Any = np.int64(0)  # For a literal, Numba would compile the callees a second time.
    steps = settled = g = i = j = zero
    step = 0.0
    while True:  # The groups take turns, until none of them has moved since it was last seen.
        i, least = _step_and_choose(K, grad, barriers, g, i, j, step)
        step = violations[g] = 0.0
        if least < np.inf:
            j, violations[g] = _choose_partner(K, half_diag, grad, barriers, g, i, flat)
        movable = coef[j] > lower[j] and grad[j] > grad[i] and group[j] == g
        if violations[g] > tol and steps < max_steps and movable:
            curvature = 2 * max(np.float64(half_diag[i]) + half_diag[j] - K[i, j], flat)
            rise, fall = upper[i] - coef[i], coef[j] - lower[j]
            best = (np.float64(grad[j]) - grad[i]) / curvature
            step = min(over_relaxation * best if steps > size else best, rise, fall)
            coef[i] = upper[i] if rise <= step * (1 + _SNAP) else coef[i] + step
            coef[j] = lower[j] if fall <= step * (1 + _SNAP) else coef[j] - step
            for t in (i, j):
                barriers[g, 0, t] = 0 if coef[t] < upper[t] else np.inf
                barriers[g, 1, t] = 0 if coef[t] > lower[t] else np.inf
            steps, settled = steps + 1, 0
        else:
            settled += 1
        if settled == n_groups:
            break
        g = g + 1 if g + 1 < n_groups else 0

    for t in range(size):
        gradient[t] = grad[t] + rho[group[t]]
    left = 0.0
    for g in range(n_groups):
        left = max(left, violations[g])
    return steps, left
