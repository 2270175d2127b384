"""Reading a data file whose format is told by its name and its first bytes."""

import os
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from widemargin.io.data import fasta
from widemargin.io.data.fasta_table import fasta_table
from widemargin.io.data.libsvm_text import Records, libsvm_parts, looks_like_libsvm, parse_libsvm
from widemargin.io.data.residue_list import looks_like_residue_list, parse_residue_list
from widemargin.io.data.table_file import Dialect, is_binary, parse_table
from widemargin.io.data.written import WrittenTable
from widemargin.io.streams import Chunking, Chunks, check_size, format_suffix, read_chunks
from widemargin.runtime.inputs import FilePath

_UNREAD_GENOMICS = (".fastq", ".fq", ".vcf", ".bam", ".sam", ".2bit")


def read_file(
    path: FilePath,
    dialect: Dialect,
    expected: Collection[str],
    negatives: Path | None = None,
    needs_sequences: bool = False,
    chunking: Chunking | None = None,
    chunks: Chunks | None = None,
) -> Iterator[WrittenTable | Records]:
    """A table, FASTA or LIBSVM text, in parts as ``parse_table`` gives them. It may be a pipe."""
    if is_binary(path):
        return parse_table(path, dialect, expected, chunking=chunking)
    rest: Any = iter(read_chunks(path, dialect.encoding, chunking) if chunks is None else chunks)
    start, suffix = next(rest, b""), format_suffix(path)
    content: Any = chain([start], rest)
    if fasta.looks_like_fasta(start) or suffix in fasta.FASTA_SUFFIXES:
        check_size(path, os.stat(path).st_size)
        records = fasta.parse_fasta(path, content)
        return iter([fasta_table(path, records, negatives, dialect)])
    if suffix in _UNREAD_GENOMICS:
        remedy = "Score it with sequences variants" if suffix == ".vcf" else "Make FASTA from it"
        raise ValueError(f"{path}: {suffix} files are not read here. {remedy}.")
    if dialect.separator is None and (needs_sequences or negatives or suffix in fasta.BED_SUFFIXES):
        fasta.refuse_bed(path, start.decode(errors="replace"))
    if negatives is not None:
        raise ValueError(f"`negatives` goes with a FASTA file of positives, and {path} is not one.")
    if looks_like_residue_list(start):
        chains = parse_residue_list(path, content)
        return iter([WrittenTable(path, chains, is_typed=True, is_residue_list=True)])
    if dialect.separator is None and suffix not in (".csv", ".tsv") and looks_like_libsvm(start):
        return libsvm_parts(path, content) if chunking else iter([parse_libsvm(path, content)])
    return parse_table(path, dialect, expected, content, chunking)
