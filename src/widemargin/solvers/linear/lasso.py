"""The L1 penalty with a squared loss, by proximal Newton steps on a working set of columns::

    primal(w, b) = |w|_1 + |b| / sqrt(v) + loss(X w + b)

The dual asks that ``X.T @ (costs * a)`` lie within each weight's price. Here the intercept is the
last weight.
"""

import math

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.rows import Rows
from widemargin.solvers.control import Control
from widemargin.solvers.linear.loss import Loss, beyond
from widemargin.solvers.linear.problem import LinearSolution, Measure, Monitor, Point
from widemargin.solvers.linear.systems import solve_positive

_MOST_COLUMNS = 2000
_PATIENCE = 5  # Steps in a row that may gain nothing before rounding is blamed.
_FACTOR_WORK = 1e9  # For the factorisations of one step.


def solve_lasso(
    rows: Rows,
    loss: Loss,
    variance: float,
    control: Control,
    problem: int,
    seed: int,
    start: Point | None,
) -> LinearSolution:
    """Minimise the objective above, from ``start`` if that is given. Nothing is random."""
    monitor = Monitor(control, problem, loss.costs, 1e-13)
    prices = np.append(np.ones(rows.width), variance**-0.5 if variance else 1e200)
    start = start or Point(np.zeros(rows.width), 0.0, np.zeros(len(rows)))

    def check(point: Point) -> Measure:
        weights = np.append(point.weights, point.intercept)
        scores = rows.dots(point.weights, point.intercept)
        image = _image(rows, loss.costs * point.multipliers)
        return _certify(rows, loss, prices, weights, scores, point.multipliers, image)

    return monitor.within_limit(rows, start, lambda: _minimise(rows, loss, prices, monitor), check)


def _minimise(rows: Rows, loss: Loss, prices: Floats, monitor: Monitor) -> LinearSolution:
    weights = np.append(monitor.best.weights, monitor.best.intercept)
    multipliers, changes, anchors = (np.zeros(len(rows)) for _ in range(3))
    idle, lowest, least, markup = 0, math.inf, math.inf, math.inf
    while True:
        scores = rows.dots(weights[:-1], weights[-1])
        curved, _ = loss.respond(scores, anchors, 0.0, multipliers, changes)
        downhill = _image(rows, loss.costs * multipliers)
        measure = _certify(rows, loss, prices, weights, scores, multipliers, downhill)
        if lowest < math.inf:
            monitor.step(measure)
        gaining = measure.primal < (1 - 1e-14) * lowest or measure.gap < 0.9 * least
        idle = 0 if gaining or markup > 1 else idle + 1
        lowest, least = min(lowest, measure.primal), min(least, measure.gap)
        if measure.relative_gap <= monitor.goal or monitor.stop or idle == _PATIENCE:
            return monitor.solution(Point(weights[:-1], weights[-1], multipliers), measure)

        # Prices come down by stages. All at once, they would let in far too many columns.
        demand = np.abs(downhill[:-1]).max()
        markup = max(1.0, demand / 4 if demand < 1.5 * markup else 0.9 * markup)
        columns = _working_set(weights, downhill, markup * prices)
        part, chosen = Rows(rows.matrix[:, columns]), np.append(columns, rows.width)
        index = np.flatnonzero(curved)
        hessian = np.tril(part.moments(index, 2 * loss.costs[index]))
        hessian += np.tril(hessian, -1).T
        old, own_prices = weights[chosen], markup * prices[chosen]
        step = _minimise_model(hessian, downhill[chosen], old, own_prices) - old
        moves = part.dots(step[:-1], step[-1])
        # Halve the step until the objective falls, or changes by no more than its rounding.
        limit = loss.totals(scores, anchors)[0] + own_prices @ np.abs(old) + 1e-14 * measure.primal
        for length in 0.5 ** np.arange(40):
            new = old + length * step
            if loss.totals(scores + length * moves, anchors)[0] + own_prices @ np.abs(new) <= limit:
                weights[chosen] = new
                monitor.best = Point(weights[:-1], weights[-1], multipliers)
                break


