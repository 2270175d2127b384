"""Newton steps on a block's free variables, for blocks so ill-conditioned that pair steps crawl.

Each group's *anchor* absorbs the others' moves, which keeps the group's sum. The *basis* holds
variables whose gradients equal their anchor's. One more variable enters at a time and moves along
the direction that keeps those equal, to its minimum or until something meets a bound. The basis
only ever holds variables with a non-singular Hessian, whose Cholesky factor is updated in place, so
neither the kernel's rank nor the columns' scales matter.
"""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.dot import dot
from widemargin.runtime.jit import jit

_EPS = float(np.finfo(np.float64).eps)


class ActiveSet:
    """Works in place on ``gradient`` and ``coef``, in short runs so that Ctrl-C is felt."""

    def __init__(
        self,
        K: Floats,
        gradient: Floats,
        coef: Floats,
        lower: Floats,
        upper: Floats,
        group: Indices,
    ) -> None:
        size = len(coef)
        room = np.minimum(coef - lower, upper - coef) + (lower < upper) * 1e-300
        anchors = np.array(
            [np.where(group == g, room, -1).argmax() for g in range(group.max() + 1)]
        )
        self._block = (K, gradient, coef, lower, upper, group)
        self._state = (anchors, np.empty(size, np.int64), np.empty((size, size)))
        self._counts = np.array([0, -1])  # The basis's size, and the variable that is entering.

    def run(self, tol: float, max_steps: int) -> int:
        """Return the steps taken: fewer than ``max_steps`` when there is no more to gain."""
        return _pivot(*self._block, *self._state, self._counts, tol, max_steps)


@jit
def _project(
    K: Floats, group: Indices, anchors: Indices, basis: Indices, factor: Floats, size: int, t: int
) -> float:
    """Write the factor's row for ``t`` after the basis's. Return the square of its last entry."""
    a, row = anchors[group[t]], factor[size]
    for k in range(size):
        b, anchor = basis[k], anchors[group[basis[k]]]
        row[k] = (K[t, b] - K[a, b]) - (K[t, anchor] - K[a, anchor])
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
    K: Floats, group: Indices, anchors: Indices, basis: Indices, factor: Floats, size: int
) -> int:
    """Factor the basis again after an anchor has changed. Return its new size."""
    kept: Any = np.int64(0)
    for k in range(size):
        t = basis[k]
        square = _project(K, group, anchors, basis, factor, kept, t)
        if t != anchors[group[t]] and square > _EPS * abs(K[t, t]):
            basis[kept], factor[kept, kept] = t, np.sqrt(square)
            kept += 1
    return kept


@jit
def _worst_violator(
    K: Floats,
    gradient: Floats,
    coef: Floats,
    lower: Floats,
    upper: Floats,
    group: Indices,
    anchors: Indices,
    basis: Indices,
    tol: float,
) -> int:
    """The variable to enter, or -1 if none violates by more than ``tol`` and rounding."""
    excess = np.empty(len(coef))
    largest = squares = 0.0
    for t in range(len(coef)):
        slope = gradient[t] - gradient[anchors[group[t]]]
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
def _pivot(
    K: Floats,
    gradient: Floats,
    coef: Floats,
    lower: Floats,
    upper: Floats,
    group: Indices,
    anchors: Indices,
    basis: Indices,
    factor: Floats,
    counts: Indices,
    tol: float,
    max_steps: int,
) -> int:
    n, n_groups = len(coef), len(anchors)
    movers, direction = np.empty(n + n_groups + 1, np.int64), np.empty(n + n_groups + 1)
    change = np.empty(n)
    for steps in range(max_steps):
        size, t = counts[0], counts[1]
        is_fresh = t < 0
        if is_fresh:
            t = _worst_violator(K, gradient, coef, lower, upper, group, anchors, basis[:size], tol)
            if t < 0:
                return steps
        counts[1] = -1

        # The basis, then t, then the anchors.
        square = _project(K, group, anchors, basis, factor, size, t)
        sign = 1.0 if gradient[t] < gradient[anchors[group[t]]] else -1.0
        for k in range(size):
            movers[k], direction[k] = basis[k], -sign * factor[size, k]
        for k in range(size - 1, -1, -1):
            direction[k] = solved = direction[k] / factor[k, k]
            for c in range(k):
                direction[c] -= solved * factor[k, c]
        movers[size], direction[size] = t, sign
        for g in range(n_groups):
            movers[size + 1 + g], direction[size + 1 + g] = anchors[g], 0.0
        for k in range(size + 1):
            direction[size + 1 + group[movers[k]]] -= direction[k]

        count = size + 1 + n_groups
        slope = curvature = length = 0.0
        limit, blocker = np.inf, -1
        change[:] = 0
        for k in range(count):
            v, d = movers[k], direction[k]
            if d != 0:
                for c in range(n):
                    change[c] += d * K[v, c]
                slope += d * (gradient[v] - gradient[anchors[group[v]]])
                length += d * d * abs(K[v, v])
                room = ((upper[v] if d > 0 else lower[v]) - coef[v]) / d
                if room < limit:
                    limit, blocker = room, k
        if not slope < 0:  # Rounding has spoilt the basis. The caller starts afresh.
            if is_fresh:
                return steps
            continue
        for k in range(count):
            curvature += direction[k] * change[movers[k]]
        flat = 4 * _EPS * length if length > 0 else _EPS
        step = min(-slope / max(curvature, flat), limit)
        for k in range(count):
            v = movers[k]
            coef[v] = min(max(coef[v] + step * direction[k], lower[v]), upper[v])
        for c in range(n):
            gradient[c] += step * change[c]

        if step < limit:
            if min(square, curvature) > flat:
                basis[size], factor[size, size], counts[0] = t, np.sqrt(square), size + 1
            continue
        v = movers[blocker]
        coef[v] = upper[v] if direction[blocker] > 0 else lower[v]
        if blocker < size:
            _remove(basis, factor, size, blocker)
            counts[0], counts[1] = size - 1, t
        elif blocker > size:
            heir = t
            for k in range(size):
                if group[basis[k]] == group[v]:
                    heir = basis[k]
            if group[heir] == group[v]:
                anchors[group[v]] = heir
            counts[0] = _refactor(K, group, anchors, basis, factor, size)
            counts[1] = -1 if heir == t else t
    return max_steps
