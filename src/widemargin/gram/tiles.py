"""Turns tiles of dot products into kernel values, and stores or sums them while in cache."""

from typing import Any

import numpy as np

from widemargin.gram import featurewise_panels, panels
from widemargin.gram.panels import COLUMNS, PANEL
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import by_type, jit
from widemargin.runtime.simd import (
    add_to,
    converted,
    exp2,
    fma,
    lane_count,
    lane_sum,
    load,
    minimum,
    prefetch_to_write,
    splat,
    store,
)
from widemargin.runtime.tasks import Task

# A transform is one of these, or a polynomial's degree.
EXP2, TANH = -1, -2

Sides = tuple[Any, Any, int]  # What the rows index, what the columns index, and the transform.

_STRIP = 4  # Registers: enough independent work to hide the latency of exp2.
_STEPS: dict[Any, Any] = panels.STEPS | featurewise_panels.STEPS


def _by_layout(step: int, position: int, **options: bool) -> Any:
    """That step's function, for the class of the rows at that position among the arguments."""
    classes, functions = list(_STEPS), (steps[step] for steps in _STEPS.values())
    return by_type(
        lambda *types: classes.index(types[position].instance_class), *functions, **options
    )


new_panel = _by_layout(0, position=0)
pack = _by_layout(1, position=0, counts_references=False)
arguments = _by_layout(2, position=1, counts_references=False)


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


@Task
def fill(
    sides: Sides, job: tuple[Indices, Indices, Floats, Indices], start: int, stop: int
) -> None:
    """``out[slots[j], i] = K[rows[i], cols[j]]``, for ``i`` from ``start`` to ``stop``."""
    (left, right, transform), (rows, cols, out, slots) = sides, job
    panel, tile = new_panel(left), np.zeros(COLUMNS * PANEL, out.dtype)
    lanes = lane_count(load(tile, 0, _STRIP))
    for top in range(start, stop, PANEL):
        height = min(PANEL, stop - top)
        pack(left, rows[top : top + height], panel)
        for first in range(0, len(cols), COLUMNS):
            arguments(panel, right, cols[first : first + COLUMNS], tile)
            for j in range(min(COLUMNS, len(cols) - first)):
                slot = slots[first + j]
                # The writes jump from row to row, which the processor cannot foresee.
                ahead = slots[min(first + j + COLUMNS, len(cols) - 1)] * out.shape[1] + top
                for i in range(0, PANEL + 1, 64 // out.itemsize):
                    prefetch_to_write(out, ahead + i)
                for i in range(0, height, lanes):
                    values = _apply_kernel(load(tile, j * PANEL + i, _STRIP), transform)
                    if i + lanes <= height:
                        store(out, slot * out.shape[1] + top + i, values)
                    else:
                        store(tile, j * PANEL + i, values)
                        for rest in range(i, height):
                            out[slot, top + rest] = tile[j * PANEL + rest]


@Task
def estimate(sides: Sides, job: tuple[Any, ...], start: int, stop: int) -> None:
    """Add ``K @ weights`` to ``product`` and ``K @ sizes`` to ``mass``, for some rows.

    Each tile is summed in float32, and the tiles' sums in float64.
    """
    (left, right, transform), (rows, cols, weights, sizes, product, mass) = sides, job
    panel, tile = new_panel(left), np.zeros(COLUMNS * PANEL, weights.dtype)
    sums = np.zeros(2 * PANEL, product.dtype)
    zero = splat(0, load(tile, 0, _STRIP))
    for top in range(start, stop, PANEL):
        height = min(PANEL, stop - top)
        pack(left, rows[top : top + height], panel)
        for first in range(0, len(cols), COLUMNS):
            arguments(panel, right, cols[first : first + COLUMNS], tile)
            for i in range(0, PANEL, lane_count(zero)):
                signed = unsigned = zero
                for j in range(min(COLUMNS, len(cols) - first)):
                    values = _apply_kernel(load(tile, j * PANEL + i, _STRIP), transform)
                    signed = fma(values, splat(weights[np.uint64(first + j)], zero), signed)
                    unsigned = fma(values, splat(sizes[np.uint64(first + j)], zero), unsigned)
                add_to(sums, i, converted(signed, sums))
                add_to(sums, PANEL + i, converted(unsigned, sums))
        for i in range(PANEL):
            if i < height:
                product[np.uint64(top + i)] += sums[i]
                mass[np.uint64(top + i)] += sums[PANEL + i]
            sums[i] = sums[PANEL + i] = 0


@Task
def multiply(sides: Sides, job: tuple[Any, ...], start: int, stop: int) -> None:
    """Add ``K @ weights`` to ``product`` in float64, for some rows.

    The first rows may have ``row_weights``. Each panel of those also writes ``row_weights @ K`` in
    its own row of ``mirrored``, so that one kernel value serves on both sides of the diagonal.
    """
    (left, right, transform), (rows, cols, weights, product, row_weights, mirrored) = sides, job
    panel, tile = new_panel(left), np.zeros(COLUMNS * PANEL, weights.dtype)
    sums, own = np.zeros(PANEL, weights.dtype), np.zeros(PANEL, weights.dtype)
    zero = load(sums, 0, _STRIP)
    for top in range(start, stop, PANEL):
        height = min(PANEL, stop - top)
        pack(left, rows[top : top + height], panel)
        for i in range(PANEL):
            sums[i], own[i] = 0, row_weights[top + i] if top + i < len(row_weights) else 0
        for first in range(0, len(cols), COLUMNS):
            arguments(panel, right, cols[first : first + COLUMNS], tile)
            for j in range(min(COLUMNS, len(cols) - first)):
                weight, across = splat(weights[np.uint64(first + j)], zero), zero
                for i in range(0, height, lane_count(zero)):
                    values = _apply_kernel(load(tile, j * PANEL + i, _STRIP), transform)
                    store(sums, i, fma(values, weight, load(sums, i, _STRIP)))
                    across = fma(values, load(own, i, _STRIP), across)
                if top < len(row_weights):
                    mirrored[top // PANEL, first + j] = lane_sum(across)
        for i in range(height):
            product[np.uint64(top + i)] += sums[i]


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

    The sums move to float64 after each ``span`` of columns.
    """
    panel, tile = new_panel(left), np.zeros(COLUMNS * PANEL, weights.dtype)
    sums, totals = np.zeros(out.shape[1] * PANEL, weights.dtype), np.zeros(out.shape[1] * PANEL)
    zero = splat(0, load(tile, 0, _STRIP))
    lanes = lane_count(zero)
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
                for at in range(0, len(sums), lanes):
                    add_to(totals, at, converted(load(sums, at, _STRIP), totals))
                    store(sums, at, zero)
        for i in range(height):
            for output in range(out.shape[1]):
                out[np.uint64(top + i), output] += totals[np.uint64(output * PANEL + i)]
        totals[:] = 0
