"""One machine for each of several targets, on one kernel matrix."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import kernel_choice
from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.expansion import KernelExpansion
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import current_plan, planning
from widemargin.estimators.fitting.stored import SharingBackend
from widemargin.estimators.parameters import is_ours
from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.threads import run_parallel, using_threads
from widemargin.samples.frames import FrameRows
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.control import Control


def _estimator_has(method: str) -> Callable[["MultiTarget"], bool]:
    return lambda model: hasattr(getattr(model, "estimators_", [model.estimator])[0], method)


class MultiTarget(MetaEstimatorMixin, BaseEstimator):
    """A copy of an estimator for each column of ``y``: several quantities, or several labels a row.

    It takes the place of scikit-learn's ``MultiOutputRegressor`` and ``MultiOutputClassifier``. The
    copies of an exact kernel machine share one kernel matrix, in training and in prediction. So put
    it inside a pipeline, a search or a ``TableModel``, and not around one.

    Parameters
    ----------
    estimator : estimator
        A classifier or a regressor.

    Attributes
    ----------
    estimators_ : list of estimator
        The fitted copy for each target.
    classes_ : list of ndarray
        Each target's labels, sorted. Only for classification.
    certificate_ : Certificate
        That of the worst target. ``certificate_[i]`` is that of target ``i``.
    n_features_in_ : int
        The number of features seen in ``fit``. Absent if the samples are strings.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. Only if ``X`` had column names that are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = wm.MultiTarget(wm.SVR(epsilon=0.01)).fit(X, np.hstack([np.sin(X), np.cos(X)]))
    >>> model.predict([[1.0]]).round(1)
    array([[0.8, 0.5]])
    """

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def fit(self, X: SamplesLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a copy of the estimator on each column of ``y``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or sequence of str
            The samples, in any form that the estimator takes.
        y : array-like or sparse matrix of shape (n_samples, n_targets)
            A column of numbers or labels for each target.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a sample twice, for every target.

        Returns
        -------
        self
            Fitted. If the fit fails, it stays as it was.
        """
        if not (is_classifier(self.estimator) or is_regressor(self.estimator)):
            raise TypeError(f"MultiTarget takes a classifier or a regressor, not {self.estimator}.")
        if current_plan.get().checkpoint:
            raise ValueError("A checkpoint is of one fit, and MultiTarget makes several.")
        targets = target_columns(y)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}

        def fit_one(number: int) -> Any:
            try:
                with planning(backend=backend):
                    return clone(self.estimator).fit(X, targets[number], **weights)
            except ValueError as error:
                raise ValueError(f"Target {targets[number].name!r}: {error}") from error

        with using_threads(getattr(self.estimator, "n_jobs", None)):
            backend = self._backend(X, targets, sample_weight)
            if getattr(backend, "matrix", None) is None:  # Each fit then uses all threads itself.
                self._adopt(list(map(fit_one, range(len(targets)))))
            else:
                self._adopt(run_parallel(fit_one, len(targets)))
        return self

    def _backend(self, X: Any, targets: list[pd.Series], sample_weight: Any) -> Backend:
        backend = current_plan.get().backend
        if type(backend) is not Backend or not _is_exact(self.estimator) or len(targets) == 1:
            return backend
        machine = clone(self.estimator)
        machine._validate_params()
        training = machine._prepare(X, targets[0], sample_weight, backend, Control(machine.tol))
        return SharingBackend(machine, training, len(targets))

    def _adopt(self, estimators: list[Any]) -> None:
        self.estimators_ = estimators
        self._joint = _joined(estimators)

    def _responses(self, method: str, X: Any) -> list[Any]:
        """What each target's estimator gives."""
        check_is_fitted(self)
        first = self.estimators_[0]
        if self._joint is None:
            return [getattr(each, method)(X) for each in self.estimators_]
        rows = kernel_choice.checked_rows(first, X, self._joint.takes, reset=False)
        with using_threads(first.n_jobs):
            values = self._joint.decision_values(rows)
        ends = np.cumsum([len(each.intercept_) for each in self.estimators_])
        parts = zip(self.estimators_, np.split(values, ends[:-1], axis=1), strict=True)
        return [each._from_values(method, own) for each, own in parts]

    def predict(self, X: SamplesLike) -> np.ndarray:
        """Predict every target of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples, n_targets)
            Numbers or labels.
        """
        columns = self._responses("predict", X)
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.column_stack([own.astype(object) if is_mixed else own for own in columns])

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: SamplesLike) -> Floats | list[Floats]:
        """Every target's decision values.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples, n_targets), or list of ndarray
            Positive for the second class. If a target has more than two, an array for each target.
        """
        values = self._responses("decision_function", X)
        return np.column_stack(values) if all(own.ndim == 1 for own in values) else values

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: SamplesLike) -> list[Floats]:
        """Every target's probabilities, if the estimator has them.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        list of ndarray of shape (n_samples, n_classes)
            An array for each target, in the order of its ``classes_``.
        """
        return self._responses("predict_proba", X)

    def score(self, X: SamplesLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """How well the model predicts ``y``, as scikit-learn measures several outputs.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or sequence of str
            The samples, in the form that ``fit`` took.
        y : array-like of shape (n_samples, n_targets)
            The right answers.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a sample twice.

        Returns
        -------
        float
            The targets' mean R², or the share of samples with every label right.
        """
        from sklearn.metrics import r2_score

        found, truth = self.predict(X), pd.concat(target_columns(y), axis=1).to_numpy()
        if truth.shape != found.shape:
            raise ValueError(f"y has the shape {truth.shape}, and the predictions {found.shape}.")
        if is_regressor(self):
            return float(r2_score(truth, found, sample_weight=sample_weight))
        weights: Any = sample_weight
        return float(np.average((found == truth).all(axis=1), weights=weights))

    @property
    def classes_(self) -> list[np.ndarray]:
        """Each target's labels, sorted."""
        return [each.classes_ for each in self.estimators_]

    @property
    def certificate_(self) -> Certificate:
        """That of the worst target, and each target's by its number."""
        return Certificate._worst_of([each.certificate_ for each in self.estimators_])

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return self.estimators_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if ``X`` had any."""
        return self.estimators_[0].feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self.estimator)
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = True
        return tags

    def _export(self) -> dict[str, Any]:
        return {"estimators": self.estimators_}

    def _restore(self, fitted: dict[str, Any]) -> None:
        estimators = list(fitted["estimators"])
        for each in estimators:
            check_is_fitted(each)
        if {type(each) for each in estimators} != {type(self.estimator)}:
            raise ValueError("its targets' machines are not of one kind")
        self._adopt(estimators)


def target_columns(y: Any) -> list[pd.Series]:
    """Each keeps its own type, and has its name or else its number."""
    if y is None:
        raise ValueError("MultiTarget requires y to be passed, but the target y is None.")
    y = y.toarray() if sparse.issparse(y) else y.to_pandas() if hasattr(y, "to_pandas") else y
    if not isinstance(y, pd.DataFrame | list):
        y = np.asarray(y)
    if isinstance(y, np.ndarray) and y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold real numbers or labels.")
    if np.ndim(y) != 2 or not np.shape(y)[1]:
        raise ValueError(
            "y must have at least two dimensions, with a column for each target. For one target, "
            "use the estimator itself."
        )
    return [cells for _, cells in pd.DataFrame(y).items()]


def _is_exact(estimator: Any) -> bool:
    return is_ours(estimator) and isinstance(estimator, KernelEstimator)


def _joined(estimators: list[Any]) -> KernelExpansion | None:
    """One expansion for the problems of all, so that each kernel value is computed once."""
    if not _is_exact(estimators[0]) or estimators[0]._machine.kernel is None:
        return None
    machines = [each._machine for each in estimators]
    if isinstance(machines[0].support, FrameRows):  # Joining would lose the columns' types.
        return None
    everyone = np.concatenate([machine.index for machine in machines])
    index, firsts, places = np.unique(everyone, return_index=True, return_inverse=True)
    starts = np.cumsum([0, *(len(machine.index) for machine in machines)])
    # In the order of first sight, each machine's new support vectors follow the last one's.
    order = np.argsort(firsts)
    owned = np.split(firsts[order], firsts[order].searchsorted(starts[1:-1]))
    parts = [m.support[own - at] for m, own, at in zip(machines, owned, starts, strict=False)]
    support = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
    cells = sparse.block_diag([machine.weights for machine in machines], "coo")
    positions = np.argsort(order)[places[cells.row]], cells.col
    weights = sparse.csr_array((cells.data, positions), (len(index), cells.shape[1]))
    intercepts = np.concatenate([machine.intercepts for machine in machines])
    return replace(
        machines[0], index=index[order], support=support, weights=weights, intercepts=intercepts
    )
