"""Training the linear and low-rank machines on rows that stay on the workers."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
from distributed import Client

from widemargin.cluster.actors import find_workers
from widemargin.cluster.moments import Moments
from widemargin.cluster.newton import Design, ShardedDesign, ShardedLoss, ShardedSystem
from widemargin.cluster.partitions import Partitions, blocks_of, is_lazy
from widemargin.cluster.shard import stack, worker_cache_bytes
from widemargin.cluster.sharded import Sharded
from widemargin.estimators import kernel_choice
from widemargin.estimators.linear.base import LinearTraining, Problems
from widemargin.estimators.linear.landmarks import choose_in_pool, draw_pool
from widemargin.estimators.weights import class_weights, sample_weights
from widemargin.gram.nystrom import NystromMap, StreamedRows
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.memory import cache_bytes
from widemargin.samples.rows import Rows
from widemargin.samples.vectors import Vectors
from widemargin.solvers.certificate import SMALL_ROWS
from widemargin.solvers.control import Control
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import LinearProblem, LinearSolution, Monitor, Point
from widemargin.solvers.linear.solve import finest_gap, solve

_SAMPLE_VALUES, _SAMPLE_ROWS = 2**21, 20_000  # The rows that give a start.


class Labelled(NamedTuple):
    """Rows that have weight, and their places among all."""

    X: Matrix
    y: Any
    weights: Floats
    places: Indices


def train_linear(
    client: Client, estimator: Any, X: Any, y: Any, sample_weight: Any, control: Control
) -> Sequence[LinearSolution]:
    partitions = Partitions(client, X, "vectors")
    kernel_choice.checked_rows(estimator, partitions.head, "vectors", reset=True)
    if y is None:
        kernel_choice.checked_targets(estimator, y, partitions)  # Raises the usual error.
    vectors = (_aligned(client, own, partitions.starts) for own in (y, sample_weight))
    starts = Sharded.of(client, [partial(int, start) for start in partitions.starts[:-1]])
    found = Sharded(client, partitions.parts, 0).map(_weighted, *vectors, starts)
    counts, totals = zip(*found.item(1).gather(), strict=True)
    if not any(counts):
        sample_weights(np.zeros(1), 1)  # Raises the usual error.
    parts = Sharded(client, [p for p, count in zip(found.parts, counts, strict=True) if count], 0)
    fit = _Fit(estimator, parts, [count for count in counts if count], pd.concat(totals), control)
    return fit.low_rank() if hasattr(estimator, "rank") else fit.linear()


def _aligned(client: Client, values: Any, starts: list[int]) -> Sharded:
    """A value for each row, in the rows' parts."""
    if values is None or np.isscalar(values):
        return Sharded.of(client, [lambda: values] * (len(starts) - 1))
    if is_lazy(values):
        blocks = Sharded(client, client.compute(blocks_of(values)))
        lengths = blocks.map(len).gather()
        if np.array_equal(list(filter(None, lengths)), np.diff(starts)):
            return Sharded(client, [p for p, n in zip(blocks.parts, lengths, strict=True) if n])
        values = dask.compute(values, scheduler=client)[0]
    if len(values := np.asarray(values)) != starts[-1]:
        raise ValueError(f"X has {starts[-1]:,} samples, and y or their weights {len(values):,}.")
    return Sharded.of(client, [partial(np.array, own) for own in np.split(values, starts[1:-1])])


def _weighted(X: Matrix, y: Any, weights: Any, start: int) -> tuple[Any, Any]:
    """The part's rows that have weight, and then their number and each target's total weight.

    Fractional targets are not classes. Two of them are enough for a classifier to refuse them.
    """
    y, count = kernel_choice.checked_targets(None, y, X), X.shape[0]
    has_weight = weights is None or np.any(weights)
    weights = sample_weights(weights, count) if has_weight else np.zeros(count)
    is_quantity = y.dtype.kind == "f" and (y % 1 > 0).any()
    shown = np.argsort(y % 1)[-2:] if is_quantity else slice(None)
    totals = pd.Series(weights[shown]).groupby(y[shown], dropna=False).sum()
    index = np.flatnonzero(weights)
    if len(index) < count:
        X, y, weights = X[index], y[index], weights[index]
    return Labelled(X, y, weights, start + index), (len(index), totals)


def _problems(estimator: Any, factors: Floats | None, part: Labelled) -> Problems:
    if factors is None:
        return estimator._problems(part.y, part.weights)
    labels, plain = estimator.classes_.searchsorted(part.y), estimator.C * part.weights
    return estimator._class_problems(labels, plain, plain * factors[labels])


