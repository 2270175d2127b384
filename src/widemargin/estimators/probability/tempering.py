"""Calibrates the classes of a code together, after its problems were calibrated one by one.

Many problems tell the same two classes apart, so the likelihood of a code word counts the same
evidence, and the same shares of the classes, many times. One factor on the log likelihoods and an
offset for each class put that right: temperature scaling with a bias, fitted to held-out rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from widemargin.estimators.fitting.training import SubproblemResult
from widemargin.estimators.labels import ranks_in_class
from widemargin.estimators.probability.calibration import code_likelihoods
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import check_abandoned, serial_blas
from widemargin.solvers.control import Stop
from widemargin.solvers.protocol import Gram

_MOST_ENTRIES = 2**18  # Of rows by classes. More rows would add time, and little precision.
_MOST_STEPS = 30


@dataclass(frozen=True)
class Subsample:
    """The training rows that the tempering is fitted to.

    ``rows`` ascend. ``shares`` has each class's share of the weight of all training rows.
    """

    rows: Indices
    labels: Indices
    weights: Floats
    shares: Floats

    @classmethod
    def of(
        cls, rows: Indices, labels: Indices, weights: Floats, folds: Indices, count: int
    ) -> "Subsample":
        """Of these ``rows``, those in the first folds, as a large problem solves only those."""
        labels, weights, folds = labels[rows], weights[rows], folds[rows]
        ranks, most = ranks_in_class(labels, folds), _MOST_ENTRIES // count
        kept = np.flatnonzero(ranks < max(1, most // count))
        kept = kept[:: -(-len(kept) // max(1, most))]  # With very many classes, some get no row.
        shares = np.bincount(labels, weights, count) / weights.sum()
        return cls(rows[kept], labels[kept], weights[kept], shares)


@dataclass(frozen=True, kw_only=True)
class SampledFit(SubproblemResult):
    """A fit with its held-out values on the sample, wherever it was solved. NaN where unknown."""

    sample: Subsample
    held_out: Floats

    @classmethod
    def of(
        cls, fit: SubproblemResult, held_out: Floats, sample: Subsample, gram: Gram
    ) -> "SampledFit":
        """``held_out`` is of the fit's own rows. The fit has not seen the other rows."""
        inside, values = np.isin(sample.rows, fit.rows), np.full(len(sample.rows), fit.intercept)
        values[inside] = held_out[fit.rows.searchsorted(sample.rows[inside])]
        if not inside.all() and len(support := np.flatnonzero(coef := fit.coef)):
            values[~inside] += gram.matvec(sample.rows[~inside], fit.rows[support], coef[support])
        return cls(**vars(fit), sample=sample, held_out=values)


def fit_tempering(fits: Sequence[SubproblemResult], sigmoids: Floats, code: Indices) -> Floats:
    """For each class, the common factor and its own offset."""
    sampled = [fit for fit in fits if isinstance(fit, SampledFit)]
    if not sampled or any(fit.solution.stop is Stop.MAX_TIME for fit in fits):
        return tempering_of(None, np.empty(0), sigmoids, code)
    unknown = np.zeros(len(sampled[0].sample.rows))  # For a problem with an empty side.
    values = np.column_stack([f.held_out if isinstance(f, SampledFit) else unknown for f in fits])
    return tempering_of(sampled[0].sample, values, sigmoids, code)


def tempering_of(
    sample: Subsample | None, values: Floats, sigmoids: Floats, code: Indices
) -> Floats:
    """Likewise, from the ``sample``'s held-out ``values`` in each problem, if there is one."""
    # Between two classes alone, each problem that parts them adds their log odds once.
    factor, offsets = 1 / _mean_distance(code), np.zeros(len(code))
    if sample is not None:
        known, present = ~np.isnan(values).any(axis=1), sample.shares > 0
        labels, weights = (np.cumsum(present) - 1)[sample.labels[known]], sample.weights[known]
        code, shares = code[present], sample.shares[present]
        if len(labels):
            weights *= shares[labels] / np.bincount(labels, weights)[labels]
            weights /= weights.mean()
            with serial_blas:
                prior = _prior_likelihoods(code, shares)
                evidence = factor * (code_likelihoods(values[known], sigmoids, code) - prior)
                more, shifts = _fit_softmax(evidence, np.log(shares), labels, weights)
            factor *= more
            offsets[present] = shifts - factor * prior
    return np.column_stack([np.full(len(offsets), factor), offsets])


def _prior_likelihoods(code: Indices, shares: Floats) -> Floats:
    """The code words' log likelihoods where each problem knows only the shares of its sides."""
    plus, minus = shares @ (code > 0), shares @ (code < 0)
    odds = np.log(np.divide(plus, minus, out=np.ones(len(plus)), where=plus * minus > 0))
    return code_likelihoods(odds[None], np.array([[-1.0, 0.0]]), code)[0]


def _mean_distance(code: Indices) -> float:
    """The mean Hamming distance between two code words. A zero is halfway between the sides."""
    plus, minus, zeros = ((code == side).sum(axis=0) for side in (1, -1, 0))
    return float((2 * plus * minus + zeros * (plus + minus)).sum() / (len(code) * (len(code) - 1)))


def _fit_softmax(
    log: Floats, start: Floats, labels: Indices, weights: Floats
) -> tuple[float, Floats]:
    """The factor and offsets of least log loss.

    The factor's logarithm has a standard normal prior, and the offsets have one around ``start``.
    Unless every class has a row, the offsets stay there.
    """
    log = log - log.max(axis=1, keepdims=True)
    targets = np.zeros(log.shape)
    targets[np.arange(len(labels)), labels] = weights
    totals = targets.sum(axis=0)
    # In these units the loss curves about equally along each parameter, so few steps are needed.
    units = 1 / np.sqrt(1 + np.append(weights.sum(), totals) / 4)
    units[1:] *= totals.all()

    def loss(point: Floats) -> tuple[float, Floats]:
        check_abandoned()
        parameters = point * units
        scaled = np.exp(parameters[0]) * log
        fitted = log_softmax(scaled + start + parameters[1:], axis=1)
        errors = np.exp(fitted) * weights[:, None] - targets
        slopes = np.append(np.vdot(errors, scaled), errors.sum(axis=0)) + parameters
        return parameters @ parameters / 2 - np.vdot(targets, fitted), slopes * units

    found = minimize(
        loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS}
    )
    parameters = found.x * units
    return float(np.exp(parameters[0])), start + parameters[1:]
