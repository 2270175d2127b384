"""The pieces of a fit that do not depend on which machine is being trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.estimators.expansion import KernelExpansion
from widemargin.gram.base import SubsetGram
from widemargin.gram.build import build_gram
from widemargin.gram.deferred import DeferredGram
from widemargin.gram.plain import StoredGram
from widemargin.kernels import Kernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.compat import align_sparse
from widemargin.samples.base import take_rows
from widemargin.solvers.certificate import Certificate, Objectives
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual.decomposition import solve
from widemargin.solvers.dual.duplicates import Duplicates
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.unchecked import checked
from widemargin.solvers.dual.warm_start import extended, rescaled_for, started_near
from widemargin.solvers.protocol import Gram


@dataclass(frozen=True)
class Training:
    """Checked rows and their kernel matrix. It holds no labels and no C, so fits can share it.

    ``kernel`` is None if precomputed. ``centre`` is what ``gram``'s rows were shifted by, if any.
    """

    rows: Matrix
    kernel: Kernel | None
    gram: Gram
    centre: Floats | None = None


@dataclass(frozen=True)
class SubproblemResult:
    """One solved problem, on some of the training rows.

    Attributes:
        divisor: Takes the solver's coefficients and gradient to the decision function's units.
        restate: Takes the solver's objectives to the machine's own, where they differ.
    """

    rows: Indices
    problem: Problem
    solution: DualSolution
    intercept: float
    divisor: float = 1.0
    restate: Callable[[Objectives], Objectives] | None = None

    @property
    def coef(self) -> Floats:
        return self.problem.by_row(self.solution.coef) / self.divisor


@dataclass
class Subproblem:
    """One problem's surroundings: its rows, their kernel matrix, and an earlier fit to start from.

    Attributes:
        same_gram: Whether ``previous`` was solved on these very kernel values.
    """

    rows: Indices
    gram: Gram
    control: Control
    number: int = 0
    shrinking: bool = True
    previous: SubproblemResult | None = None
    same_gram: bool = False

    def solve(self, problem: Problem) -> SubproblemResult:
        if (known := self._earlier(problem)) is not None:
            known = rescaled_for(problem, known)
            problem = started_near(problem, known.coef)
        known = known if self.same_gram else None
        solution = self._solution(problem, known)
        if solution.stop in (Stop.PRECISION, Stop.STALLED) and problem.is_hard:
            _refuse_if_unbounded(problem, solution)
        return SubproblemResult(
            self.rows, problem, solution, -sum(solution.levels.tolist()) / problem.n_groups
        )

    def _earlier(self, problem: Problem) -> DualSolution | None:
        """The previous solution, if it has this problem's rows or the first of them.

        The rows' values may have changed. It is only a start, so that costs time and nothing else.
        """
        if self.previous is None:
            return None
        rows, solution = self.previous.rows, self.previous.solution
        if solution.coef.shape == problem.start.shape:
            return solution
        has_grown = not self.same_gram and np.array_equal(rows, self.rows[: len(rows)])
        return extended(solution, problem) if has_grown else None

    def _solution(self, problem: Problem, known: DualSolution | None) -> DualSolution:
        gram, control, number = self.gram, self.control, self.number
        if control.journal is not None:
            return control.journal.solve(problem, gram, control, number, known, self.shrinking)
        duplicates = None if control.is_overdue() else Duplicates.of(problem, gram)
        if duplicates is None:
            return solve(problem, gram, control, number, known, self.shrinking)
        # A view, so that other problems on these rows still share the cache.
        gram, known = SubsetGram(gram, duplicates.rows), known and duplicates.merge(known)
        return duplicates.split(
            solve(duplicates.merged(), gram, control, number, known, self.shrinking)
        )


def _refuse_if_unbounded(problem: Problem, solution: DualSolution) -> None:
    if max(solution.violation, solution.noise) > 1e-6 * problem.unit:  # Not merely a tiny tol.
        raise ValueError(
            "C=inf has no solution here: with this kernel no hard margin separates the data (or "
            "no tube holds it), or the margin is too small for float64 to resolve. Look for equal "
            "rows with different targets, or use any finite C."
        )


def gram_of(kernel: Kernel, rows: Matrix, centre: Floats | None, budget: int) -> Gram:
    samples = kernel._encode(rows)
    return build_gram(kernel, samples if centre is None else samples.shifted(centre), budget)


def subset_of(gram: Gram, rows: Indices, share: float = 1.0) -> Gram:
    return gram if len(rows) == len(gram) else gram.subset(rows, share)


def assemble(
    training: Training, fits: Sequence[SubproblemResult], order: Any, precision: str
) -> KernelExpansion:
    """The machine that the fits make. Its support vectors are sorted by their ``order``, if any."""
    values = np.concatenate([fit.coef for fit in fits])
    used = np.flatnonzero(values)
    rows, values = np.concatenate([fit.rows for fit in fits])[used], values[used]
    problems = np.cumsum([len(fit.rows) for fit in fits]).searchsorted(used, side="right")
    counts = np.bincount(rows, minlength=len(training.gram))
    index = np.flatnonzero(counts)
    if order is not None:
        index = index[np.argsort(order[index], kind="stable")]
    by_row = np.lexsort((rows,) if order is None else (rows, order[rows]))
    starts = np.concatenate([[0], np.cumsum(counts[index])])
    shape = (len(index), len(fits))
    weights = sparse.csr_array((values[by_row], problems[by_row], starts), shape=shape)
    support = np.empty((0, 0)) if training.kernel is None else take_rows(training.rows, index)
    support = align_sparse(support)
    intercepts = np.array([fit.intercept for fit in fits])
    machine = KernelExpansion(
        training.kernel, index, support, weights, intercepts, training.centre, precision
    )
    if training.centre is not None and len(index):
        intercepts -= machine.hyperplanes @ training.centre
    return machine


def certify(
    training: Training, fits: Sequence[SubproblemResult], machine: KernelExpansion
) -> Certificate:
    """Objectives that need more float64 work are left to first use, and need only the model.

    So is all of a check that ``max_time`` left no time for. That needs the training rows.
    """
    convex = None if training.kernel is None else training.kernel._convex
    support_gram = cache(lambda: build_gram(machine.kernel, machine.samples, 0))

    def exact_product(rows: Indices, coef: Floats, wanted: Indices) -> Floats:
        by_row = np.argsort(machine.index)
        places = by_row[np.searchsorted(machine.index, rows, sorter=by_row)]
        return support_gram().matvec(places[wanted], places, coef)

    # Where all coefficients are zero, the check reads no kernel value.
    is_read = any(not f.solution.is_checked and np.count_nonzero(f.solution.coef) for f in fits)
    whole = kept_for_later(training, machine) if is_read else StoredGram(np.empty((0, 0)))
    parts = []
    for fit in fits:
        solution = fit.solution
        if not solution.is_checked:
            later = _LaterCheck(fit, whole)
            parts.append(Certificate(False, convex, later.violation, later.objectives))
            continue
        # Under the noise floor, a measured violation says nothing.
        floor = solution.noise if solution.stop is Stop.PRECISION else 0.0
        violation = max(solution.violation, floor) / fit.divisor
        # Without a kernel, or with a centred one, the rounding that is left is float64's own.
        exact = None if training.kernel is None or training.centre is not None else exact_product
        converged = solution.stop is Stop.CONVERGED
        parts.append(Certificate(converged, convex, violation, partial(_objectives, fit, exact)))
    return Certificate._worst_of(parts)


def kept_for_later(training: Training, machine: KernelExpansion) -> Gram:
    """The kernel matrix with no cache, on a copy of the rows: the caller may change its own."""
    kernel, centre, everyone = training.kernel, training.centre, np.arange(len(training.gram))
    if kernel is None:
        return StoredGram(training.gram.block(everyone, everyone))
    if type(training.rows) is not np.ndarray:
        build = partial(gram_of, kernel, training.rows[everyone], centre, 0)
        return DeferredGram(build, len(everyone))
    # An array can be large, and the machine has copied its support vectors already.
    others = np.setdiff1d(everyone, machine.index, assume_unique=True)
    parts, places = (
        (machine.support, take_rows(training.rows, others)),
        np.append(machine.index, others),
    )
    return DeferredGram(
        lambda: gram_of(kernel, np.concatenate(parts)[np.argsort(places)], centre, 0), len(places)
    )


class _LaterCheck:
    def __init__(self, fit: SubproblemResult, whole: Gram) -> None:
        self._fit, self._whole = fit, whole

    def _checked(self) -> SubproblemResult:
        fit = self._fit
        if not fit.solution.is_checked:
            gram = DeferredGram(lambda: SubsetGram(self._whole, fit.rows), len(fit.rows))
            self._fit = replace(fit, solution=checked(fit.problem, gram, fit.solution))
        return self._fit

    def violation(self) -> float:
        return self._checked().solution.violation / self._fit.divisor

    def objectives(self) -> Objectives:
        return _objectives(self._checked(), None)


def _objectives(
    fit: SubproblemResult, exact: Callable[[Indices, Floats, Indices], Floats] | None
) -> Objectives:
    problem, solution = fit.problem, fit.solution
    coef, product = problem.by_row(solution.coef), solution.product.copy()
    support = np.flatnonzero(coef)
    doubtful = np.flatnonzero(solution.doubt[support])
    if len(doubtful) and exact is not None:
        product[support[doubtful]] = exact(fit.rows[support], coef[support], doubtful)
    found = objectives(problem, solution.coef, product, solution.levels)
    return found if fit.restate is None else fit.restate(found)
