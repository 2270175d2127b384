"""What the model is for, and what the data holds."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.fitted.feature_groups import short
from widemargin.report.blocks import Remark, Section, Table
from widemargin.report.subject import Subject
from widemargin.tables.cells import listed
from widemargin.tables.encoding import TableEncoding

_MOST_COLUMNS = 24


def introduction(subject: Subject) -> str:
    model = subject.fitted
    if (quantile := model.quantile) is not None:
        job = f"predicts the {quantile:g} quantile of {model.target_name}"
    elif model.is_regression:
        job = f"predicts {model.target_name}"
    elif len(model.classes):
        job = f"tells {len(model.classes):,} classes apart: {listed(model.classes.tolist(), 6)}"
    else:
        job = "tells usual rows from outliers"
    rows = {
        True: f"the {subject.count:,} rows that it was trained on",
        False: f"{subject.count:,} rows, which are not its training set",
        None: f"{subject.count:,} rows",
    }[subject.is_training]
    return f"This {model.name} {job}. The figures below are for {rows}."


def data(subject: Subject) -> Section:
    model, rows = subject.fitted, subject.rows
    encoding = getattr(model.table, "_encoding", None)
    facts = f"{subject.count:,} rows"
    if model.takes_sequences:
        lengths = sorted({min(map(len, rows)), max(map(len, rows))})
        facts = f"{subject.count:,} sequences of {' to '.join(map('{:,}'.format, lengths))} letters"
        return Section("Data", [Remark(f"{facts}.")])
    if rows.ndim == 2:
        form = "sparse" if sparse.issparse(rows) else "dense"
        facts += f", which reach the machine as {rows.shape[1]:,} {form} features"
    if encoding is not None and len(encoding.scaling.scales):
        facts += f". Scaling: {encoding.scaling.method}"
    section, count = Section("Data", [Remark(f"{facts}.")]), 0
    columns: Iterator[tuple[str, str, str, str]]  # Lazy, as few of many are shown.
    if isinstance(encoding, TableEncoding):
        columns, count = _table_columns(encoding, subject.X), len(encoding.names)
    elif not sparse.issparse(rows) and rows.dtype != object and model.steps is None:
        groups = model.feature_groups(False)
        numbers = list(zip(groups.measures(), groups.unscaled(rows).T, strict=False))
        columns, count = ((n, "number", _range(cells), "") for n, cells in numbers), len(numbers)
    if count:
        shown = list(islice(columns, count if count <= _MOST_COLUMNS else _MOST_COLUMNS // 3))
        caption = f"And {count - len(shown):,} more." * (len(shown) < count)
        headings = ["Column", "Read as", "Values", "Missing"]
        section.blocks.append(Table("Columns", headings, shown, [3], caption, True))
    return section


def _table_columns(encoding: TableEncoding, X: Any) -> Iterator[tuple[str, str, str, str]]:
    frame, used = encoding.select(X), {column.name: column for column in encoding.columns}
    is_cut = len(encoding.names) > _MOST_COLUMNS  # Those in use then come first.
    for name in sorted(encoding.names, key=lambda name: is_cut and name not in used):
        if name not in used:
            yield name, "left out", encoding.dropped.get(name, ""), ""
            continue
        column, cells = used[name], frame[name]
        empty = column.are_missing(cells)
        values = column.describe()
        if column.kind in ("number", "date") and not empty.all():
            known = np.asarray(column.encode(cells).measure)[~empty]
            span = _range(known) if column.kind == "number" else _period(known)
            values = f"{span} ({values})" if values else span
        yield name, column.kind, values, f"{empty.sum():,}" if empty.any() else ""


def _range(numbers: Any) -> str:
    low, middle, high = map(short, pd.Series(numbers).quantile([0, 0.5, 1]))
    return f"{low} to {high}, median {middle}"


def _period(days: Any) -> str:
    first, last = np.floor([days.min(), days.max()]).astype(np.int64).astype("datetime64[D]")
    return f"{first} to {last}"
