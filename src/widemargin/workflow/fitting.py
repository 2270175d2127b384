"""How ``train`` tunes a model, and scores it on rows that played no part in its making."""

import sys
import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from widemargin.runtime.native.watch import watching_compilation
from widemargin.runtime.notes import note, warn
from widemargin.tables.model import TableModel
from widemargin.tables.trials import Trials
from widemargin.tuning.halving import HalvingSearch
from widemargin.tuning.ranges import searchable
from widemargin.tuning.search import SVMSearchCV
from widemargin.validation.splitters import Split
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.folds import Folds
from widemargin.workflow.kinds_of_model import describe
from widemargin.workflow.log import settings_text, tell
from widemargin.workflow.options import Tuning
from widemargin.workflow.result import HeldOut
from widemargin.workflow.target import Target

# Up to here, one fold is too few rows for a steady score, and a search in each fold costs little.
_MOST_ROWS_NESTED = 1000
_INNER_SPLITS = 3  # Of a choice among kinds. With fewer splits, the score errs on the low side.
_FEWEST_ROWS_FOR_A_BAR = 5000


class _NothingWorked(ValueError):
    """Every fit of a search failed. A plain fit then gives the cause, or a model after all."""


def fit_and_score(
    model: TableModel,
    data: Dataset,
    target: Target,
    options: Tuning,
    fixed: Collection[str],
    kinds: list[dict[str, Any]] | None,
    shows_progress: bool,
) -> tuple[TableModel, HeldOut]:
    """Fit ``model`` to all of ``data``. The estimator's ``fixed`` parameters are not searched.

    ``kinds`` has a grid for each kind of model, if the search is to choose among several.
    """
    if options.folds == 0 or data.y is None:
        return _fit(model, data, shows_progress), HeldOut()
    folds = Folds(model, data, target, options, by_auroc=bool(kinds))
    if folds.count < 2:
        note("There are too few rows, or too few of a second class, to tune or score the model.")
        return _fit(model, data, shows_progress), HeldOut()
    names = [name for name in searchable(model) if name.split("__")[1] not in fixed]
    grid = kinds or dict.fromkeys(names)
    trainer = _Trainer(model, grid, folds, options, shows_progress, options.max_time)
    if options.tune and grid and not folds.can_be_nested:
        note("There are too few rows, or too few of a second class, to tune the model.")
    elif options.tune and grid:
        try:
            return (trainer.nested if len(data) <= _MOST_ROWS_NESTED else trainer.one_fold)(data)
        except _NothingWorked:
            warn("No setting could be scored, so the model is not tuned.")
    return trainer.untuned(data)


