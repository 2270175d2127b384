"""Drawing background sequences that resemble some peaks, as gkmSVM's ``genNullSeqs`` does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from widemargin.io.data.genome import Genome
from widemargin.kmers.composition import BARRED, KINDS, TOLERANCE, count_kinds, draw_place
from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.strings import Codes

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
            gc, repeats, unknown = count_kinds(kinds, int(start), int(length))
            content[row, 2:] = np.divide([gc, repeats], max(1, length - unknown))
        for start, end in avoided.get_group(name)[["start", "end"]].to_numpy().tolist():
            kinds[start:end] = BARRED
        drawn = np.full(len(own), -1)
        for row in rng.permutation(len(own)).tolist():
            check_abandoned()
            drawn[row] = draw_place(
                kinds, int(lengths[row]), rng.random(), rng.random(), content[row]
            )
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
        kinds[start : start + _PIECE] = np.frombuffer(letters.translate(KINDS), np.uint8)
    return kinds
