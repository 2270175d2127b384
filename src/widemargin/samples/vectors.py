"""Rows of numbers, dense or sparse."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.samples.base import take_rows
from widemargin.samples.dense import compressed, is_finite, subtract
from widemargin.samples.rows import dots_by_slices, squared_norms

# |x|^2 + |z|^2 - 2 x.z has lost five of its sixteen digits once it is this share of the norms.
_CANCELLED = 1e-5
SPARSE_BELOW = 0.3  # Share of nonzeros under which skipping the zeros is faster.
WIDE = 2**15  # Features, from which one product of dense rows would keep Ctrl-C waiting.
_SAMPLE_OF_ROWS = 2000
_HASHED_COLUMNS = 65521  # Wider sparse rows are folded onto this many.
_CHUNK = 2**20  # Elements in a temporary array.


def is_ready(X: Any, dtypes: tuple[type, ...] = (np.float64,)) -> bool:
    """Whether ``X`` can skip scikit-learn's checks, which cost as much as a small fit."""
    if type(X) in (sparse.csr_matrix, sparse.csr_array):
        values = X.data
    elif type(X) is np.ndarray and X.flags.c_contiguous:
        values = X
    else:
        return False
    return X.ndim == 2 and all(X.shape) and X.dtype in dtypes and is_finite(values)


