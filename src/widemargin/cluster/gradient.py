"""The gradient as the solver sees it, when each row's part of it is on a worker."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from widemargin.cluster.actors import Call
from widemargin.cluster.shard import ACTIVE, DOUBTFUL, Report
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.solvers.control import Snapshot
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.gradient import Gradient, Survey
from widemargin.solvers.dual.problem import DualSolution, Problem

Result = TypeVar("Result")

_BY_VARIABLE = ("linear", "lower", "upper", "start", "ridge", "group")


class ShardedGradient(Gradient):
    """Only the coefficients are kept up to date here, and they are all that a recovery needs.

    ``product`` and ``doubt`` are as of the last ``snapshot``. A round's changes wait for the next
    survey, and travel with it, so that a round is one message to each worker and one reply.
    """

    def __init__(self, problem: Problem, gram: Any, known: DualSolution | None = None) -> None:
        known = None if known is None or np.isnan(known.product).any() else known
        super().__init__(problem, gram, known)
        self._sharded = gram
        self._snapshot_coef = np.zeros(len(gram)) if known is None else problem.by_row(known.coef)
        self._n_active, self._token = len(self.coef), object()
        self._queued: list[Call] = []
        self._change: tuple[Indices, Floats] | None = None

    def _with_retries(self, action: Callable[[], Result]) -> Result:
        def resume() -> Result:
            self._sharded.select()
            if self._sharded.rows.holding.get("gradient") is not self._token:
                self._install()
            return action()

        return self._sharded.rows.with_retries(resume)

    def _install(self) -> None:
        """Give the workers the last snapshot, and bring it up to date."""
        problem, calls = replace(self._problem, start=self.coef), {}
        if self.is_exact:  # Rows that were confirmed must not fall back into doubt.
            self.product[:] = self.doubt[:] = 0
            self._snapshot_coef = np.zeros(problem.n_rows)
        for member, places in self._sharded.places.items():
            variables = (places + problem.n_rows * np.arange(problem.copies)[:, None]).ravel()
            arrays = {name: getattr(problem, name)[variables] for name in _BY_VARIABLE}
            own = replace(problem, n_rows=len(places), **arrays)
            calls[member] = "begin", own, self.product[places], self.doubt[places], self._longest
        self._sharded.rows.crew.ask_each(calls)
        self._queued, self._shrunk, self._change = [], [], None
        self._n_active, self._survey_is_stale = len(self.coef), True
        self._send_since(ACTIVE, self._snapshot_coef)
        self._sharded.rows.holding["gradient"] = self._token

    def _ask(self, *calls: Call) -> list[Any]:
        """Make the calls that were waiting, and then these, on every worker."""
        waiting, change = self._queued, self._change
        self._queued, self._change = [], None
        if change is not None:
            for batch in self._additions(ACTIVE, *change):
                waiting += batch
        return self._sharded.rows.crew.ask_all(self._sharded.places, *waiting, *calls)

    def _additions(self, which: int, cols: Indices, change: Floats) -> Any:
        for span, receive in self._sharded.batches(cols):
            size = 0.0 if which == DOUBTFUL else self.size(cols[span], change[span])
            yield receive, ("on_part", "add", which, change[span], size, self.is_exact)

    def _send_since(self, which: int, seen: Floats) -> None:
        """Add the product with all that has changed since the coefficients were ``seen``."""
        changed = np.flatnonzero(self._row_coef != seen)
        for batch in self._additions(which, changed, self._row_coef[changed] - seen[changed]):
            self._ask(*batch)

    def _add(self, rows: Indices, cols: Indices, change: Floats) -> float:
        self._change = cols, change
        return self.size(cols, change)

    def move(self, variables: Indices, coef: Floats) -> float:
        self._queued.append(("move", variables, coef))
        return super().move(variables, coef)

    def survey(self, count: int, kept: Indices, spread: int = 1) -> Survey:
        """The workers' worst violators are surveyed in their turn, as if they were all the rows."""
        gram = self._sharded

        def ask() -> list[Report]:
            # A worker's part of the best is near the mean, give or take its standard deviation.
            mean = count / len(gram.places)
            share = min(count, math.ceil(mean + 2 * math.sqrt(mean)))
            return self._ask(("survey", share, kept, spread, gram.rows.is_lazy))

        replies = self._with_retries(ask)
        self._survey_is_stale = False
        self._reports = reports = Report(*map(list, zip(*replies, strict=True)))  # type: ignore[arg-type]
        if gram.rows.is_lazy:
            gram.keep(kept % len(gram), reports.newcomers)
        variables, problem = np.concatenate(reports.variables), self._problem
        order = np.argsort(variables)
        self._candidates = variables = variables[order]
        zeros = np.zeros(len(variables))
        self._candidate_state = state = selection.State(
            *(np.concatenate(reports.gradient)[order], zeros, self.coef[variables], zeros, zeros),
            *(problem.lower[variables], problem.upper[variables], problem.group[variables]),
        )
        kept = np.searchsorted(variables, kept[np.isin(kept, variables)])
        working = np.arange(len(variables))
        if len(working):
            working = selection.survey(state, working, problem.n_groups, count, kept)[2]
        least, greatest = np.min(reports.least, axis=0), np.max(reports.greatest, axis=0)
        return Survey(least, greatest, *selection.midpoints(least, greatest), variables[working])

    def gather(self, variables: Indices) -> tuple[Floats, Floats, Floats, Floats, Indices]:
        return selection.gather(self._candidate_state, np.searchsorted(self._candidates, variables))

    def total_size(self) -> float:
        return math.hypot(*np.ravel(self._reports.size)) + self._linear_size

    def levels(self, survey: Survey) -> Floats:
        counts = np.array(self._reports.free_counts)
        sums, totals = (counts * self._reports.free_levels).sum(axis=0), counts.sum(axis=0)
        return np.divide(sums, totals, out=survey.levels.copy(), where=totals > 0)

    @property
    def n_active(self) -> int:
        return self._n_active

    def is_active(self, variables: Indices) -> Mask:
        return np.ones(len(variables), bool)  # The next survey drops those that are not.

    def _mark_playing(self, levels: Floats, violation: float) -> int:
        self._n_playing = int(np.sum(self._reports.n_playing))
        return self._n_playing

    def _set_aside(self) -> None:
        self._queued.append(("on_part", "_set_aside"))
        self._shrunk.append((self._active[:0], self._row_coef.copy()))
        self._n_active = self._n_playing

    def reconstruct_gradient(self) -> bool:
        def wake() -> bool:
            for group, (_, seen) in enumerate(self._shrunk):
                self._send_since(group, seen)
            if self._shrunk:
                self._queued.append(("on_part", "reconstruct_gradient"))
                self._shrunk, self._n_active, self._survey_is_stale = [], len(self.coef), True
            return self._survey_is_stale

        return self._with_retries(wake)

    def confirm(self, survey: Survey, negligible: float) -> bool:
        def recompute() -> bool:
            if any(self._ask(("on_part", "clear_doubtful", *survey[:2], negligible))):
                self._send_since(DOUBTFUL, np.zeros(len(self._row_coef)))
                self._survey_is_stale = True
            return self._survey_is_stale

        self.is_exact = True
        return self.needs_proof and self._with_retries(recompute)

    def as_left(self) -> Snapshot:
        return self.coef, np.full(len(self.product), np.nan), self.doubt

    def snapshot(self) -> Snapshot:
        self.reconstruct_gradient()
        parts = self._with_retries(lambda: self._ask(("on_part", "snapshot")))
        for places, (_, product, doubt) in zip(self._sharded.places.values(), parts, strict=True):
            self.product[places], self.doubt[places] = product, doubt
        self._snapshot_coef = self._row_coef.copy()
        return self.coef, self.product, self.doubt
