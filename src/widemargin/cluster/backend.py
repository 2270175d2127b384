"""Decides how each fit uses the cluster."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import Client

from widemargin.cluster.actors import Pool, find_workers
from widemargin.cluster.gradient import ShardedGradient
from widemargin.cluster.gram import ShardedGram
from widemargin.cluster.jobs import run_group, spread_problems
from widemargin.cluster.linear import train_linear
from widemargin.cluster.partitions import is_lazy
from widemargin.cluster.rows import ShardedRows
from widemargin.cluster.tables import fit_frame
from widemargin.estimators import kernel_choice
from widemargin.estimators.fitting import diagnosis
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.training import SubproblemResult, Training
from widemargin.estimators.weights import without_weightless
from widemargin.gram.base import require_finite
from widemargin.gram.build import CentredKernel
from widemargin.gram.composed import is_stored
from widemargin.kernels import Linear
from widemargin.kernels.featurewise import WITH_GAMMA
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.memory import require_memory
from widemargin.runtime.notes import note
from widemargin.runtime.threads import using_threads
from widemargin.samples.vectors import Vectors
from widemargin.solvers.certificate import SMALL_ROWS
from widemargin.solvers.control import Control
from widemargin.solvers.dual.gradient import Gradient
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.unchecked import checked
from widemargin.solvers.linear.problem import LinearSolution
from widemargin.solvers.protocol import Gram
from widemargin.tuning.candidate_groups import CandidateGroup, Report
from widemargin.tuning.study import Outcome, Study


class DaskBackend(Backend):
    """The workers keep one set of data at a time: the last that a fit or a search gave them."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._held: Any = None
        self._study: Study | None = None

    def close(self) -> None:
        if self._held is not None:
            self._held.close()
        self._held = self._study = None

    def read(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Any, Any]:
        self.close()
        y, sample_weight = (self._in_memory(values) for values in (y, sample_weight))
        if not is_lazy(X):
            return super().read(estimator, X, y, sample_weight)
        if isinstance(estimator.kernel, str) and estimator.kernel == "precomputed":
            raise ValueError("A precomputed kernel must be in memory: call X.compute() first.")
        rows = self._held = ShardedRows(self.client, X, kernel_choice.input_of(estimator.kernel))
        head = rows.with_retries(lambda: rows.head)
        super().read(estimator, head, None, None)  # Records the columns.
        return rows, y, sample_weight

    def _in_memory(self, values: Any) -> Any:
        return dask.compute(values, scheduler=self.client)[0] if is_lazy(values) else values

    def prepare(
        self, estimator: Any, rows: Matrix, targets: Any, weights: Floats, control: Control
    ) -> Training:
        if not isinstance(rows, ShardedRows):
            return super().prepare(estimator, rows, targets, weights, control)
        stand_ins, centre = np.zeros((2, *rows.shape[1:])), None
        if estimator.kernel in WITH_GAMMA and estimator.gamma == "scale":
            stand_ins = rows.column_moments(weights).stand_ins()
        elif callable(estimator.kernel):  # It may read a frame's columns by name.
            stand_ins = super().read(estimator, rows.head, None, None)[0]
        kernel = kernel_choice.resolve_kernel(estimator, stand_ins, np.ones(2))
        index = np.arange(len(weights))
        if kernel_choice.input_of(estimator.kernel) == "vectors":
            index = without_weightless(index, weights)
        if type(kernel) is Linear and estimator._coefficients_sum_to_zero:
            centre = Vectors(rows[index[:: max(1, len(index) // 256)]]).centre()
        gram = ShardedGram(rows, CentredKernel(kernel, centre), estimator.cache_size).subset(index)
        require_finite(gram.diag())
        diagnosis.check_is_kernel(kernel, gram)
        return Training(rows, targets, weights, kernel, gram, centre)

    def train(
        self, estimator: Any, training: Training, control: Control, plan: FitPlan
    ) -> list[SubproblemResult]:
        gram, problems = training.gram, estimator._n_problems()
        if not isinstance(gram, ShardedGram):
            # A linear kernel's products cost less than their messages would.
            is_brief = len(gram) <= SMALL_ROWS or is_stored(gram) or control.is_overdue()
            if isinstance(training.kernel, Linear | None) or is_brief:
                return super().train(estimator, training, control, plan)
            # A callback and a checkpoint follow every round, so the rounds must run here.
            is_followed = estimator.callback is not None or plan.checkpoint is not None
            if problems >= max(2, len(find_workers(self.client))) and not is_followed:
                return spread_problems(self.client, estimator, training, control, plan)
            rows = self._held = ShardedRows(self.client, training.rows, training.kernel._input)
            centred = CentredKernel(training.kernel, training.centre)
            gram = ShardedGram(rows, centred, estimator.cache_size)
        # With one thread, the problems take turns.
        with using_threads(1 if problems > 1 else None):
            try:
                fits = estimator._train(replace(training, gram=gram), control, plan)
            finally:
                gram.rows.stop_growing()
        # A collection's rows will not be at hand later, so its checks cannot be left to first use.
        with nullcontext() if gram.rows.is_lazy else control.until_overdue():
            fits = [_finished_on_workers(fit, gram) for fit in fits]
        return fits

    def train_linear(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any, control: Control
    ) -> Sequence[LinearSolution]:
        if not is_lazy(X):
            return ()
        if setting := estimator._needs_rows_at_hand():
            what = f"With {setting}, all the rows come into this process. They"
            require_memory(3 * np.nan_to_num(getattr(X, "nbytes", 0)), what, "Leave that out.")
            note(f"All the rows come into this process, as {setting} needs them there.")
            X, y, sample_weight = dask.compute(X, y, sample_weight, scheduler=self.client)
            return estimator._fit_here(X, y, sample_weight, control)
        self.close()
        return train_linear(self.client, estimator, X, y, sample_weight, control)

    def fit_table(self, model: Any, X: Any, y: Any, sample_weight: Any) -> bool:
        is_frame = is_lazy(X) and hasattr(X, "columns") and getattr(y, "ndim", 1) == 1
        if is_frame := is_frame and not hasattr(model.estimator, "estimator"):
            fit_frame(self.client, model, X, y, sample_weight)
        return is_frame

    def gradient(self, problem: Problem, gram: Gram, known: DualSolution | None) -> Gradient:
        kind = ShardedGradient if isinstance(gram, ShardedGram) else Gradient
        return kind(problem, gram, known)

    def run_groups(self, study: Study, groups: Sequence[CandidateGroup], report: Report) -> None:
        if is_lazy(study.X) or is_lazy(study.y):
            raise TypeError(
                "A search copies all rows to each worker, so it takes them from memory. Search on "
                "a sample that fits, and then fit the best setting to the Dask collection."
            )
        if study is not self._study:
            self.close()
            self._held, self._study = Pool(self.client, partial(run_group, study)), study

        def report_each(_: int, finished: dict[int, list[Outcome]]) -> None:
            for number, outcomes in finished.items():
                report(number, outcomes)

        self._held.run(groups, report_each)


def _finished_on_workers(fit: SubproblemResult, gram: Gram) -> SubproblemResult:
    """The certificate needs these products, which would be too much for the client."""
    if fit.solution.is_checked:
        return fit.with_exact_support(gram.matvec)
    return replace(fit, solution=checked(fit.problem, gram.subset(fit.rows), fit.solution))
