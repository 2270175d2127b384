"""Projections of rows onto two axes, over which a model's score is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from widemargin.fitted.model import FittedModel
from widemargin.kernels import Linear
from widemargin.kernels.featurewise import refusing_negatives
from widemargin.plot.style import plain
from widemargin.runtime.arrays import Floats, Indices, Matrix

_FAITHFUL = 0.8  # The share of rows that must keep their predicted class in a plane.


@dataclass
class Projection:
    """Where each row lies on the page.

    Attributes
    ----------
    rows_at : callable or None
        Gives the encoded rows that points of the page stand for. None if the first axis is the
        score itself.
    remark : str
        What kind of projection it is. Empty if the axes are the user's own columns.
    """

    points: Floats
    names: list[str]
    rows_at: Callable[[Floats], Floats] | None
    remark: str = ""


def own_columns(model: FittedModel, rows: Matrix) -> Projection | None:
    """The user's own axes, if the model has just one or two columns and they are numbers."""
    if rows.ndim != 2 or rows.dtype == object or rows.shape[1] > 4:
        return None
    groups = model.feature_groups(False)
    measures, kinds = groups.measures(), set(getattr(model.table, "columns_", {}).values())
    if not 0 < len(measures) == len(groups.columns) <= 2 or kinds - {"number", "drop"}:
        return None
    points, names = groups.unscaled(rows)[:, : len(measures)], [plain(n, 50) for n in measures]
    return Projection(points, names, lambda at: _allowed(model, groups.rows_at(at, rows.shape[1])))


def _allowed(model: FittedModel, rows: Floats) -> Floats:
    """Made-up rows, moved to the nearest that the kernel takes."""
    return rows if refusing_negatives(model.kernel) is None else rows.clip(0)


def plane_of_means(model: FittedModel, rows: Matrix, classes: Indices) -> Projection | None:
    """The plane that passes closest to the classes' means, if it shows most rows truly."""
    present = np.unique(classes[classes >= 0])
    if sparse.issparse(rows) or rows.dtype == object or rows.shape[1] < 2 or len(present) < 3:
        return None
    means = np.array([rows[classes == place].mean(axis=0) for place in present])
    centre = means.mean(axis=0)
    directions = randomized_svd(means - centre, 2, random_state=0)[2]
    points = (rows - centre) @ directions.T

    def rows_at(points: Floats) -> Floats:
        return _allowed(model, centre + points @ directions)

    before, after = (model.class_margins(at).argmax(axis=1) for at in (rows, rows_at(points)))
    if (share := np.mean(before == after)) < _FAITHFUL:
        return None
    names = ["Main direction between the classes", "Second direction"]
    remark = f"Projection onto the classes' means: {share:.0%} of rows keep their prediction"
    return Projection(points, names, rows_at, remark)


def along_score(model: FittedModel, rows: Matrix, scores: Floats, name: str) -> Projection:
    """The score against the main direction, in feature space, of what it does not account for.

    The score is linear in feature space, so here every row lies on its true side of the boundary.
    """
    kernel: Any = model.kernel or Linear()
    samples = kernel._encode(rows)
    gram = kernel._block(samples, samples)
    known = np.linalg.qr(np.column_stack([np.ones(len(scores)), scores]))[0]
    for _ in range(2):
        gram = (gram - known @ (known.T @ gram)).T
    directions, sizes, _ = randomized_svd(gram, 1, random_state=0)
    points = np.column_stack([scores, directions[:, 0] * np.sqrt(sizes[0])])
    remark = "Projection from feature space: each row lies at its true score"
    return Projection(points, [name, "Main direction of the remaining variation"], None, remark)
