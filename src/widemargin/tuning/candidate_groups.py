"""Running one unit of a search: every split, along its path of C."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from sklearn import config_context

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.exact.unreached import has_unreached
from widemargin.runtime.compat import check_method_params, safe_split
from widemargin.runtime.memory import MEGABYTE, cache_bytes
from widemargin.runtime.threads import raise_if_interrupted, run_parallel
from widemargin.solvers.control import Control, Progress
from widemargin.tuning import scoring
from widemargin.tuning.paths import KernelPath, Prepared, Step, WeightsPath
from widemargin.tuning.preprocessing import Preprocessing, locate
from widemargin.tuning.study import (
    CandidateGroup,
    Outcome,
    OutOfTime,
    Params,
    Study,
    identity,
    path_params,
)
from widemargin.tuning.sweeps import Sweep, can_sweep

# Takes a candidate's number, and its outcome on each split.
Report = Callable[[int, list[Outcome]], object]

_FOLDS_AT_ONCE = 10  # Each holds a solution, and perhaps its own encoded rows.
_SECONDS_A_BATCH = 2.0  # Steps wait this long to be scored together.
_VALUES_A_BATCH = 2**24  # Unless they have this many decision values.
_STEPS_AT_RISK = 3  # A sweep that meets the deadline loses all its steps.


def run_unit(
    study: Study, unit: CandidateGroup, report: Report | None = None
) -> dict[int, list[Outcome]]:
    """The outcomes of each candidate that finished in time. ``report`` hears of them at once."""
    finished = {}

    def finish(number: int, outcomes: list[Outcome]) -> None:
        finished[number] = outcomes
        if report is not None:
            report(number, outcomes)

    with suppress(OutOfTime), config_context(**study.config):
        if not unit.is_first:
            unit.check_time()
        if unit.is_path:
            _Walk(study, unit).run(finish)
        else:
            ((number, params),) = unit.candidates
            splits = list(range(len(study.splits)))
            seconds = None if unit.is_first else unit.deadline - time.time()
            with Control(0, max_time=seconds).until_overdue(0):  # It reaches inside any wrapper.
                finish(number, _side_by_side(study, partial(_fit, study, unit, params), splits))
    return finished


def _side_by_side(study: Study, task: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    def configured(index: int) -> Any:
        with config_context(**study.config):
            return task(items[index])

    return run_parallel(configured, len(items))


def _fit(study: Study, unit: CandidateGroup, params: Params, number: int) -> Outcome:
    """On the split of this ``number``, for an estimator that shares nothing."""
    model, split = study.model(params), study.splits[number]
    X, y = safe_split(model, study.X, study.y, split[0])
    fit_params = check_method_params(study.X, study.fit_params, split[0])
    with unit.tasks[number].fitting(model, X, y, fit_params) if unit.tasks else nullcontext():
        started = time.perf_counter()
        try:
            model.fit(*((X,) if y is None else (X, y)), **fit_params)
        except Exception as error:
            raise_if_interrupted(error)
            return scoring.failure(study, time.perf_counter() - started)
        outcome, started = scoring.success(time.perf_counter() - started), time.perf_counter()
        for name, part in scoring.parts_to_score(study, model, *split).items():
            outcome[name] = scoring.score_model(study, model, part)
        return outcome | {"score_time": time.perf_counter() - started}


class _Walk:
    """All folds take each step before any takes the next, so that candidates finish one by one."""

    def __init__(self, study: Study, unit: CandidateGroup) -> None:
        self.study, self.unit = study, unit
        self.params = unit.candidates[0][1]
        self.model = study.model(self.params)
        self.prefix, self.machine = locate(self.model)
        self.machine.n_jobs, self.machine.verbose = None, False
        self.only_predictions = scoring.needs_only_predictions(study.scorer)
        self.sample_weight = next(iter(study.fit_params.values()), None)
        self._must_finish = unit.is_first
        self._may_sweep = self.only_predictions and can_sweep(self.machine)
        self.whole = self._prepare_whole()

    def with_memory(self, machine: Any, share: float) -> Any:
        size = cache_bytes(machine.cache_size) * self.unit.memory_share * share
        machine = copy.copy(machine)
        machine.cache_size = max(size, 1) / MEGABYTE
        return machine

    def _prepare_whole(self) -> Prepared | None:
        """One kernel matrix for all folds, unless each has its own encoding or its own gamma."""
        machine, study = self.machine, self.study
        if machine is not self.model or not isinstance(machine, KernelEstimator):
            return None
        if machine.kernel in ("rbf", "poly", "sigmoid") and machine.gamma == "scale":
            return None
        try:
            data = (study.X, study.y, self.sample_weight, study.trained_rows)
            return Prepared(self.with_memory(machine, 1), *data)
        except Exception as error:  # The folds that hold the cause will report it.
            raise_if_interrupted(error)
            return None

    def listen(self, progress: Progress) -> object:
        self._check_time()
        return self.machine.callback is not None and self.machine.callback(progress)

    def _check_time(self) -> None:
        if not self._must_finish:
            self.unit.check_time()

    def run(self, finish: Report) -> None:
        candidates = self.unit.candidates
        if self._must_finish and self.unit.deadline < math.inf:
            self._walk(candidates[:1], finish)
            candidates, self._must_finish = candidates[1:], False
        self._walk(candidates, finish)

    def _walk(self, candidates: list[tuple[int, Params]], finish: Report) -> None:
        count = len(self.study.splits)
        outcomes: dict[int, list[Outcome]] = {number: [] for number, _ in candidates}
        settings = [path_params(params, self.prefix) for _, params in candidates]
        for first in range(0, count, _FOLDS_AT_ONCE):
            folds = [_Fold(self, n) for n in range(first, min(count, first + _FOLDS_AT_ONCE))]
            is_last = first + _FOLDS_AT_ONCE >= count
            scored, done, since = 0, 0, time.monotonic()
            while done < len(candidates):
                try:
                    self._check_time()
                    done += self._sweep(folds, settings[done:]) or self._step(folds, settings[done])
                except OutOfTime:
                    self._settle(
                        folds if is_last else [], candidates[scored:done], outcomes, finish
                    )
                    raise
                is_due = time.monotonic() - since > _SECONDS_A_BATCH or done == len(candidates)
                if is_due or not self.only_predictions or any(fold.is_full for fold in folds):
                    self._settle(folds, candidates[scored:done], outcomes, finish)
                    scored, since = done, time.monotonic()

    def _step(self, folds: list["_Fold"], params: Params) -> int:
        _side_by_side(self.study, lambda fold: fold.step(params), folds)
        return 1

    def _sweep(self, folds: list["_Fold"], settings: list[Params]) -> int:
        """Take several steps at once if the problems are small. Return how many."""
        if not self._may_sweep:
            return 0
        try:
            count = self._try_sweep(folds, settings)
        except Exception as error:  # Single steps then meet it again, and record whose it is.
            raise_if_interrupted(error)
            count = 0
        self._may_sweep = count > 0
        return count

    def _try_sweep(self, folds: list["_Fold"], settings: list[Params]) -> int:
        started = time.perf_counter()
        if self.unit.deadline < math.inf:
            settings = settings[:_STEPS_AT_RISK]
        paths = _side_by_side(self.study, lambda fold: fold.path, folds)
        sharing: dict[int, list[_Fold]] = {}
        for fold, path in zip(folds, paths, strict=True):
            sharing.setdefault(id(path.prepared), []).append(fold)
        groups = list(sharing.values())
        sweeps = [Sweep([fold.path for fold in group], self._check_time) for group in groups]
        if count := min(sweep.reach(len(settings), len(sweeps)) for sweep in sweeps):
            found = _side_by_side(self.study, lambda sweep: sweep.run(settings[:count]), sweeps)
            seconds = (time.perf_counter() - started) / (count * len(folds))
            for fold, steps in zip(chain(*groups), chain(*found), strict=True):
                fold.add(steps, seconds)
        return count

    def _settle(
        self,
        folds: list["_Fold"],
        candidates: list[tuple[int, Params]],
        outcomes: dict[int, Any],
        finish: Report,
    ) -> None:
        scored = _side_by_side(self.study, lambda fold: fold.score(len(candidates)), folds)
        for position, (number, _) in enumerate(candidates):
            outcomes[number] += [each[position] for each in scored]
            if len(outcomes[number]) == len(self.study.splits):
                finish(number, outcomes[number])


class _Split:
    """One split's rows and fitted preprocessing, which units with other kernels can use too."""

    def __init__(self, walk: _Walk, number: int) -> None:
        study, model = walk.study, walk.model
        train, test = study.splits[number]
        self.params = walk.params  # Keeps alive the objects whose identities are in its key.
        self.front = Preprocessing.fit(model, *safe_split(model, study.X, study.y, train))
        self.sample_weight = check_method_params(study.X, {"": walk.sample_weight}, train)[""]
        self.parts = scoring.parts_to_score(study, model, train, test)

    @cached_property
    def encoded(self) -> dict[str, Any]:
        return {name: self.front.encode(part.X) for name, part in self.parts.items()}


