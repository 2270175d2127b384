"""Reading data in the form that a fitted model takes."""

import dataclasses
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from widemargin.fitted.model import FittedModel
from widemargin.fitted.unwrapping import singles_of
from widemargin.io.data.fasta_table import has_labels, residue_labels_of
from widemargin.io.data.header import is_value
from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import Chunking
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.sequences.chains import chain_column, masked
from widemargin.sequences.residues import ResidueLabeler
from widemargin.tables.cells import MISSING, as_strings, listed, row_name
from widemargin.tables.dates import needs_an_order
from widemargin.tables.embeddings import spread_vectors, vector_columns
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.labels import find_label, model_labels
from widemargin.tables.names import find_column, is_headerless, match_name, name_key
from widemargin.tables.numerals import numbers_in, to_numbers
from widemargin.tables.shift import Shift
from widemargin.workflow.dataset import (
    LIBSVM_TARGETS,
    Data,
    Dataset,
    labels_of,
    naming,
    opened,
    read_data,
)
from widemargin.workflow.options import EvaluateOptions, InputOptions, Reading, ReportOptions

OF_RESIDUES = ("residue_labels", "mask")


class ModelInput:
    """Reads rows for a model, with their ``target``, and the columns to ``keep`` as written."""

    def __init__(
        self,
        model: Any,
        options: Reading | None = None,
        target: str | None = None,
        keep: Collection[str] = (),
        kept_as: str = "keep",
    ) -> None:
        self.model, self._options = model, options or Reading()
        self._wanted, self._keep, self._kept_as = target, keep, kept_as
        self.encoding = getattr(model, "_encoding", None)
        self.table = self.encoding if isinstance(self.encoding, TableEncoding) else None
        self.names = [str(name) for name in getattr(model, "feature_names_in_", ())]
        self.target = getattr(model, "target_name_", None)
        self.several = list(singles_of(model)) if self.encoding else []
        self.classes = np.asarray(() if singles_of(model) else getattr(model, "classes_", ()))
        self.takes_strings = takes_strings(model)
        if isinstance(model, ResidueLabeler):
            chains, self.target = (None if name is None else str(name) for name in model._columns)
            self.names = [chains] if chains else []
        # Trained on a file with no header.
        known = {*self.names, *self.several, *filter(None, [self.target])}
        self.is_positional = bool(known) and known == set(map(str, range(1, len(known) + 1)))
        # The others choose their column, or its type, by all its cells.
        self.can_read_parts = not (
            self.takes_strings or isinstance(model, ResidueLabeler | Pipeline)
        )
        self.labels_peaks = (
            isinstance(options, InputOptions)
            and options.genome is not None
            and not target
            and self.target in (None, "label")
            and self.classes.tolist() in ([-1, 1], [0, 1])  # Or else which one are the peaks?
        )
        self._shift = None if self.table is None else Shift(self.table)
        self._source: FilePath = ""
        self._ignored, self._indices = 0, ""

    def fresh(self) -> "ModelInput":
        """One that has read nothing yet."""
        return ModelInput(self.model, self._options, self._wanted, self._keep, self._kept_as)

    def read(self, data: Data) -> Dataset:
        with opened(data) as source:
            (table,) = self.tables(source, None)
        rows = self.rows_of(table)
        self.tell_findings()
        return rows

    def tables(self, data: Data, chunking: Chunking | None) -> Iterator[WrittenTable | Records]:
        target, options = self._wanted, self._options
        expected = [*self.names, *self.several, *filter(None, [self.target])]
        expected = [str(len(expected))] if self.is_positional else expected  # Only its width.
        expected += [target] if target and not target.lstrip("-").isdecimal() else []
        if self.table is not None:
            missing = [*self.table.missing, *(options.missing or ())]
            options = dataclasses.replace(options, missing=missing)
        if options.genome is not None and options.width is None:
            options = dataclasses.replace(options, width=getattr(self.model, "_peak_width", None))
        needs_sequences = takes_strings(getattr(self.model, "estimator_", self.model))
        as_shown = self.table is None or self.table.reads_sheets_as_shown
        settings = needs_sequences, as_shown, chunking, self.labels_peaks
        return read_data(data, options, expected, *settings)

    def rows_of(self, table: WrittenTable | Records, count: int | None = None) -> Dataset:
        """Any rows past the first ``count`` are examples."""
        self._source, target = table.path, self._wanted
        with naming(table.path):
            if isinstance(table, Records):
                rows = self._from_libsvm(table, count)
                labels = as_strings(rows.y if self._keep else rows.y[:0]).str.removesuffix(".0")
                table = WrittenTable(table.path, labels.to_frame())
            elif isinstance(self.model, ResidueLabeler):
                rows = self._from_chains(table, target)
            elif table.is_fasta:
                has_negatives = self._options.negatives is not None or self.labels_peaks
                rows = self._from_fasta(table, target, has_negatives)
            else:
                table.rename(self._with_training_names(table.cells).columns)
                rows = self._from_table(table, target)
            kept = [find_column(wanted, table.cells, self._kept_as) for wanted in self._keep]
            index = table.cells.index if kept else pd.RangeIndex(len(rows))
            rows.written = pd.DataFrame(
                {name: _of_one_type(table.written(name)) for name in kept}, index
            )
        if rows.convention is not None:
            rows.convention = rows.convention, *(own.kind for own in rows.written.dtypes)
        rows.as_written = not set(map(str, self.classes)).isdisjoint(MISSING)
        rows.n_examples = len(rows) - (count or len(rows))
        return rows

    def tell_findings(self) -> None:
        """Where the rows that were read differ from those of training."""
        if self._shift:
            self._shift.tell(self._source)
        if ignored := self._ignored:
            note(
                f"{self._source}: ignored {ignored:,} value{'s' * (ignored > 1)} of features that "
                f"training did not have. Its indices ran from {self._indices}."
            )

    def with_answers(self, rows: Dataset, loose_labels: bool) -> Dataset:
        """The rows that have a target, in the model's spelling. All of them if it takes none."""
        if rows.y is None or not (is_classifier(self.model) or is_regressor(self.model)):
            return rows
        rows = rows.labelled()
        if is_classifier(self.model):
            return rows.with_target(model_labels(rows.y, self.classes, loose_labels).to_numpy())
        unit = getattr(self.model, "_target_unit", None)
        return rows.with_target(numbers_in(unit, rows.y)).labelled()

    def _words(self, target: str | None) -> list[str]:
        """The target, if it must stay as written. Classes that are numbers are read as such."""
        return [target] if target and len(self.classes) and self.classes.dtype.kind in "OUb" else []

    def _with_training_names(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Without a header, the columns are those of training, with or without the target."""
        names, width = self.names, frame.shape[1]
        if self.table and list(frame) == ["1"] and (lone := self.table.lone_strings()):
            return frame.set_axis([lone], axis=1)
        has_header_of_numbers = not is_headerless(frame) and 2 * sum(map(is_value, frame)) > width
        is_named_alike = set(frame) == {*names, *(self.several or [str(self.target)])}
        if self.is_positional and has_header_of_numbers and not is_named_alike:
            note(
                "The first row is a header of numbers (change it with `header=False`). The model's "
                "columns have no names, so the file's match them by position."
            )
            frame = frame.set_axis([str(place + 1) for place in range(width)], axis=1)
        if not (names and is_headerless(frame.columns)):
            return frame
        if self.table and vector_columns(frame, names):
            return frame  # Their entries have names of their own.
        if width == len(names):
            if not all(name.isdecimal() for name in names):
                note(f"The file has no header, so its columns are taken to be {listed(names, 30)}.")
            return frame.set_axis(names, axis=1)
        if is_named_alike:
            return frame
        raise ValueError(
            f"it has no header and {width} column{'s' * (width > 1)}, and the model was trained "
            f"on {len(names)} beside the target: {listed(names, 30)}. Add a header with those "
            "names, or give `header` or `separator` if the file was misjudged."
        )

    def _from_table(self, table: WrittenTable, target: str | None) -> Dataset:
        cells, trained = table.cells, set(self.names)
        if target is not None:
            target = find_column(target, cells, "target")
        elif self.target is not None:
            target = match_name(self.target, [name for name in cells if name not in trained])
        if self.table is None:
            table = dataclasses.replace(table, cells=spread_vectors(cells, trained))
            frame = table.converted(table.cells if self.takes_strings else self._words(target))
            y = None if target is None else frame.pop(target)
            convention = _convention(table, frame, y, dict.fromkeys(frame, "number"))
            return Dataset(table.path, self._plain_rows(frame), y, convention=convention)
        table = dataclasses.replace(table, cells=self.table.spread(cells))
        if target is None and set(map(name_key, trained)).isdisjoint(map(name_key, table.cells)):
            raise ValueError(
                f"its first row, {listed(cells, 4)}, names none of the model's columns: "
                f"{listed(self.names, 30)}. If that row is data, give `header=False`."
            )
        found = self.table.find([name for name in table.cells if name != target])
        words = [found[c.name] or "" for c in self.table.columns if c.takes_written()]
        unused = set(table.cells) - {target, *found.values()}
        frame = table.converted([*words, *self._words(target)], unused)
        y = None if target is None else frame.pop(target)
        assert self._shift is not None
        self._shift.add(frame)
        kinds = {found[c.name] or "": c.kind for c in self.table.columns if not c.takes_written()}
        return Dataset(table.path, frame, y, convention=_convention(table, frame, y, kinds))

    def _plain_rows(self, frame: pd.DataFrame) -> Any:
        """For a model that was trained on numbers, or on a list of strings, and not on a table."""
        if self.takes_strings:
            longest = max(frame, key=lambda name: as_strings(frame[name]).str.len().mean())
            return frame[longest].str.strip()
        if missing := [name for name in self.names if name not in frame]:
            raise ValueError(f"the model needs the column {listed(missing)}, which is not there.")
        frame = frame[self.names] if self.names else frame
        if self.names and isinstance(self.model, Pipeline):  # Its steps may encode and impute.
            return frame
        if frame.shape[1] != (width := getattr(self.model, "n_features_in_", frame.shape[1])):
            raise ValueError(
                f"it has {frame.shape[1]} columns, and the model takes {width} numbers. If one "
                "column is the target, name it with `target`."
            )
        numbers = pd.DataFrame({n: to_numbers(cells) for n, cells in frame.items()}, frame.index)
        if len(gaps := numbers.index[numbers.isna().any(axis=1)]):
            place = row_name(gaps, 0)
            raise ValueError(f"{place}: a cell is empty, and this model needs every number.")
        return numbers if self.names else numbers.to_numpy()

    def _from_fasta(self, table: WrittenTable, target: str | None, has_negatives: bool) -> Dataset:
        """Whatever the model called its one column of sequences, the records are that."""
        used = self.table.columns if self.table else []
        frame = table.converted([column.name for column in used if column.takes_written()])
        if target is not None:
            y = frame[find_column(target, frame, "target")]
        elif has_negatives and len(self.classes) == 2:
            y = frame["label"].map({-1: self.classes[0], 1: self.classes[1]})
        else:
            y = frame.get(self.target, frame.get("label"))
            y = None if y is not None and y.name == "label" and self._are_names(frame) else y
        if y is not None and self._words(y.name) and not has_negatives:
            y = table.words(y.name)
        if self.takes_strings:
            return Dataset(table.path, frame["sequence"], y, names=frame["name"])
        if len(columns := [column.name for column in used if column.kind == "sequence"]) != 1:
            raise ValueError(
                "this is FASTA, and the model was not trained on one column of sequences."
            )
        X = frame.assign(**{columns[0]: frame["sequence"]})
        return Dataset(table.path, X, y, names=frame["name"])

    def _are_names(self, records: pd.DataFrame) -> bool:
        """Whether the headers' last words are mere names or descriptions, and no answers."""
        words = records["label"].dropna()
        if words.dtype.kind in "iuf" or has_labels(records):
            return False
        return all(find_label(word, self.classes) is None for word in words.unique())

    def _from_chains(self, table: WrittenTable, target: str | None) -> Dataset:
        """``X`` is the column of chains."""
        names = list(table.cells)
        frame = table.converted(words=names)
        if target is not None:
            target = find_column(target, names, "target")
        elif not table.is_fasta:
            target = match_name(self.target or "label", names) or match_name("label", names)
        y = None if target is None else frame.pop(target)
        if not (column := match_name([*self.names, "sequence"][0], names) or chain_column(frame)):
            raise ValueError("it has no column of sequences.")
        records = frame["name"] if table.is_fasta else None
        return Dataset(table.path, frame[column], y, names=records)

    def _from_libsvm(self, records: Records, count: int | None) -> Dataset:
        if self.table is not None or isinstance(self.model, ResidueLabeler):
            raise ValueError(
                "this is LIBSVM text, and the model was trained on a table with the columns "
                f"{listed(self.names)}. Give it a table."
            )
        if self._wanted not in (None, *LIBSVM_TARGETS):
            warn("`target` is ignored, as each line of LIBSVM text starts with its label.")
        first = (self.encoding or records).first_index
        X = records.features(first, getattr(self.model, "n_features_in_", None))
        own = slice(count or len(records))
        stored = records.matrix.data[: records.matrix.indptr[own.stop]]
        self._ignored += int(np.count_nonzero(stored)) - int(X.indptr[own.stop])
        self._indices = f"{first} to {first + X.shape[1] - 1:,}"
        return Dataset(records.path, X, labels_of(records), first_index=first, convention=first)


def read_chains(
    model: ResidueLabeler, data: Data, options: EvaluateOptions | ReportOptions
) -> Dataset:
    """Chains with their strings of labels."""
    masks = [options.mask] if options.mask else []
    rows = ModelInput(model, options, options.target, masks).read(data).labelled()
    with naming(rows.source, rows):
        if options.residue_labels is not None:
            rows.y = residue_labels_of(rows.names, options.residue_labels)
        if rows.y is None:
            raise ValueError("it has no labels. Give `target` or `residue_labels`.")
        if options.mask is not None:
            rows.y = masked(rows.y, rows.written.iloc[:, 0])
    return rows


def read_to_report(model: Any, data: Data, options: ReportOptions) -> Dataset:
    warn_of_loose_labels(model, options)
    if isinstance(model, ResidueLabeler):
        return read_chains(model, data, options)
    options.refuse(OF_RESIDUES, "goes with a model that labels residues. Leave it out.")
    rows = read_to_explain(model, data, options)
    with naming(rows.source, rows):
        return ModelInput(model).with_answers(rows, options.loose_labels)


def read_to_explain(model: Any, data: Data, options: InputOptions) -> Dataset:
    """The rows for a model that can be looked into. Any other is refused first."""
    FittedModel(model)
    rows = ModelInput(model, options, options.target).read(data)
    if rows.names is not None:  # Their own index holds paths, which a shared page should not.
        names = pd.Index([f"{n}: {name}" for n, name in enumerate(rows.names, 1)], name="record")
        rows.X, rows.y = rows.X.set_axis(names), None if rows.y is None else rows.y.set_axis(names)
    return rows


def warn_of_loose_labels(model: Any, options: InputOptions) -> None:
    if not is_classifier(model):
        options.warn_if_given(["loose_labels"], "the model does not give each row a class")


def _of_one_type(cells: pd.Series) -> Any:
    """Numbers among text become text, so that every part of an output has the same types."""
    is_mixed = cells.dtype == object and {str} < set(map(type, cells.dropna()))
    return (as_strings(cells) if is_mixed else cells).array


def _convention(
    table: WrittenTable, frame: pd.DataFrame, y: Any, kinds: dict[str, str]
) -> Hashable:
    """As ``Dataset`` has it, for a ``frame`` whose columns of these ``kinds`` were converted."""
    types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    as_text = tuple(name for name in kinds if name in types and types[name].kind not in "biufmM")
    for name in as_text:
        if kinds[name] == "number" or (kinds[name] == "date" and needs_an_order(frame[name])):
            return None
    has_numbers = y is not None and y.dtype.kind in "biuf"
    return None if table.spelled else (table.decimal, as_text, has_numbers, tuple(types))


def takes_strings(estimator: Any) -> bool:
    return getattr(getattr(estimator, "kernel", None), "_input", None) == "strings"
