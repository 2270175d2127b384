"""The report on a model that labels residues: its classifier of windows, and whole chains."""

from typing import Any

import numpy as np
import pandas as pd

from widemargin.explain.user_rows import row_names
from widemargin.report.blocks import Section, Table
from widemargin.report.subject import Subject
from widemargin.samples.strings import as_strings
from widemargin.sequences.residues import UNLABELLED, ResidueLabeler
from widemargin.tables.cells import listed, row_name

_MOST_CHAINS, _MOST_RESIDUES = 8, 60


def of_windows(model: ResidueLabeler, X: Any, y: Any) -> Subject:
    if y is None:
        raise ValueError("A report on residues needs their labels, y.")
    windows, labels, _ = model._labelled_windows(X, y, model.estimator_, model._letters)
    return Subject(model.estimator_, windows, labels)


def introduction(model: ResidueLabeler, subject: Subject, count: int) -> str:
    return (
        f"This {subject.fitted.name} gives each residue one of the labels "
        f"{listed(model.classes_.tolist(), 8)}, from the window of {model.window} around it. The "
        f"figures below are for {count:,} chains. A row is one of their {subject.count:,} labelled "
        "residues."
    )


def chains(subject: Subject, X: Any, y: Any) -> Section:
    labels, strings = as_strings(y), as_strings(X)
    names = row_names(X if isinstance(X, pd.Series) else y, len(labels))
    predicted = iter(subject.comparison["prediction"].tolist())
    guesses = ["".join(c if c == UNLABELLED else next(predicted) for c in own) for own in labels]
    shares = {
        row: np.mean([a == b for a, b in zip(own, guesses[row], strict=True) if a != UNLABELLED])
        for row, own in enumerate(labels)
        if own.strip(UNLABELLED)
    }
    rows = []
    for row in sorted(shares, key=shares.__getitem__)[:_MOST_CHAINS]:
        lines = {"residues": strings[row], "actual": labels[row], "predicted": guesses[row]}
        heads = [(row_name(names, row), f"{shares[row]:.1%}"), ("", ""), ("", "")]
        rows += [
            (*h, n, t[:_MOST_RESIDUES]) for h, (n, t) in zip(heads, lines.items(), strict=True)
        ]
    low, middle, high = np.quantile(list(shares.values()), [0.25, 0.5, 0.75])
    caption = (
        f"The median chain has {middle:.1%} right, and half have from {low:.1%} to {high:.1%}."
    )
    headings = ["Chain", "Right", "", f"The first {_MOST_RESIDUES}"]
    table = Table("The chains with most errors", headings, rows, [1], caption, True, aligned=[3])
    return Section("Chains", [table])
