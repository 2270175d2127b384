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

from widemargin.estimators.calibration import code_likelihoods
from widemargin.estimators.training import Fit
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import check_abandoned, serial_blas
from widemargin.solvers.protocol import Gram

_MOST_ENTRIES = 2**18  # Of rows by classes. More rows would add time, and little precision.
_FEWEST_A_CLASS = 2
_MOST_STEPS = 30


@dataclass(frozen=True)
class Sample:
    """The training rows that the tempering is fitted to.

    Attributes:
        rows: Which they are, ascending.
        labels: Their classes.
        weights: Their own weights.
        shares: Each class's share of the weight of all training rows.
    """

    rows: Indices
    labels: Indices
    weights: Floats
    shares: Floats

    @classmethod
    def of(cls, rows: Indices, labels: Indices, weights: Floats, folds: Indices) -> "Sample":
        """From the first folds, as a large problem solves only those."""
        counts, order = np.bincount(labels), np.lexsort((folds, labels))
        ranks = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        kept = np.sort(order[ranks < max(_FEWEST_A_CLASS, _MOST_ENTRIES // len(counts) ** 2)])
        shares = np.bincount(labels, weights) / weights.sum()
        return cls(rows[kept], labels[kept], weights[kept], shares)


@dataclass(frozen=True, kw_only=True)
class SampledFit(Fit):
    """A fit with its held-out values on the sample, wherever it was solved. NaN where unknown."""

    sample: Sample
    held_out: Floats

    @classmethod
    def of(cls, fit: Fit, held_out: Floats, sample: Sample, gram: Gram) -> "SampledFit":
        """``held_out`` is of the fit's own rows. To the others, the fit itself is a stranger."""
        inside, values = np.isin(sample.rows, fit.rows), np.full(len(sample.rows), fit.intercept)
        values[inside] = held_out[fit.rows.searchsorted(sample.rows[inside])]
        if not inside.all() and len(support := np.flatnonzero(coef := fit.coef)):
            values[~inside] += gram.matvec(sample.rows[~inside], fit.rows[support], coef[support])
        return cls(**vars(fit), sample=sample, held_out=values)


def fit_tempering(fits: Sequence[Fit], sigmoids: Floats, code: Indices) -> Floats:
    """For each class, the common factor and its own offset."""
    # Between two classes alone, each problem that parts them adds their log odds once.
    tempering = np.tile([1 / _mean_distance(code), 0.0], (len(code), 1))
    sampled = {number: fit for number, fit in enumerate(fits) if isinstance(fit, SampledFit)}
    if not sampled:
        return tempering
    sample = next(iter(sampled.values())).sample
    values = np.tile([fit.intercept for fit in fits], (len(sample.rows), 1))
    values[:, list(sampled)] = np.column_stack([fit.held_out for fit in sampled.values()])
    known = ~np.isnan(values).any(axis=1)
    classes, labels = np.unique(sample.labels[known], return_inverse=True)
    if len(classes) > 1:
        weights = sample.weights[known]
        weights *= (sample.shares[classes] / np.bincount(labels, weights))[labels]
        with serial_blas:
            log = code_likelihoods(values[known], sigmoids, code[classes]) * tempering[0, 0]
            factor, tempering[classes, 1] = _fit_softmax(log, labels, weights / weights.mean())
        tempering[:, 0] *= factor
    return tempering


def _mean_distance(code: Indices) -> float:
    """The mean Hamming distance between two code words. A zero is halfway between the sides."""
    ups, downs, zeros = ((code == side).sum(axis=0) for side in (1, -1, 0))
    return float((2 * ups * downs + zeros * (ups + downs)).sum() / (len(code) * (len(code) - 1)))


def _fit_softmax(log: Floats, labels: Indices, weights: Floats) -> tuple[float, Floats]:
    """The factor and offsets of least log loss.

    The factor's logarithm and the offsets have standard normal priors, which matter with few rows.
    """
    log = log - log.max(axis=1, keepdims=True)
    targets = np.zeros(log.shape)
    targets[np.arange(len(labels)), labels] = weights
    # In these units the loss curves about equally along each parameter, so few steps are needed.
    units = 1 / np.sqrt(1 + np.append(weights.sum(), np.bincount(labels, weights)) / 4)

    def loss(point: Floats) -> tuple[float, Floats]:
        check_abandoned()
        parameters = point * units
        scaled = np.exp(parameters[0]) * log
        fitted = log_softmax(scaled + parameters[1:], axis=1)
        errors = np.exp(fitted) * weights[:, None] - targets
        slopes = np.append(np.vdot(errors, scaled), errors.sum(axis=0)) + parameters
        return parameters @ parameters / 2 - np.vdot(targets, fitted), slopes * units

    found = minimize(
        loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS}
    )
    parameters = found.x * units
    return float(np.exp(parameters[0])), parameters[1:]
