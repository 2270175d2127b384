"""Compiled scans of the gradient: its extremes, its worst violators, and rows to set aside.

A variable *can rise* if it is under its upper bound, and *can fall* if it is over its lower one.
At the optimum no variable that can rise has a smaller gradient than one of its group that can fall.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit


class State(NamedTuple):
    """``product`` and ``doubt`` have an entry for each row, the rest for each variable."""

    product: Floats
    doubt: Floats
    coef: Floats
    linear: Floats
    ridge: Floats
    lower: Floats
    upper: Floats
    group: Indices


@jit
def _sift(keys: Floats, items: Indices, key: float, item: int) -> None:
    """Replace the smallest key of a heap."""
    at, last = 0, len(keys) - 1
    while 2 * at < last:
        child = 2 * at + 1
        child += int(keys[min(child + 1, last)] < keys[child])
        if keys[child] >= key:
            break
        keys[at], items[at] = keys[child], items[child]
        at = child
    keys[at], items[at] = key, item


@jit
def survey(
    state: State, rows: Indices, n_groups: int, count: int, kept: Indices
) -> tuple[Floats, Floats, Indices]:
    """Each group's least gradient that can rise and greatest that can fall, and a working set.

    That is ``kept``, after up to ``count`` others: the most extreme of each side of each group.
    """
    product, _, coef, linear, ridge, lower, upper, group = state
    taken = np.zeros(len(coef), np.bool_)
    for v in kept:
        taken[v] = True
    each = max(1, count // (2 * n_groups))
    keys, items = np.full((2 * n_groups, each), -np.inf), np.full((2 * n_groups, each), -1)
    least, greatest = np.full(n_groups, np.inf), np.full(n_groups, -np.inf)
    for first in range(0, len(coef), len(product)):
        for row in rows:
            v = np.uint64(first + row)
            grad, g = product[np.uint64(row)] + linear[v] + ridge[v] * coef[v], np.uint64(group[v])
            rising = grad if coef[v] < upper[v] else np.inf
            falling = grad if coef[v] > lower[v] else -np.inf
            if -rising > keys[2 * group[v], 0]:
                least[g] = min(least[g], rising)
                if not taken[v]:
                    _sift(keys[2 * group[v]], items[2 * group[v]], -rising, first + row)
            if falling > keys[2 * group[v] + 1, 0]:
                greatest[g] = max(greatest[g], falling)
                if not taken[v]:
                    _sift(keys[2 * group[v] + 1], items[2 * group[v] + 1], falling, first + row)

    working, size = np.empty(items.size + len(kept), np.int64), 0
    for heap in range(2 * n_groups):
        for place in range(each):
            item = items[heap, place]
            if item >= 0 and not taken[item]:
                working[size], taken[item] = item, True
                size += 1
    for item in kept:
        working[size] = item
        size += 1
    return least, greatest, working[:size]


@jit
def gather(state: State, variables: Indices) -> tuple[Floats, Floats, Floats, Floats, Indices]:
    """The gradient, coefficient, bounds and group of each variable."""
    values, group = np.empty((4, len(variables))), np.empty(len(variables), np.int64)
    for k, v in enumerate(variables):
        own = state.linear[v] + state.ridge[v] * state.coef[v]
        values[0, k], values[1, k] = state.product[v % len(state.product)] + own, state.coef[v]
        values[2, k], values[3, k], group[k] = state.lower[v], state.upper[v], state.group[v]
    return values[0], values[1], values[2], values[3], group


@jit
def in_play(state: State, rows: Indices, low: Floats, high: Floats, trust: float) -> Mask:
    """Which rows have a variable that can rise from ``high`` or less, or fall from ``low`` or more.

    Each gradient is first given ``trust`` times its doubt, in the direction of violating.
    """
    product, doubt, coef, linear, ridge, lower, upper, group = state
    found = np.zeros(len(rows), np.bool_)
    for first in range(0, len(coef), len(product)):
        for k in range(len(rows)):
            row, v = np.uint64(rows[k]), np.uint64(first + rows[k])
            grad, slack = product[row] + linear[v] + ridge[v] * coef[v], trust * doubt[row]
            g = np.uint64(group[v])
            rises = (coef[v] < upper[v]) & (grad - slack <= high[g])
            found[k] |= rises | ((coef[v] > lower[v]) & (grad + slack >= low[g]))
    return found


@jit
def midpoints(least: Floats, greatest: Floats) -> tuple[Floats, float]:
    """The middle of each group's extremes, and the largest violation among the groups."""
    middle, violation = np.zeros(len(least)), 0.0
    for g in range(len(least)):
        low = least[g] if least[g] < np.inf else greatest[g]
        high = greatest[g] if greatest[g] > -np.inf else low
        if low > -np.inf:
            middle[g], violation = (low + high) / 2, max(violation, high - low)
    return middle, violation


@jit
def free_levels(state: State, otherwise: Floats) -> Floats:
    """The mean gradient of each group's free variables, or ``otherwise`` where it has none."""
    product, _, coef, linear, ridge, lower, upper, group = state
    levels, counts = otherwise.copy(), np.zeros(len(otherwise))
    for v in range(len(coef)):
        if lower[v] < coef[v] < upper[v]:
            grad, g = product[v % len(product)] + linear[v] + ridge[v] * coef[v], group[v]
            counts[g] += 1
            levels[g] += (grad - levels[g]) / counts[g]
    return levels


@jit
def measure(
    K: Floats,
    coef: Floats,
    linear: Floats,
    lower: Floats,
    upper: Floats,
    group: Indices,
    n_groups: int,
) -> tuple[Floats, Floats, Floats, float]:
    """From a whole Hessian: the gradient, each group's extremes, and the size of a row's terms."""
    gradient = linear.copy()
    largest = squares = constant = 0.0
    for v in range(len(coef)):
        largest, constant = max(largest, abs(K[v, v])), max(constant, abs(linear[v]))
        if coef[v] != 0:
            squares += coef[v] ** 2 * abs(K[v, v])
            for t in range(len(coef)):
                gradient[t] += coef[v] * K[v, t]
    least, greatest = np.full(n_groups, np.inf), np.full(n_groups, -np.inf)
    for v in range(len(coef)):
        if coef[v] < upper[v]:
            least[group[v]] = min(least[group[v]], gradient[v])
        if coef[v] > lower[v]:
            greatest[group[v]] = max(greatest[group[v]], gradient[v])
    return gradient, least, greatest, np.sqrt(largest) * np.sqrt(squares) + constant
