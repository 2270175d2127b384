"""Why one row got its score."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.explain.shapley import Game, game_for
from widemargin.fitted.model import FittedModel, check_count
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.inputs import Label, SamplesLike
from widemargin.runtime.threads import run_parallel, serial_blas, using_threads


@dataclass(frozen=True, eq=False)
class Explanation:
    """One row's score, as a sum: ``score == baseline + contributions.sum()``.

    Attributes
    ----------
    prediction : label or float
        What the model predicts for the row.
    label : class label or None
        The class that a positive score favours. None for regression and for one class.
    score : float
        The row's score.
    baseline : float
        The mean score of rows whose cells are drawn from the background.
    contributions : Series
        The Shapley value of each original column, by descending absolute value. Of a sparse matrix,
        only the row's nonzero columns are listed.
    words : Series
        The contributions of the columns of text, divided among the row's words, in the same order.
        Its index is the column and the word.
    intercept : float
        The score minus the contributions of all the support vectors.
    """

    prediction: Label
    label: Label | None
    score: float
    baseline: float
    contributions: pd.Series
    words: pd.Series = field(repr=False)
    intercept: float = field(repr=False)
    _game: Game = field(repr=False)
    _row: Matrix = field(repr=False)
    _mixture: Floats = field(repr=False)

    def support_vectors(self, top: int | None = 10) -> pd.DataFrame:
        """List the support vectors that contribute most to the score.

        For a low-rank machine they are its landmarks.

        Parameters
        ----------
        top : int or None, default=10
            How many to list. None lists all.

        Returns
        -------
        DataFrame
            Indexed by position among the training rows, from 0: each one's ``label`` if it has one,
            its signed ``weight``, its ``similarity`` to the row (the kernel's value), their product
            as ``contribution``, and the ``sample`` itself as text.

        Raises
        ------
        TypeError
            The model is a linear estimator, which keeps no support vectors.
        """
        check_count("top", top, may_be_none=True)
        model, machine = self._game.model, self._game.model.machine
        if machine is None:
            raise TypeError(
                f"{model.name} keeps weights, and no support vectors. Use the contributions, or "
                "train with SVC or SVR and kernel='linear'."
            )
        weights = machine.weights @ self._mixture
        if model.support is not None:
            kernel: Any = machine.kernel
            similarities = kernel._block(kernel._encode(self._row), machine.samples)[0]
        else:
            row = self._row.toarray() if sparse.issparse(self._row) else self._row
            similarities = row[0, machine.index]
        used = np.flatnonzero(weights)
        kept = used[np.argsort(-np.abs(weights * similarities)[used], kind="stable")[:top]]
        table = pd.DataFrame(index=pd.Index(machine.index[kept], name="training row"))
        if (classes := model.support_classes) is not None:
            table["label"] = model.classes[classes[kept]]
        table["weight"], table["similarity"] = weights[kept], similarities[kept]
        table["contribution"] = table["weight"] * table["similarity"]
        if model.support is not None:
            table["sample"] = [self._game.groups.describe(model.support[[i]]) for i in kept]
        return table

    def _steps(self, top: int) -> pd.Series:
        """The largest contributions, with words in place of their columns, and then the rest."""
        cells = self._game.groups.cells(self._row) if self._game.model.steps is None else {}
        columns = self.contributions.drop(self.words.index.unique("column"))
        columns = columns.rename(
            lambda name: (
                "column " * name.isdecimal() + name + (f" = {cells[name]}" if name in cells else "")
            )
        )
        quoted = self.words.set_axis([f'"{word}"' for _, word in self.words.index])
        steps = pd.concat([columns, quoted]).sort_values(key=abs, ascending=False, kind="stable")
        if len(steps) <= top + 1:
            return steps
        rest = pd.Series({f"{len(steps) - top:,} others": steps.iloc[top:].sum()})
        return pd.concat([steps.iloc[:top], rest])


def predictions(
    model: BaseEstimator,
    X: SamplesLike,
    *,
    label: Label | None = None,
    background: SamplesLike | None = None,
) -> list[Explanation]:
    """Explain the score of each row.

    The contributions are Shapley values. They are exact for linear models and the Gaussian kernel,
    and sampled for other kernels. Either way they add up to the score minus the baseline.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        Rows, as the model's ``predict`` takes them.
    label : class label, optional
        The class whose score is explained. Of two, by default the second, as in
        ``decision_function``, or the ``positive`` one if ``train`` was given one. Of more, each
        row's predicted class.
    background : same form as ``X``, optional
        The rows to compare with, such as the training rows. By default the support vectors, or for
        a linear estimator, which keeps none, the origin of the encoded rows. Words and a sparse
        matrix's columns are always compared with their absence.

    Returns
    -------
    list of Explanation
        One for each row.

    Raises
    ------
    ValueError
        ``label`` is not one of the model's classes.

    Examples
    --------
    >>> X, y = [[0.0, 1.0], [1.0, 1.0], [4.0, 1.0], [5.0, 1.0]], [0, 0, 1, 1]
    >>> [why] = wm.explain.predictions(wm.SVC().fit(X, y), [[4.5, 1.0]], background=X)
    >>> why.prediction, why.contributions.index[0]
    (1, 'x0')
    """
    fitted = FittedModel(model)
    reference = None if background is None else fitted.encode(background)
    rows = fitted.encode(X)
    return list(explanations(game_for(fitted, rows, reference), rows, label))


def explanations(game: Game, rows: Matrix, label: Any) -> Iterator[Explanation]:
    model = game.model
    predicted = model.predict(rows)
    places: Any = [model.positive_place] * len(predicted)
    if label is not None:
        places = [model.class_index(label)] * len(predicted)
    elif len(model.classes) > 2:
        places = model.targets(predicted, rows).tolist()
    mixtures = {place: model.mixture(place) for place in set(places)}
    scores = np.empty(len(places))
    for place, mixture in mixtures.items():
        own = np.flatnonzero([each == place for each in places])
        scores[own] = model.scores(rows[own], mixture)
    with using_threads(model.estimator.n_jobs), serial_blas:
        values = run_parallel(
            lambda i: game.shapley_values(rows[[i]], mixtures[places[i]]), len(places)
        )
    for i, (place, (baseline, shares)) in enumerate(zip(places, values, strict=True)):
        row, mixture = rows[[i]], mixtures[place]
        yield Explanation(
            _python_scalar(predicted[i]),
            None if place is None else _python_scalar(model.classes[place]),
            float(scores[i]),
            float(baseline),
            *_by_name(game, row, shares),
            model.constant(mixture),
            game,
            row,
            mixture,
        )


def _by_name(game: Game, row: Matrix, shares: Floats) -> tuple[pd.Series, pd.Series]:
    """The players' shares by column, and those of them that are words by word."""
    groups = game.groups
    names = [(column, "") for column in groups.columns]
    names += [groups.name(feature) for feature in groups.sparse_entries(row)[0]]
    columns, words = dict.fromkeys(groups.texts, 0.0), {}
    for (column, word), share in zip(names, shares, strict=True):
        columns[column] = columns.get(column, 0.0) + share
        if word:
            words[column, word] = share
    by_word = pd.MultiIndex.from_tuples(list(words), names=["column", "word"])
    return _by_size(columns, pd.Index(list(columns), name="column")), _by_size(words, by_word)


def _by_size(shares: dict[Any, float], index: pd.Index) -> pd.Series:
    values = np.array(list(shares.values()), np.float64)
    order = np.argsort(-np.abs(values), kind="stable")
    return pd.Series(values[order], index[order], name="contribution")


def _python_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
