"""LIBSVM's cross-validation, and the training that needs one."""

from typing import Any

import numpy as np

from widemargin.io.foreign.libsvm_folds import fold_numbers
from widemargin.io.foreign.libsvm_probability import LAPLACE, laplace_scale
from widemargin.io.foreign.libsvm_training import Trainer
from widemargin.io.foreign.pairwise import CLASSIFIERS, REGRESSORS, Pairwise
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.notes import warn
from widemargin.validation.folds import out_of_fold

_LAPLACE_FOLDS = 5


def train(trainer: Trainer) -> Pairwise:
    """``svm_train``. A regression's probability model is fitted to held-out errors."""
    spread = np.empty(0)
    if trainer.parameters["probability"] and trainer.machine in REGRESSORS:
        errors = trainer.y - cross_validate(trainer, min(_LAPLACE_FOLDS, len(trainer.y)))
        spread = np.array([laplace_scale(errors)])
        if trainer.log:
            trainer.log(f"{LAPLACE} {spread[0]:g}")
    return trainer.model(spread)


def cross_validate(trainer: Trainer, count: int) -> Floats:
    """For each row, the prediction of a model that was trained without its fold."""
    y = trainer.y
    if count > len(y):
        warn(f"{count} folds are more than the rows, so each row is left out in turn.")

    def predict(training: Indices, test: Indices) -> dict[str, Any]:
        if not len(training):
            raise ValueError("There are too few rows, in each class, to cross-validate.")
        model, kept = trainer.fit(training), trainer.weighted(training)
        if model is None:  # With no weight at all, each pair goes to its later label.
            return {"y": y[kept if len(kept) else training].max()}
        rows = trainer.rows(test, kept)
        if hasattr(model, "predict_proba"):  # LIBSVM does not count -w here. predict does.
            return {"y": model.classes_[model.predict_proba(rows).argmax(axis=1)]}
        return {"y": model.predict(rows)}

    folds = fold_numbers(y if trainer.machine in CLASSIFIERS else np.zeros(len(y), int), count)
    splits = ((np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds))
    return out_of_fold(splits, predict)["y"].to_numpy(np.float64)


def error_and_correlation(predictions: Floats, targets: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation: NaN if either side is constant."""
    with np.errstate(all="ignore"):
        left, right = predictions - predictions.mean(), targets - targets.mean()
        correlation = (left @ right) ** 2 / ((left @ left) * (right @ right))
        return float(np.square(predictions - targets).mean()), float(correlation)
