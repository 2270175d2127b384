"""From a file and the command's options to rows and a target."""

import dataclasses
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from widemargin.cli.console import note
from widemargin.cli.fasta import fasta_table, has_labels, is_fasta
from widemargin.cli.options.groups import Reading
from widemargin.io.data.fasta import (
    BED_SUFFIXES,
    FASTA_SUFFIXES,
    looks_like_fasta,
    parse_fasta,
    refuse_bed,
)
from widemargin.io.data.header import is_value
from widemargin.io.data.libsvm_text import Records, looks_like_libsvm, parse_libsvm
from widemargin.io.data.residue_list import looks_like_residue_list, parse_residue_list
from widemargin.io.data.table_file import BINARY_SUFFIXES, Dialect, parse_table
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import format_suffix, read_chunks
from widemargin.runtime.compat import safe_indexing
from widemargin.samples.strings import SequenceError
from widemargin.tables.cells import MISSING, as_text, find_name, listed, match_name, reading_as
from widemargin.tables.embeddings import spread, vector_columns
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.labels import find_label
from widemargin.tables.numerals import to_numbers

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_FAR = 4  # Standard deviations.
_UNREAD_GENOMICS = (".fastq", ".fq", ".vcf", ".bam", ".sam", ".2bit")


@dataclass
class Dataset:
    """Rows as ``TableModel`` takes them. A file's series are indexed by line.

    Attributes:
        names: Of FASTA records.
        written: Some columns as the file has them: the target's, or those that are to be kept.
        as_written: Whether only an empty cell is no target, and each spelling is a class.
    """

    path: Path
    X: Any
    y: pd.Series | None = None
    weights: Any = None
    groups: Any = None
    first_index: int = 1
    names: Any = None
    written: Any = None
    as_written: bool = False

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, index: Any) -> "Dataset":
        names = ("X", "y", "weights", "groups", "names", "written")
        parts = {name: getattr(self, name) for name in names}
        taken = {n: safe_indexing(part, index) for n, part in parts.items() if part is not None}
        return dataclasses.replace(self, **taken)

    def labelled(self) -> "Dataset":
        """The rows that have a target. Any others are reported."""
        if self.y is None:
            return self
        is_plain = self.as_written or self.y.dtype.kind in "biuf"
        known = (self.y if is_plain else as_text(self.y)).notna()
        if not known.any():
            raise ValueError(f"{self.path}: the target column, {self.y.name!r}, is empty.")
        if known.all():
            return self
        words = self.y[~known].dropna()
        remedy = ""
        if len(words):
            choice = reading_as(self.y.name, "category")
            remedy = f" If {words.iloc[0]!r} is a label, train with {choice}."
        places = f"{self.y.index.name or 'row'} {listed(self.y.index[~known])}"
        note(
            f"{self.path}: left out {(~known).sum():,} of {len(self):,} rows, which have no "
            f"{self.y.name!r} ({places}).{remedy}"
        )
        return self.take(np.flatnonzero(known))


@contextmanager
def naming(path: Path, rows: Dataset | None = None) -> Iterator[None]:
    """Put the file's name in front of errors about its content, and a bad sequence's place."""
    try:
        yield
    except SequenceError as error:
        if rows is None or not isinstance(rows.X, pd.DataFrame | pd.Series):
            raise ValueError(f"{path}: {error}") from error
        # Its index may count the rows of a fold, so its text is the surer guide.
        places = [*np.nonzero(rows.X.to_numpy() == error.string)[0], error.index]
        place = f"{rows.X.index.name or 'row'} {rows.X.index[places[0]]}"
        raise ValueError(f"{path}, {place}: the sequence {error.problem}") from error
    except ValueError as error:
        if str(error).startswith(str(path)):
            raise
        joint = "," if str(error).startswith(("line ", "row ")) else ":"
        raise ValueError(f"{path}{joint} {error}") from error


