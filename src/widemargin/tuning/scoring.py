"""Scores and failures, as ``GridSearchCV`` records them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from traceback import format_exc
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compat import check_method_params, checked_score, safe_split
from widemargin.tuning.study import Outcome, Params, Study

_ACCURACY, _AUROC = get_scorer("accuracy"), get_scorer("roc_auc")


@dataclass(frozen=True)
class Part:
    """Rows to be scored, with their targets and the scorer's arguments for them."""

    X: Any
    y: Any
    params: Params


def parts_to_score(study: Study, model: Any, train: Indices, test: Indices) -> dict[str, Part]:
    """By the name that an outcome has for their scores."""
    wanted = {"test_scores": test} | ({"train_scores": train} if study.return_train_score else {})
    parts = {}
    for name, rows in wanted.items():
        X, y = safe_split(model, study.X, study.y, rows, train)
        parts[name] = Part(X, y, check_method_params(study.X, study.score_params, rows))
    return parts


def needs_only_predictions(study: Study) -> bool:
    """A function of the user's may look at anything in the model, or give it other rows."""
    scorers = (study.scorers or {"score": study.scorer}).values()
    return study.scoring is None or all(type(scorer) is type(_ACCURACY) for scorer in scorers)


def score_model(study: Study, model: Any, part: Part) -> Any:
    return checked_score(model, part.X, part.y, study.scorer, part.params, study.error_score)


def score_responses(study: Study, model: "Responses", part: Part) -> Any:
    """The two usual measures skip scikit-learn's checks, which can outlast a small fit."""
    if is_classifier(model.machine) and np.ndim(part.y) == 1 and not part.params:
        truth, classes = np.asarray(part.y), model.machine.classes_
        if study.scoring is None or vars(study.scorer) == vars(_ACCURACY):
            if (predictions := model.respond("predict")).dtype == truth.dtype:
                return float(np.mean(predictions == truth))
        elif vars(study.scorer) == vars(_AUROC) and len(classes) == 2:
            scores = model.respond("decision_function")
            first, second = (scores[truth == label] for label in classes)
            if len(first) and len(second) and len(first) + len(second) == len(truth):
                return _auroc(first, second)
    return score_model(study, model, part)


def _auroc(negatives: Floats, positives: Floats) -> float:
    """The share of pairs that are in order. A tie counts half."""
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


@dataclass
class Responses:
    """A view of ``machine`` for scorers, whose methods ignore ``X`` and give ``respond(name)``."""

    machine: Any
    respond: Callable[[str], Any]
    unscale: Callable[[Any], Any]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.machine, name)
        if name in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
            # Scorers read the method's name.
            return wraps(found)(lambda X: self.unscale(self.respond(name)))
        return partial(type(self.machine).score, self) if name == "score" else found


def failure(study: Study, seconds: float) -> Outcome:
    """The outcome of the fit whose exception is being handled."""
    if study.error_score == "raise":
        raise
    score: Any = study.error_score
    if study.scorers:
        score = dict.fromkeys(study.scorers, score)
    scores = {"test_scores": score} | ({"train_scores": score} if study.return_train_score else {})
    return {**success(seconds), **scores, "fit_error": format_exc()}


def success(seconds: float, converged: bool = True) -> Outcome:
    """The outcome of a fit, still without its scores."""
    return {"fit_error": None, "fit_time": seconds, "score_time": 0.0, "converged": converged}
