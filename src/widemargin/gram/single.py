"""Prediction in float32, for the rows on which a bound on its rounding shows that it is safe."""

from functools import cached_property

import numpy as np
from scipy import sparse

from widemargin.gram import rounding
from widemargin.gram.fused import expand
from widemargin.gram.layouts import TRANSFORM_COST, is_integer
from widemargin.gram.panels import COLUMNS
from widemargin.gram.tiles import EXP2, TANH
from widemargin.gram.vector import VectorExpansion
from widemargin.kernels.vector import VectorKernel
from widemargin.runtime.arrays import Floats, Mask, Matrix
from widemargin.runtime.simd import EXP2_SINGLE_ERROR
from widemargin.samples.vectors import Vectors

_TOLERANCE = 0.01  # For the bound, as a share of the range of a decision function.
_TRIAL_ROWS = 64
_FEWEST_ROWS = 4096  # Until so many have been predicted, a trial would cost a noticeable share.
# In multiply-adds: adding a weighted value, moving a sum to float64, and checking one's bound.
_WEIGHT_COST, _MOVE_COST, _OUTPUT_COST = 3, 40, 400
_WORTH_IT = 0.65  # Of float64's work, so that float32 is not the slower even if these are off.
_OUTPUTS_A_TILE = 4  # Moving a tile's sums to float64 costs little if there are only so many.


def _trial_of(vectors: Vectors) -> Vectors:
    return vectors.take(slice(None, None, -(-len(vectors) // _TRIAL_ROWS)))


class SingleExpansion(VectorExpansion):
    """``kernel(X, support) @ weights`` in float32, where a bound on the error allows it.

    A row is computed again in float64 if its bound could change the sign of one of its values, or
    is not small beside that decision function's range on a sample of the support vectors.
    """

    def __init__(
        self, kernel: VectorKernel, support: Vectors, weights: Matrix, intercepts: Floats
    ) -> None:
        super().__init__(kernel, support, weights)
        self._intercepts = intercepts
        self._span = COLUMNS * -(-weights.shape[1] // _OUTPUTS_A_TILE)
        self._rows_seen = 0
        self._is_faster: bool | None = None

    def _fused(self, samples: Vectors) -> Floats:
        self._rows_seen += len(samples)
        if self._is_faster is None and self._rows_seen >= _FEWEST_ROWS:
            self._is_faster = self._gains_on(_trial_of(samples))
        if not self._is_faster:
            return super()._fused(samples)
        sums, is_safe = self._checked(samples)
        if len(uncertain := np.flatnonzero(~is_safe)):
            sums[uncertain] = super()._fused(samples.take(uncertain))
        return sums

    def _checked(self, samples: Vectors) -> tuple[Floats, Mask]:
        """The sums in float32, and which rows of them are accurate enough."""
        sums, bounds = self._bounded(samples)
        allowed = np.minimum(np.abs(sums + self._intercepts), self._largest_error)
        return sums, ((bounds < allowed) & np.isfinite(sums)).all(axis=1)

    def _gains_on(self, trial: Vectors) -> bool:
        if (cost := self._relative_cost()) >= _WORTH_IT or not self._prepare_bounds():
            return False
        on_support = super()._fused(_trial_of(self._support))
        self._largest_error = _TOLERANCE * np.ptp(on_support, axis=0)
        return bool(cost + np.mean(~self._checked(trial)[1]) < _WORTH_IT)

    def _prepare_bounds(self) -> bool:
        """Set up the bounds. Return whether they hold."""
        support, sizes, transform = self._support, abs(self._weights), self._layout.params.transform
        self._totals = sizes.sum(axis=0)
        largest = 1.0 if transform in (EXP2, TANH) else self._lengths(support).max() ** 2
        if not (rounding.suits_float32(self._layout, largest) and rounding.in_range(*self._totals)):
            return False
        terms = np.minimum(np.bincount(sizes.indices, minlength=sizes.shape[1]), self._span)
        self._sum_error = rounding.sum_error(terms)
        if transform == EXP2:  # Its bound needs the sum of the terms' sizes.
            if not self._layout.is_quantized:
                factors = self._error.of_columns(self._layout.scaled_norms)
                sizes = sparse.diags_array(factors) @ sizes
            self._columns = sparse.hstack([self._weights, sizes], format="csr")
        else:
            self._columns, self._weighted_lengths = self._weights, sizes.T @ self._lengths(support)
        return True

    @cached_property
    def _error(self) -> rounding.GaussianError:
        layout = self._layout
        return rounding.GaussianError.near(rounding.argument_error(layout), layout.scaled_norms)

    def _relative_cost(self) -> float:
        """The work of a row in float32, bounds included, over its work in float64."""
        layout, (vectors, outputs) = self._layout, self._weights.shape
        dots, sums = layout.terms * vectors, 2 if layout.params.transform == EXP2 else 1
        single = dots + TRANSFORM_COST * vectors + _WEIGHT_COST * sums * self._weights.nnz
        single += sums * outputs * (_OUTPUT_COST + _MOVE_COST * vectors / self._span)
        double = 2 * (TRANSFORM_COST * 1.3 * vectors + _WEIGHT_COST * self._weights.nnz)
        return float(single / (double + (1 if layout.is_quantized else 2) * dots))

    def _bounded(self, samples: Vectors) -> tuple[Floats, Floats]:
        """The sums in float32, and a bound on the error of each."""
        layout, transform = self._layout, self._layout.params.transform
        left, right = layout.pair_with(samples, np.float32)
        rows, cols = np.arange(len(samples)), np.arange(len(self._support))
        sums = expand(layout, left, rows, right, cols, self._columns, np.float32, self._span)
        if transform == EXP2:
            sums, mass = np.hsplit(sums, 2)
            relative = np.full(len(samples), rounding.quantized_gaussian_error())
            if not is_integer(left):
                norms, largest = -2.0 * left.offsets.astype(np.float64), layout.scaled_norms.max()
                relative = self._error.of_rows(norms, largest)
                if layout.is_quantized:  # Its mass has no factor for each column.
                    relative *= self._error.of_columns(largest)
            # The mass is as wrong as the values are.
            relative = np.where(relative < 0.5, 1.01 * relative / (1 - relative), np.nan)
            bounds = (relative[:, None] + 1.01 * self._sum_error) * mass
            return sums, bounds + rounding.FAR_ERROR * self._totals
        sizes = np.outer(self._lengths(samples), self._weighted_lengths)
        if transform != TANH:
            return sums, (rounding.power_error(layout) + self._sum_error) * sizes
        # The transform's slope is under a half, and its values are under 1.
        own = EXP2_SINGLE_ERROR + 6 * rounding.UNIT + self._sum_error
        return sums, rounding.argument_error(layout) * sizes / 2 + own * self._totals

    def _lengths(self, vectors: Vectors) -> Floats:
        """The product of two bounds a polynomial's value, or a sigmoid's argument."""
        params = self._layout.params
        squares = params.factor * vectors.squared_norms + abs(params.constant)
        return squares ** ((1 if params.transform == TANH else params.transform) / 2)
