"""Turning a whole table, or a matrix of numbers, into an estimator's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from widemargin.runtime.arrays import Indices, Mask, Matrix
from widemargin.runtime.memory import require_memory
from widemargin.tables.cells import blanked, listed, with_text_inferred
from widemargin.tables.column import Column, Encoded
from widemargin.tables.columns import CLASSES, Number, new_column
from widemargin.tables.embeddings import spread, spread_vectors
from widemargin.tables.kinds import column_kinds
from widemargin.tables.names import match_names
from widemargin.tables.plain_numbers import encode_columns
from widemargin.tables.scaling import Scaling

NOT_SELECTED = "it was not selected"

_WIDEST_DENSE = 512  # With more category features than this, rows are sparse.
_WIDEST_UNPRUNED = 2**20


def as_frame(X: Any, names: list[str] | None = None, lone: str | None = None) -> pd.DataFrame:
    """``X`` with strings for column names.

    An array's columns get ``names``, or "1", "2", ... If it has only one, that is ``lone``.
    """
    if isinstance(X, str):
        raise TypeError("Expected a table or a list of strings, got a single string.")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if hasattr(X, "to_delayed"):  # Dask's.
        X = X.compute()
    if sparse.issparse(X):
        X = X.toarray()
    frame = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame) or not isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [str(name) for name in frame.columns]
    elif lone is not None and frame.shape[1] == 1:
        frame.columns = [lone]
    elif names is None or len(names) == frame.shape[1]:
        frame.columns = names or [str(place + 1) for place in range(frame.shape[1])]
    else:
        raise _wrong_width(frame.shape[1], len(names))
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"Two columns are named {twice!r}. Give each a name of its own.")
    if frame.empty:
        raise ValueError(f"The table is empty: it has {len(frame)} rows of {frame.shape[1]} cells.")
    return with_text_inferred(frame)


def _wrong_width(given: int, trained: int) -> ValueError:
    return ValueError(
        f"X has {given} features, but TableModel is expecting {trained} features as input."
    )


@dataclass
class TableEncoding:
    """Rows hold the scaled measurements first, then each column's other features in turn.

    Attributes
    ----------
    names
        Every column of the training table.
    columns
        Those in use.
    dropped
        Why each of the others is not.
    missing
        More words for "no value", which the training file was read with.
    reads_sheets_as_shown
        Whether a workbook's cells are read as the sheet shows them, and not as it stores them.
    """

    names: list[str]
    columns: list[Column]
    dropped: dict[str, str]
    scaling: Scaling
    is_sparse: bool
    missing: list[str] = field(default_factory=list)
    reads_sheets_as_shown: bool = False  # Not so in format 1.

    @classmethod
    def learn(
        cls, X: Any, chosen: Mapping[Any, str] | None, scale: str, centred: bool = True
    ) -> tuple["TableEncoding", Matrix]:
        frame = spread_vectors(as_frame(X), [str(name) for name in chosen or ()])
        kinds = column_kinds(frame, chosen)
        columns = [new_column(n, kind.name) for n, kind in kinds.items() if kind.name != "drop"]
        dropped = {name: kind.reason for name, kind in kinds.items() if kind.name == "drop"}
        used = {column.kind for column in columns}
        if {"text", "sequence"} <= used:
            raise ValueError(
                "Text and sequence columns cannot be used together. Use `columns` to drop one kind."
            )
        parts = encode_columns(columns, frame, learns=True)
        blocks = [part.others for part in parts if part.others is not None]
        width = sum(block.shape[1] for block in blocks if sparse.issparse(block))
        is_sparse = "text" in used or (width > _WIDEST_DENSE and "sequence" not in used)
        scaling = Scaling.learn(scale, _measures(parts, len(frame)), centred)
        encoding = cls(
            list(frame.columns), columns, dropped, scaling, is_sparse, reads_sheets_as_shown=True
        )
        return encoding, encoding._assemble(parts, len(frame))

    def keep(self, features: Mask) -> None:
        """Leave out the columns that have none of these features."""
        kept = {column for column, _ in compress(self.features(), features)}
        self.dropped |= {c.name: NOT_SELECTED for c in self.columns if c.name not in kept}
        self.columns = [column for column in self.columns if column.name in kept]
        self.scaling = self.scaling.keeping(features[: len(self.scaling.scales)])

    def lone_strings(self) -> str | None:
        """The name of the only column in use, if it holds sequences or text."""
        first, *others = self.columns
        return first.name if first.kind in ("sequence", "text") and not others else None

    def spread(self, frame: pd.DataFrame) -> pd.DataFrame:
        """``frame`` with its vectors spread over columns, if training's were."""
        absent = set(self.names) - set(frame.columns)
        return spread(frame, [n for n in frame if f"{n}_1" in absent and n not in self.names])

    def find(self, names: list[str]) -> dict[str, str | None]:
        """Which of ``names`` each column in use has."""
        present, trained = set(names), set(self.names)
        absent = [column.name for column in self.columns if column.name not in present]
        renamed = match_names(absent, [name for name in names if name not in trained])
        return {column.name: renamed.get(column.name, column.name) for column in self.columns}

    def select(self, X: Any) -> pd.DataFrame:
        """The columns in use, found by name, under the names that they had in training."""
        frame = self.spread(as_frame(X, self.names, self.lone_strings()))
        found = self.find(list(frame.columns))
        # pandas takes a column that a Parquet file has marked so for the index.
        if levels := [n for n in frame.index.names if n in found and found[n] is None]:
            frame = frame.assign(**{n: frame.index.get_level_values(n) for n in levels})
            found |= dict(zip(levels, levels, strict=True))
        if missing := [name for name, source in found.items() if source is None]:
            raise ValueError(
                f"The model needs the column{'s' * (len(missing) > 1)} {listed(missing)}, and the "
                f"table has only {listed(frame.columns, 20)}. Columns match by name, and their "
                "cells may be empty."
            )
        return blanked(frame[list(found.values())].set_axis(list(found), axis=1), self.missing)

    def encode(self, X: Any) -> Matrix:
        frame = self.select(X)
        return self._assemble(encode_columns(self.columns, frame, learns=False), len(frame))

    def measures(self, X: Any) -> Matrix:
        """The numbers that ``scaling`` takes."""
        frame, measured = self.select(X), [c for c in self.columns if c.is_measured]
        return _measures(encode_columns(measured, frame, learns=False), len(frame))

    def _assemble(self, parts: list[Encoded], count: int) -> Matrix:
        blocks = [self.scaling.apply(_measures(parts, count))]
        blocks += [part.others for part in parts if part.others is not None]
        if self.is_sparse:
            rows = sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
            return self.scaling.finish(rows)
        size = 8 * count * sum(block.shape[1] for block in blocks)
        remedy = "Take fewer rows, or train with `workers` or `scheduler`."
        require_memory(3 * size, f"Encoding {count:,} rows", remedy)
        rows = _side_by_side(blocks)
        if rows.dtype == object:
            return rows[:, 0] if rows.shape[1] == 1 else rows
        return self.scaling.finish(rows)

    def features(self) -> list[tuple[str, str]]:
        """For each encoded feature, its column's name and its own."""
        measures = [(column.name, column.name) for column in self.columns if column.is_measured]
        return measures + [(c.name, name) for c in self.columns for name in c.other_features()]

    def kinds(self) -> dict[str, str]:
        used = {column.name: column.kind for column in self.columns}
        return {name: used.get(name, "drop") for name in self.names}

    def export(self) -> dict[str, Any]:
        # A wide table is mostly such columns, and an array of their medians is far quicker to save.
        plain = {c.name: c.median for c in self.columns if is_bare_number(c)}
        columns = [c.name if c.name in plain else {"kind": c.kind, **vars(c)} for c in self.columns]
        fields = {"columns": columns, "medians": np.array(list(plain.values()), np.float64)}
        return vars(self) | fields | {"scaling": self.scaling.export()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "TableEncoding":
        medians = np.asarray(saved.pop("medians", ()), np.float64).tolist()[::-1]
        columns = [
            Number(own, medians.pop()) if isinstance(own, str) else CLASSES[own.pop("kind")](**own)
            for own in saved["columns"]
        ]
        encoding = cls(
            **{**saved, "columns": columns, "scaling": Scaling.restore(saved["scaling"])}
        )
        if sum(column.is_measured for column in columns) != len(encoding.scaling.scales):
            raise ValueError("its scaling does not match its columns")
        if not {column.name for column in columns} <= set(encoding.names):
            raise ValueError("it uses a column that its table does not have")
        for column in columns:
            column.check()
        return encoding


def column_numbers(encoding: "TableEncoding | MatrixEncoding") -> Indices:
    """For each encoded feature, which of the columns in use it belongs to, counted from 0."""
    if isinstance(encoding, MatrixEncoding):
        return np.arange(len(encoding.scaling.scales))
    return pd.factorize(np.array([column for column, _ in encoding.features()], object))[0]


def is_bare_number(column: Column) -> TypeGuard[Number]:
    return type(column) is Number and not (column.unit or column.flags_missing)


def _side_by_side(blocks: list[Matrix]) -> Matrix:
    """As an array. A sparse block's zeros are not written twice."""
    starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
    rows = np.zeros((blocks[0].shape[0], starts[-1]), np.result_type(*{b.dtype for b in blocks}))
    if rows.dtype == object:
        rows[:] = 0.0
    for block, start in zip(blocks, starts, strict=False):
        if sparse.issparse(block):
            cells = block.tocoo()
            rows[cells.row, start + cells.col] = cells.data
        else:
            rows[:, start : start + block.shape[1]] = block
    return rows


def _measures(parts: list[Encoded], count: int) -> Matrix:
    measures = [part.measure for part in parts if part.measure is not None]
    return np.stack(measures, axis=1) if measures else np.empty((count, 0))


@dataclass
class MatrixEncoding:
    """Scaling alone, for a matrix of numbers.

    Attributes
    ----------
    width
        The number of columns in training.
    used
        The columns in use, such as those of a very wide sparse matrix that held anything.
        None for all.
    first_index
        What LIBSVM text calls the first column.
    """

    width: int
    used: Indices | None
    scaling: Scaling
    is_sparse: bool
    first_index: int = 1

    @classmethod
    def learn(cls, X: Any, scale: str, centred: bool = True) -> tuple["MatrixEncoding", Matrix]:
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        width = X.shape[1]
        is_sparse = sparse.issparse(X) and X.nnz < X.shape[0] * width / 2
        used = None
        if is_sparse and width > max(X.nnz, _WIDEST_UNPRUNED):  # Hashed features, say.
            used = np.union1d(X.indices, [0])
        numbers = _in_form(X, used, is_sparse)
        encoding = cls(width, used, Scaling.learn(scale, numbers, centred), is_sparse)
        return encoding, encoding.scaling.finish(encoding.scaling.apply(numbers))

    def keep(self, features: Mask) -> None:
        self.used = np.flatnonzero(features) if self.used is None else self.used[features]
        self.scaling = self.scaling.keeping(features)

    def encode(self, X: Any) -> Matrix:
        return self.scaling.finish(self.scaling.apply(self.measures(X)))

    def measures(self, X: Any) -> Matrix:
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        if X.shape[1] != self.width:
            raise _wrong_width(X.shape[1], self.width)
        return _in_form(X, self.used, self.is_sparse)

    def features(self) -> list[tuple[str, str]]:
        places = range(self.width) if self.used is None else self.used.tolist()
        return [(str(place + self.first_index),) * 2 for place in places]

    def export(self) -> dict[str, Any]:
        return {**vars(self), "scaling": self.scaling.export()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "MatrixEncoding":
        encoding = cls(**{**saved, "scaling": Scaling.restore(saved["scaling"])})
        width = encoding.width if encoding.used is None else len(encoding.used)
        if width != len(encoding.scaling.scales) or encoding.first_index not in (0, 1):
            raise ValueError("its scaling does not match its columns")
        return encoding


def learn_encoding(
    X: Any, chosen: Mapping[Any, str] | None, scale: str, centred: bool
) -> tuple[TableEncoding | MatrixEncoding, Matrix]:
    """The encoding that suits ``X``, given the kinds ``chosen`` for its columns, and its rows."""
    if sparse.issparse(X) and chosen:
        raise ValueError("Sparse rows have no named columns, so `columns` does not apply.")
    if _is_matrix(X) and not chosen:
        return MatrixEncoding.learn(X, scale, centred)
    return TableEncoding.learn(X, chosen, scale, centred)


def _is_matrix(X: Any) -> bool:
    """Whether ``X`` holds numbers alone, none of them missing, under no names."""
    if sparse.issparse(X):
        return True
    if hasattr(X, "columns"):
        return False
    # A list goes through objects: as an array of strings, each text would take the longest's room.
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if cells.dtype == object:
        content = pd.api.types.infer_dtype(cells.ravel(), skipna=False)
        if content not in ("integer", "floating", "mixed-integer-float"):
            return False
    elif cells.dtype.kind not in "biufc":
        return False
    return not pd.isna(cells).any()


def _in_form(X: Matrix, used: Indices | None, is_sparse: bool) -> Matrix:
    if not is_sparse:
        X = X if used is None else X[:, used]
        return X.toarray() if sparse.issparse(X) else X
    return sparse.csr_matrix(X) if used is None else on_columns(sparse.csr_matrix(X), used)


def on_columns(matrix: Matrix, columns: Indices) -> Matrix:
    """``matrix[:, columns]`` for ascending columns. SciPy's would allocate the whole width."""
    kept = np.isin(matrix.indices, columns, kind="sort")
    starts = np.concatenate([[0], np.cumsum(kept)])[matrix.indptr]
    parts = (matrix.data[kept], np.searchsorted(columns, matrix.indices[kept]), starts)
    return sparse.csr_matrix(parts, shape=(matrix.shape[0], max(1, len(columns))))
