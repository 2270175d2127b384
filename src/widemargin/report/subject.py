"""What a report is about."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from widemargin.explain.label_issues import compare_labels
from widemargin.explain.shapley import Game, game_for
from widemargin.explain.user_rows import are_training, row_names
from widemargin.fitted.model import FittedModel
from widemargin.tables.cells import row_name


class Subject:
    """A model and the rows that it is scored on.

    Attributes
    ----------
    rows : matrix
        ``X``, encoded.
    names : Index
        What to call each row.
    is_training : bool or None
        Whether the model was trained on them. None if it cannot tell.
    targets : ndarray or None
        As ``FittedModel.targets`` gives them. None if there are no labels.
    comparison : DataFrame
        With ``targets``, each row's label, prediction and margin.
    """

    def __init__(self, model: Any, X: Any, y: Any) -> None:
        self.model, self.X, self.fitted = model, X, FittedModel(model)
        self.y = y if self.fitted.has_labels else None
        self.rows = self.fitted.encode(X)
        self.count: int = self.rows.shape[0]
        self.names = row_names(X if isinstance(X, pd.DataFrame | pd.Series) else y, self.count)
        self.is_training = are_training(self.fitted, self.rows)
        self.targets: Any = None if self.y is None else self.fitted.targets(y, self.rows)
        self.comparison = pd.DataFrame()
        if self.targets is not None:
            self.comparison = compare_labels(self.fitted, self.rows, self.targets, None)
            if self.comparison["margin"].isna().all():
                raise ValueError("No row has a target. Leave y out to report without scores.")

    @cached_property
    def game(self) -> Game:
        """For Shapley values, with the rows as their own background if there are several."""
        return game_for(self.fitted, self.rows, self.rows if self.count > 1 else None)

    @property
    def known(self) -> Any:
        """The rows whose labels the model knows."""
        return np.flatnonzero(self.comparison["margin"].notna())

    def name(self, row: int) -> str:
        return row_name(self.names, row)
