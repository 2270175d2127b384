"""Bar charts of what ``widemargin.explain`` finds."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from widemargin.explain import Explanation
from widemargin.fitted.feature_groups import short, signed
from widemargin.fitted.model import check_count
from widemargin.plot.style import BLUE, GREY, INK, ORANGE, axes, number_ticks, plain


def contributions(explanation: Explanation, *, top: int = 10, ax: Axes | None = None) -> Axes:
    """Draw a waterfall chart from the baseline to one row's score.

    Text is shown word by word.

    Parameters
    ----------
    explanation : Explanation
        One of those that ``explain.predictions`` returns.
    top : int, default=10
        How many contributions to name. The others are added up in one bar.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_count("top", top)
    steps = explanation._steps(top)
    ax = axes(ax, height=1.4 + 0.3 * len(steps))
    ends = explanation.baseline + steps.cumsum().to_numpy()
    bars = _bars(ax, steps, np.where(steps > 0, ORANGE, BLUE), ends - steps.to_numpy())
    ax.bar_label(bars, [signed(step) for step in steps], padding=3, fontsize="small")
    ax.vlines(ends[:-1], np.arange(len(ends) - 1), np.arange(1, len(ends)), GREY, linewidth=0.6)
    ax.axvline(explanation.baseline, color=GREY, linestyle=":", linewidth=1, zorder=0)
    ax.axvline(explanation.score, color=INK, linewidth=1, alpha=0.35, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.3, y=0.03)
    whose = "Score" if explanation.label is None else f"Score for {plain(explanation.label, 20)}"
    ax.set_xlabel(f"{whose}: {short(explanation.score)}\n(baseline: {short(explanation.baseline)})")
    return ax


def importance(importances: pd.Series, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw the most important columns as bars.

    Parameters
    ----------
    importances : Series
        What ``explain.importance`` returns.
    top : int, default=15
        How many columns to draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_count("top", top)
    shown = importances.nlargest(top)
    ax = axes(ax, height=1.2 + 0.28 * len(shown))
    _bars(ax, shown, BLUE, 0)
    ax.set_xlabel("Mean size of the contribution to the score")
    return ax


def _bars(ax: Any, values: pd.Series, colours: Any, starts: Any) -> Any:
    places = np.arange(len(values))
    bars = ax.barh(places, values.to_numpy(), 0.7, starts, color=colours)
    ax.set_yticks(places, [plain(name, 36) for name in values.index])
    ax.yaxis.set_inverted(True)
    ax.tick_params(axis="y", length=0)
    number_ticks(ax.xaxis, 5)
    return bars
