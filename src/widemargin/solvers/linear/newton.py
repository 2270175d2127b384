"""Newton's method on the weights. It suits tall data, and the columns' units do not slow it.

A squared loss is piecewise quadratic, so Newton steps with a line search reach its optimum. A
hinge has a corner. The method of multipliers (an augmented Lagrangian) smooths it over a ``width``
about ``previous``, the last round's multipliers, and minimises that instead. Then it updates the
multipliers and narrows the width. They converge to the true ones, so the width need not reach zero.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from widemargin.runtime.arrays import Floats, Mask
from widemargin.solvers.linear.problem import GapCheck, LinearProblem, Monitor, Point, inner

_PATIENCE = 8  # Steps in a row that may gain nothing before the solver stops at rounding error.
_ROUNDING = 1e-15
_NARROWEST = 1e-7
_INNER_TOL = 0.1  # A smoothed problem is solved once a step gains this share of its proximal term.
_NARROWING = (0.15, 0.4, 0.7)  # Factors on the width, after a round of 1, up to 5, or more steps.


class System(Protocol):
    """The linear system of a step. Its unknowns are the weights and then the intercept."""

    def solve(self, curved: Mask, slope: float, right: Floats) -> Floats: ...

    def reset(self) -> None: ...


def line_minimum(derivatives: Callable[[float], tuple[float, float]], descent: float) -> float:
    """Where a convex function whose slope at 0 is ``-descent`` is least, by guarded Newton."""
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(60):
        first, second = derivatives(length)
        if abs(first) <= 0.01 * descent:
            return length
        low, high = (length, high) if first < 0 else (low, length)
        length = length - first / second if second > 0 else math.nan
        if not low < length < high:
            length = 4 * low if math.isinf(high) else (low + high) / 2 if low else high / 8
    return low


class Newton:
    """Improves ``start``, with the loss first smoothed over ``width``."""

    def __init__(self, problem: LinearProblem, system: System, start: Point, width: float) -> None:
        self._problem, self._system = problem, system
        self._rows, self._loss, self._variance = _, loss, variance = problem
        self._scale = loss.scale
        self._width, self._narrowest = width, _NARROWEST * self._scale
        self._precision = 1 / variance if variance else 0.0
        self._point, self._previous = start.copy(), start.multipliers
        self._changes = start.multipliers.copy()
        self._refresh(problem.scores(start))

    def run(self, monitor: Monitor) -> tuple[Point, GapCheck]:
        """Step until the goal is certified, a limit is met, or rounding hides what is left."""
        problem, point = self._problem, self._point
        monitor.best, least = point.copy(), math.inf
        stalled = steps = 0
        while monitor.stop is None and stalled < _PATIENCE:
            decrease = self._step()
            steps += 1
            check = problem.estimate(point, self._scores, self._dual_weights)
            monitor.step(check)
            if check.relative_gap <= monitor.goal:
                scores = problem.scores(point)
                check = problem.certify(point, scores)
                if check.relative_gap <= monitor.goal:
                    return point, check
                self._refresh(scores)
            # Far from the optimum the dual says little, so there the primal ranks the points.
            merit = min(check.gap + self._imbalance(), check.primal)
            is_noise = decrease <= _ROUNDING * check.primal
            last_width = self._width <= self._narrowest
            stalled = stalled + 1 if is_noise and last_width and merit > 0.9 * least else 0
            if merit < least:
                monitor.best, least = point.copy(), merit
            if stalled == _PATIENCE // 2:
                self._refresh(problem.scores(point))
            if self._width and self._next_round(decrease, check, monitor.goal, steps):
                steps = 0
        return monitor.best, problem.certify(monitor.best)

    def _imbalance(self) -> float:
        """About what balancing would add to an estimated gap, if the intercept is unpenalised."""
        if self._variance < math.inf:
            return 0.0
        return float(np.abs(self._point.multipliers @ self._loss.costs).sum()) * self._scale

    def _next_round(self, decrease: float, check: GapCheck, goal: float, steps: int) -> bool:
        """Move on to the next smoothed problem, if this one is solved accurately enough."""
        mismatch = self._point.weights - self._dual_weights
        inner_gap = inner(mismatch, mismatch) / 2
        primal, smoothing_gap = check.primal, check.gap - inner_gap
        if decrease > _ROUNDING * primal:
            is_last = 0 < smoothing_gap <= 0.7 * goal * primal and inner_gap < primal
            if is_last or decrease > _INNER_TOL * self._proximal_term:
                return False
        elif inner_gap > smoothing_gap and not self._loss.squared and steps > 1:
            # A score's rounding, over the width, is what limits the multipliers now.
            self._narrowest = max(self._narrowest, min(4 * self._width, 1e6 * self._narrowest))
        elif inner_gap > smoothing_gap and steps == 1:
            return False
        self._width *= _NARROWING[(steps > 1) + (steps > 5)]
        self._width = max(self._width, self._narrowest)
        if self._loss.squared and self._width < 0.1:
            self._width = 0.0
        self._previous = self._point.multipliers.copy()
        # Most rows that this puts on a bound leave it again, so the next step keeps them curved.
        curved = self._curved
        self._update_multipliers()
        self._curved |= curved
        return True

    def _update_multipliers(self) -> None:
        self._curved, self._proximal_term = self._loss.update_multipliers(
            self._scores, self._previous, self._width, self._point.multipliers, self._changes
        )
        self._dual_weights += self._rows.combine(self._changes)

    def _refresh(self, scores: Floats) -> None:
        """Start every running sum again, without the rounding that it has accumulated."""
        self._scores, self._dual_weights = scores, np.zeros_like(self._point.weights)
        self._point.multipliers[:] = 0
        self._system.reset()
        self._update_multipliers()

    def _step(self) -> float:
        """Take one Newton step, and return about the decrease that was possible before it."""
        point, loss, precision = self._point, self._loss, self._precision
        neg_gradient = np.zeros((*np.shape(point.intercept), self._rows.width + 1))
        neg_gradient[..., :-1] = self._dual_weights - point.weights
        if self._variance:
            neg_gradient[..., -1] = point.multipliers @ loss.costs - precision * point.intercept
        slope = 1 / (self._width + 0.5 * loss.squared)
        direction = self._system.solve(self._curved, slope, neg_gradient)
        descent = inner(neg_gradient, direction)
        if not 0 < descent < math.inf:
            return 0.0
        step, shift = direction[..., :-1], direction.T[-1]
        moves = self._rows.dots(step, shift)
        smoothed = self._scores, self._previous, self._width
        penalty_slope = inner(point.weights, step) + precision * inner(point.intercept, shift)
        penalty_curvature = inner(step, step) + precision * inner(shift, shift)

        def derivatives(length: float) -> tuple[float, float]:
            first, second = loss.line_derivatives(*smoothed, moves, length)
            return first + penalty_slope + length * penalty_curvature, second + penalty_curvature

        length = line_minimum(derivatives, descent)
        point.weights += length * step
        point.intercept += length * shift
        moves *= length
        self._scores += moves
        self._update_multipliers()
        return max(length, 1.0) * descent / 2 if length else 0.0
