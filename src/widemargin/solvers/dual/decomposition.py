"""The dual solver: a decomposition method that works in float32 and confirms in float64."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.team import working_as_team
from widemargin.solvers.certificate import SMALL_ROWS, relative_gap
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.active_set import newton
from widemargin.solvers.dual.compiled_gradient import CompiledGradient
from widemargin.solvers.dual.gradient import EPS
from widemargin.solvers.dual.heuristics import HEURISTICS
from widemargin.solvers.dual.hyperplane import features_to_start_from, started_at_hyperplane
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.dual.options import DEFAULTS, SolverOptions
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.projected_gradient import projected_gradient
from widemargin.solvers.dual.rounds import (
    NOISE,
    PAIR_STEPS_A_VARIABLE,
    PATIENCE,
    Observer,
    Settings,
    run_rounds,
)
from widemargin.solvers.dual.smo import LANES, smo
from widemargin.solvers.dual.unchecked import left_at_start, unchecked
from widemargin.solvers.dual.whole import started_by_smo
from widemargin.solvers.protocol import Gram

_SMALL_BLOCK = 256  # Variables in a working set. A problem of any size may have this many.
_COSTLY = 100  # Multiply-adds for a kernel value, beside which SMO counts for little.
_EPS32 = float(np.finfo(np.float32).eps)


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
    elif known is None:
        problem, steps = started_by_smo(problem, gram, control)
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
    """Gives the rounds a gradient, follows them, and makes a solution of where they end."""

    def __init__(
        self, problem: Problem, gram: Gram, control: Control, options: SolverOptions
    ) -> None:
        self._problem, self._gram, self._control, self._options = problem, gram, control, options
        self._steps, self._middle = np.zeros(1, np.int64), np.full(problem.n_groups, np.nan)
        self._stop: Stop | None = None

    def solve(self, known: DualSolution | None, steps: int) -> DualSolution:
        problem, gram, control = self._problem, self._gram, self._control
        self._steps[0] = steps
        self._stop = Stop.MAX_TIME if steps and control.is_overdue(0) else None
        if steps and steps >= control.max_iter:
            self._stop = Stop.MAX_ITER
        with control.until_overdue():
            return self._solve(known)
        # Only a fit that max_time cut short gets here.
        if np.isnan(self._middle[0]):  # There was no time for the first gradient.
            return replace(left_at_start(problem, gram, control, known), n_iter=steps)
        return unchecked(*self._gradient.as_left(), self._rho(), int(self._steps[0]))

    def _solve(self, known: DualSolution | None) -> DualSolution:
        problem, gram, is_ill_conditioned = self._problem, self._gram, False
        # A working set can be four variables a group larger than was asked, and a block is padded.
        block = min(len(problem.p), HEURISTICS.largest_block + 4 * problem.n_groups) + LANES + 16
        with gram.compiled(np.arange(problem.n_rows), block) as compiled:
            if compiled is not None:
                with working_as_team() as team:
                    gradient = CompiledGradient.of(problem, gram.diag(), compiled, team, known)
                    if solution := self._run(gradient, compiled.typical_error, False):
                        return solution
                    # It needs float64 blocks, so Python's rounds go on from where these stopped.
                    known = unchecked(*gradient.snapshot(), self._middle, 0)
                problem, is_ill_conditioned = replace(problem, start=known.coef), True
        plain = self._options.make_gradient(problem, gram, known)
        return cast(DualSolution, self._run(plain, _EPS32, is_ill_conditioned))

    def _run(
        self, gradient: Any, typical_error: float, is_ill_conditioned: bool
    ) -> DualSolution | None:
        """None if the rounds must go on with float64 blocks."""
        self._gradient = gradient
        problem, control, options = self._problem, self._control, self._options
        is_compiled = isinstance(gradient, CompiledGradient)
        settings = Settings(
            tol=control.tol,
            unit=problem.unit,
            unit_from_rho=problem.unit_weights,
            is_hard=problem.is_hard,
            has_ridge=problem.has_ridge,
            checks_gap=problem.largest_gap is not None,
            max_iter=control.max_iter,
            shrinking=options.shrinking,
            confirms=options.confirms,
            reports=not is_compiled or control.is_watched or options.after_round is not None,
            typical_error=typical_error,
            is_compiled=is_compiled,
        )
        observer = Observer(self._steps, self._middle, self._report, self._gap_is_wide)
        heuristics = HEURISTICS
        if is_compiled:  # Its rounds cost so little that small problems do best with small blocks.
            largest = min(heuristics.largest_block, max(_SMALL_BLOCK, len(problem.p) // 4))
            grown = largest if gradient.gram.work > _COSTLY else heuristics.most_to_grow
            heuristics = heuristics._replace(largest_block=largest, most_to_grow=grown)
        has_ended, b_up, violation, target, noise, negligible = run_rounds(
            gradient, settings, heuristics, observer, self._stop is not None, is_ill_conditioned
        )
        if not has_ended:
            return None
        steps = int(self._steps[0])
        if violation <= target:
            control.report(options.number, steps, violation, target)
        coef, product, error_bound = gradient.snapshot()
        if violation <= target and np.isnan(product).any():  # No comparison would have seen it.
            raise FloatingPointError(
                "The solver's gradient is NaN. Scale the features, or lower C."
            )
        error_bound = np.where(error_bound > negligible, error_bound, 0.0)
        end = violation, noise, steps, _stop_reason(violation, noise, target, self._stop)
        return DualSolution(coef, product, error_bound, self._rho(), b_up, *end)

    def _rho(self) -> Floats:
        return self._gradient.rho(self._middle)

    def _report(self, violation: float, target: float) -> bool:
        options, steps = self._options, int(self._steps[0])
        self._stop = self._control.report(options.number, steps, violation, target)
        if options.after_round:
            options.after_round(steps, self._gradient.snapshot)
        return self._stop is not None

    def _gap_is_wide(self) -> bool:
        coef, product, _ = self._gradient.snapshot()
        found = objectives(self._problem, coef, product, self._rho())
        return relative_gap(*found) > cast(float, self._problem.largest_gap)


def _solve_small(problem: Problem, gram: Gram, control: Control, number: int) -> DualSolution:
    """All variables as one float64 block, solved until only rounding is left."""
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
        noise = NOISE * EPS * term_size
        best, idle = min(best, violation), 0 if violation < best else idle + 1
        if steps or not control.max_iter:
            stop = stop or control.report(number, steps, violation, target)
        unsolvable = noise > target and problem.is_hard
        if violation <= 16 * noise or stop or idle > PATIENCE or unsolvable:
            break
        # The noise floor rises as the coefficients grow, so the first pass does not aim for it.
        tol = max(4 * noise, 0.0 if steps else 1e-13 * violation)
        budget = PAIR_STEPS_A_VARIABLE * size
        allowed = min(budget, control.max_iter - steps)
        taken, _ = smo(K, variables, middle, tol, allowed, 1.0)
        steps += taken
        if taken == budget:
            with control.until_overdue():
                steps += newton(K, variables, tol, control.max_iter - steps)

    product: Floats = (gradient - problem.p - problem.ridge * coef)[:n]
    stop = _stop_reason(violation, noise, target, stop)
    return DualSolution(coef, product, np.zeros(n), rho, b_up, violation, noise, steps, stop)
