"""What a classifier does beside each problem's fit, when it is asked for probabilities."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from widemargin.estimators.fitting.training import Subproblem, SubproblemResult
from widemargin.estimators.multiclass.strategies import side_totals
from widemargin.estimators.probability.calibration import BLIND_SLOPE, fit_sigmoid
from widemargin.estimators.probability.held_out import draw_folds, held_out_values, training_values
from widemargin.estimators.probability.tempering import Sample, SampledFit
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.solvers.control import Stop
from widemargin.solvers.protocol import Gram


class Calibrator:
    """Fills ``sigmoids``, problem by problem. All problems have the same folds.

    Args:
        gram: The kernel matrix of all rows, like the three arrays after it.
        labels: Their classes.
        weights: Their own weights.
        penalties: Those times their classes' weights. Rows where this is zero are left out.
        code: Each class's side in each problem.
        tempers: Whether the fits are to keep what ``fit_tempering`` needs.
        rng: Draws the folds.
    """

    def __init__(
        self,
        gram: Gram,
        labels: Indices,
        weights: Floats,
        penalties: Floats,
        code: sparse.csc_array,
        tempers: bool,
        rng: np.random.RandomState,
    ) -> None:
        self.sigmoids = np.zeros((code.shape[1], 2))
        self._gram, self._labels, self._code = gram, labels, code
        self._weights, self._penalties = weights, penalties
        used = np.flatnonzero(penalties)
        self._folds = np.zeros(len(labels), np.int64)
        self._folds[used] = folds = draw_folds(labels[used], rng.random_sample(len(used)))
        self._sample = None
        if tempers:
            self._sample = Sample.of(used, labels[used], weights[used], folds, code.shape[0])

    def calibrate(
        self, task: Subproblem, fit: SubproblemResult, positive: Mask
    ) -> SubproblemResult:
        """Fit one sigmoid. If a limit cuts that short, the fit that is returned says so."""
        rows = task.rows
        held_out, stop = held_out_values(task, fit, positive, self._folds[rows])
        self.sigmoids[task.number] = fit_sigmoid(
            held_out, training_values(fit), positive, self._weights[rows], self._penalties[rows]
        )
        if stop is None:
            if self._sample is None:
                return fit
            with task.control.until_overdue():
                return SampledFit.of(fit, held_out, self._sample, self._gram)
        return replace(fit, solution=replace(fit.solution, stop=stop or Stop.MAX_TIME))

    def guess(self, numbers: Indices, reach: Floats) -> None:
        """Give these problems sigmoids that decide by the sign of values of about this size."""
        costs, sizes = (
            side_totals(self._code, np.bincount(self._labels, part, self._code.shape[0]))[numbers]
            for part in (self._penalties, self._weights * (self._penalties > 0))
        )
        self.sigmoids[numbers, 0] = BLIND_SLOPE / reach[numbers]
        self.sigmoids[numbers, 1] = np.log(costs / sizes) @ [1, -1]
