"""The loop over rounds, which serves every problem and every ``Gram``.

Each round selects a working set, solves its block by SMO, and updates the gradient with one
product over the variables that moved. On a ``CompiledGradient`` the loop runs compiled. On a
``Gradient``, which serves users' kernels and clusters, the same source runs as Python.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.indexing import compress, padded
from widemargin.runtime.jit import jit, jit_generic
from widemargin.runtime.tasks import call_python
from widemargin.solvers.dual.compiled_gradient import (
    confirm,
    count_active,
    gather,
    is_active,
    make_exact,
    move,
    reconstruct_gradient,
    select_working_set,
    shrink,
    solve_block,
    total_size,
)
from widemargin.solvers.dual.gradient import EPS
from widemargin.solvers.dual.heuristics import Heuristics
from widemargin.solvers.dual.problem import target_for
from widemargin.solvers.dual.selection import Variables

NOISE = 4  # The violation that rounding alone explains, in units of eps times the terms' size.
PAIR_STEPS_A_VARIABLE = 50
PATIENCE = 8  # Rounds near the noise floor without a new best violation.

_FINER = 0.2  # Of the violation: the next aim, while the duality gap is wide.
# After a confirmation the approximate rounds aim for the first share of the violation that it
# found. They give way to exact ones if the next confirmation finds more than the second share.
_REFINED, _TOO_ROUGH = 0.02, 0.3


class Settings(NamedTuple):
    """What the rounds need of the problem, of its limits and of its gradient.

    Attributes
    ----------
    typical_error
        The typical relative error of an approximate product's terms.
    is_compiled
        Such a gradient can be refined without exact rounds, but has no float64 blocks.
    reports
        Whether to call ``report`` after every round, and not only at ``max_iter``.
    """

    tol: float
    unit: float
    unit_from_rho: Floats
    is_hard: bool
    has_ridge: bool
    checks_gap: bool
    max_iter: int
    shrinking: bool
    confirms: bool
    reports: bool
    typical_error: float
    is_compiled: bool


class Observer(NamedTuple):
    """How Python follows the rounds. It can read the arrays even after an exception.

    Attributes
    ----------
    steps, middle
        The steps so far, in an array of one, and each group's latest estimate of ``rho``.
    report
        Takes the violation and its target. True ends the rounds.
    """

    steps: Indices
    middle: Floats
    report: Callable[[float, float], object]
    gap_is_wide: Callable[[], object]


@jit_generic
def run_rounds(
    gradient: Any,
    settings: Settings,
    heuristics: Heuristics,
    observer: Observer,
    is_stopped: bool,
    is_ill_conditioned: bool,
) -> tuple[bool, Floats, float, float, float, float]:
    """Run until the violation is at its target in float64, or can get no nearer.

    Return True, ``b_up``, the violation, its target, its noise, and what error is negligible.
    The first is False if a compiled gradient turns out to need float64 blocks.
    """
    reconstruct_gradient(gradient)
    stride: Any = np.int64(1)  # For a literal, Numba would compile the callees a second time.
    is_ridged = is_ill_conditioned and settings.has_ridge
    kept, rounds, idle = np.empty(0, np.int64), 0, 0
    size = _block_size(heuristics, count_active(gradient), len(kept), is_ridged)
    # The least violation so far, the one that the duality gap asks for, and the last confirmed one.
    best = finer = found = math.inf
    reconstruct_below, confirmed_at = 0.0, -1
    is_exact = is_stuck = was_confirmed = False
    while True:
        selected = select_working_set(gradient, size - len(kept), kept, stride)
        b_up, _, middle, violation, working_set = selected
        for g in range(len(middle)):
            observer.middle[g] = middle[g]
        target = target_for(settings.tol, settings.unit, settings.unit_from_rho, middle)
        term_size = total_size(gradient)
        noise = NOISE * EPS * term_size
        negligible = max(noise, 1e-7 * min(target, finer))
        if was_confirmed and rounds > confirmed_at and not is_exact:
            if violation > max(target, _TOO_ROUGH * found):
                is_exact = make_exact(gradient)
            found, confirmed_at = violation, rounds
        was_confirmed = False
        # Approximate products are of no use below their own rounding.
        floor = settings.typical_error * term_size if found == math.inf else _REFINED * found
        aim = max(min(target, finer), noise if is_exact else max(noise, floor))
        must_end = (
            is_stopped or is_stuck or idle > PATIENCE or (settings.is_hard and noise > target)
        )

        if violation <= aim or must_end:
            # The stopping test counts only on all rows, and in float64.
            was_exact, has_changed = is_exact, reconstruct_gradient(gradient)
            if not has_changed:
                if must_end or not settings.is_compiled:
                    is_exact = make_exact(gradient)
                was_confirmed = settings.confirms and confirm(gradient, selected, negligible)
            if has_changed or was_confirmed:
                best, idle, is_stuck = math.inf, 0, is_stuck and was_exact
                continue
            may_go_on = settings.checks_gap and noise < violation <= target and not must_end
            if may_go_on and call_python(observer.gap_is_wide, ()):
                finer, found = _FINER * violation, min(found, violation)
            elif was_exact or violation <= target:
                return True, b_up, violation, target, noise, negligible
            else:
                is_exact = make_exact(gradient)
            continue
        if is_ill_conditioned and settings.is_compiled:
            return False, b_up, violation, target, noise, negligible
        has_fallen = heuristics.reconstruct_above * aim < violation < reconstruct_below
        if has_fallen and reconstruct_gradient(gradient):
            reconstruct_below = 0.0
            continue
        if settings.shrinking and rounds > 0 and count_active(gradient) > 2 * size:
            shrink(gradient, selected, heuristics.shrink_reach, heuristics.shrink_to)
            reconstruct_below = reconstruct_below or heuristics.reconstruct_at * violation

        variables = gather(gradient, working_set)
        before, budget = variables[1].copy(), PAIR_STEPS_A_VARIABLE * len(working_set)
        tol = max(heuristics.block_gain * violation, heuristics.last_block_gain * aim)
        max_steps = settings.max_iter - observer.steps[0]
        goal = middle, tol, min(budget, max_steps), heuristics.over_relaxation
        max_newton_steps = max(0, max_steps - budget) if is_ill_conditioned else -1
        steps, left, more = solve_block(gradient, working_set, variables, goal, max_newton_steps)
        moved, free = _moved_and_free(variables, before, is_active(gradient, working_set))
        moving = compress(working_set, moved)
        change = move(gradient, moving, compress(variables[1], moved))
        observer.steps[0] += steps + more

        is_stuck = not len(moving) and is_ill_conditioned and max_steps > 0
        is_slow = steps == budget and left > 0.5 * violation
        if is_slow or not len(moving) or settings.typical_error * change > 0.05 * violation:
            is_ill_conditioned = True
        n_active, still_free = count_active(gradient), compress(working_set, free)
        stride = _next_stride(heuristics, stride, n_active, moved, len(kept))
        n_moving = max(len(moving), len(still_free))
        size = _block_size(
            heuristics, n_active, n_moving, is_ill_conditioned and settings.has_ridge
        )
        kept = still_free[: int(heuristics.kept * size)]
        idle = idle + 1 if best <= violation < 1e4 * noise else 0
        best, rounds = min(best, violation), rounds + 1
        if settings.reports or observer.steps[0] >= settings.max_iter:
            is_stopped = call_python(observer.report, (violation, target))


@jit
def _moved_and_free(variables: Variables, before: Floats, active: Mask) -> tuple[Mask, Mask]:
    _, coef, lower, upper, _ = variables
    moved, free = np.empty(len(coef), np.bool_), np.empty(len(coef), np.bool_)
    for k in range(len(coef)):
        moved[k], free[k] = coef[k] != before[k], active[k] and lower[k] < coef[k] < upper[k]
    return moved, free


@jit
def _block_size(heuristics: Heuristics, n_active: int, n_moving: int, is_ridged: bool) -> int:
    """Room for the variables that move, and enough to repay a pass over the active rows."""
    wanted = min(2 * n_moving, heuristics.most_to_grow)
    wanted = max(wanted, math.ceil(heuristics.block_factor * math.sqrt(n_active)))
    if is_ridged:
        wanted = min(wanted, heuristics.largest_ridged_block)
    return min(heuristics.largest_block, max(heuristics.smallest_block, padded(wanted, 64)))


@jit
def _next_stride(
    heuristics: Heuristics, stride: int, n_active: int, moved: Mask, n_kept: int
) -> int:
    """The worst violators can be so alike that moving a few corrects all. Then sample rows."""
    if n_active < heuristics.blocks_to_sample * len(moved):
        return 1
    n_new, count = max(1, len(moved) - n_kept), 0
    for has_moved in moved[:n_new]:
        count += has_moved
    if count < heuristics.few_moved * n_new:
        return min(heuristics.widest_stride, 4 * stride)
    return max(1, stride // 4) if count > heuristics.most_moved * n_new else stride
