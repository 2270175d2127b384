"""scikit-learn's ``X`` and ``y`` as one table, for ``train`` and ``evaluate``."""

import os
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.runtime.compat import num_samples
from widemargin.tables.encoding import as_frame
from widemargin.workflow.model_input import ModelInput


def with_target_column(data: Any, target: Any, model: Any = None) -> tuple[Any, Any]:
    """The table, and its target's name or names. If ``target`` names columns, both as they are.

    Columns that have no names get those of a fitted ``model``.
    """
    if not _holds_targets(target, data):
        return data, target
    if isinstance(data, str | os.PathLike):
        raise TypeError("With a file, `target` names its column. Or give the rows as an array.")
    if sparse.issparse(data):
        raise TypeError("A sparse matrix is no table. Give it to SVC, LinearSVC or SVMSearchCV.")
    reader = None if model is None else ModelInput(model)
    X, y = _features(data, reader), _targets(target, reader.several if reader else [])
    if len(y) != len(X):
        raise ValueError(f"`target` has {len(y):,} values, and the data has {len(X):,} rows.")
    if reader and reader.is_positional and reader.target and set(X) == set(reader.names):
        y = y.set_axis([reader.target], axis=1) if y.shape[1] == 1 else y
    y, names = y.set_axis(X.index), list(y)
    for name, values in y.items():
        if name in X and not X[name].astype(object).equals(values.astype(object)):
            raise ValueError(f"The data has a column {name!r} that is not the target. Rename it.")
    table = pd.concat([X.drop(columns=names, errors="ignore"), y], axis=1)
    return table, names if len(names) > 1 else names[0]


def _holds_targets(target: Any, data: Any) -> bool:
    """A list or an array may also hold the names or positions of columns."""
    if not isinstance(target, list | tuple | pd.Index | np.ndarray):
        return hasattr(target, "to_numpy") or hasattr(target, "to_delayed")
    if isinstance(target, np.ndarray) and target.ndim != 1:
        return target.ndim > 1
    names = set(map(str, target))
    if len(target) > 2 * len(names):  # Labels such as 1, 2, 1, 1, 2 would pass for positions.
        return True
    if isinstance(data, str | os.PathLike) or names <= set(map(str, getattr(data, "columns", ()))):
        return False
    if isinstance(target, np.ndarray):
        return True
    return not hasattr(data, "to_delayed") and len(target) == num_samples(data)


def _features(data: Any, reader: ModelInput | None) -> pd.DataFrame:
    if reader is None:
        return as_frame(data)
    lone = None if reader.table is None else reader.table.lone_strings()
    return as_frame(data, reader.names or None, lone)


def _targets(target: Any, usual_names: list[str]) -> pd.DataFrame:
    if hasattr(target, "to_pandas"):
        target = target.to_pandas()
    if hasattr(target, "to_delayed"):  # Dask's.
        target = target.compute()
    y = pd.DataFrame(target)
    if not (isinstance(y.columns, pd.RangeIndex) or list(y) == [""]):
        names = list(map(str, y))
    elif y.shape[1] == len(usual_names):
        names = usual_names
    else:
        names = [f"target_{n + 1}" for n in range(y.shape[1])] if y.shape[1] > 1 else ["target"]
    return y.set_axis(names, axis=1)