def read_file(
    path: Path, reading: Reading, expected: Collection[str], needs_sequences: bool = False
) -> WrittenTable | Records:
    """A table, FASTA or LIBSVM text. The file is opened once, so that it may be a pipe."""
    separator = _SEPARATOR_NAMES.get(reading.separator or "", reading.separator)
    settings = {field.name: getattr(reading, field.name) for field in dataclasses.fields(Dialect)}
    settings.update(separator=separator, missing=reading.missing or ())
    dialect = Dialect(**settings)
    if format_suffix(path) in BINARY_SUFFIXES:
        return parse_table(path, dialect, expected)
    rest = read_chunks(path, reading.encoding)
    start = next(rest, b"")
    chunks = chain([start], rest)
    if looks_like_fasta(start) or format_suffix(path) in FASTA_SUFFIXES:
        return fasta_table(path, parse_fasta(path, chunks), reading)
    if (suffix := format_suffix(path)) in _UNREAD_GENOMICS:
        raise ValueError(f"{path}: {suffix} files are not read. Make FASTA from it first.")
    if separator is None and (needs_sequences or reading.negatives or suffix in BED_SUFFIXES):
        refuse_bed(path, start.decode(errors="replace"))
    if reading.negatives is not None:
        raise ValueError(f"--negatives goes with a FASTA file of positives, and {path} is not one.")
    if looks_like_residue_list(start):
        return WrittenTable(path, parse_residue_list(path, chunks), is_typed=True)
    may_be_libsvm = separator is None and format_suffix(path) not in (".csv", ".tsv")
    if may_be_libsvm and looks_like_libsvm(start):
        return parse_libsvm(path, chunks)
    return parse_table(path, dialect, expected, chunks)


def find_column(wanted: str, names: list[str], option: str) -> str:
    """The column that the user means by a name, a position from 1, first or last."""
    if wanted in names:
        return wanted
    position = {"first": "1", "last": "-1"}.get(wanted.lower(), wanted)
    if position.removeprefix("-").isdecimal() and 0 < abs(int(position)) <= len(names):
        return names[int(position) - (int(position) > 0)]
    if (found := match_name(wanted, names)) is None:
        raise ValueError(
            f"there is no column {wanted!r} for {option}. Give one of {listed(names, 30)}, or a "
            f"position from 1 to {len(names)}. If these are not the table's columns, give "
            "--header, --separator or --skip-lines."
        )
    return found


def is_headerless(names: Collection[str]) -> bool:
    return list(names) == [str(place) for place in range(1, len(names) + 1)]


def labels_of(records: Records) -> pd.Series:
    return pd.Series(records.labels, pd.Index(records.lines, name="line"), name="label")


def with_vectors_spread(table: WrittenTable, other_uses: Collection[str] = ()) -> WrittenTable:
    cells = spread(table.cells, vector_columns(table.cells, other_uses))
    return dataclasses.replace(table, cells=cells)


def kept_columns(table: WrittenTable, keep: Collection[str]) -> pd.DataFrame:
    names = [find_column(wanted, list(table.cells), "--keep") for wanted in keep]
    return pd.DataFrame({name: table.written(name) for name in names}, table.cells.index)


def read_for(
    model: Any, path: Path, reading: Reading, target: str | None = None, keep: Collection[str] = ()
) -> Dataset:
    """Rows in the form that ``model`` takes, and their target if the file has one."""
    encoding = getattr(model, "_encoding", None)
    names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    known_target = getattr(model, "target_name_", None)
    expected = [*names, *filter(None, [known_target])]
    if _are_positions(expected):  # They show only how wide the table is.
        expected = [str(len(expected))]
    if target is not None and not target.lstrip("-").isdecimal():
        expected.append(target)
    if isinstance(encoding, TableEncoding):
        missing = [*encoding.missing, *(reading.missing or ())]
        reading = dataclasses.replace(reading, missing=missing)
    content = read_file(
        path, reading, expected, _takes_strings(getattr(model, "estimator_", model))
    )
    with naming(path):
        if isinstance(content, Records):
            data = _libsvm_for(model, path, content)
            data.written = kept_columns(WrittenTable(path, _whole_labels(content)), keep)
        elif is_fasta(content.cells):
            data = _fasta_for(model, content, reading, target)
            data.written = kept_columns(content, keep)
        else:
            data = _table_for(model, content, names, target, keep)
    labels = set(map(str, getattr(model, "classes_", ())))
    data.as_written = not labels.isdisjoint(MISSING)
    return data


