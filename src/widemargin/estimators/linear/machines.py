"""Linear support vector machines."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.linear.base import BaseLinearClassifier, BaseLinearRegressor, Problems
from widemargin.estimators.linear.model import LinearEstimator
from widemargin.estimators.parameters import POSITIVE, ClassWeight, HingeLoss, TubeLoss
from widemargin.estimators.shared_docs import CommonDocs, LinearDocs
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compat import StrOptions, align_sparse, validate_params
from widemargin.runtime.docstrings import fill_docstring
from widemargin.runtime.inputs import RandomState, SamplesLike
from widemargin.samples.rows import Rows
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.control import Progress
from widemargin.solvers.linear.crammer_singer import CrammerSingerLoss
from widemargin.solvers.linear.loss import Loss
from widemargin.solvers.linear.problem import AnyLoss, LinearSolution
from widemargin.solvers.linear.solve import solve


@fill_docstring(CommonDocs, LinearDocs)
class LinearSVC(BaseLinearClassifier, LinearEstimator):
    """Linear support vector classification. A drop-in for ``sklearn.svm.LinearSVC``.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        The norm that penalises the weights. ``"l1"`` makes them sparse, and needs the squared
        hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Whether a margin error counts squared, or as it is.
    dual, tol
    C : float, default=1.0
        The cost of a margin error.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Each class against the rest, or Crammer and Singer's single problem for all classes, which
        ignores ``penalty`` and ``loss``.
    fit_intercept, intercept_scaling, class_weight, verbose, random_state, max_iter
    penalize_intercept, warm_start, n_jobs, max_time, callback, probability

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one row for two classes, or else one for each class.
    intercept_ : ndarray of shape (1,) or (n_classes,), or float
        An intercept for each row of ``coef_``, or 0.0 if ``fit_intercept=False``.
    classes_, certificate_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = wm.LinearSVC().fit(X, y)
    >>> model.coef_.shape, model.certificate_.converged
    ((3, 4), True)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"l1", "l2"})],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
    }

    def __init__(
        self,
        penalty: Literal["l2", "l1"] = "l2",
        loss: HingeLoss = "squared_hinge",
        *,
        dual: bool | Literal["auto"] = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: Literal["ovr", "crammer_singer"] = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: RandomState = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        probability: bool = False,
    ) -> None:
        self._keep(locals())

    def _class_problems(self, labels: Indices, plain: Floats, weighted: Floats) -> Problems:
        if self.multi_class == "crammer_singer":
            if len(self.classes_) > 2:
                loss = CrammerSingerLoss(labels, weighted, len(self.classes_))
                return Problems(1, lambda _: loss)
            # The two weight vectors are opposite. Their difference is a hinge's, at twice the cost.
            return Problems(1, lambda _: Loss(2.0 * labels - 1, 2 * weighted, 0.0, False, True))
        if self.penalty == "l1" and self.loss == "hinge":
            self._refuse("The L1 penalty needs loss='squared_hinge'.", self.penalty)
        if (self.penalty, self.dual) == ("l1", True) or (self.loss, self.dual) == ("hinge", False):
            self._refuse("Leave dual at 'auto'.", self.penalty)
        return super()._class_problems(labels, plain, weighted)

    def _solve(self, rows: Rows, loss: AnyLoss, *settings: Any) -> LinearSolution:
        is_ovr = self.multi_class == "ovr"
        solution = solve(rows, loss, *settings, l1_penalty=is_ovr and self.penalty == "l1")
        if isinstance(loss, CrammerSingerLoss) and not self.penalize_intercept:
            # Only their differences count, and nothing else holds unpenalised ones in place.
            solution.point.intercept -= solution.point.intercept.mean()
        if is_ovr or isinstance(loss, CrammerSingerLoss):
            return solution
        doubled = solution.certificate
        halved = Certificate(
            doubled.converged,
            True,
            doubled.kkt_violation if doubled._is_checked else lambda: doubled.kkt_violation,
            lambda: (doubled.primal / 2, doubled.dual / 2),
        )
        return solution._replace(certificate=halved)

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory after an L1 fit.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_is_fitted(self)
        self.coef_ = align_sparse(sparse.csr_array(self.coef_))
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array again.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return self


@fill_docstring(CommonDocs, LinearDocs)
class LinearSVR(BaseLinearRegressor, LinearEstimator):
    """Linear support vector regression. A drop-in for ``sklearn.svm.LinearSVR``.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in the target's units, cost nothing.
    tol
    C : float, default=1.0
        The cost of an error beyond ``epsilon``.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the part of an error beyond ``epsilon`` counts as it is, or squared.
    fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter
    penalize_intercept, warm_start, n_jobs, max_time, callback

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weight of each feature.
    intercept_ : ndarray of shape (1,), or float
        The intercept, or 0.0 if ``fit_intercept=False``.
    certificate_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> wm.LinearSVR().fit(X, X @ [2, -1]).coef_.round(2)
    array([ 2., -1.])
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: TubeLoss = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | Literal["auto"] = "auto",
        verbose: int = 0,
        random_state: RandomState = None,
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
@fill_docstring(LinearDocs)
def l1_min_c(
    X: SamplesLike,
    y: ArrayLike,
    *,
    loss: Literal["squared_hinge", "log"] = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Find the largest ``C`` at which an L1-penalised classifier's weights are all zero.

    A drop-in for ``sklearn.svm.l1_min_c``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The training samples.
    y : array-like of shape (n_samples,)
        Their labels.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        ``LinearSVC``'s loss, or that of logistic regression.
    fit_intercept, intercept_scaling

    Returns
    -------
    float
        Up to this ``C``, the model has no weights and no intercept.

    Raises
    ------
    ValueError
        If no feature is correlated with ``y``, so that the model is empty at every ``C``.

    Examples
    --------
    >>> import widemargin as wm
    >>> wm.l1_min_c([[-1], [1]], [0, 1])
    0.25
    """
    signs = LabelBinarizer(neg_label=-1).fit_transform(y)
    slope = np.abs(check_array(X, accept_sparse="csr", dtype=np.float64).T @ signs).max()
    slope = max(slope, fit_intercept * intercept_scaling * np.abs(signs.sum(axis=0)).max())
    if not slope:
        raise ValueError("No feature is correlated with y, so the model is empty at every C.")
    return float((0.5 if loss == "squared_hinge" else 2.0) / slope)
