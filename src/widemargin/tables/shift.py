"""Pointing out where new rows differ from those of training."""

import numpy as np
import pandas as pd

from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import listed
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.plain_numbers import as_array

_FAR = 4  # Standard deviations.


def describe_shift(source: FilePath, table: pd.DataFrame, encoding: TableEncoding) -> None:
    used, scaling = encoding.select(table), encoding.scaling
    for column in (column for column in encoding.columns if column.kind != "number"):
        place = f"{source}, column {column.name!r}"
        if unseen := column.unseen(used[column.name]):
            note(
                f"{place}: training never saw {listed(unseen)}, which therefore counts as none of "
                "the known values."
            )
        if known := column.respelled(used[column.name]):
            note(f"{place}: took {listed(known, 3)} for training's {listed(known.values(), 3)}.")
    if scaling.method != "standard":
        return
    measured = pd.Index([column.name for column in encoding.columns if column.is_measured])
    names, values = as_array(used, [c.name for c in encoding.columns if c.kind == "number"])
    means, deviations = (
        own[measured.get_indexer(names)] for own in (scaling.centres, scaling.scales)
    )
    # Kilograms in place of grams would otherwise be predicted without a word.
    is_near = (np.abs(values - means) <= _FAR * deviations).any(axis=0)
    for at in np.flatnonzero(~is_near & (np.count_nonzero(~np.isnan(values), axis=0) > 1)):
        warn(
            f"{source}, column {names[at]!r}: every value is far from those of training, "
            f"whose mean was {means[at]:.4g}. Check its unit."
        )
