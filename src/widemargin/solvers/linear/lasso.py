"""The L1 penalty with a squared loss, by proximal Newton steps on a working set of columns::

    primal(w, b) = |w|_1 + |b| / sqrt(v) + loss(X w + b)

The dual asks that ``X.T @ (costs * a)`` lie within each weight's penalty. Here the intercept is the
last weight.
"""

import math
from functools import cached_property

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.rows import Rows
from widemargin.solvers.linear.loss import soft_threshold
from widemargin.solvers.linear.problem import (
    GapCheck,
    LinearProblem,
    LinearSolution,
    Monitor,
    Point,
)
from widemargin.solvers.linear.systems import solve_positive

_MOST_COLUMNS = 2000
_PATIENCE = 5  # Steps in a row that may gain nothing before the solver stops at rounding error.
_FACTOR_WORK = 1e9  # For the factorisations of one step.


class LassoProblem(LinearProblem):
    """The objective above."""

    @cached_property
    def penalties(self) -> Floats:
        return np.append(np.ones(self.rows.width), self.variance**-0.5 if self.variance else 1e200)

    def certify(
        self, point: Point, scores: Floats | None = None, dual_weights: Floats | None = None
    ) -> GapCheck:
        """The gap to the multipliers, scaled down until they are feasible."""
        rows, loss, penalties = self.rows, self.loss, self.penalties
        weights, multipliers = np.append(point.weights, point.intercept), point.multipliers
        scores = self.scores(point) if scores is None else scores
        if dual_weights is None:
            dual_weights = _dual_weights(rows, loss.costs * multipliers)
        violation = _violations(weights, dual_weights, penalties).max(initial=0.0)
        if penalties[-1] == 0:
            multipliers = loss.balanced(multipliers)
            dual_weights = np.append(rows.combine(loss.costs * multipliers), 0.0)
        ratios = np.abs(dual_weights) / np.where(penalties > 0, penalties, 1.0)
        factor = 1 / max(1.0, ratios.max())
        total, gap = loss.totals(scores, factor * multipliers)
        terms = penalties * np.abs(weights)
        gap += np.maximum(terms - factor * weights * dual_weights, 0).sum()
        return GapCheck(total + terms.sum(), gap, violation)


def minimise_lasso(problem: LassoProblem, monitor: Monitor) -> LinearSolution:
    """Improve ``monitor.best``. Nothing is random."""
    rows, loss, penalties = problem.rows, problem.loss, problem.penalties
    weights = np.append(monitor.best.weights, monitor.best.intercept)
    multipliers, changes, zeros = (np.zeros(len(rows)) for _ in range(3))
    stalled, lowest, least, inflation = 0, math.inf, math.inf, math.inf
    while True:
        point = Point(weights[:-1], weights[-1], multipliers)
        scores = problem.scores(point)
        curved, _ = loss.update_multipliers(scores, zeros, 0.0, multipliers, changes)
        neg_gradient = _dual_weights(rows, loss.costs * multipliers)
        check = problem.certify(point, scores, neg_gradient)
        if lowest < math.inf:
            monitor.step(check)
        gaining = check.primal < (1 - 1e-14) * lowest or check.gap < 0.9 * least
        stalled = 0 if gaining or inflation > 1 else stalled + 1
        lowest, least = min(lowest, check.primal), min(least, check.gap)
        if check.relative_gap <= monitor.goal or monitor.stop or stalled == _PATIENCE:
            return monitor.solution(point, check)

        # Continuation: the penalties fall in stages, or far too many columns would enter at once.
        steepest = np.abs(neg_gradient[:-1]).max()
        inflation = max(1.0, steepest / 4 if steepest < 1.5 * inflation else 0.9 * inflation)
        columns = _working_set(weights, neg_gradient, inflation * penalties)
        part, chosen = Rows(rows.matrix[:, columns]), np.append(columns, rows.width)
        index = np.flatnonzero(curved)
        hessian = np.tril(part.moments(index, 2 * loss.costs[index]))
        hessian += np.tril(hessian, -1).T
        old, own_penalties = weights[chosen], inflation * penalties[chosen]
        step = _minimise_model(hessian, neg_gradient[chosen], old, own_penalties) - old
        moves = part.dots(step[:-1], step[-1])
        # Halve the step until the objective falls, or changes by no more than its rounding.
        limit = loss.totals(scores, zeros)[0] + own_penalties @ np.abs(old) + 1e-14 * check.primal
        for length in 0.5 ** np.arange(40):
            new = old + length * step
            total, _ = loss.totals(scores + length * moves, zeros)
            if total + own_penalties @ np.abs(new) <= limit:
                weights[chosen] = new
                monitor.best = Point(weights[:-1], weights[-1], multipliers)
                break


