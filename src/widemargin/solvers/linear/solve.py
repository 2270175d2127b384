"""Chooses between coordinate descent and Newton's method from the shape of the data."""

import math
from dataclasses import replace

import numpy as np

from widemargin.samples.rows import BLAS_SPEEDUP, Rows
from widemargin.solvers.certificate import SMALL_ROWS
from widemargin.solvers.control import Control
from widemargin.solvers.linear import crammer_singer
from widemargin.solvers.linear.descent import CoordinateDescent
from widemargin.solvers.linear.lasso import LassoProblem, minimise_lasso
from widemargin.solvers.linear.newton import Newton, System
from widemargin.solvers.linear.problem import (
    AnyLoss,
    DesignMatrix,
    GapCheck,
    LinearProblem,
    LinearSolution,
    Monitor,
    Point,
    StackedRows,
)
from widemargin.solvers.linear.systems import LARGEST_FACTOR, NewtonSystem

_FEWEST_PASSES = 60  # Descent is not tried unless Newton's factors cost this many passes.
_MOST_PASSES = 500
_STIFF = 1e3  # Cost times squared length, beyond which a loss is approached through smoother ones.
_WIDE = 4  # Values in a row, for each row.
_MOST_TRIAL_STEPS = 100
_ROUNDING = 1e4  # How far from the finest gap the change of basis may leave a solution.
_SAMPLE_SHARE = 8
_SAMPLE_VALUES = 2**25


def solve(
    rows: DesignMatrix,
    loss: AnyLoss,
    variance: float,
    control: Control,
    number: int = 0,
    seed: int = 0,
    start: Point | None = None,
    *,
    l1_penalty: bool = False,
) -> LinearSolution:
    """Minimise the objective of ``problem.py`` or ``lasso.py``, from ``start`` if that is given.

    ``number`` is the problem's, in reports of progress.
    """
    finest = 1e-13 if l1_penalty else finest_gap(loss)
    monitor = Monitor(control, number, loss.costs, finest)
    problem = LinearProblem(rows, loss, variance)
    if isinstance(loss, crammer_singer.CrammerSingerLoss):
        return _solve_crammer_singer(problem, monitor, seed, start)
    flat = Point(np.zeros(rows.width), 0.0, np.zeros(len(rows)))
    if l1_penalty:
        lasso = LassoProblem(*problem)
        return monitor.within_limit(lasso, start or flat, lambda: minimise_lasso(lasso, monitor))
    if math.isinf(variance):
        targets = loss.targets[loss.costs > 0]
        if np.ptp(targets) <= 2 * loss.epsilon:  # The intercept alone fits every row.
            flat.intercept = (targets.min() + targets.max()) / 2
            return monitor.solution(flat, problem.certify(flat))
        flat.intercept = loss.centre

    def minimise() -> LinearSolution:
        point, is_wide = start, isinstance(rows, Rows) and _is_few_and_wide(rows)
        if is_wide and (found := _in_row_space(problem, start or flat, control, finest)):
            monitor.best = found[0]
            monitor.step(found[1])
            return monitor.solution(*found)
        if isinstance(rows, Rows) and not monitor.is_small and (passes := _passes(rows, loss, 1)):
            descent = CoordinateDescent(problem, start or flat, seed)
            if check := descent.run(monitor, min(passes, _MOST_PASSES)):
                return monitor.solution(descent.point, check)
            point = descent.point
        point = monitor.best = point or _from_sample(problem, seed) or flat
        return _newton(problem, NewtonSystem(rows, loss.costs, variance), point, monitor)

    return monitor.within_limit(problem, start or flat, minimise)


def finest_gap(loss: AnyLoss) -> float:
    """That of a squared loss falls as the square of the error, so it must fall further."""
    return 1e-22 if loss.squared else 1e-14


def _is_few_and_wide(rows: Rows) -> bool:
    return len(rows) <= SMALL_ROWS and rows.entries > _WIDE * len(rows) ** 2


def _in_row_space(
    problem: LinearProblem, start: Point, control: Control, finest: float
) -> tuple[Point, GapCheck] | None:
    """Solve where the weights lie, in the rows' span. None unless the rows themselves certify it.

    They do not if sizes differ so much that their dot products lose some of the rows or columns.
    """
    rows, loss, variance = problem
    narrow, basis = rows.row_space
    if not narrow.width:
        return None
    trial = control.quiet(control.tol)
    trial.max_iter = min(control.max_iter, _MOST_TRIAL_STEPS)
    first = replace(start, weights=rows.dots(start.weights) @ basis)
    system = NewtonSystem(narrow, loss.costs, variance)
    monitor = Monitor(trial, 0, loss.costs, finest)
    found = _newton(problem._replace(rows=narrow), system, first, monitor).point
    point = replace(found, weights=rows.combine(basis @ found.weights))
    check = problem.certify(point)
    return (point, check) if check.relative_gap <= min(control.tol, _ROUNDING * finest) else None


def _solve_crammer_singer(
    problem: LinearProblem, monitor: Monitor, seed: int, start: Point | None
) -> LinearSolution:
    rows, loss, variance = problem
    count = loss.n_classes
    problem = problem._replace(rows=StackedRows(rows, count))
    start = start or Point(
        np.zeros((count, rows.width)), np.zeros(count), np.zeros((count, len(rows)))
    )

    def minimise() -> LinearSolution:
        point = start
        if passes := _passes(rows, loss, count):
            descent = crammer_singer.CrammerSingerDescent(problem, start, seed)
            check = descent.run(monitor, passes)
            point = descent.point
            if check or math.isinf(passes):
                return monitor.solution(point, check or problem.certify(point))
        system = crammer_singer.CrammerSingerSystem(rows, loss.costs, variance)
        return _newton(problem, system, point, monitor)

    return monitor.within_limit(problem, start, minimise)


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


def _from_sample(problem: LinearProblem, seed: int) -> Point | None:
    """A rough solution from a sample. It spares the first, costliest steps on all the rows."""
    rows, loss, variance = problem
    count = min(len(rows) // _SAMPLE_SHARE, _SAMPLE_VALUES // rows.width)
    if count < max(1000, 5 * rows.width):
        return None
    index = np.sort(np.random.default_rng(seed).choice(len(rows), count, replace=False))
    if not loss.costs[index].any():
        return None
    rough = solve(rows.take(index), loss.take(index), variance, Control(1e-2, 6), seed=seed).point
    return Point(rough.weights, rough.intercept, np.zeros(len(rows)))


def _newton(
    problem: LinearProblem, system: System, start: Point, monitor: Monitor
) -> LinearSolution:
    rows, loss, _ = problem
    width = 0.0 if loss.squared else loss.scale
    if start.multipliers.any():
        width /= 4
    elif isinstance(rows, Rows | StackedRows):  # Streamed rows have no norms.
        typical = float(loss.costs @ rows.squared_norms) / np.count_nonzero(loss.costs > 0)
        width = max(width, typical / _STIFF) if typical > _STIFF else width
    return monitor.solution(*Newton(problem, system, start, width).run(monitor))
