"""``widemargin report``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options.groups import DataPath, Labelling, ModelPath, Reading
from widemargin.cli.output import check_format, check_output


def report(
    model: ModelPath,
    data: DataPath,
    labelling: Labelling,
    reading: Reading,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The page to write. By default MODEL's name, as .html."
        ),
    ] = None,
) -> None:
    """Write one HTML page about a model and how it does on a file."""
    from widemargin.cli.dataset import naming
    from widemargin.report import write_html

    output = output or model.with_suffix(".html")
    check_output(output, model, data, *filter(None, [reading.negatives]))
    check_format(output, "The report is a web page", ".html", ".htm")
    fitted, rows = read_both(model, data, reading, labelling)
    with naming(data, rows), announcing_compilation():
        rows = with_answers(fitted, rows, labelling)
        files = " and ".join(path.name for path in (data, reading.negatives) if path)
        write_html(fitted, output, rows.X, rows.y, title=f"{model.name} on {files}")
    say(f"Wrote the report to {output}.")


def read_both(model: Path, data: Path, reading: Reading, labelling: Labelling) -> tuple[Any, Any]:
    """A model that can be looked into, and the rows for it."""
    import pandas as pd

    from widemargin.cli.dataset import read_for
    from widemargin.fitted.model import FittedModel
    from widemargin.io.model_file import load

    fitted = load(model)
    FittedModel(fitted)
    rows = read_for(fitted, data, reading, labelling.target)
    if rows.names is not None:  # Their own index holds paths, which a shared page should not.
        names = pd.Index([f"{n}: {name}" for n, name in enumerate(rows.names, 1)], name="record")
        rows.X, rows.y = rows.X.set_axis(names), None if rows.y is None else rows.y.set_axis(names)
    return fitted, rows


def with_answers(model: Any, rows: Any, labelling: Labelling) -> Any:
    """The rows that have a target, in the model's spelling. All of them if it takes none."""
    import pandas as pd
    from sklearn.base import is_classifier, is_regressor

    from widemargin.tables.labels import model_labels
    from widemargin.tables.numerals import numbers_in

    if rows.y is None or not (is_classifier(model) or is_regressor(model)):
        return rows
    rows = rows.labelled()
    if is_classifier(model):
        rows.y = model_labels(rows.y, model.classes_, labelling.loose_labels)
    else:
        numbers = numbers_in(getattr(model, "_target_unit", None), rows.y)
        rows.y = pd.Series(numbers, rows.y.index, name=rows.y.name)
    return rows
