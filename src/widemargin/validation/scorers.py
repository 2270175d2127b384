"""scikit-learn's scorers, about a class of any name."""

from dataclasses import dataclass
from typing import Any

from sklearn import metrics
from sklearn.metrics import make_scorer

_TITLES = {
    "balanced_accuracy": "balanced accuracy",
    "r2": "R2",
    "roc_auc": "auROC",
    "average_precision": "auPRC",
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
        return float(metrics.get_scorer(self.scoring)(model, X, y, **params))

    def shown(self, score: float) -> str:
        figure = f"{score:.2%}" if "accuracy" in self.name else f"{score:.4f}"
        about = "" if self.label is None else f" (of class {self.label})"
        return f"{_TITLES.get(self.name, self.name)}: {figure}{about}"
