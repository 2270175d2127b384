"""Saving a long fit's state between rounds, and going on from it."""

import json
import math
import os
import threading
import time
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from widemargin.estimators.fitting.backend import current_trainer, setting, train_at_venue
from widemargin.estimators.fitting.training import SubproblemResult, Training
from widemargin.gram.deferred import DeferredGram
from widemargin.io.atomic import replacing
from widemargin.kernels import Kernel
from widemargin.runtime.arrays import Floats
from widemargin.samples.checksums import row_checksums
from widemargin.solvers.control import Control, Snapshot, Stop
from widemargin.solvers.dual.decomposition import solve
from widemargin.solvers.dual.problem import DualSolution, Problem
from widemargin.solvers.protocol import Gram

_FORMAT = "widemargin checkpoint 1"
_PROBES = 16
# These steer a run, and have no bearing on the optimum.
_FREE = {"cache_size", "callback", "max_iter", "max_time", "n_jobs", "verbose", "warm_start"}


@contextmanager
def checkpointing(path: str | os.PathLike[str], *, every: float = 60.0) -> Iterator[None]:
    """Save the state of the kernel machine that is fitted in this block, or go on from it.

    If the process dies, running the same code again resumes the fit. The file is removed when the
    block ends, unless an exception or one of the estimator's limits cut the work short.

    Args:
        path: The checkpoint. It is replaced atomically.
        every: Seconds between saves.

    Raises:
        ValueError: From ``fit``, if the file was made for other data or parameters.
    """
    if not every >= 0:
        raise ValueError(f"every must be a number of seconds, 0 or more, not {every!r}.")
    last: Checkpoint | None = None
    was_cut_short = False  # By max_time, in the set-up.

    def train(
        estimator: Any,
        training: Training,
        targets: Any,
        weights: Floats,
        control: Control,
        previous: Sequence[SubproblemResult] | None,
    ) -> list[SubproblemResult]:
        nonlocal last, was_cut_short
        if was_cut_short := isinstance(training.gram, DeferredGram):  # There is nothing to record.
            return train_at_venue(estimator, training, targets, weights, control, previous)
        journal = Checkpoint(Path(path), every, *_identity(estimator, training, targets, weights))
        if Path(path).exists() and not (last and last.is_finished):
            journal.read()
        journal.write()  # A path that cannot be written is found before any work is done.
        last = control.journal = journal
        fits = train_at_venue(estimator, training, targets, weights, control, previous)
        journal.write()
        journal.is_finished = not any(fit.solution.stop.is_limit for fit in fits)
        return fits

    with setting(current_trainer, train):
        yield
    if was_cut_short:
        return
    if last is None:
        warnings.warn(
            "No checkpoint was kept: only SVC, NuSVC, SVR, NuSVR and OneClassSVM keep them, when "
            "fitted by the thread that entered the block.",
            stacklevel=3,
        )
    elif last.is_finished:
        Path(path).unlink(missing_ok=True)


def _identity(
    estimator: Any, training: Training, targets: Any, weights: Floats
) -> tuple[dict[str, str], Floats]:
    """What a fit is of, and a few kernel values, which also tell users' own kernels apart."""
    rows = training.rows
    checksums = rows.checksums if hasattr(rows, "checksums") else row_checksums(rows)
    data = {"X": checksums * (weights > 0), "y": targets, "sample_weight": weights}
    names = {name: joblib.hash(np.ascontiguousarray(values)) for name, values in data.items()}
    names["estimator"] = type(estimator).__name__
    names |= {n: _spelled(v) for n, v in estimator.get_params().items() if n not in _FREE}
    probes = np.arange(0, len(weights), -(-len(weights) // _PROBES))
    return names, training.gram.block(probes, probes)


def _spelled(value: Any) -> str:
    """The same in every process, which a function's address is not."""
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(value, Kernel | np.random.RandomState) or callable(value):
        return type(value).__name__
    plain = value is None or isinstance(value, str | dict | list | tuple | slice | np.ndarray)
    return joblib.hash(value) if plain else type(value).__name__


class Checkpoint:
    """Each problem's latest state, as one array: its steps, coefficients, products and doubts."""

    def __init__(self, path: Path, every: float, names: dict[str, str], probes: Floats) -> None:
        self._path, self._every, self._names, self._probes = path, every, names, probes
        self._states: dict[str, Floats] = {}
        self._running: dict[int, tuple[str, int]] = {}  # Each one's key, and its earlier steps.
        self._noted: dict[int, float] = {}
        self._written = -math.inf
        self._lock = threading.RLock()
        self.is_finished = False

    def solve(
        self,
        problem: Problem,
        gram: Gram,
        control: Control,
        number: int,
        known: DualSolution | None,
        shrinking: bool,
    ) -> DualSolution:
        """The solver's own ``solve``, from this problem's saved state if there is one."""
        # One number may stand for a series of problems, as under slack_power.
        terms = np.concatenate([problem.linear, problem.lower, problem.upper, problem.ridge])
        key, before = f"problem-{number}-{zlib.crc32(terms.data):08x}", 0
        if (state := self._states.get(key)) is not None:
            before, nothing = int(state[0]), np.empty(0)
            coef, product, doubt = np.split(state[1:], [-2 * problem.n_rows, -problem.n_rows])
            known = DualSolution(
                coef, product, doubt, nothing, nothing, math.inf, 0, 0, Stop.MAX_TIME
            )
            problem = replace(problem, start=coef)
        self._running[number], self._noted[number] = (key, before), time.monotonic()
        solution = solve(problem, gram, control, number, known, shrinking)
        self._note(number, solution.n_iter, (solution.coef, solution.product, solution.doubt))
        if time.monotonic() - self._written >= self._every:
            self.write()
        return replace(solution, n_iter=before + solution.n_iter)

    def offer(self, number: int, n_iter: int, snapshot: Callable[[], Snapshot]) -> None:
        if time.monotonic() - self._noted[number] >= self._every:
            self._note(number, n_iter, snapshot())
            self.write()
            self._noted[number] = time.monotonic()

    def _note(self, number: int, n_iter: int, snapshot: Snapshot) -> None:
        key, before = self._running[number]
        with self._lock:
            self._states[key] = np.concatenate([[before + n_iter], *snapshot])

    def write(self) -> None:
        header = json.dumps({"format": _FORMAT, "names": self._names})
        with self._lock, replacing(self._path) as scratch, scratch.open("wb") as file:
            arrays: dict[str, Any] = {"header": header, "probes": self._probes, **self._states}
            np.savez(file, **arrays)
        self._written = time.monotonic()

    def read(self) -> None:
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
        self._states = arrays
