"""Rows that are copies of one another."""

from collections.abc import Mapping
from itertools import islice

import pandas as pd

from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.cells import as_strings, distinct_values, row_name

_MANY_COPIES, _MANY_CONTRARY = 0.05, 0.01  # Shares of the rows.
_FIRST_COLUMNS = 30  # These tell most wide tables' rows apart.


def warn_of_copies(
    source: FilePath,
    X: pd.DataFrame,
    y: pd.Series,
    kinds: Mapping[str, str],
    are_classes: bool,
    are_shuffled: bool,
) -> None:
    """A copy in another fold is scored from memory. One in another class has a wrong label."""
    used = {name: kind for name, kind in kinds.items() if kind != "drop"}
    has_strings = not {"sequence", "text"}.isdisjoint(used.values())
    if not used or not (are_shuffled or has_strings):
        return
    cells = (as_strings(X[n]).str.upper() if k == "sequence" else X[n] for n, k in used.items())
    columns = enumerate(distinct_values(own)[0] for own in cells)
    first = dict(islice(columns, _FIRST_COLUMNS))
    if not pd.DataFrame(first).duplicated().any():
        return
    codes = pd.DataFrame(first | dict(columns))
    is_copy = codes.assign(y=y.to_numpy()).duplicated()
    copies, contrary = int(is_copy.sum()), codes.duplicated() & ~is_copy
    # Where every column has few values, rows agree by chance, as new rows will too.
    if codes.nunique().max() < max(20, (len(X) - copies) / 4):
        return
    if are_shuffled and copies >= _MANY_COPIES * len(X):
        warn(
            f"{source}: {copies:,} of {len(X):,} rows repeat an earlier row. If they are copies, "
            "the score will be too good: remove them, or give `groups`."
        )
    by_chance = 0 if has_strings else _MANY_CONTRARY * len(X)
    if are_classes and contrary.sum() > by_chance:
        place = row_name(X.index, int(contrary.argmax()))
        warn(
            f"{source}: {contrary.sum():,} of {len(X):,} rows, such as {place}, are also in "
            "another class. No model can get both right, so check their labels."
        )
