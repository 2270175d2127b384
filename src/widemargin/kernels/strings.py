"""Kernels on strings.

They share one rule for ``N`` and any other letter outside the alphabet: a k-mer that holds one is
not counted, so it matches nothing, not even itself.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from math import comb
from numbers import Real
from typing import Any

import numpy as np

from widemargin.kernels.base import BuiltIn, Input
from widemargin.kmers.counts import CountSpace, Pattern
from widemargin.kmers.hamming import LONGEST_KMER, HammingSpace
from widemargin.kmers.positional import PositionalSpace, wrong_length
from widemargin.kmers.space import Space
from widemargin.kmers.windows import LONGEST_WINDOW, WindowSpace
from widemargin.runtime.arrays import Floats
from widemargin.runtime.docstrings import fill_docstring
from widemargin.samples.strings import DNA, Alphabet, SequenceError, as_strings

_MOST_PATTERNS = 1024


class StringKernel(BuiltIn):
    """A kernel that a ``Space`` of k-mers computes. Its subclasses share these entries.

    alphabet : str, default=None
        ``"dna"`` (U is read as T), ``"protein"`` or a string of letters. A k-mer that holds any
        other character is not counted. With None, every character is a letter. All of these ignore
        case. ``"text"`` is like None but keeps case, and allows strings shorter than a k-mer.
    both_strands : bool, default=False
        Whether a DNA k-mer and its reverse complement count as the same k-mer.
    """

    alphabet: str | None
    both_strands = False

    _input: Input = "strings"

    @property
    def _convex(self) -> bool | None:
        return True

    @property
    def _space(self) -> Space:
        raise NotImplementedError

    @property
    def _linear(self) -> bool:
        """Whether the kernel is its space's inner product, so that a table can stand for a sum."""
        return True

    @property
    def _shortest(self) -> int:
        """The length of the shortest string that holds a k-mer."""
        return 1

    @property
    def _alphabet(self) -> Alphabet:
        return Alphabet.named("dna" if self.both_strands and not self.alphabet else self.alphabet)

    def _check(self) -> None:
        if not isinstance(self.both_strands, bool | np.bool_):
            raise ValueError(f"both_strands must be True or False, not {self.both_strands!r}.")
        if self._alphabet.letters != DNA and self.both_strands:
            raise ValueError(f"Only DNA has two strands, but the alphabet is {self.alphabet!r}.")

    def _checked_weights(self, weights: Any, count: int, name: str) -> tuple[float, ...]:
        # As an array of strings, each item of a list would take the room of the longest.
        has_numbers = all(isinstance(cell, Real) for cell in np.array(weights, dtype=object).flat)
        values = np.asarray(weights if has_numbers else ())
        numbers = values.shape == (count,) and values.dtype.kind in "iuf"
        if not (numbers and np.isfinite(values).all() and values.min() >= 0 < values.max()):
            raise ValueError(
                f"{type(self).__name__}'s weights must be {name}={count} numbers, one for each "
                f"k-mer length from 1, none negative and not all 0. Got {weights!r}."
            )
        return tuple(values.astype(np.float64).tolist())

    def _check_lengths(self, strings: list[str], lengths: Any) -> None:
        if not self._alphabet.keeps_case and len(short := np.flatnonzero(lengths < self._shortest)):
            raise SequenceError(
                short[0],
                strings[short[0]],
                f"is too short: it has {lengths[short[0]]} letters, and {type(self).__name__} "
                f"needs at least {self._shortest}. Leave it out, or use shorter k-mers.",
            )

    def _letters(self, X: Any) -> Any:
        strings = as_strings(X)
        letters = self._alphabet.encode(strings)
        self._check_lengths(strings, letters.lengths)
        return letters

    def _encode(self, X: Any) -> Any:
        return self._space.encode(self._letters(X))

    def _block(self, A: Any, B: Any) -> Floats:
        return self._space.block(A, B)

    def _diag(self, A: Any) -> Floats:
        return self._space.diag(A)


@fill_docstring(StringKernel)
class Spectrum(StringKernel):
    """The spectrum kernel: the dot product of two strings' k-mer counts.

    Parameters
    ----------
    k : int, default=3
        The length of a k-mer.
    alphabet, both_strands

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Spectrum(2)(["ACACG"], ["CACAT"])
    array([[4.]])
    """

    def __init__(self, k: int = 3, *, alphabet: str | None = None, both_strands: bool = False):
        self.k = k
        self.alphabet = alphabet
        self.both_strands = both_strands

    def _check(self) -> None:
        self._require("k", least=1, whole=True)
        super()._check()

    @property
    def _shortest(self) -> int:
        return self.k

    @property
    def _space(self) -> CountSpace:
        return CountSpace((Pattern(self.k, range(self.k), 1.0),), self.both_strands)


