"""The machine as a network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.fitted.model import FittedModel, check_count
from widemargin.plot.style import BLUE, GREY, INK, ORANGE, axes, class_colours, plain
from widemargin.runtime.arrays import Floats, Indices

_MOST_OUTPUTS = 10


def network(model: BaseEstimator, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """Draw the model as a network: inputs, a unit for each support vector, and scores.

    A line to an output is as thick as its weight: orange if that is positive and blue if negative.
    A linear estimator has no hidden layer.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    top : int, default=12
        The most units to draw in a layer. Those with the largest weights are chosen.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_count("top", top)
    fitted = FittedModel(model)
    places: Any = (
        range(min(len(fitted.classes), _MOST_OUTPUTS)) if len(fitted.classes) > 2 else [None]
    )
    mixtures = np.column_stack([fitted.mixture(place) for place in places])
    ax = axes(ax, 7, 4.6)
    if fitted.machine is None:
        weights = np.asarray(fitted.hyperplanes.T @ mixtures)
        kept = _largest_weights(weights, top)
        sources = _layer(ax, 0, len(kept), len(weights), "features", "white")
        groups = fitted.feature_groups(True)
        names = [
            f'"{detail}"' if column in groups.texts else f"{column} {detail}".strip()
            for column, detail in map(groups.name, kept)
        ]
        _names(ax, sources, names, -1)
    else:
        weights = fitted.machine.weights @ mixtures
        kept = _largest_weights(weights, top)
        sources = _two_layers(ax, fitted, kept, top)
    count = len(fitted.classes) if len(places) > 1 else 1
    colours = class_colours(count)[: len(places)] if count > 1 else "white"
    outputs = _layer(ax, 2, len(places), count, "scores" if count > 1 else "score", colours)
    _names(ax, outputs, fitted.classes[: len(places)] if count > 1 else [_only_score(fitted)], 1)
    shown = weights[kept].ravel()
    sizes = np.abs(shown) / (np.abs(shown).max(initial=0) or 1)
    inks = to_rgba_array(np.where(shown > 0, ORANGE, BLUE).tolist(), 0.25 + 0.6 * sizes)
    _connect(ax, sources, outputs, colors=inks, linewidths=2.6 * sizes)
    ax.set(xlim=(-0.95, 2.7), ylim=(-0.14, 1.05 if fitted.machine is None else 1.2))
    ax.set_axis_off()
    return ax


def _two_layers(ax: Any, model: FittedModel, kept: Indices, top: int) -> Floats:
    """Draw the inputs and the hidden units, and return where the hidden units are."""
    assert model.machine is not None
    groups = model.feature_groups(sparse.issparse(model.support))
    names = [*groups.columns, *groups.texts]
    count = len(names) or model.estimator.n_features_in_
    names = names[:top] or [groups.name(i)[0] for i in range(min(top, count))]
    inputs = _layer(ax, 0, len(names), count, "column" + "s" * (count > 1), "white")
    _names(ax, inputs, names, -1)
    classes = model.support_classes
    colours = "#d9dce0" if classes is None else class_colours(len(model.classes))[classes[kept]]
    units = "support vectors" if model.has_support_vectors else "landmarks"
    kernel = "precomputed" if model.machine.kernel is None else type(model.machine.kernel).__name__
    hidden = _layer(
        ax, 1, len(kept), len(model.machine.index), f"{units}\n{kernel} kernel", colours
    )
    _connect(ax, inputs, hidden, colors=GREY, linewidths=0.4, alpha=0.5)
    return hidden


def _largest_weights(weights: Floats, top: int) -> Indices:
    """Each output's largest weights of each sign, in turn: many are tied at the bound C."""
    signed = np.hstack([weights, -weights])
    orders = np.argsort(-signed, axis=0, kind="stable")[:top]
    orders = orders[np.take_along_axis(signed, orders, axis=0) > 0]
    return np.sort(np.array(list(dict.fromkeys(orders.tolist()))[:top], np.int64))


def _only_score(model: FittedModel) -> str:
    if len(model.classes):
        return f"for {model.classes[1]}"
    return model.target_name if model.is_regression else "usual"


def _layer(ax: Any, x: float, shown: int, count: int, name: str, colours: Any) -> Floats:
    gap = min(0.16, 1 / max(1, shown - 1))
    heights = 0.5 - gap * (np.arange(shown) - (shown - 1) / 2)
    ax.scatter([x] * shown, heights, min(170, 2400 * gap), color=colours, edgecolors=INK, zorder=3)
    title = f"{shown} of {count:,} {name}" if shown < count else f"{count:,} {name}"
    # The middle caption has the top to itself: three in a row collide on narrow axes.
    y, anchor = (1.06, "bottom") if x == 1 else (-0.08, "top")
    ax.text(x, y, title, ha="center", va=anchor, fontsize="small", color=INK)
    return np.column_stack([np.full(shown, x), heights])


def _names(ax: Any, units: Floats, names: Any, side: int) -> None:
    for (x, y), name in zip(units, names, strict=True):
        align = "left" if side > 0 else "right"
        ax.text(x + 0.11 * side, y, plain(name, 20), ha=align, va="center", fontsize="small")


def _connect(ax: Any, sources: Floats, ends: Floats, **style: Any) -> None:
    if len(sources):
        ax.add_collection(LineCollection([(a, b) for a in sources for b in ends], **style))
