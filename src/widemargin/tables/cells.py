"""Cells as people type them, and how a message points at one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Indices, Mask

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A", "\\N")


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
