"""String kernels' matrices. A product sums its columns into a table of k-mers, then reads it."""

from functools import cached_property
from typing import Any

import numpy as np

from widemargin.gram.base import BaseGram
from widemargin.gram.cached import CachedGram
from widemargin.gram.plain import StoredGram, TiledGram
from widemargin.gram.squares import symmetric_matrix
from widemargin.kernels.strings import StringKernel
from widemargin.kmers.bucketed import BucketedKmers
from widemargin.kmers.counts import COMMON_SHARE, CountSpace, squared_lengths, weighted_products
from widemargin.kmers.hamming import HammingSpace, Kmers
from widemargin.kmers.positional import PositionalSpace, bit_planes, rows_of
from widemargin.kmers.tries import by_position
from widemargin.kmers.walsh import empty_table
from widemargin.kmers.windows import WindowSpace
from widemargin.runtime.arrays import Floats, Indices, slices
from widemargin.runtime.threads import run_in_slices
from widemargin.samples.rows import add_rows, dot_rows
from widemargin.samples.strings import Ranks, Strings
from widemargin.solvers.protocol import Gram

_ENTRIES_A_TASK = 2**19
_FEWEST_FOR_TRIES = 128  # With fewer rows or columns, comparing each pair is quicker.
_MOST_ROWS_TO_CACHE = 4096
_USUAL_BLOCK = 1024
_PRODUCTS_A_FIT = 50
# More bands would compute fewer values twice, but each band builds an index of its own.
_BANDS, _LEAST_BAND = 10, 64


def string_gram(kernel: StringKernel, samples: Strings | Kmers, budget: int) -> Gram:
    fits = 8 * len(samples) ** 2 <= budget
    small = fits and len(samples) <= _MOST_ROWS_TO_CACHE
    match kernel._space, samples:
        case CountSpace() as space, Strings() as strings:
            return CountGram(space, strings, may_keep=small)
        case HammingSpace() as space, Kmers() as kmers:
            size = len(kmers.kmers)
            cost_by_tables = _PRODUCTS_A_FIT * space.table_cost(2 * size)
            pairs_are_faster = fits and space.index_cost(size, size) / 2 < cost_by_tables
            if kernel._linear and not pairs_are_faster:
                return HammingGram(space, kmers, kernel._diag(kmers))
            return _by_pairs(kernel, kmers, budget, fits)
        case WindowSpace(), Strings():
            return _by_pairs(kernel, samples, budget, fits)
        case PositionalSpace() as space, Strings() as strings:
            gram = PositionalGram(space, strings)
            return CachedGram(gram, budget) if small else gram
    raise TypeError(f"{kernel!r} did not encode these samples.")


