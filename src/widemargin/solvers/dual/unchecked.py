"""Solutions that ``max_time`` left before their final check, and that check, for first use."""

import math
from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.solvers.control import GRACE, Control, Stop
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.protocol import Gram, support_product

_SAMPLE = 128  # Variables of a group, enough to estimate its rho.


def unchecked(
    coef: Floats, product: Floats, error_bound: Floats, rho: Floats, steps: int
) -> DualSolution:
    """``product`` is NaN for the rows that have not followed ``coef``."""
    return DualSolution(coef, product, error_bound, rho, rho, math.nan, 0.0, steps, Stop.MAX_TIME)


def left_at_start(
    problem: Problem, gram: Gram, control: Control, known: DualSolution | None
) -> DualSolution:
    """The starting point, when there was no time for its gradient."""
    coef, rho = problem.start, np.zeros(problem.n_groups)
    product, error_bound = np.zeros(problem.n_rows), np.zeros(problem.n_rows)
    if np.count_nonzero(coef):
        product.fill(np.nan)
        if known is not None and np.array_equal(known.coef, coef):
            product, error_bound = known.product, known.error_bound
        if not control.is_overdue(2 * GRACE):
            with control.until_overdue(2 * GRACE):
                rho = _sampled_rho(problem, gram)
    return unchecked(coef, product, error_bound, rho, 0)


def _sampled_rho(problem: Problem, gram: Gram) -> Floats:
    """The ``rho`` with as many gradients below it as there are variables at the upper bound.

    It only gives the model an intercept. The certificate measures whatever model results.
    """
    coef, groups = problem.start, range(problem.n_groups)
    members = [np.flatnonzero(problem.group == group) for group in groups]
    sample = np.concatenate([own[:: (len(own) // _SAMPLE) | 1] for own in members])
    rows, places = np.unique(sample % problem.n_rows, return_inverse=True)
    gradient = (problem.p + problem.ridge * coef)[sample]
    gradient += support_product(gram, rows, problem.by_row(coef))[places]
    height = (coef > problem.lower) / 2 + (coef >= problem.upper) / 2
    own_gradients = (gradient[problem.group[sample] == group] for group in groups)
    return np.array(list(map(np.quantile, own_gradients, (height[own].mean() for own in members))))


def checked(problem: Problem, gram: Gram, solution: DualSolution) -> DualSolution:
    """With every row's product and the violation in float64. The model stays as it is."""
    n, coef = problem.n_rows, solution.coef
    product = support_product(gram, np.arange(n), problem.by_row(coef))
    violation = problem.check_optimality(coef, problem.gradient(coef, product))[2]
    return replace(solution, product=product, error_bound=np.zeros(n), violation=violation)
