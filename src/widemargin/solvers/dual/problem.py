"""The one dual problem that every kernel machine is an instance of, and its solutions."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit
from widemargin.solvers.control import Stop
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.smo import LANES
from widemargin.solvers.protocol import Gram


@dataclass(frozen=True)
class Problem:
    """Minimise ``coef'(K + diag(ridge))coef / 2 + p'coef`` for ``lower <= coef <= upper``,
    holding each group's sum at its value in ``start``.

    Variable ``v`` belongs to kernel row ``v % n_rows``. Groups are numbered from 0.

    Attributes
    ----------
    unit
        The size of a meaningful difference in the gradient. ``tol`` shrinks with it below 1.
    unit_from_rho
        If given, that size is this combination of the groups' ``rho`` instead.
    largest_gap
        If given, the solver goes on past ``tol`` until the duality gap is as small.
    """

    n_rows: int
    p: Floats
    lower: Floats
    upper: Floats
    start: Floats
    ridge: Floats
    group: Indices
    n_groups: int = 1
    unit: float = 1.0
    unit_from_rho: tuple[float, ...] | None = None
    largest_gap: float | None = None

    @property
    def copies(self) -> int:
        return len(self.p) // self.n_rows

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
        return np.tile(product, self.copies) + self.p + self.ridge * coef

    def hessian(self, gram: Gram, variables: Indices, exact: bool) -> Floats:
        """The variables' square of ``K + diag(ridge)``, padded for the vector instructions."""
        size = len(variables)
        rows = np.empty(size + -size % LANES, np.int64)
        rows[:size] = variables % self.n_rows
        rows[size:] = rows[0]
        block = gram.block(rows, rows) if exact else gram.approx_block(rows)
        if self.has_ridge:
            block[np.diag_indices(size)] += self.ridge[variables]
        return block

    def check_optimality(
        self, coef: Floats, gradient: Floats
    ) -> tuple[Floats, Floats, float, Floats]:
        variables = gradient, coef, self.lower, self.upper, self.group
        return selection.check_optimality(variables, self.n_groups)

    def state(self, coef: Floats, product: Floats, error_bound: Floats) -> selection.State:
        terms = self.p, self.ridge, self.lower, self.upper, self.group
        return selection.State(product, error_bound, coef, *terms)

    def restricted(self, variables: Indices | Mask, coef: Floats) -> "Problem":
        """The problem in all the variables of some rows, starting from their part of ``coef``."""
        names = "p", "lower", "upper", "ridge", "group"
        arrays = {name: getattr(self, name)[variables] for name in names}
        start = coef[variables]
        return replace(self, n_rows=len(start) // self.copies, start=start, **arrays)

    def target(self, tol: float, rho: Floats) -> float:
        """The violation at which the problem counts as solved."""
        return target_for(tol, self.unit, self.unit_weights, rho)

    @cached_property
    def unit_weights(self) -> Floats:
        """``unit_from_rho`` for compiled code: empty for None."""
        return np.array(self.unit_from_rho or (), np.float64)


@jit
def target_for(tol: float, unit: float, unit_weights: Floats, rho: Floats) -> float:
    combined = 0.0
    for g in range(len(unit_weights)):
        combined += unit_weights[g] * rho[g]
    return tol * min(1.0, abs(combined) if len(unit_weights) else unit)


@dataclass(frozen=True)
class DualSolution:
    """Where a solver ended.

    Attributes
    ----------
    coef
        One value for each variable.
    product, error_bound
        ``K @ coef`` for each row, and a bound on its error. The bound is zero for every row that
        bears on ``violation``. Unless the solution ``is_checked``, some products may be NaN.
    rho
        For each group, the gradient of its free variables: the negated intercept.
    b_up
        For each group, the least gradient among variables that can rise.
    violation
        The maximal violating pair's difference in gradient. NaN if not checked.
    noise
        What float64 rounding contributes to a gradient.
    """

    coef: Floats
    product: Floats
    error_bound: Floats
    rho: Floats
    b_up: Floats
    violation: float
    noise: float
    n_iter: int
    stop: Stop

    @property
    def is_checked(self) -> bool:
        """False if ``max_time`` left no time to measure the violation."""
        return not math.isnan(self.violation)
