"""Training one fold again and again, each time from the last solution."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.estimators import kernel_choice
from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.exact.classification import wants_probabilities
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.training import Subproblem, SubproblemResult, Training, assemble
from widemargin.estimators.parameters import has_squared_loss
from widemargin.gram.base import SubsetGram
from widemargin.runtime.arrays import Indices
from widemargin.solvers.control import Control, Progress, Stop
from widemargin.solvers.protocol import Gram
from widemargin.tables.decision_rule import Respond
from widemargin.tuning.shared_gram import SharedGram

Listener = Callable[[Progress], object] | None


@dataclass(frozen=True)
class Step:
    """One point of a path. A kernel ``machine`` has its parameters, but not yet its ``fits``."""

    machine: Any
    fits: Sequence[Any]
    converged: bool


class PreparedMachine:
    """A kernel machine with its rows checked and its matrix set up, for folds among ``used``."""

    def __init__(
        self, machine: KernelEstimator, X: Any, y: Any, sample_weight: Any, used: Indices
    ) -> None:
        self.machine = machine = copy.copy(machine)
        machine._validate_params()
        self.training = training = machine._prepare(
            X, y, sample_weight, Backend(), Control(machine.tol)
        )
        # A code's problems are not pairs, and there may be too many sets of classes to keep.
        in_pairs = is_classifier(machine) and machine._code is None
        labels = training.targets if in_pairs else np.zeros(len(training.weights), np.intp)
        self.shared = SharedGram(training.gram, labels, used)

    def can_serve(self, train: Indices) -> bool:
        """Whether weights of zero on the other rows give the model that ``train`` alone would."""
        if np.bincount(train).max() > 1 or not self.training.weights[train].any():
            return False
        if not is_classifier(self.machine):
            return True
        if wants_probabilities(self.machine) and (np.diff(train) < 0).any():
            return False  # The calibration's folds follow the order of the rows.
        return len(np.unique(self.training.targets[train])) == len(self.machine.classes_)


class _PlaceholderGram(SubsetGram):
    """Stands in for the matrices that ``_train`` takes subsets of. The path supplies real ones."""

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return self


@dataclass
class KernelPath:
    """The fold of ``prepared`` that trains on the rows ``train``.

    With ``may_repeat``, a fit can stand for another with the same decision function.
    """

    prepared: PreparedMachine
    train: Indices
    listener: Listener
    may_repeat: bool
    _last: Step | None = None
    _grams: dict[int, Gram] = field(default_factory=dict)

    def step(self, params: dict[str, Any]) -> Step:
        machine, last = with_params(self.prepared.machine, params), self._last
        only_looser = last is not None and self.may_repeat and is_looser(machine, last.machine)
        fits = self.train_subproblems(machine, partial(self._solve, machine, only_looser))
        if is_classifier(machine):
            machine._temper(fits)
        self._last = Step(machine, fits, all(fit.solution.stop is Stop.CONVERGED for fit in fits))
        return self._last

    def train_subproblems(self, machine: Any, solve: Callable[..., Any]) -> list[Any]:
        """Let ``machine`` divide the fold into problems, and hand each of them to ``solve``."""
        whole, previous = self.prepared.training, self._last.fits if self._last else None
        weights = np.zeros(len(whole.weights))
        weights[self.train] = whole.weights[self.train]
        control = Control(machine.tol, machine.max_iter, machine.max_time, self.listener)
        gram = _PlaceholderGram(whole.gram, np.arange(len(weights)))
        plan = FitPlan(previous=previous, same_gram=True, solve=solve)
        return machine._train(replace(whole, weights=weights, gram=gram), control, plan)

    def _solve(self, machine: Any, only_looser: bool, subproblem: Subproblem, *data: Any) -> Any:
        number, previous = subproblem.options.number, subproblem.previous
        if number not in self._grams:
            self._grams[number] = self.prepared.shared.of(subproblem.rows)
        subproblem.gram = self._grams[number]
        if only_looser and previous is not None and ignores_its_bounds(previous):
            return previous
        return machine._solve(subproblem, *data)

    def responses(self, steps: Sequence[Step], X: Any) -> list[Respond]:
        """Each kernel value is computed once, for all steps and all their problems."""
        machine, training = self.prepared.machine, self.prepared.training
        fits = {id(fit): fit for step in steps for fit in step.fits}
        joint = assemble(machine, training, list(fits.values()))
        if training.kernel is None:
            joint = replace(joint, index=self._places()[joint.index])
        rows = kernel_choice.checked_rows(self._as_in_fold(machine), X, joint.takes, reset=False)
        values = joint.decision_values(rows)
        column = {key: number for number, key in enumerate(fits)}
        own = (values.take([column[id(fit)] for fit in step.fits], axis=1) for step in steps)
        return [partial(s.machine._from_values, values=v) for s, v in zip(steps, own, strict=True)]

    def fitted(self, step: Step) -> Any:
        """The estimator as a fit on this fold's rows alone would leave it."""
        machine, whole, train = self._as_in_fold(step.machine), self.prepared.training, self.train
        rows = whole.rows[train][:, train] if whole.kernel is None else whole.rows[train]
        gram, places = SubsetGram(whole.gram, train), self._places()
        data = rows, whole.targets[train], whole.weights[train]
        distinct = {id(fit): fit for fit in step.fits}
        moved = {key: replace(fit, rows=places[fit.rows]) for key, fit in distinct.items()}
        fits = [moved[id(fit)] for fit in step.fits]
        machine._adopt(Training(*data, whole.kernel, gram, whole.centre), fits)
        return machine

    def _places(self) -> Indices:
        places = np.zeros(len(self.prepared.training.weights), np.intp)
        places[self.train] = np.arange(len(self.train))
        return places

    def _as_in_fold(self, machine: Any) -> Any:
        machine = copy.copy(machine)
        if self.prepared.training.kernel is None:  # Its columns are the training rows.
            machine.n_features_in_ = len(self.train)
        return machine


