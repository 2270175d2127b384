"""``train``, ``predict`` and ``evaluate`` for models that label each residue of a chain."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin.cli.console import note, say, say_table
from widemargin.cli.dataset import Dataset, find_column, kept_columns, read_file
from widemargin.cli.fasta import is_fasta, with_labels
from widemargin.cli.machines import build_estimator, given_parameters
from widemargin.cli.options.groups import EstimatorOptions, Reading, Residues, Tuning, Windows
from widemargin.io.data.written import WrittenTable
from widemargin.sequences.residues import (
    UNLABELLED,
    ResidueLabeler,
    default_classifier,
    flat_labels,
)
from widemargin.tables.cells import find_name, first_bad, match_name, reading_as

_SHORTEST_MEAN_CHAIN = 8


def chain_column(frame: pd.DataFrame, labels: pd.Series | None = None) -> str | None:
    """The column with the most kinds of letter, of those about as long as the labels are."""
    if labels is not None and (
        labels.nunique() <= len(labels) / 2 or labels.str.len().mean() < _SHORTEST_MEAN_CHAIN
    ):
        return None  # Names of classes.
    texts = {
        name: cells.dropna()
        for name, cells in frame.items()
        if pd.api.types.is_string_dtype(cells) and cells.str.len().mean() >= _SHORTEST_MEAN_CHAIN
    }
    if labels is not None:
        lengths = labels.astype("str").str.len()
        texts = {n: t for n, t in texts.items() if (frame[n].str.len() == lengths).mean() > 0.5}
    texts = {name: cells for name, cells in texts.items() if cells.str.isalpha().mean() > 0.5}
    if named := find_name("sequence", list(texts)):
        return named
    return max(texts, key=lambda name: len(set("".join(texts[name][:100]))), default=None)


def labelled_chains(rows: Dataset, options: Windows) -> str | None:
    """The column of chains, if the target has a label for each of their residues."""
    is_text = rows.y is not None and not rows.as_written and pd.api.types.is_string_dtype(rows.y)
    column = chain_column(rows.X, rows.y) if is_text and isinstance(rows.X, pd.DataFrame) else None
    if options.residue_labels is not None:
        return "sequence"
    if column is None and (options.window is not None or options.mask is not None):
        raise ValueError(
            f"{rows.path}: --window and --mask need a target with a label for each residue, that "
            "is, strings as long as those of a sequence column."
        )
    return column


def masked(frame: pd.DataFrame, labels: pd.Series, column: str | None) -> pd.Series:
    if column is None:
        return labels
    masks = frame[find_column(column, list(frame.columns), "--mask")].astype("str")
    fits = masks.str.fullmatch("[01]+") & (masks.str.len() == labels.str.len())
    if not fits.all():
        raise ValueError(f"{first_bad(masks, ~fits.to_numpy())} is not a 0 or 1 for each residue.")
    strings = [
        "".join(label if bit == "1" else UNLABELLED for label, bit in zip(*pair, strict=True))
        for pair in zip(labels, masks, strict=True)
    ]
    return pd.Series(strings, labels.index, name=labels.name)


def train(
    rows: Dataset, column: str, machine: EstimatorOptions, tuning: Tuning, options: Windows
) -> Any:
    from sklearn.model_selection import GroupKFold  # Which predict would pay for, at the top.

    assert rows.y is not None
    chains, labels = rows.X[column], masked(rows.X, rows.y, options.mask)
    model = ResidueLabeler(window=options.window or ResidueLabeler().window)
    model._check_window()
    counts = pd.Series(list("".join(labels).replace(UNLABELLED, ""))).value_counts()
    say(f"Task: a label for each residue of {column!r}, from windows of {model.window}.")
    if options.residue_labels is None and options.window is None and options.mask is None:
        note(f"If each target is one label, give {reading_as(labels.name, 'category')}.")
    say(f"{len(counts)} classes: {', '.join(f'{c} ({n:,})' for c, n in counts.items())}")
    model.estimator = build_estimator(
        machine, "classification", (), pd.Series(counts.index), tuning.seed
    )
    if getattr(model.estimator, "kernel", None) == "rbf":
        usual = default_classifier(model.window).get_params()
        open_names = model.estimator.get_params().keys() - given_parameters(machine).keys()
        unset = {"C", "gamma"} & open_names
        model.estimator.set_params(**{name: usual[name] for name in unset})
    model.fit(chains, labels)
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    if (folds := min(tuning.folds, len(np.unique(groups)))) < tuning.folds:
        note(f"There are only {folds} chains or groups, and so at most that many folds.")
    if folds >= 2:
        predicted = np.empty(len(rows), dtype=object)
        splitter = GroupKFold(folds, shuffle=True, random_state=tuning.seed)
        try:
            for seen, held in splitter.split(chains, groups=groups):
                fold = clone(model).fit(chains.iloc[seen], labels.iloc[seen])
                predicted[held] = fold.predict(chains.iloc[held])
        except (KeyboardInterrupt, ValueError) as error:
            note(f"The model is complete, but was not scored. {error}", "Warning")
        else:
            say(
                f"Cross-validated {_accuracy(model, labels, predicted)[0]}, {folds} folds by chain)"
            )
    return model


def _accuracy(model: Any, labels: Any, predicted: Any) -> tuple[str, pd.DataFrame]:
    """The start of a line that reports it, and the table of true against predicted labels."""
    truth, guess = (np.array(list("".join(strings))) for strings in (labels, predicted))
    truth, guess = truth[truth != UNLABELLED], guess[truth != UNLABELLED]
    share = np.mean(truth == guess)
    line = f"Q{len(model.classes_)}: {share:.2%} ({len(truth):,} residues"
    return line, pd.crosstab(truth, guess)


def read_chains(
    model: ResidueLabeler,
    path: Path,
    reading: Reading,
    target: str | None,
    keep: Collection[str] = (),
) -> tuple[Dataset, str]:
    """The file's rows, with their labels if it has any, and the column that holds the chains."""
    trained, known_target = (None if name is None else str(name) for name in model._columns)
    named = [name for name in (trained, known_target, target) if name and not name.isdecimal()]
    table = read_file(path, reading, named)
    if not isinstance(table, WrittenTable):
        raise ValueError(f"{path} is LIBSVM text, and this model labels chains of residues.")
    names = list(table.cells)
    frame = table.converted(words=names)
    if target is not None:
        target = find_column(target, names, "--target")
    elif not is_fasta(frame):
        target = match_name(known_target or "label", names) or find_name("label", names)
    y = None if target is None else frame.pop(target)
    if not (column := match_name(trained or "sequence", names) or chain_column(frame)):
        raise ValueError(f"{path} has no column of sequences.")
    records = frame["name"] if is_fasta(frame) else None
    return Dataset(path, frame, y, names=records, written=kept_columns(table, keep)), column


def evaluate(model: ResidueLabeler, rows: Dataset, column: str, options: Residues) -> None:
    labels = rows.y
    if options.residue_labels is not None:
        labels = with_labels(rows.X, options.residue_labels)["label"]
    if labels is None:
        raise ValueError("it has no labels. Give --target COLUMN or --residue-labels FILE.")
    labels = masked(rows.X, labels, options.mask)
    known = set(flat_labels(list(rows.X[column]), labels)) - {UNLABELLED}
    if foreign := known - set(model.classes_):
        message = f"the model's labels are {' '.join(model.classes_)}, and the file also has "
        if foreign == known:
            raise ValueError(f"{message.replace(' also', '')}{' '.join(sorted(known))}.")
        note(
            f"{rows.path}: {message}{' '.join(sorted(foreign))}, which count as errors.", "Warning"
        )
    line, table = _accuracy(model, labels, model.predict(rows.X[column]))
    say(f"{line} in {len(rows):,} chains)\n")
    body = [[label, *(f"{count:,}" for count in counts)] for label, counts in table.iterrows()]
    say_table([["class", *(f"as {label}" for label in table.columns)], *body])
