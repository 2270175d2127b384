"""scikit-learn's scorers, about a class of any name."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sklearn import metrics
from sklearn.metrics import make_scorer

from widemargin.validation.responses import Responses, quick_score

_TITLES = {
    "balanced_accuracy": "balanced accuracy",
    "r2": "R2",
    "pearson": "Pearson's r",
    "spearman": "Spearman's rho",
    "roc_auc": "auROC",
    "average_precision": "auPRC",
    "d2_pinball_score": "D2 of the pinball loss",
    "share_below": "targets below their prediction",
}
# These assume that the positive class is called 1, unless they are told. With each, what it reads.
_OF_ONE_CLASS = {
    **dict.fromkeys(["f1", "jaccard", "precision", "recall"], "predict"),
    "average_precision": ("decision_function", "predict_proba"),
}
_BRIER = {
    "neg_brier_score": ("brier_score_loss", False),
    "d2_brier_score": ("d2_brier_score", True),
}
_OF_THE_SECOND_CLASS = ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")


@dataclass(frozen=True)
class Measure:
    """A ``scoring`` as a search takes it, its ``name``, and the class that it is about."""

    name: str
    scoring: Any
    label: Any = None

    @classmethod
    def of(cls, name: str, classes: list[Any], positive: Any = None) -> "Measure":
        """Of two ``classes``, the ``positive`` one is by default the second."""
        if name not in (names := metrics.get_scorer_names()):
            raise ValueError(f"`scoring` {name!r} is no scorer. Choose from {', '.join(names)}.")
        if name == "neg_log_loss" and len(classes) > 2:  # A fold's rows may lack a class.
            settings = {"response_method": "predict_proba", "greater_is_better": False}
            return cls(name, make_scorer(metrics.log_loss, labels=classes, **settings))
        if len(classes) != 2:
            return cls(name, name)
        label = classes[1] if positive is None else positive
        if name in _OF_ONE_CLASS:
            metric, reads = getattr(metrics, f"{name}_score"), _OF_ONE_CLASS[name]
            return cls(name, make_scorer(metric, response_method=reads, pos_label=label), label)
        if name in _BRIER:
            settings = {"response_method": "predict_proba", "greater_is_better": _BRIER[name][1]}
            metric = getattr(metrics, _BRIER[name][0])
            return cls(name, make_scorer(metric, pos_label=classes[1], **settings))
        if name in _OF_THE_SECOND_CLASS and label != classes[1]:
            raise ValueError(f"`scoring` {name} is always about {classes[1]!r}.")
        return cls(name, name, label if name in _OF_THE_SECOND_CLASS else None)

    @property
    def needs_probabilities(self) -> bool:
        return any(word in self.name for word in ("log_loss", "brier", "roc_auc_ov"))

    def __call__(self, model: Any, X: Any, y: Any, **params: Any) -> float:
        is_quick = isinstance(model, Responses) and not params
        if is_quick and (score := quick_score(self._scorer, model, y)) is not None:
            return score
        return float(self._scorer(model, X, y, **params))

    @cached_property
    def _scorer(self) -> Any:
        return metrics.get_scorer(self.scoring)

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name)

    def figure(self, score: float) -> str:
        if math.isnan(score):
            return "-"
        if self.name == "width":  # In the target's units.
            return f"{score:.4g}"
        is_share = "accuracy" in self.name or self.name in ("coverage", "share_below")
        return f"{score:.2%}" if is_share else f"{score:.4f}"

    def shown(self, score: float) -> str:
        about = "" if self.label is None else f" (of class {self.label})"
        return f"{self.title}: {self.figure(score)}{about}"
