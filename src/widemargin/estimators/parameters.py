"""The base of every machine, and the types and ranges of the parameters that several share."""

import inspect
from collections import ChainMap
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from widemargin.estimators.origin import ModelOrigin
from widemargin.kernels import Kernel
from widemargin.runtime.compat import Interval, StrOptions
from widemargin.solvers.certificate import Certificate

KernelName: TypeAlias = Literal[
    "rbf",
    "linear",
    "poly",
    "sigmoid",
    "laplacian",
    "exponential",
    "chi2",
    "intersection",
    "tanimoto",
    "precomputed",
]
KernelLike: TypeAlias = KernelName | Kernel | Callable[..., ArrayLike]
Gamma: TypeAlias = float | Literal["scale", "auto"]
ClassWeight: TypeAlias = dict[Any, float] | Literal["balanced"] | None
HingeLoss: TypeAlias = Literal["hinge", "squared_hinge"]
TubeLoss: TypeAlias = Literal["epsilon_insensitive", "squared_epsilon_insensitive"]

POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
C_RANGE = [Interval(Real, 0, None, closed="right")]
NU_RANGE = [Interval(Real, 0, 1, closed="right")]
HINGE_LOSS_RANGE = [StrOptions(set(get_args(HingeLoss)))]
TUBE_LOSS_RANGE = [StrOptions(set(get_args(TubeLoss)))]
CLASS_WEIGHT_RANGE = [StrOptions({"balanced"}), dict, None]
KERNEL_RANGES = {
    "kernel": [StrOptions(set(get_args(KernelName))), callable],
    "degree": [Interval(Integral, 0, None, closed="left")],
    "gamma": [StrOptions({"scale", "auto"}), NOT_NEGATIVE],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "cache_size": [StrOptions({"auto"}), POSITIVE],
}


def is_ours(machine: Any) -> bool:
    """A user's subclass is not: it may do anything in ``fit`` and ``predict``."""
    return type(machine).__module__.startswith("widemargin.estimators.")


def has_squared_loss(machine: Any) -> bool:
    return getattr(machine, "loss", "").startswith("squared")


class Estimator(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "tol": [POSITIVE],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "max_time": [Interval(Real, 0, None, closed="both"), None],
        "callback": [callable, None],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }
    # The fitted attributes that are saved as they are: those that a file may lack, and the others.
    _RECORDS: tuple[str, ...] = ("n_features_in_", "feature_names_in_")
    _REQUIRED_RECORDS: tuple[str, ...] = ()
    _source: ModelOrigin | None = None  # Set in a model that another program trained.

    def __init_subclass__(cls, **options: Any) -> None:
        """A class lists the ranges of its own parameters, and inherits those of all its bases."""
        super().__init_subclass__(**options)
        ranges = (vars(base).get("_parameter_constraints", {}) for base in cls.__mro__)
        cls._parameter_constraints = dict(ChainMap(*ranges))
        if inspect.isfunction(init := cls.__init__):  # Every fit asks, and finding it is slow.
            vars(init)["__signature__"] = inspect.signature(init)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's ``locals()`` under their own names, as scikit-learn requires."""
        self.__dict__.update((k, v) for k, v in arguments.items() if k not in ("self", "__class__"))

    def _rng(self) -> Any:
        return check_random_state(0 if self.random_state is None else self.random_state)

    def _export(self) -> dict[str, Any]:
        names = self._RECORDS + self._REQUIRED_RECORDS
        fitted = {name: getattr(self, name) for name in names if hasattr(self, name)}
        fitted["source"] = self._source and vars(self._source)
        return fitted | {"certificate": self.certificate_._export()}

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._validate_params()
        for name in (*(fitted.keys() & self._RECORDS), *self._REQUIRED_RECORDS):
            setattr(self, name, fitted[name])
        self.certificate_ = Certificate._restore(fitted["certificate"])
        self._source = ModelOrigin.restore(fitted.get("source"), len(fitted.get("classes_", ())))
