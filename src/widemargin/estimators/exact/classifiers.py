"""Support vector classification."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from widemargin.estimators.exact.classification import KernelClassifier, wants_probabilities
from widemargin.estimators.exact.slack_power import solve_slack_power
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.estimators.multiclass.strategies import side_totals
from widemargin.estimators.parameters import (
    C_RANGE,
    HINGE_LOSS_RANGE,
    NU_RANGE,
    ClassWeight,
    Gamma,
    HingeLoss,
    KernelLike,
    has_squared_loss,
)
from widemargin.estimators.shared_docs import CommonDocs, ExactClassifierDocs, ExactDocs
from widemargin.estimators.weights import costs
from widemargin.runtime.arrays import Floats, Mask
from widemargin.runtime.compat import Interval
from widemargin.runtime.docstrings import fill_docstring
from widemargin.runtime.inputs import RandomState
from widemargin.solvers.control import GRACE, Control, Progress
from widemargin.solvers.dual import formulations


@fill_docstring(CommonDocs, ExactDocs, ExactClassifierDocs)
class SVC(KernelClassifier):
    """C-support vector classification. A drop-in for ``sklearn.svm.SVC``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error. ``float("inf")`` asks for a hard margin.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        Whether the penalty is ``C * sum(slacks)`` or ``C * sum(slacks ** 2)``.
    slack_power : float, default=1.0
        With ``k >= 1``, the penalty is ``C * sum(slacks) ** k``. Only for the hinge loss. A power
        above 1 costs several fits.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, warm_start
    n_jobs, max_time, callback, precision
    class_weight, multi_class, probability, decision_function_shape, break_ties, random_state

    Attributes
    ----------
    classes_, class_weight_, code_, probA_, probB_
    certificate_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, gamma_
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = wm.SVC(C=10).fit(X, y)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    >>> model.certificate_.converged
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "C": C_RANGE,
        "loss": HINGE_LOSS_RANGE,
        "slack_power": [Interval(Real, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: HingeLoss = "hinge",
        slack_power: float = 1.0,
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
        class_weight: ClassWeight = None,
        multi_class: Literal["ovo", "ovr", "ecoc"] | ArrayLike = "ovo",
        probability: bool = False,
        decision_function_shape: Literal["ovr", "ovo"] = "ovr",
        break_ties: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self._keep(locals())

    @property
    def _is_single_solve(self) -> bool:  # type: ignore[override]
        return self.slack_power == 1 and not wants_probabilities(self)

    def _solve(self, subproblem: Subproblem, targets: Mask, weights: Floats) -> SubproblemResult:
        squared = has_squared_loss(self)
        if self.slack_power == 1 or np.inf == self.C:
            return subproblem.solve(formulations.c_svc(targets, costs(self.C, weights), squared))
        if squared:
            raise ValueError(
                f"slack_power={self.slack_power} is a power of the summed hinge losses, so it "
                "cannot go with loss='squared_hinge'. Use one or the other."
            )
        return solve_slack_power(subproblem, targets, weights, self.C, self.slack_power)


@fill_docstring(CommonDocs, ExactDocs, ExactClassifierDocs)
class NuSVC(KernelClassifier):
    """Nu-support vector classification. A drop-in for ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the samples are margin errors, and at least this share are support
        vectors. In each binary problem it cannot exceed twice the smaller side's share of the
        total weight.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, warm_start
    n_jobs, max_time, callback, precision
    class_weight, multi_class, probability, decision_function_shape, break_ties, random_state

    Attributes
    ----------
    classes_, class_weight_, code_, probA_, probB_
    certificate_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, gamma_
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = wm.NuSVC(nu=0.3).fit(X, y)
    >>> len(model.support_) >= 0.3 * len(X)
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"nu": NU_RANGE}

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        class_weight: ClassWeight = None,
        multi_class: Literal["ovo", "ovr", "ecoc"] | ArrayLike = "ovo",
        probability: bool = False,
        decision_function_shape: Literal["ovr", "ovo"] = "ovr",
        break_ties: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self._keep(locals())

    def _check_sides(self, totals: Floats, code: sparse.csc_array) -> None:
        weights = side_totals(code, totals)
        limits = np.where(weights.all(axis=1), 2 * weights.min(axis=1), np.inf)
        limits /= np.maximum(weights.sum(axis=1), 1e-300)
        worst = int(limits.argmin())
        if self.nu > limits[worst] * (1 + 1e-14):
            sign = (1, -1)[weights[worst].argmin()]
            lighter = self.classes_[code[:, [worst]].toarray()[:, 0] == sign].tolist()
            raise ValueError(
                f"nu={self.nu} is infeasible: class {', '.join(map(repr, lighter))} has only "
                f"{weights[worst].min():.4g} of its problem's {weights[worst].sum():.4g} samples "
                f"(by weight). Use nu < {limits[worst]:.3g}, or class_weight='balanced'."
            )

    def _solve(self, subproblem: Subproblem, targets: Mask, weights: Floats) -> SubproblemResult:
        fit = subproblem.solve(formulations.nu_svc(targets, weights, self.nu))
        solution = fit.solution
        margin = float(solution.rho[0] - solution.rho[1]) / 2
        if solution.stop.is_limit:
            margin = abs(margin) or 1.0
        elif margin <= 100 * max(
            solution.noise, solution.violation * (subproblem.control.tol < 0.01)
        ):
            raise ValueError(
                f"nu={self.nu} is too small for classes that overlap this much: the margin is "
                "zero, so the model would be noise. Use nu from about "
                f"{_usable_nu(subproblem, targets, weights):.3g} up to "
                f"{2 * min(weights[targets].sum(), weights[~targets].sum()) / weights.sum():.3g}."
            )
        return replace(fit, intercept=fit.intercept / margin, divisor=margin)


def _usable_nu(subproblem: Subproblem, positive: Mask, weights: Floats) -> float:
    """A C-SVC's solution is a nu-SVC's, and at a large C its nu is near the least that works."""
    C = 1e3 / (float(np.abs(subproblem.gram.diag()).mean()) or 1.0)
    seconds = min(10.0, max(GRACE, subproblem.control.seconds_left))
    trial = replace(
        subproblem, control=Control(1e-2, max_time=seconds), previous=None, checkpoint=None
    )
    coef = trial.solve(formulations.c_svc(positive, C * weights)).coef
    limit = 2 * min(weights[positive].sum(), weights[~positive].sum())
    return float(min(1.02 * np.abs(coef).sum() / C, limit) / weights.sum())
