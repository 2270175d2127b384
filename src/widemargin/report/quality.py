"""How well the model does, and where its boundary lies."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from widemargin.fitted.feature_groups import short
from widemargin.plot import calibration, decision_surface, margins
from widemargin.plot.style import BLUE, GREY, INK, MOST_IN_LEGEND, axes, number_ticks, plain
from widemargin.report.blocks import Picture, Remark, Section, Table, Tile
from widemargin.report.subject import Subject
from widemargin.validation.metrics import (
    CORRELATIONS,
    by_class,
    classification_scores,
    quantile_scores,
    regression_scores,
)

_MOST_CLASSES = 30


def scores(subject: Subject) -> tuple[list[Tile], Section]:
    model, section = subject.fitted, Section("Scores")
    if not model.has_labels:
        return [("Outliers", f"{np.mean(model.predict(subject.rows) < 0):.1%}")], section
    if subject.targets is None:
        section.blocks.append(Remark("These rows have no right answers, so there are no scores."))
        return [], section
    if subject.is_training is not False:
        opening = "These are" if subject.is_training else "If these are"
        text = f"{opening} the training rows, {'so ' * bool(subject.is_training)}the scores flatter"
        section.blocks.append(Remark(f"{text} the model. Judge it by rows that it has not seen."))
    if unknown := subject.count - len(subject.known):
        what = "Rows with no target are left out"
        if not model.is_regression:
            what = "Rows whose labels training never saw count as errors in the accuracy"
        section.blocks.append(Remark(f"{what}: there are {unknown:,}."))
    return (_regression if model.is_regression else _classification)(subject, section), section


def _regression(subject: Subject, section: Section) -> list[Tile]:
    actual, predicted = subject.comparison.iloc[subject.known, :2].to_numpy(np.float64).T

    def draw(ax: Any) -> None:
        metrics.PredictionErrorDisplay.from_predictions(
            actual,
            predicted,
            kind="actual_vs_predicted",
            random_state=0,
            ax=axes(ax),
            scatter_kwargs={"color": BLUE, "s": 10, "alpha": 0.5, "linewidths": 0},
            line_kwargs={"color": INK, "linewidth": 1},
        )
        name = plain(subject.fitted.target_name)
        ax.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}", aspect="auto")
        number_ticks(ax.xaxis, 6)
        number_ticks(ax.yaxis, 6)

    caption = "A perfect model would put every row on the line."
    if (quantile := subject.fitted.quantile) is not None:
        caption = f"The model aims to have {100 * quantile:g}% of the rows below the line."
    caption += " At most 1,000 rows are drawn."
    section.blocks += [Picture.of("Actual against predicted", caption, draw), _margins(subject)]
    found = regression_scores(actual, predicted)
    if quantile is not None:
        found = quantile_scores(actual, predicted, quantile)
        return [
            (f"Below the {quantile:g} quantile", f"{found['share_below']:.1%}"),
            ("D² of the pinball loss", f"{found['d2_pinball_score']:.3f}"),
            ("Mean pinball loss", short(found["mean_pinball_loss"])),
        ]
    correlations = CORRELATIONS.items() if subject.fitted.takes_sequences else ()
    return [
        *((name.title(), f"{find(actual, predicted):.3f}") for name, find in correlations),
        ("R²", f"{found['r2']:.3f}"),
        ("RMS error", short(found["root_mean_squared_error"])),
        ("Mean absolute error", short(found["mean_absolute_error"])),
    ]


def _classification(subject: Subject, section: Section) -> list[Tile]:
    model, known = subject.fitted, subject.known
    codes, actual = np.arange(len(model.classes)), subject.targets[known]
    predicted = model.targets(subject.comparison["prediction"].iloc[known].tolist(), known)
    classes = by_class(actual, predicted, len(codes)).set_axis(model.classes)
    values = None
    if len(codes) == 2 and classes["rows"].all():
        values = subject.comparison["margin"].to_numpy()[known] * (2 * actual - 1)
    found = classification_scores(actual, predicted, values)
    tiles = [
        ("Accuracy", f"{found['accuracy'] * len(known) / subject.count:.2%}"),
        ("Balanced accuracy", f"{found['balanced_accuracy']:.2%}"),
    ]
    shown = classes.iloc[
        np.sort(classes["recall"].to_numpy().argsort(kind="stable")[:_MOST_CLASSES])
    ]
    rows = [(name, f"{n:,}", *map(_share, shares)) for name, n, *shares in shown.itertuples()]
    caption = "Precision: how often a prediction is right. Recall: how much of the class is found."
    caption += f" These {len(shown)} have the lowest recall." * (len(shown) < len(codes))
    headings = ["Class", "Rows", "Precision", "Recall"]
    section.blocks.append(Table("By class", headings, rows, [1, 2, 3], caption))
    if len(codes) <= _MOST_CLASSES:
        confusion = metrics.confusion_matrix(actual, predicted, labels=codes)
        draw = partial(_confusion, confusion, model.classes)
        section.blocks.append(Picture.of("Confusion", "", draw, 2.4 if len(codes) < 4 else 4.2))
    if values is not None:
        tiles.append(("auROC", f"{found['roc_auc']:.4f}"))
        about = model.positive_place
        caption = f"What moving the threshold would do, with {model.classes[about]} as positive."
        curve = actual == about, values if about else -values
        section.blocks.append(Picture.of("ROC curve", caption, lambda ax: _roc(ax, *curve)))
    if hasattr(subject.model, "predict_proba"):
        caption = "Probabilities can be trusted where the curve follows the diagonal."
        section.blocks.append(_drawn("Calibration", caption, calibration, subject))
    halves = sum(not isinstance(block, Remark) for block in section.blocks)
    picture = _margins(subject, is_wide=halves % 2 == 0)
    picture.caption += _why_counts_differ(subject, int(np.sum(actual != predicted)))
    section.blocks.append(picture)
    return tiles


def _why_counts_differ(subject: Subject, errors: int) -> str:
    """Empty if as many rows lie on a wrong side as are predicted wrongly."""
    if errors == np.sum(subject.comparison["margin"] < 0):
        return ""
    estimator = subject.fitted.estimator
    if subject.fitted.rule is not None:
        cause = "the model decides by its own rule, and not at the boundary"
    elif getattr(estimator, "probability", False) and estimator._source is None:
        cause = "the model decides by its probabilities, and odds are not even at the boundary"
    elif len(subject.fitted.classes) > 2:
        cause = "a class can lose to one rival and still win overall"
    else:
        cause = "a row on the boundary itself goes to one of the classes"
    return f" The scores count {errors:,} error{'s' * (errors != 1)} instead, because {cause}."


def _share(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.2%}"


def _confusion(counts: Any, classes: Any, ax: Any) -> None:
    names = [plain(name, 14) for name in classes]
    is_crowded = len(names) * max(map(len, names)) > 44
    metrics.ConfusionMatrixDisplay(counts, display_labels=names).plot(
        ax=ax,
        cmap="Blues",
        colorbar=False,
        include_values=len(names) <= MOST_IN_LEGEND,
        values_format=",d",
        xticks_rotation="vertical" if is_crowded else "horizontal",
        text_kw={"fontsize": "small"},
    )
    ax.set(aspect="auto", xlabel="Predicted", ylabel="Actual")


def _roc(ax: Any, actual: Any, values: Any) -> None:
    metrics.RocCurveDisplay.from_predictions(actual, values, ax=axes(ax)).line_.set(color=BLUE)
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    ax.set(aspect="auto", xlabel="False positive rate", ylabel="True positive rate")
    ax.get_legend().remove()


def _margins(subject: Subject, is_wide: bool = False) -> Picture:
    if subject.fitted.is_regression:
        caption = "Errors within the tube cost nothing." * bool(subject.fitted.tube)
        return _drawn("Errors", caption, margins, subject)
    if not subject.fitted.has_labels:
        return _drawn("Scores", "Rows below zero are outliers.", margins, subject, 2.6, True)
    caption = "How far each row lies on its own class's side. Below 0 it is on a wrong side."
    return _drawn("Margins", caption, margins, subject, 3.6, is_wide)


def boundary(subject: Subject) -> Section:
    model, section = subject.fitted, Section("The boundary")
    caption = "The solid line is the boundary, and dashed lines are the edges of the margin."
    if model.rule is not None:
        caption += f" The rule differs: {model.rule.describe(model.classes)}."
    if model.is_regression:
        section.title, caption = "The fit", "A row that is predicted well has the hue behind it."
        if (quantile := model.quantile) is not None:
            caption = f"The background is the predicted {quantile:g} quantile."
    elif not model.has_labels:
        caption = "The solid line parts usual rows from outliers."
    if not (model.is_regression or subject.is_training) and model.has_support_vectors:
        caption += " The circled points are support vectors, which are rows of the training set."
    section.blocks.append(_drawn("Decision surface", caption, decision_surface, subject, 5, True))
    if not model.has_labels:
        section.blocks.append(_margins(subject))
    return section


def _drawn(title: str, caption: str, function: Any, subject: Subject, *size: Any) -> Picture:
    return Picture.of(title, caption, partial(function, subject.model, subject.X, subject.y), *size)
