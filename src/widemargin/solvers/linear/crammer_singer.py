"""Crammer and Singer's machine, whose one loss couples the classes' weight vectors.

A row's loss is its cost times ``max over classes m of (score[m] + [m is wrong]) - score[label]``.
Its multipliers are ``[m is its label] - shares[m]``, where the shares are not negative and sum to
1. Each class here does for that loss what its namesake does for a loss on one score.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit, jit_in_place
from widemargin.runtime.threads import run_parallel
from widemargin.samples.rows import Rows, Storage, row_add, row_dot, row_prefetch, row_work
from widemargin.solvers.linear.descent import Descent, Swept
from widemargin.solvers.linear.systems import solve_positive


class Stacked:
    """``Rows`` whose products take and give one vector for each class."""

    def __init__(self, rows: Rows, count: int) -> None:
        self._rows = rows
        self.width, self.storage, self.squared_norms = rows.width, rows.storage, rows.squared_norms
        self.pass_work = count * rows.pass_work

    def __len__(self) -> int:
        return len(self._rows)

    def dots(self, vectors: Floats, shifts: Floats) -> Floats:
        return np.array(run_parallel(lambda m: self._rows.dots(vectors[m], shifts[m]), len(shifts)))

    def combine(self, weights: Floats) -> Floats:
        return np.array(run_parallel(lambda m: self._rows.combine(weights[m]), len(weights)))


class JointLoss:
    squared, centre, scale = False, 0.0, 1.0

    def __init__(self, labels: Indices, costs: Floats, n_classes: int) -> None:
        self.labels, self.costs, self.n_classes = labels, costs, n_classes
        self._is_label = np.arange(n_classes)[:, None] == labels

    @property
    def blind_total(self) -> float:
        return float(self.costs.sum())

    def feasible(self, multipliers: Floats) -> Floats:
        return self._is_label - _project_columns(self.shares(multipliers))

    def threats(self, scores: Floats) -> Floats:
        """What each row would be charged for each class."""
        return scores - scores[self.labels, np.arange(len(self.labels))] + ~self._is_label

    def shares(self, multipliers: Floats) -> Floats:
        return self._is_label - multipliers

    def totals(self, scores: Floats, multipliers: Floats) -> tuple[float, float]:
        threats = self.threats(scores)
        worst = threats.max(axis=0)
        gaps = np.einsum("mi,mi->i", self.shares(multipliers), worst - threats)
        return float(worst @ self.costs), float(gaps @ self.costs)

    def pulls(self, scores: Floats, multipliers: Floats) -> Floats:
        threats = self.threats(scores)
        least_held = np.where(self.shares(multipliers) > 0, threats, np.inf).min(axis=0)
        return np.where(self.costs > 0, threats.max(axis=0) - least_held, -np.inf)

    def balanced(self, multipliers: Floats) -> Floats:
        """Scaling all of one class's rows keeps them feasible. Some such scaling balances them."""
        # The last class balances if the others do. With it, rounding would leave only a scale of 0.
        flows = (multipliers[:-1] * self.costs) @ self._is_label.T
        factors = np.maximum(1 - np.linalg.lstsq(flows, flows.sum(axis=1), rcond=1e-12)[0], 0)
        return multipliers * (factors / max(1.0, factors.max()))[self.labels]

    def _rounded_shares(self, scores: Floats, anchors: Floats, width: float) -> Floats:
        return _project_columns(self.shares(anchors) + self.threats(scores) / width)

    def respond(
        self, scores: Floats, anchors: Floats, width: float, multipliers: Floats, changes: Floats
    ) -> tuple[Mask, float]:
        shares = self._rounded_shares(scores, anchors, width)
        new = self._is_label - shares
        changes[:] = self.costs * (new - multipliers)
        multipliers[:] = new
        distance = np.square(new - anchors).sum(axis=0) @ self.costs
        return (shares > 0) & (self.costs > 0), float(width * distance / 2)

    def along(
        self, scores: Floats, anchors: Floats, width: float, moves: Floats, length: float
    ) -> tuple[float, float]:
        shares = self._rounded_shares(scores + length * moves, anchors, width)
        first = np.einsum("mi,mi->i", shares - self._is_label, moves)
        held = shares > 0
        spread = held * (moves - (held * moves).sum(axis=0) / held.sum(axis=0))
        return float(first @ self.costs), float(np.square(spread).sum(axis=0) @ self.costs / width)


