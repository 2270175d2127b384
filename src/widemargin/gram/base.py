"""What the ways of serving a kernel matrix have in common."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.runtime.memory import ArrayPool
from widemargin.runtime.threads import run_in_slices, serial_blas
from widemargin.solvers.protocol import CompiledGram, Estimate, Gram

if TYPE_CHECKING:
    from widemargin.gram.cached import KernelCache

TILE = 512  # Rows and columns of one tile: 2 MB, which stays in the processor's cache.


class BaseGram(ABC):
    """A ``Gram`` from ``_diag`` and ``block`` alone. Subclasses replace what they do faster."""

    prefers_products = False
    _diag: Floats  # Computed once, when the matrix is set up.

    def diag(self) -> Floats:
        return self._diag

    @abstractmethod
    def block(self, rows: Indices, cols: Indices) -> Floats: ...

    def __len__(self) -> int:
        return len(self.diag())

    def features(self) -> Matrix | None:
        return None

    def originals(self) -> Indices | None:
        return None

    def stored(self) -> tuple[Floats, Indices] | None:
        return None

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        product = np.zeros((len(rows), *weights.shape[1:]))

        def add_tiles(part: slice) -> None:
            def tile_product(span: slice) -> Floats:
                return self.block(rows[part], cols[span]) @ weights[span]

            product[part] = sum(run_in_slices(tile_product, len(cols), TILE))

        with serial_blas:
            run_in_slices(add_tiles, len(rows), max(TILE, TILE * TILE // max(1, len(cols))))
        return product

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return SubsetGram(self, index)

    def approx_block(self, index: Indices) -> Floats:
        return self.block(index, index)

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        return self.matvec(rows, cols, weights), None

    def compiled(self, index: Indices, block: int) -> AbstractContextManager[CompiledGram | None]:
        return nullcontext()

    # The rest is what ``KernelCache`` asks of its source.

    @property
    def column_type(self) -> type:
        """The precision of the approximate methods, and of cached columns."""
        return np.float64

    @cached_property
    def pool(self) -> ArrayPool:
        """The memory that this matrix's problems pass on to one another."""
        return ArrayPool()

    def compiled_on(
        self, cache: "KernelCache", keys: Indices, block: int
    ) -> AbstractContextManager[CompiledGram | None]:
        """``compiled``, for those of a cache's rows, and using its columns."""
        return nullcontext()

    def write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        """``store[slots[j], i] = K[rows[i], cols[j]]``."""

        def write(part: slice) -> None:
            for span in slices(len(cols), TILE):
                store[slots[span], part] = self.block(cols[span], rows[part])

        run_in_slices(write, len(rows), TILE)

    def error_factors(self, cols: Indices) -> Floats:
        """How much each column counts in the ``mass`` of ``error_bound``."""
        return np.ones(len(cols))

    def error_bound(self, rows: Indices, cols: Indices, weights: Floats, mass: Floats) -> Floats:
        """For float32 columns: bound ``K @ weights``'s error.

        ``mass`` is ``|K| @ (error_factors * |weights|)``.
        """
        return np.zeros(len(rows))


class SubsetGram(BaseGram):
    """Some rows of another ``Gram``, which does the work and holds the data."""

    def __init__(self, source: Gram, index: Indices) -> None:
        self._source, self._index = source, index
        self._diag = source.diag()[index]
        self.prefers_products = source.prefers_products

    def features(self) -> Matrix | None:
        features = self._source.features()
        return None if features is None else features[self._index]

    def originals(self) -> Indices | None:
        originals = self._source.originals()
        return None if originals is None else originals[self._index]

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._source.block(self._index[rows], self._index[cols])

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        return self._source.matvec(self._index[rows], self._index[cols], weights)

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return SubsetGram(self._source, self._index[index])

    def approx_block(self, index: Indices) -> Floats:
        return self._source.approx_block(self._index[index])

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        return self._source.approx_matvec(self._index[rows], self._index[cols], weights)

    def compiled(self, index: Indices, block: int) -> AbstractContextManager[CompiledGram | None]:
        return self._source.compiled(self._index[index], block)


def require_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError(
            "The kernel gave a value that is NaN or too large for float64. Scale the features, "
            "or lower gamma or the degree."
        )
    return values
