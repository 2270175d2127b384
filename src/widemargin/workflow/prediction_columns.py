"""The columns of a table of predictions: writing them, and reading them back for scorers."""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.fitted.unwrapping import singles_of
from widemargin.runtime.arrays import Floats
from widemargin.tables.decision_rule import Respond
from widemargin.tables.model import TableModel
from widemargin.validation.responses import Responses


def prediction_columns(model: Any, X: Any, scores: bool, positive: Any = None) -> dict[str, Any]:
    """Of two classes, a score above 0 stands for ``positive``, or else for the second."""
    respond: Respond = cache(lambda method: getattr(model, method)(X))
    if type(model) is TableModel:
        respond = model._responses(model.encode(X))
    columns: dict[str, Any] = {}
    for number, (name, single) in enumerate(singles_of(model).items()):
        columns |= columns_of(single, partial(_of_target, respond, number), scores, None, name)
    return columns or columns_of(model, respond, scores, positive)


def column_names(model: Any) -> list[str]:
    """Of ``prediction_columns`` without the scores."""
    names: list[str] = []
    for target, single in list[Any](singles_of(model).items()) or [(None, model)]:
        widths = {"predict_interval": 2, "predict_proba": len(getattr(single, "classes_", ()))}
        empty = {method: np.empty((0, width)) for method, width in widths.items()}
        names += columns_of(single, empty.get, False, None, target)
    return names


def _of_target(respond: Respond, number: int, method: str) -> Any:
    found = respond(method)
    if isinstance(found, list):
        return found[number]
    return pd.Series(found[:, number]).infer_objects().to_numpy()


def columns_of(
    model: Any, respond: Respond, scores: bool, positive: Any, target: str | None = None
) -> dict[str, Any]:
    """Likewise, from what the model's methods give. The names have that of the ``target``."""
    columns = {_name("prediction", target): respond("predict")}
    if hasattr(model, "predict_interval"):
        columns |= dict(zip(("lower", "upper"), respond("predict_interval").T, strict=True))
    if hasattr(model, "predict_proba"):
        names = (_name("probability", target, label) for label in model.classes_)
        columns |= dict(zip(names, respond("predict_proba").T, strict=True))
    if scores and hasattr(model, "decision_function"):
        values = respond("decision_function")
        if values.ndim == 1:
            is_reversed = positive is not None and positive == model.classes_[0]
            return columns | {_name("score", target): -values if is_reversed else values}
        by_class = values.shape[1] == len(model.classes_)
        labels = model.classes_ if by_class else range(1, values.shape[1] + 1)
        columns |= {_name("score", target, at): v for at, v in zip(labels, values.T, strict=True)}
    return columns


def _name(*parts: Any) -> str:
    return "_".join(str(part) for part in parts if part is not None)


class Recorded(BaseEstimator):
    """For scorers, a model whose ``X`` is a table of ``prediction_columns``, which it reads back.

    A regression has no ``classes``. A class that a fold never saw has the probability zero.
    """

    def __init__(self, classes: list[Any], positive: Any = None, target: str | None = None) -> None:
        self.classes, self.positive, self.target = classes, positive, target
        self.classes_ = pd.Index(classes).to_numpy()

    def responses(self, X: pd.DataFrame) -> Responses:
        return Responses(self, lambda method: getattr(self, method)(X))

    def constant(self, count: int, prediction: Any, shares: Floats) -> pd.DataFrame:
        """The table of a model that says the same of every row."""
        names = [_name("probability", self.target, label) for label in self.classes]
        cells = dict(zip(names, shares, strict=True)) | {_name("score", self.target): 0.0}
        return pd.DataFrame(cells | {_name("prediction", self.target): prediction}, range(count))

    def predict(self, X: pd.DataFrame) -> Any:
        return X[_name("prediction", self.target)].to_numpy()

    def predict_interval(self, X: pd.DataFrame) -> Floats:
        return X.reindex(columns=["lower", "upper"]).to_numpy(np.float64)

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        return np.nan_to_num(self._by_class(X, "probability"))

    def decision_function(self, X: pd.DataFrame) -> Floats:
        if len(self.classes) > 2:
            return np.nan_to_num(self._by_class(X, "score"), nan=-1e300)
        sign = -1 if self.positive == self.classes[0] else 1
        return sign * X[_name("score", self.target)].to_numpy()

    def _by_class(self, X: pd.DataFrame, head: str) -> Floats:
        names = [_name(head, self.target, label) for label in self.classes]
        return X.reindex(columns=names).to_numpy(np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classes else "regressor"
        return tags
