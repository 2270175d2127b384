"""Settling the task, and putting the target in the form for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import pandas as pd

from widemargin.io.data.written import warn_of_merged_codes
from widemargin.runtime.arrays import Matrix
from widemargin.tables.cells import first_bad, listed
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.labels import positive_class, rarer_class, training_labels, warn_of_lists
from widemargin.tables.numerals import Numerals, numbers_and_unit
from widemargin.tables.targets import Task, infer_task
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.log import tell
from widemargin.workflow.options import TrainOptions


@dataclass(frozen=True)
class Target:
    """The task, a regression's ``unit``, and of two classes the chosen and the rarer one.

    Several targets are its ``parts``, each with a ``name``.
    """

    task: Task
    unit: str | None = None
    positive: Any = None
    rarer: Any = None
    classes: list[Any] = field(default_factory=list)
    name: str | None = None
    parts: list["Target"] = field(default_factory=list)


def settle_target(
    rows: Dataset, kinds: dict[str, str], options: TrainOptions
) -> tuple[Dataset, Target]:
    """Decide the task unless it is given, and say which it is."""

    @cache
    def encoded() -> Matrix:
        if not kinds:
            return MatrixEncoding.learn(rows.X, "auto")[1]
        return TableEncoding.learn(rows.X, kinds, "auto")[1]

    task, why = options.task, ""
    if task is None and (options.quantile is not None or options.interval is not None):
        task = "regression" if _are_numbers(rows.y) else None
    if rows.y is not None and rows.y.ndim == 2 and task != "outliers":
        return _several(rows, task, encoded, options)
    if task is None and not rows.as_written:
        task, reason = infer_task(rows.y, encoded)
        why = f", as {reason} (change it with `task`)"
    if task in (None, "classification"):
        rows, target = _classes(rows, bool(why), options)
        counts = rows.y.value_counts().sort_index()
        tell(f"Task: classification of {rows.y.name!r}{why}.")
        sizes = [f"{label} ({count:,})" for label, count in counts.head(10).items()]
        tell(f"{len(counts):,} classes: {', '.join(sizes)}{', ...' * (len(counts) > 10)}")
        return rows, replace(target, positive=positive_class(options.positive, target.classes))
    if options.positive is not None:
        raise ValueError(f"`positive` chooses one of two classes, and the task is {task}.")
    if task == "regression":
        rows, target = _numbers(rows, bool(why))
        rows = rows.labelled()
        tell(f"Task: regression of {rows.y.name!r}{why}. The target is scaled for training.")
        return rows, target
    tell("Task: finding outliers. No labels are used.")
    return replace(rows, y=None), Target("outliers")


def _are_numbers(y: Any) -> bool:
    """Of more than two values. Ratings from 1 to 5 would otherwise be taken for classes."""
    return all(c.dtype.kind in "iuf" and c.nunique() > 2 for _, c in pd.DataFrame(y).items())


def _several(
    rows: Dataset, task: Task | None, encoded: Callable[[], Matrix], options: TrainOptions
) -> tuple[Dataset, Target]:
    names, is_guessed = list(rows.y), task is None and not rows.as_written
    if taken := {"std", "baseline"}.intersection(names):
        raise ValueError(f"the names of the scores end in {min(taken)!r}. Rename that target.")
    tasks = {name: infer_task(rows.y[name], encoded)[0] for name in names} if is_guessed else {}
    if len(first_of := {own: name for name, own in reversed(tasks.items())}) > 1:
        raise ValueError(
            f"{first_of['classification']!r} looks like classes, and {first_of['regression']!r} "
            "like a quantity. All targets have one task: give `task`, or train a model for each."
        )
    task, columns, parts = task or next(iter(first_of), "classification"), {}, []
    for name in names:
        own = replace(rows, y=rows.y[name], written=rows.written[name])
        own, part = (
            _numbers(own, is_guessed)
            if task == "regression"
            else _classes(own, is_guessed, options)
        )
        columns[name] = own.y.array
        parts.append(replace(part, name=name))
    why = ", as their cells suggest (change it with `task`)" * is_guessed
    tell(f"Task: {task} of {len(names):,} targets, {listed(names)}{why}.")
    rows = replace(rows, y=pd.DataFrame(columns, rows.y.index))
    return rows.labelled() if task == "regression" else rows, Target(task, parts=parts)


def _numbers(rows: Dataset, is_guessed: bool) -> tuple[Dataset, Target]:
    if rows.y.dtype.kind == "O" and not (cells := Numerals(rows.y, units=True)).valid.any():
        raise ValueError(
            f"{first_bad(rows.y, cells.filled)} is not a number, and regression needs numbers. "
            "Check `target`, `task` and `machine`."
        )
    if is_guessed and rows.written is not None:
        warn_of_merged_codes(rows.source, rows.written)
    numbers, unit = numbers_and_unit(rows.y)
    return rows.with_target(numbers), Target("regression", unit)


def _classes(rows: Dataset, is_guessed: bool, options: TrainOptions) -> tuple[Dataset, Target]:
    written = rows.y if rows.written is None else rows.written
    y = training_labels(written, options.loose_labels, rows.as_written, rows.is_typed)
    warn_of_lists(y)
    counts = y.value_counts().sort_index()
    if is_guessed and len(counts) > max(10, len(rows) / 2):
        raise ValueError(
            f"the target {y.name!r} has {len(counts):,} different labels in {len(rows):,} rows, "
            "too many to be classes. Check `target`, or insist with `task='classification'`."
        )
    classes = counts.index.tolist()
    rarer = 1 if (options.negatives or options.genome) and classes == [-1, 1] else rarer_class(y)
    return replace(rows, y=y), Target("classification", rarer=rarer, classes=classes)
