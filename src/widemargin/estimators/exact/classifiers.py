"""Support vector classification."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from widemargin.estimators.exact.classification import KernelClassifier
from widemargin.estimators.exact.slack_power import solve_slack_power
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.estimators.multiclass.strategies import side_totals
from widemargin.estimators.parameters import C_RANGE, NU_RANGE
from widemargin.estimators.weights import costs
from widemargin.runtime.arrays import Floats, Mask
from widemargin.runtime.compat import Interval, StrOptions
from widemargin.solvers.control import GRACE, Control, Progress
from widemargin.solvers.dual import formulations


class SVC(KernelClassifier):
    """The support vector classifier. A drop-in for ``sklearn.svm.SVC``.

    Args:
        C: The cost of a margin error. ``float("inf")`` asks for a hard margin.
        loss: ``"hinge"``, or ``"squared_hinge"`` for squared slacks.
        slack_power: With ``k``, the penalty is ``C * sum(slacks) ** k``. For the hinge loss.
        kernel: ``"rbf"``, ``"linear"``, ``"poly"``, ``"sigmoid"``, ``"precomputed"``, an object
            from ``widemargin.kernels``, or a function of two arrays of samples.
        degree: For ``"poly"``.
        gamma: For ``"rbf"``, ``"poly"`` and ``"sigmoid"``. ``"scale"`` is one over features times
            variance, and ``"auto"`` one over features.
        coef0: For ``"poly"`` and ``"sigmoid"``.
        tol: The largest violation of the optimality conditions that counts as converged.
        shrinking: Whether to set settled rows aside for a while. It only changes the time.
        cache_size: Megabytes for kernel values. ``"auto"`` is an eighth of the memory, up to 4 GB.
        verbose: Whether to show a progress bar.
        max_iter: The most pair steps for each problem, or -1 for no limit.
        warm_start: Whether to start from the last fit, which pays along values of ``C``.
        n_jobs: Threads. None uses all permitted cores.
        max_time: Seconds after which the search stops. The certificate is still computed.
        callback: Called after each round with an object that has ``problem``, ``n_problems``,
            ``n_iter``, ``violation``, ``tol`` and ``elapsed``. Returning True stops the fit.
        precision: ``"float32"`` predicts faster with the Gaussian, polynomial and sigmoid kernels.
        class_weight: A factor on ``C`` for each class: a dict, or ``"balanced"``.
        multi_class: ``"ovo"`` (one against one), ``"ovr"`` (one against the rest), ``"ecoc"``
            (generated output codes), or your own code: classes by problems, of -1, 0 and 1.
        probability: Whether to calibrate ``predict_proba`` by cross-validation. ``predict`` is then
            the class whose probability times its class weight is greatest.
        decision_function_shape: Under one against one, a column for each class (``"ovr"``) or for
            each pair (``"ovo"``).
        break_ties: Whether tied votes go to the larger decision value, not the first class.
        random_state: Seeds the calibration's folds and generated codes. None is a fixed seed.

    Attributes:
        certificate_: ``converged``, ``convex``, ``kkt_violation``, ``duality_gap``, ``primal`` and
            ``dual``, of the worst problem. Index it for each problem's own.
        classes_: The labels, sorted.
        class_weight_: The factor that each class got.
        n_support_: How many support vectors each class has.
        n_iter_: The pair steps of each problem.
        fit_status_: 0 if the fit converged, else 1.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelClassifier._parameter_constraints,
        "C": C_RANGE,
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "slack_power": [Interval(Real, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        slack_power: float = 1.0,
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
        class_weight: dict[Any, float] | str | None = None,
        multi_class: Any = "ovo",
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _solve(self, task: Subproblem, targets: Mask, weights: Floats) -> SubproblemResult:
        squared = self.loss == "squared_hinge"
        if self.slack_power == 1 or np.inf == self.C:
            return task.solve(formulations.c_svc(targets, costs(self.C, weights), squared))
        if squared:
            raise ValueError(
                f"slack_power={self.slack_power} is a power of the summed hinge losses, so it "
                "cannot go with loss='squared_hinge'. Use one or the other."
            )
        return solve_slack_power(task, targets, weights, self.C, self.slack_power)


class NuSVC(KernelClassifier):
    """A classifier steered by its share of margin errors. A drop-in for ``sklearn.svm.NuSVC``.

    The parameters and attributes that are not listed here are [`SVC`][widemargin.SVC]'s.

    Args:
        nu: At most this share of the samples are margin errors, and at least this share are
            support vectors. It cannot exceed twice the lighter class's share of the weight.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelClassifier._parameter_constraints,
        "nu": NU_RANGE,
    }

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
        class_weight: dict[Any, float] | str | None = None,
        multi_class: Any = "ovo",
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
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

    def _solve(self, task: Subproblem, targets: Mask, weights: Floats) -> SubproblemResult:
        fit = task.solve(formulations.nu_svc(targets, weights, self.nu))
        solution = fit.solution
        margin = float(solution.levels[0] - solution.levels[1]) / 2
        if solution.stop.is_limit:
            margin = abs(margin) or 1.0
        elif margin <= 100 * max(solution.noise, solution.violation * (task.control.tol < 0.01)):
            raise ValueError(
                f"nu={self.nu} is too small for classes that overlap this much: the margin is "
                "zero, so the model would be noise. Use nu from about "
                f"{_usable_nu(task, targets, weights):.3g} up to "
                f"{2 * min(weights[targets].sum(), weights[~targets].sum()) / weights.sum():.3g}."
            )
        return replace(fit, intercept=fit.intercept / margin, divisor=margin)


def _usable_nu(task: Subproblem, positive: Mask, weights: Floats) -> float:
    """A C-SVC's solution is a nu-SVC's, and at a large C its nu is near the least that works."""
    C = 1e3 / (float(np.abs(task.gram.diag()).mean()) or 1.0)
    seconds = min(10.0, max(GRACE, task.control.seconds_left))
    rough = replace(task, control=Control(1e-2, max_time=seconds), previous=None)
    coef = rough.solve(formulations.c_svc(positive, C * weights)).coef
    limit = 2 * min(weights[positive].sum(), weights[~positive].sum())
    return float(min(1.02 * np.abs(coef).sum() / C, limit) / weights.sum())
