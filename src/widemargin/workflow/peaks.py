"""From a BED file and a genome, to a table of sequences like that of a FASTA file."""

from pathlib import Path

import pandas as pd

from widemargin.io.data.bed import centred, place_names, read_bed
from widemargin.io.data.fasta import FASTA_SUFFIXES, parse_fasta
from widemargin.io.data.fasta_table import records_table
from widemargin.io.data.genome import Genome, open_genome, other_strand
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import format_suffix, read_chunks, write_lines
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn
from widemargin.sequences.negatives import draw_negatives
from widemargin.workflow.log import tell
from widemargin.workflow.options import Background, NegativesOptions, Reading, Tuning


def peak_table(path: FilePath, options: Reading, draws_negatives: bool) -> WrittenTable:
    """The intervals' sequences, with the negatives that are given or else perhaps drawn."""
    assert options.genome is not None
    other, negatives = options.negatives, None
    if _is_fasta(path) and (other is None or _is_fasta(other)):
        raise ValueError(f"`genome` goes with a BED file, and {path} is FASTA. Leave it out.")
    exclude = options.exclude if isinstance(options, Background) else None
    seed = options.seed if isinstance(options, Tuning) else 0  # Only ``train`` takes one.
    if exclude and not draws_negatives:
        raise ValueError("`exclude` is for drawing negatives, and none are drawn here.")
    with open_genome(options.genome, with_masks=draws_negatives) as genome:
        if draws_negatives:
            whole, peaks = _read(path, genome, options.width, options.encoding)
            positives = _records(peaks, genome)
            negatives = _records(_drawn(whole, peaks, genome, exclude, seed), genome)
        else:
            positives = _records_in(path, genome, options)
            negatives = None if other is None else _records_in(other, genome, options)
    return records_table(path, positives, other, negatives, options.missing or ())


def _is_fasta(path: FilePath) -> bool:
    return format_suffix(path) in FASTA_SUFFIXES


def _records_in(path: FilePath, genome: Genome, options: Reading) -> pd.DataFrame:
    if not _is_fasta(path):
        return _records(_read(path, genome, options.width, options.encoding)[1], genome)
    records = parse_fasta(path, read_chunks(path, options.encoding))
    if options.width and (records["sequence"].str.len() != options.width).any():
        raise ValueError(
            f"{path}: `width` cuts only BED, to {options.width:,} bases, and these sequences have "
            "other lengths. A model keeps the `width` of its training."
        )
    if "chromosome" in records:
        records["chromosome"] = records["chromosome"].map(lambda n: genome.find(n) or n, "ignore")
    return records


def write_negatives(path: Path, options: NegativesOptions, output: Path) -> int:
    """As FASTA if the name says so, and else as BED. Returns their number."""
    if options.genome is None:
        raise ValueError("Give the `genome` that the negatives are drawn from.")
    with open_genome(options.genome, with_masks=True) as genome:
        whole, peaks = _read(path, genome, options.width, "utf-8")
        drawn = _drawn(whole, peaks, genome, options.exclude, options.seed)
        if _is_fasta(output):
            records = _records(drawn, genome)[["name", "sequence"]].to_numpy()
            lines = [f">{name}\n{sequence}\n" for name, sequence in records]
        else:
            places = drawn[["chromosome", "start", "end"]].assign(id=place_names(drawn), score=0)
            places["strand"] = drawn.get("strand", ".")
            lines = ["\t".join(map(str, row)) + "\n" for row in places.itertuples(index=False)]
    write_lines(output, lines)
    return len(lines)


def _read(
    path: FilePath, genome: Genome, width: int | None, encoding: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The intervals as the file has them, and as they are used."""
    whole = read_bed(path, genome, encoding)
    return whole, whole if width is None else centred(path, whole, width, genome)


def _drawn(
    whole: pd.DataFrame, peaks: pd.DataFrame, genome: Genome, exclude: Path | None, seed: int
) -> pd.DataFrame:
    barred = [whole] if exclude is None else [whole, read_bed(exclude, genome)]
    negatives = draw_negatives(peaks, genome, barred, seed)
    tell(negatives.describe())
    if negatives.are_poor:
        warn(
            "The genome has too few places like the peaks, so a model may learn their GC or repeat "
            "content, and not only their motifs."
        )
    return negatives.intervals


def _records(intervals: pd.DataFrame, genome: Genome) -> pd.DataFrame:
    names = place_names(intervals)
    places = (intervals[column].tolist() for column in ("chromosome", "start", "end"))
    sequences = [
        other_strand(letters) if name.endswith("(-)") else letters
        for name, letters in zip(names, map(genome.fetch, *places), strict=True)
    ]
    return intervals.astype(str).assign(name=names, sequence=sequences)
