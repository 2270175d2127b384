"""A model as an estimator with numeric scaling around it, which other formats can hold."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_regressor

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.linear.base import BaseLinearSVM
from widemargin.fitted.model import FittedModel
from widemargin.fitted.unwrapping import unwrapped
from widemargin.io.foreign.ranges import Ranges
from widemargin.runtime.arrays import Indices
from widemargin.runtime.notes import note, warn
from widemargin.tables.columns import Number
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.model import TableModel
from widemargin.tables.scaling import Scaling

Encoding = MatrixEncoding | TableEncoding

OURS = (KernelEstimator, BaseLinearSVM)


def one_of_ours(model: Any, target: str) -> FittedModel:
    """One machine, with at most a ``TableModel`` around it."""
    inner = unwrapped(model)
    refused = inner.table if len(inner.encoders) > 1 else inner.estimator
    if not isinstance(refused, OURS):
        raise TypeError(
            f"{target} cannot hold a {type(refused).__name__}, only one of widemargin's "
            "machines. Pass a scikit-learn model or a pipeline through from_sklearn first."
        )
    return FittedModel(model)


def exportable(model: Any, target: str) -> tuple[FittedModel, Encoding | None]:
    """The model and what scales its features, if the format ``target`` can hold them."""
    fitted = one_of_ours(model, target)
    encoding = None if fitted.table is None else fitted.table._encoding
    for column in getattr(encoding, "columns", ()):
        if column.kind != "number":
            raise ValueError(
                f"{target} can hold only the scaling of numbers, and column {column.name!r} is "
                f"read as {column.kind}. Train on numbers alone, or export to ONNX."
            )
    if encoding is not None and encoding.scaling.ranks is not None:
        raise ValueError(
            f"{target} cannot hold ranks. Train with another `scale`, or export to ONNX."
        )
    return fitted, encoding


def boundary_for(model: Any, target: str) -> float:
    """The decision value at which a model turns to its second class.

    A format that has only a machine holds a threshold by taking this off the intercept.
    """
    inner = unwrapped(model)
    if inner.intervals is not None:
        warn(f"{target} cannot hold the intervals, so it has only the predictions. ONNX has both.")
    if getattr(inner.estimator, "_calibration", None) is not None and inner.rule is None:
        raise ValueError(
            f"{target} cannot hold a linear or low-rank machine's probabilities, by which this "
            "model decides. Train without them, or export to ONNX."
        )
    if (rule := inner.rule) is None:
        return 0.0
    if rule.threshold is None or rule.on_probability:
        raise ValueError(
            f"{target} cannot hold this model's decision rule, which goes by probabilities. Export "
            "to ONNX, or train without `cost` and `threshold`."
        )
    boundary = rule.threshold if rule.positive else -rule.threshold
    note(f"{target} has the threshold in its intercept, which moves scores by {-boundary:+.6g}.")
    return boundary


def with_scaling(
    estimator: Any,
    scaling: Scaling,
    names: Any = None,
    width: int | None = None,
    used: Indices | None = None,
    first_index: int = 1,
    target: Scaling | None = None,
) -> TableModel:
    """A fitted ``TableModel``. With ``names`` it takes a table, and else see ``MatrixEncoding``."""
    model = TableModel(clone(estimator), scale=scaling.method)
    model.estimator_, model.target_name_, model._target_scaling = estimator, None, target
    if names is not None:
        columns: Any = list(map(Number, names, scaling.centres.tolist()))
        model._encoding = TableEncoding(list(names), columns, {}, scaling, False)
        return model
    suits_sparse = not hasattr(estimator, "_machine") or sparse.issparse(estimator._machine.support)
    is_sparse = suits_sparse and not scaling.centres.any()
    width = width or len(scaling.scales)
    model._encoding = MatrixEncoding(width, used, scaling, is_sparse, first_index)
    return model


def with_ranges(estimator: Any, ranges: Ranges, width: int, first_index: int) -> TableModel:
    """For an estimator that takes the features which ``svm-scale`` writes under ``ranges``."""
    if ranges.target is not None and not is_regressor(estimator):
        raise ValueError("The range file scales the labels, which only a regression can undo.")
    target = (
        None if ranges.target is None else Scaling("range", *ranges.target.centres_and_scales())
    )
    scaling = Scaling("range", *ranges.features.centres_and_scales())
    used = ranges.indices - first_index if len(ranges.indices) < width else None
    return with_scaling(estimator, scaling, None, width, used, first_index, target)


def with_first_index(estimator: Any, first_index: int) -> TableModel:
    """Records what LIBSVM text calls the first column, which a test file may not show."""
    width = estimator.n_features_in_
    scaling = Scaling("none", np.zeros(width), np.ones(width))
    return with_scaling(estimator, scaling, first_index=first_index)
