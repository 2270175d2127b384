"""The search with no grid: a local search over settings, first on samples of large data."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterGrid

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compat import num_samples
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
_FIRST_GAIN, _LATER_GAIN, _PRUNED = 0.25, 1.0, 4.0

# Steps in cost, width and epsilon. Upwards is always towards a closer fit to the training rows.
Move = tuple[int, int, int]
# The origin is at the cautious end of what is usually best.
FIRST_POINTS = [(cost, width, 0) for cost in (0, 1, 2) for width in (0, 1, -1)]
NEIGHBOURS = [(cost, width, 0) for cost in (0, -1, 1) for width in (0, 1, -1)]
NEIGHBOURS += [(0, 0, 1), (0, 0, -1)]
# More rows seldom want a wider kernel than fewer did.
WITH_MORE_ROWS = [(0, 0, 0), (-1, 0, 0), (1, 0, 0), (0, 1, 0), (-1, 1, 0)]


def is_automatic(param_grid: Any) -> bool:
    grids = param_grid if isinstance(param_grid, list) else [param_grid]
    return param_grid is None or any(
        values is None for grid in grids if isinstance(grid, dict) for values in grid.values()
    )


@dataclass
class LocalSearch:
    """Looks around its centre, and moves to the best point seen until that gains nothing.

    Attributes
    ----------
    given
        The settings that are not on an axis.
    numbers
        The candidate's number of each point that has been proposed.
    pruned
        The points that a smaller sample has ruled out.
    """

    given: Params
    axes: list[Axis]
    centre: Point
    numbers: dict[Point, int] = field(default_factory=dict)
    pruned: set[Point] = field(default_factory=set)

    def params(self, point: Point) -> Params:
        steps = zip(self.axes, point, strict=True)
        return self.given | {axis.name: axis.value(step) for axis, step in steps}

    def untried(self, moves: list[Move], start: Point | None = None) -> list[Point]:
        steps = list(zip(self.axes, start or self.centre, strict=True))
        points = (tuple(step + move[axis.role] for axis, step in steps) for move in moves)
        return [p for p in dict.fromkeys(points) if p not in self.numbers and self._allows(p)]

    def next_points(self, near: list[Move], may_jump: bool) -> list[Point]:
        """The untried neighbours. Once there are none, with ``may_jump`` a much narrower kernel."""
        if (points := self.untried(near)) or not may_jump:
            return points
        # Fine structure gives no sign of itself until the kernel is narrow enough to see it.
        return self.untried([(1, 3, 0)], tuple(max(0, step) for step in self.centre))

    def _allows(self, point: Point) -> bool:
        steps = zip(self.axes, point, strict=True)
        inside = all(axis.lowest <= step <= axis.highest for axis, step in steps)
        return inside and point not in self.pruned

    def move(self, results: SearchResults, least_gain: float) -> None:
        scores = self._scores(results)
        best = max(scores, key=lambda point: scores[point].mean())
        if _leads(scores[best], scores[self.centre], least_gain):
            self.centre = best

    def promote(self, results: SearchResults) -> bool:
        """Get ready for a larger sample, and say whether this search is worth continuing."""
        self.move(results, 0)
        scores, self.numbers = self._scores(results), {}
        if len(results.study.splits) > 2:  # Fewer say too little about the noise.
            best = np.array(results.scores(max(results.outcomes, key=results.mean)))
            self.pruned |= {point for point in scores if _leads(best, scores[point], _PRUNED)}
        return self.centre not in self.pruned

    def _scores(self, results: SearchResults) -> dict[Point, Floats]:
        return {point: np.array(results.scores(number)) for point, number in self.numbers.items()}


def _leads(first: Floats, second: Floats, errors: float) -> bool:
    """Whether the first scores' mean is ahead by this many of its standard errors."""
    if not np.isfinite(first).all():
        return False
    return bool(first.mean() - second.mean() > errors * first.std() / np.sqrt(len(first)))


def search_locally(whole: SearchResults, param_grid: Any, kept: list[SearchResults]) -> bool:
    """Search, and say whether it finished in time. ``kept[-1]`` is always the one to report."""
    searches = local_searches(whole.study, param_grid)
    size, seconds = 0, 0.0
    for results in _stages(whole):
        # A stage is worth starting only if it can compare a few settings.
        if size and time.time() + 3 * seconds * (results.n_samples / size) ** 1.5 > whole.deadline:
            return False
        started, centres = time.time(), [each.centre for each in searches]
        if not size:
            kept.append(results)
        try:
            search_stage(results, searches, not size, WITH_MORE_ROWS if size else FIRST_POINTS)
        finally:
            # Larger samples judge better, once they have tried what the smaller ones chose.
            chosen = (each.numbers.get(p) for each, p in zip(searches, centres, strict=True))
            if size and all(number in results.outcomes for number in chosen):
                kept.append(results)
        if not results.is_complete:
            return False
        size, seconds = results.n_samples, (time.time() - started) / len(results.candidates)
        searches = [each for each in searches if each.promote(results)]
    return True


def evaluate(
    results: SearchResults, proposed: list[tuple[LocalSearch, Point]], is_first: bool
) -> None:
    for number, (each, point) in enumerate(proposed, len(results.candidates)):
        each.numbers[point] = number
    candidates = [each.params(point) for each, point in proposed]
    results.evaluate(candidates, needs_one=is_first and not results.outcomes)


def search_stage(
    results: SearchResults, searches: list[LocalSearch], is_first: bool, opening: list[Move]
) -> None:
    """On one sample: try the ``opening`` moves, and then follow the gains."""
    near = NEIGHBOURS if is_first else WITH_MORE_ROWS
    is_cheap = is_first and results.n_samples < _GROWTH * _FEWEST_ROWS
    proposed = [(s, p) for s in searches for p in s.untried(opening)]
    while proposed:
        evaluate(results, proposed, is_first)
        if not results.is_complete:
            return
        for each in searches:
            each.move(results, _FIRST_GAIN if is_first else _LATER_GAIN)
        proposed = [(s, p) for s in searches for p in s.next_points(near, is_cheap)]


def local_searches(study: Study, param_grid: Any) -> list[LocalSearch]:
    """One for each combination of the values that the grid lists."""
    searches = []
    for grid in param_grid if isinstance(param_grid, list) else [param_grid]:
        listed = {name: values for name, values in (grid or {}).items() if values is not None}
        for given in ParameterGrid(listed):
            names = _open_names(study.model(given), grid)
            axes = find_axes(study, given, names) if names else []
            searches.append(LocalSearch(given, axes, (0,) * len(axes)))
    return searches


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
    labels, n = class_numbers(whole.study), whole.n_samples
    fewest = max(_FEWEST_ROWS, _FEWEST_A_CLASS * (labels.max() + 1))
    shares = itertools.takewhile(lambda s: n * s >= fewest, (_GROWTH**-k for k in range(1, 32)))
    return samples(whole, labels, sorted(shares))


def class_numbers(study: Study) -> Indices:
    """Each row's class, counted from 0. Without classes, all are 0."""
    if is_classifier(study.estimator) and np.ndim(study.y) == 1:
        return np.unique(np.asarray(study.y).astype(str), return_inverse=True)[1]
    return np.zeros(num_samples(study.X), np.intp)


def samples(whole: SearchResults, labels: Indices, shares: list[float]) -> Iterator[SearchResults]:
    """Empty results whose splits keep each share of the rows in turn, and last ``whole``."""
    study, n = whole.study, whole.n_samples
    priority = np.random.default_rng(0).permutation(n)
    for share in shares:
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