def with_params(machine: Any, params: dict[str, Any]) -> Any:
    """A copy that shares the fitted state. The parameters have been checked already."""
    machine = copy.copy(machine)
    vars(machine).update(params)
    return machine


def is_looser(machine: Any, earlier: Any) -> bool:
    """Whether the only change to each problem is a wider box."""
    if not machine._is_single_solve or has_squared_loss(machine):
        return False
    same = getattr(machine, "epsilon", None) == getattr(earlier, "epsilon", None)
    return bool(same and machine.C >= earlier.C)


def ignores_its_bounds(fit: SubproblemResult) -> bool:
    """If no coefficient has reached C, the same solution is optimal at every larger C."""
    coef = fit.solution.coef
    reached = (np.abs(coef) >= fit.problem.upper - fit.problem.lower) & (coef != 0)
    return fit.solution.stop is Stop.CONVERGED and not reached.any()


class LinearPath:
    """A fold for the linear and low-rank machines, whose own warm start does the sharing."""

    def __init__(
        self, machine: Any, X: Any, y: Any, sample_weight: Any, listener: Listener
    ) -> None:
        self._machine, self._data = copy.copy(machine), (X, y, sample_weight)
        self._machine.callback = listener
        if hasattr(machine, "warm_start"):
            self._machine.warm_start = True

    def step(self, params: dict[str, Any]) -> Step:
        self._machine = machine = with_params(self._machine, params).fit(*self._data)
        return Step(machine, (), True)  # It warns by itself if it falls short.

    def responses(self, steps: Sequence[Step], X: Any) -> list[Respond]:
        return [partial(lambda model, name: getattr(model, name)(X), s.machine) for s in steps]

    def fitted(self, step: Step) -> Any:
        return step.machine
