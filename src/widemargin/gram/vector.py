"""Chooses among the paths for kernels on vectors, and predicts with them."""

from functools import cached_property

import numpy as np

from widemargin.gram.cached import CachedGram
from widemargin.gram.featurewise import FeaturewiseGram, FeaturewiseLayout
from widemargin.gram.fused import FactoredGram, FusedGram, expand
from widemargin.gram.layouts import TileLayout, is_integer
from widemargin.gram.plain import TiledExpansion, TiledGram
from widemargin.gram.rounded import is_worth_rounding
from widemargin.gram.tiles import EXP2
from widemargin.kernels.featurewise import BY_NAME, FeaturewiseKernel
from widemargin.kernels.vector import RBF, Linear, Polynomial, Sigmoid, VectorKernel
from widemargin.runtime.arrays import Floats, Matrix, slices
from widemargin.runtime.simd import REGISTER_BYTES
from widemargin.samples.vectors import Vectors
from widemargin.solvers.protocol import Gram

DOT_KERNELS = (Linear, Polynomial, RBF, Sigmoid)  # The tiles find these from dot products.
FUSED_KERNELS = (*DOT_KERNELS, *BY_NAME.values())

# Up to this squared distance from the centre, in widths of the Gaussian, |x|^2 + |z|^2 - 2 x.z
# keeps ten digits. Further out the plain path takes over, which subtracts the rows themselves.
_LARGEST_SCALED_NORM = 1e6
# Multiply-adds in a dot product. With fewer, getting and reading memory is slower than recomputing.
_CACHE_FROM = 3.5 * REGISTER_BYTES
_FEW_ROWS, _LITTLE_WORK = 12, 2**17  # Not worth a panel; not worth loading compiled code.
_VALUES_A_BATCH = 2**23


def _layout_of(kernel: VectorKernel, vectors: Vectors) -> TileLayout:
    if isinstance(kernel, FeaturewiseKernel):
        return FeaturewiseLayout(kernel, vectors)
    return TileLayout(kernel, vectors)


def _is_accurate(layout: TileLayout) -> bool:
    if layout.params.transform != EXP2 or isinstance(layout, FeaturewiseLayout):
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(layout.scaled_norms.max(initial=0) < _LARGEST_SCALED_NORM)


def vector_gram(kernel: VectorKernel, vectors: Vectors, budget: int) -> Gram:
    layout = _layout_of(kernel, vectors)
    if type(kernel) is Linear:
        return FactoredGram(kernel, vectors, layout)
    if layout.is_sparse and not vectors.is_sparse:  # Every later pass then skips the zeros too.
        vectors = Vectors(vectors.csr())
        layout = _layout_of(kernel, vectors)
    if not (layout.is_quantized or _is_accurate(layout)):
        return CachedGram(TiledGram(kernel, Vectors.of(vectors.matrix)), budget)
    if isinstance(layout, FeaturewiseLayout):
        gram: FusedGram = FeaturewiseGram(kernel, vectors, layout, budget=budget)
    else:
        gram = FusedGram(kernel, vectors, layout, is_worth_rounding(layout), budget)
    return CachedGram(gram, budget) if gram.terms >= _CACHE_FROM else gram


class VectorExpansion:
    """``kernel(X, support) @ weights``."""

    def __init__(self, kernel: VectorKernel, support: Vectors, weights: Matrix) -> None:
        self._kernel, self._support, self._weights = kernel, support, weights
        self._layout = _layout_of(kernel, support)

    def __call__(self, samples: Vectors) -> Floats:
        entries = len(samples) * len(self._support)
        with np.errstate(over="ignore", invalid="ignore"):
            if len(samples) < _FEW_ROWS or entries < _LITTLE_WORK:
                return self._directly(samples)
            values = samples.matrix.size if self._layout.is_sparse else len(samples) * samples.width
            batch = max(1024, _VALUES_A_BATCH * len(samples) // max(1, values))
            parts = map(samples.take, slices(len(samples), batch))
            return np.concatenate([self._fused(part) for part in parts])

    @cached_property
    def _accurate(self) -> bool:
        return _is_accurate(self._layout)

    @cached_property
    def _plain(self) -> TiledExpansion:
        return TiledExpansion(self._kernel, self._support, self._weights)

    @cached_property
    def _direct_parts(self) -> tuple[Floats, Matrix]:
        return self._layout.offsets[:, None], self._weights.T

    def _directly(self, samples: Vectors) -> Floats:
        if isinstance(self._layout, FeaturewiseLayout):
            return self._plain(samples)
        layout, (offsets, weights) = self._layout, self._direct_parts
        if len(samples) * samples.width < _LITTLE_WORK:
            samples = Vectors(samples.dense())  # SciPy's sparse products are slow to start.
        centred = samples.shifted(layout.centre)
        arguments = layout.params.factor * layout.centred.dots(centred)
        arguments += offsets
        arguments += layout.params.offsets(centred.squared_norms)
        if not (self._accurate and np.isfinite(arguments).all()):
            return self._plain(samples)
        return (weights @ layout.params.apply_kernel(arguments)).T

    def _fused(self, samples: Vectors) -> Floats:
        layout = self._layout
        left, right = layout.pair_with(samples, np.float64)
        if not is_integer(left):
            # The tiles' exponential does not pass on an overflow, so none may reach it.
            limit = np.finfo(np.float64).max ** 0.25
            sizes = (np.abs(part).max(initial=0) for part in (left.values, right.values))
            if not (self._accurate and max(*sizes, left.factor) < limit):
                return self._plain(samples)
        rows, cols = np.arange(len(samples)), np.arange(len(self._support))
        return expand(layout, left, rows, right, cols, self._weights, np.float64)
