"""The folds and the measures by which ``train`` tunes and scores a model."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from widemargin.runtime.arrays import Indices
from widemargin.runtime.notes import note
from widemargin.validation.folds import out_of_fold
from widemargin.validation.scorers import Measure
from widemargin.validation.splitters import Split, make_splitter, splits_of
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.options import Tuning
from widemargin.workflow.prediction import prediction_columns
from widemargin.workflow.result import HeldOut
from widemargin.workflow.target import Target

_FEWEST_OF_A_CLASS = 100


class Folds:
    """Shuffled, stratified for classes, and with each group in one fold.

    Attributes
    ----------
    count
        As many as were asked for, or as the data allows.
    can_be_nested
        Whether the training rows of a fold are enough for folds of their own.
    measure
        The one that tuning follows.
    """

    def __init__(
        self, model: Any, data: Dataset, target: Target, options: Tuning, by_auroc: bool = False
    ) -> None:
        """``by_auroc`` makes that the measure for two classes, unless the options name one."""
        self._seed, self._positive = options.seed, target.positive
        self._by_class = target.task == "classification"
        self.count = min(options.folds, self._most(data), _group_count(data) or len(data))
        if 2 <= self.count < options.folds:
            note(f"Using {self.count} folds, not {options.folds}: {self._why_so_few(data)}.")
        self.can_be_nested = self._most(data) >= 4
        classes = np.unique(data.y).tolist() if self._by_class else []
        # Tuning for plain accuracy would undo what the weights ask for.
        is_balanced = getattr(model.estimator, "class_weight", None) == "balanced"
        usual = "balanced_accuracy" if is_balanced else "accuracy" if classes else "r2"
        self.measure = Measure.of(options.scoring or usual, classes, target.positive)
        self._measures = {self.measure.name: self.measure}
        if len(classes) == 2:
            about = target.rarer if target.positive is None else target.positive
            self._measures.setdefault("roc_auc", Measure.of("roc_auc", classes))
            if by_auroc and not options.scoring:
                self.measure = self._measures["roc_auc"]
            area = Measure.of("average_precision", classes, about)
            if self._measures.setdefault(area.name, area).label != about:
                self._measures[f"{area.name}_{about}"] = area
        if self.measure.needs_probabilities and not hasattr(model, "predict_proba"):
            raise ValueError(f"`scoring` {self.measure.name} needs `probability=True`.")
        if options.scoring:
            self._try_measure(data)

    def _try_measure(self, data: Dataset) -> None:
        blank = np.zeros((len(data), 1))
        guesser = (DummyClassifier if self._by_class else DummyRegressor)().fit(blank, data.y)
        try:
            with warnings.catch_warnings(action="ignore"):
                self.measure(guesser, blank, data.y)
        except (ValueError, AttributeError) as error:
            name = self.measure.name
            raise ValueError(f"`scoring` {name} does not suit the target: {error}") from None

    def _most(self, data: Dataset) -> int:
        """So that each fold trains on two classes, or tests on two numbers."""
        return int([*data.y.value_counts(), 0][1] if self._by_class else len(data) // 2)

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
        return splits_of(splitter, data.y, data.groups)

    def tuning_splits(self, data: Dataset) -> list[Split]:
        """Those on which the measure is defined. A rare class may be in only a few groups."""
        splits = self.splits(data)
        if self.measure.name == "roc_auc":
            return [split for split in splits if data.y.iloc[split[1]].nunique() > 1]
        return splits

    def sample(self, data: Dataset, size: int) -> Dataset:
        """About ``size`` rows, among them enough of each rare class."""
        if len(data) <= size:
            return data
        order = np.random.default_rng(self._seed).permutation(len(data))
        labels = np.asarray(data.y)[order] if self._by_class else np.zeros(len(data))
        classes = pd.Series(order).groupby(labels)
        quota = np.maximum(_FEWEST_OF_A_CLASS, classes.transform("size") * size // len(data))
        return data.take(np.sort(order[classes.cumcount() < quota]))

    def hold_out(
        self, data: Dataset, splits: list[Split], fit: Callable[[Dataset], Any]
    ) -> HeldOut:
        """Each measure's mean over the ``splits``, and the predictions of what ``fit`` makes."""
        scores, measures = [], self._measures.values()

        def predict(train: Indices, test: Indices) -> dict[str, Any]:
            model, unseen = fit(data.take(train)), data.take(test)
            params = {} if unseen.weights is None else {"sample_weight": unseen.weights}
            with warnings.catch_warnings(action="ignore"):  # A score that is undefined is NaN.
                scores.append(
                    [measure(model, unseen.X, unseen.y, **params) for measure in measures]
                )
                return prediction_columns(model, unseen.X, scores=True, positive=self._positive)

        predictions = out_of_fold(splits, predict)
        means = np.ma.average(np.ma.masked_invalid(scores), 0, [len(test) for _, test in splits])
        found = zip(self._measures, np.ma.filled(means, np.nan).tolist(), strict=True)
        kept = {n: mean for n, mean in found if n == self.measure.name or not np.isnan(mean)}
        return HeldOut.of(data.y, predictions, kept)

    def shown(self, scores: dict[str, float]) -> str:
        return ", ".join(self._measures[name].shown(score) for name, score in scores.items())


def _group_count(data: Dataset) -> int:
    return 0 if data.groups is None else len(np.unique(data.groups))
