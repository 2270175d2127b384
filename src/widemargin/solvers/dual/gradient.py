"""The gradient over all rows: kept up to date, shrunk, surveyed and confirmed in float64."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.solvers.control import Snapshot
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.protocol import Gram

EPS = float(np.finfo(np.float64).eps)

_WORST = 0.1  # The share of a spread survey's picks that are still the worst of all.
_SAMPLE = 1000  # Rows enough to tell how many violate.
_SHRINK_REACH = 0.2  # Rows within this share of the violation from the level stay active.
_SHRINK_TO = 0.75  # Setting fewer rows aside than this saves less than keeping track of them costs.


class Survey(NamedTuple):
    least: Floats
    greatest: Floats
    levels: Floats
    violation: float
    working: Indices


class Gradient:
    """``K @ coef`` for each row, with a bound on its error that float32 updates add to.

    Only the *active* rows follow each move. The others remember the coefficients that they last
    saw, and catch up with one product over those that have changed since.
    """

    def __init__(self, problem: Problem, gram: Gram, known: DualSolution | None = None) -> None:
        """``known`` is an earlier solution on the same ``gram``, whose products are reused."""
        n = problem.n_rows
        self._problem, self._gram = problem, gram
        self.coef = problem.start.copy()
        self.product = np.zeros(n) if known is None else known.product.copy()
        self.doubt = np.zeros(n) if known is None else known.doubt.copy()
        self.is_exact = False  # Whether updates are computed in float64.
        self.needs_proof = True
        self._state = selection.State(
            *(self.product, self.doubt, self.coef, problem.linear, problem.ridge),
            *(problem.lower, problem.upper, problem.group),
        )
        self._row_coef = problem.by_row(self.coef).copy()
        self._lengths = np.sqrt(np.abs(gram.diag()))
        self._longest = float(self._lengths.max())
        self._linear_size = float(np.abs(problem.linear).max())
        self._active = np.arange(n)
        self._is_awake = np.ones(n, bool)
        self._samples_taken = 0
        self._shrunk: list[tuple[Indices, Floats]] = []
        behind = np.isnan(self.product)
        self.product[behind] = self.doubt[behind] = 0
        self._update(self._active[behind], np.zeros(n))
        seen = np.zeros(n) if known is None else problem.by_row(known.coef)
        self._update(self._active[~behind], seen)

    @property
    def n_active(self) -> int:
        return len(self._active) * self._problem.copies

    def size(self, rows: Indices | slice, coef: Floats) -> float:
        """The typical size of the terms in a row's product with ``coef``, for judging rounding."""
        terms = coef * self._lengths[rows]
        return self._longest * math.sqrt(np.einsum("i,i", terms, terms))

    def total_size(self) -> float:
        return self.size(self._active, self._row_coef[self._active]) + self._linear_size

    def survey(self, count: int, kept: Indices, spread: int = 1) -> Survey:
        """The extremes among active rows, and ``kept`` with ``count`` of the worst violators.

        With a ``spread``, most of those are instead the worst in a sample of one row in that many.
        """
        state, rows, groups = self._state, self._active, self._problem.n_groups
        worst = count if spread == 1 else int(_WORST * count)
        least, greatest, working = selection.survey(state, rows, groups, worst, kept)
        levels, violation = selection.midpoints(least, greatest)
        if spread > 1:
            sample = self._sample(spread, levels, count)
            working = selection.survey(state, sample, groups, count - worst, working)[2]
        return Survey(least, greatest, levels, violation, working)

    def _sample(self, spread: int, levels: Floats, count: int) -> Indices:
        """Active rows up to ``spread`` apart, but near enough to hold ``count`` violators."""
        rows = self._active
        few = rows[:: (len(rows) // _SAMPLE) | 1].copy()
        violators = len(rows) * selection.in_play(self._state, few, levels, levels, 0.0).mean()
        step = int(min(spread, violators / count)) | 1  # Odd, in case the labels alternate.
        self._samples_taken += 1
        return rows[self._samples_taken % step :: step].copy()

    def gather(self, variables: Indices) -> tuple[Floats, Floats, Floats, Floats, Indices]:
        """The gradient, coefficient, bounds and group of each variable."""
        return selection.gather(self._state, variables)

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

    def shrink(self, survey: Survey) -> None:
        """Set aside the rows that are far from violating, if there are enough of them."""
        if self._mark_playing(self.levels(survey), survey.violation) < _SHRINK_TO * self.n_active:
            self._set_aside()

    def _mark_playing(self, levels: Floats, violation: float) -> int:
        """Return how many variables would stay active."""
        low, high = levels - _SHRINK_REACH * violation, levels + _SHRINK_REACH * violation
        self._playing = selection.in_play(self._state, self._active, low, high, 0.0)
        return int(np.count_nonzero(self._playing)) * self._problem.copies

    def _set_aside(self) -> None:
        self._shrunk.append((self._active[~self._playing], self._row_coef.copy()))
        self._is_awake[self._active] = self._playing
        self._active = self._active[self._playing]

    def is_active(self, variables: Indices) -> Mask:
        return self._is_awake[variables % self._problem.n_rows]

    def reconstruct_gradient(self) -> bool:
        """Make every row active again. Return whether any was not."""
        asleep, self._shrunk = self._shrunk, []
        for rows, seen in asleep:
            self._update(rows, seen)
        if asleep:
            self._active, self._is_awake[:] = np.arange(self._problem.n_rows), True
        return bool(asleep)

    def confirm(self, survey: Survey, negligible: float) -> bool:
        """Recompute in float64 each row that might bear on the extremes. Return whether any did."""
        self.is_exact = True
        if not self.needs_proof:
            return False
        rows = self._doubtful(survey.least, survey.greatest, negligible)
        if len(rows):
            support = np.flatnonzero(self._row_coef)
            self.product[rows] = self._gram.matvec(rows, support, self._row_coef[support])
            self.doubt[rows] = 0
        return bool(len(rows))

    def _doubtful(self, least: Floats, greatest: Floats, negligible: float) -> Indices:
        rows = self._active[self.doubt[self._active] > negligible]
        low, high = np.minimum(least, greatest), np.maximum(least, greatest)
        return rows[selection.in_play(self._state, rows, low, high, 1.0)]

    def levels(self, survey: Survey) -> Floats:
        return selection.free_levels(self._state, survey.levels)

    def snapshot(self) -> Snapshot:
        self.reconstruct_gradient()
        return self.coef, self.product, self.doubt

    def as_left(self) -> Snapshot:
        """A ``snapshot`` that costs no product: rows that were set aside have NaN."""
        return self.coef, np.where(self._is_awake, self.product, np.nan), self.doubt

    def _update(self, rows: Indices, seen: Floats) -> None:
        if not len(rows):
            return
        changed = np.flatnonzero(self._row_coef != seen)
        self._add(rows, changed, self._row_coef[changed] - seen[changed])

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
        self.doubt[where] += EPS * size if error is None else error
        return size
