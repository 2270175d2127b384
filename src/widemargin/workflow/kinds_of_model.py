"""What ``kernel="auto"`` chooses among: scalings, kernels, and widths that are learnt or not."""

from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from widemargin.estimators.exact.classifiers import SVC
from widemargin.estimators.exact.regressors import SVR
from widemargin.runtime.arrays import Matrix
from widemargin.tables.model import TableModel
from widemargin.tables.sequence_kernel import expression, string_kernels
from widemargin.tuning.ranges import searchable
from widemargin.tuning.study import Params
from widemargin.workflow.log import settings_text

_KERNEL, _LOSS = "estimator__kernel", "estimator__loss"
_KERNELS = ("linear", "rbf", "exponential", "laplacian")  # The simplest first.
_MOST_FOR_LAPLACIAN = 200  # Values in a row. It costs several times as much for each as the others.
_MOST_WIDTHS = 500  # A sample of a thousand rows cannot tell more apart.


def is_auto(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel.strip().lower() == "auto"


def string_grids(machine: Any, sequences: Any, fixed: Collection[str]) -> list[dict[str, Any]]:
    """For ``HalvingSearch``. The machine has the usual kernel for the encoded ``sequences``."""
    searched = dict.fromkeys(f"estimator__{n}" for n in searchable(machine) if n not in fixed)
    kernels = string_kernels(np.reshape(sequences, (len(sequences), -1)), machine.kernel)
    return [{_KERNEL: [kernel]} | searched for kernel in kernels]


def grids(
    model: TableModel, rows: Matrix, target: Any, fixed: Collection[str]
) -> list[dict[str, Any]]:
    """For ``HalvingSearch``. ``model`` has learnt its encoding, which gave ``rows``."""
    encoding, is_sparse = model._encoding, sparse.issparse(rows)
    values_a_row = rows.size / rows.shape[0]  # Those that are stored, if it is sparse.
    kernels = _KERNELS if values_a_row <= _MOST_FOR_LAPLACIAN else _KERNELS[:-1]
    scales = [model.scale]
    measures = rows[:1000, : len(encoding.scaling.scales)]
    if model.scale == "auto" and not (is_sparse and not model.columns_) and _has_order(measures):
        scales.append("rank")
    widths = [model.learn_widths]
    n_columns = len({column for column, _ in encoding.features()})
    if not model.learn_widths and 1 < n_columns <= _MOST_WIDTHS:
        widths.append(True)
    found, losses = [], _losses(model.estimator, target, fixed)
    for learns, scale, kernel in product(widths, scales, kernels):
        given = {"learn_widths": learns, "scale": scale, _KERNEL: kernel}
        names = searchable(clone(model).set_params(**given))
        open_names = dict.fromkeys(name for name in names if name.split("__")[1] not in fixed)
        found.append({name: [value] for name, value in given.items()} | losses | open_names)
    return found


def may_rank(found: list[dict[str, Any]] | None) -> bool:
    return len({grid["scale"][0] for grid in found or () if "scale" in grid}) > 1


def _losses(machine: Any, target: Any, fixed: Collection[str]) -> dict[str, list[str]]:
    """The likelier first.

    The hinge ranks a rare or noisy class poorly, since its ideal score is the same for all rows of
    one label. And the usual loss of regression aims at the median of a skewed target, not the mean.
    """
    if {"loss", "slack_power"} & set(fixed):
        return {}
    if type(machine) is SVR:
        return {_LOSS: ["epsilon_insensitive", "squared_epsilon_insensitive"]}
    is_binary = type(machine) is SVC and len(set(target)) == 2
    return {_LOSS: ["squared_hinge", "hinge"]} if is_binary else {}


def _has_order(measures: Matrix) -> bool:
    """Whether any column has over two values. If not, ranks would change nothing."""
    measures = measures.toarray() if sparse.issparse(measures) else measures
    return bool(np.any((measures > measures.min(axis=0)) & (measures < measures.max(axis=0))))


def describe(params: Params) -> str:
    extras = ["ranks"] * (params.get("scale") == "rank")
    extras += ["learnt widths"] * params.get("learn_widths", False)
    extras += ["a squared loss"] * params.get(_LOSS, "").startswith("squared")
    numbers = {n.rpartition("__")[2]: v for n, v in sorted(params.items()) if isinstance(v, float)}
    listing = " and ".join(filter(None, [", ".join(extras[:-1]), *extras[-1:]]))
    kernel = params[_KERNEL]
    text = f"the {kernel} kernel" if isinstance(kernel, str) else expression(kernel)
    text += f" with {listing}" * bool(extras)
    return text + f" ({settings_text(numbers)})" * bool(numbers)
