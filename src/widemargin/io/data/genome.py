"""A genome in indexed FASTA or 2bit, from which any stretch can be fetched."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from widemargin.io.streams import format_suffix, is_compressed
from widemargin.runtime.extras import import_extra
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note
from widemargin.tables.cells import listed

_COMPLEMENTS = str.maketrans("ACGTUacgtu", "TGCAAtgcaa")
_FIRST_BASES = 10_000


@dataclass
class Genome:
    """``fetch(name, start, end)`` counts from 0, and gives masked repeats in lower case."""

    path: FilePath
    sizes: dict[str, int]
    fetch: Callable[[str, int, int], str]
    _has_renamed: bool = False

    def find(self, name: str) -> str | None:
        """The genome's own name for a chromosome, which may differ by a ``chr`` and in case."""
        if name in self.sizes:
            return name
        if (own := self._by_key.get(_key(name))) and not self._has_renamed:
            self._has_renamed = True
            note(f"Chromosomes such as {name!r} are taken to be {own!r} and so on of {self.path}.")
        return own

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for name in self.sizes:
            found[_key(name)] = None if _key(name) in found else name
        return found

    def lacks(self, names: list[str]) -> str:
        return f"{self.path} has no {listed(names, 3)}. It has {listed(list(self.sizes), 3)}."


def _key(name: str) -> str:
    return name.lower().removeprefix("chr")


def is_2bit(path: FilePath) -> bool:
    return format_suffix(path) == ".2bit"


@contextmanager
def open_genome(path: FilePath, with_masks: bool = False) -> Iterator[Genome]:
    """Only ``with_masks`` does 2bit give lower case. That makes each fetch slower."""
    os.stat(path)  # The libraries' own errors do not name the cause.
    if is_compressed(path):
        raise ValueError(f"{path} is compressed. Unpack the genome, or give it as .2bit.")
    library = import_extra("py2bit" if is_2bit(path) else "pyfaidx", "A genome", "genomics")
    try:
        if is_2bit(path):
            file = library.open(os.fspath(path), with_masks)
            genome = Genome(path, file.chroms(), file.sequence)
        else:
            # A shared genome is often read-only, with an index that a copy has made look older.
            may_rebuild = os.access(f"{path}.fai", os.W_OK)
            file = library.Faidx(os.fspath(path), as_raw=True, rebuild=may_rebuild)
            sizes = {name: record.rlen for name, record in file.index.items()}
            genome = Genome(path, sizes, partial(_fetch_from_fasta, path, file))
    except Exception as error:  # They share no base class.
        cause = str(error)
        if "Line length" in cause:
            cause += " Wrap each record at one width, and remove any blank lines."
        raise ValueError(f"{path} cannot be read as a genome in FASTA or 2bit. {cause}") from None
    try:
        _check_first_lines(genome)
        yield genome
    finally:
        file.close()


def _fetch_from_fasta(path: FilePath, file: Any, name: str, start: int, end: int) -> str:
    """The index counts a space as a base, which would shift every position after it."""
    bases: str = file.fetch(name, start + 1, end)
    if " " in bases or "\t" in bases:
        raise ValueError(f"{path} has spaces among the bases of {name}. Remove them.")
    return bases


def _check_first_lines(genome: Genome) -> None:
    """A short stretch may lie between two spaces, and so not show that each line has one."""
    name = next((name for name, size in genome.sizes.items() if size), None)
    if name is None:
        raise ValueError(
            f"{genome.path} has no bases. If its lines end in a carriage return alone, save it "
            "with Unix line ends."
        )
    genome.fetch(name, 0, min(genome.sizes[name], _FIRST_BASES))


def other_strand(sequence: str) -> str:
    return sequence.translate(_COMPLEMENTS)[::-1]
