"""What training gives."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from widemargin.io.data.writers import write_table
from widemargin.runtime.notes import warn
from widemargin.sequences.residues import ResidueLabeler
from widemargin.tables.model import TableModel
from widemargin.workflow.log import tell


@dataclass(frozen=True)
class HeldOut:
    """Scores and predictions of rows that their model never saw. Empty if none was held out.

    ``selection`` says in how many of the ``n_selections`` folds each column was selected.
    """

    scores: dict[str, float] = field(default_factory=dict)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    selection: Counter[str] = field(default_factory=Counter)
    n_selections: int = 0

    @classmethod
    def of(
        cls, y: Any, predictions: pd.DataFrame, scores: dict[str, float], names: Any = None
    ) -> "HeldOut":
        """``predictions`` are as ``out_of_fold`` gives them. ``names`` are of FASTA records."""
        given = [own for own in (names, y) if own is not None]
        actual = pd.concat([pd.DataFrame(own).reset_index(drop=True) for own in given], axis=1)
        actual.columns = [f"input {name}" if name in predictions else name for name in actual]
        table = pd.concat([actual.iloc[predictions.index], predictions], axis=1)
        return cls(scores, table.set_axis(y.index[predictions.index]))

    def write(self, path: Path) -> None:
        if self.predictions.empty:
            warn(f"No rows were scored, so {path} is not written.")
            return
        name = self.predictions.index.name or "row"
        table = self.predictions.rename(columns={name: f"input {name}"})
        write_table(table.reset_index(names=name, allow_duplicates=True), path)
        tell(f"Wrote {len(self.predictions):,} out-of-fold predictions to {path}.")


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
        ``scoring``, and for two classes ``"roc_auc"`` and ``"average_precision"``. Other
        options add such as ``"cost"``, ``"coverage"`` and ``"p_value"``. ``"accuracy_std"`` is a
        score's spread, and ``"accuracy_baseline"`` that of always guessing. Of several targets,
        ``"r2"`` is the mean, and ``"r2_a"`` that of ``a``. Empty if no rows were held out.
    predictions : pandas.DataFrame
        A row for each that was held out: its target, its ``prediction``, any probabilities and
        decision values, and its ``fold``, from 1. The index is the data frame's, or a file's lines.
    notes : list of str
        What the command would have printed: each guess with the option that overrides it, the
        scores with the class that they are about, and any warnings.
    selection : dict of str to int
        With ``select``, how many folds chose each column, the most chosen first.
    """

    model: TableModel | ResidueLabeler
    scores: dict[str, float]
    predictions: pd.DataFrame
    notes: list[str]
    selection: dict[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        """The model's own would list every column."""
        model = f"{type(self.model).__name__}({self.model.estimator!r}, ...)"
        scores = {name: float(f"{score:.4g}") for name, score in self.scores.items()}
        return f"TrainResult(model={model}, scores={scores})"
