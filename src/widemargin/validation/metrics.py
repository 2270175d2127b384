"""Scores of predictions, under scikit-learn's names. A class is given by its number, from 0."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import metrics

from widemargin.runtime.arrays import Floats, Indices


def regression_scores(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    return {
        "r2": float(metrics.r2_score(truth, predicted)),
        "root_mean_squared_error": float(metrics.root_mean_squared_error(truth, predicted)),
        "mean_absolute_error": float(metrics.mean_absolute_error(truth, predicted)),
    }


def pearson(truth: ArrayLike, predicted: ArrayLike, sample_weight: Any = None) -> float:
    """NaN if either is constant."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if not (np.ptp(truth) and np.ptp(predicted)):
        return np.nan
    (a, both), (_, b) = np.cov(truth, predicted, aweights=sample_weight, ddof=0)
    return float(both / np.sqrt(a * b))


def spearman(truth: ArrayLike, predicted: ArrayLike, sample_weight: Any = None) -> float:
    return pearson(_ranks(truth, sample_weight), _ranks(predicted, sample_weight), sample_weight)


def _ranks(values: ArrayLike, sample_weight: Any) -> Floats:
    """The weight below each value, and half of that at it: a weight of 2 counts a row twice."""
    places = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(places, sample_weight)
    return (np.cumsum(totals) - totals / 2)[places]


CORRELATIONS = {"pearson": pearson, "spearman": spearman}


def quantile_scores(truth: ArrayLike, predicted: ArrayLike, quantile: float) -> dict[str, float]:
    return {
        "d2_pinball_score": float(metrics.d2_pinball_score(truth, predicted, alpha=quantile)),
        "mean_pinball_loss": float(metrics.mean_pinball_loss(truth, predicted, alpha=quantile)),
        "share_below": share_below(truth, predicted),
    }


def share_below(truth: ArrayLike, predicted: ArrayLike, sample_weight: Any = None) -> float:
    return float(np.average(np.less(np.asarray(truth), predicted), weights=sample_weight))


def interval_scores(
    truth: ArrayLike, bounds: Floats, sample_weight: Any = None
) -> dict[str, float]:
    (lower, upper), truth = bounds.T, np.asarray(truth)
    parts = {"coverage": (lower <= truth) & (truth <= upper), "width": upper - lower}
    return {name: float(np.average(part, weights=sample_weight)) for name, part in parts.items()}


def mean_cost(
    truth: ArrayLike, predicted: ArrayLike, costs: Floats, classes: Any, sample_weight: Any = None
) -> float:
    """For each row. The labels are among ``classes``, and ``costs`` is true by predicted."""
    places = tuple(pd.Index(classes).get_indexer(labels) for labels in (truth, predicted))
    return float(np.average(costs[places], weights=sample_weight))


def by_class(truth: Indices, predicted: Indices, n_classes: int) -> pd.DataFrame:
    """Each class's ``rows``, ``precision`` and ``recall``. One that is undefined is NaN."""
    precision, recall, _, counts = metrics.precision_recall_fscore_support(
        truth, predicted, labels=np.arange(n_classes), average=None, zero_division=np.nan
    )
    return pd.DataFrame({"rows": counts.astype(int), "precision": precision, "recall": recall})


def classification_scores(
    truth: Indices,
    predicted: Indices,
    values: Floats | None = None,
    probabilities: Floats | None = None,
    positive: int = 1,
) -> dict[str, float]:
    """With the decision ``values`` of two classes, average precision is of class ``positive``."""
    is_right = pd.Series(truth == predicted)
    recalls = is_right.groupby(truth).mean()
    scores = {"accuracy": is_right.mean(), "balanced_accuracy": recalls.mean()}
    if values is not None:
        scores["roc_auc"] = metrics.roc_auc_score(truth, values)
        signed = values if positive else -values
        scores["average_precision"] = metrics.average_precision_score(truth == positive, signed)
    if probabilities is not None:
        classes = np.arange(probabilities.shape[1])
        scores["log_loss"] = metrics.log_loss(truth, probabilities, labels=classes)
    return {name: float(score) for name, score in scores.items()}
