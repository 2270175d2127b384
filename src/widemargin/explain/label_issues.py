"""How well each row's label agrees with the model."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold, check_cv

from widemargin.explain.user_rows import row_names
from widemargin.fitted.model import FittedModel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.compat import safe_split

_DEVIATIONS = 4.0  # A normal error is this large once in 16,000 rows.
_DEVIATION_PER_MEDIAN = 1.4826
_PLAIN_FIT = {"probability": False, "verbose": False, "callback": None, "warm_start": False}


def margins(model: Any, X: Any, y: Any = None) -> Floats:
    """How far each row lies on its own class's side: negative if wrong, under 1 inside the margin.

    With more than two classes it is the margin over the closest rival. For regression it is the
    target less the prediction, and for one class, which needs no ``y``, the score. A label that the
    model does not know gives NaN.
    """
    fitted = FittedModel(model)
    rows = fitted.encode(X)
    if not fitted.has_labels:
        return fitted.scores(rows)
    return margins_of(fitted, rows, fitted.targets(y, rows))


def margins_of(model: FittedModel, rows: Matrix, targets: Any) -> Floats:
    if model.is_regression:
        return targets - model.predict(rows)
    return np.where(
        targets < 0, np.nan, model.class_margins(rows)[np.arange(len(targets)), targets]
    )


def mislabeled(model: Any, X: Any, y: Any, *, cv: Any = 5) -> pd.DataFrame:
    """The rows whose labels the other rows contradict, the most doubtful first.

    A machine can learn a wrong label by heart, so each row is judged by a copy of the machine that
    is trained without it. A row is listed if it falls on another class's side, or for regression
    if its error is over four times the usual one (a standard deviation, taken from the median).

    Args:
        model: A fitted classifier or regression.
        X: Its training rows.
        y: Their labels.
        cv: A number of shuffled folds, or a scikit-learn splitter. None judges by ``model``
            itself, which suits rows that it was not trained on.

    Returns:
        Indexed as ``X`` is: the ``label`` that was given, the ``prediction``, and the ``margin``
        as ``margins`` defines it.
    """
    fitted = FittedModel(model)
    if not fitted.has_labels:
        raise TypeError(
            f"{fitted.name} learns from no labels, so none can be wrong. Its lowest scores are the "
            "most unusual rows."
        )
    rows = fitted.encode(X)
    comparison = judge(fitted, rows, fitted.targets(y, rows), cv)
    return doubtful(fitted, comparison.set_axis(row_names(X, len(comparison))))


def judge(model: FittedModel, rows: Matrix, targets: Any, cv: Any) -> pd.DataFrame:
    """Every row's label, prediction and margin. The last two are missing if it cannot be judged."""
    is_known = ~np.isnan(targets) if model.is_regression else targets >= 0
    known = np.flatnonzero(is_known)
    labels = targets if model.is_regression else model.classes[targets]
    found = np.full(len(targets), np.nan)
    predicted = np.full(len(targets), np.nan, np.float64 if model.is_regression else object)
    for train, test in [(None, known)] if cv is None else _folds(model, targets, known, cv):
        judged, own, asked = model, targets[test], rows[test]
        if train is not None:
            if not model.is_regression and len(np.unique(targets[train])) < 2:
                continue
            judged = _refit(model, rows, targets, train)
            asked = safe_split(model.estimator, rows, None, test, train)[0]
            if not model.is_regression:  # A rare class may be missing from the fold.
                own = pd.Index(judged.classes).get_indexer(labels[test])
        found[test], predicted[test] = margins_of(judged, asked, own), judged.predict(asked)
    return pd.DataFrame({"label": labels, "prediction": predicted, "margin": found})


def doubtful(model: FittedModel, comparison: pd.DataFrame) -> pd.DataFrame:
    found = comparison["margin"]
    if model.is_regression:
        usual = _DEVIATION_PER_MEDIAN * found.abs().median()
        kept = comparison[found.abs() > max(_DEVIATIONS * usual, model.tube or 0)]
    else:
        kept = comparison[(found < 0) & (comparison["label"] != comparison["prediction"])]
    return kept.sort_values("margin", key=abs, ascending=False, kind="stable").infer_objects()


def _folds(
    model: FittedModel, targets: Any, known: Indices, cv: Any
) -> list[tuple[Indices, Indices]]:
    if isinstance(cv, Integral):
        most = len(known) if model.is_regression else np.bincount(targets[known]).max()
        if min(cv, most) < 2:
            raise ValueError(
                f"{len(known):,} rows cannot be judged in {cv} folds. It takes at least two folds, "
                "and two rows of a class."
            )
        splitter = KFold if model.is_regression else StratifiedKFold
        cv = splitter(min(cv, most), shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # That a rare class is not in every fold.
        return [(known[a], known[b]) for a, b in check_cv(cv).split(known, targets[known])]


def _refit(model: FittedModel, rows: Matrix, targets: Any, train: Indices) -> FittedModel:
    estimator = clone(model.estimator)
    estimator.set_params(**{k: v for k, v in _PLAIN_FIT.items() if k in estimator.get_params()})
    part = safe_split(estimator, rows, None, train)[0]
    if getattr(model.kernel, "_input", None) == "anything" and hasattr(estimator, "kernel"):
        estimator.kernel = model.kernel  # It has the positions of columns that were named.
    return model.with_estimator(estimator.fit(part, model.encoded_targets(targets[train])))
