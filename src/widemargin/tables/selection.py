"""Keeping a few columns, by recursive elimination with a linear SVM (Guyon et al. 2002).

scikit-learn's ``RFE`` would part the features of one category, and drops equally many in each step.
That takes either thousands of fits, or a last step from thousands of columns to a few.
"""

from numbers import Integral
from typing import Any

import numpy as np

from widemargin.estimators.linear.machines import LinearSVC, LinearSVR
from widemargin.runtime.arrays import Indices, Mask, Matrix
from widemargin.samples.vectors import Vectors
from widemargin.tables.encoding import MatrixEncoding, TableEncoding, column_numbers

_HALVED_FROM = 4  # Times the number to keep. Below that, each step drops a tenth.


def check_selection(
    count: Any, encoding: TableEncoding | MatrixEncoding, rows: Matrix, y: Any
) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise ValueError(f"`select` must be a number of columns, 1 or more, not {count!r}.")
    if y is None:
        raise ValueError("`select` needs a target to choose by, and outliers have none.")
    if rows.dtype == object:
        raise ValueError("`select` does not apply to sequences. Leave it out, or drop them.")
    width = len(encoding.columns) if isinstance(encoding, TableEncoding) else encoding.width
    if int(count) > width:
        raise ValueError(f"`select` asks for {count:,} columns, and only {width:,} are in use.")


def select_columns(
    encoding: TableEncoding | MatrixEncoding,
    rows: Matrix,
    target: Any,
    is_numeric: bool,
    sample_weight: Any,
    count: int,
) -> Matrix:
    """Leave ``count`` columns in ``encoding``, and return what is then left of its ``rows``."""
    ranker: Any = LinearSVC(class_weight="balanced")
    if is_numeric:
        ranker = LinearSVR(loss="squared_epsilon_insensitive")
    ranker.set_params(penalize_intercept=False, tol=1e-3)
    kept = _eliminate(ranker, rows, target, sample_weight, column_numbers(encoding), count)
    encoding.keep(kept)
    return encoding.scaling.finish(rows[:, kept])


def _eliminate(
    ranker: Any, rows: Matrix, target: Any, sample_weight: Any, owners: Indices, count: int
) -> Mask:
    """Which features are left. Those of one column, their ``owners``, stay or go together."""
    variances = Vectors.of(rows).column_moments(np.ones(rows.shape[0]))[1]
    features = np.arange(len(owners))
    while (left := len(columns := np.unique(owners[features]))) > count:
        weights = np.atleast_2d(ranker.fit(rows, target, sample_weight).coef_)
        squares = np.square(weights).sum(axis=0)
        # Times its variance, a squared weight does not depend on the feature's unit.
        worth = np.bincount(owners[features], squares * variances[features])[columns]
        size = left // 2 if left > _HALVED_FROM * count else max(count, left - max(1, left // 10))
        stays = np.isin(owners[features], columns[np.argsort(-worth, kind="stable")[:size]])
        rows, features = rows[:, stays], features[stays]
    return np.isin(np.arange(len(owners)), features)
