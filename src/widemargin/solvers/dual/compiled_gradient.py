"""What ``Gradient`` does, in compiled code, for a kernel matrix that is a ``CompiledGram``.

Each ``jit_generic`` function here has the name, and the description, of that class's method.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.indexing import compress, padded, take
from widemargin.runtime.jit import jit, jit_generic
from widemargin.runtime.simd import as_matrix
from widemargin.runtime.tasks import call_task
from widemargin.runtime.team import Team, count_work
from widemargin.solvers.dual import selection
from widemargin.solvers.dual.gradient import EPS, Snapshot
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.selection import Selection, State, Variables
from widemargin.solvers.dual.smo import LANES, smo
from widemargin.solvers.protocol import CompiledGram

_MOST_SHRINKINGS = 24
_STEP_WORK = 30.0  # Of an SMO step, for each variable of the block.

# The places of ``counts``: how many rows are active, how many shrinkings and sampled working sets
# there have been, and whether updates are in float64. _HAS_BASE says that every error bound still
# counts from ``coefs[1]``. From _ENDS on: how many rows were active before each shrinking.
_ACTIVE, _SHRINKINGS, _SAMPLES, _IS_EXACT, _HAS_BASE, _ENDS = range(6)


class Rows(NamedTuple):
    """The bookkeeping for each row.

    Attributes
    ----------
    order
        The active rows, ascending, and then those that each shrinking set aside, the latest first.
    coefs
        By row: the present coefficients, those that the first products were for, and those at each
        shrinking.
    scratch
        Room for a product and its error bounds, so that one that is abandoned changes nothing.
    """

    order: Indices
    is_active: Mask
    counts: Indices
    coefs: Floats
    lengths: Floats
    scratch: Floats


class CompiledGradient(NamedTuple):
    state: State
    rows: Rows
    team: Team
    gram: CompiledGram
    n_groups: int
    longest: float
    p_size: float
    checks_gap: bool

    @classmethod
    def of(
        cls,
        problem: Problem,
        diag: Floats,
        gram: CompiledGram,
        team: Team,
        known: DualSolution | None,
    ) -> "CompiledGradient":
        """Rows whose products are not for ``problem.start`` begin shrunk."""
        n, coef = problem.n_rows, problem.start.copy()
        product, error_bound = np.zeros((2, n))
        order, counts = np.arange(n), np.zeros(_ENDS + _MOST_SHRINKINGS, np.int64)
        coefs = np.empty((2 + _MOST_SHRINKINGS, n))
        coefs[0], coefs[1:3] = problem.by_row(coef), 0
        counts[_SHRINKINGS], counts[_HAS_BASE], counts[_ENDS] = 1, True, n
        if known is not None:
            is_known = ~np.isnan(known.product)
            product[is_known] = known.product[is_known]
            error_bound[is_known] = known.error_bound[is_known]
            order, coefs[1] = np.argsort(~is_known, kind="stable"), problem.by_row(known.coef)
            counts[_SHRINKINGS], counts[_HAS_BASE] = 2, is_known.all()
            counts[_ENDS + 1], coefs[3] = np.count_nonzero(is_known), coefs[1]
        lengths = np.sqrt(np.abs(diag))
        rows = Rows(order, np.zeros(n, bool), counts, coefs, lengths, np.empty((2, n)))
        state = problem.state(coef, product, error_bound)
        longest, p_size = float(lengths.max()), float(np.abs(problem.p).max())
        checks_gap = problem.largest_gap is not None
        return cls(state, rows, team, gram, problem.n_groups, longest, p_size, checks_gap)

    def rho(self, middle: Floats) -> Floats:
        return selection.calculate_rho(self.state, middle)

    def snapshot(self) -> Snapshot:
        if self.rows.counts[_SHRINKINGS]:
            reconstruct_gradient(self)
        return self.state.coef, self.state.product, self.state.error_bound

    def as_left(self) -> Snapshot:
        product = np.where(self.rows.is_active, self.state.product, np.nan)
        return self.state.coef, product, self.state.error_bound


@jit_generic
def count_active(gradient: CompiledGradient) -> int:
    state = gradient.state
    return gradient.rows.counts[_ACTIVE] * (len(state.coef) // len(state.product))


@jit_generic
def total_size(gradient: CompiledGradient) -> float:
    order, _, counts, coefs, lengths, _ = gradient.rows
    squares = 0.0
    for row in order[: counts[_ACTIVE]]:
        squares += (coefs[0, np.uint64(row)] * lengths[np.uint64(row)]) ** 2
    return gradient.longest * math.sqrt(squares) + gradient.p_size


@jit_generic
def make_exact(gradient: CompiledGradient) -> bool:
    gradient.rows.counts[_IS_EXACT] = True
    return True


@jit_generic
def select_working_set(
    gradient: CompiledGradient, count: int, kept: Indices, stride: int
) -> Selection:
    order, counts = gradient.rows.order, gradient.rows.counts
    counts[_SAMPLES] += stride > 1
    sampling = stride, counts[_SAMPLES]
    active = order[: counts[_ACTIVE]]
    found = selection.select(gradient.state, active, gradient.n_groups, count, kept, sampling)
    return Selection(*found)


@jit_generic
def gather(gradient: CompiledGradient, variables: Indices) -> Variables:
    return selection.gather(gradient.state, variables)


@jit_generic
def is_active(gradient: CompiledGradient, variables: Indices) -> Mask:
    found, n = np.empty(len(variables), np.bool_), len(gradient.state.product)
    for k, v in enumerate(variables):
        found[k] = gradient.rows.is_active[v % n]
    return found


@jit_generic
def solve_block(
    gradient: CompiledGradient,
    working_set: Indices,
    variables: Variables,
    goal: tuple[Floats, float, int, float],
    max_newton_steps: int,
) -> tuple[int, float, int]:
    """Only ever on the approximate block, and so with no Newton steps."""
    size, ridge = len(working_set), gradient.state.ridge
    rows = np.empty(padded(size, LANES), np.int64)
    for a in range(len(rows)):
        rows[a] = working_set[a if a < size else 0] % len(gradient.state.product)
    # Rows a multiple of 4 kB apart would compete for the same few places in the cache.
    K = as_matrix(gradient.gram.space, len(rows), len(rows) + 16)
    call_task(gradient.gram.approx_block, (gradient.team, rows, K))
    for a, v in enumerate(working_set):
        K[a, a] += ridge[v]
    steps, left = smo(K, variables, goal[0], goal[1], goal[2], goal[3])
    count_work(gradient.team, steps * size * _STEP_WORK)
    return steps, left, 0


@jit_generic
def move(gradient: CompiledGradient, variables: Indices, coef: Floats) -> float:
    state, rows, n = gradient.state, gradient.rows, len(gradient.state.product)
    # A row's variables are added up from scratch, so that a row with none left has exactly zero.
    before, cols, count = take(state.coef, variables), np.empty(len(variables), np.int64), 0
    for k, v in enumerate(variables):
        state.coef[v] = coef[k]
    new, is_seen = np.zeros(len(variables)), np.zeros(n, np.bool_)
    for v in variables:
        if not is_seen[v % n]:
            cols[count], is_seen[v % n] = v % n, True
            for other in range(v % n, len(state.coef), n):
                new[count] += state.coef[other]
            count += 1
    for k, v in enumerate(variables):  # Undone, in case the product is abandoned.
        state.coef[v] = before[k]
    cols, active = cols[:count], rows.order[: rows.counts[_ACTIVE]]
    size = _add(gradient, active, cols, take(rows.coefs[0], cols), new[:count])
    for k, v in enumerate(variables):
        state.coef[v] = coef[k]
    for k, col in enumerate(cols):
        rows.coefs[0, col] = new[k]
    return size


@jit
def _add(
    gradient: CompiledGradient, places: Indices, cols: Indices, old: Floats, new: Floats
) -> float:
    """Update some rows for a change in the coefficients of ``cols``. Return the change's size."""
    rows, state, gram = gradient.rows, gradient.state, gradient.gram
    change, growth = np.empty(len(cols)), np.empty(len(cols))
    squares = largest = 0.0
    for j, col in enumerate(cols):
        change[j], base = new[j] - old[j], rows.coefs[1, col]
        growth[j] = abs(change[j])
        if rows.counts[_HAS_BASE]:
            growth[j] = abs(new[j] - base) - abs(old[j] - base)
        squares += (change[j] * rows.lengths[col]) ** 2
        largest = max(largest, abs(change[j]))
    size = gradient.longest * math.sqrt(squares)
    if not (largest and len(places)):
        return size
    product, error = rows.scratch[0][: len(places)], rows.scratch[1][: len(places)]
    if rows.counts[_IS_EXACT]:
        call_task(gram.matvec, (gradient.team, places, cols, change, product))
        error[:] = EPS * size
    else:
        call_task(gram.approx_matvec, (gradient.team, places, cols, change, growth, product, error))
    for k, row in enumerate(places):
        state.product[np.uint64(row)] += product[k]
        state.error_bound[np.uint64(row)] += error[k]
    return size


