"""Scoring candidates that share a kernel matrix, with each fit starting from the last."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.exact.unreached import has_unreached
from widemargin.estimators.fitting.stored import is_plain
from widemargin.kernels.featurewise import WITH_GAMMA
from widemargin.runtime.compat import safe_indexing
from widemargin.runtime.memory import MEGABYTE, cache_bytes
from widemargin.samples.strings import as_strings
from widemargin.solvers.control import Progress
from widemargin.tuning import scoring
from widemargin.tuning.paths import KernelPath, LinearPath, PreparedMachine, Step
from widemargin.tuning.preprocessing import locate
from widemargin.tuning.splits import PreparedSplit, prepared_split
from widemargin.tuning.study import Outcome, Params, Study
from widemargin.tuning.sweeps import Sweep
from widemargin.tuning.tabulated import is_costly, tabulated
from widemargin.validation.responses import Responses

if TYPE_CHECKING:
    from widemargin.tuning.candidate_groups import CandidateGroup

# Takes a candidate's number, and its outcome on each split.
Report = Callable[[int, list[Outcome]], object]
Candidates = list[tuple[int, Params]]  # Each one's number and parameters.

# The parameters that leave the kernel matrix as it is, each with the direction of harder problems.
PATH_PARAMS = {"epsilon": -1, "nu": -1, "C": 1}

_FOLDS_AT_ONCE = 10  # Each holds a solution, and perhaps its own encoded rows.
_SECONDS_A_BATCH = 2.0  # Steps wait this long to be scored together.
_VALUES_A_BATCH = 2**24  # Unless they have this many decision values.
_STEPS_AT_RISK = 3  # A sweep that meets the deadline loses all its steps.


class OutOfTime(BaseException):
    """Unwinds a group whose deadline has passed. It is no failure of the candidate's."""


def path_params(params: Params, prefix: str) -> Params:
    """Those that vary along a path, under the machine's own names."""
    return {name: params[prefix + name] for name in PATH_PARAMS if prefix + name in params}


class PathSearch:
    """All folds take each step before any takes the next, so that candidates finish one by one."""

    def __init__(self, study: Study, group: "CandidateGroup", report: Report) -> None:
        self.study, self.group, self._report = study, group, report
        self._outcomes: dict[int, list[Outcome]] = {number: [] for number, _ in group.candidates}
        self.params = group.candidates[0][1]
        self.model = study.model(self.params)
        self.prefix, self.machine = locate(self.model)
        self.machine.n_jobs, self.machine.verbose = None, False
        self.only_predictions = scoring.needs_only_predictions(study)
        self.sample_weight = next(iter(study.fit_params.values()), None)
        self._may_sweep = self.only_predictions and is_plain(self.machine)
        self.whole = None if self._tabulate_kernel() else self._prepare_whole()

    def with_memory(self, machine: Any, share: float) -> Any:
        size = cache_bytes(machine.cache_size) * self.group.memory_share * share
        machine = copy.copy(machine)
        machine.cache_size = max(size, 1) / MEGABYTE
        return machine

    def _tabulate_kernel(self) -> bool:
        """Replace a costly string kernel by its matrix on all folds' rows. Say whether it was."""
        study, machine, rows = self.study, self.machine, self.study.used_rows
        if not (isinstance(machine, KernelEstimator) and is_costly(machine.kernel, len(rows))):
            return False
        # A TableModel hands its strings on as they are. A pipeline's steps may change them.
        has_same_strings = self.model is machine or getattr(self.model, "estimator", 0) is machine
        budget = cache_bytes(machine.cache_size)
        fits_in_memory = 8 * len(rows) ** 2 <= budget * self.group.memory_share
        if not (has_same_strings and fits_in_memory and self.only_predictions):
            return False
        try:
            encode = prepared_split(study, self.model, self.params, 0).preprocessing.encode
            strings = as_strings(encode(safe_indexing(study.X, rows)))
            machine.kernel = tabulated(machine.kernel, strings, study.kernel_tables, budget)
        except Exception:  # There are other columns, or the folds will report it.
            return False
        return True

    def _prepare_whole(self) -> PreparedMachine | None:
        """One kernel matrix for all folds, unless each has its own encoding or its own gamma."""
        machine, study = self.machine, self.study
        if machine is not self.model or not isinstance(machine, KernelEstimator):
            return None
        if machine.kernel in WITH_GAMMA and machine.gamma == "scale":
            return None
        try:
            data = (study.X, study.y, self.sample_weight, study.trained_rows)
            return PreparedMachine(self.with_memory(machine, 1), *data)
        except Exception:  # The folds that hold the cause will report it.
            return None

    def listen(self, progress: Progress) -> object:
        self.group.check_time()
        return self.machine.callback is not None and self.machine.callback(progress)

    def run(self) -> None:
        candidates = self.group.candidates
        if self.group.must_finish and self.group.deadline < math.inf:
            self._follow(candidates[:1])
            candidates, self.group.must_finish = candidates[1:], False
        self._follow(candidates)

    def _follow(self, candidates: Candidates) -> None:
        count = len(self.study.splits)
        settings = [path_params(params, self.prefix) for _, params in candidates]
        for first in range(0, count, _FOLDS_AT_ONCE):
            folds = [_Fold(self, n) for n in range(first, min(count, first + _FOLDS_AT_ONCE))]
            is_last = first + _FOLDS_AT_ONCE >= count
            scored, done, since = 0, 0, time.monotonic()
            while done < len(candidates):
                try:
                    self.group.check_time()
                    done += self._sweep(folds, settings[done:]) or self._step(folds, settings[done])
                except OutOfTime:
                    self._score(folds if is_last else [], candidates[scored:done])
                    raise
                is_due = time.monotonic() - since > _SECONDS_A_BATCH or done == len(candidates)
                if is_due or not self.only_predictions or any(fold.is_full for fold in folds):
                    self._score(folds, candidates[scored:done])
                    scored, since = done, time.monotonic()

    def _step(self, folds: list["_Fold"], params: Params) -> int:
        self.study.in_parallel(lambda fold: fold.step(params), folds)
        return 1

    def _sweep(self, folds: list["_Fold"], settings: list[Params]) -> int:
        """Take several steps at once if the problems are small. Return how many."""
        if not self._may_sweep:
            return 0
        try:
            count = self._try_sweep(folds, settings)
        except Exception:  # Single steps then meet it again, and record whose it is.
            count = 0
        self._may_sweep = count > 0
        return count

    def _try_sweep(self, folds: list["_Fold"], settings: list[Params]) -> int:
        started = time.perf_counter()
        if self.group.deadline < math.inf:
            settings = settings[:_STEPS_AT_RISK]
        paths = self.study.in_parallel(lambda fold: fold.path, folds)
        sharing: dict[int, list[_Fold]] = {}
        for fold, path in zip(folds, paths, strict=True):
            sharing.setdefault(id(path.prepared), []).append(fold)
        sweeps = [Sweep([f.path for f in own], self.group.check_time) for own in sharing.values()]
        if count := min(sweep.steps_at_once(len(settings), len(sweeps)) for sweep in sweeps):
            found = self.study.in_parallel(lambda sweep: sweep.run(settings[:count]), sweeps)
            seconds = (time.perf_counter() - started) / (count * len(folds))
            for fold, steps in zip(chain(*sharing.values()), chain(*found), strict=True):
                fold.add(steps, seconds)
        return count

    def _score(self, folds: list["_Fold"], candidates: Candidates) -> None:
        scored = self.study.in_parallel(lambda fold: fold.score(len(candidates)), folds)
        for position, (number, _) in enumerate(candidates):
            self._outcomes[number] += [each[position] for each in scored]
            if len(self._outcomes[number]) == len(self.study.splits):
                self._report(number, self._outcomes[number])


