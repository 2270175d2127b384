"""Chooses between coordinate descent and Newton's method from the shape of the data."""

import math
from functools import partial
from typing import Any

import numpy as np

from widemargin.samples.rows import BLAS_SPEEDUP, Rows
from widemargin.solvers.control import Control
from widemargin.solvers.linear.crammer_singer import JointDescent, JointLoss, JointSystem, Stacked
from widemargin.solvers.linear.descent import Descent
from widemargin.solvers.linear.loss import Loss
from widemargin.solvers.linear.newton import Newton, System
from widemargin.solvers.linear.problem import (
    AnyLoss,
    Design,
    LinearSolution,
    Monitor,
    Point,
    certify,
)
from widemargin.solvers.linear.systems import LARGEST_FACTOR, NewtonSystem

_FEWEST_PASSES = 60  # Descent is not tried unless Newton's factors cost this many passes.
_MOST_PASSES = 500
_STIFF = 1e3  # Cost times squared length, beyond which a loss is approached through softer ones.
_SAMPLE_SHARE = 8
_SAMPLE_VALUES = 2**25


def solve(
    rows: Design,
    loss: Loss,
    variance: float,
    control: Control,
    problem: int = 0,
    seed: int = 0,
    start: Point | None = None,
) -> LinearSolution:
    """Minimise the objective of ``problem.py``, from ``start`` if that is given."""
    # The gap of a squared loss falls as the square of the error, so it must fall further.
    monitor = Monitor(control, problem, loss.costs, 1e-22 if loss.squared else 1e-14)
    flat = Point(np.zeros(rows.width), 0.0, np.zeros(len(rows)))
    if math.isinf(variance):
        targets = loss.targets[loss.costs > 0]
        if np.ptp(targets) <= 2 * loss.epsilon:  # The intercept alone fits every row.
            flat.intercept = (targets.min() + targets.max()) / 2
            return monitor.solution(flat, certify(rows, loss, variance, flat))
        flat.intercept = loss.centre

    def minimise() -> LinearSolution:
        point = start
        if isinstance(rows, Rows) and not monitor.is_small and (passes := _passes(rows, loss, 1)):
            descent = Descent(rows, loss, variance, start or flat, seed)
            if measure := descent.run(monitor, min(passes, _MOST_PASSES)):
                return monitor.solution(descent.point, measure)
            point = descent.point
        point = monitor.best = point or _from_sample(rows, loss, variance, seed) or flat
        system = NewtonSystem(rows, loss.costs, variance)
        return _newton(rows, loss, variance, system, point, monitor)

    check = partial(certify, rows, loss, variance)
    return monitor.within_limit(rows, start or flat, minimise, check)


def solve_jointly(
    rows: Rows,
    loss: JointLoss,
    variance: float,
    control: Control,
    problem: int,
    seed: int,
    start: Point | None,
) -> LinearSolution:
    """Likewise for Crammer and Singer's loss."""
    monitor = Monitor(control, problem, loss.costs, 1e-14)
    count = loss.n_classes
    stacked: Any = Stacked(rows, count)
    start = start or Point(
        np.zeros((count, rows.width)), np.zeros(count), np.zeros((count, len(rows)))
    )
    check = partial(certify, stacked, loss, variance)

    def minimise() -> LinearSolution:
        point = start
        if passes := _passes(rows, loss, count):
            descent = JointDescent(stacked, loss, variance, start, seed)
            measure = descent.run(monitor, passes)
            point = descent.point
            if measure or math.isinf(passes):
                return monitor.solution(point, measure or check(point))
        system = JointSystem(rows, loss.costs, variance)
        return _newton(stacked, loss, variance, system, point, monitor)

    return monitor.within_limit(rows, start, minimise, check)


def _passes(rows: Rows, loss: AnyLoss, vectors: int) -> float:
    """The passes over the rows that descent may spend: about what Newton's method would cost.

    So a fit seldom costs over twice what the better of the two would. It is 0 if Newton's method
    is cheap, and infinite if its matrix is too large to factorise.
    """
    order = vectors * rows.width
    if order > LARGEST_FACTOR:
        return math.inf
    steps = 8 if loss.squared else 25
    factorising = steps * order**3 / (3 * BLAS_SPEEDUP * vectors)
    passes = (len(rows) * rows.moment_cost + factorising) / rows.pass_work
    return passes + 2 * steps if passes > _FEWEST_PASSES else 0.0


def _from_sample(rows: Design, loss: Loss, variance: float, seed: int) -> Point | None:
    """A rough solution from a sample. It spares the first, and dearest, steps on all the rows."""
    count = min(len(rows) // _SAMPLE_SHARE, _SAMPLE_VALUES // rows.width)
    if count < max(1000, 5 * rows.width):
        return None
    index = np.sort(np.random.default_rng(seed).choice(len(rows), count, replace=False))
    if not loss.costs[index].any():
        return None
    rough = solve(rows.take(index), loss.take(index), variance, Control(1e-2, 6), seed=seed).point
    return Point(rough.weights, rough.intercept, np.zeros(len(rows)))


def _newton(
    rows: Design, loss: AnyLoss, variance: float, system: System, start: Point, monitor: Monitor
) -> LinearSolution:
    width = 0.0 if loss.squared else loss.scale
    if start.multipliers.any():
        width /= 4
    elif (norms := getattr(rows, "squared_norms", None)) is not None:
        softened = float(loss.costs @ norms) / np.count_nonzero(loss.costs > 0) / _STIFF
        width = max(width, softened) if softened > 1 else width
    return monitor.solution(*Newton(rows, loss, variance, system, start, width).run(monitor))
