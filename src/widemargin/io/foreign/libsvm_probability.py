"""LIBSVM's probability models for regression and for one class."""

import numpy as np

from widemargin.runtime.arrays import Floats

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)
BINS_A_SIDE = 5


def laplace_scale(errors: Floats) -> float:
    """The mean size of held-out errors, without those past five standard deviations."""
    sizes = np.abs(errors)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


def density_marks(scores: Floats) -> Floats:
    """The middles of equally filled bins on each side of zero. Empty if a side has too few."""
    outside, inside = np.sort(scores[scores < 0]), np.sort(scores[scores >= 0])
    if min(len(outside), len(inside)) < BINS_A_SIDE:
        return np.empty(0)
    steps = np.arange(BINS_A_SIDE)
    below = outside[steps * len(outside) // BINS_A_SIDE]
    above = inside[(steps + 1) * len(inside) // BINS_A_SIDE - 1]
    edges = np.concatenate([below, [0.0], above])
    return (edges[:-1] + edges[1:]) / 2


def one_class_probability(scores: Floats, marks: Floats) -> Floats:
    """The share of the marks that each score reaches."""
    return np.clip((scores[:, None] >= marks).mean(axis=1), 0.001, 0.999)
