"""``widemargin report``."""

from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options import DataPath, ModelPath
from widemargin.io.data.output import check_format, check_output
from widemargin.workflow.options import ReportOptions


def report(
    model: ModelPath,
    data: DataPath,
    options: ReportOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The page to write. By default MODEL's name, as .html."
        ),
    ] = None,
) -> None:
    """Write one HTML page about a model and how it does on a file."""
    from widemargin.fitted.unwrapping import one_target
    from widemargin.io.model_file import load
    from widemargin.report import write_html
    from widemargin.workflow.dataset import naming
    from widemargin.workflow.model_input import read_to_report

    output = output or model.with_suffix(".html")
    check_output(output, model, data, options.negatives)
    check_format(output, "The report is a web page", ".html", ".htm")
    fitted = one_target(load(model), options.target)
    rows = read_to_report(fitted, data, options)
    with naming(data, rows), announcing_compilation():
        files = " and ".join(path.name for path in (data, options.negatives) if path)
        write_html(fitted, output, rows.X, rows.y, title=f"{model.name} on {files}")
    say(f"Wrote the report to {output}.")
