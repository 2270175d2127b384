"""Which of a machine's parameters are worth searching, and where the data says to begin."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from widemargin.estimators import kernel_choice
from widemargin.estimators.multi_target import target_columns
from widemargin.estimators.parameters import has_squared_loss, is_ours
from widemargin.kernels import RBF, Linear
from widemargin.kernels.featurewise import BY_NAME, WITH_GAMMA, DistanceKernel
from widemargin.runtime.compat import safe_indexing, safe_split
from widemargin.samples.vectors import Vectors
from widemargin.tuning.preprocessing import Preprocessing, has_several_targets, locate
from widemargin.tuning.splits import prepared_split
from widemargin.tuning.study import Params, Study

_ENCODED_ROWS, _PROBES = 2000, 256
_LARGEST_EXPONENT = 3  # Of a smooth kernel, between a typical row and its nearest neighbour.


class Role(IntEnum):
    """What a searched parameter sets. The value is its place in a move of the search."""

    COST = 0  # C or nu.
    WIDTH = 1
    EPSILON = 2


@dataclass(frozen=True)
class Axis:
    """The values ``origin * factor**step``, for whole steps from ``lowest`` to ``highest``.

    Past the step ``last_smooth``, a kernel hardly reaches from a row to its nearest neighbour.
    """

    name: str
    origin: float
    factor: float
    lowest: int
    highest: int
    last_smooth: int = 7

    @property
    def role(self) -> Role:
        roles = {"C": Role.COST, "nu": Role.COST, "epsilon": Role.EPSILON}
        return roles.get(self.name.rpartition("__")[2], Role.WIDTH)

    def value(self, step: int) -> float:
        return self.origin * self.factor**step


def searchable(model: Any) -> list[str]:
    """The parameters of ``model`` that a search with no grid chooses."""
    prefix, machine = locate(model)
    if not is_ours(machine):
        return []
    names = ["C" if hasattr(machine, "C") else "nu"]
    kernel = getattr(machine, "kernel", None)
    if kernel in WITH_GAMMA and (kernel != "poly" or machine.coef0):
        names.append("gamma")
    elif isinstance(kernel, DistanceKernel):
        names.append("kernel__gamma")
    elif type(kernel) is RBF:
        names.append("kernel__gamma" if kernel.sigma is None else "kernel__sigma")
    if hasattr(machine, "epsilon"):
        names.append("epsilon")
    return [prefix + name for name in names]


def find_axes(study: Study, params: Params, names: list[str]) -> list[Axis]:
    """Measured on a sample of the first training split, as the machine would receive it."""
    model, train = study.model(params), study.splits[0][0]
    prefix, machine = locate(model)
    rng = np.random.default_rng(0)
    if prefix:  # Preprocessing may depend on the number of rows, so it gets all of them.
        preprocessing = prepared_split(study, model, params, 0).preprocessing
    else:
        train = rng.permutation(train)[:_ENCODED_ROWS]
        preprocessing = Preprocessing.fit(model, *safe_split(model, study.X, study.y, train))
    machine, target = preprocessing.adapt(machine), preprocessing.target
    probes = rng.permutation(len(train))[:_PROBES]
    if get_tags(machine).input_tags.pairwise:
        sample = safe_split(machine, preprocessing.rows, None, probes)[0]
    else:
        sample = safe_indexing(preprocessing.rows, probes)
    takes = kernel_choice.input_of(getattr(machine, "kernel", "linear"))
    rows = kernel_choice.checked_rows(machine, sample, takes, reset=True)
    spread = float(np.asarray(target, float).std(axis=0).mean()) if is_regressor(machine) else 1.0

    axes = []
    for name in sorted(names, key=lambda name: name.removeprefix(prefix) == "C"):  # C needs gamma.
        own = name.removeprefix(prefix)
        if own == "C":
            # A squared loss grows with the target's units just as the regulariser does.
            units = 1.0 if has_squared_loss(machine) else spread
            scale = _power_of_two(units) / _power_of_two(_kernel_scale(machine, rows))
            axes.append(Axis(name, scale, 4, -6, 8))
        elif own == "nu":
            targets = target_columns(study.y) if has_several_targets(model) else [study.y]
            axes.append(_nu_axis(name, machine, targets))
        elif own == "epsilon":
            axes.append(Axis(name, _power_of_two(spread) / 8, 0.25, -1, 2))
        else:
            axes.append(_width_axis(name, Vectors(rows), machine.kernel))
            machine = machine.set_params(**{own: axes[-1].origin})
    return axes


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def _width_axis(name: str, rows: Vectors, kernel: Any) -> Axis:
    """It begins where a typical pair of rows has ``exp(-2)``, or 1/e under a distance kernel."""
    kind = BY_NAME.get(kernel, RBF) if isinstance(kernel, str) else type(kernel)
    if issubclass(kind, DistanceKernel):
        distances = 2 * kind._distances(rows, rows)
    else:
        distances = rows.squared_distances(rows)
    distances[distances <= 1e-12 * distances.max(initial=0)] = np.inf
    np.fill_diagonal(distances, np.inf)
    nearest, distances = np.median(distances.min(axis=1)), distances[np.isfinite(distances)]
    gamma = _power_of_two(2 / np.median(distances)) if len(distances) else 1.0
    exponent = gamma * nearest / (2 if issubclass(kind, DistanceKernel) else 1)
    last_smooth = int(np.clip(np.log(_LARGEST_EXPONENT / min(exponent, 1e9)) // np.log(4), 0, 7))
    if name.endswith("sigma"):
        return Axis(name, (2 * gamma) ** -0.5, 0.5, -7, 7, last_smooth)
    return Axis(name, gamma / 16 if kernel == "sigmoid" else gamma, 4, -7, 7, last_smooth)


def _kernel_scale(machine: Any, rows: Any) -> float:
    """The rows' variance in feature space. Multiplying a kernel is the same as multiplying C."""
    kernel: Any = Linear()
    if hasattr(machine, "kernel"):
        kernel = kernel_choice.resolve_kernel(machine, rows, np.ones(rows.shape[0]))
    if isinstance(kernel, RBF | DistanceKernel):
        return 1.0
    matrix = rows if kernel is None else kernel(rows)
    return float(matrix.diagonal().mean() - matrix.mean())


def _nu_axis(name: str, machine: Any, targets: list[Any]) -> Axis:
    """Halvings of the largest nu that every pair of classes can have."""
    limit = 1.0
    if is_classifier(machine) and machine.class_weight is None:
        in_pairs = isinstance(machine.multi_class, str) and machine.multi_class == "ovo"
        for y in targets:
            counts = np.unique(y, return_counts=True)[1]
            rival = counts.max() if in_pairs else counts.sum() - counts.min()
            limit = min(limit, 2 * counts.min() / (counts.min() + rival))
    return Axis(name, float(f"{0.4 * limit:.1g}"), 0.5, -1, 7)
