"""Fitting a ``TableModel`` to a table whose pieces the workers read, encode and scale.

A sample gives the medians, ranks, vocabularies, widths and selection. All the rows give the
categories, the classes, which columns have empty cells, and the means, variances and ranges.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client
from scipy import sparse
from sklearn.base import is_classifier

from widemargin.cluster.moments import Moments, extremes
from widemargin.cluster.sampling import draw_sample, frame_pieces
from widemargin.cluster.sharded import Sharded
from widemargin.runtime.compat import safe_indexing
from widemargin.runtime.notes import holding_warnings
from widemargin.runtime.threads import using_threads
from widemargin.tables.cells import as_text
from widemargin.tables.columns import Category, Number
from widemargin.tables.encoding import MatrixEncoding
from widemargin.tables.model import TableModel
from widemargin.tables.numerals import numbers_in
from widemargin.tables.scaling import Scaling

SAMPLE_ROWS = 20_000

_ROLES = ("widemargin's y", "widemargin's weights")


class TableRows(NamedTuple):
    """As ``TableModel.fit`` takes them. ``X`` goes on past ``size`` with examples of its forms."""

    X: Any
    y: Any
    weights: Any
    size: int

    def take(self, index: Any) -> "TableRows":
        X, y, weights = (None if own is None else safe_indexing(own, index) for own in self[:3])
        return TableRows(X, y, weights, len(index))


Reader = Callable[[Any], TableRows]


def fit_frame(client: Client, model: TableModel, X: Any, y: Any, sample_weight: Any) -> None:
    """``X`` is a Dask data frame, and the others are None or series with its partitions."""
    given = dict(zip(_ROLES, (y, sample_weight), strict=True))
    given = {role: values for role, values in given.items() if values is not None}
    if not all(getattr(own, "npartitions", None) == X.npartitions for own in given.values()):
        raise TypeError(
            "With a Dask data frame, y and sample_weight must be columns of that frame."
        )
    pieces, name = frame_pieces(X.assign(**given)), getattr(y, "name", None)

    def read(table: Any) -> TableRows:
        cells = table.cells
        y, weights = (cells.get(role) for role in _ROLES)
        rows = cells.drop(columns=list(_ROLES), errors="ignore")
        return TableRows(rows, y if y is None else y.rename(name), weights, len(cells))

    sample = read(draw_sample(client, pieces, SAMPLE_ROWS, 0).rows)
    fit_pieces(client, model, sample, pieces, lambda _: read)


def fit_pieces(
    client: Client,
    model: TableModel,
    sample: TableRows,
    pieces: Sequence[Any],
    reader_for: Callable[[TableModel], Reader],
) -> None:
    """The pieces are as ``draw_sample`` takes them. Each is read twice or three times."""
    for _ in range(2):  # If the pieces hold what the sample lacks, it gains those rows, once.
        estimator, _, target = model._prepare(sample.X, sample.y, sample.weights)
        classes = pd.unique(sample.y) if is_classifier(estimator) else None
        _use_all_features(model)
        read = partial(_read, reader_for(copy.copy(model)))
        survey = partial(_survey, read, copy.copy(model), classes)
        found = Sharded(client, client.compute([dask.delayed(survey)(piece) for piece in pieces]))
        counts, rare, moments, ranges = zip(*found.item(0).gather(), strict=True)
        if not any(rare):
            break
        sample = _with_rows(sample, list(filter(None, rare)))
    _rescale(model, list(filter(None, moments)), [own for own in ranges if own is not None])
    encode = dask.delayed(partial(_encoded, read, copy.copy(model)))
    width, filled = len(model._encoding.features()), np.flatnonzero(counts).tolist()
    blocks = [da.from_delayed(encode(pieces[n]), (counts[n], width), float) for n in filled]

    def as_array(values: Sharded, like: Any) -> da.Array:
        dtype = np.asarray(like).dtype
        own = (da.from_delayed(dask.delayed(values.parts[n]), (counts[n],), dtype) for n in filled)
        return da.concatenate(list(own))

    y, weights = None, {}
    if target is not None:
        scale = np.asarray if model._target_scaling is None else model._target_scaling.apply
        y = as_array(found.item(1).map(partial(_unless_none, scale)), target)
    if sample.weights is not None:
        own = found.item(2).map(partial(_unless_none, np.asarray))
        weights["sample_weight"] = as_array(own, sample.weights)
    model.estimator_ = estimator.fit(da.concatenate(blocks), y, **weights)


def _use_all_features(model: TableModel) -> None:
    """A very wide matrix's encoding keeps only the features of the rows that it saw."""
    encoding = model._encoding
    is_of_the_sample = model.select or model.learn_widths or model.scale == "rank"
    if isinstance(encoding, MatrixEncoding) and encoding.used is not None and not is_of_the_sample:
        ones = np.ones(encoding.width)
        encoding.used, encoding.scaling = None, Scaling(encoding.scaling.method, 0 * ones, ones)


