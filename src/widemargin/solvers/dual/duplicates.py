"""Solves for equal rows with equal targets as one variable, whose box is the sum of theirs.

They have one gradient, so any division of that variable among them is as optimal as it is.
"""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.protocol import Gram

_FEWEST_ROWS = 2000
_WORTH_MERGING = 0.9  # The most of the rows that may be left.


@dataclass(frozen=True)
class Duplicates:
    """``rows`` are the first of each set of equal rows, and ``sets`` has each row's set."""

    whole: Problem
    rows: Indices
    sets: Indices

    @classmethod
    def of(cls, problem: Problem, gram: Gram) -> "Duplicates | None":
        """None if merging does not apply, or would not pay."""
        if problem.n_rows < _FEWEST_ROWS or problem.copies > 1:
            return None
        if problem.has_ridge or problem.is_hard or (originals := gram.originals()) is None:
            return None
        keys = (originals * problem.n_groups + problem.group) * 2 + (problem.lower < 0)
        _, rows, sets = np.unique(keys, return_index=True, return_inverse=True)
        is_worth_it = len(rows) <= _WORTH_MERGING * problem.n_rows
        if not (is_worth_it and np.array_equal(problem.p[rows][sets], problem.p)):
            return None
        return cls(problem, rows, sets)

    def merged(self) -> Problem:
        whole, first = self.whole, self.whole.restricted(self.rows, self.whole.start)
        lower, upper, start = map(self._totals, (whole.lower, whole.upper, whole.start))
        return replace(first, lower=lower, upper=upper, start=start)

    def merge(self, solution: DualSolution) -> DualSolution:
        return _on_rows(solution, self.rows, self._totals(solution.coef))

    def split(self, solution: DualSolution) -> DualSolution:
        """Each row reaches its bound before the next gets any, to leave few support vectors."""
        sets, bounds = self.sets, self.whole.lower + self.whole.upper  # One of the two is zero.
        totals = self._totals(bounds)[sets]
        # Counted in fractions of each set, so that a light set keeps its digits beside a heavy one.
        room = np.divide(bounds, totals, out=np.zeros(len(sets)), where=totals != 0)
        filled = np.divide(solution.coef[sets], totals, out=np.zeros(len(sets)), where=totals != 0)
        order, ahead = np.argsort(sets, kind="stable"), np.empty(len(sets))
        running = np.cumsum(room[order]) - room[order]
        ahead[order] = running - running[np.searchsorted(sets[order], sets[order])]
        full = (ahead + room < filled) | (filled == 1)
        coef = np.where(full, bounds, 0.0)
        # What is left goes to the first row that is not full.
        open_rows = np.flatnonzero(~full & (bounds != 0))
        open_sets, first = np.unique(sets[open_rows], return_index=True)
        coef[open_rows[first]] = (solution.coef - self._totals(coef))[open_sets]
        return _on_rows(solution, sets, np.clip(coef, self.whole.lower, self.whole.upper))

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self.sets, values, len(self.rows))


def _on_rows(solution: DualSolution, rows: Indices, coef: Floats) -> DualSolution:
    product, error_bound = solution.product[rows], solution.error_bound[rows]
    return replace(solution, coef=coef, product=product, error_bound=error_bound)
