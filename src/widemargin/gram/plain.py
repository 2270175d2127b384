"""The paths that serve any kernel: tiles computed by the kernel itself, or a matrix in memory."""

from typing import Any

import numpy as np

from widemargin.gram.base import TILE, BaseGram, require_finite
from widemargin.kernels.base import Kernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.threads import run_in_slices, serial_blas


class TiledGram(BaseGram):
    """Asks the kernel for one tile at a time."""

    def __init__(self, kernel: Kernel, samples: Any) -> None:
        self._kernel, self._samples = kernel, samples
        with np.errstate(over="ignore", invalid="ignore"):
            self._diag = require_finite(kernel._diag(samples))

    def block(self, rows: Indices, cols: Indices) -> Floats:
        block = np.empty((len(rows), len(cols)))
        if not block.size:
            return block
        left = self._samples.take(rows)

        def fill(span: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                tile = self._kernel._block(left, self._samples.take(cols[span]))
            block[:, span] = require_finite(tile)

        with serial_blas:
            run_in_slices(fill, len(cols), max(TILE // 4, TILE * TILE // len(rows)))
        return block


class StoredGram(BaseGram):
    """A matrix that already exists."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix
        self._diag = matrix.diagonal().astype(np.float64)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        block = np.empty((len(rows), len(cols)))
        _gather(self._matrix, rows, cols, block)
        return block


@jit_in_place
def _gather(matrix: Floats, rows: Indices, cols: Indices, block: Floats) -> None:
    for a in range(len(rows)):
        for b in range(len(cols)):
            block[a, b] = matrix[np.uint64(rows[a]), np.uint64(cols[b])]


class TiledExpansion:
    """``kernel(X, support) @ weights``, a tile at a time."""

    def __init__(self, kernel: Kernel, support: Any, weights: Matrix) -> None:
        self._kernel = kernel
        spans = np.split(np.arange(len(support)), range(TILE, len(support), TILE))
        self._tiles = [(support.take(span), weights[span].T) for span in spans if len(span)]
        self._outputs = weights.shape[1]

    def __call__(self, samples: Any) -> Floats:
        sums = np.zeros((len(samples), self._outputs))

        def add_tiles(part: slice) -> None:
            left = samples.take(np.arange(part.start, part.stop))
            for support, weights in self._tiles:
                with np.errstate(over="ignore", invalid="ignore"):
                    sums[part] += (weights @ self._kernel._block(left, support).T).T

        if len(samples) <= TILE:
            add_tiles(slice(0, len(samples)))
        else:
            with serial_blas:
                run_in_slices(add_tiles, len(samples), TILE)
        return sums
