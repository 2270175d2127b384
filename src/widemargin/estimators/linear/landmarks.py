"""Chooses the samples that a low-rank machine is built on.

An exact machine is built on its support vectors, so those make the best landmarks. A rough pilot
fit says which rows are likely to be among them.
"""

import math

import numpy as np

from widemargin.estimators.linear.base import LinearTraining
from widemargin.gram.nystrom import NystromMap
from widemargin.kernels import Kernel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import run_parallel
from widemargin.solvers.linear.solve import solve

_POOL = 20  # Rows that the pilot sees, for each landmark wanted.
_PILOT_SHARE, _PILOT_TOL = 8, 0.05
_UNIFORM_SHARE = 0.1  # The pilot may be wrong, so every row keeps a chance.


def choose_landmarks(training: LinearTraining, kernel: Kernel, rank: int, budget: int) -> Indices:
    """``rank`` rows that have weight, or all of those if there are no more."""
    X, weights, problems, control, seed, _ = training
    pool = np.flatnonzero(weights)
    if len(pool) <= rank:
        return pool
    random = np.random.default_rng(seed)
    pool = np.sort(random.choice(pool, min(len(pool), _POOL * rank), replace=False))

    def draw(count: int, odds: Floats) -> Indices:
        return np.sort(random.choice(pool, count, replace=False, p=odds / odds.sum()))

    mapping = NystromMap(kernel, X, draw(math.ceil(rank / _PILOT_SHARE), weights[pool]))
    rows = mapping.rows(X[pool], budget)

    def dual_sizes(number: int) -> Floats:
        loss = problems.loss(number).take(pool)._replace(squared=True)
        if not loss.costs.any():
            return loss.costs
        point = solve(rows, loss, math.inf, control.quiet(_PILOT_TOL), seed=seed).point
        return np.abs(point.multipliers) * loss.costs

    importance = np.sum(run_parallel(dual_sizes, problems.size), axis=0)
    uniform = _UNIFORM_SHARE * weights[pool] / weights[pool].sum()
    return draw(rank, importance / (importance.sum() or 1.0) + uniform)
