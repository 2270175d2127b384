"""How ``train`` tunes a model, and scores it on rows that played no part in its making."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from widemargin.estimators.fitting.plan import planning
from widemargin.runtime.notes import note, warn
from widemargin.tables.model import TableModel
from widemargin.tuning.preprocessing import locate
from widemargin.tuning.ranges import searchable
from widemargin.tuning.study import Params
from widemargin.validation.splitters import Split
from widemargin.workflow import conflicts, permutations
from widemargin.workflow.choice import Chooser, NothingWorked
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.decisions import Decisions
from widemargin.workflow.duration import tracked
from widemargin.workflow.folds import Folds
from widemargin.workflow.held_out import Fit, Scoring, predict_held_out, predict_left_out
from widemargin.workflow.measures import Measures
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.result import HeldOut
from widemargin.workflow.target import Target

# Up to here, one fold is too few rows for a steady score, and a search in each fold costs little.
_MOST_ROWS_NESTED = 1000
_FEWEST_ROWS_FOR_A_BAR = 5000
_TOO_FEW = "There are too few rows, or too few of a second class,"


def fit_and_score(
    model: TableModel,
    data: Dataset,
    target: Target,
    decisions: Decisions,
    options: TrainOptions,
    fixed: Collection[str],
    kinds: list[dict[str, Any]] | None,
    shows_progress: bool,
) -> tuple[TableModel, HeldOut]:
    """Fit ``model`` to all of ``data``. The estimator's ``fixed`` parameters are not searched.

    ``model`` has learnt its encoding. ``kinds`` has a grid for each kind of model, if the search is
    to choose among several.
    """
    is_scored = bool(options.n_folds) and data.y is not None
    if not is_scored or (folds := Folds(data, target, options)).count < 2:
        cause = f"{_TOO_FEW} for that" if is_scored else "`folds=0` leaves none"
        learnt = ["cost", "threshold", "interval"] * decisions.are_learnt
        why = f"needs held-out rows. {cause}."
        conflicts.refuse(options, [*learnt, "permutations", "predictions"], why)
        if is_scored:
            Measures(model, data, target, decisions, options, ranks=False)  # It checks `scoring`.
            larger = " That is so of the sample. A larger `tuning_rows` makes it larger."
            note(f"{_TOO_FEW} to tune or score the model.{larger * bool(data.fit_whole)}")
        decisions.add_to(fitted := _fit(model, {}, data, shows_progress), data, None)
        return fitted, HeldOut()
    measures = Measures(model, data, target, decisions, options, ranks=bool(kinds))
    prefix = locate(model)[0]
    names = [n for n in searchable(model) if n.removeprefix(prefix).split("__")[0] not in fixed]
    grid = kinds or dict.fromkeys(names)
    chooser = Chooser(model, grid, folds, measures.chief, options, shows_progress, options.max_time)
    trainer = _Trainer(data, data.as_matrix(model), target, decisions, options, measures, chooser)
    if options.tune and grid and not folds.can_be_nested:
        note(f"{_TOO_FEW} to tune the model.")
    elif options.tune and grid:
        try:
            return trainer.nested() if is_nested(options, len(data)) else trainer.one_fold()
        except NothingWorked:
            warn("No setting could be scored, so the model is not tuned.")
    return trainer.untuned()


def is_nested(options: TrainOptions, n_rows: int) -> bool:
    """Whether a tuned model is scored on all folds, each with its own search, or on one fold."""
    return options.is_loo or options.predictions is not None or n_rows <= _MOST_ROWS_NESTED


@dataclass
class _Trainer:
    """The three ways to a model and its score. A failure in scoring never costs the model.

    ``plain`` is ``data`` in the form that is quickest for models that are only scored.
    """

    data: Dataset
    plain: Dataset
    target: Target
    decisions: Decisions
    options: TrainOptions
    measures: Measures
    chooser: Chooser
    selections: list[list[str]] = field(default_factory=list)

    def untuned(self) -> tuple[TableModel, HeldOut]:
        fitted, fit, options = self._final({}), partial(self._fit_quietly, {}), self.options
        learns_from_labels = self.decisions.are_learnt or options.select or options.learn_widths
        is_bare = not (learns_from_labels or self.target.parts) and self.data.groups is None
        if options.is_loo and is_bare:
            return fitted, self._left_out(fitted)
        if options.is_loo:
            return fitted, self._score(
                fit, fit, "Leave-one-out", "each with everything learnt again"
            )
        if is_bare and self.decisions.rule is None and permutations.can_share(fitted, self.data):
            splits = self._folds.splits(self.plain)
            shared = partial(permutations.on_shared_matrices, fitted, self.plain, splits)
            return fitted, self._score(fit, fit, "Cross-validated", "", shared=shared)
        return fitted, self._score(fit, fit, "Cross-validated", "")

    def nested(self) -> tuple[TableModel, HeldOut]:
        """Nested cross-validation: each fold is scored by a search that never saw it."""
        fitted = self._final(self.chooser.choose(self.plain))
        count = self._splits(self.plain)[1]
        fit = partial(self._tune_and_fit, self.chooser.seconds_left / count, True)
        again = partial(self._tune_and_fit, self.options.max_time / count, True)
        opening = "Leave-one-out" if self.options.is_loo else "Held-out"
        return fitted, self._score(fit, again, opening, "each unseen by its own tuning")

    def one_fold(self) -> tuple[TableModel, HeldOut]:
        """One fold is set aside for the score. The model that is kept has learnt from it too."""
        seen, unseen = split = self._folds.splits(self.data)[0]
        chosen, scored = self.chooser.choose(self.plain.take(seen)), []

        def fit(part: Dataset) -> TableModel:
            scored.append(self._fit_quietly(chosen, part))
            return scored[0]

        scoring = Scoring(self._folds, self.measures, is_pooled=True)
        extent = f"{len(unseen):,} rows that tuning never saw"
        predict = partial(predict_held_out, self.data, [split], fit, self.target.positive)
        held_out = self._scored(predict, scoring, "Held-out", extent)
        try:
            fitted = self._final(chosen)
        except KeyboardInterrupt:
            if not held_out.scores:
                raise
            note(f"Interrupted. Keeping the model of {len(seen):,} rows that was just scored.")
            scored[0]._trials = self.chooser.trials
            return scored[0], held_out
        if self.options.select and held_out.scores:  # One fold says nothing of how often.
            self.selections = [
                _selected(fitted, self.plain.take(train))
                for train, _ in self._folds.splits(self.plain)
            ]
        again = partial(self._tune_and_fit, self.options.max_time, False)
        return fitted, self._tested(held_out, partial(self._rescore, again, scoring, 1))

    @property
    def _folds(self) -> Folds:
        return self.chooser.folds

    def _splits(self, data: Dataset) -> tuple[Iterable[Split], int]:
        if self.options.is_loo:
            return self._folds.leave_one_out(data)
        return (splits := self._folds.splits(data)), len(splits)

    def _left_out(self, fitted: TableModel) -> HeldOut:
        """Only what is not learnt from the labels is kept from the fit to all rows."""
        scoring, positive = Scoring(self._folds, self.measures, True), self.target.positive
        extent = f"{len(self.data):,} rows; scaling, gamma and class weights are fixed on all rows"
        predict = partial(predict_left_out, fitted, self.data, positive)

        def rescore(data: Dataset) -> float:
            return scoring.chief(
                predict_left_out(self._fit_quietly({}, data), data, positive), data
            )

        return self._tested(self._scored(predict, scoring, "Leave-one-out", extent), rescore)

    def _score(
        self, fit: Fit, again: Fit, opening: str, remark: str, shared: Any = None
    ) -> HeldOut:
        """On all folds. ``again`` is for permuted targets."""

        def fit_and_note(part: Dataset) -> TableModel:
            model = fit(part)
            self.selections += [part.columns_of(model)] if self.options.select else []
            return model

        (splits, count), is_loo = self._splits(self.plain), self.options.is_loo
        unit = "folds" if not is_loo else "rows" if self.data.groups is None else "groups"
        if is_loo:
            advice = " `tune=False` or fewer `folds` would be far quicker."
            splits = tracked(splits, count, "Leave-one-out", self.chooser.shows_progress, advice)
        scoring = Scoring(self._folds, self.measures, is_loo)
        predict = partial(predict_held_out, self.plain, splits, fit_and_note, self.target.positive)
        extent = ", ".join(filter(None, [f"{count:,} {unit}", remark]))
        held_out = self._scored(predict, scoring, opening, extent)
        return self._tested(held_out, partial(self._rescore, again, scoring, None), shared)

    def _rescore(self, fit: Fit, scoring: Scoring, most: int | None, data: Dataset) -> float:
        splits = self._splits(data)[0] if most is None else self._folds.splits(data)[:most]
        return scoring.chief(predict_held_out(data, splits, fit, self.target.positive), data)

    def _scored(
        self, predict: Callable[[], pd.DataFrame], scoring: Scoring, opening: str, extent: str
    ) -> HeldOut:
        if self.chooser.was_interrupted:
            return HeldOut()
        try:
            scores = scoring.scores(table := predict(), self.plain)
        except KeyboardInterrupt:
            note("Interrupted while scoring, so the model is kept without that score.")
        except (ValueError, ConnectionError) as error:
            warn(f"The model could not be scored: {error}")
        else:
            self.measures.tell(scores, opening, extent, scoring.spread)
            return HeldOut.of(self.data.y, table, scores, self.data.names)
        return HeldOut()

    def _tested(
        self, held_out: HeldOut, rescore: Callable[[Dataset], float], shared: Any = None
    ) -> HeldOut:
        """With the p-value, and how often each column was selected, if those were asked for."""
        counts = Counter(name for chosen in self.selections for name in chosen)
        held_out = replace(held_out, selection=counts, n_selections=len(self.selections))
        if self.options.permutations and held_out.scores:
            test = permutations.Test(self.measures.chief, self.options, self.chooser.shows_progress)
            observed = held_out.scores[self.measures.chief.name]
            held_out.scores.update(test.run(observed, self.plain, rescore, shared))
        return held_out

    def _tune_and_fit(self, seconds: float, is_inner: bool, part: Dataset) -> TableModel:
        return self._fit_quietly(self.chooser.choose_quietly(part, seconds, is_inner), part)

    def _final(self, chosen: Params) -> TableModel:
        fitted = self._fit_whole(chosen, self.data, self.plain)
        fitted._trials = self.chooser.trials
        return fitted

    def _fit_quietly(self, chosen: Params, data: Dataset) -> TableModel:
        """A model that is only scored. The final fit gives the same warnings."""
        with warnings.catch_warnings(action="ignore"):
            return self._fit_whole(chosen, data, data)

    def _fit_whole(self, chosen: Params, data: Dataset, plain: Dataset) -> TableModel:
        """With its rule or intervals."""
        fit = partial(_fit, self.chooser.model, chosen, shows_progress=self.chooser.shows_progress)
        fitted, table = fit(data), None
        if self.decisions.are_learnt:
            with warnings.catch_warnings(action="ignore"):
                table = predict_held_out(plain, self._folds.enough_for_decisions(plain), fit)
        self.decisions.add_to(fitted, data, table)
        return fitted


def _selected(model: TableModel, data: Dataset) -> list[str]:
    """The columns that ``model`` would keep if it were trained on ``data``."""
    model = data.suited(model)
    model._prepare(data.X, data.y, data.weights)
    return data.columns_of(model)


def _fit(model: Any, chosen: Params, data: Dataset, shows_progress: bool) -> Any:
    model = data.suited(model).set_params(**chosen)
    machine = locate(model)[1]
    has_bar = shows_progress and len(data) >= _FEWEST_ROWS_FOR_A_BAR
    if has_bar := has_bar and machine is model.estimator and not machine.verbose:
        machine.verbose = True
    if data.fit_whole is None:
        with planning(groups=data.groups):
            model.fit(data.X, data.y, sample_weight=data.weights)
    else:
        data.fit_whole(model, data)
    if has_bar:
        machine.verbose = model.estimator_.verbose = type(machine)().verbose
    return model
