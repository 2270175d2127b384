"""The gapped k-mer kernels of LS-GKM."""

import re
from functools import cache
from itertools import takewhile
from math import comb
from typing import Any, Literal

import numpy as np

from widemargin.kernels.strings import StringKernel, kmers_between
from widemargin.kmers.hamming import LONGEST_KMER, HammingSpace, Kmers
from widemargin.kmers.walsh import eigenvalues, krawtchouk
from widemargin.runtime.arrays import Floats
from widemargin.samples.strings import as_strings

GAUSSIAN_KINDS = (3, 5)
CENTRED_KINDS = (4, 5)

_NOT_A_BASE = re.compile("[^ACGTacgt]")


class GappedKmer(StringKernel):
    """LS-GKM's gapped k-mer kernel for DNA. It is normalised: ``k(x, x)`` is 1.

    Parameters
    ----------
    length : int, default=11
        The length of a k-mer, gaps included: at most 12 (LS-GKM's ``-l``).
    informative : int, default=7
        How many of its positions are not gaps (``-k``).
    max_mismatches : int, default=3
        Two k-mers that differ in more letters add nothing (``-d``). At most ``length -
        informative``.
    kind : int, default=2
        LS-GKM's kernel type (``-t``). 0 counts gapped k-mers. 1 and 2 estimate k-mer counts, with
        the full and the truncated filter. 4 is 2 with more weight on the middle of a sequence.
        3 and 5 are Gaussian kernels built on 2 and 4.
    gamma : float, default=1.0
        For kinds 3 and 5, which are ``exp(gamma * (k - 1))`` (``-g``).
    peak : int, default=50
        For kinds 4 and 5, the weight of the middle k-mer: at most 255 (``-M``).
    half_life : float, default=50.0
        For kinds 4 and 5, the distance in bases over which the weight halves (``-H``).
    both_strands : bool, default=True
        Whether to compare with the reverse complement too. False is ``-R``.
    unknown : {"skip", "A"}, default="skip"
        ``"skip"`` leaves out k-mers that hold a letter other than A, C, G, T or U, as every string
        kernel does. ``"A"`` reads all but A, C, G and T as A, as LS-GKM does.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.GappedKmer(6, 4, 2)(["ACGTTGCAAT"], ["ATTGCAACGT"]).round(2)  # Its other strand.
    array([[1.]])
    """

    alphabet = "dna"

    def __init__(
        self,
        length: int = 11,
        informative: int = 7,
        max_mismatches: int = 3,
        *,
        kind: int = 2,
        gamma: float = 1.0,
        peak: int = 50,
        half_life: float = 50.0,
        both_strands: bool = True,
        unknown: Literal["skip", "A"] = "skip",
    ) -> None:
        self.length = length
        self.informative = informative
        self.max_mismatches = max_mismatches
        self.kind = kind
        self.gamma = gamma
        self.peak = peak
        self.half_life = half_life
        self.both_strands = both_strands
        self.unknown = unknown

    def _check(self) -> None:
        for name in ("length", "informative", "peak"):
            self._require(name, least=1, whole=True)
        for name in ("max_mismatches", "kind"):
            self._require(name, least=0, whole=True)
        self._require("gamma", least=0)
        self._require("half_life", least=1e-6)
        self._require_at_most("length", LONGEST_KMER)
        self._require_at_most("informative", self.length, ", the length")
        gaps = self.length - self.informative
        self._require_at_most("max_mismatches", gaps, ", the length less informative")
        self._require_at_most("kind", 5)
        self._require_at_most("peak", 255)
        if self.unknown not in ("skip", "A"):
            raise ValueError(f"GappedKmer's unknown must be 'skip' or 'A', not {self.unknown!r}.")
        super()._check()

    @property
    def _convex(self) -> bool:
        values = eigenvalues(self.length, self._space.similarity)
        return bool(values.min() >= -1e-12 * values.max())

    @property
    def _linear(self) -> bool:
        return self.kind not in GAUSSIAN_KINDS

    @property
    def _shortest(self) -> int:
        return self.length

    @property
    def _space(self) -> HammingSpace:
        similarity = _similarity(min(self.kind, 2), int(self.length), int(self.informative))
        radius = self.max_mismatches
        return HammingSpace(int(self.length), similarity[: radius + 1], bool(self.both_strands))

    def _encode(self, X: Any) -> Kmers:
        """The k-mers, weighted so that each sequence has unit length."""
        if self.unknown == "A":
            X = as_strings(X)
            if "".join(X).encode(errors="replace").translate(None, b"ACGTacgt"):
                X = [_NOT_A_BASE.sub("A", string) for string in X]
        kmers = super()._encode(X)
        if self.kind in CENTRED_KINDS:
            distances = np.arange(np.diff(kmers.starts).max(initial=0) + self.length)
            decay = np.exp(-np.log(2) * distances / self.half_life)
            kmers.weigh_from_middle(int(self.length), self._as_bytes(self.peak * decay + 1))
        squares = self._space.diag(kmers)
        kmers.scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
        return kmers

    def _as_bytes(self, weights: Floats) -> Any:
        return np.minimum(self.peak, weights).astype(np.uint8)

    def _block(self, A: Kmers, B: Kmers) -> Floats:
        return self._transform(super()._block(A, B))

    def _diag(self, A: Kmers) -> Floats:
        # A sequence with no known k-mer stays at the origin.
        return self._transform((A.scales > 0).astype(np.float64))

    def _transform(self, values: Floats) -> Floats:
        return values if self._linear else np.exp(self.gamma * (values - 1))


class OverflowingGappedKmer(GappedKmer):
    """What LS-GKM computes under ``-M 255``: the middle k-mer's weight is 0, and not 255.

    LS-GKM puts the weight, 256, into a byte before it caps it. Only its models have this kernel.
    """

    def _as_bytes(self, weights: Floats) -> Any:
        return super()._as_bytes(weights % 256)


@cache
def _similarity(kind: int, length: int, informative: int) -> tuple[float, ...]:
    """What two k-mers add to the kernel, by their distance."""
    distances = range(length + 1)
    if kind == 0:
        return tuple(float(comb(length - h, informative)) for h in distances)
    full = [sum(krawtchouk(length, j, h) for j in range(informative + 1)) for h in distances]
    if kind == 1:
        return tuple(value / 4**length for value in full)
    kept = list(enumerate(takewhile(lambda value: value > 0, full)))
    return tuple(
        sum(kmers_between(length, h, a, b, 4) * f * g for a, f in kept for b, g in kept)
        / 16**length
        for h in distances
    )
