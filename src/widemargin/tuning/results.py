"""Handing out a search's candidates, and keeping their outcomes as they come."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from widemargin.runtime.threads import run_parallel, thread_count
from widemargin.tuning.callbacks import CallbackTask
from widemargin.tuning.candidate_groups import Report, run_unit
from widemargin.tuning.study import CandidateGroup, Outcome, Params, Study, plan_units

# Calls ``run_unit`` on each unit, anywhere, and passes each finished candidate to the report.
Mapper = Callable[[Study, Sequence[CandidateGroup], Report], None]


def map_on_threads(study: Study, units: Sequence[CandidateGroup], report: Report) -> None:
    """Whole waves of units run side by side. The rest take turns, with their folds side by side."""
    threads = thread_count()
    abreast = len(units) if len(units) >= 2 * threads else len(units) // threads * threads
    if len(units) < threads and len(study.splits) < threads:
        abreast = len(units)
    for unit in units[:abreast]:
        unit.memory_share = 1 / min(threads, abreast)
    run_parallel(lambda index: run_unit(study, units[index], report), abreast)
    for unit in units[abreast:]:
        run_unit(study, unit, report)


@dataclass
class SearchResults:
    """The candidates that were proposed for one study, and the outcomes of those that finished.

    Attributes:
        metric: Of several, the one that steers the search.
        n_samples: How many rows the study's splits draw on.
        on_progress: Called with the ledger whenever it changes.
        tasks: If callbacks watch the search, a task for each fit in turn. A task has a beginning
            and an end of its own, so then no fits share their work.
    """

    study: Study
    mapper: Mapper
    metric: str | None
    n_samples: int
    deadline: float = math.inf
    on_progress: Callable[["SearchResults"], None] = lambda ledger: None
    tasks: Iterator[CallbackTask] | None = None
    candidates: list[Params] = field(default_factory=list, init=False)
    outcomes: dict[int, list[Outcome]] = field(default_factory=dict, init=False)

    def evaluate(self, candidates: Sequence[Params], needs_one: bool) -> range:
        """Returns the candidates' numbers. With ``needs_one``, one may outlast the deadline."""
        numbers = range(len(self.candidates), len(self.candidates) + len(candidates))
        self.candidates += candidates
        units = plan_units(self.study, zip(numbers, candidates, strict=True), self.tasks is None)
        for unit in units:
            if self.tasks is not None:
                unit.tasks = list(islice(self.tasks, len(self.study.splits)))
            unit.deadline, unit.is_first = self.deadline, needs_one and unit is units[0]
        self.on_progress(self)
        self.mapper(self.study, units, self._record)
        return numbers

    def _record(self, number: int, outcomes: list[Outcome]) -> None:
        self.outcomes[number] = outcomes
        self.on_progress(self)

    @property
    def is_complete(self) -> bool:
        return len(self.outcomes) == len(self.candidates)

    def scores(self, number: int) -> list[float]:
        """On each split. Minus infinity where the fit or the scorer failed."""
        return [self._score(outcome) for outcome in self.outcomes[number]]

    def mean(self, number: int) -> float:
        return float(np.mean(self.scores(number)))

    def _score(self, outcome: Outcome) -> float:
        score = outcome["test_scores"]
        if isinstance(score, dict):
            score = score[self.metric] if self.metric in score else next(iter(score.values()))
        return -math.inf if outcome["fit_error"] or math.isnan(score) else score


@contextmanager
def progress_bar(verbose: int, deadline: float) -> Iterator[Callable[[SearchResults], None]]:
    """Shows the share of the proposed candidates that is done, or of the time if that is more."""
    if not verbose:
        yield lambda ledger: None
        return
    from rich import progress as bars
    from rich.console import Console

    started = time.time()
    columns = (bars.BarColumn(), bars.TimeElapsedColumn(), "{task.description}")
    with bars.Progress("Tuning", *columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=1.001)  # At its total, a bar's clock stops.

        def show(ledger: SearchResults) -> None:
            done = list(ledger.outcomes)
            spent = (time.time() - started) / max(deadline - started, 1e-9)
            text = f"{len(done)} of {len(ledger.candidates)} settings, {ledger.n_samples:,} rows"
            if done:
                text += f", best {max(map(ledger.mean, done)):.4f}"
            share = min(1.0, max(spent, len(done) / max(1, len(ledger.candidates))))
            bar.update(task, completed=share, description=text)

        yield show
        bar.update(task, completed=1.001)