def _read(reader: Reader, piece: Any) -> TableRows:
    with holding_warnings():  # The client gave them when it drew the sample.
        return reader(piece() if callable(piece) else piece)


def _survey(read: Reader, model: TableModel, classes: Any, piece: Any) -> tuple[Any, Any, Any]:
    """What the client needs to know of a piece, and its targets and weights."""
    with using_threads(1):
        if not (rows := read(piece)).size:
            return (0, None, None, None), None, None
        own = rows.take(np.arange(rows.size))
        measures, y = model._encoding.measures(rows.X)[: rows.size], own.y
        if model._target_scaling is not None:
            y = numbers_in(None, y)
            stack = sparse.hstack if sparse.issparse(measures) else np.hstack
            measures = stack([measures, y[:, None]])
        measures = measures.tocsr() if sparse.issparse(measures) else measures
        places = _rare_places(model, own, classes)
        moments = Moments.of(measures, np.ones(rows.size)) if measures.shape[1] else None
        summary = rows.size, own.take(places) if places else None, moments, extremes(measures)
        return summary, y, own.weights


def _rare_places(model: TableModel, rows: TableRows, classes: Any) -> list[int]:
    """One row for each category and class that the sample lacks, and for each first empty cell."""
    encoding, places = model._encoding, set()
    firsts = [] if classes is None else [rows.y.where(~rows.y.isin(classes))]
    if not isinstance(encoding, MatrixEncoding):
        frame = encoding.select(rows.X)
        for column in encoding.columns:
            cells = frame[column.name]
            if isinstance(column, Category) and (unseen := column.unseen(cells)):
                firsts.append((text := as_text(cells)).where(text.isin(unseen)))
            if isinstance(column, Category | Number) and not column.flags_missing:
                places.update(np.flatnonzero(column.are_missing(cells))[:1].tolist())
    for cells in firsts:
        places.update(cells.reset_index(drop=True).dropna().drop_duplicates().index)
    return sorted(places)


def _with_rows(sample: TableRows, others: list[TableRows]) -> TableRows:
    def joined(parts: Any) -> Any:
        if sparse.issparse(parts[0]):
            return sparse.vstack(parts, "csr")
        return pd.concat(parts) if hasattr(parts[0], "iloc") else np.concatenate(parts)

    if hasattr(sample.X, "columns"):
        others = [rows._replace(X=rows.X.reindex(columns=sample.X.columns)) for rows in others]
    *fields, counts = zip(sample, *others, strict=True)
    X, y, weights = (None if parts[0] is None else joined(parts) for parts in fields)
    return TableRows(X, y, weights, sum(counts))


def _rescale(model: TableModel, moments: list[Moments], ranges: list[Any]) -> None:
    """Both end with the target's, if it is scaled."""
    if not moments:
        return
    scaling, stand_ins = model._encoding.scaling, Moments.pooled(moments).stand_ins()
    if model._target_scaling is not None:
        model._target_scaling = Scaling.learn("standard", stand_ins[:, -1:])
    if scaling.method in ("standard", "range"):
        rows = stand_ins if scaling.method == "standard" else extremes(np.vstack(ranges))
        rows = rows[:, : len(scaling.scales)]
        form = np.asarray if scaling.centres.any() else sparse.csr_matrix  # Which is not centred.
        model._encoding.scaling = replace(
            Scaling.learn(scaling.method, form(rows)), widths=scaling.widths
        )


def _encoded(read: Reader, model: TableModel, piece: Any) -> Any:
    with using_threads(1):
        rows = read(piece)
        return model._encoding.encode(rows.X)[: rows.size]


def _unless_none(convert: Callable[[Any], Any], values: Any) -> Any:
    """An empty piece has no targets or weights."""
    return None if values is None else convert(values)
