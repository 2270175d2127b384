"""A starting point from SMO on all variables at once, when the whole matrix is in memory.

It certifies nothing: the rounds check its result, and finish whatever is left.
"""

from dataclasses import replace

import numpy as np

from widemargin.solvers.control import Control
from widemargin.solvers.dual.heuristics import HEURISTICS
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.smo import smo
from widemargin.solvers.protocol import Gram

_STEPS_A_VARIABLE = 10  # Past this it is ill-conditioned, and Ctrl-C has waited long enough.
_GAIN = 0.5  # Of the target: this leaves room for the matrix's rounding.


def started_by_smo(problem: Problem, gram: Gram, control: Control) -> tuple[Problem, int]:
    """The problem with a better start if that can be had, and the steps taken."""
    stored = gram.stored()
    if stored is None or problem.copies > 1 or problem.has_ridge or problem.start.any():
        return problem, 0
    (K, places), rho = stored, np.zeros(problem.n_groups)
    order, coef = np.argsort(places), np.zeros(len(places))
    p, lower, upper, group = (
        part[order] for part in (problem.p, problem.lower, problem.upper, problem.group)
    )
    tol = _GAIN * problem.target(control.tol, rho)
    max_steps = min(control.max_iter, _STEPS_A_VARIABLE * len(places))
    steps, _ = smo(
        K, (p, coef, lower, upper, group), rho, tol, max_steps, HEURISTICS.over_relaxation
    )
    return replace(problem, start=coef[places]), steps
