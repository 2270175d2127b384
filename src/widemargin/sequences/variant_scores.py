"""Scoring alleles in their places in a genome."""

from enum import StrEnum

import numpy as np

from widemargin.io.data.genome import Genome
from widemargin.kernels.gapped import GappedKmer
from widemargin.kmers.hamming import LONGEST_KMER, HammingSpace
from widemargin.runtime.arrays import Floats
from widemargin.samples.strings import DNA, Alphabet
from widemargin.sequences.scorer import Scorer

_USUAL_WORD = 10  # Lee et al.'s, for a kernel with shorter words.
_READ_AHEAD = 4096
_EACH_BASE = frozenset(DNA)
_BASES = np.frombuffer(DNA.encode(), np.uint8)


class Skip(StrEnum):
    """Why an allele has no score."""

    CHROMOSOME = "chromosome not in the genome"
    SYMBOLIC = "allele is not bases"
    SWAPPED = "genome has an alternative allele"
    MISMATCH = "reference allele differs from the genome"
    END = "window leaves the chromosome"
    LONG = "allele longer than the window"
    INDEL = "the kernel takes one length"


# The windows of the reference and the alternative, and of each the words that cover the allele.
Alleles = tuple[str, str, str, str]


def _known_weights(scorer: Scorer, word: int) -> Floats:
    """Of all words, if one table gives them. Otherwise each is NaN until it is first met."""
    if not (isinstance(kernel := scorer.kernel, GappedKmer) and kernel._linear):
        return np.full(4**word, np.nan)
    rows = np.arange(len(scorer.support))
    return kernel._space.each_alone(
        kernel._space.smoothed(scorer.encoded_support, rows, scorer.weights)
    )


class VariantScorer:
    """Cuts out the sequences around alleles, and scores them. ``word`` is deltaSVM's length."""

    def __init__(self, scorer: Scorer, genome: Genome, window: int | None) -> None:
        if scorer.alphabet.letters != DNA:
            raise TypeError("Variants are scored by a model of DNA, and this one is not.")
        self._scorer, self._genome, self.window = scorer, genome, scorer.window(window)
        self._is_positional = scorer.is_positional
        word = max(_USUAL_WORD, scorer.shortest)
        if isinstance(scorer.kernel, GappedKmer):
            word = scorer.shortest
        self.word = None if self._is_positional or word > LONGEST_KMER else word
        self._weights = _known_weights(scorer, self.word or 0)
        self._stretch = "", 0, ""  # The chromosome, start and letters that were last fetched.
        self._reach = 0 if self._is_positional else word - 1  # Of the words that cover a base.

    def alleles(
        self, chromosome: str, start: int, reference: str, alternatives: list[str]
    ) -> list[Alleles | Skip]:
        """For each alternative. ``start`` counts from 0."""
        if (name := self._genome.find(chromosome)) is None:
            return [Skip.CHROMOSOME] * len(alternatives)
        reference, size = reference.upper(), self._genome.sizes[name]
        end = start + len(reference)
        if start < 0 or end > size:
            return [Skip.MISMATCH] * len(alternatives)
        if len(reference) > 2 * self.window:
            return [Skip.LONG] * len(alternatives)
        origin, text = self._around(name, start, end)
        at = start - origin
        if not text.startswith(reference, at) and not reference.strip(DNA):
            is_swapped = text[at : at + len(reference)] in map(str.upper, alternatives)
            return [Skip.SWAPPED if is_swapped else Skip.MISMATCH] * len(alternatives)
        return [self._in_window(text, at, reference, allele.upper()) for allele in alternatives]

    def _around(self, name: str, start: int, end: int) -> tuple[int, str]:
        """The start and letters of a stretch with room for any window on ``start`` to ``end``."""
        flank, size = self.window // 2 + self._reach + 2, self._genome.sizes[name]
        first, last = max(0, start - flank), min(size, end + flank)
        held, origin, text = self._stretch
        is_near = held == name and origin <= first < origin + len(text) + flank
        if not is_near or last > origin + len(text):
            # Where variants are dense, one fetch serves many.
            last = min(size, last + _READ_AHEAD) if is_near else last
            origin, text = first, self._genome.fetch(name, first, last).upper()
            self._stretch = name, origin, text
        return origin, text

    def _in_window(self, text: str, at: int, old: str, new: str) -> Alleles | Skip:
        if old not in _EACH_BASE or new not in _EACH_BASE:
            if not (old and new) or (old + new).strip(DNA):
                return Skip.SYMBOLIC
            # VCF pads alleles with bases that they share, which must not move the window.
            while old and new and old[-1] == new[-1]:
                old, new = old[:-1], new[:-1]
            while old and new and old[0] == new[0]:
                old, new, at = old[1:], new[1:], at + 1
            if self._is_positional and len(old) != len(new):
                return Skip.INDEL
            if max(len(old), len(new)) > self.window:
                return Skip.LONG
        spare, end, reach = self.window - len(old), at + len(old), self._reach
        first, last = at - spare // 2, end + spare - spare // 2
        if spare < 2 * reach:
            first, last = at - reach, end + reach
        if first < 0 or last > len(text):
            return Skip.END
        return (
            text[first:last],
            f"{text[first:at]}{new}{text[end:last]}",
            text[at - reach : end + reach],
            f"{text[at - reach : at]}{new}{text[end : end + reach]}",
        )

    def scores(self, alleles: list[Alleles]) -> Floats:
        """A row for each, of ``delta`` and ``deltasvm``."""
        scores = np.full((len(alleles), 2), np.nan)
        if alleles:
            scores[:, 0] = np.diff(self._scorer([s for each in alleles for s in each[:2]]))[::2]
        if alleles and self.word is not None:
            near = [string for each in alleles for string in each[2:]]
            scores[:, 1] = np.diff(self._sums_of_words(near, self.word))[::2]
        return scores

    def _sums_of_words(self, strings: list[str], word: int) -> Floats:
        """A word's weight is its score as a sequence of its own, less the baseline.

        With the baseline, an insertion's score would grow with its length whatever it holds.
        """
        kmers = HammingSpace(word, ()).encode(Alphabet(DNA).encode(strings))
        known = np.flatnonzero(kmers.weights)
        values = self._weights[words := kmers.kmers[known]]
        if len(new := np.unique(words[np.isnan(values)])):
            letters = _BASES[new[:, None] >> np.arange(2 * word - 2, -1, -2) & 3]
            texts = letters.view(f"S{word}").ravel().astype(str).tolist()
            self._weights[new] = self._scorer(texts) - self._scorer.baseline
            values = self._weights[words]
        owners = np.repeat(np.arange(len(strings)), np.diff(kmers.starts))
        return np.bincount(owners[known], values, len(strings))
