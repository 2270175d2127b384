"""The gradient as the solver sees it, when each row's part of it is on a worker."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from widemargin.cluster.actors import Call
from widemargin.cluster.shard import ACTIVE, UNCERTAIN, ShardReport
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.gradient import Gradient, Snapshot
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import Selection

Result = TypeVar("Result")


class ShardedGradient(Gradient):
    """Only the coefficients are kept up to date here, and they are all that a recovery needs.

    ``product`` and ``error_bound`` are as of the last ``snapshot``. A round's changes travel with
    the next selection, so that a round is one message to each worker and one reply.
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
        problem, calls = self._problem, {}
        if self.is_exact:  # Rows that were confirmed must not get an error bound again.
            self.product[:] = self.error_bound[:] = 0
            self._snapshot_coef = np.zeros(problem.n_rows)
        for member, places in self._sharded.places.items():
            variables = (places + problem.n_rows * np.arange(problem.copies)[:, None]).ravel()
            own = problem.restricted(variables, self.coef)
            known = self.product[places], self.error_bound[places], self._longest
            calls[member] = "begin", own, known
        self._sharded.rows.actors.ask_each(calls)
        self._queued, self._shrunk, self._change = [], [], None
        self._n_active, self._selection_is_stale = len(self.coef), True
        self._send_since(ACTIVE, self._snapshot_coef)
        self._sharded.rows.holding["gradient"] = self._token

    def _ask(self, *calls: Call) -> list[Any]:
        """Make the calls that were waiting, and then these, on every worker."""
        waiting, change = self._queued, self._change
        self._queued, self._change = [], None
        if change is not None:
            for batch in self._additions(ACTIVE, *change):
                waiting += batch
        return self._sharded.rows.actors.ask_all(self._sharded.places, *waiting, *calls)

    def _additions(self, which: int, cols: Indices, change: Floats) -> Any:
        for span, receive in self._sharded.batches(cols):
            size = 0.0 if which == UNCERTAIN else self.size(cols[span], change[span])
            yield receive, ("on_gradient", "add", which, change[span], size, self.is_exact)

    def _send_since(self, which: int, seen: Floats) -> None:
        """Add the product with all that has changed since the coefficients were ``seen``."""
        for batch in self._additions(which, *self._changes_since(seen)):
            self._ask(*batch)

    def _add(self, rows: Indices, cols: Indices, change: Floats) -> float:
        self._change = cols, change
        return self.size(cols, change)

    def move(self, variables: Indices, coef: Floats) -> float:
        self._queued.append(("move", variables, coef))
        return super().move(variables, coef)

    def select_working_set(self, count: int, kept: Indices, stride: int) -> Selection:
        """Select among the workers' own selections, as if they were all the rows."""
        gram = self._sharded

        def ask() -> list[ShardReport]:
            # A worker's part of the best is near the mean, give or take its standard deviation.
            mean = count / len(gram.places)
            share = min(count, math.ceil(mean + 2 * math.sqrt(mean)))
            return self._ask(("select_working_set", share, kept, stride, gram.rows.is_lazy))

        replies = self._with_retries(ask)
        self._selection_is_stale = False
        self._reports = reports = ShardReport(*map(list, zip(*replies, strict=True)))  # type: ignore[arg-type]
        if gram.rows.is_lazy:
            gram.keep(kept % len(gram), reports.new_rows)
        variables, problem = np.concatenate(reports.variables), self._problem
        order = np.argsort(variables)
        self._candidates = variables = variables[order]
        zeros = np.zeros(len(variables))
        self._candidate_state = state = selection.State(
            *(np.concatenate(reports.gradient)[order], zeros, self.coef[variables], zeros, zeros),
            *(problem.lower[variables], problem.upper[variables], problem.group[variables]),
        )
        kept = np.searchsorted(variables, kept[np.isin(kept, variables)])
        places = np.arange(len(variables))
        if len(places):
            places = selection.select_working_set(state, places, problem.n_groups, count, kept)[2]
        b_up, b_low = np.min(reports.b_up, axis=0), np.max(reports.b_low, axis=0)
        return Selection(b_up, b_low, *selection.midpoints(b_up, b_low), variables[places])

    def gather(self, variables: Indices) -> selection.Variables:
        return selection.gather(self._candidate_state, np.searchsorted(self._candidates, variables))

    def total_size(self) -> float:
        return math.hypot(*np.ravel(self._reports.size)) + self._p_size

    def rho(self, middle: Floats) -> Floats:
        counts = np.array(self._reports.free_counts)
        sums, totals = (counts * self._reports.rho).sum(axis=0), counts.sum(axis=0)
        return np.divide(sums, totals, out=middle.copy(), where=totals > 0)

    def count_active(self) -> int:
        return self._n_active

    def is_active(self, variables: Indices) -> Mask:
        return np.ones(len(variables), bool)  # The next selection drops those that are not.

    def _mark_staying(self, rho: Floats, reach: float) -> int:
        self._n_staying = int(np.sum(self._reports.n_staying))
        return self._n_staying

    def _apply_shrinking(self) -> None:
        self._queued.append(("on_gradient", "_apply_shrinking"))
        self._shrunk.append((self._active[:0], self._row_coef.copy()))
        self._n_active = self._n_staying

    def reconstruct_gradient(self) -> bool:
        def reconstruct() -> bool:
            for group, (_, seen) in enumerate(self._shrunk):
                self._send_since(group, seen)
            if self._shrunk:
                self._queued.append(("on_gradient", "reconstruct_gradient"))
                self._shrunk, self._n_active, self._selection_is_stale = [], len(self.coef), True
            return self._selection_is_stale

        return self._with_retries(reconstruct)

    def confirm(self, selected: Selection, negligible: float) -> bool:
        def recompute() -> bool:
            if any(self._ask(("on_gradient", "clear_uncertain", *selected[:2], negligible))):
                self._send_since(UNCERTAIN, np.zeros(len(self._row_coef)))
                self._selection_is_stale = True
            return self._selection_is_stale

        return self._with_retries(recompute)

    def as_left(self) -> Snapshot:
        return self.coef, np.full(len(self.product), np.nan), self.error_bound

    def snapshot(self) -> Snapshot:
        self.reconstruct_gradient()
        parts = self._with_retries(lambda: self._ask(("on_gradient", "snapshot")))
        for places, part in zip(self._sharded.places.values(), parts, strict=True):
            _, self.product[places], self.error_bound[places] = part
        self._snapshot_coef = self._row_coef.copy()
        return self.coef, self.product, self.error_bound
