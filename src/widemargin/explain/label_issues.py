"""How well each row's label agrees with the model."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import BaseCrossValidator, check_cv

from widemargin.explain.user_rows import row_names
from widemargin.fitted.model import FittedModel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.compat import safe_split
from widemargin.runtime.inputs import SamplesLike
from widemargin.validation.folds import out_of_fold
from widemargin.validation.splitters import Split, make_splitter, splits_of

_DEVIATIONS = 4.0  # A normal error is this large once in 16,000 rows.
_DEVIATION_PER_MEDIAN = 1.4826
_PLAIN_FIT = {"probability": False, "verbose": False, "callback": None, "warm_start": False}


def margins(model: BaseEstimator, X: SamplesLike, y: ArrayLike | None = None) -> Floats:
    """Compute each row's functional margin: negative if wrong, under 1 inside the margin.

    With more than two classes it is the margin over the closest other class. For regression it is
    the target minus the prediction, and for one class it is the score.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        Rows, as the model's ``predict`` takes them.
    y : array-like of shape (n_samples,), optional
        Their labels or targets. Only a one-class model needs none.

    Returns
    -------
    ndarray of shape (n_samples,)
        The margins. A label that the model does not know gives NaN.

    Raises
    ------
    ValueError
        ``y`` is missing, or has none of the model's labels.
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


def mislabeled(
    model: BaseEstimator,
    X: SamplesLike,
    y: ArrayLike,
    *,
    cv: int | BaseCrossValidator | Iterable[Split] | None = 5,
) -> pd.DataFrame:
    """List the rows whose labels are probably wrong, the worst first.

    A model can memorise a wrong label, so each row is predicted by a copy of the model that is
    trained without it. A row is listed if it falls on another class's side. For regression it is
    listed if its error is over four standard deviations, as estimated from the median absolute
    error. A quantile's errors are measured from their median.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        Its training rows.
    y : array-like of shape (n_samples,)
        Their labels or targets.
    cv : int, cross-validation splitter, iterable of splits or None, default=5
        A number means that many shuffled folds. None predicts with ``model`` itself, which suits
        rows that it was not trained on.

    Returns
    -------
    DataFrame
        Indexed as ``X`` is: the ``label`` that was given, the ``prediction``, and the ``margin`` as
        ``margins`` defines it.

    Raises
    ------
    TypeError
        The model is a one-class model.
    ValueError
        There are too few rows or folds.
    """
    fitted = FittedModel(model)
    if not fitted.has_labels:
        raise TypeError(
            f"{fitted.name} learns from no labels, so none can be wrong. Its lowest scores are the "
            "most unusual rows."
        )
    rows = fitted.encode(X)
    comparison = compare_labels(fitted, rows, fitted.targets(y, rows), cv)
    return label_issues(fitted, comparison.set_axis(row_names(X, len(comparison))))


def compare_labels(model: FittedModel, rows: Matrix, targets: Any, cv: Any) -> pd.DataFrame:
    """Every row's label, prediction and margin. The last two are missing where none was made."""
    known = np.flatnonzero(~np.isnan(targets) if model.is_regression else targets >= 0)
    labels = targets if model.is_regression else model.classes[targets]

    def predict(train: Indices, test: Indices) -> dict[str, Any] | None:
        other, own, held_out = model, targets[test], rows[test]
        if cv is not None:
            if not model.is_regression and len(np.unique(targets[train])) < 2:
                return None
            other = _refit(model, rows, targets, train)
            held_out = safe_split(model.estimator, rows, None, test, train)[0]
            if not model.is_regression:  # A rare class may be missing from the fold.
                own = pd.Index(other.classes).get_indexer(labels[test])
        predicted = other.predict(held_out).astype(np.float64 if model.is_regression else object)
        return {"prediction": predicted, "margin": margins_of(other, held_out, own)}

    found = out_of_fold(_splits(model, targets, known, cv), predict)
    found = found[~found.index.duplicated(keep="last")]  # A splitter may hold a row out twice.
    columns = ["label", "prediction", "margin"]
    return found.reindex(range(len(labels)), columns=columns).assign(label=labels)


def label_issues(model: FittedModel, comparison: pd.DataFrame) -> pd.DataFrame:
    found = comparison["margin"]
    # A quantile's predictions are meant to lie to one side of the usual target.
    centre = 0.0 if model.quantile is None else found.median()
    if model.is_regression:
        sizes = (found - centre).abs()
        usual = _DEVIATION_PER_MEDIAN * sizes.median()
        kept = comparison[sizes > max(_DEVIATIONS * usual, model.tube or 0)]
    else:
        kept = comparison[(found < 0) & (comparison["label"] != comparison["prediction"])]
    order = np.argsort(-(kept["margin"] - centre).abs().to_numpy(np.float64), kind="stable")
    return kept.iloc[order].infer_objects()


def _splits(model: FittedModel, targets: Any, known: Indices, cv: Any) -> list[Split]:
    if cv is None:
        return [(known, known)]
    if isinstance(cv, Integral):
        most = len(known) if model.is_regression else np.bincount(targets[known]).max()
        if min(cv, most) < 2:
            raise ValueError(
                f"{len(known):,} rows cannot be judged in {cv} folds. It takes at least two folds, "
                "and two rows of a class."
            )
        cv = make_splitter(min(int(cv), most), stratified=not model.is_regression)
    return [(known[a], known[b]) for a, b in splits_of(check_cv(cv), targets[known])]


def _refit(model: FittedModel, rows: Matrix, targets: Any, train: Indices) -> FittedModel:
    estimator = clone(model.estimator)
    estimator.set_params(**{k: v for k, v in _PLAIN_FIT.items() if k in estimator.get_params()})
    part = safe_split(estimator, rows, None, train)[0]
    if getattr(model.kernel, "_input", None) == "anything" and hasattr(estimator, "kernel"):
        estimator.kernel = model.kernel  # It has the positions of columns that were named.
    y = targets[train]
    y = (y - model.centre) / model.scale if model.is_regression else model.classes[y]
    other = FittedModel(estimator.fit(part, y))
    other.scale, other.centre = model.scale, model.centre
    return other
