"""Keeps the active rows at the front of each cached column, so that a round reads only those.

LIBSVM does this whenever it shrinks. Here it waits until it has cost as much not to.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.gram.columns import PADDING, Slots
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit
from widemargin.runtime.tasks import Closure, Task
from widemargin.runtime.team import Team, run_in_parts

_SWAP_WORK = 100.0
_READ_FOR_A_SWAP = 32  # Values: a cache line at each end.
_READS = 2  # Of a column in a round: for the block, and for the gradient.


class RowOrder(NamedTuple):
    """Each row's place in a column, and the row at each place.

    Attributes
    ----------
    was_wanted
        The rows of the latest product.
    wasted
        In an array of one: the values that were read for nothing since the order last changed.
    """

    place_of: Indices
    row_at: Indices
    was_wanted: Mask
    wasted: Indices

    @classmethod
    def of(cls, n_rows: int) -> "RowOrder":
        return cls(np.arange(n_rows), np.arange(n_rows), np.ones(n_rows, bool), np.zeros(1, "i8"))


@jit
def chunks_of(order: RowOrder, rows: Indices) -> Indices:
    """Where each run of ``PADDING`` places starts that has one of ``rows``."""
    is_used = np.zeros(len(order.row_at) // PADDING + 1, np.bool_)
    for row in rows:
        is_used[np.uint64(order.place_of[np.uint64(row)] // PADDING)] = True
    chunks, count = np.empty(len(is_used), np.int64), 0
    for chunk in range(len(is_used)):
        chunks[count] = chunk * PADDING
        count += is_used[chunk]
    return chunks[:count]


@jit
def reorder_if_due(
    team: Team, swap: Closure, slots: Slots, order: RowOrder, rows: Indices, n_cols: int
) -> None:
    """Note a product of ``n_cols`` columns at ``rows``. ``swap`` is ``swap_rows`` on the cache."""
    place_of, row_at, is_wanted, wasted = order
    is_shrinking, n_swaps = True, 0
    for row in rows:
        is_shrinking &= is_wanted[np.uint64(row)]
        n_swaps += place_of[np.uint64(row)] >= len(rows)
    is_wanted[:] = False
    for row in rows:
        is_wanted[np.uint64(row)] = True
    if not (is_shrinking and n_swaps):  # Rows that are being reconstructed are wanted only once.
        return
    wasted[0] += _READS * n_cols * (PADDING * len(chunks_of(order, rows)) - len(rows))
    held, keys = np.empty(len(slots.key_in), np.int64), slots.key_in.copy()
    n_held = 0
    for slot, key in enumerate(keys):
        held[n_held] = slot
        n_held += key >= 0
    if wasted[0] <= n_held * min(len(row_at), _READ_FOR_A_SWAP * n_swaps):
        return

    wasted[0], front, back = 0, np.empty(n_swaps, np.int64), np.empty(n_swaps, np.int64)
    a, b = 0, len(rows)
    for k in range(n_swaps):
        while is_wanted[row_at[a]]:
            a += 1
        while not is_wanted[row_at[b]]:
            b += 1
        front[k], back[k], row_at[a], row_at[b] = a, b, row_at[b], row_at[a]
        place_of[row_at[a]], place_of[row_at[b]] = a, b
    for slot in held[:n_held]:  # The cache is empty meanwhile, in case this is interrupted.
        slots.slot_of[keys[slot]] = slots.key_in[slot] = -1
    run_in_parts(team, swap, (held, front, back), n_held, 1, n_swaps * _SWAP_WORK)
    for slot in held[:n_held]:
        slots.slot_of[keys[slot]], slots.key_in[slot] = slot, keys[slot]


@Task
def swap_rows(columns: Floats, job: tuple[Any, ...], start: int, stop: int) -> None:
    held, front, back = job
    for slot in held[start:stop]:
        column = columns[slot]
        for k in range(len(front)):
            a, b = np.uint64(front[k]), np.uint64(back[k])
            column[a], column[b] = column[b], column[a]
