"""The folds and the metric by which ``train`` tunes and scores a model."""

import inspect
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from widemargin.cli.console import note
from widemargin.cli.dataset import Dataset
from widemargin.cli.options.groups import Tuning
from widemargin.runtime.arrays import Indices

_FEWEST_OF_A_CLASS = 100
_METRIC_NAMES = {
    "balanced_accuracy": "balanced accuracy",
    "r2": "R2",
    "roc_auc": "auROC",
    "average_precision": "auPRC",
}
_OF_ONE_CLASS = ("average_precision", "f1", "jaccard", "precision", "recall")
_OF_THE_SECOND_CLASS = ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")


class Folds:
    """Shuffled, stratified for classes, and with each group in one fold.

    Attributes:
        count: As many as were asked for, or as the data allows.
        can_be_nested: Whether the training rows of a fold are enough for folds of their own.
        scoring: The name of the scorer that tuning follows.
        scorer: That scorer.
    """

    def __init__(
        self, model: Any, data: Dataset, options: Tuning, positive: Any, rarer: Any
    ) -> None:
        assert data.y is not None
        self._seed = options.seed
        self._is_stratified = is_classifier(model)
        self.count = min(options.folds, self._most(data), _group_count(data) or len(data))
        if 2 <= self.count < options.folds:
            note(f"Using {self.count} folds, not {options.folds}: {self._why_so_few(data)}.")
        self.can_be_nested = self._most(data) >= 4
        self.scoring = options.scoring or _usual_scoring(model)
        if self.scoring not in get_scorer_names():
            raise ValueError(
                f"--scoring {self.scoring!r} is no scorer. Choose from "
                f"{', '.join(get_scorer_names())}."
            )
        classes = np.unique(data.y).tolist() if self._is_stratified else []
        measures: list[tuple[str, Any]] = [(self.scoring, None)]
        if len(classes) == 2:
            if self.scoring in _OF_THE_SECOND_CLASS and positive not in (None, classes[1]):
                raise ValueError(f"--scoring {self.scoring} is always about {classes[1]!r}.")
            if self.scoring in _OF_ONE_CLASS + _OF_THE_SECOND_CLASS:
                measures = [(self.scoring, classes[1] if positive is None else positive)]
            about = rarer if positive is None else positive
            measures += [("roc_auc", None), ("average_precision", about)]
        self._scorers = {(name, label): _scorer(name, label, classes) for name, label in measures}
        self.scorer = self._scorers[measures[0]]
        if self.scorer._response_method == "predict_proba" and not hasattr(model, "predict_proba"):
            raise ValueError(f"--scoring {self.scoring} needs --probability.")
        if options.scoring:
            self._try_scorer(data)

    def _try_scorer(self, data: Dataset) -> None:
        blank = np.zeros((len(data), 1))
        guesser = (DummyClassifier if self._is_stratified else DummyRegressor)().fit(blank, data.y)
        try:
            with warnings.catch_warnings(action="ignore"):
                self.scorer(guesser, blank, data.y)
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"--scoring {self.scoring} does not suit the target: {error}"
            ) from None

    def _most(self, data: Dataset) -> int:
        """So that each fold trains on two classes, or tests on two numbers."""
        assert data.y is not None
        return int([*data.y.value_counts(), 0][1] if self._is_stratified else len(data) // 2)

    def _why_so_few(self, data: Dataset) -> str:
        if self.count == _group_count(data):
            return f"there are only {self.count} groups"
        if self._is_stratified:
            return f"each needs a row of two classes, and the second largest has {self.count}"
        return "each needs two rows to be scored"

    def splits(self, data: Dataset) -> list[tuple[Indices, Indices]]:
        # Of two groups, one is held out. Tuning then has to split the other.
        is_grouped = _group_count(data) > 1
        name = "Stratified" * self._is_stratified + "Group" * is_grouped + "KFold"
        count = min(self.count, self._most(data), _group_count(data) if is_grouped else len(data))
        splitter = getattr(model_selection, name)(count, shuffle=True, random_state=self._seed)
        with warnings.catch_warnings(action="ignore"):  # That a rare class is not in every fold.
            return list(splitter.split(np.zeros(len(data)), data.y, data.groups))

    def sample(self, data: Dataset, size: int) -> Dataset:
        """About ``size`` rows, among them enough of each rare class."""
        if len(data) <= size:
            return data
        order = np.random.default_rng(self._seed).permutation(len(data))
        labels = np.asarray(data.y)[order] if self._is_stratified else np.zeros(len(data))
        classes = pd.Series(order).groupby(labels)
        quota = np.maximum(_FEWEST_OF_A_CLASS, classes.transform("size") * size // len(data))
        return data.take(np.sort(order[classes.cumcount() < quota]))

    def scores(self, model: Any, data: Dataset) -> list[float]:
        """By the scorer, and for two classes also the areas under the ROC and PR curves."""
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        with warnings.catch_warnings(action="ignore"):  # A score that is undefined is NaN.
            return [score(model, data.X, data.y, **weights) for score in self._scorers.values()]

    def shown(self, *scores: float) -> str:
        return ", ".join(
            f"{_METRIC_NAMES.get(name, name)}: {score:{'.2%' if 'accuracy' in name else '.4f'}}"
            + f" (of class {label})" * (label is not None)
            for (name, label), score in zip(self._scorers, scores, strict=False)
            if name == self.scoring or not np.isnan(score)
        )


def _group_count(data: Dataset) -> int:
    return 0 if data.groups is None else len(np.unique(data.groups))


def _scorer(name: str, label: Any, classes: list[Any]) -> Any:
    """A scorer about the class ``label``. scikit-learn's assume that it is called 1."""
    scorer = get_scorer(name)
    if len(classes) == 2 and "pos_label" in inspect.signature(scorer._score_func).parameters:
        scorer._kwargs["pos_label"] = classes[1] if label is None else label
    return scorer


def _usual_scoring(model: Any) -> str:
    if not is_classifier(model):
        return "r2"
    # Tuning for plain accuracy would undo what the weights ask for.
    is_balanced = getattr(model.estimator, "class_weight", None) == "balanced"
    return "balanced_accuracy" if is_balanced else "accuracy"
