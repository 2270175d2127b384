"""The dual solver: a decomposition method that works in float32 and confirms in float64.

Each round selects a working set, solves its block by SMO, and updates the gradient with one
product over the variables that moved.
"""

import math
from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats, Mask
from widemargin.solvers.certificate import relative_gap
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.active_set import newton
from widemargin.solvers.dual.gradient import EPS, Selection
from widemargin.solvers.dual.hyperplane import features_to_start_from, started_at_hyperplane
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.dual.options import DEFAULTS, SolverOptions
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.projected_gradient import projected_gradient
from widemargin.solvers.dual.smo import smo
from widemargin.solvers.dual.unchecked import left_at_start, unchecked
from widemargin.solvers.protocol import Gram

SMALL_ROWS = 200  # Up to here a problem is one block, solved to float64 accuracy whatever tol.

_EPS32 = float(np.finfo(np.float32).eps)
_NOISE = 4  # The violation that rounding alone explains, in units of eps times the terms' size.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 128, 2048
_LARGEST_RIDGED_BLOCK = 768  # A ridge frees most variables, and Newton steps cost their cube.
_KEPT = 0.7  # The share of a block that may go to free variables from the last one.
_BLOCK_GAIN = 0.05  # A block is solved to this share of the violation,
_LAST_BLOCK_GAIN = 0.7  # but to no less than this share of the aim.
_FEW_MOVED, _MOST_MOVED = 0.3, 0.6  # Shares of a working set's new variables.
_WIDEST_STRIDE = 64
_BLOCKS_TO_SAMPLE = 8  # With fewer active rows than would fill these, a sample is no use.
_RECONSTRUCT_AT = 0.03  # The gradient is reconstructed once the violation has fallen to this share.
_PAIR_STEPS_A_VARIABLE = 50
_OVER_RELAXATION = 1.5  # It shortens a zigzag, but would slow a small problem's last digits.
_FINER = 0.2  # Of the violation: the next aim, while the duality gap is wide.
_PATIENCE = 8  # Rounds near the noise floor without a new best violation.


def solve(
    problem: Problem,
    gram: Gram,
    control: Control,
    known: DualSolution | None = None,
    options: SolverOptions = DEFAULTS,
) -> DualSolution:
    """Solve from ``problem.start``.

    ``known`` is an earlier solution on the same ``gram``. Its products are reused, so that only
    the coefficients that differ from ``problem.start`` cost anything. Once the fit is overdue the
    work is left where it stands, and the solution is not checked.
    """
    if control.is_overdue():
        return left_at_start(problem, gram, control, known)
    if problem.n_rows <= SMALL_ROWS:
        return _solve_small(problem, gram, control, options.number)
    steps = 0
    if (features := features_to_start_from(problem, gram, control)) is not None:
        problem, known = started_at_hyperplane(problem, features, control), None
    elif gram.prefers_products:
        known = projected_gradient(problem, gram, control, known, options)
        if not known.is_checked:
            return known
        problem, steps = replace(problem, start=known.coef), known.n_iter
    return _Decomposition(problem, gram, control, options).solve(known, steps)


def solve_approx(
    problem: Problem, gram: Gram, control: Control, known: DualSolution, options: SolverOptions
) -> DualSolution:
    """Get near the optimum, and confirm nothing. A product that ``max_time`` cut short is NaN."""
    options = SolverOptions(make_gradient=options.make_gradient, confirms=False)
    if gram.prefers_products:
        known = projected_gradient(problem, gram, control, known, options)
        problem = replace(problem, start=known.coef)
    return _Decomposition(problem, gram, control, options).solve(known, 0)


def _stop_reason(violation: float, noise: float, target: float, stop: Stop | None) -> Stop:
    if max(violation, noise) <= target or violation == noise == 0:
        return Stop.CONVERGED
    return stop or (Stop.PRECISION if violation < 1e4 * noise else Stop.STALLED)


