"""Dual coordinate descent: one multiplier at a time, in random order. It suits wide data.

An iteration sweeps the rows that may still move until they have nearly converged, then scores all
rows to measure the gap and to choose the next ones.

A column of ones would tie every row to every other and slow the sweeps. So the intercept follows
the multipliers only weakly, about a centre that moves after each sweep: a proximal step, which
serves a penalised and an unpenalised intercept alike.
"""

import math
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.rows import Storage, row_add, row_dot, row_prefetch, row_work
from widemargin.solvers.linear.loss import (
    Loss,
    bounds,
    clip,
    row_terms,
    row_violation,
    soft_threshold,
)
from widemargin.solvers.linear.problem import GapCheck, LinearProblem, Monitor, Point, inner

_COUPLING = 0.05  # The intercept's first share of a typical row's curvature.
_OVER_RELAXATION = 1.3  # Going past each coordinate's optimum speeds up the sweeps as a whole.
_SHRINKING = 0.03  # Shrinking drops a row whose slack is this share of the largest violation.
_REDUCTION = 0.03  # What an iteration tries to multiply the gap by.
_LONGEST_CALL = 50_000_000  # The work of one compiled call, so that Ctrl-C need not wait.
_LONGEST_ITERATION = 30  # In passes over all the rows.
_PATIENCE = 10  # Iterations in which the gap must halve, if there is another method to try.

SweepResult = tuple[int, float, float, int]  # Rows kept, gap, largest violation, work done.


@jit_in_place
def _shuffle(index: Indices, state: Indices) -> None:
    """Shuffle in place with a linear congruential generator, whose uint64 ``state`` is advanced."""
    value = state[0]
    for last in range(len(index) - 1, 0, -1):
        value = value * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((value >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        index[last], index[other] = index[other], index[last]
    state[0] = value


@jit_in_place
def _sweep(
    data: tuple[Storage, Floats, Loss], state: Any, active: Indices, coupling: float, margin: float
) -> tuple[SweepResult, float]:
    storage, norms, loss = data
    multipliers, weights, intercept = state
    targets, costs, epsilon, squared, one_sided = loss
    own_curvature = 0.5 if squared else 1e-300
    kept, gap, largest, work = 0, 0.0, 0.0, 0
    for place, row in enumerate(active):
        row_prefetch(storage, active[min(place + 2, len(active) - 1)])
        target, old = targets[row], multipliers[row]
        score = row_dot(storage, row, weights) + intercept
        work += row_work(storage, row)
        violation = row_violation(target, score, old, epsilon, squared, one_sided)
        if violation < -margin:
            continue
        active[kept] = row
        kept += 1
        if violation <= 0:
            continue
        largest = max(largest, violation)
        gap += costs[row] * row_terms(target, score, old, epsilon, squared, one_sided)[1]
        curvature = (costs[row] * (norms[row] + coupling) + own_curvature) / _OVER_RELAXATION
        residual = target - score + (curvature - own_curvature) * old
        low, high = bounds(target, squared, one_sided)
        multipliers[row] = clip(soft_threshold(residual, epsilon) / curvature, low, high)
        step = costs[row] * (multipliers[row] - old)
        row_add(storage, row, step, weights)
        intercept += coupling * step
        work += row_work(storage, row)
    return (kept, gap, largest, work), intercept


class CoordinateDescent:
    """Keeps ``weights = X.T @ (costs * multipliers)`` while it improves the multipliers."""

    def __init__(self, problem: LinearProblem, start: Point, seed: int) -> None:
        self._problem = problem
        self._rows, self._loss, self._variance = rows, loss, variance = problem
        self.point = start.copy()
        self.point.weights = rows.combine(loss.costs * start.multipliers)
        self._coupling = min(variance, _COUPLING * rows.squared_norms.mean() or 1.0)
        self._random = np.array([seed], np.uint64)
        self._margin, self._work = math.inf, 0

    def run(self, monitor: Monitor, passes: float) -> GapCheck | None:
        """Iterate until the goal is certified, and return that. None if it ends for another reason.

        Those are a limit of the fit, and, unless ``passes`` is infinite, that much work or a stall.
        """
        (rows, loss, variance), point = self._problem, self.point
        monitor.best = point
        budget, gaps = passes * rows.pass_work, [math.inf]
        active, enough = np.flatnonzero(loss.costs > 0), None
        while monitor.stop is None and self._work < budget:
            self._solve_active_set(active, enough, self._work + _LONGEST_ITERATION * rows.pass_work)
            scores = rows.dots(point.weights, point.intercept)
            self._work += rows.pass_work
            check = self._problem.estimate(point, scores, point.weights)
            if check.relative_gap <= monitor.goal or math.isinf(variance):
                check = self._problem.certify(point, scores)
            monitor.step(check)
            if check.relative_gap <= monitor.goal:
                return check
            if check.gap > gaps[-1]:  # The intercept may oscillate: couple it more tightly.
                self._coupling = min(variance, 2 * self._coupling, rows.squared_norms.mean() or 1.0)
            gaps.append(check.gap)
            if budget < math.inf and min(gaps) > min(gaps[:-_PATIENCE], default=math.inf) / 2:
                break
            enough = max(_REDUCTION * check.gap, 0.5 * monitor.goal * check.primal)
            active = self._active_set(scores)
        return None

    def _active_set(self, scores: Floats) -> Indices:
        violations = self._loss.violations(scores, self.point.multipliers)
        return np.flatnonzero(violations > -self._margin - 1e-300)

    def _solve_active_set(self, active: Indices, enough: float | None, budget: float) -> None:
        """Sweep until the active rows' and the intercept's share of the gap is ``enough``."""
        size = max(1, _LONGEST_CALL * len(self._rows) // self._rows.pass_work)
        while self._work < budget:
            kept, gap, largest = [active[:0]], self._proximal_step(), 0.0
            _shuffle(active, self._random)
            for start in range(0, len(active), size):
                check_abandoned()
                part = active[start : start + size]
                count, part_gap, part_largest, work = self._sweep(part)
                kept.append(part[:count])
                gap, largest = gap + part_gap, max(largest, part_largest)
                self._work += work
            self._work += len(self._rows) + 10_000  # This loop's own cost.
            active, self._margin = np.concatenate(kept), _SHRINKING * largest
            enough = _REDUCTION * gap / 3 if enough is None else enough
            if gap <= enough or not len(active):
                return

    def _proximal_step(self) -> float:
        """Returns about what the intercept adds to the gap."""
        if not self._variance:
            return 0.0
        point = self.point
        imbalance = point.multipliers @ self._loss.costs - point.intercept / self._variance
        point.intercept += self._coupling * imbalance
        if math.isinf(self._variance):
            return float(np.abs(imbalance).sum()) * self._loss.scale
        return self._variance * inner(imbalance, imbalance) / 2

    def _sweep(self, active: Indices) -> SweepResult:
        """Visit each active row, and move those worth another visit to the front."""
        data, point = (self._rows.storage, self._rows.squared_norms, self._loss), self.point
        state = point.multipliers, point.weights, point.intercept
        swept, point.intercept = _sweep(data, state, active, self._coupling, self._margin)
        return swept
