"""Shapley values: dividing the gap between a row's score and a baseline among its columns.

The players of the cooperative game are the grouped columns and the row's sparse features. A column
outside the coalition is drawn from the background rows, independently of the others; a sparse
feature outside it is zero. The baseline is the mean score of the empty coalition.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import roots_legendre

from widemargin.fitted.feature_groups import FeatureGroups
from widemargin.fitted.model import FittedModel, subsample
from widemargin.kernels import RBF
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import check_abandoned, run_parallel, serial_blas, using_threads

_BACKGROUND_ROWS = 100
_SAMPLED_ROWS = 8192  # About how many are scored to explain one, when there is no closed form.
_CELLS_AT_ONCE = 2**15  # So that the quadrature's arrays stay in the processor's cache.


class Game(ABC):
    def __init__(
        self, model: FittedModel, groups: FeatureGroups, background: Matrix | None
    ) -> None:
        self.model, self.groups, self.background = model, groups, background
        self.n_columns = len(groups.columns)

    @abstractmethod
    def shapley_values(self, row: Matrix, mixture: Floats) -> tuple[float, Floats]:
        """The baseline, and the share of each grouped column and then of each sparse feature."""

    @cached_property
    def background_rows(self) -> Matrix:
        """The grouped columns of the background rows that are used."""
        assert self.background is not None
        return self.groups.grouped_values(
            self.background[subsample(self.background.shape[0], _BACKGROUND_ROWS)]
        )


class LinearGame(Game):
    """A feature's share is its weight times its distance from the background's mean."""

    @cached_property
    def _mean(self) -> Floats:
        if self.background is None:
            return np.zeros(len(self.groups.features))
        return np.asarray(self.background.mean(axis=0)).ravel()[self.groups.features]

    def shapley_values(self, row: Matrix, mixture: Floats) -> tuple[float, Floats]:
        used = np.flatnonzero(mixture)
        weights = mixture[used] @ self.model.hyperplanes[used]
        grouped, (features, values) = weights[self.groups.features], self.groups.sparse_entries(row)
        terms = grouped * (self.groups.grouped_values(row)[0] - self._mean)
        shares = np.bincount(self.groups.owners, terms, self.n_columns)
        baseline = self.model.constant(mixture) + grouped @ self._mean
        return baseline, np.append(shares, weights[features] * values)


class GaussianGame(Game):
    """The Gaussian kernel is a product over the players, which makes the values exact.

    For one support vector let ``a`` be each player's factor in a coalition and ``b`` its mean
    factor outside it. By Owen's formula, player ``j`` gets the integral over ``t`` from 0 to 1 of
    ``(a_j - b_j) * prod(b_i + t * (a_i - b_i) for i != j)``, a polynomial.
    """

    def __init__(self, model: FittedModel, groups: FeatureGroups, background: Matrix) -> None:
        super().__init__(model, groups, background)
        assert model.machine is not None
        self._gamma, self._weights = model.kernel._gamma, model.machine.weights
        support, count = model.machine.samples.matrix, len(groups.features)
        self._support = groups.grouped_values(support)
        self._by_column = sparse.csr_array(
            (np.ones(count), (np.arange(count), groups.owners)), (count, self.n_columns)
        )
        self._absent = np.empty((support.shape[0], self.n_columns))
        features = pd.Series(groups.owners).groupby(groups.owners).indices

        def fill(column: int) -> None:
            self._absent[:, column] = self._mean_factors(features[column])

        with using_threads(model.estimator.n_jobs), serial_blas:
            run_parallel(fill, self.n_columns)
        self._sparse = sparse.csc_array((support.shape[0], 0))
        if count < support.shape[1]:
            is_sparse = np.ones(support.shape[1])
            is_sparse[groups.features] = 0
            self._sparse = sparse.csc_array(sparse.csr_array(support) * is_sparse)
        self._sparse_norms = self._sparse.power(2).sum(axis=1)

    def _mean_factors(self, features: Indices) -> Floats:
        """Each support vector's kernel value on these features, averaged over the background."""
        cells = self.background_rows[:, features]
        # Sorting whole rows is many times slower, and a table may have 20,000 lone features.
        cells, counts = np.unique(cells, return_counts=True, axis=0 if len(features) > 1 else None)
        factors = cdist(self._support[:, features], cells.reshape(len(counts), -1), "sqeuclidean")
        factors *= -self._gamma
        return np.exp(factors, out=factors) @ counts / counts.sum()

    def shapley_values(self, row: Matrix, mixture: Floats) -> tuple[float, Floats]:
        weights = self._weights @ mixture
        used, grouped = np.flatnonzero(weights), self.groups.grouped_values(row)
        features, values = self.groups.sparse_entries(row)
        words = self._sparse[:, features].tocsr()
        baseline = self.model.constant(mixture)
        shares = np.zeros(self.n_columns + len(features))
        step = max(1, _CELLS_AT_ONCE // max(1, len(shares)))
        for start in range(0, len(used), step):
            check_abandoned()
            part = used[start : start + step]
            squares = np.square(self._support[part] - grouped) @ self._by_column
            absent, factors = self._absent[part], weights[part]
            if self._sparse.shape[1]:
                theirs = words[part].toarray()
                squares = np.hstack([squares, np.square(theirs - values)])
                absent = np.hstack([absent, np.exp(-self._gamma * theirs**2)])
                # The sparse features that the row lacks are absent in every coalition.
                lacked = np.maximum(0, self._sparse_norms[part] - np.square(theirs).sum(axis=1))
                factors = factors * np.exp(-self._gamma * lacked)
            baseline += factors @ absent.prod(axis=1)
            shares += _integrate(factors, np.exp(-self._gamma * squares), absent)
        return baseline, shares


def _integrate(weights: Floats, present: Floats, absent: Floats) -> Floats:
    """Owen's integrals. Half as many nodes as players are exact, and far fewer reach rounding."""
    ends = present.prod(axis=1), absent.prod(axis=1)
    total, size = weights @ (ends[0] - ends[1]), np.abs(weights) @ (ends[0] + ends[1])
    gaps, exact = present - absent, present.shape[1] // 2 + 1
    absent = np.maximum(absent, 1e-300)
    nodes = min(exact, 8)
    while True:
        shares = np.zeros(present.shape[1])
        for node, weight in zip(*roots_legendre(nodes), strict=True):
            blend = absent + (node + 1) / 2 * gaps
            shares += weight / 2 * (weights * blend.prod(axis=1)) @ (gaps / blend)
        if nodes == exact or abs(shares.sum() - total) <= 1e-12 * size:
            return shares
        nodes = min(exact, 2 * nodes)


class SampledGame(Game):
    """For any other kernel: the players join in random orders, each followed by its reverse.

    The values are estimates, but each order's steps add up to the gap exactly.
    """

    @cached_property
    def _starts(self) -> Matrix:
        """Rows of the empty coalition. Each column draws from the background in its own order."""
        count = int(np.clip(_SAMPLED_ROWS // 2 // (self.n_columns or 512), 4, _BACKGROUND_ROWS))
        random, size = np.random.default_rng(0), len(self.background_rows)
        picks = np.empty((count if size > count else count // size * size, self.n_columns), int)
        for column in range(self.n_columns):
            picks[:, column] = random.permutation(max(size, len(picks)))[: len(picks)] % size
        return np.take_along_axis(self.background_rows, picks[:, self.groups.owners], axis=0)

    def shapley_values(self, row: Matrix, mixture: Floats) -> tuple[float, Floats]:
        features, values = self.groups.sparse_entries(row)
        count = self.n_columns + len(features)
        players = np.append(self.groups.owners, np.arange(self.n_columns, count))
        own = np.append(self.groups.grouped_values(row)[0], values)
        starts = np.hstack([self._starts, np.zeros((len(self._starts), len(features)))])
        ranks = np.random.default_rng(0).random((len(starts), count)).argsort(axis=1)
        ranks, starts = np.vstack([ranks, count - 1 - ranks]), np.vstack([starts, starts])
        steps, places = np.arange(count + 1)[:, None], np.append(self.groups.features, features)
        batches, batch = [], max(1, 2**20 // (len(steps) * max(1, len(own))))
        for first in range(0, len(starts), batch):
            check_abandoned()
            part = slice(first, first + batch)
            cells = np.where(ranks[part, None, players] < steps, own, starts[part, None])
            cells = cells.reshape(len(cells) * len(steps), len(own))
            batches.append(self.model.scores(_stored_like(row, cells, places), mixture))
        scores = np.concatenate(batches).reshape(len(starts), -1)
        shares = np.take_along_axis(np.diff(scores, axis=1), ranks, axis=1).mean(axis=0)
        return float(scores[:, 0].mean()), shares


class LoneGame(Game):
    """A sample that has no columns, such as a sequence, gets all of its score."""

    def shapley_values(self, row: Matrix, mixture: Floats) -> tuple[float, Floats]:
        return 0.0, self.model.scores(row, mixture)


def _stored_like(row: Matrix, cells: Matrix, features: Indices) -> Matrix:
    if not sparse.issparse(row):
        return cells
    rows, columns = np.nonzero(cells)
    parts = cells[rows, columns], (rows, features[columns])
    return sparse.csr_matrix(parts, shape=(len(cells), row.shape[1]))


def game_for(model: FittedModel, rows: Matrix, background: Matrix | None) -> Game:
    """By default the background is the support vectors: the only training rows a model keeps."""
    groups = model.feature_groups(sparse.issparse(rows))
    background = model.support if background is None else background
    if model.kernel is None:
        return LinearGame(model, groups, background)
    if model.takes_sequences or not hasattr(model.estimator, "n_features_in_"):
        return LoneGame(model, groups, None)
    if model.support is None:  # The score is a constant.
        return SampledGame(model, groups, rows)
    return (GaussianGame if type(model.kernel) is RBF else SampledGame)(model, groups, background)
