"""Each row's prediction by a machine that was trained on all the others.

What ``gamma="scale"`` and ``class_weight="balanced"`` come to is fixed on all rows.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.stored import is_plain, is_worth_storing
from widemargin.estimators.fitting.training import SubproblemResult, subset_of
from widemargin.estimators.labels import classes_and_labels
from widemargin.estimators.weights import class_weights, sample_weights
from widemargin.gram.build import whole_matrix
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.threads import run_parallel, serial_blas, using_threads
from widemargin.solvers.control import Control
from widemargin.solvers.dual.leave_one_out import left_out_values, rows_that_matter
from widemargin.solvers.protocol import Gram


def left_out_responses(
    fitted: Any, rows: Matrix, y: Any, sample_weight: Any
) -> Callable[[str], Any]:
    """From the name of a method of ``fitted`` to what it gives for each row, without that row."""
    with using_threads(fitted.n_jobs), serial_blas, warnings.catch_warnings(action="ignore"):
        if is_plain(fitted):
            return _from_the_solution(fitted, rows, y, sample_weight)
        return _from_new_fits(fitted, rows, y, sample_weights(sample_weight, len(y))).__getitem__


def _from_the_solution(
    fitted: Any, rows: Matrix, y: Any, sample_weight: Any
) -> Callable[[str], Any]:
    machine, control = clone(fitted), Control(fitted.tol)
    training = machine._prepare(rows, y, sample_weight, Backend(), control)
    fits = machine._train(training, control, FitPlan())
    machine._adopt(training, fits)
    values = machine._decision_values(rows)
    for number, fit in enumerate(fits):
        if len(fit.rows) > 1:  # Or else one side has no weight.
            _replace_values(machine, fit, subset_of(training.gram, fit.rows), values[:, number])
    return lambda method: machine._from_values(method, values)


def _replace_values(machine: Any, fit: SubproblemResult, gram: Gram, values: Floats) -> None:
    problem, solution = fit.problem, fit.solution
    places = rows_that_matter(problem, solution)
    if is_classifier(machine):  # Without the only row of a side, the other side wins.
        for sign in (1, -1):
            if len(side := np.flatnonzero(problem.p * sign < 0)) == 1:
                values[fit.rows[side]], places = -sign, np.setdiff1d(places, side)
    K = whole_matrix(gram) if is_worth_storing(machine, gram, len(places)) else None
    found = left_out_values(problem, gram, K, solution, places, machine.tol)
    values[fit.rows[places]] = found + fit.intercept + solution.rho[0]


def _from_new_fits(fitted: Any, rows: Matrix, y: Any, weights: Floats) -> dict[str, Any]:
    machine = clone(fitted).set_params(n_jobs=None, verbose=0)
    if isinstance(getattr(machine, "gamma", None), str) and isinstance(machine.kernel, str):
        machine.gamma = getattr(fitted, "gamma_", machine.gamma)
    if isinstance(getattr(machine, "class_weight", None), str):
        classes, labels = classes_and_labels(y)
        factors = class_weights(machine.class_weight, classes, labels, weights)
        machine.class_weight = dict(zip(classes.tolist(), factors.tolist(), strict=True))
    methods = [m for m in ("predict", "decision_function", "predict_proba") if hasattr(fitted, m)]

    def respond(row: int) -> list[Any]:
        other = clone(machine).fit(rows, y, np.where(np.arange(len(y)) == row, 0.0, weights))
        return [getattr(other, method)(rows[row : row + 1]) for method in methods]

    found = zip(*run_parallel(respond, len(y)), strict=True)
    return dict(zip(methods, map(np.concatenate, found), strict=True))
