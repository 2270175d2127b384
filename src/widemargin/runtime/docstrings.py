"""Lets numpydoc docstrings share their entries, so that each parameter is described once."""

import re
from collections.abc import Callable
from functools import cache
from inspect import cleandoc
from typing import TypeVar

T = TypeVar("T")

_ENTRY = re.compile(r"(?m)^(\w+) : .*(?:\n    .*)+")
_BARE_NAMES = re.compile(r"(?m)^\w+(?:, \w+)*$")


@cache
def _entries(source: object) -> dict[str, str]:
    return {match[1]: match[0] for match in _ENTRY.finditer(cleandoc(source.__doc__ or ""))}


def fill_docstring(*sources: object) -> Callable[[T], T]:
    """Replace each line of bare names, such as ``degree, gamma``, by those names' full entries.

    The entries come from the docstrings of ``sources``. A later source overrides an earlier one.
    """
    entries = {name: text for source in sources for name, text in _entries(source).items()}

    def expand(line: re.Match[str]) -> str:
        names = line[0].split(", ")
        return "\n".join(map(entries.__getitem__, names)) if names[0] in entries else line[0]

    def decorate(target: T) -> T:
        if target.__doc__:  # There is none under python -OO.
            target.__doc__ = _BARE_NAMES.sub(expand, cleandoc(target.__doc__))
        return target

    return decorate
