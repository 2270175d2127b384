"""Prediction over Dask arrays and data frames, one partition at a time."""

from typing import Any, Literal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from widemargin.cluster.partitions import with_whole_rows
from widemargin.fitted.unwrapping import singles_of, unwrapped
from widemargin.runtime.threads import using_threads
from widemargin.sequences.residues import ResidueLabeler

Collection = da.Array | dd.DataFrame | dd.Series

_NAMES = {"predict": "prediction", "decision_function": "score", "predict_proba": "probability"}


def predict(
    model: BaseEstimator,
    X: Collection,
    method: Literal["predict", "decision_function", "predict_proba"] = "predict",
) -> Collection:
    """Apply a fitted model to each partition of ``X``. Nothing is computed until it is asked for.

    It runs on whichever scheduler computes the result, so it needs no cluster.

    Parameters
    ----------
    model : estimator
        A fitted estimator, search or ``TableModel``.
    X : Dask array, data frame or series
        The samples.
    method : {"predict", "decision_function", "predict_proba"}, default="predict"
        Which of the model's methods to apply.

    Returns
    -------
    Dask array, series or data frame
        An array for an array. Otherwise a series with ``X``'s index. Where the method gives
        several values for a row, it is a data frame with columns such as ``probability_spam``,
        or for several targets ``prediction_price``.

    Raises
    ------
    TypeError
        If ``X`` is not a Dask collection, or the method gives a table for each of several targets.
    ValueError
        If ``method`` is none of the three.
    """
    if method not in _NAMES:
        raise ValueError(f"method must be one of {', '.join(_NAMES)}, not {method!r}.")
    if not isinstance(X, Collection):
        raise TypeError(
            f"X must be a Dask array, data frame or series, not {type(X).__name__}. For data in "
            f"memory, call the model's own {method}."
        )
    empty, labels = _no_rows(model, method)
    shared = dask.delayed(model, pure=False, traverse=False)  # It then travels once to a worker.
    if not isinstance(X, da.Array):
        names = [f"{_NAMES[method]}_{label}" for label in labels] or [_NAMES[method]]
        meta = _labelled(empty, make_meta(X).index, names)
        return X.map_partitions(_on_table, shared, method, empty, names, meta=meta)
    X = with_whole_rows(X)
    return da.blockwise(
        *(_on_block, "ik"[: empty.ndim], X, "ijlmn"[: X.ndim], shared, None),
        new_axes={"k": len(labels)} if labels else None,
        concatenate=True,
        meta=empty,
        method=method,
        empty=empty,
    )


def _no_rows(model: Any, method: str) -> tuple[Any, list[Any]]:
    """What ``method`` would give for no rows, and a label for each of its columns."""
    check_is_fitted(model)
    getattr(model, method)  # Its own error says why a method is missing.
    if singles := singles_of(model):
        columns, labels_of_each = zip(*(_no_rows(s, method) for s in singles.values()), strict=True)
        if any(labels_of_each):
            raise TypeError(f"{method} gives a table for each target. Use Dask's map_partitions.")
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        dtype = object if is_mixed else np.result_type(*columns)
        return np.empty((0, len(singles)), dtype), list(singles)
    machine = unwrapped(model, through_pipelines=True).estimator
    if isinstance(machine, ResidueLabeler):
        return np.empty(0, object), []
    if not is_classifier(machine):
        is_flag = method == "predict" and is_outlier_detector(machine)
        return np.empty(0, np.int64 if is_flag else np.float64), []
    labels = list(machine.classes_)
    if method == "predict":
        return machine.classes_[:0], []
    if method == "decision_function" and len(labels) == 2:
        return np.empty(0), []
    by_pair = getattr(machine, "decision_function_shape", "") == "ovo" and machine._code is None
    if method == "decision_function" and by_pair:
        labels = list(range(1, machine._n_problems() + 1))
    return np.empty((0, len(labels))), labels


def _on_block(block: Any, model: Any, method: str, empty: Any) -> Any:
    with using_threads(1):  # Dask runs a task on each core.
        return getattr(model, method)(block) if block.shape[0] else empty


def _on_table(table: Any, model: Any, method: str, empty: Any, names: list[str]) -> Any:
    return _labelled(_on_block(table, model, method, empty), table.index, names)


def _labelled(values: Any, index: Any, names: list[str]) -> Any:
    if values.ndim == 1:
        return pd.Series(values, index, name=names[0])
    return pd.DataFrame(values, index, names)
