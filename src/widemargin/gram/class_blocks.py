"""The whole matrix of each pair of classes, made of blocks that are each computed once.

A class's own block serves all of its pairs, and the block between two classes serves on both sides
of the diagonal. That is fewer kernel values than a cache computes, unless few rows are support
vectors.
"""

import threading
from collections import defaultdict

import numpy as np

from widemargin.gram.base import SubsetGram
from widemargin.gram.cached import CachedGram
from widemargin.gram.columns import PADDING, occupy
from widemargin.gram.fused import FusedGram
from widemargin.gram.squares import FEWEST_TERMS, mirror
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import thread_count
from widemargin.solvers.protocol import Gram

_MOST_ROWS = 4096  # Of a pair. Each step of SMO passes over all of them.
_COLUMNS_A_VECTOR = 2.2  # What the rounds compute for each support vector, in whole columns.


class ClassBlocks:
    """``labels`` are those of all of ``source``'s rows, and -1 where a row is not used."""

    def __init__(self, source: FusedGram, labels: Indices, budget: int) -> None:
        self._source, self._labels = source, labels
        self._counts = np.bincount(labels[labels >= 0])
        own = np.square(self._counts[self._counts < _MOST_ROWS]).sum()
        self._room = (budget - 4 * int(own)) // thread_count()
        self._blocks: dict[int, Floats] = {}
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)

    @classmethod
    def of(cls, gram: Gram, labels: Indices) -> "ClassBlocks | None":
        source = gram.source if isinstance(gram, CachedGram) else gram
        if type(source) is not FusedGram or source.terms < FEWEST_TERMS:
            return None
        return cls(source, labels, source.budget) if source.column_type is np.float32 else None

    def pair(self, rows: Indices, support_share: float) -> Gram | None:
        """The matrix of two classes' ``rows``, if with that many support vectors it is cheaper."""
        labels, n = self._labels[rows], len(rows)
        order = np.argsort(labels, kind="stable")
        first, second = int(labels[order[0]]), int(labels[order[-1]])
        a, b = int(self._counts[first]), int(self._counts[second])
        values = a * b + (a * a + b * b) / (2 * (np.count_nonzero(self._counts) - 1))
        size = 4 * n * (n + PADDING)
        if (
            n > _MOST_ROWS
            or size > self._room
            or values > _COLUMNS_A_VECTOR * support_share * n * n
        ):
            return None
        index, everyone = rows[order], np.arange(n)
        cache = CachedGram(self._source, size, index)
        cache.store[:, n:] = 0  # SMO reads the padding.
        cache.store[:a, :a] = self._own(first, index[:a])
        cache.store[a:, a:n] = self._own(second, index[a:])
        self._source.write_columns(index[:a], index[a:], cache.store, everyone[a:])
        mirror(cache.store, a, n, 0, a)
        occupy(cache.slots, everyone, everyone)
        return _WholeGram(cache, np.argsort(order))

    def _own(self, label: int, rows: Indices) -> Floats:
        with self._locks[label]:
            if label not in self._blocks:
                self._blocks[label] = self._source.approx_block(rows)
        return self._blocks[label]


class _WholeGram(SubsetGram):
    _source: CachedGram

    def stored(self) -> tuple[Floats, Indices]:
        return self._source.store, self._index
