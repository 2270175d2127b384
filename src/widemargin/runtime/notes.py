"""How the library names a guess that it made, or what may well be a mistake.

Notes are INFO records of the logger ``widemargin``, so Python stays quiet unless asked, and the
command prints each once.
"""

import inspect
import logging
import warnings

LOGGER = logging.getLogger("widemargin")


def note(text: str) -> None:
    """Name a guess, and the option that overrides it."""
    LOGGER.info("%s", text)


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's that called the library, however deep this call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("widemargin.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)
