"""The stretches of chromosomes that a scan reads: FASTA's records, or a BED file's intervals."""

import re
from collections.abc import Iterator
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from widemargin.io.data.bed import read_bed
from widemargin.io.data.fasta import FastaHeader, stream_fasta
from widemargin.io.data.genome import is_2bit, open_genome
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.memory import MEGABYTE
from widemargin.runtime.notes import note, warn

_PIECE = 4 * MEGABYTE
_FIRST, _LAST = r"(?P<first>\d[\d,]{0,20})", r"(?P<last>\d[\d,]{0,20})"
_NAMES = (
    # bedtools getfasta and samtools faidx, with their marks of a strand, and NCBI's for minus.
    re.compile(rf"(?P<name>[^=]+):(?P<c>c)?{_FIRST}-{_LAST}(?P<mark>\([-+.]?\)|:[-+.]|/rc)?"),
    # With underscores, and perhaps a class and a number.
    re.compile(rf"(?P<name>chr\w+?)_{_FIRST}_{_LAST}(?:_(?:pos|neg)_\d+)?"),
)
_MINUS = ("(-)", ":-", "/rc")
_READINGS = (
    "from 0, as bedtools does, and not from 1",
    "from 1, as samtools does, and not from 0",
)


class Region(NamedTuple):
    """``start`` counts from 0. ``length`` is known only of a record that names its region.

    No score is given to the letters from ``stop`` on.
    """

    name: str
    start: int = 0
    length: int = 0
    is_reversed: bool = False
    stop: int = 2**62


Stretch = tuple[str, Region, Iterator[str]]  # What an error calls it, its place, and its letters.


def records_with_regions(path: FilePath, relative: bool) -> Iterator[Stretch]:
    """Each record, its region, and the pieces of its sequence in the order of the chromosome.

    A name does not say whether it counts from 0 or from 1, but the record's length does. To learn
    that first, a long record waits in a temporary file.
    """
    noted: set[int | None] = set()
    for header, pieces in stream_fasta(path):
        own = Region("_".join(header.name.split()))
        if relative or (named := _named_region(header.name)) is None:
            yield header.name, own, pieces
            continue
        with SpooledTemporaryFile(_PIECE) as letters:
            length = sum(letters.write(piece.encode()) for piece in pieces)
            region, origin = own, None
            if length - named.length in range(min(2, named.start + 1)):
                origin = length - named.length
                region = named._replace(start=named.start - origin, length=length)
            if origin not in noted:
                noted.add(origin)
                _note_origin(header, length, region, origin)
            yield header.name, region, _read_back(letters, length, region.is_reversed)


def stretches(path: FilePath, bed: FilePath | None, margin: int, window: int) -> Iterator[Stretch]:
    """Of a genome: all that is read by the windows whose middles cover the intervals of ``bed``."""
    with open_genome(path) as genome:
        spans = {name: [[0, size]] for name, size in genome.sizes.items()}
        if bed is not None:
            spans = {name: [] for name in spans}
            intervals = read_bed(bed, genome).sort_values("start")[["chromosome", "start", "end"]]
            for name, start, end in intervals.itertuples(index=False):
                if (own := spans[name]) and start <= own[-1][1]:
                    own[-1][1] = max(own[-1][1], end)
                else:
                    own.append([start, end])
        for name, own in spans.items():
            for start, end in own:
                first = max(0, start - margin)
                last = min(genome.sizes[name], end - 1 - margin + window)
                cuts = pairwise([*range(first, last, _PIECE), last])
                yield name, Region(name, first, stop=end), (genome.fetch(name, *c) for c in cuts)


def chromosome_sizes(path: FilePath, is_genome: bool, relative: bool) -> dict[str, int]:
    """Of the chromosomes that a scan of the file names."""
    if is_genome or is_2bit(path):
        with open_genome(path) as genome:
            return genome.sizes
    sizes: dict[str, int] = {}
    for header, pieces in stream_fasta(path):
        name = "_".join(header.name.split())
        if name in sizes or not (relative or _named_region(header.name) is None):
            raise ValueError(
                f"{path}, line {header.line}: bigWig needs each record to be a chromosome of its "
                f"own, and {header.name!r} is not. Scan a genome's `regions`, or write bedGraph."
            )
        sizes[name] = sum(map(len, pieces))
    return sizes


def _named_region(name: str) -> Region | None:
    """As it is if the name counts from 0. bedtools may put another name and ``::`` before it."""
    name = name.rpartition("::")[2]
    if (match := next(filter(None, (form.fullmatch(name) for form in _NAMES)), None)) is None:
        return None
    found = match.groupdict()
    first, last = (int(found[end].replace(",", "")) for end in ("first", "last"))
    if found.get("c"):
        first, last = last, first
    is_reversed = bool(found.get("c")) or found.get("mark") in _MINUS
    return Region(found["name"], first, last - first, is_reversed)


def _note_origin(header: FastaHeader, length: int, region: Region, origin: int | None) -> None:
    if origin is None:
        warn(
            f"Record {header.name!r} has {length:,} letters, which is not the length of the region "
            "that it names. Such records keep their names, and are counted from their own start."
        )
    else:
        note(
            f"Records such as {header.name!r} get the coordinates of {region.name}. By its "
            f"{length:,} letters, its name counts {_READINGS[origin]}. `relative` counts from each "
            "record's own start."
        )


def _read_back(letters: IO[bytes], length: int, is_reversed: bool) -> Iterator[str]:
    direction = -1 if is_reversed else 1
    for start in range(0, length, _PIECE)[::direction]:
        letters.seek(start)
        yield letters.read(_PIECE).decode()[::direction]
