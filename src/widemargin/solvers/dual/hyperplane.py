"""Starts the dual solver at the optimum that a solver on the weights finds, for a linear kernel.

SMO is slow on a kernel of low rank, and Newton's method on the weights is not. The dual
solver still finishes the fit and proves it, so a poor start here costs time and nothing else.
"""

import math

import numpy as np

from widemargin.runtime.arrays import Matrix
from widemargin.runtime.threads import serial_blas
from widemargin.samples.rows import Rows
from widemargin.solvers.control import Control
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.warm_start import started_near
from widemargin.solvers.linear.loss import Loss
from widemargin.solvers.linear.solve import solve
from widemargin.solvers.protocol import Gram

_GAP = 1e-8  # It leaves few pair steps to take.
_MOST_ITERATIONS = 300
# With few rows, or few for each feature, the kernel's rank is no handicap and pair steps win.
_FEWEST_ROWS, _ROWS_A_FEATURE, _MANY_ROWS = 500, 10, 20_000


def features_to_start_from(problem: Problem, gram: Gram, control: Control) -> Matrix | None:
    """The kernel's features, if ``started_at_hyperplane`` applies and is likely to pay."""
    # A limit on pair steps would mean nothing after another solver had done the work.
    if problem.n_rows < _FEWEST_ROWS or control.limits_steps:
        return None
    features = gram.features()
    if features is None or problem.n_rows < min(_ROWS_A_FEATURE * features.shape[1], _MANY_ROWS):
        return None
    return features if _has_plain_loss(problem) else None


def _has_plain_loss(problem: Problem) -> bool:
    """Whether this is the dual of a loss on each row with a free intercept, as for SVC and SVR."""
    is_balanced = abs(problem.start.sum()) <= 1e-9 * np.abs(problem.start).sum()
    rooms = (problem.upper - problem.lower).reshape(problem.copies, -1)
    is_symmetric = (rooms == rooms[0]).all()
    return bool(problem.n_groups == 1 and is_balanced and is_symmetric and not problem.is_hard)


def started_at_hyperplane(problem: Problem, features: Matrix, control: Control) -> Problem:
    loss = _loss_of(problem)
    control = control.quiet(_GAP)
    control.max_iter = _MOST_ITERATIONS
    with serial_blas:
        multipliers = solve(Rows(features), loss, math.inf, control).point.multipliers
    # Clipping to the box gives each of a row's variables its own side of the coefficient.
    return started_near(problem, np.tile(loss.costs * multipliers, problem.copies))


def _loss_of(problem: Problem) -> Loss:
    n, p = problem.n_rows, problem.p.reshape(problem.copies, -1)
    costs, ridge = (problem.upper - problem.lower)[:n], problem.ridge[:n]
    costs = np.divide(0.5, ridge, out=costs, where=ridge > 0)
    epsilon = float(p[0, 0] - p[-1, 0]) / 2
    return Loss(-p.mean(axis=0), costs, epsilon, problem.has_ridge, problem.copies == 1)
