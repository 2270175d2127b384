"""Predicting rows by models that never saw them, and scoring those predictions."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Indices
from widemargin.tables.model import TableModel
from widemargin.validation.folds import out_of_fold
from widemargin.validation.leave_one_out import left_out_responses
from widemargin.validation.splitters import Split
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.folds import Folds
from widemargin.workflow.measures import Measures
from widemargin.workflow.prediction_columns import columns_of, prediction_columns

Fit = Callable[[Dataset], TableModel]


def predict_held_out(
    data: Dataset, splits: Iterable[Split], fit: Fit, positive: Any = None
) -> pd.DataFrame:
    """As ``out_of_fold`` gives them."""

    def predict(train: Indices, test: Indices) -> dict[str, Any]:
        return prediction_columns(fit(data.take(train)), data.take(test).X, True, positive)

    return out_of_fold(splits, predict)


def predict_left_out(model: TableModel, data: Dataset, positive: Any) -> pd.DataFrame:
    """Likewise, leaving out one row at a time, with the encoding that ``model`` learnt from all."""
    rows, y = model.encode(data.X), data.y.to_numpy()
    y = y if model._target_scaling is None else model._target_scaling.apply(y)
    respond = model._responses(rows, left_out_responses(model.estimator_, rows, y, data.weights))
    return pd.DataFrame(
        columns_of(model, respond, True, positive) | {"fold": 1 + np.arange(len(y))}
    )


@dataclass(frozen=True)
class Scoring:
    """The mean of the folds' scores. If they are ``pooled``, all rows are scored together."""

    folds: Folds
    measures: Measures
    is_pooled: bool

    @property
    def spread(self) -> str:
        return "standard error" if self.is_pooled else "standard deviation over the folds"

    def chief(self, table: pd.DataFrame, data: Dataset) -> float:
        """The score in the measure of tuning."""
        data = data.take(table.index.to_numpy())
        return self._means(table, data, self._parts(table), True)[0][self.measures.chief.name]

    def scores(self, table: pd.DataFrame, data: Dataset) -> dict[str, float]:
        """Each measure, with its spread as ``_std`` and guessing's score as ``_baseline``."""
        data = data.take(table.index.to_numpy())
        means, spreads = self._means(table, data, self._parts(table))
        if self.is_pooled:
            with suppress(ValueError):  # From the spread among blocks, if there are rows for some.
                blocks = [test for _, test in self.folds.splits(data)]
                spreads = self._means(table, data, blocks)[1]
                spreads = {name: own / math.sqrt(len(blocks)) for name, own in spreads.items()}
        found = means | {f"{name}_std": own for name, own in spreads.items()}
        found |= {f"{name}_baseline": own for name, own in self.measures.guessed(data).items()}
        return {
            n: v for n, v in found.items() if n == self.measures.chief.name or not math.isnan(v)
        }

    def _parts(self, table: pd.DataFrame) -> list[Indices]:
        folds = np.zeros(len(table)) if self.is_pooled else table["fold"].to_numpy()
        return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

    def _means(
        self, table: pd.DataFrame, data: Dataset, parts: list[Indices], only_chief: bool = False
    ) -> tuple[dict[str, float], dict[str, float]]:
        """And standard deviations, of the parts on which each measure is defined."""
        targets = Dataset(data.source, np.empty((len(data), 0)), data.y, data.weights)
        scores = pd.DataFrame(
            self.measures.scores(table.iloc[part], targets.take(part), only_chief) for part in parts
        )
        sizes = scores.notna().mul([len(part) for part in parts], axis=0)
        return ((scores * sizes).sum() / sizes.sum()).to_dict(), scores.std().to_dict()
