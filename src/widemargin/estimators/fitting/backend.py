"""Where a fit's rows are kept and its problems are solved: here, unless a cluster stands in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from widemargin.estimators import kernel_choice
from widemargin.estimators.fitting.training import SubproblemResult, Training
from widemargin.estimators.weights import without_weightless
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.solvers.control import Control


class Backend:
    """The calling process. ``widemargin.cluster`` has the other kind."""

    map_units: Callable[..., None] | None = None  # Runs a search's units, if not on our threads.

    def read(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Any, Any]:
        """The checked rows, and their targets and weights in this process's memory."""
        takes = kernel_choice.input_of(estimator.kernel)
        return kernel_choice.checked_rows(estimator, X, takes, reset=True), y, sample_weight

    def prepare(
        self, estimator: Any, rows: Matrix, weights: Floats, control: Control | None = None
    ) -> Training:
        takes = kernel_choice.input_of(estimator.kernel)
        if takes == "vectors" and estimator.kernel != "precomputed":
            rows = without_weightless(rows, weights)
        return estimator._prepare(rows, weights, control)

    def train(
        self,
        estimator: Any,
        training: Training,
        targets: Any,
        weights: Floats,
        control: Control,
        previous: Sequence[SubproblemResult] | None,
    ) -> list[SubproblemResult]:
        return estimator._train(training.gram, targets, weights, control, previous)


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def train_at_venue(*arguments: Any) -> list[SubproblemResult]:
    return current_venue.get().train(*arguments)


current_venue: ContextVar[Backend] = ContextVar("venue", default=Backend())  # noqa: B039
# ``checkpointing`` wraps this.
current_trainer: ContextVar[Callable[..., list[SubproblemResult]]] = ContextVar(
    "trainer", default=train_at_venue
)
