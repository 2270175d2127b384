"""The decision surface, with its margins and support vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.explain.user_rows import are_training
from widemargin.fitted.model import FittedModel, subsample
from widemargin.plot.projections import Projection, along_score, own_columns, plane_of_means
from widemargin.plot.style import (
    BLUE,
    GREY,
    INK,
    MOST_IN_LEGEND,
    ORANGE,
    axes,
    class_colours,
    legend,
    number_ticks,
    plain,
    tint,
)
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.inputs import Label, SamplesLike

_MOST_POINTS = 1000
_GRID = 160
_FAR = 1e300
_WITHIN, _BEYOND = 0.07, 0.2  # How strongly a class's side is tinted, in the margin and past it.

Entries = list[tuple[Any, str]]


@dataclass
class _Shown:
    """The rows that are drawn: ``count`` of the user's, and then support vectors."""

    rows: Matrix
    count: int
    targets: Any
    remark: str


def decision_surface(
    model: BaseEstimator,
    X: SamplesLike,
    y: ArrayLike | None = None,
    *,
    label: Label | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows, the contours at scores -1, 0 and +1, and the support vectors.

    With one or two columns of numbers, the axes are those columns. With more, the picture is a
    projection, and its title says which. For one score, the axes are that score and the main
    direction of the remaining variation, so each row is on its true side. For many classes they
    span the plane that passes closest to the classes' means, and the surface is the model's in that
    plane. If that plane would misplace many rows, the commonest class's margin is used as the one
    score.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        The rows. At most 1,000 are drawn.
    y : array-like of shape (n_samples,), optional
        Their labels or targets. By default the rows are coloured by prediction.
    label : class label, optional
        Of more than two classes, draw only this one's margin over the closest other class.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    fitted = FittedModel(model)
    rows = fitted.encode(X)
    shown = _choose(fitted, rows, y)
    place = None if label is None else fitted.class_index(label)
    is_many = len(fitted.classes) > 2
    view = own_columns(fitted, shown.rows)
    if view is None and is_many and place is None and fitted.has_columns:
        view = plane_of_means(fitted, shown.rows, shown.targets)
    if is_many and place is None and (view is None or len(view.names) == 1):
        place = int(np.bincount(shown.targets[shown.targets >= 0]).argmax())
    place = place if is_many else None
    if place is not None and fitted.machine and shown.rows.shape[0] > shown.count:
        # Only the support vectors of this class's problems.
        shown = _choose(fitted, rows, y, fitted.machine.weights @ fitted.mixture(place) != 0)
        view = own_columns(fitted, shown.rows)

    def scores(at: Matrix) -> Floats:
        if not is_many:
            return fitted.scores(at)
        return fitted.class_margins(at)[:, slice(None) if place is None else place]

    own, title = scores(shown.rows), _score_name(fitted, place)
    view = view or along_score(fitted, shown.rows, own, title)
    ax = axes(ax, 7.2, 4.8)
    norm = Normalize(*np.nanquantile(shown.targets, [0.01, 0.99])) if fitted.is_regression else None
    if len(view.names) == 1:
        entries = _curve(ax, fitted, view, scores, title)
        heights = shown.targets if fitted.is_regression else own
        view.points, norm = np.column_stack([view.points, heights]), None
    else:
        entries = _surface(ax, fitted, view, scores, place, norm)
    legend(ax, _points(ax, fitted, view.points, shown, norm) + entries)
    by_rule = "" if fitted.rule is None else "The model predicts by its rule, not by this boundary"
    remarks = "\n".join(filter(None, [view.remark, by_rule, shown.remark.strip()]))
    ax.set_title(remarks, loc="left", fontsize="small", color=GREY)
    for axis in (ax.xaxis, ax.yaxis):
        number_ticks(axis, 7)
    return ax


def _choose(model: FittedModel, rows: Matrix, y: Any, is_wanted: Any = True) -> _Shown:
    """If the rows are thinned, the support vectors are too. Those among the rows go with them."""
    total, support = rows.shape[0], model.support if model.has_support_vectors else None
    chosen = subsample(total, _MOST_POINTS)
    if not model.has_labels:
        targets = (model.predict(rows[chosen]) > 0).astype(np.int64)
    elif y is None:
        targets = model.targets(model.predict(rows[chosen]), chosen)
    else:
        targets = model.targets(y, rows)[chosen]
    remark = f"{len(chosen):,} of {total:,} rows are drawn. " * (len(chosen) < total)
    classes, is_training = model.support_classes, support is not None and are_training(model, rows)
    # A regression does not keep its support vectors' targets.
    if support is None or model.machine is None or (model.is_regression and not is_training):
        return _Shown(rows[chosen], len(chosen), targets, remark)
    if is_training:
        kept = np.flatnonzero(np.isin(model.machine.index, chosen) & is_wanted)
        theirs = targets[np.searchsorted(chosen, model.machine.index[kept])]
    else:
        wanted = np.flatnonzero(np.ones(support.shape[0], bool) & is_wanted)
        kept = wanted[subsample(len(wanted), _MOST_POINTS // 4)]
        theirs = np.full(len(kept), -1) if classes is None else classes[kept]
        if len(kept) < len(wanted):
            remark += f"{len(kept):,} of {len(wanted):,} support vectors are drawn. "
    targets = np.append(targets, theirs)
    parts = rows[chosen], support[kept]
    is_sparse = any(map(sparse.issparse, parts))
    stacked = (
        sparse.vstack(list(map(sparse.csr_matrix, parts))) if is_sparse else np.concatenate(parts)
    )
    return _Shown(stacked, len(chosen), targets, remark)


def _score_name(model: FittedModel, place: int | None) -> str:
    if model.is_regression:
        return f"Predicted {plain(model.target_name)}"
    if place is not None:
        return f"Margin of {plain(model.classes[place])} over its closest rival"
    return f"Score (positive for {plain(model.classes[1]) if len(model.classes) else 'usual rows'})"


def _span(values: Floats, count: int) -> Floats:
    spare = 0.07 * (np.ptp(values) or 1.0)
    return np.linspace(values.min() - spare, values.max() + spare, count)


def _line_entries(levels: list[int], is_signed: bool = True) -> Entries:
    entries = [(Line2D([], [], color=INK, linewidth=1.4), "boundary, 0")]
    dashed = Line2D([], [], color=INK, linewidth=0.9, linestyle="--")
    return entries + [(dashed, "margin, ±1" if is_signed else "margin, 1")] * (len(levels) > 1)


def _curve(ax: Any, model: FittedModel, view: Projection, scores: Any, title: str) -> Entries:
    """The score along the model's only column."""
    across = _span(view.points[:, 0], 400)
    heights = scores(view.rows_at(across[:, None]))  # type: ignore[misc]
    entries = [
        (ax.plot(across, heights, color=ORANGE if model.is_regression else GREY)[0], "model")
    ]
    ax.set(xlabel=view.names[0], ylabel=plain(model.target_name) if model.is_regression else title)
    if model.is_regression:
        if tube := model.tube:
            band = ax.fill_between(across, heights - tube, heights + tube, color=tint(ORANGE, 0.2))
            entries.append((band, "tube"))
        return entries
    levels = [-1, 0, 1] if len(model.classes) else [0]
    for level in levels:
        ax.axhline(level, color=INK, linewidth=0.9 if level else 1.4, ls="--" if level else "-")
    return entries + _line_entries(levels)


def _surface(
    ax: Any, model: FittedModel, view: Projection, scores: Any, place: int | None, norm: Any
) -> Entries:
    levels = [-1, 0, 1] if len(model.classes) else [0]
    across = view.points[:, 0]
    if view.rows_at is None and not model.is_regression:
        across = np.append(across, levels)
    size = _GRID if view.rows_at else 2
    xs, ys = np.meshgrid(_span(across, size), _span(view.points[:, 1], size))
    grid = np.column_stack([xs.ravel(), ys.ravel()])
    values = grid[:, 0] if view.rows_at is None else scores(view.rows_at(grid))
    ax.set(xlabel=view.names[0], ylabel=view.names[1])

    def draw(method: str, response: Floats, **style: Any) -> Any:
        return getattr(ax, method)(xs, ys, response.reshape(xs.shape), **style)

    def outline(values: Floats, levels: list[int]) -> None:
        if drawn := [level for level in levels if values.min() < level < values.max()]:
            widths, styles = [0.9 if v else 1.4 for v in drawn], ["--" if v else "-" for v in drawn]
            draw("contour", values, levels=drawn, colors=INK, linewidths=widths, linestyles=styles)

    if model.is_regression:
        bands = np.linspace(norm.vmin, max(norm.vmax, np.nextafter(norm.vmin + 1e-9, np.inf)), 15)
        draw("contourf", values, levels=bands, norm=norm, cmap="viridis", alpha=0.25, extend="both")
        return []
    colours = class_colours(len(model.classes) or 2)
    if values.ndim == 2:
        for margin, colour in zip(values.T, colours, strict=True):
            fills = [tint(colour, _WITHIN), tint(colour, _BEYOND)]
            draw("contourf", margin, levels=[0, 1, _FAR], colors=fills)
            outline(margin, [0, 1])
        return _line_entries(levels, is_signed=False)
    low, high = (GREY, colours[place]) if place is not None else colours
    if len(model.classes):
        fills = [tint(low, _BEYOND), tint(low, _WITHIN), tint(high, _WITHIN), tint(high, _BEYOND)]
    else:
        fills = [tint(BLUE, 0), tint(BLUE, _BEYOND)]
    draw("contourf", values, levels=[-_FAR, *levels, _FAR], colors=fills)
    outline(values, levels)
    return _line_entries(levels)


def _points(ax: Any, model: FittedModel, points: Floats, shown: _Shown, norm: Any) -> Entries:
    size = float(np.clip(5000 / len(points), 9, 26))
    style = {"s": size, "linewidths": 0.3, "edgecolors": "white", "zorder": 3}
    entries: Entries = []
    if model.is_regression:
        given = np.flatnonzero(~np.isnan(shown.targets))
        paint = {"c": shown.targets[given], "norm": norm} if norm else {"color": BLUE}
        dots = ax.scatter(*points[given].T, **paint, **style)
        if norm:
            name = plain(model.target_name)
            bar = ax.inset_axes((1.04, 0, 0.035, 0.8))
            ax.figure.colorbar(dots, cax=bar, label=name)
            number_ticks(bar.yaxis, 6)
    else:
        names = model.classes if len(model.classes) else ["outlier", "usual"]
        colours = class_colours(len(names))[:: 1 if len(model.classes) else -1]
        given = np.flatnonzero(shown.targets >= 0)
        ax.scatter(*points[given].T, color=colours[shown.targets[given]], **style)
        if len(names) <= MOST_IN_LEGEND:
            marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours]
            entries = list(zip(marks, map(plain, names), strict=True))
    if len(points) > shown.count:
        width = 0.9 if len(points) - shown.count < 100 else 0.4
        ring = {"facecolors": "none", "edgecolors": INK, "zorder": 4, "lw": width}
        rings = ax.scatter(*points[shown.count :].T, 3.2 * size, **ring)
        entries.append((rings, "support vector"))
    return entries
