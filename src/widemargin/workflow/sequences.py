"""From a model of sequences and a file, to a table about the file's records."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widemargin.io.atomic import replacing
from widemargin.runtime.arrays import Floats
from widemargin.samples.strings import DNA, one_hot
from widemargin.sequences.effects import allele_scores, substitution_effects
from widemargin.sequences.letter_importance import by_letter, importance
from widemargin.sequences.scorer import Scorer
from widemargin.tables.model import TableModel
from widemargin.workflow.dataset import naming
from widemargin.workflow.model_input import ModelInput
from widemargin.workflow.options import Peaks, Reading

Record = tuple[str, str, Floats]  # A name, a sequence, and values for its letters.


def importance_records(
    model: Any, path: Path, label: str | None, peaks: Peaks, hypothetical: bool, of_one_length: bool
) -> list[Record]:
    names, strings = _read(Scorer.of(model, label), model, path, peaks)
    if of_one_length and (shortest := min(map(len, strings))) != max(map(len, strings)):
        raise ValueError(
            f"{path}: TF-MoDISco needs sequences of one length, and these have {shortest:,} to "
            f"{max(map(len, strings)):,} letters. Cut them, or for a BED file give `width`."
        )
    values = importance(model, strings, label=label, hypothetical=hypothetical)
    return list(zip(names, strings, values, strict=True))


def importance_table(records: list[Record]) -> pd.DataFrame:
    """A row for each letter."""
    names, strings, values = map(list, zip(*records, strict=True))
    columns = ["importance"] if values[0].ndim == 1 else list(DNA)
    return by_letter(names, strings, (pd.DataFrame(each, columns=columns) for each in values))


def logo_records(model: Any, records: list[Record], label: str | None) -> list[Record]:
    """With plain importance, which sums to the score, even if the ``records`` have hypothetical."""
    names, strings, _ = map(list, zip(*records, strict=True))
    return list(zip(names, strings, importance(model, strings, label=label), strict=True))


def one_hot_path(output: Path) -> Path:
    return output.with_suffix(".onehot.npz")


def write_for_modisco(records: list[Record], output: Path) -> None:
    """TF-MoDISco reads two files, each with one array of sequences by bases by positions."""
    arrays: dict[Path, Any] = {
        output: np.array([values.T for *_, values in records], np.float32),
        one_hot_path(output): np.array([one_hot(string).T for _, string, _ in records], np.int8),
    }
    with ExitStack() as stack:
        for path, array in arrays.items():
            with stack.enter_context(replacing(path)).open("wb") as file:
                np.savez_compressed(file, array)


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


def _read(
    scorer: Scorer, model: Any, path: Path, peaks: Peaks | None = None
) -> tuple[list[str], list[str]]:
    """The names and sequences of a file. One that cannot be scored is refused by its name."""
    rows = ModelInput(model, Reading(**asdict(peaks or Peaks()))).read(path)
    with naming(path, rows):
        strings = list(model.encode(rows.X) if isinstance(model, TableModel) else rows.X)
        scorer(strings)
    names = range(1, len(rows) + 1) if rows.names is None else rows.names
    return list(map(str, names)), strings
