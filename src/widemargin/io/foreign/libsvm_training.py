"""Training as ``svm-train`` does: its order of labels, its zero weights and its log."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.estimators.fitting.training import SubproblemResult
from widemargin.estimators.kernel_choice import resolve_kernel
from widemargin.io.data.libsvm_text import parse_libsvm
from widemargin.io.foreign.libsvm import kernel_columns, row_numbers
from widemargin.io.foreign.libsvm_probability import BINS_A_SIDE, density_marks
from widemargin.io.foreign.pairwise import (
    CLASSIFIERS,
    MACHINES,
    Pairwise,
    in_faster_form,
    with_zero_weight_classes,
)
from widemargin.io.foreign.text import are_ints, formatted
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.notes import warn
from widemargin.tables.encoding import on_columns

_NOTHING_TO_SOLVE = "optimization finished, #iter = 0\nobj = 0.000000, rho = {}\nnSV = 0, nBSV = 0"


class Trainer:
    """LIBSVM's ``svm_problem`` and ``svm_parameter``.

    Parameters
    ----------
    path : Path
        The training file.
    machine : str
        One of ``MACHINES``.
    parameters : dict
        Under the estimators' names. Those that the machine lacks are ignored.
    weights : dict
        For some labels, a factor of C.
    log : callable or None
        Takes LIBSVM's lines about each problem.

    Attributes
    ----------
    y : ndarray
        For a classifier, indices into ``labels``, so that its classes are in LIBSVM's order.
    indices : ndarray
        The file's index for each column of ``X``.
    """

    def __init__(
        self,
        path: Path,
        machine: str,
        parameters: dict[str, Any],
        weights: dict[float, float],
        log: Any,
    ) -> None:
        records = parse_libsvm(path)
        gamma = parameters["gamma"] or 1 / max(1, records.matrix.shape[1] - 1)
        # warm_start keeps the solutions, for the log.
        self.parameters = {**parameters, "gamma": gamma, "warm_start": True}
        self.machine, self.weights, self.log = machine, weights, log
        self.y: Any = records.labels
        self.labels = np.empty(0)
        if parameters["kernel"] == "precomputed":
            self.indices = row_numbers(path, records)
            self.X = kernel_columns(path, records, self.indices)
        else:
            self.indices = np.unique(records.matrix.indices)
            self.X = in_faster_form(on_columns(records.matrix, self.indices))
        if machine in CLASSIFIERS:
            self.labels, self.y = _in_order_of_appearance(self.y)
            for label in weights.keys() - set(self.labels.tolist()):
                warn(f"-w names the class {formatted(label)}, which {path} does not have.")

    def estimator(self, y: Any) -> Any:
        model = MACHINES[self.machine]()
        if self.machine == "c_svc":
            indices = np.unique(y).tolist()
            model.class_weight = {i: self.weights.get(self.labels[i], 1.0) for i in indices}
        names = self.parameters.keys() & model.get_params().keys()
        return model.set_params(**{name: self.parameters[name] for name in names})

    def rows(self, wanted: Indices, training: Indices) -> Matrix:
        if self.parameters["kernel"] == "precomputed":
            return self.X[np.ix_(wanted, training)]
        return self.X if len(wanted) == len(self.y) else self.X[wanted]

    def weighted(self, rows: Indices) -> Indices:
        """Without those of the classes that -w gives no weight."""
        if self.machine != "c_svc":
            return rows
        factors = np.array([self.weights.get(label, 1.0) for label in self.labels])
        return rows[factors[self.y[rows]] > 0]

    def fit(self, rows: Indices) -> Any:
        """The model of the ``weighted`` among these rows. None if they lack two classes."""
        kept, model = self.weighted(rows), None
        y = self.y[kept]
        if self.machine not in CLASSIFIERS or len(np.unique(y)) > 1:
            if self.machine == "nu_svc":
                self._check_nu(*np.unique(y, return_counts=True))
            model = self.estimator(y).fit(self.rows(kept, kept), y)
        if self.log:
            for text in self._logs(model, rows, kept):
                self.log(text)
        return model

    def _logs(self, model: Any, rows: Indices, kept: Indices) -> Iterator[str]:
        flip = -1 if len(np.unique(self.y[kept])) == 2 and self.machine in CLASSIFIERS else 1
        solved = zip(model._fits, model.intercept_, strict=True) if model else ()
        logs = ("\n".join(_log(self.machine, fit, -flip * intercept)) for fit, intercept in solved)
        if self.machine not in CLASSIFIERS:
            yield from logs
            return
        weighted = np.isin(np.unique(self.y[rows]), self.y[kept]).tolist()
        for first, second in combinations(weighted, 2):
            rho = "inf" if second else "-inf" if first else "0.000000"
            yield next(logs) if first and second else _NOTHING_TO_SOLVE.format(rho)
        yield f"Total nSV = {len(model.support_) if model else 0}"

    def _check_nu(self, places: Indices, counts: Indices) -> None:
        """The estimator's own check would name the class by its place, not by its label."""
        nu, most = self.parameters["nu"], 2 * counts.min() / (counts.min() + counts.max())
        if nu > most:
            raise ValueError(
                f"-n {nu:g} is infeasible: class "
                f"{formatted(self.labels[places[counts.argmin()]])} has {counts.min():,} rows, "
                f"against another's {counts.max():,}. Use -n below {most:.3g}."
            )

    def model(self, spread: Floats) -> Pairwise:
        """The model of all the rows. ``spread`` is a regression's Laplace scale, or is empty."""
        model, probability = self.fit(np.arange(len(self.y))), self.parameters["probability"]
        rows = self.weighted(np.arange(len(self.y)))
        if probability and self.machine == "one_class":
            spread = density_marks(model.decision_function(self.X))
            if not len(spread):
                cause = f"fewer than {BINS_A_SIDE} rows are on one side of the boundary"
                warn(f"The model has no probabilities: {cause}.")
        if not are_ints(self.labels):
            warn(
                "Some labels are not whole numbers that C's int holds. Each is a class of its own "
                "here, but LIBSVM's own svm-predict cannot read the model. For regression use -s 3."
            )
        parts = replace(Pairwise.of(model), spread=spread) if model else self._constant(rows)
        if self.machine in CLASSIFIERS:
            parts = with_zero_weight_classes(parts, self.labels, with_sigmoids=probability)
        if parts.kernel is None:
            return replace(parts, index=self.indices[rows[parts.index]] - 1)
        return parts

    def _constant(self, rows: Indices) -> Pairwise:
        """The model of rows that have one class, or none."""
        cause = "The training data has one class"
        if len(self.labels) > 1:
            cause = "-w leaves fewer than two classes with any weight"
        warn(f"{cause}, so the model always predicts the same.")
        kernel = resolve_kernel(self.estimator(self.y), self.X, np.ones(len(self.y)))
        empty = self.X[:0], rows[:0], np.empty((0, 0)), np.empty(0)
        classes = np.unique(self.y[rows])
        return Pairwise(self.machine, kernel, *empty, classes, np.zeros(len(classes), np.int64))


def _in_order_of_appearance(y: Floats) -> tuple[Floats, Indices]:
    labels, firsts, places = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)
    return labels[order], np.argsort(order)[places]


def _log(machine: str, fit: SubproblemResult, rho: float) -> Iterator[str]:
    """LIBSVM's lines about one problem."""
    problem, solution = fit.problem, fit.solution
    coef = problem.by_row(solution.coef)
    bounds = (problem.upper - problem.lower)[: len(coef)]
    objective = coef @ solution.product / 2 + problem.p @ solution.coef
    yield f"optimization finished, #iter = {solution.n_iter}"
    if machine in ("c_svc", "epsilon_svr") and bounds.min() == bounds.max() > 0:
        yield f"nu = {np.abs(coef).mean() / bounds[0]:f}"
    elif machine == "nu_svc":
        yield f"C = {1 / fit.divisor:f}"
    elif machine == "nu_svr":
        yield f"epsilon = {(solution.rho[1] - solution.rho[0]) / 2:f}"
    yield f"obj = {objective / fit.divisor**2:f}, rho = {rho:f}"
    used = coef != 0
    yield f"nSV = {used.sum()}, nBSV = {(used & (np.abs(coef) >= bounds)).sum()}"
