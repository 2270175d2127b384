"""Crammer and Singer's machine, whose one loss couples the classes' weight vectors.

A row's loss is its cost times ``max over classes m of (score[m] + [m is wrong]) - score[label]``.
Its multipliers are ``[m is its label] - alphas[m]``, where ``alphas`` is not negative and sums to
1. The classes here have the methods of ``Loss``, ``NewtonSystem`` and ``CoordinateDescent``.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit, jit_in_place
from widemargin.samples.rows import Rows, Storage, row_add, row_dot, row_prefetch, row_work
from widemargin.solvers.linear.descent import CoordinateDescent, SweepResult
from widemargin.solvers.linear.problem import LinearProblem, Point
from widemargin.solvers.linear.systems import solve_positive


class CrammerSingerLoss:
    squared, centre, scale = False, 0.0, 1.0

    def __init__(self, labels: Indices, costs: Floats, n_classes: int) -> None:
        self.labels, self.costs, self.n_classes = labels, costs, n_classes
        self._is_label = np.arange(n_classes)[:, None] == labels

    @property
    def null_loss(self) -> float:
        return float(self.costs.sum())

    def feasible(self, multipliers: Floats) -> Floats:
        return self._is_label - _project_columns(self.alphas(multipliers))

    def class_losses(self, scores: Floats) -> Floats:
        """For each class and row, the term whose maximum over the classes is the row's loss."""
        return scores - scores[self.labels, np.arange(len(self.labels))] + ~self._is_label

    def alphas(self, multipliers: Floats) -> Floats:
        return self._is_label - multipliers

    def totals(self, scores: Floats, multipliers: Floats) -> tuple[float, float]:
        class_losses = self.class_losses(scores)
        worst = class_losses.max(axis=0)
        gaps = np.einsum("mi,mi->i", self.alphas(multipliers), worst - class_losses)
        return float(worst @ self.costs), float(gaps @ self.costs)

    def least_support(self, class_losses: Floats, multipliers: Floats) -> Floats:
        """Each row's least loss among the classes whose alpha is not zero."""
        return np.where(self.alphas(multipliers) > 0, class_losses, np.inf).min(axis=0)

    def violations(self, scores: Floats, multipliers: Floats) -> Floats:
        class_losses = self.class_losses(scores)
        least_support = self.least_support(class_losses, multipliers)
        return np.where(self.costs > 0, class_losses.max(axis=0) - least_support, -np.inf)

    def balanced(self, multipliers: Floats) -> Floats:
        """Scaling all of one class's rows keeps them feasible. Some such scaling balances them."""
        # The last class balances if the others do. With it, rounding would leave only a scale of 0.
        class_sums = (multipliers[:-1] * self.costs) @ self._is_label.T
        excess = np.linalg.lstsq(class_sums, class_sums.sum(axis=1), rcond=1e-12)[0]
        factors = np.maximum(1 - excess, 0)
        return multipliers * (factors / max(1.0, factors.max()))[self.labels]

    def _smoothed_alphas(self, scores: Floats, previous: Floats, width: float) -> Floats:
        return _project_columns(self.alphas(previous) + self.class_losses(scores) / width)

    def update_multipliers(
        self, scores: Floats, previous: Floats, width: float, multipliers: Floats, changes: Floats
    ) -> tuple[Mask, float]:
        alphas = self._smoothed_alphas(scores, previous, width)
        new = self._is_label - alphas
        changes[:] = self.costs * (new - multipliers)
        multipliers[:] = new
        distance = np.square(new - previous).sum(axis=0) @ self.costs
        return (alphas > 0) & (self.costs > 0), float(width * distance / 2)

    def line_derivatives(
        self, scores: Floats, previous: Floats, width: float, moves: Floats, length: float
    ) -> tuple[float, float]:
        alphas = self._smoothed_alphas(scores + length * moves, previous, width)
        first = np.einsum("mi,mi->i", alphas - self._is_label, moves)
        in_support = alphas > 0
        spread = in_support * (moves - (in_support * moves).sum(axis=0) / in_support.sum(axis=0))
        return float(first @ self.costs), float(np.square(spread).sum(axis=0) @ self.costs / width)


class CrammerSingerSystem:
    """One block of the matrix for each pair of classes, summed over the rows active in both."""

    def __init__(self, rows: Rows, costs: Floats, variance: float) -> None:
        self._rows, self._costs, self._variance = rows, costs, variance

    def reset(self) -> None:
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
        # Nothing curves the sum of unpenalised intercepts, so they get a little curvature.
        penalty = 1 / (self._variance or 1.0) or 1e-9 * weights.max()
        matrix = blocks.reshape(right.size, right.size)
        matrix.flat[:: right.size + 1] += np.tile(np.append(np.ones(size - 1), penalty), count)
        return solve_positive(matrix, right.ravel()).reshape(right.shape)


class _Scratch(NamedTuple):
    active_classes: Mask  # For each row, the classes that shrinking has kept.
    classes: Indices
    values: Floats


class CrammerSingerDescent(CoordinateDescent):
    """Solves for all of one row's multipliers at a time, over its active classes."""

    def __init__(self, problem: LinearProblem, start: Point, seed: int) -> None:
        super().__init__(problem, start, seed)
        count = problem.loss.n_classes
        active_classes = np.ones((len(problem.rows), count), bool)
        self._scratch = _Scratch(active_classes, np.empty(count, np.int64), np.empty(count))

    def _active_set(self, scores: Floats) -> Indices:
        class_losses = self._loss.class_losses(scores)
        least_support = self._loss.least_support(class_losses, self.point.multipliers)
        is_active = class_losses >= least_support - self._margin
        self._scratch.active_classes[:] = is_active.T
        return np.flatnonzero((is_active.sum(axis=0) > 1) & (self._loss.costs > 0))

    def _sweep(self, active: Indices) -> SweepResult:
        rows, loss, point = self._rows, self._loss, self.point
        data = (rows.storage, rows.squared_norms, loss.labels, loss.costs)
        state = (point.multipliers, point.weights, point.intercept)
        return _sweep(data, state, self._scratch, active, self._coupling, self._margin)


@jit_in_place
def _project_on_simplex(values: Floats) -> None:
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
        _project_on_simplex(column)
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
) -> SweepResult:
    storage, norms, labels, costs = data
    multipliers, weights, intercepts = state
    active_classes, classes, values = scratch
    kept, gap, largest, work = 0, 0.0, 0.0, 0
    for visit, row in enumerate(active):
        row_prefetch(storage, active[min(visit + 2, len(active) - 1)])
        label, count = labels[row], 0
        worst, least_support, mean_support = -np.inf, np.inf, 0.0
        for m in range(len(intercepts)):
            if active_classes[row, m]:
                class_loss = row_dot(storage, row, weights[m]) + intercepts[m] + (m != label)
                classes[count], values[count] = m, class_loss
                count += 1
                worst = max(worst, class_loss)
                alpha = (m == label) - multipliers[m, row]
                if alpha > 0:
                    least_support = min(least_support, class_loss)
                    mean_support += alpha * class_loss
        work += count * row_work(storage, row) + len(intercepts)
        gap += costs[row] * (worst - mean_support)
        largest = max(largest, worst - least_support)

        curvature, remaining = costs[row] * (norms[row] + coupling) + 1e-300, 0
        for place in range(count):
            m, class_loss = classes[place], values[place]
            active_classes[row, m] = class_loss >= least_support - margin
            remaining += active_classes[row, m]
            values[place] = (m == label) - multipliers[m, row] + (class_loss - worst) / curvature
        _project_on_simplex(values[:count])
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
