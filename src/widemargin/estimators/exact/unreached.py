"""The problems that ``max_time`` left no time for. There can be half a million of them.

They get, all at once, the rule of the nearest class mean in the kernel's space. That is a feasible
point of each one's dual, so its certificate can be measured like any other, at its first use.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.estimators.fitting.training import (
    Subproblem,
    SubproblemResult,
    Training,
    certify,
    kept_for_later,
)
from widemargin.estimators.labels import ranks_in_class
from widemargin.estimators.multiclass import strategies
from widemargin.gram.base import SubsetGram
from widemargin.gram.deferred import DeferredGram
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import check_abandoned
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.control import GRACE, Control, Stop
from widemargin.solvers.dual.formulations import c_svc
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.unchecked import checked, unchecked
from widemargin.solvers.protocol import Gram

_Mean = tuple[Indices, Floats]  # Rows, and their shares.

_ROWS_A_MEAN = 8
_MOST_COEFFICIENTS = 2**20  # Means have fewer rows, down to one, where they would make more.


def given_fit(rows: Indices, coef: Floats, intercept: float) -> SubproblemResult:
    """A decision function that was not solved for, with nothing left to check."""
    zeros, rho = np.zeros(len(coef)), np.zeros(1)
    solution = DualSolution(coef, zeros, zeros, rho, rho, 0.0, 0.0, 0, Stop.CONVERGED)
    return SubproblemResult(rows, c_svc(coef >= 0, coef), solution, intercept)


@dataclass(frozen=True, kw_only=True)
class Unreached(SubproblemResult):
    """One object stands for all of them among a classifier's fits. ``rows`` are all that it uses.

    Attributes
    ----------
    labels, penalties, shares
        For each of the ``rows``: its class, its weight times its class's, its part in the mean.
    norms
        The squared length of each class's mean.
    mixture, scale
        (classes, problems): each mean's coefficient. A side's add up to the problem's ``scale``.
    """

    labels: Indices
    penalties: Floats
    shares: Floats
    norms: Floats
    mixture: sparse.csc_array
    scale: Floats

    @classmethod
    def of(
        cls, training: Training, penalties: Floats, code: Matrix, C: float | None, control: Control
    ) -> "Unreached":
        """``C`` is None for a nu machine, whose sums can need all the rows of a class."""
        rows = np.flatnonzero(penalties)
        labels, penalties = training.targets[rows], penalties[rows]
        count, ranks = code.shape[0], ranks_in_class(labels)
        size = min(_ROWS_A_MEAN, max(1, _MOST_COEFFICIENTS // code.nnz))
        few = penalties * (ranks < size)
        weights = penalties if C is None else few
        room = np.bincount(labels, weights, count)
        norms = _norms(training.gram, _by_class(rows, labels, few, count), control)
        sides = strategies.side_totals(code, room)
        scale = np.full(code.shape[1], 1 / _typical(norms))
        if C is not None and np.inf > C:
            scale = np.minimum(scale, C * sides.min(axis=1))
        factors = np.divide(scale[:, None], sides, out=np.zeros(sides.shape), where=sides > 0)
        ups, downs = (np.repeat(side, np.diff(code.indptr)) for side in factors.T)
        mixture = code.copy()
        mixture.data = np.where(code.data > 0, ups, -downs) * room[code.indices]
        zero, shares = np.zeros(1), weights / room[labels]
        empty = rows, c_svc(np.ones(1, bool), zero), unchecked(zero, zero, zero, zero, 0), 0.0
        by_row = {"labels": labels, "penalties": penalties, "shares": shares}
        return cls(*empty, **by_row, norms=norms, mixture=mixture, scale=scale)

    @property
    def extent(self) -> Floats:
        """About how far each problem's values are from zero at its two means."""
        return self.scale * _typical(self.norms) / 2

    def means(self, numbers: Indices) -> tuple[list[SubproblemResult], sparse.csc_array]:
        """A fit for each mean that these problems use, and the problems as mixtures of those.

        A mean's value is a constant less half the squared distance from it.
        """
        mixture = self.mixture[:, numbers]
        means = _by_class(self.rows, self.labels, self.shares, len(self.norms))
        classes = np.flatnonzero(np.bincount(mixture.indices, mixture.data != 0))
        fits = [given_fit(*means[label], -self.norms[label] / 2) for label in classes]
        return fits, mixture if len(classes) == len(self.norms) else mixture[classes]

    def result_of(self, estimator: Any, whole: Gram, number: int) -> SubproblemResult:
        """One problem's own fit, checked. ``estimator`` formulates it."""
        places, positive = strategies.members(estimator._code, len(self.norms), self.labels, number)
        own, mixture = slice(*self.mixture.indptr[number : number + 2]), np.zeros(len(self.norms))
        mixture[self.mixture.indices[own]] = self.mixture.data[own]
        rows, coef = self.rows[places], mixture[self.labels[places]] * self.shares[places]
        intercept = -float(mixture @ self.norms) / 2
        gram, control = SubsetGram(whole, rows), Control(estimator.tol)
        subproblem = _GivenSubproblem(rows, gram, control, coef=coef, intercept=intercept)
        return estimator._solve(subproblem, positive, self.penalties[places])


