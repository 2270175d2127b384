"""Vector kernels computed in registers, summed before they ever reach memory."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram import tiles
from widemargin.gram.base import BaseGram, require_finite
from widemargin.gram.layouts import Layout
from widemargin.gram.panels import COLUMNS
from widemargin.gram.row_sums import add_rows, dot_rows
from widemargin.gram.tiles import EXP2, TANH
from widemargin.kernels.vector import VectorKernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.simd import EXP2_SINGLE_ERROR
from widemargin.runtime.threads import run_in_slices, serial_blas
from widemargin.samples.rows import dots_by_slices
from widemargin.samples.vectors import Vectors

_UNIT = 2.0**-24  # The relative error of one float32 operation.
_SUM_ERROR = (COLUMNS + 2) * _UNIT  # Of one tile's sum, relative to its terms' sizes.
_SINGLE_RANGE = 1e12  # Squares and sums of such values are still far inside float32's range.
_GAUSSIAN_SINGLE_REACH = 1e5  # Beyond it, float32 loses a percent of a Gaussian's value.
_WIDE = 2**15  # Features. A panel of such rows outgrows the caches, and keeps Ctrl-C waiting.
_FAR = 40  # Gaussian values under 2**-40 get an absolute error bound, not a relative one.


class FusedGram(BaseGram):
    def __init__(self, kernel: VectorKernel, vectors: Vectors, layout: Layout) -> None:
        self._vectors, self._layout = vectors, layout
        self._curve = layout.recipe.curve
        with np.errstate(over="ignore", invalid="ignore"):
            self._diag = require_finite(kernel._diag(vectors))

    def diag(self) -> Floats:
        return self._diag

    def originals(self) -> Indices | None:
        return self._vectors.originals

    def _sides(self, dtype: type) -> tuple[Any, Any]:
        """What the rows and the columns index. They differ on a cluster's worker."""
        rows = self._layout.rows(dtype)
        return rows, rows

    @property
    def _longest_reach(self) -> float:
        """Among the columns."""
        return float(self._layout.reach.max())

    def _column_diag(self, cols: Indices) -> Floats:
        return self._diag[cols]

    @cached_property
    def column_type(self) -> type:
        layout = self._layout
        if layout.is_whole:
            return np.float32
        sizes = (layout.centred.squared_norms.max(), self._diag.max(), layout.recipe.factor)
        in_range = all(1 / _SINGLE_RANGE < size < _SINGLE_RANGE for size in sizes)
        resolved = self._curve != EXP2 or layout.reach.max() < _GAUSSIAN_SINGLE_REACH
        bounded = self._curve != TANH and layout.recipe.constant >= 0
        return np.float32 if in_range and resolved and bounded else np.float64

    def block(self, rows: Indices, cols: Indices) -> Floats:
        layout = self._layout
        if self._vectors.width >= _WIDE and not (layout.is_sparse or layout.is_whole):
            return self._wide_block(rows, cols)
        block = np.empty((len(rows), len(cols)))
        self.write_columns(cols, rows, block, np.arange(len(rows)))
        return block

    def _wide_block(self, rows: Indices, cols: Indices) -> Floats:
        recipe, vectors = self._layout.recipe, self._layout.centred
        with serial_blas:
            arguments = dots_by_slices(vectors.matrix, rows, None if rows is cols else cols)
        offsets = recipe.offsets(vectors)
        return recipe.bend(recipe.factor * arguments + offsets[rows, None] + offsets[cols])

    def rough_block(self, index: Indices) -> Floats:
        block: Floats = np.empty((len(index), len(index)), self.column_type)
        self.write_columns(index, index, block, np.arange(len(index)))
        return block

    def write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        left, right = self._sides(store.dtype.type)

        def fill(part: slice, span: slice) -> None:
            columns = cols[span], self._curve, store, slots[span]
            tiles.fill(left, rows[part], right, *columns, part.start)

        self._layout.run_tasks(fill, len(rows), len(cols))

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if weights.ndim == 1:
            return self._sum(rows, cols, np.require(weights, np.float64, ["C", "A", "W"]))[0]
        data = self._layout.rows(np.float64)
        return expand(self._layout, data, rows, data, cols, sparse.csr_array(weights), np.float64)

    def rough_matvec(
        self, rows: Indices, cols: Indices, weights: Floats
    ) -> tuple[Floats, Floats | None]:
        size = np.abs(weights).max(initial=0.0)
        if self.column_type is np.float64 or not 1 / _SINGLE_RANGE < size < _SINGLE_RANGE:
            return self.matvec(rows, cols, weights), None
        product, mass = self._sum(rows, cols, weights.astype(np.float32))
        return product, self.error_bound(rows, cols, weights, mass)

    def _sum(self, rows: Indices, cols: Indices, weights: Floats) -> tuple[Floats, Floats]:
        left, right = self._sides(weights.dtype.type)
        product, mass = np.zeros(len(rows)), np.zeros(len(rows))

        def add(part: slice, span: slice) -> None:
            columns = cols[span], self._curve, weights[span]
            tiles.estimate(left, rows[part], right, *columns, product[part], mass[part])

        self._layout.run_tasks(add, len(rows), len(cols))
        return product, mass

    def error_bound(self, rows: Indices, cols: Indices, weights: Floats, mass: Floats) -> Floats:
        sizes = np.abs(weights)
        if self._curve == EXP2:
            return self._gaussian_error[rows] * mass + 2.0 ** (1 - _FAR) * sizes.sum()
        # Cauchy-Schwarz bounds every value, and each of its factors' errors, by the diagonal.
        relative = 1.01 * self._curve * (self._argument_error + _UNIT) + _SUM_ERROR
        return relative * np.sqrt(self._diag[rows]) * (np.sqrt(self._column_diag(cols)) @ sizes)

    @cached_property
    def _argument_error(self) -> float:
        """Relative to the largest partial sum: one rounding for each term, and for the inputs."""
        rows = self._layout.rows(np.float32)
        return (4 + (rows.longest if self._layout.is_sparse else self._vectors.width)) * _UNIT

    @cached_property
    def _gaussian_error(self) -> Floats:
        """For each row, a bound on the relative error of its values above ``2**-_FAR``."""
        if self._layout.is_whole:  # The distance is exact. Converting and scaling it round thrice.
            exponent_error = np.full(len(self), 3 * _UNIT * _FAR)
        else:
            length = np.sqrt(self._layout.reach / 2)
            partner = np.minimum(length + math.sqrt(_FAR), math.sqrt(self._longest_reach / 2))
            exponent_error = self._argument_error * (length + partner) ** 2
        return 1.01 * (np.exp2(exponent_error) - 1 + EXP2_SINGLE_ERROR + _SUM_ERROR)