class _Decomposition:
    def __init__(
        self, problem: Problem, gram: Gram, control: Control, options: SolverOptions
    ) -> None:
        self._problem, self._gram, self._control, self._options = problem, gram, control, options
        self._ill_conditioned = False
        self._kept = np.empty(0, np.int64)
        self._stride = 1
        self._selected: Selection | None = None

    def solve(self, known: DualSolution | None, steps: int) -> DualSolution:
        problem, gram, self._steps = self._problem, self._gram, steps
        with self._control.until_overdue():
            self._gradient = self._options.make_gradient(problem, gram, known)
            self._size = self._block_size(0)
            return self._run()
        if self._selected is None:  # There was no time for the first gradient.
            return replace(left_at_start(problem, gram, self._control, known), n_iter=steps)
        return unchecked(*self._gradient.as_left(), self._gradient.rho(self._selected), self._steps)

    def _run(self) -> DualSolution:
        problem, gradient, control = self._problem, self._gradient, self._control
        number, shrinking, _, after_round, confirms = self._options
        stop = Stop.MAX_TIME if self._steps and control.is_overdue(0) else None
        best, idle, rounds, reconstruct_below, stuck = math.inf, 0, 0, 0.0, False
        finer = math.inf  # What the duality gap asks of the violation, where tol is not enough.
        while True:
            n_new = self._size - len(self._kept)
            selected = gradient.select_working_set(n_new, self._kept, self._stride)
            self._selected, violation, size = selected, selected.violation, gradient.total_size()
            target = problem.target(control.tol, selected.middle)
            noise = _NOISE * EPS * size
            # Float32 is of no use below its own rounding.
            aim = max(min(target, finer), noise if gradient.is_exact else _EPS32 * size)
            must_end = stop or stuck or idle > _PATIENCE or (problem.is_hard and noise > target)
            if violation <= aim or must_end:
                was_exact = gradient.is_exact
                negligible = max(noise, 1e-7 * min(target, finer))
                # The stopping test counts only on all rows, and in float64.
                has_changed = gradient.reconstruct_gradient()
                gradient.is_exact |= not has_changed
                if has_changed or (confirms and gradient.confirm(selected, negligible)):
                    best, idle, stuck = math.inf, 0, stuck and was_exact
                elif noise < violation <= target and not must_end and self._gap_is_wide(selected):
                    finer = _FINER * violation
                elif was_exact or violation <= target:
                    break
                continue
            if violation < reconstruct_below and gradient.reconstruct_gradient():
                reconstruct_below = 0.0
                continue
            if shrinking and rounds and rounds % 2 == 0 and gradient.n_active > 2 * self._size:
                gradient.shrink(selected)
                reconstruct_below = reconstruct_below or _RECONSTRUCT_AT * violation

            stuck = not self._round(selected, aim, control.max_iter - self._steps)
            idle = idle + 1 if best <= violation < 1e4 * noise else 0
            best, rounds = min(best, violation), rounds + 1
            stop = control.report(number, self._steps, violation, target)
            after_round(self._steps, gradient.snapshot)

        if violation <= target:
            control.report(number, self._steps, violation, target)
        coef, product, error_bound = gradient.snapshot()
        error_bound = np.where(error_bound > negligible, error_bound, 0.0)
        end = violation, noise, self._steps, _stop_reason(violation, noise, target, stop)
        return DualSolution(coef, product, error_bound, gradient.rho(selected), selected.b_up, *end)

    def _gap_is_wide(self, selected: Selection) -> bool:
        problem, gradient = self._problem, self._gradient
        if problem.largest_gap is None:
            return False
        found = objectives(problem, *gradient.snapshot()[:2], gradient.rho(selected))
        return relative_gap(*found) > problem.largest_gap

    def _block_size(self, n_moving: int) -> int:
        """Room for the variables that move, and enough to repay a pass over the active rows."""
        wanted = max(2 * n_moving, 4 * math.sqrt(self._gradient.n_active))
        if self._ill_conditioned and self._problem.ridge.any():
            wanted = min(wanted, _LARGEST_RIDGED_BLOCK)
        return int(min(_LARGEST_BLOCK, max(_SMALLEST_BLOCK, 64 * math.ceil(wanted / 64))))

    def _next_stride(self, moved: Mask) -> int:
        """The worst violators can be so alike that moving a few corrects all. Then sample rows."""
        if self._gradient.n_active < _BLOCKS_TO_SAMPLE * len(moved):
            return 1
        share = moved[: max(1, len(moved) - len(self._kept))].mean()
        if share < _FEW_MOVED:
            return min(_WIDEST_STRIDE, 4 * self._stride)
        return max(1, self._stride // 4) if share > _MOST_MOVED else self._stride

    def _round(self, selected: Selection, aim: float, max_steps: int) -> bool:
        """Solve one block and apply its moves. Return whether there is any point in another."""
        gradient, working_set = self._gradient, selected.working_set
        variables = gradient.gather(working_set)
        _, coef, lower, upper, _ = variables
        before = coef.copy()
        K = self._problem.hessian(self._gram, working_set, self._ill_conditioned)
        tol = max(_BLOCK_GAIN * selected.violation, _LAST_BLOCK_GAIN * aim)
        budget = _PAIR_STEPS_A_VARIABLE * len(working_set)
        allowed = min(budget, max_steps)
        steps, left = smo(K, variables, selected.middle, tol, allowed, _OVER_RELAXATION)
        is_slow = steps == budget and left > 0.5 * selected.violation
        if self._ill_conditioned and steps == budget:
            steps += newton(K, variables, tol, max_steps - steps)

        moved = coef != before
        count = int(np.count_nonzero(moved))
        change = gradient.move(working_set[moved], coef[moved])
        self._steps += steps
        self._stride = self._next_stride(moved)
        was_ill_conditioned = self._ill_conditioned
        if is_slow or not count or _EPS32 * change > 0.05 * selected.violation:
            self._ill_conditioned = True
        free = working_set[(lower < coef) & (coef < upper) & gradient.is_active(working_set)]
        self._size = self._block_size(max(count, len(free)))
        self._kept = free[: int(_KEPT * self._size)]
        return count > 0 or not was_ill_conditioned or max_steps == 0


def _solve_small(problem: Problem, gram: Gram, control: Control, number: int) -> DualSolution:
    size, n, K = len(problem.p), problem.n_rows, None
    with control.until_overdue():
        K = problem.hessian(gram, np.arange(size), exact=True)
    if K is None:
        return left_at_start(problem, gram, control, None)
    coef, steps, best, idle = problem.start.copy(), 0, math.inf, 0
    stop: Stop | None = None
    while True:
        gradient, term_size = selection.whole_gradient(K, coef, problem.p)
        variables = gradient, coef, problem.lower, problem.upper, problem.group
        b_up, middle, violation, rho = selection.check_optimality(variables, problem.n_groups)
        target = problem.target(control.tol, middle)
        noise = _NOISE * EPS * term_size
        best, idle = min(best, violation), 0 if violation < best else idle + 1
        if steps or not control.max_iter:
            stop = stop or control.report(number, steps, violation, target)
        unsolvable = noise > target and problem.is_hard
        if violation <= 16 * noise or stop or idle > _PATIENCE or unsolvable:
            break
        # The noise floor rises as the coefficients grow, so the first pass does not aim for it.
        tol = max(4 * noise, 0.0 if steps else 1e-13 * violation)
        budget = _PAIR_STEPS_A_VARIABLE * size
        allowed = min(budget, control.max_iter - steps)
        taken, _ = smo(K, variables, middle, tol, allowed, 1.0)
        steps += taken
        if taken == budget:
            with control.until_overdue():
                steps += newton(K, variables, tol, control.max_iter - steps)

    product: Floats = (gradient - problem.p - problem.ridge * coef)[:n]
    stop = _stop_reason(violation, noise, target, stop)
    return DualSolution(coef, product, np.zeros(n), rho, b_up, violation, noise, steps, stop)
