"""``train`` on a cluster: the workers read the data, and the client sees only a sample."""

import copy
import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.cluster.sampling import draw_sample, frame_pieces
from widemargin.cluster.tables import SAMPLE_ROWS, TableRows, fit_pieces
from widemargin.io.data.examples import Part, joined, lines_of
from widemargin.io.data.pieces import pieces_of
from widemargin.runtime.memory import MEGABYTE
from widemargin.runtime.notes import note
from widemargin.tables.encoding import MatrixEncoding
from widemargin.tables.labels import as_labels, find_label
from widemargin.tables.model import TableModel
from widemargin.tables.numerals import numbers_in
from widemargin.workflow.dataset import Data, Dataset, dialect_of, naming, weights_of
from widemargin.workflow.model_input import ModelInput
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.reading_checks import check_format, check_source

SMALL_FILE = 4 * MEGABYTE  # The client reads it sooner than the workers could be told to.

_NEED_ALL_ROWS = ("predictions", "permutations", "cost", "threshold", "interval", "negatives")


@dataclass
class SampledData:
    """``table`` is a sample of the ``count`` rows in the ``pieces``."""

    client: Any
    pieces: list[Any]
    table: Part
    count: int
    examples: Part
    options: TrainOptions

    def fit(self, model: TableModel, sample: Dataset) -> None:
        rows = TableRows(sample.X, sample.y, sample.weights, len(sample))
        classes = np.array(sorted(set(sample.y)) if is_classifier(model) else [])
        fit_pieces(self.client, model, rows, self.pieces, partial(self._reader, classes, sample))

    def _reader(self, classes: Any, sample: Dataset, model: TableModel) -> Any:
        if isinstance(model._encoding, MatrixEncoding):
            model._encoding.first_index = sample.first_index
        keep = list(filter(None, [self.options.weights]))
        reader = ModelInput(model, None, None, keep, "weights")
        reader.classes = classes
        return partial(_read, reader, self.examples, sample.y is not None)


def _read(reader: ModelInput, examples: Part, has_target: bool, part: Part) -> TableRows:
    if not (count := len(lines_of(part))):
        return TableRows(None, None, None, 0)
    rows = copy.deepcopy(reader).rows_of(joined(part, examples), count)
    with naming(rows.source):
        weights = weights_of(rows.written.iloc[:, 0]) if rows.written.shape[1] else None
        if not has_target:
            return TableRows(rows.X, None, weights, count)
        if not len(reader.classes):
            rows = rows.with_target(numbers_in(None, rows.y))
        kept = np.flatnonzero(rows.are_labelled() | (np.arange(len(rows)) >= count))
        found = TableRows(rows.X, rows.y, weights, count)
        if len(kept) < len(rows):
            found = found.take(kept)._replace(size=int((kept < count).sum()))
        if not len(reader.classes):
            return found
        labels = as_labels(found.y[: found.size])
        known = {label: find_label(label, reader.classes) for label in labels.unique()}
        spelling = {label: label if own is None else own for label, own in known.items()}
        return found._replace(y=labels.map(spelling))


def sampled(
    client: Any, data: Data, options: TrainOptions, expected: Collection[str]
) -> SampledData | None:
    """None if the client must read all the rows itself. A note then says why."""
    check_source(data, options)
    is_frame = hasattr(data, "to_delayed")
    if not (is_frame or isinstance(data, str | os.PathLike)):
        return None
    if not is_frame and not os.path.isdir(data) and os.stat(data).st_size <= SMALL_FILE:
        return None
    pieces, why = None, _needs_all_rows(options)
    if not why and is_frame:
        pieces = frame_pieces(data, options.missing or ())
    elif not why and not all(client.run(os.path.exists, os.path.abspath(data)).values()):
        why = f"the workers cannot see {data}"
    elif not why and (pieces := pieces_of(data, dialect_of(options), expected)) is None:
        why = "the workers can read parts only of Parquet, and of uncompressed UTF-8 tables"
    if pieces is None:
        note(f"All the rows are read into this process, as {why}.")
        return None
    sample = draw_sample(client, pieces, max(SAMPLE_ROWS, 2 * options.tuning_rows), options.seed)
    if not is_frame:
        check_format(sample.rows, options)
    return SampledData(client, pieces, sample.rows, sample.count, sample.examples, options)


def _needs_all_rows(options: TrainOptions) -> str:
    given = [f"`{name}`" for name in _NEED_ALL_ROWS if getattr(options, name) is not None]
    given += ["`folds='loo'`"] * options.is_loo + ["a second `target`"] * (
        len(options.target or ()) > 1
    )
    return f"{given[0]} needs them there" if given else ""
