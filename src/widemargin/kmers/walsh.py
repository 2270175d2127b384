"""Smoothing a table of all DNA k-mers by any function of Hamming distance.

With two bits a letter, the distance between two k-mers depends only on their XOR. So the smoothing
is an XOR convolution, which the Walsh-Hadamard transform turns into a product, entry by entry.
"""

from collections.abc import Callable
from functools import cache
from math import comb

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import REGISTER_BYTES, load, store
from widemargin.runtime.threads import Result, run_in_slices

_LANES = REGISTER_BYTES // 8
_STRIP = 32  # Columns transformed together: with 1,024 rows they stay in the second-level cache.
_ENTRIES_A_TASK = 2**18


def krawtchouk(length: int, degree: int, distance: int) -> int:
    """The Krawtchouk polynomial of this ``degree`` for k-mers of four letters, at ``distance``."""
    return sum(
        (-1) ** t * 3 ** (degree - t) * comb(distance, t) * comb(length - distance, degree - t)
        for t in range(degree + 1)
    )


@cache
def eigenvalues(length: int, similarity: tuple[float, ...]) -> Floats:
    """Of ``similarity[distance(u, v)]``, by the eigenvector's count of nonzero digits."""
    return np.array(
        [
            sum(value * krawtchouk(length, h, j) for h, value in enumerate(similarity))
            for j in range(length + 1)
        ],
        np.float64,
    )


@cache
def nonzero_digits(length: int) -> Indices:
    """For each number below ``4**length``, how many of its digits in base 4 are not 0. uint8."""
    numbers = np.arange(4**length)
    return np.bitwise_count((numbers | numbers >> 1) & 0x55555555)


def empty_table(length: int) -> Floats:
    """It starts on a cache line, so that no vector load straddles two."""
    raw = np.empty(4**length + 8)
    return raw[-raw.ctypes.data % 64 // 8 :][: 4**length]


def smooth(
    table: Floats, length: int, similarity: tuple[float, ...], matching: int | None = None
) -> None:
    """Replace ``table[u]`` with the sum over ``v`` of ``similarity[distance(u, v)] * table[v]``.

    With ``matching``, only the k-mers that agree with ``u`` at that digit count.
    """
    grid = table.reshape(4 ** high_digits(length), -1)
    for_rows(lambda part: transform_rows(grid[part]), grid)
    filter_columns(grid, length, similarity, matching)
    for_rows(lambda part: transform_rows(grid[part]), grid)


def high_digits(length: int) -> int:
    """The table is transformed as a grid, whose row is picked by this many of a k-mer's digits."""
    return min(5, max(0, length - 6))


def for_rows(task: Callable[[slice], Result], grid: Floats) -> list[Result]:
    return run_in_slices(task, len(grid), _ENTRIES_A_TASK // grid.shape[1])


def filter_columns(
    grid: Floats, length: int, similarity: tuple[float, ...], matching: int | None = None
) -> None:
    """The middle step of ``smooth``: all that comes between the two transforms of the rows."""
    high, (height, width) = high_digits(length), grid.shape
    kept = -1 if matching is None else ~(3 << 2 * matching)
    row_digits = nonzero_digits(high)[np.arange(height) & kept >> 2 * (length - high)]
    column_digits = nonzero_digits(length - high)[np.arange(width) & kept]
    factors = eigenvalues(length - (matching is not None), similarity) / grid.size

    def along_columns(part: slice) -> None:
        _filter_columns(grid, part.start, part.stop, row_digits, column_digits, factors)

    run_in_slices(along_columns, width, _ENTRIES_A_TASK // height)


@jit
def _transform(values: Floats, stride: int) -> None:
    """Transform in place along each digit whose place value is ``stride`` or more."""
    while stride < len(values):
        if stride < _LANES:
            for start in range(0, len(values), 4 * stride):
                for i in range(start, start + stride):
                    p, q = np.uint64(i), np.uint64(i + stride)
                    r, s = np.uint64(i + 2 * stride), np.uint64(i + 3 * stride)
                    a, b = values[p] + values[q], values[p] - values[q]
                    c, d = values[r] + values[s], values[r] - values[s]
                    values[p], values[q], values[r], values[s] = a + c, b + d, a - c, b - d
        else:
            for start in range(0, len(values), 4 * stride):
                for i in range(start, start + stride, _LANES):
                    w, x = load(values, i, 1), load(values, i + stride, 1)
                    y, z = load(values, i + 2 * stride, 1), load(values, i + 3 * stride, 1)
                    store(values, i, (w + x) + (y + z))
                    store(values, i + stride, (w - x) + (y - z))
                    store(values, i + 2 * stride, (w + x) - (y + z))
                    store(values, i + 3 * stride, (w - x) - (y - z))
        stride *= 4


@jit
def transform_rows(grid: Floats) -> None:
    for row in range(len(grid)):
        values = grid[row]
        for i in range(len(values) // 4):  # The lowest digit, with its stride known.
            a, b = values[4 * i] + values[4 * i + 1], values[4 * i] - values[4 * i + 1]
            c, d = values[4 * i + 2] + values[4 * i + 3], values[4 * i + 2] - values[4 * i + 3]
            values[4 * i], values[4 * i + 1] = a + c, b + d
            values[4 * i + 2], values[4 * i + 3] = a - c, b - d
        _transform(values, 4)


@jit
def _filter_columns(
    grid: Floats,
    first: int,
    last: int,
    row_digits: Indices,
    column_digits: Indices,
    factors: Floats,
) -> None:
    """Transform down the columns, multiply and transform back, while each strip is in the cache."""
    height, width = grid.shape
    if height == 1:
        for j in range(first, last):
            grid[0, j] *= factors[column_digits[j]]
        return
    strip = np.empty(height * _STRIP)
    scales = np.empty((max(row_digits) + 1, _STRIP))
    for start in range(first, last, _STRIP):
        for digits in range(len(scales)):
            for j in range(_STRIP):
                scales[digits, j] = factors[digits + column_digits[start + j]]
        for row in range(height):
            for j in range(0, _STRIP, _LANES):
                store(strip, row * _STRIP + j, load(grid, row * width + start + j, 1))
        _transform(strip, _STRIP)
        for row in range(height):
            for j in range(0, _STRIP, _LANES):
                scale = load(scales, row_digits[row] * _STRIP + j, 1)
                store(strip, row * _STRIP + j, load(strip, row * _STRIP + j, 1) * scale)
        _transform(strip, _STRIP)
        for row in range(height):
            for j in range(0, _STRIP, _LANES):
                store(grid, row * width + start + j, load(strip, row * _STRIP + j, 1))
