"""Many fits of the same rows, on one kernel matrix that is stored whole."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult, Training
from widemargin.gram.build import whole_matrix
from widemargin.gram.plain import StoredGram
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.memory import cache_bytes
from widemargin.solvers.certificate import relative_gap
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.stored import solve_stored
from widemargin.solvers.protocol import Gram

_ENTRIES_A_PROBLEM = 2**23  # What a problem's share of a matrix may be, for storing it to pay.


@dataclass(kw_only=True)
class StoredSubproblem(Subproblem):
    """``matrix`` is what ``gram`` holds. All but the ``active`` rows are held out."""

    matrix: Floats
    active: Indices

    def solve(self, problem: Problem) -> SubproblemResult:
        if not problem.is_hard:
            known = self.previous.solution if self.previous else None
            solution = solve_stored(problem, self.matrix, self.active, self.control.tol, known)
            self.previous = SubproblemResult(self.rows, problem, solution, -float(solution.rho[0]))
            if solution.stop is Stop.CONVERGED and _has_small_gap(problem, solution):
                return self.previous
        return super().solve(problem)


def _has_small_gap(problem: Problem, solution: DualSolution) -> bool:
    if problem.largest_gap is None:
        return True
    found = objectives(problem, solution.coef, solution.product, solution.rho)
    return relative_gap(*found) <= problem.largest_gap


def is_plain(machine: Any) -> bool:
    """Whether each problem is a single solve whose coefficients sum to zero, with no limit."""
    if not getattr(machine, "_is_single_solve", False):
        return False
    return (machine.max_iter, machine.max_time, machine.callback) == (-1, None, None)


def is_worth_storing(machine: Any, gram: Gram, n_problems: int) -> bool:
    """For this many problems on all of its rows."""
    size = len(gram) ** 2
    room = min(cache_bytes(machine.cache_size) // 8, _ENTRIES_A_PROBLEM * n_problems)
    return is_plain(machine) and not gram.prefers_products and size <= room


class SharingBackend(Backend):
    """Serves about ``n_fits`` fits that differ from ``training`` only in their targets."""

    def __init__(self, machine: Any, training: Training, n_fits: int) -> None:
        self.matrix: Floats | None = None
        if is_worth_storing(machine, training.gram, n_fits):
            self.matrix = whole_matrix(training.gram)
            training = replace(training, gram=StoredGram(self.matrix))
        self.training = training

    def prepare(
        self, estimator: Any, rows: Matrix, targets: Any, weights: Floats, control: Control
    ) -> Training:
        return replace(self.training, targets=targets)

    def train(
        self, estimator: Any, training: Training, control: Control, plan: FitPlan
    ) -> list[SubproblemResult]:
        if (whole := self.matrix) is None:
            return super().train(estimator, training, control, plan)

        def solve(subproblem: Subproblem, targets: Any, weights: Floats) -> SubproblemResult:
            rows, fields = subproblem.rows, vars(replace(subproblem, previous=None))
            matrix = whole if len(rows) == len(whole) else training.gram.block(rows, rows)
            stored = StoredSubproblem(**fields, matrix=matrix, active=np.arange(len(rows)))
            return estimator._solve(stored, targets, weights)

        return super().train(estimator, training, control, plan._replace(solve=solve))
