"""What a model relies on, over many rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.explain.rows import explanations
from widemargin.explain.shapley import Game, game_for
from widemargin.fitted.model import FittedModel, check_count, subsample
from widemargin.kernels import RBF
from widemargin.runtime.arrays import Matrix
from widemargin.runtime.inputs import Label, SamplesLike
from widemargin.sequences import kmer_weights
from widemargin.tables.cells import as_strings

_KMERS_SEARCHED = 20_000
_WORK = 4e9  # Roughly in nanoseconds.


def importance(
    model: BaseEstimator, X: SamplesLike, *, label: Label | None = None, max_rows: int = 200
) -> pd.Series:
    """Compute each column's mean absolute contribution to the score.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        Typical rows. They are also the background that each of them is compared with.
    label : class label, optional
        The class whose score is meant. With more than two classes, by default each row's predicted
        class.
    max_rows : int, default=200
        If ``X`` has more rows, a fixed random choice of this many is explained.

    Returns
    -------
    Series
        The mean absolute Shapley value of each of the original columns, largest first.

    Raises
    ------
    ValueError
        ``X`` has fewer than two rows, or ``label`` is not a class.
    """
    check_count("max_rows", max_rows)
    fitted = FittedModel(model)
    rows = fitted.encode(X)
    return _importance(game_for(fitted, rows, rows), rows, label, max_rows)


def _importance(game: Game, rows: Matrix, label: Any, max_rows: int) -> pd.Series:
    if rows.shape[0] < 2:
        raise ValueError("Importance compares rows with each other, so it takes at least two rows.")
    chosen = rows[subsample(rows.shape[0], max_rows)]
    shares = pd.concat([each.contributions for each in explanations(game, chosen, label)])
    sizes = shares.abs().groupby(level=0).sum() / chosen.shape[0]
    return sizes.sort_values(ascending=False, kind="stable").rename("importance")


def quick_importance(game: Game, rows: Matrix, label: Any) -> tuple[pd.Series, str]:
    """The importance over as many rows as take a few seconds, and a caption that says how many."""
    model = game.model
    n_support = 0 if model.kernel is None or model.support is None else model.support.shape[0]
    width = rows.nnz / rows.shape[0] if sparse.issparse(rows) else rows[:1].size
    work = n_support * (width * 40 if type(model.kernel) is RBF else 4000 + 200 * width)
    count = min(rows.shape[0], int(np.clip(_WORK / (work or 1), 10, 200)))
    caption = f"How much each column moves the score, on average over {count:,} rows"
    return _importance(game, rows, label, count), caption


def top_words(model: BaseEstimator, *, top: int = 10) -> pd.DataFrame:
    """List the words that raise each class's score most.

    A word's weight is how much the class's score rises when an empty text becomes that one word.
    For a linear model that is its coefficient. For a model of sequences the words are k-mers, with
    the weights of ``sequences.kmer_weights``.

    Parameters
    ----------
    model : estimator
        A fitted model of widemargin's. It may be inside a search, a pipeline or a ``TableModel``.
    top : int, default=10
        How many words to list for each class.

    Returns
    -------
    DataFrame
        The columns ``towards``, ``column``, ``word`` and ``weight``. ``towards`` is a class; or
        ``"higher"`` and ``"lower"`` for regression; or ``"usual"`` and ``"outlier"`` for one class.

    Raises
    ------
    TypeError
        The model takes neither text nor sequences.
    """
    check_count("top", top)
    fitted = FittedModel(model)
    sides: list[tuple[Any, int | None, int]]
    if len(fitted.classes) > 2:
        sides = [(label, place, 1) for place, label in enumerate(fitted.classes.tolist())]
    else:
        ends = ("lower", "higher") if fitted.is_regression else ("outlier", "usual")
        low, high = fitted.classes.tolist() or ends
        place = 1 if len(fitted.classes) else None
        sides = [(high, place, 1), (low, place, -1)]
    places = list(dict.fromkeys(place for _, place, _ in sides))
    weigh = _kmer_weights if fitted.takes_sequences else _word_weights
    tables = dict(zip(places, weigh(fitted, places), strict=True))
    parts = []
    for towards, place, sign in sides:
        table = tables[place].assign(towards=towards, weight=sign * tables[place]["weight"])
        parts.append(table[table["weight"] > 0].nlargest(top, "weight"))
    return pd.concat(parts, ignore_index=True)[["towards", "column", "word", "weight"]]


def has_words(model: FittedModel) -> bool:
    is_vectorised = any(
        hasattr(step, "vocabulary_") for _, step in getattr(model.steps, "steps", ())
    )
    return (
        model.takes_sequences
        or is_vectorised
        or bool(model.table and model.feature_groups(True).texts)
    )


def _kmer_weights(fitted: FittedModel, places: list[Any]) -> list[pd.DataFrame]:
    tables, inner = [], fitted.table or fitted.estimator
    for place in places:
        label = None if place is None else fitted.classes[place]
        table = kmer_weights(inner, top=_KMERS_SEARCHED, label=label)
        where = " at " + as_strings(table["position"]) if "position" in table else ""
        tables.append(
            table.assign(column=fitted.feature_groups(False).columns[0], word=table["kmer"] + where)
        )
    return tables


def _word_weights(fitted: FittedModel, places: list[Any]) -> list[pd.DataFrame]:
    groups = fitted.feature_groups(True)
    if not has_words(fitted):
        raise TypeError(
            f"This {fitted.name} has no words. They come from a TableModel's column of text, a "
            "pipeline's vectoriser, or a model whose only input is a sequence."
        )
    width = fitted.estimator.n_features_in_
    features = np.setdiff1d(np.arange(width), groups.features)
    cells = np.ones(len(features)), (np.arange(len(features)) + 1, features)
    texts = sparse.csr_matrix(cells, shape=(len(features) + 1, width))  # The first is empty.
    if groups.encoding is not None:
        texts = groups.encoding.scaling.finish(texts)  # This divides by any learnt widths.
    mixtures = np.column_stack([fitted.mixture(place) for place in places])
    scores = fitted.from_values(texts, lambda values: values @ mixtures)
    words = pd.DataFrame(map(groups.name, features), columns=["column", "word"])
    if not groups.texts:
        words = words.assign(word=words["column"], column="text")
    return [words.assign(weight=column[1:] - column[0]) for column in scores.T]
