"""What the command prints. Users' text is never read as markup or as terminal codes."""

import logging
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from widemargin.runtime.notes import LOGGER

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# The library names an argument as `skip_lines`, and the command's users know it as --skip-lines.
_ARGUMENTS = re.compile(r"`(separator|decimal|encoding|header|skip_lines|sheet|missing|columns)`")


def say(text: str = "") -> None:
    """Print a result."""
    print(printable(text), flush=True)


def note(text: str, heading: str = "Note") -> None:
    """Print a remark on standard error, out of the way of piped results."""
    text = _ARGUMENTS.sub(lambda match: _as_option(match[1]), text)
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
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                note("Compiling for this processor. Later runs reuse the result and start sooner.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def _as_option(argument: str) -> str:
    return "--column" if argument == "columns" else "--" + argument.replace("_", "-")


def printable(text: str) -> str:
    return _CONTROL_CODES.sub(lambda match: repr(match[0])[1:-1], text)
