"""A width for each column, by automatic relevance determination.

The widths maximise the marginal likelihood of a Gaussian process on a sample of the rows (Rasmussen
and Williams 2006, sections 5.1 and 5.4). Its kernel is ``exp(-|(x - z) / widths|)``, whatever the
machine's is. Classes are regressed on as columns of 0 and 1.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import blas, lapack
from sklearn.utils import check_consistent_length

from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.runtime.threads import check_abandoned, serial_blas
from widemargin.samples.vectors import Vectors
from widemargin.tables.encoding import MatrixEncoding, TableEncoding, column_numbers
from widemargin.tables.scaling import divided

_SAMPLE = 1000
_MORE_ROWS, _MOST_ROWS, _MOST_VALUES = 2500, 10_000, 400_000  # For each column's relevance alone.
_EVALUATIONS = 15
_COST_A_COLUMN = 0.5  # In the log prior. Without it, columns of noise keep some of their weight.
# With less noise, merging distinct rows of one label would raise the likelihood without end.
_LOG_NOISE, _LOG_SIGNAL, _FACTOR = (-3, 4), (-10, 7), (1e-3, 1e3)
_FIRST_FACTOR = 1.6
_LEAST_RELEVANCE = 0.005  # A column may matter only together with another.
_LEAST_SHARE = 0.005  # Of the greatest relevance, if that is small.
_FEATURES_A_CHUNK = 2048


def add_widths(
    encoding: TableEncoding | MatrixEncoding,
    rows: Matrix,
    target: Any,
    is_numeric: bool,
    sample_weight: Any,
) -> Matrix:
    """Give ``encoding`` the widths that its ``rows`` ask for, and return them divided by those."""
    if target is None:
        raise ValueError("`learn_widths` needs a target to learn from, and outliers have none.")
    if rows.dtype == object:
        raise ValueError("`learn_widths` does not apply to sequences. Leave it out, or drop them.")
    used = np.arange(len(target))
    if np.ndim(sample_weight):
        check_consistent_length(rows, sample_weight)
        used = np.flatnonzero(sample_weight) if np.any(sample_weight) else used
    labels = np.zeros(len(used), np.intp) if is_numeric else pd.factorize(target[used])[0]
    count = min(_MOST_ROWS, _MOST_VALUES * rows.shape[0] // (rows.size + 1))
    places = _balanced_order(labels)[: count if min(count, len(used)) >= _MORE_ROWS else _SAMPLE]
    chosen = used[places]
    answers = target[chosen, None] if is_numeric else pd.get_dummies(labels[places]).to_numpy(float)
    encoding.scaling.widths = _learn(rows[chosen], column_numbers(encoding), answers)
    return divided(rows, encoding.scaling.widths)


def check_widths(encoding: TableEncoding | MatrixEncoding) -> None:
    """For those of a model file."""
    if (widths := encoding.scaling.widths) is not None:
        is_whole = widths.shape == (len(encoding.features()),)
        if not (is_whole and (np.isfinite(widths) & (widths > 0)).all()):
            raise ValueError("its widths do not match its columns")


def _learn(rows: Matrix, owners: Indices, answers: Floats) -> Floats:
    """What to divide each feature by. Features with the same owner, counted from 0, share it.

    The rows keep their total variance, so that a gamma which suited them still does.
    """
    from scipy.optimize import minimize

    all_rows, all_answers = rows, answers
    rows, answers = rows[:_SAMPLE].copy(), answers[:_SAMPLE]  # A copy, as it is divided in place.
    sample = Vectors(sparse.csr_array(rows) if sparse.issparse(rows) else rows)
    sample = sample.shifted(sample.centre())
    variances = sample.column_moments(np.ones(len(sample)))[1]
    if not (variances.sum() > 0 and np.ptp(answers, axis=0).any()):
        return np.ones(len(owners))
    answers = answers - answers.mean(axis=0)
    answers /= answers.std()
    spreads = np.bincount(owners, variances)
    spreads[spreads == 0] = spreads.mean()
    units = np.sqrt(4 * len(spreads) * spreads)[owners]
    rows = divided(sample.matrix, units)
    # From equal widths, a column with only fine structure is widened before that structure shows.
    if len(all_answers) > _SAMPLE:
        relevance = _relevance(all_rows, all_answers, owners)
    else:
        relevance = _relevance(rows, answers, owners)
    start = [-1, 0, *(_FIRST_FACTOR * np.sqrt(relevance / relevance.mean()))]
    bounds = [_LOG_NOISE, _LOG_SIGNAL] + [_FACTOR] * len(relevance)
    cost, options = _Posterior(rows, owners, answers).cost, {"maxfun": _EVALUATIONS}
    with serial_blas:
        point = minimize(cost, start, jac=True, bounds=bounds, tol=1e-4, options=options).x
    widths = units / point[2:][owners]
    widths *= np.sqrt((variances / widths**2).sum() / variances.sum())
    # Two digits are all that the sample can tell, and they hide the differences between processors.
    distinct, places = np.unique(widths, return_inverse=True)
    return np.array([float(f"{width:.2g}") for width in distinct])[places]


def _balanced_order(labels: Indices) -> Indices:
    """Its start has as many rows of each class as of any other, as far as there are any."""
    order = np.random.default_rng(0).permutation(len(labels))
    turns = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    return order[np.argsort(turns, kind="stable")]


def _relevance(rows: Matrix, answers: Floats, owners: Indices) -> Floats:
    """Of each column alone. Many rows tell weak columns from noise, which the sample cannot."""
    answers, count = answers - answers.mean(axis=0), len(answers)
    shares = np.bincount(owners, _explained_alone(rows, answers / answers.std()))
    if count <= _SAMPLE:
        return shares.clip(0, 1) + _LEAST_RELEVANCE
    chance = np.sqrt(2 * math.isqrt(count // 2)) / count  # A column of noise's deviation.
    shares = (shares - chance).clip(0, 1)
    return shares + min(_LEAST_RELEVANCE, _LEAST_SHARE * max(shares.max(), chance))


def _explained_alone(rows: Matrix, answers: Floats) -> Floats:
    """The share of the answers' variance that lies between each feature's bins, beyond chance.

    A feature's zeros are one bin, so that sparse rows stay sparse.
    """
    (n, width), entries = rows.shape, sparse.coo_array(rows)
    n_bins = math.isqrt(n // 2)
    ranks = pd.Series(entries.data).groupby(entries.col).rank(method="min").to_numpy(np.intp) - 1
    bins, numbers = pd.factorize(entries.col.astype(np.intp) * n_bins + ranks * n_bins // n)
    features, shape = numbers // n_bins, (len(numbers), n)
    sums = sparse.csr_array((np.ones(len(bins)), (bins, entries.row)), shape) @ answers
    between = np.bincount(features, np.square(sums).sum(axis=1) / np.bincount(bins), width)
    # The answers add up to zero, so the zeros' sum is the others' negated.
    zeros = n - np.bincount(entries.col, minlength=width)
    between += sum(np.bincount(features, each, width) ** 2 for each in sums.T) / zeros.clip(1)
    return between / answers.size - (np.bincount(features, minlength=width) - (zeros == 0)) / n


class _Posterior:
    def __init__(self, rows: Matrix, owners: Indices, answers: Floats) -> None:
        self._rows, self._owners, self._answers = rows, owners, answers
        # Centred, the columns of the classes add up to zero, so one of them is not free.
        self._outputs = max(1, answers.shape[1] - 1)

    def cost(self, point: Floats) -> tuple[float, Floats]:
        """The negated log posterior and its gradient.

        ``point`` has the logarithms of the noise's variance and the signal's, and then each owner's
        inverse width, which can go to zero in a few steps where its logarithm could not.
        """
        check_abandoned()
        (noise, signal), factors = np.exp(point[:2]), point[2:]
        scaled = self._rows * factors[self._owners]
        scaled = Vectors(scaled.tocsr() if sparse.issparse(scaled) else scaled)
        distances = scaled.squared_distances(scaled)
        np.sqrt(distances, out=distances)
        kernel = np.exp(point[1] - distances)
        # LAPACK works in place on the transpose, and leaves zeros in the other triangle.
        covariance = kernel.copy().T
        covariance[np.diag_indices(len(kernel))] += noise
        factor = lapack.dpotrf(covariance, lower=True, overwrite_a=True)[0]
        solved = lapack.dpotrs(factor, self._answers, lower=True)[0]
        cost = np.vdot(self._answers, solved) / (2 * self._answers.shape[1])
        cost = self._outputs * (cost + np.log(factor.diagonal()).sum())

        # The cost's slope in each covariance, counted once for each pair of rows.
        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        share = 1 / self._answers.shape[1]
        slopes = blas.dsyrk(-share, solved, 1, inverse, lower=True, overwrite_c=True).T
        of_diagonal = slopes.trace() / 2
        slopes *= kernel
        of_signal = slopes.sum() - signal * of_diagonal
        distances[distances == 0] = np.inf
        slopes /= distances
        of_widths = -np.bincount(self._owners, _summed_squared_differences(scaled.matrix, slopes))
        gradient = self._outputs * np.array([noise * of_diagonal, of_signal, *of_widths / factors])

        # The prior charges for the effective number of columns, sum(f)**2 / sum(f**2).
        ratio = factors.sum() / (factors @ factors)
        gradient[2:] += _COST_A_COLUMN * 2 * ratio * (1 - ratio * factors)
        return float(cost + _COST_A_COLUMN * ratio * factors.sum()), gradient


def _summed_squared_differences(rows: Matrix, pairs: Floats) -> Floats:
    """For each feature, the sum of ``pairs[i, k] * (rows[i] - rows[k])**2``."""
    totals = pairs.sum(axis=0) + pairs.sum(axis=1)
    features = sparse.csr_array(rows.T) if sparse.issparse(rows) else rows.T
    chunks = (features[part] for part in slices(features.shape[0], _FEATURES_A_CHUNK))
    sums = ((own * own) @ totals - 2 * (own * (own @ pairs)).sum(axis=1) for own in chunks)
    return np.concatenate(list(sums))
