"""From the command's options to an estimator."""

import warnings
from collections.abc import Collection
from typing import Any

import pandas as pd

from widemargin.cli.console import note
from widemargin.cli.options.groups import EstimatorOptions
from widemargin.kernels.expression import parse_kernel, parse_value
from widemargin.tables.cells import listed, name_key
from widemargin.tables.defaults import default_estimator, new_machine
from widemargin.tables.labels import find_label
from widemargin.tables.targets import Task

_FAMILIES = {
    "exact": {"classification": "SVC", "regression": "SVR", "outliers": "OneClassSVM"},
    "nu": {"classification": "NuSVC", "regression": "NuSVR", "outliers": "OneClassSVM"},
    "linear": {"classification": "LinearSVC", "regression": "LinearSVR"},
    "lowrank": {"classification": "LowRankSVC", "regression": "LowRankSVR"},
}
_PARAMETERS = (
    *("C", "degree", "coef0", "nu", "epsilon", "loss", "slack_power", "multi_class", "rank"),
    "tol",
)
_KERNELS_WITH = {
    "gamma": ("rbf", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


def _family_and_task(options: EstimatorOptions) -> tuple[str | None, Any]:
    if options.machine is None:
        return None, options.task
    key = name_key(options.machine)
    if key in _FAMILIES:
        return key, options.task
    for family, members in _FAMILIES.items():
        for task, name in members.items():
            if key in (name.lower(), name.lower().removesuffix("svm")):
                if options.task not in (None, task):
                    raise ValueError(f"{name} is for {task}, not {options.task}. Leave out --task.")
                return family, task
    raise ValueError(
        f"There is no machine {options.machine!r}. Choose from svc, nu-svc, svr, nu-svr, "
        "one-class, linear-svc, linear-svr, low-rank-svc and low-rank-svr."
    )


def requested_task(options: EstimatorOptions) -> Task | None:
    """The task that --task or --machine settles, if either does."""
    return _family_and_task(options)[1]


def given_parameters(options: EstimatorOptions) -> dict[str, Any]:
    """The estimator's parameters that the user set, by their names in Python."""
    given = {name: getattr(options, name) for name in _PARAMETERS}
    for name in ("loss", "multi_class"):
        given[name] = given[name] and given[name].lower().replace("-", "_")
    given["gamma"] = options.gamma and parse_value(options.gamma)
    given["kernel"] = options.kernel and parse_kernel(options.kernel)
    given["probability"] = options.probability or None
    given["n_jobs"] = options.jobs
    given = {name: value for name, value in given.items() if value is not None}
    for setting in options.settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as penalty=l1, not {setting!r}.")
        name, parsed = name.strip().replace("-", "_"), parse_value(value.strip())
        if repr(given.get(name, parsed)) != repr(parsed):
            warnings.warn(f"{name} is given twice, so {given[name]!r} is ignored.", stacklevel=2)
        given[name] = parsed
    return given


def build_estimator(
    options: EstimatorOptions,
    task: Task,
    kinds: Collection[str],
    y: pd.Series | None,
    seed: int,
    sequences: Any = None,
) -> Any:
    """The machine that the options ask for. What they leave open suits the kinds of column."""
    given = given_parameters(options)
    if options.class_weight is not None:
        given["class_weight"] = _class_weights(options.class_weight, y)
    family = _family_and_task(options)[0] or ("nu" if "nu" in given else None)
    estimator = default_estimator(task, kinds, sequences)
    needs_kernel = given.get("multi_class") in ("ovo", "ecoc") or given.get("C") == float("inf")
    if family or needs_kernel or not given.keys() <= estimator.get_params().keys():
        if task not in (members := _FAMILIES[family or "exact"]):
            raise ValueError(f"No {options.machine} machine finds outliers. Use one-class.")
        estimator = new_machine(members[task], kinds, sequences)
        if "sequence" in kinds and not hasattr(estimator, "kernel"):
            raise ValueError(
                "A linear machine cannot take sequences. Use --machine low-rank, or drop them."
            )
    known = estimator.get_params()
    if given.get("kernel") == "linear" and "kernel" not in known:
        del given["kernel"]
    if foreign := [name for name in given if name.partition("__")[0] not in known]:
        raise ValueError(
            f"{type(estimator).__name__} has no {foreign[0]}. Leave that out or choose another "
            f"--machine. This one has {', '.join(estimator.get_params(deep=False))}."
        )
    estimator.set_params(**({"random_state": seed} if "random_state" in known else {}) | given)
    estimator._validate_params()
    for name in sorted(given.keys() & _KERNELS_WITH):
        _check_is_used(name, estimator.kernel)
    return estimator


def _check_is_used(name: str, kernel: Any) -> None:
    if not isinstance(kernel, str):
        raise ValueError(
            f"--{name} does not reach the kernel {' '.join(repr(kernel).split())}. Give a kernel's "
            "parameters inside the expression, as in --kernel 'Normalized(WeightedDegree(8))' or "
            "'RBF(gamma=2)'."
        )
    if kernel not in _KERNELS_WITH[name]:
        note(
            f"--{name} is ignored, as the kernel is {kernel}. It goes with --kernel "
            f"{' or '.join(_KERNELS_WITH[name])}.",
            "Warning",
        )


def _class_weights(text: str, y: pd.Series | None) -> Any:
    if text.lower() == "balanced":
        return "balanced"
    labels = [] if y is None else y.unique().tolist()
    weights: dict[Any, float] = {}
    for item in text.split(","):
        name, _, weight = item.rpartition("=")
        label, value = find_label(name.strip(), labels), parse_value(weight.strip())
        if label is None or not isinstance(value, int | float):
            raise ValueError(
                f"--class-weight takes balanced, or LABEL=WEIGHT,... and not {item!r}. The labels "
                f"are {listed(labels)}."
            )
        if weights.get(label, value) != value:
            note(f"{label!r} is given two weights, so {weights[label]} is ignored.", "Warning")
        weights[label] = value
    return weights
