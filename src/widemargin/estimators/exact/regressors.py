"""Support vector regression."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.base import RegressorMixin

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.estimators.kernel_choice import checked_targets
from widemargin.estimators.parameters import (
    C_RANGE,
    NOT_NEGATIVE,
    NU_RANGE,
    POSITIVE,
    TUBE_LOSS_RANGE,
    Gamma,
    KernelLike,
    TubeLoss,
    has_squared_loss,
)
from widemargin.estimators.shared_docs import CommonDocs, ExactDocs
from widemargin.estimators.weights import costs
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.docstrings import fill_docstring
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.notes import warn
from widemargin.solvers.control import Progress
from widemargin.solvers.dual import formulations
from widemargin.solvers.dual.problem import Problem

# Each error within tol costs the primal C times as much, so tol alone does not bound the gap.
_LARGEST_GAP = 0.01


class KernelRegressor(RegressorMixin, KernelEstimator):
    def _read_targets(self, y: Any, rows: Matrix, weights: Floats) -> Floats:
        targets = checked_targets(self, y, rows).astype(np.float64)
        return checked_targets(self, targets, rows)  # Objects may have turned into NaN.

    def _solve(self, subproblem: Subproblem, targets: Floats, weights: Floats) -> SubproblemResult:
        # The intercept absorbs a common offset, which would otherwise swamp the gradient's digits.
        middle = float(np.median(targets))
        problem = self._formulate(targets - middle, weights)
        # A search's own fits are only scored, and show no certificate.
        if not subproblem.same_gram:
            problem = replace(problem, largest_gap=max(_LARGEST_GAP, 10 * self.tol))
        fit = subproblem.solve(problem)
        return SubproblemResult(fit.rows, fit.problem, fit.solution, fit.intercept + middle)

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        raise NotImplementedError

    def predict(self, X: SamplesLike) -> Floats:
        """Predict the target of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self._decision_values(X)[:, 0]


@fill_docstring(CommonDocs, ExactDocs)
class SVR(KernelRegressor):
    """Epsilon-support vector regression. A drop-in for ``sklearn.svm.SVR``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error beyond the tube. ``float("inf")`` allows no such error.
    epsilon : float, default=0.1
        The tube's half-width, in the target's units. Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the part of an error beyond the tube counts as it is, or squared.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, warm_start
    n_jobs, max_time, callback, precision

    Attributes
    ----------
    certificate_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, gamma_
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = wm.SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.57], [4.71]]).round(1)
    array([ 1., -1.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "C": C_RANGE,
        "epsilon": [NOT_NEGATIVE],
        "loss": TUBE_LOSS_RANGE,
    }
    _is_single_solve = True

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        loss: TubeLoss = "epsilon_insensitive",
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | Literal["auto"] = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        precision: Literal["float64", "float32"] = "float64",
    ) -> None:
        self._keep(locals())

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        if 0 < np.ptp(targets) <= 2 * self.epsilon:
            warn(
                f"The targets span only {np.ptp(targets):.3g}, and errors up to epsilon="
                f"{self.epsilon:g} are free, so predictions will be constant. Lower epsilon, or "
                "scale the targets."
            )
        squared = has_squared_loss(self)
        return formulations.svr(targets, costs(self.C, weights), self.epsilon, squared)


@fill_docstring(CommonDocs, ExactDocs)
class NuSVR(KernelRegressor):
    """Nu-support vector regression. A drop-in for ``sklearn.svm.NuSVR``.

    It finds the width of its own tube, where ``SVR`` is given ``epsilon``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the samples lie outside the tube, and at least this share are
        support vectors.
    C : float, default=1.0
        The cost of an error beyond the tube.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, warm_start
    n_jobs, max_time, callback, precision

    Attributes
    ----------
    certificate_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, gamma_
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = wm.NuSVR(nu=0.2, C=10).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.57], [4.71]]).round(1)
    array([ 1., -1.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"nu": NU_RANGE, "C": [POSITIVE]}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | Literal["auto"] = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        precision: Literal["float64", "float32"] = "float64",
    ) -> None:
        self._keep(locals())

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        if not targets.any():  # Its start would cancel only to within rounding.
            return formulations.svr(targets, self.C * weights, 0.0)
        return formulations.nu_svr(targets, self.C * weights, self.nu)
