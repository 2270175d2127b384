"""``widemargin train``."""

from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.console import announcing_compilation
from widemargin.cli.options import DataPath
from widemargin.workflow.options import TrainOptions


def train(
    data: DataPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to save the model.", show_default=False)
    ],
    options: TrainOptions,
) -> None:
    """Encode and scale a file's columns, tune and train a model, score it and save it."""
    from widemargin.workflow.training import run_training

    with announcing_compilation():
        run_training(data, options, output, shows_progress=True)