class _Fit:
    def __init__(
        self, estimator: Any, parts: Sharded, counts: list[int], totals: pd.Series, control: Control
    ) -> None:
        self._estimator, self._parts, self._control = estimator, parts, control
        self._starts, self._count = np.cumsum([0, *counts]), sum(counts)
        totals, factors = totals.groupby(level=0, dropna=False).sum(), None
        control.n_problems = estimator._problems(totals.index.to_numpy(), totals.to_numpy()).size
        if hasattr(estimator, "class_weight"):
            known = estimator.classes_, np.arange(len(totals)), totals.to_numpy()
            factors = class_weights(estimator.class_weight, *known)
        self._seed = estimator._rng().randint(2**31 - 1)
        blank = copy.copy(estimator)
        blank.callback = None  # It may not be able to travel.
        self._problems_of = partial(_problems, blank, factors)

    def linear(self) -> Sequence[LinearSolution]:
        estimator, width = self._estimator, self._estimator.n_features_in_
        size = min(self._count, _SAMPLE_ROWS, max(1000, _SAMPLE_VALUES // width))
        random = np.random.default_rng(self._seed)
        sample = self._take(np.sort(random.choice(self._count, size, replace=False)))
        variance, centre = estimator._variance_and_centre(Vectors(sample.X))

        def design(part: Labelled) -> Design:
            return Design(rows := Rows(Vectors(part.X).shifted(centre).matrix), rows.matrix)

        solutions = self._solve(design, sample, design(sample).rows, variance)
        estimator._adopt_points([each.point for each in solutions], centre)
        return solutions

    def low_rank(self) -> Sequence[LinearSolution]:
        estimator, random = self._estimator, np.random.default_rng(self._seed)
        moments = self._parts.map(lambda part: Moments.of(part.X, part.weights)).gather()
        kernel = estimator._resolved_kernel(Moments.pooled(moments).stand_ins(), np.ones(2))
        rank = estimator._checked_rank(self._count)
        pool = self._take(draw_pool(self._count, rank, random))
        settings = self._problems_of(pool), self._control, self._seed, False
        training = LinearTraining(pool.X, pool.weights, *settings)
        chosen = choose_in_pool(training, kernel, rank, cache_bytes(estimator.cache_size), random)
        mapping, cache_size = NystromMap(kernel, pool.X, chosen), estimator.cache_size
        share = len(find_workers(self._parts.client)) / self._count

        def design(part: Labelled) -> Design:
            budget = worker_cache_bytes(cache_size) * min(1, share * len(part.y))
            rows = mapping.rows(part.X, int(budget))
            return Design(rows, part.X if isinstance(rows, StreamedRows) else rows.matrix)

        solutions = self._solve(design, pool, StreamedRows(mapping, pool.X), math.inf)
        mapping.index = pool.places[mapping.index]
        estimator._adopt_map(mapping, solutions)
        return solutions

    def _take(self, places: Indices) -> Labelled:
        """The rows at these ascending places among those that have weight."""
        spans = zip(
            np.split(places, places.searchsorted(self._starts[1:-1])), self._starts, strict=False
        )
        wanted = Sharded.of(self._parts.client, [partial(np.subtract, *span) for span in spans])
        found = self._parts.map(lambda part, own: [column[own] for column in part], wanted).gather()
        return Labelled(*(stack(list(column)) for column in zip(*found, strict=True)))

    def _solve(
        self, design: Callable[[Labelled], Design], sample: Labelled, near: Any, variance: float
    ) -> list[LinearSolution]:
        """``near`` is the design matrix of the ``sample``, whose solution is the start."""
        control, problems_of = self._control, self._problems_of
        rows, solutions = ShardedDesign(self._parts.map(design), near.width), []
        targets = self._parts.map(lambda part: part._replace(X=None))
        for number in range(control.n_problems):
            like = problems_of(sample).loss(number)
            loss = ShardedLoss(targets.map(lambda part, n=number: problems_of(part).loss(n)), like)
            start = Point(np.zeros(rows.width), 0.0, loss.costs * 0.0)  # type: ignore[arg-type]
            if like.costs.any() and len(sample.y) > SMALL_ROWS:
                rough = solve(near, like, variance, Control(1e-2, 6), seed=self._seed).point
                start.weights, start.intercept = rough.weights, rough.intercept
            # They say only whether the problem is small.
            costs = np.ones(min(self._count, SMALL_ROWS + 1))
            monitor = Monitor(control, number, costs, finest_gap(like))
            system = ShardedSystem(rows, loss.costs, variance, isinstance(near, Rows))
            width = 0.0 if loss.squared else loss.scale
            solver = Newton(LinearProblem(rows, loss, variance), system, start, width)
            solutions.append(monitor.solution(*solver.run(monitor)))
        return solutions
