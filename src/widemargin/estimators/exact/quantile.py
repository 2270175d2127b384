"""Kernel quantile regression."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Literal

from widemargin.estimators.exact.regressors import KernelRegressor
from widemargin.estimators.parameters import POSITIVE, Gamma, KernelLike
from widemargin.estimators.shared_docs import CommonDocs, ExactDocs
from widemargin.runtime.arrays import Floats
from widemargin.runtime.compat import Interval
from widemargin.runtime.docstrings import fill_docstring
from widemargin.solvers.control import Progress
from widemargin.solvers.dual import formulations
from widemargin.solvers.dual.problem import Problem


@fill_docstring(CommonDocs, ExactDocs)
class QuantileSVR(KernelRegressor):
    """Support vector regression of a quantile of the target, such as its median.

    It minimises ``||w||**2 / 2`` plus ``C`` times the summed pinball loss. An error
    ``r = y - f(x)`` costs ``quantile * r`` if it is positive, or else ``(quantile - 1) * r``.

    Parameters
    ----------
    quantile : float, default=0.5
        The share of the targets that should lie below their predictions, between 0 and 1.
    C : float, default=1.0
        The cost of the pinball loss.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, warm_start
    n_jobs, max_time, callback, precision

    Attributes
    ----------
    certificate_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, gamma_
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> X = np.linspace(0, 6, 500).reshape(-1, 1)
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.3, 500)
    >>> model = wm.QuantileSVR(quantile=0.9).fit(X, y)
    >>> print(np.mean(y < model.predict(X)).round(1))
    0.9
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "quantile": [Interval(Real, 0, 1, closed="neither")],
        "C": [POSITIVE],
    }
    _is_single_solve = True

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        C: float = 1.0,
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

    def _formulate(self, targets: Floats, weights: Floats) -> Problem:
        return formulations.quantile_svr(targets, self.C * weights, self.quantile)
