"""What a caller may ask of one solve, apart from its limits."""

from collections.abc import Callable
from typing import NamedTuple

from widemargin.solvers.dual.gradient import Gradient, Snapshot


class SolverOptions(NamedTuple):
    """How to run the dual solver on one problem.

    Attributes
    ----------
    number
        Which of the fit's problems this is, in reports of progress.
    make_gradient
        Takes the problem, its ``Gram`` and an earlier solution. It decides where rows are updated.
    after_round
        Gets the steps taken and a function that takes a snapshot, which a checkpoint may call.
    confirms
        Whether the result is confirmed in float64.
    """

    number: int = 0
    shrinking: bool = True
    make_gradient: Callable[..., Gradient] = Gradient
    after_round: Callable[[int, Callable[[], Snapshot]], None] | None = None
    confirms: bool = True


DEFAULTS = SolverOptions()
