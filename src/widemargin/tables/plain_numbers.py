"""Columns of NumPy's numbers, taken as one array.

A table of genes has 20,000 columns, and pandas takes far longer to hand out each one than NumPy to
go through all. The results are those of taking each column by itself.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Floats
from widemargin.tables.column import Column, Encoded
from widemargin.tables.columns import Number
from widemargin.tables.numerals import LARGEST


def as_array(frame: pd.DataFrame, wanted: Iterable[str]) -> tuple[list[str], Floats]:
    """The names of the ``wanted`` columns that hold such numbers, and their values."""
    types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    plain = {
        kind for kind in set(types.values()) if isinstance(kind, np.dtype) and kind.kind in "iuf"
    }
    names = [name for name in wanted if types[name] in plain]
    return names, frame[names].to_numpy(np.float64)


def encode_columns(columns: Sequence[Column], frame: pd.DataFrame, learns: bool) -> list[Encoded]:
    """Each column's ``learn`` or ``encode`` of its cells."""
    numbers = {c.name: c for c in columns if type(c) is Number and not c.unit}
    names, values = as_array(frame, numbers)
    if (np.abs(values) > LARGEST).any():  # The column itself says where.
        names, values = [], values[:, :0]
    own, missing = [numbers[name] for name in names], np.isnan(values)
    if learns:
        ordered, known = np.sort(values, axis=0), len(values) - missing.sum(axis=0)
        middles = np.take_along_axis(ordered, np.array([(known - 1) // 2, known // 2]), axis=0)
        medians, gaps = np.nan_to_num(middles.mean(axis=0)), known < len(values)
        for column, median, has_gaps in zip(own, medians.tolist(), gaps.tolist(), strict=True):
            column.median, column.flags_missing = median, has_gaps
        del ordered
    if missing.any():
        values = np.where(missing, [column.median for column in own], values)
    done = {
        column.name: Encoded(measure, missing[:, [place]] * 1.0 if column.flags_missing else None)
        for place, (column, measure) in enumerate(zip(own, values.T, strict=True))
    }
    return [done.get(c.name) or (c.learn if learns else c.encode)(frame[c.name]) for c in columns]
