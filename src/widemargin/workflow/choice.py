"""The searches of ``train``, and the lines that say what they chose."""

import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin.runtime.native.watch import watching_compilation
from widemargin.runtime.notes import note
from widemargin.tables.trials import Trials
from widemargin.tuning.halving import HalvingSearch
from widemargin.tuning.preprocessing import locate
from widemargin.tuning.search import SVMSearchCV
from widemargin.tuning.study import Params
from widemargin.tuning.tabulated import Tabulated
from widemargin.validation.scorers import Measure
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.folds import Folds
from widemargin.workflow.kinds_of_model import describe
from widemargin.workflow.log import settings_text, tell
from widemargin.workflow.options import Tuning

_INNER_SPLITS = 3  # Of a choice among kinds. With fewer splits, the score errs on the low side.


class NothingWorked(ValueError):
    """Every fit of a search failed. A plain fit then gives the cause, or a model after all."""


@dataclass
class Chooser:
    """``grid`` is a list with one for each kind of model, if it is to choose among several."""

    model: Any
    grid: Any
    folds: Folds
    measure: Measure
    options: Tuning
    shows_progress: bool
    seconds_left: float
    was_interrupted: bool = False
    trials: Trials | None = None
    kernel_tables: dict[str, Tabulated] = field(default_factory=dict)

    def choose(self, data: Dataset) -> Params:
        """The setting of the model that is kept."""
        with watching_compilation() as compiling:
            started, search = time.monotonic(), self._search(data, self.seconds_left, True, False)
        if search.stopped_ == "max_time" and compiling.seconds > 1:
            # Or else the first model after installing would be worse than all later ones.
            note("Compiling took the search's time, so the search starts again.")
            started, search = time.monotonic(), self._search(data, self.seconds_left, True, False)
        else:
            started += compiling.seconds
        self.seconds_left = max(0.0, self.seconds_left - (time.monotonic() - started))
        search.scoring = self.measure.name  # For the record.
        self.was_interrupted, self.trials = search.stopped_ == "interrupt", Trials.of(search)
        self._tell_choice(search)
        if self.was_interrupted:
            note("Interrupted. Training the best setting so far; Ctrl-C again gives up.")
        elif search.stopped_:
            note("The search ended for lack of time. A larger `max_time` lets it go on.")
        return search.best_params_

    def choose_quietly(self, data: Dataset, seconds: float, is_inner: bool) -> Params:
        """The setting of a model that is only scored. An inner search has fewer splits."""
        search = self._search(data, seconds, False, is_inner)
        if search.stopped_ == "interrupt":
            raise KeyboardInterrupt
        if search.stopped_:
            note("`max_time` cut short a search for the held-out score, which may be too low.")
        return search.best_params_

    def _tell_choice(self, search: SVMSearchCV) -> None:
        shown, rows = self.measure.shown, f"{search.n_samples_:,} rows"
        count, score = search.n_splits_, shown(search.best_score_)
        deviation = search.cv_results_["std_test_score"][search.best_index_]
        spread = self.measure.figure(deviation * np.sqrt(count / max(1, count - 1)))
        if not isinstance(search, HalvingSearch):
            best = {n.rpartition("__")[2]: v for n, v in sorted(search.best_params_.items())}
            count = len(search.cv_results_["params"])
            tell(f"Tuned: {settings_text(best)}, the best of {count} settings on {rows}.")
            tell(f"Cross-validated {score} (this chose the setting), with a spread of {spread}")
            return
        chosen = describe(search.best_params_)
        tell(f"Chose {chosen}. On {rows}, cross-validated {score}, with a spread of {spread}")
        if second := search.runner_up_:
            mean = second.scores.mean()
            why = " (as good as a tie)" * bool(mean >= search.best_score_)
            tell(f"Second came {describe(second.params)}, with {shown(mean)}{why}")

    def _search(self, data: Dataset, seconds: float, is_shown: bool, is_inner: bool) -> SVMSearchCV:
        is_halving = isinstance(self.grid, list)
        data = self.folds.sample(data, self.options.tuning_rows)
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        try:
            needs_both = self.measure.name == "roc_auc"
            splits = (self.folds.with_two_classes if needs_both else self.folds.splits)(data)
            search = (HalvingSearch if is_halving else SVMSearchCV)(
                data.suited(self.model),
                self.grid,
                scoring=self.measure.scoring,
                n_jobs=locate(self.model)[1].n_jobs,
                refit=False,
                cv=splits[:_INNER_SPLITS] if is_halving and is_inner else splits,
                verbose=int(self.shows_progress and is_shown),
                max_time=seconds,
            )
            search._kernel_tables = self.kernel_tables  # Nested searches meet the same strings.
            with warnings.catch_warnings(action="ignore"):  # They concern settings that lost.
                if not np.isnan(search.fit(data.X, data.y, **weights).best_score_):
                    return search
        except ValueError:
            pass
        raise NothingWorked("the folds are too small to tune on.")
