"""The kernel matrix of rows on the workers. Blocks are computed here, and products there."""

import copy
from collections.abc import Iterator

import numpy as np

from widemargin.cluster.actors import Call
from widemargin.cluster.rows import ShardedRows
from widemargin.gram.base import BaseGram
from widemargin.gram.build import CentredKernel
from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.runtime.threads import check_abandoned
from widemargin.solvers.protocol import Gram

_ROWS_A_MESSAGE = 4096


class ShardedGram(BaseGram):
    """A ``Gram`` for one thread at a time. It does not look for duplicate rows.

    ``places`` has, for each worker with some of its rows, which they are.
    """

    def __init__(self, rows: ShardedRows, centred: CentredKernel, cache_size: float | str) -> None:
        self.rows, self._centred, self._cache_size = rows, centred, cache_size
        self._index = np.arange(rows.shape[0])
        self._diag = rows.with_retries(self._encode)
        self.places: dict[int, Indices] = {}

    def _encode(self) -> Floats:
        rows = self.rows
        diagonals = rows.actors.ask_all(range(rows.count), ("encode", self._centred))
        rows.holding["kernel"] = self._centred
        return rows.interleave(diagonals)

    def select(self) -> None:
        """Have the workers serve this matrix, unless they do. Call it under ``with_retries``."""
        rows = self.rows
        if rows.holding.get("index") is self._index:
            return
        if "kernel" not in rows.holding:
            self._encode()
        self.places = rows.places_by_owner(self._index)
        rest = len(self), self._cache_size
        rows.actors.ask_each(
            {m: ("select", self._index[p] // rows.count, p, *rest) for m, p in self.places.items()}
        )
        rows.holding = {"kernel": self._centred, "index": self._index}

    def batches(self, cols: Indices) -> Iterator[tuple[slice, Call]]:
        """Spans of ``cols``, each with the call that broadcasts its rows to the workers."""
        for span in slices(len(cols), _ROWS_A_MESSAGE):
            check_abandoned()
            yield span, ("receive", self.rows[self._index[cols[span]]], cols[span])

    def keep(self, old: Indices, new: list[tuple[Indices, Matrix]]) -> None:
        """Have the next block's rows at hand: some from the last, and those just received."""
        self.rows.keep(set(self._index[old].tolist()), new)

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        part = copy.copy(self)
        part._index, part._diag = self._index[index], self._diag[index]
        return part

    def _local_gram(self, index: Indices) -> Gram:
        return self._centred.gram(self.rows[self._index[index]])

    def block(self, rows: Indices, cols: Indices) -> Floats:
        index, places = np.unique(np.concatenate([rows, cols]), return_inverse=True)
        return self._local_gram(index).block(places[: len(rows)], places[len(rows) :])

    def approx_block(self, index: Indices) -> Floats:
        return self._local_gram(index).approx_block(np.arange(len(index)))

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if weights.ndim > 1:
            return np.column_stack([self.matvec(rows, cols, column) for column in weights.T])

        def multiply() -> Floats:
            self.select()
            actors, owned = self.rows.actors, self.rows.places_by_owner(self._index[rows])
            own = {m: np.searchsorted(self.places[m], rows[p]) for m, p in owned.items()}
            actors.ask_each({member: ("start_sum", index) for member, index in own.items()})
            for span, receive in self.batches(cols):
                actors.ask_all(owned, receive, ("add_to_sum", weights[span]))
            product = np.empty(len(rows))
            for places, part in zip(owned.values(), actors.ask_all(owned, ("sum",)), strict=True):
                product[places] = part
            return product

        return self.rows.with_retries(multiply)
