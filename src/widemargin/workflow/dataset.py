"""Rows and their target, and where they came from."""

import copy
import dataclasses
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin.io.data.any_format import read_file
from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.table_file import Dialect
from widemargin.io.data.written import WrittenTable
from widemargin.runtime.compat import safe_indexing
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note
from widemargin.samples.strings import SequenceError
from widemargin.tables.cells import as_text, listed, reading_as, row_name
from widemargin.tables.column_kernels import reads_columns
from widemargin.tables.encoding import MatrixEncoding, TableEncoding, as_frame, is_bare_number
from widemargin.tables.kinds import ColumnKind
from widemargin.tables.model import TableModel
from widemargin.tables.plain_numbers import as_array
from widemargin.workflow.options import Reading

Data: TypeAlias = FilePath | pd.DataFrame

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_OF_FILES_ALONE = ("header", "separator", "decimal", "encoding", "skip_lines", "sheet", "negatives")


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

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, index: Any) -> "Dataset":
        parts = {n: getattr(self, n) for n in ("X", "y", "weights", "groups", "names", "written")}
        taken = {n: safe_indexing(part, index) for n, part in parts.items() if part is not None}
        return dataclasses.replace(self, **taken)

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
        model.columns = None if self.columns else model.columns
        return clone(model)

    def columns_of(self, model: TableModel) -> list[str]:
        """Those that a model of these rows uses."""
        encoding = model._encoding
        if self.columns and isinstance(encoding, MatrixEncoding) and encoding.used is not None:
            return [self.columns[place] for place in encoding.used]
        return list(dict.fromkeys(column for column, _ in encoding.features()))

    def with_target(self, values: Any) -> "Dataset":
        return dataclasses.replace(self, y=pd.Series(values, self.y.index, name=self.y.name))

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
        is_plain = self.as_written or self.y.dtype.kind in "biuf"
        known = (self.y if is_plain else as_text(self.y)).notna().to_numpy()
        if not known.any():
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
        return self.take(np.flatnonzero(known))


def read_data(
    data: Data,
    options: Reading,
    expected: Collection[str],
    needs_sequences: bool = False,
    as_shown: bool = True,
) -> WrittenTable | Records:
    """The cells of a file or of a data frame. ``expected`` names help to find a file's header."""
    missing = options.missing or ()
    if isinstance(data, str | os.PathLike):
        settings = {name: getattr(options, name) for name in _OF_FILES_ALONE if name != "negatives"}
        settings["separator"] = _SEPARATOR_NAMES.get(settings["separator"], settings["separator"])
        dialect = Dialect(**settings, missing=missing, as_shown=as_shown)
        return read_file(Path(data), dialect, expected, options.negatives, needs_sequences)
    if given := [n for n in _OF_FILES_ALONE if getattr(options, n) != getattr(Reading, n)]:
        raise ValueError(f"`{given[0]}` says how to read a file, and the data is not a path.")
    return WrittenTable("the table", as_frame(data), missing, is_typed=True)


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


def labels_of(records: Records) -> pd.Series:
    return pd.Series(records.labels, pd.Index(records.lines, name="line"), name="label")
