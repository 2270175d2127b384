"""From a model of sequences and a file, to a table about the file's records."""

from pathlib import Path
from typing import Any

import pandas as pd

from widemargin.sequences.effects import allele_scores, substitution_effects
from widemargin.sequences.letter_importance import by_letter, importance
from widemargin.sequences.scorer import Scorer
from widemargin.tables.model import TableModel
from widemargin.workflow.dataset import naming
from widemargin.workflow.model_input import ModelInput


def importance_table(model: Any, path: Path, label: str | None) -> tuple[pd.DataFrame, list[Any]]:
    """A row for each letter; and for each record its name, its sequence and its letters' values."""
    names, strings = _read(Scorer.of(model, label), model, path)
    values = importance(model, strings, label=label)
    frames = (pd.DataFrame({"importance": each}) for each in values)
    return by_letter(names, strings, frames), list(zip(names, strings, values, strict=True))


def mutagenesis_table(model: Any, path: Path, label: str | None) -> pd.DataFrame:
    names, strings = _read(scorer := Scorer.of(model, label), model, path)
    return by_letter(names, strings, (substitution_effects(scorer, string) for string in strings))


def allele_table(model: Any, reference: Path, alternative: Path, label: str | None) -> pd.DataFrame:
    names, references = _read(scorer := Scorer.of(model, label), model, reference)
    other_names, alternatives = _read(scorer, model, alternative)
    if names != other_names and sorted(names) == sorted(other_names):
        raise ValueError(f"{alternative} has {reference}'s records in another order. Sort both.")
    table = allele_scores(model, references, alternatives, label=label)
    table.insert(0, "name", names)
    return table


def _read(scorer: Scorer, model: Any, path: Path) -> tuple[list[str], list[str]]:
    """The names and sequences of a file. One that cannot be scored is refused by its name."""
    rows = ModelInput(model).read(path)
    with naming(path, rows):
        strings = list(model.encode(rows.X) if isinstance(model, TableModel) else rows.X)
        scorer(strings)
    names = range(1, len(rows) + 1) if rows.names is None else rows.names
    return list(map(str, names)), strings
