"""Predictions as ``svm-predict`` makes and writes them."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.io.data.libsvm_text import Records
from widemargin.io.foreign.libsvm import as_estimator, kernel_columns
from widemargin.io.foreign.libsvm_probability import one_class_probability
from widemargin.io.foreign.pairwise import REGRESSORS, Pairwise, in_faster_form
from widemargin.io.foreign.text import formatted
from widemargin.io.streams import write_lines
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.tables.encoding import on_columns

_VALUES_AT_ONCE = 2**24


def predictions_of(model: Pairwise, path: Path, records: Records, probability: bool) -> Floats:
    """For each record its prediction, and then any probabilities in the order of the labels."""
    if len(model.labels) == 1:
        return np.full((len(records.labels), 1), float(model.labels[0]))
    estimator, X = _on_shared_columns(model, path, records)

    def predict(rows: Matrix) -> Floats:
        if not probability:
            return estimator.predict(rows)[:, None].astype(np.float64)
        if model.machine == "one_class":
            scores = estimator.decision_function(rows)
            normal = one_class_probability(scores, model.spread)
            return np.column_stack([np.where(scores > 0, 1, -1), normal, 1 - normal])
        probabilities = estimator.predict_proba(rows)[:, estimator._source.order]
        return np.column_stack([model.labels[probabilities.argmax(axis=1)], probabilities])

    step = max(1, _VALUES_AT_ONCE // len(model.rho))
    return np.vstack([predict(X[start : start + step]) for start in range(0, X.shape[0], step)])


def write_predictions(model: Pairwise, table: Floats, path: Path, probability: bool) -> None:
    title = f"labels {formatted(*model.labels)}" if len(model.labels) else "label normal outlier"
    form = ("%.17g" if model.machine in REGRESSORS else "%.15g") + " %g" * (table.shape[1] - 1)
    lines = (form % tuple(row) + "\n" for row in table)
    write_lines(path, chain([f"{title}\n"] if probability else [], lines))


def _on_shared_columns(model: Pairwise, path: Path, records: Records) -> tuple[Any, Matrix]:
    """A feature that only the test rows have still counts in their distances, as in LIBSVM."""
    if model.kernel is None:
        X = kernel_columns(path, records, np.append(model.index + 1, 1))  # Never no columns.
        return as_estimator(replace(model, index=np.arange(len(model.index))), None, X.shape[1]), X
    columns = np.union1d(model.support.indices, records.matrix.indices)
    X = in_faster_form(on_columns(records.matrix, columns))
    return as_estimator(model, on_columns(model.support, columns), X.shape[1]), X
