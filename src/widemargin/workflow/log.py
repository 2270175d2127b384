"""The workflow's account of its steps, for the command to print or a result to keep."""

import logging
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from widemargin.runtime.notes import LOGGER

STEP = ""  # The heading of what ``tell`` logs. The others are "Note" and "Warning".


def tell(text: str) -> None:
    """Say what was read, chosen or measured."""
    LOGGER.info("%s", text, extra={"heading": STEP})


@contextmanager
def listening(hear: Callable[[str, str], None], shows_warnings: bool) -> Iterator[None]:
    """Pass ``hear`` the text and heading of each step, and of each distinct note and warning."""
    heard: set[str] = set()
    thread, show = threading.get_ident(), warnings.showwarning

    def hear_once(text: str, heading: str) -> None:
        if heading == STEP or text not in heard:
            heard.add(text)
            hear(text, heading)

    def show_warning(message: Warning | str, *details: Any) -> None:
        hear_once(str(message), "Warning")
        if shows_warnings:
            show(message, *details)

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                hear_once(record.getMessage(), getattr(record, "heading", "Note"))

    handler, level, propagates = Handler(), LOGGER.level, LOGGER.propagate
    LOGGER.propagate = propagates and LOGGER.isEnabledFor(logging.INFO)
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagates


def table_text(rows: Iterable[Sequence[object]]) -> str:
    """Rows as indented, aligned columns."""
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def notable_settings(
    estimator: Any, always: Collection[str], never: Collection[str]
) -> dict[str, Any]:
    """The parameters that differ from their defaults, with ``always`` and without ``never``."""
    defaults = type(estimator)().get_params(deep=False)
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name in always or (name not in never and repr(value) != repr(defaults[name]))
    }


def settings_text(settings: Mapping[str, object]) -> str:
    """Parameters as they would be written in a call, on one line."""
    items = (f"{n}={v:.4g}" if isinstance(v, float) else f"{n}={v!r}" for n, v in settings.items())
    return " ".join(", ".join(items).split())
