"""Columns' means, variances and ranges, pooled over the parts of the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Matrix
from widemargin.samples.vectors import Vectors


class Moments(NamedTuple):
    weight: float
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, rows: Matrix, weights: Floats) -> "Moments":
        return cls(float(weights.sum()), *Vectors(rows).column_moments(weights))

    @classmethod
    def pooled(cls, parts: Sequence["Moments"]) -> "Moments":
        weights, means, variances = map(np.array, zip(*parts, strict=True))
        shares = weights / weights.sum()
        mean = shares @ means
        return cls(weights.sum(), mean, shares @ (variances + np.square(means - mean)))

    def stand_ins(self) -> Floats:
        """Two rows with these means and variances. They give the same scaling and gamma as all."""
        return self.means + np.sqrt(self.variances) * [[1], [-1]]


def extremes(rows: Any) -> Floats:
    """Two rows with the same ranges."""
    ends = [rows.min(axis=0), rows.max(axis=0)]
    return np.vstack([end.toarray() if sparse.issparse(end) else end for end in ends])
