"""``SVMSearchCV``."""

import itertools
import math
import time
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.callback import with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import indexable

from widemargin.estimators.fitting.backend import (
    current_trainer,
    current_venue,
    setting,
    train_at_venue,
)
from widemargin.estimators.fitting.feedback import fitting
from widemargin.runtime.compat import Interval, check_method_params, num_samples
from widemargin.runtime.threads import serial_blas, using_threads
from widemargin.tables.model import TableModel
from widemargin.tables.trials import Trials
from widemargin.tuning.automatic import climb, is_automatic
from widemargin.tuning.callbacks import CallbackTask
from widemargin.tuning.candidate_groups import Report
from widemargin.tuning.results import SearchResults, map_on_threads, progress_bar
from widemargin.tuning.study import CandidateGroup, Study


class SVMSearchCV(GridSearchCV):
    """Cross-validated search that shares kernel work. A drop-in for ``GridSearchCV``.

    Ctrl-C ends the search, and the best setting so far is then refitted as usual.

    Callbacks from ``set_callbacks`` hear of each fit, as in ``GridSearchCV``. The fits then share
    no work.

    Args:
        estimator: Any estimator. Work is shared for widemargin's machines, alone or at the end of
            a ``Pipeline`` or ``TableModel``.
        param_grid: Lists of values by parameter name, or a list of such dicts. None searches ``C``
            (or ``nu``), the kernel's width and ``epsilon`` over ranges chosen from the data. None
            in place of a list does that for one parameter.
        scoring: A scorer's name, a function of ``(estimator, X, y)``, or a list or dict of these.
        n_jobs: Threads. None uses all permitted cores.
        refit: Whether to fit the best setting to all rows. With several scorers, the name of the
            one that decides. Or a function that picks an index from ``cv_results_``.
        cv: A number of folds, a splitter, or pairs of training and test indices.
        verbose: Whether to show a progress bar.
        pre_dispatch: Accepted as in ``GridSearchCV``. It has no effect: threads copy no data.
        error_score: The score of a fit that fails, or ``"raise"``.
        return_train_score: Whether to score the training rows too.
        max_time: Seconds after which the search stops. One setting is always finished, and the
            refit comes on top.

    Attributes:
        cv_results_: ``GridSearchCV``'s table, of the settings that were scored on every split.
        best_estimator_: The refitted model.
        best_params_: Its setting.
        best_score_: Its mean score.
        best_index_: Its place in ``cv_results_``.
        stopped_: ``"max_time"`` or ``"interrupt"`` if the search was cut short, and else None.
        n_samples_: How many rows the scores come from. Fewer than all only if an automatic search
            was cut short while it worked on a sample.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GridSearchCV._parameter_constraints,
        "param_grid": [dict, list, None],
        "max_time": [Interval(Real, 0, None, closed="both"), None],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = 5,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        max_time: float | None = None,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.max_time = max_time

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and refit the best setting.

        If the search fails, this object is unchanged. If the refit fails, the scores are kept.

        Args:
            X: Whatever the estimator takes.
            y: A target for each sample.
            **params: ``groups`` goes to the splitter, and the rest to the estimator's ``fit``.
                ``sample_weight`` goes to the scorer as well.
        """
        X, y = indexable(X, y)
        root = CallbackTask.root(self)
        with root.running(X, y, params.get("sample_weight")):
            with fitting(self):
                deadline = math.inf if self.max_time is None else time.time() + self.max_time
                study = self._study(X, y, params)
                self._tabulate(self._search(study, deadline, root))
                self.__dict__.pop("best_estimator_", None)
            # Outside ``fitting``, so that a refit that fails does not take the scores with it.
            if self.refit:
                with using_threads(self.n_jobs):
                    self._refit(study, root.refitting())
        return self

    def _map_units(self, study: Study, units: Sequence[CandidateGroup], report: Report) -> None:
        """The one place that decides where ``run_unit`` runs."""
        with setting(current_trainer, train_at_venue):  # Only the refit keeps checkpoints.
            (current_venue.get().map_units or map_on_threads)(study, units, report)

    def _study(self, X: Any, y: Any, params: dict[str, Any]) -> Study:
        scorer, _ = self._get_scorers()
        routed = self._get_routed_params_for_fit(check_method_params(X, params))
        estimator = clone(self.estimator)
        if type(estimator) is TableModel and estimator.estimator is None:
            estimator.estimator = clone(estimator)._prepare(X, y)[0]  # One kind for all folds.
        splitter = check_cv(self.cv, y, classifier=is_classifier(estimator))
        positions = np.arange(num_samples(X))  # A split may come as masks or as lists.
        pairs = splitter.split(X, y, **routed.splitter.split)
        splits = [(positions[train], positions[test]) for train, test in pairs]
        if not splits or self.param_grid == []:
            raise ValueError("No fits were performed: cv gave no splits, or param_grid is empty.")
        fit_params, score_params = dict(routed.estimator.fit), dict(routed.scorer.score)
        rules = (scorer, fit_params, score_params, self.return_train_score, self.error_score)
        return Study(estimator, X, y, splits, *rules)

    def _search(self, study: Study, deadline: float, root: CallbackTask) -> SearchResults:
        metric = self.refit if isinstance(self.refit, str) else None
        kept: list[SearchResults] = []
        grid = None if is_automatic(self.param_grid) else list(ParameterGrid(self.param_grid))
        task = root.searching(None if grid is None else len(grid) * len(study.splits))
        tasks = map(task.evaluating, itertools.count()) if task.is_watched else None
        with task.running(), progress_bar(self.verbose, deadline) as show, serial_blas:
            size = num_samples(study.X)
            whole = SearchResults(study, self._map_units, metric, size, deadline, show, tasks)
            try:
                if grid is None:
                    # The user did not ask for the settings that the climb tries and rejects.
                    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                        finished = climb(whole, self.param_grid, kept)
                else:
                    kept.append(whole)
                    whole.evaluate(grid, needs_one=True)
                    finished = whole.is_complete
                self.stopped_ = None if finished else "max_time"
            except KeyboardInterrupt:
                if not (kept and kept[-1].outcomes):
                    raise
                self.stopped_ = "interrupt"
                warnings.warn(
                    "The search was interrupted, so it keeps the best setting so far.", stacklevel=3
                )
        study.folds.clear()
        return kept[-1]

    def _tabulate(self, ledger: SearchResults) -> None:
        finished = dict(ledger.outcomes)
        numbers, automatic = sorted(finished), is_automatic(self.param_grid)
        if automatic:
            usable = [number for number in numbers if ledger.mean(number) > -math.inf]
            numbers = usable or numbers
        outcomes = [outcome for number in numbers for outcome in finished[number]]
        _warn_or_raise_about_fit_failures(outcomes, self.error_score)
        if not automatic and (short := sum(not outcome["converged"] for outcome in outcomes)):
            warnings.warn(
                f"{short} of the search's {len(outcomes)} fits did not converge, and were scored "
                "as they stood. Raise the estimator's max_iter, or scale the features.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if callable(self.scoring):
            _insert_error_scores(outcomes, self.error_score)
        scorer, first = ledger.study.scorer, outcomes[0]["test_scores"]
        self.scorer_ = scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer
        self.multimetric_ = isinstance(first, dict)
        if self.multimetric_:
            self._check_refit_for_multimetric(first)
        self.n_splits_, self.n_samples_ = len(ledger.study.splits), ledger.n_samples
        candidates = [ledger.candidates[number] for number in numbers]
        self.cv_results_ = results = self._format_results(candidates, self.n_splits_, outcomes)
        if self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = self._select_best_index(self.refit, metric, results)
            self.best_params_ = candidates[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]

    def _refit(self, study: Study, task: CallbackTask) -> None:
        X, y, model = study.X, study.y, study.model(self.best_params_)
        with task.fitting(model, X, y, study.fit_params):
            started = time.perf_counter()
            model.fit(*((X,) if y is None else (X, y)), **study.fit_params)
            self.best_estimator_, self.refit_time_ = model, time.perf_counter() - started
        if isinstance(model, TableModel):
            model._trials = Trials.of(self)  # So that the saved model's report can draw them.
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
