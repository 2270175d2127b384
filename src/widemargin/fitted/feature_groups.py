"""Which encoded features stand for which of the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.tables.encoding import MatrixEncoding, TableEncoding

_FEATURES_SHOWN = 12


@dataclass
class FeatureGroups:
    """The encoded features, grouped by the user's columns.

    A *grouped* column, such as a category or a date, has features that change together. A text's
    words and a sparse matrix's columns are *sparse* features instead: there are very many, few are
    in any one row, and each is compared with its absence.

    Attributes
    ----------
    columns : list of str
        The names of the grouped columns.
    features : ndarray
        Their features, in ascending order.
    owners : ndarray
        Which of ``columns`` each of those belongs to.
    name : callable
        Gives a feature's column, and its word if it is one.
    texts : tuple of str
        The names of the columns of text.
    encoding : TableEncoding, MatrixEncoding or None
        The ``TableModel``'s, if there is one.
    """

    columns: list[str]
    features: Indices
    owners: Indices
    name: Callable[[int], tuple[str, str]]
    texts: tuple[str, ...] = ()
    encoding: Any = None

    @classmethod
    def of_matrix(cls, width: int, name: Callable[[int], str], is_sparse: bool) -> "FeatureGroups":
        grouped = np.arange(0 if is_sparse else width)
        columns = [str(name(i)) for i in range(len(grouped))]
        return cls(columns, grouped, grouped, lambda i: (str(name(i)), ""))

    @classmethod
    def of_encoding(cls, encoding: TableEncoding | MatrixEncoding) -> "FeatureGroups":
        pairs = encoding.features()
        if isinstance(encoding, MatrixEncoding):
            groups = cls.of_matrix(len(pairs), lambda i: pairs[i][0], encoding.is_sparse)
            groups.encoding = encoding
            return groups
        texts = tuple(column.name for column in encoding.columns if column.kind == "text")
        grouped = [column.name for column in encoding.columns if column.name not in texts]
        places = {name: place for place, name in enumerate(grouped)}
        owners = np.array([places.get(column, -1) for column, _ in pairs])
        features = np.flatnonzero(owners >= 0)

        def name(feature: int) -> tuple[str, str]:
            column, own = pairs[feature]
            return column, own[len(column) + 1 :]

        return cls(grouped, features, owners[features], name, texts, encoding)

    def grouped_values(self, rows: Matrix) -> Matrix:
        """The features of the grouped columns, as a dense table."""
        if sparse.issparse(rows):
            return rows[:, self.features].toarray()
        return rows.reshape(len(rows), -1)[:, self.features]

    def sparse_entries(self, row: Matrix) -> tuple[Indices, Floats]:
        """The sparse features that one row has, and their values."""
        if not sparse.issparse(row):
            return np.zeros(0, np.int64), np.zeros(0)
        cells = row.tocoo(copy=True)
        cells.sum_duplicates()
        kept = ~np.isin(cells.col, self.features) & (cells.data != 0)
        return cells.col[kept].astype(np.int64), cells.data[kept]

    def measures(self) -> list[str]:
        """The names of the leading features that are the user's numbers."""
        if self.encoding is None:
            return self.columns
        scaling = self.encoding.scaling
        if scaling.method == "unit":  # The rows' lengths are lost.
            return []
        return [self.name(i)[0] for i in range(min(len(self.features), len(scaling.scales)))]

    def unscaled(self, rows: Matrix) -> Matrix:
        """``grouped_values`` without their widths, and the measures in the user's own units."""
        values = self.grouped_values(rows)
        if self.encoding is None:
            return values
        scaling, count = self.encoding.scaling, len(self.measures())
        if scaling.widths is not None:
            values = values * scaling.widths[self.features]
        if count:
            values[:, :count] = scaling.invert(values[:, :count].astype(float))
        return values

    def rows_at(self, points: Floats, width: int) -> Floats:
        """The inverse, for rows of measures alone. Any further features flag empty cells."""
        if self.encoding is None:
            return points
        scaling = self.encoding.scaling
        return scaling.finish(np.pad(scaling.apply(points), [(0, 0), (0, width - points.shape[1])]))

    def cells(self, row: Matrix) -> dict[str, str]:
        """An encoded row's grouped columns in the user's terms, as far as they can be recovered."""
        values, measures = self.unscaled(row)[0], self.measures()
        kinds = self.encoding.kinds() if isinstance(self.encoding, TableEncoding) else {}
        cells: dict[str, str] = {}
        for place, (feature, value) in enumerate(zip(self.features, values, strict=True)):
            column, detail = self.name(feature)
            if not isinstance(value, float | np.number):
                cells[column] = str(value)
            elif place < len(measures):
                is_date = kinds.get(column) == "date"
                shown = np.datetime64(int(value + 1e-6), "D") if is_date else short(float(value))
                cells[column] = f"{shown}{self._beyond(place, float(value))}"
            elif kinds.get(column) == "boolean":
                cells[column] = {0.0: "no", 0.5: "missing"}.get(round(float(value), 9), "yes")
            elif value and (detail == "is missing" or kinds.get(column) == "category"):
                cells[column] = "missing" if detail == "is missing" else detail
        return cells

    def _beyond(self, place: int, value: float) -> str:
        """A rank at either end stands for all values past that end too."""
        if self.encoding is None or (ranks := self.encoding.scaling.ranks) is None:
            return ""
        low, high = np.isclose(
            value, ranks.values[ranks.starts[place : place + 2] - [0, 1]], 1e-9, 0
        )
        return " or less" * bool(low > high) + " or more" * bool(high > low)

    def describe(self, row: Matrix) -> str:
        cells, (features, weights) = self.cells(row), self.sparse_entries(row)
        names = [self.name(i) for i in features[np.argsort(-np.abs(weights))[:_FEATURES_SHOWN]]]
        parts = [f"{column}={cells[column]}" for column in self.columns if column in cells]
        if len(parts) == 1 and not names:
            return next(iter(cells.values()))
        return ", ".join([*(word or column for column, word in names), *parts])


def short(number: float) -> str:
    """Four significant digits, without an exponent where a reader would not expect one."""
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{round(number, 12) + 0.0:.4g}"


def signed(number: float) -> str:
    return f"{number:+,.0f}" if abs(number) >= 1000 else f"{round(number, 12) + 0.0:+.3g}"
