"""Starting one problem from the solution of a similar one."""

from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.jit import jit
from widemargin.solvers.dual.formulations import fill_up
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import State


def scaled(solution: DualSolution, factor: float) -> DualSolution:
    """The same solution with every coefficient, and all that follows them, times ``factor``."""
    coef, product = solution.coef * factor, solution.product * factor
    return replace(solution, coef=coef, product=product, error_bound=solution.error_bound * factor)


def extended(solution: DualSolution, problem: Problem) -> DualSolution:
    """With a coefficient of zero for each row that ``problem`` has gained at its end."""
    n, more = len(solution.product), problem.n_rows - len(solution.product)
    coef = np.zeros((problem.copies, problem.n_rows))
    coef[:, :n] = solution.coef.reshape(-1, n)
    product, error_bound = np.pad([solution.product, solution.error_bound], [(0, 0), (0, more)])
    return replace(solution, coef=coef.ravel(), product=product, error_bound=error_bound)


def rescaled_for(problem: Problem, solution: DualSolution) -> DualSolution:
    """The best multiple of ``solution`` for a problem that differs from its own in C or nu."""
    solution = scaled(solution, 1.0)  # A copy.
    # Smaller multiples than the largest are feasible only where the sums are zero.
    threshold = -np.inf if problem.start.any() else np.inf
    rescale(problem.state(solution.coef, solution.product, solution.error_bound), threshold)
    return solution


@jit
def rescale(state: State, threshold: float) -> None:
    """Multiply a solution, in place, by the factor in the box that gives the least objective.

    If the factor that is best without a box is above ``threshold``, take the largest in the box.
    """
    product, error_bound, coef, p, ridge, lower, upper, _ = state
    largest, slope, curvature = np.inf, 0.0, 0.0
    for v in range(len(coef)):
        if coef[v] != 0:
            largest = min(largest, (upper[v] if coef[v] > 0 else lower[v]) / coef[v])
            slope += p[v] * coef[v]
            curvature += coef[v] * (product[v % len(product)] + ridge[v] * coef[v])
    best = -slope / curvature if slope < 0 < curvature else 1.0
    factor = largest if best > threshold and largest < np.inf else min(largest, best)
    for t in range(len(product)):
        product[t], error_bound[t] = factor * product[t], factor * error_bound[t]
    for v in range(len(coef)):
        bound = upper[v] if coef[v] > 0 else lower[v]
        coef[v] = bound if coef[v] * factor / bound > 1 - 1e-14 else coef[v] * factor


def started_near(problem: Problem, coef: Floats) -> Problem:
    """``problem``, starting from a feasible point that differs from ``coef`` in few variables."""
    start = np.clip(coef, problem.lower, problem.upper)
    for bound in (problem.lower, problem.upper):  # Rescaling leaves them a rounding error inside.
        near = np.abs(start - bound) <= 1e-14 * np.abs(start)
        start[near] = bound[near]
    for group in range(problem.n_groups):
        members = np.flatnonzero(problem.group == group)
        lower, upper, values = problem.lower[members], problem.upper[members], start[members]
        missing = problem.start[members].sum() - values.sum()
        if abs(missing) <= 1e-15 * np.abs(values).sum():
            continue
        sign, bound = (1, upper) if missing > 0 else (-1, lower)
        # First those that move towards zero, and among them the free ones, which will move anyway.
        is_free = (lower < values) & (values < upper)
        order = np.argsort(2 * (sign * values >= 0) + ~is_free, kind="stable")
        room = np.abs(bound - values)[order]
        amounts = fill_up(room, abs(missing))
        start[members[order]] = np.where(
            amounts == room, bound[order], values[order] + sign * amounts
        )
    return replace(problem, start=start)
