"""All that a solver knows of a kernel."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.tasks import Closure
from widemargin.runtime.team import EXAMPLE_TEAM

Estimate = tuple[Floats, Floats | None]  # Values, and a bound on each one's error unless exact.


class CompiledGram(NamedTuple):
    """A ``Gram`` as tasks for compiled code. Each job starts with a ``Team``.

    Attributes
    ----------
    approx_block
        Its job goes on with an index, and a float32 matrix to fill.
    approx_matvec
        Rows, columns, weights, growth, and two vectors to fill: the product, and what it adds to
        each row's error bound. If the product is added to earlier ones, growth is how much larger
        each column's weights then are in total. ``abs(weights)`` is always safe.
    matvec
        Rows, columns, weights, and a vector to fill.
    space
        Room for the largest block.
    typical_error
        Of an approximate value, relative to it.
    work
        Of an approximate value, in multiply-adds.
    """

    approx_block: Closure
    approx_matvec: Closure
    matvec: Closure
    space: Floats
    typical_error: float
    work: float


_INDEX, _VECTOR = np.empty(0, np.int64), np.empty(0)
BLOCK_JOB = EXAMPLE_TEAM, _INDEX, np.empty((0, 0), np.float32)
PRODUCT_JOB = EXAMPLE_TEAM, _INDEX, _INDEX, _VECTOR, _VECTOR
ESTIMATE_JOB = *PRODUCT_JOB, _VECTOR, _VECTOR


class Gram(Protocol):
    """A kernel matrix that is never built. It knows no labels, so many problems can share one.

    Indices are int64 arrays, and only a block's may have repeats. Several threads may call one
    object at once.
    """

    prefers_products: bool  # Whether a product with all of it costs far less than a block.

    def __len__(self) -> int: ...

    def diag(self) -> Floats: ...

    def features(self) -> Matrix | None:
        """Rows whose dot products are this matrix, if it has them at hand."""

    def originals(self) -> Indices | None:
        """A number for each row, which only equal rows share. None if no two are known to."""

    def stored(self) -> tuple[Floats, Indices] | None:
        """All of ``approx_block``, padded, if that is in memory, and each row's place in it."""

    def block(self, rows: Indices, cols: Indices) -> Floats:
        """``K[rows][:, cols]`` in float64, in a fresh C-ordered array."""

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        """``block(rows, cols) @ weights`` in float64, for one weight vector or a matrix of them."""

    def subset(self, index: Indices, share: float = 1.0) -> "Gram":
        """``K[index][:, index]``, allowed ``share`` of this one's cache."""

    def approx_block(self, index: Indices) -> Floats:
        """``block(index, index)``, in float32 where that is faster. It only guides the solver."""

    def approx_matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Estimate:
        """A faster ``matvec`` of one vector, and a bound on each entry's error (None if exact)."""

    def compiled(self, index: Indices, block: int) -> AbstractContextManager[CompiledGram | None]:
        """``K[index][:, index]`` for one thread, and blocks of up to ``block`` rows, if it can."""


def support_product(gram: Gram, rows: Indices, coef: Floats) -> Floats:
    """``K[rows] @ coef`` in float64. It reads only the columns whose ``coef`` is not zero."""
    support = np.flatnonzero(coef)
    return gram.matvec(rows, support, coef[support]) if len(support) else np.zeros(len(rows))
