"""What the files of LIBSVM, LIBLINEAR and LS-GKM share: a header of keywords, then numbers."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from widemargin.io.data.libsvm_text import shown
from widemargin.io.streams import checked_utf8, read_chunks
from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import FilePath

LARGEST_INT = 2**31 - 1

_NUMERALS = re.compile(rb"[-+.\deE ]*")  # float() alone would also take "1_0" and "nan".
_INFINITIES = {b"inf": np.inf, b"-inf": -np.inf}


class Lines:
    """A file's lines that are not blank. ``place`` counts those; messages give the true line."""

    def __init__(self, path: FilePath) -> None:
        content = b"".join(read_chunks(path))
        if content.startswith(b"PK\3\4"):
            raise ValueError(f"{path} is in widemargin's own format. Use widemargin convert.")
        lines = checked_utf8(path, 1, content).splitlines()
        self.path = path
        self.numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        self.texts = [lines[number - 1].strip() for number in self.numbers]
        if not self.texts:
            raise ValueError(f"{path} is empty.")
        # Nothing else shows a cut inside the last line.
        self._is_ended = self.numbers[-1] < len(lines) or content.endswith((b"\n", b"\r"))

    def __len__(self) -> int:
        return len(self.texts)

    def fault(self, place: int, cause: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.numbers[place]}: {cause}.")

    def check_ended(self) -> None:
        if not self._is_ended:
            raise self.fault(-1, "the file is cut short. If it is whole, end it with a line break")

    def parse(self, place: int, words: list[bytes], count: int, what: str) -> list[float]:
        """Exactly ``count`` finite numbers."""
        try:
            numbers = list(map(float, words)) if _NUMERALS.fullmatch(b" ".join(words)) else None
        except ValueError:
            numbers = None
        if numbers is None or len(numbers) != count or np.inf in map(abs, numbers):
            raise self.fault(
                place,
                f"expected {count:,} finite number{'s' * (count != 1)} for {what}, and found "
                f"{shown(b' '.join(words))}",
            )
        return numbers

    def table(self, start: int, stop: int, count: int, what: str) -> Floats:
        """The lines from ``start`` up to ``stop``, each of ``count`` numbers."""
        rows = [self.parse(p, self.texts[p].split(), count, what) for p in range(start, stop)]
        return np.array(rows).reshape(-1, count)


class ModelHeader:
    """Lines of ``keyword value ...``, down to the line ``last``. ``end`` is the place after it."""

    def __init__(self, lines: Lines, program: str, keywords: Collection[str], last: str) -> None:
        self._lines, self._program = lines, program
        self._entries: dict[str, tuple[int, list[bytes]]] = {}
        for place, text in enumerate(lines.texts):
            if text == last.encode():
                self.end = place + 1
                lines.check_ended()
                return
            first, *words = text.split()
            keyword = first.decode("latin-1")
            if keyword not in keywords:
                raise lines.fault(place, f"{shown(text)} is no line of a model of {program}")
            if keyword in self._entries:
                raise lines.fault(place, f"{keyword} is given twice")
            self._entries[keyword] = place, words
        raise ValueError(f"{lines.path} is cut short: it has no line {last!r}.")

    def __contains__(self, keyword: str) -> bool:
        return keyword in self._entries

    def _entry(self, keyword: str) -> tuple[int, list[bytes]]:
        if keyword not in self:
            raise ValueError(
                f"{self._lines.path} is not a whole model of {self._program}: it has no {keyword}."
            )
        return self._entries[keyword]

    def fault(self, keyword: str, cause: str) -> ValueError:
        return self._lines.fault(self._entry(keyword)[0], f"{keyword} {cause}")

    def choice(self, keyword: str, choices: Collection[str]) -> str:
        text = b" ".join(self._entry(keyword)[1])
        if (word := text.decode("latin-1")) not in choices:
            raise self.fault(keyword, f"is {shown(text)}, not one of {', '.join(choices)}")
        return word

    def numbers(self, keyword: str, count: int) -> Floats:
        return np.array(self._lines.parse(*self._entry(keyword), count, keyword))

    def numbers_or_infinities(self, keyword: str, count: int) -> Floats:
        place, words = self._entry(keyword)
        endless = np.array([_INFINITIES.get(word, 0.0) for word in words])
        finite = [b"0" if word in _INFINITIES else word for word in words]
        return self._lines.parse(place, finite, count, keyword) + endless

    def number(self, keyword: str) -> float:
        return float(self.numbers(keyword, 1)[0])

    def whole(self, keyword: str, least: int = 0, most: int = LARGEST_INT) -> int:
        if not ((value := self.number(keyword)).is_integer() and least <= value <= most):
            raise self.fault(keyword, f"must be a whole number from {least} to {most:,}")
        return int(value)

    def total_sv(self) -> int:
        """The number of support vectors, each of which has a line below the header."""
        if self.whole("total_sv") != (total := len(self._lines) - self.end):
            cause = f"does not match the {total:,} vectors below: the file is cut short or altered"
            raise self.fault("total_sv", cause)
        return total

    def labels(self, count: int) -> Any:
        labels = self.numbers("label", count)
        if len(np.unique(labels)) < count:
            raise self.fault("label", "lists a class twice")
        return labels.astype(np.int64) if are_ints(labels) else labels


def are_ints(numbers: Floats) -> bool:
    """Whether C's ``int`` holds them all."""
    return bool(((numbers == np.rint(numbers)) & (np.abs(numbers) <= LARGEST_INT)).all())


def formatted(*numbers: Any) -> str:
    """With just the digits that give the same float64 back."""
    return " ".join(repr(float(number)).removesuffix(".0") for number in numbers)
