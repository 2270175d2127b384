"""Nystrom's feature map: the projection of each sample onto the span of some landmarks."""

import functools
import itertools
from typing import Any

import numpy as np
from scipy import linalg, sparse

from widemargin.gram import rounding
from widemargin.gram.base import require_finite
from widemargin.gram.build import Expansion, build_expansion, build_gram
from widemargin.gram.vector import FUSED_KERNELS
from widemargin.kernels.base import Kernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import check_abandoned, run_in_slices
from widemargin.samples.rows import Rows, dense_moments, sum_over_slices

_DEPENDENT = 1e-12  # A landmark is dropped if the others span all but this share of it.
_PANEL = 256  # Columns of the triangular map that are multiplied at a time.
_TILE_ROWS = 512
_CHUNK_OUTPUTS, _CHUNK_INPUTS = 2**24, 2**19  # Kernel values, and values of X, in one task.
_ALWAYS_FLOAT64 = 2**20  # Larger sets of features are rounded to float32.
_SINGLE_GAIN = 300  # The most by which a float32 product may magnify its inputs' rounding.


class NystromMap:
    """Features whose dot products are the kernel's, as far as the landmarks span them.

    They are measured from the landmarks' mean. That changes only the intercept of a model on them,
    and it removes a direction, shared by all rows, that would slow the solvers.
    """

    def __init__(self, kernel: Kernel, X: Matrix, index: Indices) -> None:
        """The landmarks are those of ``X[index]`` that the others do not span."""
        self.kernel = kernel
        candidates = X[index].astype(np.float64) if kernel._input == "vectors" else X[index]
        all_rows = np.arange(candidates.shape[0])
        encoded = kernel._encode(candidates)
        gram = build_gram(kernel, encoded, 0).block(all_rows, all_rows)
        chosen, self._whitening = _whiten(gram, kernel._convex)
        check_abandoned()
        self.index, self.landmarks = index[chosen], candidates[chosen]
        self.encoded = encoded.take(chosen)
        self._mean = gram.mean(axis=0)[chosen]
        self.width = len(chosen)
        self._kernel_values = self._expansion()

        size = float(np.abs(gram.diagonal()).max())
        self._type = np.float32 if rounding.in_range(size) else np.float64
        # Later features are differences of nearly equal kernel values, and magnify their rounding.
        magnification = np.linalg.norm(self._whitening, axis=0) * np.sqrt(size)
        self._panels = []
        for start in range(0, self.width, _PANEL):
            stop = start + _PANEL
            panel = self._whitening[:stop, start:stop]
            is_stable = magnification[:stop].max() < _SINGLE_GAIN
            self._panels.append(np.array(panel, self._type if is_stable else np.float64))

    def _expansion(self) -> Expansion:
        if type(self.kernel) not in FUSED_KERNELS:
            return functools.partial(_block_with, self.kernel, self.encoded)
        identity = sparse.eye_array(self.width, format="csr")
        return build_expansion(self.kernel, self.encoded, identity)

    def __getstate__(self) -> dict[str, Any]:
        """What is laid out for this processor is made again on a cluster's workers."""
        return {**vars(self), "_kernel_values": None, "encoded": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, encoded=state["kernel"]._encode(state["landmarks"]))
        self._kernel_values = self._expansion()

    def features(self, X: Matrix, index: Indices, exact: bool) -> Floats:
        """Of ``X[index]``. Unless they must be ``exact``, float32 is used where it is safe."""
        out = np.empty((len(index), self.width), np.float64 if exact else self._type)

        def write(part: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                tile = self._kernel_values(self.kernel._encode(X[index[part]]))
                tile -= self._mean
                if exact:
                    out[part] = tile @ self._whitening
                else:
                    tiles = {8: tile, 4: tile.astype(np.float32)}
                    for start, panel in zip(itertools.count(0, _PANEL), self._panels):
                        columns = tiles[panel.itemsize][:, : len(panel)]
                        np.matmul(columns, panel, out=out[part, start : start + _PANEL])
            require_finite(out[part])

        run_in_slices(write, len(out), _TILE_ROWS)
        return out

    def expand(self, weights: Floats, intercept: Any) -> tuple[Floats, Any]:
        """A linear model on the features, as weights on the landmarks' kernel values."""
        coefficients = weights @ self._whitening.T
        return coefficients, intercept - coefficients @ self._mean

    def feature_sum(self, sums: Floats, total: float) -> Floats:
        """A weighted sum of rows' features, from that of their kernel values and of the weights."""
        return (sums - total * self._mean) @ self._whitening

    def rows(self, X: Matrix, budget: int) -> "Rows | StreamedRows":
        """The features of ``X``: stored if they fit in ``budget`` bytes, or else recomputed."""
        streamed = StreamedRows(self, X)
        values = X.shape[0] * self.width
        size = values * (8 if values <= _ALWAYS_FLOAT64 else 4)
        return streamed.take(np.arange(X.shape[0])) if size <= budget else streamed


def _block_with(kernel: Kernel, landmarks: Any, rows: Any) -> Floats:
    return kernel._block(rows, landmarks)


def _whiten(gram: Floats, convex: bool | None) -> tuple[Indices, Floats]:
    """Independent landmarks, and an upper triangular ``M`` that makes ``M.T @ gram @ M`` be 1."""
    if not convex:
        # A negative eigenvalue gives as good a feature as a positive one.
        values, vectors = linalg.eigh(gram)
        gram = (vectors * np.abs(values)) @ vectors.T
    largest = gram.diagonal().max()
    if not largest > 0:  # The kernel is zero, and so is its one feature.
        return np.zeros(1, np.int64), np.zeros((1, 1))
    factor, order, rank, _ = linalg.lapack.dpstrf(gram, tol=_DEPENDENT * largest)
    inverse = linalg.lapack.dtrtri(factor[:rank, :rank])[0]
    return order[:rank].astype(np.int64) - 1, np.triu(inverse)


def rows_a_chunk(X: Matrix, rank: int) -> int:
    """Few enough rows that their float64 copies are small, and that Ctrl-C need not wait."""
    return max(_TILE_ROWS, min(_CHUNK_OUTPUTS // rank, _CHUNK_INPUTS * X.shape[0] // (X.size + 1)))


class StreamedRows:
    """The features of rows that are too many to store. Each product reads ``X`` in chunks."""

    def __init__(self, mapping: NystromMap, X: Matrix) -> None:
        self._map, self._X, self.width = mapping, X, mapping.width
        self._chunk = rows_a_chunk(X, self.width)
        self._is_exact = len(self) * self.width <= _ALWAYS_FLOAT64

    def __len__(self) -> int:
        return int(self._X.shape[0])

    def detach(self) -> None:
        """As for ``Rows``. An array on disk may not fit in memory, and stays where it is."""
        if sparse.issparse(self._X) or not isinstance(self._X.base, np.memmap):
            self._X = self._X[np.arange(len(self))]

    def take(self, index: Indices) -> Rows:
        return Rows(self._map.features(self._X, index, self._is_exact))

    def dots(self, vector: Floats, shift: float = 0.0) -> Floats:
        kernel = self._map.kernel
        coefficients, shift = self._map.expand(vector, shift)
        out = np.full(len(self), shift)
        expansion = build_expansion(kernel, self._map.encoded, _column(coefficients))

        def add(part: slice) -> None:
            out[part] += require_finite(expansion(kernel._encode(self._X[part]))[:, 0])

        if vector.any():
            run_in_slices(add, len(self), self._chunk)
        return out

    def combine(self, weights: Floats) -> Floats:
        kernel, index = self._map.kernel, np.flatnonzero(weights)
        if not len(index):
            return np.zeros(self.width)

        def partial(part: slice) -> Floats:
            chunk, factors = kernel._encode(self._X[index[part]]), weights[index[part]]
            return build_expansion(kernel, chunk, _column(factors))(self._map.encoded)[:, 0]

        sums = sum_over_slices(partial, len(index), self._chunk)
        return self._map.feature_sum(sums, weights.sum())

    def moments(self, index: Indices, weights: Floats) -> Floats:
        def partial(part: slice) -> Floats:
            return dense_moments(self.take(index[part]).matrix, weights[part])

        return sum_over_slices(partial, len(index), max(_TILE_ROWS, 2**21 // self.width))


def _column(values: Floats) -> Matrix:
    return sparse.csr_array(values[:, None])
