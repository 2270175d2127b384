"""Checks and combines the weights of samples and classes."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from widemargin.runtime.arrays import Floats, Indices, Matrix


def sample_weights(sample_weight: Any, n: int) -> Floats:
    """One finite, non-negative weight for each of ``n`` rows."""
    if sample_weight is None:
        return np.ones(n)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n} samples.")
    if (weights < 0).any():
        row = int(weights.argmin())
        raise ValueError(
            f"sample_weight is negative ({weights[row]:g}) for sample {row}. Use 0 to omit one."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one must be a non-zero number.")
    return weights


def without_weightless(rows: Matrix, weights: Floats) -> Matrix:
    """Copies of a weighted row in place of the others, which must not move a centre or a scale."""
    if weights.all():
        return rows
    return rows[np.where(weights > 0, np.arange(len(weights)), weights.argmax())]


def class_weights(class_weight: Any, classes: Any, labels: Indices, weights: Floats) -> Floats:
    """A factor for each class. ``"balanced"`` counts a row of weight 2 as two rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        totals = np.bincount(labels, weights, len(classes))
        even = totals.sum() / np.count_nonzero(totals)
        return np.divide(even, totals, out=np.ones(len(classes)), where=totals > 0)
    names = classes.tolist()
    unknown = [label for label in class_weight if label not in names]
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
    factors = np.array([class_weight.get(name, 1.0) for name in names], np.float64)
    if not ((factors >= 0) & (factors < np.inf)).all():
        raise ValueError(f"class_weight must be finite and not negative, but is {class_weight}.")
    return factors


def costs(C: float, weights: Floats) -> Floats:
    """``C * weights``, where a weight of zero leaves a row out even of a hard margin."""
    return C * weights if np.inf > C else np.where(weights > 0, np.inf, 0.0)
