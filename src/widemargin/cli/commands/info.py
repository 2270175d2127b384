"""``widemargin info``."""

from widemargin.cli.console import say, say_json
from widemargin.cli.options import AsJson, ModelPath


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Show what a model takes and gives, and its settings, scores and certificate."""
    from widemargin.io.model_file import read_model_file
    from widemargin.workflow import information

    if as_json:
        say_json(information.facts_of(read_model_file(model)))
    else:
        say(information.as_text(read_model_file(model)))
