"""The pieces of a fit that do not depend on which machine is being trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin

from widemargin.estimators.expansion import KernelExpansion
from widemargin.gram.base import SubsetGram
from widemargin.gram.build import CentredKernel, build_gram
from widemargin.gram.deferred import DeferredGram
from widemargin.gram.plain import StoredGram
from widemargin.kernels import RBF, Kernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.compat import align_sparse
from widemargin.samples.base import take_rows
from widemargin.solvers.certificate import Certificate, Objectives
from widemargin.solvers.control import Control, Stop
from widemargin.solvers.dual.decomposition import solve
from widemargin.solvers.dual.duplicates import Duplicates
from widemargin.solvers.dual.gradient import Snapshot
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.dual.options import DEFAULTS, SolverOptions
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.unchecked import checked, unchecked
from widemargin.solvers.dual.warm_start import extended, rescaled_for, started_near
from widemargin.solvers.protocol import Gram

Matvec = Callable[[Indices, Indices, Floats], Floats]  # As in a ``Gram``.


@dataclass(frozen=True)
class Training:
    """Checked data and its kernel matrix. Neither depends on C, so fits can share them.

    ``kernel`` is None if precomputed. ``centre`` is what ``gram``'s rows were shifted by, if any.
    """

    rows: Matrix
    targets: Any
    weights: Floats
    kernel: Kernel | None
    gram: Gram
    centre: Floats | None = None


@dataclass(frozen=True)
class SubproblemResult:
    """One solved problem, on some of the training rows.

    Attributes
    ----------
    divisor
        Takes the solver's coefficients and gradient to the decision function's units.
    restate
        Takes the solver's objectives to the machine's own, where they differ.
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

    @property
    def decision_values(self) -> Floats:
        """Of its own rows."""
        return self.solution.product / self.divisor + self.intercept

    def stopped_by(self, stop: Stop) -> "SubproblemResult":
        return replace(self, solution=replace(self.solution, stop=stop))

    def with_exact_support(self, matvec: Matvec) -> "SubproblemResult":
        """With the support vectors' products in float64, which the objectives need."""
        solution, coef = self.solution, self.problem.by_row(self.solution.coef)
        support = np.flatnonzero(coef)
        if not len(rows := support[solution.error_bound[support] > 0]):
            return self
        product, error_bound = solution.product.copy(), solution.error_bound.copy()
        product[rows] = matvec(self.rows[rows], self.rows[support], coef[support])
        error_bound[rows] = 0
        return replace(self, solution=replace(solution, product=product, error_bound=error_bound))


class Checkpoint(Protocol):
    """Keeps the state of each of a fit's problems. ``io/checkpoint.py`` keeps them in a file."""

    def open(self, estimator: Any, training: Training) -> "Checkpoint | None": ...

    def load(self, number: int, problem: Problem) -> DualSolution | None: ...

    def is_due(self, number: int) -> bool: ...

    def save(self, number: int, solution: DualSolution, is_last: bool) -> None: ...

    def close(self, fits: Sequence[SubproblemResult]) -> None: ...


@dataclass
class Subproblem:
    """One of a fit's problems before it is formulated: its rows, and how to solve it.

    ``same_gram`` says whether ``previous`` was solved on these very kernel values.
    """

    rows: Indices
    gram: Gram
    control: Control
    options: SolverOptions = DEFAULTS
    previous: SubproblemResult | None = None
    same_gram: bool = False
    checkpoint: Checkpoint | None = None

    def solve(self, problem: Problem) -> SubproblemResult:
        if (known := self._earlier(problem)) is not None:
            known = rescaled_for(problem, known)
            problem = started_near(problem, known.coef)
        solution = self._solution(problem, known if self.same_gram else None)
        if solution.stop in (Stop.PRECISION, Stop.STALLED) and problem.is_hard:
            _refuse_if_unbounded(problem, solution)
        intercept = -sum(solution.rho.tolist()) / problem.n_groups
        return SubproblemResult(self.rows, problem, solution, intercept)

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
        gram, options, checkpoint = self.gram, self.options, self.checkpoint
        number, steps_before = options.number, 0
        if checkpoint and (saved := checkpoint.load(number, problem)):
            problem, known, steps_before = replace(problem, start=saved.coef), saved, saved.n_iter
        duplicates = None if self.control.is_overdue() else Duplicates.of(problem, gram)
        if duplicates:  # A view, so that other problems on these rows still share the cache.
            problem, gram = duplicates.merged(), SubsetGram(gram, duplicates.rows)
            known = known and duplicates.merge(known)

        def on_all_rows(found: DualSolution) -> DualSolution:
            """A checkpoint holds this form, so it resumes whether or not rows are then merged."""
            found = duplicates.split(found) if duplicates else found
            return replace(found, n_iter=steps_before + found.n_iter) if steps_before else found

        def save_if_due(n_iter: int, snapshot: Callable[[], Snapshot]) -> None:
            if checkpoint and checkpoint.is_due(number):
                state = unchecked(*snapshot(), np.empty(0), n_iter)
                checkpoint.save(number, on_all_rows(state), is_last=False)

        options = options._replace(after_round=save_if_due) if checkpoint else options
        solution = on_all_rows(solve(problem, gram, self.control, known, options))
        if checkpoint:
            checkpoint.save(number, solution, is_last=True)
        return solution


