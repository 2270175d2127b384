"""FASTA files as tables, with labels from their headers or from a second file."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from widemargin.io.data.fasta import parse_fasta, read_fasta
from widemargin.io.data.table_file import Dialect
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import read_chunks
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.tables.cells import as_strings, matches


def fasta_table(
    path: FilePath, frame: pd.DataFrame, other: Path | None, dialect: Dialect
) -> WrittenTable:
    """The records of ``path``, and any negatives in ``other``. The index gives their lines."""
    negatives = None if other is None else parse_fasta(other, read_chunks(other, dialect.encoding))
    return records_table(path, frame, other, negatives, dialect.missing)


def records_table(
    path: FilePath,
    frame: pd.DataFrame,
    other: Path | None,
    negatives: pd.DataFrame | None,
    missing: Collection[str],
) -> WrittenTable:
    """The ``negatives`` are from the file ``other``, or else were drawn."""
    places = [f"{name!r} (line {line})" for line, name in frame["name"].items()]
    if negatives is not None:
        if other is not None and other.samefile(path):
            raise ValueError(f"{path} is given as both the positives and the negatives.")
        origin = "drawn for line {}" if other is None else "line {} of {}"
        places += [f"{name!r} ({origin.format(n, other)})" for n, name in negatives["name"].items()]
        frame = pd.concat([frame.assign(label=1), negatives.assign(label=-1)])
    frame = frame.set_axis(pd.Index(places, name="record"))
    if (blank := matches(frame["sequence"], "N{10,}|X{10,}", case=False)).any():
        others = f" (and {blank.sum() - 1:,} more)" * int(blank.sum() > 1)
        warn(
            f"{path}, record {frame.index[blank][0]}{others}: every letter is unknown, so its "
            "score means nothing."
        )
    return WrittenTable(path, frame, missing, is_fasta=True)


def has_labels(frame: pd.DataFrame) -> bool:
    """A header's last word passes for a label. False for files in which it clearly is none."""
    labels = frame.get("label", pd.Series())
    are_names = len(labels) and (as_strings(labels) == frame["name"]).all()
    is_varied = labels.nunique() > max(2, len(labels) / 2)
    are_descriptions = is_varied and (are_names or labels.dtype.kind not in "iuf")
    return labels.nunique() > 1 and not are_descriptions


def residue_labels_of(names: pd.Series | None, labels: Path) -> pd.Series:
    """For the records with these ``names``, their strings in a FASTA file of ``labels``."""
    records = read_fasta(labels)
    if names is None or records["name"].duplicated().any():
        raise ValueError(
            "`residue_labels` goes with a FASTA file whose records have distinct names."
        )
    found = names.map(records.set_index("name")["sequence"]).rename("label")
    if found.isna().any():
        raise ValueError(f"record {names.index[found.isna()][0]} is not in {labels}.")
    return found
