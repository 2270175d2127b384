"""``svm-train``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.cli.console import announcing_compilation, note, say
from widemargin.cli.libsvm import flags, probability
from widemargin.cli.libsvm.flags import NOT_NEGATIVE, POSITIVE, Flag, number, up_to
from widemargin.cli.libsvm.folds import fold_numbers
from widemargin.cli.libsvm.predict import regression_scores
from widemargin.cli.libsvm.weightless import with_weightless
from widemargin.estimators.fitting.training import SubproblemResult
from widemargin.estimators.kernel_choice import resolve_kernel
from widemargin.io.data.libsvm_text import Records, parse_libsvm
from widemargin.io.data.output import check_output
from widemargin.io.foreign.libsvm import KERNELS, kernel_columns, row_numbers, write_model
from widemargin.io.foreign.pairwise import (
    CLASSIFIERS,
    MACHINES,
    REGRESSORS,
    Pairwise,
    in_faster_form,
)
from widemargin.io.foreign.ranges import on_columns
from widemargin.io.foreign.text import are_ints, spelled
from widemargin.runtime.arrays import Floats, Indices, Matrix

_SHARE = number("above 0 and at most 1", lambda value: 0 < value <= 1)
_FOLDS = number("a whole number of 2 or more", lambda value: value >= 2, int)
_FLAGS = {
    "s": Flag("0..4", "C-SVC, nu-SVC, one class, epsilon-SVR or nu-SVR", up_to(4), 0),
    "t": Flag("0..4", "Kernel: linear, polynomial, Gaussian, sigmoid or precomputed", up_to(4), 2),
    "d": Flag("DEGREE", "Of the polynomial kernel", up_to(2**31 - 1), 3, only_with=("t", [1])),
    "g": Flag(
        "GAMMA",
        "The kernel's gamma (default 1 over the largest index)",
        NOT_NEGATIVE,
        only_with=("t", [1, 2, 3]),
    ),
    "r": Flag(
        "COEF0",
        "The constant in the polynomial and sigmoid kernels",
        default=0.0,
        only_with=("t", [1, 3]),
    ),
    "c": Flag(
        "C",
        "The cost of an error, in C-SVC and regression",
        POSITIVE,
        1.0,
        only_with=("s", [0, 3, 4]),
    ),
    "n": Flag("NU", "Of nu-SVC, one class and nu-SVR", _SHARE, 0.5, only_with=("s", [1, 2, 4])),
    "p": Flag(
        "EPSILON", "The half-width of epsilon-SVR's tube", NOT_NEGATIVE, 0.1, only_with=("s", [3])
    ),
    "m": Flag("MB", "Memory for kernel values", POSITIVE, 100.0),
    "e": Flag("TOL", "The violation that counts as converged", POSITIVE, 1e-3),
    "h": Flag("0|1", "Whether to shrink", up_to(1), 1),
    "b": Flag("0|1", "Whether to fit probabilities", up_to(1), 0),
    "w": Flag(
        "FACTOR",
        "Multiplies that class's C, in C-SVC",
        NOT_NEGATIVE,
        repeats=True,
        only_with=("s", [0]),
    ),
    "v": Flag("FOLDS", "Cross-validate, and write no model", _FOLDS),
    "q": flags.QUIET,
}
_LAPLACE_FOLDS = 5
_NOTHING_TO_SOLVE = "optimization finished, #iter = 0\nobj = 0.000000, rho = {}\nnSV = 0, nBSV = 0"


def run(words: Sequence[str]) -> None:
    options, (data, *named) = flags.parse(words, "svm-train", _FLAGS, "training_file [model_file]")
    output = named[0] if named else Path(f"{data.name}.model")
    if not options["v"]:
        check_output(output, data, name="model_file")
    job = _Job.of(options, data, parse_libsvm(data))
    with announcing_compilation():
        if options["v"]:
            _cross_validate(job, options["v"])
        else:
            write_model(_train(job), job.indices, output)


@dataclass
class _Job:
    """A classifier's ``y`` is places in ``labels``, so that its classes are in LIBSVM's order.

    Attributes:
        indices: The file's index for each column of ``X``.
    """

    options: dict[str, Any]
    machine: str
    X: Matrix
    y: Any
    labels: Floats
    indices: Indices
    gamma: float
    tell: Callable[[str], None]

    @classmethod
    def of(cls, options: dict[str, Any], path: Path, records: Records) -> "_Job":
        machine, y, labels = list(MACHINES)[options["s"]], records.labels, np.empty(0)
        if options["t"] == 4:
            indices = row_numbers(path, records)
            X = kernel_columns(path, records, indices)
        else:
            indices = np.unique(records.matrix.indices)
            X = in_faster_form(on_columns(records.matrix, indices))
        if machine in CLASSIFIERS:
            labels, y = _in_order_of_appearance(y)
            for label in options["w"].keys() - set(labels.tolist()):
                note(f"-w names the class {spelled(label)}, which {path} does not have.", "Warning")
        gamma = options["g"] or 1 / max(1, records.matrix.shape[1] - 1)
        tell = (lambda _: None) if options["q"] else say
        return cls(options, machine, X, y, labels, indices, gamma, tell)

    def estimator(self, y: Any) -> Any:
        given, model = self.options, MACHINES[self.machine]()
        parameters = {
            "kernel": list(KERNELS.values())[given["t"]][0],
            **{"degree": given["d"], "gamma": self.gamma, "coef0": given["r"]},
            **{"C": given["c"], "nu": given["n"], "epsilon": given["p"]},
            **{"cache_size": given["m"], "tol": given["e"], "shrinking": bool(given["h"])},
            "probability": bool(given["b"]),
            "warm_start": True,  # Keeps the solutions, for the log.
        }
        if self.machine == "c_svc":
            places = np.unique(y).tolist()
            parameters["class_weight"] = {p: given["w"].get(self.labels[p], 1.0) for p in places}
        return model.set_params(**{k: v for k, v in parameters.items() if hasattr(model, k)})

    def rows(self, wanted: Indices, training: Indices) -> Matrix:
        if self.options["t"] == 4:
            return self.X[np.ix_(wanted, training)]
        return self.X if len(wanted) == len(self.y) else self.X[wanted]

    def weighted(self, rows: Indices) -> Indices:
        """Without those of the classes that -w gives no weight."""
        if self.machine != "c_svc":
            return rows
        factors = np.array([self.options["w"].get(label, 1.0) for label in self.labels])
        return rows[factors[self.y[rows]] > 0]

    def fit(self, rows: Indices) -> Any:
        """The model of the ``weighted`` among these rows. None if they lack two classes."""
        kept, model = self.weighted(rows), None
        y = self.y[kept]
        if self.machine not in CLASSIFIERS or len(np.unique(y)) > 1:
            if self.machine == "nu_svc":
                self._check_nu(*np.unique(y, return_counts=True))
            model = self.estimator(y).fit(self.rows(kept, kept), y)
        if not self.options["q"]:
            for text in self._logs(model, rows, kept):
                say(text)
        return model

    def _logs(self, model: Any, rows: Indices, kept: Indices) -> Iterator[str]:
        flip = -1 if len(getattr(model, "classes_", ())) == 2 else 1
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
        if self.options["n"] > (most := 2 * counts.min() / (counts.min() + counts.max())):
            raise ValueError(
                f"-n {self.options['n']:g} is infeasible: class "
                f"{spelled(self.labels[places[counts.argmin()]])} has {counts.min():,} rows, "
                f"against another's {counts.max():,}. Use -n below {most:.3g}."
            )

    def held_out(self, count: int) -> Floats:
        """For each row, the prediction of a model that was trained without its fold."""
        groups = self.y if self.machine in CLASSIFIERS else np.zeros(len(self.y), np.int64)
        folds, predictions = fold_numbers(groups, count), np.empty(len(self.y))
        for fold in np.unique(folds):
            training, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if not len(training):
                raise ValueError("There are too few rows, in each class, to cross-validate.")
            model, kept = self.fit(training), self.weighted(training)
            if model is None:  # With no weight at all, each pair goes to its later label.
                predictions[held] = self.y[kept if len(kept) else training].max()
            elif hasattr(model, "predict_proba"):  # LIBSVM does not count -w here. predict does.
                chances = model.predict_proba(self.rows(held, kept))
                predictions[held] = model.classes_[chances.argmax(axis=1)]
            else:
                predictions[held] = model.predict(self.rows(held, kept))
        return predictions


def _in_order_of_appearance(y: Floats) -> tuple[Floats, Indices]:
    labels, firsts, places = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)
    return labels[order], np.argsort(order)[places]


def _log(machine: str, fit: SubproblemResult, rho: float) -> Iterator[str]:
    """LIBSVM's lines about one problem."""
    problem, solution = fit.problem, fit.solution
    coef = problem.by_row(solution.coef)
    bounds = (problem.upper - problem.lower)[: len(coef)]
    objective = coef @ solution.product / 2 + problem.linear @ solution.coef
    yield f"optimization finished, #iter = {solution.n_iter}"
    if machine in ("c_svc", "epsilon_svr") and bounds.min() == bounds.max() > 0:
        yield f"nu = {np.abs(coef).mean() / bounds[0]:f}"
    elif machine == "nu_svc":
        yield f"C = {1 / fit.divisor:f}"
    elif machine == "nu_svr":
        yield f"epsilon = {(solution.levels[1] - solution.levels[0]) / 2:f}"
    yield f"obj = {objective / fit.divisor**2:f}, rho = {rho:f}"
    used = coef != 0
    yield f"nSV = {used.sum()}, nBSV = {(used & (np.abs(coef) >= bounds)).sum()}"


