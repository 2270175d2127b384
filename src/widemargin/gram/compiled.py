"""The tiles and their cache as a ``CompiledGram``, which the solver calls without Python."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.gram import columns, squares, tiles
from widemargin.gram.columns import Slots, in_order, make_room, occupy
from widemargin.gram.layouts import TRANSFORM_COST
from widemargin.gram.panels import COLUMNS, PANEL
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.indexing import padded, take
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import as_matrix
from widemargin.runtime.tasks import Closure, Task
from widemargin.runtime.team import Team, run_in_parts
from widemargin.solvers.protocol import BLOCK_JOB, ESTIMATE_JOB, PRODUCT_JOB, CompiledGram

_INDEX, _DOUBLE, _SINGLE = np.empty(0, np.int64), np.empty(0), np.empty(0, np.float32)
_BLOCK = np.empty((0, 0), np.float32)

_LONGEST_PANEL = 2e8  # Work of a panel against a span of columns: some 5 ms.
_SPANS = 8  # The most that a panel of a square may take at once.
_PACKING = 16  # A panel costs as much to pack as this many columns do to compute.
_READ_WORK, _GATHER_WORK = 16.0, 50.0  # Of a cached value.


class ErrorTerms(NamedTuple):
    """For row ``i``, the error of a float32 ``K @ w`` is at most
    ``per_mass[i] * (K @ (per_column * |w|))[i] + per_size[i] * (sizes @ |w|)``.

    Of the first part, at most ``from_sums`` is from adding up. The rest is in the kernel values
    themselves, which are the same each time, so a change that is undone takes its error with it.
    """

    per_mass: Floats
    per_column: Floats
    per_size: Floats
    sizes: Floats
    from_sums: float

    @classmethod
    def of_values(
        cls, relative: Floats, of_sum: float, per_column: Floats, absolute: Floats
    ) -> "ErrorTerms":
        """For values that are not negative, from each row's bounds on their errors."""
        per_mass = 1.01 * (relative + of_sum)
        # The mass is itself a float32 sum, of terms that may cancel.
        from_sums = of_sum / per_mass.min() + 10 * of_sum
        return cls(per_mass, per_column, absolute, np.ones(len(relative)), from_sums)


class Tiles(NamedTuple):
    """The tasks of ``tiles.py`` on all the rows, and the work of one value in each precision."""

    fill: Closure
    fill_square: Closure
    estimate: Closure
    multiply: Closure
    work: float
    exact_work: float

    @classmethod
    def of(cls, rough: tiles.Sides, exact: tiles.Sides, work: float, exact_work: float) -> "Tiles":
        fill = tiles.fill.bind(rough, (_INDEX, _INDEX, _BLOCK, _INDEX))
        estimate = tiles.estimate.bind(rough, (_INDEX, _INDEX, _SINGLE, _SINGLE, _DOUBLE, _DOUBLE))
        example = _INDEX, _INDEX, _DOUBLE, _DOUBLE, _DOUBLE, np.empty((0, 0))
        square = squares.fill_square.bind(fill, (_INDEX, _BLOCK))
        return cls(fill, square, estimate, tiles.multiply.bind(exact, example), work, exact_work)


