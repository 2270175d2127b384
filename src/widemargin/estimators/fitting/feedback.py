"""What a fit tells its user: progress while it runs, and why it stopped if it fell short."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from widemargin.runtime.notes import warn
from widemargin.runtime.threads import using_threads
from widemargin.solvers.control import Control, Progress, Stop

_CAUSES = {
    Stop.MAX_ITER: "it reached max_iter. Raise max_iter, or scale the features",
    Stop.MAX_TIME: "it reached max_time. Raise max_time, or lower C",
    Stop.CALLBACK: "the callback asked it to stop",
    Stop.PRECISION: (
        "float64 rounding is larger than tol on this problem. Raise tol, lower C, or scale the "
        "features so that the kernel's values are near 1"
    ),
    Stop.STALLED: (
        "the solver could make no more progress, as the problem is too ill-conditioned. Lower C, "
        "or scale the features"
    ),
}


@contextmanager
def fitting(estimator: Any) -> Iterator[None]:
    """Run a fit on its ``n_jobs``. If it fails or is interrupted, put the estimator back."""
    before = dict(vars(estimator))
    try:
        estimator._validate_params()
        with using_threads(estimator.n_jobs):
            yield
    except BaseException:
        estimator.__dict__ = before
        raise


@contextmanager
def controlling(estimator: Any) -> Iterator[Control]:
    """The estimator's limits, wired to its ``callback`` and, if ``verbose``, a progress bar."""
    limits = (estimator.tol, estimator.max_iter, estimator.max_time)
    if not estimator.verbose:
        yield Control(*limits, estimator.callback)
        return
    with _progress_bar(type(estimator).__name__) as show:

        def listener(progress: Progress) -> object:
            show(progress)
            return estimator.callback is not None and estimator.callback(progress)

        yield Control(*limits, listener)


@contextmanager
def _progress_bar(title: str) -> Iterator[Callable[[Progress], None]]:
    """A problem's share done is how far its violation has fallen towards ``tol``, in logarithms."""
    from rich import progress as bars
    from rich.console import Console

    first: dict[int, float] = {}
    shares: dict[int, float] = {}
    columns = (bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn())
    with bars.Progress(title, *columns, "{task.description}", console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=1.0)

        def show(progress: Progress) -> None:
            left = math.log(max(1.0, progress.violation / max(progress.tol, 1e-300)))
            whole = first[progress.problem] = max(left, first.get(progress.problem, 0.0))
            gained = max(0.0, (1 - left / whole if whole else 1) - shares.get(progress.problem, 0))
            shares[progress.problem] = shares.get(progress.problem, 0) + gained
            text = f"violation {progress.violation:.2g}"
            bar.update(task, advance=gained / progress.n_problems, description=text)

        yield show


def warn_if_short(estimator: Any, stops: Sequence[Stop], measure: str) -> None:
    """Warn unless every problem converged. ``measure`` is the certificate's figure for tol."""
    short = [stop for stop in stops if stop is not Stop.CONVERGED]
    if short:
        where = f" on {len(short)} of its {len(stops)} problems" if len(stops) > 1 else ""
        reached = "before its final check, which is left to the first use of certificate_,"
        if estimator.certificate_._is_checked:
            reached = f"at {getattr(estimator.certificate_, measure):.3g},"
        warn(
            f"{type(estimator).__name__} did not converge{where}: it stopped {reached} "
            f"with tol={estimator.tol:g}, because {_CAUSES[short[0]]}.",
            ConvergenceWarning,
        )
