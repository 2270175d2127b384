"""``widemargin predict``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options.backend import on_cluster
from widemargin.cli.options.groups import ClusterOptions, DataPath, ModelPath, Positive, Reading
from widemargin.cli.output import check_table_output, write_table


def predict(
    model: ModelPath,
    data: DataPath,
    reading: Reading,
    cluster: ClusterOptions,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where to write. By default standard output."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy a column, such as an identifier. Repeatable."),
    ] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add the decision values.")] = False,
    target: Annotated[
        str | None,
        typer.Option(
            "--target", "-t", metavar="COLUMN", help="A column of labels, which is not a feature."
        ),
    ] = None,
    positive: Positive = None,
) -> None:
    """Predict each row of a file, and write the results as CSV."""
    import pandas as pd

    from widemargin.cli.commands.residues import ResidueLabeler, read_chains
    from widemargin.cli.dataset import naming, read_for
    from widemargin.io.model_file import load
    from widemargin.tables.labels import positive_class

    check_table_output(output, model, data, *filter(None, [reading.negatives]))
    fitted = load(model)
    chosen = getattr(fitted, "_positive", None)
    if positive is not None:
        chosen = positive_class(positive, getattr(fitted, "classes_", ()))
    if isinstance(fitted, ResidueLabeler):
        rows, chains = read_chains(fitted, data, reading, target, keep or ())
    else:
        rows, chains = read_for(fitted, data, reading, target, keep or ()), None
    with on_cluster(cluster) as client, naming(data, rows), announcing_compilation():
        kept = {} if rows.names is None else {"name": rows.names.to_numpy()}
        kept |= {name: cells.array for name, cells in rows.written.items()}
        X = rows.X if chains is None else rows.X[chains]
        scores = scores or rows.names is not None
        compute = partial(prediction_columns, fitted, scores=scores, positive=chosen)
        if client is None:
            results = compute(X)
        else:
            from widemargin.cluster.jobs import spread_rows

            results = spread_rows(client, compute, X)
    kept = {f"input {name}" if name in results else name: cells for name, cells in kept.items()}
    write_table(pd.DataFrame(kept | results), output)
    if output is not None:
        say(f"Wrote {len(rows):,} predictions to {output}.")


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