class JointSystem:
    """One block of the matrix for each pair of classes, summed over the rows that both share in."""

    def __init__(self, rows: Rows, costs: Floats, variance: float) -> None:
        self._rows, self._costs, self._variance = rows, costs, variance

    def forget(self) -> None:
        """Nothing is kept between steps."""

    def solve(self, curved: Mask, slope: float, right: Floats) -> Floats:
        count, size = right.shape
        weights = slope * self._costs / np.maximum(1, curved.sum(axis=0))
        blocks = np.zeros((count, size, count, size))
        for a, b in zip(*np.nonzero(np.tril(curved @ curved.T, -1)), strict=True):
            index = np.flatnonzero(curved[a] & curved[b])
            block = np.tril(self._rows.moments(index, weights[index]))
            blocks[a, :, a] += block
            blocks[b, :, b] += block
            blocks[a, :, b] -= block + np.tril(block, -1).T
        if not self._variance:
            blocks[:, -1] = blocks[..., -1] = 0
        # Nothing curves the sum of unpenalised intercepts, so they get a trace of curvature.
        corner = 1 / (self._variance or 1.0) or 1e-9 * weights.max()
        matrix = blocks.reshape(right.size, right.size)
        matrix.flat[:: right.size + 1] += np.tile(np.append(np.ones(size - 1), corner), count)
        return solve_positive(matrix, right.ravel()).reshape(right.shape)


class _Scratch(NamedTuple):
    contenders: Mask  # For each row, the classes that may take a share of it.
    classes: Indices
    values: Floats


class JointDescent(Descent):
    """Solves for all of one row's multipliers at a time, among the classes that contend for it."""

    def __init__(self, rows: Stacked, loss: JointLoss, *arguments: Any) -> None:
        super().__init__(rows, loss, *arguments)
        count = loss.n_classes
        contenders = np.ones((len(rows), count), bool)
        self._scratch = _Scratch(contenders, np.empty(count, np.int64), np.empty(count))

    def _unsettled(self, scores: Floats) -> Indices:
        threats = self._loss.threats(scores)
        held = self._loss.shares(self.point.multipliers) > 0
        contending = threats >= np.where(held, threats, np.inf).min(axis=0) - self._margin
        self._scratch.contenders[:] = contending.T
        return np.flatnonzero((contending.sum(axis=0) > 1) & (self._loss.costs > 0))

    def _sweep(self, active: Indices) -> Swept:
        rows, loss, point = self._rows, self._loss, self.point
        data = (rows.storage, rows.squared_norms, loss.labels, loss.costs)
        state = (point.multipliers, point.weights, point.intercept)
        return _sweep(data, state, self._scratch, active, self._coupling, self._margin)


@jit_in_place
def _project(values: Floats) -> None:
    """Move ``values`` to the nearest point whose entries are not negative and sum to 1."""
    top = -np.inf
    for value in values:
        top = max(top, value)
    level, count = -1.0, 0  # Measured from the top, so that huge values lose nothing.
    while True:
        total, above = 0.0, 0
        for value in values:
            if value - top > level:
                total, above = total + (value - top), above + 1
        if above == count or above == 0:
            break
        level, count = max(level, (total - 1) / above), above
    for place in range(len(values)):
        values[place] = max(0.0, values[place] - top - level)


@jit
def _project_columns(matrix: Floats) -> Floats:
    column = np.empty(len(matrix))
    for row in range(matrix.shape[1]):
        for m in range(len(column)):
            column[m] = matrix[m, row]
        _project(column)
        for m in range(len(column)):
            matrix[m, row] = column[m]
    return matrix


@jit_in_place
def _sweep(
    data: tuple[Storage, Floats, Indices, Floats],
    state: tuple[Floats, Floats, Floats],
    scratch: _Scratch,
    active: Indices,
    coupling: float,
    margin: float,
) -> Swept:
    storage, norms, labels, costs = data
    multipliers, weights, intercepts = state
    contenders, classes, values = scratch
    kept, gap, largest, work = 0, 0.0, 0.0, 0
    for turn, row in enumerate(active):
        row_prefetch(storage, active[min(turn + 2, len(active) - 1)])
        label, count = labels[row], 0
        worst, least_held, mean_held = -np.inf, np.inf, 0.0
        for m in range(len(intercepts)):
            if contenders[row, m]:
                threat = row_dot(storage, row, weights[m]) + intercepts[m] + (m != label)
                classes[count], values[count] = m, threat
                count += 1
                worst = max(worst, threat)
                share = (m == label) - multipliers[m, row]
                if share > 0:
                    least_held, mean_held = min(least_held, threat), mean_held + share * threat
        work += count * row_work(storage, row) + len(intercepts)
        gap += costs[row] * (worst - mean_held)
        largest = max(largest, worst - least_held)

        curvature, remaining = costs[row] * (norms[row] + coupling) + 1e-300, 0
        for place in range(count):
            m, threat = classes[place], values[place]
            contenders[row, m] = threat >= least_held - margin
            remaining += contenders[row, m]
            values[place] = (m == label) - multipliers[m, row] + (threat - worst) / curvature
        _project(values[:count])
        for place in range(count):
            m = classes[place]
            new = (m == label) - values[place]
            step = costs[row] * (new - multipliers[m, row])
            if step != 0:
                multipliers[m, row] = new
                row_add(storage, row, step, weights[m])
                intercepts[m] += coupling * step
        if remaining > 1:
            active[kept] = row
            kept += 1
    return kept, gap, largest, work
