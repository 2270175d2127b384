"""What steers a fit, apart from the estimator's parameters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.training import Checkpoint, Subproblem, SubproblemResult
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.control import Control
from widemargin.solvers.dual.options import SolverOptions
from widemargin.solvers.protocol import Gram


class FitPlan(NamedTuple):
    """``fit`` reads the current plan once, and passes it down.

    Attributes
    ----------
    backend
        Where the work runs.
    checkpoint
        Where each problem's state is loaded from and saved to.
    previous
        The results of an earlier fit to start from, one for each problem.
    same_gram
        Whether those were solved on these very kernel values.
    only
        The problems to solve, if the others are solved elsewhere.
    solve
        If given, it gets each subproblem, with its targets and weights, in the estimator's place.
    groups
        A number for each row. Rows that share one stay together in the folds of a calibration.
    """

    backend: Backend = Backend()
    checkpoint: Checkpoint | None = None
    previous: Sequence[SubproblemResult] | None = None
    same_gram: bool = False
    only: Sequence[int] | None = None
    solve: Callable[[Subproblem, Any, Floats], Any] | None = None
    groups: Indices | None = None

    def subproblem(
        self, rows: Indices, gram: Gram, control: Control, number: int, shrinking: bool
    ) -> Subproblem:
        previous = self.previous or ()
        earlier = previous[number] if len(previous) == control.n_problems else None
        options = SolverOptions(number, shrinking, self.backend.gradient)
        return Subproblem(rows, gram, control, options, earlier, self.same_gram, self.checkpoint)


# The public ``with`` blocks have no other way to reach a ``fit``.
current_plan: ContextVar[FitPlan] = ContextVar("plan", default=FitPlan())  # noqa: B039


@contextmanager
def planning(**changes: Any) -> Iterator[None]:
    """Change the plan of the fits that this thread starts in the block."""
    token = current_plan.set(current_plan.get()._replace(**changes))
    try:
        yield
    finally:
        current_plan.reset(token)
