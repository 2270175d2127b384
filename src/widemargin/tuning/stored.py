"""Solving small problems on a stored float64 kernel matrix, with the round loop compiled.

A search solves thousands of them. In the general solver each would spend most of its time in
Python, where threads take turns.
"""

from dataclasses import dataclass

import numpy as np

from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.solvers.control import Stop
from widemargin.solvers.dual.decomposition import SMALL_ROWS
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import State, free_levels, gather, midpoints, survey
from widemargin.solvers.dual.smo import LANES, smo

_FIRST_BLOCK, _LARGEST_BLOCK = 32, 256
_STEPS_A_ROW = 100  # Past this, the general solver's Newton steps are the better bet.
_SMALL_TOL = 1e-9  # A lone fit of few rows is exact whatever its tol, and a fold's must match it.
_ROUNDING = 16 * float(np.finfo(np.float64).eps)


@dataclass(kw_only=True)
class StoredTask(Subproblem):
    """For problems of one group that sums to zero. Those it cannot finish go to ``Subproblem``.

    Attributes:
        matrix: What ``gram`` holds.
        active: The rows that have any weight. The others are held out.
    """

    matrix: Floats
    active: Indices

    def solve(self, problem: Problem) -> SubproblemResult:
        if problem.is_hard:
            return super().solve(problem)
        coef, product = problem.start.copy(), np.zeros(problem.n_rows)
        arrays = (problem.linear, problem.ridge, problem.lower, problem.upper, problem.group)
        if self.previous is not None:
            coef[:], product[:] = self.previous.solution.coef, self.previous.solution.product
            _rescale(product, coef, *arrays[:4])
        tol = self.control.tol * min(1.0, problem.unit)
        aim = min(tol, _SMALL_TOL) if len(self.active) <= SMALL_ROWS else tol
        levels, least, violation, noise, steps = _descend(
            self.matrix, self.active, product, coef, *arrays, aim
        )
        solved = violation <= aim and noise <= tol
        stop, doubt = Stop.CONVERGED if solved else Stop.STALLED, np.full(len(product), noise)
        solution = DualSolution(coef, product, doubt, levels, least, violation, noise, steps, stop)
        fit = SubproblemResult(self.rows, problem, solution, -float(levels[0]))
        if solved:
            return fit
        self.previous = fit
        return super().solve(problem)


@jit
def _rescale(
    product: Floats, coef: Floats, linear: Floats, ridge: Floats, lower: Floats, upper: Floats
) -> None:
    """Multiply a solution at another C by what makes it the best start."""
    widest, slope, curvature = np.inf, 0.0, 0.0
    for v in np.flatnonzero(coef):
        widest = min(widest, (upper[v] if coef[v] > 0 else lower[v]) / coef[v])
        slope += linear[v] * coef[v]
        curvature += coef[v] * (product[v % len(product)] + ridge[v] * coef[v])
    best = -slope / curvature if slope < 0 < curvature else 1.0
    # Where slack dominates, most bounded coefficients stay bounded, so they are best left there.
    factor = widest if best > 1.5 and widest < np.inf else min(widest, best)
    product *= factor
    for v in np.flatnonzero(coef):
        bound = upper[v] if coef[v] > 0 else lower[v]
        coef[v] = bound if coef[v] * factor / bound > 1 - 1e-14 else coef[v] * factor


@jit
def _descend(
    K: Floats,
    active: Indices,
    product: Floats,
    coef: Floats,
    linear: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    group: Indices,
    tol: float,
) -> tuple[Floats, Floats, float, float, int]:
    """Improve ``coef`` and ``product`` in place. Return the last fields of a ``DualSolution``."""
    state = State(product, np.zeros(0), coef, linear, ridge, lower, upper, group)
    space = np.empty(_LARGEST_BLOCK * (_LARGEST_BLOCK + LANES))
    size, kept, steps, taken = _FIRST_BLOCK, np.empty(0, np.int64), 0, 1
    while True:
        least, greatest, working = survey(state, active, 1, size - len(kept), kept)
        levels, violation = midpoints(least, greatest)
        if violation <= tol or not taken or steps > _STEPS_A_ROW * len(active):
            break
        rows = working % len(K)
        block = _block(K, rows, ridge[working], space)
        gradient, own, low, high, groups = gather(state, working)
        inner = max(0.1 * violation, 0.7 * tol)
        taken = smo(block, gradient, own, low, high, groups, levels, inner, 50 * len(rows), 1.0)[0]
        steps += taken
        for place, v in enumerate(working):
            change, row = own[place] - coef[v], K[rows[place]]
            coef[v] = own[place]
            for t in range(len(row) if change else 0):
                product[t] += change * row[t]
        free = working[(low < own) & (own < high)]
        size = min(_LARGEST_BLOCK, max(_FIRST_BLOCK, 2 * len(free)))
        kept = free[: size // 2]
    largest = 0.0
    for t in active:
        largest = max(largest, abs(K[t, t]))
    noise = _ROUNDING * largest * np.sqrt((coef * coef).sum())
    return free_levels(state, levels), least, violation, noise, steps


@jit
def _block(K: Floats, rows: Indices, ridge: Floats, space: Floats) -> Floats:
    """The working set's Hessian, padded as ``smo`` needs it, in the memory of ``space``."""
    size, width = len(rows), len(rows) + -len(rows) % LANES
    block = space[: size * width].reshape(size, width)
    for a in range(size):
        source, out = K[rows[a]], block[a]
        for b in range(size):
            out[b] = source[np.uint64(rows[b])]
        out[size:] = 0
        out[a] += ridge[a]
    return block
