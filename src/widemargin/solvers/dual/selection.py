"""Compiled scans of the gradient: working set selection, the stopping test, and shrinking.

A variable *can rise* if it is under its upper bound, and *can fall* if it is over its lower one.
These are the sets ``I_up`` and ``I_low`` of Keerthi et al. (2001). In each group, ``b_up`` is the
least gradient of a variable that can rise, and ``b_low`` the greatest of one that can fall. The
*violation* is ``b_low - b_up``, and at the optimum it is not positive. ``rho`` is the multiplier of
the group's equality constraint, as in LIBSVM. It lies between the two.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit

# Some variables' gradient, coefficients, lower and upper bounds, and groups.
Variables = tuple[Floats, Floats, Floats, Floats, Indices]


class State(NamedTuple):
    """``product`` and ``error_bound`` have an entry for each row, the rest for each variable."""

    product: Floats
    error_bound: Floats
    coef: Floats
    p: Floats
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
def select_working_set(
    state: State, rows: Indices, n_groups: int, count: int, kept: Indices
) -> tuple[Floats, Floats, Indices]:
    """Each group's ``b_up`` and ``b_low`` among ``rows``, and a working set.

    That is ``kept``, after up to ``count`` others: the most extreme of each side of each group.
    """
    product, _, coef, p, ridge, lower, upper, group = state
    taken = np.zeros(len(coef), np.bool_)
    for v in kept:
        taken[v] = True
    each = max(1, count // (2 * n_groups))
    keys, items = np.full((2 * n_groups, each), -np.inf), np.full((2 * n_groups, each), -1)
    b_up, b_low = np.full(n_groups, np.inf), np.full(n_groups, -np.inf)
    for first in range(0, len(coef), len(product)):
        for row in rows:
            v = np.uint64(first + row)
            grad, g = product[np.uint64(row)] + p[v] + ridge[v] * coef[v], np.uint64(group[v])
            rising = grad if coef[v] < upper[v] else np.inf
            falling = grad if coef[v] > lower[v] else -np.inf
            if -rising > keys[2 * group[v], 0]:
                b_up[g] = min(b_up[g], rising)
                if not taken[v]:
                    _sift(keys[2 * group[v]], items[2 * group[v]], -rising, first + row)
            if falling > keys[2 * group[v] + 1, 0]:
                b_low[g] = max(b_low[g], falling)
                if not taken[v]:
                    _sift(keys[2 * group[v] + 1], items[2 * group[v] + 1], falling, first + row)

    working_set, size = np.empty(items.size + len(kept), np.int64), 0
    for heap in range(2 * n_groups):
        for place in range(each):
            item = items[heap, place]
            if item >= 0 and not taken[item]:
                working_set[size], taken[item] = item, True
                size += 1
    for item in kept:
        working_set[size] = item
        size += 1
    return b_up, b_low, working_set[:size]


@jit
def gather(state: State, variables: Indices) -> Variables:
    values, group = np.empty((4, len(variables))), np.empty(len(variables), np.int64)
    for k, v in enumerate(variables):
        own = state.p[v] + state.ridge[v] * state.coef[v]
        values[0, k], values[1, k] = state.product[v % len(state.product)] + own, state.coef[v]
        values[2, k], values[3, k], group[k] = state.lower[v], state.upper[v], state.group[v]
    return values[0], values[1], values[2], values[3], group


@jit
def may_violate(state: State, rows: Indices, low: Floats, high: Floats, error_share: float) -> Mask:
    """Which rows have a variable that can rise from ``high`` or less, or fall from ``low`` or more.

    Each gradient is first moved towards violating, by ``error_share`` times its error bound.
    """
    product, error_bound, coef, p, ridge, lower, upper, group = state
    found = np.zeros(len(rows), np.bool_)
    for first in range(0, len(coef), len(product)):
        for k in range(len(rows)):
            row, v = np.uint64(rows[k]), np.uint64(first + rows[k])
            grad, slack = product[row] + p[v] + ridge[v] * coef[v], error_share * error_bound[row]
            g = np.uint64(group[v])
            rises = (coef[v] < upper[v]) & (grad - slack <= high[g])
            found[k] |= rises | ((coef[v] > lower[v]) & (grad + slack >= low[g]))
    return found


@jit
def midpoints(b_up: Floats, b_low: Floats) -> tuple[Floats, float]:
    """The middle of each group's ``b_up`` and ``b_low``, and the groups' largest violation."""
    middle, violation = np.zeros(len(b_up)), 0.0
    for g in range(len(b_up)):
        low = b_up[g] if b_up[g] < np.inf else b_low[g]
        high = b_low[g] if b_low[g] > -np.inf else low
        if low > -np.inf:
            middle[g], violation = (low + high) / 2, max(violation, high - low)
    return middle, violation


@jit
def calculate_rho(state: State, otherwise: Floats) -> Floats:
    """The mean gradient of each group's free variables, or ``otherwise`` where it has none."""
    product, _, coef, p, ridge, lower, upper, group = state
    rho, counts = otherwise.copy(), np.zeros(len(otherwise))
    for v in range(len(coef)):
        if lower[v] < coef[v] < upper[v]:
            grad, g = product[v % len(product)] + p[v] + ridge[v] * coef[v], group[v]
            counts[g] += 1
            rho[g] += (grad - rho[g]) / counts[g]
    return rho


@jit
def check_optimality(variables: Variables, n_groups: int) -> tuple[Floats, Floats, float, Floats]:
    """Each group's ``b_up`` and midpoint, the violation, and each group's ``rho``."""
    gradient, coef, lower, upper, group = variables
    b_up, b_low = np.full(n_groups, np.inf), np.full(n_groups, -np.inf)
    rho, n_free = np.zeros(n_groups), np.zeros(n_groups)
    for v, g in enumerate(group):
        if coef[v] < upper[v]:
            b_up[g] = min(b_up[g], gradient[v])
        if coef[v] > lower[v]:
            b_low[g] = max(b_low[g], gradient[v])
        if lower[v] < coef[v] < upper[v]:
            n_free[g] += 1
            rho[g] += (gradient[v] - rho[g]) / n_free[g]
    middle, violation = midpoints(b_up, b_low)
    for g in range(n_groups):
        rho[g] = rho[g] if n_free[g] else middle[g]
    return b_up, middle, violation, rho


@jit
def whole_gradient(K: Floats, coef: Floats, p: Floats) -> tuple[Floats, float]:
    """``K @ coef + p``, and the size of a row's terms, for judging rounding."""
    gradient = p.copy()
    largest = squares = constant = 0.0
    for v in range(len(coef)):
        largest, constant = max(largest, abs(K[v, v])), max(constant, abs(p[v]))
        if coef[v] != 0:
            squares += coef[v] ** 2 * abs(K[v, v])
            for t in range(len(coef)):
                gradient[t] += coef[v] * K[v, t]
    return gradient, np.sqrt(largest) * np.sqrt(squares) + constant
