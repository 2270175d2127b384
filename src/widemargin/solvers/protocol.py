"""All that a solver knows of a kernel."""

from typing import Protocol

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Matrix

Estimate = tuple[Floats, Floats | None]  # Values, and a bound on each one's error unless exact.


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


def support_product(gram: Gram, rows: Indices, coef: Floats) -> Floats:
    """``K[rows] @ coef`` in float64. It reads only the columns whose ``coef`` is not zero."""
    support = np.flatnonzero(coef)
    return gram.matvec(rows, support, coef[support]) if len(support) else np.zeros(len(rows))
