"""What a model's threshold, costs and intervals do on the report's rows."""

from functools import partial
from typing import Any

import numpy as np

from widemargin.fitted.feature_groups import short
from widemargin.fitted.model import subsample
from widemargin.plot import style
from widemargin.report.blocks import Picture, Remark, Section, Tile
from widemargin.report.subject import Subject
from widemargin.tables.decision_rule import DecisionRule
from widemargin.validation.metrics import interval_scores
from widemargin.validation.thresholds import Scored

_MOST_POINTS = 600


def decisions(subject: Subject) -> tuple[list[Tile], Section]:
    model, section, tiles = subject.fitted, Section("Decisions"), []
    if (rule := model.rule) is not None:
        section.blocks.append(Remark(f"The model's rule: {rule.describe(model.classes)}."))
    if subject.targets is None:
        return [], section
    actual = subject.targets[subject.known]
    if model.intervals is not None:
        return _intervals(subject, actual)
    if rule is not None and rule.costs is not None:
        predicted = model.targets(model.predict(subject.rows), subject.rows)[subject.known]
        tiles.append(("Cost a row", short(rule.costs[actual, predicted].mean())))
    if len(model.classes) == 2 and len(np.unique(actual)) == 2:
        section.blocks += _thresholds(subject, actual, rule or _own_rule(subject))
    return tiles, section


def _own_rule(subject: Subject) -> DecisionRule:
    """The threshold of a machine that was given none."""
    estimator, positive = subject.fitted.estimator, subject.fitted.positive_place
    assert positive is not None
    if not hasattr(estimator, "predict_proba") or estimator._source is not None:
        return DecisionRule(0.0, positive)
    calibration = getattr(estimator, "_calibration", None)
    weights = estimator.class_weight_ if calibration is None else calibration.class_weight
    return DecisionRule(float(weights[1 - positive] / weights.sum()), positive, True)


def _thresholds(subject: Subject, actual: Any, rule: DecisionRule) -> list[Picture]:
    scores = rule.scores(lambda method: getattr(subject.model, method)(subject.X))[subject.known]
    counts = Scored(scores, actual == rule.positive, np.ones(len(actual))).counts()
    chosen: Any = rule.threshold
    reached = int(np.sum(counts.thresholds >= chosen))
    shown = np.unique(np.linspace(0, len(counts.true) - 1, _MOST_POINTS).astype(int))
    name = style.plain(subject.fitted.classes[rule.positive])
    title = f"Threshold on the {'probability of' if rule.on_probability else 'score for'} {name}"

    def draw(curves: list[tuple[str, str, Any, float]], label: str, ax: Any) -> None:
        """Each curve has a name, a colour, its values, and one for where no row is positive."""
        ax, entries = style.axes(ax), []
        for word, colour, values, at_none in curves:
            line = ax.step(counts.thresholds[shown], values[shown], where="post", color=colour)
            value = values[reached - 1] if reached else at_none
            ax.plot(chosen, value, "o", color=colour, mec=style.INK, zorder=3)
            entries.append((line[0], word))
        entries.append((ax.axvline(chosen, color=style.INK, linewidth=1, linestyle="--"), "chosen"))
        style.legend(ax, entries)
        ax.set(xlabel=title, ylabel=label)

    shares = [
        ("precision", style.BLUE, counts.precision, np.nan),
        ("recall", style.ORANGE, counts.recall, 0.0),
    ]
    costs, label = rule.two_costs, "Share of errors" if rule.costs is None else "Cost a row"
    at_none = costs[:, 0] @ [counts.negatives, counts.positives] / len(actual)
    cost = [("cost", style.BLUE, counts.cost(costs), at_none)]
    caption = "The dots mark the model's threshold. A higher one finds fewer rows, more surely."
    cost_caption = "At either end, every row gets the same answer."
    return [
        Picture.of("Precision and recall", caption, partial(draw, shares, "Share")),
        Picture.of("Cost", cost_caption, partial(draw, cost, label)),
    ]


def _intervals(subject: Subject, actual: Any) -> tuple[list[Tile], Section]:
    intervals: Any = subject.fitted.intervals
    predictions = subject.fitted.predict(subject.rows)
    bounds = intervals.bounds(subject.rows, predictions)[subject.known]
    found, predictions = interval_scores(actual, bounds), predictions[subject.known]
    shown = subsample(len(actual), _MOST_POINTS // 2)
    shown = shown[np.argsort(predictions[shown])]

    def draw(ax: Any) -> None:
        places, (lower, upper), own = np.arange(len(shown)), bounds[shown].T, actual[shown]
        bars = style.axes(ax).vlines(places, lower, upper, color=style.tint(style.BLUE, 0.35))
        inside = (lower <= own) & (own <= upper)
        hits = ax.plot(places[inside], own[inside], ".", color=style.BLUE, markersize=4)
        misses = ax.plot(places[~inside], own[~inside], ".", color=style.ORANGE, markersize=6)
        style.legend(ax, [(bars, "interval"), (hits[0], "inside"), (misses[0], "outside")])
        ax.set(xlabel="Rows, by their prediction", ylabel=style.plain(subject.fitted.target_name))
        style.number_ticks(ax.yaxis, 6)

    caption = f"They should hold {100 * intervals.level:g}% of new rows. {len(shown):,} are drawn."
    tiles = [
        ("Interval coverage", f"{found['coverage']:.1%}"),
        ("Mean width", short(found["width"])),
    ]
    picture = Picture.of("Intervals and targets", caption, draw, is_wide=True)
    return tiles, Section("Intervals", [picture])
