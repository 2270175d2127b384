"""How ``train`` tunes a model, and scores it on rows that played no part in its making."""

import sys
import time
import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sklearn.base import clone

from widemargin.cli.console import note, say, settings_text
from widemargin.cli.dataset import Dataset
from widemargin.cli.folds import Folds
from widemargin.cli.options.groups import Tuning
from widemargin.runtime.compat import numba_event
from widemargin.tables.trials import Trials
from widemargin.tuning.ranges import searchable
from widemargin.tuning.search import SVMSearchCV

# Up to here, one fold is too few rows for a steady score, and a search in each fold costs little.
_MOST_ROWS_NESTED = 1000
_FEWEST_ROWS_FOR_A_BAR = 5000


def fit_and_score(
    model: Any,
    data: Dataset,
    options: Tuning,
    fixed: Collection[str],
    positive: Any = None,
    rarer: Any = None,
) -> Any:
    """Fit ``model`` to all of ``data``. The estimator's ``fixed`` parameters are not searched.

    Of two classes, scores are about the ``positive`` one. Without it auPRC is about the ``rarer``.
    """
    if options.folds == 0 or data.y is None:
        return _fit(model, data)
    folds = Folds(model, data, options, positive, rarer)
    if folds.count < 2:
        note("There are too few rows, or too few of a second class, to tune or score the model.")
        return _fit(model, data)
    names = [name for name in searchable(model) if name.split("__")[1] not in fixed]
    if options.tune and names and not folds.can_be_nested:
        note("There are too few rows, or too few of a second class, to tune the model.")
    elif options.tune and names:
        tune = _tune_in_each_fold if len(data) <= _MOST_ROWS_NESTED else _tune_and_hold_out
        try:
            return tune(_Tuner(model, names, folds, options), data)
        except _NothingWorked:
            note("No setting could be scored, so the model is not tuned.", "Warning")
    fitted = _fit(model, data)
    _cross_validate(folds, data, lambda part: _fit(model, part, quietly=True), "Cross-validated")
    return fitted


class _NothingWorked(Exception):
    """Every fit of a search failed. A plain fit then gives the cause, or a model after all."""


class _Tuner:
    """Chooses a model's open settings, and remembers how that went."""

    def __init__(self, model: Any, names: list[str], folds: Folds, options: Tuning) -> None:
        self._model, self._names, self._options, self.folds = model, names, options, folds
        self._seconds_left = options.max_time
        self.interrupted = False
        self.trials: Trials | None = None

    def choose(self, data: Dataset) -> Any:
        """The model with the best setting for ``data``, not yet fitted."""
        compiling: list[float] = []
        with numba_event.install_timer("numba:compile", compiling.append):
            started, search = time.monotonic(), self._search(data, self._seconds_left, verbose=1)
        if search.stopped_ == "max_time" and sum(compiling) > 1:
            # Or else the first model after installing would be worse than all later ones.
            note("Compiling took the search's time, so the search starts again.")
            started, search = time.monotonic(), self._search(data, self._seconds_left, verbose=1)
        elif compiling:
            started += sum(compiling)
        self._seconds_left = max(0.0, self._seconds_left - (time.monotonic() - started))
        search.scoring = self.folds.scoring  # Its name, for the record.
        self.interrupted, self.trials = search.stopped_ == "interrupt", Trials.of(search)
        self._describe(search)
        return clone(self._model).set_params(**search.best_params_)

    def fit_fold(self, data: Dataset) -> Any:
        """Tune and train again from the start, on a fold's share of the time that is left."""
        search = self._search(data, self._seconds_left / self.folds.count, verbose=0)
        if search.stopped_ == "interrupt":
            raise KeyboardInterrupt
        return _fit(clone(self._model).set_params(**search.best_params_), data, quietly=True)

    def _search(self, data: Dataset, seconds: float, verbose: int) -> SVMSearchCV:
        data = self.folds.sample(data, self._options.tuning_rows)
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        try:
            search = SVMSearchCV(
                self._model,
                dict.fromkeys(self._names),
                scoring=self.folds.scorer,
                n_jobs=self._model.estimator.n_jobs,
                refit=False,
                cv=self.folds.splits(data),
                verbose=verbose,
                max_time=seconds,
            )
            with warnings.catch_warnings(action="ignore"):  # They concern settings that lost.
                search.fit(data.X, data.y, **weights)
        except ValueError as error:
            raise _NothingWorked from error
        if np.isnan(search.best_score_):
            raise _NothingWorked
        return search

    def _describe(self, search: SVMSearchCV) -> None:
        chosen = {
            name.rpartition("__")[2]: value for name, value in sorted(search.best_params_.items())
        }
        say(
            f"Tuned: {settings_text(chosen)}, the best of {len(search.cv_results_['params'])} "
            f"settings on {search.n_samples_:,} rows."
        )
        say(f"Cross-validated {self.folds.shown(search.best_score_)} (this chose the setting)")
        if self.interrupted:
            note("Interrupted. Training the best setting so far; Ctrl-C again gives up.")
        elif search.stopped_:
            note("The search ended for lack of time. A larger --max-time lets it go on.")

    def finish(self, chosen: Any, data: Dataset) -> Any:
        fitted = _fit(chosen, data)
        fitted._trials = self.trials
        return fitted


