"""Newton's method on rows that stay on the workers. The client holds nothing for each row."""

from functools import cached_property
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from widemargin.cluster.sharded import Sharded
from widemargin.runtime.arrays import Floats, Mask, Matrix
from widemargin.solvers.linear.loss import Loss, spread_as_scale
from widemargin.solvers.linear.systems import LARGEST_FACTOR, NewtonSystem


class Design:
    """One part's ``DesignMatrix``. Its size tells Dask when to put it on disk."""

    def __init__(self, rows: Any, held: Matrix) -> None:
        self.rows, self._size = rows, sizeof(held)

    def __sizeof__(self) -> int:
        return self._size


class ShardedDesign:
    """The products of ``Rows``, of ``Design`` parts."""

    def __init__(self, parts: Sharded, width: int) -> None:
        self.parts, self.width = parts, width

    def dots(self, vector: Floats, shift: Any = 0.0) -> Sharded:
        vector = np.array(vector)  # A lost part may be made again after the solver has moved on.
        return self.parts.map(lambda part: part.rows.dots(vector, float(shift)))

    def combine(self, weights: Sharded) -> Floats:
        return self.parts.map(lambda part, own: part.rows.combine(own), weights).total()

    def column_squares(self, weights: Sharded) -> Floats:
        return self.parts.map(lambda part, own: part.rows.column_squares(own), weights).total()


class ShardedLoss:
    """What ``Loss`` computes, added up over its ``parts``."""

    def __init__(self, parts: Sharded, like: Loss) -> None:
        self._parts, self.squared, self._one_sided = parts, like.squared, like.one_sided
        self.costs = parts.map(lambda loss: loss.costs)

    @cached_property
    def centre(self) -> float:
        return self._mean(lambda targets: targets)

    @cached_property
    def scale(self) -> float:
        if self._one_sided:
            return 1.0
        centre = self.centre
        return spread_as_scale(self._mean(lambda targets: np.abs(targets - centre)), centre)

    def _mean(self, function: Any) -> float:
        sums = self._parts.map(lambda loss: (loss.costs @ function(loss.targets), loss.costs.sum()))
        return float(np.divide(*sums.total()))

    def totals(self, scores: Sharded, multipliers: Sharded) -> Floats:
        return self._parts.map(lambda loss, *own: loss.totals(*own), scores, multipliers).total()

    def violations(self, scores: Sharded, multipliers: Sharded) -> Floats:
        """Only each part's largest."""
        found = self._parts.map(lambda loss, *own: loss.violations(*own).max(), scores, multipliers)
        return np.array(found.gather())

    def balanced(self, multipliers: Sharded) -> Sharded:
        sums = self._parts.map(lambda loss, own: loss.imbalance(own), multipliers).total()
        return self._parts.map(lambda loss, own: loss.balanced(own, sums), multipliers)

    def update_multipliers(
        self,
        scores: Sharded,
        previous: Sharded,
        width: float,
        multipliers: Sharded,
        changes: Sharded,
    ) -> tuple[Sharded, float]:
        found = self._parts.map(_updated, scores, previous, multipliers, width=float(width))
        multipliers.become(found.item(0))
        changes.become(found.item(1))
        return found.item(2), float(found.item(3).total())

    def line_derivatives(
        self, scores: Sharded, previous: Sharded, width: float, moves: Sharded, length: float
    ) -> Floats:
        def derivatives(loss: Loss, scores: Floats, previous: Floats, moves: Floats) -> Any:
            return loss.line_derivatives(scores, previous, float(width), moves, float(length))

        return self._parts.map(derivatives, scores, previous, moves).total()


def _updated(
    loss: Loss, scores: Floats, previous: Floats, multipliers: Floats, width: float
) -> tuple[Floats, Floats, Mask, float]:
    multipliers, changes = multipliers.copy(), np.empty(len(scores))
    return (
        multipliers,
        changes,
        *loss.update_multipliers(scores, previous, width, multipliers, changes),
    )


class ShardedSystem(NewtonSystem):
    def __init__(self, rows: Any, costs: Any, variance: float, is_stored: bool) -> None:
        """Rows that are not stored would be computed again for each of CG's many products."""
        self._may_iterate = is_stored and rows.width > LARGEST_FACTOR
        self._rows, self._costs, self._variance = rows, costs, variance
        self._moments, self._weights = None, costs * 0.0

    def solve(self, curved: Any, slope: float, right: Floats) -> Floats:
        rows: Any = self._rows
        weights, penalty = self._costs * curved, 1 / self._variance if self._variance else 0.0
        if not (count := curved.sum()):
            return self._uncurved(slope, penalty, right)
        if self._may_iterate:
            return self._by_cg(rows, weights * slope, penalty, right)
        changes: Any = weights + self._weights * -1.0
        if self._moments is None or changes.map(np.count_nonzero).total() >= count:
            self._moments, changes = np.zeros((rows.width + 1,) * 2), weights
        self._moments += rows.parts.map(_moments, changes).total(are_large=True)
        self._weights = weights
        return self._factorised(slope, penalty, right)


def _moments(part: Design, weights: Floats) -> Any:
    index = np.flatnonzero(weights)
    return part.rows.moments(index, weights[index]) if len(index) else 0.0
