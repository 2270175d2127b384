"""The folds by which ``train`` tunes and scores a model."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

from widemargin.runtime.notes import note
from widemargin.validation.splitters import Split, make_splitter, splits_of
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.options import Tuning
from widemargin.workflow.target import Target

_FEWEST_OF_A_CLASS = 100
_ENOUGH_HELD_OUT = 10_000  # Rows of each class, to place a threshold or the ends of an interval.


class Folds:
    """Shuffled, stratified for classes, and with each group in one fold.

    Of several targets, the one with the rarest second class gives the strata.

    Attributes
    ----------
    count
        As many as were asked for, or as the data allows.
    can_be_nested
        Whether the training rows of a fold are enough for folds of their own.
    """

    def __init__(self, data: Dataset, target: Target, options: Tuning) -> None:
        self._seed, self._by_class = options.seed, target.task == "classification"
        self._column = None
        if self._by_class and target.parts:
            self._column = min(data.y, key=lambda name: _second_largest(data.y[name]))
        self.count = min(options.n_folds, self._most(data), _group_count(data) or len(data))
        if 2 <= self.count < options.n_folds and not options.is_loo:
            note(f"Using {self.count} folds, not {options.n_folds}: {self._why_so_few(data)}.")
        self.can_be_nested = self._most(data) >= 4

    def _strata(self, data: Dataset) -> Any:
        if not self._by_class:
            return pd.Series(np.zeros(len(data), np.intp))
        return data.y if self._column is None else data.y[self._column]

    def _most(self, data: Dataset) -> int:
        """So that each fold trains on two classes, or tests on two numbers."""
        return _second_largest(self._strata(data)) if self._by_class else len(data) // 2

    def _why_so_few(self, data: Dataset) -> str:
        if self.count == _group_count(data):
            return f"there are only {self.count} groups"
        if self._by_class:
            return f"each needs a row of two classes, and the second largest has {self.count}"
        return "each needs two rows to be scored"

    def splits(self, data: Dataset) -> list[Split]:
        # Of two groups, one is held out. Tuning then has to split the other.
        grouped = _group_count(data) > 1
        count = min(self.count, self._most(data), _group_count(data) if grouped else len(data))
        splitter = make_splitter(count, stratified=self._by_class, grouped=grouped, seed=self._seed)
        return splits_of(splitter, self._strata(data), data.groups)

    def with_two_classes(self, data: Dataset) -> list[Split]:
        """Those on which auROC is defined. A rare class may be in only a few groups."""
        return [s for s in self.splits(data) if self._strata(data).iloc[s[1]].nunique() > 1]

    def enough_for_decisions(self, data: Dataset) -> list[Split]:
        splits, rarest = self.splits(data), self._strata(data).value_counts().min()
        return splits[: math.ceil(len(splits) * _ENOUGH_HELD_OUT / rarest)]

    def leave_one_out(self, data: Dataset) -> tuple[Iterator[Split], int]:
        """Each row or each group, and how many those are."""
        splitter = LeaveOneOut() if data.groups is None else LeaveOneGroupOut()
        count = _group_count(data) or len(data)
        return splitter.split(np.zeros(len(data)), None, data.groups), count

    def sample(self, data: Dataset, size: int) -> Dataset:
        """About ``size`` rows, among them enough of each rare class."""
        if len(data) <= size:
            return data
        order = np.random.default_rng(self._seed).permutation(len(data))
        classes = pd.Series(order).groupby(np.asarray(self._strata(data))[order])
        quota = np.maximum(_FEWEST_OF_A_CLASS, classes.transform("size") * size // len(data))
        return data.take(np.sort(order[classes.cumcount() < quota]))


def _second_largest(labels: pd.Series) -> int:
    return int([*labels.value_counts(), 0, 0][1])


def _group_count(data: Dataset) -> int:
    return 0 if data.groups is None else len(np.unique(data.groups))
