"""Strings as one array of letter codes, where 0 is a string's end or an unknown letter."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.runtime.arrays import Indices
from widemargin.runtime.jit import jit

Codes = NDArray[Any]  # uint8, or uint32 where there are too many letters for that.

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
AMINO_ACIDS_ONLY = "EFILPQ"  # No nucleotide code, not even an ambiguous one, uses these.

_NAMED = {"dna": DNA, "rna": DNA, "protein": PROTEIN}
_ASCII = 128


class SequenceError(ValueError):
    """One string cannot be used. A caller that knows its name can put that before ``problem``."""

    def __init__(self, index: int, string: Any, problem: str) -> None:
        super().__init__(int(index), string, problem)
        self.index, self.string, self.problem = self.args

    def __str__(self) -> str:
        shown = repr(self.string)
        shown = shown if len(shown) <= 32 else f"{shown[:28]}..."
        shown = "" if self.string is None else f" ({shown})"
        return f"The sequence at index {self.index}{shown} {self.problem}"


def as_strings(X: Any) -> list[str]:
    """A list, an array, a series or a table of one column, as a list of strings."""
    if isinstance(X, str | bytes):
        raise TypeError("Expected a list of strings, got a single string. Wrap it in a list.")
    if type(X) is list and {*map(type, X)} == {str}:
        return list(X)
    rows = np.asarray(X if hasattr(X, "__array__") else list(X), dtype=object)
    if rows.ndim != 1 and rows.shape[1:] != (1,):
        raise ValueError(
            f"A string kernel takes one string for each sample, but the input has shape "
            f"{rows.shape}. To use one column of a table, wrap the kernel in OnColumns."
        )
    strings = rows.ravel().tolist()
    for index, string in enumerate(strings):
        if not isinstance(string, str):
            kind = type(string).__name__
            raise SequenceError(index, string, f"has type {kind}, and a string kernel needs str.")
    return strings


@dataclass(frozen=True)
class Alphabet:
    """Which characters are letters. Without ``letters``, all are."""

    letters: str | None = None
    keeps_case: bool = False

    @classmethod
    def named(cls, name: str | None) -> "Alphabet":
        if name is None:
            return cls()
        if isinstance(name, str) and name.lower() == "text":
            return cls(keeps_case=True)
        letters = _NAMED.get(name.lower(), name) if isinstance(name, str) else ""
        if not 2 <= len(letters) == len({_fold(letter) for letter in letters}):
            raise ValueError(
                f"alphabet must be 'dna', 'protein', 'text', None or a string of at least two "
                f"different letters, not {name!r}."
            )
        return cls(DNA if sorted(letters.upper()) == list(DNA) else letters)

    def encode(self, strings: list[str]) -> "Strings":
        ends = np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)) + 1)
        text = "\0".join([*strings, ""])
        if text.isascii():
            codes = np.frombuffer(bytearray(text, "ascii").translate(_ascii_codes(self)), np.uint8)
        else:
            points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
            seen = np.flatnonzero(np.bincount(points))
            code_of = np.zeros(seen[-1] + 1, np.uint32)
            code_of[seen] = [self._code(chr(point)) for point in seen]
            codes = code_of[points]
        codes[ends - 1] = 0
        if self.letters == DNA:
            _refuse_proteins(strings, text, ends)
        return Strings(codes, np.concatenate([[0], ends]))

    def letter(self, code: int) -> str:
        return self.letters[code - 1] if self.letters else chr(code - 1)

    def _code(self, character: str) -> int:
        character = character if self.keeps_case else _fold(character)
        if self.letters is None:
            return ord(character) + 1
        if self.letters == DNA and character == "U":
            character = "T"
        return "".join(map(_fold, self.letters)).find(character) + 1


def one_hot(dna: str) -> NDArray[np.bool_]:
    """A row for each letter, and a column for each base."""
    return Alphabet(DNA).encode([dna]).codes[:-1, None] == 1 + np.arange(len(DNA))


def _fold(character: str) -> str:
    """The capital, unless that would join two small letters (as it would the two sigmas)."""
    capital = character.upper()
    return capital if len(capital) == 1 and capital.lower() == character else character


@cache
def _ascii_codes(alphabet: Alphabet) -> bytes:
    return bytes(alphabet._code(chr(point)) for point in range(_ASCII)).ljust(256, b"\0")


def _refuse_proteins(strings: list[str], text: str, ends: Indices) -> None:
    """Read as DNA, a protein would be nearly all unknown letters, and give a model of nothing."""
    places = [text.find(letter) for letter in AMINO_ACIDS_ONLY + AMINO_ACIDS_ONLY.lower()]
    if (place := min((place for place in places if place >= 0), default=None)) is not None:
        index = int(np.searchsorted(ends, place, side="right"))
        raise SequenceError(
            index,
            strings[index],
            f"holds {text[place]!r}, which is no nucleotide code, but the kernel is for DNA. For "
            "proteins, use a kernel with the alphabet 'protein'.",
        )


class Strings:
    """String ``i`` is ``codes[starts[i] : starts[i + 1]]``, its closing 0 included."""

    def __init__(self, codes: Codes, starts: Indices) -> None:
        self.codes, self.starts = codes, starts

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Indices:
        return np.diff(self.starts) - 1

    def take(self, index: Indices) -> "Strings":
        return Strings(*take_spans(self.codes, self.starts, index))

    def part(self, span: slice) -> "Strings":
        starts = self.starts[span.start : span.stop + 1]
        return Strings(self.codes[starts[0] : starts[-1]], starts - starts[0])


def spans_of_about(starts: Indices, size: int) -> Iterator[slice]:
    """Consecutive runs of rows, each with about ``size`` entries and at least one row."""
    first = 0
    while first < len(starts) - 1:
        last = max(first + 1, int(np.searchsorted(starts, starts[first] + size, side="right")) - 1)
        yield slice(first, last)
        first = last


def take_spans(values: Any, starts: Indices, index: Indices) -> tuple[Any, Indices]:
    """The values of the rows in ``index``, end to end, and where each row now starts."""
    firsts = starts[:-1][index]
    new_starts = np.concatenate([[0], np.cumsum(starts[1:][index] - firsts)])
    taken = np.empty(new_starts[-1], values.dtype)
    _copy_spans(values, firsts, new_starts, taken)
    return taken, new_starts


@jit
def _copy_spans(values: Any, firsts: Indices, new_starts: Indices, taken: Any) -> None:
    for row in range(len(firsts)):
        source, target = values[firsts[row] :], taken[new_starts[row] : new_starts[row + 1]]
        for i in range(len(target)):
            target[i] = source[i]


class Ranks:
    """Renumbers the letters that occur in some codes as 1, 2, ..., and all others as 0."""

    def __init__(self, codes: Codes) -> None:
        seen = np.zeros(int(codes.max(initial=0)) + 2, np.bool_)
        _mark(codes, seen)
        seen[0] = False
        self.codes = np.flatnonzero(seen)
        self.base = len(self.codes) + 1
        self._rank_of = (np.cumsum(seen) * seen).astype(np.uint8 if self.base <= 256 else np.uint32)

    def __call__(self, codes: Codes) -> Codes:
        ranks = np.empty(len(codes), self._rank_of.dtype)
        _look_up(codes, self._rank_of, ranks)
        return ranks


@jit
def _mark(codes: Codes, seen: Any) -> None:
    for code in codes:
        seen[code] = True


@jit
def _look_up(codes: Codes, rank_of: Codes, ranks: Codes) -> None:
    last = np.uint64(len(rank_of) - 1)
    for i in range(len(codes)):
        ranks[i] = rank_of[min(np.uint64(codes[i]), last)]
