"""The vector kernels, as parts of an ONNX graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.io.foreign.onnx_graph import Tensor
from widemargin.kernels import RBF, Exp, Linear, Normalized, OnColumns, Polynomial, Sigmoid
from widemargin.kernels.base import Power, Product, Scaled, Sum
from widemargin.kernels.featurewise import Chi2, Exponential, Intersection, Laplacian, Tanimoto
from widemargin.runtime.arrays import Floats

_TERMS: dict[type, Callable[[Tensor, Tensor], Tensor]] = {
    Laplacian: lambda x, z: x.graph("Abs", x - z),
    # Not from dot products: near distance zero the root would magnify their rounding.
    Exponential: lambda x, z: (gap := x - z) * gap,
    Chi2: lambda x, z: ((gap := x - z) * gap).over(x + z),
    Intersection: lambda x, z: x.graph("Min", x, z),
}


def kernel_values(kernel: Any, rows: Tensor, support: Floats, own: bool = False) -> Tensor:
    """(rows, support vectors), or each row's ``own`` value with itself, as a column."""
    graph, kind = rows.graph, type(kernel)
    if kind in (Linear, Polynomial, Sigmoid):
        # Factors go into the constants: ONNX Runtime rounds one beside a MatMul to float32.
        gamma = float(getattr(kernel, "gamma", 1.0))
        dots = (rows * rows).row_sums() * gamma if own else rows @ (gamma * support.T)
        if kind is Linear:
            return dots
        dots += float(kernel.coef0)
        return dots ** float(kernel.degree) if kind is Polynomial else graph("Tanh", dots)
    if kind in (RBF, Tanimoto, *_TERMS):
        if own:
            return rows.row_sums() if kind is Intersection else rows.row_sums() * 0.0 + 1.0
        return (_gaussian if kind is RBF else _featurewise)(kernel, rows, support)
    if kind in (Sum, Product):
        left, right = (kernel_values(part, rows, support, own) for part in (kernel.k1, kernel.k2))
        return left + right if kind is Sum else left * right
    if kind is OnColumns:
        places = np.arange(support.shape[1])[kernel._positions(None)]
        return kernel_values(kernel.kernel, rows.take(places), support[:, places], own)
    if kind not in (Scaled, Power, Exp, Normalized):
        raise ValueError(f"ONNX export cannot hold the kernel {kernel!r}.")
    inner = kernel_values(kernel.kernel, rows, support, own)
    if kind is Scaled:
        return inner * np.full(1 if own else len(support), float(kernel.factor))
    if kind is not Normalized:
        return inner ** float(kernel.exponent) if kind is Power else graph("Exp", inner)
    if own:
        return graph.cast(graph("Greater", inner, 0.0))
    squares = kernel_values(kernel.kernel, rows, support, own=True)
    return inner.over_root_of(squares) * kernel._encode(support).parts[1].rows


def _gaussian(kernel: RBF, rows: Tensor, support: Floats) -> Tensor:
    gamma, centre = kernel._gamma, support.mean(axis=0)  # From here, the three terms cancel less.
    rows, support = rows - centre, support - centre
    exponents = rows @ (2 * gamma * support.T) - gamma * np.square(support).sum(axis=1)
    exponents -= (rows * rows).row_sums() * gamma
    return rows.graph("Exp", rows.graph("Min", exponents, 0.0))


def _featurewise(kernel: Any, rows: Tensor, support: Floats) -> Tensor:
    graph, kind = rows.graph, type(kernel)
    if not kernel._takes_negatives:
        message = f"The {kind.__name__} kernel takes no negative values"
        rows = graph.checked(rows, graph("Less", rows, 0.0), message)
    if kind is Tanimoto:
        dots = rows @ support.T
        unions = (rows * rows).row_sums() + np.square(support).sum(axis=1) - dots
        return graph("Where", graph("LessOrEqual", unions, 0.0), 1.0, dots.over(unions))
    sums = graph.summed_over_features(_TERMS[kind], rows, support)
    if kind is Intersection:
        return sums
    return graph("Exp", (graph("Sqrt", sums) if kind is Exponential else sums) * -kernel._gamma)
