"""The gradient over all rows: updated, shrunk, reconstructed and confirmed in float64."""

import math

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.active_set import newton
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import Selection, Variables
from widemargin.solvers.dual.smo import smo
from widemargin.solvers.protocol import Gram, support_product

EPS = float(np.finfo(np.float64).eps)

Snapshot = tuple[Floats, Floats, Floats]  # The coefficients, products and error bounds.


class Gradient:
    """``K @ coef`` for each row, with a bound on its error that float32 updates add to.

    Only the *active* rows follow each move. For the shrunk rows it remembers the coefficients
    at the time of shrinking, and reconstructs them with one product over those that have changed.
    """

    def __init__(self, problem: Problem, gram: Gram, known: DualSolution | None = None) -> None:
        """``known`` is an earlier solution on the same ``gram``, whose products are reused."""
        n = problem.n_rows
        self._problem, self._gram = problem, gram
        self.coef = problem.start.copy()
        self.product = np.zeros(n) if known is None else known.product.copy()
        self.error_bound = np.zeros(n) if known is None else known.error_bound.copy()
        self.is_exact = False  # Whether updates are computed in float64.
        self._state = problem.state(self.coef, self.product, self.error_bound)
        self._row_coef = problem.by_row(self.coef).copy()
        self._lengths = np.sqrt(np.abs(gram.diag()))
        self._longest = float(self._lengths.max())
        self._p_size = float(np.abs(problem.p).max())
        self._active = np.arange(n)
        self._is_active = np.ones(n, bool)
        self._samples_taken = 0
        self._shrunk: list[tuple[Indices, Floats]] = []
        stale = np.isnan(self.product)
        self.product[stale] = self.error_bound[stale] = 0
        self._update(self._active[stale], np.zeros(n))
        seen = np.zeros(n) if known is None else problem.by_row(known.coef)
        self._update(self._active[~stale], seen)

    def make_exact(self) -> bool:
        """Compute every later update in float64."""
        self.is_exact = True
        return True

    def count_active(self) -> int:
        """The variables of the active rows."""
        return len(self._active) * self._problem.copies

    def size(self, rows: Indices | slice, coef: Floats) -> float:
        """The typical size of the terms in a row's product with ``coef``, for judging rounding."""
        terms = coef * self._lengths[rows]
        return self._longest * math.sqrt(np.einsum("i,i", terms, terms))

    def total_size(self) -> float:
        return self.size(self._active, self._row_coef[self._active]) + self._p_size

    def select_working_set(self, count: int, kept: Indices, stride: int) -> Selection:
        """The violation among active rows, and ``kept`` with ``count`` of the worst violators.

        With a ``stride``, most of those are instead the worst in a sample of one row in that many.
        """
        self._samples_taken += stride > 1
        groups, sampling = self._problem.n_groups, (stride, self._samples_taken)
        return Selection(
            *selection.select(self._state, self._active, groups, count, kept, sampling)
        )

    def gather(self, variables: Indices) -> Variables:
        return selection.gather(self._state, variables)

    def solve_block(
        self,
        working_set: Indices,
        variables: Variables,
        goal: tuple[Floats, float, int, float],
        max_newton_steps: int,
    ) -> tuple[int, float, int]:
        """Improve the gathered ``variables`` by ``smo``, whose last arguments are the ``goal``.

        Unless ``max_newton_steps`` is negative, the block is in float64, and those steps follow if
        SMO has used up its own. Return SMO's steps, the violation that it left, and Newton's steps.
        """
        K = self._problem.hessian(self._gram, working_set, exact=max_newton_steps >= 0)
        steps, left = smo(K, variables, *goal)
        needs_more = max_newton_steps > 0 and steps == goal[2]
        return steps, left, newton(K, variables, goal[1], max_newton_steps) if needs_more else 0

    def move(self, variables: Indices, coef: Floats) -> float:
        """Give some variables new coefficients. Return the ``size`` of the change.

        If the product is abandoned, nothing has moved.
        """
        if self._problem.copies == 1:
            rows, totals = variables, coef
        else:
            rows = np.flatnonzero(np.bincount(variables % self._problem.n_rows) > 0)
            copy, row = np.divmod(variables, self._problem.n_rows)
            parts = self.coef.reshape(self._problem.copies, -1)[:, rows]
            parts[copy, rows.searchsorted(row)] = coef
            totals = parts.sum(axis=0)
        size = self._add(self._active, rows, totals - self._row_coef[rows])
        self.coef[variables], self._row_coef[rows] = coef, totals
        return size

    def shrink(self, selected: Selection, reach: float, most: float) -> None:
        """Stop updating the rows that are further from violating than ``reach`` of the violation.

        Do nothing if the share ``most`` or more would stay.
        """
        staying = self._mark_staying(self.rho(selected.middle), reach * selected.violation)
        if staying < most * self.count_active():
            self._apply_shrinking()

    def _mark_staying(self, rho: Floats, reach: float) -> int:
        """Return how many variables would stay active."""
        self._stays = selection.may_violate(self._state, self._active, rho, rho, reach, 0.0)
        return int(np.count_nonzero(self._stays)) * self._problem.copies

    def _apply_shrinking(self) -> None:
        self._shrunk.append((self._active[~self._stays], self._row_coef.copy()))
        self._is_active[self._active] = self._stays
        self._active = self._active[self._stays]

    def is_active(self, variables: Indices) -> Mask:
        return self._is_active[variables % self._problem.n_rows]

    def reconstruct_gradient(self) -> bool:
        """Make every row active again. Return whether any was not."""
        shrunk, self._shrunk = self._shrunk, []
        for rows, seen in shrunk:
            self._update(rows, seen)
        if shrunk:
            self._active, self._is_active[:] = np.arange(self._problem.n_rows), True
        return bool(shrunk)

    def confirm(self, selected: Selection, negligible: float) -> bool:
        """Recompute in float64 each row that might affect the violation. True if there was one."""
        rows = self._uncertain_rows(selected.b_up, selected.b_low, negligible)
        if len(rows):
            self.product[rows] = support_product(self._gram, rows, self._row_coef)
            self.error_bound[rows] = 0
        return bool(len(rows))

    def _uncertain_rows(self, b_up: Floats, b_low: Floats, negligible: float) -> Indices:
        return selection.uncertain_rows(self._state, self._active, b_up, b_low, negligible)

    def rho(self, middle: Floats) -> Floats:
        return selection.calculate_rho(self._state, middle)

    def snapshot(self) -> Snapshot:
        self.reconstruct_gradient()
        return self.coef, self.product, self.error_bound

    def as_left(self) -> Snapshot:
        """A ``snapshot`` that costs no product: shrunk rows have NaN."""
        return self.coef, np.where(self._is_active, self.product, np.nan), self.error_bound

    def _changes_since(self, seen: Floats) -> tuple[Indices, Floats]:
        changed = np.flatnonzero(self._row_coef != seen)
        return changed, self._row_coef[changed] - seen[changed]

    def _update(self, rows: Indices, seen: Floats) -> None:
        if len(rows):
            self._add(rows, *self._changes_since(seen))

    def _add(self, rows: Indices, cols: Indices, change: Floats) -> float:
        if not len(cols):
            return 0.0
        size = self.size(cols, change)
        if self.is_exact:
            product, error = self._gram.matvec(rows, cols, change), None
        else:
            product, error = self._gram.approx_matvec(rows, cols, change)
        # Float64 rounding adds up too, and can outlive the large coefficients that caused it.
        where = slice(None) if len(rows) == len(self.product) else rows
        self.product[where] += product
        self.error_bound[where] += EPS * size if error is None else error
        return size
