"""Grouping a search's candidates by kernel matrix, and running each group on every split."""

import math
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn import config_context

from widemargin.estimators.parameters import is_ours
from widemargin.runtime.compat import check_method_params, safe_split
from widemargin.solvers.control import Control
from widemargin.tuning import scoring
from widemargin.tuning.callbacks import CallbackTask
from widemargin.tuning.path_search import (
    PATH_PARAMS,
    Candidates,
    OutOfTime,
    PathSearch,
    Report,
    path_params,
)
from widemargin.tuning.preprocessing import has_several_targets, locate, weight_name
from widemargin.tuning.splits import key_of
from widemargin.tuning.study import Outcome, Params, Study


@dataclass
class CandidateGroup:
    """Candidates that have one kernel matrix, to be scored on every split.

    Attributes
    ----------
    candidates
        From the easiest problem to the hardest.
    is_path
        Whether the machine is ours. If not, there is one candidate, and a plain fit.
    deadline
        By ``time.time()``, which other machines can read too.
    must_finish
        Whether the next candidate may outlast the deadline, so that the search has a result.
    memory_share
        Its part of the machine's ``cache_size``.
    tasks
        For each split, if callbacks watch the search.
    """

    candidates: Candidates
    is_path: bool
    deadline: float = math.inf
    must_finish: bool = False
    memory_share: float = 1.0
    tasks: list[CallbackTask] | None = None

    def check_time(self) -> None:
        if not self.must_finish and time.time() >= self.deadline:
            raise OutOfTime

    def run(self, study: Study, report: Report) -> None:
        """``report`` each candidate that finishes in time, as soon as it does."""
        with suppress(OutOfTime), config_context(**study.config):
            self.check_time()
            if self.is_path:
                PathSearch(study, self, report).run()
                return
            ((number, params),) = self.candidates
            splits = list(range(len(study.splits)))
            seconds = None if self.must_finish else self.deadline - time.time()
            with Control(0, max_time=seconds).until_overdue(0):  # It reaches inside any wrapper.
                report(number, study.in_parallel(partial(_fit, study, self, params), splits))


def group_candidates(study: Study, candidates: Candidates, may_share: bool) -> list[CandidateGroup]:
    groups: dict[Any, CandidateGroup] = {}
    difficulty = {}
    for number, params in candidates:
        model = study.model(params)
        prefix, machine = locate(model)
        is_path = may_share and is_ours(machine) and set(study.fit_params) <= {weight_name(model)}
        is_path = is_path and not has_several_targets(model)
        along = path_params(params, prefix)
        if is_path and _is_valid(machine):
            rest = {n: v for n, v in params.items() if n.removeprefix(prefix) not in along}
            key: Any = (key_of(rest), tuple(along))
            difficulty[number] = [PATH_PARAMS[name] * value for name, value in along.items()]
        else:
            key, is_path, difficulty[number] = number, False, []
        groups.setdefault(key, CandidateGroup([], is_path)).candidates.append((number, params))
    for group in groups.values():
        group.candidates.sort(key=lambda candidate: difficulty[candidate[0]])
    return list(groups.values())


def _is_valid(machine: Any) -> bool:
    try:
        machine._validate_params()
    except ValueError:  # An ordinary fit will report it.
        return False
    return True


def _fit(study: Study, group: CandidateGroup, params: Params, number: int) -> Outcome:
    """On the split of this ``number``, for an estimator that shares nothing."""
    model, split = study.model(params), study.splits[number]
    X, y = safe_split(model, study.X, study.y, split[0])
    fit_params = check_method_params(study.X, study.fit_params, split[0])
    with group.tasks[number].fitting(model, X, y, fit_params) if group.tasks else nullcontext():
        started = time.perf_counter()
        try:
            model.fit(*((X,) if y is None else (X, y)), **fit_params)
        except Exception:
            return scoring.failure(study, time.perf_counter() - started)
        outcome, started = scoring.success(time.perf_counter() - started), time.perf_counter()
        for name, part in scoring.parts_to_score(study, model, *split).items():
            outcome[name] = scoring.score_model(study, model, part)
        return outcome | {"score_time": time.perf_counter() - started}
