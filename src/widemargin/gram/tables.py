"""Follows a composed kernel down to its string kernels, for training and for prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram.composed import RescaledGram, SumGram
from widemargin.gram.strings import string_gram
from widemargin.kernels.base import Kernel, Scaled, Sum
from widemargin.kernels.derived import Normalized
from widemargin.kernels.strings import StringKernel
from widemargin.kmers.space import Table
from widemargin.runtime.arrays import Matrix
from widemargin.solvers.protocol import Gram


def table_gram(
    kernel: Any, samples: Any, budget: int, build: Callable[[Kernel, Any, int], Gram]
) -> Gram:
    """For a kernel that ``has_table``. ``build`` serves each of its parts."""
    if isinstance(kernel, StringKernel):
        return string_gram(kernel, samples, budget)
    if isinstance(kernel, Sum):
        terms = zip((kernel.k1, kernel.k2), samples.parts, strict=True)
        return SumGram([build(term, part, budget // 2) for term, part in terms])
    if isinstance(kernel, Normalized):
        return RescaledGram(build(kernel.kernel, samples.parts[0], budget), samples.parts[1].rows)
    inner = build(kernel.kernel, samples, budget)
    if isinstance(kernel, Scaled):
        return RescaledGram(inner, np.full(len(samples), np.sqrt(kernel.factor)))
    return inner


def table_expansion(
    kernel: Any, support: Any, weights: Matrix, build: Callable[[Kernel, Any, Matrix], Table]
) -> Table:
    """Likewise."""
    if isinstance(kernel, StringKernel):
        return kernel._space.table(support, weights)
    if isinstance(kernel, Sum):
        first = build(kernel.k1, support.parts[0], weights)
        second = build(kernel.k2, support.parts[1], weights)
        return lambda samples: first(samples.parts[0]) + second(samples.parts[1])
    if isinstance(kernel, Normalized):
        scaled = sparse.csr_array(sparse.diags_array(support.parts[1].rows) @ weights)
        inner = build(kernel.kernel, support.parts[0], scaled)
        return lambda samples: inner(samples.parts[0]) * samples.parts[1].rows[:, None]
    factor = kernel.factor if isinstance(kernel, Scaled) else 1
    return build(kernel.kernel, support, weights * factor)
