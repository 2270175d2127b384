"""A table of chains and their strings of labels: finding, masking and scoring them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from widemargin.sequences.residues import UNLABELLED
from widemargin.tables.cells import as_strings, first_bad, matches
from widemargin.tables.names import name_key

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
        lengths = as_strings(labels).str.len()
        texts = {n: t for n, t in texts.items() if (frame[n].str.len() == lengths).mean() > 0.5}
    texts = {name: cells for name, cells in texts.items() if cells.str.isalpha().mean() > 0.5}
    if named := [name for name in texts if name_key(name) == "sequence"]:
        return named[0]
    return max(texts, key=lambda name: len(set("".join(texts[name][:100]))), default=None)


def masked(labels: pd.Series, masks: pd.Series) -> pd.Series:
    """``labels`` without those of the residues that have a 0 in ``masks``."""
    masks = as_strings(masks)
    fits = matches(masks, "[01]+") & (masks.str.len() == labels.str.len())
    if not fits.all():
        raise ValueError(f"{first_bad(masks, ~fits.to_numpy())} is not a 0 or 1 for each residue.")
    strings = [
        "".join(label if bit == "1" else UNLABELLED for label, bit in zip(*pair, strict=True))
        for pair in zip(labels, masks, strict=True)
    ]
    return pd.Series(strings, labels.index, name=labels.name)


def confusion(labels: ArrayLike, predicted: ArrayLike) -> tuple[float, pd.DataFrame]:
    """The share of labelled residues that are right, and true against predicted labels."""
    truth, guess = (np.array(list("".join(np.asarray(texts)))) for texts in (labels, predicted))
    truth, guess = truth[truth != UNLABELLED], guess[truth != UNLABELLED]
    return float(np.mean(truth == guess)), pd.crosstab(truth, guess)
