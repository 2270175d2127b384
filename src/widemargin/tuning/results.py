"""Handing out a search's candidates, and keeping their outcomes as they come."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from widemargin.estimators.fitting.backend import Backend
from widemargin.tuning.callbacks import CallbackTask
from widemargin.tuning.candidate_groups import group_candidates
from widemargin.tuning.study import Outcome, Params, Study


@dataclass
class SearchResults:
    """The candidates that were proposed for one study, and the outcomes of those that finished.

    Attributes
    ----------
    metric
        Of several, the one that steers the search.
    n_samples
        How many rows the study's splits draw on.
    on_progress
        Called with this object whenever it changes.
    tasks
        If callbacks watch the search, a task for each fit in turn. Each must have a beginning and
        an end of its own, so then no fits share their work.
    """

    study: Study
    backend: Backend
    metric: str | None
    n_samples: int
    deadline: float = math.inf
    on_progress: Callable[["SearchResults"], None] = lambda results: None
    tasks: Iterator[CallbackTask] | None = None
    candidates: list[Params] = field(default_factory=list, init=False)
    outcomes: dict[int, list[Outcome]] = field(default_factory=dict, init=False)

    def evaluate(self, candidates: Sequence[Params], needs_one: bool) -> None:
        """With ``needs_one``, one candidate may outlast the deadline."""
        numbered = list(enumerate(candidates, len(self.candidates)))
        self.candidates += candidates
        groups = group_candidates(self.study, numbered, self.tasks is None)
        for group in groups:
            if self.tasks is not None:
                group.tasks = list(islice(self.tasks, len(self.study.splits)))
            group.deadline, group.must_finish = self.deadline, needs_one and group is groups[0]
        self.on_progress(self)
        self.backend.run_groups(self.study, groups, self._record)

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
        yield lambda results: None
        return
    from rich import progress as bars
    from rich.console import Console

    started = time.time()
    columns = (bars.BarColumn(), bars.TimeElapsedColumn(), "{task.description}")
    with bars.Progress("Tuning", *columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=1.001)  # At its total, a bar's clock stops.

        def show(results: SearchResults) -> None:
            done = list(results.outcomes)
            spent = (time.time() - started) / max(deadline - started, 1e-9)
            text = f"{len(done)} of {len(results.candidates)} settings, {results.n_samples:,} rows"
            if done:
                text += f", best {max(map(results.mean, done)):.4f}"
            share = min(1.0, max(spent, len(done) / max(1, len(results.candidates))))
            bar.update(task, completed=share, description=text)

        yield show
        bar.update(task, completed=1.001)
