"""DNA k-mers compared by Hamming distance: gapped k-mers, and mismatch kernels on four letters.

A sum over pairs of k-mers has two methods. An index finds the near pairs, at a cost that grows
with their number. A smoothed table of all k-mers costs the same whatever is in it.
"""

from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from widemargin.kmers.bits import reverse_complement
from widemargin.kmers.near import add_letter_shares, add_near_pairs, build_index, probes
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
_STEPS_AN_ENTRY, _STEPS_A_BUCKET, _STEPS_A_SCANNED, _STEPS_A_FOUND = 30, 10, 0.2, 3  # Of the index.
_SHARING = 3  # How many times as long it takes to divide a pair's value among its letters.
_STEPS_A_CALL = 100_000  # What Python adds to a method that takes one string at a time.
_KMERS_A_TASK = 2**17

_BY_PAIRS, _BY_INDEX, _BY_TABLE = range(3)  # The ways to find a string's product with itself.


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

    def weigh_from_middle(self, length: int, by_distance: Codes) -> None:
        _weigh_from_middle(self.storage, length, by_distance)

    def scale_of_each(self) -> Floats:
        return np.repeat(self.scales, np.diff(self.starts))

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
        *_, near_low, near_high = probes(self.length, len(self.similarity) - 1)
        low = self.length // 2
        share = len(near_low) / 4**low + len(near_high) / 4 ** (self.length - low)
        visits, entries = len(near_low) + len(near_high), right_kmers * (1 + self.both_strands)
        an_entry = _STEPS_A_SCANNED * share + _STEPS_A_FOUND * self._near_share
        return _STEPS_AN_ENTRY * entries + left_kmers * (
            _STEPS_A_BUCKET * visits + an_entry * entries
        )

    @property
    def _near_share(self) -> float:
        near = sum(comb(self.length, h) * 3**h for h in range(len(self.similarity)))
        return near / 4**self.length

    def block(self, A: Kmers, B: Kmers) -> Floats:
        block = np.zeros((len(A), len(B)))
        sizes = np.diff(A.starts)
        by_index = self.index_cost(sizes, len(B.kmers)) - self.index_cost(0, len(B.kmers))
        by_table = by_index > self.table_cost(sizes + len(B.kmers))
        for row in np.flatnonzero(by_table):
            block[row] = self.look_up(self.smoothed(A, np.array([row]), np.ones(1)), B)
        rows = np.flatnonzero(~by_table)
        if len(rows) and len(B):
            similarity = np.array(self.similarity)
            index = build_index(B.storage, self.length, self.both_strands, len(similarity) - 1)

            def fill(part: slice) -> None:
                add_near_pairs(A.storage, rows[part], index, similarity, block)

            run_in_slices(fill, len(rows), 1 + int(_STEPS_A_TASK / by_index[rows].mean()))
            block[rows] *= A.scales[rows, None] * B.scales
        return block

    def diag(self, A: Kmers) -> Floats:
        diagonal = np.zeros(len(A))
        sizes = np.diff(A.starts).astype(np.float64)
        a_pair = _STEPS_A_PAIR + _STEPS_A_NEAR_PAIR * self._near_share
        by_pairs = a_pair * (1 + self.both_strands) * sizes**2
        costs = by_pairs - _STEPS_A_CALL, self.index_cost(sizes, sizes), self.table_cost(sizes)
        methods = np.argmin(costs, axis=0)
        for row in np.flatnonzero(methods == _BY_TABLE)[:, None]:
            diagonal[row] = self.look_up(self.smoothed(A, row, np.ones(1)), A, row)
        for row in np.flatnonzero(methods == _BY_INDEX)[:, None]:
            one = A.take(row)
            diagonal[row] = self.block(one, one)[0]
        rows = np.flatnonzero(methods == _BY_PAIRS)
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

    def each_alone(self, table: Floats) -> Floats:
        """What ``look_up`` gives for each k-mer as a string of its own, of unit length."""
        squares = np.full(len(table), self.similarity[0])
        if self.both_strands:
            kmers = np.arange(len(table))
            distances = nonzero_digits(self.length)[kmers ^ reverse_complement(kmers, self.length)]
            squares += np.pad(self.similarity, (0, self.length))[distances]
        return table / np.sqrt(squares)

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
        length, own = self.length, samples.kmers >> 2 * (self.length - 1)
        importance = self.by_base(samples, support, weights, False)[np.arange(len(own)), own]
        if len(self.similarity) > length:  # k-mers that share no letter still add something.
            floor = HammingSpace(length, (0.0,) * length + self.similarity[-1:], self.both_strands)
            table = floor.smoothed(support, np.arange(len(support)), weights)
            values = table[samples.kmers] * samples.weights * samples.scale_of_each()
            importance += np.convolve(values, np.full(length, 1 / length))[: len(importance)]
        return importance

    def by_base(self, samples: Kmers, support: Kmers, weights: Floats, every: bool) -> Floats:
        """For each code, a column for each base: its importance if it stood there.

        This is GkmExplain's hypothetical importance. It counts the pairs of k-mers that are near
        with the string's own base, as if they matched at that place too. Unless ``every`` is set,
        only the own base's column is sure to be filled. ``weights`` may have a row for each sample.
        """
        size, length = len(samples.kmers), self.length
        each = tuple(value / (length - h) for h, value in enumerate(self.similarity[:length]))
        by_index = _SHARING * self.index_cost(size, len(support.kmers))
        by_tables = (1 + every) * length * self.table_cost(len(support.kmers) + 8 * size)
        if weights.ndim == 1 and by_tables < by_index:
            shares = self._shares_by_tables(samples, support, weights, each, every)
        else:
            shares, factors = np.zeros((size, 4)), np.atleast_2d(weights * support.scales)
            index = build_index(support.storage, length, self.both_strands, len(each) - 1)
            space = length, np.array(each)

            def fill(part: slice) -> None:
                rows = np.arange(part.start, part.stop)
                own = factors[part] if weights.ndim == 2 else factors
                add_letter_shares(samples.storage, rows, index, space, own, shares)

            run_in_slices(
                fill, len(samples), 1 + int(len(samples) * _STEPS_A_TASK / (1 + by_index))
            )
        return shares * samples.scale_of_each()[:, None]

    def _shares_by_tables(
        self, samples: Kmers, support: Kmers, weights: Floats, each: tuple[float, ...], every: bool
    ) -> Floats:
        shares, table, rows = np.zeros((len(samples.kmers), 4)), None, np.arange(len(support))
        places = np.flatnonzero(samples.weights)
        kmers, own = samples.kmers[places], samples.weights[places]
        for similarity, changes in [(each, [0]), (each[:-1], [1, 2, 3])][: 1 + every]:
            space = HammingSpace(self.length, similarity, self.both_strands)
            for digit in range(self.length):
                table = space.smoothed(support, rows, weights, table, matching=digit)
                for changed in (kmers ^ np.uint32(change << 2 * digit) for change in changes):
                    cells = places + (self.length - 1 - digit), changed >> 2 * digit & 3
                    shares[cells] += table[changed] * own
        return shares


@jit
def _read_kmers(codes: Codes, length: int, kmers: Indices, weights: Codes) -> None:
    kmer, run = np.int64(0), 0
    for i in range(len(codes) - 1, -1, -1):
        code = np.int64(codes[i])
        run = run + 1 if code else 0
        kmer = kmer >> 2 | ((code - 1) & 3) << 2 * (length - 1)
        kmers[i], weights[i] = kmer, run >= length


@jit
def _weigh_from_middle(storage: Storage, length: int, by_distance: Codes) -> None:
    weights, _, starts = storage
    for row in range(len(starts) - 1):
        own = weights[starts[row] : starts[row + 1]]
        for i in range(len(own)):
            own[i] *= by_distance[np.uint64(abs(i - (len(own) - length) // 2))]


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
