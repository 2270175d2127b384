"""What a target column asks for."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.kernels import Normalized, Spectrum
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import serial_blas
from widemargin.tables.cells import counted
from widemargin.tables.kinds import infer_kind

Task = Literal["classification", "regression", "outliers"]

_FEW_CLASSES = 10
_SAMPLE = 1000  # Rows that show whether the order of the targets matters.
_RENUMBERINGS = 30


def infer_task(y: Any, encoded: Callable[[], Matrix] | None = None) -> tuple[Task, str]:
    """The task that a target suggests, and why. The ``encoded`` rows settle a doubtful case."""
    if y is None:
        return "outliers", "there is no target"
    cells = (y if isinstance(y, pd.Series) else pd.Series(np.asarray(y).ravel())).infer_objects()
    target = cells.dropna().infer_objects()
    counts = counted(target)
    if target.dtype.kind not in "iuf":
        if len(counts) > _FEW_CLASSES and infer_kind(target.rename("")).name == "number":
            return "regression", f"the target has {len(counts):,} different numbers"
        return "classification", "the target holds labels"
    if len(counts) <= 2:
        return "classification", "the target has two values"
    counts, aside = _without_odd_value(counts)
    values = counts.index.to_numpy(np.float64)
    if len(counts) > 2 and (values != np.round(values)).any():
        return "regression", "the target holds fractions"
    if len(counts) <= min(_FEW_CLASSES, len(target) / 2):
        return "classification", f"the target has only {len(counts)} whole numbers{aside}"
    # A count or an age thins out towards its ends. Codes for many classes do not.
    is_numbering = values.min() in (0, 1) and np.ptp(values) + 1 == len(values)
    if not (is_numbering and counts.quantile(0.25) >= max(5, counts.max() / 10)):
        return "regression", f"the target has {len(counts):,} different numbers"
    known = np.flatnonzero(cells.isin(counts.index))
    if encoded is not None and _order_matters(encoded(), cells.to_numpy(), known):
        return "regression", f"the features follow the order of its {len(counts):,} whole numbers"
    return "classification", f"the target numbers {len(counts):,} classes of similar size{aside}"


def _without_odd_value(counts: pd.Series) -> tuple[pd.Series, str]:
    """One row's value that is far from all others, or the only fraction, decides nothing."""
    odd, others = counts.index[-1], counts.iloc[:-1]
    values = others.index.to_numpy(np.float64)
    is_lone = counts.iloc[-1] == 1 and others.min() >= 10 and (values % 1 == 0).all()
    if is_lone and (odd % 1 or np.abs(values - odd).min() > 1):
        return others, f", but for one row's {odd:g}"
    return counts, ""


def _order_matters(rows: Matrix, y: Any, known: Indices) -> bool:
    """Whether the targets are far easier to predict as they are than numbered in another order."""
    rng = np.random.default_rng(0)
    sample = rng.choice(known, min(len(known), _SAMPLE), replace=False)
    values, codes = np.unique(y[sample], return_inverse=True)
    orders = [np.arange(len(values)), *(rng.permutation(len(values)) for _ in range(_RENUMBERINGS))]
    with serial_blas:  # On so small a matrix its threads gain nothing.
        own, *others = _leave_one_out_r2(_gram(rows[sample]), np.array(orders).T[codes])
    return bool(own - np.mean(others) > max(0.1, 4 * np.std(others), 0.4 * own))


def _gram(rows: Matrix) -> Floats:
    """A wide Gaussian kernel, which finds linear trends as well as curved ones."""
    if rows.dtype == object:
        columns = rows.reshape(len(rows), -1).T
        dots = sum(
            Normalized(Spectrum(3))(c) if isinstance(c[0], str) else np.outer(c, c).astype(float)
            for c in columns
        )
    else:
        dots = (rows @ rows.T).toarray() if sparse.issparse(rows) else rows @ rows.T
    distances = np.add.outer(np.diag(dots), np.diag(dots)) - 2 * dots
    return np.exp(-distances / (2 * distances.mean() or 1))


def _leave_one_out_r2(gram: Floats, targets: Floats) -> Floats:
    """Of kernel ridge regression for each column of ``targets``, at its best ridge."""
    targets = targets - targets.mean(axis=0)
    eigenvalues, vectors = np.linalg.eigh(gram)
    errors = []
    for ridge in 10.0 ** np.arange(-4, 2):
        scaled = vectors / (eigenvalues + ridge)
        residuals = scaled @ (vectors.T @ targets) / (scaled * vectors).sum(axis=1, keepdims=True)
        errors.append(np.mean(residuals**2, axis=0))
    return 1 - np.min(errors, axis=0) / targets.var(axis=0)
