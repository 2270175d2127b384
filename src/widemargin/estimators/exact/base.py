"""The course of a fit, and the fitted attributes, that the five kernel estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from widemargin.estimators import kernel_choice
from widemargin.estimators.attributes import ExpansionAttributes
from widemargin.estimators.expansion import KernelExpansion
from widemargin.estimators.fitting import diagnosis
from widemargin.estimators.fitting.backend import current_trainer, current_venue
from widemargin.estimators.fitting.feedback import controlling, fitting, warn_if_short
from widemargin.estimators.fitting.training import (
    Subproblem,
    SubproblemResult,
    Training,
    assemble,
    certify,
    gram_of,
    subset_of,
)
from widemargin.estimators.origin import ModelOrigin
from widemargin.estimators.parameters import KERNEL_RANGES, Estimator
from widemargin.estimators.weights import sample_weights
from widemargin.gram.deferred import DeferredGram
from widemargin.gram.plain import StoredGram
from widemargin.kernels import Kernel, Linear
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.compat import StrOptions
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.threads import using_threads
from widemargin.samples.vectors import Vectors
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.protocol import Gram

_COLUMN_RECORDS = ("n_features_in_", "feature_names_in_")
_VALUES_A_BATCH = 2**23


class KernelEstimator(ExpansionAttributes, Estimator, ABC):
    """A fit has three steps, so that a search can repeat only the second.

    ``_prepare`` checks the rows and sets up their kernel matrix, ``_train`` solves the problems,
    and ``_adopt`` turns the solutions into fitted attributes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        **KERNEL_RANGES,
        "shrinking": ["boolean"],
        "warm_start": ["boolean"],
        "precision": [StrOptions({"float64", "float32"})],
    }
    _coefficients_sum_to_zero = True

    def _validate_params(self) -> None:
        super()._validate_params()
        if isinstance(self.kernel, Kernel):
            self.kernel._checked()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.input_tags.sparse = kernel_choice.input_of(self.kernel) != "strings"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on ``X`` and ``y``. If that fails or is interrupted, the estimator is unchanged.

        Args:
            X: An array, sparse matrix or data frame; strings, for a string kernel; or the square
                kernel matrix, if precomputed.
            y: A target for each sample.
            sample_weight: A weight of 2 counts a sample twice, and 0 leaves it out.
        """
        with fitting(self), controlling(self) as control:
            venue = current_venue.get()
            rows, y, sample_weight = venue.read(self, X, y, sample_weight)
            weights = sample_weights(sample_weight, rows.shape[0])
            targets = self._read_targets(y, rows, weights)
            training = venue.prepare(self, rows, weights, control)
            previous = getattr(self, "_fits", None) if self.warm_start else None
            fits = current_trainer.get()(self, training, targets, weights, control, previous)
            self._adopt(training, targets, fits)
            self._fits = fits if self.warm_start else None
            diagnosis.check_gap(fits[0], self.certificate_)
            if fits[0].solution.is_checked and not control.is_overdue():
                with control.until_overdue():
                    self._diagnose(training, fits)
        warn_if_short(self, [fit.solution.stop for fit in fits], "kkt_violation")
        return self

    @abstractmethod
    def _read_targets(self, y: Any, rows: Matrix, weights: Floats) -> Any:
        """``y``, checked, in the form that ``_train`` takes."""

    @abstractmethod
    def _solve(self, task: Subproblem, targets: Any, weights: Floats) -> SubproblemResult:
        """Formulate and solve one problem, given the targets and weights of the task's rows."""

    def _prepare(self, rows: Matrix, weights: Floats, control: Control | None = None) -> Training:
        kernel, centre = kernel_choice.resolve_kernel(self, rows, weights), None
        gram: Gram
        if kernel is None:
            matrix = kernel_choice.checked_matrix(rows, rows.shape[0])
            gram = StoredGram(diagnosis.symmetrised(matrix))
            diagnosis.check_is_kernel(kernel, gram)
            return Training(rows, kernel, gram)
        if type(kernel) is Linear and self._coefficients_sum_to_zero:
            centre = Vectors(rows).centre()
        build = partial(gram_of, kernel, rows, centre, cache_bytes(self.cache_size))
        with control.until_overdue() if control else nullcontext():
            gram = build()
            diagnosis.check_is_kernel(kernel, gram)
            return Training(rows, kernel, gram, centre)
        return Training(rows, kernel, DeferredGram(build, rows.shape[0]), centre)

    def _diagnose(self, training: Training, fits: Sequence[SubproblemResult]) -> None:
        """Warn of a fit that is unlikely to be what was wanted."""
        chosen = isinstance(self.kernel, str) and isinstance(self.gamma, str)
        diagnosis.check_is_useful(training, fits, chosen)

    def _train(
        self,
        gram: Gram,
        targets: Any,
        weights: Floats,
        control: Control,
        previous: Sequence[SubproblemResult] | None = None,
        same_gram: bool = False,
    ) -> list[SubproblemResult]:
        """Rows of weight zero are left out. With ``same_gram``, ``previous`` used these rows."""
        rows, earlier = np.flatnonzero(weights), previous[0] if previous else None
        task = Subproblem(
            rows, subset_of(gram, rows), control, 0, self.shrinking, earlier, same_gram
        )
        return [self._solve(task, targets[rows], weights[rows])]

    def _adopt(self, training: Training, targets: Any, fits: Sequence[SubproblemResult]) -> None:
        self._machine = assemble(training, fits, self._support_order(targets), self.precision)
        self.certificate_ = certify(training, fits, self._machine)
        self._source = None
        self.shape_fit_ = tuple(training.rows.shape)
        self.fit_status_ = int(any(fit.solution.stop is not Stop.CONVERGED for fit in fits))
        self.n_iter_: Any = fits[0].solution.n_iter
        self.n_support_ = np.array([len(self._machine.index)], np.int32)

    def _support_order(self, targets: Any) -> Any:
        return None

    def _decision_values(self, X: Any, finish: Callable[[Floats], Any] = np.asarray) -> Any:
        """``finish`` of the (rows, problems) values, in batches if all at once would be huge."""
        machine = self._fitted()
        if machine.precision != self.precision:  # It may be changed without a new fit.
            self._validate_params()
            machine = self._machine = replace(machine, precision=self.precision)
        rows = kernel_choice.checked_rows(self, X, machine.takes, reset=False)
        with using_threads(self.n_jobs):
            step = max(64, _VALUES_A_BATCH // len(machine.intercepts))
            if rows.shape[0] <= step:
                return finish(machine.decision_values(rows))
            starts = range(0, rows.shape[0], step)
            batches = (machine.decision_values(rows[s : s + step], s) for s in starts)
            return np.concatenate([finish(values) for values in batches])

    @property
    def support_(self) -> Any:
        """Which training rows are support vectors."""
        return self._fitted().index.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        """Those rows. Empty if the kernel is precomputed."""
        return self._shown(self._fitted().support)

    @property
    def dual_coef_(self) -> Matrix:
        """The support vectors' signed weights, in scikit-learn's layout. CSR after a sparse fit."""
        coef = self._dual_coef()
        return (
            self._shown(sparse.csr_array(coef)) if sparse.issparse(self._machine.support) else coef
        )

    def _dual_coef(self) -> Floats:
        return self._fitted().weights.T.toarray(order="C")

    @property
    def coef_(self) -> Matrix:
        """Each problem's weight for each feature. Only for the linear kernel."""
        if type(self._fitted().kernel) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._shown(self._machine.hyperplanes)

    def _export(self) -> dict[str, Any]:
        return {
            "machine": self._machine.__getstate__(),
            "certificate": self.certificate_._export(),
            "source": self._source and vars(self._source),
            **{name: getattr(self, name) for name in self._records() if hasattr(self, name)},
        }

    def _records(self) -> tuple[str, ...]:
        """The fitted attributes that are saved as they are."""
        return (*_COLUMN_RECORDS, "shape_fit_", "fit_status_", "n_iter_", "n_support_")

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._validate_params()
        for name in self._records():
            if name in fitted or name not in _COLUMN_RECORDS:
                setattr(self, name, fitted[name])
        self._machine = KernelExpansion.restore(fitted["machine"], fitted.get("n_features_in_"))
        self.certificate_ = Certificate._restore(fitted["certificate"])
        self._source = ModelOrigin.restore(fitted.get("source"), len(fitted.get("classes_", ())))
        if not len(self.certificate_) == len(self._machine.intercepts) == self._n_problems():
            raise ValueError("it has the wrong number of problems")

    def _n_problems(self) -> int:
        return 1

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.get("_fits"):  # A warm start needs only the solutions.
            state["_fits"] = [
                SubproblemResult(f.rows, f.problem, f.solution, f.intercept) for f in state["_fits"]
            ]
        return state
