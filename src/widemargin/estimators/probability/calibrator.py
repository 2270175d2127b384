"""What a classifier does beside each problem's fit, when it is asked for probabilities."""

import numpy as np
from numpy.random import RandomState

from widemargin.estimators.fitting.training import Subproblem, SubproblemResult, Training
from widemargin.estimators.multiclass.strategies import side_totals
from widemargin.estimators.probability.calibration import DEFAULT_SLOPE, fit_sigmoid
from widemargin.estimators.probability.held_out import draw_folds, held_out_values
from widemargin.estimators.probability.tempering import SampledFit, Subsample
from widemargin.runtime.arrays import Floats, Indices, Mask, Matrix
from widemargin.solvers.control import Stop


class Calibrator:
    """Fills ``sigmoids``, problem by problem. All problems have the same folds.

    ``penalties`` are the rows' weights times their classes'. Rows where that is zero are left out.
    ``code`` has each class's side in each problem. With ``tempers``, the fits keep what
    ``fit_tempering`` needs.
    """

    def __init__(
        self, training: Training, penalties: Floats, code: Matrix, tempers: bool, rng: RandomState
    ) -> None:
        labels, weights = training.targets, training.weights
        self.sigmoids = np.zeros((code.shape[1], 2))
        self._gram, self._labels, self._code = training.gram, labels, code
        self._weights, self._penalties = weights, penalties
        used = np.flatnonzero(penalties)
        self._folds = draw_folds(labels, used, rng)
        self._sample = None
        if tempers:
            self._sample = Subsample.of(used, labels, weights, self._folds, code.shape[0])

    def calibrate(
        self, subproblem: Subproblem, fit: SubproblemResult, positive: Mask
    ) -> SubproblemResult:
        """Fit one sigmoid. If a limit cuts that short, the fit that is returned says so."""
        rows = subproblem.rows
        held_out, stop = held_out_values(subproblem, fit, positive, self._folds[rows])
        self.sigmoids[subproblem.options.number] = fit_sigmoid(
            held_out, fit.decision_values, positive, self._weights[rows], self._penalties[rows]
        )
        if stop is None:
            if self._sample is None:
                return fit
            with subproblem.control.until_overdue():
                return SampledFit.of(fit, held_out, self._sample, self._gram)
        return fit.stopped_by(stop or Stop.MAX_TIME)

    def guess(self, numbers: Indices, extent: Floats) -> None:
        """Give these problems sigmoids that decide by the sign of values of about this size."""
        costs, sizes = (
            side_totals(self._code, np.bincount(self._labels, part, self._code.shape[0]))[numbers]
            for part in (self._penalties, self._weights * (self._penalties > 0))
        )
        self.sigmoids[numbers, 0] = DEFAULT_SLOPE / extent[numbers]
        self.sigmoids[numbers, 1] = np.log(costs / sizes) @ [1, -1]
