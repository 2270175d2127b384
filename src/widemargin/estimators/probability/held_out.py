"""Cross-validated decision values, at a fraction of the cost of training each fold afresh.

Each fold starts from the full solution with its own rows' bounds closed to zero. Those rows stay in
the gradient, which then holds their held-out decision values.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import check_abandoned
from widemargin.solvers.control import Stop
from widemargin.solvers.dual.block import hessian
from widemargin.solvers.dual.decomposition import search
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.smo import smo
from widemargin.solvers.dual.warm_start import scaled, started_near
from widemargin.solvers.protocol import Gram

_FOLDS = 5
_TOL = 0.1  # A sigmoid with two parameters cannot tell closer fits apart.
_DRIFT = 0.05  # In standard deviations of the decision values.
_ENOUGH_SUPPORT = 1500  # Once so many support vectors were held out, more folds add nothing.
_LARGEST_BLOCK = 1536
_PAIR_STEPS_A_VARIABLE = 20
_LARGEST_TERMS = 1e4  # With larger ones, float32 rounding in a product comes near the tolerance.
_LEAST_SPREAD = 1e-4  # Values that vary less would drown in a float32 gradient, which is near 1.


def draw_folds(labels: Indices, shuffle: Floats) -> Indices:
    """Each row's fold. Each class is dealt out in the order of ``shuffle``."""
    folds = np.empty(len(labels), np.int64)
    folds[np.lexsort((shuffle, labels))] = np.arange(len(labels)) % _FOLDS
    return folds


def training_values(fit: SubproblemResult) -> Floats:
    """The decision values of the fit's own rows."""
    return fit.solution.product / fit.divisor + fit.intercept


def held_out_values(
    task: Subproblem, fit: SubproblemResult, positive: Mask, folds: Indices
) -> tuple[Floats, Stop | None]:
    """Each row's decision value from a fit without its fold, and what cut the folds short, if any.

    The rows of a fold that did not finish get NaN. So do those that a large problem does not need.
    """
    # Without its only row, a side would teach the sigmoid that the machine is always wrong.
    folds = np.where(np.bincount(positive)[positive.astype(np.intp)] == 1, -1, folds)
    values, control = np.where(folds < 0, training_values(fit), np.nan), task.control
    if not fit.solution.is_checked or control.is_overdue():
        return values, Stop.MAX_TIME
    with control.until_overdue():
        for held, found in _solve_folds(task, fit, positive, folds):
            # A fold that was cut short has not forgotten its own rows, and is too sure of them.
            if (stop := control.quiet(0).report(task.number, -1, 0, 0)) is not None:
                return values, stop
            values[held] = found
        return values, None
    return values, Stop.MAX_TIME


def _solve_folds(
    task: Subproblem, fit: SubproblemResult, positive: Mask, folds: Indices
) -> Iterator[tuple[Mask, Floats]]:
    """Each fold's rows, and their values."""
    solution, soft = scaled(fit.solution, 1 / fit.divisor), _as_soft_margin(fit, positive)
    whole = training_values(fit)
    drift = _DRIFT * whole.std()
    coefs, products = _head_starts(soft, task.gram, solution, whole, folds)
    needed = math.ceil(_FOLDS * _ENOUGH_SUPPORT / max(1, _informative(solution.coef)))
    for fold in range(min(needed, _FOLDS)):
        held, coef, product = folds == fold, coefs[fold], products[fold]
        lower, upper = np.where(held, 0.0, soft.lower), np.where(held, 0.0, soft.upper)
        level, violation = _level(product + soft.linear + soft.ridge * coef, coef, lower, upper)
        if violation > 2 * _TOL:
            problem = started_near(replace(soft, lower=lower, upper=upper), coef)
            known = replace(solution, coef=coef, product=product)
            product, level = search(problem, task.gram, known, _TOL, task.control)
        # With few rows or a small C, a fold's intercept jumps towards whichever side has lost less
        # weight, by more than the values vary. So the mean value may move only a little.
        steady = (product - whole).mean()
        yield held, product[held] - min(max(level, steady - drift), steady + drift)


