"""The compiled parts of a cache of kernel columns: keeping track of them, and reading them."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit, jit_in_place
from widemargin.runtime.simd import add_to, converted, fma, lane_count, load, splat
from widemargin.runtime.tasks import Task

PADDING = 64  # A stored column's length is a multiple of this, so that no load passes its end.

_STRIP = 4  # Registers.
_AT_ONCE = 8  # Columns that are summed in their own type. More would outrun the prefetcher.


class Slots(NamedTuple):
    """Which column is where. The caller knows a column by a key, and -1 is none.

    ``last_used`` has the time of each slot's last use, and then the present time.
    """

    slot_of: Indices
    key_in: Indices
    last_used: Indices


@jit
def make_room(slots: Slots, keys: Indices, may_evict: bool) -> tuple[Indices, Indices]:
    """Empty a slot for as many of the missing ``keys`` as fit. Return those keys and slots.

    They stay empty until ``occupy``, in case the writing is interrupted.
    """
    slot_of, key_in, last_used = slots
    last_used[-1] += 1
    missing, count, now = np.empty(len(keys), np.int64), 0, last_used[-1]
    for key in keys:
        if slot_of[key] >= 0:
            last_used[slot_of[key]] = now
        else:
            missing[count] = key
            count += 1
    freed, found, age = np.empty(count, np.int64), 0, 0
    while found < count and age < (now if may_evict else 1):  # The least recently used go first.
        next_age = now
        for slot in range(len(key_in)):
            if last_used[slot] == age and found < count:
                freed[found] = slot
                found += 1
            elif last_used[slot] > age:
                next_age = min(next_age, last_used[slot])
        age = next_age
    for slot in freed[:found]:
        if key_in[slot] >= 0:
            slot_of[key_in[slot]] = -1
        key_in[slot], last_used[slot] = -1, 0
    return missing[:found], freed[:found]


@jit_in_place
def occupy(slots: Slots, keys: Indices, places: Indices) -> None:
    for k, place in enumerate(places):
        slots.slot_of[keys[k]], slots.key_in[place] = place, keys[k]
        slots.last_used[place] = slots.last_used[-1]


@Task
def add_columns(columns: Floats, job: tuple[Any, ...], start: int, stop: int) -> None:
    """Add the columns times ``weights`` to ``product``, and times ``sizes`` to ``mass``.

    ``start`` and ``stop`` are multiples of ``PADDING``.
    """
    slots, weights, sizes, product, mass = job
    zero = splat(0, load(columns, 0, _STRIP))
    for first in range(0, len(slots), _AT_ONCE):
        last = min(first + _AT_ONCE, len(slots))
        for i in range(start, stop, lane_count(zero)):
            signed = unsigned = zero
            for j in range(np.uint64(first), np.uint64(last)):
                values = load(columns, slots[j] * columns.shape[1] + i, _STRIP)
                signed = fma(values, splat(weights[j], zero), signed)
                unsigned = fma(values, splat(sizes[j], zero), unsigned)
            add_to(product, i, converted(signed, product))
            add_to(mass, i, converted(unsigned, mass))


@jit
def in_order(places: Indices, n: int) -> tuple[Indices, Indices]:
    """The ``places`` by cache line, and where each was. A column is then read from end to end."""
    ends = np.zeros(n // 16 + 2, np.int64)
    for place in places:
        ends[place // 16 + 1] += 1
    for line in range(1, len(ends)):
        ends[line] += ends[line - 1]
    ascending, order = np.empty(len(places), np.int64), np.empty(len(places), np.int64)
    for b, place in enumerate(places):
        ascending[ends[place // 16]], order[ends[place // 16]] = place, b
        ends[place // 16] += 1
    return ascending, order


@Task
def gather_block(columns: Floats, job: tuple[Any, ...], start: int, stop: int) -> None:
    """Fill some ``held`` rows of ``block``, and by symmetry their places in the other rows."""
    slots, ascending, order, held, missing, block = job
    for top in range(start, stop, 16):
        few = held[top : min(stop, top + 16)]
        for a in few:
            column, row = columns[slots[a]], block[a]
            for b in range(len(order)):
                row[np.uint64(order[b])] = column[np.uint64(ascending[b])]
        for b in missing:
            for a in few:
                block[np.uint64(b), np.uint64(a)] = block[np.uint64(a), np.uint64(b)]


@Task
def scatter_corner(_: int, job: tuple[Floats, Indices, Floats], start: int, stop: int) -> None:
    corner, places, block = job
    for a in range(start, stop):
        source, row = corner[a], block[places[a]]
        for b in range(len(places)):
            row[np.uint64(places[b])] = source[b]
