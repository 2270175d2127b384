"""A kernel matrix whose set-up is left until a value is asked for."""

from collections.abc import Callable
from functools import cached_property

from widemargin.gram.base import BaseGram
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.protocol import Gram


class DeferredGram(BaseGram):
    """Its length and its subsets cost nothing.

    A fit takes one of these to mean that ``max_time`` ran out before the matrix was set up.
    """

    def __init__(self, build: Callable[[], Gram], size: int) -> None:
        self._build, self._size = build, size

    @cached_property
    def _built(self) -> Gram:
        return self._build()

    def __len__(self) -> int:
        return self._size

    def diag(self) -> Floats:
        return self._built.diag()

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._built.block(rows, cols)

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        return self._built.matvec(rows, cols, weights)

    def subset(self, index: Indices, share: float = 1.0) -> Gram:
        return DeferredGram(lambda: self._built.subset(index, share), len(index))
