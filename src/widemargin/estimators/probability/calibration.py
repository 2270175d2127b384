"""Probabilities from decision values: Platt's sigmoids on held-out rows, then coupled."""

import math

import numpy as np
from scipy.special import expit, log_expit, softmax

from widemargin.estimators.multiclass.strategies import pairs
from widemargin.estimators.probability.coupling import MIN_PROB, couple
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.jit import jit

DEFAULT_SLOPE = -2.0  # Where no values can tell one: a row on the margin then gets 0.88.

_PRIOR_ROWS = 10  # With this many held-out rows, Platt's sigmoid and the margin's weigh equally.
_ROUNDING = 1e-12  # Decision values that vary by less are constant.


def fit_sigmoid(
    held_out: Floats, trained: Floats, positive: Mask, weights: Floats, penalties: Floats
) -> Floats:
    """``(A, B)`` such that ``1 / (1 + exp(A * f + B))`` is the probability of the positive side.

    It is Platt's sigmoid. But a few rows place that worse than the machine placed its margin, so
    the fewer they are, the further it is drawn towards a sigmoid that decides as the margin does.

    Parameters
    ----------
    held_out
        Each row's decision value from a fit without it, or NaN.
    trained
        Each row's decision value from the whole fit, or NaN if a limit cut that short.
    positive
        Each row's side.
    weights, penalties
        The rows' own weights, of any scale, and those times the weights of their classes.
    """
    sizes, weight, _ = _moments(weights, positive)
    shares = math.log(sizes[0] * weight[0] / (sizes[1] * weight[1]))
    # The log odds at which the class weights make either side equally costly to predict.
    penalty = _moments(penalties, positive)[1]
    even = math.log(weight[0] / weight[1] * penalty[1] / penalty[0])
    counts, means, variances = _moments(trained, positive)
    if not counts.all():
        return np.array([DEFAULT_SLOPE, even])
    if not _moments(held_out, positive)[0].all():  # A limit left no time for folds.
        held_out = trained
    known = ~np.isnan(held_out)
    positive, weights = positive[known], weights[known] / (sizes @ weight / len(weights))
    # Measured from here and in this unit, values of any size suit the same tolerances.
    centre = counts @ means / counts.sum()
    unit = max(math.sqrt(counts @ (variances + (means - centre) ** 2) / counts.sum()), _ROUNDING)
    slope, shift = _platt((held_out[known] - centre) / unit, positive, weights)
    slope, shift = slope / unit, shift - slope * centre / unit
    negatives, positives = _effective_counts(*_moments(weights, positive))
    evidence = positives + negatives
    if not slope < 0:
        # Folds that find no signal must not reverse the machine's ranking. Only the sides' shares
        # are left, and the size of the smaller side limits the evidence for that.
        slope, shift, evidence = 0.0, shares, 4 * positives * negatives / evidence
    plain_slope, boundary = _margin(counts, means, variances)
    steeper = min(slope, plain_slope)
    shrinkage = 1 / (1 + (evidence / _PRIOR_ROWS) ** 2)
    platts, margins = np.array([slope, shift]), np.array([steeper, even - steeper * boundary])
    return platts + shrinkage * (margins - platts)


@jit
def _moments(values: Floats, positive: Mask) -> Floats:
    """The count, mean and variance of the values that are not NaN, negative side first.

    By Welford's updates, with which equal values have a variance of exactly zero.
    """
    moments = np.zeros((3, 2))
    counts, means, variances = moments[0], moments[1], moments[2]
    for i, value in enumerate(values):
        if not np.isnan(value):
            side = int(positive[i])
            counts[side] += 1
            step = value - means[side]
            means[side] += step / counts[side]
            variances[side] += step * (value - means[side])
    for side in range(2):
        variances[side] /= max(counts[side], 1)
    return moments


def _effective_counts(counts: Floats, means: Floats, variances: Floats) -> Floats:
    """Kish's: as many rows of equal weight would give a mean of the same precision."""
    return counts * means**2 / np.maximum(means**2 + variances, 1e-300)


