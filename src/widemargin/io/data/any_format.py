"""Reading a data file whose format is told by its name and its first bytes."""

from collections.abc import Collection
from itertools import chain
from pathlib import Path

from widemargin.io.data import fasta
from widemargin.io.data.fasta_table import fasta_table
from widemargin.io.data.libsvm_text import Records, looks_like_libsvm, parse_libsvm
from widemargin.io.data.residue_list import looks_like_residue_list, parse_residue_list
from widemargin.io.data.table_file import BINARY_SUFFIXES, Dialect, parse_table
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import format_suffix, read_chunks

_UNREAD_GENOMICS = (".fastq", ".fq", ".vcf", ".bam", ".sam", ".2bit")


def read_file(
    path: Path,
    dialect: Dialect,
    expected: Collection[str],
    negatives: Path | None = None,
    needs_sequences: bool = False,
) -> WrittenTable | Records:
    """A table, FASTA or LIBSVM text. The file is opened once, so that it may be a pipe."""
    if (suffix := format_suffix(path)) in BINARY_SUFFIXES:
        return parse_table(path, dialect, expected)
    rest = read_chunks(path, dialect.encoding)
    start = next(rest, b"")
    chunks = chain([start], rest)
    if fasta.looks_like_fasta(start) or suffix in fasta.FASTA_SUFFIXES:
        return fasta_table(path, fasta.parse_fasta(path, chunks), negatives, dialect)
    if suffix in _UNREAD_GENOMICS:
        raise ValueError(f"{path}: {suffix} files are not read. Make FASTA from it first.")
    if dialect.separator is None and (needs_sequences or negatives or suffix in fasta.BED_SUFFIXES):
        fasta.refuse_bed(path, start.decode(errors="replace"))
    if negatives is not None:
        raise ValueError(f"`negatives` goes with a FASTA file of positives, and {path} is not one.")
    if looks_like_residue_list(start):
        return WrittenTable(path, parse_residue_list(path, chunks), is_typed=True)
    if dialect.separator is None and suffix not in (".csv", ".tsv") and looks_like_libsvm(start):
        return parse_libsvm(path, chunks)
    return parse_table(path, dialect, expected, chunks)
