"""Scores of predictions, under scikit-learn's names. A class is given by its number, from 0."""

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
