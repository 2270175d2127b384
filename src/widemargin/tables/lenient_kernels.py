"""The default string kernels, for a table with a few records that they would refuse.

Each is its base class on every other record, and prints as it. Since the kernel itself takes the
odd records, so does every fold of a cross-validation, and so does the saved model.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from widemargin.kernels.gapped import GappedKmer
from widemargin.kernels.strings import MixedSpectrum, StringKernel, WeightedDegree
from widemargin.runtime.notes import warn
from widemargin.samples.strings import AMINO_ACIDS_ONLY, DNA, as_strings

_AMINO_ACID = re.compile(f"[{AMINO_ACIDS_ONLY}{AMINO_ACIDS_ONLY.lower()}]")
_UNKNOWN = "\0"  # In no named alphabet.
_LONGEST_WINDOW = 2**20  # A model file could otherwise ask for any amount of memory.


class Lenient(StringKernel):
    """Reads an amino acid in DNA as an unknown letter, and a length that it cannot take as none."""

    def usable(self, strings: list[str]) -> list[str]:
        """``strings``, with those that the base class would refuse replaced."""
        strings = [s if len(s) >= self._shortest else _UNKNOWN * self._shortest for s in strings]
        if self._alphabet.letters != DNA:
            return strings
        return [_AMINO_ACID.sub(_UNKNOWN, string) for string in strings]

    def _letters(self, X: Any) -> Any:
        strings = as_strings(X)
        usable = self.usable(strings)
        if (count := sum(map(str.__ne__, strings, usable))) > len(strings) / 2:  # A wrong file?
            warn(
                f"{count:,} of {len(strings):,} sequences have a length or letters that {self!r} "
                "cannot take, so their scores mean little."
            )
        return super()._letters(usable)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        base, parameters = type(self).__bases__[-1], self.get_params()
        return repr(base(**{name: parameters[name] for name in base().get_params()}))


class LenientGappedKmer(Lenient, GappedKmer):
    """``GappedKmer``, for a table with a few records that it would refuse."""


class LenientMixedSpectrum(Lenient, MixedSpectrum):
    """``MixedSpectrum``, for a table with a few records that it would refuse."""


class LenientWeightedDegree(Lenient, WeightedDegree):
    """``lengths`` has the usual length of each of the table's columns of sequences."""

    def __init__(
        self,
        degree: int = 3,
        weights: Sequence[float] | None = None,
        shift: int = 0,
        *,
        alphabet: str | None = None,
        lengths: Sequence[int] = (1,),
    ) -> None:
        super().__init__(degree, weights, shift, alphabet=alphabet)
        self.lengths = lengths

    def _check(self) -> None:
        if not all(isinstance(n, int) and 0 < n <= _LONGEST_WINDOW for n in self.lengths or [0]):
            raise ValueError(f"lengths must be from 1 to {_LONGEST_WINDOW:,}, not {self.lengths}.")
        super()._check()

    def usable(self, strings: list[str]) -> list[str]:
        usual = max(self.lengths, key=Counter(map(len, strings)).__getitem__)
        return super().usable([s if len(s) == usual else _UNKNOWN * usual for s in strings])
