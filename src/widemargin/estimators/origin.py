"""What a converted model keeps of the program that trained it, so that it predicts as that did."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from widemargin.estimators.multiclass.strategies import pairs, tally
from widemargin.estimators.probability.coupling import MIN_PROB, couple
from widemargin.runtime.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class ModelOrigin:
    """The conventions of the program that trained a model. Refitting the estimator discards them.

    Attributes
    ----------
    order
        Places in ``classes_``, as the program lists its labels. Its ties follow that.
    couples_two
        Whether the program runs pairwise coupling even for two classes.
    spread
        LIBSVM's probability model for regression (a Laplace scale) or one class (density marks).
    """

    order: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    couples_two: bool = False
    spread: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def restore(cls, saved: dict[str, Any] | None, n_classes: int) -> "ModelOrigin | None":
        if saved is None:
            return None
        origin = cls(**saved)
        if not (
            origin.order.dtype.kind == "i"
            and np.array_equal(np.sort(origin.order), np.arange(n_classes))
            and origin.spread.ndim == 1
            and np.isfinite(origin.spread).all()
        ):
            raise ValueError("its record of the program that trained it does not fit its classes")
        return origin

    def problems(self) -> tuple[Indices, Floats]:
        """For each of the program's pairs, our problem, and the sign between their values."""
        count = len(self.order)
        positive, negative = pairs(count)
        numbers, signs = np.zeros((count, count), np.int64), np.ones((count, count))
        numbers[positive, negative] = numbers[negative, positive] = np.arange(len(positive))
        signs[negative, positive] = -1
        places = tuple(self.order[side] for side in np.triu_indices(count, 1))
        return numbers[places], signs[places]

    def best(self, scores: Floats) -> Indices:
        """The class with the highest score. LIBLINEAR gives a zero to its second label."""
        if scores.ndim == 1:
            return np.where(scores == 0, self.order[1], scores > 0)
        return self.order[scores[:, self.order].argmax(axis=1)]

    def elect(self, values: Floats) -> Indices:
        """The class that wins most pairs. A pair's zero goes to the label that is listed later."""
        count, (numbers, signs) = len(self.order), self.problems()
        winners = np.where(values[:, numbers] * signs > 0, *np.triu_indices(count, 1))
        return self.order[tally(winners, count).argmax(axis=1)]

    def probabilities(self, values: Floats, sigmoids: Floats) -> Floats:
        """(rows, classes), with the program's own error of up to about 0.005."""
        count, (numbers, signs) = len(self.order), self.problems()
        odds = -(values * sigmoids[:, 0] + sigmoids[:, 1])
        wins = np.clip(expit(odds[:, numbers] * signs), MIN_PROB, 1 - MIN_PROB)
        probabilities = np.empty((len(values), count))
        if count == 2 and not self.couples_two:
            probabilities[:, self.order] = np.hstack([wins, 1 - wins])
        else:
            probabilities[:, self.order] = couple(wins, count, as_libsvm=True)
        return probabilities
