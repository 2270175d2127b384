"""A bounded cache of kernel columns, for kernels that cost more to compute than to read."""

import threading
from contextlib import AbstractContextManager

import numpy as np

from widemargin.gram.base import BaseGram, SubsetGram
from widemargin.gram.columns import (
    PADDING,
    Slots,
    add_columns,
    gather_block,
    in_order,
    make_room,
    occupy,
    scatter_corner,
)
from widemargin.runtime.arrays import Floats, Indices, slices
from widemargin.runtime.threads import run_in_slices, thread_count
from widemargin.solvers.protocol import CompiledGram, Estimate, Gram

_ENTRIES_A_TASK = 2**23
_FEWEST_TO_SHARE = 2**19
_BYTES_A_WRITE = 2**28  # The first tile makes the system clear them all, and Ctrl-C waits for that.
_GATHERED_A_TASK = 2**17


class KernelCache:
    """The most recently used columns of ``source``, at its rows ``index``, in ``budget`` bytes.

    The caller knows each column by a key, from 0 to ``n_keys - 1``.
    """

    def __init__(self, source: BaseGram, index: Indices, n_keys: int, budget: int) -> None:
        self.source, self.index, self.budget = source, index, budget
        dtype, length = source.column_type, len(index) + -len(index) % PADDING
        capacity = min(n_keys, budget // (length * np.dtype(dtype).itemsize))
        # The system hands over the pages only as they are first written.
        self.store = source.pool.lend(self, "columns", capacity * length, dtype).reshape(-1, length)
        self.slots = Slots(np.full(n_keys, -1), np.full(capacity, -1), np.zeros(capacity + 1, "i8"))
        self.lock = threading.RLock()

    def cached_matvec(
        self, rows: Indices, cols: Indices, keys: Indices, weights: Floats
    ) -> Estimate:
        """``source.approx_matvec(index[rows], cols, weights)``. ``keys`` are those of ``cols``."""
        with self.lock:
            self._admit(rows, cols, keys)
            slots = self.slots.slot_of[keys]
            held = slots >= 0
            is_single = self.store.dtype != np.float64
            factors = self.source.error_factors(cols[held]) if is_single else np.ones(held.sum())
            product, mass = _read(self.store, rows, slots[held], weights[held], factors)
        rows, error = self.index[rows], None
        if is_single:
            error = self.source.error_bound(rows, cols[held], weights[held], mass)
        if not held.all():
            rest, rest_error = self.source.approx_matvec(rows, cols[~held], weights[~held])
            product += rest
            error = error if rest_error is None else error + rest_error
        return product, error

    def _admit(self, rows: Indices, cols: Indices, keys: Indices) -> None:
        """Compute and keep as many of the missing columns as fit."""
        # A column is kept whole. When few of its rows are wanted, that is only worth it while
        # there is room to keep it until the rest are.
        new, slots = make_room(self.slots, keys, 2 * len(rows) > len(self.index))
        if not len(new):
            return
        cols = cols[self.slots.slot_of[keys] < 0]
        for part in slices(len(slots), max(64, _BYTES_A_WRITE // self.store.strides[0])):
            self.source.write_columns(self.index, cols[: len(new)][part], self.store, slots[part])
        occupy(self.slots, new, slots)


class CachedGram(KernelCache, SubsetGram):
    """``source[index][:, index]``, whose columns are cached."""

    _source: BaseGram

    def __init__(self, source: BaseGram, budget: int, index: Indices | None = None) -> None:
        index = np.arange(len(source)) if index is None else index
        SubsetGram.__init__(self, source, index)
        KernelCache.__init__(self, source, index, len(index), budget)
        self.prefers_products = False  # Cached columns make blocks cheap.

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if self.store.dtype == np.float64 and weights.ndim == 1:
            return self.approx_matvec(rows, cols, weights)[0]
        return super().matvec(rows, cols, weights)

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return CachedGram(self._source, int(self.budget * share), self._index[index])

    def approx_block(self, index: Indices) -> Floats:
        block = np.empty((len(index), len(index)), self.store.dtype)
        with self.lock:
            slots = self.slots.slot_of[index]
            held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
            job = slots, *in_order(index, len(self)), held, missing, block
            run_in_slices(
                lambda part: gather_block(self.store, job, part.start, part.stop),
                len(held),
                16 + _GATHERED_A_TASK // len(index),
            )
        if len(missing):
            corner = self._source.approx_block(self._index[index[missing]])
            scatter_corner(0, (corner, missing, block), 0, len(missing))
        return block

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        return self.cached_matvec(rows, self._index[cols], cols, weights)

    def compiled(self, index: Indices, block: int) -> AbstractContextManager[CompiledGram | None]:
        return self._source.compiled_on(self, index, block)


def _read(
    store: Floats, rows: Indices, slots: Indices, weights: Floats, factors: Floats
) -> tuple[Floats, Floats]:
    """The weighted sum of stored columns at ``rows``, and the same with ``factors * |weights|``."""
    n, unit = store.shape[1], np.abs(weights).max(initial=0.0) or 1.0
    scaled = (weights / unit).astype(store.dtype)  # Within float32's range.
    job = slots, scaled, np.abs(scaled) * factors.astype(store.dtype), np.zeros(n), np.zeros(n)
    shares = thread_count() if n * len(slots) > _FEWEST_TO_SHARE else 1
    size = min(-(-n // shares), 1024 + _ENTRIES_A_TASK // (1 + len(slots)))
    if len(slots):
        run_in_slices(lambda p: add_columns(store, job, p.start, p.stop), n, size + -size % PADDING)
    return unit * job[3][rows], unit * job[4][rows]
