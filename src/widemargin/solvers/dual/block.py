"""Solves the problem restricted to a working set."""

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import check_abandoned
from widemargin.solvers.dual.active_set import ActiveSet
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.smo import LANES
from widemargin.solvers.protocol import Gram

_WORK_A_RUN = 2**26  # Some 50 ms of Newton steps.
_NEWTON_STEPS_A_VARIABLE = 8


def hessian(problem: Problem, gram: Gram, variables: Indices, exact: bool) -> Floats:
    """The variables' square of ``K + diag(ridge)``, padded for the vector instructions."""
    size = len(variables)
    rows = np.empty(size + -size % LANES, np.int64)
    rows[:size] = variables % problem.n_rows
    rows[size:] = rows[0]
    block = gram.block(rows, rows) if exact else gram.approx_block(rows)
    if problem.has_ridge:
        block[np.diag_indices(size)] += problem.ridge[variables]
    return block


def newton(
    K: Floats,
    values: tuple[Floats, Floats, Floats, Floats, Indices],
    tol: float,
    max_steps: int,
) -> int:
    """Improve the gradient and coefficients among ``values`` in place. Return the steps taken."""
    method, size = ActiveSet(K, *values), len(values[0])
    max_steps, steps = min(max_steps, _NEWTON_STEPS_A_VARIABLE * size + 100), 0
    while steps < max_steps:
        check_abandoned()
        allowed = min(max_steps - steps, 1 + _WORK_A_RUN // size**2)
        taken = method.run(tol, allowed)
        steps += taken
        if taken < allowed:
            break
    return steps
