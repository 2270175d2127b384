"""Turning a ``TableModel``'s targets into its estimator's: labels as they are, numbers scaled."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from widemargin.estimators.multi_target import target_columns
from widemargin.tables.cells import first_bad
from widemargin.tables.labels import rarer_class, without_nullable_type
from widemargin.tables.numerals import numbers_and_unit, numbers_in
from widemargin.tables.scaling import Scaling


class EncodedTarget(NamedTuple):
    """Numbers have a ``scaling`` and a ``unit``. Labels of two classes have a ``rarer_class``."""

    values: Any
    scaling: Scaling | None = None
    unit: str | None = None
    rarer_class: Any = None


def encode_target(y: Any, name: str | None, is_numeric: bool) -> EncodedTarget:
    if isinstance(y, pd.Series):
        y = without_nullable_type(y)
    values, unit = column_or_1d(y, warn=True), None
    cells = (y if isinstance(y, pd.Series) else pd.Series(values)).rename(name or "y")
    if is_numeric:
        values, unit = numbers_and_unit(cells)
    if (missing := pd.isna(values)).any():
        raise ValueError(
            f"{first_bad(cells, missing)} is NaN: every training row needs a target. Leave "
            "out the rows that have none."
        )
    if not is_numeric:
        return EncodedTarget(values, rarer_class=rarer_class(values))
    scaling = Scaling.learn("standard", values[:, None])
    return EncodedTarget(scaling.apply(values), scaling, unit)


def encode_targets(
    y: Any, is_numeric: bool
) -> tuple[pd.DataFrame, Scaling | None, list[dict[str, Any]]]:
    """Of several: a column for each, one scaling for all, and what a model file says of each."""
    columns = target_columns(y)
    targets = {str(c.name): encode_target(c, str(c.name), is_numeric) for c in columns}
    if len(targets) < len(columns):
        raise ValueError("Two targets have one name. Give each a name of its own.")
    scaling = None
    if scalings := [own.scaling for own in targets.values() if own.scaling is not None]:
        centres, scales = np.hstack([(own.centres, own.scales) for own in scalings])
        scaling = Scaling("standard", centres, scales)
    facts = [{"name": n, "unit": t.unit, "rarer_class": t.rarer_class} for n, t in targets.items()]
    return pd.DataFrame({name: own.values for name, own in targets.items()}), scaling, facts


def target_numbers(y: Any, unit: str | None) -> np.ndarray:
    """The right answers for a regression, which may be written with the ``unit`` of training."""
    return numbers_in(unit, y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y), name="y"))