def _by_pairs(kernel: StringKernel, samples: Any, budget: int, fits: bool) -> Gram:
    """Nearly all rows become support vectors under these kernels, so a fit needs every pair."""
    if not fits:
        return CachedGram(TiledGram(kernel, samples), budget)

    def block(rows: Indices, cols: Indices) -> Floats:
        # The threads share the first argument's strings, and the second's get an index.
        return kernel._block(samples.take(cols), samples.take(rows)).T

    width = max(_LEAST_BAND, len(samples) // _BANDS)
    return StoredGram(symmetric_matrix(block, len(samples), width, in_parallel=False))


class _TableGram(BaseGram):
    def _table_is_faster(self, rows: int, cols: int) -> bool:
        return True

    def _product(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        raise NotImplementedError

    def matvec(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        if not (len(rows) and weights.size and self._table_is_faster(len(rows), len(cols))):
            return super().matvec(rows, cols, weights)
        vectors = weights.reshape(len(cols), -1).T
        products = [
            self._product(rows, cols[vector != 0], vector[vector != 0]) for vector in vectors
        ]
        return np.column_stack(products).reshape(len(rows), *weights.shape[1:])


class CountGram(_TableGram):
    def __init__(self, space: CountSpace, strings: Strings, may_keep: bool) -> None:
        vocabulary, counts = space.features(strings)
        self._counts, self._weights = counts, vocabulary.weights
        # A product is bound by memory, and three bytes an entry are usually enough.
        is_small = counts.shape[1] <= 2**16 and counts.data.max(initial=0) < 2**8
        self._storage = (
            counts.data.astype(np.uint8) if is_small else counts.data,
            counts.indices.astype(np.uint16 if is_small else np.uint32),
            counts.indptr.astype(np.uint64),
        )
        self._diag = squared_lengths(counts, self._weights)
        self._task_rows = 1 + _ENTRIES_A_TASK * len(strings) // (1 + counts.nnz)
        # Rare k-mers of one length make a well-conditioned matrix, whose blocks are slow to count.
        frequencies = np.bincount(counts.indices).astype(np.float64)
        is_rare = frequencies @ frequencies < COMMON_SHARE * len(strings) * counts.nnz
        self.prefers_products = bool(is_rare) and len(space.patterns) == 1
        self._may_keep, self._entries_served = may_keep, 0
        self._whole: Floats | None = None

    def block(self, rows: Indices, cols: Indices) -> Floats:
        # Blocks overlap, from round to round and from fold to fold. Once they have cost a good
        # part of the whole matrix, a small one is counted and kept.
        self._entries_served += len(rows) * len(cols)
        if self._whole is None and self._may_keep and 2 * self._entries_served > len(self) ** 2:
            self._whole = weighted_products(self._counts, self._counts, self._weights)
        if self._whole is not None:
            return self._whole[np.ix_(rows, cols)]
        left = self._counts[rows]
        return weighted_products(left, left if rows is cols else self._counts[cols], self._weights)

    def _product(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        table, product = np.zeros(len(self._weights)), np.empty(len(rows))
        for span in slices(len(cols), 32 * self._task_rows):
            add_rows(self._storage, cols[span], weights[span], table)
        table *= self._weights
        run_in_slices(
            lambda part: dot_rows(self._storage, rows[part], table, product[part]),
            len(rows),
            self._task_rows,
        )
        return product


class HammingGram(_TableGram):
    def __init__(self, space: HammingSpace, kmers: Kmers, diagonal: Floats) -> None:
        self._space, self._kmers, self._diag = space, kmers, diagonal
        self._row_size = len(kmers.kmers) / max(1, len(kmers))
        self._spare_tables: list[Floats] = []  # Fresh memory costs as much as the transform.
        block_kmers = _USUAL_BLOCK * self._row_size
        product_cost = space.table_cost(2 * len(kmers.kmers))
        self.prefers_products = space.index_cost(block_kmers, block_kmers) > 8 * product_cost

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._space.block(self._kmers.take(rows), self._kmers.take(cols))

    def _table_is_faster(self, rows: int, cols: int) -> bool:
        left, right = rows * self._row_size, cols * self._row_size
        return self._space.table_cost(left + right) < self._space.index_cost(left, right)

    def _product(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        try:
            table = self._spare_tables.pop()
        except IndexError:
            table = empty_table(self._space.length)
        if 4 * (len(rows) + len(cols)) > len(self):
            product = self._buckets.multiply(np.bincount(cols, weights, len(self)), table)[rows]
        else:
            self._space.smoothed(self._kmers, cols, weights, table)
            product = self._space.look_up(table, self._kmers, rows)
        self._spare_tables.append(table)
        return product

    @cached_property
    def _buckets(self) -> BucketedKmers:
        return BucketedKmers(self._space, self._kmers)


class PositionalGram(_TableGram):
    def __init__(self, space: PositionalSpace, strings: Strings) -> None:
        self._space, ranks = space, Ranks(strings.codes)
        self._base, self._letters = ranks.base, rows_of(strings, ranks(strings.codes))
        self._planes = bit_planes(self._letters, ranks.base)
        self._queries = by_position(self._letters)
        self._diag = space.diag(strings)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        left = self._planes[rows]
        return self._space.compare(left, left if rows is cols else self._planes[cols])

    def write_columns(self, rows: Indices, cols: Indices, store: Floats, slots: Indices) -> None:
        self._space.compare(self._planes[cols], self._planes[rows], store, slots)

    def _table_is_faster(self, rows: int, cols: int) -> bool:
        return min(rows, cols * (1 + 2 * self._space.shift)) >= _FEWEST_FOR_TRIES

    def _product(self, rows: Indices, cols: Indices, weights: Floats) -> Floats:
        tries = self._space.tries(self._letters[cols], weights, self._base, len(rows))
        return tries(self._queries, rows)
