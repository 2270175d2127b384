"""The data and the rules of one search."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone

from widemargin.runtime.arrays import Indices
from widemargin.runtime.compat import num_samples
from widemargin.runtime.threads import run_parallel
from widemargin.tuning.tabulated import Tabulated

Params = dict[str, Any]
# The scores and times of one candidate on one split, in the form that ``GridSearchCV`` collects.
Outcome = dict[str, Any]


@dataclass
class Study:
    """What is the same for every group of candidates. It can be pickled.

    Attributes
    ----------
    scoring, scorer, scorers
        The search's argument, the function made from it, and its parts by name if it has several.
    config
        scikit-learn's settings, which other threads would not see.
    kernel_tables
        The matrices of costly string kernels that this process has computed.
    folds
        Preprocessed folds that this process keeps for its next group: only those of the latest
        preprocessing, unless it ``keeps_every_preprocessing``.
    """

    estimator: Any
    X: Any
    y: Any
    splits: list[tuple[Indices, Indices]]
    scoring: Any
    scorer: Any
    scorers: dict[str, Any] | None
    fit_params: Params
    score_params: Params
    return_train_score: bool
    error_score: float | str
    config: dict[str, Any] = field(default_factory=get_config)
    keeps_every_preprocessing: bool = False
    kernel_tables: dict[str, Tabulated] = field(default_factory=dict)
    folds: dict[Any, Any] = field(default_factory=dict, init=False)

    def model(self, params: Params) -> Any:
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def in_parallel(self, task: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """``task`` of each item, in threads that see ``config``."""

        def configured(index: int) -> Any:
            with config_context(**self.config):
                return task(items[index])

        return run_parallel(configured, len(items))

    @cached_property
    def trained_rows(self) -> Indices:
        """Those that any split trains on."""
        used = np.zeros(num_samples(self.X), bool)
        for train, _ in self.splits:
            used[train] = True
        return np.flatnonzero(used)

    @cached_property
    def used_rows(self) -> Indices:
        """Those that any split trains on or holds out."""
        return np.unique(np.concatenate([self.trained_rows, *(test for _, test in self.splits)]))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "folds": {}, "kernel_tables": {}}
