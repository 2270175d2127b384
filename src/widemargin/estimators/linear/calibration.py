"""Probabilities for the linear and low-rank classifiers: Platt's sigmoids, on five folds."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.estimators.multiclass.strategies import one_against_rest
from widemargin.estimators.probability import calibration
from widemargin.estimators.probability.held_out import draw_folds
from widemargin.estimators.probability.tempering import Subsample, tempering_of
from widemargin.estimators.weights import class_weights
from widemargin.runtime.arrays import Floats, Indices, Mask, Matrix
from widemargin.runtime.notes import warn
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual.folds import N_FOLDS

_ENOUGH_OF_A_CLASS = 2000  # Once so many rows of each were held out, more folds add nothing.


class Calibration(NamedTuple):
    """What takes decision values to probabilities. The fields are as in ``KernelClassifier``."""

    sigmoids: Floats
    present: Mask
    tempering: Floats | None
    class_weight: Floats

    @property
    def code(self) -> Indices | None:
        return None if len(self.present) == 2 else one_against_rest(len(self.present))

    def probabilities(self, values: Floats) -> Floats:
        return calibration.probabilities(
            values, self.sigmoids, self.code, self.present, self.tempering
        )

    def check(self, n_classes: int) -> None:
        """For that of a model file."""
        expected: list[Any] = [(self.sigmoids, (1 if n_classes == 2 else n_classes, 2))]
        expected += [(self.class_weight, (n_classes,))]
        expected += [(self.tempering, (n_classes, 2))] if self.tempering is not None else []
        if not (
            all(part.shape == shape and np.isfinite(part).all() for part, shape in expected)
            and (self.present.shape, self.present.dtype) == ((n_classes,), bool)
        ):
            raise ValueError("its probabilities do not fit its classes")


def calibrate(
    machine: Any, rows: Matrix, labels: Indices, weights: Floats, control: Control
) -> Calibration:
    """For a ``machine`` that has just been trained on these."""
    count = len(machine.classes_)
    factors = class_weights(machine.class_weight, machine.classes_, labels, weights)
    penalties = weights * factors[labels]
    used = np.flatnonzero(penalties)
    folds = draw_folds(labels, used, machine._rng())
    trained = machine._scores(rows)
    held_out = _held_out_values(machine, rows, labels, weights, folds, trained, control)
    present, sigmoids = np.bincount(labels[used], minlength=count) > 0, np.zeros((count, 2))
    # Two classes have one problem, whose positive side is the second.
    for label in [1] if count == 2 else np.flatnonzero(present):
        held, seen = (each[used, 0 if count == 2 else label] for each in (held_out, trained))
        sides = labels[used] == label, weights[used], penalties[used]
        sigmoids[label] = calibration.fit_sigmoid(held, seen, *sides)
    if count == 2:
        return Calibration(sigmoids[1:], present, None, factors)
    sample = Subsample.of(used, labels, weights, folds, count)
    tempering = tempering_of(sample, held_out[sample.rows], sigmoids, one_against_rest(count))
    return Calibration(sigmoids, present, tempering, factors)


def _held_out_values(
    machine: Any,
    rows: Matrix,
    labels: Indices,
    weights: Floats,
    folds: Indices,
    trained: Floats,
    control: Control,
) -> Floats:
    """NaN for the folds that are not needed, or that ``max_time`` or the callback ended."""
    sizes = np.bincount(labels[folds >= 0], minlength=len(machine.classes_))
    # Without its only row, a class would teach the sigmoid that the machine is always wrong.
    is_alone = sizes[labels] == 1
    values = np.where(is_alone[:, None], trained, np.nan)
    other, quiet = copy.copy(machine), control.quiet(control.tol)
    other.warm_start = False
    for fold in range(N_FOLDS):
        if fold * sizes[sizes > 0].min() >= N_FOLDS * _ENOUGH_OF_A_CLASS:
            break
        if not (held := (folds == fold) & ~is_alone).any():
            continue
        if not _fit_fold(other, rows, machine.classes_[labels], weights * ~held, quiet):
            warn(
                f"max_time or the callback ended the calibration after {fold} of {N_FOLDS} folds, "
                "so the probabilities may be poor.",
                ConvergenceWarning,
            )
            break
        values[held] = other._scores(rows)[held]
    return values


def _fit_fold(machine: Any, rows: Matrix, y: Any, weights: Floats, control: Control) -> bool:
    """Say whether it finished. One that was cut short has values of another scale."""
    if control.report(0, -1, 0, 0) is not None:
        return False
    solutions = machine._solve_all(rows, y, weights, control, warns=False)
    return not any(each.stop in (Stop.MAX_TIME, Stop.CALLBACK) for each in solutions)