def _train(job: _Job) -> Pairwise:
    rows, spread = job.weighted(np.arange(len(job.y))), np.empty(0)
    if job.options["b"] and job.machine in REGRESSORS:
        spread = np.array([probability.laplace_scale(job.y - job.held_out(_LAPLACE_FOLDS))])
        job.tell(f"{probability.LAPLACE} {spread[0]:g}")
    model = job.fit(np.arange(len(job.y)))
    if job.options["b"] and job.machine == "one_class":
        spread = probability.density_marks(model.decision_function(job.X))
        if not len(spread):
            cause = f"fewer than {probability.BINS_A_SIDE} rows are on one side of the boundary"
            note(f"The model has no probabilities: {cause}.", "Warning")
    if not are_ints(job.labels):
        note(
            "Some labels are not whole numbers that C's int holds. Each is a class of its own "
            "here, but LIBSVM's own svm-predict cannot read the model. For regression use -s 3.",
            "Warning",
        )
    parts = _constant(job, rows) if model is None else replace(Pairwise.of(model), spread=spread)
    if job.machine in CLASSIFIERS:
        parts = with_weightless(parts, job.labels, with_sigmoids=job.options["b"])
    if parts.kernel is None:
        return replace(parts, index=job.indices[rows[parts.index]] - 1)
    return parts


def _constant(job: _Job, rows: Indices) -> Pairwise:
    """The model of rows that have one class, or none."""
    cause = "The training data has one class"
    if len(job.labels) > 1:
        cause = "-w leaves fewer than two classes with any weight"
    note(f"{cause}, so the model always predicts the same.", "Warning")
    kernel = resolve_kernel(job.estimator(job.y), job.X, np.ones(len(job.y)))
    nothing, places = (job.X[:0], rows[:0], np.empty((0, 0)), np.empty(0)), np.unique(job.y[rows])
    return Pairwise(job.machine, kernel, *nothing, places, np.zeros(len(places), np.int64))


def _cross_validate(job: _Job, count: int) -> None:
    if count > len(job.y):
        note(f"{count} folds are more than the rows, so each row is left out in turn.", "Warning")
    predictions = job.held_out(count)
    if job.machine in REGRESSORS:
        error, correlation = regression_scores(predictions, job.y)
        say(f"Cross Validation Mean squared error = {error:g}")
        say(f"Cross Validation Squared correlation coefficient = {correlation:g}")
    else:
        say(f"Cross Validation Accuracy = {100 * np.mean(predictions == job.y):g}%")
