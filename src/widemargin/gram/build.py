"""Chooses how to serve each kernel, for training and for prediction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.gram.base import BaseGram
from widemargin.gram.cached import CachedGram
from widemargin.gram.composed import RescaledGram, SumGram, has_table
from widemargin.gram.plain import TiledExpansion, TiledGram
from widemargin.gram.squares import symmetric_matrix
from widemargin.gram.strings import string_gram
from widemargin.gram.triangle import TriangleGram
from widemargin.gram.vector import FUSED_KERNELS, VectorExpansion, vector_gram
from widemargin.kernels.base import Scaled, Sum
from widemargin.kernels.derived import Normalized
from widemargin.kernels.strings import StringKernel
from widemargin.kernels.vector import RBF
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.samples.vectors import WIDE, Vectors
from widemargin.solvers.protocol import Gram

# Encoded samples in, one row of ``kernel(samples, support) @ weights`` for each out.
Expansion = Callable[[Any], Floats]

_BAND = 256


class CentredKernel(NamedTuple):
    """A kernel, and the point that a linear one is measured from."""

    kernel: Any
    centre: Floats | None

    def encode(self, rows: Matrix) -> Any:
        samples = self.kernel._encode(rows)
        return samples if self.centre is None else samples.shifted(self.centre)

    def gram(self, rows: Matrix, budget: int = 0) -> Gram:
        is_single = type(self.kernel) is RBF and type(rows) is np.ndarray and rows.dtype == "f4"
        if is_single and rows.shape[1] < WIDE:  # The tiles read them as they are.
            return vector_gram(self.kernel, Vectors(rows), budget)
        return build_gram(self.kernel, self.encode(rows), budget)


def build_gram(kernel: Any, samples: Any, budget: int) -> Gram:
    """The kernel matrix of encoded ``samples``, keeping at most ``budget`` bytes of it.

    A composed kernel is followed down to its string kernels, so that they keep their tables.
    """
    if type(kernel) in FUSED_KERNELS:
        return vector_gram(kernel, samples, budget)
    if isinstance(kernel, StringKernel):
        return string_gram(kernel, samples, budget)
    if not has_table(kernel):
        return CachedGram(TiledGram(kernel, samples), budget)
    if isinstance(kernel, Sum):
        terms = zip((kernel.k1, kernel.k2), samples.parts, strict=True)
        return SumGram([build_gram(term, part, budget // 2) for term, part in terms])
    if isinstance(kernel, Normalized):
        inner_samples, scales = samples.parts
        return RescaledGram(build_gram(kernel.kernel, inner_samples, budget), scales.rows)
    inner = build_gram(kernel.kernel, samples, budget)
    if isinstance(kernel, Scaled):
        return RescaledGram(inner, np.full(len(samples), np.sqrt(kernel.factor)))
    return inner


def release_memory(gram: Gram) -> None:
    """Free what the problems passed on to one another, before the support vectors are copied."""
    source = gram.source if isinstance(gram, CachedGram) else gram
    if isinstance(source, BaseGram):
        source.pool.clear()


def stored_if_cheaper(gram: Gram, wanted: int, labels: Indices) -> Gram | None:
    """The whole matrix, if that costs less than blocks that hold ``wanted`` values in all.

    It is stored label by label, so that a block of a few labels lies together in memory.
    """
    size = len(gram) ** 2
    if not (isinstance(gram, CachedGram) and 3 * size < 2 * wanted and 4 * size <= gram.budget):
        return None
    order = np.argsort(labels, kind="stable")
    return TriangleGram(gram, order).subset(np.argsort(order))


def whole_matrix(gram: Gram) -> Floats:
    """In float64. Only one triangle is computed."""
    return symmetric_matrix(gram.block, len(gram), _BAND, in_parallel=True)


def build_expansion(kernel: Any, support: Any, weights: Matrix) -> Expansion:
    """``weights`` is a CSR array with a row for each support vector and a column for each sum."""
    if type(kernel) in FUSED_KERNELS:
        return VectorExpansion(kernel, support, weights)
    if not has_table(kernel):
        return TiledExpansion(kernel, support, weights)
    if isinstance(kernel, StringKernel):
        return kernel._space.table(support, weights)
    if isinstance(kernel, Sum):
        first = build_expansion(kernel.k1, support.parts[0], weights)
        second = build_expansion(kernel.k2, support.parts[1], weights)
        return lambda samples: first(samples.parts[0]) + second(samples.parts[1])
    if isinstance(kernel, Normalized):
        scaled = sparse.csr_array(sparse.diags_array(support.parts[1].rows) @ weights)
        inner = build_expansion(kernel.kernel, support.parts[0], scaled)
        return lambda samples: inner(samples.parts[0]) * samples.parts[1].rows[:, None]
    factor = kernel.factor if isinstance(kernel, Scaled) else 1
    return build_expansion(kernel.kernel, support, weights * factor)
