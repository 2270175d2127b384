"""Successive halving among kinds of model, each of which has a local search of its own.

How much is tried depends on the data alone, never on the clock, so a slow machine makes the same
choice as a fast one.
"""

import math
import time
from contextlib import suppress
from dataclasses import replace
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid

from widemargin.estimators.fitting.backend import Backend
from widemargin.runtime.arrays import Floats
from widemargin.tuning import automatic
from widemargin.tuning.automatic import LocalSearch, Move
from widemargin.tuning.ranges import Axis, Role
from widemargin.tuning.results import SearchResults
from widemargin.tuning.search import SVMSearchCV
from widemargin.tuning.splits import prepared_split, preprocessing_key
from widemargin.tuning.study import Params, Study

_FIRST_ROWS, _FIRST_ROWS_A_CLASS = 2000, 100
_LEAST_GROWTH, _MOST_GROWTH = 1.5, 5  # From one sample to the next.
_SEMIFINALISTS, _FINALISTS = 4, 2
_SPLITS_WITH_MORE_ROWS = 3  # Their held-out rows outnumber those of all the first sample's splits.
_LOWEST_COST_STEP = -1
_FIRST_ROUND: list[Move] = [(0, 0, 0), (1, 0, 0)]
_SECOND_ROUND: list[Move] = [(-1, 0, 0), (1, 0, 0), (0, 1, 0), (0, -1, 0), (1, -1, 0)]


class Entry(NamedTuple):
    """The best setting of one kind, and its score on each split."""

    kind: int
    params: Params
    scores: Floats


class HalvingSearch(SVMSearchCV):
    """``param_grid`` has a grid for each kind, simplest first.

    A grid gives each name one value, or None to search for it. One name may have further values,
    which only the finalists try. The kind that has the estimator's own settings is never dropped on
    the first sample, and so is searched as it would be alone. The results are those of the chosen
    kind.

    Attributes
    ----------
    runner_up_
        The best entry of another grid on the same rows, or else of the same grid, if there is one.
    """

    runner_up_: Entry | None = None

    def _search_without_grid(self, whole: SearchResults, kept: list[SearchResults]) -> bool:
        whole.study.keeps_every_preprocessing = True
        labels = automatic.class_numbers(whole.study)
        first, *larger = automatic.samples(whole, labels, _shares(len(labels), labels.max() + 1))
        kept.append(first)
        searches = self._halve(first, grows=bool(larger))
        for results in larger if first.is_complete else ():
            searches = self._survivors(kept[-1], searches, _FINALISTS, grows=True)
            kept[-1].study.folds.clear()
            del results.study.splits[_SPLITS_WITH_MORE_ROWS:]
            searches = [replace(each, numbers={}) for each in searches]
            _prepare_splits(results, [each.given for each in searches])
            automatic.search_stage(results, searches, False, automatic.WITH_MORE_ROWS)
            if not results.is_complete:
                return False
            kept[:] = [results]
        return first.is_complete

    def _halve(self, results: SearchResults, grows: bool) -> list[LocalSearch]:
        """The rounds on the first sample. Returns the searches that reached the last."""
        own, fixed = self.estimator.get_params(), self._fixed_names
        is_usual = [all(repr([own[n]]) == repr(grid[n]) for n in fixed) for grid in self._grids]
        # The usual kind comes first, so that a search that is cut short has at least that.
        usual = self._start(results, list(compress(self._grids, is_usual)))
        _try(results, usual, _FIRST_ROUND)
        others = [grid for grid, known in zip(self._grids, is_usual, strict=True) if not known]
        searches = usual + self._start(results, others)
        for moves, count in (_FIRST_ROUND, _SEMIFINALISTS), (_SECOND_ROUND, _FINALISTS):
            _try(results, searches, moves)
            if not results.is_complete:
                return []
            searches = self._survivors(results, searches, count, grows)
            searches += [each for each in usual if each not in searches]
        searches += [
            replace(each, given=given, numbers={})
            for each in searches[:_FINALISTS]
            for given in self._variants(each.given)
        ]
        automatic.search_stage(results, searches, True, automatic.NEIGHBOURS)
        return searches

    def _start(self, results: SearchResults, grids: list[Params]) -> list[LocalSearch]:
        firsts = [{name: values and values[:1] for name, values in g.items()} for g in grids]
        _prepare_splits(results, _settings(firsts))
        if results.outcomes and time.time() >= results.deadline:
            results.candidates += _settings(firsts)  # Which leaves the search incomplete.
            return []
        searches = automatic.local_searches(results.study, firsts)
        for each in searches:
            each.axes = [self._limited(axis) for axis in each.axes]
        return searches

    def _limited(self, axis: Axis) -> Axis:
        """With a tiny cost or width, a machine may rank rows well, but gives them one label."""
        if axis.role is Role.COST:
            return replace(axis, lowest=_LOWEST_COST_STEP)
        return replace(axis, highest=axis.last_smooth) if self.scoring == "roc_auc" else axis

    @property
    def _grids(self) -> Any:
        return self.param_grid

    @property
    def _kinds(self) -> list[Params]:
        return _settings(self._grids)

    @property
    def _fixed_names(self) -> list[str]:
        """Those that have one value in each grid."""
        return [name for name, values in self._grids[0].items() if values and len(values) == 1]

    def _variants(self, given: Params) -> list[Params]:
        return [kind for kind in self._kinds if kind != given and self._are_variants(kind, given)]

    def _are_variants(self, first: Params, second: Params) -> bool:
        return all(first[name] == second[name] for name in self._fixed_names)

    def _ranking(self, results: SearchResults) -> list[Entry]:
        """The best entry of each kind, best first, but the simplest that ties with it before it."""
        kinds, best = self._kinds, dict[int, Entry]()
        for number in sorted(results.outcomes, key=lambda number: (-results.mean(number), number)):
            params = results.candidates[number]
            kind = next(k for k, given in enumerate(kinds) if given.items() <= params.items())
            best.setdefault(kind, Entry(kind, params, np.array(results.scores(number))))
        leader, *_ = entries = list(best.values())
        simplest = min(
            (e for e in entries if e is leader or _ties(leader, e)), key=lambda e: e.kind
        )
        return [simplest, *(entry for entry in entries if entry is not simplest)]

    def _survivors(
        self, results: SearchResults, searches: list[LocalSearch], count: int, grows: bool
    ) -> list[LocalSearch]:
        """The first ``count`` of the ranking. Every search is moved to its best point.

        A weak signal favours linear kernels on few rows. So if the sample ``grows``, a kernel that
        has a width goes on too.
        """
        kinds = self._kinds
        for each in searches:
            each.move(results, 0)
        ranked = [s for e in self._ranking(results) for s in searches if s.given == kinds[e.kind]]
        survivors = ranked[:count]
        if grows and not any(map(_has_width, survivors)):
            survivors += [each for each in ranked if _has_width(each)][:1]
        return survivors

    def _set_results(self, results: SearchResults) -> None:
        chosen, *others = self._ranking(results)
        others.sort(key=lambda entry: self._are_variants(entry.params, chosen.params))
        self.runner_up_, given = next(iter(others), None), self._kinds[chosen.kind].items()
        outcomes = results.outcomes.items()
        results.outcomes = {n: o for n, o in outcomes if given <= results.candidates[n].items()}
        super()._set_results(results)


