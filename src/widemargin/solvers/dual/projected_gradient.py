"""Projected gradient descent, for matrices whose product costs less than a block of them does.

It takes Barzilai and Borwein's step lengths, scaled by the diagonal.
It certifies nothing: decomposition starts from its result, and finishes whatever is left.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, serial_dot
from widemargin.runtime.jit import jit
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual.options import SolverOptions
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.unchecked import left_at_start, unchecked
from widemargin.solvers.protocol import Gram

_PATIENCE = 400  # Steps allowed for halving the violation.
_RISES_ALLOWED = 30  # The objective may rise, but not above its highest in this many steps.
_STEP_RANGE = 1e-12, 1e6
_STEPS_A_ROUND = 30


def projected_gradient(
    problem: Problem,
    gram: Gram,
    control: Control,
    known: DualSolution | None,
    options: SolverOptions,
) -> DualSolution:
    """Go from ``problem.start`` until ``tol`` is met, progress is slow or ``control`` says stop."""
    n, coef, lengths = problem.n_rows, problem.start.copy(), _StepLengths()
    diagonal = np.tile(np.abs(gram.diag()), problem.copies) + problem.ridge
    metric = np.maximum(diagonal, 1e-3 * diagonal.mean() or 1.0)
    product, seen = np.zeros(n), np.zeros(n)
    if known is not None and not (known.error_bound.any() or np.isnan(known.product).any()):
        product, seen = known.product.copy(), problem.by_row(known.coef)
    stale, rho = np.arange(n), None
    steps, halved_at, to_halve, stop = 0, 0, math.inf, None
    with control.until_overdue():
        while True:
            product[stale] += _multiply(gram, stale, np.arange(n), problem.by_row(coef) - seen)
            gradient = problem.gradient(coef, product)
            b_up, rho, violation, _ = problem.check_optimality(coef, gradient)
            target = problem.target(control.tol, rho)
            if violation < to_halve:
                halved_at, to_halve = steps, violation / 2
            if stop or violation <= 0.9 * target or steps - halved_at > _PATIENCE:
                break

            if options.after_round:
                options.after_round(steps, lambda: (coef, product, np.zeros(n)))

            # Shrinking: rows that are held firmly at a bound are left out of the next few steps.
            reduced = gradient - rho[problem.group]
            held = np.where(reduced > 0, coef == problem.lower, coef == problem.upper)
            active = problem.by_row(~held | (np.abs(reduced) < violation / 2)) > 0
            rows, stale = np.flatnonzero(active), np.flatnonzero(~active)
            seen, variables = problem.by_row(coef).copy(), np.tile(active, problem.copies)
            part, before = problem.restricted(variables, coef), steps
            iterates = _iterates(part, gram, rows, product[rows], metric[variables], lengths)
            for step in islice(iterates, _STEPS_A_ROUND):
                coef[variables], product[rows], rho, left = step
                steps += 1
                stop = control.report(options.number, steps, left, target)
                if stop or left <= 0.8 * target:
                    break
            if steps == before:
                break
        stop = stop or Stop.STALLED  # Only decomposition may say that a fit has converged.
        return DualSolution(coef, product, np.zeros(n), rho, b_up, violation, 0, steps, stop)
    if rho is None:
        return left_at_start(problem, gram, control, known)
    return unchecked(coef, np.full(n, np.nan), np.zeros(n), rho, steps)


def _iterates(
    problem: Problem,
    gram: Gram,
    rows: Indices,
    product: Floats,
    metric: Floats,
    lengths: "_StepLengths",
) -> Iterator[tuple[Floats, Floats, Floats, float]]:
    """After each step on these ``rows``: the coefficients, product, ``rho`` and violation."""
    coef, box = problem.start, (problem.lower, problem.upper)
    groups = [np.flatnonzero(problem.group == group) for group in range(problem.n_groups)]
    fixed = [(problem.lower[g], problem.upper[g], 1 / metric[g], coef[g].sum()) for g in groups]
    gradient = problem.gradient(coef, product)
    rho = problem.check_optimality(coef, gradient)[1]
    while True:
        reduced = gradient - rho[problem.group]  # The same steps, with less rounding.
        goal = coef - lengths.length * reduced / metric
        for members, limits in zip(groups, fixed, strict=True):
            goal[members] = _project(goal[members], *limits)
        direction = goal - coef
        if not (slope := serial_dot(reduced, direction)) < 0:
            return
        change = _multiply(gram, rows, rows, problem.by_row(direction))
        delta = np.tile(change, problem.copies) + problem.ridge * direction
        curvature = serial_dot(direction, delta)
        share = lengths.share_to_take(slope, curvature)
        coef = goal if share == 1 else np.clip(coef + share * direction, *box)
        product, gradient = product + share * change, gradient + share * delta

        # Only the variables that moved tell of the curvature that the next step will meet.
        weights = (direction != 0) / metric
        for members in groups:
            if total := weights[members].sum():
                delta[members] -= serial_dot(delta[members], weights[members]) / total
        lengths.update(
            serial_dot(direction, direction * metric), curvature, serial_dot(delta, delta * weights)
        )
        _, rho, violation, _ = problem.check_optimality(coef, gradient)
        yield coef, product, rho, violation


def _multiply(gram: Gram, rows: Indices, cols: Indices, weights: Floats) -> Floats:
    return gram.matvec(rows, cols[weights != 0], weights[weights != 0])


class _StepLengths:
    """Alternates between the long length and the least of the recent short ones."""

    def __init__(self) -> None:
        self.length = 1.0
        self._shorts: deque[float] = deque(maxlen=3)
        self._threshold = 0.5
        self._objectives = deque([0.0], _RISES_ALLOWED)

    def share_to_take(self, slope: float, curvature: float) -> float:
        """All of a step, or if the objective would rise too far, as much as lowers it most."""
        now, share = self._objectives[-1], 1.0
        if now + 0.999 * slope + curvature / 2 > max(self._objectives):
            share = min(1.0, -slope / curvature)
        self._objectives.append(now + share * slope + share**2 * curvature / 2)
        return share

    def update(self, squared_step: float, curvature: float, squared_change: float) -> None:
        if curvature <= 0 or squared_change <= 0:
            self.length *= 10
        else:
            long = squared_step / curvature
            self._shorts.append(curvature / squared_change)
            is_short = self._shorts[-1] < self._threshold * long
            self.length = min(self._shorts) if is_short else long
            self._threshold *= 0.9 if is_short else 1.1
        self.length = float(np.clip(self.length, *_STEP_RANGE))


@jit
def _project(point: Floats, lower: Floats, upper: Floats, scale: Floats, total: float) -> Floats:
    """The nearest point in the box whose sum is ``total``: ``point + shift * scale``, clipped."""
    result = np.empty_like(point)
    shift, low, high, reach = 0.0, -np.inf, np.inf, 1e-6
    for _ in range(200):
        excess, slope, size = -total, 0.0, 0.0
        for i in range(len(point)):
            value = point[i] + shift * scale[i]
            result[i] = min(max(value, lower[i]), upper[i])
            excess += result[i]
            size += abs(result[i])
            slope += scale[i] * (result[i] == value)
        if abs(excess) <= 4e-16 * size:
            break
        low, high = (low, shift) if excess > 0 else (shift, high)
        shift -= excess / slope  # Newton's step, which is exact on the last linear piece.
        if not low < shift < high:
            reach *= 8
            if np.isinf(high):
                shift = low + reach
            else:
                shift = high - reach if np.isinf(low) else (low + high) / 2
            if not low < shift < high:
                break
    return result