def _image(rows: Rows, forces: Floats) -> Floats:
    return np.append(rows.combine(forces), forces.sum())


def _violations(weights: Floats, downhill: Floats, prices: Floats) -> Floats:
    held = np.abs(downhill - prices * np.sign(weights))
    return np.where(weights != 0, held, np.abs(downhill) - prices)


def _certify(
    rows: Rows,
    loss: Loss,
    prices: Floats,
    weights: Floats,
    scores: Floats,
    multipliers: Floats,
    image: Floats,
) -> Measure:
    """The gap to the multipliers, scaled down until they are feasible."""
    violation = _violations(weights, image, prices).max(initial=0.0)
    if prices[-1] == 0:
        multipliers = loss.balanced(multipliers)
        image = np.append(rows.combine(loss.costs * multipliers), 0.0)
    factor = 1 / max(1.0, (np.abs(image) / np.where(prices > 0, prices, 1.0)).max())
    total, gap = loss.totals(scores, factor * multipliers)
    charges = prices * np.abs(weights)
    gap += np.maximum(charges - factor * weights * image, 0).sum()
    return Measure(total + charges.sum(), gap, violation)


def _working_set(weights: Floats, downhill: Floats, prices: Floats) -> Indices:
    """The columns in use and the worst violators. If too many are in use, the worst of all."""
    violations = _violations(weights, downhill, prices)[:-1]
    in_use = weights[:-1] != 0
    used = np.count_nonzero(in_use)
    candidates = np.flatnonzero(in_use | (violations > 0))
    ranks = np.where(in_use & (used < _MOST_COLUMNS * 0.9), np.inf, violations)[candidates]
    return np.sort(candidates[np.argsort(-ranks)[: min(_MOST_COLUMNS, 2 * used + 20)]])


def _minimise_model(hessian: Floats, downhill: Floats, start: Floats, prices: Floats) -> Floats:
    """Minimise the loss's quadratic model about ``start``, plus the penalty.

    Sweeps find which weights are zero. An exact solve for the others then does what sweeps are
    slow at when columns are nearly parallel.
    """
    hessian.flat[:: len(hessian) + 1] += 1e-13 * hessian.diagonal() + 1e-100
    weights, downhill = start.copy(), downhill.copy()
    enough = 1e-3 * _violations(weights, downhill, prices).max()
    work = 0.0
    for _ in range(20):
        _sweeps(hessian, downhill, weights, prices, 20)
        if _violations(weights, downhill, prices).max() <= enough or work > _FACTOR_WORK:
            break
        while work <= _FACTOR_WORK and len(free := np.flatnonzero(weights)):
            check_abandoned()
            work += len(free) ** 3 / 3 + 200 * len(free) ** 2 + 3e6
            slopes = downhill[free] - prices[free] * np.sign(weights[free])
            step = solve_positive(hessian[np.ix_(free, free)], slopes)
            # Go no further than where the first weight would change its sign.
            reach = np.where(step * weights[free] < 0, np.abs(step / weights[free]), 0.0)
            step /= max(1.0, reach.max())
            weights[free] += step
            downhill -= step @ hessian[free]
            if reach.max() <= 1:
                break
            weights[free[reach.argmax()]] = 0.0
    return weights


@jit_in_place
def _sweeps(hessian: Floats, downhill: Floats, weights: Floats, prices: Floats, count: int) -> None:
    for _ in range(count):
        for j in range(len(weights)):
            new = beyond(hessian[j, j] * weights[j] + downhill[j], prices[j]) / hessian[j, j]
            step, weights[j] = new - weights[j], new
            if step != 0:
                for k in range(len(weights)):
                    downhill[k] -= step * hessian[j, k]
