"""Solving a soft margin again without each fold's rows, starting from the full solution.

A fold's own rows have their bounds closed to zero. They stay in the gradient, which then holds
their held-out decision values.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import check_abandoned
from widemargin.solvers.control import Control
from widemargin.solvers.dual.decomposition import solve_approx
from widemargin.solvers.dual.options import SolverOptions
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import Variables, check_optimality
from widemargin.solvers.dual.smo import smo
from widemargin.solvers.dual.warm_start import started_near
from widemargin.solvers.protocol import Gram

N_FOLDS = 5

_TOL = 0.1  # A sigmoid with two parameters cannot tell closer fits apart.
_LARGEST_BLOCK = 1536
_PAIR_STEPS_A_VARIABLE = 20
_LARGEST_TERMS = 1e4  # With larger ones, float32 rounding in a product comes near the tolerance.
_LEAST_SPREAD = 1e-4  # Values that vary less would be lost in a float32 gradient, which is near 1.


def solve_folds(
    soft: Problem,
    gram: Gram,
    control: Control,
    options: SolverOptions,
    solution: DualSolution,
    values: Floats,
    folds: Indices,
) -> Iterator[tuple[Mask, Floats, float]]:
    """Each fold's rows, all rows' products, and ``rho``. ``values`` are the solution's own."""
    coefs, products = _warm_starts(soft, gram, solution, values, folds)
    for fold, (coef, product) in enumerate(zip(coefs, products, strict=True)):
        held, variables = folds == fold, (product, coef, soft.lower, soft.upper, soft.group)
        violation, rho = _check_fold(variables, soft.p, soft.ridge, folds, fold)
        if violation > 2 * _TOL:
            lower, upper = np.where(held, 0.0, soft.lower), np.where(held, 0.0, soft.upper)
            problem = started_near(replace(soft, lower=lower, upper=upper), coef)
            known = replace(solution, coef=coef, product=product)
            found = solve_approx(problem, gram, control.quiet(_TOL), known, options)
            product, rho = found.product, found.rho
        yield held, product, float(rho[0])


def _warm_starts(
    soft: Problem, gram: Gram, solution: DualSolution, values: Floats, folds: Indices
) -> tuple[Floats, Floats]:
    """Each fold's coefficients and products after one round, on the rows nearest to the margin.

    The folds share that block of the kernel, and it is usually all that they need. If the block
    would be large, they are left at the full solution.
    """
    coefs, products = (np.tile(part, (N_FOLDS, 1)) for part in (solution.coef, solution.product))
    n_support = int(np.count_nonzero(solution.coef))
    size = min(len(folds), 64 + 4 * n_support, _LARGEST_BLOCK)
    terms = np.abs(gram.diag()).max() * np.linalg.norm(solution.coef)
    if size < min(len(folds), 2 * n_support) or terms > _LARGEST_TERMS or gram.prefers_products:
        return coefs, products
    margins = np.where(solution.coef != 0, -np.inf, -soft.p * values)
    near, far = map(np.sort, np.split(np.argpartition(margins, size - 1), [size]))
    K, coef = soft.hessian(gram, near, exact=values.std() < _LEAST_SPREAD), solution.coef[near]
    gradient = (values + soft.p + soft.ridge * solution.coef)[near]
    variables = gradient, coef, soft.lower[near], soft.upper[near], soft.group[:size]
    check_abandoned()
    own, gradients = _solve_block(K, variables, folds[near])
    steps = own - coef
    coefs[:, near] = own
    products[:, near] += gradients - gradient - soft.ridge[near] * steps
    for product, step in zip(products, steps, strict=True):
        if len(far) and len(moved := np.flatnonzero(step)):
            product[far] += gram.approx_matvec(far, near[moved], step[moved])[0]
    return coefs, products


# A fit with many classes has many small problems. These two are compiled because each of NumPy's
# small steps would hand Python's lock to another thread, and then wait for it.


@jit
def _solve_block(K: Floats, variables: Variables, folds: Indices) -> tuple[Floats, Floats]:
    """Each fold's coefficients and gradient, with only these variables free to move."""
    gradient, coef, lower, upper, group = variables
    coefs, gradients = np.empty((N_FOLDS, len(coef))), np.empty((N_FOLDS, len(coef)))
    for fold in range(N_FOLDS):
        own, slopes = _without(K, gradient, coef, folds, fold)
        closed = slopes, own, _closed(lower, folds, fold), _closed(upper, folds, fold), group
        smo(K, closed, np.zeros(1), _TOL, _PAIR_STEPS_A_VARIABLE * len(coef), 1.0)
        for t in range(len(coef)):
            coefs[fold, t], gradients[fold, t] = own[t], slopes[t]
    return coefs, gradients


@jit
def _check_fold(
    variables: Variables, p: Floats, ridge: Floats, folds: Indices, fold: int
) -> tuple[float, Floats]:
    """The violation and ``rho`` without a fold. In place of the gradient it takes the products."""
    product, coef, lower, upper, group = variables
    gradient, is_left_out = np.empty(len(coef)), True
    for t in range(len(coef)):
        gradient[t] = product[t] + p[t] + ridge[t] * coef[t]
        is_left_out &= folds[t] != fold or coef[t] == 0
    closed = gradient, coef, _closed(lower, folds, fold), _closed(upper, folds, fold), group
    _, _, violation, rho = check_optimality(closed, 1)
    return violation if is_left_out else np.inf, rho


@jit
def _closed(values: Floats, folds: Indices, fold: int) -> Floats:
    """With zeros for the fold's rows."""
    closed = values.copy()
    for t in range(len(values)):
        if folds[t] == fold:
            closed[t] = 0.0
    return closed


@jit
def _without(
    K: Floats, gradient: Floats, coef: Floats, folds: Indices, fold: int
) -> tuple[Floats, Floats]:
    """The coefficients and gradient once the fold's are zero, and the sum is zero again."""
    own, slopes, excess = _closed(coef, folds, fold), gradient.copy(), 0.0
    for t in range(len(coef)):
        excess += own[t]
    for t in range(len(coef)):
        if own[t] * excess > 0:
            taken = own[t] if abs(own[t]) < abs(excess) else excess
            own[t], excess = own[t] - taken, excess - taken
        if own[t] != coef[t]:
            for c in range(len(coef)):
                slopes[c] += (own[t] - coef[t]) * K[t, c]
    return own, slopes
