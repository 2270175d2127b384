"""A bounded cache of kernel columns, for kernels that cost more to compute than to read."""

import threading

import numpy as np

from widemargin.gram.base import BaseGram, SubsetGram
from widemargin.runtime.arrays import Floats, Indices, slices
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import run_in_slices, thread_count
from widemargin.solvers.protocol import Estimate, Gram

_ENTRIES_A_TASK = 2**23
_FEWEST_TO_SHARE = 2**19
_BYTES_A_WRITE = 2**28  # The first tile makes the system clear them all, and Ctrl-C waits for that.
_GATHERED_A_TASK = 2**17


class KernelCache:
    """The most recently used columns of ``source``, at its rows ``index``, in ``budget`` bytes.

    The caller knows each column by a key, from 0 to ``n_keys - 1``.
    """

    def __init__(self, source: BaseGram, index: Indices, n_keys: int, budget: int) -> None:
        self._source, self._index, self.budget = source, index, budget
        capacity = min(n_keys, budget // (len(index) * np.dtype(source.column_type).itemsize))
        # The system hands over the pages only as they are first written.
        self._store: Floats = np.empty((capacity, len(index)), source.column_type)
        self._slot_of = np.full(n_keys, -1)
        self._key_in = np.full(capacity, -1)
        self._last_used = np.zeros(capacity, np.int64)
        self._clock = 0
        self._lock = threading.Lock()

    def cached_matvec(
        self, rows: Indices, cols: Indices, keys: Indices, weights: Floats
    ) -> Estimate:
        """``source.approx_matvec(index[rows], cols, weights)``. ``keys`` are those of ``cols``."""
        with self._lock:
            self._admit(rows, cols, keys)
            held = self._slot_of[keys] >= 0
            product, mass = _read(self._store, rows, self._slot_of[keys[held]], weights[held])
        rows, error = self._index[rows], None
        if self._store.dtype != np.float64:
            error = self._source.error_bound(rows, cols[held], weights[held], mass)
        if not held.all():
            rest, rest_error = self._source.approx_matvec(rows, cols[~held], weights[~held])
            product += rest
            error = error if rest_error is None else error + rest_error
        return product, error

    def _admit(self, rows: Indices, cols: Indices, keys: Indices) -> None:
        """Compute and keep as many of the missing columns as fit."""
        self._clock += 1
        slots = self._slot_of[keys]
        self._last_used[slots[slots >= 0]] = self._clock
        # A column is kept whole. When few of its rows are wanted, that is only worth it while
        # there is room to keep it until the rest are.
        newest_to_evict = self._clock - 1 if 2 * len(rows) > len(self._index) else 0
        spare = np.flatnonzero(self._last_used <= newest_to_evict)
        missing = np.flatnonzero(slots < 0)[: len(spare)]
        if not len(missing):
            return
        slots = spare[np.argsort(self._last_used[spare], kind="stable")[: len(missing)]]
        evicted = self._key_in[slots]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._key_in[slots] = -1  # In case the writing is interrupted.
        step = max(64, _BYTES_A_WRITE // self._store.strides[0])
        for part in slices(len(slots), step):
            self._source.write_columns(self._index, cols[missing[part]], self._store, slots[part])
        self._slot_of[keys[missing]], self._key_in[slots] = slots, keys[missing]
        self._last_used[slots] = self._clock


class CachedGram(KernelCache, SubsetGram):
    """``source[index][:, index]``, whose columns are cached."""

    _source: BaseGram

    def __init__(self, source: BaseGram, budget: int, index: Indices | None = None) -> None:
        index = np.arange(len(source)) if index is None else index
        SubsetGram.__init__(self, source, index)
        KernelCache.__init__(self, source, index, len(index), budget)
        self.prefers_products = False  # Cached columns make blocks cheap.

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if self._store.dtype == np.float64 and weights.ndim == 1:
            return self.approx_matvec(rows, cols, weights)[0]
        return super().matvec(rows, cols, weights)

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

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        return self.cached_matvec(rows, self._index[cols], cols, weights)


def _read(store: Floats, rows: Indices, slots: Indices, weights: Floats) -> tuple[Floats, Floats]:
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
