"""Weighted sums of spectra: each string is a sparse vector of k-mer counts.

A pattern says which letters of a window make up a k-mer. The spectrum kernel has one pattern that
reads them all; the mismatch kernel has many that skip some.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kmers.space import Table
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import require_memory
from widemargin.runtime.threads import check_abandoned, run_in_slices, run_parallel, serial_blas
from widemargin.samples.rows import Storage
from widemargin.samples.strings import Codes, Ranks, Strings, spans_of_about

_KMERS_A_TASK = 2**20
_PRODUCTS_A_TASK = 2**23
_MOST_DIRECT_KEYS = 2**15  # Up to here a k-mer's key serves as its number, with no hashing.
_KEY_LIMIT = 2**62
COMMON_SHARE = 0.22  # k-mers that more of the rows hold are quicker in a dense product.


@dataclass(frozen=True)
class Pattern:
    """Reads the letters at ``offsets`` of every window of ``span`` known letters."""

    span: int
    offsets: tuple[int, ...] | range
    weight: float


class Vocabulary:
    """Numbers the k-mers of some strings. A k-mer that they lack is numbered -1.

    A short k-mer's letters are packed into one integer key. A long k-mer's key is the numbers of
    its two halves, so that no two k-mers ever share one and the cost grows only as log(length).

    Attributes
    ----------
    ids
        For each pattern and each code of those strings, the number of the k-mer starting there.
    weights
        For each k-mer, its pattern's weight.
    """

    def __init__(self, space: "CountSpace", strings: Strings) -> None:
        self._space = space
        letters = np.arange(5, dtype=np.uint8) if space.both_strands else strings.codes
        self._ranks = Ranks(letters)
        self._indexes: dict[Any, Any] = {}
        self._sizes: dict[Pattern, int] = {}
        self._require_memory(strings)
        self.ids = self(strings)
        sizes = [self._sizes[pattern] for pattern in space.patterns]
        self.weights = np.repeat([pattern.weight for pattern in space.patterns], sizes)

    def _require_memory(self, strings: Strings) -> None:
        """Each place takes a number for each pattern, and each k-mer of a string takes a count."""
        places, patterns = len(strings.codes), self._space.patterns
        counts = sum(min(places, len(strings) * self._key_count(len(p.offsets))) for p in patterns)
        require_memory(
            4 * places * len(patterns) + 12 * counts,
            f"Counting {len(patterns):,} spectra of {places - len(strings):,} letters",
            "Lower the kernel's k or m, or use fewer sequences.",
        )

    def __call__(self, strings: Strings) -> Indices:
        text = self._ranks(strings.codes)
        if self._space.both_strands:
            text = np.concatenate([text, np.where(text > 0, 5 - text, 0)[::-1]])
        known_ahead = np.empty(len(strings.codes), np.int64)
        _count_known_ahead(strings.codes, known_ahead)
        ids = np.empty((len(self._space.patterns), len(known_ahead)), np.int32)
        halves: dict[Any, Indices] = {}
        first = 0
        for pattern, row in zip(self._space.patterns, ids, strict=True):
            check_abandoned()
            keys = self._keys(text, pattern.offsets, halves)
            if self._space.both_strands:  # A k-mer and its reverse complement take the lesser key.
                reverse = np.roll(keys[len(known_ahead) :][::-1], 1 - pattern.span)
                keys = np.minimum(keys[: len(known_ahead)], reverse)
            check_abandoned()
            keys[known_ahead < pattern.span] = -1
            size = self._key_count(len(pattern.offsets))
            if size > _MOST_DIRECT_KEYS:
                keys = self._number(pattern, keys)
                size = len(self._indexes[pattern])
            row[:] = keys if first == 0 else np.where(keys < 0, -1, keys + first)
            first += self._sizes.setdefault(pattern, size)
        return ids

    def _key_count(self, length: int) -> int:
        return int(max(1, self._ranks.base - 1) ** min(length, 63))

    def _keys(self, text: Codes, offsets: Any, halves: dict[Any, Indices]) -> Indices:
        if len(offsets) < 63 and self._key_count(len(offsets)) <= _KEY_LIMIT:
            keys = np.zeros(len(text), np.int64)
            _pack(text, np.array(offsets, np.int64), self._ranks.base - 1, keys)
            return keys
        size = (len(offsets) + 1) // 2
        numbers = []
        for half in (offsets[:size], offsets[-size:]):
            shape = range(size) if isinstance(half, range) else tuple(np.subtract(half, half[0]))
            if shape not in halves:
                halves[shape] = self._number(shape, self._keys(text, shape, halves))
            numbers.append(np.roll(halves[shape], -half[0]))
        for shape in list(halves)[:-2]:
            del halves[shape]
        return np.where(np.minimum(*numbers) < 0, -1, numbers[0] << 31 | numbers[1])

    def _number(self, name: Any, keys: Indices) -> Indices:
        import pandas as pd  # Slow to import, and short k-mers never need it.

        if name not in self._indexes:
            self._indexes[name] = pd.Index(pd.unique(keys[keys >= 0]))
        check_abandoned()
        # The first call, made while only one thread has this object, builds the hash table.
        return self._indexes[name].get_indexer(keys).astype(np.int64, copy=False)

    def count(self, strings: Strings, ids: Indices) -> Matrix:
        """A CSR array with a row of k-mer counts for each string."""
        size = len(self.weights)
        starts = np.zeros(len(strings) + 1, np.int64)
        kmers, counts = np.empty(ids.size, np.int32), np.empty(ids.size)
        place_of = np.full(size, -1)
        for span in spans_of_about(strings.starts, 8 * _KMERS_A_TASK // len(ids)):
            check_abandoned()
            _count(ids, strings.starts, span.start, span.stop, place_of, (counts, kmers, starts))
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        parts = counts[: starts[-1]], kmers[: starts[-1]], starts
        return sparse.csr_array(parts, shape=(len(strings), size))


@dataclass(frozen=True)
class CountSpace:
    """The sum over ``patterns`` of weight times the dot product of k-mer counts."""

    patterns: tuple[Pattern, ...]
    both_strands: bool = False

    def encode(self, strings: Strings) -> Strings:
        return strings

    def features(self, strings: Strings) -> tuple[Vocabulary, Matrix]:
        vocabulary = Vocabulary(self, strings)
        counts = vocabulary.count(strings, vocabulary.ids)
        del vocabulary.ids
        return vocabulary, counts

    def block(self, A: Strings, B: Strings) -> Floats:
        vocabulary, right = self.features(B)
        left = right if A is B else vocabulary.count(A, vocabulary(A))
        return weighted_products(left, right, vocabulary.weights)

    def diag(self, A: Strings) -> Floats:
        def of_part(part: Strings) -> Floats:
            vocabulary, counts = self.features(part)
            return squared_lengths(counts, vocabulary.weights)

        return np.concatenate([np.empty(0), *self._in_parts(of_part, A)])

    def table(self, support: Strings, weights: Matrix) -> Table:
        vocabulary, counts = self.features(support)
        table = sparse.diags_array(vocabulary.weights) @ (counts.T @ weights)
        table = table.toarray(order="C") if table.shape[1] <= 8 else table.tocsr()

        def add_up(part: Strings) -> Floats:
            ids = vocabulary(part)
            if sparse.issparse(table):
                return (vocabulary.count(part, ids) @ table).toarray()
            sums = np.zeros((len(part), table.shape[1]))
            _add_rows(ids, part.starts, table, sums)
            return sums

        empty = np.empty((0, weights.shape[1]))
        return lambda samples: np.concatenate([empty, *self._in_parts(add_up, samples)])

    def kmer_values(self, support: Strings, weights: Floats) -> Callable[[Strings], Floats]:
        """Gives, for each pattern and each code of some strings, the weight of the k-mer there."""
        vocabulary, counts = self.features(support)
        table = np.append(vocabulary.weights * (weights @ counts), 0)
        return lambda samples: table[vocabulary(samples)]

    def importance(self, samples: Strings, support: Strings, weights: Floats) -> Floats:
        values_of = self.kmer_values(support, weights)

        def of_part(part: Strings) -> Floats:
            importance = np.zeros(len(part.codes))
            for pattern, row in zip(self.patterns, values_of(part), strict=True):
                offsets = pattern.offsets or range(pattern.span)
                for offset in offsets:
                    importance += np.roll(row, offset) / len(offsets)
            return importance

        return np.concatenate([np.empty(0), *self._in_parts(of_part, samples)])

    def _in_parts(self, task: Any, strings: Strings) -> list[Floats]:
        spans = list(spans_of_about(strings.starts, _KMERS_A_TASK // 4 // len(self.patterns)))
        return run_parallel(lambda index: task(strings.part(spans[index])), len(spans))


def squared_lengths(counts: Matrix, weights: Floats) -> Floats:
    # Not ``counts.power(2)``, which would first sort every row.
    return sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape) @ weights


def weighted_products(left: Matrix, right: Matrix, weights: Floats) -> Floats:
    """``left @ diag(weights) @ right.T``, dense, from two CSR arrays of counts."""
    block = np.zeros((left.shape[0], right.shape[0]))
    if not left.nnz or not right.nnz:
        return block
    postings = right.tocsc()  # An inverted index: for each k-mer, the rows that hold it.
    frequencies = np.diff(postings.indptr).astype(np.float64)
    common = np.flatnonzero(frequencies > max(16, COMMON_SHARE * right.shape[0]))
    if len(common):
        scaled = left[:, common].toarray() * weights[common]
        with serial_blas:
            np.matmul(scaled, postings[:, common].toarray().T, out=block)
        weights = weights.copy()
        weights[common] = frequencies[common] = 0
    by_row, by_kmer = (
        (part.data, part.indices.astype(np.uint32), part.indptr.astype(np.uint64))
        for part in (left, postings)
    )
    products_a_row = 1 + frequencies @ frequencies / right.nnz * left.nnz / len(block)

    def fill(part: slice) -> None:
        _multiply(by_row, by_kmer, weights, part.start, left is right, block[part])

    run_in_slices(fill, len(block), max(1, int(_PRODUCTS_A_TASK / 8 / products_a_row)))
    if left is right:
        _mirror(block)
    return block


@jit
def _mirror(block: Floats) -> None:
    for first in range(0, len(block), 16):
        for column in range(min(len(block), first + 16)):
            for row in range(max(first, column + 1), min(len(block), first + 16)):
                block[column, row] = block[row, column]


@jit
def _multiply(
    left: Storage, right: Storage, weights: Floats, first: int, lower_only: bool, block: Floats
) -> None:
    counts, kmers, starts = left
    posting_counts, postings, posting_starts = right
    for i in range(len(block)):
        row, last = block[i], np.uint32(first + i if lower_only else block.shape[1])
        for entry in range(starts[first + i], starts[first + i + 1]):
            kmer = kmers[entry]
            value = counts[entry] * weights[kmer]
            if value == 0:
                continue
            for other in range(posting_starts[kmer], posting_starts[kmer + 1]):
                if postings[other] > last:
                    break
                row[postings[other]] += value * posting_counts[other]


@jit
def _count_known_ahead(codes: Codes, known_ahead: Indices) -> None:
    run = 0
    for i in range(len(codes) - 1, -1, -1):
        run = run + 1 if codes[i] else 0
        known_ahead[i] = run


@jit
def _pack(text: Codes, offsets: Indices, base: int, keys: Indices) -> None:
    """Each k-mer's letters as digits, or -1 if one of them is 0 or past the end."""
    for offset in offsets:
        letters = text[offset:]
        for i in range(len(letters)):
            key, letter = keys[i], np.int64(letters[i])
            keys[i] = -1 if (key < 0) | (letter == 0) else key * base + letter - 1
        keys[len(letters) :] = -1


@jit
def _count(
    ids: Indices, code_starts: Indices, first: int, last: int, place_of: Indices, out: Storage
) -> None:
    counts, kmers, starts = out
    for row in range(first, last):
        end = starts[row]
        for pattern in range(len(ids)):
            for kmer in ids[pattern, code_starts[row] : code_starts[row + 1]]:
                if kmer < 0:
                    continue
                if place_of[kmer] >= starts[row]:
                    counts[place_of[kmer]] += 1
                else:
                    place_of[kmer], kmers[end], counts[end] = end, kmer, 1
                    end += 1
        starts[row + 1] = end


@jit
def _add_rows(ids: Indices, starts: Indices, table: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        for output in range(table.shape[1]):
            total = 0.0
            for pattern in range(len(ids)):
                for kmer in ids[pattern, starts[row] : starts[row + 1]]:
                    if kmer >= 0:
                        total += table[kmer, output]
            sums[row, output] = total
