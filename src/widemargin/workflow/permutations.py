"""A p-value: how often the whole procedure scores as well on targets that were shuffled."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from widemargin.estimators.fitting.plan import FitPlan
from widemargin.estimators.fitting.stored import SharingBackend, is_plain
from widemargin.runtime.arrays import Floats, Indices, slices
from widemargin.runtime.notes import note, warn
from widemargin.runtime.threads import run_parallel, serial_blas, using_threads
from widemargin.solvers.control import Control
from widemargin.tables.model import TableModel
from widemargin.tuning.paths import KernelPath, PreparedMachine, Step
from widemargin.tuning.preprocessing import Preprocessing
from widemargin.validation.responses import Responses
from widemargin.validation.scorers import Measure
from widemargin.validation.splitters import Split
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.duration import tracked
from widemargin.workflow.log import tell
from widemargin.workflow.options import Tuning

_TIE = 1e-9
_AT_ONCE = 64  # Permutations whose predictions share their kernel values.


@dataclass(frozen=True)
class Test:
    measure: Measure
    options: Tuning
    shows_progress: bool

    @property
    def count(self) -> int:
        return self.options.permutations or 0

    def rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, number])

    def run(
        self,
        observed: float,
        data: Dataset,
        rescore: Callable[[Dataset], float],
        shared: "Callable[[Test], Iterable[float]] | None",
    ) -> dict[str, float]:
        """``shared`` gives all permutations' scores at once, where that is possible."""
        scores = list[float]()
        try:
            for score in shared(self) if shared else self._one_by_one(data, rescore):
                scores.append(score)
        except KeyboardInterrupt:
            note(f"Interrupted after {len(scores):,} permutations.")
        except (ValueError, ConnectionError) as error:
            warn(f"There is no p-value, as a permutation could not be scored: {error}")
            return {}
        if not scores:
            return {}
        as_good = int(np.sum(~(np.array(scores) < observed - _TIE)))
        p_value = (1 + as_good) / (1 + len(scores))
        how = ""
        if data.groups is not None:
            how = " among groups" if _is_by_group(data) else " within groups"
        tell(
            f"Permutation test: p = {p_value:.3g}. Of {len(scores):,} shuffles of the target{how}, "
            f"{as_good:,} scored as well. Mean {self.measure.shown(float(np.nanmean(scores)))}"
        )
        return {"p_value": p_value}

    def _one_by_one(self, data: Dataset, rescore: Callable[[Dataset], float]) -> Iterator[float]:
        advice = " `tune=False` would be far quicker." * self.options.tune
        for number in tracked(
            range(self.count), self.count, "Permuting", self.shows_progress, advice
        ):
            order = _order(data, self.rng(number))
            y = data.y.iloc[order].set_axis(data.y.index)
            yield rescore(replace(data, y=y, weights=_moved_weights(data, order)))


def _is_by_group(data: Dataset) -> bool:
    """Whether each group has one target, as a patient has one diagnosis for all visits."""
    return bool((pd.DataFrame(data.y).groupby(data.groups).nunique() == 1).all(axis=None))


def _order(data: Dataset, rng: np.random.Generator) -> Indices:
    """For each row, the row whose target it gets."""
    if data.groups is None:
        return rng.permutation(len(data))
    if not _is_by_group(data):
        return _within(data.groups, rng)
    _, firsts, groups = np.unique(data.groups, return_index=True, return_inverse=True)
    return rng.permutation(firsts)[groups]


def _moved_weights(data: Dataset, order: Indices) -> Floats | None:
    """They go with the targets, as they often stand for how the classes were sampled."""
    if data.weights is None or data.groups is None or not _is_by_group(data):
        return None if data.weights is None else data.weights[order]
    means = pd.Series(data.weights).groupby(data.groups).transform("mean").to_numpy()
    return means[order] * np.divide(data.weights, means, out=np.ones(len(means)), where=means > 0)


def _within(blocks: Indices, rng: np.random.Generator) -> Indices:
    order = np.empty(len(blocks), np.intp)
    order[np.argsort(blocks, kind="stable")] = np.lexsort((rng.random(len(blocks)), blocks))
    return order


def can_share(model: TableModel, data: Dataset) -> bool:
    return is_plain(model.estimator) and data.weights is None


def on_shared_matrices(model: TableModel, data: Dataset, splits: list[Split], test: Test) -> Floats:
    """Each permutation's mean score, with one encoding and one kernel matrix for each fold.

    Targets move only within their fold. That keeps the folds stratified, and the test exact.
    """
    folds = np.zeros(len(data), np.intp)
    for number, (_, held) in enumerate(splits):
        folds[held] = number
    with using_threads(model.estimator_.n_jobs), serial_blas:
        scores = [_Fold(model, data, split, folds, test).scores() for split in splits]
    return np.average(scores, axis=0, weights=[len(held) for _, held in splits])


class _Fold:
    def __init__(
        self, model: TableModel, data: Dataset, split: Split, folds: Indices, test: Test
    ) -> None:
        self._split, self._folds, self._test, self._y = split, folds, test, data.y.to_numpy()
        seen, unseen = map(data.take, split)
        self._encoder = encoder = Preprocessing.fit(
            seen.suited(model), seen.X, seen.y, seen.weights
        )
        self._rows, everyone = encoder.encode(unseen.X), np.arange(len(seen))
        known = encoder.rows, encoder.target, seen.weights, everyone
        self._prepared = prepared = PreparedMachine(encoder.adapt(model.estimator), *known)
        self._path = KernelPath(prepared, everyone, None, False)
        self._backend = SharingBackend(prepared.machine, prepared.training, test.count)

    def scores(self) -> list[float]:
        batches = (range(self._test.count)[part] for part in slices(self._test.count, _AT_ONCE))
        return [score for batch in batches for score in self._scores(batch)]

    def _scores(self, numbers: range) -> Iterator[float]:
        orders = [_within(self._folds, self._test.rng(number)) for number in numbers]
        if self._backend.matrix is None:  # Each fit then uses all threads itself.
            steps = list(map(self._train, orders))
        else:
            steps = run_parallel(lambda index: self._train(orders[index]), len(orders))
        for order, step, own in zip(
            orders, steps, self._path.responses(steps, self._rows), strict=True
        ):
            view = Responses(step.machine, own, self._encoder.unscale)
            yield self._test.measure(view, self._rows, self._y[order[self._split[1]]])

    def _train(self, order: Indices) -> Step:
        machine: Any = copy.copy(self._prepared.machine)
        train, training = self._split[0], self._backend.training
        training = replace(training, targets=training.targets[train.searchsorted(order[train])])
        return Step(
            machine, self._backend.train(machine, training, Control(machine.tol), FitPlan()), True
        )