def _by_class(rows: Indices, labels: Indices, weights: Floats, count: int) -> list[_Mean]:
    places = np.flatnonzero(weights)
    places = places[np.argsort(labels[places], kind="stable")]
    cuts = np.cumsum(np.bincount(labels[places], minlength=count))[:-1]
    return [(rows[own], weights[own] / weights[own].sum()) for own in np.split(places, cuts)]


def _norms(gram: Gram, means: list[_Mean], control: Control) -> Floats:
    """All ones, if there is no time even for these."""
    if not isinstance(gram, DeferredGram):
        with control.until_overdue(3 * GRACE):
            norms, diagonal = [], gram.diag()
            for rows, shares in means:
                check_abandoned()
                matrix = gram.block(rows, rows) if len(rows) > 1 else np.diag(diagonal[rows])
                norms.append(shares @ matrix @ shares)
            return np.array(norms)
    return np.ones(len(means))


def _typical(norms: Floats) -> float:
    return float(np.abs(norms).mean()) or 1.0


@dataclass(kw_only=True)
class _GivenSubproblem(Subproblem):
    """Answers any problem with one decision function, in that problem's units."""

    coef: Floats
    intercept: float

    def solve(self, problem: Problem) -> SubproblemResult:
        rho, factor = np.array([-self.intercept]), 1.0
        if problem.n_groups == 2:  # Under nu the sums are fixed, and the margin is free.
            factor = np.abs(problem.start).sum() / np.abs(self.coef).sum()
            rho = factor * (rho + np.array([1.0, -1.0]))
        # Rounding must not leave a coefficient beside its bound.
        coef, bounds = factor * self.coef, problem.lower + problem.upper
        coef = np.where(np.abs(coef) >= (1 - 1e-12) * np.abs(bounds), bounds, coef)
        solution = checked(problem, self.gram, unchecked(coef, coef, coef, rho, 0))
        return SubproblemResult(self.rows, problem, solution, factor * self.intercept)


def has_unreached(fits: Sequence[Any]) -> bool:
    return Unreached in set(map(type, fits))


def adopt_with_means(
    estimator: Any, training: Training, fits: Sequence[Any], adopt: Callable[..., None]
) -> None:
    """Let ``adopt`` take the solved problems and the means, and mix those into all problems."""
    is_left = np.array([isinstance(fit, Unreached) for fit in fits])
    solved, left = np.flatnonzero(~is_left), np.flatnonzero(is_left)
    unreached: Unreached = fits[int(left[0])]
    means, mixture = unreached.means(left)
    adopt(training, [*(fits[number] for number in solved.tolist()), *means])
    places = np.argsort(np.append(solved, left), kind="stable")
    mixture = sparse.block_diag([sparse.eye_array(len(solved)), mixture], format="csc")[:, places]
    machine, known = estimator._machine, estimator.certificate_
    weights = sparse.csr_array(machine.weights @ mixture)
    estimator._machine = replace(machine, weights=weights, intercepts=machine.intercepts @ mixture)
    estimator.fit_status_ = 1

    # Its parameters may be changed before the certificate is first read.
    frozen = copy.copy(estimator)
    later = replace(training, rows=None, gram=kept_for_later(training, machine))

    def part(number: int) -> Certificate:
        if not is_left[number]:
            return known[int(places[number])]
        return certify(later, [unreached.result_of(frozen, later.gram, number)], machine)

    parts = _LaterParts(part, len(fits))
    worst = cache(lambda: Certificate._worst_of(list(parts)))
    estimator.certificate_ = Certificate(
        False, known.convex, lambda: worst().kkt_violation, lambda: worst()._evaluate()
    )
    estimator.certificate_._parts = parts


class _LaterParts(Sequence[Certificate]):
    """Each problem's certificate, made when it is first asked for. It is pickled as a tuple."""

    def __init__(self, part: Callable[[int], Certificate], count: int) -> None:
        self._part, self._numbers = cache(part), range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, place: Any) -> Any:
        found = self._numbers[place]
        return tuple(map(self._part, found)) if isinstance(found, range) else self._part(found)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)
