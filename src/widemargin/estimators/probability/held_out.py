"""Cross-validated decision values, at a fraction of the cost of training each fold afresh."""

import math
from itertools import islice

import numpy as np
from numpy.random import RandomState

from widemargin.estimators.fitting.plan import current_plan
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.solvers.control import Stop
from widemargin.solvers.dual.folds import N_FOLDS, solve_folds
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.warm_start import scaled

_DRIFT = 0.05  # In standard deviations of the decision values.
_ENOUGH_SUPPORT = 1500  # Once so many support vectors were held out, more folds add nothing.


def draw_folds(labels: Indices, used: Indices, rng: RandomState) -> Indices:
    """The fold of each of the ``used`` rows, and -1 for the others. They are stratified by class.

    The plan's groups are kept whole, unless a class would then lie in one fold.
    """
    folds, labels, shuffle = np.full(len(labels), -1), labels[used], rng.random_sample(len(used))
    folds[used] = _stratified(labels, shuffle)
    if (groups := current_plan.get().groups) is not None:
        _, firsts, places = np.unique(groups[used], return_index=True, return_inverse=True)
        by_group = _stratified(labels[firsts], shuffle[firsts])[places]
        folds_a_class = np.bincount(np.unique(labels * N_FOLDS + by_group) // N_FOLDS)
        if not (folds_a_class == 1).any():
            folds[used] = by_group
    return folds


def _stratified(labels: Indices, shuffle: Floats) -> Indices:
    """A class's rows go to the folds in turn, in the order of ``shuffle``."""
    folds = np.empty(len(labels), np.int64)
    folds[np.lexsort((shuffle, labels))] = np.arange(len(labels)) % N_FOLDS
    return folds


def held_out_values(
    subproblem: Subproblem, fit: SubproblemResult, positive: Mask, folds: Indices
) -> tuple[Floats, Stop | None]:
    """Each row's decision value from a fit without its fold, and what cut the folds short, if any.

    The rows of a fold that did not finish get NaN. So do those that a large problem does not need.
    """
    # Without its only row, a side would teach the sigmoid that the machine is always wrong.
    folds = np.where(np.bincount(positive)[positive.astype(np.intp)] == 1, -1, folds)
    trained, control, options = fit.decision_values, subproblem.control, subproblem.options
    values = np.where(folds < 0, trained, np.nan)
    if not fit.solution.is_checked or control.is_overdue():
        return values, Stop.MAX_TIME
    solution, soft = scaled(fit.solution, 1 / fit.divisor), _as_soft_margin(fit, positive)
    needed = math.ceil(N_FOLDS * _ENOUGH_SUPPORT / max(1, _informative(solution.coef)))
    centre, drift = trained.mean(), _DRIFT * trained.std()
    with control.until_overdue():
        solved = solve_folds(soft, subproblem.gram, control, options, solution, trained, folds)
        for held, product, rho in islice(solved, needed):
            # A fold that was cut short has not forgotten its own rows, and is too sure of them.
            if (stop := control.quiet(0).report(options.number, -1, 0, 0)) is not None:
                return values, stop
            # With few rows or a small C, a fold's intercept jumps towards the side that has lost
            # less weight, by more than the values vary. So the mean value may move only a little.
            steady = product.mean() - centre
            values[held] = product[held] - min(max(rho, steady - drift), steady + drift)
        return values, None
    return values, Stop.MAX_TIME


def _informative(coef: Floats) -> int:
    """The support vectors, counted so that a rare side is not left with too few."""
    return 2 * int(min((coef > 0).sum(), (coef < 0).sum()))


def _as_soft_margin(fit: SubproblemResult, positive: Mask) -> Problem:
    """Every classifier's solution is also that of a soft margin with these bounds."""
    n, problem, p = len(positive), fit.problem, np.where(positive, -1.0, 1.0)
    box = problem.lower / fit.divisor, problem.upper / fit.divisor
    return Problem(n, p, *box, np.zeros(n), problem.ridge, np.zeros(n, np.int64))
