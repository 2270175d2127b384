"""What the command prints. Users' text is never read as markup or as terminal codes."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, TextIO

from widemargin.io.data.output import printable
from widemargin.workflow.log import STEP, table_text
from widemargin.workflow.options import TrainOptions

# The library names an argument as `skip_lines`, and the command's users know it as --skip-lines.
_NAMES = "|".join([*(field.name for field in fields(TrainOptions)), "columns", "keep", "output"])
_ARGUMENT = re.compile(rf"`({_NAMES})(?:='?([\w.-]+)'?)?`")
_KIND = re.compile(r"`columns=\{(['\"])(.*?)\1: '([\w-]+)'\}`")


class LastingStream:
    """A stream whose reader may leave, as ``head`` does. What is written after that is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def say(text: str = "") -> None:
    """Print a result."""
    LastingStream(sys.stdout).write(printable(text) + "\n")


def note(text: str, heading: str = "Note") -> None:
    """Print a remark on standard error, out of the way of piped results."""
    print(printable(f"{heading}: {_with_flags(text)}"), file=sys.stderr, flush=True)


def show(text: str, heading: str) -> None:
    """Print one of the library's steps, notes or warnings."""
    if heading == STEP:
        say(_with_flags(text))
    else:
        note(text, heading)


def say_table(rows: Iterable[Sequence[Any]]) -> None:
    if text := table_text(rows):
        say(text)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if Numba compiles. Loading from its cache raises no such event."""
    from widemargin.runtime.compat import numba_event

    class Announcer(numba_event.Listener):
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                note("Compiling for this processor. Later runs reuse the result and start sooner.")

        def on_end(self, _: Any) -> None:
            pass

    with numba_event.install_listener("numba:compile", Announcer()):
        yield


def _with_flags(text: str) -> str:
    def flag(match: re.Match[str]) -> str:
        name, value = "column" if match[1] == "columns" else match[1].replace("_", "-"), match[2]
        if value in (None, "True", "False"):
            return f"--{'no-' * (value == 'False')}{name}"
        return f"--{name} {value}"

    def kind(match: re.Match[str]) -> str:
        if match[3] == "drop":
            return f"--drop {shlex.quote(match[2])}"
        return f"--column {shlex.quote(f'{match[2]}={match[3]}')}"

    return _KIND.sub(kind, _ARGUMENT.sub(flag, text))
