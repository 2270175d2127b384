"""The private names that released pickles hold, and what they are called today."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_MODULES = {
    "estimators.classifiers": "estimators.exact.classifiers",
    "estimators.linear": "estimators.linear.machines",
    "estimators.low_rank": "estimators.linear.low_rank",
    "estimators.machine": "estimators.expansion",
    "estimators.one_class": "estimators.exact.one_class",
    "estimators.regressors": "estimators.exact.regressors",
    "estimators.source": "estimators.origin",
    "estimators.training": "estimators.fitting.training",
    "solvers.problem": "solvers.dual.problem",
    "tables.unwrapping": "fitted.unwrapping",
}
_CLASSES = {
    "Fit": "SubproblemResult",
    "Machine": "KernelExpansion",
    "Solution": "DualSolution",
    "Source": "ModelOrigin",
}
_ATTRIBUTES = {  # By the class's old name.
    "Problem": {"linear": "p", "unit_from_levels": "unit_from_rho"},
    "Solution": {"doubt": "error_bound", "levels": "rho", "least": "b_up"},
}


def released_name(module: str, name: str) -> Any:
    """What ``name`` in the released ``module`` stands for."""
    if name.startswith("_"):  # Or else the alias would pass for a package, or for a file.
        raise AttributeError(name)
    home = import_module(f"{_PACKAGE}.{_MODULES[module.partition('.')[2]]}")
    found = getattr(home, _CLASSES.get(name, name))
    if name not in _ATTRIBUTES:
        return found

    def set_state(self: Any, state: dict[str, Any]) -> None:
        object.__setattr__(self, "__class__", found)
        vars(self).update({_ATTRIBUTES[name].get(key, key): value for key, value in state.items()})

    return type(name, (found,), {"__setstate__": set_state})


class _Aliases:
    """Finds and loads the modules that are gone, as pickle imports the module of each class."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        loader: Any = self
        return ModuleSpec(name, loader) if package == _PACKAGE and module in _MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(released_name, module.__name__)


def install() -> None:
    sys.meta_path.append(_Aliases())
