"""Starting one problem from the solution of a similar one."""

from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual.formulations import fill_up
from widemargin.solvers.dual.problem import DualSolution, Problem


def scaled(solution: DualSolution, factor: float) -> DualSolution:
    """The same solution with every coefficient, and all that follows them, times ``factor``."""
    return replace(
        solution,
        coef=solution.coef * factor,
        product=solution.product * factor,
        doubt=solution.doubt * factor,
    )


def extended(solution: DualSolution, problem: Problem) -> DualSolution:
    """With a coefficient of zero for each row that ``problem`` has gained at its end."""
    n, more = len(solution.product), problem.n_rows - len(solution.product)
    coef = np.zeros((problem.copies, problem.n_rows))
    coef[:, :n] = solution.coef.reshape(-1, n)
    product, doubt = (np.pad(part, (0, more)) for part in (solution.product, solution.doubt))
    return replace(solution, coef=coef.ravel(), product=product, doubt=doubt)


def rescaled_for(problem: Problem, solution: DualSolution) -> DualSolution:
    """The best multiple of ``solution`` for a problem that differs from its own in C or nu."""
    coef = solution.coef
    support = np.flatnonzero(coef)
    if not len(support):
        return solution
    bounds = np.where(coef > 0, problem.upper, problem.lower)[support]
    factor = float((bounds / coef[support]).min())  # The largest that stays in the box.
    if not problem.start.any():  # The sums are zero, so any smaller multiple is feasible too.
        curvature = problem.by_row(coef) @ solution.product + problem.ridge @ coef**2
        slope = problem.linear @ coef
        factor = min(factor, -slope / curvature if slope < 0 < curvature else 1.0)
    return scaled(solution, factor)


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
