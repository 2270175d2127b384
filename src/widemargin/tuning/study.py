"""What a search asks, and its division into units of work. All of it can be pickled."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone

from widemargin.runtime.arrays import Indices
from widemargin.runtime.compat import num_samples
from widemargin.tuning.callbacks import CallbackTask
from widemargin.tuning.preprocessing import is_ours, locate, weight_name

Params = dict[str, Any]
# The scores and times of one candidate on one split, in the form that ``GridSearchCV`` collects.
Outcome = dict[str, Any]

# The parameters that leave the kernel matrix as it is, each with the direction of harder problems.
_ALONG = {"epsilon": -1, "nu": -1, "C": 1}


@dataclass
class Study:
    """The data and the rules, which are the same for every unit.

    Attributes:
        config: scikit-learn's settings, which other threads would not see.
        folds: Preprocessed folds that this process keeps for its next unit.
    """

    estimator: Any
    X: Any
    y: Any
    splits: list[tuple[Indices, Indices]]
    scorer: Any
    fit_params: Params
    score_params: Params
    return_train_score: bool
    error_score: float | str
    config: dict[str, Any] = field(default_factory=get_config)
    folds: dict[Any, Any] = field(default_factory=dict, init=False)

    def model(self, params: Params) -> Any:
        return clone(self.estimator).set_params(**clone(params, safe=False))

    @cached_property
    def trained_rows(self) -> Indices:
        """Those that any split trains on."""
        used = np.zeros(num_samples(self.X), bool)
        for train, _ in self.splits:
            used[train] = True
        return np.flatnonzero(used)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "folds": {}}


class OutOfTime(BaseException):
    """Unwinds a unit whose deadline has passed. It is no failure of the candidate's."""


@dataclass
class CandidateGroup:
    """Candidates that have one kernel matrix, to be scored on every split.

    Attributes:
        candidates: Each one's number and parameters, from the easiest problem to the hardest.
        is_path: Whether the machine is ours. If not, there is one candidate, and a plain fit.
        deadline: By ``time.time()``, which other machines can read too.
        is_first: Whether its first candidate outlasts the deadline, so that there is a result.
        memory_share: Its part of the machine's ``cache_size``.
        tasks: For each split, if callbacks watch the search.
    """

    candidates: list[tuple[int, Params]]
    is_path: bool
    deadline: float = math.inf
    is_first: bool = False
    memory_share: float = 1.0
    tasks: list[CallbackTask] | None = None

    def check_time(self) -> None:
        if time.time() >= self.deadline:
            raise OutOfTime


def plan_units(
    study: Study, candidates: Iterable[tuple[int, Params]], may_share: bool = True
) -> list[CandidateGroup]:
    units: dict[Any, CandidateGroup] = {}
    difficulty = {}
    for number, params in candidates:
        model = study.model(params)
        prefix, machine = locate(model)
        is_path = may_share and is_ours(machine) and set(study.fit_params) <= {weight_name(model)}
        along = path_params(params, prefix)
        if is_path and _is_valid(machine):
            rest = {n: v for n, v in params.items() if n.removeprefix(prefix) not in along}
            key: Any = (identity(rest), tuple(along))
            difficulty[number] = [_ALONG[name] * value for name, value in along.items()]
        else:
            key, is_path, difficulty[number] = number, False, []
        units.setdefault(key, CandidateGroup([], is_path)).candidates.append((number, params))
    for unit in units.values():
        unit.candidates.sort(key=lambda candidate: difficulty[candidate[0]])
    return list(units.values())


def _is_valid(machine: Any) -> bool:
    try:
        machine._validate_params()
    except ValueError:  # An ordinary fit will report it.
        return False
    return True


def path_params(params: Params, prefix: str) -> Params:
    """Those that vary along a path, under the machine's own names."""
    return {name: params[prefix + name] for name in _ALONG if prefix + name in params}


def identity(params: Params) -> tuple[Any, ...]:
    """A key that is equal for equal settings. A grid repeats its objects, and never copies them."""
    return tuple(
        (name, type(value), value if isinstance(value, Real | str) else id(value))
        for name, value in sorted(params.items())
    )
