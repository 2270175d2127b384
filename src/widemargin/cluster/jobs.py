"""Work that needs no rounds between machines: whole problems, a search's groups, predictions."""

import copy
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client

from widemargin.cluster.actors import Pool, find_workers
from widemargin.cluster.demand import useful_workers
from widemargin.cluster.shard import worker_cache_bytes
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.training import SubproblemResult, Training
from widemargin.runtime.arrays import Floats, Matrix, slices
from widemargin.runtime.memory import MEGABYTE, cache_bytes
from widemargin.solvers.control import Control
from widemargin.tuning.candidate_groups import CandidateGroup
from widemargin.tuning.study import Outcome, Study

_BATCHES_A_WORKER = 4  # Enough to even out the load, and few enough to keep its threads busy.
_MOST_ROWS_A_JOB = 50_000
_SET_BY_TRAINING = ("class_weight_", "_present", "_sigmoids")


def spread_problems(
    client: Client, estimator: Any, training: Training, control: Control, plan: FitPlan
) -> list[SubproblemResult]:
    """What ``estimator._train`` gives, with each problem solved on one of the workers."""
    count = control.n_problems = estimator._n_problems()
    # An adaptive cluster grows no further than there are batches.
    most = max(_BATCHES_A_WORKER * len(find_workers(client)), useful_workers(len(training.weights)))
    step = min(count, most)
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
    data = training.rows, training.targets, training.weights
    deadline = time.time() + control.seconds_left
    with closing(Pool(client, _ProblemSolver(blank, data, plan.previous, deadline))) as pool:
        pool.run(batches, report)
    vars(estimator).update(learnt)
    return [fits[number] for number in range(count)]


@dataclass
class _ProblemSolver:
    """A worker's kernel matrix, and its cache, serve all the problems that it is given."""

    estimator: Any
    data: tuple[Matrix, Any, Floats]
    previous: Sequence[SubproblemResult] | None
    deadline: float
    training: Training | None = None

    def __call__(self, numbers: range) -> tuple[list[SubproblemResult], dict[str, Any]]:
        model = self.estimator
        if self.training is None:
            model.cache_size = max(1, worker_cache_bytes(model.cache_size)) / MEGABYTE
            self.training = Backend().prepare(model, *self.data, Control(model.tol))
        control = Control(model.tol, model.max_iter, self.deadline - time.time())
        fits = model._train(self.training, control, FitPlan(previous=self.previous, only=numbers))
        return fits, {name: getattr(model, name) for name in _SET_BY_TRAINING}


def run_group(study: Study, group: CandidateGroup) -> dict[int, list[Outcome]]:
    """On a worker. Its copy of ``study`` keeps the preprocessed folds for the next group."""
    finished: dict[int, list[Outcome]] = {}
    group.memory_share = worker_cache_bytes("auto") / cache_bytes("auto")
    group.run(study, finished.__setitem__)
    return finished


def spread_rows(client: Client, compute: Callable[[Any], dict[str, Any]], X: Any) -> dict[str, Any]:
    """``compute(X)``, which gives columns with a value for each row, from slices of ``X``."""
    n, rows = X.shape[0], getattr(X, "iloc", X)
    size = max(1, min(_MOST_ROWS_A_JOB, -(-n // len(find_workers(client)))))
    jobs = [rows[part] for part in slices(max(1, n), size)]
    parts: dict[int, dict[str, Any]] = {}
    with closing(Pool(client, compute)) as pool:
        try:
            pool.run(jobs, parts.__setitem__)
        except ValueError:  # Its message counts rows from the start of a slice.
            return compute(X)
    return {name: np.concatenate([parts[k][name] for k in range(len(jobs))]) for name in parts[0]}