def _refuse_if_unbounded(problem: Problem, solution: DualSolution) -> None:
    if max(solution.violation, solution.noise) > 1e-6 * problem.unit:  # Not merely a tiny tol.
        raise ValueError(
            "C=inf has no solution here: with this kernel no hard margin separates the data (or "
            "no tube holds it), or the margin is too small for float64 to resolve. Look for equal "
            "rows with different targets, or use any finite C."
        )


def subset_of(gram: Gram, rows: Indices, share: float = 1.0) -> Gram:
    return gram if len(rows) == len(gram) else gram.subset(rows, share)


def as_float64(training: Training, rows: Matrix) -> Matrix:
    """A Gaussian kernel trains on float32 rows as they are, but what is stored is float64."""
    return rows.astype(np.float64, copy=False) if type(training.kernel) is RBF else rows


def assemble(
    estimator: Any, training: Training, fits: Sequence[SubproblemResult]
) -> KernelExpansion:
    """The expansion that the fits make. A classifier's support vectors are sorted by class."""
    order = training.targets if isinstance(estimator, ClassifierMixin) else None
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
    support = align_sparse(as_float64(training, support))
    intercepts = np.array([fit.intercept for fit in fits])
    machine = KernelExpansion(
        training.kernel, index, support, weights, intercepts, training.centre, estimator.precision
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

    def matvec(rows: Indices, cols: Indices, coef: Floats) -> Floats:
        by_row = np.argsort(machine.index)
        rows, cols = (by_row[machine.index.searchsorted(i, sorter=by_row)] for i in (rows, cols))
        return support_gram().matvec(rows, cols, coef)

    # Where all coefficients are zero, the check reads no kernel value.
    is_read = any(not f.solution.is_checked and np.count_nonzero(f.solution.coef) for f in fits)
    whole = kept_for_later(training, machine) if is_read else StoredGram(np.empty((0, 0)))
    parts = []
    for fit in fits:
        solution = fit.solution
        if not solution.is_checked:
            parts.append(_checked_on_first_use(fit, whole, convex))
            continue
        # Under the noise floor, a measured violation says nothing.
        floor = solution.noise if solution.stop is Stop.PRECISION else 0.0
        violation = max(solution.violation, floor) / fit.divisor
        # Without a kernel, or with a centred one, the rounding that is left is float64's own.
        exact = None if training.kernel is None or training.centre is not None else matvec
        converged = solution.stop is Stop.CONVERGED
        parts.append(Certificate(converged, convex, violation, partial(_objectives, fit, exact)))
    return Certificate._worst_of(parts)


def kept_for_later(training: Training, machine: KernelExpansion) -> Gram:
    """The kernel matrix with no cache, on a copy of the rows: the caller may change its own."""
    centred, n = CentredKernel(training.kernel, training.centre), len(training.gram)
    everyone = np.arange(n)
    if training.kernel is None:
        return StoredGram(training.gram.block(everyone, everyone))
    if type(training.rows) is not np.ndarray:
        return DeferredGram(partial(centred.gram, training.rows[everyone]), n)
    # An array can be large, and the machine has copied its support vectors already.
    others = np.setdiff1d(everyone, machine.index, assume_unique=True)
    parts = machine.support, take_rows(training.rows, others)
    order = np.argsort(np.append(machine.index, others))
    return DeferredGram(lambda: centred.gram(np.concatenate(parts)[order]), n)


def _checked_on_first_use(fit: SubproblemResult, whole: Gram, convex: bool | None) -> Certificate:
    gram = DeferredGram(lambda: SubsetGram(whole, fit.rows), len(fit.rows))
    done = cache(lambda: replace(fit, solution=checked(fit.problem, gram, fit.solution)))
    return Certificate(
        False, convex, lambda: done().solution.violation / fit.divisor, lambda: _objectives(done())
    )


def _objectives(fit: SubproblemResult, matvec: Matvec | None = None) -> Objectives:
    solution = (fit.with_exact_support(matvec) if matvec else fit).solution
    found = objectives(fit.problem, solution.coef, solution.product, solution.rho)
    return found if fit.restate is None else fit.restate(found)
