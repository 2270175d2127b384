"""Vector kernels computed in registers, summed before they ever reach memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram import rounding, tiles
from widemargin.gram.base import BaseGram, require_finite
from widemargin.gram.cached import KernelCache
from widemargin.gram.compiled import ErrorTerms, Tiles, compile_gram
from widemargin.gram.layouts import TRANSFORM_COST, TileLayout
from widemargin.gram.panels import COLUMNS
from widemargin.gram.rounded import rounded_rows
from widemargin.gram.squares import FEWEST_TERMS, mirror
from widemargin.gram.tiles import EXP2, TANH
from widemargin.kernels.vector import VectorKernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.memory import working_array
from widemargin.runtime.threads import permitted_cores, run_in_slices, serial_blas
from widemargin.samples.rows import add_rows, dot_rows, dots_by_slices
from widemargin.samples.vectors import WIDE, Vectors
from widemargin.solvers.protocol import CompiledGram, Estimate

SUM_ERROR = float(rounding.sum_error(COLUMNS))
_FEW_ROWS = 3000  # Up to here, cached columns are still in the processor's own cache when read.
_FEWEST_TO_CACHE = 24  # In a dot product. With fewer, even that cache is no faster than computing.
_BAND = 256  # Rows of a symmetric block that are computed at a time.
_NO_MIRROR = np.empty(0), np.empty((0, 0))


class FusedGram(BaseGram):
    _has_wide_blocks = True  # Whether BLAS can compute a block of very wide rows.

    def __init__(
        self,
        kernel: VectorKernel,
        vectors: Vectors,
        layout: TileLayout,
        is_rounded: bool = False,
        budget: int = 0,
    ) -> None:
        """If ``is_rounded``, the approximate methods use rows that are rounded to 16 bits."""
        self._vectors, self._layout, self.budget = vectors, layout, budget
        self._is_rounded = is_rounded
        self._laid_out: dict[type, Any] = {}
        self._transform = layout.params.transform
        with np.errstate(over="ignore", invalid="ignore"):
            self._diag = self._column_diag = require_finite(kernel._diag(vectors))

    def originals(self) -> Indices | None:
        return self._vectors.originals

    @property
    def terms(self) -> float:
        """The cost of an approximate dot product, in a dense row's multiply-adds."""
        return self._layout.terms / (2 if self._is_rounded else 1)

    @cached_property
    def _rounded(self) -> tuple[Any, float]:
        return rounded_rows(self._layout)

    def _sides(self, dtype: type) -> tiles.Sides:
        if dtype not in self._laid_out:
            self._laid_out[dtype] = *self._lay_out(dtype), self._transform
        return self._laid_out[dtype]

    def _lay_out(self, dtype: type) -> tuple[Any, Any]:
        """What the rows and the columns index. They differ on a cluster's worker."""
        wants_rounded = self._is_rounded and dtype is np.float32
        rows = self._rounded[0] if wants_rounded else self._layout.rows(dtype)
        return rows, rows

    @cached_property
    def _column_norms(self) -> Floats:
        return self._layout.scaled_norms

    @cached_property
    def column_type(self) -> type:
        bounded = self._transform != TANH and self._layout.params.constant >= 0
        is_single = bounded and rounding.suits_float32(self._layout, self._diag.max())
        return np.float32 if is_single else np.float64

    def block(self, rows: Indices, cols: Indices) -> Floats:
        layout = self._layout
        is_wide = self._has_wide_blocks and self._vectors.width >= WIDE
        if is_wide and not (layout.is_sparse or layout.is_quantized):
            return self._wide_block(rows, cols)
        block = np.empty((len(rows), len(cols)))
        self.write_columns(cols, rows, block, np.arange(len(rows)))
        return block

    def _wide_block(self, rows: Indices, cols: Indices) -> Floats:
        """By BLAS, since a panel of such rows outgrows the processor's caches."""
        params, vectors = self._layout.params, self._layout.centred
        with serial_blas:
            arguments = dots_by_slices(vectors.matrix, vectors.matrix, rows, cols)
        offsets = self._layout.offsets
        return params.apply_kernel(params.factor * arguments + offsets[rows, None] + offsets[cols])

    def approx_block(self, index: Indices) -> Floats:
        n, everyone = len(index), np.arange(len(index))
        block: Floats = working_array((n, n), self.column_type)
        band = _BAND if self.terms >= FEWEST_TERMS and block.dtype == np.float32 else max(1, n)
        for top in range(0, n, band):
            end = min(n, top + band)
            self.write_columns(index[:end], index[top:end], block, everyone[top:end])
            if top:
                mirror(block, top, end, 0, top)
        return block

    def write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        sides = self._sides(store.dtype.type)

        def fill(part: slice, span: slice) -> None:
            tiles.fill(sides, (rows, cols[span], store, slots[span]), part.start, part.stop)

        self._layout.run_tasks(fill, len(rows), len(cols))

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if weights.ndim > 1:
            data = self._layout.rows(np.float64)
            return expand(
                self._layout, data, rows, data, cols, sparse.csr_array(weights), np.float64
            )
        sides, product = self._sides(np.float64), np.zeros(len(rows))
        weights = np.ascontiguousarray(weights, np.float64)

        def add(part: slice, span: slice) -> None:
            job = rows, cols[span], weights[span], product, *_NO_MIRROR
            tiles.multiply(sides, job, part.start, part.stop)

        self._layout.run_tasks(add, len(rows), len(cols))
        return product

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        size = np.abs(weights).max(initial=0.0)
        if self.column_type is np.float64 or not rounding.in_range(size):
            return self.matvec(rows, cols, weights), None
        sides, single = self._sides(np.float32), weights.astype(np.float32)
        sizes = (np.abs(weights) * self.error_factors(cols)).astype(np.float32)
        product, mass = np.zeros((2, len(rows)))

        def add(part: slice, span: slice) -> None:
            job = rows, cols[span], single[span], sizes[span], product, mass
            tiles.estimate(sides, job, part.start, part.stop)

        self._layout.run_tasks(add, len(rows), len(cols))
        return product, self.error_bound(rows, cols, weights, mass)

    def error_factors(self, cols: Indices) -> Floats:
        return self._error_terms.per_column[cols]

    def error_bound(self, rows: Indices, cols: Indices, weights: Floats, mass: Floats) -> Floats:
        per_mass, _, per_size, sizes, _ = self._error_terms
        total = np.abs(weights).sum() if self._transform == EXP2 else sizes[cols] @ np.abs(weights)
        return per_mass[rows] * mass + per_size[rows] * total

    @cached_property
    def _error_terms(self) -> ErrorTerms:
        layout, n, per_column = self._layout, len(self), np.ones(len(self._column_diag))
        if self._transform != EXP2:
            # Cauchy-Schwarz bounds every value, and each of its factors' errors, by the diagonal.
            per_size = (rounding.power_error(layout) + SUM_ERROR) * np.sqrt(self._diag)
            return ErrorTerms(np.zeros(n), per_column, per_size, np.sqrt(self._column_diag), 0.0)
        if layout.is_quantized:
            error = np.full(n, rounding.quantized_gaussian_error())
        else:
            of_argument = (
                rounding.rounded_argument_error(layout, self._rounded[1])
                if self._is_rounded
                else rounding.argument_error(layout)
            )
            factors = rounding.GaussianError.near(of_argument, layout.scaled_norms)
            error = factors.of_rows(layout.scaled_norms, self._column_norms.max())
            per_column = factors.of_columns(self._column_norms)
        return ErrorTerms.of_values(error, SUM_ERROR, per_column, np.full(n, rounding.FAR_ERROR))

    def compiled(self, index: Indices, block: int) -> AbstractContextManager[CompiledGram | None]:
        is_worth_it = len(index) <= _FEW_ROWS and self.terms >= _FEWEST_TO_CACHE
        budget = self.budget // permitted_cores() if is_worth_it else 0
        cache = KernelCache(self, index, len(index), budget)
        return self.compiled_on(cache, np.arange(len(index)), block)

    @contextmanager
    def compiled_on(self, cache: KernelCache, keys: Indices, block: int) -> Iterator[Any]:
        if self.column_type is np.float64:
            yield None
            return
        space = self.pool.lend(keys, "blocks", 2 * block * block, np.float32)
        typical_error = self._rounded[1] / 8 if self._is_rounded else 2 * rounding.UNIT
        work = self.terms + TRANSFORM_COST, 2 * (self._layout.terms + 2 * TRANSFORM_COST)
        source = Tiles.of(self._sides(np.float32), self._sides(np.float64), *map(float, work))
        columns = cache.store, cache.slots, cache.index
        with cache.lock:
            yield compile_gram(source, self._error_terms, typical_error, columns, keys, space)


