"""Vector kernels computed in registers, summed before they ever reach memory."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram import rounding, tiles
from widemargin.gram.base import BaseGram, require_finite
from widemargin.gram.layouts import TileLayout
from widemargin.gram.panels import COLUMNS
from widemargin.gram.tiles import EXP2, TANH
from widemargin.kernels.vector import VectorKernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import run_in_slices, serial_blas
from widemargin.samples.rows import add_rows, dot_rows, dots_by_slices
from widemargin.samples.vectors import WIDE, Vectors
from widemargin.solvers.protocol import Estimate

_SUM_ERROR = rounding.sum_error(COLUMNS)


class FusedGram(BaseGram):
    def __init__(self, kernel: VectorKernel, vectors: Vectors, layout: TileLayout) -> None:
        self._vectors, self._layout = vectors, layout
        self._transform = layout.params.transform
        with np.errstate(over="ignore", invalid="ignore"):
            self._diag = self._column_diag = require_finite(kernel._diag(vectors))

    def originals(self) -> Indices | None:
        return self._vectors.originals

    def _sides(self, dtype: type) -> tuple[Any, Any]:
        """What the rows and the columns index. They differ on a cluster's worker."""
        rows = self._layout.rows(dtype)
        return rows, rows

    @cached_property
    def _largest_norm(self) -> float:
        """Among the columns."""
        return float(self._layout.scaled_norms.max())

    @cached_property
    def column_type(self) -> type:
        bounded = self._transform != TANH and self._layout.params.constant >= 0
        is_single = bounded and rounding.suits_float32(self._layout, self._diag.max())
        return np.float32 if is_single else np.float64

    def block(self, rows: Indices, cols: Indices) -> Floats:
        layout = self._layout
        if self._vectors.width >= WIDE and not (layout.is_sparse or layout.is_quantized):
            return self._wide_block(rows, cols)
        block = np.empty((len(rows), len(cols)))
        self.write_columns(cols, rows, block, np.arange(len(rows)))
        return block

    def _wide_block(self, rows: Indices, cols: Indices) -> Floats:
        """By BLAS, since a panel of such rows outgrows the processor's caches."""
        params, vectors = self._layout.params, self._layout.centred
        with serial_blas:
            arguments = dots_by_slices(vectors.matrix, vectors.matrix, rows, cols)
        offsets = params.offsets(vectors)
        return params.apply_kernel(params.factor * arguments + offsets[rows, None] + offsets[cols])

    def approx_block(self, index: Indices) -> Floats:
        block: Floats = np.empty((len(index), len(index)), self.column_type)
        self.write_columns(index, index, block, np.arange(len(index)))
        return block

    def write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        left, right = self._sides(store.dtype.type)

        def fill(part: slice, span: slice) -> None:
            columns = cols[span], self._transform, store, slots[span]
            tiles.fill(left, rows[part], right, *columns, part.start)

        self._layout.run_tasks(fill, len(rows), len(cols))

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if weights.ndim == 1:
            return self._sum(rows, cols, np.require(weights, np.float64, ["C", "A", "W"]))[0]
        data = self._layout.rows(np.float64)
        return expand(self._layout, data, rows, data, cols, sparse.csr_array(weights), np.float64)

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        size = np.abs(weights).max(initial=0.0)
        if self.column_type is np.float64 or not rounding.in_range(size):
            return self.matvec(rows, cols, weights), None
        product, mass = self._sum(rows, cols, weights.astype(np.float32))
        return product, self.error_bound(rows, cols, weights, mass)

    def _sum(self, rows: Indices, cols: Indices, weights: Floats) -> tuple[Floats, Floats]:
        left, right = self._sides(weights.dtype.type)
        product, mass = np.zeros(len(rows)), np.zeros(len(rows))

        def add(part: slice, span: slice) -> None:
            columns = cols[span], self._transform, weights[span]
            tiles.estimate(left, rows[part], right, *columns, product[part], mass[part])

        self._layout.run_tasks(add, len(rows), len(cols))
        return product, mass

    def error_bound(self, rows: Indices, cols: Indices, weights: Floats, mass: Floats) -> Floats:
        sizes = np.abs(weights)
        if self._transform == EXP2:
            return self._gaussian_error[rows] * mass + rounding.FAR_ERROR * sizes.sum()
        # Cauchy-Schwarz bounds every value, and each of its factors' errors, by the diagonal.
        relative = rounding.power_error(self._layout) + _SUM_ERROR
        return relative * np.sqrt(self._diag[rows]) * (np.sqrt(self._column_diag[cols]) @ sizes)

    @cached_property
    def _gaussian_error(self) -> Floats:
        """For each row, a bound on the relative error of its terms that are not far."""
        layout = self._layout
        if layout.is_quantized:
            error = np.full(len(self), rounding.quantized_gaussian_error())
        else:
            error = rounding.gaussian_error(layout, layout.scaled_norms, self._largest_norm)
        return 1.01 * (error + _SUM_ERROR)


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
