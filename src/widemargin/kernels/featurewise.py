"""Kernels on rows of numbers that are functions of a sum over the features, but not of ``x.z``."""

from typing import Any, ClassVar

import numpy as np

from widemargin.kernels.base import Kernel
from widemargin.kernels.vector import VectorKernel
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.samples.featurewise import (
    ABSOLUTE,
    CHI2,
    MINIMUM,
    PRODUCT,
    SQUARED,
    featurewise_sums,
)
from widemargin.samples.vectors import Vectors

_LARGEST = 1e100  # Of a value, and of gamma. No square overflows, and no underflow matters.


class FeaturewiseKernel(VectorKernel):
    _term: ClassVar[int]
    _takes_negatives: ClassVar[bool] = True

    def _encode(self, X: Any) -> Vectors:
        vectors, name = Vectors.of(X), type(self).__name__
        values = vectors.matrix.data if vectors.is_sparse else vectors.matrix
        least, most = values.min(initial=0), values.max(initial=0)
        if least < 0 and not self._takes_negatives:
            raise ValueError(
                f"The {name} kernel takes no negative values, and feature "
                f"{most_negative_feature(vectors.matrix)} (counted from 0) has {least:.4g}. Scale "
                "the features without centring them, or choose another kernel."
            )
        if max(most, -least) > _LARGEST:
            raise ValueError(
                f"The {name} kernel takes values up to {_LARGEST:g} in size, not "
                f"{max(most, -least):.3g}. Scale the features."
            )
        return vectors

    def _diag(self, A: Vectors) -> Floats:
        return np.ones(len(A))


class DistanceKernel(FeaturewiseKernel):
    """``exp(-gamma * distance)``."""

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    @property
    def _gamma(self) -> float:
        return float(self.gamma)

    def _check(self) -> None:
        self._require("gamma", least=0)
        self._require_at_most("gamma", _LARGEST)

    @classmethod
    def _distances(cls, A: Vectors, B: Vectors) -> Floats:
        return featurewise_sums(cls._term, A, B)

    @staticmethod
    def _spread(means: Floats, variances: Floats) -> float:
        """About the distance between two rows, from the moments of the columns that vary."""
        raise NotImplementedError

    def _block(self, A: Vectors, B: Vectors) -> Floats:
        tile = self._distances(A, B)
        tile *= -self._gamma
        return np.exp(tile, out=tile)


class Laplacian(DistanceKernel):
    """The Laplacian kernel, ``k(x, z) = exp(-gamma * sum(abs(x - z)))``.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the distance. It cannot be negative.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Laplacian(0.1)([[0, 0]], [[3, -4]]).round(2)
    array([[0.5]])
    """

    _term = ABSOLUTE

    @staticmethod
    def _spread(means: Floats, variances: Floats) -> float:
        return float(np.sqrt(variances).sum())


class Exponential(DistanceKernel):
    """The exponential kernel, ``k(x, z) = exp(-gamma * |x - z|)``, of the Euclidean distance.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the distance. It cannot be negative.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Exponential(0.1)([[0, 0]], [[3, -4]]).round(2)
    array([[0.61]])
    """

    _term = SQUARED

    @classmethod
    def _distances(cls, A: Vectors, B: Vectors) -> Floats:
        return np.sqrt(A.squared_distances(B))

    @staticmethod
    def _spread(means: Floats, variances: Floats) -> float:
        return float(np.sqrt(variances.sum()))


class Chi2(DistanceKernel):
    """The chi-squared kernel, ``k(x, z) = exp(-gamma * sum((x - z)^2 / (x + z)))``.

    It is for histograms and counts: no value may be negative. A feature that is zero in both rows
    adds nothing.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the sum. It cannot be negative.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Chi2()([[1, 0]], [[3, 0]]).round(2)
    array([[0.37]])
    """

    _term, _takes_negatives = CHI2, False

    @staticmethod
    def _spread(means: Floats, variances: Floats) -> float:
        return float((variances[means > 0] / means[means > 0]).sum())


class Intersection(FeaturewiseKernel):
    """The histogram intersection kernel, ``k(x, z) = sum(minimum(x, z))``.

    No value may be negative.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Intersection()([[1, 5]], [[3, 2]])
    array([[3.]])
    """

    _term, _takes_negatives = MINIMUM, False

    def _block(self, A: Vectors, B: Vectors) -> Floats:
        return featurewise_sums(MINIMUM, A, B)

    def _diag(self, A: Vectors) -> Floats:
        return np.asarray(A.matrix.sum(axis=1)).ravel()


class Tanimoto(FeaturewiseKernel):
    """The Tanimoto kernel, ``k(x, z) = x.z / (x.x + z.z - x.z)``.

    On rows of 0 and 1, such as molecules' fingerprints, it is Jaccard's index. No value may be
    negative. Two rows of zeros have the value 1.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Tanimoto()([[1, 1, 0, 1]], [[0, 1, 1, 1]])
    array([[0.5]])
    """

    _term, _takes_negatives = PRODUCT, False

    def _block(self, A: Vectors, B: Vectors) -> Floats:
        dots = A.dots(B)
        unions = A.squared_norms[:, None] + B.squared_norms - dots
        return np.divide(dots, unions, out=np.ones(dots.shape), where=unions > 0)


BY_NAME: dict[str, type[FeaturewiseKernel]] = {
    kind.__name__.lower(): kind for kind in (Laplacian, Exponential, Chi2, Intersection, Tanimoto)
}
# The names of all the kernels that take an estimator's ``gamma``.
WITH_GAMMA = ("rbf", "poly", "sigmoid", "laplacian", "exponential", "chi2")


def refusing_negatives(kernel: Any) -> str | None:
    """The name of a part of an estimator's ``kernel`` that takes no negative values, if any."""
    kinds = map(type, kernel._walk()) if isinstance(kernel, Kernel) else []
    if isinstance(kernel, str) and kernel in BY_NAME:
        kinds = [BY_NAME[kernel]]
    return next((k.__name__ for k in kinds if not getattr(k, "_takes_negatives", True)), None)


def most_negative_feature(rows: Matrix) -> int:
    if isinstance(rows, np.ndarray):
        return int(rows.min(axis=0).argmin())
    return int(rows.indices[rows.data.argmin()])
