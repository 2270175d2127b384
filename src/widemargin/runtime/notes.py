"""Notes: how the library names a guess that it made, when nothing is wrong.

They are INFO records of the logger ``widemargin``, so Python stays quiet unless asked, and the
command prints each once. What may well be a mistake is a warning instead.
"""

import logging

LOGGER = logging.getLogger("widemargin")


def note(text: str) -> None:
    """Name a guess, and the option that overrides it."""
    LOGGER.info("%s", text)
