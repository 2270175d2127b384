"""``train`` for a model that labels each residue of a chain."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin.runtime.arrays import Indices
from widemargin.runtime.notes import note, warn
from widemargin.sequences.chains import chain_column, confusion, masked
from widemargin.sequences.residues import UNLABELLED, ResidueLabeler, default_classifier, letters_of
from widemargin.tables.cells import counted, reading_as
from widemargin.tables.names import find_column
from widemargin.tuning.ranges import searchable
from widemargin.validation.folds import out_of_fold
from widemargin.validation.scorers import Measure
from widemargin.validation.splitters import make_splitter, splits_of
from widemargin.workflow import conflicts
from widemargin.workflow.choice import Chooser, NothingWorked
from widemargin.workflow.dataset import Dataset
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
    column = chain_column(rows.X, rows.y) if is_text else None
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
    model = ResidueLabeler(window=options.window or ResidueLabeler().window)
    model._check_window()
    counts = counted(pd.Series(list("".join(labels).replace(UNLABELLED, ""))))
    tell(f"Task: a label for each residue of {column!r}, from windows of {model.window}.")
    tell(f"{len(counts)} classes: {', '.join(f'{c} ({n:,})' for c, n in counts.items())}")
    model.estimator = build_estimator(options, given, "classification", (), pd.Series(counts.index))
    if getattr(model.estimator, "kernel", None) == "rbf":
        usual = default_classifier(model.window).get_params()
        unset = {"C", "gamma"} & (model.estimator.get_params().keys() - given.keys())
        model.estimator.set_params(**{name: usual[name] for name in unset})
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    data = Dataset(rows.source, chains, labels, groups=groups)
    wanted = len(np.unique(groups)) if options.is_loo else options.n_folds
    if (count := min(wanted, len(np.unique(groups)))) < wanted:
        note(f"There are only {count} chains or groups, and so at most that many folds.")
    if count < 2:
        return model.fit(chains, labels), HeldOut()
    splitter = make_splitter(count, stratified=False, grouped=True, seed=options.seed)
    splits, opening = splits_of(splitter, groups, groups), "Cross-validated"
    names = [name for name in searchable(model.estimator) if name.split("__")[0] not in given]
    extent, tuned = f"{count} folds by chain", partial(_tuned, model, options, names * options.tune)
    if names and options.tune and not (options.is_loo or options.predictions):
        # As for a table, one fold is set aside for the score.
        splits, opening, extent = splits[:1], "Held-out", "of chains that tuning never saw"
        chosen = tuned(data.take(splits[0][0]), is_shown=True)
        tuned = partial(_tuned, chosen, options, [])
    model = tuned(data, is_shown=True).fit(chains, labels)

    def predict(seen: Indices, held: Indices) -> dict[str, Any]:
        fold = tuned(data.take(seen), is_shown=False).fit(chains.iloc[seen], labels.iloc[seen])
        return {"prediction": fold.predict(chains.iloc[held])}

    try:
        predictions = out_of_fold(splits, predict)
    except (KeyboardInterrupt, ValueError) as error:
        warn(f"The model is complete, but was not scored. {error}")
        return model, HeldOut()
    share, table = confusion(labels.iloc[predictions.index], predictions["prediction"])
    extent = f"{table.to_numpy().sum():,} residues, {extent}"
    tell(f"{opening} Q{len(model.classes_)}: {share:.2%} ({extent})")
    return model, HeldOut.of(labels, predictions, {"accuracy": share})


def _tuned(
    model: ResidueLabeler, options: TrainOptions, names: list[str], chains: Dataset, is_shown: bool
) -> ResidueLabeler:
    """A copy with the best values for ``names``, by folds that never divide a chain."""
    model = clone(model)
    if not names:
        return model
    machine: Any = model.estimator
    windows, labels, owners = model._labelled_windows(
        chains.X, chains.y, machine, letters_of(chains.X)
    )
    X = np.array(windows, object) if isinstance(windows, list) else windows
    data = Dataset(chains.source, X, pd.Series(labels), groups=chains.groups[owners])
    classes = np.unique(labels).tolist()
    folds = Folds(data, Target("classification", classes=classes), options)
    measure = Measure.of(options.scoring or "accuracy", classes)
    chooser = Chooser(
        machine, dict.fromkeys(names), folds, measure, options, False, options.max_time
    )
    try:
        if folds.count < 2:
            raise NothingWorked
        quietly = partial(chooser.choose_quietly, seconds=options.max_time, is_inner=True)
        machine.set_params(**(chooser.choose if is_shown else quietly)(data))
    except NothingWorked:
        if is_shown:
            note("There are too few chains to tune the model.")
    return model
