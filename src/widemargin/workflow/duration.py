"""Warning early that an exact fit will be very long."""

import time
import timeit
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from widemargin.estimators.multi_target import MultiTarget
from widemargin.gram.composed import has_table
from widemargin.runtime.notes import note

Item = TypeVar("Item")

_FEWEST_ROWS = 20_000
_PILOT_ROWS = 3000
_LONG = 90.0  # Seconds.


def warn_if_long(estimator: Any, rows: Any, target: Any) -> None:
    if isinstance(estimator, MultiTarget):
        estimator, target = estimator.estimator, target.iloc[:, 0].to_numpy()
    is_exact = hasattr(estimator, "shrinking") and estimator.kernel != "linear"
    if not is_exact or rows.shape[0] < _FEWEST_ROWS or has_table(estimator.kernel):
        return
    if (seconds := estimate_seconds(estimator, rows, target)) > _LONG:
        note(
            f"One exact fit of {rows.shape[0]:,} rows may take about {_span(seconds)}, or more "
            "if C is large. Far quicker are `machine='low-rank'` (this kernel, approximate) and "
            "`machine='linear'` (exact, with a flat boundary). `folds=0` saves the fits that tune "
            "and score, and `scheduler` spreads the work over a cluster."
        )


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"


def tracked(
    items: Iterable[Item], count: int, title: str, shows_progress: bool, advice: str
) -> Iterator[Item]:
    """``items``, with a progress bar if one is wanted, and a note if they will take long."""
    if shows_progress:
        from rich.console import Console
        from rich.progress import track

        items = track(items, title, count, console=Console(stderr=True), transient=True)
    started = time.monotonic()
    for done, item in enumerate(items):
        if done == 2 and (seconds := (time.monotonic() - started) * count / done) > _LONG:
            note(f"{title} may take about {_span(seconds)}.{advice}")
        yield item


def estimate_seconds(estimator: Any, rows: Any, target: Any) -> float:
    """Extrapolated from a sample: a fit computes about (rows x support vectors) kernel values."""
    count = rows.shape[0]
    index = np.random.default_rng(0).choice(count, min(count, _PILOT_ROWS), replace=False)
    if target is not None:
        index = np.append(index, np.argmax(target != target[index[0]]))  # A second class.
    sample = rows[index]
    pilot = clone(estimator).set_params(max_time=10, verbose=False)
    if getattr(pilot, "probability", False) is True:
        pilot.set_params(probability=False)
    with warnings.catch_warnings(action="ignore"):
        try:
            pilot.fit(sample, None if target is None else target[index])
        except ValueError:  # It may be the sample's fault. If not, the real fit will say so.
            return 0.0
    seconds = min(timeit.repeat(lambda: pilot.predict(sample), number=1, repeat=3))  # One compiles.
    return seconds * (count / len(index)) ** 2
