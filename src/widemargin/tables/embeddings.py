"""Columns with a vector in each cell, such as an embedding. ``v`` becomes ``v_1``, ``v_2``..."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.memory import require_memory
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import as_text, counted, first_bad

_LOOKED_AT = 50  # Cells that decide what a column holds.
_MOSTLY = 0.9
# As pandas writes a list, a tuple or an array to CSV. (1,234) is a loss, as accountants write it.
_PRINTED = re.compile(r"\[[-+0-9.eE,\s]*+\]|\([-+0-9.eE]++(?:, [-+0-9.eE]++)++\)")


def vector_columns(frame: pd.DataFrame, other_uses: Collection[str] = ()) -> list[str]:
    """The columns that hold vectors, of those with none of the ``other_uses``."""
    names = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU"]
    names = [name for name in names if name not in other_uses and f"{name}_1" not in frame]
    return [name for name in names if _holds_vectors(frame[name])]


def spread_vectors(frame: pd.DataFrame, other_uses: Collection[str]) -> pd.DataFrame:
    return spread(frame, vector_columns(frame, other_uses))


def _holds_vectors(cells: pd.Series) -> bool:
    head = [cell for cell in cells.dropna().head(_LOOKED_AT) if not isinstance(cell, str) or cell]
    # NumPy prints "..." for the middle of a long array. Such a column is an error, and not text.
    whole = (cell.replace("...", "") if isinstance(cell, str) else cell for cell in head)
    vectors = [vector for vector in map(_vector, whole) if vector is not None]
    if not vectors or len(vectors) < _MOSTLY * len(head):
        return False
    lengths = counted(pd.Series(map(len, vectors)))
    if isinstance(head[0], str) and (lengths.index[0] < 2 or 2 * len(set(head)) <= len(head)):
        return False  # A few ranges, such as [0.5, 1.5], are categories.
    if lengths.iloc[0] >= min(_MOSTLY * len(vectors), max(2, len(vectors) - 1)):
        return bool(lengths.index[0])
    if any((vector % 1 > 0).any() for vector in vectors):  # Whole numbers may be tags.
        warn(f"Column {cells.name!r} holds lists of different lengths, and so no vectors.")
    return False


def _vector(cell: Any) -> Any:
    """The cell's numbers, or None if it is no list of numbers."""
    try:
        if isinstance(cell, str):
            is_list = _PRINTED.fullmatch(cell := cell.strip())
            return np.array(cell[1:-1].replace(",", " ").split(), float) if is_list else None
        if not (isinstance(cell, list | tuple) or np.ndim(cell)):
            return None
        vector = np.ravel(cell)
        is_text = len(vector) and isinstance(vector[0], str | bytes)
        return None if is_text else vector.astype(float, copy=False)
    except (ValueError, TypeError):
        return None


def spread(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """``frame`` with a column for each entry of the vectors in the columns ``names``."""
    if not names:
        return frame
    parts = [_entries(frame[name]) if name in names else frame[[name]] for name in frame]
    return pd.concat(parts, axis=1)


def _entries(cells: pd.Series) -> pd.DataFrame:
    name = cells.name
    known = (cells if cells.dtype == object else as_text(cells)).notna().to_numpy()
    vectors = [_vector(c) if is_known else () for c, is_known in zip(cells, known, strict=True)]
    lengths = np.array([-1 if vector is None else len(vector) for vector in vectors])
    length = int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
    if (bad := (lengths != length) & (lengths != 0)).any():
        raise ValueError(
            f"{first_bad(cells, bad)} is not a whole list of {length or 'all its'} numbers. Give "
            "the vectors one length, or use `columns` to drop the column or to read it as text."
        )
    require_memory(32 * len(cells) * length, f"The vectors of column {name!r}", "Take fewer rows.")
    values = np.full((len(cells), length), np.nan)
    for row in np.flatnonzero(lengths):
        values[row] = vectors[row]
    names = [f"{name}_{place + 1}" for place in range(length)]
    if names:
        note(
            f"Column {name!r} holds vectors, which are read as {names[0]!r} to {names[-1]!r} "
            "(change it with `columns`)."
        )
    return pd.DataFrame(values, cells.index, names, copy=False)
