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
from widemargin.solvers.dual.selection import check_optimality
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
        held, gradient = folds == fold, product + soft.p + soft.ridge * coef
        lower, upper = np.where(held, 0.0, soft.lower), np.where(held, 0.0, soft.upper)
        *_, violation, rho = check_optimality((gradient, coef, lower, upper, soft.group), 1)
        if violation > 2 * _TOL or np.count_nonzero(coef[held]):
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
    for fold in range(N_FOLDS):
        check_abandoned()
        held = folds[near] == fold
        lower, upper = np.where(held, 0.0, soft.lower[near]), np.where(held, 0.0, soft.upper[near])
        own, slopes = _without(K, gradient, coef, held)
        variables = slopes, own, lower, upper, soft.group[:size]
        smo(K, variables, np.zeros(1), _TOL, _PAIR_STEPS_A_VARIABLE * size, 1.0)
        coefs[fold, near] = own
        products[fold, near] += slopes - gradient - soft.ridge[near] * (own - coef)
        if len(far) and len(moved := np.flatnonzero(own != coef)):
            products[fold, far] += gram.approx_matvec(far, near[moved], (own - coef)[moved])[0]
    return coefs, products


@jit
def _without(K: Floats, gradient: Floats, coef: Floats, held: Mask) -> tuple[Floats, Floats]:
    """The coefficients and gradient once the ``held`` are zero, and the sum is zero again."""
    own, slopes, excess = coef.copy(), gradient.copy(), 0.0
    for t in range(len(coef)):
        own[t] = 0.0 if held[t] else coef[t]
        excess += own[t]
    for t in range(len(coef)):
        if own[t] * excess > 0:
            taken = own[t] if abs(own[t]) < abs(excess) else excess
            own[t], excess = own[t] - taken, excess - taken
        if own[t] != coef[t]:
            for c in range(len(coef)):
                slopes[c] += (own[t] - coef[t]) * K[t, c]
    return own, slopes
