"""Three ways to solve the linear system of a Newton step.

The matrix is ``diag(1, ..., 1, 1 / variance) + A.T @ diag(slope * costs) @ A``, where ``A`` is
the curved rows and a column of ones. A variance of 0 holds the intercept still. ``penalty`` is
the last diagonal entry, ``1 / variance``.
"""

import numpy as np
from scipy.linalg import lapack

from widemargin.runtime.arrays import Floats, Mask
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.rows import Rows
from widemargin.solvers.linear.problem import DesignMatrix

LARGEST_FACTOR = 2500  # Beyond this order one factorisation would keep Ctrl-C waiting.
_MOST_GRADIENT_STEPS = 300
_SUBSAMPLE_FROM = 200  # Columns. With fewer, a row's share of the matrix costs about one more step.
_ROWS_A_COLUMN = 100  # So many rows give the matrix to about a tenth.


def solve_positive(matrix: Floats, right: Floats) -> Floats:
    """Solve with the lower triangle of a matrix that only rounding can have made indefinite."""
    ridge = 0.0
    while ridge < 1e3:
        trial = matrix.copy()
        trial.flat[:: len(trial) + 1] += ridge * np.abs(matrix.diagonal())
        factor, failed = lapack.dpotrf(trial.T, lower=False, overwrite_a=True, clean=False)
        if not failed:
            return lapack.dpotrs(factor, right, lower=False)[0]
        ridge = max(100 * ridge, 1e-14)
    return np.zeros_like(right)


class NewtonSystem:
    """Chooses the cheapest way for each step, and keeps what the next step can use."""

    def __init__(self, rows: DesignMatrix, costs: Floats, variance: float) -> None:
        self._rows, self._costs, self._variance = rows, costs, variance
        self._moments: Floats | None = None
        self._included = np.zeros(len(rows), bool)
        self._sample = _ROWS_A_COLUMN * rows.width if rows.width >= _SUBSAMPLE_FROM else len(rows)

    def reset(self) -> None:
        """Drop the running sums, and with them their rounding."""
        self._moments = None

    def solve(self, curved: Mask, slope: float, right: Floats) -> Floats:
        rows, count = self._rows, int(np.count_nonzero(curved))
        penalty = 1 / self._variance if self._variance else 0.0
        if count == 0:
            return self._uncurved(slope, penalty, right)
        few = count <= LARGEST_FACTOR and 2 * count < rows.width and rows.width > 100
        if not isinstance(rows, Rows) or (rows.width <= LARGEST_FACTOR and not few):
            kept, share = self._subsampled(curved, count)
            return self._by_columns(kept, slope / share, penalty, right)
        index = np.flatnonzero(curved)
        method = self._by_rows if few else self._by_cg
        return method(rows.take(index), slope * self._costs[index], penalty, right)

    def _uncurved(self, slope: float, penalty: float, right: Floats) -> Floats:
        """With no curved row the matrix is diagonal, and an unpenalised intercept's entry is 0.

        The line search then finds how far that can go. It moves alone, or the weights would end
        each step early, and the two would zigzag.
        """
        step, shift = right[:-1], right[-1] / (penalty or slope * self._costs.max())
        if penalty:
            return np.append(step, shift)
        moves_weights = step @ step > shift * right[-1]
        return np.append(step, 0.0) if moves_weights else np.append(0 * step, shift)

    def _subsampled(self, curved: Mask, count: int) -> tuple[Mask, float]:
        """A random share of very many rows gives nearly the same direction, for far less work.

        The share doubles at each step, so a sample that misleads does not do so for long.
        """
        share = self._sample / count
        if share > 0.5:
            return curved, 1.0
        self._sample *= 2
        return curved & (np.random.default_rng(0).random(len(curved)) < share), share

    def _by_columns(self, curved: Mask, slope: float, penalty: float, right: Floats) -> Floats:
        """Factorise the matrix itself. Few rows come or go between steps, so it is updated."""
        changed = np.flatnonzero(curved != self._included)
        if self._moments is None or len(changed) >= np.count_nonzero(curved):
            index = np.flatnonzero(curved)
            self._moments = self._rows.moments(index, self._costs[index])
        elif len(changed):
            signs = np.where(curved[changed], 1.0, -1.0)
            self._moments += self._rows.moments(changed, signs * self._costs[changed])
        self._included = curved.copy()
        return self._factorised(slope, penalty, right)

    def _factorised(self, slope: float, penalty: float, right: Floats) -> Floats:
        assert self._moments is not None
        matrix = slope * self._moments
        matrix.flat[: -1 : len(matrix) + 1] += 1
        matrix[-1, -1] += penalty
        if not self._variance:
            matrix[-1, :-1] = 0
        return solve_positive(matrix, right)

    def _by_rows(self, rows: Rows, curvature: Floats, penalty: float, right: Floats) -> Floats:
        """Factorise a matrix with a line for each curved row, by Woodbury's identity."""
        matrix = rows.inner_products()
        matrix.flat[:: len(matrix) + 1] += 1 / curvature
        sides = np.column_stack([rows.dots(right[:-1]), np.ones(len(rows))])
        coef, unit = solve_positive(matrix, sides).T
        shift = (right[-1] - coef.sum()) / (penalty + unit.sum()) if self._variance else 0.0
        return np.append(right[:-1] - rows.combine(coef + shift * unit), shift)

    def _by_cg(self, rows: Rows, curvature: Floats, penalty: float, right: Floats) -> Floats:
        """Conjugate gradients, scaled by the diagonal so that the columns' units do not matter."""
        diagonal = np.append(1 + rows.column_squares(curvature), penalty + curvature.sum())
        if not self._variance:
            diagonal[-1] = np.inf
        solution, residual = np.zeros_like(right), right.copy()
        direction = residual / diagonal
        size, gained = residual @ direction, 0.0
        for step in range(1, _MOST_GRADIENT_STEPS + 1):
            check_abandoned()
            coef = curvature * rows.dots(direction[:-1], direction[-1])
            for_intercept = penalty * direction[-1] + coef.sum()
            product = np.append(direction[:-1] + rows.combine(coef), for_intercept)
            length = size / (direction @ product)
            if not 0 < length < np.inf:
                break
            solution += length * direction
            gained += length * size
            # Nash's rule: stop when a step adds little to the average of those before it.
            if step * length * size < 0.02 * gained:
                break
            residual -= length * product
            scaled = residual / diagonal
            size, last_size = residual @ scaled, size
            direction = scaled + size / last_size * direction
        return solution
