"""Support vector regression."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.estimators.kernel_choice import checked_targets
from widemargin.estimators.parameters import C_RANGE, NU_RANGE, POSITIVE
from widemargin.estimators.weights import costs
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.compat import Interval, StrOptions
from widemargin.solvers.control import Progress
from widemargin.solvers.dual import formulations
from widemargin.solvers.dual.problem import Problem

# Each error within tol costs the primal C times as much, so tol alone does not bound the gap.
_LARGEST_GAP = 0.01


class KernelRegressor(RegressorMixin, KernelEstimator):
    def _read_targets(self, y: Any, rows: Matrix, weights: Floats) -> Floats:
        targets = checked_targets(self, y, rows).astype(np.float64)
        return checked_targets(self, targets, rows)  # Objects may have turned into NaN.

    def _solve(self, task: Subproblem, targets: Floats, weights: Floats) -> SubproblemResult:
        # The intercept absorbs a common offset, which would otherwise swamp the gradient's digits.
        middle = float(np.median(targets))
        problem = self._formulate(targets - middle, weights)
        if not task.same_gram:  # A search's own fits are only scored, and show no certificate.
            problem = replace(problem, largest_gap=max(_LARGEST_GAP, 10 * self.tol))
        fit = task.solve(problem)
        return SubproblemResult(fit.rows, fit.problem, fit.solution, fit.intercept + middle)

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        raise NotImplementedError

    def predict(self, X: Any) -> Floats:
        """The estimated target of each sample."""
        return self._decision_values(X)[:, 0]


class SVR(KernelRegressor):
    """Regression that ignores errors up to ``epsilon``. A drop-in for ``sklearn.svm.SVR``.

    The parameters and attributes that are not listed here are [`SVC`][widemargin.SVC]'s.

    Args:
        C: The cost of an error beyond the tube.
        epsilon: The tube's half-width, in the target's units.
        loss: ``"epsilon_insensitive"``, or ``"squared_epsilon_insensitive"`` for squared slacks.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelEstimator._parameter_constraints,
        "C": C_RANGE,
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        loss: str = "epsilon_insensitive",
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

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        if 0 < np.ptp(targets) <= 2 * self.epsilon:
            warnings.warn(
                f"The targets span only {np.ptp(targets):.3g}, and errors up to epsilon="
                f"{self.epsilon:g} are free, so predictions will be constant. Lower epsilon, or "
                "scale the targets.",
                UserWarning,
                stacklevel=2,
            )
        squared = self.loss == "squared_epsilon_insensitive"
        return formulations.svr(targets, costs(self.C, weights), self.epsilon, squared)


class NuSVR(KernelRegressor):
    """Regression that finds its own tube. A drop-in for ``sklearn.svm.NuSVR``.

    The parameters and attributes that are not listed here are [`SVC`][widemargin.SVC]'s.

    Args:
        nu: At most this share of the samples lies outside the tube, and at least this share are
            support vectors.
        C: The cost of an error beyond the tube.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelEstimator._parameter_constraints,
        "nu": NU_RANGE,
        "C": [POSITIVE],
    }

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        if not targets.any():  # Its start would cancel only to within rounding.
            return formulations.svr(targets, self.C * weights, 0.0)
        return formulations.nu_svr(targets, self.C * weights, self.nu)