def _margin(counts: Floats, means: Floats, variances: Floats) -> tuple[float, float]:
    """From the two sides' training values, a slope and the value at which the decision turns.

    The slope takes two tight sides to Platt's targets. The turn is at zero, unless the machine
    puts both sides' means on one side of that.
    """
    low, high = means
    distance = math.sqrt((high - low) ** 2 + 2 * variances.sum())
    rise = math.log((counts[0] + 1) * (counts[1] + 1))
    return -rise / distance if distance > _ROUNDING else DEFAULT_SLOPE, min(max(0.0, low), high)


@jit
def _platt(values: Floats, positive: Mask, weights: Floats) -> Floats:
    """Newton's method with backtracking, on Platt's smoothed targets."""
    positives = negatives = 0.0
    for i in range(len(values)):
        positives += weights[i] * positive[i]
        negatives += weights[i] * (not positive[i])
    slope, shift = 0.0, np.log((negatives + 1) / (positives + 1))
    best, slope_step, shift_step = np.inf, 0.0, 0.0
    for _ in range(200):
        loss = g_slope = g_shift = mixed = 0.0
        h_slope = h_shift = 1e-12
        for i, value in enumerate(values):
            target = (positives + 1) / (positives + 2) if positive[i] else 1 / (negatives + 2)
            z = (slope + slope_step) * value + shift + shift_step
            small = np.exp(-abs(z))
            p = (small if z > 0 else 1.0) / (1 + small)
            loss += weights[i] * (max(z, 0.0) + np.log1p(small) + (target - 1) * z)
            error, curvature = weights[i] * (target - p), weights[i] * p * (1 - p)
            g_slope, g_shift = g_slope + error * value, g_shift + error
            h_slope, h_shift = h_slope + curvature * value**2, h_shift + curvature
            mixed += curvature * value
        if loss < best:
            slope, shift, best = slope + slope_step, shift + shift_step, loss
            determinant = h_slope * h_shift - mixed**2
            slope_step = (mixed * g_shift - h_shift * g_slope) / determinant
            shift_step = (mixed * g_slope - h_slope * g_shift) / determinant
        else:
            slope_step, shift_step = slope_step / 2, shift_step / 2
        if not abs(slope_step) + abs(shift_step) > 1e-6:
            break
    sigmoid = np.empty(2)
    sigmoid[0], sigmoid[1] = slope, shift
    return sigmoid


def code_likelihoods(values: Floats, sigmoids: Floats, code: Indices) -> Floats:
    """(rows, classes): the log likelihood of each code word, were the problems independent."""
    odds = -(values * sigmoids[:, 0] + sigmoids[:, 1])
    log = log_expit(odds) @ (code > 0).T + log_expit(-odds) @ (code < 0).T
    return log - np.log(2) * np.count_nonzero(code == 0, axis=1)


def probabilities(
    values: Floats,
    sigmoids: Floats,
    code: Indices | None,
    present: Mask,
    tempering: Floats | None = None,
) -> Floats:
    """(rows, classes). Classes that are not ``present`` had no training weight, and get zero.

    ``tempering`` has a factor and an offset for the log likelihood of each class's code word.
    """
    if code is not None:
        log = code_likelihoods(values, sigmoids, code)
        if tempering is not None:
            log = log * tempering[:, 0] + tempering[:, 1]
        return softmax(np.where(present, log, -np.inf), axis=1)
    odds = -(values * sigmoids[:, 0] + sigmoids[:, 1])
    if len(present) == 2:
        return np.column_stack([expit(-odds), expit(odds)])
    first, second = pairs(len(present))
    wins = np.clip(expit(odds[:, present[first] & present[second]]), MIN_PROB, 1 - MIN_PROB)
    coupled = np.zeros((len(values), len(present)))
    coupled[:, present] = couple(wins, int(present.sum()))
    return coupled
