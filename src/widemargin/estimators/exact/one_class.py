"""Novelty detection."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.fitting import diagnosis
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult, Training
from widemargin.estimators.parameters import NU_RANGE
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.certificate import Objectives
from widemargin.solvers.control import Progress, Stop
from widemargin.solvers.dual import formulations
from widemargin.solvers.dual.problem import DualSolution

_BELOW = 1e-11  # More than the relative rounding of a score, in training or in prediction.
_VOID = 1e4


def _is_void(solution: DualSolution) -> bool:
    """Whether every training score is as small as its own rounding error."""
    return bool(np.abs(solution.product).max() <= _VOID * solution.noise)


def _zero(_: Objectives) -> Objectives:
    return 0.0, 0.0


class OneClassSVM(OutlierMixin, KernelEstimator):
    """Finds a region that holds most samples. A drop-in for ``sklearn.svm.OneClassSVM``.

    The parameters and attributes that are not listed here are [`SVC`][widemargin.SVC]'s.

    Args:
        nu: At most this share of the training samples is flagged, and at least this share are
            support vectors.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelEstimator._parameter_constraints,
        "nu": NU_RANGE,
    }
    _coefficients_sum_to_zero = False

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        precision: str = "float64",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on ``X``. ``y`` is ignored."""
        return super().fit(X, y, sample_weight)

    def _read_targets(self, y: Any, rows: Matrix, weights: Floats) -> Floats:
        return np.zeros(len(weights))

    def _solve(self, task: Subproblem, targets: Floats, weights: Floats) -> SubproblemResult:
        fit = task.solve(formulations.one_class(weights, self.nu))
        solution = fit.solution
        if not solution.stop.is_limit and _is_void(solution):
            warnings.warn(
                f"With nu={self.nu} the optimum is w = 0, so every score is zero and outliers "
                "cannot be told apart. One class is separated from the origin, and in this "
                "kernel's feature space the samples surround it. Use kernel='rbf', leave the "
                "features uncentred, or raise nu.",
                UserWarning,
                stacklevel=2,
            )
            solved = replace(solution, stop=Stop.CONVERGED)
            # The offset is below any score that rounding can give, so that nothing is flagged.
            return replace(fit, solution=solved, intercept=_VOID * solution.noise, restate=_zero)
        # Rows on the boundary would fall on either side of their mean score. Just below the least
        # of them, only rows at their upper bound are outside, and those are at most a share nu.
        offset = min(solution.levels[0], solution.least[0])
        offset -= _BELOW * abs(offset) + solution.noise
        return SubproblemResult(fit.rows, fit.problem, solution, -offset)

    def _diagnose(self, training: Training, fits: Sequence[SubproblemResult]) -> None:
        super()._diagnose(training, fits)
        diagnosis.check_flags_outliers(training.gram, fits[0], self.nu)

    @property
    def offset_(self) -> Floats:
        """The score under which a sample is flagged."""
        return -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """Positive inside the region and negative outside it."""
        return self._decision_values(X)[:, 0]

    def score_samples(self, X: Any) -> Floats:
        """``decision_function`` plus ``offset_``."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """1 for each ordinary sample and -1 for each outlier."""
        values = self.decision_function(X)
        return np.where(values >= 0 if self._source is None else values > 0, 1, -1)
