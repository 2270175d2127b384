"""Linear support vector machines."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.linear.base import Problems, WeightsClassifier, WeightsRegressor
from widemargin.estimators.linear.model import LinearEstimator
from widemargin.estimators.parameters import POSITIVE
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compat import StrOptions, align_sparse, validate_params
from widemargin.samples.rows import Rows
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.control import Progress
from widemargin.solvers.linear.crammer_singer import JointLoss
from widemargin.solvers.linear.lasso import solve_lasso
from widemargin.solvers.linear.loss import Loss
from widemargin.solvers.linear.problem import AnyLoss, LinearSolution
from widemargin.solvers.linear.solve import solve, solve_jointly


class LinearSVC(WeightsClassifier, LinearEstimator):
    """A linear support vector classifier. A drop-in for ``sklearn.svm.LinearSVC``.

    Args:
        penalty: ``"l2"``, or ``"l1"`` for sparse weights. ``"l1"`` needs the squared hinge.
        loss: ``"squared_hinge"`` or ``"hinge"``.
        dual: Checked as scikit-learn checks it. The method follows from the data's shape.
        tol: The relative duality gap that counts as converged.
        C: The cost of a margin error.
        multi_class: ``"ovr"``, or ``"crammer_singer"``, which ignores ``penalty`` and ``loss``.
        fit_intercept: Whether the model has an intercept.
        intercept_scaling: The intercept is penalised like the weight of a column of this value.
        class_weight: A factor on ``C`` for each class: a dictionary, or ``"balanced"``.
        verbose: Whether to show a progress bar.
        random_state: Seeds the order in which rows are visited. None is a fixed seed.
        max_iter: The most iterations for each problem, or -1 for no limit.
        penalize_intercept: False leaves the intercept out of the penalty, as ``SVC`` does.
        warm_start: Whether ``fit`` starts from the last solution.
        n_jobs: How many cores to use. None uses all.
        max_time: Seconds after which ``fit`` stops with the model that it has.
        callback: Gets a ``Progress`` after each iteration, and returns True to stop.

    Attributes:
        coef_: The weights: one row for two classes, or else one for each class.
        intercept_: An intercept for each row of ``coef_``, or 0.0 if none is fitted.
        classes_: The labels, sorted.
        certificate_: How close the fit is to its optimum.
        n_iter_: The most iterations that any problem took.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearEstimator._parameter_constraints,
        **WeightsClassifier._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2"})],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> None:
        self._keep(locals())

    def _class_problems(self, labels: Indices, plain: Floats, weighted: Floats) -> Problems:
        if self.multi_class == "crammer_singer":
            if len(self.classes_) > 2:
                joint = JointLoss(labels, weighted, len(self.classes_))
                return Problems(1, lambda _: joint)
            # The two weight vectors are opposite. Their difference is a hinge's, at twice the cost.
            return Problems(1, lambda _: Loss(2.0 * labels - 1, 2 * weighted, 0.0, False, True))
        if self.penalty == "l1" and self.loss == "hinge":
            self._refuse("The L1 penalty needs loss='squared_hinge'.", self.penalty)
        if (self.penalty, self.dual) == ("l1", True) or (self.loss, self.dual) == ("hinge", False):
            self._refuse("Leave dual at 'auto'.", self.penalty)
        return super()._class_problems(labels, plain, weighted)

    def _solve(self, rows: Rows, loss: AnyLoss, *settings: Any) -> LinearSolution:
        if isinstance(loss, JointLoss):
            solution = solve_jointly(rows, loss, *settings)
            # Only their differences count, and nothing else holds unpenalised ones in place.
            if not self.penalize_intercept:
                solution.point.intercept -= solution.point.intercept.mean()
            return solution
        if self.multi_class == "ovr":
            return (solve_lasso if self.penalty == "l1" else solve)(rows, loss, *settings)
        solution = solve(rows, loss, *settings)
        doubled = solution.certificate
        halved = Certificate(
            doubled.converged,
            True,
            doubled.kkt_violation if doubled._is_checked else lambda: doubled.kkt_violation,
            lambda: (doubled.primal / 2, doubled.dual / 2),
        )
        return solution._replace(certificate=halved)

    def sparsify(self) -> Self:
        """Hold ``coef_`` as a sparse matrix, which saves memory after an L1 fit."""
        check_is_fitted(self)
        self.coef_ = align_sparse(sparse.csr_array(self.coef_))
        return self

    def densify(self) -> Self:
        """Hold ``coef_`` as an array again."""
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return self


class LinearSVR(WeightsRegressor, LinearEstimator):
    """Linear support vector regression. A drop-in for ``sklearn.svm.LinearSVR``.

    Args:
        epsilon: Errors up to this size cost nothing.
        tol: The relative duality gap that counts as converged.
        C: The cost of an error beyond ``epsilon``.
        loss: ``"epsilon_insensitive"`` or ``"squared_epsilon_insensitive"``.
        fit_intercept: Whether the model has an intercept.
        intercept_scaling: The intercept is penalised like the weight of a column of this value.
        dual: Checked as scikit-learn checks it. The method follows from the data's shape.
        verbose: Whether to show a progress bar.
        random_state: Seeds the order in which rows are visited. None is a fixed seed.
        max_iter: The most iterations, or -1 for no limit.
        penalize_intercept: False leaves the intercept out of the penalty, as ``SVR`` does.
        warm_start: Whether ``fit`` starts from the last solution.
        n_jobs: How many cores to use. None uses all.
        max_time: Seconds after which ``fit`` stops with the model that it has.
        callback: Gets a ``Progress`` after each iteration, and returns True to stop.

    Attributes:
        coef_: A weight for each feature.
        intercept_: An array of one intercept, or 0.0 if none is fitted.
        certificate_: How close the fit is to its optimum.
        n_iter_: The iterations that the fit took.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearEstimator._parameter_constraints,
        **WeightsRegressor._parameter_constraints,
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> None:
        self._keep(locals())

    def _problems(self, y: Any, weights: Floats) -> Problems:
        if (self.loss, self.dual) == ("epsilon_insensitive", False):
            self._refuse("Leave dual at 'auto'.")
        return super()._problems(y, weights)

    def _adopt(self, coef: Floats, intercept: Floats) -> None:
        super()._adopt(coef[0], intercept)


@validate_params(
    {"loss": [StrOptions({"squared_hinge", "log"})], "intercept_scaling": [POSITIVE]},
    prefer_skip_nested_validation=True,
)
def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The ``C`` up to which an L1-penalised classifier has no weights and no intercept.

    A drop-in for ``sklearn.svm.l1_min_c``. ``loss="log"`` is for logistic regression.
    """
    signs = LabelBinarizer(neg_label=-1).fit_transform(y)
    slope = np.abs(check_array(X, accept_sparse="csr", dtype=np.float64).T @ signs).max()
    slope = max(slope, fit_intercept * intercept_scaling * np.abs(signs.sum(axis=0)).max())
    if not slope:
        raise ValueError("No feature is correlated with y, so the model is empty at every C.")
    return float((0.5 if loss == "squared_hinge" else 2.0) / slope)
