"""The search with no grid: a climb over a lattice of settings, first on samples of large data."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterGrid

from widemargin.runtime.arrays import Floats, Indices
from widemargin.tuning.preprocessing import locate
from widemargin.tuning.ranges import Axis, find_axes, searchable
from widemargin.tuning.results import SearchResults
from widemargin.tuning.study import Params, Study

Point = tuple[int, ...]  # A step on each axis.

_GROWTH = 4  # From one sample to the next.
_FEWEST_ROWS, _FEWEST_A_CLASS = 1500, 500  # Smaller samples save little, and mislead.
_RARE = 20  # A sample keeps this many rows of each class, if it has them.
# In standard errors of a mean score: the least gain that is followed at first, and with more rows,
# where a step costs more; and how far behind a setting must be not to be tried with more rows.
_FIRST_GAIN, _LATER_GAIN, _HOPELESS = 0.25, 1.0, 4.0

# Steps in cost, width and epsilon. Upwards is always towards a closer fit to the training rows.
Move = tuple[int, int, int]
# The origin is at the cautious end of what is usually best.
_FIRST_LOOK = [(cost, width, 0) for cost in (0, 1, 2) for width in (0, 1, -1)]
_AROUND = [(cost, width, 0) for cost in (0, -1, 1) for width in (0, 1, -1)]
_AROUND += [(0, 0, 1), (0, 0, -1)]
# More rows seldom want a wider kernel than fewer did.
_WITH_MORE_ROWS = [(0, 0, 0), (-1, 0, 0), (1, 0, 0), (0, 1, 0), (-1, 1, 0)]


def is_automatic(param_grid: Any) -> bool:
    grids = param_grid if isinstance(param_grid, list) else [param_grid]
    return param_grid is None or any(
        values is None for grid in grids if isinstance(grid, dict) for values in grid.values()
    )


@dataclass
class LocalSearch:
    """Looks around its centre, and moves to the best point seen until that gains nothing.

    Attributes:
        given: The settings that are not on an axis.
        numbers: The ledger's number for each point that has been proposed.
        hopeless: The points that a smaller sample has ruled out.
    """

    given: Params
    axes: list[Axis]
    centre: Point
    numbers: dict[Point, int] = field(default_factory=dict)
    hopeless: set[Point] = field(default_factory=set)

    def params(self, point: Point) -> Params:
        steps = zip(self.axes, point, strict=True)
        return self.given | {axis.name: axis.value(step) for axis, step in steps}

    def untried(self, moves: list[Move], start: Point | None = None) -> list[Point]:
        steps = list(zip(self.axes, start or self.centre, strict=True))
        points = (tuple(step + move[axis.role] for axis, step in steps) for move in moves)
        return [p for p in dict.fromkeys(points) if p not in self.numbers and self._allows(p)]

    def afar(self) -> list[Point]:
        """Fine structure gives no sign of itself until the kernel is narrow enough to see it."""
        return self.untried([(1, 3, 0)], tuple(max(0, step) for step in self.centre))

    def _allows(self, point: Point) -> bool:
        steps = zip(self.axes, point, strict=True)
        inside = all(axis.lowest <= step <= axis.highest for axis, step in steps)
        return inside and point not in self.hopeless

    def move(self, ledger: SearchResults, least_gain: float) -> None:
        scores = self._scores(ledger)
        best = max(scores, key=lambda point: scores[point].mean())
        if _leads(scores[best], scores[self.centre], least_gain):
            self.centre = best

    def graduate(self, ledger: SearchResults) -> bool:
        """Get ready for a larger sample, and say whether this climb deserves one."""
        self.move(ledger, 0)
        scores, self.numbers = self._scores(ledger), {}
        if len(ledger.study.splits) > 2:  # Fewer say too little about the noise.
            best = np.array(ledger.scores(max(ledger.outcomes, key=ledger.mean)))
            self.hopeless |= {point for point in scores if _leads(best, scores[point], _HOPELESS)}
        return self.centre not in self.hopeless

    def _scores(self, ledger: SearchResults) -> dict[Point, Floats]:
        return {point: np.array(ledger.scores(number)) for point, number in self.numbers.items()}


def _leads(first: Floats, second: Floats, errors: float) -> bool:
    """Whether the first scores' mean is ahead by this many of its standard errors."""
    if not np.isfinite(first).all():
        return False
    return bool(first.mean() - second.mean() > errors * first.std() / np.sqrt(len(first)))


