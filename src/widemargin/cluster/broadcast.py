"""The kernel between a worker's own rows and the broadcast rows, whose coefficients have moved."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram.base import BaseGram, require_finite
from widemargin.gram.build import build_expansion, build_gram
from widemargin.gram.cached import CachedGram, KernelCache
from widemargin.gram.composed import has_table
from widemargin.gram.fused import FusedGram
from widemargin.gram.layouts import TileLayout
from widemargin.gram.vector import DOT_KERNELS
from widemargin.kernels import Linear
from widemargin.runtime.arrays import Floats, Indices
from widemargin.samples.vectors import Vectors
from widemargin.solvers.protocol import Estimate

# The tiles' precision was chosen for the worker's own rows. It holds for others whose squared
# lengths, in the input and in feature space, are at most these multiples of the longest there.
_MOST_GROWTH, _DIAGONAL = 4.0, 1e4


class BroadcastGram:
    """A ``Gram``'s products, where ``rows`` index ``own`` and ``cols`` the latest broadcast."""

    def __init__(self, kernel: Any, own: Any, n_rows: int, budget: int) -> None:
        """``n_rows`` counts the problem's rows on all workers."""
        self._general = _AnyKernelGram(kernel, own)
        self._preferred: _AnyKernelGram | _Tiles = self._general
        self._cache: KernelCache | None = None
        if type(kernel) is Linear or has_table(kernel):
            return
        # The worker follows the choices that one machine would make for these rows.
        square = build_gram(kernel, own, 0)
        source = square._source if isinstance(square, CachedGram) else square
        if type(kernel) in DOT_KERNELS and isinstance(source, FusedGram):
            self._preferred = _Tiles(kernel, own, source._layout)
        if source is not square:
            self._cache = KernelCache(self._preferred, np.arange(len(own)), n_rows, budget)

    def diag(self) -> Floats:
        return self._general.diag()

    def receive(self, broadcast: Any, keys: Indices) -> None:
        """``keys`` are the broadcast rows' places among all rows, by which the cache knows them."""
        self._general.receive(broadcast)
        self._source = self._preferred if self._preferred.receive(broadcast) else self._general
        self._keys = keys

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if self._preferred is self._general:  # Its cached columns are float64.
            return self.approx_matvec(rows, cols, weights)[0]
        return self._source.matvec(rows, cols, weights)

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        if self._cache is None or self._source is not self._preferred:
            return self._source.approx_matvec(rows, cols, weights)
        return self._cache.cached_matvec(rows, cols, self._keys[cols], weights)


class _AnyKernelGram(BaseGram):
    """Computes as a prediction does, which serves every kernel and any broadcast rows."""

    def __init__(self, kernel: Any, own: Any) -> None:
        self._kernel, self._own, self._diag = kernel, own, kernel._diag(own)

    def receive(self, broadcast: Any) -> bool:
        self._broadcast = broadcast
        return True

    def block(self, rows: Indices, cols: Indices) -> Floats:
        """Here ``rows`` index the broadcast, since ``write_columns`` asks for the transpose."""
        with np.errstate(over="ignore", invalid="ignore"):
            tile = self._kernel._block(self._broadcast.take(rows), self._own.take(cols))
        return require_finite(tile)

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        is_all = np.array_equal(rows, np.arange(len(self._diag)))
        own = self._own if is_all else self._own.take(rows)
        broadcast = self._broadcast.take(cols)
        if type(self._kernel) is Linear:
            return np.asarray(own.matrix @ (broadcast.matrix.T @ weights))
        expansion = build_expansion(self._kernel, broadcast, sparse.csr_array(weights[:, None]))
        return require_finite(expansion(own)[:, 0])


class _Tiles(FusedGram):
    """The fused tiles, with the broadcast rows for their columns."""

    def __init__(self, kernel: Any, own: Vectors, layout: TileLayout) -> None:
        super().__init__(kernel, own, layout)
        self._kernel = kernel
        self._own_norm = self._column_norms.max()

    def receive(self, broadcast: Vectors) -> bool:
        """Return whether the tiles and their error bounds hold for these rows."""
        layout = self._layout
        self._broadcast, self._column_diag = broadcast, self._kernel._diag(broadcast)
        self._laid_out = {}
        vars(self).pop("_error_terms", None)
        if layout.is_quantized:  # If these are not quantised, own rows need another layout.
            return self._sides(np.float32)[0] is layout.rows(np.float32)
        self._column_norms = layout.params.factor * broadcast.shifted(layout.centre).squared_norms
        is_near = self._column_norms.max() <= _MOST_GROWTH * self._own_norm
        return bool(is_near and self._column_diag.max() <= _DIAGONAL * self._diag.max())

    def _lay_out(self, dtype: type) -> tuple[Any, Any]:
        return self._layout.pair_with(self._broadcast, dtype)[::-1]
