"""The products that linear solvers take with a matrix of rows, dense or sparse."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.jit import by_type, jit_in_place
from widemargin.runtime.simd import add_unordered, prefetch_to_read
from widemargin.runtime.threads import check_abandoned, run_in_slices, run_parallel, thread_count
from widemargin.samples.base import take_rows

# Work is counted in multiply-adds of a compiled loop.
_WORTH_A_THREAD = 150_000
_LONGEST_TASK = 50_000_000
ROW_WORK = 10  # Of visiting a row at all.
BLAS_SPEEDUP = 20  # How many of BLAS's multiply-adds cost as much as one of those.
_PREFETCHED = 96  # Entries of a row. The processor then sees the pattern for itself.
_ALL = slice(None)

Storage = Any  # A 2-D array, or a CSR matrix's (values, columns, row starts).


def by_storage(dense: Any, sparse: Any, **options: Any) -> Any:
    """A function for compiled code that is ``dense`` or ``sparse``, by its first argument."""
    return by_type(
        lambda rows, *_: not hasattr(rows, "ndim"),
        dense,
        sparse,
        counts_references=False,
        **options,
    )


def _prefetch_dense(storage: Storage, row: int) -> None:
    """Start loading a row that will soon be read out of order."""
    start = row * storage.shape[1]
    for at in range(start, start + min(storage.shape[1], _PREFETCHED), 8):
        prefetch_to_read(storage, at)


def _prefetch_sparse(storage: Storage, row: int) -> None:
    values, columns, starts = storage
    start, end = np.int64(starts[row]), np.int64(starts[row + 1])
    for at in range(start, min(end, start + _PREFETCHED) + 7, 16):
        prefetch_to_read(values, at)
        prefetch_to_read(values, at + 8)
        prefetch_to_read(columns, at)


def _dot_dense(storage: Storage, row: int, vector: Floats) -> float:
    total = 0.0
    for column in range(storage.shape[1]):
        total = add_unordered(total, storage[row, column] * vector[column])
    return total


def _dot_sparse(storage: Storage, row: int, vector: Floats) -> float:
    values, columns, starts = storage
    # Two sums, so that each addition need not wait for the last.
    even, odd, one = 0.0, 0.0, np.uint64(1)
    at, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
    while at + one < end:
        even += values[at] * vector[columns[at]]
        odd += values[at + one] * vector[columns[at + one]]
        at += one + one
    if at < end:
        even += values[at] * vector[columns[at]]
    return even + odd


def _add_dense(storage: Storage, row: int, factor: float, vector: Floats) -> None:
    """Add ``factor`` times one row to ``vector``."""
    for column in range(storage.shape[1]):
        vector[column] += factor * storage[row, column]


def _add_sparse(storage: Storage, row: int, factor: float, vector: Floats) -> None:
    values, columns, starts = storage
    for at in range(starts[row], starts[row + 1]):
        vector[columns[at]] += factor * values[at]


def _work_dense(storage: Storage, row: int) -> Any:
    """The work of reading one row."""
    return storage.shape[1] // 4 + ROW_WORK  # Read a register at a time.


def _work_sparse(storage: Storage, row: int) -> Any:
    return np.int64(storage[2][row + 1] - storage[2][row]) + ROW_WORK


# Inlined, since a call for each row would cost more than a short row does.
row_prefetch = by_storage(_prefetch_dense, _prefetch_sparse, forceinline=True)
row_dot = by_storage(_dot_dense, _dot_sparse, forceinline=True)
row_add = by_storage(_add_dense, _add_sparse, forceinline=True)
row_work = by_storage(_work_dense, _work_sparse, forceinline=True)


@jit_in_place
def add_rows(storage: Storage, rows: Indices, weights: Floats, out: Floats) -> None:
    """``out += X[rows].T @ weights``, without a copy of those rows."""
    for k in range(len(rows)):
        row_add(storage, rows[k], weights[k], out)


@jit_in_place
def dot_rows(storage: Storage, rows: Indices, vector: Floats, out: Floats) -> None:
    """``out[:] = X[rows] @ vector``, likewise."""
    for k in range(len(rows)):
        out[k] = row_dot(storage, rows[k], vector)


@jit_in_place
def _dots(
    storage: Storage, start: int, stop: int, vector: Floats, shift: float, out: Floats
) -> None:
    for row in range(start, stop):
        out[row] = row_dot(storage, row, vector) + shift


@jit_in_place
def _combine(storage: Storage, start: int, stop: int, weights: Floats, out: Floats) -> None:
    for row in range(start, stop):
        if weights[row] != 0:
            row_add(storage, row, weights[row], out)


@jit_in_place
def _sparse_moments(storage: Storage, index: Indices, weights: Floats, out: Floats) -> None:
    values, columns, starts = storage
    last = len(out) - 1
    for place, row in enumerate(index):
        start, weight = np.uint64(starts[row]), weights[place]
        for at in range(start, np.uint64(starts[row + 1])):
            column, scaled = columns[at], weight * values[at]
            for before in range(start, at + np.uint64(1)):
                out[column, columns[before]] += scaled * values[before]
            out[last, column] += scaled
        out[last, last] += weight


def squared_norms(matrix: Matrix) -> Floats:
    if sparse.issparse(matrix):
        return row_norms(matrix, squared=True)
    return np.einsum("ij,ij->i", matrix, matrix)


def dense_moments(block: Floats, weights: Floats) -> Floats:
    """``Rows.moments`` of all the rows of an array, multiplied in the array's own type."""
    width = block.shape[1]
    moments = np.zeros((width + 1, width + 1))
    unit = np.abs(weights).max(initial=0.0)  # Taken out, so that float32 cannot overflow.
    for sign, accumulate in ((1, np.add), (-1, np.subtract)):
        chosen = sign * weights > 0
        if chosen.any():
            roots = np.sqrt(sign * weights[chosen] / unit).astype(block.dtype)
            scaled = np.empty((len(roots), width + 1), block.dtype)
            np.multiply(
                block if chosen.all() else block[chosen], roots[:, None], out=scaled[:, :-1]
            )
            scaled[:, -1] = roots
            accumulate(moments, scaled.T @ scaled, out=moments)  # NumPy sees the symmetry.
    moments *= unit
    return moments


