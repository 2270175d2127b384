"""Sums over the features of a term in ``x`` and ``z`` that no matrix product gives."""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.jit import jit_in_place, jit_inline
from widemargin.samples.vectors import Vectors

# The terms. The first three are distances: |x - z|, (x - z)^2 and (x - z)^2 / (x + z).
ABSOLUTE, SQUARED, CHI2, MINIMUM, PRODUCT = range(5)

_TINY = float(np.finfo(np.float64).tiny)  # Added to a denominator, it makes 0 / 0 be 0.


def featurewise_sums(term: int, A: Vectors, B: Vectors) -> Floats:
    """For each row of ``A`` and each of ``B``, in a fresh array."""
    A.check_width(B)
    sums = np.zeros((len(A), len(B)))
    if A.is_sparse or B.is_sparse:
        _sparse_sums(term, _storage(A), _storage(B), sums)
    else:
        _dense_sums(term, np.ascontiguousarray(A.matrix), np.ascontiguousarray(B.matrix.T), sums)
    return sums


def _storage(vectors: Vectors) -> tuple[Any, ...]:
    matrix = vectors.csr()
    places = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return np.ascontiguousarray(matrix.data), *places


@jit_inline
def _value(term: int, x: float, z: float) -> float:
    if term == ABSOLUTE:
        return abs(x - z)
    if term == SQUARED:
        return (x - z) * (x - z)
    if term == CHI2:
        return (x - z) * (x - z) / (x + z + _TINY)
    return (x if x < z else z) if term == MINIMUM else x * z


@jit_inline
def _add_values(term: int, x: float, column: Floats, sums: Floats) -> None:
    for j in range(len(sums)):
        sums[j] += _value(term, x, column[j])


@jit_in_place
def _dense_sums(term: int, rows: Floats, columns: Floats, sums: Floats) -> None:
    for i in range(len(rows)):
        for feature in range(len(columns)):
            x, column = rows[i, feature], columns[feature]
            # With a constant term the loop has no branch, and is vectorised.
            if term == ABSOLUTE:
                _add_values(ABSOLUTE, x, column, sums[i])
            elif term == CHI2:
                _add_values(CHI2, x, column, sums[i])
            elif term == MINIMUM:
                _add_values(MINIMUM, x, column, sums[i])
            else:
                _add_values(term, x, column, sums[i])


@jit_in_place
def merged_sum(term: int, A: Any, i: int, B: Any, j: int) -> float:
    """For row ``i`` of ``A`` and row ``j`` of ``B``. Each is CSR's values, columns and starts."""
    (left, left_features, left_starts), (right, right_features, right_starts) = A, B
    a, a_end = np.int64(left_starts[i]), np.int64(left_starts[i + 1])
    b, b_end = np.int64(right_starts[j]), np.int64(right_starts[j + 1])
    total = 0.0
    while a < a_end or b < b_end:
        has_x = b == b_end or (a < a_end and left_features[a] <= right_features[b])
        has_z = a == a_end or (b < b_end and right_features[b] <= left_features[a])
        x, z = np.float64(left[a]) if has_x else 0.0, np.float64(right[b]) if has_z else 0.0
        total += _value(term, float(x), float(z))
        a, b = a + has_x, b + has_z
    return total


@jit_in_place
def _sparse_sums(term: int, A: Any, B: Any, sums: Floats) -> None:
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            sums[i, j] = merged_sum(term, A, i, B, j)
