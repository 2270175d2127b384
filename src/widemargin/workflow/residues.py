"""``train`` for a model that labels each residue of a chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin.runtime.arrays import Indices
from widemargin.runtime.notes import note, warn
from widemargin.sequences.chains import chain_column, confusion, masked
from widemargin.sequences.residues import UNLABELLED, ResidueLabeler, default_classifier, letters_of
from widemargin.tables.cells import counted, reading_as
from widemargin.tables.kinds import ASKED_FOR
from widemargin.tables.names import find_column
from widemargin.tuning.ranges import searchable
from widemargin.tuning.study import Params
from widemargin.validation.folds import out_of_fold
from widemargin.validation.scorers import Measure
from widemargin.validation.splitters import Split, make_splitter, splits_of
from widemargin.workflow import conflicts, unused_options
from widemargin.workflow.choice import Chooser, NothingWorked
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.fitting import is_nested
from widemargin.workflow.folds import Folds
from widemargin.workflow.log import tell
from widemargin.workflow.machines import build_estimator
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.result import HeldOut
from widemargin.workflow.target import Target


def labelled_chains(rows: Dataset, options: TrainOptions) -> str | None:
    """The column of chains, if the target has a label for each of their residues."""
    if options.residue_labels is not None:
        return "sequence"
    is_one = isinstance(rows.y, pd.Series) and not rows.as_written
    is_text = is_one and pd.api.types.is_string_dtype(rows.y)
    dropped = [name for name, kind in rows.kinds.items() if kind == ASKED_FOR["drop"]]
    column = chain_column(rows.X.drop(columns=dropped), rows.y) if is_text else None
    is_asked_for = options.window is not None or options.mask is not None
    if column is None and is_asked_for:
        raise ValueError(
            "`window` and `mask` need a target with a label for each residue, that is, strings as "
            "long as those of a sequence column."
        )
    if column is not None and not is_asked_for:
        note(f"If each target is one label, give {reading_as(rows.y.name, 'category')}.")
    return column


def train(
    rows: Dataset, column: str, options: TrainOptions, given: dict[str, Any]
) -> tuple[ResidueLabeler, HeldOut]:
    conflicts.refuse(
        options, conflicts.NOT_FOR_RESIDUES, "does not apply to a label for each residue."
    )
    chains, labels = rows.X[column], rows.y
    if options.mask is not None:
        labels = masked(labels, rows.X[find_column(options.mask, rows.X, "mask")])
    counts = counted(pd.Series(list("".join(labels).replace(UNLABELLED, ""))))
    model = _labeler(column, counts, options, given)
    unused_options.warn_for_residues(options, rows)
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    if not (splits := _splits(groups, options)):
        return model.fit(chains, labels), HeldOut()

    data = Dataset(rows.source, chains, labels, groups=groups)
    names = [name for name in searchable(model.estimator) if name.split("__")[0] not in given]
    search = _Search(model, names, options, options.max_time)
    opening, extent, tunes_each_fold = "Cross-validated", f"{len(splits)} folds by chain", False
    if options.tune and names and is_nested(options, int(counts.sum())):
        model, tunes_each_fold = search.choose(data), True
    elif options.tune and names:
        splits, opening, extent = splits[:1], "Held-out", "of chains that tuning never saw"
        model = search.choose(data.take(splits[0][0]))
    model.fit(chains, labels)

    def predict(seen: Indices, held: Indices) -> dict[str, Any]:
        part = data.take(seen)
        fold = search.choose_quietly(part, len(splits)) if tunes_each_fold else clone(model)
        return {"prediction": fold.fit(part.X, part.y).predict(chains.iloc[held])}

    try:
        predictions = out_of_fold(splits, predict)
    except (KeyboardInterrupt, ValueError) as error:
        warn(f"The model is complete, but was not scored. {error}")
        return model, HeldOut()
    share, table = confusion(labels.iloc[predictions.index], predictions["prediction"])
    extent = f"{table.to_numpy().sum():,} residues, {extent}"
    tell(f"{opening} Q{len(model.classes_)}: {share:.2%} ({extent})")
    return model, HeldOut.of(labels, predictions, {"accuracy": share})


def _labeler(
    column: str, counts: pd.Series, options: TrainOptions, given: dict[str, Any]
) -> ResidueLabeler:
    """The model before any tuning. ``counts`` has each label's number of residues."""
    model = ResidueLabeler() if options.window is None else ResidueLabeler(window=options.window)
    model._check_window()
    tell(f"Task: a label for each residue of {column!r}, from windows of {model.window}.")
    tell(f"{len(counts)} classes: {', '.join(f'{c} ({n:,})' for c, n in counts.items())}")
    model.estimator = build_estimator(options, given, "classification", (), pd.Series(counts.index))
    if getattr(model.estimator, "kernel", None) == "rbf":
        usual = default_classifier(model.window).get_params()
        unset = {"C", "gamma"} & (model.estimator.get_params().keys() - given.keys())
        model.estimator.set_params(**{name: usual[name] for name in unset})
    return model


def _splits(groups: Indices, options: TrainOptions) -> list[Split]:
    """Of the chains, with each group in one fold. Empty if there cannot be two folds."""
    most = len(np.unique(groups))
    wanted = most if options.is_loo else options.n_folds
    if most < wanted:
        note(f"There are only {most} chains or groups, and so at most that many folds.")
    if (count := min(wanted, most)) < 2:
        return []
    splitter = make_splitter(count, stratified=False, grouped=True, seed=options.seed)
    return splits_of(splitter, groups, groups)


@dataclass
class _Search:
    """Gives copies of ``model`` with the best values for ``names``. No fold divides a chain."""

    model: ResidueLabeler
    names: list[str]
    options: TrainOptions
    seconds_left: float

    def choose(self, chains: Dataset) -> ResidueLabeler:
        """The setting of the model that is kept."""
        try:
            chooser, windows = self._chooser(chains)
            chosen = chooser.choose(windows)
        except NothingWorked:
            note("There are too few chains to tune the model.")
            return clone(self.model)
        self.seconds_left = chooser.seconds_left
        return self._with(chosen)

    def choose_quietly(self, chains: Dataset, n_folds: int) -> ResidueLabeler:
        """The setting of one of ``n_folds`` models that are only scored, and share the time."""
        try:
            chooser, windows = self._chooser(chains)
            return self._with(chooser.choose_quietly(windows, self.seconds_left / n_folds, True))
        except NothingWorked:
            return clone(self.model)

    def _with(self, chosen: Params) -> ResidueLabeler:
        return clone(self.model).set_params(**{f"estimator__{n}": v for n, v in chosen.items()})

    def _chooser(self, chains: Dataset) -> tuple[Chooser, Dataset]:
        """For the classifier of windows, and the windows that it is tuned on."""
        machine, options = self.model.estimator, self.options
        X, labels, owners = self.model._labelled_windows(
            chains.X, chains.y, machine, letters_of(chains.X)
        )
        X = np.array(X, object) if isinstance(X, list) else X
        windows = Dataset(chains.source, X, pd.Series(labels), groups=chains.groups[owners])
        classes = np.unique(labels).tolist()
        if (folds := Folds(windows, Target("classification", classes=classes), options)).count < 2:
            raise NothingWorked
        measure = Measure.of(options.scoring or "accuracy", classes)
        grid = dict.fromkeys(self.names)
        return Chooser(machine, grid, folds, measure, options, False, self.seconds_left), windows
