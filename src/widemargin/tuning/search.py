"""``SVMSearchCV``."""

import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import BaseCrossValidator, GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable

from widemargin.estimators.fitting.feedback import fitting
from widemargin.estimators.fitting.plan import current_plan, planning
from widemargin.estimators.parameters import Estimator
from widemargin.kernels import Kernel
from widemargin.runtime import compat
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.notes import warn
from widemargin.runtime.threads import serial_blas, using_threads
from widemargin.tables.model import TableModel
from widemargin.tables.trials import Trials
from widemargin.tuning.automatic import is_automatic, search_locally
from widemargin.tuning.callbacks import CallbackTask
from widemargin.tuning.results import SearchResults, progress_bar
from widemargin.tuning.study import Study
from widemargin.tuning.tabulated import Tabulated

Grid = Mapping[str, ArrayLike | Sequence[object] | None]
ScorerLike = str | Callable[..., float | dict[str, float]]


class SVMSearchCV(GridSearchCV):
    """Cross-validated search that shares kernel work. A drop-in for ``GridSearchCV``.

    Ctrl-C ends the search, and the best setting so far is then refitted as usual.

    Callbacks from ``set_callbacks`` (scikit-learn 1.9 or later) hear of each fit, as in
    ``GridSearchCV``. The fits then share no work.

    Parameters
    ----------
    estimator : estimator
        Any estimator. Work is shared for widemargin's machines, alone or at the end of a
        ``Pipeline`` or ``TableModel``.
    param_grid : dict, list of dicts or None, default=None
        Lists of values by parameter name. None searches ``C`` (or ``nu``), the kernel's width and
        ``epsilon`` over ranges chosen from the data. None in place of a list does that for one
        parameter.
    scoring : str, callable, list, dict or None, default=None
        A scorer's name, a function of ``(estimator, X, y)``, a list of names, or a dict of names
        and functions. None uses the estimator's ``score``.
    n_jobs : int or None, default=None
        The number of threads. None uses all permitted cores.
    refit : bool, str or callable, default=True
        Whether to fit the best setting to all rows. With several scorers, the name of the one that
        decides. Or a function that picks an index from ``cv_results_``.
    cv : int, splitter or iterable, default=5
        A number of folds, a splitter, or pairs of training and test indices.
    verbose : int, default=0
        Whether to show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        Accepted as in ``GridSearchCV``. It has no effect: threads copy no data.
    error_score : float or "raise", default=np.nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Whether to score the training rows too.
    max_time : float or None, default=None
        Seconds after which the search stops. One setting is always finished, and the time of the
        refit is not counted.

    Attributes
    ----------
    cv_results_ : dict of ndarrays
        ``GridSearchCV``'s table, of the settings that were scored on every split.
    best_estimator_ : estimator
        The model that was refitted on all rows. Absent if ``refit=False``.
    best_params_ : dict
        The best setting.
    best_score_ : float
        Its mean score. Absent if ``refit`` is a function.
    best_index_ : int
        Its place in ``cv_results_``.
    stopped_ : {"max_time", "interrupt"} or None
        What cut the search short, if anything.
    n_samples_ : int
        How many rows the scores come from. Fewer than all only if an automatic search was cut
        short while it worked on a sample.
    n_splits_ : int
        The number of splits.
    scorer_ : callable or dict
        The scorer, or with several metrics a scorer for each name.
    multimetric_ : bool
        Whether there are several metrics.
    refit_time_ : float
        Seconds that the refit took.
    classes_ : ndarray of shape (n_classes,)
        The labels, if ``best_estimator_`` is a classifier.
    n_features_in_ : int
        The number of features that ``best_estimator_`` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if it has them.

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> search = wm.SVMSearchCV(wm.SVC()).fit(X, y)
    >>> sorted(search.best_params_)
    ['C', 'gamma']
    >>> bool(search.best_score_ > 0.95)
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GridSearchCV._parameter_constraints,
        "param_grid": [dict, list, None],
        "max_time": Estimator._parameter_constraints["max_time"],
    }
    # Searches of the same strings can share their kernel matrices, if all are given one dict.
    _kernel_tables: dict[str, Tabulated] | None = None

    def __init__(
        self,
        estimator: BaseEstimator,
        param_grid: Grid | list[Grid] | None = None,
        *,
        scoring: ScorerLike | Sequence[str] | dict[str, ScorerLike] | None = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None = 5,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | Literal["raise"] = np.nan,
        return_train_score: bool = False,
        max_time: float | None = None,
    ) -> None:
        super().__init__(estimator, param_grid, scoring=scoring, n_jobs=n_jobs, refit=refit, cv=cv)
        self.verbose, self.pre_dispatch = verbose, pre_dispatch
        self.error_score, self.return_train_score = error_score, return_train_score
        self.max_time = max_time

    @compat.with_callbacks
    def fit(self, X: SamplesLike, y: ArrayLike | None = None, **params: object) -> Self:
        """Search, and refit the best setting.

        If the search fails, this object is unchanged. If the refit fails, the scores are kept.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or sequence of str
            The samples, in any form that the estimator takes.
        y : array-like of shape (n_samples,), default=None
            A target for each sample.
        **params : dict
            ``groups`` goes to the splitter, and the rest to the estimator's ``fit``.
            ``sample_weight`` goes to the scorer as well.

        Returns
        -------
        self
            The fitted search.

        Raises
        ------
        ValueError
            If a parameter is invalid, or every fit fails.
        """
        X, y = indexable(X, y)
        root = CallbackTask.root(self)
        with root.running(X, y, params.get("sample_weight")):
            with fitting(self), planning(checkpoint=None):  # Only the refit keeps checkpoints.
                deadline = math.inf if self.max_time is None else time.time() + self.max_time
                study = self._study(X, y, params)
                self._set_results(self._search(study, deadline, root))
                self.__dict__.pop("best_estimator_", None)
            # Outside ``fitting``, so that a refit that fails does not take the scores with it.
            if self.refit:
                with using_threads(self.n_jobs):
                    self._refit(study, root.child("refit-with-best-params"))
        return self

    def _study(self, X: Any, y: Any, params: dict[str, Any]) -> Study:
        scoring, scorers = self.scoring, None
        scorer = check_scoring(self.estimator, scoring, raise_exc=self.error_score == "raise")
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
            scorers = {name: check_scoring(self.estimator, each) for name, each in named.items()}
            compat.check_refit(self, scorers)
        routed = compat.route_params(self, compat.check_method_params(X, params), scorer)
        estimator = clone(self.estimator)
        if type(estimator) is TableModel and estimator.estimator is None:
            estimator.estimator = _default_machine(estimator, X, y)  # One kind for all folds.
        splitter = check_cv(self.cv, y, classifier=is_classifier(estimator))
        positions = np.arange(compat.num_samples(X))  # A split may come as masks or as lists.
        pairs = splitter.split(X, y, **routed.splitter.split)
        splits = [(positions[train], positions[test]) for train, test in pairs]
        if not splits or self.param_grid == []:
            raise ValueError("No fits were performed: cv gave no splits, or param_grid is empty.")
        fit_params, score_params = dict(routed.estimator.fit), dict(routed.scorer.score)
        rules = fit_params, score_params, self.return_train_score, self.error_score
        tables = {} if self._kernel_tables is None else self._kernel_tables
        return Study(
            estimator, X, y, splits, scoring, scorer, scorers, *rules, kernel_tables=tables
        )

    def _search(self, study: Study, deadline: float, root: CallbackTask) -> SearchResults:
        metric = self.refit if isinstance(self.refit, str) else None
        kept: list[SearchResults] = []
        grid = None if is_automatic(self.param_grid) else list(ParameterGrid(self.param_grid))
        n_fits = None if grid is None else len(grid) * len(study.splits)
        task = root.child("search", max_subtasks=n_fits, sequential_subtasks=False)
        fits = (task.child("candidate-split-evaluation", task_id=n) for n in itertools.count())
        tasks = fits if compat.has_callbacks(self) else None
        with task.running(), progress_bar(self.verbose, deadline) as show, serial_blas:
            backend, size = current_plan.get().backend, compat.num_samples(study.X)
            whole = SearchResults(study, backend, metric, size, deadline, show, tasks)
            try:
                if grid is None:
                    # The user did not ask for the settings that this tries and rejects.
                    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                        warnings.filterwarnings("ignore", "With gamma=.* the kernel is nearly")
                        finished = self._search_without_grid(whole, kept)
                else:
                    kept.append(whole)
                    whole.evaluate(grid, needs_one=True)
                    finished = whole.is_complete
                self.stopped_ = None if finished else "max_time"
            except KeyboardInterrupt:
                if not (kept and kept[-1].outcomes):
                    raise
                self.stopped_ = "interrupt"
                warn("The search was interrupted, so it keeps the best setting so far.")
        study.folds.clear()
        if self._kernel_tables is None:
            study.kernel_tables.clear()  # The refit needs the memory.
        return kept[-1]

    def _search_without_grid(self, whole: SearchResults, kept: list[SearchResults]) -> bool:
        return search_locally(whole, self.param_grid, kept)

    def _set_results(self, results: SearchResults) -> None:
        finished = dict(results.outcomes)
        numbers, automatic = sorted(finished), is_automatic(self.param_grid)
        if automatic:
            usable = [number for number in numbers if results.mean(number) > -math.inf]
            numbers = usable or numbers
        outcomes = [outcome for number in numbers for outcome in finished[number]]
        compat.report_failures(outcomes, self.error_score)
        if not automatic and (short := sum(not outcome["converged"] for outcome in outcomes)):
            warn(
                f"{short} of the search's {len(outcomes)} fits did not converge, and were scored "
                "as they stood. Raise the estimator's max_iter, or scale the features.",
                ConvergenceWarning,
            )
        if callable(self.scoring):
            compat.insert_error_scores(outcomes, self.error_score)
        first = outcomes[0]["test_scores"]
        self.scorer_ = results.study.scorers or results.study.scorer
        self.multimetric_ = isinstance(first, dict)
        if self.multimetric_:
            compat.check_refit(self, first)
        self.n_splits_, self.n_samples_ = len(results.study.splits), results.n_samples
        candidates = [results.candidates[number] for number in numbers]
        self.cv_results_ = table = compat.format_results(self, candidates, self.n_splits_, outcomes)
        if self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = compat.select_best_index(self.refit, metric, table)
            self.best_params_ = candidates[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = table[f"mean_test_{metric}"][self.best_index_]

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


def _default_machine(model: TableModel, X: Any, y: Any) -> Any:
    """The machine that ``model`` would choose for this table, as a user would have given it."""
    machine = clone(model)._learn_encoding(X, y)[0]
    if isinstance(getattr(machine, "kernel", None), Kernel):
        # The string kernel has been spread over the encoded columns, and each fit does that again.
        machine.kernel = next(part for part in machine.kernel._walk() if part._input == "strings")
    return machine
