"""A whole kernel matrix, computed and kept in half: for many small blocks that cover it."""

import numpy as np

from widemargin.gram.base import BaseGram
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.threads import run_in_slices
from widemargin.solvers.protocol import Gram

_BAND = 128


class TriangleGram(BaseGram):
    """The lower triangle of ``source[order][:, order]``, in bands of columns one after another."""

    def __init__(self, source: Gram, order: Indices) -> None:
        n, columns = len(order), np.arange(len(order))
        tops = columns[::_BAND]
        ends = np.cumsum((n - tops) * _BAND)
        # Row ``i`` of column ``j`` is at ``origins[j] + i * _BAND``.
        self._origins = (ends - n * _BAND)[columns // _BAND] + columns % _BAND
        self._values = np.empty(ends[-1])
        self._diag = source.diag()[order]

        def fill(band: slice) -> None:
            block, end = source.block(order[band.start :], order[band]), ends[band.start // _BAND]
            room = self._values[end - len(block) * _BAND : end].reshape(-1, _BAND)
            room[:, : block.shape[1]] = block

        run_in_slices(fill, n, _BAND)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        block = np.empty((len(rows), len(cols)))
        _gather(self._values, self._origins, rows, cols, block)
        return block


@jit_in_place
def _gather(values: Floats, origins: Indices, rows: Indices, cols: Indices, block: Floats) -> None:
    for a in range(len(rows)):
        for b in range(len(cols)):
            row, col = max(rows[a], cols[b]), min(rows[a], cols[b])
            block[a, b] = values[np.uint64(origins[np.uint64(col)] + row * _BAND)]
