"""The list of commands."""

from typing import Annotated, Any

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
from widemargin.cli.console import say
from widemargin.cli.options import Command, with_flags
from widemargin.runtime.version import VERSION

_OWN = train, predict, evaluate, explain, report, info, sequences.scan, convert, demo
_PROGRAMS = {
    "LIBSVM's commands": (libsvm.svm_train, libsvm.svm_predict, libsvm.svm_scale),
    "LS-GKM's commands": (lsgkm.gkmtrain, lsgkm.gkmpredict, lsgkm.gkmexplain),
}


def application(first_word: str = "") -> typer.Typer:
    """Every command, or only the one that ``first_word`` names, which then starts sooner."""
    app = typer.Typer(
        name="widemargin",
        help="Train and use support vector machines on tables, text and sequences.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    panels = {program: panel for panel, programs in _PROGRAMS.items() for program in programs}
    commands: list[Any] = [*_OWN, *panels]
    named = [each for each in commands if each.__name__.replace("_", "-") == first_word]
    if demo in named:  # It runs the others.
        named = []
    for command in named or commands:
        if command in panels:
            app.command(context_settings=libsvm.SETTINGS, rich_help_panel=panels[command])(command)
        else:
            app.command(cls=Command)(with_flags(command))
    if named:
        # To read even --help or --version, Typer imports Pydantic, which the programs do without.
        app.callback(add_help_option=False)(lambda: None)
        return app
    for registered in sequences.group.registered_commands:
        registered.cls = Command
    app.add_typer(sequences.group, name="sequences")
    app.callback()(_options)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"widemargin {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass
