"""A fitted kernel machine, read as a neural network with one hidden layer."""

import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.exact.classification import KernelClassifier
from widemargin.estimators.kernel_choice import checked_rows
from widemargin.fitted.unwrapping import unwrapped
from widemargin.gram.base import TILE
from widemargin.kernels import RBF, Linear, Polynomial, Sigmoid
from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import SamplesLike

_ACTIVATIONS = {Linear: "identity", Polynomial: "power", Sigmoid: "tanh", RBF: "gaussian"}


class Network:
    """A kernel machine as a network: a hidden unit for each support vector.

    There is one output for each binary problem. Calling the network runs its forward pass.

    Parameters
    ----------
    model : estimator
        As for ``as_network``.

    Attributes
    ----------
    hidden_weights : {ndarray, sparse matrix} of shape (n_units, n_features)
        A row for each unit: its support vector ``v``.
    activation : {"identity", "power", "tanh", "gaussian", "kernel"}
        What a unit computes from an input ``x``. The first three apply to ``gain * x.v +
        hidden_bias``, and the power is ``kernel.degree``. ``"gaussian"`` is ``exp(-gain * |x -
        v|^2)``. ``"kernel"`` is ``kernel(x, v)``, for all other kernels.
    gain : float
        The kernel's ``gamma``, or 1.
    hidden_bias : float
        The kernel's ``coef0``, or 0.
    kernel : Kernel
        The kernel, with ``gamma`` as a number.
    output_weights : ndarray of shape (n_units, n_outputs)
        The dual coefficients, ``y * alpha``.
    output_biases : ndarray of shape (n_outputs,)
        The intercepts.
    """

    def __init__(self, model: BaseEstimator) -> None:
        inner = unwrapped(model, through_pipelines=True)
        estimator, self._encode = inner.estimator, inner.encode
        if not isinstance(estimator, KernelEstimator):
            raise TypeError(
                f"A {type(estimator).__name__} has no support vectors to be hidden units. Use one "
                "of widemargin's SVC, NuSVC, SVR, NuSVR, QuantileSVR and OneClassSVM."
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

    def hidden(self, X: SamplesLike) -> Floats:
        """Compute the hidden layer.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list of str
            Samples, as the model's ``predict`` takes them.

        Returns
        -------
        ndarray of shape (n_samples, n_units)
            Each unit's activation.
        """
        return self._activations(self._rows(X))

    def __call__(self, X: SamplesLike) -> Floats:
        """The forward pass: the model's ``decision_function``, or a regressor's ``predict``."""
        rows = self._rows(X)
        parts = (rows[start : start + TILE] for start in range(0, rows.shape[0], TILE))
        outputs = np.concatenate([self._activations(part) @ self.output_weights for part in parts])
        outputs += self.output_biases
        if isinstance(self._estimator, KernelClassifier):
            return self._estimator._decide(outputs)
        return outputs[:, 0]

    def _rows(self, X: SamplesLike) -> Any:
        return checked_rows(self._estimator, self._encode(X), self.kernel._input, reset=False)

    def _activations(self, rows: Any) -> Floats:
        if not len(self.output_weights):
            return np.empty((rows.shape[0], 0))
        return self.kernel._block(*map(self.kernel._encode, (rows, self.hidden_weights)))

    def __repr__(self) -> str:
        units, outputs = self.output_weights.shape
        return f"Network(hidden_units={units}, activation={self.activation!r}, outputs={outputs})"


def as_network(model: BaseEstimator) -> Network:
    """Give the layers of a fitted kernel machine, read as a neural network.

    Parameters
    ----------
    model : estimator
        A fitted ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR``, ``QuantileSVR`` or ``OneClassSVM``. It may
        be inside a search, a pipeline or a ``TableModel``. The hidden weights then apply to the
        rows that the estimator itself gets.

    Returns
    -------
    Network
        Calling it gives the model's ``decision_function``, or a regressor's ``predict``.

    Raises
    ------
    TypeError
        The model has no support vectors.
    ValueError
        Its kernel is precomputed.
    """
    return Network(model)
