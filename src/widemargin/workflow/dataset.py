"""Rows and their target, and where they came from."""

import copy
import dataclasses
import os
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin.io.data.any_format import read_file
from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.table_file import Dialect
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import Chunking, reopenable
from widemargin.runtime.arrays import Floats, Mask
from widemargin.runtime.compat import safe_indexing
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note
from widemargin.samples.strings import SequenceError
from widemargin.tables.cells import as_text, first_bad, listed, reading_as, row_name
from widemargin.tables.column_kernels import reads_columns
from widemargin.tables.encoding import MatrixEncoding, TableEncoding, as_frame, is_bare_number
from widemargin.tables.kinds import ColumnKind
from widemargin.tables.model import TableModel
from widemargin.tables.numerals import to_numbers
from widemargin.tables.plain_numbers import as_array
from widemargin.workflow.options import Reading
from widemargin.workflow.peaks import peak_table
from widemargin.workflow.reading_checks import check_format, check_source

Data: TypeAlias = FilePath | pd.DataFrame

LIBSVM_TARGETS = ("label", "first", "1")  # The ways to name the labels of LIBSVM text.

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_OF_A_DIALECT = ("header", "separator", "decimal", "encoding", "skip_lines", "sheet")


@dataclass
class Dataset:
    """Rows as ``TableModel`` takes them. A file's series are indexed by line.

    Attributes
    ----------
    y
        A series, or a data frame of several targets.
    source
        The file, or what stands for a data frame in messages.
    names
        Of FASTA records. None for other rows.
    written
        Some columns as the file has them: the target's, or those that are to be kept.
    kinds
        For training, how to read each column. Empty for LIBSVM text.
    as_written
        Whether only an empty cell is no target, and each spelling is a class.
    is_typed
        Whether text in the target is text, even if it spells a number.
    columns
        The names of the columns, if ``X`` is a matrix that stands for a table.
    convention
        How its cells were read. Parts of a file that agree in it can each be read alone. None if
        cells in other parts might matter.
    n_examples
        How many rows at the end are not its own, and only show how the rest of the file is written.
    fit_whole
        If these rows are a sample, fits a model to all.
    """

    source: FilePath
    X: Any
    y: Any = None
    weights: Any = None
    groups: Any = None
    names: Any = None
    written: Any = None
    kinds: dict[str, ColumnKind] = dataclasses.field(default_factory=dict)
    first_index: int = 1
    as_written: bool = False
    is_typed: bool = False
    columns: list[str] | None = None
    convention: Hashable = None
    n_examples: int = 0
    fit_whole: Callable[[TableModel, "Dataset"], object] | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, index: Any) -> "Dataset":
        parts = {n: getattr(self, n) for n in ("X", "y", "weights", "groups", "names", "written")}
        taken = {n: safe_indexing(part, index) for n, part in parts.items() if part is not None}
        return dataclasses.replace(self, fit_whole=None, **taken)

    def as_matrix(self, model: TableModel) -> "Dataset":
        """The same rows as an array, if that is all there is to the encoding that ``model`` learnt.

        Searches and folds then spend no time on each column.
        """
        encoding = model._encoding
        if not isinstance(encoding, TableEncoding) or reads_columns(model.estimator):
            return self
        names, values = as_array(self.X, [c.name for c in encoding.columns if is_bare_number(c)])
        if len(names) < len(encoding.columns):
            return self
        return dataclasses.replace(self, X=np.ascontiguousarray(values), columns=names)

    def suited(self, model: TableModel) -> TableModel:
        """An unfitted copy of ``model`` that takes these rows."""
        model = copy.copy(model)
        if self.columns:
            model.columns = None
        return clone(model)

    def columns_of(self, model: TableModel) -> list[str]:
        """Those that a model of these rows uses."""
        encoding = model._encoding
        if self.columns and isinstance(encoding, MatrixEncoding) and encoding.used is not None:
            return [self.columns[place] for place in encoding.used]
        return list(dict.fromkeys(column for column, _ in encoding.features()))

    def with_target(self, values: Any) -> "Dataset":
        return dataclasses.replace(self, y=pd.Series(values, self.y.index, name=self.y.name))

    def are_labelled(self) -> Mask:
        is_plain = self.as_written or self.y.dtype.kind in "biuf"
        return (self.y if is_plain else as_text(self.y)).notna().to_numpy()

    def labelled(self) -> "Dataset":
        """The rows that have a target. Any others are reported."""
        if self.y is None:
            return self
        if self.y.ndim == 2:
            kept = np.arange(len(self))
            for _, cells in self.y.items():
                own = Dataset(self.source, kept, cells.iloc[kept], as_written=self.as_written)
                kept = own.labelled().X
            return self if len(kept) == len(self) else self.take(kept)
        if not (known := self.are_labelled()).any():
            raise ValueError(f"{self.source}: the target column, {self.y.name!r}, is empty.")
        if known.all():
            return self
        others, choice = self.y[~known], reading_as(self.y.name, "category")
        note(
            f"{self.source}: left out {len(others):,} of {len(self):,} rows, which have no "
            f"{self.y.name!r} ({others.index.name or 'row'} {listed(others.index)})."
            + "".join(
                f" If {w!r} is a label, train with {choice}." for w in others.dropna().iloc[:1]
            )
        )
        return dataclasses.replace(self.take(np.flatnonzero(known)), fit_whole=self.fit_whole)


