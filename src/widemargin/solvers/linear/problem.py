"""The problem that the linear machines pose, and its duality gap::

    primal(w, b) = |w|^2 / 2 + b^2 / (2 v) + loss(X w + b)

``v``, the intercept's variance, is ``intercept_scaling^2``: 0 holds ``b`` at zero, and infinity
leaves it unpenalised. Each row has a multiplier ``a``. At the optimum ``w = X.T @ (costs * a)`` and
``b = v * sum(costs * a)``.

Where one loss couples several classes, weights, intercepts, scores and multipliers all gain a
first axis that runs over the classes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import run_parallel
from widemargin.samples.rows import Rows
from widemargin.solvers.certificate import SMALL_ROWS, Certificate, Objectives
from widemargin.solvers.control import Control, Stop

AnyLoss = Any  # A Loss, or a CrammerSingerLoss, which has the same methods.


class DesignMatrix(Protocol):
    """All that Newton's method needs of the rows. ``Rows`` documents each member."""

    width: int

    def __len__(self) -> int: ...

    def take(self, index: Indices) -> Rows: ...

    def dots(self, vector: Floats, shift: Any = 0.0) -> Floats: ...

    def combine(self, weights: Floats) -> Floats: ...

    def moments(self, index: Indices, weights: Floats) -> Floats: ...


class StackedRows:
    """``Rows`` whose products take and give one vector for each class."""

    def __init__(self, rows: Rows, count: int) -> None:
        self._rows = rows
        self.width, self.storage, self.squared_norms = rows.width, rows.storage, rows.squared_norms
        self.pass_work = count * rows.pass_work

    def __len__(self) -> int:
        return len(self._rows)

    def dots(self, vectors: Floats, shifts: Floats) -> Floats:
        return np.array(run_parallel(lambda m: self._rows.dots(vectors[m], shifts[m]), len(shifts)))

    def combine(self, weights: Floats) -> Floats:
        return np.array(run_parallel(lambda m: self._rows.combine(weights[m]), len(weights)))


@dataclass
class Point:
    """Weights, an intercept and the rows' multipliers. They need not agree with each other."""

    weights: Floats
    intercept: Any
    multipliers: Floats

    def copy(self) -> "Point":
        return Point(self.weights.copy(), self.intercept + 0.0, self.multipliers.copy())


class LinearSolution(NamedTuple):
    point: Point
    certificate: Certificate
    n_iter: int
    stop: Stop


class GapCheck(NamedTuple):
    primal: float
    gap: float
    violation: float = math.nan

    @property
    def objectives(self) -> Objectives:
        return self.primal, self.primal - self.gap

    @property
    def relative_gap(self) -> float:
        size = max(abs(self.primal), abs(self.primal - self.gap))
        return min(2.0, self.gap / size) if size else 0.0


class Monitor:
    """Counts one problem's iterations, and knows when to stop.

    ``finest`` is the gap of a solution that is exact but for rounding.
    A solver keeps ``best`` up to date: the point to give if the time limit passes.
    """

    best: Point

    def __init__(self, control: Control, problem: int, costs: Floats, finest: float) -> None:
        self._control, self._problem = control, problem
        self.is_small = np.count_nonzero(costs > 0) <= SMALL_ROWS
        self.goal = finest if self.is_small else max(control.tol, finest)
        self.n_iter = 0
        self.stop = Stop.MAX_ITER if control.max_iter == 0 else None

    def step(self, check: GapCheck) -> None:
        if not math.isfinite(check.primal):
            raise ValueError(
                "The objective is too large for float64. Scale the features and the targets, or "
                "lower C."
            )
        self.n_iter += 1
        control = self._control
        self.stop = control.report(self._problem, self.n_iter, check.relative_gap, control.tol)

    def within_limit(
        self, problem: "LinearProblem", start: Point, minimise: Callable[[], LinearSolution]
    ) -> LinearSolution:
        """The result of ``minimise``, or the ``best`` point so far once the fit is overdue."""
        self.best, has_begun = start, not self._control.is_overdue()
        if has_begun:
            with self._control.until_overdue():
                return minimise()
        self.stop, point = Stop.MAX_TIME, self.best
        # Two passes over stored rows cost less than a copy of them would, unless each of many
        # problems needs its own. At zero they read nothing.
        is_zero = not (point.weights.any() or point.multipliers.any())
        if is_zero or (has_begun and isinstance(problem.rows, Rows | StackedRows)):
            return self.solution(point, problem.certify(point))
        check = cache(lambda: problem.certify(point))
        later = Certificate(False, True, lambda: check().violation, lambda: check().objectives)
        return LinearSolution(point, later, self.n_iter, self.stop)

    def solution(self, point: Point, check: GapCheck) -> LinearSolution:
        converged = check.relative_gap <= self._control.tol
        certificate = Certificate(converged, True, check.violation, check.objectives)
        stop = Stop.CONVERGED if converged else self.stop or Stop.PRECISION
        return LinearSolution(point, certificate, self.n_iter, stop)


def inner(a: Any, b: Any) -> float:
    return float(np.vdot(a, b))


class LinearProblem(NamedTuple):
    """The objective above."""

    rows: Any  # A DesignMatrix. Coordinate descent needs Rows or StackedRows.
    loss: AnyLoss
    variance: float

    def estimate(self, point: Point, scores: Floats, dual_weights: Floats) -> GapCheck:
        """The primal and the gap, given ``scores`` and ``dual_weights = X.T @ (costs * a)``.

        The gap is summed from terms that are never negative, so no digits cancel. With an
        unpenalised intercept it is a true bound only if the multipliers balance.
        """
        _, loss, variance = self
        total, gap = loss.totals(scores, point.multipliers)
        mismatch = point.weights - dual_weights
        total += inner(point.weights, point.weights) / 2
        gap += inner(mismatch, mismatch) / 2
        if 0 < variance < math.inf:
            mismatch = point.intercept - variance * (point.multipliers @ loss.costs)
            total += inner(point.intercept, point.intercept) / (2 * variance)
            gap += inner(mismatch, mismatch) / (2 * variance)
        return GapCheck(total, gap)

    def scores(self, point: Point) -> Floats:
        return self.rows.dots(point.weights, point.intercept)

    def certify(self, point: Point, scores: Floats | None = None) -> GapCheck:
        """Check ``point`` against the data, free of the rounding that a solver has accumulated."""
        rows, loss, variance = self
        scores = self.scores(point) if scores is None else scores
        # Before balancing, which moves multipliers slightly off their bounds.
        violation = loss.violations(scores, point.multipliers).max(initial=0.0)
        if math.isinf(variance):
            point = Point(point.weights, point.intercept, loss.balanced(point.multipliers))
        dual_weights = rows.combine(loss.costs * point.multipliers)
        violation = max(violation, np.abs(point.weights - dual_weights).max())
        return self.estimate(point, scores, dual_weights)._replace(violation=float(violation))