def _informative(coef: Floats) -> int:
    """The support vectors, counted so that a rare side is not left with too few."""
    return 2 * int(min((coef > 0).sum(), (coef < 0).sum()))


def _as_soft_margin(fit: SubproblemResult, positive: Mask) -> Problem:
    """Every classifier's solution is also that of a soft margin with these bounds."""
    return replace(
        fit.problem,
        linear=np.where(positive, -1.0, 1.0),
        lower=fit.problem.lower / fit.divisor,
        upper=fit.problem.upper / fit.divisor,
        start=np.zeros(len(positive)),
        group=np.zeros(len(positive), np.int64),
        n_groups=1,
        unit_from_levels=None,
    )


def _head_starts(
    soft: Problem, gram: Gram, solution: DualSolution, values: Floats, folds: Indices
) -> tuple[Floats, Floats]:
    """Each fold's coefficients and products, solved among the rows nearest to the margin.

    The folds share one block of the kernel, and that is usually all that they need. If the block
    would be large, they are left at the full solution.
    """
    coefs, products = (np.tile(part, (_FOLDS, 1)) for part in (solution.coef, solution.product))
    n_support = int(np.count_nonzero(solution.coef))
    size = min(len(folds), 64 + 4 * n_support, _LARGEST_BLOCK)
    terms = np.abs(gram.diag()).max() * np.linalg.norm(solution.coef)
    if size < min(len(folds), 2 * n_support) or terms > _LARGEST_TERMS or gram.prefers_products:
        return coefs, products
    margins = np.where(solution.coef != 0, -np.inf, -soft.linear * values)
    near, far = map(np.sort, np.split(np.argpartition(margins, size - 1), [size]))
    K, coef = hessian(soft, gram, near, exact=values.std() < _LEAST_SPREAD), solution.coef[near]
    gradient = (values + soft.linear + soft.ridge * solution.coef)[near]
    for fold in range(_FOLDS):
        check_abandoned()
        held = folds[near] == fold
        lower, upper = np.where(held, 0.0, soft.lower[near]), np.where(held, 0.0, soft.upper[near])
        own, slopes = _without(K, gradient, coef, held)
        budget = _PAIR_STEPS_A_VARIABLE * size
        smo(K, slopes, own, lower, upper, soft.group[:size], np.zeros(1), _TOL, budget, 1.0)
        coefs[fold, near] = own
        products[fold, near] += slopes - gradient - soft.ridge[near] * (own - coef)
        if len(far) and len(moved := np.flatnonzero(own != coef)):
            products[fold, far] += gram.approx_matvec(far, near[moved], (own - coef)[moved])[0]
    return coefs, products


@jit
def _without(K: Floats, gradient: Floats, coef: Floats, held: Mask) -> tuple[Floats, Floats]:
    """The coefficients and gradient once the ``held`` are zero, and the sum is zero again."""
    own, slopes, excess = coef.copy(), gradient.copy(), 0.0
    for t in range(len(coef)):
        own[t] = 0.0 if held[t] else coef[t]
        excess += own[t]
    for t in range(len(coef)):
        if own[t] * excess > 0:
            taken = own[t] if abs(own[t]) < abs(excess) else excess
            own[t], excess = own[t] - taken, excess - taken
        if own[t] != coef[t]:
            for c in range(len(coef)):
                slopes[c] += (own[t] - coef[t]) * K[t, c]
    return own, slopes


@jit
def _level(gradient: Floats, coef: Floats, lower: Floats, upper: Floats) -> tuple[float, float]:
    """The negated intercept, and the violation: infinite if ``coef`` is outside its bounds."""
    least, greatest, total, free = np.inf, -np.inf, 0.0, 0
    for t in range(len(coef)):
        if not lower[t] <= coef[t] <= upper[t]:
            return 0.0, np.inf
        least = min(least, gradient[t]) if coef[t] < upper[t] else least
        greatest = max(greatest, gradient[t]) if coef[t] > lower[t] else greatest
        if lower[t] < coef[t] < upper[t]:
            total, free = total + gradient[t], free + 1
    middle = total / free if free else (least + greatest) / 2
    return middle, greatest - least if np.isfinite(middle) else np.inf
