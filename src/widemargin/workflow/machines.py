"""From the options to an estimator."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import pandas as pd

from widemargin.estimators.exact.classifiers import NuSVC
from widemargin.estimators.exact.quantile import QuantileSVR
from widemargin.estimators.exact.regressors import SVR, NuSVR
from widemargin.estimators.linear.low_rank import LowRankSVC, LowRankSVR
from widemargin.kernels.expression import parse_kernel, parse_value
from widemargin.kernels.featurewise import WITH_GAMMA
from widemargin.runtime.notes import warn
from widemargin.tables.cells import listed
from widemargin.tables.defaults import EXACT, LINEAR, default_class, new_machine
from widemargin.tables.labels import find_label
from widemargin.tables.names import name_key
from widemargin.tables.targets import Task
from widemargin.workflow.kinds_of_model import is_auto
from widemargin.workflow.option import pairs
from widemargin.workflow.options import EstimatorOptions, TrainOptions

_FAMILIES: dict[str, dict[Task, Any]] = {
    "exact": EXACT,
    "nu": EXACT | {"classification": NuSVC, "regression": NuSVR},
    "linear": LINEAR,
    "lowrank": {"classification": LowRankSVC, "regression": LowRankSVR},
}
_NUMBERS = ("C", "degree", "coef0", "nu", "epsilon", "quantile", "slack_power", "rank", "tol")
_KERNELS_WITH = {
    "gamma": WITH_GAMMA,
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


def family_and_task(options: EstimatorOptions) -> tuple[str | None, Task | None]:
    """What the options ``machine`` and ``task`` settle."""
    if options.machine is None:
        return None, options.task
    key = name_key(options.machine)
    if key in _FAMILIES:
        return key, options.task
    for family, members in _FAMILIES.items():
        for task, name in ((task, kind.__name__) for task, kind in members.items()):
            if key in (name.lower(), name.lower().removesuffix("svm")):
                if options.task not in (None, task):
                    raise ValueError(f"{name} is for {task}, not {options.task}. Leave out `task`.")
                return family, task
    raise ValueError(
        f"There is no machine {options.machine!r}. Choose from svc, nu-svc, svr, nu-svr, "
        "one-class, linear-svc, linear-svr, low-rank-svc and low-rank-svr."
    )


def given_parameters(options: EstimatorOptions) -> dict[str, Any]:
    """The estimator's parameters that the user set, by their names in Python."""
    given = {name: getattr(options, name) for name in (*_NUMBERS, "loss", "multi_class", "kernel")}
    for name in ("loss", "multi_class"):
        if isinstance(given[name], str):
            given[name] = given[name].lower().replace("-", "_")
    if isinstance(options.kernel, str):
        # A search replaces it. With too few rows for one, it stays.
        given["kernel"] = "rbf" if is_auto(options.kernel) else parse_kernel(options.kernel)
    given.update(gamma=_value(options.gamma), n_jobs=options.jobs)
    given["probability"] = options.probability or None
    given = {name: value for name, value in given.items() if value is not None}
    usage = "`set` takes NAME=VALUE, such as penalty=l1"
    for name, value in pairs(options.set, usage, str.partition):
        name, parsed = name.replace("-", "_"), _value(value)
        if repr(given.get(name, parsed)) != repr(parsed):
            warn(f"{name} is given twice, so {given[name]!r} is ignored.")
        given[name] = parsed
    return given


def _value(given: Any) -> Any:
    return parse_value(given) if isinstance(given, str) else given


def build_estimator(
    options: TrainOptions,
    given: dict[str, Any],
    task: Task,
    kinds: Collection[str],
    y: pd.Series | None,
    sequences: Any = None,
) -> Any:
    """The machine that the options ask for. What they leave open suits the kinds of column."""
    given = dict(given)
    if options.cost and y is not None and y.nunique() > 2:
        given["probability"] = True  # Only they can weigh one error against several others.
    if options.class_weight is not None:
        given["class_weight"] = _class_weights(options.class_weight, y)
    family = family_and_task(options)[0] or ("nu" if "nu" in given else None)
    kind = default_class(task, kinds)
    needs_kernel = str(given.get("multi_class")) in ("ovo", "ecoc") or given.get("C") == math.inf
    if family or needs_kernel or not given.keys() <= kind().get_params().keys():
        kind = _FAMILIES[family or "exact"].get(task)
    if "quantile" in given and task == "regression":
        if kind is not SVR:
            raise ValueError("`quantile` is for the exact machine. Leave out `machine` and `nu`.")
        kind = QuantileSVR
    if kind is None:
        raise ValueError(f"No {options.machine} machine finds outliers. Use one-class.")
    estimator = new_machine(kind, kinds, sequences)
    if "sequence" in kinds and not hasattr(estimator, "kernel"):
        raise ValueError(
            "A linear machine cannot take sequences. Use `machine='low-rank'`, or drop them."
        )
    known = estimator.get_params()
    if given.get("kernel") == "linear" and "kernel" not in known:
        del given["kernel"]
    if foreign := [name for name in given if name.partition("__")[0] not in known]:
        raise ValueError(
            f"{type(estimator).__name__} has no {foreign[0]}. Leave that out or choose another "
            f"`machine`. This one has {', '.join(estimator.get_params(deep=False))}."
        )
    seed = {"random_state": options.seed} if "random_state" in known else {}
    estimator.set_params(**seed | given)
    estimator._validate_params()
    for name in sorted(given.keys() & _KERNELS_WITH):
        _check_is_used(name, estimator.kernel)
    return estimator


def _check_is_used(name: str, kernel: Any) -> None:
    if not isinstance(kernel, str):
        raise ValueError(
            f"`{name}` does not reach the kernel {' '.join(repr(kernel).split())}. Give a kernel's "
            "parameters inside the expression, as in `kernel` 'Normalized(WeightedDegree(8))' or "
            "'RBF(gamma=2)'."
        )
    if kernel not in _KERNELS_WITH[name]:
        warn(
            f"`{name}` is ignored, as the kernel is {kernel}. It goes with `kernel` "
            f"{' or '.join(_KERNELS_WITH[name])}."
        )


def _class_weights(given: str | Mapping[Any, float], y: pd.Series | None) -> Any:
    if isinstance(given, str) and given.lower() == "balanced":
        return "balanced"
    usage = "`class_weight` takes balanced, or LABEL=WEIGHT,..."
    labels = [] if y is None else y.unique().tolist()
    weights: dict[Any, Any] = {}
    for name, weight in pairs(given.split(",") if isinstance(given, str) else given, usage):
        label, value = find_label(name, labels), _value(weight)
        if label is None or not isinstance(value, Real):
            item = f"{name}={weight}"
            raise ValueError(f"{usage} and not {item!r}. The labels are {listed(labels)}.")
        if weights.get(label, value) != value:
            warn(f"{label!r} is given two weights, so {weights[label]} is ignored.")
        weights[label] = value
    return weights
