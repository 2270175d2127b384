"""Putting the sections together as a page."""

import os
import warnings
from typing import Any

import jinja2
from matplotlib import style

from widemargin import __version__
from widemargin.io.atomic import replacing
from widemargin.report import machine, quality, reasons, summary
from widemargin.report.subject import Subject

# Text stays text in the pictures, so that the browser can draw any script's letters.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "widemargin",
    "font.size": 9.5,
    "axes.edgecolor": "#7b828a",
}


def write_html(
    model: Any, path: str | os.PathLike[str], X: Any, y: Any = None, *, title: str | None = None
) -> None:
    """Write a report: the data, scores, pictures, explanations, certificate and margin report.

    The page has no scripts and loads nothing. It quotes some of the rows. Nothing is refitted.

    Args:
        model: Any model that ``widemargin.explain`` takes.
        path: The file to write. A failure leaves an earlier one as it was.
        X: The rows to judge it on, at best ones that it was not trained on.
        y: Their labels or targets. Without them the page has no scores.
        title: The page's heading.
    """
    subject = Subject(model, X, y)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # From Matplotlib's font alone.
        tiles, scores = quality.scores(subject)
        sections = [
            summary.data(subject),
            scores,
            quality.boundary(subject),
            reasons.reliance(subject),
            reasons.examples(subject),
            reasons.disagreements(subject),
            machine.tuning(subject),
            machine.structure(subject),
            machine.evidence(subject),
        ]
    loader = jinja2.PackageLoader("widemargin.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = environment.get_template("page.html").render(
        title=title or f"{subject.fitted.name} report",
        lead=summary.lead(subject),
        tiles=tiles + machine.tiles(subject),
        sections=[section for section in sections if section.blocks],
        version=__version__,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")
