"""What a worker holds of one fit: its rows, their part of the gradient, and their kernel cache."""

from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker
from scipy import sparse

from widemargin.cluster.broadcast import BroadcastGram
from widemargin.gram.build import CentredKernel
from widemargin.runtime.arrays import Floats, Indices, Mask, Matrix
from widemargin.runtime.memory import cache_bytes
from widemargin.samples.checksums import row_checksums
from widemargin.samples.strings import SequenceError
from widemargin.samples.vectors import Vectors
from widemargin.solvers.dual.gradient import Gradient
from widemargin.solvers.dual.heuristics import HEURISTICS
from widemargin.solvers.dual.problem import Problem

ACTIVE, UNCERTAIN = -1, -2  # Which rows a product is for. From 0 up: the rows of one shrinking.


class ShardReport(NamedTuple):
    """A worker's worst violators. Its variables are numbered as in the whole problem.

    Attributes
    ----------
    n_staying
        How many of its variables would stay active, if it were told to shrink.
    new_rows
        The places among all rows of the variables that were not kept, and the rows themselves.
    """

    b_up: Floats
    b_low: Floats
    variables: Indices
    gradient: Floats
    size: float
    rho: Floats
    free_counts: Indices
    n_staying: int
    new_rows: tuple[Indices, Matrix] | None = None


def stack(pieces: list[Matrix]) -> Matrix:
    if len(pieces) == 1:
        return pieces[0]
    if any(map(sparse.issparse, pieces)):
        return sparse.vstack(pieces, format="csr")
    return np.concatenate(pieces)


def worker_cache_bytes(cache_size: float | str) -> int:
    """Dask kills a worker that outgrows its limit, so ``"auto"`` stays well under that too."""
    limit, size = get_worker().memory_manager.memory_limit, cache_bytes(cache_size)
    return min(size, limit // 4) if limit and isinstance(cache_size, str) else size


class Shard:
    """The rows ``first, first + step, ...``. It works on one problem at a time."""

    def __init__(self, first: int, step: int, *pieces: Matrix) -> None:
        self._first, self._step = first, step
        self._rows = stack(list(pieces)) if pieces else None

    def load(self, rows: Matrix) -> None:
        self._rows = rows

    def checksums(self) -> Any:
        return row_checksums(self._rows)

    def take(self, index: Indices) -> Matrix:
        return self._rows[index]  # type: ignore[index]

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        used = np.flatnonzero(weights)  # The others may hold anything.
        rows = self._rows if len(used) == len(weights) else self.take(used)
        with np.errstate(over="ignore", invalid="ignore"):
            return Vectors(rows).column_moments(weights[used])

    def encode(self, centred: CentredKernel) -> Floats:
        """Return the kernel's diagonal, which may have overflowed."""
        try:
            self._centred, self._samples = centred, centred.encode(self._rows)
        except SequenceError as error:
            index = self._first + self._step * error.index
            raise SequenceError(index, error.string, error.problem) from None
        with np.errstate(over="ignore", invalid="ignore"):
            return centred.kernel._diag(self._samples)

    def select(self, index: Indices, places: Indices, n: int, cache_size: float | str) -> None:
        """The next problems have ``n`` rows, and those at ``places`` are this one's ``index``."""
        vars(self).pop("_gradient", None)  # It holds the old cache.
        is_all = np.array_equal(index, np.arange(len(self._samples)))
        own = self._samples if is_all else self._samples.take(index)
        self._gram = BroadcastGram(self._centred.kernel, own, n, worker_cache_bytes(cache_size))
        self._index, self._places, self._n = index, places, n

    def receive(self, broadcast: Matrix, keys: Indices) -> None:
        self._gram.receive(self._centred.encode(broadcast), keys)

    # A product with any columns, which come a batch at a time.

    def start_sum(self, rows: Indices) -> None:
        self._summed, self._sum = rows, np.zeros(len(rows))

    def add_to_sum(self, weights: Floats) -> None:
        self._sum += self._gram.matvec(self._summed, np.arange(len(weights)), weights)

    def sum(self) -> Floats:
        return self._sum

    # This worker's part of each step of the gradient.

    def begin(self, problem: Problem, known: tuple[Floats, Floats, float]) -> None:
        self._gradient = _ShardGradient(problem, self._gram, known)

    def on_gradient(self, method: str, *arguments: Any) -> Any:
        return getattr(self._gradient, method)(*arguments)

    def move(self, variables: Indices, coef: Floats) -> None:
        mine, own = self._own(variables)
        self._gradient.move(own, coef[mine])

    def select_working_set(
        self, count: int, kept: Indices, stride: int, with_rows: bool
    ) -> ShardReport:
        kept = self._own(kept)[1] if self._gradient.count_active() else kept[:0]
        kept = kept[self._gradient.is_active(kept)]
        report = self._gradient.report(count, kept, stride)
        copy, row = np.divmod(report.variables, len(self._places))
        if with_rows:
            new = self._index[row[: len(row) - len(kept)]]
            report = report._replace(new_rows=(self._first + self._step * new, self.take(new)))
        return report._replace(variables=copy * self._n + self._places[row])

    def _own(self, variables: Indices) -> tuple[Mask, Indices]:
        """Which of the whole problem's variables are here, and their numbers here."""
        copy, place = np.divmod(variables, self._n)
        row = np.minimum(np.searchsorted(self._places, place), len(self._places) - 1)
        mine = self._places[row] == place
        return mine, (copy * len(self._places) + row)[mine]


class _ShardGradient(Gradient):
    """The gradient of one worker's rows. Every change reaches it through ``add``, even its own."""

    def __init__(self, problem: Problem, gram: Any, known: tuple[Floats, Floats, float]) -> None:
        """``known`` has the products, their error bounds, and the longest of all rows' lengths."""
        super().__init__(problem, gram)
        self.product[:], self.error_bound[:], self._longest = known

    def _add(self, rows: Indices, cols: Indices, change: Floats) -> float:
        return 0.0

    def size(self, rows: Indices | slice, coef: Floats) -> float:
        return self._change_size

    def add(self, which: int, change: Floats, size: float, is_exact: bool) -> None:
        """Add the product with the latest broadcast rows."""
        self._change_size, self.is_exact = size, is_exact
        if which >= 0:
            rows = self._shrunk[which][0]
        else:
            rows = self._active if which == ACTIVE else self._cleared
        if len(rows):
            super()._add(rows, np.arange(len(change)), change)

    def clear_uncertain(self, b_up: Floats, b_low: Floats, negligible: float) -> int:
        self._cleared = self._uncertain_rows(b_up, b_low, negligible)
        self.product[self._cleared] = self.error_bound[self._cleared] = 0
        return len(self._cleared)

    def report(self, count: int, kept: Indices, stride: int) -> ShardReport:
        problem, selected = self._problem, self.select_working_set(count, kept, stride)
        is_free = (problem.lower < self.coef) & (self.coef < problem.upper)
        # Its rows are a fair sample of all, so its own rho is near enough.
        rho = self.rho(selected.middle)
        counts = np.bincount(problem.group[is_free], minlength=problem.n_groups)
        violators = selected.working_set, self.gather(selected.working_set)[0]
        size = super().size(self._active, self._row_coef[self._active])
        n_staying = self._mark_staying(rho, HEURISTICS.shrink_reach * selected.violation)
        return ShardReport(selected.b_up, selected.b_low, *violators, size, rho, counts, n_staying)
