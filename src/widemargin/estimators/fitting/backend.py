"""Where work runs: a fit's problems, its gradient, and a search's groups of candidates."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from widemargin.estimators import kernel_choice
from widemargin.estimators.fitting import diagnosis
from widemargin.estimators.fitting.training import SubproblemResult, Training
from widemargin.estimators.weights import without_weightless
from widemargin.gram.build import CentredKernel
from widemargin.gram.deferred import DeferredGram
from widemargin.gram.plain import StoredGram
from widemargin.kernels import RBF, Linear
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.threads import run_parallel, thread_count
from widemargin.samples.vectors import Vectors
from widemargin.solvers.control import Control
from widemargin.solvers.dual.gradient import Gradient
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.linear.problem import LinearSolution
from widemargin.solvers.protocol import Gram

if TYPE_CHECKING:
    from widemargin.estimators.fitting.plan import FitPlan
    from widemargin.tuning.candidate_groups import CandidateGroup, Report, Study


class Backend:
    """The threads of the calling process. Other backends replace the steps that they move."""

    def read(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Any, Any]:
        """The checked rows, and their targets and weights in this process's memory."""
        takes = kernel_choice.input_of(estimator.kernel)
        is_gaussian = type(estimator.kernel) is RBF or estimator.kernel == "rbf"
        rows = kernel_choice.checked_rows(estimator, X, takes, True, keeps_float32=is_gaussian)
        return rows, y, sample_weight

    def prepare(
        self, estimator: Any, rows: Matrix, targets: Any, weights: Floats, control: Control
    ) -> Training:
        """Settle the kernel and set up its matrix, which is deferred if ``max_time`` runs out."""
        takes = kernel_choice.input_of(estimator.kernel)
        if takes == "vectors" and estimator.kernel != "precomputed":
            rows = without_weightless(rows, weights)
        kernel, centre = kernel_choice.resolve_kernel(estimator, rows, weights), None
        gram: Gram
        if kernel is None:
            gram = StoredGram(diagnosis.symmetrised(kernel_choice.checked_matrix(rows)))
            diagnosis.check_is_kernel(kernel, gram)
            return Training(rows, targets, weights, kernel, gram)
        if type(kernel) is Linear and estimator._coefficients_sum_to_zero:
            centre = Vectors(rows).centre()
        build = partial(CentredKernel(kernel, centre).gram, rows, cache_bytes(estimator.cache_size))
        with control.until_overdue():
            gram = build()
            diagnosis.check_is_kernel(kernel, gram)
            return Training(rows, targets, weights, kernel, gram, centre)
        return Training(rows, targets, weights, kernel, DeferredGram(build, len(weights)), centre)

    def train(
        self, estimator: Any, training: Training, control: Control, plan: "FitPlan"
    ) -> list[SubproblemResult]:
        """Solve each of the estimator's problems."""
        return estimator._train(training, control, plan)

    def train_linear(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any, control: Control
    ) -> Sequence[LinearSolution]:
        """Fit a linear or low-rank machine to rows that are elsewhere. Empty if they are here."""
        return ()

    def fit_table(self, model: Any, X: Any, y: Any, sample_weight: Any) -> bool:
        """Likewise a ``TableModel``. False if the rows are here."""
        return False

    def gradient(self, problem: Problem, gram: Gram, known: DualSolution | None) -> Gradient:
        """What the solver updates in each round. It is kept where the rows of ``gram`` are."""
        return Gradient(problem, gram, known)

    def run_groups(
        self, study: "Study", groups: "Sequence[CandidateGroup]", report: "Report"
    ) -> None:
        """Run each group, and ``report`` each candidate that finishes."""
        # Enough to keep all threads busy run in parallel. The rest take turns, with parallel folds.
        threads = thread_count()
        count = len(groups) if len(groups) >= 2 * threads else len(groups) // threads * threads
        if len(groups) < threads and len(study.splits) < threads:
            count = len(groups)
        for group in groups[:count]:
            group.memory_share = 1 / min(threads, count)
        run_parallel(lambda index: groups[index].run(study, report), count)
        for group in groups[count:]:
            group.run(study, report)
