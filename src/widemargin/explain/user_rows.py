"""The rows that a user gave: what they hold, and whether the model has seen them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.fitted.feature_groups import short
from widemargin.fitted.model import FittedModel
from widemargin.runtime.arrays import Matrix
from widemargin.runtime.compat import safe_indexing
from widemargin.tables.encoding import TableEncoding


def row_names(X: Any, count: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(count)


def contents(model: FittedModel, X: Any, chosen: Any) -> list[str]:
    """Some rows as text: from their own cells if they can be, as encoding loses a text's order."""
    if not len(chosen):
        return []
    part = safe_indexing(X, chosen)
    if isinstance(part, pd.DataFrame):
        encoding = model.feature_groups(False).encoding
        if isinstance(encoding, TableEncoding) and model.steps is None:
            part = encoding.select(part)
        names = [f"{name}=" * (part.shape[1] > 1) for name in part]
        return [
            ", ".join(name + _cell(cell) for name, cell in zip(names, row, strict=True))
            for row in part.itertuples(index=False)
        ]
    if not sparse.issparse(part) and all(isinstance(sample, str) for sample in part):
        return list(part)
    rows = model.encode(part)
    groups = model.feature_groups(sparse.issparse(rows))
    return [groups.describe(rows[[i]]) for i in range(len(chosen))]


def _cell(cell: Any) -> str:
    if pd.isna(cell) is True:
        return "missing"
    return short(cell) if isinstance(cell, float) else str(cell)


def are_training(model: FittedModel, rows: Matrix) -> bool | None:
    """True if the support vectors stand in their own places in ``rows``.

    False if few of them are there at all. None if the model keeps none, or if about as many are
    there as a shuffled training set or a part of one would hold.
    """
    if model.support is None or model.machine is None:
        return None
    given, support = _fingerprints(rows), _fingerprints(model.support)
    index = model.machine.index
    if index.max() < len(given) and (given[index] == support).mean() > 0.99:
        return True
    trained = getattr(model.estimator, "shape_fit_", [index.max() + 1])[0]
    return None if np.isin(support, given).mean() > 0.5 * min(1, len(given) / trained) else False


def _fingerprints(rows: Matrix) -> Any:
    if rows.dtype.kind not in "biuf":
        return np.array([hash(repr(row)) for row in rows.tolist()])
    flat = rows if sparse.issparse(rows) else rows.reshape(len(rows), -1)
    sums = flat @ np.random.default_rng(0).uniform(1, 2, flat.shape[1])
    return sums.view(np.int64) >> 16  # The last bits depend on how the sum was taken.
