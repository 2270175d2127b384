"""DNA k-mers compared by Hamming distance: gapped k-mers, and mismatch kernels on four letters.

A sum over pairs of k-mers has two methods. An index finds the near pairs, at a cost that grows
with their number. A smoothed table of all k-mers costs the same whatever is in it.
"""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import Any

import numpy as np

from widemargin.kmers.bits import reverse_complement
from widemargin.kmers.self_products import self_products
from widemargin.kmers.space import Table
from widemargin.kmers.walsh import empty_table, nonzero_digits, smooth
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.threads import check_abandoned, run_in_slices, run_parallel
from widemargin.samples.rows import Storage, dot_rows
from widemargin.samples.strings import Codes, Strings, spans_of_about, take_spans

LONGEST_KMER = 12  # Its table takes 128 MB.

# Costs are in steps of about a nanosecond.
_STEPS_A_TASK = 2**24
_STEPS_A_TABLE_ENTRY = 8
_STEPS_A_LOOK_UP = 4
_STEPS_A_PAIR, _STEPS_A_NEAR_PAIR = 0.06, 5
_STEPS_A_CALL = 100_000  # What Python adds to a method that takes one string at a time.
_KMERS_A_TASK = 2**17


class Kmers:
    """For each code of some strings, the k-mer that starts there and its weight, 0 if none does.

    The weights are bytes. All those of a string are multiplied by its entry in ``scales``.
    """

    def __init__(self, kmers: Indices, weights: Codes, starts: Indices, scales: Floats) -> None:
        self.kmers, self.weights, self.starts, self.scales = kmers, weights, starts, scales

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, index: Indices) -> "Kmers":
        weights, starts = take_spans(self.weights, self.starts, index)
        kmers, _ = take_spans(self.kmers, self.starts, index)
        return Kmers(kmers, weights, starts, self.scales[index])

    @property
    def storage(self) -> Storage:
        """As a CSR matrix with a row for each string and a column for each k-mer."""
        return self.weights, self.kmers, self.starts


