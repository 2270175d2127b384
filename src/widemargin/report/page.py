"""Putting the sections together as a page."""

import warnings

import jinja2
import numpy as np
from matplotlib import style
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from widemargin.io.atomic import replacing
from widemargin.report import chains, decisions, machine, quality, reasons, summary
from widemargin.report.subject import Subject
from widemargin.runtime.inputs import FilePath, SamplesLike
from widemargin.runtime.version import VERSION
from widemargin.sequences.residues import ResidueLabeler

# Text stays text in the pictures, so that the browser can draw any script's letters.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "widemargin",
    "font.size": 9.5,
    "axes.edgecolor": "#7b828a",
}


def write_html(
    model: BaseEstimator,
    path: FilePath,
    X: SamplesLike,
    y: ArrayLike | None = None,
    *,
    title: str | None = None,
) -> None:
    """Write a report: the data, scores, pictures, explanations and certificate.

    The page has no scripts and loads nothing. It quotes some of the rows. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``,
        or be a ``ResidueLabeler``.
    path : str or path-like
        The file to write. A failure leaves an earlier one as it was.
    X : array-like, sparse matrix, data frame or list of str
        The rows to score, preferably ones that the model was not trained on.
    y : array-like of shape (n_samples,), optional
        Their labels or targets. Without them the page has no scores.
    title : str, optional
        The page's heading. By default the estimator's name.

    Raises
    ------
    TypeError
        The model is not one of widemargin's SVMs.
    ValueError
        ``y`` has no usable label or target.
    """
    labeler = model if isinstance(model, ResidueLabeler) else None
    subject = Subject(model, X, y) if labeler is None else chains.of_windows(labeler, X, y)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # From Matplotlib's font alone.
        tiles, scores = quality.scores(subject)
        more_tiles, decided = decisions.decisions(subject)
        if labeler is None:
            lead = summary.introduction(subject)
            sections = [
                summary.data(subject),
                scores,
                decided,
                quality.boundary(subject),
                reasons.importance(subject),
                reasons.examples(subject),
                reasons.disagreements(subject),
            ]
        else:
            lead = chains.introduction(labeler, subject, np.shape(X)[0])
            sections = [scores, chains.chains(subject, X, y)]
        sections += [machine.tuning(subject), machine.structure(subject), machine.evidence(subject)]
    loader = jinja2.PackageLoader("widemargin.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = environment.get_template("page.html").render(
        title=title or f"{subject.fitted.name} report",
        lead=lead,
        tiles=tiles + more_tiles + machine.tiles(subject),
        sections=[section for section in sections if section.blocks],
        version=VERSION,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")
