"""Scores and failures, as ``GridSearchCV`` records them."""

from dataclasses import dataclass
from traceback import format_exc
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from widemargin.runtime.arrays import Indices
from widemargin.runtime.compat import check_method_params, checked_score, safe_split
from widemargin.tuning.study import Outcome, Params, Study
from widemargin.validation.responses import ACCURACY, Responses, quick_score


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
    if study.scoring is None:  # A TableModel's own score also reads targets such as "3 kg".
        return not is_regressor(study.estimator) or np.asarray(study.y).dtype.kind in "biuf"
    scorers = (study.scorers or {"score": study.scorer}).values()
    return all(type(scorer) is type(ACCURACY) for scorer in scorers)


def score_model(study: Study, model: Any, part: Part) -> Any:
    return checked_score(model, part.X, part.y, study.scorer, part.params, study.error_score)


def score_responses(study: Study, model: Responses, part: Part) -> Any:
    scorer = ACCURACY if study.scoring is None else study.scorer
    score = None if part.params else quick_score(scorer, model, part.y)
    return score_model(study, model, part) if score is None else score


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
