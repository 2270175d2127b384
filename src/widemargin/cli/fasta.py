"""FASTA files as the tables that the other commands take."""

from pathlib import Path

import pandas as pd

from widemargin.cli.console import note
from widemargin.cli.options.groups import Reading
from widemargin.io.data.fasta import parse_fasta, read_fasta
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import read_chunks
from widemargin.tables.cells import listed


def is_fasta(frame: object) -> bool:
    return isinstance(frame, pd.DataFrame) and frame.index.name == "record"


def fasta_table(path: Path, frame: pd.DataFrame, reading: Reading) -> WrittenTable:
    """The records of ``path``, and any negatives. The index places each, for messages."""
    places = [f"{name!r} (line {line})" for line, name in frame["name"].items()]
    if (other := reading.negatives) is not None:
        if other.exists() and other.samefile(path):
            raise ValueError(f"{path} is given as both the positives and the negatives.")
        negatives = parse_fasta(other, read_chunks(other, reading.encoding))
        places += [f"{name!r} (line {line} of {other})" for line, name in negatives["name"].items()]
        frame = pd.concat([frame.assign(label=1), negatives.assign(label=-1)])
    frame = frame.set_axis(pd.Index(places, name="record"))
    if (blank := frame["sequence"].str.fullmatch("N{10,}|X{10,}", case=False)).any():
        others = f" (and {blank.sum() - 1:,} more)" * int(blank.sum() > 1)
        note(
            f"{path}, record {frame.index[blank][0]}{others}: every letter is unknown, so its "
            "score means nothing.",
            "Warning",
        )
    return WrittenTable(path, frame, reading.missing or (), texts=("name", "sequence"))


def has_labels(frame: pd.DataFrame) -> bool:
    """A header's last word passes for a label. False for files in which it clearly is none."""
    labels = frame.get("label", pd.Series())
    are_names = len(labels) and (labels.astype("str") == frame["name"]).all()
    is_varied = labels.nunique() > max(2, len(labels) / 2)
    return labels.nunique() > 1 and not (
        is_varied and (are_names or labels.dtype.kind not in "iuf")
    )


def require_labels(frame: pd.DataFrame) -> None:
    if not has_labels(frame):
        raise ValueError(
            "its headers hold no labels to learn. If these are the positive sequences, give the "
            "others with --negatives FILE. Or put a label in each header, as in '>name label=1'."
        )


def with_labels(frame: pd.DataFrame, labels: Path | None) -> pd.DataFrame:
    """Add the strings of a FASTA file of labels, matched by name."""
    if labels is None:
        return frame
    records = read_fasta(labels)
    if not is_fasta(frame) or records["name"].duplicated().any():
        raise ValueError(
            "--residue-labels goes with a FASTA file whose records have distinct names."
        )
    found = frame["name"].map(records.set_index("name")["sequence"])
    if found.isna().any():
        raise ValueError(f"record {frame.index[found.isna()][0]} is not in {labels}.")
    return frame.assign(label=found)


def describe_fasta(path: Path, frame: pd.DataFrame, reading: Reading) -> str:
    lengths = frame["sequence"].str.len()
    span = " to ".join(f"{length:,}" for length in sorted({lengths.min(), lengths.max()}))
    files = path if reading.negatives is None else f"{path} and {reading.negatives}"
    fields = [name for name in frame if name not in ("name", "sequence", "label")]
    offer = f" For --groups, the headers give: {listed(fields)}." if fields else ""
    return f"Read {files}: {len(frame):,} sequences of {span} letters.{offer}"