@jit_generic
def shrink(gradient: CompiledGradient, selected: Selection, reach: float, most: float) -> None:
    order, is_active, counts, coefs, _, _ = gradient.rows
    active, number = order[: counts[_ACTIVE]], counts[_SHRINKINGS]
    rho = selection.calculate_rho(gradient.state, selected.middle)
    few, reach = selection.sample_of(active), reach * selected.violation
    few_stay = compress(few, selection.may_violate(gradient.state, few, rho, rho, reach, 0.0))
    if len(few_stay) >= most * len(few) or number == _MOST_SHRINKINGS:
        return
    stays = selection.may_violate(gradient.state, active, rho, rho, reach, 0.0)
    staying = compress(active, stays)
    at = len(active)
    for k in range(len(active) - 1, -1, -1):
        if not stays[k]:
            at -= 1
            is_active[active[k]], active[at] = False, active[k]
    for k, row in enumerate(staying):
        active[k] = row
    for row in range(len(order)):
        coefs[2 + number, row] = coefs[0, row]
    counts[_ENDS + number], counts[_SHRINKINGS], counts[_ACTIVE] = len(active), number + 1, at


@jit_generic
def reconstruct_gradient(gradient: CompiledGradient) -> bool:
    order, is_active, counts, coefs, _, _ = gradient.rows
    if not counts[_SHRINKINGS]:
        return False
    while counts[_SHRINKINGS]:
        number = counts[_SHRINKINGS] - 1
        places, seen = order[counts[_ACTIVE] : counts[_ENDS + number]], coefs[2 + number]
        cols = _differing(coefs[0], seen)
        _add(gradient, places, cols, take(seen, cols), take(coefs[0], cols))
        for row in places:
            is_active[row] = True
        counts[_ACTIVE], counts[_SHRINKINGS] = counts[_ENDS + number], number
    for row in range(len(order)):
        order[row] = row
    return True


@jit
def _differing(values: Floats, others: Floats) -> Indices:
    found, count = np.empty(len(values) + 1, np.int64), 0
    for k in range(len(values)):
        found[count] = k
        count += values[k] != others[k]
    return found[:count]


@jit_generic
def confirm(gradient: CompiledGradient, selected: Selection, negligible: float) -> bool:
    state, (order, _, counts, coefs, _, scratch) = gradient.state, gradient.rows
    places = selection.uncertain_rows(state, order, selected.b_up, selected.b_low, negligible)
    # The violation needs only the extremes. The primal needs the rest, but the model holds the
    # support vectors, so those can wait unless the rounds check the gap.
    needed = selection.may_be_extreme(state, places, gradient.n_groups)
    for k, row in enumerate(places):
        needed[k] |= gradient.checks_gap or coefs[0, row] == 0
    places = compress(places, needed)
    if not len(places):
        return False
    support, product = _differing(coefs[0], np.zeros(len(order))), scratch[0][: len(places)]
    job = gradient.team, places, support, take(coefs[0], support), product
    call_task(gradient.gram.matvec, job)
    for k, row in enumerate(places):
        state.product[row], state.error_bound[row] = product[k], 0
    counts[_HAS_BASE] = False
    return True
