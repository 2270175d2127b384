"""Cells and names as people type them, and how a message points at one."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Indices, Mask
from widemargin.runtime.notes import note

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A", "\\N")

# What programs and people put between a name's words. A minus or an apostrophe is such only inside.
_GAP = re.compile(r"""^#|(?:[\s_.,:?"()\[\]]|(?<=\w)['-](?=\w)|(?<= )-(?= ))+""")


def as_text(cells: pd.Series, missing: Iterable[str] = MISSING) -> pd.Series:
    """The cells as stripped strings, with NaN for those that mean "no value"."""
    text = cells.astype("str").str.strip()
    return text.mask(text.isin(list(missing)))


def blanked(frame: pd.DataFrame, words: Iterable[str]) -> pd.DataFrame:
    """``frame`` with NaN for ``words``. In a column of numbers, "-999" also matches -999.0."""
    if not (words := [word.strip() for word in words]):
        return frame
    numbers = pd.to_numeric(pd.Series(words), errors="coerce").dropna()
    frame = frame.copy(deep=False)
    for name, cells in list(frame.items()):
        if cells.dtype.kind in "iuf":
            found = cells.isin(numbers)
        else:
            found = cells.astype("str").str.strip().isin(words)
        if found.any():
            frame[name] = cells.mask(found)
    return frame


def distinct_values(
    cells: pd.Series, missing: Iterable[str] = MISSING
) -> tuple[Indices, list[str]]:
    """Each cell's position in a list of the distinct values as text, or -1 if it is missing."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # Lists, or other things that cannot be hashed.
        codes, values = pd.factorize(cells.astype("str"))
    renumbered, texts = pd.factorize(as_text(pd.Series(values), missing))
    return np.append(renumbered, -1)[codes], texts.tolist()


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


def reading_as(name: Any, kind: str) -> str:
    """The argument that gives a column a kind, for a message."""
    return f"`columns={ {str(name): kind} }`"


def listed(values: Iterable[Any], most: int = 8) -> str:
    """The first few values, for a message."""
    shown = [repr(v[:60]) if isinstance(v, str) else str(v) for v in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def row_name(index: pd.Index, position: int) -> str:
    """Such as "line 12" or "row 3", for a message."""
    return f"{index.name or 'row'} {index[position]}"


def first_bad(cells: pd.Series, bad: Mask) -> str:
    """Where the first bad cell is and what it holds. A file's rows are indexed by their line."""
    position = int(np.argmax(bad))
    row = row_name(cells.index, position)
    others = f" (and {int(bad.sum()) - 1:,} more)" if bad.sum() > 1 else ""
    return f"{row}, column {cells.name!r}: {str(cells.iloc[position])[:60]!r}{others}"
