"""Symmetric matrices of kernel values, of which only one triangle is computed."""

from collections.abc import Callable

import numpy as np

from widemargin.gram.panels import PANEL
from widemargin.runtime.arrays import Floats, Indices, slices
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import SQUARE, transpose
from widemargin.runtime.tasks import Closure, Task, call_part
from widemargin.runtime.threads import run_in_slices

FEWEST_TERMS = 32  # In a dot product. With fewer, copying a value costs as much as computing it.


def symmetric_matrix(
    block: Callable[[Indices, Indices], Floats], size: int, width: int, in_parallel: bool
) -> Floats:
    """All of ``block(rows, cols)``, from bands of ``width`` columns that end at the diagonal.

    Unless the bands run ``in_parallel``, they take turns and each may use every thread.
    """
    matrix, everyone = np.empty((size, size)), np.arange(size)

    def fill(band: slice) -> None:
        values = matrix[: band.stop, band] = block(everyone[: band.stop], everyone[band])
        matrix[band, : band.start] = values[: band.start].T

    if in_parallel:
        run_in_slices(fill, size, width)
    else:
        for band in slices(size, width):
            fill(band)
    return matrix


@Task
def fill_square(fill: Closure, job: tuple[Indices, Floats], start: int, stop: int) -> None:
    """Some panels of ``K[rows][:, rows]``, from the diagonal on. ``fill`` is ``tiles.fill``."""
    rows, out = job
    slots = np.arange(len(rows))
    for top in range(start, stop, PANEL):
        end = min(stop, top + PANEL)
        call_part(fill, (rows, rows[top:], out, slots[top:]), top, end)
        mirror(out, end, len(rows), top, end)


@jit
def mirror(matrix: Floats, top: int, bottom: int, left: int, right: int) -> None:
    """Copy a rectangle to the other side of the diagonal."""
    stride, starts = matrix.shape[1], np.empty(SQUARE, np.int64)
    low, far = bottom - (bottom - top) % SQUARE, right - (right - left) % SQUARE
    for first in range(left, far, 4 * SQUARE):  # So that both sides use whole cache lines.
        for i in range(top, low, SQUARE):
            for k in range(SQUARE):
                starts[k] = (i + k) * stride
            for j in range(first, min(far, first + 4 * SQUARE), SQUARE):
                transpose(matrix, j * stride + i, stride, matrix, starts, j)
    for i in range(top, bottom):
        for j in range(far if i < low else left, right):
            matrix[j, i] = matrix[i, j]
