"""Settling the task, and putting the target in the form for it."""

from dataclasses import dataclass, replace
from typing import Any

from widemargin.io.data.written import warn_of_merged_codes
from widemargin.runtime.arrays import Matrix
from widemargin.tables.cells import first_bad
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.labels import positive_class, rarer_class, training_labels, warn_of_lists
from widemargin.tables.numerals import Numerals, numbers_and_unit
from widemargin.tables.targets import Task, infer_task
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.log import tell
from widemargin.workflow.options import TrainOptions


@dataclass(frozen=True)
class Target:
    """The task, a regression's ``unit``, and of two classes the chosen and the rarer one."""

    task: Task
    unit: str | None = None
    positive: Any = None
    rarer: Any = None


def settle_target(
    rows: Dataset, kinds: dict[str, str], options: TrainOptions
) -> tuple[Dataset, Target]:
    """Decide the task unless it is given, and say which it is."""

    def encoded() -> Matrix:
        if not kinds:
            return MatrixEncoding.learn(rows.X, "auto")[1]
        return TableEncoding.learn(rows.X, kinds, "auto")[1]

    task, why = options.task, ""
    if task is None and not rows.as_written:
        task, reason = infer_task(rows.y, encoded)
        why = f", as {reason} (change it with `task`)"
    if task in (None, "classification"):
        return _classes(rows, why, options)
    if options.positive is not None:
        raise ValueError(f"`positive` chooses one of two classes, and the task is {task}.")
    if task == "regression":
        return _numbers(rows, why)
    tell("Task: finding outliers. No labels are used.")
    return replace(rows, y=None), Target("outliers")


def _numbers(rows: Dataset, why: str) -> tuple[Dataset, Target]:
    if rows.y.dtype.kind == "O" and not (cells := Numerals(rows.y, units=True)).valid.any():
        raise ValueError(
            f"{first_bad(rows.y, cells.filled)} is not a number, and regression needs numbers. "
            "Check `target`, `task` and `machine`."
        )
    if why and rows.written is not None:
        warn_of_merged_codes(rows.source, rows.written)
    numbers, unit = numbers_and_unit(rows.y)
    rows = rows.with_target(numbers).labelled()
    tell(f"Task: regression of {rows.y.name!r}{why}. The target is scaled for training.")
    return rows, Target("regression", unit)


def _classes(rows: Dataset, why: str, options: TrainOptions) -> tuple[Dataset, Target]:
    written = rows.y if rows.written is None else rows.written
    y = training_labels(written, options.loose_labels, rows.as_written, rows.is_typed)
    warn_of_lists(y)
    counts = y.value_counts().sort_index()
    if why and len(counts) > max(10, len(rows) / 2):
        raise ValueError(
            f"the target {y.name!r} has {len(counts):,} different labels in {len(rows):,} rows, "
            "too many to be classes. Check `target`, or insist with `task='classification'`."
        )
    tell(f"Task: classification of {y.name!r}{why}.")
    sizes = [f"{label} ({count:,})" for label, count in counts.head(10).items()]
    tell(f"{len(counts):,} classes: {', '.join(sizes)}{', ...' * (len(counts) > 10)}")
    classes = counts.index.tolist()
    rarer = 1 if options.negatives is not None and classes == [-1, 1] else rarer_class(y)
    positive = positive_class(options.positive, classes)
    return replace(rows, y=y), Target("classification", positive=positive, rarer=rarer)
