"""The fused tiles for the kernels of ``kernels/featurewise.py``: their layout and error bounds."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram import rounding
from widemargin.gram.compiled import ErrorTerms
from widemargin.gram.featurewise_panels import DenseTerms, SparseTerms
from widemargin.gram.fused import SUM_ERROR, FusedGram
from widemargin.gram.layouts import KernelParams, TileLayout, sparse_rows
from widemargin.gram.tiles import EXP2
from widemargin.kernels.featurewise import DistanceKernel, FeaturewiseKernel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.simd import EXP2_SINGLE_ERROR
from widemargin.samples.featurewise import (
    ABSOLUTE,
    CHI2,
    MINIMUM,
    PRODUCT,
    SQUARED,
    featurewise_sums,
)
from widemargin.samples.vectors import Vectors

# In multiply-adds: of one feature's term, and of the root or the division that follows the sum.
_TERM_COST = {ABSOLUTE: 3, SQUARED: 2, CHI2: 5, MINIMUM: 2, PRODUCT: 1}
_FINISH_COST = {SQUARED: 24, PRODUCT: 16}
_CANCELLED: dict[Any, float] = {np.float32: 1 / 64, np.float64: 1e-4}
_NEAR = 10  # Up to this exponent a value's bound is relative. The rest of it is absolute.
_LARGEST_ERROR = 0.01  # Of an exponent in float32.


class FeaturewiseLayout(TileLayout):
    """``params.factor`` times a distance is the negated exponent of 2."""

    def __init__(self, kernel: FeaturewiseKernel, vectors: Vectors) -> None:
        self.term = kernel._term
        super().__init__(kernel, vectors)

    @staticmethod
    def _params_of(kernel: Any) -> KernelParams:
        if isinstance(kernel, DistanceKernel):
            return KernelParams(EXP2, math.log2(math.e) * kernel._gamma)
        return KernelParams(1, 1.0)

    @cached_property
    def centre(self) -> Floats:
        is_free = self.term in (ABSOLUTE, SQUARED)  # A shift leaves these distances as they are.
        return self.vectors.centre() if is_free else np.zeros(self.vectors.width)

    def _integer_encoders(self) -> Iterator[Any]:
        return iter(())

    @cached_property
    def terms(self) -> float:
        cost, vectors = _TERM_COST[self.term], self.vectors
        count = vectors.nonzeros / max(1, len(vectors)) if self.is_sparse else vectors.width
        return (cost + 2 * self.is_sparse) * count + _FINISH_COST.get(self.term, 0.0)

    @cached_property
    def scaled_norms(self) -> Floats:
        """Each row's distance from the centre, times ``params.factor``."""
        offsets = self.rows(np.float32).offsets.astype(np.float64)
        return self.params.factor * (np.sqrt(offsets) if self.term == SQUARED else offsets)

    def rows(self, dtype: type) -> Any:
        return self.float_rows(dtype)

    def pair_with(self, others: Vectors, dtype: type) -> tuple[Any, Any]:
        others = Vectors(others.csr() if self.is_sparse else others.dense())
        if not self.is_sparse or self._features is None:
            return self._in_floats(others, dtype), self.rows(dtype)
        # A feature that only the others have still counts in a distance.
        used = np.union1d(self._features, others.shifted(self.centre).matrix.indices)
        return self._in_floats(others, dtype, used), self._in_floats(self.vectors, dtype, used)

    def _in_floats(self, vectors: Vectors, dtype: type, features: Indices | None = None) -> Any:
        # Dense float64 rows stay as they are, since their differences need no centre.
        if self.is_sparse or dtype is np.float32:
            vectors = vectors.shifted(self.centre)
        unit = -self.params.factor if self.params.transform == EXP2 else 1.0
        constants = self.term, unit, float(np.finfo(dtype).tiny)
        offsets: Floats = self._offsets(vectors).astype(dtype)
        if not self.is_sparse:
            values: Floats = np.ascontiguousarray(vectors.matrix, dtype)
            return DenseTerms(values, offsets, 1.0, np.empty(0), *constants)
        matrix, features = vectors.csr(), self._features if features is None else features
        if features is not None:
            parts = matrix.data, features.searchsorted(matrix.indices), matrix.indptr
            matrix = sparse.csr_array(parts, shape=(len(vectors), max(1, len(features))))
        return SparseTerms(*sparse_rows(matrix, offsets, 1.0), *constants, _CANCELLED[dtype])

    def _offsets(self, vectors: Vectors) -> Floats:
        if self.term in (SQUARED, PRODUCT):
            return vectors.squared_norms
        if vectors.is_sparse:
            return np.asarray(abs(vectors.matrix).sum(axis=1)).ravel()
        return featurewise_sums(ABSOLUTE, vectors, Vectors(np.zeros((1, vectors.width))))[:, 0]


class FeaturewiseGram(FusedGram):
    _layout: FeaturewiseLayout
    _has_wide_blocks = False

    @cached_property
    def column_type(self) -> type:
        layout = self._layout
        squares = layout.squared_norms
        # Tanimoto's kernel ignores the scale, so even its shortest row must be in range.
        shortest = squares[squares > 0].min(initial=1.0) if layout.term == PRODUCT else 1.0
        is_single = rounding.in_range(squares.max(), shortest, layout.params.factor)
        if is_single and self._transform == EXP2:
            of_norm, of_exponent = self._exponent_error
            is_single = of_norm * layout.scaled_norms.max() + of_exponent * _NEAR < _LARGEST_ERROR
        return np.float32 if is_single else np.float64

    @cached_property
    def _exponent_error(self) -> tuple[float, float]:
        """``a`` and ``b``: in float32, an exponent ``t`` is off by at most ``a * s + b * t``.

        ``s`` is the row's scaled norm. Rounding two rows moves their distance by at most three
        roundings of each one's norm, and the other row's norm is at most ``3 * s + t``. A dense sum
        adds a rounding of ``t`` for each term. A sparse one adds four of both rows' offsets for
        each, and a square root magnifies those by at most ``1 / sqrt(cancelled)``.
        """
        layout, of_sum = self._layout, rounding.argument_error(self._layout) + 4 * rounding.UNIT
        of_norms = 3 * rounding.UNIT
        if layout.is_sparse:
            of_norms += 4 * of_sum / math.sqrt(_CANCELLED[np.float32] ** (layout.term == SQUARED))
        return 4 * of_norms, of_norms + of_sum

    @cached_property
    def _error_terms(self) -> ErrorTerms:
        layout, ones = self._layout, np.ones(len(self))
        if self._transform == EXP2:
            of_norm, of_exponent = self._exponent_error
            exponent_error = of_norm * layout.scaled_norms + of_exponent * _NEAR
            error = np.exp2(exponent_error) - 1 + EXP2_SINGLE_ERROR
            # (t - _NEAR) * 2**-t is at most 0.54 * 2**-_NEAR.
            absolute = of_exponent * 2.0**-_NEAR + rounding.FAR_ERROR
        else:  # No term is negative, so nothing cancels. Tanimoto's sum is used twice.
            error = ones * (2 * rounding.argument_error(layout) + 8 * rounding.UNIT)
            absolute = rounding.FAR_ERROR * self._diag.max()
        return ErrorTerms.of_values(error, SUM_ERROR, ones, absolute * ones)
