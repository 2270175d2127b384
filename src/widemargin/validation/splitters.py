"""Dividing rows into folds."""

import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn import model_selection

from widemargin.runtime.arrays import Indices

Split: TypeAlias = tuple[Indices, Indices]  # The rows to train on, and those that are held out.


class _StratifiedGroups(model_selection.StratifiedGroupKFold):
    """Shuffles by renumbering the groups. Before 1.8, scikit-learn's shuffle undoes the strata."""

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Split]:
        names, codes = np.unique(groups, return_inverse=True)
        order = np.random.RandomState(self.random_state).permutation(len(names))
        unshuffled = model_selection.StratifiedGroupKFold(self.n_splits)
        return unshuffled.split(X, y, np.argsort(order)[codes])


def make_splitter(
    n_splits: int, *, stratified: bool, grouped: bool = False, seed: int = 0
) -> model_selection.BaseCrossValidator:
    """Shuffled folds, with the classes' shares in each, and with each group in one."""
    if stratified:
        kind = _StratifiedGroups if grouped else model_selection.StratifiedKFold
    else:
        kind = model_selection.GroupKFold if grouped else model_selection.KFold
    return kind(n_splits, shuffle=True, random_state=seed)


def splits_of(
    splitter: model_selection.BaseCrossValidator, y: ArrayLike, groups: ArrayLike | None = None
) -> list[Split]:
    with warnings.catch_warnings(action="ignore"):  # That a rare class is not in every fold.
        return list(splitter.split(np.zeros(np.shape(y)[0]), y, groups))
