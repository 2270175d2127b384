"""A table of predictions."""

from functools import partial
from typing import Any

import pandas as pd

from widemargin.tables.labels import positive_class
from widemargin.workflow.backend import on_cluster
from widemargin.workflow.dataset import Data, naming
from widemargin.workflow.model_input import ModelInput
from widemargin.workflow.options import PredictOptions


def predict(model: Any, data: Data, options: PredictOptions) -> pd.DataFrame:
    """A row for each of ``data``: FASTA's name, the columns to ``keep``, and the results."""
    positive = chosen_class(model, options.positive)
    rows = ModelInput(model).read(data, options, options.target, options.keep or ())
    scores = options.scores or rows.names is not None
    compute = partial(prediction_columns, model, scores=scores, positive=positive)
    with on_cluster(options) as client, naming(rows.source, rows):
        if client is None:
            results = compute(rows.X)
        else:
            from widemargin.cluster.jobs import spread_rows

            results = spread_rows(client, compute, rows.X)
    kept = ({} if rows.names is None else {"name": rows.names}) | dict(rows.written.items())
    kept = {f"input {n}" if n in results else n: cells.array for n, cells in kept.items()}
    return pd.DataFrame(kept | results)


def chosen_class(model: Any, wanted: Any) -> Any:
    """The positive class that the user names now, or else named in training. None if neither."""
    if wanted is None:
        return getattr(model, "_positive", None)
    return positive_class(wanted, getattr(model, "classes_", ()))


def prediction_columns(model: Any, X: Any, scores: bool, positive: Any = None) -> dict[str, Any]:
    """Of two classes, a score above 0 stands for ``positive``, or else for the second."""
    columns = {"prediction": model.predict(X)}
    if hasattr(model, "predict_proba"):
        names = (f"probability_{label}" for label in model.classes_)
        columns |= dict(zip(names, model.predict_proba(X).T, strict=True))
    if scores and hasattr(model, "decision_function"):
        values = model.decision_function(X)
        if values.ndim == 1:
            is_reversed = positive is not None and positive == model.classes_[0]
            return columns | {"score": -values if is_reversed else values}
        by_class = values.shape[1] == len(model.classes_)
        labels = model.classes_ if by_class else range(1, values.shape[1] + 1)
        columns |= {f"score_{label}": v for label, v in zip(labels, values.T, strict=True)}
    return columns
