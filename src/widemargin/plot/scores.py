"""How a model's scores are spread, and whether its probabilities can be trusted."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibrationDisplay

from widemargin.explain import label_issues
from widemargin.fitted.model import FittedModel
from widemargin.plot import style
from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import Label, SamplesLike

_BINS = 40


def margins(
    model: BaseEstimator, X: SamplesLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of ``explain.margins`` by class, with the boundary and the margin.

    For regression it shows the errors and the epsilon tube, and for one class the scores.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        Rows, as the model's ``predict`` takes them.
    y : array-like of shape (n_samples,), optional
        Their labels or targets. Only a one-class model needs none.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    fitted, values = FittedModel(model), label_issues.margins(model, X, y)
    known = np.isfinite(values)
    ax, groups, colours, entries = style.axes(ax), [values[known]], [style.BLUE], []
    if 0 < len(fitted.classes) <= style.MOST_IN_LEGEND:
        places, colours = fitted.targets(y, values), list(style.class_colours(len(fitted.classes)))
        groups = [values[known & (places == place)] for place in range(len(colours))]
        entries = [
            (Patch(color=c), style.plain(n, 18))
            for c, n in zip(colours, fitted.classes, strict=True)
        ]
    ax.hist(groups, _edges(values[known]), stacked=True, color=colours, rwidth=0.92)
    zero, edges = ax.axvline(0, color=style.INK, linewidth=1.2), []
    if fitted.is_regression:
        title, name = "Target less prediction", "tube"
        edges = [-fitted.tube, fitted.tube] if fitted.tube else []
    elif len(fitted.classes):
        title = f"Margin ({np.sum(values < 0):,} of {known.sum():,} rows on a wrong side)"
        name, edges = "margin", [1]
    else:
        title = f"Score: {np.mean(values < 0):.1%} of rows are outliers"
    if not fitted.is_regression:
        entries.append((zero, "boundary"))
    lines = [ax.axvline(edge, color=style.INK, linewidth=1, linestyle="--") for edge in edges]
    style.legend(ax, entries + [(line, name) for line in lines[:1]])
    ax.set(xlabel=title, ylabel="Rows")
    ax.yaxis.get_major_locator().set_params(integer=True)
    style.number_ticks(ax.xaxis, 7)
    return ax


def _edges(values: Floats) -> Floats:
    """Bins that have an edge at 0, so that none holds rows from both sides."""
    width = (np.ptp(np.append(values, 0)) or 1.0) / _BINS
    return width * np.arange(np.floor(values.min() / width), np.floor(values.max() / width) + 2)


def calibration(
    model: BaseEstimator,
    X: SamplesLike,
    y: ArrayLike,
    *,
    label: Label | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a calibration curve: predicted probability against observed frequency.

    Parameters
    ----------
    model : estimator
        A classifier that was trained with ``probability=True``, in any wrapper.
    X : array-like, sparse matrix, data frame or list of str
        Rows that it was not trained on.
    y : array-like of shape (n_samples,)
        Their labels.
    label : class label, optional
        The class whose probability is drawn. Of two, by default the second, or the ``positive`` one
        if ``train`` was given one. Of more, each row's most probable.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        The model gives no probabilities.
    """
    fitted = FittedModel(model)
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"This {fitted.name} gives no probabilities to judge. A classifier does, if trained "
            "with probability=True."
        )
    probabilities = model.predict_proba(X)
    targets = fitted.targets(y, probabilities)
    if label is None and len(fitted.classes) > 2:
        places, whose = probabilities.argmax(axis=1), "the predicted class"
    else:
        place = fitted.positive_place if label is None else fitted.class_index(label)
        places, whose = np.full(len(probabilities), place), style.plain(fitted.classes[place])
    ax = style.axes(ax)
    display = CalibrationDisplay.from_predictions(
        targets == places,
        np.clip(probabilities[np.arange(len(places)), places], 0, 1),
        n_bins=int(np.clip(len(places) // 30, 3, 10)),
        strategy="quantile",
        pos_label=True,
        ax=ax,
    )
    display.line_.set(color=style.BLUE, marker="o")
    ideal = Line2D([], [], color="black", linestyle=":")
    style.legend(ax, [(display.line_, "model"), (ideal, "ideal")])
    ax.set(xlabel=f"Probability of {whose}", ylabel="Share of rows that are of that class")
    return ax
