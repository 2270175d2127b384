"""``widemargin predict``."""

from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options import DataPath, ModelPath
from widemargin.io.data.output import check_table_output, write_table
from widemargin.workflow.options import PredictOptions


def predict(
    model: ModelPath,
    data: DataPath,
    options: PredictOptions,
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
) -> None:
    """Predict each row of a file, and write the results as CSV."""
    from widemargin.io.model_file import load
    from widemargin.workflow import prediction

    check_table_output(output, model, data, options.negatives)
    with announcing_compilation():
        table = prediction.predict(load(model), data, options, target, keep or (), scores)
    write_table(table, output)
    if output is not None:
        say(f"Wrote {len(table):,} predictions to {output}.")
