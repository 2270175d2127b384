"""Choosing a threshold from scores of rows that their models never saw."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import iqr

from widemargin.runtime.arrays import Floats, Mask
from widemargin.tables.intervals import conformal_quantile

_CANDIDATES = 200  # Among each class's scores, and again evenly over all.


@dataclass(frozen=True)
class Counts:
    """At each threshold, the weight of the positive and negative rows that reach it."""

    thresholds: Floats
    true: Floats
    false: Floats
    positives: float
    negatives: float

    @property
    def recall(self) -> Floats:
        return self.true / self.positives

    @property
    def precision(self) -> Floats:
        return self.true / (self.true + self.false)

    @property
    def f1(self) -> Floats:
        return 2 * self.true / (self.true + self.false + self.positives)

    def cost(self, costs: Floats) -> Floats:
        """For each row. ``costs`` is true by predicted, with the positive class second."""
        table = [self.negatives - self.false, self.false, self.positives - self.true, self.true]
        return costs.ravel() @ table / (self.positives + self.negatives)


@dataclass(frozen=True)
class Scored:
    """Rows of two classes. Those whose score reaches a threshold are called positive."""

    scores: Floats
    is_positive: Mask
    weights: Floats

    def counts(self) -> Counts:
        """At each distinct score, the highest first."""
        negated, places = np.unique(-self.scores, return_inverse=True)
        true, false = (np.bincount(places, self.weights * side).cumsum() for side in self._sides)
        return Counts(-negated, true, false, true[-1], false[-1])

    @property
    def _sides(self) -> tuple[Mask, Mask]:
        return self.is_positive, ~self.is_positive

    def _smoothed(self) -> Counts:
        """With each score blurred as in a density estimate, by Silverman's rule.

        The best of the raw counts would follow chance gaps between neighbouring rows.
        """
        classes = [(self.scores[side], self.weights[side]) for side in self._sides]
        least = 1e-6 * (np.ptp(self.scores) or 1.0)
        spreads = [min(own.std(), iqr(own) / 1.34 or np.inf) for own, _ in classes]
        widths = [
            max(least, 0.9 * s * len(c[0]) ** -0.2) for s, c in zip(spreads, classes, strict=True)
        ]
        shares, room = np.linspace(0, 1, _CANDIDATES), 4 * max(widths)
        evenly = self.scores.min() - room + shares * (np.ptp(self.scores) + 2 * room)
        thresholds = np.unique([evenly, *(np.quantile(own, shares) for own, _ in classes)])
        true, false = (
            np.array([ndtr((own - threshold) / width) @ weights for threshold in thresholds])
            for (own, weights), width in zip(classes, widths, strict=True)
        )
        return Counts(thresholds, true, false, *(weights.sum() for _, weights in classes))

    def least_costly(self, costs: Floats) -> float:
        counts = self._smoothed()
        return _least(counts.thresholds, counts.cost(costs))

    def best_for_f1(self) -> float:
        counts = self._smoothed()
        return _least(counts.thresholds, -counts.f1)

    def for_recall(self, share: float) -> float:
        """The highest that a new positive row reaches with at least this chance."""
        side = self.is_positive
        return -conformal_quantile(-self.scores[side], self.weights[side], share)

    def for_precision(self, share: float) -> tuple[float, float]:
        """The one of best recall with this precision, or with the most there is, and that much."""
        counts = self.counts()
        share = min(share, float(counts.precision.max()))
        return float(counts.thresholds[(counts.true * (counts.precision >= share)).argmax()]), share


def _least(thresholds: Floats, losses: Floats) -> float:
    """The middle of the best, which between two classes far apart are many."""
    best = thresholds[losses <= losses.min() + 1e-12 * np.ptp(losses)]
    return float(best[np.abs(best - (best[0] + best[-1]) / 2).argmin()])
