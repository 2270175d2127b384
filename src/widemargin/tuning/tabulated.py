"""A string kernel whose values on a search's strings are computed once, for all folds."""

import threading
from typing import Any, Self

import numpy as np

from widemargin.gram.build import build_gram
from widemargin.kernels.base import BuiltIn, Input, Kernel
from widemargin.runtime.arrays import Floats
from widemargin.runtime.memory import cache_bytes
from widemargin.samples.strings import as_strings


class Tabulated(BuiltIn):
    """``kernel``, on these ``strings`` only. It holds no label, so nothing leaks."""

    _input: Input = "strings"

    def __init__(self, kernel: Kernel, strings: list[str]) -> None:
        self.kernel, self.strings = kernel, strings
        self._places = {string: place for place, string in enumerate(strings)}
        self._matrix: Floats | None = None
        self._lock = threading.Lock()

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> Any:
        return Tabulated, (self.kernel, self.strings)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return repr(self.kernel)

    @property
    def _convex(self) -> bool | None:
        return self.kernel._convex

    def _encode(self, X: Any) -> Any:
        with self._lock:
            if self._matrix is None:
                gram = build_gram(
                    self.kernel, self.kernel._encode(self.strings), cache_bytes("auto")
                )
                self._matrix = gram.block(everyone := np.arange(len(gram)), everyone)
        return np.array([self._places[string] for string in as_strings(X)], np.int64)

    def _block(self, A: Any, B: Any) -> Floats:
        assert self._matrix is not None
        return self._matrix[np.ix_(A, B)]

    def _diag(self, A: Any) -> Floats:
        assert self._matrix is not None
        return self._matrix[A, A]


def untabulated(params: dict[str, Any]) -> dict[str, Any]:
    return {name: v.kernel if isinstance(v, Tabulated) else v for name, v in params.items()}
