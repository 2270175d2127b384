"""Sums and rescalings of other Grams, so that a composed kernel keeps its parts' fast products."""

from collections.abc import Sequence

import numpy as np

from widemargin.gram.base import BaseGram
from widemargin.gram.plain import StoredGram
from widemargin.kernels.base import Kernel, Scaled, Sum
from widemargin.kernels.derived import Mapped, Normalized, OnColumns
from widemargin.kernels.strings import StringKernel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.protocol import Estimate, Gram


def has_table(kernel: Kernel) -> bool:
    """Whether some term of the kernel is a multiple of an inner product of k-mer counts."""
    if isinstance(kernel, Sum):
        return has_table(kernel.k1) or has_table(kernel.k2)
    if isinstance(kernel, Normalized | Scaled | OnColumns | Mapped):
        return has_table(kernel.kernel)
    return isinstance(kernel, StringKernel) and kernel._linear


class RescaledGram(BaseGram):
    """``scales[i] * K[i, j] * scales[j]``."""

    def __init__(self, inner: Gram, scales: Floats) -> None:
        self._inner, self._scales = inner, scales
        self._diag = inner.diag() * scales**2
        self.prefers_products = inner.prefers_products

    def _rescaled(self, block: Floats, rows: Indices, cols: Indices) -> Floats:
        block *= self._scales[rows, None]
        block *= self._scales[cols]
        return block

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._rescaled(self._inner.block(rows, cols), rows, cols)

    def approx_block(self, index: Indices) -> Floats:
        return self._rescaled(self._inner.approx_block(index), index, index)

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        product = self._inner.matvec(rows, cols, (weights.T * self._scales[cols]).T)
        return np.ascontiguousarray((product.T * self._scales[rows]).T)

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        product, error = self._inner.approx_matvec(rows, cols, weights * self._scales[cols])
        return product * self._scales[rows], None if error is None else error * self._scales[rows]

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return RescaledGram(self._inner.subset(index, share), self._scales[index])


def is_stored(gram: Gram) -> bool:
    """Whether all its values have been computed already."""
    return isinstance(gram._inner if isinstance(gram, RescaledGram) else gram, StoredGram)


class SumGram(BaseGram):
    def __init__(self, terms: Sequence[Gram]) -> None:
        self._terms = terms
        self._diag = np.sum([term.diag() for term in terms], axis=0)
        self.prefers_products = any(term.prefers_products for term in terms)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return _total([term.block(rows, cols) for term in self._terms])

    def approx_block(self, index: Indices) -> Floats:
        return _total([term.approx_block(index) for term in self._terms])

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        return _total([term.matvec(rows, cols, weights) for term in self._terms])

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        results = [term.approx_matvec(rows, cols, weights) for term in self._terms]
        errors = [error for _, error in results if error is not None]
        return _total([product for product, _ in results]), _total(errors) if errors else None

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return SumGram([term.subset(index, share) for term in self._terms])


def _total(arrays: list[Floats]) -> Floats:
    return sum(arrays[1:], arrays[0])