class _Fold:
    def __init__(self, walk: _Walk, number: int) -> None:
        self._walk, self._number = walk, number
        self._pending: list[tuple[Step | None, Outcome]] = []
        self._split: _Split
        self._path: KernelPath | WeightsPath | None = None

    @property
    def path(self) -> Any:
        self._path = self._path or self._start()
        return self._path

    def _find_split(self) -> _Split:
        walk, study = self._walk, self._walk.study
        if not walk.prefix or len(study.splits) > _FOLDS_AT_ONCE:
            return _Split(walk, self._number)
        key = identity({n: v for n, v in walk.params.items() if not n.startswith(walk.prefix)})
        kept = study.folds.get(self._number)
        if kept is None or kept[0] != key:
            kept = study.folds[self._number] = key, _Split(walk, self._number)
        return kept[1]

    def _start(self) -> KernelPath | WeightsPath:
        walk, splits = self._walk, self._walk.study.splits
        self._split = self._find_split()
        front, train = self._split.front, splits[self._number][0]
        machine = front.suit(walk.machine)
        data = (front.rows, front.target, self._split.sample_weight)
        if not isinstance(machine, KernelEstimator):
            return WeightsPath(machine, *data, walk.listen)
        prepared = walk.whole
        if prepared is None or not prepared.can_serve(train):
            share = 1 / min(len(splits), _FOLDS_AT_ONCE)
            train = np.arange(len(train))
            prepared = Prepared(walk.with_memory(machine, share), *data, train)
        return KernelPath(prepared, train, walk.listen, walk.only_predictions)

    def step(self, params: Params) -> None:
        started = time.perf_counter()
        try:
            step = self.path.step(params)
        except Exception as error:
            raise_if_interrupted(error)
            outcome = scoring.failure(self._walk.study, time.perf_counter() - started)
            self._pending.append((None, outcome))
        else:
            self.add([step], time.perf_counter() - started)

    def add(self, steps: list[Step], seconds: float) -> None:
        self._pending += [(step, scoring.success(seconds, step.converged)) for step in steps]

    @property
    def is_full(self) -> bool:
        problems = sum(len(step.fits) for step, _ in self._pending if step is not None)
        return problems * sum(map(len, self._walk.study.splits[self._number])) > 5 * _VALUES_A_BATCH

    def score(self, count: int) -> list[Outcome]:
        """The outcomes of the first ``count`` steps since the last call."""
        pending, self._pending = self._pending[:count], []
        trained = [(step, outcome) for step, outcome in pending if step is not None]
        for name in self._split.parts if trained else ():
            started = time.perf_counter()
            scores = self._scores([step for step, _ in trained], name)
            for (_, outcome), score in zip(trained, scores, strict=True):
                outcome[name] = score
                if name == "test_scores":
                    outcome["score_time"] = (time.perf_counter() - started) / len(trained)
        return [outcome for _, outcome in pending]

    def _scores(self, steps: list[Step], name: str) -> list[Any]:
        assert self._path is not None
        study, front, part = self._walk.study, self._split.front, self._split.parts[name]
        if self._walk.only_predictions and not any(has_unreached(step.fits) for step in steps):
            with suppress(ValueError):  # The real model, below, then fails in the usual way.
                values = self._path.decision_values(steps, self._split.encoded[name])
                return [
                    scoring.score_values(study, step.machine, front.unscale(own), part)
                    for step, own in zip(steps, values, strict=True)
                ]
        models = (front.around(self._path.fitted(step)) for step in steps)
        return [scoring.score_model(study, model, part) for model in models]
