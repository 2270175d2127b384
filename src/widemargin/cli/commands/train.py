"""``widemargin train``."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.console import announcing_compilation, on_terminal, say_json
from widemargin.cli.options import AsJson, DataPath
from widemargin.workflow.log import listening
from widemargin.workflow.options import TrainOptions


def train(
    data: DataPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to save the model.", show_default=False)
    ],
    options: TrainOptions,
    as_json: AsJson = False,
) -> None:
    """Encode and scale a file's columns, tune and train a model, score it and save it."""
    from widemargin.workflow.training import run_training

    with announcing_compilation(), redirect_stdout(sys.stderr if as_json else sys.stdout):
        if not as_json:
            run_training(data, options, output, on_terminal())
            return
        notes: list[str] = []
        with listening(lambda text, _: notes.append(text), shows_warnings=True):
            model, held_out = run_training(data, options, output, on_terminal())
    from widemargin.workflow.information import facts_of_training

    say_json(facts_of_training(model, held_out, notes) | {"model": str(output)})