def _tune_in_each_fold(tuner: _Tuner, data: Dataset) -> Any:
    """Nested cross-validation: each fold is scored by a search that never saw it."""
    fitted = tuner.finish(tuner.choose(data), data)
    if not tuner.interrupted:
        remark = ", each unseen by its own tuning"
        _cross_validate(tuner.folds, data, tuner.fit_fold, "Held-out", remark)
    return fitted


def _tune_and_hold_out(tuner: _Tuner, data: Dataset) -> Any:
    """One fold is set aside for the score. The model that is kept has learnt from it as well."""
    seen, unseen = map(data.take, tuner.folds.splits(data)[0])
    chosen = tuner.choose(seen)
    if tuner.interrupted:
        return tuner.finish(chosen, data)
    try:
        partial = _fit(chosen, seen, quietly=True)
        scores = tuner.folds.scores(partial, unseen)
    except (KeyboardInterrupt, ValueError) as error:
        _say_unscored(error)
        return tuner.finish(chosen, data)
    say(f"Held-out {tuner.folds.shown(*scores)} ({len(unseen):,} rows that tuning never saw)")
    try:
        return tuner.finish(chosen, data)
    except KeyboardInterrupt:
        note(f"Interrupted. Keeping the model of {len(seen):,} rows that was just scored.")
        partial._trials = tuner.trials
        return partial


def _cross_validate(
    folds: Folds, data: Dataset, fit: Callable[[Dataset], Any], title: str, remark: str = ""
) -> None:
    """Print the mean score of ``fit``. A failure here never costs the model."""
    try:
        splits = folds.splits(data)
        scores = [folds.scores(fit(data.take(seen)), data.take(unseen)) for seen, unseen in splits]
    except (KeyboardInterrupt, ValueError, ConnectionError, _NothingWorked) as error:
        _say_unscored(error)
    else:
        means = np.average(scores, axis=0, weights=[len(unseen) for _, unseen in splits])
        say(f"{title} {folds.shown(*means)} ({len(splits)} folds{remark})")


def _say_unscored(error: BaseException) -> None:
    if isinstance(error, KeyboardInterrupt):
        note("Interrupted while scoring, so the model is kept without that score.")
    else:
        cause = str(error) or "the folds are too small to tune on."
        note(f"The model could not be scored: {cause}", "Warning")


def _fit(model: Any, data: Dataset, quietly: bool = False) -> Any:
    model = clone(model)
    verbose = model.estimator.verbose
    if sys.stderr.isatty() and len(data) >= _FEWEST_ROWS_FOR_A_BAR:
        model.estimator.verbose = True
    with warnings.catch_warnings(action="ignore" if quietly else None):
        model.fit(data.X, data.y, sample_weight=data.weights)
    model.estimator.verbose = model.estimator_.verbose = verbose
    return model
