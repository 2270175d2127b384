"""Which of a machine's parameters are worth searching, and where the data says to begin."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from widemargin.estimators import kernel_choice
from widemargin.kernels import RBF, Linear
from widemargin.kernels.featurewise import BY_NAME, WITH_GAMMA, DistanceKernel
from widemargin.runtime.compat import safe_indexing, safe_split
from widemargin.samples.vectors import Vectors
from widemargin.tuning.preprocessing import Preprocessing, is_ours, locate
from widemargin.tuning.splits import prepared_split
from widemargin.tuning.study import Params, Study

_ENCODED_ROWS, _PROBES = 2000, 256
_LARGEST_EXPONENT = 3  # Of a smooth kernel, between a typical row and its nearest neighbour.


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
    def role(self) -> int:
        """0 for the cost (C or nu), 1 for the width and 2 for epsilon."""
        return {"C": 0, "nu": 0, "epsilon": 2}.get(self.name.rpartition("__")[2], 1)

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
    spread = float(np.std(np.asarray(target, float))) if is_regressor(machine) else 1.0

    axes = []
    for name in sorted(names, key=lambda name: name.removeprefix(prefix) == "C"):  # C needs gamma.
        own = name.removeprefix(prefix)
        if own == "C":
            # A squared loss grows with the target's units just as the regulariser does.
            units = 1.0 if "squared" in getattr(machine, "loss", "") else spread
            scale = _power_of_two(units) / _power_of_two(_kernel_scale(machine, rows))
            axes.append(Axis(name, scale, 4, -6, 8))
        elif own == "nu":
            axes.append(_nu_axis(name, machine, study.y))
        elif own == "epsilon":
            axes.append(Axis(name, _power_of_two(spread) / 8, 0.25, -1, 2))
        else:
            axes.append(_width_axis(name, Vectors(rows), machine.kernel))
            machine = machine.set_params(**{own: axes[-1].origin})
    return axes


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def _width_axis(name: str, rows: Vectors, kernel: Any) -> Axis:
    """It begins where the kernel of a typical pair of rows is ``exp(-2)``, or a rough one's 1/e."""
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


def _nu_axis(name: str, machine: Any, y: Any) -> Axis:
    """Halvings of the largest nu that every pair of classes can have."""
    limit = 1.0
    if is_classifier(machine) and machine.class_weight is None:
        counts = np.unique(y, return_counts=True)[1]
        in_pairs = isinstance(machine.multi_class, str) and machine.multi_class == "ovo"
        rival = counts.max() if in_pairs else counts.sum() - counts.min()
        limit = 2 * counts.min() / (counts.min() + rival)
    return Axis(name, float(f"{0.4 * limit:.1g}"), 0.5, -1, 7)
