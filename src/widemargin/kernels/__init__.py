"""Kernels: parameters and mathematics. Combine them with ``+``, ``*`` and ``**``."""

from widemargin.kernels.base import Kernel
from widemargin.kernels.derived import Exp, Mapped, Normalized, OnColumns
from widemargin.kernels.featurewise import Chi2, Exponential, Intersection, Laplacian, Tanimoto
from widemargin.kernels.gapped import GappedKmer
from widemargin.kernels.strings import (
    GappedSpectrum,
    Mismatch,
    MixedSpectrum,
    Spectrum,
    WeightedDegree,
)
from widemargin.kernels.vector import RBF, Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "Chi2",
    "Exp",
    "Exponential",
    "GappedKmer",
    "GappedSpectrum",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mapped",
    "Mismatch",
    "MixedSpectrum",
    "Normalized",
    "OnColumns",
    "Polynomial",
    "Sigmoid",
    "Spectrum",
    "Tanimoto",
    "WeightedDegree",
]
