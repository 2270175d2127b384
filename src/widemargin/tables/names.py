"""Finding a column by a name that may be spelled otherwise, or by its position."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from widemargin.runtime.notes import note
from widemargin.tables.cells import listed

# What programs and people put between a name's words. A minus or an apostrophe is such only inside.
_GAP = re.compile(r"""^#|(?:[\s_.,:?"()\[\]]|(?<=\w)['-](?=\w)|(?<= )-(?= ))+""")


def name_key(name: str) -> str:
    """A column's name without letter case or the gaps between its words.

    Signs and units stay, and so does a gap between digits: CD4+ is not CD4-, nor x1.1 x11.
    """
    spaced = _GAP.sub(" ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", spaced) or name


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str | None]:
    """For each name, the only one of ``names`` that is spelled nearly the same, with a note."""
    by_key: dict[str, str | None] = {}
    for name in names if wanted else ():
        key = name_key(name)
        by_key[key] = None if key in by_key else name
    found = {name: by_key.get(name_key(name)) for name in wanted}
    if pairs := {name: other for name, other in found.items() if other is not None}:
        note(
            f"Took {listed(pairs.values(), 3)} for {listed(pairs, 3)}. If they are not the same, "
            "rename one."
        )
    return found


def match_name(name: str, names: Sequence[str]) -> str | None:
    """``name`` among ``names``: itself, or else as ``match_names`` finds it."""
    return name if name in names else match_names([name], names)[name]


def find_column(wanted: str, names: Iterable[str], option: str) -> str:
    """The column that the user means by a name, a position from 1, first or last."""
    if wanted in (names := list(names)):
        return wanted
    position = {"first": "1", "last": "-1"}.get(wanted.lower(), wanted)
    if position.removeprefix("-").isdecimal() and 0 < abs(int(position)) <= len(names):
        return names[int(position) - (int(position) > 0)]
    if (found := match_name(wanted, names)) is None:
        raise ValueError(
            f"there is no column {wanted!r} for `{option}`. Give one of {listed(names, 30)}, or a "
            f"position from 1 to {len(names)}. If these are not the table's columns, give "
            "`header`, `separator` or `skip_lines`."
        )
    return found


def is_headerless(names: Iterable[str]) -> bool:
    return all(name == str(place) for place, name in enumerate(names, 1))
