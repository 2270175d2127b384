"""Approximate kernel machines for millions of rows: a Nystrom map and a linear solver."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from widemargin.estimators import kernel_choice
from widemargin.estimators.attributes import ExpansionAttributes
from widemargin.estimators.expansion import KernelExpansion
from widemargin.estimators.linear.base import (
    BaseLinearSVM,
    Problems,
    WeightsClassifier,
    WeightsRegressor,
)
from widemargin.estimators.linear.landmarks import choose_landmarks
from widemargin.estimators.parameters import KERNEL_RANGES
from widemargin.gram.nystrom import NystromMap, StreamedRows, rows_a_chunk
from widemargin.kernels.strings import StringKernel
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.compat import Interval, align_sparse
from widemargin.runtime.memory import cache_bytes, require_memory
from widemargin.runtime.threads import run_parallel
from widemargin.solvers.control import Control, Progress
from widemargin.solvers.linear.problem import LinearSolution
from widemargin.solvers.linear.solve import solve

_SQUARES_HELD = 6  # Matrices of rank by rank that a fit may hold at once.


class LowRankEstimator(ExpansionAttributes, BaseLinearSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseLinearSVM._parameter_constraints,
        **KERNEL_RANGES,
        "rank": [Interval(Integral, 1, None, closed="left")],
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = kernel_choice.input_of(self.kernel) != "strings"
        return tags

    def _checked_rows(self, X: Any, reset: bool) -> Matrix:
        takes = kernel_choice.input_of(self.kernel) if reset else self._machine.takes
        if takes == "vectors" and isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
            # It keeps its type and order, so that a memory-mapped array stays on disk.
            return np.asarray(validate_data(self, X, reset=reset, dtype=None))
        return kernel_choice.checked_rows(self, X, takes, reset)

    def _train(
        self, X: Matrix, weights: Floats, problems: Problems, control: Control, seed: int
    ) -> Sequence[LinearSolution]:
        kernel = kernel_choice.resolve_kernel(self, X, weights)
        if kernel is None:
            raise ValueError(
                f"{type(self).__name__} takes no precomputed kernel: its point is never to form "
                "that matrix. Give it the samples and the kernel, or use an exact machine."
            )
        if kernel._input == "strings":  # From here on, an error would count from a part's start.
            for part in kernel._walk():
                if isinstance(part, StringKernel):
                    part._letters(X)
        rank = min(int(self.rank), int(np.count_nonzero(weights)))
        require_memory(8 * _SQUARES_HELD * rank**2, f"A map of rank {rank:,}", "Lower rank.")
        require_memory(
            8 * problems.size * len(weights), f"{problems.size:,} problems", "Merge rare classes."
        )
        budget = cache_bytes(self.cache_size)
        rows = None
        with control.until_overdue():
            index = choose_landmarks(kernel, X, weights, problems, rank, control, seed, budget)
            mapping = NystromMap(kernel, X, index)
            rows = mapping.rows(X, budget)
        if rows is None:  # The model will be a constant, which any landmark serves.
            mapping = NystromMap(kernel, X, weights.argmax(keepdims=True))
            rows = StreamedRows(mapping, X)
        solutions = run_parallel(
            lambda number: solve(rows, problems.loss(number), math.inf, control, number, seed),
            problems.size,
        )
        if not all(each.certificate._is_checked for each in solutions):
            rows.detach()
        coefficients, intercepts = mapping.expand(
            np.array([each.point.weights for each in solutions]),
            np.array([each.point.intercept for each in solutions]),
        )
        landmarks = (mapping.index, align_sparse(mapping.landmarks))
        self._machine = KernelExpansion(
            kernel, *landmarks, sparse.csr_array(coefficients.T), intercepts
        )
        return solutions

    def _scores(self, rows: Matrix) -> Floats:
        machine, size = self._machine, rows_a_chunk(rows, 1)
        starts = range(0, rows.shape[0], size)
        return np.concatenate([machine.decision_values(rows[s : s + size], s) for s in starts])

    @property
    def landmarks_(self) -> Matrix:
        """The training samples that the model is built on."""
        return self._shown(self._fitted().support)

    @property
    def dual_coef_(self) -> Floats:
        """Each problem's weight on each landmark's kernel value."""
        return self._fitted().weights.T.toarray(order="C")

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"machine": self._machine.__getstate__()}

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        self._machine = KernelExpansion.restore(fitted["machine"], fitted.get("n_features_in_"))
        if self._machine.kernel is None or len(self._machine.intercepts) != self._n_outputs():
            raise ValueError("its kernel, problems and classes do not agree")


class LowRankSVC(WeightsClassifier, LowRankEstimator):
    """An approximate kernel classifier, whose time grows only in step with the number of rows.

    It is the best machine whose support vectors are ``rank`` landmarks: training samples, drawn
    mostly from those that a rough fit finds hard. The intercept is not penalised. Many classes go
    one against the rest.

    Args:
        rank: How many landmarks to draw. More come closer to the exact machine, and cost more.
        C: The cost of a margin error.
        loss: ``"squared_hinge"``, or ``"hinge"``, which is ``SVC``'s and is slower.
        kernel: As for ``SVC``, string kernels included, but not ``"precomputed"``.
        degree: As for ``SVC``.
        gamma: As for ``SVC``.
        coef0: As for ``SVC``.
        tol: The relative duality gap, of the approximate problem, that counts as converged.
        cache_size: Megabytes for the samples' features. If they need more, none are stored.
        class_weight: A factor on ``C`` for each class: a dictionary, or ``"balanced"``.
        verbose: Whether to show a progress bar.
        random_state: Seeds the choice of landmarks. None is a fixed seed.
        max_iter: The most iterations for each problem, or -1 for no limit.
        n_jobs: How many cores to use. None uses all.
        max_time: Seconds after which ``fit`` stops with the model that it has.
        callback: Gets a ``Progress`` after each iteration, and returns True to stop.

    Attributes:
        classes_: The labels, sorted.
        gamma_: The kernel's ``gamma``, as a number.
        certificate_: How close the fit is to the optimum of the approximate problem. It says
            nothing of how close that is to the exact machine.
        n_iter_: The most iterations that any problem took.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LowRankEstimator._parameter_constraints,
        **WeightsClassifier._parameter_constraints,
    }

    def __init__(
        self,
        *,
        rank: int = 1000,
        C: float = 1.0,
        loss: str = "squared_hinge",
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> None:
        self._keep(locals())


class LowRankSVR(WeightsRegressor, LowRankEstimator):
    """Approximate kernel regression, whose time grows only in step with the number of rows.

    Its other arguments, and its attributes, are those of ``LowRankSVC``.

    Args:
        epsilon: Errors up to this size cost nothing.
        loss: ``"epsilon_insensitive"``, which is ``SVR``'s, or ``"squared_epsilon_insensitive"``,
            which is faster.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LowRankEstimator._parameter_constraints,
        **WeightsRegressor._parameter_constraints,
    }

    def __init__(
        self,
        *,
        rank: int = 1000,
        C: float = 1.0,
        epsilon: float = 0.1,
        loss: str = "epsilon_insensitive",
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> None:
        self._keep(locals())
