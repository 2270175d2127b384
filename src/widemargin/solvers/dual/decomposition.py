"""The dual solver: block decomposition, searched in float32 and confirmed in float64.

Each round picks the worst violators, solves their block, and updates the gradient with one product
over the variables that moved.
"""

import math
from dataclasses import replace

import numpy as np

from widemargin.runtime.arrays import Floats, Mask
from widemargin.solvers.certificate import relative_gap
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.block import hessian, newton
from widemargin.solvers.dual.gradient import EPS, Gradient, Survey
from widemargin.solvers.dual.hyperplane import features_to_start_from, started_at_hyperplane
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.projected_gradient import descend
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
_FEW_MOVED, _MOST_MOVED = 0.3, 0.6  # Shares of a block's newcomers.
_WIDEST_SPREAD = 64
_BLOCKS_TO_SPREAD = 8  # With fewer active rows than would fill these, there is little to choose.
_WAKE_AT = 0.03  # Rows set aside are looked at again once the violation has fallen to this share.
_PAIR_STEPS_A_VARIABLE = 50
_STRETCH = 1.5  # Overshooting shortens a zigzag, but would slow the last digits of a small problem.
_FINER = 0.2  # Of the violation: the next aim, while the duality gap is wide.
_PATIENCE = 8  # Rounds near the noise floor without a new best violation.
_NOTHING = np.empty(0, np.int64)


def solve(
    problem: Problem,
    gram: Gram,
    control: Control,
    number: int = 0,
    known: DualSolution | None = None,
    shrinking: bool = True,
) -> DualSolution:
    """Solve from ``problem.start``, reporting to ``control`` as its problem ``number``.

    ``known`` is an earlier solution on the same ``gram``. Its products are reused, so that only
    the coefficients that differ from ``problem.start`` cost anything. Once the fit is overdue the
    work is left where it stands, and the solution is not checked.
    """
    if control.is_overdue():
        return left_at_start(problem, gram, control, known)
    if problem.n_rows <= SMALL_ROWS:
        return _solve_whole(problem, gram, control, number)
    steps = 0
    if (features := features_to_start_from(problem, gram, control)) is not None:
        problem, known = started_at_hyperplane(problem, features, control), None
    elif gram.prefers_products:
        known = descend(problem, gram, control, number, known)
        if not known.is_checked:
            return known
        problem, steps = replace(problem, start=known.coef), known.n_iter
    return _decompose(problem, gram, control, number, known, shrinking, steps)


def search(
    problem: Problem, gram: Gram, known: DualSolution, tol: float, control: Control
) -> tuple[Floats, float]:
    """Each row's product and the level near a one-group problem's optimum. Nothing is confirmed.

    A product that ``max_time`` left no time for is NaN.
    """
    if gram.prefers_products:
        known = descend(problem, gram, control.quiet(tol), 0, known)
        problem = replace(problem, start=known.coef)
    solution = _decompose(problem, gram, control.quiet(tol), 0, known, needs_proof=False)
    return solution.product, float(solution.levels[0])


def _decompose(
    problem: Problem,
    gram: Gram,
    control: Control,
    number: int,
    known: DualSolution | None,
    shrinking: bool = True,
    steps: int = 0,
    needs_proof: bool = True,
) -> DualSolution:
    rounds = None
    with control.until_overdue():
        # A ``Gram`` whose rows are on other machines has a gradient that stays with them.
        gradient = getattr(gram, "gradient_type", Gradient)(problem, gram, known)
        gradient.needs_proof = needs_proof
        rounds = Decomposition(problem, gram, gradient, shrinking)
        return rounds.run(control, number, steps)
    solution = rounds and rounds.as_left()
    return solution or replace(left_at_start(problem, gram, control, known), n_iter=steps)


def _verdict(violation: float, noise: float, target: float, stop: Stop | None) -> Stop:
    if max(violation, noise) <= target or violation == noise == 0:
        return Stop.CONVERGED
    return stop or (Stop.PRECISION if violation < 1e4 * noise else Stop.STALLED)


