"""Passes over a large array of rows, compiled and on all threads, with no temporary copy."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.memory import working_array
from widemargin.runtime.simd import add_unordered
from widemargin.runtime.threads import run_in_slices

_VALUES_A_TASK = 2**19


def _by_rows(task: Any, matrix: Floats) -> list[Any]:
    return run_in_slices(task, len(matrix), max(1, _VALUES_A_TASK // max(1, matrix[:1].size)))


def is_finite(values: Floats) -> bool:
    return all(_by_rows(lambda part: np.isfinite(values[part]).all(), values))


def subtract(matrix: Floats, centre: Floats, dtype: type | None) -> tuple[Floats, Floats]:
    """The rows less ``centre`` in ``dtype``, or none for None, and their squared norms."""
    moved: Floats = working_array(matrix.shape if dtype else (0, 0), dtype)
    norms = np.empty(len(matrix))
    _by_rows(
        lambda part: _subtract(
            np.ascontiguousarray(matrix[part]), centre, moved[part], norms[part]
        ),
        matrix,
    )
    return moved, norms


@jit_in_place
def _subtract(matrix: Floats, centre: Floats, moved: Floats, norms: Floats) -> None:
    for i in range(len(matrix)):
        total = 0.0
        for j in range(len(centre)):
            total = add_unordered(total, (matrix[i, j] - centre[j]) ** 2)
        norms[i] = total
        for j in range(moved.shape[1]):
            moved[i, j] = matrix[i, j] - centre[j]


def compressed(matrix: Floats) -> Matrix:
    """As a float64 CSR array. SciPy's constructor goes through coordinates, and is much slower."""
    matrix, starts = np.ascontiguousarray(matrix), np.zeros(len(matrix) + 1, np.int64)
    _by_rows(lambda part: _count(matrix[part], starts[1:][part]), matrix)
    np.cumsum(starts, out=starts)
    values, columns = np.empty(starts[-1]), np.empty(starts[-1], np.int32)
    _by_rows(lambda part: _copy(matrix[part], starts[part.start :], values, columns), matrix)
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    csr = sparse.csr_array((values, columns, starts), shape=matrix.shape)
    csr.has_canonical_format = True
    return csr


@jit_in_place
def _count(matrix: Floats, counts: Indices) -> None:
    for i in range(len(matrix)):
        count = 0
        for j in range(matrix.shape[1]):
            count += matrix[i, j] != 0
        counts[i] = count


@jit_in_place
def _copy(matrix: Floats, starts: Indices, values: Floats, columns: Indices) -> None:
    for i in range(len(matrix)):
        at, stop, j = np.uint64(starts[i]), np.uint64(starts[i + 1]), np.uint64(0)
        while at < stop:  # With no branch on the value, which could not be foreseen.
            values[at], columns[at] = matrix[i, j], j
            at, j = at + np.uint64(matrix[i, j] != 0), j + np.uint64(1)
