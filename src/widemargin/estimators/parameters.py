"""The parameters that every machine has, and the ranges that several share."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from widemargin.estimators.origin import ModelOrigin
from widemargin.kernels import Kernel
from widemargin.runtime.compat import Interval, StrOptions

KernelName: TypeAlias = Literal["rbf", "linear", "poly", "sigmoid", "precomputed"]
KernelLike: TypeAlias = KernelName | Kernel | Callable[..., ArrayLike]
Gamma: TypeAlias = float | Literal["scale", "auto"]
ClassWeight: TypeAlias = dict[Any, float] | Literal["balanced"] | None
HingeLoss: TypeAlias = Literal["hinge", "squared_hinge"]
TubeLoss: TypeAlias = Literal["epsilon_insensitive", "squared_epsilon_insensitive"]

POSITIVE = Interval(Real, 0, None, closed="neither")
C_RANGE = [Interval(Real, 0, None, closed="right")]
NU_RANGE = [Interval(Real, 0, 1, closed="right")]
KERNEL_RANGES = {
    "kernel": [StrOptions(set(get_args(KernelName))), callable],
    "degree": [Interval(Integral, 0, None, closed="left")],
    "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "cache_size": [StrOptions({"auto"}), POSITIVE],
}


class Estimator(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "tol": [POSITIVE],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "max_time": [Interval(Real, 0, None, closed="both"), None],
        "callback": [callable, None],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }
    _source: ModelOrigin | None = None  # Set in a model that another program trained.

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's ``locals()`` under their own names, as scikit-learn requires."""
        self.__dict__.update((k, v) for k, v in arguments.items() if k not in ("self", "__class__"))