class FactoredGram(FusedGram):
    """The linear kernel: ``K @ w`` is ``X @ (X.T @ w)``, so no kernel value is needed for it."""

    def features(self) -> Matrix:
        return self._vectors.matrix

    def originals(self) -> None:
        """Its products are too cheap to repay a search for duplicate rows."""

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if weights.ndim > 1:
            return np.column_stack([self.matvec(rows, cols, column) for column in weights.T])
        storage = self._layout.storage
        direction, product = np.zeros(self._vectors.width), np.empty(len(rows))
        add_rows(storage, cols, np.ascontiguousarray(weights), direction)
        run_in_slices(
            lambda part: dot_rows(storage, rows[part], direction, product[part]),
            len(rows),
            self._layout.rows_a_task(len(rows), 1),
        )
        return product

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        return self.matvec(rows, cols, weights), None

    def compiled(self, index: Indices, block: int) -> AbstractContextManager[None]:
        return nullcontext()


def expand(
    layout: TileLayout,
    left: object,
    rows: Indices,
    right: object,
    cols: Indices,
    weights: sparse.csr_array,
    dtype: type,
    span: int = 2**62,
) -> Floats:
    """``K[rows][:, cols] @ weights`` for two sets of rows in tile layout, in ``dtype``.

    The sums move to float64 after each ``span`` of columns, which is a multiple of ``COLUMNS``.
    """
    out = np.zeros((len(rows), weights.shape[1]))
    csr = weights.indptr.astype(np.int64), weights.indices.astype(np.int64)
    terms = layout.params.transform, *csr, weights.data.astype(dtype), span
    run_in_slices(
        lambda part: tiles.expand(left, rows[part], right, cols, *terms, out[part]),
        len(rows),
        layout.rows_a_task(len(rows), len(cols)),
    )
    return out