@dataclass(frozen=True)
class HammingSpace:
    """Two k-mers at distance ``h`` add ``similarity[h]``, or nothing if that is past its end."""

    length: int
    similarity: tuple[float, ...]
    both_strands: bool = False

    def encode(self, strings: Strings) -> Kmers:
        kmers = np.empty(len(strings.codes), np.uint32)
        weights = np.empty(len(strings.codes), np.uint8)
        _read_kmers(strings.codes, self.length, kmers, weights)
        return Kmers(kmers, weights, strings.starts, np.ones(len(strings)))

    def table_cost(self, kmers: Any) -> Any:
        """Of smoothing a table, with this many k-mers put in or looked up."""
        return _STEPS_A_TABLE_ENTRY * 4**self.length + _STEPS_A_LOOK_UP * kmers

    def index_cost(self, left_kmers: Any, right_kmers: Any) -> Any:
        (_, _, near_low), (_, _, near_high) = _probes(self.length, len(self.similarity) - 1)
        low = self.length // 2
        share = len(near_low) / 4**low + len(near_high) / 4 ** (self.length - low)
        visits = 2 * (len(near_low) + len(near_high))
        return left_kmers * (visits + 1.5 * share * right_kmers * (1 + self.both_strands))

    def block(self, A: Kmers, B: Kmers) -> Floats:
        block = np.zeros((len(A), len(B)))
        sizes = np.diff(A.starts)
        by_table = self.index_cost(sizes, len(B.kmers)) > self.table_cost(sizes + len(B.kmers))
        for row in np.flatnonzero(by_table):
            block[row] = self.look_up(self.smoothed(A, np.array([row]), np.ones(1)), B)
        rows = np.flatnonzero(~by_table)
        if len(rows) and len(B):
            probes = _probes(self.length, len(self.similarity) - 1)
            digits = nonzero_digits(self.length - self.length // 2)
            index = _index(B.storage, self.length, self.both_strands)
            search = index, probes, digits, np.array(self.similarity)

            def fill(part: slice) -> None:
                _add_near_pairs(A.storage, rows[part], search, block)

            cost = self.index_cost(sizes[rows].mean(), len(B.kmers))
            run_in_slices(fill, len(rows), 1 + int(_STEPS_A_TASK / cost))
            block[rows] *= A.scales[rows, None] * B.scales
        return block

    def diag(self, A: Kmers) -> Floats:
        diagonal = np.zeros(len(A))
        sizes = np.diff(A.starts).astype(np.float64)
        near = sum(comb(self.length, h) * 3**h for h in range(len(self.similarity)))
        a_pair = _STEPS_A_PAIR + _STEPS_A_NEAR_PAIR * near / 4**self.length
        by_pairs = a_pair * (1 + self.both_strands) * sizes**2
        costs = by_pairs - _STEPS_A_CALL, self.index_cost(sizes, sizes), self.table_cost(sizes)
        methods = np.argmin(costs, axis=0)
        for row in np.flatnonzero(methods == 2)[:, None]:
            diagonal[row] = self.look_up(self.smoothed(A, row, np.ones(1)), A, row)
        for row in np.flatnonzero(methods == 1)[:, None]:
            one = A.take(row)
            diagonal[row] = self.block(one, one)[0]
        rows = np.flatnonzero(methods == 0)
        space = self.length, bool(self.both_strands), np.array(self.similarity)
        spans = list(spans_of_about(np.append(0, np.cumsum(by_pairs[rows])), _STEPS_A_TASK // 8))

        def fill(task: int) -> None:
            self_products(A.storage, rows[spans[task]], space, diagonal)

        run_parallel(fill, len(spans))
        diagonal[rows] *= A.scales[rows] ** 2
        return diagonal

    def smoothed(
        self,
        samples: Kmers,
        rows: Indices,
        weights: Floats,
        table: Floats | None = None,
        matching: int | None = None,
    ) -> Floats:
        """For every k-mer, its inner product with the weighted sum of these rows."""
        table = empty_table(self.length) if table is None else table
        table.fill(0)
        weights = weights * samples.scales[rows]
        for part in self._spans(samples, rows, 32 * _KMERS_A_TASK):
            check_abandoned()
            _scatter(samples.storage, rows[part], weights[part], self.reverse_length, table)
        smooth(table, self.length, self.similarity, matching)
        return table

    def look_up(self, table: Floats, samples: Kmers, rows: Indices | None = None) -> Floats:
        rows = np.arange(len(samples)) if rows is None else rows
        sums, spans = np.empty(len(rows)), self._spans(samples, rows, _KMERS_A_TASK)
        run_parallel(
            lambda task: dot_rows(samples.storage, rows[spans[task]], table, sums[spans[task]]),
            len(spans),
        )
        return sums * samples.scales[rows]

    @property
    def reverse_length(self) -> int:
        """The k-mers' length if their reverse complements count too, and else 0."""
        return self.length if self.both_strands else 0

    @staticmethod
    def _spans(samples: Kmers, rows: Indices, size: int) -> list[slice]:
        sizes = samples.starts[rows + 1] - samples.starts[rows]
        return list(spans_of_about(np.append(0, np.cumsum(sizes)), size))

    def table(self, support: Kmers, weights: Matrix) -> Table:
        columns = weights.tocsc()

        def build(output: int) -> Floats:
            span = slice(*columns.indptr[output : output + 2])
            return self.smoothed(support, columns.indices[span].astype(int), columns.data[span])

        # With very many classes, the tables that do not fit are made again for each call.
        outputs = range(weights.shape[1])
        kept = [build(output) for output in outputs[: cache_bytes("auto") // (8 * 4**self.length)]]
        return lambda samples: np.column_stack(
            [self.look_up(kept[j] if j < len(kept) else build(j), samples) for j in outputs]
        )

    def importance(self, samples: Kmers, support: Kmers, weights: Floats) -> Floats:
        importance, table = np.zeros(len(samples.kmers)), None
        rows = np.arange(len(support))
        length = self.length
        if len(self.similarity) > length:  # k-mers that share no letter still add something.
            floor = HammingSpace(length, (0.0,) * length + self.similarity[-1:], self.both_strands)
            values = floor.smoothed(support, rows, weights)[samples.kmers] * samples.weights
            importance += np.convolve(values, np.full(length, 1 / length))[: len(importance)]
        each = tuple(value / (length - h) for h, value in enumerate(self.similarity[:length]))
        space = HammingSpace(length, each, self.both_strands)
        for offset in range(length):
            table = space.smoothed(support, rows, weights, table, matching=length - 1 - offset)
            importance += np.roll(table[samples.kmers] * samples.weights, offset)
        return importance * np.repeat(samples.scales, np.diff(samples.starts))


@cache
def _probes(length: int, radius: int) -> tuple[tuple[int, int, Indices], ...]:
    """For each half of a k-mer: its bits, the radius, and the changes to it that the index tries.

    If two k-mers differ in at most ``radius`` letters, then either their high halves differ in at
    most ``radius // 2``, or their low halves differ in fewer than the rest of ``radius``.
    """
    low, high = length // 2, length - length // 2
    near_low = np.flatnonzero(nonzero_digits(low) < radius - radius // 2)
    near_high = np.flatnonzero(nonzero_digits(high) <= radius // 2)
    return (2 * low, radius, near_low), (2 * high, radius, near_high)


@jit
def _read_kmers(codes: Codes, length: int, kmers: Indices, weights: Codes) -> None:
    kmer, run = np.int64(0), 0
    for i in range(len(codes) - 1, -1, -1):
        code = np.int64(codes[i])
        run = run + 1 if code else 0
        kmer = kmer >> 2 | ((code - 1) & 3) << 2 * (length - 1)
        kmers[i], weights[i] = kmer, run >= length


@jit
def _scatter(
    storage: Storage, rows: Indices, factors: Floats, reverse_length: int, table: Floats
) -> None:
    weights, kmers, starts = storage
    for r in range(len(rows)):
        if factors[r] == 0:
            continue
        for i in range(np.uint64(starts[rows[r]]), np.uint64(starts[rows[r] + 1])):
            value = factors[r] * weights[i]
            table[kmers[i]] += value
            if reverse_length:
                table[np.uint64(reverse_complement(np.int64(kmers[i]), reverse_length))] += value


def _index(storage: Storage, length: int, both_strands: bool) -> tuple[Indices, ...]:
    """Put each k-mer in two buckets: one for its low half, and a later one for its high half.

    Gives where each bucket starts, and for each entry its other half, its row and its weight.
    """
    bits, size = 2 * (length // 2), 2 * (1 + both_strands) * len(storage[1])
    edges = np.zeros((1 << bits) + (1 << 2 * length - bits) + 2, np.uint64)
    index = edges, np.empty(size, np.uint16), np.empty(size, np.uint32), np.empty(size, np.uint8)
    _fill_index(storage, length, both_strands, index)
    return index


@jit
def _fill_index(
    storage: Storage, length: int, both_strands: bool, index: tuple[Indices, ...]
) -> None:
    (weights, kmers, starts), (edges, others, owners, values) = storage, index
    bits = 2 * (length // 2)
    lows = 1 << bits
    one = np.uint64(1)
    for placing in (False, True):
        for row in range(len(starts) - 1):
            for i in range(starts[row], starts[row + 1]):
                kmer = np.int64(kmers[i])
                for _ in range((1 + both_strands) * (weights[i] != 0)):
                    low, high = kmer & lows - 1, kmer >> bits
                    for bucket, other in ((low, high), (lows + high, low)):
                        if placing:
                            place = edges[bucket + 1]
                            others[place], owners[place] = other, row
                            values[place] = weights[i]
                        edges[bucket + 2 - placing] += one
                    kmer = reverse_complement(kmer, length)
        if not placing:
            for edge in range(1, len(edges)):
                edges[edge] += edges[edge - 1]


@jit
def _add_row(kmers: Indices, weights: Codes, search: Any, sums: Floats) -> None:
    index, probes, digits, similarity = search
    edges, others, owners, values = index
    (bits, radius, near_low), (_, _, near_high) = probes
    for i in range(len(kmers)):
        if weights[i] == 0:
            continue
        low, high = np.int64(kmers[i]) & (1 << bits) - 1, np.int64(kmers[i]) >> bits
        # The second pass leaves out the pairs that the first found.
        for changes, base, key, rest, least in (
            (near_high, 1 << bits, high, low, 0),
            (near_low, 0, low, high, radius // 2 + 1),
        ):
            for change in changes:
                bucket, changed = np.uint64(base + (key ^ change)), np.int64(digits[change])
                allowed = np.uint64(radius - changed - least)
                for entry in range(edges[bucket], edges[bucket + np.uint64(1)]):
                    distance = np.int64(digits[np.uint64(rest ^ others[entry])])
                    if np.uint64(distance - least) <= allowed:
                        value = similarity[np.uint64(changed + distance)] * values[entry]
                        sums[owners[entry]] += weights[i] * value


@jit
def _add_near_pairs(storage: Storage, rows: Indices, search: Any, block: Floats) -> None:
    weights, kmers, starts = storage
    for row in rows:
        span = slice(starts[row], starts[row + 1])
        _add_row(kmers[span], weights[span], search, block[row])
