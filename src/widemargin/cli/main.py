"""The entry point: the list of commands, and how failures reach the user."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Annotated

import typer

from widemargin.cli import libsvm, lsgkm
from widemargin.cli.commands import sequences
from widemargin.cli.commands.convert import convert
from widemargin.cli.commands.demo import demo
from widemargin.cli.commands.evaluate import evaluate
from widemargin.cli.commands.explain import explain
from widemargin.cli.commands.info import info
from widemargin.cli.commands.predict import predict
from widemargin.cli.commands.report import report
from widemargin.cli.commands.train import train
from widemargin.cli.console import LastingStream, note, say, show
from widemargin.cli.options import Command, with_flags
from widemargin.runtime.version import VERSION
from widemargin.workflow.log import listening

_OBJECTS_A_COLLECTION = 20_000

app = typer.Typer(
    name="widemargin",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (train, predict, evaluate, explain, report):
    app.command(cls=Command)(with_flags(_command))
app.command(cls=Command)(info)
app.command(cls=Command)(sequences.scan)
for _registered in sequences.group.registered_commands:
    _registered.cls = Command
app.add_typer(sequences.group, name="sequences")
app.command(cls=Command)(with_flags(convert))
app.command(cls=Command)(demo)
for _program in (libsvm.svm_train, libsvm.svm_predict, libsvm.svm_scale):
    app.command(context_settings=libsvm.SETTINGS, rich_help_panel="LIBSVM's commands")(_program)
for _program in (lsgkm.gkmtrain, lsgkm.gkmpredict, lsgkm.gkmexplain):
    app.command(context_settings=libsvm.SETTINGS, rich_help_panel="LS-GKM's commands")(_program)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"widemargin {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Train and use support vector machines on tables, text and sequences."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    return run(lambda: app(arguments, prog_name="widemargin"))


def run(command: Callable[[], object]) -> int:
    """Call ``command``. Bad input becomes one message and a non-zero status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                # Windows would use its locale's encoding, and double the CR of a CRLF in a cell.
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")  # A label must not end a finished fit.
    # Collecting among the libraries' objects, as they load and at exit, is a fifth of a start.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    try:
        with redirect_stderr(LastingStream(sys.stderr)), listening(show, shows_warnings=False):
            command()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        if os.environ.get("WIDEMARGIN_TRACEBACK"):
            raise
        note(_describe(error), "Error")
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)
