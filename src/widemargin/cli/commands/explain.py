"""``widemargin explain``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, note, say, say_table
from widemargin.cli.options import DataPath, ModelPath
from widemargin.io.data.output import check_table_output, write_table
from widemargin.workflow.options import InputOptions

_FEWEST_COMPARED = 20  # A smaller file says too little about what is usual.
_WIDEST_CELL = 50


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
    from widemargin.explain.overall import has_words
    from widemargin.fitted.model import FittedModel
    from widemargin.io.model_file import load
    from widemargin.workflow.dataset import naming
    from widemargin.workflow.model_input import read_to_explain

    if bool(row) + words + mislabeled > 1:
        raise ValueError("Give only one of --row, --words and --mislabeled.")
    check_table_output(output, model, data, options.negatives)
    rows = read_to_explain(fitted := load(model), data, options)
    opened = FittedModel(fitted)
    if label is not None:
        opened.class_index(label)
    with naming(data, rows), announcing_compilation():
        if mislabeled:
            table = _mislabeled(fitted, rows, options, folds, top)
        elif words:
            table = _words(opened, label, top)
        elif row or len(rows) == 1:
            table = _rows(opened, rows, row or [1], label, top)
        elif (
            has_words(opened)
            and len(getattr(opened.feature_groups(True).encoding, "columns", ())) < 2
        ):
            table = _words(opened, label, top)
        else:
            table = _importance(opened, rows, label, top)
    if output is not None:
        write_table(table, output)
        say(f"Wrote {len(table):,} rows to {output}.")


def _importance(model: Any, data: Any, label: str | None, top: int) -> Any:
    from widemargin.explain.overall import affordable_rows, column_importance, has_words
    from widemargin.fitted.feature_groups import short

    rows = model.encode(data.X)
    count = affordable_rows(model, rows)
    sizes = column_importance(model, rows, label, count)
    say(f"How much each column moves the score, on average over {count:,} rows:")
    longest = sizes.max() or 1
    say_table((n, short(size), "#" * round(30 * size / longest)) for n, size in sizes[:top].items())
    if len(sizes) > top:
        say(f"  and {len(sizes) - top:,} more")
    if has_words(model):
        note("--words lists the words that weigh most.")
    return sizes.reset_index()


def _words(model: Any, label: str | None, top: int) -> Any:
    from widemargin.explain.overall import top_words
    from widemargin.fitted.feature_groups import signed

    table = top_words(model.wrapped, top=top)
    if label is not None:
        table = table[table["towards"] == model.classes[model.class_index(label)]]
    for towards, own in table.groupby("towards", sort=False):
        say(f"Towards {towards}:")
        say_table(zip(map(signed, own["weight"]), own["word"], strict=True))
    return table


def _rows(model: Any, data: Any, numbers: list[int], label: str | None, top: int) -> Any:
    import pandas as pd

    from widemargin.explain.rows import explanations

    if max(numbers) > len(data):
        raise ValueError(f"there is no row {max(numbers):,}. Rows run from 1 to {len(data):,}.")
    rows = model.encode(data.X)
    parts: list[pd.DataFrame] = []
    background = rows if len(data) >= _FEWEST_COMPARED else None
    found = explanations(model, rows[[n - 1 for n in numbers]], label, background)
    for number, explanation in zip(numbers, found, strict=True):
        say("\n" * bool(parts) + f"Row {number:,}: {_verdict(model, explanation)}")
        if model.has_columns:
            _say_steps(explanation, top, model, background is not None)
        if model.machine is not None:
            _say_support(model, explanation, min(top, 5))
        shares = pd.concat(
            [pd.Series({"(baseline)": explanation.baseline}), explanation.contributions]
        )
        parts.append(pd.DataFrame({"row": number, "column": shares.index, "contribution": shares}))
    if model.takes_sequences:
        note("widemargin sequences importance divides a score among the letters.")
    return pd.concat(parts)


def _verdict(model: Any, explanation: Any) -> str:
    from widemargin.fitted.feature_groups import short

    if model.is_regression:
        return f"predicted {short(explanation.score)}."
    score = f"with a score of {short(explanation.score)}"
    if not model.has_labels:
        return f"{'usual' if explanation.prediction > 0 else 'an outlier'}, {score}."
    return f"predicted {explanation.prediction}, {score} for {explanation.label}."


def _say_steps(explanation: Any, top: int, model: Any, is_by_file: bool) -> None:
    from widemargin.fitted.feature_groups import signed

    against = "the support vectors" if model.support is not None else "a row of zeros, as encoded"
    against = "the file's rows" if is_by_file else against
    if not explanation._game.groups.columns:
        against = "an empty row"
    say(f"What each part adds, compared with {against}:")
    steps = [(signed(size), _clipped(name)) for name, size in explanation._steps(top).items()]
    first, last = (signed(explanation.baseline), "baseline"), (signed(explanation.score), "score")
    say_table([first, *steps, last])


def _say_support(model: Any, explanation: Any, top: int) -> None:
    from widemargin.fitted.feature_groups import short, signed

    table = explanation.support_vectors(top)
    table = table.set_axis(table.index + 1).reset_index()
    formats = {"weight": signed, "similarity": short, "contribution": signed, "sample": _clipped}
    cells = [table[name].map(formats.get(name, str)) for name in table]
    what = "support vectors" if hasattr(model.estimator, "support_") else "landmarks"
    say(f"The {what} that weigh most:")
    say_table([table.columns, *zip(*cells, strict=True)])


def _mislabeled(model: Any, data: Any, options: InputOptions, folds: int, top: int) -> Any:
    from widemargin import explain
    from widemargin.explain.user_rows import are_training, contents, row_names
    from widemargin.fitted.feature_groups import short
    from widemargin.fitted.model import FittedModel
    from widemargin.workflow.model_input import ModelInput

    opened, whole = FittedModel(model), data
    if data.y is None and opened.has_labels:
        raise ValueError("--mislabeled needs the column of labels. Name it with --target.")
    if folds == 1:
        raise ValueError("--folds must be 2 or more, or 0 to judge by the model itself.")
    data = ModelInput(model).with_answers(data, options.loose_labels)
    table = explain.mislabeled(model, data.X, data.y, cv=folds or None)
    chosen = row_names(data.X, len(data)).get_indexer(table.index)
    places = data.y.index[chosen]
    table = table.set_axis(places.rename(places.name or "place")).reset_index()
    table.insert(0, "row", whole.y.index.get_indexer(places) + 1)
    table = table.rename(columns={"margin": "error"} if opened.is_regression else {})
    judge = f"copies of the model trained without them ({folds} folds)" if folds else "the model"
    say(f"{len(table):,} of {len(data):,} rows look mislabelled, judged by {judge}.")
    if len(table):
        shown = table[:top].map(lambda cell: short(cell) if isinstance(cell, float) else cell)
        shown["content"] = [_clipped(text) for text in contents(opened, data.X, chosen[:top])]
        say_table([shown.columns, *shown.itertuples(index=False)])
    if folds and are_training(opened, opened.encode(data.X)) is False:
        note("These are not the training rows. --folds 0 judges them by the model itself.")
    return table


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."