@fill_docstring(StringKernel)
class MixedSpectrum(StringKernel):
    """A weighted sum of the spectrum kernels of lengths 1 to ``k``.

    Parameters
    ----------
    k : int, default=3
        The length of the longest k-mer, at most 1,024.
    weights : sequence of float, default=None
        A weight for each length, from 1 to ``k``. By default all are 1.
    alphabet, both_strands

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.MixedSpectrum(2)(["ACACG"], ["CACAT"])
    array([[12.]])
    """

    def __init__(
        self,
        k: int = 3,
        weights: Sequence[float] | None = None,
        *,
        alphabet: str | None = None,
        both_strands: bool = False,
    ) -> None:
        self.k = k
        self.weights = weights
        self.alphabet = alphabet
        self.both_strands = both_strands

    def _check(self) -> None:
        self._require("k", least=1, whole=True)
        self._require_at_most("k", _MOST_PATTERNS)
        super()._check()
        if self.weights is not None:
            self._checked_weights(self.weights, self.k, "k")

    @property
    def _shortest(self) -> int:
        return self._space.patterns[0].span

    @property
    def _space(self) -> CountSpace:
        given = np.ones(self.k) if self.weights is None else self.weights
        weights = enumerate(self._checked_weights(given, self.k, "k"), start=1)
        patterns = tuple(Pattern(k, range(k), weight) for k, weight in weights if weight)
        return CountSpace(patterns, self.both_strands)


@fill_docstring(StringKernel)
class WeightedDegree(StringKernel):
    """The weighted degree kernel: k-mers that two strings share at the same position.

    All strings must have the same length.

    Parameters
    ----------
    degree : int, default=3
        The length of the longest k-mer, at most 1,024. All shorter ones count too.
    weights : sequence of float, default=None
        A weight for each length, from 1 to ``degree``. By default they fall in equal steps and sum
        to 1.
    shift : int, default=0
        Matches that are ``s`` positions apart also count, for ``s`` up to this, at ``1 / (2 * s)``
        of their weight.
    alphabet

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.WeightedDegree(2, weights=[1, 1])(["ACGTA"], ["ACGGA"])
    array([[6.]])
    """

    def __init__(
        self,
        degree: int = 3,
        weights: Sequence[float] | None = None,
        shift: int = 0,
        *,
        alphabet: str | None = None,
    ) -> None:
        self.degree = degree
        self.weights = weights
        self.shift = shift
        self.alphabet = alphabet

    def _check(self) -> None:
        self._require("degree", least=1, whole=True)
        self._require("shift", least=0, whole=True)
        self._require_at_most("degree", _MOST_PATTERNS)
        super()._check()
        if self.weights is not None:
            self._checked_weights(self.weights, self.degree, "degree")

    @property
    def _space(self) -> PositionalSpace:
        steps = np.arange(self.degree, 0, -1)
        given = steps / steps.sum() if self.weights is None else self.weights
        return PositionalSpace(self._checked_weights(given, self.degree, "degree"), self.shift)

    def _check_lengths(self, strings: list[str], lengths: Any) -> None:
        if len(lengths) and (lengths != lengths[0]).any():
            usual = lengths[np.argmax(np.bincount(lengths)[lengths])]
            odd = int(np.argmax(lengths != usual))
            raise SequenceError(odd, strings[odd], wrong_length(lengths[odd], usual))
        super()._check_lengths(strings, lengths)


