"""Fast, exact support vector machines, with a certificate of optimality for every fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from widemargin.runtime import lazy as _lazy
from widemargin.runtime import renamed as _renamed
from widemargin.runtime.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from widemargin.estimators.exact.classifiers import SVC, NuSVC
    from widemargin.estimators.exact.one_class import OneClassSVM
    from widemargin.estimators.exact.quantile import QuantileSVR
    from widemargin.estimators.exact.regressors import SVR, NuSVR
    from widemargin.estimators.linear.low_rank import LowRankSVC, LowRankSVR
    from widemargin.estimators.linear.machines import LinearSVC, LinearSVR, l1_min_c
    from widemargin.estimators.multi_target import MultiTarget
    from widemargin.io.checkpoint import checkpointing
    from widemargin.io.model_file import load, save
    from widemargin.tables.model import TableModel
    from widemargin.tuning.search import SVMSearchCV
    from widemargin.workflow.evaluation import evaluate
    from widemargin.workflow.training import train

_renamed.install()

__all__ = [
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "LowRankSVC",
    "LowRankSVR",
    "MultiTarget",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "QuantileSVR",
    "SVMSearchCV",
    "TableModel",
    "checkpointing",
    "evaluate",
    "l1_min_c",
    "load",
    "save",
    "train",
]

_MODULES = ("cluster", "explain", "io", "kernels", "plot", "report", "sequences", "theory")


def _load_pyfunc(path: str) -> Any:
    """MLflow calls this, for a model that was saved with ``loader_module="widemargin"``."""
    return __getattr__("load")(path)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    return _lazy.public_name(__name__, __all__, name)


def __dir__() -> list[str]:
    # help() fetches every name that is listed here, and ``cluster`` fails without its extra.
    return [*__all__, *(name for name in _MODULES if name != "cluster")]