class FactoredGram(FusedGram):
    """The linear kernel: ``K @ w`` is ``X @ (X.T @ w)``, so no kernel value is needed for it."""

    def features(self) -> Matrix:
        return self._vectors.matrix

    def originals(self) -> None:
        """Its products cost too little to repay the search."""

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if weights.ndim > 1:
            return np.column_stack([self.matvec(rows, cols, column) for column in weights.T])
        data = self._layout.rows(np.float64)
        direction, product = np.zeros(self._vectors.width), np.empty(len(rows))
        add_rows(data, cols, np.ascontiguousarray(weights), direction)
        run_in_slices(
            lambda part: dot_rows(data, rows[part], direction, product[part]),
            len(rows),
            self._layout.rows_a_task(len(rows), 1),
        )
        return product

    def rough_matvec(
        self, rows: Indices, cols: Indices, weights: Floats
    ) -> tuple[Floats, Floats | None]:
        return self.matvec(rows, cols, weights), None


def expand(
    layout: Layout,
    left: object,
    rows: Indices,
    right: object,
    cols: Indices,
    weights: sparse.csr_array,
    dtype: type,
) -> Floats:
    """``K[rows][:, cols] @ weights`` between two laid-out sets, computed in ``dtype``."""
    out = np.empty((len(rows), weights.shape[1]))
    csr = weights.indptr.astype(np.int64), weights.indices.astype(np.int64)
    values = weights.data.astype(dtype)
    curve = layout.recipe.curve
    run_in_slices(
        lambda part: tiles.expand(left, rows[part], right, cols, curve, *csr, values, out[part]),
        len(rows),
        layout.rows_a_task(len(rows), len(cols)),
    )
    return out
