"""The measures by which ``train`` tunes and scores a model, and those of always guessing."""

import math
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import d2_pinball_score, make_scorer

from widemargin.runtime.notes import note
from widemargin.tuning.preprocessing import locate
from widemargin.validation.metrics import CORRELATIONS, interval_scores, mean_cost, share_below
from widemargin.validation.scorers import Measure
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.decisions import Decisions
from widemargin.workflow.log import tell
from widemargin.workflow.model_input import takes_strings
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.prediction_columns import Recorded, prediction_columns
from widemargin.workflow.target import Target

_NEVER_GUESSED = ("coverage", "width", "share_below", *CORRELATIONS)
_GOOD_AUROC, _ROUNDING = 0.7, 1e-9


class _OfOneTarget:
    """``usual`` and ``extra`` are printed on a line each. The ``chief`` is the one of tuning."""

    def __init__(
        self, model: Any, target: Target, decisions: Decisions, options: TrainOptions, ranks: bool
    ) -> None:
        classes, positive = target.classes, target.positive
        self.recorded, self._quantile = Recorded(classes, positive, target.name), options.quantile
        self._rule = rule = decisions.rule
        # Tuning for plain accuracy would undo what the weights ask for.
        is_balanced = str(options.class_weight).lower() == "balanced"
        name = "balanced_accuracy" if is_balanced else "accuracy" if classes else "r2"
        self.chief = Measure.of(options.scoring or name, classes, positive)
        self.extra = _of_decisions(decisions, classes)
        if options.quantile is not None:
            self.extra.append(Measure("share_below", make_scorer(share_below)))
            if options.scoring is None:
                scorer = make_scorer(d2_pinball_score, alpha=options.quantile)
                self.chief = Measure("d2_pinball_score", scorer)
        usual = {self.chief.name: self.chief}
        if not classes and takes_strings(locate(model)[1]):
            usual |= {name: Measure(name, make_scorer(f)) for name, f in CORRELATIONS.items()}
        if len(classes) == 2:
            about = target.rarer if positive is None else positive
            usual.setdefault("roc_auc", Measure.of("roc_auc", classes))
            area = Measure.of("average_precision", classes, about)
            if usual.setdefault(area.name, area).label != about:
                usual[f"{area.name}_{about}"] = area
        if (ranks or rule) and not options.scoring:  # A rule goes by the scores, not by the labels.
            if len(classes) == 2:
                self.chief = usual["roc_auc"]
            elif rule:
                self.chief = usual["neg_log_loss"] = Measure.of("neg_log_loss", classes)
        self.usual = usual
        self.by_name = {each.name: each for each in self.extra} | usual
        if self.chief.needs_probabilities and not hasattr(model, "predict_proba"):
            raise ValueError(f"`scoring` {self.chief.name} needs `probability=True`.")

    def scores(
        self, table: pd.DataFrame, y: Any, weights: Any, names: Any = None
    ) -> dict[str, float]:
        """Of a table of predictions. One that is undefined on these rows is NaN."""
        model = self.recorded.responses(table)
        params = {} if weights is None else {"sample_weight": weights}
        with warnings.catch_warnings(action="ignore"):
            return {
                name: self.by_name[name](model, table, y, **params)
                for name in names or self.by_name
            }

    def ranks_but_labels_poorly(self, scores: dict[str, float]) -> bool:
        """As with a rare class, or far more columns than rows, when all rows get one label."""
        name = next(iter(self.usual))
        if self._rule or name not in ("accuracy", "balanced_accuracy") or name not in scores:
            return False
        is_like_guessing = scores[name] <= scores[f"{name}_baseline"] + _ROUNDING
        return is_like_guessing and scores.get("roc_auc", 0) >= _GOOD_AUROC

    def guessed(self, y: pd.Series, weights: Any) -> dict[str, float]:
        """In each measure, the best that one answer for all rows can do."""
        answers, shares = self._constant_answers(y, weights)
        names = [name for name in self.by_name if name not in _NEVER_GUESSED]
        tables = (
            self.recorded.constant(len(y), each, shares / (shares.sum() or 1)) for each in answers
        )
        found = pd.DataFrame([self.scores(table, y, weights, names) for table in tables])
        return {
            name: float(own.min() if name == "cost" else own.max()) for name, own in found.items()
        }

    def _constant_answers(self, y: pd.Series, weights: Any) -> tuple[list[Any], Any]:
        """The answers that may be best for all rows, and the weight of each class."""
        if not (classes := self.recorded.classes):
            answers = [np.average(y, weights=weights), np.quantile(y, self._quantile or 0.5)]
            return answers, np.empty(0)
        shares = np.bincount(pd.Index(classes).get_indexer(y), weights, len(classes))
        if len(classes) == 2:
            return classes, shares
        answers = [classes[shares.argmax()]]
        if self._rule and self._rule.costs is not None:
            answers.append(classes[(shares @ self._rule.costs).argmin()])
        return answers, shares


