"""The one dual problem that every kernel machine is an instance of, and its solutions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.control import Stop
from widemargin.solvers.dual import selection


@dataclass(frozen=True)
class Problem:
    """Minimise ``coef'(K + diag(ridge))coef / 2 + linear'coef`` for ``lower <= coef <= upper``,
    holding each group's sum at its value in ``start``.

    Variable ``v`` belongs to kernel row ``v % n_rows``. Groups are numbered from 0.

    Attributes:
        unit: The size of a meaningful difference in the gradient. ``tol`` shrinks with it below 1.
        unit_from_levels: If given, that size is this combination of the groups' levels instead.
        largest_gap: If given, the solver goes on past ``tol`` until the duality gap is as small.
    """

    n_rows: int
    linear: Floats
    lower: Floats
    upper: Floats
    start: Floats
    ridge: Floats
    group: Indices
    n_groups: int = 1
    unit: float = 1.0
    unit_from_levels: tuple[float, ...] | None = None
    largest_gap: float | None = None

    @property
    def copies(self) -> int:
        return len(self.linear) // self.n_rows

    @cached_property
    def has_ridge(self) -> bool:
        return bool(np.count_nonzero(self.ridge))

    @cached_property
    def is_hard(self) -> bool:
        """Whether nothing limits the coefficients, so that there may be no solution."""
        return bool(self.upper.max() == np.inf and not self.has_ridge)

    def by_row(self, values: Floats) -> Floats:
        """Each row's total over its variables."""
        return values if self.copies == 1 else values.reshape(-1, self.n_rows).sum(axis=0)

    def gradient(self, coef: Floats, product: Floats) -> Floats:
        """For each variable, given ``K @ coef`` by row."""
        return np.tile(product, self.copies) + self.linear + self.ridge * coef

    def extremes(self, coef: Floats, gradient: Floats) -> tuple[Floats, Floats, float]:
        """Each group's least gradient that can rise, its level, and the worst violation."""
        members = self.group == np.arange(self.n_groups)[:, None]
        least = np.where(members & (coef < self.upper), gradient, np.inf).min(axis=1)
        greatest = np.where(members & (coef > self.lower), gradient, -np.inf).max(axis=1)
        return least, *selection.midpoints(least, greatest)

    def unit_at(self, levels: Floats) -> float:
        if self.unit_from_levels is None:
            return self.unit
        return abs(float(np.dot(self.unit_from_levels, levels)))


@dataclass(frozen=True)
class DualSolution:
    """Where a solver ended.

    Attributes:
        coef: One value for each variable.
        product: ``K @ coef`` for each row, wrong by at most ``doubt``. Every row that bears on
            ``violation`` has no doubt. Unless the solution ``is_checked``, some may be NaN.
        levels: For each group, the gradient of its free variables: the negated intercept.
        least: For each group, the least gradient among variables that can rise.
        violation: The maximal violating pair's difference in gradient. NaN if not checked.
        noise: What float64 rounding contributes to a gradient.
    """

    coef: Floats
    product: Floats
    doubt: Floats
    levels: Floats
    least: Floats
    violation: float
    noise: float
    n_iter: int
    stop: Stop

    @property
    def is_checked(self) -> bool:
        """False if ``max_time`` left no time to measure the violation."""
        return not math.isnan(self.violation)
