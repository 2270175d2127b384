"""What a table's columns do, in the terms that other programs have: lists of exact spellings."""

import numpy as np
import pandas as pd

from widemargin.tables.cells import MISSING, blanked
from widemargin.tables.column import Column
from widemargin.tables.columns import TRUTH, Category
from widemargin.tables.spellings import number_key

TRUTHS = (0.0, 1.0, 0.5)  # A boolean's feature, by its place. That of -1 is last.


def places_by_spelling(column: Column, missing: list[str]) -> dict[str, int]:
    """For a category or a boolean, which value each usual spelling stands for. -1 is none.

    A category's places are among its features. The column itself reads each spelling.
    """
    values = column.categories if isinstance(column, Category) else list(TRUTH)
    words = {*values, *map(number_key, values), *(value.strip('"') for value in values)}
    words |= {f"{word}.0" for word in words if word.lstrip("-").isdecimal()}
    cases = (str.lower, str.upper, str.title, str.capitalize)
    words |= {case(word) for word in words for case in cases}
    words |= {*(f"{word}." for word in words), *MISSING, *missing}
    spellings = sorted(f"{a}{word}{b}" for word in words for a in ("", " ") for b in ("", " "))
    cells = blanked(pd.DataFrame({column.name: spellings}), missing)[column.name]
    features = column.encode(cells).others
    assert features is not None
    if isinstance(column, Category):
        places = features @ np.arange(1, features.shape[1] + 1) - 1
    else:
        places = np.where(features[:, 0] == 0.5, -1, features[:, 0])
    return dict(zip(spellings, places.astype(int).tolist(), strict=True))
