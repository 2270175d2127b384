"""Approximate kernel machines for millions of rows: a Nystrom map and a linear solver."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from widemargin.estimators import kernel_choice
from widemargin.estimators.attributes import ExpansionEstimator
from widemargin.estimators.expansion import KernelExpansion
from widemargin.estimators.linear.base import (
    BaseLinearClassifier,
    BaseLinearRegressor,
    BaseLinearSVM,
    LinearTraining,
)
from widemargin.estimators.linear.landmarks import choose_landmarks
from widemargin.estimators.parameters import (
    KERNEL_RANGES,
    ClassWeight,
    Gamma,
    HingeLoss,
    KernelLike,
    TubeLoss,
)
from widemargin.estimators.shared_docs import CommonDocs, LinearDocs, LowRankDocs
from widemargin.gram.nystrom import NystromMap, StreamedRows, rows_a_chunk
from widemargin.kernels import Kernel
from widemargin.kernels.strings import StringKernel
from widemargin.runtime.arrays import Floats, Matrix, slices
from widemargin.runtime.compat import Interval, align_sparse
from widemargin.runtime.docstrings import fill_docstring
from widemargin.runtime.inputs import RandomState
from widemargin.runtime.memory import cache_bytes, require_memory
from widemargin.runtime.threads import run_parallel
from widemargin.solvers.control import Progress
from widemargin.solvers.linear.problem import LinearSolution
from widemargin.solvers.linear.solve import solve

_SQUARES_HELD = 6  # Matrices of rank by rank that a fit may hold at once.


class LowRankEstimator(ExpansionEstimator, BaseLinearSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KERNEL_RANGES,
        "rank": [Interval(Integral, 1, None, closed="left")],
    }

    def _checked_rows(self, X: Any, reset: bool) -> Matrix:
        takes = kernel_choice.input_of(self.kernel) if reset else self._machine.takes
        if takes == "vectors" and isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
            # It keeps its type and order, so that a memory-mapped array stays on disk.
            return np.asarray(validate_data(self, X, reset=reset, dtype=None))
        return kernel_choice.checked_rows(self, X, takes, reset)

    def _train(self, training: LinearTraining) -> Sequence[LinearSolution]:
        X, weights, problems, control, seed, _ = training
        kernel = self._resolved_kernel(X, weights)
        if kernel._input == "strings":  # From here on, an error would count from a part's start.
            for part in kernel._walk():
                if isinstance(part, StringKernel):
                    part._letters(X)
        rank = self._checked_rank(int(np.count_nonzero(weights)))
        require_memory(
            8 * problems.size * len(weights), f"{problems.size:,} problems", "Merge rare classes."
        )
        budget = cache_bytes(self.cache_size)
        rows = None
        with control.until_overdue():
            mapping = NystromMap(kernel, X, choose_landmarks(training, kernel, rank, budget))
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
        self._adopt_map(mapping, solutions)
        return solutions

    def _resolved_kernel(self, X: Matrix, weights: Floats) -> Kernel:
        if (kernel := kernel_choice.resolve_kernel(self, X, weights)) is None:
            raise ValueError(
                f"{type(self).__name__} takes no precomputed kernel: its point is never to form "
                "that matrix. Give it the samples and the kernel, or use an exact machine."
            )
        return kernel

    def _checked_rank(self, count: int) -> int:
        rank = min(int(self.rank), count)
        require_memory(8 * _SQUARES_HELD * rank**2, f"A map of rank {rank:,}", "Lower rank.")
        return rank

    def _needs_rows_at_hand(self) -> str:
        takes_vectors = kernel_choice.input_of(self.kernel) == "vectors"
        return super()._needs_rows_at_hand() or ("" if takes_vectors else "this kernel")

    def _adopt_map(self, mapping: NystromMap, solutions: Sequence[LinearSolution]) -> None:
        coefficients, intercepts = mapping.expand(
            np.array([each.point.weights for each in solutions]),
            np.array([each.point.intercept for each in solutions]),
        )
        landmarks = (mapping.index, align_sparse(mapping.landmarks))
        self._machine = KernelExpansion(
            mapping.kernel, *landmarks, sparse.csr_array(coefficients.T), intercepts
        )

    def _scores(self, rows: Matrix) -> Floats:
        parts = slices(rows.shape[0], rows_a_chunk(rows, 1))
        return np.concatenate([self._machine.decision_values(rows[p], p.start) for p in parts])

    @property
    def landmarks_(self) -> Matrix:
        """The training samples that the model is built on."""
        return self._shown(self._fitted().support)

    @property
    def dual_coef_(self) -> Floats:
        """Each problem's weight on each landmark's kernel value."""
        return self._fitted().weights.T.toarray(order="C")

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        if self._machine.kernel is None or len(self._machine.intercepts) != self._n_outputs():
            raise ValueError("its kernel, problems and classes do not agree")


@fill_docstring(CommonDocs, LinearDocs, LowRankDocs)
class LowRankSVC(BaseLinearClassifier, LowRankEstimator):
    """Approximate kernel classification, in time that is linear in the number of samples.

    It is the best model whose support vectors are ``rank`` landmarks: training samples, drawn
    mostly from those that a rough first fit finds hard. The intercept is not penalised.
    With more than two classes, each is trained against the rest.

    Parameters
    ----------
    rank
    C : float, default=1.0
        The cost of a margin error.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Whether a margin error counts squared, or as it is. ``"hinge"`` is ``SVC``'s, and is slower.
    kernel, degree, gamma, coef0, tol, cache_size, class_weight, verbose, random_state, max_iter
    n_jobs, max_time, callback, probability

    Attributes
    ----------
    classes_, landmarks_, dual_coef_, intercept_, gamma_, certificate_, n_iter_
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(2000, noise=0.2, random_state=0)
    >>> wm.LowRankSVC(rank=50, gamma=2.0).fit(X, y).score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        *,
        rank: int = 1000,
        C: float = 1.0,
        loss: HingeLoss = "squared_hinge",
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | Literal["auto"] = "auto",
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: RandomState = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        probability: bool = False,
    ) -> None:
        self._keep(locals())


@fill_docstring(CommonDocs, LinearDocs, LowRankDocs)
class LowRankSVR(BaseLinearRegressor, LowRankEstimator):
    """Approximate kernel regression, in time that is linear in the number of samples.

    It is the best model whose support vectors are ``rank`` landmarks: training samples, drawn
    mostly from those that a rough first fit predicts badly. The intercept is not penalised.

    Parameters
    ----------
    rank
    C : float, default=1.0
        The cost of an error beyond ``epsilon``.
    epsilon : float, default=0.1
        Errors up to this size, in the target's units, cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the part of an error beyond ``epsilon`` counts as it is, or squared. The first is
        ``SVR``'s default, and the second is faster.
    kernel, degree, gamma, coef0, tol, cache_size, verbose, random_state, max_iter
    n_jobs, max_time, callback

    Attributes
    ----------
    landmarks_, dual_coef_, intercept_, gamma_, certificate_, n_iter_
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.linspace(0, 6, 2000).reshape(-1, 1)
    >>> y = np.sin(X[:, 0])
    >>> wm.LowRankSVR(rank=20, epsilon=0.01).fit(X, y).score(X, y) > 0.99
    True
    """

    def __init__(
        self,
        *,
        rank: int = 1000,
        C: float = 1.0,
        epsilon: float = 0.1,
        loss: TubeLoss = "epsilon_insensitive",
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | Literal["auto"] = "auto",
        verbose: int = 0,
        random_state: RandomState = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> None:
        self._keep(locals())
