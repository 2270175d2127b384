"""A search's scores, over C and the kernel's width."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from sklearn.base import BaseEstimator

from widemargin.fitted.feature_groups import short
from widemargin.plot.style import BLUE, ORANGE, axes, plain
from widemargin.runtime.arrays import spread_over
from widemargin.tables.trials import Trials

_MOST_TICKS = 12
_MOST_NUMBERED = 7


def search_scores(search: BaseEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the cross-validated score by C and kernel width.

    The chosen setting is outlined, and settings that were not scored stay blank. Each cell shows
    the best over any other parameters. A search over one parameter is drawn as a curve.

    Parameters
    ----------
    search : estimator
        A fitted ``SVMSearchCV`` or ``GridSearchCV``, a ``TableModel`` around one, or a model that
        ``widemargin train`` tuned.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        It holds no search with two settings or more.
    """
    trials = Trials.of(search)
    if trials is None or not (names := varied(trials)[:2]):
        raise TypeError(
            f"This {type(search).__name__} holds no search with two settings or more. Give a "
            "fitted SVMSearchCV, or a model that widemargin train tuned."
        )
    settings, scores = _table(trials), pd.Series(trials.scores)
    best, title = settings.iloc[trials.best], f"Cross-validated {plain(trials.scoring)}"
    table = scores.groupby([settings[name] for name in names]).max()
    ax = axes(ax)
    if len(names) == 1:
        table = table.dropna()
        ax.plot(range(len(table)), table.to_numpy(), "o-", color=BLUE)
        for place in np.flatnonzero(table.index == best[names[0]]):
            ax.plot(place, table.iloc[place], "o", ms=13, mfc="none", mec=ORANGE, mew=2)
        _ticks(ax.xaxis, table.index)
        ax.set_ylabel(title)
        return ax
    table = table.unstack()
    # Most of a grid is far below the best, so the colours are spent near the top.
    norm = Normalize(scores.quantile(0.3), scores.max())
    if norm.vmin == norm.vmax:
        norm.vmin = min(scores.min(), scores.max() - 1e-3)
    image = ax.imshow(table.to_numpy(), origin="lower", aspect="auto", cmap="viridis", norm=norm)
    ax.figure.colorbar(image, ax=ax, label=title, extend="min")
    if table.shape[1] <= _MOST_NUMBERED >= table.shape[0]:
        for (row, column), score in np.ndenumerate(table.to_numpy()):
            if np.isfinite(score):
                ink = "black" if norm(score) > 0.55 else "white"
                ax.text(column, row, short(score), c=ink, ha="center", va="center", size="x-small")
    for row in np.flatnonzero(table.index == best[names[0]]):
        for column in np.flatnonzero(table.columns == best[names[1]]):
            corner = (column - 0.5, row - 0.5)
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=ORANGE, lw=2.5, clip_on=False))
    _ticks(ax.yaxis, table.index)
    _ticks(ax.xaxis, table.columns)
    ax.set_facecolor("#f1f2f4")
    return ax


def varied(trials: Trials) -> list[str]:
    """The parameters that took several values: the cost first, and then the width."""
    return sorted(
        (name for name, cells in _table(trials).items() if cells.nunique() > 1), key=_rank
    )


def _table(trials: Trials) -> pd.DataFrame:
    settings = pd.DataFrame(trials.settings)
    # Of a list of grids, one may lack a parameter that another has.
    cells = np.where(settings.isna(), "none", settings.astype(object))
    return pd.DataFrame(cells, columns=settings.columns, dtype=object)


def _rank(name: str) -> int:
    return {"C": 0, "nu": 0, "gamma": 1, "sigma": 1}.get(name.rpartition("__")[2], 2)


def _ticks(axis: Any, values: pd.Index) -> None:
    places = spread_over(len(values), _MOST_TICKS)
    labels = [plain(v, 16) if isinstance(v, str) else _number(v) for v in values[places]]
    turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 36
    axis.set_ticks(places, labels, **(turned if is_crowded else {}))
    axis.set_label_text(plain(str(values.name).rpartition("__")[2]))


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e7 else f"{value:.3g}"
