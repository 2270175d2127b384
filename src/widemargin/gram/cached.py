"""A bounded cache of kernel columns, for kernels that cost more to compute than to read."""

import threading
from typing import Protocol

import numpy as np

from widemargin.gram.base import BaseGram
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import run_in_slices, thread_count
from widemargin.solvers.protocol import Gram

_ENTRIES_A_TASK = 2**23
_FEWEST_TO_SHARE = 2**19
_BYTES_A_WRITE = 2**28  # The first tile makes the system clear them all, and Ctrl-C waits for that.
_GATHERED_A_TASK = 2**17


class ColumnSource(Gram, Protocol):
    """A ``Gram`` that can also write whole columns, in the precision of its rough methods."""

    @property
    def column_type(self) -> type: ...

    def write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        """``store[slots[j], i] = K[rows[i], cols[j]]``."""

    def error_bound(self, rows: Indices, cols: Indices, weights: Floats, mass: Floats) -> Floats:
        """For float32 columns: bound ``K @ weights``'s error, given ``mass = |K| @ |weights|``."""


class CachedGram(BaseGram):
    """Keeps the most recently used columns of ``source[index][:, index]``, in ``budget`` bytes."""

    def __init__(self, source: ColumnSource, budget: int, index: Indices | None = None) -> None:
        self._source, self.budget = source, budget
        self._index = np.arange(len(source)) if index is None else index
        self._diag = source.diag()[self._index]
        n = len(self._index)
        capacity = min(n, budget // (n * np.dtype(source.column_type).itemsize))
        # The system hands over the pages only as they are first written.
        self._store: Floats = np.empty((capacity, n), source.column_type)
        self._slot_of = np.full(n, -1)
        self._column_in = np.full(capacity, -1)
        self._last_used = np.zeros(capacity, np.int64)
        self._clock = 0
        self._lock = threading.Lock()

    def diag(self) -> Floats:
        return self._diag

    def originals(self) -> Indices | None:
        originals = self._source.originals()
        return None if originals is None else originals[self._index]

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._source.block(self._index[rows], self._index[cols])

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if self._store.dtype == np.float64 and weights.ndim == 1:
            return self.approx_matvec(rows, cols, weights)[0]
        return self._source.matvec(self._index[rows], self._index[cols], weights)

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return CachedGram(self._source, int(self.budget * share), self._index[index])

    def approx_block(self, index: Indices) -> Floats:
        block = np.empty((len(index), len(index)), self._store.dtype)
        with self._lock:
            slots = self._slot_of[index]
            held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
            order = np.argsort(index)  # Reading a column from end to end lets memory keep up.
            places = slots, index[order], order
            run_in_slices(
                lambda part: _gather_block(self._store, *places, held[part], missing, block),
                len(held),
                16 + _GATHERED_A_TASK // len(index),
            )
        if len(missing):
            corner = self._source.approx_block(self._index[index[missing]])
            _scatter_corner(corner, missing, block)
        return block

    def approx_matvec(
        self, rows: Indices, cols: Indices, weights: Floats
    ) -> tuple[Floats, Floats | None]:
        with self._lock:
            self._admit(rows, cols)
            held = self._slot_of[cols] >= 0
            product, mass = read(self._store, rows, self._slot_of[cols[held]], weights[held])
        rows, cols = self._index[rows], self._index[cols]
        error = None
        if self._store.dtype != np.float64:
            error = self._source.error_bound(rows, cols[held], weights[held], mass)
        if not held.all():
            rest, rest_error = self._source.approx_matvec(rows, cols[~held], weights[~held])
            product += rest
            error = error if rest_error is None else error + rest_error
        return product, error

    def _admit(self, rows: Indices, cols: Indices) -> None:
        """Compute and keep as many of the missing columns as fit."""
        self._clock += 1
        slots = self._slot_of[cols]
        self._last_used[slots[slots >= 0]] = self._clock
        # A column is kept whole. When few of its rows are wanted, that is only worth it while
        # there is room to keep it until the rest are.
        newest_to_evict = self._clock - 1 if 2 * len(rows) > len(self) else 0
        spare = np.flatnonzero(self._last_used <= newest_to_evict)
        missing = cols[slots < 0][: len(spare)]
        if not len(missing):
            return
        slots = spare[np.argsort(self._last_used[spare], kind="stable")[: len(missing)]]
        evicted = self._column_in[slots]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._column_in[slots] = -1  # In case the writing is interrupted.
        step = max(64, _BYTES_A_WRITE // self._store.strides[0])
        for part in (slice(start, start + step) for start in range(0, len(slots), step)):
            columns = self._index[missing[part]]
            self._source.write_columns(self._index, columns, self._store, slots[part])
        self._slot_of[missing], self._column_in[slots] = slots, missing
        self._last_used[slots] = self._clock


def read(store: Floats, rows: Indices, slots: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted sum of stored columns at ``rows``, and the sum of its terms' sizes."""
    n = store.shape[1]
    product, mass = np.zeros(n), np.zeros(n)

    def add(part: slice) -> None:
        _add_columns(store, slots, weights, part.start, product[part], mass[part])

    shares = thread_count() if n * len(slots) > _FEWEST_TO_SHARE else 1
    run_in_slices(add, n, min(-(-n // shares), 1024 + _ENTRIES_A_TASK // (1 + len(slots))))
    return product[rows], mass[rows]


@jit
def _add_columns(
    store: Floats, slots: Indices, weights: Floats, start: int, product: Floats, mass: Floats
) -> None:
    # Four columns at a time, so that the sums are read and written a quarter as often.
    stop, last = start + len(product), len(slots) - 1
    for j in range(0, len(slots), 4):
        a, b = store[slots[j], start:stop], store[slots[min(j + 1, last)], start:stop]
        c = store[slots[min(j + 2, last)], start:stop]
        d = store[slots[min(j + 3, last)], start:stop]
        wa, wb = weights[j], weights[j + 1] if j + 1 <= last else 0.0
        wc, wd = weights[j + 2] if j + 2 <= last else 0.0, weights[j + 3] if j + 3 <= last else 0.0
        for i in range(len(product)):
            ta, tb, tc, td = wa * a[i], wb * b[i], wc * c[i], wd * d[i]
            product[i] += (ta + tb) + (tc + td)
            mass[i] += (abs(ta) + abs(tb)) + (abs(tc) + abs(td))


@jit
def _gather_block(
    store: Floats,
    slots: Indices,
    ascending: Indices,
    order: Indices,
    held: Indices,
    missing: Indices,
    block: Floats,
) -> None:
    """Fill the rows ``held`` of ``block``, and by symmetry their places in the ``missing`` rows."""
    for a in held:
        column, row = store[slots[a]], block[a]
        for b in range(len(order)):
            row[np.uint64(order[b])] = column[np.uint64(ascending[b])]
    for start in range(0, len(held), 16):
        for b in missing:
            for a in held[start : start + 16]:
                block[b, a] = block[a, b]


@jit
def _scatter_corner(corner: Floats, places: Indices, block: Floats) -> None:
    for a in range(len(places)):
        row = block[places[a]]
        for b in range(len(places)):
            row[np.uint64(places[b])] = corner[a, b]
