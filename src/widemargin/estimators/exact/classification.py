"""What the kernel classifiers share: labels, many classes and probabilities."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.exact import unreached
from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.training import SubproblemResult, Training, subset_of
from widemargin.estimators.kernel_choice import checked_targets
from widemargin.estimators.labels import classes_and_labels, require_two_weighted
from widemargin.estimators.multiclass import strategies
from widemargin.estimators.parameters import CLASS_WEIGHT_RANGE
from widemargin.estimators.probability import calibration
from widemargin.estimators.probability.calibrator import Calibrator
from widemargin.estimators.probability.tempering import fit_tempering
from widemargin.estimators.weights import class_weights
from widemargin.gram.build import stored_if_cheaper
from widemargin.gram.class_blocks import ClassBlocks
from widemargin.runtime.arrays import Floats, Indices, Matrix, read_only
from widemargin.runtime.compat import Hidden, StrOptions
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.threads import check_abandoned, run_parallel, thread_count
from widemargin.solvers.certificate import SMALL_ROWS
from widemargin.solvers.control import Control
from widemargin.solvers.protocol import Gram

_ROWS_TO_SHARE = 1000  # Smaller fits are over before a second thread could help.


def wants_probabilities(estimator: Any) -> bool:
    return bool(estimator.probability) and not isinstance(estimator.probability, str)


def _has_probabilities(estimator: Any) -> bool:
    if wants_probabilities(estimator) or estimator._sigmoids is not None:
        return True
    raise AttributeError("predict_proba is not available when probability=False")


class _ReadOnlyArray:
    """A fitted attribute that the model reads, and that therefore cannot be changed in place."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        if self._name not in vars(estimator):
            raise AttributeError(f"{self._name} is only available after fit")
        return read_only(vars(estimator)[self._name])

    def __set__(self, estimator: Any, array: Any) -> None:
        vars(estimator)[self._name] = np.asarray(array)


