"""The primal and dual objectives at a solution, whose difference bounds how far off both are."""

import math

import numpy as np

from widemargin.runtime.arrays import Floats, serial_dot
from widemargin.solvers.certificate import Objectives
from widemargin.solvers.dual.problem import Problem


def objectives(problem: Problem, coef: Floats, product: Floats, rho: Floats) -> Objectives:
    """``product`` is ``K @ coef`` by row, and must be exact for support vectors and violators."""
    product = np.tile(product, problem.copies)
    squared_norm = serial_dot(coef, product)
    dual = -squared_norm / 2 - serial_dot(coef, problem.p + problem.ridge * coef / 2)
    slope = product + problem.p - rho[problem.group]
    lower, upper = problem.lower, problem.upper
    if problem.is_hard and problem.copies == 1:
        # Scaling the hyperplane up until its worst margin is 1 makes it feasible.
        margin = 1 + np.where(upper > 0, slope, -slope)[lower < upper].min()
        return (squared_norm / 2 / margin**2 if margin > 0 else math.inf), dual
    if problem.is_hard:  # A tube cannot be rescaled. Any C above every coefficient has this fit.
        reach = np.abs(coef).max()
        lower, upper = np.maximum(lower, -reach), np.minimum(upper, reach)
    # The gap is what each variable could gain by itself if the decision function stood still.
    unbounded = np.where(slope < 0, np.inf, -np.inf)
    best = np.divide(-slope, problem.ridge, out=unbounded, where=problem.ridge > 0)
    best = np.clip(best, lower, upper)
    gap = serial_dot(slope, coef - best) + serial_dot(problem.ridge, coef**2 - best**2) / 2
    return dual + gap, dual
