"""Turns tiles of dot products into kernel values, and stores or sums them while in cache."""

from typing import Any

import numpy as np

from widemargin.gram.panels import COLUMNS, PANEL, arguments, new_panel, pack, zeros
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import (
    exp2,
    fma,
    lane_count,
    load,
    minimum,
    prefetch_to_write,
    splat,
    store,
)

# A transform is one of these, or a polynomial's degree.
EXP2, TANH = -1, -2

_STRIP = 4  # Registers: enough independent work to hide the latency of exp2.


@jit
def _apply_kernel(t: Any, transform: int) -> Any:
    if transform == EXP2:
        return exp2(t)
    one = splat(1, t)
    if transform == TANH:  # Of t * log(2) / 2.
        return one - splat(2, t) / (exp2(minimum(t, splat(64, t))) + one)
    power = t if transform & 1 else one
    while transform > 1:
        t, transform = t * t, transform >> 1
        if transform & 1:
            power = power * t
    return power


@jit
def fill(
    left: Any,
    rows: Indices,
    right: Any,
    cols: Indices,
    transform: int,
    out: Floats,
    slots: Indices,
    start: int,
) -> None:
    """``out[slots[j], start + i] = K[rows[i], cols[j]]``."""
    panel, tile = new_panel(left), zeros(COLUMNS * PANEL, out)
    lanes = lane_count(load(tile, 0, _STRIP))
    for top in range(0, len(rows), PANEL):
        height = min(PANEL, len(rows) - top)
        pack(left, rows[top : top + height], panel)
        for first in range(0, len(cols), COLUMNS):
            arguments(panel, right, cols[first : first + COLUMNS], tile)
            for j in range(min(COLUMNS, len(cols) - first)):
                slot = slots[first + j]
                # The writes jump from row to row, which the processor cannot foresee.
                ahead = slots[min(first + j + COLUMNS, len(cols) - 1)] * out.shape[1] + start + top
                for i in range(0, PANEL + 1, 64 // out.itemsize):
                    prefetch_to_write(out, ahead + i)
                for i in range(0, height, lanes):
                    values = _apply_kernel(load(tile, j * PANEL + i, _STRIP), transform)
                    if i + lanes <= height:
                        store(out, slot * out.shape[1] + start + top + i, values)
                    else:
                        store(tile, j * PANEL + i, values)
                        for rest in range(i, height):
                            out[slot, start + top + rest] = tile[j * PANEL + rest]


@jit
def estimate(
    left: Any,
    rows: Indices,
    right: Any,
    cols: Indices,
    transform: int,
    weights: Floats,
    product: Floats,
    mass: Floats,
) -> None:
    """Add ``K @ weights`` to ``product`` and ``K @ |weights|`` to ``mass``.

    Each tile is summed in the weights' type, and the tiles' sums in float64.
    """
    panel, tile = new_panel(left), zeros(COLUMNS * PANEL, weights)
    sums = zeros(2 * PANEL, weights)
    zero = load(sums, 0, _STRIP)
    for top in range(0, len(rows), PANEL):
        height = min(PANEL, len(rows) - top)
        pack(left, rows[top : top + height], panel)
        for first in range(0, len(cols), COLUMNS):
            arguments(panel, right, cols[first : first + COLUMNS], tile)
            for i in range(0, PANEL, lane_count(zero)):
                signed = unsigned = zero
                for j in range(min(COLUMNS, len(cols) - first)):
                    values = _apply_kernel(load(tile, j * PANEL + i, _STRIP), transform)
                    weight = weights[np.uint64(first + j)]
                    signed = fma(values, splat(weight, zero), signed)
                    unsigned = fma(values, splat(abs(weight), zero), unsigned)
                store(sums, i, signed)
                store(sums, PANEL + i, unsigned)
            for i in range(height):
                product[np.uint64(top + i)] += sums[i]
                mass[np.uint64(top + i)] += sums[np.uint64(PANEL + i)]


@jit
def expand(
    left: Any,
    rows: Indices,
    right: Any,
    cols: Indices,
    transform: int,
    starts: Indices,
    outputs: Indices,
    weights: Floats,
    span: int,
    out: Floats,
) -> None:
    """``out += K @ W``, where ``W`` is the CSR matrix ``(weights, outputs, starts)``.

    The sums move to ``out`` after each ``span`` of columns.
    """
    panel, tile = new_panel(left), zeros(COLUMNS * PANEL, weights)
    sums = zeros(out.shape[1] * PANEL, weights)
    lanes = lane_count(load(tile, 0, _STRIP))
    for top in range(0, len(rows), PANEL):
        height = min(PANEL, len(rows) - top)
        pack(left, rows[top : top + height], panel)
        for first in range(0, len(cols), COLUMNS):
            arguments(panel, right, cols[first : first + COLUMNS], tile)
            count = min(COLUMNS, len(cols) - first)
            for at in range(0, count * PANEL, lanes):
                store(tile, at, _apply_kernel(load(tile, at, _STRIP), transform))
            for j in range(count):
                for place in range(starts[first + j], starts[first + j + 1]):
                    at, weight = outputs[np.uint64(place)] * PANEL, weights[np.uint64(place)]
                    for i in range(0, PANEL, lanes):
                        values = load(tile, j * PANEL + i, _STRIP)
                        total = fma(values, splat(weight, values), load(sums, at + i, _STRIP))
                        store(sums, at + i, total)
            if first + count == len(cols) or (first + count) % span == 0:
                for output in range(out.shape[1]):
                    for i in range(height):
                        held = np.uint64(output * PANEL + i)
                        out[np.uint64(top + i), np.uint64(output)] += sums[held]
                        sums[held] = 0
