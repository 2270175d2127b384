"""The loss of a machine with one weight vector: all that the solvers compute row by row.

A row's residual is ``target - score``. Its excess ``e`` is the part of that which is penalised:
beyond ``epsilon`` and, for a classifier, on the wrong side of the margin. Its loss is
``cost * |e|``, or ``cost * e^2``. Its multiplier has the sign of ``e``, and at most size 1 unless
the loss is squared.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit, jit_in_place
from widemargin.runtime.simd import add_unordered


class Loss(NamedTuple):
    targets: Floats
    costs: Floats
    epsilon: float
    squared: bool
    one_sided: bool  # A classifier: the targets are +-1, and overshooting them is free.

    def take(self, index: Indices) -> "Loss":
        return self._replace(targets=self.targets[index], costs=self.costs[index])

    @property
    def centre(self) -> float:
        return float(self.costs @ self.targets / self.costs.sum())

    @property
    def scale(self) -> float:
        """The size of a typical residual."""
        if self.one_sided:
            return 1.0
        spread = self.costs @ np.abs(self.targets - self.centre) / self.costs.sum()
        return spread_as_scale(spread, self.centre)

    @property
    def null_loss(self) -> float:
        """The loss of a constant score."""
        return self.totals(np.full(len(self.costs), self.centre), np.zeros(len(self.costs)))[0]

    def feasible(self, multipliers: Floats) -> Floats:
        """The nearest multipliers that this loss allows."""
        if self.one_sided:
            multipliers = np.where(multipliers * self.targets > 0, multipliers, 0.0)
        return multipliers if self.squared else np.clip(multipliers, -1.0, 1.0)

    @jit_in_place
    def totals(self, scores: Floats, multipliers: Floats) -> tuple[float, float]:
        """The loss, and the rows' share of the duality gap."""
        targets, costs, epsilon, squared, one_sided = self
        total, gap = 0.0, 0.0
        for row in range(len(scores)):
            target, score = targets[row], scores[row]
            terms = row_terms(target, score, multipliers[row], epsilon, squared, one_sided)
            total = add_unordered(total, costs[row] * terms[0])
            gap = add_unordered(gap, costs[row] * terms[1])
        return total, gap

    @jit
    def violations(self, scores: Floats, multipliers: Floats) -> Floats:
        """Each row's violation of its optimality condition. Negative if there is slack."""
        targets, costs, epsilon, squared, one_sided = self
        violations = np.empty(len(scores))
        for row in range(len(scores)):
            target, score = targets[row], scores[row]
            value = row_violation(target, score, multipliers[row], epsilon, squared, one_sided)
            violations[row] = value if costs[row] > 0 else -np.inf
        return violations

    def imbalance(self, multipliers: Floats) -> Floats:
        """The sizes of the positive and of the negative terms of ``costs @ multipliers``."""
        return np.array([self.costs @ np.maximum(side, 0) for side in (multipliers, -multipliers)])

    def balanced(self, multipliers: Floats, imbalance: Floats | None = None) -> Floats:
        """The multipliers with the heavier sign scaled down, so that ``costs @ them`` is zero.

        If these rows are a part, the ``imbalance`` is that of all.
        """
        up, down = np.maximum(multipliers, 0), np.minimum(multipliers, 0)
        rise, fall = self.imbalance(multipliers) if imbalance is None else imbalance
        if rise == fall:
            return multipliers
        return up * (fall / rise) + down if rise > fall else up + down * (rise / fall)

    @jit
    def update_multipliers(
        self, scores: Floats, previous: Floats, width: float, multipliers: Floats, changes: Floats
    ) -> tuple[Mask, float]:
        """Set ``multipliers`` to the slopes of the loss, smoothed by ``width`` about ``previous``.

        ``changes`` gets each one's change times its cost. Returns the rows at which the smoothed
        loss is curved, and the proximal term: the multipliers' squared distance from ``previous``.
        """
        targets, costs, epsilon, squared, one_sided = self
        slope, distance = 1 / (width + 0.5 * squared), 0.0
        for row in range(len(scores)):
            low, high = bounds(targets[row], squared, one_sided)
            residual = targets[row] - scores[row] + width * previous[row]
            new = clip(slope * soft_threshold(residual, epsilon), low, high)
            changes[row] = costs[row] * (new - multipliers[row])
            multipliers[row] = new
            distance = add_unordered(distance, costs[row] * (new - previous[row]) ** 2)
        curved = np.empty(len(scores), np.bool_)
        for row in range(len(scores)):
            low, high = bounds(targets[row], squared, one_sided)
            new = multipliers[row]
            is_free = (low < new) & (new < high) & ((new != 0) | (epsilon == 0))
            curved[row] = is_free & (costs[row] > 0)
        return curved, width * distance / 2

    @jit_in_place
    def line_derivatives(
        self, scores: Floats, previous: Floats, width: float, moves: Floats, length: float
    ) -> tuple[float, float]:
        """The smoothed loss's first and second derivatives at ``scores + length * moves``."""
        targets, costs, epsilon, squared, one_sided = self
        slope, first, second = 1 / (width + 0.5 * squared), 0.0, 0.0
        for row in range(len(scores)):
            low, high = bounds(targets[row], squared, one_sided)
            residual = targets[row] - scores[row] + width * previous[row] - length * moves[row]
            unclipped = slope * soft_threshold(residual, epsilon)
            weighted_move = costs[row] * moves[row]
            first = add_unordered(first, weighted_move * clip(unclipped, low, high))
            curved = (low < unclipped) & (unclipped < high) & (unclipped != 0)
            second = add_unordered(second, weighted_move * moves[row] if curved else 0.0)
        return -first, slope * second


def spread_as_scale(spread: float, centre: float) -> float:
    return float(spread if spread > 1e-12 * abs(centre) else abs(centre) or 1.0)


@jit
def bounds(target: float, unbounded: bool, one_sided: bool) -> tuple[float, float]:
    """The range of a row's multiplier."""
    limit = np.inf if unbounded else 1.0
    low = 0.0 if one_sided & (target > 0) else -limit
    high = 0.0 if one_sided & (target < 0) else limit
    return low, high


@jit
def clip(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@jit
def soft_threshold(value: float, epsilon: float) -> float:
    return value - clip(value, -epsilon, epsilon)


@jit
def row_terms(
    target: float, score: float, multiplier: float, epsilon: float, squared: bool, one_sided: bool
) -> tuple[float, float]:
    """A row's loss and its share of the gap, before its cost. Neither is ever negative."""
    low, high = bounds(target, True, one_sided)
    excess = clip(soft_threshold(target - score, epsilon), low, high)
    slack = epsilon * abs(multiplier) - multiplier * (target - score - excess)
    slack = slack if slack > 0 else 0.0
    if squared:
        return excess * excess, (excess - 0.5 * multiplier) ** 2 + slack
    return abs(excess), abs(excess) - multiplier * excess + slack


@jit
def row_violation(
    target: float, score: float, multiplier: float, epsilon: float, squared: bool, one_sided: bool
) -> float:
    low, high = bounds(target, squared, one_sided)
    residual = target - score - (0.5 * multiplier if squared else 0.0)
    up = residual - (epsilon if multiplier >= 0 else -epsilon)
    down = (epsilon if multiplier > 0 else -epsilon) - residual
    up = up if multiplier < high else -np.inf
    down = down if multiplier > low else -np.inf
    return up if up > down else down
