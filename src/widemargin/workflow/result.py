"""What training gives."""

from dataclasses import dataclass, field

import pandas as pd

from widemargin.sequences.residues import ResidueLabeler
from widemargin.tables.model import TableModel


@dataclass(frozen=True)
class HeldOut:
    """Scores and predictions of rows that their model never saw. Empty if none was held out."""

    scores: dict[str, float] = field(default_factory=dict)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def of(cls, y: pd.Series, predictions: pd.DataFrame, scores: dict[str, float]) -> "HeldOut":
        """``predictions`` are as ``out_of_fold`` gives them."""
        actual = y.iloc[predictions.index]
        name = f"input {y.name}" if y.name in predictions else y.name
        predictions.insert(0, name, actual.array)
        return cls(scores, predictions.set_axis(actual.index))


@dataclass(frozen=True)
class TrainResult:
    """What ``train`` returns.

    Attributes
    ----------
    model : TableModel or ResidueLabeler
        Trained on all rows. A ``TableModel`` takes raw rows, and a ``ResidueLabeler`` takes the
        column of chains.
    scores : dict of str to float
        On held-out rows, under scikit-learn's names: ``"accuracy"``, ``"r2"`` or the one in
        ``scoring``, and for two classes ``"roc_auc"`` and ``"average_precision"``. Empty if no
        rows were held out.
    predictions : pandas.DataFrame
        A row for each that was held out: its target, its ``prediction``, any probabilities and
        decision values, and its ``fold``, from 1. The index is the data frame's, or a file's lines.
    notes : list of str
        What the command would have printed: each guess with the option that overrides it, the
        scores with the class that they are about, and any warnings.
    """

    model: TableModel | ResidueLabeler
    scores: dict[str, float]
    predictions: pd.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)