@fill_docstring(StringKernel)
class GappedSpectrum(StringKernel):
    """The dot product of two strings' gapped k-mer counts, on any alphabet, computed exactly.

    It is FastSK's kernel (Blakely et al. 2020), with ``length`` for its g and ``informative`` for
    its g - m. For regulatory DNA, see ``GappedKmer``.

    Parameters
    ----------
    length : int, default=8
        The length of a k-mer, gaps included: at most 32.
    informative : int, default=4
        How many of its positions are not gaps.
    alphabet

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.GappedSpectrum(3, 2)(["MKVL"], ["MAVL"])  # They share M-V and -VL.
    array([[2.]])
    """

    def __init__(self, length: int = 8, informative: int = 4, *, alphabet: str | None = None):
        self.length = length
        self.informative = informative
        self.alphabet = alphabet

    def _check(self) -> None:
        self._require("length", least=1, whole=True)
        self._require("informative", least=1, whole=True)
        self._require_at_most("length", LONGEST_WINDOW)
        self._require_at_most("informative", self.length, ", the length")
        super()._check()

    @property
    def _shortest(self) -> int:
        return self.length

    @property
    def _space(self) -> Space:
        length, kept = int(self.length), int(self.informative)
        if not _has_one_table(length, length - kept, len(self._alphabet.letters or "")):
            return WindowSpace(length, kept)
        return HammingSpace(
            length, tuple(float(comb(m, kept)) for m in range(length, kept - 1, -1))
        )


class Mismatch(StringKernel):
    """The mismatch kernel: a spectrum in which a k-mer also counts for those that resemble it.

    Parameters
    ----------
    k : int, default=5
        The length of a k-mer.
    m : int, default=1
        Each k-mer counts for all that differ from it in at most this many letters.
    alphabet : str, default="dna"
        ``"dna"``, ``"protein"`` (20 letters) or a string of letters. Its size changes the kernel's
        values. Case is ignored.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Mismatch(3, 1)(["ACG"], ["ACT"])
    array([[4.]])
    """

    def __init__(self, k: int = 5, m: int = 1, alphabet: str = "dna") -> None:
        self.k = k
        self.m = m
        self.alphabet = alphabet

    def _check(self) -> None:
        self._require("k", least=1, whole=True)
        self._require("m", least=0, whole=True)
        if self.m >= self.k:
            raise ValueError(f"Mismatch's m must be less than k={self.k}, not {self.m}.")
        if self._alphabet.letters is None:
            raise ValueError(
                f"Mismatch needs to know every letter, so its alphabet cannot be "
                f"{self.alphabet!r}. Give 'dna', 'protein' or a string of the letters."
            )
        k, m, letters = int(self.k), int(self.m), len(self._alphabet.letters)
        spectra = sum(comb(k, j) for j in range(min(k, 2 * m, 11) + 1))
        if spectra > _MOST_PATTERNS and not _has_one_table(k, m, letters):
            raise ValueError(
                f"Mismatch({k}, {m}) on {letters} letters is a sum of more than {_MOST_PATTERNS} "
                "spectra, which is the limit. Lower k or m."
            )

    @property
    def _shortest(self) -> int:
        return self.k

    @property
    def _space(self) -> Space:
        return _mismatch_space(int(self.k), int(self.m), len(self._alphabet.letters or ""))


def kmers_between(k: int, apart: int, a: int, b: int, letters: int) -> int:
    """How many k-mers are ``a`` changes from one and ``b`` from another, ``apart`` from it."""
    total = 0
    for shared in range(min(a, b, k - apart) + 1):  # Changes at places where the two agree.
        neither = a + b - 2 * shared - apart  # Places where they differ, given a third letter.
        if 0 <= neither <= min(apart, a - shared):
            total += (
                comb(k - apart, shared)
                * (letters - 1) ** shared
                * comb(apart, neither)
                * (letters - 2) ** neither
                * comb(apart - neither, a - shared - neither)
            )
    return total


def _has_one_table(k: int, m: int, letters: int) -> bool:
    return letters == 4 and k <= LONGEST_KMER and m > 0


@cache
def _mismatch_space(k: int, m: int, letters: int) -> Space:
    radius = min(k, 2 * m)
    radii = range(m + 1)
    common = [
        sum(kmers_between(k, apart, a, b, letters) for a in radii for b in radii)
        for apart in range(radius + 1)
    ]
    if _has_one_table(k, m, letters):
        return HammingSpace(k, tuple(map(float, common)))
    # Two k-mers h apart agree under comb(k - h, j - h) of the patterns that skip j letters.
    weights: dict[int, int] = {}
    for apart in range(radius, -1, -1):
        wider = sum(weight * comb(k - apart, j - apart) for j, weight in weights.items())
        weights[apart] = common[apart] - wider
    return CountSpace(
        tuple(
            Pattern(k, offsets, float(weight))
            for skipped, weight in weights.items()
            for offsets in (combinations(range(k), k - skipped) if skipped else [range(k)])
            if weight
        )
    )
