"""Taking a pipeline or a ``TableModel`` apart, into its preprocessing and its machine."""

import copy
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from widemargin.estimators.multi_target import MultiTarget, target_columns
from widemargin.tables.column_kernels import for_encoded_rows
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.model import TableModel


def locate(model: Any) -> tuple[str, Any]:
    """The prefix of the innermost estimator's parameters, and that estimator."""
    if type(model) is Pipeline:
        name, inner = model.steps[-1]
    elif type(model) in (TableModel, MultiTarget):
        name, inner = "estimator", model.estimator
    else:
        return "", model
    prefix, machine = locate(inner)
    return f"{name}__{prefix}", machine


def has_several_targets(model: Any) -> bool:
    while type(model) in (Pipeline, TableModel):
        model = model.steps[-1][1] if type(model) is Pipeline else model.estimator
    return type(model) is MultiTarget


def weight_name(model: Any) -> str:
    """The argument of ``model.fit`` that reaches the machine as its ``sample_weight``."""
    if type(model) is Pipeline:
        return f"{model.steps[-1][0]}__{weight_name(model.steps[-1][1])}"
    return "sample_weight"


@dataclass(frozen=True)
class Preprocessing:
    """Fitted preprocessing, outermost first, and the rows and target that it hands the machine."""

    layers: list[Any]
    rows: Any
    target: Any

    @classmethod
    def fit(cls, model: Any, X: Any, y: Any, sample_weight: Any = None) -> "Preprocessing":
        """Where each of several targets has preprocessing of its own, it is the first one's."""
        layers = []
        while type(model) in (Pipeline, TableModel, MultiTarget):
            if type(model) is MultiTarget:
                if type(model := model.estimator) in (Pipeline, TableModel):
                    y = target_columns(y)[0]
                continue
            layer = clone(model)
            if type(layer) is TableModel:
                model, X, y = layer._prepare(X, y, sample_weight)
            else:
                model = layer.steps[-1][1]
                if len(layer) > 1:
                    steps = layer[:-1]
                    X = steps.fit_transform(X, y)
                    layer.steps = [*steps.steps, layer.steps[-1]]
            layers.append(layer)
        return cls(layers, X, y)

    def adapt(self, machine: Any) -> Any:
        """A copy of ``machine`` whose kernel refers to the encoded columns."""
        machine = copy.copy(machine)
        encoding = getattr(self.layers[-1], "_encoding", None) if self.layers else None
        if isinstance(encoding, TableEncoding) and hasattr(machine, "kernel"):
            machine.kernel = for_encoded_rows(clone(machine.kernel, safe=False), encoding)
        return machine

    def encode(self, X: Any) -> Any:
        for layer in self.layers:
            if type(layer) is TableModel:
                X = layer._encoding.encode(X)
            elif len(layer) > 1:
                X = layer[:-1].transform(X)
        return X

    def unscale(self, values: Any) -> Any:
        """A regressor's predictions in the target's own units."""
        for layer in reversed(self.layers):
            values = layer._unscale(values) if type(layer) is TableModel else values
        return values

    def around(self, machine: Any) -> Any:
        """The whole fitted model, with this fitted ``machine`` in it."""
        for layer in map(copy.copy, reversed(self.layers)):
            if type(layer) is TableModel:
                layer.estimator = layer.estimator_ = machine
            else:
                layer.steps = [*layer.steps[:-1], (layer.steps[-1][0], machine)]
            machine = layer
        return machine
