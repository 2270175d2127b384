"""Chooses the samples that a low-rank machine is built on.

An exact machine is built on its support vectors, so those make the best landmarks. A rough pilot
fit says which rows are likely to be among them.
"""

import math

import numpy as np

from widemargin.estimators.linear.base import LinearTraining, Problems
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
    X, weights, problems = training[:3]
    random, pool = np.random.default_rng(training.seed), np.flatnonzero(weights)
    if len(pool) <= rank:
        return pool
    pool = pool[draw_pool(len(pool), rank, random)]
    losses = Problems(problems.size, lambda number: problems.loss(number).take(pool))
    own = training._replace(X=X[pool], weights=weights[pool], problems=losses)
    return pool[choose_in_pool(own, kernel, rank, budget, random)]


def draw_pool(count: int, rank: int, random: np.random.Generator) -> Indices:
    return np.sort(random.choice(count, min(count, _POOL * rank), replace=False))


def choose_in_pool(
    pool: LinearTraining, kernel: Kernel, rank: int, budget: int, random: np.random.Generator
) -> Indices:
    X, weights, problems, control, seed, _ = pool

    def draw(count: int, odds: Floats) -> Indices:
        return np.sort(random.choice(len(odds), count, replace=False, p=odds / odds.sum()))

    rows = NystromMap(kernel, X, draw(math.ceil(rank / _PILOT_SHARE), weights)).rows(X, budget)

    def dual_sizes(number: int) -> Floats:
        loss = problems.loss(number)._replace(squared=True)
        if not loss.costs.any():
            return loss.costs
        point = solve(rows, loss, math.inf, control.quiet(_PILOT_TOL), seed=seed).point
        return np.abs(point.multipliers) * loss.costs

    importance = np.sum(run_parallel(dual_sizes, problems.size), axis=0)
    uniform = _UNIFORM_SHARE * weights / weights.sum()
    return draw(rank, importance / (importance.sum() or 1.0) + uniform)
