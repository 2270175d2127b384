"""How the library names a guess that it made, or what may well be a mistake.

Notes are INFO records of the logger ``widemargin``, so Python stays quiet unless asked, and the
command prints each once.
"""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LOGGER = logging.getLogger("widemargin")

_NOT_THE_USERS = "widemargin.", "contextlib", "sklearn.callback"
_held: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def note(text: str) -> None:
    """Name a guess, and the option that overrides it."""
    LOGGER.info("%s", text)


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's that called the library, however deep this call is."""
    if (held := _held.get()) is not None:
        held.append(text)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings for a client. Python's own way would take all threads'."""
    token = _held.set(held := list[str]())
    try:
        yield held
    finally:
        _held.reset(token)