def dots_by_slices(
    A: Floats, B: Floats, rows: Indices | slice = _ALL, cols: Indices | slice = _ALL
) -> Floats:
    """``A[rows] @ B[cols].T``, a few features at a time so that Ctrl-C need not wait."""

    def partial(features: slice) -> Floats:
        left = A[rows, features]  # NumPy sees the symmetry if this is used twice.
        return left @ (left if A is B and rows is cols else B[cols, features]).T

    entries = len(A[rows, :0]) * len(B[cols, :0])
    size = BLAS_SPEEDUP * _LONGEST_TASK // max(1, entries)
    return sum_over_slices(partial, A.shape[1], min(max(size, 512), 4096))


def sum_over_slices(task: Any, total: int, size: int) -> Floats:
    """The sum of ``task(slice)`` over ``range(total)``, holding one partial sum for each thread."""
    starts = range(0, max(total, 1), size)
    threads = min(thread_count(), len(starts))

    def add_share(thread: int) -> Floats:
        first, *others = (slice(s, min(total, s + size)) for s in starts[thread::threads])
        partial = task(first)
        for part in others:
            check_abandoned()
            partial += task(part)
        return partial

    first, *others = run_parallel(add_share, threads)
    for partial in others:
        first += partial
    return first


class Rows:
    """A C-ordered float array, or a float64 CSR matrix with sorted indices and no duplicates.

    ``dots`` and ``combine`` sum in float64 whatever it holds. Callers hold BLAS to one thread.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.is_sparse = sparse.issparse(matrix)
        self.width = int(matrix.shape[1])
        self.entries = int(matrix.nnz if self.is_sparse else matrix.size)
        self.pass_work = self.entries // (1 if self.is_sparse else 4) + ROW_WORK * len(self)
        self.storage = _storage(matrix)

    def detach(self) -> None:
        """Keep a copy of the matrix, for work that is done after its owner may have changed it."""
        self.matrix = self.matrix.copy()
        self.storage = _storage(self.matrix)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, index: Indices) -> "Rows":
        return Rows(take_rows(self.matrix, index))

    @cached_property
    def squared_norms(self) -> Floats:
        return squared_norms(self.matrix).astype(np.float64, copy=False)

    def dots(self, vector: Floats, shift: float = 0.0) -> Floats:
        """``X @ vector + shift``."""
        if not vector.any():
            return np.full(len(self), shift)
        out = np.empty(len(self))
        run_in_slices(
            lambda part: _dots(self.storage, part.start, part.stop, vector, shift, out),
            len(self),
            _slice_size(len(self), self.pass_work),
        )
        return out

    def combine(self, weights: Floats) -> Floats:
        """``X.T @ weights``. Rows of zero weight cost nothing."""

        def partial(part: slice) -> Floats:
            out = np.zeros(self.width)
            _combine(self.storage, part.start, part.stop, weights, out)
            return out

        work = self.pass_work * int(np.count_nonzero(weights != 0)) // max(1, len(self))
        return sum_over_slices(partial, len(self), _slice_size(len(self), work))

    @property
    def moment_cost(self) -> float:
        """The work that each row adds to ``moments``."""
        by_blas = self.width**2 / (2 * BLAS_SPEEDUP) + (12 if self.is_sparse else 4) * self.width
        return min(by_blas, self._pair_count) if self.is_sparse else by_blas

    @property
    def _pair_count(self) -> float:
        return (self.entries / max(1, len(self)) + 1) ** 2

    def moments(self, index: Indices, weights: Floats) -> Floats:
        """``A.T @ diag(weights) @ A``, where ``A`` is ``X[index]`` and a last column of ones.

        Only the lower triangle is sure to be filled.
        """
        by_pairs = self.is_sparse and self.moment_cost == self._pair_count

        def partial(part: slice) -> Floats:
            if not by_pairs:
                block = self.matrix[index[part]]
                return dense_moments(block.toarray() if self.is_sparse else block, weights[part])
            out = np.zeros((self.width + 1, self.width + 1))
            _sparse_moments(self.storage, index[part], weights[part], out)
            return out

        size = _slice_size(len(index), len(index) * self.moment_cost - self.width**2)
        return sum_over_slices(partial, len(index), size if by_pairs else min(max(size, 512), 4096))

    def column_squares(self, weights: Floats) -> Floats:
        """The diagonal of ``X.T @ diag(weights) @ X``."""
        if self.is_sparse:
            return self.matrix.power(2).T @ weights
        return np.einsum("ij,ij,i->j", self.matrix, self.matrix, weights)

    def inner_products(self) -> Floats:
        """``X @ X.T``, as a dense float64 array."""
        matrix = self.matrix.astype(np.float64, copy=False)
        return (matrix @ matrix.T).toarray() if self.is_sparse else dots_by_slices(matrix, matrix)

    @cached_property
    def row_space(self) -> tuple["Rows", Floats]:
        """The rows in an orthonormal basis of their span, and ``B``: that basis is ``X.T @ B``."""
        values, vectors = np.linalg.eigh(np.nan_to_num(self.inner_products(), posinf=0, neginf=0))
        kept = values > len(self) * np.finfo(np.float64).eps * values[-1]
        lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
        return Rows(vectors * lengths), vectors / lengths


def _storage(matrix: Matrix) -> Storage:
    if not sparse.issparse(matrix):
        return np.ascontiguousarray(matrix)
    # Unsigned, so that compiled code does not test each index for being negative.
    columns, starts = np.ascontiguousarray(matrix.indices), matrix.indptr.astype(np.uint64)
    return np.ascontiguousarray(matrix.data), columns.view(f"u{columns.itemsize}"), starts


def _slice_size(count: int, work: float) -> int:
    parts = max(1, min(thread_count(), work // _WORTH_A_THREAD), work // _LONGEST_TASK)
    return max(1, -(-count // int(parts)))
