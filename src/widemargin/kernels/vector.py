"""Kernels on rows of numbers."""

from typing import Any

import numpy as np

from widemargin.kernels.base import BuiltIn, Input
from widemargin.runtime.arrays import Floats
from widemargin.samples.vectors import Vectors


class VectorKernel(BuiltIn):
    """By default, a function of the dot product."""

    @property
    def _input(self) -> Input:
        return "vectors"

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
    """``k(x, z) = x.z``."""


class Polynomial(VectorKernel):
    """``k(x, z) = (gamma * x.z + coef0) ** degree``.

    With a negative ``coef0`` it need not be positive semi-definite.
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
    """``k(x, z) = tanh(gamma * x.z + coef0)``. It need not be positive semi-definite."""

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def _convex(self) -> bool:
        return False

    def _check(self) -> None:
        self._require("gamma", least=0)
        self._require("coef0")

    def _of_dots(self, dots: Floats) -> Floats:
        return np.tanh(self.gamma * dots + self.coef0)


class RBF(VectorKernel):
    """The Gaussian kernel, ``k(x, z) = exp(-gamma * |x - z|^2)``.

    Give ``gamma`` or the width ``sigma``, where ``gamma = 1 / (2 * sigma^2)``. With neither,
    ``gamma`` is 1.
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
