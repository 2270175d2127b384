"""A fitted kernel machine, read as a neural network with one hidden layer."""

import copy
from typing import Any

import numpy as np

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.exact.classification import KernelClassifier
from widemargin.estimators.kernel_choice import checked_rows
from widemargin.fitted.unwrapping import unwrapped
from widemargin.gram.base import TILE
from widemargin.kernels import RBF, Linear, Polynomial, Sigmoid
from widemargin.runtime.arrays import Floats

_ACTIVATIONS = {Linear: "identity", Polynomial: "power", Sigmoid: "tanh", RBF: "gaussian"}


class Network:
    """One hidden unit for each support vector, and one output for each binary problem.

    Attributes:
        hidden_weights: A row for each unit: its support vector ``v``.
        activation: What a unit computes from an input ``x``. ``"identity"``, ``"power"`` (of
            ``kernel.degree``) and ``"tanh"`` apply to ``gain * x.v + hidden_bias``. ``"gaussian"``
            is ``exp(-gain * |x - v|^2)``. ``"kernel"`` is ``kernel(x, v)``, for all other kernels.
        gain: The kernel's ``gamma``, or 1.
        hidden_bias: The kernel's ``coef0``, or 0.
        kernel: The kernel, with ``gamma`` as a number.
        output_weights: Units by outputs: ``y * alpha``.
        output_biases: The intercepts.
    """

    def __init__(self, model: Any) -> None:
        inner = unwrapped(model, through_pipelines=True)
        estimator, self._encode = inner.estimator, inner.encode
        if not isinstance(estimator, KernelEstimator):
            raise TypeError(
                f"A {type(estimator).__name__} has no support vectors to be hidden units. Use one "
                "of widemargin's SVC, NuSVC, SVR, NuSVR and OneClassSVM."
            )
        self._estimator, machine = copy.copy(estimator), estimator._machine
        if machine.kernel is None:
            raise ValueError("A model with a precomputed kernel has not kept its support vectors.")
        self.kernel = kernel = copy.deepcopy(machine.kernel)
        self.activation = _ACTIVATIONS.get(type(kernel), "kernel")
        dotted = self.activation in ("power", "tanh")
        self.gain = kernel.gamma if dotted else kernel._gamma if type(kernel) is RBF else 1.0
        self.hidden_bias = kernel.coef0 if dotted else 0.0
        self.hidden_weights = machine.support.copy()
        self.output_weights = machine.weights.toarray() * inner.scale
        self.output_biases = machine.intercepts * inner.scale + inner.centre

    def hidden(self, X: Any) -> Floats:
        """Samples by units: each unit's response."""
        return self._respond(self._rows(X))

    def __call__(self, X: Any) -> Floats:
        """The forward pass: the model's ``decision_function``, or a regressor's ``predict``."""
        rows = self._rows(X)
        parts = (rows[start : start + TILE] for start in range(0, rows.shape[0], TILE))
        outputs = np.concatenate([self._respond(part) @ self.output_weights for part in parts])
        outputs += self.output_biases
        if isinstance(self._estimator, KernelClassifier):
            return self._estimator._decide(outputs)
        return outputs[:, 0]

    def _rows(self, X: Any) -> Any:
        return checked_rows(self._estimator, self._encode(X), self.kernel._input, reset=False)

    def _respond(self, rows: Any) -> Floats:
        if not len(self.output_weights):
            return np.empty((rows.shape[0], 0))
        return self.kernel._block(*map(self.kernel._encode, (rows, self.hidden_weights)))

    def __repr__(self) -> str:
        units, outputs = self.output_weights.shape
        return f"Network(hidden_units={units}, activation={self.activation!r}, outputs={outputs})"


def as_network(model: Any) -> Network:
    """The layers of a fitted kernel machine. Calling the result runs its forward pass.

    Args:
        model: One of the five kernel estimators, or a search, pipeline or ``TableModel`` that holds
            one. The hidden weights then apply to the rows that the estimator itself gets.
    """
    return Network(model)