class _Fold:
    def __init__(self, search: PathSearch, number: int) -> None:
        self._search, self._number = search, number
        self._pending: list[tuple[Step | None, Outcome]] = []
        self._split: PreparedSplit
        self._path: KernelPath | LinearPath | None = None

    @property
    def path(self) -> Any:
        self._path = self._path or self._start()
        return self._path

    def _start(self) -> KernelPath | LinearPath:
        search, splits = self._search, self._search.study.splits
        self._split = prepared_split(search.study, search.model, search.params, self._number)
        preprocessing, train = self._split.preprocessing, splits[self._number][0]
        machine = preprocessing.adapt(search.machine)
        data = (preprocessing.rows, preprocessing.target, self._split.sample_weight)
        if not isinstance(machine, KernelEstimator):
            return LinearPath(machine, *data, search.listen)
        prepared = search.whole
        if prepared is None or not prepared.can_serve(train):
            share = 1 / min(len(splits), _FOLDS_AT_ONCE)
            train = np.arange(len(train))
            prepared = PreparedMachine(search.with_memory(machine, share), *data, train)
        return KernelPath(prepared, train, search.listen, search.only_predictions)

    def step(self, params: Params) -> None:
        started = time.perf_counter()
        try:
            step = self.path.step(params)
        except Exception:
            outcome = scoring.failure(self._search.study, time.perf_counter() - started)
            self._pending.append((None, outcome))
        else:
            self.add([step], time.perf_counter() - started)

    def add(self, steps: list[Step], seconds: float) -> None:
        self._pending += [(step, scoring.success(seconds, step.converged)) for step in steps]

    @property
    def is_full(self) -> bool:
        problems = sum(len(step.fits) for step, _ in self._pending if step is not None)
        n_rows = sum(map(len, self._search.study.splits[self._number]))
        return problems * n_rows > 5 * _VALUES_A_BATCH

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
        study, split = self._search.study, self._split
        part, unscale = split.parts[name], split.preprocessing.unscale
        if self._search.only_predictions and not any(has_unreached(step.fits) for step in steps):
            with suppress(ValueError):  # The real model, below, then fails in the usual way.
                pairs = zip(steps, self.path.responses(steps, split.encoded[name]), strict=True)
                views = (Responses(step.machine, own, unscale) for step, own in pairs)
                return [scoring.score_responses(study, view, part) for view in views]
        models = (split.preprocessing.around(self.path.fitted(step)) for step in steps)
        return [scoring.score_model(study, model, part) for model in models]
