"""Novelty detection."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.fitting import diagnosis
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult, Training
from widemargin.estimators.parameters import NU_RANGE, Gamma, KernelLike
from widemargin.estimators.shared_docs import CommonDocs, ExactDocs
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.docstrings import fill_docstring
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.notes import warn
from widemargin.solvers.control import Progress, Stop
from widemargin.solvers.dual import formulations
from widemargin.solvers.dual.problem import DualSolution

_BELOW = 1e-11  # More than the relative rounding of a score, in training or in prediction.
_NOISE_FACTOR = 1e4


def _is_zero_solution(solution: DualSolution) -> bool:
    """Whether every training score is as small as its own rounding error."""
    return bool(np.abs(solution.product).max() <= _NOISE_FACTOR * solution.noise)


@fill_docstring(CommonDocs, ExactDocs)
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Novelty detection. A drop-in for ``sklearn.svm.OneClassSVM``.

    It finds a region that holds most of the training samples, and flags samples outside it.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training samples are flagged, and at least this share are
        support vectors.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, warm_start
    n_jobs, max_time, callback, precision

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The value of ``score_samples`` under which a sample is flagged: minus ``intercept_``.
    certificate_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, gamma_
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> wm.OneClassSVM(nu=0.1, gamma=0.1).fit(X).predict([[0, 0], [6, 6]])
    array([ 1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"nu": NU_RANGE}
    _coefficients_sum_to_zero = False

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | Literal["auto"] = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        precision: Literal["float64", "float32"] = "float64",
    ) -> None:
        self._keep(locals())

    def fit(self, X: SamplesLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on ``X``. If that fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples: strings for a string kernel, or the square kernel matrix if precomputed.
        y : ignored
            Accepted so that the estimator works in a pipeline.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a sample twice, and 0 leaves it out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, (), sample_weight)

    def _read_targets(self, y: Any, rows: Matrix, weights: Floats) -> Floats:
        return np.zeros(len(weights))

    def _solve(self, subproblem: Subproblem, targets: Floats, weights: Floats) -> SubproblemResult:
        fit = subproblem.solve(formulations.one_class(weights, self.nu))
        solution = fit.solution
        if not solution.stop.is_limit and _is_zero_solution(solution):
            warn(
                f"With nu={self.nu} the optimum is w = 0, so every score is zero and outliers "
                "cannot be told apart. One class is separated from the origin, and in this "
                "kernel's feature space the samples surround it. Use kernel='rbf', leave the "
                "features uncentred, or raise nu."
            )
            solved = replace(solution, stop=Stop.CONVERGED)
            # The offset is below any score that rounding can give, so that nothing is flagged.
            offset = -_NOISE_FACTOR * solution.noise
            return replace(fit, solution=solved, intercept=-offset, restate=lambda _: (0.0, 0.0))
        # Rows on the boundary would fall on either side of their mean score. Just below the least
        # of them, only rows at their upper bound are outside, and those are at most a share nu.
        offset = min(solution.rho[0], solution.b_up[0])
        offset -= _BELOW * abs(offset) + solution.noise
        return SubproblemResult(fit.rows, fit.problem, solution, -offset)

    def _diagnose(self, training: Training, fits: Sequence[SubproblemResult]) -> None:
        super()._diagnose(training, fits)
        diagnosis.check_flags_outliers(training.gram, fits[0], self.nu)

    @property
    def offset_(self) -> Floats:
        """The score under which a sample is flagged."""
        return -self.intercept_

    def decision_function(self, X: SamplesLike) -> Floats:
        """Compute how far inside the region each sample is.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive inside the region and negative outside it.
        """
        return self._decision_values(X)[:, 0]

    def score_samples(self, X: SamplesLike) -> Floats:
        """Score each sample: the lower, the more unusual.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples,)
            ``decision_function`` plus ``offset_``.
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: SamplesLike) -> Indices:
        """Flag the outliers.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of str
            The samples, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_samples,)
            1 for each ordinary sample and -1 for each outlier.
        """
        return self._decision_values(X, "predict")

    def _from_values(self, method: str, values: Floats) -> Any:
        if method != "predict":
            return values[:, 0]
        return np.where(values[:, 0] >= 0 if self._source is None else values[:, 0] > 0, 1, -1)
