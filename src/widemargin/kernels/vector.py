"""Kernels on rows of numbers."""

from typing import Any

import numpy as np

from widemargin.kernels.base import BuiltIn, Input
from widemargin.runtime.arrays import Floats
from widemargin.samples.vectors import Vectors


class VectorKernel(BuiltIn):
    """By default, a function of the dot product."""

    _input: Input = "vectors"

    @property
    def _convex(self) -> bool:
        return True

    def _encode(self, X: Any) -> Vectors:
        return Vectors.of(X)

    def _block(self, A: Vectors, B: Vectors) -> Floats:
        return self._of_dots(A.dots(B))

    def _diag(self, A: Vectors) -> Floats:
        return self._of_dots(A.squared_norms.copy())

    def _of_dots(self, dots: Floats) -> Floats:
        return dots


class Linear(VectorKernel):
    """The linear kernel, ``k(x, z) = x.z``.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """


class Polynomial(VectorKernel):
    """The polynomial kernel, ``k(x, z) = (gamma * x.z + coef0) ** degree``.

    Parameters
    ----------
    degree : int, default=3
        The power.
    gamma : float, default=1.0
        The factor on the dot product. It cannot be negative.
    coef0 : float, default=0.0
        The constant term. If it is negative, the kernel need not be positive semi-definite.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Polynomial(degree=2, coef0=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    def __init__(self, degree: int = 3, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def _convex(self) -> bool:
        return bool(self.coef0 >= 0 or self.degree == 0)

    def _check(self) -> None:
        self._require("degree", least=0, whole=True)
        self._require("gamma", least=0)
        self._require("coef0")

    def _of_dots(self, dots: Floats) -> Floats:
        return (self.gamma * dots + self.coef0) ** self.degree


class Sigmoid(VectorKernel):
    """The sigmoid kernel, ``k(x, z) = tanh(gamma * x.z + coef0)``.

    It need not be positive semi-definite, so a fit is only known to be a stationary point.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the dot product. It cannot be negative.
    coef0 : float, default=0.0
        The constant term.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Sigmoid(gamma=0.1)([[1, 2]], [[3, 4]]).round(2)
    array([[0.8]])
    """

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    _convex = False

    def _check(self) -> None:
        self._require("gamma", least=0)
        self._require("coef0")

    def _of_dots(self, dots: Floats) -> Floats:
        return np.tanh(self.gamma * dots + self.coef0)


class RBF(VectorKernel):
    """The Gaussian kernel, ``k(x, z) = exp(-gamma * |x - z|^2)``.

    Parameters
    ----------
    gamma : float, default=None
        The factor on the squared distance. It is 1 if neither it nor ``sigma`` is given.
    sigma : float, default=None
        The width, in place of ``gamma``: ``gamma = 1 / (2 * sigma ** 2)``.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.RBF(sigma=1)([[0, 0]], [[0, 0], [1, 1]]).round(2)
    array([[1.  , 0.37]])
    """

    def __init__(self, gamma: float | None = None, *, sigma: float | None = None) -> None:
        self.gamma = gamma
        self.sigma = sigma

    @property
    def _gamma(self) -> float:
        if self.sigma is not None:
            return 0.5 / float(self.sigma) ** 2
        return 1.0 if self.gamma is None else float(self.gamma)

    def _check(self) -> None:
        if self.gamma is not None and self.sigma is not None:
            raise ValueError(
                f"RBF got gamma={self.gamma!r} and sigma={self.sigma!r}, two names for one "
                "width. Set one of them to None."
            )
        if self.gamma is not None:
            self._require("gamma", least=0)
        if self.sigma is not None:
            self._require("sigma", least=1e-150)
            if float(self.sigma) > 1e154:  # Its square would overflow.
                raise ValueError(f"RBF's sigma can be at most 1e154, not {self.sigma:.3g}.")

    def _block(self, A: Vectors, B: Vectors) -> Floats:
        tile = A.squared_distances(B)
        tile *= -self._gamma
        return np.exp(tile, out=tile)

    def _diag(self, A: Vectors) -> Floats:
        return np.ones(len(A))
