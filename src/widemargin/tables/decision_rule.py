"""A rule that takes the place of a classifier's own way from scores to labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from widemargin.runtime.arrays import Floats, Indices

Respond: TypeAlias = Callable[[str], Any]  # From a method's name to what it gives for some rows.


@dataclass
class DecisionRule:
    """Of two classes, the ``positive`` one from a ``threshold`` up. Of more, the least costly.

    Attributes
    ----------
    positive
        A place in ``classes_``.
    on_probability
        Whether the threshold is on the class's probability, and not on its decision value.
    costs
        True classes by predicted ones. With a threshold they are only what chose it.
    """

    threshold: float | None
    positive: int = 1
    on_probability: bool = False
    costs: Floats | None = None

    @property
    def two_costs(self) -> Floats:
        """Of two classes, ``costs`` with the positive class second. By default errors cost 1."""
        costs = 1 - np.eye(2) if self.costs is None else self.costs
        return costs if self.positive else costs[::-1, ::-1]

    def scores(self, respond: Respond) -> Floats:
        """What the threshold is compared with."""
        if self.on_probability:
            return respond("predict_proba")[:, self.positive]
        return respond("decision_function") * (1 if self.positive else -1)

    def places(self, respond: Respond) -> Indices:
        """Each row's class, as a place in ``classes_``."""
        if self.threshold is None:
            return (respond("predict_proba") @ self.costs).argmin(axis=1)
        return np.where(self.scores(respond) >= self.threshold, self.positive, 1 - self.positive)

    def describe(self, classes: Any) -> str:
        if self.threshold is None:
            return "predict the class of least expected cost"
        what = "probability" if self.on_probability else "score"
        return f"predict {classes[self.positive]} where its {what} is {self.threshold:.4g} or more"

    def export(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "positive_index": self.positive,
            "on_probability": self.on_probability,
            "costs": self.costs,
        }

    @classmethod
    def restore(cls, saved: dict[str, Any], estimator: Any) -> "DecisionRule":
        threshold, positive, costs = saved["threshold"], saved["positive_index"], saved["costs"]
        count, on_probability = len(estimator.classes_), saved["on_probability"]
        if threshold is None:
            is_whole = costs is not None and on_probability
        else:
            is_whole = count == 2 and positive in (0, 1) and math.isfinite(threshold)
        if not (
            is_whole
            and (costs is None or (costs.shape == (count, count) and np.isfinite(costs).all()))
            and (not on_probability or hasattr(estimator, "predict_proba"))
        ):
            raise ValueError("its decision rule does not fit its classes")
        return cls(threshold, positive, on_probability, costs)