def _of_decisions(decisions: Decisions, classes: list[Any]) -> list[Measure]:
    if decisions.level is not None:
        return [Measure(name, partial(_of_intervals, name)) for name in ("coverage", "width")]
    found = []
    if (rule := decisions.rule) and rule.costs is not None:
        found.append(Measure("cost", make_scorer(mean_cost, costs=rule.costs, classes=classes)))
    if rule and len(classes) == 2:
        names = ["precision", "recall", *["f1"] * (decisions.goal == "f1")]
        found += [Measure.of(name, classes, classes[rule.positive]) for name in names]
    return found


def _of_intervals(name: str, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return interval_scores(y, model.predict_interval(X), sample_weight)[name]


@dataclass
class _MeanOfTargets:
    """A scorer for a search on several targets."""

    parts: list[_OfOneTarget]

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        table = pd.DataFrame(prediction_columns(model, X, scores=True))
        params = {} if sample_weight is None else {"sample_weight": sample_weight}
        scores = [
            part.chief(part.recorded.responses(table), table, y[part.recorded.target], **params)
            for part in self.parts
        ]
        return float(np.mean(scores))


class Measures:
    """Of several targets, a measure's own name stands for its mean, and ``r2_a`` for that of ``a``.

    With ``ranks``, tuning on two classes follows auROC, unless the options name another measure.
    """

    def __init__(
        self,
        model: Any,
        data: Dataset,
        target: Target,
        decisions: Decisions,
        options: TrainOptions,
        ranks: bool,
    ) -> None:
        self._parts = [
            _OfOneTarget(model, each, decisions, options, ranks)
            for each in target.parts or [target]
        ]
        first = self._parts[0]
        self.chief = first.chief
        self._lines = [
            first.usual,
            {each.name: each for each in first.extra if each.name not in first.usual},
        ]
        if target.parts:
            self.chief = Measure(first.chief.name, _MeanOfTargets(self._parts))
            self._lines = [{name: Measure(name, None) for name in line} for line in self._lines]
        try:
            if options.scoring:
                self.guessed(data)
        except (ValueError, AttributeError) as error:
            name = self.chief.name
            raise ValueError(f"`scoring` {name} does not suit the target: {error}") from None

    def scores(
        self, table: pd.DataFrame, data: Dataset, only_chief: bool = False
    ) -> dict[str, float]:
        names = [self.chief.name] if only_chief else None
        return self._joined(
            [p.scores(table, y, data.weights, names) for p, y in self._targets(data)]
        )

    def guessed(self, data: Dataset) -> dict[str, float]:
        return self._joined([part.guessed(y, data.weights) for part, y in self._targets(data)])

    def _targets(self, data: Dataset) -> list[tuple[_OfOneTarget, pd.Series]]:
        if data.y.ndim == 1:
            return [(self._parts[0], data.y)]
        return [(part, data.y[part.recorded.target]) for part in self._parts]

    def _joined(self, scores: list[dict[str, float]]) -> dict[str, float]:
        if self._parts[0].recorded.target is None:
            return scores[0]
        return by_target(
            dict(zip((part.recorded.target or "" for part in self._parts), scores, strict=True))
        )

    def tell(self, scores: dict[str, float], opening: str, extent: str, spread: str) -> None:
        """``scores`` also has each one's ``_std`` and ``_baseline``."""
        for line, remark in zip(self._lines, (f" ({extent})", ""), strict=True):
            if not (shown := {name: measure for name, measure in line.items() if name in scores}):
                continue
            tell(f"{opening} {', '.join(m.shown(scores[n]) for n, m in shown.items())}{remark}")
            spreads, guesses = (
                ", ".join(m.figure(scores.get(f"{n}_{ending}", math.nan)) for n, m in shown.items())
                for ending in ("std", "baseline")
            )
            guessing = f" Always guessing: {guesses}." * bool(guesses.strip("-, "))
            tell(f"  Spread: {spreads} ({spread}).{guessing}")
        if (names := [part.recorded.target for part in self._parts])[0] is not None:
            chief = self.chief
            own = (f"{n} {chief.figure(scores.get(f'{chief.name}_{n}', math.nan))}" for n in names)
            tell(f"  Those are means. Each target's {chief.title}: {', '.join(own)}.")
        elif self._parts[0].ranks_but_labels_poorly(scores):
            note(
                "The scores rank the rows, but the labels are no better than guessing. "
                "`threshold='f1'` or `class_weight='balanced'` moves the boundary."
            )


def by_target(scores: dict[str, dict[str, float]]) -> dict[str, float]:
    """The mean of each measure that all targets have, and then each target's own."""
    table = pd.DataFrame(scores)
    shared = [name for name in table.index if all(name in own for own in scores.values())]
    each = {f"{name}_{target}": v for target, own in scores.items() for name, v in own.items()}
    return table.loc[shared].mean(axis=1).to_dict() | each
