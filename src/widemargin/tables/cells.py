"""Cells as people type them, and how a message points at one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Indices, Mask
from widemargin.runtime.compat import text_dtype

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A", "\\N")


def as_strings(cells: pd.Series) -> pd.Series:
    """The cells as strings, with NaN for those that have no value."""
    if cells.dtype.kind in "mM" and isinstance(cells.dtype, pd.ArrowDtype):
        cells = cells.astype(object)  # pandas 2 would spell them as NumPy does.
    return cells.astype(text_dtype())


def with_text_inferred(frame: pd.DataFrame) -> pd.DataFrame:
    """``frame.infer_objects()``, which before pandas 3 leaves strings as objects."""
    frame = frame.infer_objects()
    for place in np.flatnonzero(frame.dtypes == "object"):
        if pd.api.types.infer_dtype(cells := frame.iloc[:, place]) == "string":
            frame.isetitem(place, as_strings(cells))
    return frame


def matches(text: pd.Series, pattern: str, case: bool = True) -> pd.Series:
    """Which cells fit ``pattern`` as a whole. An empty one does not."""
    # Ungrouped, pandas 2.2 anchors only the start of the first alternative and the end of the last.
    return text.str.fullmatch(f"(?:{pattern})", case=case, na=False)


def contains(text: pd.Series, pattern: str) -> pd.Series:
    """Which cells have ``pattern`` in them. An empty one does not."""
    return text.str.contains(pattern, na=False)


def emptied(cells: pd.Series, where: Any) -> pd.Series:
    """``cells.mask(where)``, after which pandas 2 would guess another type for objects."""
    if cells.dtype != object:
        return cells.mask(where)
    return pd.Series(np.where(where, np.nan, cells), cells.index, object, cells.name)


def counted(cells: pd.Series) -> pd.Series:
    """``cells.value_counts()``, with ties in the order of first sight, which pandas 2 may mix."""
    return cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")


def as_text(cells: pd.Series, missing: Iterable[str] = MISSING) -> pd.Series:
    """The cells as stripped strings, with NaN for those that mean "no value"."""
    text = as_strings(cells).str.strip()
    return text.mask(text.isin(list(missing)))


def missing_numbers(words: Iterable[str]) -> list[float]:
    """Those of the words for "no value" that are numbers, such as -999."""
    stripped = pd.Series([word.strip() for word in words], dtype=object)
    return pd.to_numeric(stripped, errors="coerce").dropna().astype(float).tolist()


def blanked(frame: pd.DataFrame, words: Iterable[str]) -> pd.DataFrame:
    """``frame`` with NaN for ``words``. In a column of numbers, "-999" also matches -999.0."""
    if not (words := [word.strip() for word in words]):
        return frame
    numbers = missing_numbers(words)
    frame = frame.copy(deep=False)
    plain = frame.select_dtypes(["float64", "int64"])
    clean = plain.columns[~np.isin(plain.to_numpy(np.float64), numbers).any(axis=0)]
    for name in frame.columns.difference(clean, sort=False):
        if (cells := frame[name]).dtype.kind in "iuf":
            found = cells.isin(numbers)
        else:
            found = as_strings(cells).str.strip().isin(words)
        if found.any():
            frame[name] = emptied(cells, found)
    return frame


def distinct_values(
    cells: pd.Series, missing: Iterable[str] = MISSING
) -> tuple[Indices, list[str]]:
    """Each cell's position in a list of the distinct values as text, or -1 if it is missing."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # Lists, or other things that cannot be hashed.
        codes, values = pd.factorize(as_strings(cells))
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