def _whole_labels(records: Records) -> pd.DataFrame:
    return labels_of(records).astype("str").str.removesuffix(".0").to_frame()


def _are_positions(names: Collection[str]) -> bool:
    return set(names) == {str(place + 1) for place in range(len(names))}


def _table_for(
    model: Any, table: WrittenTable, names: list[str], target: str | None, keep: Collection[str]
) -> Dataset:
    encoding, known_target = getattr(model, "_encoding", None), getattr(model, "target_name_", None)
    path, whole = Path(table.path), table.cells
    if isinstance(encoding, TableEncoding):
        if (lone := encoding.lone_strings()) is not None and list(whole) == ["1"]:
            whole = whole.set_axis([lone], axis=1)
        table.cells = encoding.spread(whole)
    else:
        table = with_vectors_spread(table, names)
    table.cells = _with_training_names(table.cells, names, known_target)
    columns = list(table.cells)
    if target is not None:
        target = find_column(target, columns, "--target")
    elif known_target is not None:
        trained = set(names)
        target = match_name(known_target, [name for name in columns if name not in trained])
    vectors = [name for name in keep if name in whole and name not in columns]
    kept = kept_columns(dataclasses.replace(table, cells=table.cells.join(whole[vectors])), keep)
    words = [target] if target is not None and is_classifier(model) else []
    if not isinstance(encoding, TableEncoding):
        frame = table.converted(columns if _takes_strings(model) else words)
        y = None if target is None else frame.pop(target)
        return Dataset(path, _plain_rows(model, frame, names), y, written=kept)
    found = encoding.find([name for name in columns if name != target])
    if target is None and not any(find_name(name, names) for name in columns):
        raise ValueError(
            f"its first row, {listed(columns, 4)}, names none of the model's columns: "
            f"{listed(names, 30)}. If that row is data, give --no-header."
        )
    words += [found[column.name] or "" for column in encoding.columns if column.takes_written()]
    frame = table.converted(words, unused=set(columns) - {target, *found.values()})
    y = None if target is None else frame.pop(target)
    _describe_differences(path, encoding.select(frame), encoding)
    return Dataset(path, frame, y, written=kept)


def _describe_differences(path: Path, used: pd.DataFrame, encoding: TableEncoding) -> None:
    for column in encoding.columns:
        if unseen := column.unseen(used[column.name]):
            note(
                f"{path}, column {column.name!r}: training never saw {listed(unseen)}, which "
                "therefore counts as none of the known values."
            )
        if respelled := column.respelled(used[column.name]):
            note(
                f"{path}, column {column.name!r}: took {listed(respelled, 3)} for training's "
                f"{listed(respelled.values(), 3)}."
            )
    _warn_of_far_columns(path, used, encoding)


def _takes_strings(estimator: Any) -> bool:
    return getattr(getattr(estimator, "kernel", None), "_input", None) == "strings"


def _warn_of_far_columns(path: Path, used: pd.DataFrame, encoding: TableEncoding) -> None:
    """Kilograms in place of grams would otherwise be predicted without a word."""
    scaling = encoding.scaling
    if scaling.method != "standard":
        return
    measured = [column for column in encoding.columns if column.is_measured]
    for column, mean, deviation in zip(measured, scaling.centres, scaling.scales, strict=True):
        if column.kind != "number" or used[column.name].dtype.kind not in "iuf":
            continue
        values = used[column.name].dropna()
        if len(values) > 1 and (abs(values - mean) > _FAR * deviation).all():
            note(
                f"{path}, column {column.name!r}: every value is far from those of training, "
                f"whose mean was {mean:.4g}. Check its unit.",
                "Warning",
            )


