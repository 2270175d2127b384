"""``widemargin explain``."""

from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options import DataPath, ModelPath
from widemargin.io.data.output import check_table_output, write_table
from widemargin.workflow.options import InputOptions


def explain(
    model: ModelPath,
    data: DataPath,
    options: InputOptions,
    row: Annotated[
        list[int] | None,
        typer.Option(min=1, metavar="N", help="Explain this row, counted from 1. Repeatable."),
    ] = None,
    words: Annotated[
        bool, typer.Option("--words", help="List the words or k-mers that weigh most.")
    ] = False,
    mislabeled: Annotated[
        bool, typer.Option("--mislabeled", help="List the rows whose labels look wrong.")
    ] = False,
    folds: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="For --mislabeled. Give 0 if DATA is not the training file."
        ),
    ] = 5,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class whose score is meant.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 10,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the whole result as CSV.")
    ] = None,
) -> None:
    """Show what a model relies on, why a row got its score, or which labels look wrong."""
    from widemargin.io.model_file import load
    from widemargin.workflow.dataset import naming
    from widemargin.workflow.explanation import FileExplainer
    from widemargin.workflow.model_input import read_to_explain

    if bool(row) + words + mislabeled > 1:
        raise ValueError("Give only one of --row, --words and --mislabeled.")
    check_table_output(output, model, data, options.negatives)
    rows = read_to_explain(fitted := load(model), data, options)
    explainer = FileExplainer(fitted, rows, label, top, say)
    with naming(data, rows), announcing_compilation():
        if mislabeled:
            table = explainer.mislabeled(folds, options.loose_labels)
        elif row:
            table = explainer.rows(row)
        else:
            table = explainer.words() if words else explainer.overview()
    if output is not None:
        write_table(table, output)
        say(f"Wrote {len(table):,} rows to {output}.")
