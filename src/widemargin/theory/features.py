"""Explicit coordinates in feature space, for the kernels that have finitely many."""

import math
from itertools import chain, combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures

from widemargin.kernels import Kernel, Linear, Mapped, Normalized, OnColumns, Polynomial
from widemargin.kernels.base import Power, Product, Scaled, Sum
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.inputs import SamplesLike, SparseMatrix
from widemargin.runtime.memory import machine_bytes
from widemargin.samples.base import as_rows

_MOST_COORDINATES = 5_000_000


def feature_map(kernel: Kernel, X: SamplesLike) -> Floats | SparseMatrix:
    """Compute the rows ``phi(x)`` whose dot products are the kernel's values.

    A polynomial's coordinates run from the highest degree down to the constant, pure powers first:
    ``(x.z) ** 2`` in the plane gives ``(x1 ** 2, x2 ** 2, sqrt(2) * x1 * x2)``.

    Parameters
    ----------
    kernel : Kernel
        ``Linear``, ``Polynomial``, or any combination of them except ``Exp``.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples.

    Returns
    -------
    {ndarray, sparse matrix} of shape (n_samples, n_coordinates)
        The samples in feature space. Sparse rows stay sparse.

    Raises
    ------
    TypeError
        ``kernel`` is not a kernel object.
    ValueError
        The kernel has no finite map, or the map is too large.

    Examples
    --------
    >>> wm.theory.feature_map(wm.kernels.Polynomial(degree=2), [[2, 3]]).round(3).tolist()
    [[4.0, 9.0, 8.485]]
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"feature_map needs a kernel object, such as Polynomial(2), not {kernel!r}."
        )
    samples = kernel._checked()._encode(X)
    width = dimension(kernel, samples)
    if width == math.inf:
        raise ValueError(
            f"{kernel!r} has no explicit map: only linear kernels, polynomial ones with coef0 >= 0 "
            "and combinations of those do. LowRankSVC trains on an approximate one."
        )
    size = 0 if sparse.issparse(X) else 8 * width * as_rows(X).shape[0]
    if width > _MOST_COORDINATES or size > machine_bytes() / 4:
        raise ValueError(
            f"The map would have {width:,} coordinates for each of {len(samples):,} samples, which "
            f"is over the limit ({_MOST_COORDINATES:,} coordinates, and a quarter of the memory). "
            "Use fewer features or a lower degree, or train with the kernel itself."
        )
    return _coordinates(kernel, samples)


def dimension(kernel: Any, samples: Any) -> float:
    """How many coordinates the map of these encoded samples has. Infinite if none is known."""
    kind = type(kernel)
    if kind is Linear:
        return samples.width
    if kind is Polynomial and kernel._convex:
        return math.comb(samples.width + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree)
    if kind in (Sum, Product):
        first, second = map(dimension, (kernel.k1, kernel.k2), samples.parts)
        return first + second if kind is Sum else first * second
    if kind is Normalized:
        return dimension(kernel.kernel, samples.parts[0])
    if kind in (Scaled, OnColumns, Mapped):
        return dimension(kernel.kernel, samples)
    if kind is Power and (inner := dimension(kernel.kernel, samples)) < math.inf:
        return math.comb(int(inner) + kernel.exponent - 1, kernel.exponent)
    return math.inf


def _coordinates(kernel: Any, samples: Any) -> Matrix:
    match kernel:
        case Linear() if samples.is_sparse:
            return sparse.csr_array(samples.matrix, copy=True)
        case Linear():
            return +samples.matrix
        case Polynomial(degree=degree, gamma=gamma, coef0=coef0):
            powers = range(degree, -1, -1) if coef0 > 0 else [degree]
            factors = {k: math.comb(degree, k) * gamma**k * coef0 ** (degree - k) for k in powers}
            return _hstack([math.sqrt(factors[k]) * _monomials(samples.matrix, k) for k in powers])
        case Sum() | Product():
            first, second = map(_coordinates, (kernel.k1, kernel.k2), samples.parts)
            if isinstance(kernel, Sum):
                return _hstack([first, second])
            left, right = np.indices((first.shape[1], second.shape[1])).reshape(2, -1)
            return first[:, left] * second[:, right]
        case Normalized():
            scales = sparse.diags_array(samples.parts[1].rows)
            return scales @ _coordinates(kernel.kernel, samples.parts[0])
        case Scaled():
            return math.sqrt(kernel.factor) * _coordinates(kernel.kernel, samples)
        case Power():
            return _monomials(_coordinates(kernel.kernel, samples), kernel.exponent)
    return _coordinates(kernel.kernel, samples)


def _monomials(rows: Matrix, degree: int) -> Matrix:
    """The map of ``(x.z) ** degree``: each monomial times the root of how often it occurs."""
    if degree == 0:
        return np.ones((rows.shape[0], 1))
    factors = chain.from_iterable(combinations_with_replacement(range(rows.shape[1]), degree))
    columns = np.fromiter(factors, np.int32).reshape(-1, degree).T
    occurrences, run = np.ones((2, columns.shape[1]))
    for place in range(1, degree):  # A multinomial coefficient, one factor at a time.
        run = np.where(columns[place] == columns[place - 1], run + 1, 1)
        occurrences *= (place + 1) / run
    order = np.argsort(occurrences.round(), kind="stable")
    products = PolynomialFeatures((degree, degree), include_bias=False).fit_transform(rows)
    if sparse.issparse(products):
        return sparse.csr_array(sparse.csr_array(products)[:, order] * np.sqrt(occurrences[order]))
    return products[:, order] * np.sqrt(occurrences[order])


def _hstack(parts: list[Matrix]) -> Matrix:
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)
