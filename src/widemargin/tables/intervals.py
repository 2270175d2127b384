"""Conformal prediction intervals, whose width follows the size of the errors.

A second, small machine learns that size from a row and its prediction. Each out-of-fold error is
divided by its predicted size, and the quantiles of those ratios give the bounds (the locally
weighted method of Lei et al. 2018, with folds in place of one split).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.linear.low_rank import LowRankSVR
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.samples.vectors import Vectors

LEAST_SIZE = 0.1  # Of the mean size. A smaller one would let a few ratios set the quantiles.

_RANK, _FOLDS = 150, 5
# Most of the variance in the errors' sizes is chance, so this fit must be a smooth one.
_C, _CLIPPED_FROM = 0.1, 0.99


def conformal_quantile(values: Floats, weights: Floats, share: float) -> float:
    """The least of ``values`` that a new one stays at or under, with a chance of ``share``.

    If they are too few to promise that, it is the largest.
    """
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    place = totals.searchsorted(share * (totals[-1] + weights.mean()) * (1 - 1e-12))
    return float(values[order[min(place, len(order) - 1)]])


def fewest_rows(level: float) -> int:
    """With which both ends of an interval can be placed."""
    return math.ceil(2 / (1 - level) - 1 - 1e-9)


@dataclass
class Intervals:
    """``prediction + size * multiples``, where ``machine`` predicts the size.

    Its last feature is ``(prediction - centre) / scale``. It has no others if the rows are strings.
    """

    level: float
    machine: Any
    centre: float
    scale: float
    multiples: Floats

    @classmethod
    def learn(
        cls,
        level: float,
        rows: Matrix,
        predictions: Floats,
        truth: Floats,
        weights: Floats,
        groups: Indices | None,
    ) -> "Intervals":
        """``predictions`` come from models that never saw their rows."""
        errors, variance = truth - predictions, 1.0
        if rows.dtype != object:
            variance = float(Vectors.of(rows).column_moments(weights)[1].sum()) or 1.0
        # The prediction counts as much as all other features together.
        scale = float(predictions.std() or 1.0) / math.sqrt(variance)
        machine = LowRankSVR(
            rank=_RANK, C=_C, epsilon=0.0, loss="squared_epsilon_insensitive", gamma=0.5 / variance
        )
        found = cls(level, machine, float(predictions.mean()), scale, np.zeros(2))
        features, weights = found._features(rows, predictions), weights / weights.mean()
        sizes = np.abs(errors).clip(max=np.quantile(np.abs(errors), _CLIPPED_FROM))
        sizes /= sizes.mean() or 1.0
        places = np.arange(len(errors))
        if groups is not None and np.ptp(groups):
            places = np.unique(groups, return_inverse=True)[1]
        folds = np.random.default_rng(0).permutation(places.max() + 1)[places] % _FOLDS
        ratios = errors.copy()
        for held in (folds == fold for fold in np.unique(folds)):
            other = clone(machine).fit(features, sizes, weights * ~held)
            ratios[held] /= other.predict(features[held]).clip(LEAST_SIZE)
        machine.fit(features, sizes, weights)
        ends = [
            side * conformal_quantile(side * ratios, weights, (1 + level) / 2) for side in (-1, 1)
        ]
        found.multiples = np.array(ends)
        return found

    def _features(self, rows: Matrix, predictions: Floats) -> Matrix:
        last = ((predictions - self.centre) / self.scale)[:, None]
        if sparse.issparse(rows):
            return sparse.hstack([rows, last], format="csr")
        return last if rows.dtype == object else np.hstack([rows, last])

    def bounds(self, rows: Matrix, predictions: Floats) -> Floats:
        sizes = self.machine.predict(self._features(rows, predictions)).clip(LEAST_SIZE)
        return predictions[:, None] + np.outer(sizes, self.multiples)

    def export(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "estimator": self.machine,
            "centre": self.centre,
            "scale": self.scale,
            "multiples": self.multiples,
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Intervals":
        level, machine = saved["level"], saved["estimator"]
        centre, scale, multiples = saved["centre"], saved["scale"], saved["multiples"]
        if not (type(machine) is LowRankSVR and len(multiples) == 2 and scale > 0):
            raise ValueError("its intervals are not whole")
        check_is_fitted(machine)
        if not (0 < level < 1 and np.isfinite([centre, scale, *multiples]).all()):
            raise ValueError("its intervals are not made of numbers")
        return cls(level, machine, centre, scale, multiples)
