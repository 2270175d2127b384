"""A path of small problems, taken one set of classes at a time rather than one C at a time.

The set's kernel matrix is computed once, serves every fold and every C, and is dropped.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.estimators.fitting.stored import StoredSubproblem
from widemargin.estimators.fitting.training import SubproblemResult
from widemargin.gram.plain import StoredGram
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.threads import check_abandoned, run_parallel, thread_count
from widemargin.solvers.control import Control, Stop
from widemargin.tuning.paths import KernelPath, Step, ignores_its_bounds, is_looser, with_params
from widemargin.tuning.study import Params

_MOST_ROWS = 4096  # Beyond this, computing a row again is about as fast as reading it.
_ENTRIES_A_PROBLEM = 2**20  # What a problem's share of a matrix may be, for it to pay.
_COEFFICIENTS_AT_ONCE = 2**25


class _Data(NamedTuple):
    """A fold's binary problem, at any C."""

    rows: Indices
    targets: Any
    weights: Floats


class _Solved(NamedTuple):
    """What prediction needs of a ``SubproblemResult``."""

    rows: Indices
    coef: Floats
    intercept: float
    converged: bool

    @classmethod
    def of(cls, fit: SubproblemResult) -> "_Solved":
        coef = fit.coef
        used = coef.nonzero()[0]
        return cls(fit.rows[used], coef[used], fit.intercept, fit.solution.stop is Stop.CONVERGED)


class Sweep:
    """The problems of folds that share a ``PreparedMachine``, grouped by the matrix they need."""

    def __init__(self, paths: Sequence[KernelPath], check_time: Callable[[], None]) -> None:
        self._prepared, self._listener = paths[0].prepared, paths[0].listener
        self._check_time = check_time
        self._machines, self._problems = zip(*map(_problems_of, paths), strict=True)
        self._groups: dict[bytes, tuple[Indices, list[tuple[int, int]]]] = {}
        self._size = 0
        for fold, problems in enumerate(self._problems):
            for number, data in enumerate(problems):
                if isinstance(data, _Data):
                    key, members = self._prepared.shared.members(data.rows)
                    self._groups.setdefault(key, (members, []))[1].append((fold, number))
                    self._size += len(data.rows)

    def steps_at_once(self, count: int, n_sweeps: int) -> int:
        """How many of ``count`` steps to take at once. Zero if storing matrices would not pay."""
        if self._prepared.training.gram.prefers_products:
            return 0
        count = min(count, max(1, _COEFFICIENTS_AT_ONCE // (n_sweeps * self._size)))
        at_once = min(thread_count(), len(self._groups))
        room = min(_MOST_ROWS**2, cache_bytes(self._prepared.machine.cache_size) // (8 * at_once))
        for members, problems in self._groups.values():
            if len(members) ** 2 > min(room, _ENTRIES_A_PROBLEM * count * len(problems)):
                return 0
        return count

    def run(self, settings: Sequence[Params]) -> list[list[Step]]:
        """For each fold, a step for each setting."""
        machines = [[with_params(m, params) for params in settings] for m in self._machines]
        solved: dict[tuple[int, int], list[_Solved]] = {}
        groups = list(self._groups.values())

        def solve_group(index: int) -> None:
            members, places = groups[index]
            self._check_time()
            matrix = np.ascontiguousarray(self._prepared.training.gram.block(members, members))

            def follow(index: int) -> None:
                fold, number = places[index]
                data = self._problems[fold][number]
                solved[fold, number] = self._follow(machines[fold], data, members, matrix)

            run_parallel(follow, len(places))

        run_parallel(solve_group, len(groups))
        steps = []
        for fold, problems in enumerate(self._problems):
            paths = [
                solved.get((fold, number)) or [_Solved.of(trivial)] * len(settings)
                for number, trivial in enumerate(problems)
            ]
            pairs = zip(machines[fold], zip(*paths, strict=True), strict=True)
            steps.append([Step(m, fits, all(f.converged for f in fits)) for m, fits in pairs])
        return steps

    def _follow(
        self, machines: list[Any], data: _Data, members: Indices, matrix: Floats
    ) -> list[_Solved]:
        active = members.searchsorted(data.rows)
        targets, weights = np.full(len(members), data.targets[0]), np.zeros(len(members))
        targets[active], weights[active] = data.targets, data.weights
        control = Control(machines[0].tol, listener=self._listener)
        subproblem = StoredSubproblem(
            members, StoredGram(matrix), control, same_gram=True, matrix=matrix, active=active
        )
        path: list[_Solved] = []
        for place, machine in enumerate(machines):
            check_abandoned()
            self._check_time()
            last = subproblem.previous
            if last and is_looser(machine, machines[place - 1]) and ignores_its_bounds(last):
                path.append(path[-1])
            else:
                subproblem.previous = machine._solve(subproblem, targets, weights)
                path.append(_Solved.of(subproblem.previous))
        return path


def _problems_of(path: KernelPath) -> tuple[Any, list[Any]]:
    """The fold's machine and problems. One that has nothing to solve comes as its result."""
    machine = copy.copy(path.prepared.machine)
    return machine, path.train_subproblems(machine, lambda each, *data: _Data(each.rows, *data))
