"""Newton steps on a block's free variables, for blocks so ill-conditioned that SMO is slow.

Each group's equality constraint eliminates one *reference* variable, which absorbs the others'
moves. The *basis* holds variables whose gradients equal their reference's. One more variable enters
at a time. It moves along the direction that keeps those gradients equal, to its minimum or until a
variable meets a bound. The basis always has a non-singular Hessian, whose Cholesky factor is
updated in place, so neither the kernel's rank nor the columns' scales matter.
"""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.dot import dot
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import check_abandoned
from widemargin.solvers.dual.selection import Variables

_EPS = float(np.finfo(np.float64).eps)
_WORK_A_RUN = 2**26  # Some 50 ms, so that Ctrl-C is felt.
_STEPS_A_VARIABLE = 8


def newton(K: Floats, variables: Variables, tol: float, max_steps: int) -> int:
    """Improve the ``variables`` in place. Return the steps taken."""
    _, coef, lower, upper, group = variables
    size, room = len(coef), np.minimum(coef - lower, upper - coef) + (lower < upper) * 1e-300
    refs = np.array([np.where(group == g, room, -1).argmax() for g in range(group.max() + 1)])
    counts = np.array([0, -1])  # The basis's size, and the variable that is entering.
    state = refs, np.empty(size, np.int64), np.empty((size, size)), counts
    max_steps, steps = min(max_steps, _STEPS_A_VARIABLE * size + 100), 0
    while steps < max_steps:
        check_abandoned()
        allowed = min(max_steps - steps, 1 + _WORK_A_RUN // size**2)
        taken = _pivot(K, variables, state, tol, allowed)
        steps += taken
        if taken < allowed:
            break
    return steps


@jit
def _project(
    K: Floats, group: Indices, refs: Indices, basis: Indices, factor: Floats, size: int, t: int
) -> float:
    """Write the factor's row for ``t`` after the basis's. Return the square of its last entry."""
    a, row = refs[group[t]], factor[size]
    for k in range(size):
        b, ref = basis[k], refs[group[basis[k]]]
        row[k] = (K[t, b] - K[a, b]) - (K[t, ref] - K[a, ref])
    left = (K[t, t] - K[a, t]) - (K[t, a] - K[a, a])
    for k in range(size):
        row[k] = (row[k] - dot(factor, k, row, k)) / factor[k, k]
        left -= row[k] ** 2
    return left


@jit
def _remove(basis: Indices, factor: Floats, size: int, place: int) -> None:
    """Delete a row of the factor, and rotate its columns back into a triangle."""
    cosines, sines = np.empty(size), np.empty(size)
    for k in range(place, size - 1):
        basis[k] = basis[k + 1]
        old, row = factor[k + 1], factor[k]
        for c in range(place):
            row[c] = old[c]
        carried = old[place]
        for c in range(place, k):
            row[c] = cosines[c] * carried + sines[c] * old[c + 1]
            carried = cosines[c] * old[c + 1] - sines[c] * carried
        row[k] = np.sqrt(carried**2 + old[k + 1] ** 2)
        cosines[k], sines[k] = carried / row[k], old[k + 1] / row[k]


@jit
def _refactor(
    K: Floats, group: Indices, refs: Indices, basis: Indices, factor: Floats, size: int
) -> int:
    """Factor the basis again after a reference has changed. Return its new size."""
    kept: Any = np.int64(0)
    for k in range(size):
        t = basis[k]
        square = _project(K, group, refs, basis, factor, kept, t)
        if t != refs[group[t]] and square > _EPS * abs(K[t, t]):
            basis[kept], factor[kept, kept] = t, np.sqrt(square)
            kept += 1
    return kept


@jit
def _worst_violator(
    K: Floats, variables: Variables, refs: Indices, basis: Indices, tol: float
) -> int:
    """The variable to enter, or -1 if none violates by more than ``tol`` and rounding."""
    gradient, coef, lower, upper, group = variables
    excess = np.empty(len(coef))
    largest = squares = 0.0
    for t in range(len(coef)):
        slope = gradient[t] - gradient[refs[group[t]]]
        excess[t] = abs(slope) if (coef[t] < upper[t] if slope < 0 else coef[t] > lower[t]) else 0
        largest, squares = max(largest, abs(K[t, t])), squares + coef[t] ** 2 * abs(K[t, t])
    for t in basis:
        excess[t] = 0
    worst, most = -1, max(tol, _EPS * np.sqrt(largest * squares)) / 2
    for t in range(len(coef)):
        if excess[t] > most:
            worst, most = t, excess[t]
    return worst


@jit
def _pivot(K: Floats, variables: Variables, state: Any, tol: float, max_steps: int) -> int:
    """Return the steps taken: fewer than ``max_steps`` when there is no more to gain."""
    gradient, coef, lower, upper, group = variables
    refs, basis, factor, counts = state
    n, n_groups = len(coef), len(refs)
    moving, direction = np.empty(n + n_groups + 1, np.int64), np.empty(n + n_groups + 1)
    change = np.empty(n)
    for steps in range(max_steps):
        size, t = counts[0], counts[1]
        is_fresh = t < 0
        if is_fresh:
            t = _worst_violator(K, variables, refs, basis[:size], tol)
            if t < 0:
                return steps
        counts[1] = -1

        # The basis, then t, then the references.
        square = _project(K, group, refs, basis, factor, size, t)
        sign = 1.0 if gradient[t] < gradient[refs[group[t]]] else -1.0
        for k in range(size):
            moving[k], direction[k] = basis[k], -sign * factor[size, k]
        for k in range(size - 1, -1, -1):
            direction[k] = solved = direction[k] / factor[k, k]
            for c in range(k):
                direction[c] -= solved * factor[k, c]
        moving[size], direction[size] = t, sign
        for g in range(n_groups):
            moving[size + 1 + g], direction[size + 1 + g] = refs[g], 0.0
        for k in range(size + 1):
            direction[size + 1 + group[moving[k]]] -= direction[k]

        count = size + 1 + n_groups
        slope = curvature = length = 0.0
        limit, blocker = np.inf, -1
        change[:] = 0
        for k in range(count):
            v, d = moving[k], direction[k]
            if d != 0:
                for c in range(n):
                    change[c] += d * K[v, c]
                slope += d * (gradient[v] - gradient[refs[group[v]]])
                length += d * d * abs(K[v, v])
                room = ((upper[v] if d > 0 else lower[v]) - coef[v]) / d
                if room < limit:
                    limit, blocker = room, k
        if not slope < 0:  # Rounding has spoilt the basis. The caller starts afresh.
            if is_fresh:
                return steps
            continue
        for k in range(count):
            curvature += direction[k] * change[moving[k]]
        flat = 4 * _EPS * length if length > 0 else _EPS
        step = min(-slope / max(curvature, flat), limit)
        for k in range(count):
            v = moving[k]
            coef[v] = min(max(coef[v] + step * direction[k], lower[v]), upper[v])
        for c in range(n):
            gradient[c] += step * change[c]

        if step < limit:
            if min(square, curvature) > flat:
                basis[size], factor[size, size], counts[0] = t, np.sqrt(square), size + 1
            continue
        v = moving[blocker]
        coef[v] = upper[v] if direction[blocker] > 0 else lower[v]
        if blocker < size:
            _remove(basis, factor, size, blocker)
            counts[0], counts[1] = size - 1, t
        elif blocker > size:
            new_ref = t
            for k in range(size):
                if group[basis[k]] == group[v]:
                    new_ref = basis[k]
            if group[new_ref] == group[v]:
                refs[group[v]] = new_ref
            counts[0] = _refactor(K, group, refs, basis, factor, size)
            counts[1] = -1 if new_ref == t else t
    return max_steps
