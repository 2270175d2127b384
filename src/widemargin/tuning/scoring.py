"""Scores and failures, as ``GridSearchCV`` records them."""

import copy
from dataclasses import dataclass
from traceback import format_exc
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import _score

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compat import check_method_params, safe_split
from widemargin.tuning.study import Outcome, Params, Study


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


def needs_only_predictions(scorer: Any) -> bool:
    """A function of the user's may look at anything in the model, or give it other rows."""
    if isinstance(scorer, _MultimetricScorer):
        return all(map(needs_only_predictions, scorer._scorers.values()))
    return type(scorer) in (_Scorer, _PassthroughScorer)


def score_model(study: Study, model: Any, part: Part) -> Any:
    return _score(model, part.X, part.y, study.scorer, part.params, study.error_score)


def score_values(study: Study, machine: Any, values: Floats, part: Part) -> Any:
    """The score of a machine whose decision values for ``part`` are known already."""
    stand_in = copy.copy(machine)
    stand_in._decision_values = lambda X, finish=np.asarray: finish(values)
    if is_classifier(machine) and _is_accuracy(study.scorer) and np.ndim(part.y) == 1:
        predictions, truth = stand_in.predict(part.X), np.asarray(part.y)
        # The metric's checks of its input take a tenth as long as a small fit.
        if predictions.dtype == truth.dtype and not part.params:
            return float(np.mean(predictions == truth))
    return score_model(study, stand_in, part)


def _is_accuracy(scorer: Any) -> bool:
    if type(scorer) is _Scorer:
        plain = not scorer._kwargs and scorer._sign == 1 and scorer._response_method == "predict"
        return plain and scorer._score_func is accuracy_score
    return type(scorer) is _PassthroughScorer


def failure(study: Study, seconds: float = 0.0) -> Outcome:
    """The outcome of the fit whose exception is being handled."""
    if study.error_score == "raise":
        raise
    score: Any = study.error_score
    if isinstance(study.scorer, _MultimetricScorer):
        score = dict.fromkeys(study.scorer._scorers, score)
    scores = {"test_scores": score} | ({"train_scores": score} if study.return_train_score else {})
    return {**success(seconds), **scores, "fit_error": format_exc()}


def success(seconds: float, converged: bool = True) -> Outcome:
    """The outcome of a fit, still without its scores."""
    return {"fit_error": None, "fit_time": seconds, "score_time": 0.0, "converged": converged}
