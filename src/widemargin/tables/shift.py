"""Pointing out where new rows differ from those of training."""

import pandas as pd

from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import listed
from widemargin.tables.encoding import TableEncoding

_FAR = 4  # Standard deviations.


def describe_shift(source: FilePath, table: pd.DataFrame, encoding: TableEncoding) -> None:
    used, scaling = encoding.select(table), encoding.scaling
    for column in encoding.columns:
        place = f"{source}, column {column.name!r}"
        if unseen := column.unseen(used[column.name]):
            note(
                f"{place}: training never saw {listed(unseen)}, which therefore counts as none of "
                "the known values."
            )
        if known := column.respelled(used[column.name]):
            note(f"{place}: took {listed(known, 3)} for training's {listed(known.values(), 3)}.")
    measured = [column for column in encoding.columns if column.is_measured]
    for column, mean, deviation in zip(measured, scaling.centres, scaling.scales, strict=True):
        values = used[column.name].dropna()
        is_scaled = scaling.method == "standard" and values.dtype.kind in "iuf" and len(values) > 1
        # Kilograms in place of grams would otherwise be predicted without a word.
        if is_scaled and column.kind == "number" and (abs(values - mean) > _FAR * deviation).all():
            warn(
                f"{source}, column {column.name!r}: every value is far from those of training, "
                f"whose mean was {mean:.4g}. Check its unit."
            )
