"""A table of predictions."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from widemargin.fitted.unwrapping import singles_of
from widemargin.io.data.writers import write_parts
from widemargin.sequences.residues import ResidueLabeler
from widemargin.tables.labels import positive_class
from widemargin.workflow.backend import on_cluster
from widemargin.workflow.dataset import Data, Dataset, naming
from widemargin.workflow.model_input import ModelInput
from widemargin.workflow.options import PredictOptions
from widemargin.workflow.parts import in_parts
from widemargin.workflow.prediction_columns import prediction_columns


def write_predictions(
    model: Any, data: Data, options: PredictOptions, output: Path | None, shows_progress: bool
) -> int:
    """A row for each of ``data``: FASTA's name, the columns to ``keep``, and the results."""
    positive = chosen_class(model, options.positive)
    if not hasattr(model, "decision_function"):
        options.warn_if_given(["scores"], "the model has no decision values")
    reader = ModelInput(model, options, options.target, options.keep or ())

    def table_of(rows: Dataset) -> pd.DataFrame:
        scores = options.scores or rows.names is not None
        if not scores:
            options.warn_if_given(["positive"], "it only sets the sign of `scores`")
        compute = partial(prediction_columns, model, scores=scores, positive=positive)
        with naming(rows.source, rows):
            if client is None:
                results = compute(rows.X)
            else:
                from widemargin.cluster.jobs import spread_rows

                results = spread_rows(client, compute, rows.X)
        kept = ({} if rows.names is None else {"name": rows.names}) | dict(rows.written.items())
        kept = {f"input {n}" if n in results else n: cells.array for n, cells in kept.items()}
        return pd.DataFrame(kept | results, copy=False)[: len(rows) - rows.n_examples]

    with on_cluster(options) as client:
        return in_parts(
            reader, data, lambda parts: write_parts(map(table_of, parts), output), shows_progress
        )


def chosen_class(model: Any, wanted: Any) -> Any:
    """The positive class that the user names now, or else named in training. None if neither."""
    if wanted is None:
        return getattr(model, "_positive", None)
    if singles_of(model):
        raise ValueError("`positive` goes with one target, and the model has several.")
    if isinstance(model, ResidueLabeler):
        raise ValueError("`positive` does not apply to a label for each residue.")
    return positive_class(wanted, getattr(model, "classes_", ()))