class KernelClassifier(ClassifierMixin, KernelEstimator):
    """``_sigmoids`` has Platt's ``(A, B)`` for each problem, or is None.

    Under a code, ``_tempering`` has a factor and an offset for each class. Models of format 1
    have none.
    """

    _REQUIRED_RECORDS = (*KernelEstimator._REQUIRED_RECORDS, "classes_", "class_weight_")
    class_weight_: Any = _ReadOnlyArray()
    n_support_: Any = _ReadOnlyArray()
    _sigmoids: Floats | None = None
    _tempering: Floats | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "class_weight": CLASS_WEIGHT_RANGE,
        "multi_class": [StrOptions({"ovo", "ovr", "ecoc"}), "array-like"],
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],  # scikit-learn's default.
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    def _read_targets(self, y: Any, rows: Matrix, weights: Floats) -> Indices:
        self.classes_, labels = classes_and_labels(checked_targets(self, y, rows))
        shape = len(self.classes_), len(labels)
        self._code = strategies.choose_code(self.multi_class, *shape, self._rng)
        return labels

    def _check_sides(self, totals: Floats, code: sparse.csc_array) -> None:
        """Refuse, before any work, problems that the classes' total weights make infeasible."""

    def _train(self, training: Training, control: Control, plan: FitPlan) -> list[SubproblemResult]:
        gram, targets, weights = training.gram, training.targets, training.weights
        n_classes, only = len(self.classes_), plan.only
        self.class_weight_ = class_weights(self.class_weight, self.classes_, targets, weights)
        penalties = weights * self.class_weight_[targets]
        totals = np.bincount(targets, penalties, n_classes)
        require_two_weighted(totals)
        self._present = totals > 0
        code = strategies.as_matrix(self._code, n_classes)
        self._check_sides(totals, code)
        count = control.n_problems = code.shape[1]
        numbers = np.arange(count) if only is None else np.asarray(only)
        used = np.flatnonzero(penalties)
        labels = targets[used]
        shared, in_turn = self._shared_gram(gram, used, labels, only is None, control)
        share = 1.0 if in_turn else 1 / min(thread_count(), count)
        self._sigmoids = calibrator = None
        if wants_probabilities(self):
            tempers = self._code is not None
            calibrator = Calibrator(training, penalties, code, tempers, self._rng())
            self._sigmoids = calibrator.sigmoids
        sides = strategies.side_totals(code, totals)
        fits: dict[int, SubproblemResult] = {}
        blocks, support_share = None, 0.0
        if self._code is None and count > 1 and not in_turn and plan.solve is None and only is None:
            blocks = ClassBlocks.of(gram, np.where(penalties > 0, targets, -1))

        def train_one(number: int) -> None:
            places, positive = strategies.members(self._code, n_classes, labels, number)
            rows, own = used[places], None
            if blocks and len(places) > SMALL_ROWS and support_share:
                own = blocks.pair(rows, support_share)
            own = own or subset_of(shared, places, share)
            subproblem = plan.subproblem(rows, own, control, number, self.shrinking)
            fit = (plan.solve or self._solve)(subproblem, positive, penalties[rows])
            # Of several problems, one that had no step counts among the unreached.
            is_late = count > 1 and control.is_overdue()
            if not is_late or fit.solution.is_checked or fit.coef.any():
                fit = calibrator.calibrate(subproblem, fit, positive) if calibrator else fit
                fits[number] = fit

        # A problem with no weight on one side is won by the other, everywhere.
        is_open = sides[numbers].all(axis=1)
        for number in numbers[~is_open].tolist():
            sign = float(np.sign(sides[number] @ [1, -1]))
            fits[number] = unreached.given_fit(used[:1], np.zeros(1), sign)
        if count == 1:
            train_one(0)
        else:
            waiting = numbers[is_open].tolist()
            if blocks:  # One pair shows how many rows become support vectors.
                _run_until_overdue(train_one, [first := waiting.pop(0)], True, control)
                support_share = float(np.mean(fits[first].coef != 0)) if first in fits else 0.0
            _run_until_overdue(train_one, waiting, in_turn, control)
        if len(fits) == len(numbers):
            return [fits[number] for number in numbers.tolist()]
        C = self.get_params(deep=False).get("C")
        rest = unreached.Unreached.of(training, penalties, code, C, control)
        if calibrator:
            calibrator.guess(np.setdiff1d(numbers, list(fits), assume_unique=True), rest.extent)
        return [fits.get(number, rest) for number in numbers.tolist()]

    def _shared_gram(
        self, gram: Gram, used: Indices, labels: Indices, has_all: bool, control: Control
    ) -> tuple[Gram, bool]:
        """The matrix of the ``used`` rows, and whether the problems should take turns on it."""
        shared = subset_of(gram, used)
        if self._code is None and has_all:  # A small pair computes all of its block.
            counts = np.bincount(labels, minlength=len(self.classes_))
            sizes = np.add(*(counts[side] for side in strategies.pairs(len(counts))))
            wanted = int(np.square(sizes[sizes <= SMALL_ROWS]).sum())
            with control.until_overdue(0):
                if (stored := stored_if_cheaper(shared, wanted, labels)) is not None:
                    return stored, True  # What is left is Python, which threads only slow.
        # Problems on all rows take turns with one cache and all threads. Others run in parallel.
        on_all_rows = self._code is not None and bool(self._code.all())
        return shared, len(used) < _ROWS_TO_SHARE or on_all_rows

    def _temper(self, fits: Sequence[SubproblemResult]) -> None:
        """The step of calibration that needs all problems, which ``_train`` may not have seen."""
        self._tempering = None
        if self._sigmoids is not None and self._code is not None:
            self._tempering = fit_tempering(fits, self._sigmoids, self._code)

    def _adopt(self, training: Training, fits: Sequence[SubproblemResult]) -> None:
        if unreached.has_unreached(fits):
            unreached.adopt_with_means(self, training, fits, super()._adopt)
        else:
            super()._adopt(training, fits)
        self._temper(fits)
        counts = np.bincount(training.targets[self._machine.index], minlength=len(self.classes_))
        self.n_support_ = counts.astype(np.int32)
        steps = np.array([fit.solution.n_iter for fit in fits])
        self.n_iter_ = np.minimum(steps, 2**31 - 1).astype(np.int32)

    def _dual_coef(self) -> Floats:
        weights, n_classes = self._fitted().weights.tocoo(), len(self.classes_)
        if self._code is not None or n_classes == 2:
            return super()._dual_coef()
        # A vector's weight against another class goes in that class's row, skipping its own.
        own = np.repeat(np.arange(n_classes), self.n_support_)[weights.row]
        other = np.add(*strategies.pairs(n_classes))[weights.col] - own
        coef = np.zeros((n_classes - 1, weights.shape[0]))
        coef[other - (other > own), weights.row] = weights.data
        return coef

    @property
    def code_(self) -> Indices:
        """Each class's side (-1, 0 or 1) in each problem. Not under one against one."""
        self._fitted()
        if self._code is None:
            raise AttributeError("code_ is only available with multi_class='ovr', 'ecoc' or a code")
        return read_only(self._code)

    @property
    def probA_(self) -> Floats:
        """The slope of each problem's sigmoid. Empty without probabilities."""
        self._fitted()
        return np.empty(0) if self._sigmoids is None else read_only(self._sigmoids[:, 0])

    @property
    def probB_(self) -> Floats:
        """The constant of each problem's sigmoid, with LIBSVM's sign."""
        self._fitted()
        sign = -1 if len(self.classes_) == 2 else 1
        return np.empty(0) if self._sigmoids is None else sign * self._sigmoids[:, 1]

    def decision_function(self, X: SamplesLike) -> Floats:
        """The decision values of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The samples. For a string kernel, a sequence of strings. For ``kernel="precomputed"``,
            the kernel between the samples and the training samples.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, one value for each sample: positive for the second class. With more,
            a score for each class. With ``decision_function_shape="ovo"``, a value for each pair of
            classes instead: positive for its first class.
        """
        return self._decision_values(X, "decision_function")

    def _from_values(self, method: str, values: Floats) -> Any:
        if method == "decision_function":
            return self._decide(values)
        if method == "predict":
            return self._classify(values)
        shares = self._probabilities(values)
        with np.errstate(divide="ignore"):
            return np.log(shares) if method == "predict_log_proba" else shares

    def _decide(self, values: Floats) -> Floats:
        if self._code is None and len(self.classes_) == 2:
            return values[:, 0]
        if self._code is None and self.decision_function_shape == "ovo":
            return values
        scores = self._class_scores(values)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _class_scores(self, values: Floats) -> Floats:
        if self._code is None:
            return strategies.vote_scores(values, len(self.classes_))
        scores = strategies.code_scores(values, self._code)
        return np.where(self._present, scores, scores.min(axis=1, keepdims=True) - 1)

    def predict(self, X: SamplesLike) -> NDArray[Any]:
        """The class of each sample.

        With ``probability=True`` it is the class of least expected cost: the one whose
        probability times its ``class_weight_`` is greatest.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The samples. For a string kernel, a sequence of strings. For ``kernel="precomputed"``,
            the kernel between the samples and the training samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of ``classes_`` for each sample.

        Raises
        ------
        ValueError
            If ``break_ties`` is True and ``decision_function_shape`` is ``"ovo"``.
        """
        self._check_break_ties()  # Before X is looked at, as in scikit-learn.
        return self._decision_values(X, "predict")

    def _check_break_ties(self) -> None:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

    def _classify(self, values: Floats) -> Any:
        self._check_break_ties()
        if self._source is not None and not (self.break_ties and len(self.classes_) > 2):
            return self.classes_[self._source.elect(values)]
        if self._sigmoids is not None and self._source is None:
            scores = self._probabilities(values) * self.class_weight_
        elif self._code is None and len(self.classes_) == 2:
            return self.classes_[(values[:, 0] >= 0).astype(np.intp)]
        elif self._code is None and not self.break_ties:
            scores = strategies.votes(values, len(self.classes_))
        else:
            scores = self._class_scores(values)
        return self.classes_[scores.argmax(axis=1)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: SamplesLike) -> Floats:
        """The probability of each class. It needs ``probability=True``.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The samples. For a string kernel, a sequence of strings. For ``kernel="precomputed"``,
            the kernel between the samples and the training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each class, in the order of ``classes_``.

        Raises
        ------
        NotFittedError
            If the estimator was fitted with ``probability=False``.
        """
        return self._decision_values(X, "predict_proba")

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: SamplesLike) -> Floats:
        """The logarithm of ``predict_proba``.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The samples. For a string kernel, a sequence of strings. For ``kernel="precomputed"``,
            the kernel between the samples and the training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each class, in the order of ``classes_``.

        Raises
        ------
        NotFittedError
            If the estimator was fitted with ``probability=False``.
        """
        return self._decision_values(X, "predict_log_proba")

    def _probabilities(self, values: Floats) -> Floats:
        if self._sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        if self._source is not None:
            return self._source.probabilities(values, self._sigmoids)
        return calibration.probabilities(
            values, self._sigmoids, self._code, self._present, self._tempering
        )

    def _export(self) -> dict[str, Any]:
        own = {"code": self._code, "present": self._present, "sigmoids": self._sigmoids}
        return {**super()._export(), **own, "tempering": self._tempering}

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._code, self._present = fitted["code"], fitted["present"]
        self._sigmoids, self._tempering = fitted["sigmoids"], fitted.get("tempering")
        super()._restore(fitted)
        shape, problems = self.classes_.shape, self._n_problems()
        consistent = (
            len(shape) == 1
            and self._present.shape == self.n_support_.shape == self.class_weight_.shape == shape
            and np.isfinite(self.class_weight_).all()
            and self._present.dtype == bool
            and self.n_support_.sum() == len(self._machine.index)
            and (self._code is None or self._source is None)
            and (self._code is None or self._code.shape == (*shape, problems))
            and _is_absent_or_finite(self._sigmoids, (problems, 2))
            and _is_absent_or_finite(self._tempering, (*shape, 2))
        )
        if not consistent:
            raise ValueError("its classes do not fit its problems")

    def _n_problems(self) -> int:
        n_classes = len(self.classes_)
        return n_classes * (n_classes - 1) // 2 if self._code is None else self._code.shape[1]


def _is_absent_or_finite(array: Floats | None, shape: tuple[int, ...]) -> bool:
    return array is None or (array.shape == shape and bool(np.isfinite(array).all()))


def _run_until_overdue(
    train: Callable[[int], None], numbers: list[int], in_turn: bool, control: Control
) -> None:
    """No problem starts once the fit is overdue. One that has started ends by its own checks."""
    tickets = iter(numbers)

    def work(_: int) -> None:
        while not control.is_overdue() and (number := next(tickets, None)) is not None:
            check_abandoned()
            train(number)

    run_parallel(work, 1 if in_turn else min(thread_count(), len(numbers)))