class Decomposition:
    def __init__(self, problem: Problem, gram: Gram, gradient: Gradient, shrinking: bool) -> None:
        self._problem, self._gram, self._gradient = problem, gram, gradient
        self._shrinking = shrinking
        self._ill_conditioned = False
        self._size = self._block_size(0)
        self._kept = _NOTHING
        self._spread = 1
        self._steps = 0
        self._survey: Survey | None = None

    def run(self, control: Control, number: int, steps: int = 0) -> DualSolution:
        self._steps = steps
        problem, gradient, is_hard = self._problem, self._gradient, self._problem.is_hard
        stop = Stop.MAX_TIME if steps and control.is_overdue(0) else None
        best, idle, rounds, wake_below, stuck = math.inf, 0, 0, 0.0, False
        finer = math.inf  # What the duality gap asks of the violation, where tol is not enough.
        while True:
            survey = gradient.survey(self._size - len(self._kept), self._kept, self._spread)
            self._survey, violation, size = survey, survey.violation, gradient.total_size()
            target = control.tol * min(1.0, problem.unit_at(survey.levels))
            noise = _NOISE * EPS * size
            # Float32 search is of no use below its own rounding.
            aim = max(min(target, finer), noise if gradient.is_exact else _EPS32 * size)
            hopeless = stuck or idle > _PATIENCE or (is_hard and noise > target)
            if violation <= aim or stop or hopeless:
                was_exact = gradient.is_exact
                negligible = max(noise, 1e-7 * min(target, finer))
                if gradient.reconstruct_gradient() or gradient.confirm(survey, negligible):
                    best, idle, stuck = math.inf, 0, stuck and was_exact
                elif noise < violation <= target and not (stop or hopeless) and self._gap_is_wide():
                    finer = _FINER * violation
                elif was_exact or violation <= target:
                    break
                continue
            if violation < wake_below and gradient.reconstruct_gradient():
                wake_below = 0.0
                continue
            if (
                self._shrinking
                and rounds
                and rounds % 2 == 0
                and gradient.n_active > 2 * self._size
            ):
                gradient.shrink(survey)
                wake_below = wake_below or _WAKE_AT * violation

            stuck = not self._round(survey, aim, control.max_iter - self._steps)
            idle = idle + 1 if best <= violation < 1e4 * noise else 0
            best, rounds = min(best, violation), rounds + 1
            stop = control.report(number, self._steps, violation, target)
            control.offer(number, self._steps, gradient.snapshot)

        if violation <= target:
            control.report(number, self._steps, violation, target)
        coef, product, doubt = gradient.snapshot()
        return DualSolution(
            coef,
            product,
            np.where(doubt > negligible, doubt, 0.0),
            gradient.levels(survey),
            survey.least,
            violation,
            noise,
            self._steps,
            _verdict(violation, noise, target, stop),
        )

    def _gap_is_wide(self) -> bool:
        problem, gradient = self._problem, self._gradient
        if problem.largest_gap is None or self._survey is None:
            return False
        levels = gradient.levels(self._survey)
        found = objectives(problem, *gradient.snapshot()[:2], levels)
        return relative_gap(*found) > problem.largest_gap

    def as_left(self) -> DualSolution | None:
        """Where an abandoned ``run`` stood. None if it never had the whole gradient."""
        if self._survey is None:
            return None
        gradient = self._gradient
        return unchecked(*gradient.as_left(), gradient.levels(self._survey), self._steps)

    def _block_size(self, busy: int) -> int:
        """Room for the variables that are busy, and enough to repay a pass over the active rows."""
        wanted = max(2 * busy, 4 * math.sqrt(self._gradient.n_active))
        if self._ill_conditioned and self._problem.ridge.any():
            wanted = min(wanted, _LARGEST_RIDGED_BLOCK)
        return int(min(_LARGEST_BLOCK, max(_SMALLEST_BLOCK, 64 * math.ceil(wanted / 64))))

    def _next_spread(self, moved: Mask) -> int:
        """The worst violators can be so alike that moving a few mends them all. Then pick wider."""
        if self._gradient.n_active < _BLOCKS_TO_SPREAD * len(moved):
            return 1
        share = moved[: max(1, len(moved) - len(self._kept))].mean()
        if share < _FEW_MOVED:
            return min(_WIDEST_SPREAD, 4 * self._spread)
        return max(1, self._spread // 4) if share > _MOST_MOVED else self._spread

    def _round(self, survey: Survey, aim: float, max_steps: int) -> bool:
        """Solve one block and apply its moves. Return whether there is any point in another."""
        gradient, working = self._gradient, survey.working
        values = gradient.gather(working)
        _, coef, lower, upper, _ = values
        before = coef.copy()
        K = hessian(self._problem, self._gram, working, self._ill_conditioned)
        tol = max(_BLOCK_GAIN * survey.violation, _LAST_BLOCK_GAIN * aim)
        budget = _PAIR_STEPS_A_VARIABLE * len(working)
        steps, left = smo(K, *values, survey.levels, tol, min(budget, max_steps), _STRETCH)
        crawled = steps == budget and left > 0.5 * survey.violation
        if self._ill_conditioned and steps == budget:
            steps += newton(K, values, tol, max_steps - steps)

        moved = coef != before
        count = int(np.count_nonzero(moved))
        change = gradient.move(working[moved], coef[moved])
        self._steps += steps
        self._spread = self._next_spread(moved)
        was_ill_conditioned = self._ill_conditioned
        if crawled or not count or _EPS32 * change > 0.05 * survey.violation:
            self._ill_conditioned = True
        free = working[(lower < coef) & (coef < upper) & gradient.is_active(working)]
        self._size = self._block_size(max(count, len(free)))
        self._kept = free[: int(_KEPT * self._size)]
        return count > 0 or not was_ill_conditioned or max_steps == 0


def _solve_whole(problem: Problem, gram: Gram, control: Control, number: int) -> DualSolution:
    size, n, K = len(problem.linear), problem.n_rows, None
    with control.until_overdue():
        K = hessian(problem, gram, np.arange(size), exact=True)
    if K is None:
        return left_at_start(problem, gram, control, None)
    coef, steps, best, idle = problem.start.copy(), 0, math.inf, 0
    box = (problem.lower, problem.upper, problem.group)
    stop: Stop | None = None
    while True:
        gradient, least, greatest, term_size = selection.measure(
            K, coef, problem.linear, *box, problem.n_groups
        )
        levels, violation = selection.midpoints(least, greatest)
        target = control.tol * min(1.0, problem.unit_at(levels))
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
        taken, _ = smo(K, gradient, coef, *box, levels, tol, allowed, 1.0)
        steps += taken
        if taken == budget:
            with control.until_overdue():
                steps += newton(K, (gradient, coef, *box), tol, control.max_iter - steps)

    product: Floats = (gradient - problem.linear - problem.ridge * coef)[:n]
    doubt = np.zeros(n)
    state = selection.State(product, doubt, coef, problem.linear, problem.ridge, *box)
    levels = selection.free_levels(state, levels)
    verdict = _verdict(violation, noise, target, stop)
    return DualSolution(coef, product, doubt, levels, least, violation, noise, steps, verdict)
