"""The options ``cost``, ``threshold`` and ``interval``, and what they add to a fitted model."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from widemargin.runtime.arrays import Floats
from widemargin.runtime.notes import warn
from widemargin.tables.cells import listed
from widemargin.tables.decision_rule import DecisionRule
from widemargin.tables.intervals import Intervals, fewest_rows
from widemargin.tables.labels import find_label
from widemargin.tables.model import TableModel
from widemargin.validation.thresholds import Scored
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.log import tell
from widemargin.workflow.option import pairs
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.prediction_columns import Recorded
from widemargin.workflow.target import Target

_TIED = 2e-3  # Scores closer than this differ only within the solver's tolerance.
_SUREST = 1e-15  # A probability nearer to 0 or 1 has no finite log odds.


@dataclass(frozen=True)
class Decisions:
    """A ``rule``, whose threshold may yet have to meet a ``goal``, or the intervals' ``level``.

    The goal is "cost", "f1", or a ``share`` of "recall" or "precision".
    """

    rule: DecisionRule | None = None
    goal: str | None = None
    share: float = math.nan
    level: float | None = None
    classes: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, options: TrainOptions, target: Target, n_rows: int) -> "Decisions":
        if (level := options.interval) is not None and n_rows < fewest_rows(level):
            raise ValueError(
                f"`interval` {level:g} needs at least {fewest_rows(level):,} rows, and there are "
                f"{n_rows:,}. Ask for a smaller share."
            )
        if not options.cost and options.threshold is None:
            return cls(level=level)
        classes, positive = target.classes, 1
        if target.positive is not None:
            positive = classes.index(target.positive)
        rule = DecisionRule(None, positive, options.probability or len(classes) > 2)
        if options.cost:
            rule.costs = _costs(options.cost, classes)
            return cls(rule, "cost" if len(classes) == 2 else None, classes=classes)
        if len(classes) != 2:
            raise ValueError(
                f"`threshold` parts two classes, and there are {len(classes):,}. Use `cost`."
            )
        goal, number = _goal(options.threshold, rule.on_probability)
        if goal and target.positive is None and target.rarer != classes[1]:
            warn(
                f"`threshold` is about {classes[1]!r}, the class that sorts last. If you mean the "
                f"rarer one, {target.rarer!r}, name it with `positive`."
            )
        return cls(rule, goal, number) if goal else cls(replace(rule, threshold=number))

    @property
    def are_learnt(self) -> bool:
        """Whether they need out-of-fold predictions."""
        return self.goal is not None or self.level is not None

    def add_to(self, model: TableModel, data: Dataset, held_out: pd.DataFrame | None) -> None:
        """``held_out`` is as ``out_of_fold`` gives it, if they ``are_learnt``."""
        model._rule = rule = self.rule
        if rule and rule.costs is not None:  # A fold may lack a class.
            own = [self.classes.index(label) for label in model.classes_.tolist()]
            model._rule = replace(rule, costs=rule.costs[np.ix_(own, own)])
        if held_out is None:
            return
        data = data.take(held_out.index.to_numpy())
        weights = np.ones(len(data)) if data.weights is None else data.weights
        data, held_out, weights = data.take(used := weights > 0), held_out[used], weights[used]
        if self.level is not None:
            known = held_out["prediction"].to_numpy(), data.y.to_numpy(), weights, data.groups
            model._intervals = Intervals.learn(self.level, model.encode(data.X), *known)
        elif rule := self.rule:
            scores = rule.scores(Recorded(model.classes_.tolist()).responses(held_out).respond)
            scored = Scored(scores, data.y.to_numpy() == model.classes_[rule.positive], weights)
            model._rule = replace(rule, threshold=(threshold := self._threshold(rule, scored)))
            if not rule.on_probability and np.mean(np.abs(scores - threshold) < _TIED) > 0.25:
                warn(
                    "Many rows have nearly the threshold's own score, so the rule may not hold on "
                    "new rows. Try `loss='squared_hinge'` or `class_weight='balanced'`."
                )

    def _threshold(self, rule: DecisionRule, scored: Scored) -> float:
        if scored.is_positive.all() or not scored.is_positive.any():
            raise ValueError("a threshold needs held-out rows of both classes.")
        if self.goal == "recall":
            if (
                self.share < 1
                and (count := scored.is_positive.sum()) * (1 - self.share) < self.share
            ):
                warn(f"{count} positive rows are too few to promise a recall of {self.share:g}.")
            return scored.for_recall(self.share)
        if self.goal == "precision":
            threshold, reached = scored.for_precision(self.share)
            if reached < self.share:
                warn(
                    f"No threshold gives a precision of {self.share:g}. The one that is used gave "
                    f"the most there was, {reached:.3f}."
                )
            return threshold
        if rule.on_probability:
            scored = replace(scored, scores=logit(scored.scores.clip(_SUREST, 1 - _SUREST)))
        found = scored.best_for_f1() if rule.costs is None else scored.least_costly(rule.two_costs)
        return float(expit(found)) if rule.on_probability else found

    def describe(self, model: TableModel) -> None:
        if self.level is not None:
            tell(f"Intervals: lower and upper should hold {100 * self.level:g}% of new targets.")
        if model._rule is not None:
            aims = {"cost": "the least cost", "f1": "the best f1"}
            aim = aims.get(self.goal or "", f"a {self.goal} of {self.share:g}")
            why = f", chosen on out-of-fold scores for {aim}" * bool(self.goal)
            tell(f"Rule: {model._rule.describe(model.classes_)}{why}.")


def _goal(given: Any, on_probability: bool) -> tuple[str | None, float]:
    goal, _, text = (part.strip() for part in str(given).lower().rpartition("="))
    if (goal, text) == ("", "f1"):
        return "f1", math.nan
    number = _number(text)
    if not goal and on_probability and (number <= 0 or number >= 1):
        raise ValueError(f"With `probability`, `threshold` must lie between 0 and 1, not {text}.")
    if (goal in ("recall", "precision") and 0 < number <= 1) or not (goal or math.isnan(number)):
        return goal or None, number
    raise ValueError(
        "`threshold` takes a number, f1, or a share up to 1 as in recall=0.9 or precision=0.9, "
        f"and not {given!r}."
    )


def _number(given: Any) -> float:
    """NaN unless it is a finite one."""
    with suppress(ValueError):
        if isinstance(given, str | Real) and math.isfinite(number := float(given)):
            return number
    return math.nan


def _costs(given: Any, classes: list[Any]) -> Floats:
    """True classes by predicted ones."""
    usage = "`cost` takes TRUE:PREDICTED=X, such as bad:good=5"
    costs, seen = 1 - np.eye(len(classes)), set()
    for name, value in pairs(given, usage):
        # A label may have a colon of its own.
        ways = (
            [(name[:at], name[at + 1 :]) for at, mark in enumerate(name) if mark == ":"]
            if isinstance(name, str)
            else [name]
        )
        ways = [way for way in ways if isinstance(way, tuple) and len(way) == 2]
        found = [[find_label(str(part).strip(), classes) for part in way] for way in ways]
        found = [labels for labels in found if None not in labels]
        if len(found) != 1 or math.isnan(cost := _number(value)):
            raise ValueError(f"{usage}, not '{name}={value}'. The labels are {listed(classes)}.")
        place = tuple(map(classes.index, found[0]))
        if place in seen and costs[place] != cost:
            raise ValueError(f"`cost` gives {name} both {costs[place]:g} and {cost:g}.")
        costs[place] = cost
        seen.add(place)
    if len(wrong := np.flatnonzero(costs.diagonal() > costs.min(axis=1))):
        raise ValueError(f"`cost` makes it dearer to get {classes[wrong[0]]!r} right than wrong.")
    return costs
