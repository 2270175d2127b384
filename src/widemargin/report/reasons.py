"""What the model relies on, why it scored some rows as it did, and where it disagrees."""

from functools import partial
from typing import Any

import numpy as np

from widemargin.explain.label_issues import label_issues
from widemargin.explain.overall import has_words, quick_importance, top_words
from widemargin.explain.rows import explanations
from widemargin.explain.user_rows import contents
from widemargin.fitted.feature_groups import short, signed
from widemargin.fitted.model import FittedModel
from widemargin.plot import bars
from widemargin.plot.letters import logo, most_important_window
from widemargin.report.blocks import Picture, Remark, Section, Table
from widemargin.report.subject import Subject
from widemargin.sequences import letter_importance

_TOP = 10
_LOGOS, _LOGO_LETTERS = 3, 100
_MOST_WORD_LISTS, _MOST_WIDTHS = 30, 15


def importance(subject: Subject) -> Section:
    model, section = subject.fitted, Section("What it relies on")
    if model.has_columns and subject.count > 1:
        sizes, caption = quick_importance(subject.game, subject.rows, None)
        if len(sizes) > 1:
            draw, height = partial(bars.importance, sizes), 0.8 + 0.24 * min(len(sizes), 15)
            section.blocks.append(Picture.of("Importance", f"{caption}.", draw, height, True))
    if widths := model.widths(subject.rows):
        caption = "The kernel divides each scaled column by its width."
        if len(widths) > _MOST_WIDTHS:
            caption += f" {len(widths) - _MOST_WIDTHS:,} more count less."
        lines = [(name, short(own), f"{share:.1%}") for name, own, share in widths[:_MOST_WIDTHS]]
        headings = ["Column", "Width", "Share of the distance"]
        section.blocks.append(Table("Learnt widths", headings, lines, [1, 2], caption))
    if has_words(model):
        section.blocks.append(_words(subject.model))
    return section


def _words(model: Any) -> Table | Remark:
    try:
        words = top_words(model, top=_TOP + 2)
    except TypeError as error:  # Under some string kernels a word has no weight of its own.
        return Remark(str(error))
    lists = words.groupby("towards", sort=False)["word"].agg(", ".join)[:_MOST_WORD_LISTS]
    caption = "The strongest come first."
    return Table("Top words", ["Towards", "Words"], lists.items(), (), caption, True)


def examples(subject: Subject) -> Section:
    """The rows at each end of the score, or of many classes the surest and the least sure."""
    model, rows = subject.fitted, subject.rows
    is_many = len(model.classes) > 2
    if is_many:
        values = model.class_margins(rows).max(axis=1)
    else:
        values = model.scores(rows, model.mixture(model.positive_place))
    order = np.argsort(-values, kind="stable")
    if model.takes_sequences:
        return Section("Logos", _logos(subject, order[:_LOGOS]))
    section = Section("Why these rows")
    if not model.has_columns:
        return section
    ends = ("The surest", "The least sure") if is_many else ("Highest score", "Lowest score")
    chosen = order[[0, -1]][: subject.count]
    found = explanations(subject.game, rows[chosen], None)
    for end, row, explanation in zip(ends, chosen, found, strict=False):
        caption = f"The model predicts {_outcome(model, explanation.prediction)}."
        if subject.targets is not None and row in subject.known:
            caption += f" The answer is {_outcome(model, subject.comparison['label'].iloc[row])}."
        draw = partial(bars.contributions, explanation, top=_TOP)
        height = 1.1 + 0.25 * len(explanation._steps(_TOP))
        section.blocks.append(Picture.of(f"{end}: {subject.name(row)}", caption, draw, height))
    return section


def _outcome(model: FittedModel, value: Any) -> str:
    if not model.has_labels:
        return "a usual row" if value > 0 else "an outlier"
    return short(value) if model.is_regression else str(value)


def _logos(subject: Subject, chosen: Any) -> list[Remark | Table | Picture]:
    model, inner = subject.fitted, subject.fitted.table or subject.fitted.estimator
    text = "Each letter is as tall as its share of the score, in the highest-scoring sequences."
    blocks: list[Remark | Table | Picture] = [Remark(text)]
    for row in chosen:
        if not (string := subject.rows[row]):
            continue
        label = model.predict(subject.rows[[row]])[0] if len(model.classes) > 2 else None
        try:
            [shares] = letter_importance.importance(inner, [string], label=label)
            part = most_important_window(np.abs(shares), _LOGO_LETTERS)
            caption = f"Score {signed(shares.sum())}" + f" for {label}" * (label is not None) + "."
            if len(string) > _LOGO_LETTERS:
                caption += f" The weightiest {_LOGO_LETTERS} of {len(string):,} letters."
            draw = partial(logo, string[part], shares[part], start=part.start)
            blocks.append(Picture.of(f"Logo of {subject.name(row)}", caption, draw, 1.7, True))
        except (ImportError, TypeError) as error:  # No Logomaker, or a kernel of the user's own.
            return [Remark(str(error))]
    return blocks


def disagreements(subject: Subject) -> Section:
    model, section = subject.fitted, Section("Rows to check")
    if not model.has_labels:
        values = model.scores(subject.rows)
        worst = np.argsort(values, kind="stable")[: np.clip(np.sum(values < 0), 1, _TOP)]
        title, headings, cells = "The most unusual", ["Score"], [[signed(values[i])] for i in worst]
        caption, numeric = "", [1]
    elif subject.targets is None or (found := label_issues(model, subject.comparison)).empty:
        return section
    else:
        worst, title = found.index[:_TOP].to_numpy(), "Where model and label disagree most"
        headings = ["Label", "Prediction", "Error" if model.is_regression else "Margin"]
        cells = [
            [_outcome(model, label), _outcome(model, prediction), signed(margin)]
            for label, prediction, margin in found[:_TOP].itertuples(index=False)
        ]
        caption = "Either the label or the model is wrong."
        fault = "are mispredicted and have a negative margin"
        if model.is_regression:
            fault = "have a large error"
        caption += f" In all, {len(found):,} rows {fault}." * (len(found) > _TOP)
        numeric = [1, 2, 3] if model.is_regression else [3]
    rows = [
        [subject.names[row], *own, content]
        for row, own, content in zip(worst, cells, contents(model, subject.X, worst), strict=True)
    ]
    headings = [str(subject.names.name or "row").capitalize(), *headings, "Content"]
    section.blocks.append(Table(title, headings, rows, numeric, caption, True))
    return section