def _dual_weights(rows: Rows, coef: Floats) -> Floats:
    return np.append(rows.combine(coef), coef.sum())


def _violations(weights: Floats, neg_gradient: Floats, penalties: Floats) -> Floats:
    if_nonzero = np.abs(neg_gradient - penalties * np.sign(weights))
    return np.where(weights != 0, if_nonzero, np.abs(neg_gradient) - penalties)


def _working_set(weights: Floats, neg_gradient: Floats, penalties: Floats) -> Indices:
    """The columns in use and the worst violators. If too many are in use, the worst of all."""
    violations = _violations(weights, neg_gradient, penalties)[:-1]
    in_use = weights[:-1] != 0
    used = np.count_nonzero(in_use)
    candidates = np.flatnonzero(in_use | (violations > 0))
    ranks = np.where(in_use & (used < _MOST_COLUMNS * 0.9), np.inf, violations)[candidates]
    return np.sort(candidates[np.argsort(-ranks)[: min(_MOST_COLUMNS, 2 * used + 20)]])


def _minimise_model(
    hessian: Floats, neg_gradient: Floats, start: Floats, penalties: Floats
) -> Floats:
    """Minimise the loss's quadratic model about ``start``, plus the penalty.

    Sweeps find which weights are zero. An exact solve for the others then does what sweeps are
    slow at when columns are nearly parallel.
    """
    hessian.flat[:: len(hessian) + 1] += 1e-13 * hessian.diagonal() + 1e-100
    weights, neg_gradient = start.copy(), neg_gradient.copy()
    enough = 1e-3 * _violations(weights, neg_gradient, penalties).max()
    work = 0.0
    for _ in range(20):
        _sweeps(hessian, neg_gradient, weights, penalties, 20)
        if _violations(weights, neg_gradient, penalties).max() <= enough or work > _FACTOR_WORK:
            break
        while work <= _FACTOR_WORK and len(free := np.flatnonzero(weights)):
            check_abandoned()
            work += len(free) ** 3 / 3 + 200 * len(free) ** 2 + 3e6
            slopes = neg_gradient[free] - penalties[free] * np.sign(weights[free])
            step = solve_positive(hessian[np.ix_(free, free)], slopes)
            # Go no further than where the first weight would change its sign.
            overshoot = np.where(step * weights[free] < 0, np.abs(step / weights[free]), 0.0)
            step /= max(1.0, overshoot.max())
            weights[free] += step
            neg_gradient -= step @ hessian[free]
            if overshoot.max() <= 1:
                break
            weights[free[overshoot.argmax()]] = 0.0
    return weights


@jit_in_place
def _sweeps(
    hessian: Floats, neg_gradient: Floats, weights: Floats, penalties: Floats, count: int
) -> None:
    for _ in range(count):
        for j in range(len(weights)):
            curvature = hessian[j, j]
            new = soft_threshold(curvature * weights[j] + neg_gradient[j], penalties[j]) / curvature
            step, weights[j] = new - weights[j], new
            if step != 0:
                for k in range(len(weights)):
                    neg_gradient[k] -= step * hessian[j, k]