@contextmanager
def opened(data: Data, is_whole: bool = True) -> Iterator[Data]:
    """The data in a form that can be read more than once."""
    is_path = isinstance(data, str | os.PathLike)
    with reopenable(data, is_whole) if is_path else nullcontext(data) as source:
        yield source


def dialect_of(options: Reading, as_shown: bool = True) -> Dialect:
    settings = {name: getattr(options, name) for name in _OF_A_DIALECT}
    settings["separator"] = _SEPARATOR_NAMES.get(settings["separator"], settings["separator"])
    return Dialect(**settings, missing=options.missing or (), as_shown=as_shown)


def read_data(
    data: Data,
    options: Reading,
    expected: Collection[str],
    needs_sequences: bool = False,
    as_shown: bool = True,
    chunking: Chunking | None = None,
    needs_labels: bool = False,
) -> Iterator[WrittenTable | Records]:
    """The cells of a file or of a data frame. ``expected`` names help to find a file's header.

    If it ``needs_labels``, peaks that come without negatives get some drawn.
    """
    check_source(data, options)
    if isinstance(data, str | os.PathLike):
        if options.genome is not None:
            return iter([peak_table(data, options, needs_labels and not options.negatives)])
        dialect = dialect_of(options, as_shown)
        parts = read_file(data, dialect, expected, options.negatives, needs_sequences, chunking)
        if head := list(islice(parts, 1)):
            check_format(head[0], options)
        return chain(iter(head), parts)  # The iterator lets go of the first part once it is used.
    frame = as_frame(data)
    return iter([WrittenTable("the table", frame, options.missing or (), is_typed=True)])


@contextmanager
def naming(source: FilePath, rows: Dataset | None = None) -> Iterator[None]:
    """Put the file's name in front of errors about its content, and a bad sequence's place."""
    try:
        yield
    except SequenceError as error:
        if rows is None or not isinstance(rows.X, pd.DataFrame | pd.Series):
            raise ValueError(f"{source}: {error}") from error
        # Its index may count the rows of a fold, so its text is the surer guide.
        places = [*np.nonzero(rows.X.to_numpy() == error.string)[0], error.index]
        place = row_name(rows.X.index, places[0])
        raise ValueError(f"{source}, {place}: the sequence {error.problem}") from error
    except ValueError as error:
        if str(error).startswith(str(source)):
            raise
        joint = "," if str(error).startswith(("line ", "row ")) else ":"
        raise ValueError(f"{source}{joint} {error}") from error


def weights_of(cells: pd.Series) -> Floats:
    weights = to_numbers(cells)
    if (bad := ~(weights >= 0)).any():
        raise ValueError(f"{first_bad(cells, bad)} is no weight. Give each row one of 0 or more.")
    return weights


def labels_of(records: Records) -> pd.Series:
    return pd.Series(records.labels, pd.Index(records.lines, name="line"), name="label")
