"""Saving a long fit's state between rounds, and going on from it."""

import json
import threading
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from widemargin.estimators.fitting.plan import planning
from widemargin.estimators.fitting.training import SubproblemResult, Training, as_float64
from widemargin.gram.deferred import DeferredGram
from widemargin.io.atomic import check_writable, replacing
from widemargin.kernels import Kernel
from widemargin.runtime.arrays import Floats, spread_over
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.samples.checksums import row_checksums
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.dual.unchecked import unchecked

_FORMAT = "widemargin checkpoint 1"
_PROBES = 16
# These steer a run, and have no bearing on the optimum.
_FREE = {"cache_size", "callback", "max_iter", "max_time", "n_jobs", "verbose", "warm_start"}


@contextmanager
def checkpointing(path: FilePath, *, every: float = 60.0) -> Iterator[None]:
    """Save the state of the kernel machine that is fitted in this block, or go on from it.

    If the process dies, running the same code again resumes the fit. The file is removed when the
    block ends, unless an exception or one of the estimator's limits cut the work short.

    Parameters
    ----------
    path : str or path-like
        The checkpoint file. It is replaced atomically.
    every : float, default=60.0
        Seconds between saves.

    Yields
    ------
    None

    Raises
    ------
    ValueError
        If ``every`` is negative. From ``fit``, if the file was made for other data or parameters,
        or is not a checkpoint.

    Warns
    -----
    UserWarning
        If the block fitted no machine that keeps checkpoints. Once, if the file could not be
        replaced or removed, as when another program has it open on Windows: the fit goes on.

    Examples
    --------
    >>> import widemargin as wm
    >>> with wm.checkpointing("fit.ckpt", every=30):
    ...     model = wm.SVC().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    """
    if not every >= 0:
        raise ValueError(f"every must be a number of seconds, 0 or more, not {every!r}.")
    checkpoint = CheckpointFile(Path(path), every)
    with planning(checkpoint=checkpoint):
        yield
    if not checkpoint.was_opened:
        warn(
            "No checkpoint was kept: only the exact kernel machines keep them, when "
            "fitted by the thread that entered the block."
        )
    elif checkpoint.is_finished:
        checkpoint.remove()


def _identity(estimator: Any, training: Training) -> tuple[dict[str, str], Floats]:
    """What a fit is of, and a few kernel values, which also tell users' own kernels apart."""
    rows, targets, weights = training.rows, training.targets, training.weights
    checksums = (
        rows.checksums if hasattr(rows, "checksums") else row_checksums(as_float64(training, rows))
    )
    data = {"X": checksums * (weights > 0), "y": targets, "sample_weight": weights}
    names = {name: joblib.hash(np.ascontiguousarray(values)) for name, values in data.items()}
    names["estimator"] = type(estimator).__name__
    names |= {n: _spelled(v) for n, v in estimator.get_params().items() if n not in _FREE}
    probes = spread_over(len(weights), _PROBES)
    return names, training.gram.block(probes, probes)


def _spelled(value: Any) -> str:
    """The same in every process, which a function's address is not."""
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(value, Kernel | np.random.RandomState) or callable(value):
        return type(value).__name__
    plain = value is None or isinstance(value, str | dict | list | tuple | slice | np.ndarray)
    return joblib.hash(value) if plain else type(value).__name__


class CheckpointFile:
    """Each problem's latest state as one array: steps, coefficients, products and error bounds."""

    def __init__(self, path: Path, every: float) -> None:
        self._path, self._every = path, every
        self._keys: dict[int, str] = {}  # Of the problems that are running.
        self._saved_at: dict[int, float] = {}
        self._lock = threading.RLock()
        self.was_opened = self.is_finished = self._replaces_file = self._has_warned = False

    def open(self, estimator: Any, training: Training) -> "CheckpointFile | None":
        """Begin a fit. None if ``max_time`` ran out in its set-up, and left nothing to record."""
        self.was_opened, self.is_finished = True, False
        if isinstance(training.gram, DeferredGram):
            return None
        self._names, self._probes = _identity(estimator, training)
        self._states = self._read() if self._path.exists() and not self._replaces_file else {}
        self._replaces_file = False
        check_writable(self._path)
        self._write()
        return self

    def load(self, number: int, problem: Problem) -> DualSolution | None:
        """Begin a problem. Return its saved state, if there is one."""
        # One number may stand for a series of problems, as under slack_power.
        terms = np.concatenate([problem.p, problem.lower, problem.upper, problem.ridge])
        key = self._keys[number] = f"problem-{number}-{zlib.crc32(terms.data):08x}"
        self._saved_at[number] = time.monotonic()
        if (state := self._states.get(key)) is None:
            return None
        coef, product, error_bound = np.split(state[1:], [-2 * problem.n_rows, -problem.n_rows])
        return unchecked(coef, product, error_bound, np.empty(0), int(state[0]))

    def is_due(self, number: int) -> bool:
        return time.monotonic() - self._saved_at[number] >= self._every

    def save(self, number: int, solution: DualSolution, is_last: bool) -> None:
        """A problem's last state waits for the next write that is due: there may be thousands."""
        parts = [solution.n_iter], solution.coef, solution.product, solution.error_bound
        with self._lock:
            self._states[self._keys[number]] = np.concatenate(parts)
        if not is_last or time.monotonic() - self._written >= self._every:
            self._write()
        self._saved_at[number] = time.monotonic()

    def close(self, fits: Sequence[SubproblemResult]) -> None:
        self._write()
        # The block's next fit may write over a finished one.
        self.is_finished = self._replaces_file = not any(f.solution.stop.is_limit for f in fits)

    def remove(self) -> None:
        with self._warning_once("removed", "Its fit is finished, so you may delete it."):
            self._path.unlink(missing_ok=True)

    def _write(self) -> None:
        header = json.dumps({"format": _FORMAT, "names": self._names})
        with (
            self._lock,
            self._warning_once("saved", "The fit goes on, and tries again at each save."),
            replacing(self._path) as scratch,
            scratch.open("wb") as file,
        ):
            arrays: dict[str, Any] = {"header": header, "probes": self._probes, **self._states}
            np.savez(file, **arrays)
        self._written = time.monotonic()

    @contextmanager
    def _warning_once(self, action: str, outlook: str) -> Iterator[None]:
        """A checkpoint is there to protect a fit, so its own failure must not end one."""
        try:
            yield
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                reason = error.strerror or error
                warn(f"The checkpoint {self._path} could not be {action}: {reason}. {outlook}")

    def _read(self) -> dict[str, Floats]:
        way_out = "Delete it to start afresh, or give another path."
        try:
            with self._path.open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header, probes = json.loads(str(arrays.pop("header"))), arrays.pop("probes")
            names = {_FORMAT: header["names"]}[header["format"]]
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError) as error:
            raise ValueError(
                f"{self._path} is not a checkpoint that this version wrote, or it is damaged. "
                + way_out
            ) from error
        differing = [name for name in self._names if names.get(name) != self._names[name]]
        # Rounding differs between machines, and with the number of workers.
        slack = 1e-10 * np.abs(self._probes).max()
        if not differing and not np.allclose(probes, self._probes, rtol=0, atol=slack):
            differing = ["kernel"]
        if differing:
            differing = ["estimator"] if "estimator" in differing else differing
            raise ValueError(
                f"The checkpoint {self._path} was made for another fit, which differs from this "
                f"one in: {', '.join(differing)}. {way_out}"
            )
        return arrays
