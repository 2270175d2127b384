"""The string kernel that suits a table's sequences.

Each step goes by what nearly all records have in common, so a few odd ones change nothing. If the
kernel would refuse those, its lenient version is chosen, and a warning names them.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from widemargin.kernels import (
    GappedKmer,
    GappedSpectrum,
    Kernel,
    Mismatch,
    MixedSpectrum,
    Normalized,
    WeightedDegree,
)
from widemargin.kernels.strings import StringKernel
from widemargin.runtime.notes import note, warn
from widemargin.samples.strings import AMINO_ACIDS_ONLY, SequenceError
from widemargin.tables.cells import row_name
from widemargin.tables.lenient_kernels import (
    Lenient,
    LenientGappedKmer,
    LenientMixedSpectrum,
    LenientWeightedDegree,
)
from widemargin.tables.sequence_layout import SequenceLayout, layout_of

_ODD_SHARE = 0.05  # Of records that the kernel cannot use.
_MINORITY = 0.1  # Of records that it takes, though it suits them less.
_MOST_NAMED = 3
_WORDS_OF_DNA = [(8, 3), (10, 4), (11, 4)]  # The length, and how many positions are gaps.
_WORDS = [(8, 4), (12, 5), (16, 6), (20, 7)]  # The length, and how many are not.
_LENIENT: dict[type, type[Lenient]] = {
    GappedKmer: LenientGappedKmer,
    MixedSpectrum: LenientMixedSpectrum,
    WeightedDegree: LenientWeightedDegree,
}
_AMINO_ACID = re.compile(f"[{AMINO_ACIDS_ONLY}]")
_RESIDUES = re.compile("[A-Z*-]+")
_SURELY_DNA = re.compile("[ACGTUN]{30,}")


def sequence_kernel(cells: Any, is_final: bool = True) -> Kernel:
    """For the columns of strings in ``cells``: aligned sites, regulatory DNA, proteins or text."""
    table = np.asarray([] if cells is None else cells, dtype=object)
    given = table.T if table.ndim == 2 else [table]
    columns = [[cell.strip().upper() for cell in c if isinstance(cell, str)] for c in given]
    if not (columns := [kept for column in columns if (kept := list(filter(None, column)))]):
        return Normalized(MixedSpectrum(5))
    kernel, reading, others = _choose(columns)
    offers = [f'{case}, give `kernel` "{expression(other)}".' for case, other in others.items()]
    choice = f", so the kernel is {expression(kernel)}. "
    choice += " ".join(offers) or "`kernel` chooses another."
    note(f"The sequences are read as {reading}{choice if is_final else '.'}")
    return _taking_odd_records(kernel, given, cells)


def string_kernels(cells: Any, usual: Kernel) -> list[Kernel]:
    """What a search chooses among: ``usual``, and the others that can take all ``cells``."""
    table = np.asarray(cells, dtype=object).T
    columns = [
        [cell.strip() for cell in c if isinstance(cell, str) and cell.strip()] for c in table
    ]
    first = next(kernel for kernel in usual._walk() if isinstance(kernel, StringKernel))
    alphabet, is_dna = first.alphabet, first.alphabet == "dna"
    both = first.both_strands
    others: list[Any] = [MixedSpectrum(k, alphabet=alphabet, both_strands=both) for k in (3, 5, 8)]
    others += [WeightedDegree(k, alphabet=alphabet) for k in ((3, 8, 20) if is_dna else (1, 3, 8))]
    if is_dna:
        others += [GappedKmer(n, n - gaps, 3, both_strands=both) for n, gaps in _WORDS_OF_DNA]
    else:
        others += [GappedSpectrum(*word, alphabet=alphabet) for word in _WORDS]
        others += [Mismatch(5, 1, alphabet)] if alphabet else []
    found = {repr(usual): usual}
    for kernel in others:
        with suppress(SequenceError):
            for column in columns:
                kernel._letters(column)
            whole = kernel if isinstance(kernel, GappedKmer) else Normalized(kernel)
            found.setdefault(repr(whole), whole)
    return list(found.values())


def _taking_odd_records(kernel: Kernel, columns: Iterable[Any], cells: Any) -> Kernel:
    """``kernel``, or with a warning its lenient version if it would refuse some of the cells."""
    inner: Any = kernel.kernel if isinstance(kernel, Normalized) else kernel
    by_row = [
        {i: c.strip() for i, c in enumerate(column) if isinstance(c, str) and c.strip()}
        for column in columns
    ]
    strings = [list(column.values()) for column in by_row]
    lenient = _LENIENT[type(inner)](**inner.get_params())
    if isinstance(lenient, LenientWeightedDegree):
        lenient.lengths = [_usual_length(column) for column in strings if column]
    odd = {
        row: string
        for column, own in zip(by_row, strings, strict=True)
        for row, string, usable in zip(column, own, lenient.usable(own), strict=True)
        if string != usable
    }
    if not odd:
        return kernel
    is_indexed = isinstance(cells, pd.DataFrame | pd.Series)
    index = cells.index if is_indexed else pd.RangeIndex(len(cells), name="index")
    named = [
        f"{row_name(index, row)}, {odd[row][:30]!r} ({len(odd[row]):,} letters)"
        for row in sorted(odd)[:_MOST_NAMED]
    ]
    warn(
        f"{len(odd):,} of {len(index):,} records cannot be read by {type(inner).__name__} as the "
        f"others are: {'; '.join(named)}{'; ...' * (len(odd) > len(named))}. A sequence whose "
        "length it cannot take counts as having no k-mers, and an amino acid in DNA as an unknown "
        "letter, in prediction too. Correct or remove such records."
    )
    return lenient if inner is kernel else Normalized(lenient)


def _usual_length(strings: list[str]) -> int:
    return Counter(map(len, strings)).most_common(1)[0][0]


def expression(kernel: Kernel) -> str:
    return " ".join(repr(kernel).split()).replace("kernel=", "")


def _choose(columns: list[list[str]]) -> tuple[Kernel, str, dict[str, Kernel]]:
    """The kernel, what the sequences are taken for, and the kernels of other plausible readings."""
    strings = [string for column in columns for string in column]
    if not _are_few(" " in string or not string.isascii() for string in strings):
        return Normalized(MixedSpectrum(5)), "text", {}
    alphabet = _alphabet(strings)
    if alphabet == "protein":
        _warn_of_dna(columns)
    is_dna = alphabet == "dna"
    is_rna = is_dna and not _are_few(("U" in s and "T" not in s for s in strings), _MINORITY)
    what = "RNA" if is_rna else {"dna": "DNA", "protein": "proteins", None: "strings"}[alphabet]
    is_gapped = is_dna and all(map(_suits_gapped_kmers, columns))

    def by_kmers(both_strands: bool) -> Kernel:
        if is_gapped:
            return GappedKmer(both_strands=both_strands)
        return Normalized(MixedSpectrum(5, alphabet=alphabet, both_strands=both_strands))

    by_position = Normalized(WeightedDegree(20 if is_dna else 3, alphabet=alphabet))
    both, layouts = is_gapped and not is_rna, _layouts(columns, alphabet)
    if SequenceLayout.ALIGNED in layouts:
        reading = f"{what}, aligned on a conserved position"
        return by_position, reading, {"If motifs may lie anywhere": by_kmers(both)}
    others: dict[str, Kernel] = {"If position matters": by_position} if layouts else {}
    if is_dna:
        what += " on both strands" if both else " on one strand"
        others["For one strand" if both else "For both strands"] = by_kmers(not both)
    where = " between constant flanks" if SequenceLayout.FLANKED in layouts else ""
    return by_kmers(both), f"{what}, with motifs anywhere{where}", others


def _are_few(flags: Iterable[Any], share: float = _ODD_SHARE) -> bool:
    """Whether at most one record is flagged, or at most this share of them."""
    found = np.fromiter(map(bool, flags), bool)
    return bool(found.sum() <= max(len(found) > 2, share * len(found)))


def _alphabet(strings: list[str]) -> str | None:
    if _are_few(map(_AMINO_ACID.search, strings)):
        bases = [sum(map(s.count, "ACGTUN")) / max(1, len(s) - s.count("-")) for s in strings]
        if np.median(bases) > 0.9:
            return "dna"
    return "protein" if _are_few(not _RESIDUES.fullmatch(s) for s in strings) else None


def _warn_of_dna(columns: list[list[str]]) -> None:
    """One wrong file is enough to make DNA pass for proteins."""
    for column in columns:
        others = [string for string in column if not _SURELY_DNA.fullmatch(string)]
        if others and len(others) <= 0.9 * len(column):
            odd = max(others, key=lambda string: bool(_AMINO_ACID.search(string)))
            warn(
                f"{len(column) - len(others):,} of {len(column):,} sequences look like DNA, but "
                f"all are read as proteins because of others, such as {odd[:60]!r}. If DNA is "
                "meant, mend or remove those."
            )


def _suits_gapped_kmers(column: list[str]) -> bool:
    lengths, word = np.array(list(map(len, column))), GappedKmer().length
    return _are_few(lengths < word) and _are_few(lengths < 2 * word, _MINORITY)


def _layouts(columns: list[list[str]], alphabet: str | None) -> list[SequenceLayout]:
    """Each column's, or none at all unless each has sequences of one length."""
    layouts = []
    for column in columns:
        usual = _usual_length(column)
        if not _are_few(len(string) != usual for string in column):
            return []
        strings = [string for string in column if len(string) == usual]
        if alphabet == "dna":  # The DNA alphabet would refuse a stray letter.
            strings = [_AMINO_ACID.sub("N", string) for string in strings]
        if alphabet == "protein":  # Every protein starts with M, which aligns nothing.
            strings = [re.sub("^M", "X", string) for string in strings]
        layouts.append(layout_of(strings, alphabet))
    return layouts