class Vectors:
    """A C-ordered float64 array, or a CSR matrix with sorted indices and no duplicates.

    For the fused tiles alone, the array may be float32.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.is_sparse: bool = not isinstance(matrix, np.ndarray)
        if self.is_sparse and not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.matrix = matrix

    @classmethod
    def of(cls, X: Any) -> "Vectors":
        """Check and convert what a user gave."""
        if is_ready(X):
            return cls(X)
        return cls(check_array(X, "csr", dtype=np.float64, order="C", ensure_min_samples=0))

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def take(self, index: Indices | slice) -> "Vectors":
        return Vectors(take_rows(self.matrix, index))

    def sample(self) -> "Vectors":
        """A few hundred rows, evenly spaced."""
        return self if len(self) < 512 else self.take(slice(None, None, len(self) // 256))

    def dense(self) -> Floats:
        return self.matrix.toarray() if self.is_sparse else self.matrix

    def densify_if_full(self) -> "Vectors":
        """These rows, in an array if they are so full that it is little larger than CSR."""
        is_full = self.is_sparse and 2 * self.nonzeros > len(self) * self.width
        return Vectors(self.dense()) if is_full else self

    def csr(self) -> Matrix:
        return self.matrix if self.is_sparse else compressed(self.matrix)

    @cached_property
    def nonzeros(self) -> int:
        return int(self.matrix.nnz if self.is_sparse else np.count_nonzero(self.matrix))

    @property
    def _longest_row(self) -> int:
        """The most values that one sparse row stores."""
        return int(np.diff(self.matrix.indptr).max(initial=0))

    @cached_property
    def squared_norms(self) -> Floats:
        return squared_norms(self.matrix)

    @cached_property
    def originals(self) -> Indices | None:
        """For each row, the first that equals it. None if a sample suggests that few repeat."""
        sample = self.take(slice(None, None, max(1, len(self) // _SAMPLE_OF_ROWS)))._hashes()
        if len(np.unique(sample)) == len(sample):
            return None
        _, first, inverse = np.unique(self._hashes(), return_index=True, return_inverse=True)
        originals = first[inverse]
        copies = np.flatnonzero(originals != np.arange(len(self)))
        for part in np.array_split(copies, 1 + self.matrix.size // _CHUNK):  # Hashes can collide.
            unequal = part[(self.matrix[part] != self.matrix[originals[part]]).nonzero()[0]]
            originals[unequal] = unequal
        return originals

    def _hashes(self) -> Floats:
        width = min(self.width, _HASHED_COLUMNS) if self.is_sparse else self.width
        factors = np.sin(np.arange(1, width + 1) ** 2.0)
        if not self.is_sparse:  # Not BLAS, whose rounding depends on where a row lies.
            return np.einsum("ij,j->i", self.matrix, factors)
        columns = self.matrix.indices if width == self.width else self.matrix.indices % width
        folded = self.matrix.data, columns, self.matrix.indptr
        return sparse.csr_array(folded, shape=(len(self), width)) @ factors

    def check_width(self, other: "Vectors") -> None:
        if self.width != other.width:
            raise ValueError(
                f"Rows of {self.width} and of {other.width} features cannot be paired."
            )

    def dots(self, other: "Vectors") -> Floats:
        """The dot product of each row with each of ``other``'s, in a fresh dense array."""
        self.check_width(other)
        if self.width >= WIDE and not (self.is_sparse or other.is_sparse):
            return dots_by_slices(self.matrix, other.matrix)
        product = self.matrix @ other.matrix.T
        return product.toarray() if self.is_sparse and other.is_sparse else np.asarray(product)

    def squared_distances(self, other: "Vectors") -> Floats:
        """Likewise for squared distances, accurate however far the rows are from the origin."""
        self.check_width(other)
        centre = other.centre()
        left, right = self.shifted(centre), other.shifted(centre)
        with np.errstate(over="ignore", invalid="ignore"):
            norms = left.squared_norms[:, None] + right.squared_norms
            distances = norms - 2 * left.dots(right)
            rows, cols = np.nonzero(~(distances > _CANCELLED * norms))
            # The difference of two sparse rows is sparse, however many features there are.
            both_sparse = self.is_sparse and other.is_sparse
            row_size = self._longest_row + other._longest_row if both_sparse else self.width
            for part in slices(len(rows), 1 + _CHUNK // (1 + row_size)):
                i, j = rows[part], cols[part]
                distances[i, j] = squared_norms(self.matrix[i] - other.matrix[j])
        return distances

    def centre(self) -> Floats:
        """A point to measure from, so that rounding follows the rows' spread and not their offset.

        It is a sample's mean. In data that is mostly zeros it is zero wherever a column has them,
        so that sparse rows stay sparse.
        """
        sample = self.sample()
        count = max(1, len(sample))
        if self.is_sparse:
            columns = sample.matrix.indices
            filled = np.bincount(columns, minlength=self.width)
            mean: Floats = np.bincount(columns, sample.matrix.data / count, self.width)
        else:
            mean = np.empty(self.width)
            step = max(1, _CHUNK // count)  # A sample of very wide rows is still large.
            for part in slices(self.width, step):
                mean[part] = (sample.matrix[:, part] / count).sum(axis=0)
            if sample.nonzeros > SPARSE_BELOW * count * self.width:
                return mean
            filled = np.count_nonzero(sample.matrix, axis=0)
        return np.where(filled > 0.97 * count, mean, 0.0)

    def shifted(self, centre: Floats) -> "Vectors":
        """The rows less ``centre``."""
        if not centre.any():
            return self
        if not self.is_sparse:
            is_small = self.matrix.size <= _CHUNK
            return Vectors(
                self.matrix - centre if is_small else subtract(self.matrix, centre, float)[0]
            )
        ones = sparse.csr_array(np.ones((len(self), 1)))
        return Vectors(sparse.csr_array(self.matrix) - ones @ sparse.csr_array(centre[None]))

    def shifted_array(self, centre: Floats, dtype: type) -> tuple[Floats, Floats]:
        """The rows less ``centre`` as a C-ordered array of ``dtype``, and their squared norms."""
        matrix = self.dense()
        if matrix.dtype == dtype and not centre.any():
            return np.ascontiguousarray(matrix), subtract(matrix, centre, None)[1]
        return subtract(matrix, centre, dtype)

    def distances_to(self, centre: Floats) -> Floats:
        """Squared. For dense rows."""
        return subtract(self.matrix, centre, None)[1]

    def column_moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each column's weighted mean and variance."""
        share = weights / weights.sum()
        if not self.is_sparse:  # In chunks, which also serves an array on disk, of any type.
            parts = slices(len(self), max(1, _CHUNK // self.width))
            mean: Any = sum(share[part] @ self.matrix[part] for part in parts)
            spread: Any = sum(share[part] @ np.square(self.matrix[part] - mean) for part in parts)
            return mean, spread
        mean = self.matrix.T @ share
        columns, shares = self.matrix.indices, np.repeat(share, np.diff(self.matrix.indptr))
        stored = np.bincount(columns, shares * (self.matrix.data - mean[columns]) ** 2, self.width)
        is_full = np.bincount(columns, minlength=self.width) == len(self)
        absent = np.where(is_full, 0.0, 1 - np.bincount(columns, shares, self.width))
        return mean, stored + np.maximum(absent, 0) * mean**2
