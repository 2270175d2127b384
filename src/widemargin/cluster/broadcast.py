"""A worker's rows against *guests*: the rows, from any worker, whose coefficients have moved."""

from collections import OrderedDict
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram.base import TILE, require_finite
from widemargin.gram.build import build_expansion, build_gram
from widemargin.gram.cached import CachedGram, read
from widemargin.gram.composed import has_table
from widemargin.gram.fused import FusedGram
from widemargin.gram.layouts import TileLayout
from widemargin.gram.vector import FUSED_KERNELS
from widemargin.kernels import Linear
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import run_in_slices
from widemargin.samples.vectors import Vectors

# The tiles' precision was chosen for the worker's own rows. It holds for guests whose squared
# lengths, in the input and in feature space, are at most these multiples of the longest there.
_REACH, _DIAGONAL = 4.0, 1e4


class GuestGram:
    """The products of a ``Gram``, where ``rows`` index ``own`` and ``cols`` the latest guests."""

    def __init__(self, kernel: Any, own: Any, budget: int) -> None:
        self._kernel, self._own = kernel, own
        self._diag = kernel._diag(own)
        self._tiles: _Tiles | None = None
        self._cache: _Columns | None = None
        if type(kernel) is Linear or has_table(kernel):
            return
        # The worker follows the choices that one machine would make for these rows.
        square = build_gram(kernel, own, 0)
        source = square._source if isinstance(square, CachedGram) else square
        if type(kernel) in FUSED_KERNELS and isinstance(source, FusedGram):
            self._tiles = _Tiles(kernel, own, source._layout)
        if source is not square:
            dtype = np.float64 if self._tiles is None else self._tiles.column_type
            self._cache = _Columns(len(own), dtype, budget)

    def diag(self) -> Floats:
        return self._diag

    def receive(self, guests: Any, names: Indices) -> None:
        """``names`` are the guests' places among all rows, by which the cache knows them."""
        self._guests, self._names = guests, names
        self._is_tiled = self._tiles is not None and self._tiles.receive(guests)

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if self._tiles is not None and self._is_tiled:
            return self._tiles.matvec(rows, cols, weights)
        if self._tiles is None and self._cache is not None:
            return self.approx_matvec(rows, cols, weights)[0]  # These columns are float64.
        return self._expand(rows, cols, weights)

    def approx_matvec(
        self, rows: Indices, cols: Indices, weights: Floats
    ) -> tuple[Floats, Floats | None]:
        tiles = self._tiles
        if self._cache is None or (tiles is not None and not self._is_tiled):
            return self._uncached(rows, cols, weights)
        store, n = self._cache.store, len(self._diag)
        slots, fresh = self._cache.admit(self._names[cols], may_evict=2 * len(rows) > n)
        if fresh.any():
            write = self._write_columns if tiles is None else tiles.write_columns
            write(np.arange(n), cols[fresh], store, slots[fresh])
        held, error = slots >= 0, None
        product, mass = read(store, rows, slots[held], weights[held])
        if tiles is not None and store.dtype != np.float64:
            error = tiles.error_bound(rows, cols[held], weights[held], mass)
        if not held.all():
            rest, rest_error = self._uncached(rows, cols[~held], weights[~held])
            product += rest
            error = error if rest_error is None or error is None else error + rest_error
        return product, error

    def _uncached(
        self, rows: Indices, cols: Indices, weights: Floats
    ) -> tuple[Floats, Floats | None]:
        if self._tiles is not None and self._is_tiled:
            return self._tiles.approx_matvec(rows, cols, weights)
        return self._expand(rows, cols, weights), None

    def _expand(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        """As a prediction is made, which serves every kernel and any guests."""
        is_all = np.array_equal(rows, np.arange(len(self._diag)))
        own = self._own if is_all else self._own.take(rows)
        guests = self._guests.take(cols)
        if type(self._kernel) is Linear:
            return np.asarray(own.matrix @ (guests.matrix.T @ weights))
        expansion = build_expansion(self._kernel, guests, sparse.csr_array(weights[:, None]))
        return require_finite(expansion(own)[:, 0])

    def _write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        guests = self._guests.take(cols)

        def write(part: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                tile = self._kernel._block(guests, self._own.take(rows[part]))
            store[slots, part] = require_finite(tile)

        run_in_slices(write, len(rows), TILE)


class _Tiles(FusedGram):
    """The fused tiles, with guests for their columns."""

    def __init__(self, kernel: Any, own: Vectors, layout: TileLayout) -> None:
        super().__init__(kernel, own, layout)
        self._kernel = kernel
        self._reach = self._own_reach = float(layout.reach.max())

    def receive(self, guests: Vectors) -> bool:
        """Return whether the tiles and their error bounds hold for these guests."""
        layout = self._layout
        self._guests, self._guest_diag = guests, self._kernel._diag(guests)
        self._laid_out: dict[type, Any] = {}
        if layout.is_whole:  # Off the lattice, the own rows would be laid out in another form.
            return self._sides(np.float32)[0] is layout.rows(np.float32)
        reach = layout.recipe.factor * guests.shifted(layout.centre).squared_norms.max()
        is_near = reach <= _REACH * self._own_reach
        if not (is_near and self._guest_diag.max() <= _DIAGONAL * self._diag.max()):
            return False
        if reach > self._reach:
            self._reach = reach
            vars(self).pop("_gaussian_error", None)
        return True

    def _sides(self, dtype: type) -> tuple[Any, Any]:
        if dtype not in self._laid_out:
            self._laid_out[dtype] = self._layout.pair_with(self._guests, dtype)[::-1]
        return self._laid_out[dtype]

    @property
    def _longest_reach(self) -> float:
        return self._reach

    def _column_diag(self, cols: Indices) -> Floats:
        return self._guest_diag[cols]


class _Columns:
    """Room for the most recently used guests' columns. Its size depends on no other worker."""

    def __init__(self, n: int, dtype: type, budget: int) -> None:
        self.store: Floats = np.empty((budget // (n * np.dtype(dtype).itemsize), n), dtype)
        self._slot_of: OrderedDict[int, int] = OrderedDict()

    def admit(self, names: Indices, may_evict: bool) -> tuple[Indices, Any]:
        """Each one's slot, or -1 if there is no room, and which slots have yet to be written."""
        slot_of, capacity = self._slot_of, len(self.store)
        slots = np.array([slot_of.get(name, -1) for name in names.tolist()], np.int64)
        for name in names[slots >= 0].tolist():
            slot_of.move_to_end(name)
        room = capacity - (np.count_nonzero(slots >= 0) if may_evict else len(slot_of))
        fresh = (slots < 0) & (np.cumsum(slots < 0) <= room)
        for place in np.flatnonzero(fresh):
            slot = len(slot_of) if len(slot_of) < capacity else slot_of.popitem(last=False)[1]
            slots[place] = slot_of[int(names[place])] = slot
        return slots, fresh
