"""One library on one workload, in a process of its own."""

import importlib
import importlib.util
import multiprocessing
import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.measuring import measured, timed
from benchmarks.optimality import violation

OURS, INTELEX, SKLEARN = "widemargin", "sklearnex.svm", "sklearn.svm"
HAS_INTELEX = importlib.util.find_spec("sklearnex") is not None
_LONG_PREDICTION = 3  # One of more seconds than this is timed once.
_NAMES = {OURS: "widemargin", INTELEX: "intelex", SKLEARN: "scikit-learn"}


@dataclass(frozen=True)
class Entry:
    """``as_sparse`` hands over a CSR matrix where the workload has an array."""

    library: str
    precision: str = "float64"
    as_sparse: bool = False

    def __str__(self):
        precision = f" {self.precision}" if self.library == INTELEX else ""
        return f"{_NAMES[self.library]}{precision}{' sparse' if self.as_sparse else ''}"


@dataclass(frozen=True)
class Run:
    """Seconds to fit, seconds to predict by precision, and the megabytes that the fit added."""

    fit: float
    predict: dict
    megabytes: float
    violation: float | None


class Contender:
    def __init__(self, entry, machine, parameters, data_file):
        self.entry, self.runs = entry, []
        self._pipe, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(far_end, entry, machine, parameters, data_file), daemon=True
        )
        self._process.start()
        far_end.close()
        self._pipe.recv()  # It is warm.

    def run(self, limit=None):
        """Time one fit. Return False, and end the process, if it passes ``limit`` seconds."""
        self._pipe.send(None)
        if not self._pipe.poll(limit):
            self.close()
            return False
        self._pipe.recv()
        self.runs.append(self._pipe.recv())
        return True

    def close(self):
        self._process.kill()
        self._process.join()


def warm_up(model, X, y, X_test):
    """Load compiled code and start threads, on a small share of the rows."""
    step = max(1, len(y) // 1500)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[::step], y[::step]).predict(X_test[:500])


def _serve(pipe, entry, machine, parameters, data_file):
    X, y, X_test, _ = pickle.loads(Path(data_file).read_bytes())
    form = sparse.csr_matrix if entry.as_sparse else lambda rows: rows
    is_ours = entry.library == OURS
    dtype = X.dtype if is_ours else entry.precision  # Only the peers get the type that suits them.
    X, X_test = (form(rows).astype(dtype, copy=False) for rows in (X, X_test))
    cache = {} if is_ours else {"cache_size": 2000}
    model = getattr(importlib.import_module(entry.library), machine)(**parameters, **cache)
    warm_up(model, X, y, X_test)
    pipe.send(None)
    predict = {}
    checked = {}  # Equal coefficients need only one check.
    while True:
        pipe.recv()
        seconds, megabytes = measured(model.fit, X, y)
        pipe.send(None)
        predict, found = dict(predict), None
        for precision in ("float32", "float64") if is_ours else (entry.precision,):
            if is_ours:
                model.set_params(precision=precision).predict(X_test[:500])
            if predict.get(precision, 0) < _LONG_PREDICTION:
                predict[precision] = timed(model.predict, X_test)[0]
        if is_ours:
            key = pickle.dumps((np.asarray(model.support_), model.dual_coef_))
            found = checked[key] = checked.get(key) or violation(model, X, y)
        pipe.send(Run(seconds, predict, megabytes, found))