def _has_width(search: LocalSearch) -> bool:
    return any(axis.role is Role.WIDTH for axis in search.axes)


def _try(results: SearchResults, searches: list[LocalSearch], moves: list[Move]) -> None:
    proposed = [(each, point) for each in searches for point in each.untried(moves)]
    automatic.evaluate(results, proposed, is_first=True)


def _settings(grids: list[Params]) -> list[Params]:
    return list(ParameterGrid([{n: values for n, values in g.items() if values} for g in grids]))


def _ties(leader: Entry, other: Entry) -> bool:
    """Whether the lead is within half a standard error of the differences, split by split."""
    if not np.isfinite([leader.scores, other.scores]).all():
        return False
    lead = leader.scores - other.scores
    return bool(lead.mean() <= lead.std() / np.sqrt(4 * len(lead)))


def _shares(n_rows: int, n_classes: int) -> list[float]:
    """Of the rows, in each sample before the whole."""
    growth = n_rows / max(_FIRST_ROWS, _FIRST_ROWS_A_CLASS * n_classes)
    count = math.ceil(math.log(growth, _MOST_GROWTH) - 1e-9) if growth > _LEAST_GROWTH else 0
    return [growth ** (step / count - 1) for step in range(count)]


def _prepare_splits(results: SearchResults, kinds: list[Params]) -> None:
    """All at once, or groups that run side by side would each learn the same widths."""
    study: Study = results.study
    distinct = {preprocessing_key(study.model(given), given): given for given in kinds}

    def prepare(job: tuple[Params, int]) -> None:
        with suppress(ValueError):  # The candidates meet it again, and record it.
            if time.time() < results.deadline:
                prepared_split(study, study.model(job[0]), *job)

    if type(results.backend) is Backend:  # A cluster's workers prepare their own.
        study.in_parallel(prepare, list(product(distinct.values(), range(len(study.splits)))))
