"""Samples: a set of rows, encoded once in the form that a kernel computes on.

Every encoding has a length, and a ``take(index)`` that gives some of its rows.
"""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Indices, Matrix
from widemargin.runtime.memory import working_array
from widemargin.runtime.threads import run_in_slices

_VALUES_A_COPY = 2**22


def as_rows(X: Any) -> Matrix:
    """Anything list-like as an array or CSR matrix whose first axis runs over the samples.

    Numbers stay numbers. Strings, ragged lists and other things become an array of objects.
    """
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, str | bytes):
        raise TypeError("Expected a list of samples, got a single string. Wrap it in a list.")
    if hasattr(X, "__array__"):
        rows = np.asarray(X)
        return rows.astype(object) if rows.dtype.kind in "UST" else rows
    items = list(X)
    try:
        rows = np.array(items, dtype=object)
    except ValueError:  # Arrays that agree in their first dimension only.
        return np.fromiter(items, dtype=object, count=len(items))
    numeric = all(isinstance(cell, int | float | np.number | np.bool_) for cell in rows.flat)
    return np.array(items) if numeric else rows


def take_rows(rows: Matrix, index: Indices | slice) -> Matrix:
    """``rows[index]``. A large array is copied in pieces, so that Ctrl-C need not wait."""
    if not (
        type(rows) is np.ndarray
        and isinstance(index, np.ndarray)
        and rows.ndim == 2
        and len(index) * rows.shape[1] > 2 * _VALUES_A_COPY
        and index.dtype.kind == "i"
        and rows.flags.c_contiguous
    ):
        return rows[index]
    taken = working_array((len(index), rows.shape[1]), rows.dtype)
    run_in_slices(
        lambda part: np.take(rows, index[part], axis=0, out=taken[part], mode="wrap"),
        len(index),
        max(1, _VALUES_A_COPY // rows.shape[1]),
    )
    return taken


class Plain:
    """Rows as the user gave them, for kernels that the user wrote."""

    def __init__(self, rows: Matrix) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def take(self, index: Indices) -> "Plain":
        return Plain(self.rows[index])


class Bundle:
    """The same rows in several encodings: one for each part of a composed kernel."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def __len__(self) -> int:
        return len(self.parts[0])

    def take(self, index: Indices) -> "Bundle":
        return Bundle(*(part.take(index) for part in self.parts))