def _fasta_for(model: Any, table: WrittenTable, reading: Reading, target: str | None) -> Dataset:
    """Whatever the model called its one column of sequences, the records are that."""
    encoding, known_target = getattr(model, "_encoding", None), getattr(model, "target_name_", None)
    used = getattr(encoding, "columns", ())
    path, frame = Path(table.path), table.converted([c.name for c in used if c.takes_written()])
    columns = [column.name for column in used if column.kind == "sequence"]
    if target is not None:
        y = frame[find_column(target, list(frame.columns), "--target")]
    elif reading.negatives is not None and len(getattr(model, "classes_", ())) == 2:
        y = frame["label"].map({-1: model.classes_[0], 1: model.classes_[1]})
    else:
        y = frame.get(known_target, frame.get("label"))
        if y is not None and y.name == "label" and _are_no_answers(model, frame):
            y = None
    if y is not None and is_classifier(model) and reading.negatives is None:
        y = table.words(y.name)
    if _takes_strings(model):
        return Dataset(path, frame["sequence"], y, names=frame["name"])
    if len(columns) != 1:
        raise ValueError("this is FASTA, and the model was not trained on one column of sequences.")
    X = frame.drop(columns=[] if y is None else y.name).assign(**{columns[0]: frame["sequence"]})
    return Dataset(path, X, y, names=frame["name"])


def _are_no_answers(model: Any, frame: pd.DataFrame) -> bool:
    """Whether the headers' last words are mere names or descriptions."""
    words = frame["label"].dropna()
    if words.dtype.kind in "iuf":
        return False
    classes = getattr(model, "classes_", ())
    return not has_labels(frame) and all(find_label(w, classes) is None for w in words.unique())


def _with_training_names(frame: pd.DataFrame, names: list[str], target: str | None) -> pd.DataFrame:
    """Without a header, the columns are those of training, with or without the target."""
    if _are_positions([*names, target or ""]) and sum(map(is_value, frame)) > frame.shape[1] / 2:
        if not is_headerless(frame.columns):  # Format 1 took such a header for a row.
            note("The model's columns have no names, so the file's match them by position.")
        frame = frame.set_axis([str(place + 1) for place in range(frame.shape[1])], axis=1)
    if not (names and is_headerless(frame.columns)):
        return frame
    if frame.shape[1] == len(names):
        if not all(name.isdecimal() for name in names):
            note(f"The file has no header, so its columns are taken to be {listed(names, 30)}.")
        return frame.set_axis(names, axis=1)
    if frame.shape[1] == len(names) + 1 and {*names, target} == set(frame.columns):
        return frame
    raise ValueError(
        f"it has no header and {frame.shape[1]} column{'s' * (frame.shape[1] > 1)}, and the model "
        f"was trained on {len(names)} beside the target: {listed(names, 30)}. Add a header with "
        "those names, or give --header or --separator if the file was misjudged."
    )


def _plain_rows(model: Any, frame: pd.DataFrame, names: list[str]) -> Any:
    """For a model that was trained on numbers, or on a list of strings, and not on a table."""
    if _takes_strings(model):
        longest = max(frame, key=lambda name: frame[name].astype("str").str.len().mean())
        return frame[longest].str.strip()
    if missing := [name for name in names if name not in frame]:
        raise ValueError(f"the model needs the column {listed(missing)}, which is not there.")
    frame = frame[names] if names else frame
    width = getattr(model, "n_features_in_", frame.shape[1])
    if frame.shape[1] != width:
        raise ValueError(
            f"it has {frame.shape[1]} columns, and the model takes {width} numbers. If one column "
            "is the target, name it with --target."
        )
    numbers = pd.DataFrame({name: to_numbers(cells) for name, cells in frame.items()}, frame.index)
    if numbers.isna().any(axis=None):
        line = numbers.index[numbers.isna().any(axis=1)][0]
        raise ValueError(f"line {line}: a cell is empty, and this model needs every number.")
    return numbers if names else numbers.to_numpy()


def _libsvm_for(model: Any, path: Path, records: Records) -> Dataset:
    encoding = getattr(model, "_encoding", None)
    if isinstance(encoding, TableEncoding):
        raise ValueError(
            "this is LIBSVM text, and the model was trained on a table with the columns "
            f"{listed(encoding.names)}. Give it a table."
        )
    first = encoding.first_index if isinstance(encoding, MatrixEncoding) else records.first_index
    X = records.features(first, getattr(model, "n_features_in_", None))
    if ignored := int(np.count_nonzero(records.matrix.data)) - X.nnz:
        note(
            f"{path}: ignored {ignored:,} value{'s' * (ignored > 1)} of features that training did "
            f"not have. Its indices ran from {first} to {first + X.shape[1] - 1:,}."
        )
    return Dataset(path, X, labels_of(records), first_index=first)
