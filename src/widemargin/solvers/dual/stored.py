"""A short, compiled form of the decomposition method, for a stored float64 kernel matrix.

A search solves thousands of small problems, and setting up ``rounds.py`` for each would take longer
than solving it. This loop has no shrinking, limits or float32, and gives up on a slow problem.
"""

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import as_matrix
from widemargin.solvers.certificate import SMALL_ROWS
from widemargin.solvers.control import Stop
from widemargin.solvers.dual.heuristics import HEURISTICS
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.rounds import PAIR_STEPS_A_VARIABLE
from widemargin.solvers.dual.selection import (
    State,
    calculate_rho,
    gather,
    midpoints,
    select_working_set,
)
from widemargin.solvers.dual.smo import LANES, smo
from widemargin.solvers.dual.warm_start import rescale

_FIRST_BLOCK, _LARGEST_BLOCK = 32, 256
_BLOCK_GAIN, _LAST_BLOCK_GAIN = HEURISTICS.block_gain, HEURISTICS.last_block_gain
_STEPS_A_ROW = 100  # Past this, the general solver's Newton steps are likely to be faster.
_SMALL_TOL = 1e-9  # A lone fit of few rows is exact whatever its tol, and a fold's must match it.
_ROUNDING = 16 * float(np.finfo(np.float64).eps)
# Where slack dominates, most bounded coefficients stay bounded at the next C, so are best left so.
_STAY_BOUNDED_FROM = 1.5


def solve_stored(
    problem: Problem, K: Floats, active: Indices, tol: float, known: DualSolution | None
) -> DualSolution:
    """Solve a problem of one group that sums to zero, starting from its solution at another C.

    Only the ``active`` rows have any weight. If this fails, the solution's ``stop`` is STALLED.
    """
    coef, product, error_bound = problem.start.copy(), np.zeros(len(K)), np.zeros(len(K))
    if known is not None:
        coef[:], product[:] = known.coef, known.product
    tol, aim = tolerances(problem, tol, len(active))
    state = problem.state(coef, product, error_bound)
    rho, b_up, violation, noise, steps = decompose(K, active, state, aim)
    stop = Stop.CONVERGED if violation <= aim and noise <= tol else Stop.STALLED
    error_bound += noise
    return DualSolution(coef, product, error_bound, rho, b_up, violation, noise, steps, stop)


def tolerances(problem: Problem, tol: float, n_rows: int) -> tuple[float, float]:
    """The most that rounding may add to a gradient, and the violation to aim for."""
    tol *= min(1.0, problem.unit)
    return tol, min(tol, _SMALL_TOL) if n_rows <= SMALL_ROWS else tol


@jit
def decompose(
    K: Floats, active: Indices, state: State, tol: float
) -> tuple[Floats, Floats, float, float, int]:
    """Improve the ``state`` in place. Return ``rho``, ``b_up``, the violation, noise and steps."""
    product, coef = state.product, state.coef
    rescale(state, _STAY_BOUNDED_FROM)
    space = np.empty(_LARGEST_BLOCK * (_LARGEST_BLOCK + LANES))
    size, kept, steps, taken = _FIRST_BLOCK, np.empty(0, np.int64), 0, 1
    while True:
        b_up, b_low, working_set = select_working_set(state, active, 1, size - len(kept), kept)
        middle, violation = midpoints(b_up, b_low)
        if violation <= tol or not taken or steps > _STEPS_A_ROW * len(active):
            break
        rows = working_set % len(K)
        block = _block(K, rows, state.ridge[working_set], space)
        _, own, low, high, _ = variables = gather(state, working_set)
        inner = max(_BLOCK_GAIN * violation, _LAST_BLOCK_GAIN * tol)
        taken = smo(block, variables, middle, inner, PAIR_STEPS_A_VARIABLE * len(rows), 1.0)[0]
        steps += taken
        for place, v in enumerate(working_set):
            change, row = own[place] - coef[v], K[rows[place]]
            coef[v] = own[place]
            for t in range(len(row) if change else 0):
                product[t] += change * row[t]
        free = working_set[(low < own) & (own < high)]
        size = min(_LARGEST_BLOCK, max(_FIRST_BLOCK, 2 * len(free)))
        kept = free[: size // 2]
    largest = 0.0
    for t in active:
        largest = max(largest, abs(K[t, t]))
    noise = _ROUNDING * largest * np.sqrt((coef * coef).sum())
    return calculate_rho(state, middle), b_up, violation, noise, steps


@jit
def _block(K: Floats, rows: Indices, ridge: Floats, space: Floats) -> Floats:
    """The working set's Hessian, padded as ``smo`` needs it, in the memory of ``space``."""
    size, width = len(rows), len(rows) + -len(rows) % LANES
    block = as_matrix(space, size, width)
    for a in range(size):
        source, out = K[rows[a]], block[a]
        for b in range(size):
            out[b] = source[np.uint64(rows[b])]
        out[size:] = 0
        out[a] += ridge[a]
    return block
