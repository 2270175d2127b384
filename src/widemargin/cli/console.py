"""What the command prints. Users' text is never read as markup or as terminal codes."""

import logging
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from widemargin.runtime.notes import LOGGER

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# The library names an argument as `skip_lines`, and the command's users know it as --skip-lines.
_ARGUMENTS = re.compile(
    r"`(separator|decimal|encoding|header|skip_lines|sheet|missing|columns|loose_labels|positive)`"
)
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
    text = _ARGUMENTS.sub(lambda match: _as_option(match[1]), text)
    text = _KIND.sub(lambda match: _as_column_option(match[2], match[3]), text)
    print(printable(f"{heading}: {text}"), file=sys.stderr, flush=True)


def say_table(rows: Iterable[Sequence[Any]]) -> None:
    """Print rows as indented, aligned columns."""
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def settings_text(settings: Mapping[str, Any]) -> str:
    """Parameters as they would be written in a call, on one line."""
    items = (f"{n}={v:.4g}" if isinstance(v, float) else f"{n}={v!r}" for n, v in settings.items())
    return " ".join(", ".join(items).split())


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each distinct warning and note once, as one line without its place in the source."""
    shown: set[str] = set()

    def show(text: str, heading: str) -> None:
        if text not in shown:
            shown.add(text)
            note(text, heading)

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            show(record.getMessage(), "Note")

    handler, level = Notes(), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: show(str(message), "Warning")
            yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)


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


def _as_option(argument: str) -> str:
    return "--column" if argument == "columns" else "--" + argument.replace("_", "-")


def _as_column_option(name: str, kind: str) -> str:
    if kind == "drop":
        return f"--drop {shlex.quote(name)}"
    return f"--column {shlex.quote(f'{name}={kind}')}"


def printable(text: str) -> str:
    """``text`` with escapes in place of the codes that a terminal would act on."""
    return _CONTROL_CODES.sub(lambda match: repr(match[0])[1:-1], text)
