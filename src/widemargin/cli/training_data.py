"""Reading a training file: which column is the target, and what the others hold."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from widemargin.cli.console import note, say, say_table
from widemargin.cli.dataset import (
    Dataset,
    find_column,
    is_headerless,
    labels_of,
    naming,
    read_file,
    with_vectors_spread,
)
from widemargin.cli.fasta import describe_fasta, is_fasta, require_labels, with_labels
from widemargin.cli.options.groups import Columns, Reading
from widemargin.io.data.header import is_value
from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.written import WrittenTable
from widemargin.runtime.arrays import Matrix
from widemargin.tables.cells import distinct_values, first_bad, listed, name_key
from widemargin.tables.columns import WRITTEN_KINDS
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.kinds import ColumnKind, column_kinds, infer_kind
from widemargin.tables.labels import training_labels, warn_of_lists
from widemargin.tables.model import TableModel
from widemargin.tables.numerals import Numerals, numbers_and_unit, to_numbers
from widemargin.tables.targets import Task, infer_task

_TARGET_NAMES = ("target", "label", "class", "y")
_MOST_LISTED = 40
_MANY_COPIES = 0.05
_MANY_CONTRARY = 0.01


def read_training(
    path: Path,
    reading: Reading,
    target: str | None,
    columns: Columns,
    task: Task | None,
    residue_labels: Path | None = None,
) -> tuple[Dataset, dict[str, ColumnKind]]:
    """The rows, and how to read each column. LIBSVM text has no columns to tell apart."""
    choices = [_split_choice(choice) for choice in columns.column or ()]
    choices += [(name, "drop") for name in columns.drop or ()]
    named = [*filter(None, [target, columns.weights, columns.groups]), *dict(choices)]
    table = read_file(path, reading, [name for name in named if not is_value(name)])
    with naming(path):
        if isinstance(table, Records):
            if set(named) - {"label", "first", "1"} or choices:
                raise ValueError(
                    "LIBSVM text has no columns to name: each line starts with its label. Leave "
                    "out --target, --column, --drop, --weights and --groups."
                )
            return _from_records(path, table, task != "outliers"), {}
        table = with_vectors_spread(table, named)
        table.cells = with_labels(table.cells, residue_labels)
        _describe_file(table, reading)
        names = list(table.cells)
        chosen = _chosen_kinds(choices, names)
        if target is not None:
            target = find_column(target, names, "--target")
        elif task != "outliers":
            target = _guess_target(table, chosen, residue_labels is not None)
        as_written = chosen.get(target or "") == "category" and task in (None, "classification")
        words = [name for name, kind in chosen.items() if kind in WRITTEN_KINDS]
        words += [target] if target and task == "classification" else []
        unused = {name for name, kind in chosen.items() if kind == "drop"}
        weights, groups = (
            name and find_column(name, names, option)
            for name, option in [(columns.weights, "--weights"), (columns.groups, "--groups")]
        )
        content = table.converted(words, unused - {weights, groups})
        data = Dataset(path, content, as_written=as_written)
        if weights:
            data.weights, chosen[weights] = _weights(content[weights]), "drop"
        if groups:
            data.groups, chosen[groups] = distinct_values(content[groups])[0], "drop"
        if target is not None:
            if chosen.pop(target, None) and not as_written:
                raise ValueError(
                    f"column {target!r} is the target, so it cannot be given another use. To say "
                    "how it is read, give --task."
                )
            data.y, data.written = content.pop(target), table.words(target)
        del table
        if content.shape[1] == 0:
            raise ValueError(
                "it has one column, and so nothing to predict it from. If it has more, give "
                "--separator."
            )
        data = data if task == "outliers" else data.labelled()
        if is_fasta(content):  # What the headers say describes a record, and is no feature.
            chosen = dict.fromkeys(data.X, "drop") | {"sequence": "sequence"} | chosen
        return data, column_kinds(data.X, chosen)


def _describe_file(table: WrittenTable, reading: Reading) -> None:
    path, (rows, width) = Path(table.path), table.cells.shape
    if is_fasta(table.cells):
        say(describe_fasta(path, table.cells, reading))
        return
    layout = ""
    if is_headerless(table.cells.columns):
        layout = ", numbered from 1 as it has no header (change it with --header)"
    elif reading.header is None and not table.is_typed:
        layout = ", below a header (change it with --no-header)"
    say(f"Read {path}: {rows:,} rows of {width:,} columns{layout}.")


def _chosen_kinds(choices: list[tuple[str, str]], names: list[str]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for wanted, kind in choices:
        name = find_column(wanted, names, "--column or --drop")
        if chosen.get(name, kind) != kind:
            note(f"Column {name!r} is given two uses, so {chosen[name]} is ignored.", "Warning")
        chosen[name] = kind
    return chosen


def _from_records(path: Path, records: Records, needs_target: bool) -> Dataset:
    X = records.features(records.first_index)
    say(f"Read {path}: {X.shape[0]:,} rows of {X.shape[1]:,} features, as LIBSVM text.")
    y = labels_of(records) if needs_target else None
    return Dataset(path, X, y, first_index=records.first_index)


def _split_choice(choice: str) -> tuple[str, str]:
    name, equals, kind = choice.rpartition("=")
    if not equals:
        raise ValueError(f"--column takes COLUMN=KIND, such as zip=category, not {choice!r}.")
    return name.strip(), kind.strip().lower()


def _weights(cells: pd.Series) -> np.ndarray:
    weights = to_numbers(cells)
    if (bad := ~(weights >= 0)).any():
        raise ValueError(f"{first_bad(cells, bad)} is no weight. Give each row one of 0 or more.")
    return weights


def _guess_target(table: WrittenTable, chosen: dict[str, str], has_residue_labels: bool) -> str:
    names = list(table.cells)
    with warnings.catch_warnings(action="ignore"):  # They come again once the roles are known.
        is_needed = is_fasta(table.cells) or is_headerless(names)
        frame = table.converted(unused={*chosen, *names[1:-1]} - {"label"}) if is_needed else None
    if is_fasta(frame):
        if not has_residue_labels:
            require_labels(frame)
        return "label"
    if frame is not None:
        first, last = (_likeness_to_target(frame[name]) for name in (names[0], names[-1]))
        target = names[0] if first > last else names[-1]
    elif len(usual := [name for name in names if name_key(name) in _TARGET_NAMES]) == 1:
        target = usual[0]
    else:
        raise ValueError(f"say which column to predict with --target: {listed(names, 30)}.")
    say(f"Took column {target!r} as the target. Give --target for another.")
    return target


def _likeness_to_target(cells: pd.Series) -> int:
    """2 for classes, 1 for a quantity, 0 for text, a sequence or an identifier."""
    if infer_kind(cells).name not in ("number", "category", "category-loose", "boolean"):
        return 0
    return 2 if infer_task(cells)[0] == "classification" else 1


def settle_target(
    data: Dataset, kinds: dict[str, ColumnKind], task: Task | None, loose_labels: bool
) -> tuple[Dataset, Task, str]:
    """Decide the task unless it is given, say which, and put the target in the form for it.

    The last result is the unit that a regression's targets were written with.
    """
    if task == "outliers" or data.y is None:
        say("Task: finding outliers. No labels are used.")
        data.y = None
        return data, "outliers", ""
    why = ""
    if data.as_written:
        task = "classification"
    elif task is None:
        task, reason = infer_task(data.y, lambda: _encoded(data, kinds))
        why = f", as {reason} (change it with --task)"
    if task == "regression":
        if data.y.dtype.kind == "O" and not (cells := Numerals(data.y, units=True)).valid.any():
            raise ValueError(
                f"{first_bad(data.y, cells.filled)} is not a number, and regression needs numbers. "
                "Check --target, --task and --machine."
            )
        numbers, unit = numbers_and_unit(data.y)
        data.y = pd.Series(numbers, data.y.index, name=data.y.name)
        data = data.labelled()
        say(f"Task: regression of {data.y.name!r}{why}. The target is scaled for training.")  # type: ignore[union-attr]
        return data, task, unit
    written = data.y if data.written is None else data.written
    data.y = training_labels(written, loose_labels, data.as_written)
    warn_of_lists(data.y)
    counts = data.y.value_counts().sort_index()
    if why and len(counts) > max(10, len(data) / 2):
        raise ValueError(
            f"the target {data.y.name!r} has {len(counts):,} different labels in {len(data):,} "
            "rows, too many to be classes. Check --target, or insist with --task classification."
        )
    say(f"Task: classification of {data.y.name!r}{why}.")
    sizes = [f"{label} ({count:,})" for label, count in counts.head(10).items()]
    say(f"{len(counts):,} classes: {', '.join(sizes)}{', ...' * (len(counts) > 10)}")
    return data, task, ""


def _encoded(data: Dataset, kinds: dict[str, ColumnKind]) -> Matrix:
    if not kinds:
        return MatrixEncoding.learn(data.X, "auto")[1]
    return TableEncoding.learn(data.X, {name: kind.name for name, kind in kinds.items()}, "auto")[1]


def describe_columns(data: Dataset, kinds: dict[str, ColumnKind], model: TableModel) -> None:
    """Print how ``model``, whose encoding is fitted, reads each column."""
    encoding = model._encoding
    if is_fasta(data.X) and len(encoding.columns) == 1:  # type: ignore[union-attr]
        return
    if isinstance(encoding, TableEncoding):
        used = {column.name: column for column in encoding.columns}
        rows = []
        for name, kind in kinds.items():
            cells = data.X[name]
            if name in used:
                empty = used[name].are_missing(cells).sum()
                facts = [used[name].describe(), f"{empty:,} missing" if empty else ""]
                rows.append((name, used[name].kind, "; ".join(filter(None, facts))))
            else:
                rows.append((name, "left out", kind.reason))
        say("Columns (change one with --column NAME=KIND or --drop NAME):")
        say_table(_shortened(rows))
    if len(encoding.scaling.scales):
        form = "sparse" if encoding.is_sparse else "dense"
        say(f"Scaling: {encoding.scaling.method} (change it with --scale). The rows are {form}.")


def warn_of_copies(
    data: Dataset, kinds: dict[str, ColumnKind], task: Task, is_scored: bool
) -> None:
    """A row whose copy is in another fold is scored from memory. One in two classes is a slip."""
    used = {name: kind.name for name, kind in kinds.items() if kind.name != "drop"}
    has_strings = not {"sequence", "text"}.isdisjoint(used.values())
    if not used or data.y is None or not (is_scored or has_strings):
        return
    cells = {
        name: data.X[name].astype("str").str.upper() if kind == "sequence" else data.X[name]
        for name, kind in used.items()
    }
    codes = pd.DataFrame({name: distinct_values(own)[0] for name, own in cells.items()})
    is_copy = pd.concat([codes, data.y.reset_index(drop=True)], axis=1).duplicated()
    copies, contrary = int(is_copy.sum()), codes.duplicated() & ~is_copy
    # Where every column has few values, rows agree by chance, as new rows will too.
    if codes.nunique().max() < max(20, (len(data) - copies) / 4):
        return
    if is_scored and data.groups is None and copies >= _MANY_COPIES * len(data):
        note(
            f"{data.path}: {copies:,} of {len(data):,} rows repeat an earlier row. If they are "
            "copies, the score will be too good: remove them, or give --groups.",
            "Warning",
        )
    if task == "classification" and contrary.sum() > (not has_strings) * _MANY_CONTRARY * len(data):
        place = f"{data.X.index.name or 'row'} {data.X.index[contrary.argmax()]}"
        note(
            f"{data.path}: {contrary.sum():,} of {len(data):,} rows, such as {place}, are also in "
            "another class. No model can get both right, so check their labels.",
            "Warning",
        )


def _shortened(rows: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """In a wide table, columns that are read alike share a line."""
    if len(rows) <= _MOST_LISTED:
        return rows
    alike: dict[tuple[str, str], list[str]] = {}
    for name, kind, facts in rows:
        alike.setdefault((kind, facts if kind == "left out" else ""), []).append(name)
    return [(listed(names, 4), kind, facts) for (kind, facts), names in alike.items()]