def compile_gram(
    source: Tiles,
    errors: ErrorTerms,
    typical_error: float,
    cache: tuple[Floats, Slots, Indices],
    keys: Indices,
    space: Floats,
) -> CompiledGram:
    """The cache's columns are for the rows in its index. ``keys`` are the problem's among those."""
    store, slots, index = cache
    add = columns.add_columns.bind(store, (_INDEX, _SINGLE, _SINGLE, _DOUBLE, _DOUBLE))
    gather = columns.gather_block.bind(store, (_INDEX, _INDEX, _INDEX, _INDEX, _INDEX, _BLOCK))
    scatter = columns.scatter_corner.bind(0, (_BLOCK, _INDEX, _BLOCK))
    space, spare = space[: len(space) // 2], space[len(space) // 2 :]
    rows, reading = index[keys], (gather, scatter, slots.slot_of)
    return CompiledGram(
        _block.bind((source, reading, keys, rows, spare), BLOCK_JOB),
        _estimate.bind((source, errors, add, cache, keys, rows), ESTIMATE_JOB),
        _product.bind((source.multiply, source.exact_work, rows), PRODUCT_JOB),
        space,
        typical_error,
        source.work,
    )


@jit
def _span(work: float) -> int:
    """The most columns to take at once, so that a task on one panel stays short."""
    return COLUMNS * (1 + int(_LONGEST_PANEL / (PANEL * COLUMNS * work)))


@jit
def _fill(
    team: Team,
    fill: Closure,
    work: float,
    rows: Indices,
    cols: Indices,
    out: Floats,
    slots: Indices,
) -> None:
    span = _span(work)
    for first in range(0, len(cols), span):
        some = cols[first : first + span]
        job = rows, some, out, slots[first : first + span]
        run_in_parts(team, fill, job, len(rows), PANEL, (len(some) + _PACKING) * work)


@Task
def _block(fixed: tuple[Any, ...], job: tuple[Team, Indices, Floats], _: int, __: int) -> None:
    source, (gather, scatter, slot_of), all_keys, all_rows, spare = fixed
    team, index, block = job
    size, keys = len(index), take(all_keys, index)
    slots, held, missing = keys.copy(), keys.copy(), keys.copy()
    n_held = 0
    for a in range(size):
        slots[a] = slot_of[keys[a]]
        held[n_held], missing[a - n_held] = a, a
        n_held += slots[a] >= 0
    held, missing = held[:n_held], missing[: size - n_held]
    if n_held:
        ascending, order = in_order(keys, len(slot_of))
        gathering = slots, ascending, order, held, missing, block
        run_in_parts(team, gather, gathering, n_held, 16, size * _GATHER_WORK)
    rows = take(all_rows, take(index, missing))
    corner = as_matrix(spare, len(rows), padded(len(rows), 16)) if n_held else block
    work = source.work
    if work >= squares.FEWEST_TERMS + TRANSFORM_COST and len(rows) <= _SPANS * _span(work):
        run_in_parts(team, source.fill_square, (rows, corner), len(rows), PANEL, len(rows) * work)
    else:
        _fill(team, source.fill, work, rows, rows, corner, np.arange(len(rows)))
    if n_held:
        run_in_parts(team, scatter, (corner, missing, block), len(rows), 16, len(rows) * _READ_WORK)


@Task
def _estimate(fixed: tuple[Any, ...], job: tuple[Any, ...], _: int, __: int) -> None:
    source, errors, add, (store, slots, index), all_keys, all_rows = fixed
    team, places, cols, weights, growth, product, error = job
    keys, rows = take(all_keys, cols), take(all_rows, places)
    if len(store):
        # A column is kept whole. When few of its rows are wanted, that is only worth it while
        # there is room to keep it until the rest are.
        new, freed = make_room(slots, keys, 2 * len(places) > len(index))
        _fill(team, source.fill, source.work, index, take(index, new), store, freed)
        occupy(slots, new, freed)

    unit = total = 0.0  # The weights are divided by the largest, to be in float32's range.
    for j in range(len(cols)):
        unit = max(unit, abs(weights[j]))
        total += abs(weights[j]) * errors.sizes[index[keys[j]]]
    # The cached columns go to the front, and the others to the back.
    where = np.empty(len(cols), np.int64)
    scaled, sizes = np.empty(len(cols), np.float32), np.empty(len(cols), np.float32)
    n_held = 0
    for j in range(len(cols)):
        slot = slots.slot_of[keys[j]]
        at = n_held if slot >= 0 else len(cols) - 1 - (j - n_held)
        where[at], scaled[at] = slot if slot >= 0 else index[keys[j]], weights[j] / unit
        size = growth[j] + errors.from_sums * abs(weights[j])
        sizes[at] = size * errors.per_column[index[keys[j]]] / unit
        n_held += slot >= 0

    product[:] = error[:] = 0
    if n_held:
        sums, mass = np.zeros(store.shape[1]), np.zeros(store.shape[1])
        reading = where[:n_held], scaled[:n_held], sizes[:n_held], sums, mass
        run_in_parts(team, add, reading, len(sums), 1024, n_held * _READ_WORK)
        for k in range(len(places)):
            product[k], error[k] = sums[all_keys[places[k]]], mass[all_keys[places[k]]]
    span = _span(source.work)
    for first in range(n_held, len(cols), span):
        last = min(len(cols), first + span)
        summing = rows, where[first:last], scaled[first:last], sizes[first:last], product, error
        work = (last - first + _PACKING) * source.work
        run_in_parts(team, source.estimate, summing, len(rows), PANEL, work)
    for k, row in enumerate(rows):
        product[k] *= unit
        error[k] = errors.per_mass[row] * error[k] * unit + errors.per_size[row] * total


@Task
def _product(fixed: tuple[Any, ...], job: tuple[Any, ...], _: int, __: int) -> None:
    """Where the rows are among the columns, only half of the kernel values are computed."""
    (multiply, work, all_rows), (team, places, cols, weights, product) = fixed, job
    weight_of = np.zeros(len(all_rows))
    for j in range(len(cols)):
        weight_of[cols[j]] = weights[j]
    # Those on both sides come first, in the same order.
    order, own = np.empty(len(places), np.int64), np.empty(len(cols))
    lefts, rights = np.empty(len(places), np.int64), np.empty(len(cols), np.int64)
    n_both = 0
    for k, place in enumerate(places):
        at = n_both if weight_of[place] else len(places) - 1 - (k - n_both)
        order[at], lefts[at] = k, all_rows[place]
        if weight_of[place]:
            rights[at], own[at], weight_of[place] = lefts[at], weight_of[place], 0
            n_both += 1
    count = n_both
    for col in cols:
        if weight_of[col]:
            rights[count], own[count] = all_rows[col], weight_of[col]
            count += 1

    sums, row_weights, first = np.zeros(len(places)), own[:n_both].copy(), 0
    narrow = min(_span(work), COLUMNS * min(20, max(4, n_both // (4 * COLUMNS))))
    mirrored = np.empty((padded(n_both, PANEL) // PANEL, narrow))
    while first < count:
        last = min(n_both, first + narrow) if first < n_both else min(count, first + _span(work))
        top = first if first < n_both else 0
        row_weights[first:last] = 0  # The square on the diagonal is computed whole.
        below = row_weights[top : n_both if last < n_both else top]
        summing = lefts[top:], rights[first:last], own[first:last], sums[top:], below, mirrored
        run_in_parts(
            team, multiply, summing, len(sums) - top, PANEL, (last - first + _PACKING) * work
        )
        for panel in range(padded(len(below), PANEL) // PANEL):
            for j in range(last - first):
                sums[first + j] += mirrored[panel, j]
        first = last
    for at in range(len(order)):
        product[order[at]] = sums[at]
