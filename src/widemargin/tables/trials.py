"""What a search tried, as plain data that a model file can hold and a report can draw."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats


def best_of(model: Any) -> Any:
    """A refitted search's best model. Any other model is returned as it is."""
    return getattr(model, "best_estimator_", model)


@dataclass
class Trials:
    """Settings, whose values are numbers or text, their mean scores, and which was chosen."""

    scoring: str
    settings: list[dict[str, float | str]]
    scores: Floats
    best: int

    def __post_init__(self) -> None:
        self.scores = np.asarray(self.scores, np.float64)
        if self.scores.shape != (len(self.settings),) or self.best not in range(len(self.scores)):
            raise ValueError("its search's settings and scores do not agree")

    @classmethod
    def of(cls, model: Any) -> "Trials | None":
        """Those of a fitted search, or of a pipeline or ``TableModel`` that holds or kept one."""
        if not hasattr(model, "cv_results_"):
            inner = model[-1] if hasattr(model, "steps") else getattr(model, "estimator_", None)
            return getattr(model, "_trials", None) or (None if inner is None else cls.of(inner))
        results = model.cv_results_
        name = model.refit if f"mean_test_{model.refit}" in results else "score"
        if (scores := results.get(f"mean_test_{name}")) is None:  # Several, and none decides.
            return None
        settings = [
            {key: float(v) if isinstance(v, Real) else str(v) for key, v in setting.items()}
            for setting in results["params"]
        ]
        scoring = model.scoring if isinstance(model.scoring, str) else name
        return cls(scoring, settings, scores, int(model.best_index_))
