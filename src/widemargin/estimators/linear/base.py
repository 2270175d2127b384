"""What the estimators that train with the linear solvers share: losses in, predictions out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.fitting.feedback import controlling, fitting, warn_if_short
from widemargin.estimators.fitting.plan import current_plan
from widemargin.estimators.kernel_choice import checked_targets
from widemargin.estimators.labels import classes_and_labels, require_two_weighted
from widemargin.estimators.linear.calibration import Calibration, calibrate
from widemargin.estimators.parameters import (
    CLASS_WEIGHT_RANGE,
    HINGE_LOSS_RANGE,
    NOT_NEGATIVE,
    POSITIVE,
    TUBE_LOSS_RANGE,
    Estimator,
    has_squared_loss,
)
from widemargin.estimators.weights import class_weights, sample_weights
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.threads import serial_blas, using_threads
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.control import Control
from widemargin.solvers.linear.loss import Loss
from widemargin.solvers.linear.problem import AnyLoss, LinearSolution


class Problems(NamedTuple):
    """Each loss is made when it is needed, as there may be thousands."""

    size: int
    loss: Callable[[int], AnyLoss]


class LinearTraining(NamedTuple):
    """One fit's checked rows and their weights, its losses, its limits and its seed.

    A fit that only serves to calibrate another never ``warns``.
    """

    X: Matrix
    weights: Floats
    problems: Problems
    control: Control
    seed: int
    warns: bool


class BaseLinearSVM(Estimator, ABC):
    """The steps of a fit. One subclass supplies the rows and the model, and another the losses."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "C": [POSITIVE],
        "random_state": ["random_state"],
    }
    _RECORDS = (*Estimator._RECORDS, "classes_", "n_iter_")

    def fit(self, X: SamplesLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on ``X`` and ``y``. If that fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples. A low-rank machine with a string kernel takes a sequence of strings.
        y : array-like of shape (n_samples,)
            The label or target of each sample.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a sample twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        with fitting(self), controlling(self) as control, serial_blas:
            self._source = None
            self.__dict__.pop("_calibration", None)
            given = X, y, sample_weight, control
            backend = current_plan.get().backend
            solutions = backend.train_linear(self, *given) or self._fit_here(*given)
            self.certificate_ = Certificate._worst_of([each.certificate for each in solutions])
            self.n_iter_ = max(each.n_iter for each in solutions)
        warn_if_short(self, [each.stop for each in solutions], "duality_gap")
        return self

    def _fit_here(
        self, X: Any, y: Any, sample_weight: Any, control: Control
    ) -> Sequence[LinearSolution]:
        rows = self._checked_rows(X, reset=True)
        weights = sample_weights(sample_weight, rows.shape[0])
        targets = checked_targets(self, y, rows)
        solutions = self._solve_all(rows, targets, weights, control, warns=True)
        self._calibrate(rows, targets, weights, control)
        return solutions

    def _solve_all(
        self, rows: Matrix, y: Any, weights: Floats, control: Control, warns: bool
    ) -> Sequence[LinearSolution]:
        problems = self._problems(y, weights)
        control.n_problems, seed = problems.size, self._rng().randint(2**31 - 1)
        return self._train(LinearTraining(rows, weights, problems, control, seed, warns))

    @abstractmethod
    def _checked_rows(self, X: Any, reset: bool) -> Matrix: ...

    @abstractmethod
    def _problems(self, y: Any, weights: Floats) -> Problems: ...

    @abstractmethod
    def _train(self, training: LinearTraining) -> Sequence[LinearSolution]:
        """Solve the problems, and set the attributes that hold the model."""

    @abstractmethod
    def _scores(self, rows: Matrix) -> Floats:
        """(rows, problems)."""

    def _calibrate(self, rows: Matrix, y: Any, weights: Floats, control: Control) -> None:
        """The last step of a classifier's fit."""

    def _needs_rows_at_hand(self) -> str:
        """The setting, if any, with which the rows cannot stay on a cluster's workers."""
        return "probability=True" if getattr(self, "probability", False) else ""

    def _decision_values(self, X: SamplesLike) -> Floats:
        check_is_fitted(self)
        with using_threads(self.n_jobs):
            return self._scores(self._checked_rows(X, reset=False))

    def _n_outputs(self) -> int:
        return 1


def _has_probabilities(estimator: Any) -> bool:
    if estimator.probability or estimator._calibration is not None:
        return True
    raise AttributeError("predict_proba is not available when probability=False")


class BaseLinearClassifier(ClassifierMixin, BaseLinearSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "loss": HINGE_LOSS_RANGE,
        "class_weight": CLASS_WEIGHT_RANGE,
        "probability": ["boolean"],
    }
    probability: bool = False  # Format 1 has neither of these.
    _calibration: Calibration | None = None

    def _problems(self, y: Any, weights: Floats) -> Problems:
        self.classes_, labels = classes_and_labels(y)
        factors = class_weights(self.class_weight, self.classes_, labels, weights)
        plain = self.C * weights
        weighted = plain * factors[labels]
        require_two_weighted(np.bincount(labels, weighted))
        return self._class_problems(labels, plain, weighted)

    def _class_problems(self, labels: Any, plain: Floats, weighted: Floats) -> Problems:
        """One class against the rest. ``weighted`` is the costs with the classes' weights."""
        squared = has_squared_loss(self)
        if len(self.classes_) == 2:
            return Problems(1, lambda _: Loss(2.0 * labels - 1, weighted, 0.0, squared, True))

        def loss(number: int) -> Loss:
            # As in LIBLINEAR, a class's weight counts only in that class's own problem.
            own = labels == number
            return Loss(2.0 * own - 1, np.where(own, weighted, plain), 0.0, squared, True)

        return Problems(len(self.classes_), loss)

    def _n_outputs(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _calibrate(self, rows: Matrix, y: Any, weights: Floats, control: Control) -> None:
        self._calibration = None
        if self.probability:
            self._calibration = calibrate(self, rows, classes_and_labels(y)[1], weights, control)

    def decision_function(self, X: SamplesLike) -> Floats:
        """Score each sample for each class.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores. With two classes there is one for each sample, positive for the second.
        """
        scores = self._decision_values(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: SamplesLike) -> NDArray[Any]:
        """Predict the class of each sample.

        With ``probability=True`` it is the class whose probability times its weight is greatest.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        scores = self.decision_function(X)
        if (known := self._calibration) is not None:
            scores = known.probabilities(scores.reshape(len(scores), -1)) * known.class_weight
        if self._source is not None:
            return self.classes_[self._source.best(scores)]
        best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        return np.asarray(self.classes_)[best]

    @available_if(_has_probabilities)
    def predict_proba(self, X: SamplesLike) -> Floats:
        """The probability of each class. It needs ``probability=True``.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each class, in the order of ``classes_``.

        Raises
        ------
        NotFittedError
            If the estimator was fitted with ``probability=False``.
        """
        values = self._decision_values(X)
        if self._calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._calibration.probabilities(values)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: SamplesLike) -> Floats:
        """The logarithm of ``predict_proba``.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each class, in the order of ``classes_``.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _export(self) -> dict[str, Any]:
        known = self._calibration
        return super()._export() | ({"calibration": known._asdict()} if known else {})

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        if "calibration" in fitted:
            self._calibration = Calibration(**fitted["calibration"])
            self._calibration.check(len(self.classes_))


class BaseLinearRegressor(RegressorMixin, BaseLinearSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "loss": TUBE_LOSS_RANGE,
        "epsilon": [NOT_NEGATIVE],
    }

    def _problems(self, y: Any, weights: Floats) -> Problems:
        targets = np.array(y, np.float64)
        assert_all_finite(targets, input_name="y")
        loss = Loss(targets, self.C * weights, float(self.epsilon), has_squared_loss(self), False)
        return Problems(1, lambda _: loss)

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