def climb(whole: SearchResults, param_grid: Any, kept: list[SearchResults]) -> bool:
    """Search, and say whether it finished in time. ``kept[-1]`` is always the ledger to report."""
    climbs = _climbs(whole.study, param_grid)
    size, seconds = 0, 0.0
    for ledger in _stages(whole):
        # A stage is worth starting only if it can compare a few settings.
        if size and time.time() + 3 * seconds * (ledger.n_samples / size) ** 1.5 > whole.deadline:
            return False
        started, centres = time.time(), [each.centre for each in climbs]
        if not size:
            kept.append(ledger)
        try:
            _climb_stage(ledger, climbs, is_first=not size)
        finally:
            # Larger samples judge better, once they have tried what the smaller ones chose.
            chosen = (each.numbers.get(p) for each, p in zip(climbs, centres, strict=True))
            if size and all(number in ledger.outcomes for number in chosen):
                kept.append(ledger)
        if not ledger.is_complete:
            return False
        size, seconds = ledger.n_samples, (time.time() - started) / len(ledger.candidates)
        climbs = [each for each in climbs if each.graduate(ledger)]
    return True


def _climb_stage(ledger: SearchResults, climbs: list[LocalSearch], is_first: bool) -> None:
    near = _AROUND if is_first else _WITH_MORE_ROWS
    is_cheap = is_first and ledger.n_samples < _GROWTH * _FEWEST_ROWS
    proposed = [(c, p) for c in climbs for p in c.untried(_FIRST_LOOK if is_first else near)]
    while proposed:
        for number, (each, point) in enumerate(proposed, len(ledger.candidates)):
            each.numbers[point] = number
        candidates = [each.params(point) for each, point in proposed]
        ledger.evaluate(candidates, needs_one=is_first and not ledger.outcomes)
        if not ledger.is_complete:
            return
        for each in climbs:
            each.move(ledger, _FIRST_GAIN if is_first else _LATER_GAIN)
        proposed = [
            (c, p) for c in climbs for p in c.untried(near) or (c.afar() if is_cheap else [])
        ]


def _climbs(study: Study, param_grid: Any) -> list[LocalSearch]:
    """One for each combination of the values that the grid lists."""
    climbs = []
    for grid in param_grid if isinstance(param_grid, list) else [param_grid]:
        listed = {name: values for name, values in (grid or {}).items() if values is not None}
        for given in ParameterGrid(listed):
            names = _open_names(study.model(given), grid)
            axes = find_axes(study, given, names) if names else []
            climbs.append(LocalSearch(given, axes, (0,) * len(axes)))
    return climbs


def _open_names(model: Any, grid: Params | None) -> list[str]:
    known, (prefix, machine) = searchable(model), locate(model)
    if grid is None and not known:
        raise ValueError(
            f"SVMSearchCV can choose ranges only for widemargin's machines, alone or at the end of "
            f"a Pipeline or TableModel, and this is a {type(machine).__name__}. Give a param_grid."
        )
    names = known if grid is None else [name for name in grid if grid[name] is None]
    # A grid may list several kernels, of which only some have a width.
    if unknown := [n for n in names if n not in known and not (known and n == f"{prefix}gamma")]:
        raise ValueError(
            f"param_grid has None for {unknown[0]!r}, but this model's automatic ranges are "
            f"{known}. List the values to try, such as [None] for None itself."
        )
    return [name for name in names if name in known]


def _stages(whole: SearchResults) -> Iterator[SearchResults]:
    """Ledgers whose splits keep a growing share of the rows, and last ``whole``."""
    study, n = whole.study, whole.n_samples
    labels = np.zeros(n, np.intp)
    if is_classifier(study.estimator) and np.ndim(study.y) == 1:
        labels = np.unique(np.asarray(study.y).astype(str), return_inverse=True)[1]
    fewest = max(_FEWEST_ROWS, _FEWEST_A_CLASS * (labels.max() + 1))
    shares = itertools.takewhile(lambda s: n * s >= fewest, (_GROWTH**-k for k in range(1, 32)))
    priority = np.random.default_rng(0).permutation(n)
    for share in reversed(list(shares)):
        # Held-out rows cost little, and their number decides the noise in a score.
        splits = [
            (_thinned(train, labels, priority, share), _thinned(test, labels, priority, 4 * share))
            for train, test in study.splits
        ]
        yield replace(whole, study=replace(study, splits=splits), n_samples=round(n * share))
    yield whole


def _thinned(rows: Indices, labels: Indices, priority: Indices, share: float) -> Indices:
    """``share`` of each class among ``rows``."""
    ordered = rows[np.lexsort((priority[rows], labels[rows]))]
    classes = np.split(ordered, np.flatnonzero(np.diff(labels[ordered])) + 1)
    return np.sort(np.concatenate([c[: max(_RARE, round(share * len(c)))] for c in classes]))
