"""Scoring alleles in their places in a genome."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from widemargin.io.data.genome import Genome
from widemargin.kernels.gapped import GappedKmer
from widemargin.kmers.hamming import LONGEST_KMER, HammingSpace
from widemargin.runtime.arrays import Floats
from widemargin.samples.strings import DNA, Alphabet
from widemargin.sequences.scorer import Scorer

_USUAL_WORD = 10  # Lee et al.'s, for a kernel with shorter words.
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


class Alleles(NamedTuple):
    """The two alleles, each between the same flanks, and those flanks' lengths."""

    reference: str
    alternative: str
    left: int
    right: int


class VariantScorer:
    def __init__(self, scorer: Scorer, genome: Genome, window: int | None) -> None:
        if scorer.alphabet.letters != DNA:
            raise TypeError("Variants are scored by a model of DNA, and this one is not.")
        self._scorer, self._genome, self.window = scorer, genome, scorer.window(window)
        self._is_positional = scorer.is_positional
        word = max(_USUAL_WORD, scorer.shortest)
        if isinstance(scorer.kernel, GappedKmer):
            word = scorer.shortest
        self.word = None if self._is_positional or word > LONGEST_KMER else word
        # A word is scored when it is first met.
        self._weights = np.full(4 ** (self.word or 0), np.nan)
        self._least_flank = max(word, scorer.shortest) * (not self._is_positional)

    def alleles(
        self, chromosome: str, start: int, reference: str, alternatives: list[str]
    ) -> list[Alleles | Skip]:
        """For each alternative. ``start`` counts from 0."""
        if (name := self._genome.find(chromosome)) is None:
            return [Skip.CHROMOSOME] * len(alternatives)
        reference, size = reference.upper(), self._genome.sizes[name]
        reach = self.window // 2 + self._least_flank + 1
        first, end = max(0, start - reach), start + len(reference)
        if start < 0 or end > size:
            return [Skip.MISMATCH] * len(alternatives)
        if len(reference) > 2 * self.window:
            return [Skip.LONG] * len(alternatives)
        text, at = self._genome.fetch(name, first, min(size, end + reach)).upper(), start - first
        alternatives = [allele.upper() for allele in alternatives]
        if not text.startswith(reference, at) and not reference.strip(DNA):
            is_swapped = text[at : at + len(reference)] in alternatives
            return [Skip.SWAPPED if is_swapped else Skip.MISMATCH] * len(alternatives)
        return [self._in_window(text, at, reference, allele) for allele in alternatives]

    def _in_window(self, text: str, at: int, old: str, new: str) -> Alleles | Skip:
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
        spare, least = self.window - len(old), self._least_flank - 1
        left, right, end = max(least, spare // 2), max(least, spare - spare // 2), at + len(old)
        if at < left or end + right > len(text):
            return Skip.END
        alternative = text[at - left : at] + new + text[end : end + right]
        return Alleles(text[at - left : end + right], alternative, left, right)

    def scores(self, alleles: list[Alleles]) -> Floats:
        """A row for each, of ``delta`` and ``deltasvm``."""
        scores = np.full((len(alleles), 2), np.nan)
        if not alleles:
            return scores
        windows = [window for each in alleles for window in each[:2]]
        scores[:, 0] = np.diff(self._scorer(windows))[::2]
        if self.word is not None:
            reach = self.word - 1
            near = [
                window[each.left - reach : len(window) - each.right + reach]
                for each in alleles
                for window in each[:2]
            ]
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
