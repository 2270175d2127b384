"""The course of a fit, and the fitted attributes, that the exact kernel estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from widemargin.estimators import kernel_choice
from widemargin.estimators.attributes import ExpansionEstimator
from widemargin.estimators.fitting import diagnosis
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.feedback import controlling, fitting, warn_if_short
from widemargin.estimators.fitting.plan import FitPlan, current_plan
from widemargin.estimators.fitting.training import (
    Subproblem,
    SubproblemResult,
    Training,
    assemble,
    certify,
    subset_of,
)
from widemargin.estimators.parameters import KERNEL_RANGES
from widemargin.estimators.weights import sample_weights
from widemargin.gram.build import release_memory
from widemargin.kernels import Kernel, Linear
from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.runtime.compat import StrOptions
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.threads import using_threads
from widemargin.solvers.control import Control, Stop

_VALUES_A_BATCH = 2**23


class KernelEstimator(ExpansionEstimator, ABC):
    """A fit has three steps, so that a search can repeat only the second.

    ``_prepare`` checks the data and sets up its kernel matrix, ``_train`` solves the problems,
    and ``_adopt`` turns the solutions into fitted attributes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KERNEL_RANGES,
        "shrinking": ["boolean"],
        "warm_start": ["boolean"],
        "precision": [StrOptions({"float64", "float32"})],
    }
    _REQUIRED_RECORDS: tuple[str, ...] = ("shape_fit_", "fit_status_", "n_iter_", "n_support_")
    _coefficients_sum_to_zero = True
    # Whether each problem is solved once, with one group that sums to zero.
    _is_single_solve = False
    _fits: list[SubproblemResult] | None = None  # Kept for a warm start.

    def _validate_params(self) -> None:
        if isinstance(self.kernel, str) and self.kernel == "auto":
            raise ValueError("kernel='auto' is a search, and so an option of widemargin.train.")
        super()._validate_params()
        if isinstance(self.kernel, Kernel):
            self.kernel._checked()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def fit(self, X: SamplesLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on ``X`` and ``y``. If that fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The samples. For a string kernel, a sequence of strings. For ``kernel="precomputed"``,
            the square kernel matrix.
        y : array-like of shape (n_samples,)
            A class or a target value for each sample.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a sample twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If the data or a parameter is invalid, or the problem has no solution.

        Warns
        -----
        ConvergenceWarning
            If the fit ends before it reaches ``tol``.
        """
        plan = current_plan.get()
        with fitting(self), controlling(self) as control:
            training = self._prepare(X, y, sample_weight, plan.backend, control)
            checkpoint = plan.checkpoint and plan.checkpoint.open(self, training)
            plan = FitPlan(plan.backend, checkpoint, self._fits if self.warm_start else None)
            fits = plan.backend.train(self, training, control, plan)
            release_memory(training.gram)
            if checkpoint:
                checkpoint.close(fits)
            self._adopt(training, fits)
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
    def _solve(self, subproblem: Subproblem, targets: Any, weights: Floats) -> SubproblemResult:
        """Formulate and solve one problem, given the targets and weights of its rows."""

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, backend: Backend, control: Control
    ) -> Training:
        rows, y, sample_weight = backend.read(self, X, y, sample_weight)
        weights = sample_weights(sample_weight, rows.shape[0])
        return backend.prepare(self, rows, self._read_targets(y, rows, weights), weights, control)

    def _diagnose(self, training: Training, fits: Sequence[SubproblemResult]) -> None:
        """Warn of a fit that is unlikely to be what was wanted."""
        chosen = isinstance(self.kernel, str) and isinstance(self.gamma, str)
        diagnosis.check_is_useful(training, fits, chosen)

    def _train(self, training: Training, control: Control, plan: FitPlan) -> list[SubproblemResult]:
        """Rows of weight zero are left out."""
        rows, solve = np.flatnonzero(training.weights), plan.solve or self._solve
        gram = subset_of(training.gram, rows)
        subproblem = plan.subproblem(rows, gram, control, 0, self.shrinking)
        return [solve(subproblem, training.targets[rows], training.weights[rows])]

    def _adopt(self, training: Training, fits: Sequence[SubproblemResult]) -> None:
        self._machine = assemble(self, training, fits)
        self.certificate_ = certify(training, fits, self._machine)
        self._source = None
        self.shape_fit_ = tuple(training.rows.shape)
        self.fit_status_ = int(any(fit.solution.stop is not Stop.CONVERGED for fit in fits))
        self.n_iter_: Any = fits[0].solution.n_iter
        self.n_support_ = np.array([len(self._machine.index)], np.int32)

    def _from_values(self, method: str, values: Floats) -> Any:
        """What the public ``method`` gives for rows with these (rows, problems) decision values."""
        return values[:, 0]

    def _decision_values(self, X: Any, method: str | None = None) -> Any:
        """(rows, problems), or what ``method`` makes of them: in batches, if they would be huge."""
        finish: Any = np.asarray if method is None else partial(self._from_values, method)
        machine = self._fitted()
        if machine.precision != self.precision:  # It may be changed without a new fit.
            self._validate_params()
            machine = self._machine = replace(machine, precision=self.precision)
        rows = kernel_choice.checked_rows(self, X, machine.takes, reset=False)
        with using_threads(self.n_jobs):
            n_rows, step = rows.shape[0], max(64, _VALUES_A_BATCH // len(machine.intercepts))
            if n_rows <= step:
                return finish(machine.decision_values(rows))
            batches = (machine.decision_values(rows[p], p.start) for p in slices(n_rows, step))
            return np.concatenate([finish(values) for values in batches])

    @property
    def support_(self) -> Indices:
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
        is_sparse = sparse.issparse(self._machine.support)
        return self._shown(sparse.csr_array(coef)) if is_sparse else coef

    def _dual_coef(self) -> Floats:
        return self._fitted().weights.T.toarray(order="C")

    @property
    def coef_(self) -> Matrix:
        """Each problem's weight for each feature. Only for the linear kernel."""
        if type(self._fitted().kernel) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._shown(self._machine.hyperplanes)

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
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
