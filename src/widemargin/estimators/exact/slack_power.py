"""The penalty ``C * sum(slacks) ** k``, as a search over ordinary soft margins."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.runtime.arrays import Floats, Mask
from widemargin.solvers.certificate import Objectives
from widemargin.solvers.control import Stop
from widemargin.solvers.dual.formulations import c_svc
from widemargin.solvers.protocol import support_product

_STRIDE = math.log(10)
_LARGEST_ERROR = 1e-3  # Of the margin.


def solve_slack_power(
    subproblem: Subproblem, positive: Mask, weights: Floats, C: float, power: float
) -> SubproblemResult:
    """Find the soft margin whose cost solves ``cost = power * C * sum(slacks) ** (power - 1)``."""
    subproblem, signs, steps = replace(subproblem), np.where(positive, 1.0, -1.0), 0
    all_rows, gram, control = np.arange(len(signs)), subproblem.gram, subproblem.control
    fits: dict[float, tuple[SubproblemResult, float | None]] = {}

    @cache
    def excess(log_cost: float) -> float:
        """Rises with the cost, and is zero at the answer or once a limit has stopped the fit."""
        nonlocal steps
        fit = subproblem.solve(c_svc(positive, math.exp(log_cost) * weights))
        subproblem.previous, subproblem.same_gram, steps = fit, True, steps + fit.solution.n_iter
        slack = None
        if not control.is_overdue():
            with control.until_overdue():
                values = support_product(gram, all_rows, fit.coef) + fit.intercept
                slack = float(weights @ np.maximum(0, 1 - signs * values))
        if slack is None:
            fit = fit.stopped_by(Stop.MAX_TIME)
        fits[log_cost] = fit, slack
        if slack is None or fit.solution.stop.is_limit:
            return 0.0
        over = log_cost - math.log(power * C) - (power - 1) * math.log(max(slack, 1e-300))
        # Where rounding has caught up with the solver, every higher cost gives a worse model.
        error = max(fit.solution.violation, fit.solution.noise)
        is_last = fit.solution.stop is not Stop.CONVERGED and error > _LARGEST_ERROR
        return max(over, 0.0) if is_last else over

    near = far = math.log(power * C)
    direction = -math.copysign(_STRIDE, excess(near))
    while excess(far) * direction < 0:
        near, far = far, far + direction
    root = far if excess(far) == 0 else brentq(excess, near, far, xtol=1e-3 * control.tol)
    fit, measured = fits[root]
    cost, total = math.exp(root), float(np.abs(fit.coef).sum())

    def restate(soft_margin: Objectives) -> Objectives:
        primal, dual = soft_margin
        # The two objectives add up to the coefficients' total and the cost of the slacks.
        slack = max(0.0, primal + dual - total) / cost if measured is None else measured
        # The penalty's convex conjugate at the cost: zero for a cost that goes with no slack.
        conjugate = (power - 1) * C * (cost / (power * C)) ** (power / (power - 1))
        with np.errstate(over="ignore"):
            penalty = C * float(np.power(slack, power))
        return primal - cost * slack + penalty, dual - conjugate

    return replace(fit, solution=replace(fit.solution, n_iter=steps), restate=restate)
