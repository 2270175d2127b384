"""Newton's method on the weights. It suits tall data, and the columns' units do not slow it.

A squared loss is piecewise quadratic, so Newton steps with a line search reach its optimum. A
hinge has a corner. The method of multipliers rounds it over a ``width`` about ``anchors``, which
are earlier multipliers, and minimises that instead. Then it moves the anchors and narrows the
width. The anchors converge to the true multipliers, so the width need not reach zero.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from widemargin.runtime.arrays import Floats, Mask
from widemargin.solvers.linear.problem import (
    AnyLoss,
    Design,
    Measure,
    Monitor,
    Point,
    certify,
    estimate,
    inner,
)

_PATIENCE = 8  # Steps in a row that may gain nothing before rounding is blamed.
_ROUNDING = 1e-15
_NARROWEST = 1e-7
_SETTLED = 0.1
_NARROW = (0.15, 0.4, 0.7)


class System(Protocol):
    """The linear system of a step. Its unknowns are the weights and then the intercept."""

    def solve(self, curved: Mask, slope: float, right: Floats) -> Floats: ...

    def forget(self) -> None: ...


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
    """Improves ``start``, with the loss first rounded over ``width``."""

    def __init__(
        self,
        rows: Design,
        loss: AnyLoss,
        variance: float,
        system: System,
        start: Point,
        width: float,
    ) -> None:
        self._rows, self._loss, self._variance, self._system = rows, loss, variance, system
        self._scale = loss.scale
        self._width, self._narrowest = width, _NARROWEST * self._scale
        self._precision = 1 / variance if variance else 0.0
        self._point, self._anchors = start.copy(), start.multipliers
        self._changes = np.empty_like(start.multipliers)
        self._refresh(rows.dots(start.weights, start.intercept))

    def run(self, monitor: Monitor) -> tuple[Point, Measure]:
        """Step until the goal is certified, a limit is met, or rounding hides what is left."""
        rows, loss, variance, point = self._rows, self._loss, self._variance, self._point
        monitor.best, least = point.copy(), math.inf
        idle = steps = 0
        while monitor.stop is None and idle < _PATIENCE:
            promise = self._step()
            steps += 1
            measure = estimate(loss, variance, point, self._scores, self._image)
            monitor.step(measure)
            if measure.relative_gap <= monitor.goal:
                scores = rows.dots(point.weights, point.intercept)
                measure = certify(rows, loss, variance, point, scores)
                if measure.relative_gap <= monitor.goal:
                    return point, measure
                self._refresh(scores)
            # Far from the optimum the dual says little, so there the primal ranks the points.
            merit = min(measure.gap + self._imbalance(), measure.primal)
            spent = promise <= _ROUNDING * measure.primal
            last_width = self._width <= self._narrowest
            idle = idle + 1 if spent and last_width and merit > 0.9 * least else 0
            if merit < least:
                monitor.best, least = point.copy(), merit
            if idle == _PATIENCE // 2:
                self._refresh(rows.dots(point.weights, point.intercept))
            if self._width and self._advance(promise, measure, monitor.goal, steps):
                steps = 0
        return monitor.best, certify(rows, loss, variance, monitor.best)

    def _imbalance(self) -> float:
        """About what balancing would add to an estimated gap, if the intercept is unpenalised."""
        if self._variance < math.inf:
            return 0.0
        return float(np.abs(self._point.multipliers @ self._loss.costs).sum()) * self._scale

    def _advance(self, promise: float, measure: Measure, goal: float, steps: int) -> bool:
        """Move on to the next rounded problem, if this one is solved as well as it deserves."""
        mismatch = self._point.weights - self._image
        unsolved = inner(mismatch, mismatch) / 2
        rounding_off = measure.gap - unsolved
        if promise > _ROUNDING * measure.primal:
            is_last = 0 < rounding_off <= 0.7 * goal * measure.primal and unsolved < measure.primal
            if is_last or promise > _SETTLED * self._distance:
                return False
        elif unsolved > rounding_off and not self._loss.squared and steps > 1:
            # A score's rounding, over the width, is what limits the multipliers now.
            self._narrowest = max(self._narrowest, min(4 * self._width, 1e6 * self._narrowest))
        elif unsolved > rounding_off and steps == 1:
            return False
        self._width *= _NARROW[0] if steps <= 1 else _NARROW[1] if steps <= 5 else _NARROW[2]
        self._width = max(self._width, self._narrowest)
        if self._loss.squared and self._width < 0.1:
            self._width = 0.0
        self._anchors = self._point.multipliers.copy()
        # Most rows that this throws onto a bound come back, so the next step counts on them.
        curved = self._curved
        self._respond()
        self._curved |= curved
        return True

    def _respond(self) -> None:
        self._curved, self._distance = self._loss.respond(
            self._scores, self._anchors, self._width, self._point.multipliers, self._changes
        )
        self._image += self._rows.combine(self._changes)

    def _refresh(self, scores: Floats) -> None:
        """Start every running sum again, without the rounding that it has piled up."""
        self._scores, self._image = scores, np.zeros_like(self._point.weights)
        self._point.multipliers[:] = 0
        self._system.forget()
        self._respond()

    def _step(self) -> float:
        """Take one Newton step, and return about how much there was to gain before it."""
        point, loss, precision = self._point, self._loss, self._precision
        downhill = np.zeros((*np.shape(point.intercept), self._rows.width + 1))
        downhill[..., :-1] = self._image - point.weights
        if self._variance:
            downhill[..., -1] = point.multipliers @ loss.costs - precision * point.intercept
        slope = 1 / (self._width + 0.5 * loss.squared)
        direction = self._system.solve(self._curved, slope, downhill)
        descent = inner(downhill, direction)
        if not 0 < descent < math.inf:
            return 0.0
        turn, shift = direction[..., :-1], direction.T[-1]
        moves = self._rows.dots(turn, shift)
        lean = inner(point.weights, turn) + precision * inner(point.intercept, shift)
        bend = inner(turn, turn) + precision * inner(shift, shift)

        def derivatives(length: float) -> tuple[float, float]:
            first, second = loss.along(self._scores, self._anchors, self._width, moves, length)
            return first + lean + length * bend, second + bend

        length = line_minimum(derivatives, descent)
        point.weights += length * turn
        point.intercept += length * shift
        moves *= length
        self._scores += moves
        self._respond()
        return max(length, 1.0) * descent / 2 if length else 0.0
