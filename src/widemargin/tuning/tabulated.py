"""Costly string kernels, computed once for all the folds and rounds of a search.

A kernel value depends on its two strings alone, so the folds can share it and nothing leaks.
"""

from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import clone

from widemargin.gram.build import build_gram
from widemargin.kernels import Kernel, Mismatch
from widemargin.kernels.base import BuiltIn, Input
from widemargin.kernels.strings import StringKernel
from widemargin.kmers.windows import WindowSpace
from widemargin.runtime.arrays import Floats, Indices
from widemargin.samples.strings import as_strings

_MOST_FOR_MISMATCH = 4096  # Strings. On more, a fit does not compute its whole matrix.


class Tabulated(BuiltIn):
    """``kernel`` on these ``strings`` only, read from its stored matrix. Copies share that."""

    _input: Input = "strings"

    def __init__(self, kernel: Kernel, strings: list[str]) -> None:
        self.kernel, self.strings = kernel, strings
        self.places = {string: place for place, string in enumerate(strings)}
        gram = build_gram(kernel, kernel._encode(strings), 8 * len(strings) ** 2)
        self.matrix = gram.block(everyone := np.arange(len(strings)), everyone)

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, _: Any) -> Self:
        return self

    @property
    def _convex(self) -> bool | None:
        return self.kernel._convex

    def _encode(self, X: Any) -> Indices:
        return np.array([self.places[string] for string in as_strings(X)], np.int64)

    def _block(self, A: Indices, B: Indices) -> Floats:
        return self.matrix[np.ix_(A, B)]

    def _diag(self, A: Indices) -> Floats:
        return self.matrix[A, A]


def is_costly(kernel: Any, n_strings: int) -> bool:
    """Whether ``kernel`` is a string kernel of which each fold would compute the whole matrix."""
    if not (isinstance(kernel, Kernel) and kernel._input == "strings"):
        return False
    parts = [part for part in kernel._walk() if isinstance(part, StringKernel)]
    if any(isinstance(part._space, WindowSpace) for part in parts):  # It has no table of k-mers.
        return True
    return n_strings <= _MOST_FOR_MISMATCH and any(isinstance(part, Mismatch) for part in parts)


def tabulated(
    kernel: Kernel, strings: list[str], kept: dict[str, Tabulated], budget: int
) -> Tabulated:
    """From those that are ``kept``, or else new. The oldest go once all exceed ``budget`` bytes."""
    table = kept.get(key := joblib.hash(clone(kernel)))
    if table is None or not table.places.keys() >= set(strings):
        kept.pop(key, None)
        table = kept[key] = Tabulated(kernel, list(dict.fromkeys(strings)))
    for name, each in reversed(list(kept.items())):  # A copy, as other threads change it too.
        if (budget := budget - each.matrix.nbytes) < 0:
            kept.pop(name, None)
    return table
