"""Drawing background sequences that resemble some peaks, as gkmSVM's ``genNullSeqs`` does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from widemargin.io.data.genome import Genome
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit_in_place
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.strings import Codes

TOLERANCE = 0.02  # In the shares of G and C, and of repeats.

_GC, _REPEAT, _BARRED = 1, 2, 4
_KINDS = bytes(
    _GC * (chr(byte) in "GCgc") + _REPEAT * (chr(byte) in "acgt")
    if chr(byte) in "ACGTacgt"
    else _BARRED
    for byte in range(256)
)
# The first place within the tolerance would lean towards the genome's mean, which a model learns.
_USUAL_TRIES, _MOST_TRIES = 1000, 30_000
_PIECE = 2**22


@dataclass
class Negatives:
    """``contents`` has a row for each of ``intervals``: its GC and repeats, and its peak's."""

    intervals: pd.DataFrame
    contents: Floats
    n_peaks: int

    def describe(self) -> str:
        gc, repeats, their_gc, their_repeats = self.contents.mean(axis=0)
        errors = np.abs(self.contents[:, :2] - self.contents[:, 2:]).max(axis=1)
        return (
            f"Drew {len(errors):,} negatives for {self.n_peaks:,} peaks, each as long as its peak "
            f"and on its chromosome. GC: {gc:.1%} (peaks {their_gc:.1%}). Repeats: {repeats:.1%} "
            f"(peaks {their_repeats:.1%}). {np.mean(errors <= TOLERANCE + 1e-9):.1%} match their "
            f"peak in both to within {TOLERANCE:.0%}."
        )

    @property
    def are_poor(self) -> bool:
        gaps = self.contents[:, :2].mean(axis=0) - self.contents[:, 2:].mean(axis=0)
        return bool(np.abs(gaps).max() > TOLERANCE)


def draw_negatives(
    peaks: pd.DataFrame, genome: Genome, barred: list[pd.DataFrame], seed: int
) -> Negatives:
    """They overlap no peak, none of ``barred``, no unknown base and not one another."""
    rng, found, contents = np.random.default_rng(seed), [], []
    avoided = pd.concat([peaks, *barred]).groupby("chromosome")
    for name, own in peaks.groupby("chromosome", sort=True):
        kinds = _kinds_of_base(genome, str(name))
        starts, lengths = own["start"].to_numpy(), (own["end"] - own["start"]).to_numpy()
        content = np.zeros((len(own), 4))
        for row, (start, length) in enumerate(zip(starts, lengths, strict=True)):
            gc, repeats, unknown = _count(kinds, int(start), int(length))
            content[row, 2:] = np.divide([gc, repeats], max(1, length - unknown))
        for start, end in avoided.get_group(name)[["start", "end"]].to_numpy().tolist():
            kinds[start:end] = _BARRED
        drawn = np.full(len(own), -1)
        for row in rng.permutation(len(own)).tolist():
            check_abandoned()
            drawn[row] = _draw(kinds, int(lengths[row]), rng.random(), rng.random(), content[row])
        places = own.filter(["chromosome", "strand"]).assign(start=drawn, end=drawn + lengths)
        found.append(places[drawn >= 0])
        contents.append(content[drawn >= 0])
    if not sum(map(len, found)):
        raise ValueError(f"{genome.path} has no room for negatives beside the peaks.")
    return Negatives(pd.concat(found), np.concatenate(contents), len(peaks))


def _kinds_of_base(genome: Genome, name: str) -> Codes:
    kinds = np.empty(size := genome.sizes[name], np.uint8)
    for start in range(0, size, _PIECE):
        letters = genome.fetch(name, start, min(size, start + _PIECE)).encode("ascii", "replace")
        kinds[start : start + _PIECE] = np.frombuffer(letters.translate(_KINDS), np.uint8)
    return kinds


@jit_in_place
def _count(kinds: Codes, start: int, length: int) -> tuple[int, int, int]:
    gc = repeats = barred = 0
    for i in range(np.uint64(start), np.uint64(start + length)):
        gc, repeats, barred = gc + (kinds[i] & 1), repeats + (kinds[i] & 2), barred + (kinds[i] & 4)
    return gc // _GC, repeats // _REPEAT, barred // _BARRED


@jit_in_place
def _draw(kinds: Indices, length: int, first: float, step: float, content: Floats) -> int:
    """The start of the best of some places, which is then barred, or -1. It fills ``content``."""
    best, least = -1, np.inf
    for tried in range(_MOST_TRIES):
        if least == 0 or (tried >= _USUAL_TRIES and least <= TOLERANCE):
            break
        # With the square, no step is so nearly rational that the same few places come again.
        start = int((first + tried * tried * step) % 1 * (len(kinds) - length + 1))
        gc, repeats, barred = _count(kinds, start, length)
        error = max(abs(gc / length - content[2]), abs(repeats / length - content[3]))
        if not barred and error < least:
            best, least, content[0], content[1] = start, error, gc / length, repeats / length
    for i in range(best, best + length * (best >= 0)):
        kinds[i] = _BARRED
    return best
