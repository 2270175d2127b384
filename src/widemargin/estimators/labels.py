"""Checks a classifier's labels, and numbers them."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from widemargin.runtime.arrays import Floats, Indices


def classes_and_labels(y: Any) -> tuple[Any, Indices]:
    """The sorted classes, and each sample's place among them."""
    if y.dtype.kind == "O" and len({isinstance(label, str) for label in y}) > 1:
        row = next(row for row, label in enumerate(y) if not isinstance(label, str))
        raise ValueError(
            f"y holds text, but sample {row} has {y[row]!r}. Drop samples whose label is "
            "missing, and make the other labels all text or all numbers."
        )
    if y.dtype.kind not in "iubU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
        check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    return classes, np.searchsorted(classes, y)


def ranks_in_class(labels: Indices, keys: Indices | None = None) -> Indices:
    """Each row's place among the rows of its class, in their own order or in that of ``keys``."""
    counts, ranks = np.bincount(labels), np.empty(len(labels), np.int64)
    order = np.lexsort((labels,) if keys is None else (keys, labels))
    ranks[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def require_two_weighted(totals: Floats) -> None:
    """``totals`` is each class's weight."""
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            "Only one class has any weight, and at least two classes are needed. Check "
            "sample_weight and class_weight."
        )
