"""Solving a problem again without each row in turn, starting from the full solution.

The problem has one group, which sums to zero. A row that is left out has its bounds closed to zero.
"""

from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import run_in_slices, run_parallel
from widemargin.solvers.control import Control
from widemargin.solvers.dual.decomposition import solve
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import State
from widemargin.solvers.dual.stored import decompose, tolerances
from widemargin.solvers.dual.warm_start import started_near
from widemargin.solvers.protocol import Gram, support_product

_ROWS_A_TASK = 16


def rows_that_matter(problem: Problem, solution: DualSolution) -> Indices:
    """Those without which the decision function may change: as a rule, the support vectors."""
    coef = solution.coef
    if not ((problem.lower < coef) & (coef < problem.upper)).any():
        return np.arange(problem.n_rows)  # Any row may limit the intercept's range.
    return np.flatnonzero(problem.by_row(np.abs(coef)))


def left_out_values(
    problem: Problem,
    gram: Gram,
    K: Floats | None,
    solution: DualSolution,
    rows: Indices,
    tol: float,
) -> Floats:
    """``K @ coef - rho`` at each of ``rows``, of the solution without that row.

    ``K`` is what ``gram`` holds, if that is stored.
    """
    values = np.full(len(rows), np.nan)
    if K is not None and not problem.is_hard:
        coef, n = solution.coef, problem.n_rows
        state = problem.state(coef, np.einsum("ij,j", K, problem.by_row(coef)), np.zeros(n))
        limits = tolerances(problem, tol, n - 1)
        run_in_slices(
            lambda part: _leave_out(K, state, rows[part], limits, values[part]),
            len(rows),
            _ROWS_A_TASK,
        )

    def solve_without(row: int) -> float:
        is_out = np.arange(len(problem.p)) % problem.n_rows == row
        lower, upper = np.where(is_out, 0.0, problem.lower), np.where(is_out, 0.0, problem.upper)
        smaller = started_near(replace(problem, lower=lower, upper=upper), solution.coef)
        found = solve(smaller, gram, Control(tol), solution)
        product = support_product(gram, np.array([row]), problem.by_row(found.coef))
        return float(product[0] - found.rho[0])

    left = np.flatnonzero(np.isnan(values))
    values[left] = run_parallel(lambda index: solve_without(rows[left[index]]), len(left))
    return values


@jit
def _leave_out(
    K: Floats, whole: State, rows: Indices, limits: tuple[float, float], values: Floats
) -> None:
    """A value stays NaN if its problem is not solved."""
    (tol, aim), everyone = limits, np.arange(len(K))
    for place in range(len(rows)):
        product, coef, row = whole.product.copy(), whole.coef.copy(), rows[place]
        lower, upper, excess = whole.lower.copy(), whole.upper.copy(), 0.0
        for v in range(row, len(coef), len(K)):
            excess, lower[v], upper[v] = excess - coef[v], 0.0, 0.0
            _move(K, coef, product, v, 0.0)
        # The sum returns to zero. The free variables go first, as they will move anyway.
        for is_last in range(2):
            for v in range(len(coef)):
                if coef[v] * excess > 0 and (is_last or lower[v] < coef[v] < upper[v]):
                    taken = coef[v] if abs(coef[v]) < abs(excess) else excess
                    excess -= taken
                    _move(K, coef, product, v, coef[v] - taken)
        error_bound = whole.error_bound.copy()
        state = State(product, error_bound, coef, whole.p, whole.ridge, lower, upper, whole.group)
        rho, _, violation, noise, _ = decompose(K, everyone, state, aim)
        if violation <= aim and noise <= tol:
            values[place] = product[row] - rho[0]


@jit
def _move(K: Floats, coef: Floats, product: Floats, v: int, value: float) -> None:
    change, row = value - coef[v], K[v % len(K)]
    coef[v] = value
    for t in range(len(row)):
        product[t] += change * row[t]
