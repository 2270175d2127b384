"""How LinearSVC and LinearSVR train, and the ``coef_`` and ``intercept_`` that they leave."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from widemargin.estimators.kernel_choice import checked_rows
from widemargin.estimators.linear.base import BaseLinearSVM, LinearTraining
from widemargin.estimators.parameters import POSITIVE
from widemargin.estimators.weights import without_weightless
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.compat import StrOptions
from widemargin.runtime.memory import require_memory
from widemargin.runtime.notes import warn
from widemargin.runtime.threads import run_parallel
from widemargin.samples.rows import Rows
from widemargin.samples.vectors import Vectors
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.linear.problem import AnyLoss, LinearSolution, Point
from widemargin.solvers.linear.solve import solve

# The penalised intercept gets a warning if freeing it removes these shares of the loss that is
# left, and of the null loss: that of a model that ignores the features.
_OF_LEFT, _OF_NULL = 0.25, 0.1


class LinearEstimator(BaseLinearSVM):
    """``_multipliers`` holds each problem's, times the costs, for a warm start."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [POSITIVE],
        "penalize_intercept": ["boolean"],
        "warm_start": ["boolean"],
    }
    _RECORDS = (*BaseLinearSVM._RECORDS, "coef_", "intercept_")
    _multipliers: list[Floats] | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked_rows(self, X: Any, reset: bool) -> Matrix:
        return checked_rows(self, X, "vectors", reset)

    def _refuse(self, reason: str, penalty: str = "l2") -> None:
        raise ValueError(
            f"Unsupported set of arguments: penalty={penalty!r}, loss={self.loss!r}, "
            f"dual={self.dual!r}. {reason}"
        )

    def _solve(self, rows: Rows, loss: AnyLoss, *settings: Any) -> LinearSolution:
        """The settings are the rest of ``solve``'s arguments."""
        return solve(rows, loss, *settings)

    def _train(self, training: LinearTraining) -> Sequence[LinearSolution]:
        X, weights, problems, control, seed, warns = training
        shape = f"{self._n_outputs():,} weight vectors for {X.shape[0]:,} x {X.shape[1]:,} data"
        require_memory(
            8 * ((2 * self._n_outputs() + 4) * X.shape[1] + self._n_outputs() * X.shape[0]),
            f"Training {shape}",
            "Drop the columns that are never used, or merge rare classes.",
        )
        vectors = Vectors(without_weightless(X, weights))
        variance, centre = self._variance_and_centre(vectors)
        rows = Rows(vectors.shifted(centre).matrix)
        if not np.isfinite(rows.squared_norms).all():
            raise ValueError("A row's squared length is too large for float64. Scale the features.")

        def solve_one(number: int) -> LinearSolution:
            loss = problems.loss(number)
            start = self._start(number, problems.size, loss, centre)
            with np.errstate(over="ignore", invalid="ignore"):
                return self._solve(rows, loss, variance, control, number, seed, start)

        solutions = run_parallel(solve_one, problems.size)
        if not all(each.certificate._is_checked for each in solutions):
            rows.detach()
        self._adopt_points(points := [each.point for each in solutions], centre)
        if self.warm_start:
            self._multipliers = [
                p.multipliers * problems.loss(i).costs for i, p in enumerate(points)
            ]
        finished = all(each.stop in (Stop.CONVERGED, Stop.PRECISION) for each in solutions)
        if 0 < variance < math.inf and finished and warns:
            with control.until_overdue():
                self._check_intercept(training, vectors, rows, solutions)
        return solutions

    def _variance_and_centre(self, vectors: Vectors) -> tuple[float, Floats]:
        """The intercept costs ``b**2 / (2 * variance)``. A free one lets the rows be centred."""
        if self.fit_intercept and not self.penalize_intercept:
            return math.inf, vectors.centre()
        variance = float(self.intercept_scaling) ** 2 if self.fit_intercept else 0.0
        return variance, np.zeros(vectors.width)

    def _needs_rows_at_hand(self) -> str:
        for name, usual in ("penalty", "l2"), ("multi_class", "ovr"):
            if (value := getattr(self, name, usual)) != usual:
                return f"{name}={value!r}"
        return super()._needs_rows_at_hand()

    def _adopt_points(self, points: list[Point], centre: Floats) -> None:
        coef = np.vstack([point.weights for point in points])
        self._adopt(coef, np.hstack([point.intercept for point in points]) - coef @ centre)
        self._multipliers = None

    def _adopt(self, coef: Floats, intercept: Floats) -> None:
        self.coef_: Matrix = coef
        self.intercept_: Any = intercept if self.fit_intercept else 0.0

    def _start(self, number: int, count: int, loss: AnyLoss, centre: Floats) -> Point | None:
        """The last fit's solution, as far as it suits this problem."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef = np.atleast_2d(self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_)
        if coef.shape != (self._n_outputs(), len(centre)):
            return None
        part = number if count == len(coef) else slice(None)
        weights = np.array(coef[part], np.float64)
        intercept = np.broadcast_to(self.intercept_, len(coef))[part] + weights @ centre
        multipliers = np.zeros((*weights.shape[:-1], len(loss.costs)))
        earlier = self._multipliers or ()
        if len(earlier) == count:
            seen = slice(earlier[number].shape[-1])  # Rows that have been added since come last.
            if earlier[number].shape == multipliers[..., seen].shape:
                costs = loss.costs[seen]
                np.divide(earlier[number], costs, out=multipliers[..., seen], where=costs > 0)
        return Point(weights, intercept * float(self.fit_intercept), loss.feasible(multipliers))

    def _check_intercept(
        self, training: LinearTraining, vectors: Vectors, rows: Rows, solved: list[LinearSolution]
    ) -> None:
        """Warn if the penalty on the intercept spoils the fit. A bound settles most cases at once.

        The optimum, as a function of the intercept, is convex with slope ``costs @ multipliers``.
        So freeing the intercept gains at most that slope times how far it can move.
        """
        problems = training.problems
        offset = float(np.linalg.norm(rows.combine(np.full(len(rows), 1 / len(rows)))))

        def possible_gain(number: int) -> float:
            loss, (point, certificate, *_) = problems.loss(number), solved[number]
            distance = offset * math.sqrt(2 * certificate.primal) + abs(loss.centre) + loss.scale
            gain = np.abs(point.multipliers @ loss.costs) * (distance + np.abs(point.intercept))
            return min(float(np.sum(gain)), certificate.primal) / (loss.null_loss or math.inf)

        number = max(range(problems.size), key=possible_gain)
        if possible_gain(number) < _OF_NULL:
            return
        loss, point = problems.loss(number), solved[number].point
        centred = Rows(vectors.shifted(vectors.centre()).matrix)
        free = self._solve(
            centred, loss, math.inf, Control(0.03, 100), 0, training.seed, None
        ).point
        left, freed = (
            loss.totals(np.asarray(each.matrix @ at.weights.T + at.intercept).T, at.multipliers)[0]
            for each, at in ((rows, point), (centred, free))
        )
        if left - freed > max(_OF_LEFT * left, _OF_NULL * loss.null_loss):
            warn(
                f"{type(self).__name__} penalises its intercept, and on this data that spoils the "
                f"fit: the training loss is {left / self.C:.3g}, and would be {freed / self.C:.3g} "
                "without it. Set penalize_intercept=False, or centre the features and targets."
            )

    def _scores(self, rows: Matrix) -> Floats:
        coef = self.coef_ if sparse.issparse(self.coef_) else np.asarray(self.coef_)
        if coef.shape[-1] != rows.shape[1]:  # It was set by hand.
            raise ValueError(f"X has {rows.shape[1]} features, but coef_ has {coef.shape[-1]}.")
        with np.errstate(over="ignore", invalid="ignore"):
            scores = safe_sparse_dot(rows, coef.T, dense_output=True)
            scores = scores.reshape(rows.shape[0], -1) + self.intercept_
        if not np.isfinite(scores).all():
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise ValueError(
                f"The score of sample {row} is too large for float64, so it has no prediction. "
                "Check that it is scaled as the training data was."
            )
        return scores

    def _export(self) -> dict[str, Any]:
        if not hasattr(self, "certificate_"):
            raise ValueError(
                f"This {type(self).__name__} was given its coef_ by hand, and a model file holds "
                "a fit and its certificate. Use pickle for this one."
            )
        return super()._export()

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        coef, intercept, outputs = self.coef_, np.asarray(self.intercept_), self._n_outputs()
        numbers = (coef.data if sparse.issparse(coef) else coef, intercept)
        if not (
            coef.shape == ((outputs,) if hasattr(self, "classes_") else ()) + (self.n_features_in_,)
            and intercept.shape in ((), (outputs,))
            and all(part.dtype.kind == "f" and np.isfinite(part).all() for part in numbers)
        ):
            raise ValueError("its weights, intercepts and classes do not agree")