@dataclass
class _Trainer:
    """The three ways to a model and its score. A failure in scoring never costs the model."""

    model: Any
    grid: Any
    folds: Folds
    options: Tuning
    shows_progress: bool
    seconds_left: float
    was_interrupted: bool = False
    trials: Trials | None = None

    def untuned(self, data: Dataset) -> tuple[TableModel, HeldOut]:
        fitted, splits = self._final(self.model, data), self.folds.splits(data)
        line = f"Cross-validated {{}} ({len(splits)} folds)"
        return fitted, self._score(data, splits, partial(self._fit_quietly, self.model), line)

    def nested(self, data: Dataset) -> tuple[TableModel, HeldOut]:
        """Nested cross-validation: each fold is scored by a search that never saw it."""

        def tune_and_fit(part: Dataset) -> TableModel:
            search = self._search(part, self.seconds_left / self.folds.count, is_inner=True)
            if search.stopped_ == "interrupt":
                raise KeyboardInterrupt
            if search.stopped_:
                note("`max_time` cut short a search for the held-out score, which may be too low.")
            return self._fit_quietly(clone(self.model).set_params(**search.best_params_), part)

        fitted, splits = self._final(self._choose(data), data), self.folds.splits(data)
        line = f"Held-out {{}} ({len(splits)} folds, each unseen by its own tuning)"
        return fitted, self._score(data, splits, tune_and_fit, line)

    def one_fold(self, data: Dataset) -> tuple[TableModel, HeldOut]:
        """One fold is set aside for the score. The model that is kept has learnt from it too."""
        seen, unseen = split = self.folds.splits(data)[0]
        chosen, scored = self._choose(data.take(seen)), []

        def fit(part: Dataset) -> TableModel:
            scored.append(self._fit_quietly(chosen, part))
            return scored[0]

        line = f"Held-out {{}} ({len(unseen):,} rows that tuning never saw)"
        held_out = self._score(data, [split], fit, line)
        try:
            return self._final(chosen, data), held_out
        except KeyboardInterrupt:
            if not held_out.scores:
                raise
            note(f"Interrupted. Keeping the model of {len(seen):,} rows that was just scored.")
            scored[0]._trials = self.trials
            return scored[0], held_out

    def _choose(self, data: Dataset) -> TableModel:
        """The model with the best setting for ``data``, not yet fitted."""
        with watching_compilation() as compiling:
            started, search = time.monotonic(), self._search(data, self.seconds_left)
        if search.stopped_ == "max_time" and compiling.seconds > 1:
            # Or else the first model after installing would be worse than all later ones.
            note("Compiling took the search's time, so the search starts again.")
            started, search = time.monotonic(), self._search(data, self.seconds_left)
        else:
            started += compiling.seconds
        self.seconds_left = max(0.0, self.seconds_left - (time.monotonic() - started))
        search.scoring = self.folds.measure.name  # For the record.
        self.was_interrupted, self.trials = search.stopped_ == "interrupt", Trials.of(search)
        self._tell_choice(search)
        if self.was_interrupted:
            note("Interrupted. Training the best setting so far; Ctrl-C again gives up.")
        elif search.stopped_:
            note("The search ended for lack of time. A larger `max_time` lets it go on.")
        return clone(self.model).set_params(**search.best_params_)

    def _tell_choice(self, search: SVMSearchCV) -> None:
        shown, rows = self.folds.measure.shown, f"{search.n_samples_:,} rows"
        if not isinstance(search, HalvingSearch):
            best = {n.rpartition("__")[2]: v for n, v in sorted(search.best_params_.items())}
            count = len(search.cv_results_["params"])
            tell(f"Tuned: {settings_text(best)}, the best of {count} settings on {rows}.")
            tell(f"Cross-validated {shown(search.best_score_)} (this chose the setting)")
            return
        score = shown(search.best_score_)
        tell(f"Chose {describe(search.best_params_)}. On {rows}, cross-validated {score}")
        if second := search.runner_up_:
            mean = second.scores.mean()
            why = " (as good as a tie)" * bool(mean >= search.best_score_)
            tell(f"Second came {describe(second.params)}, with {shown(mean)}{why}")

    def _search(self, data: Dataset, seconds: float, is_inner: bool = False) -> SVMSearchCV:
        """An inner search is one whose choice is only scored."""
        is_halving = isinstance(self.grid, list)
        data = self.folds.sample(data, self.options.tuning_rows)
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        try:
            splits = self.folds.tuning_splits(data)
            search = (HalvingSearch if is_halving else SVMSearchCV)(
                self.model,
                self.grid,
                scoring=self.folds.measure.scoring,
                n_jobs=self.model.estimator.n_jobs,
                refit=False,
                cv=splits[:_INNER_SPLITS] if is_halving and is_inner else splits,
                verbose=int(self.shows_progress and not is_inner),
                max_time=seconds,
            )
            with warnings.catch_warnings(action="ignore"):  # They concern settings that lost.
                if not np.isnan(search.fit(data.X, data.y, **weights).best_score_):
                    return search
        except ValueError:
            pass
        raise _NothingWorked("the folds are too small to tune on.")

    def _score(
        self, data: Dataset, splits: list[Split], fit: Callable[[Dataset], Any], line: str
    ) -> HeldOut:
        if self.was_interrupted:
            return HeldOut()
        try:
            held_out = self.folds.hold_out(data, splits, fit)
        except KeyboardInterrupt:
            note("Interrupted while scoring, so the model is kept without that score.")
        except (ValueError, ConnectionError) as error:
            warn(f"The model could not be scored: {error}")
        else:
            tell(line.format(self.folds.shown(held_out.scores)))
            return held_out
        return HeldOut()

    def _final(self, chosen: TableModel, data: Dataset) -> TableModel:
        fitted = _fit(chosen, data, self.shows_progress)
        fitted._trials = self.trials
        return fitted

    def _fit_quietly(self, chosen: TableModel, data: Dataset) -> TableModel:
        """A model that is only scored. The final fit gives the same warnings."""
        with warnings.catch_warnings(action="ignore"):
            return _fit(chosen, data, self.shows_progress)


def _fit(model: Any, data: Dataset, shows_progress: bool) -> Any:
    model = clone(model)
    verbose = model.estimator.verbose
    if shows_progress and sys.stderr.isatty() and len(data) >= _FEWEST_ROWS_FOR_A_BAR:
        model.estimator.verbose = True
    model.fit(data.X, data.y, sample_weight=data.weights)
    model.estimator.verbose = model.estimator_.verbose = verbose
    return model
