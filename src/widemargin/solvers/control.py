"""Limits on a fit, and its reports of progress."""

import copy
import enum
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from widemargin.runtime.threads import check_abandoned, until_abandoned

GRACE = 0.2  # Seconds past max_time in which the work in hand may be finished and checked.


class Stop(enum.Enum):
    """Why a solver returned."""

    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    MAX_TIME = "max_time"
    CALLBACK = "callback"
    PRECISION = "precision"  # Rounding in float64 is as large as the violation.
    STALLED = "stalled"

    @property
    def is_limit(self) -> bool:
        """Whether the user's limit ended a fit that could have gone on."""
        return self in (Stop.MAX_ITER, Stop.MAX_TIME, Stop.CALLBACK)


@dataclass(frozen=True)
class Progress:
    """What a ``callback`` receives after each round of the solver.

    Attributes
    ----------
    problem : int
        Which binary problem this round belongs to, counted from 0.
    n_problems : int
        How many binary problems the fit has.
    n_iter : int
        Steps taken on this problem.
    violation : float
        The solver's current estimate of the quantity that ``tol`` bounds.
    tol : float
        The violation at which this problem has converged.
    elapsed : float
        Seconds since the fit began.
    """

    problem: int
    n_problems: int
    n_iter: int
    violation: float
    tol: float
    elapsed: float


class Control:
    """One for each fit, shared by its problems. ``listener`` returns True to stop them all."""

    def __init__(
        self,
        tol: float,
        max_iter: int = -1,
        max_time: float | None = None,
        listener: Callable[[Progress], object] | None = None,
    ) -> None:
        self.tol = tol
        self.max_iter = max_iter if max_iter >= 0 else 2**62
        self.limits_steps = max_iter >= 0
        self.n_problems = 1
        self._max_time = math.inf if max_time is None else max_time
        self._listener = listener
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._told_to_stop = False

    def quiet(self, tol: float) -> "Control":
        """The same limits for a side problem, with its own ``tol`` and no listener."""
        control = copy.copy(self)
        control.tol, control._listener = tol, None
        return control

    @property
    def seconds_left(self) -> float:
        """Until ``max_time``. Negative after it, and infinite without one."""
        return self._started + self._max_time - time.monotonic()

    @property
    def is_watched(self) -> bool:
        """Whether ``report`` may do more than count the steps."""
        return self._listener is not None or self._told_to_stop or self._max_time < math.inf

    def is_overdue(self, grace: float = GRACE) -> bool:
        """Whether ``max_time`` and the ``grace`` after it have passed. No work may start then."""
        return self.seconds_left <= -grace

    def until_overdue(self, grace: float = GRACE) -> AbstractContextManager[None]:
        """Leave the block, at one of its ``check_abandoned``, once the fit ``is_overdue``."""
        if self._max_time == math.inf:
            return nullcontext()
        return until_abandoned(lambda: self.is_overdue(grace))

    def report(self, problem: int, n_iter: int, violation: float, tol: float) -> Stop | None:
        """Pass on a round's progress, and say whether a limit ends the fit."""
        check_abandoned()
        elapsed = time.monotonic() - self._started
        if self._listener is not None:
            progress = Progress(problem, self.n_problems, n_iter, violation, tol, elapsed)
            with self._lock:
                self._told_to_stop = self._told_to_stop or bool(self._listener(progress))
        if self._told_to_stop:
            return Stop.CALLBACK
        if elapsed >= self._max_time:
            return Stop.MAX_TIME
        return Stop.MAX_ITER if n_iter >= self.max_iter else None
