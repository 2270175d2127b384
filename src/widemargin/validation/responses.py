"""Scoring what a model gave for some rows, without asking it again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags

from widemargin.runtime.arrays import Floats
from widemargin.tables.decision_rule import Respond

ACCURACY, _AUROC = get_scorer("accuracy"), get_scorer("roc_auc")
_METHODS = (
    "predict",
    "decision_function",
    "predict_proba",
    "predict_log_proba",
    "predict_interval",
)


@dataclass
class Responses:
    """A view of ``machine`` for scorers, whose methods ignore ``X`` and give ``respond(name)``."""

    machine: Any
    respond: Respond
    unscale: Callable[[Any], Any] = np.asarray

    def __sklearn_tags__(self) -> Any:  # scikit-learn 1.6 looks for it on the class.
        return get_tags(self.machine)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.machine, name)
        if name in _METHODS:  # Scorers read the method's name.
            return wraps(found)(lambda X: self.unscale(self.respond(name)))
        return partial(type(self.machine).score, self) if name == "score" else found


def quick_score(scorer: Any, model: Responses, y: Any) -> float | None:
    """The two usual measures, without scikit-learn's checks, which can outlast a small fit."""
    if np.ndim(y) != 1 or not is_classifier(model.machine):
        return None
    truth, classes = np.asarray(y), model.machine.classes_
    if vars(scorer) == vars(ACCURACY):
        if (predictions := model.respond("predict")).dtype == truth.dtype:
            return float(np.mean(predictions == truth))
    elif vars(scorer) == vars(_AUROC) and len(classes) == 2:
        scores = model.respond("decision_function")
        first, second = (scores[truth == label] for label in classes)
        if len(first) and len(second) and len(first) + len(second) == len(truth):
            return _auroc(first, second)
    return None


def _auroc(negatives: Floats, positives: Floats) -> float:
    """The share of pairs that are in order. A tie counts half."""
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))
