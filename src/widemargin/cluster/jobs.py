"""Work that needs no rounds between machines: whole problems, a search's units, predictions."""

import copy
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from distributed import Client

from widemargin.cluster.actors import Pool, find_workers
from widemargin.cluster.shard import worker_cache_bytes
from widemargin.estimators.fitting.training import SubproblemResult
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.memory import MEGABYTE, cache_bytes
from widemargin.solvers.control import Control
from widemargin.tuning.candidate_groups import run_unit
from widemargin.tuning.study import CandidateGroup, Outcome, Study

_BATCHES_A_WORKER = 4  # Enough to even out the load, and few enough to keep its threads busy.
_MOST_ROWS_A_JOB = 50_000
_SET_BY_TRAINING = ("class_weight_", "_present", "_sigmoids")


def spread_problems(
    client: Client,
    n_workers: int,
    estimator: Any,
    data: tuple[Matrix, Any, Floats],
    control: Control,
    previous: Sequence[SubproblemResult] | None,
) -> list[SubproblemResult]:
    """What ``estimator._train`` gives, with each problem solved on one of the workers."""
    count = control.n_problems = estimator._n_problems()
    step = min(count, _BATCHES_A_WORKER * n_workers)
    batches = [range(first, count, step) for first in range(step)]
    fits: dict[int, SubproblemResult] = {}
    learnt: dict[str, Any] = {}

    def report(place: int, result: tuple[list[SubproblemResult], dict[str, Any]]) -> None:
        batch = batches[place]
        learnt.update(learnt or result[1])
        if learnt["_sigmoids"] is not None:
            learnt["_sigmoids"][batch] = result[1]["_sigmoids"][batch]
        for number, fit in zip(batch, result[0], strict=True):
            fits[number] = fit
            control.report(number, fit.solution.n_iter, fit.solution.violation, control.tol)

    blank = copy.copy(estimator)  # An earlier fit need not travel.
    for name in ("_machine", "certificate_", "_fits"):
        vars(blank).pop(name, None)
    with closing(Pool(client, _Problems, ("load", blank, *data, previous))) as pool:
        deadline = time.time() + control.seconds_left
        pool.run([("solve", batch, deadline) for batch in batches], report)
    vars(estimator).update(learnt)
    return [fits[number] for number in range(count)]


class _Problems:
    """A worker's kernel matrix, and its cache, serve all the problems that it is given."""

    def load(
        self, estimator: Any, rows: Matrix, targets: Any, weights: Floats, previous: Any
    ) -> None:
        estimator.cache_size = max(1, worker_cache_bytes(estimator.cache_size)) / MEGABYTE
        self._estimator, self._previous = estimator, previous
        self._data = estimator._prepare(rows, weights).gram, targets, weights

    def solve(
        self, numbers: range, deadline: float
    ) -> tuple[list[SubproblemResult], dict[str, Any]]:
        estimator = self._estimator
        control = Control(estimator.tol, estimator.max_iter, deadline - time.time())
        fits = estimator._train(*self._data, control, self._previous, only=numbers)
        return fits, {name: getattr(estimator, name) for name in _SET_BY_TRAINING}


class Units:
    """A worker's copy of a study. The folds that it has preprocessed stay for its next unit."""

    def load(self, study: Study) -> None:
        self._study = study

    def run(self, unit: CandidateGroup) -> dict[int, list[Outcome]]:
        unit.memory_share = worker_cache_bytes("auto") / cache_bytes("auto")
        return run_unit(self._study, unit)


def spread_rows(client: Client, compute: Callable[[Any], dict[str, Any]], X: Any) -> dict[str, Any]:
    """``compute(X)``, which gives columns with a value for each row, from slices of ``X``."""
    n, rows = X.shape[0], getattr(X, "iloc", X)
    size = max(1, min(_MOST_ROWS_A_JOB, -(-n // len(find_workers(client)))))
    jobs = [("run", rows[start : start + size]) for start in range(0, max(1, n), size)]
    parts: dict[int, dict[str, Any]] = {}
    with closing(Pool(client, _Function, ("load", compute))) as pool:
        try:
            pool.run(jobs, parts.__setitem__)
        except ValueError:  # Its message counts rows from the start of a slice.
            return compute(X)
    return {name: np.concatenate([parts[k][name] for k in range(len(jobs))]) for name in parts[0]}


class _Function:
    def load(self, function: Callable[[Any], Any]) -> None:
        self.run = function
