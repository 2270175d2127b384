"""Each machine as data for the one solver. Coefficients are signed: ``y * alpha``."""

from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats, Mask
from widemargin.solvers.dual.problem import Problem


def c_svc(positive: Mask, costs: Floats, squared: bool = False) -> Problem:
    """``costs`` is C for each row: infinite for a hard margin, zero to leave a row out."""
    n = len(positive)
    bounds, ridge = _bounds_and_ridge(costs, squared)
    lower, upper = np.where(positive, 0.0, -bounds), np.where(positive, bounds, 0.0)
    p = np.where(positive, -1.0, 1.0)
    return Problem(n, p, lower, upper, np.zeros(n), ridge, np.zeros(n, np.int64))


def nu_svc(positive: Mask, weights: Floats, nu: float) -> Problem:
    """``rho`` is ``r - b`` and ``-r - b``. Dividing by the margin ``r`` gives a C-SVC's optimum."""
    n, total = len(positive), nu * weights.sum() / 2
    lower, upper = np.where(positive, 0.0, -weights), np.where(positive, weights, 0.0)
    start = fill_up(upper, total) - fill_up(-lower, total)
    group = (~positive).astype(np.int64)
    zeros = np.zeros(n)
    return Problem(n, zeros, lower, upper, start, zeros, group, 2, unit_from_rho=(0.5, -0.5))


def svr(targets: Floats, costs: Floats, epsilon: float, squared: bool = False) -> Problem:
    """Each row has a variable for lying above the tube, and one for lying below it."""
    n = len(targets)
    bounds, ridge = _bounds_and_ridge(costs, squared)
    p, group = np.concatenate([epsilon - targets, -epsilon - targets]), np.zeros(2 * n, np.int64)
    box, unit = _two_sided(bounds), _range(targets)
    return Problem(n, p, *box, np.zeros(2 * n), np.tile(ridge, 2), group, unit=unit)


def quantile_svr(targets: Floats, costs: Floats, quantile: float) -> Problem:
    """The pinball loss is a tube of no width whose two sides differ in cost."""
    tube = svr(targets, costs, 0.0)
    return replace(tube, lower=(1 - quantile) * tube.lower, upper=quantile * tube.upper)


def nu_svr(targets: Floats, costs: Floats, nu: float) -> Problem:
    """``rho`` is ``-b - epsilon`` and ``-b + epsilon``."""
    n, half = len(targets), fill_up(costs, nu * costs.sum() / 2)
    p, group = np.tile(-targets, 2), np.repeat(np.arange(2), n)
    start, unit = np.concatenate([half, -half]), _range(targets)
    return Problem(n, p, *_two_sided(costs), start, np.zeros(2 * n), group, 2, unit=unit)


def one_class(weights: Floats, nu: float) -> Problem:
    n, zeros = len(weights), np.zeros(len(weights))
    start = fill_up(weights, nu * weights.sum())
    group = np.zeros(n, np.int64)
    return Problem(n, zeros, zeros, weights, start, zeros, group, unit_from_rho=(1.0,))


def enclosing_ball(diagonal: Floats) -> Problem:
    """The centre is ``sum(coef * phi(x))``, and the squared radius is twice the dual objective."""
    n, zeros, ones = len(diagonal), np.zeros(len(diagonal)), np.ones(len(diagonal))
    unit = float(diagonal.max()) or 1.0
    start = fill_up(ones, 1.0)
    return Problem(n, -diagonal / 2, zeros, ones, start, zeros, np.zeros(n, np.int64), unit=unit)


def fill_up(room: Floats, total: float) -> Floats:
    """Amounts that add up to ``total``, each filling its room before the next gets any."""
    room = np.minimum(room, total)
    filled = np.cumsum(room)
    # What rounding leaves over must not turn a variable at its bound into a free one.
    slack = 1e-13 * total
    partly = np.where(total - (filled - room) > slack, total - (filled - room), 0.0)
    return np.where(filled <= total + slack, room, partly)


def _bounds_and_ridge(costs: Floats, squared: bool) -> tuple[Floats, Floats]:
    if not squared:
        return costs, np.zeros(len(costs))
    ridge = np.divide(0.5, costs, out=np.zeros(len(costs)), where=costs > 0)
    return np.where(costs > 0, np.inf, 0.0), ridge


def _two_sided(bounds: Floats) -> tuple[Floats, Floats]:
    zeros = np.zeros(len(bounds))
    return np.concatenate([zeros, -bounds]), np.concatenate([bounds, zeros])


def _range(targets: Floats) -> float:
    return float(np.ptp(targets)) or 1.0
