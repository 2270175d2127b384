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
from widemargin.runtime.indexing import compress, take
from widemargin.runtime.jit import jit, jit_in_place
from widemargin.runtime.simd import add_unordered

# Some variables' gradient, coefficients, lower and upper bounds, and groups.
Variables = tuple[Floats, Floats, Floats, Floats, Indices]

_WORST = 0.1  # The share of a sampled working set that is still the worst violators of all rows.
_SAMPLE = 1000  # Rows enough to tell how many violate.


class Selection(NamedTuple):
    b_up: Floats
    b_low: Floats
    middle: Floats
    violation: float
    working_set: Indices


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


@jit_in_place
def _keep_largest(keys: Floats, items: Indices, size: int, count: int) -> float:
    """Move the ``count`` largest of the first ``size`` keys to the front. Return the least of them.

    This is Hoare's quickselect, with no branch on a comparison.
    """
    low, high = 0, size
    while True:
        pivot, larger = keys[(low + high) // 2], low
        for k in range(low, high):
            key, item = keys[k], items[k]
            keys[k], items[k], keys[larger], items[larger] = keys[larger], items[larger], key, item
            larger += key > pivot
        if larger >= count:
            high = larger
            continue
        low = larger
        for k in range(larger, high):  # Equal keys come next.
            if keys[k] == pivot:
                keys[k], items[k], keys[low], items[low] = keys[low], items[low], keys[k], items[k]
                low += 1
        if low >= count:
            return pivot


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
    # Each side of each group collects keys over its threshold, which rises whenever it is full.
    keys, items = np.empty((2 * n_groups, 2 * each)), np.empty((2 * n_groups, 2 * each), np.int64)
    sizes, thresholds = np.zeros(2 * n_groups, np.int64), np.full(2 * n_groups, -np.inf)
    extremes = np.full(2 * n_groups, -np.inf)
    for first in range(0, len(coef), len(product)):
        for row in rows:
            v = np.uint64(first + row)
            grad = product[np.uint64(row)] + p[v] + ridge[v] * coef[v]
            rising = -grad if coef[v] < upper[v] else -np.inf
            falling = grad if coef[v] > lower[v] else -np.inf
            for side, key in (
                (np.uint64(2 * group[v]), rising),
                (np.uint64(2 * group[v] + 1), falling),
            ):
                if key > thresholds[side]:
                    extremes[side], at = max(extremes[side], key), np.uint64(sizes[side])
                    keys[side, at], items[side, at] = key, first + row
                    sizes[side] += not taken[v]
                    if sizes[side] == 2 * each:
                        thresholds[side] = _keep_largest(keys[side], items[side], 2 * each, each)
                        sizes[side] = each

    working_set, size = np.empty(2 * n_groups * each + len(kept), np.int64), 0
    b_up, b_low = np.empty(n_groups), np.empty(n_groups)
    for g in range(n_groups):
        b_up[g], b_low[g] = -extremes[2 * g], extremes[2 * g + 1]
    for heap in range(2 * n_groups):
        if sizes[heap] > each:
            _keep_largest(keys[heap], items[heap], sizes[heap], each)
        for item in items[heap, : min(each, sizes[heap])]:
            if not taken[item]:
                working_set[size], taken[item] = item, True
                size += 1
    for item in kept:
        working_set[size] = item
        size += 1
    return b_up, b_low, working_set[:size]


@jit
def sample_of(rows: Indices) -> Indices:
    """An odd number apart, in case the labels alternate."""
    return take(rows, np.arange(0, len(rows), (len(rows) // _SAMPLE) | 1))


@jit
def select(
    state: State, rows: Indices, n_groups: int, count: int, kept: Indices, sampling: tuple[int, int]
) -> tuple[Floats, Floats, Floats, float, Indices]:
    """A ``Selection`` among ``rows``. ``sampling`` is a stride, and the number of this sample.

    With a stride, most of the new variables are the worst among rows up to that far apart.
    """
    stride, number = sampling
    worst = count if stride == 1 else int(_WORST * count)
    b_up, b_low, chosen = select_working_set(state, rows, n_groups, worst, kept)
    middle, violation = midpoints(b_up, b_low)
    if stride > 1:
        few = sample_of(rows)
        violators = len(compress(few, may_violate(state, few, middle, middle, 0.0, 0.0)))
        # Near enough to hold ``count`` violators, and odd as in ``sample_of``.
        step = int(min(stride, len(rows) * violators / max(1, len(few) * count))) | 1
        sample = take(rows, np.arange(number % step, len(rows), step))
        chosen = select_working_set(state, sample, n_groups, count - worst, chosen)[2]
    return b_up, b_low, middle, violation, chosen


@jit
def gather(state: State, variables: Indices) -> Variables:
    values, group = np.empty((4, len(variables))), np.empty(len(variables), np.int64)
    for k, v in enumerate(variables):
        own = state.p[v] + state.ridge[v] * state.coef[v]
        values[0, k], values[1, k] = state.product[v % len(state.product)] + own, state.coef[v]
        values[2, k], values[3, k], group[k] = state.lower[v], state.upper[v], state.group[v]
    return values[0], values[1], values[2], values[3], group


@jit
def may_violate(
    state: State, rows: Indices, low: Floats, high: Floats, reach: float, error_share: float
) -> Mask:
    """Which rows have a variable that can rise from ``high`` or less, or fall from ``low`` or more.

    Each gradient is first moved towards violating, by ``reach`` and a share of its error bound.
    """
    product, error_bound, coef, p, ridge, lower, upper, group = state
    found = np.zeros(len(rows), np.bool_)
    for first in range(0, len(coef), len(product)):
        for k in range(len(rows)):
            row, v = np.uint64(rows[k]), np.uint64(first + rows[k])
            grad, slack = (
                product[row] + p[v] + ridge[v] * coef[v],
                reach + error_share * error_bound[row],
            )
            g = np.uint64(group[v])
            rises = (coef[v] < upper[v]) & (grad - slack <= high[g])
            found[k] |= rises | ((coef[v] > lower[v]) & (grad + slack >= low[g]))
    return found


@jit
def uncertain_rows(
    state: State, rows: Indices, b_up: Floats, b_low: Floats, negligible: float
) -> Indices:
    """Those whose error is not negligible, and that may lie between ``b_up`` and ``b_low``."""
    low, high = np.empty(len(b_up)), np.empty(len(b_up))
    for g in range(len(b_up)):
        low[g], high[g] = min(b_up[g], b_low[g]), max(b_up[g], b_low[g])
    found = may_violate(state, rows, low, high, 0.0, 1.0)
    for k, row in enumerate(rows):
        found[k] &= state.error_bound[row] > negligible
    return compress(rows, found)


@jit
def may_be_extreme(state: State, rows: Indices, n_groups: int) -> Mask:
    """Which of ``rows`` could have the true ``b_up`` or ``b_low``, given all rows' error bounds."""
    product, error_bound, coef, p, ridge, lower, upper, group = state
    low, high = np.full(n_groups, -np.inf), np.full(n_groups, np.inf)
    for first in range(0, len(coef), len(product)):
        for row in range(len(product)):
            v = first + row
            grad, g = product[row] + p[v] + ridge[v] * coef[v], group[v]
            if coef[v] < upper[v]:
                high[g] = min(high[g], grad + error_bound[row])
            if coef[v] > lower[v]:
                low[g] = max(low[g], grad - error_bound[row])
    return may_violate(state, rows, low, high, 0.0, 1.0)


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
    rho, n = otherwise.copy(), len(product)
    for g in range(len(rho)):
        total, count = 0.0, 0
        for first in range(0, len(coef), n):
            for row in range(n):  # With no branch, so that it is vectorised.
                v = np.uint64(first + row)
                is_free = (lower[v] < coef[v]) & (coef[v] < upper[v]) & (group[v] == g)
                grad = product[row] + p[v] + ridge[v] * coef[v]
                total = add_unordered(total, grad if is_free else 0.0)
                count += is_free
        rho[g] = total / count if count else rho[g]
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
