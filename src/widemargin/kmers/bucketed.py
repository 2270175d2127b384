"""Training k-mers bucketed by their row of the table, for the many products that a fit needs.

Each row of the table is then cleared, filled and transformed while it is in the cache, and later
transformed back and read in the same way. No access goes to a random place in the whole table.
"""

import numpy as np

from widemargin.kmers.bits import reverse_complement
from widemargin.kmers.hamming import HammingSpace, Kmers
from widemargin.kmers.walsh import filter_columns, for_rows, high_digits, transform_rows
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import check_abandoned
from widemargin.samples.rows import Storage
from widemargin.samples.strings import spans_of_about

Buckets = tuple[Indices, Indices]  # Where each bucket starts, and the entries.

# An entry packs a k-mer's column in the table, its weight, and above those its string's row.
_WEIGHT_SHIFT, _OWNER_SHIFT = np.uint64(16), np.uint64(24)
_COLUMN_MASK, _WEIGHT_MASK = np.uint64(0xFFFF), np.uint64(0xFF)
_KMERS_A_CALL = 2**22


class BucketedKmers:
    """Bucket ``2 r`` holds the k-mers in row ``r``, and ``2 r + 1`` the reverse complements."""

    def __init__(self, space: HammingSpace, kmers: Kmers) -> None:
        self._space, self._scales = space, kmers.scales
        self._height = 4 ** high_digits(space.length)
        bits = 2 * (space.length - high_digits(space.length))
        edges, entries = np.zeros(2 * self._height + 2, np.int64), np.empty(0, np.uint64)
        for placing in (False, True):
            if placing:
                edges = np.cumsum(edges)
                entries = np.empty(edges[-1], np.uint64)
            for span in spans_of_about(kmers.starts, _KMERS_A_CALL):
                check_abandoned()
                rows, buckets = (span.start, span.stop), (edges, entries)
                _fill_buckets(kmers.storage, rows, bits, space.reverse_length, placing, buckets)
        self._buckets = edges, entries

    def multiply(self, weights: Floats, table: Floats) -> Floats:
        """The whole kernel matrix times ``weights``. ``table`` is scratch."""
        grid, factors = table.reshape(self._height, -1), weights * self._scales

        def read(part: slice) -> Floats:
            sums = np.zeros(len(factors))
            _read_rows(grid, part.start, part.stop, self._buckets, sums)
            return sums

        for_rows(lambda part: _fill_rows(grid, part.start, part.stop, self._buckets, factors), grid)
        filter_columns(grid, self._space.length, self._space.similarity)
        return np.sum(for_rows(read, grid), axis=0) * self._scales


@jit
def _fill_buckets(
    storage: Storage,
    rows: tuple[int, int],
    bits: int,
    reverse_length: int,
    placing: bool,
    buckets: Buckets,
) -> None:
    """Count each bucket's k-mers, or with those counts summed, put the k-mers in place."""
    weights, kmers, starts = storage
    edges, entries = buckets
    for row in range(*rows):
        for i in range(starts[row], starts[row + 1]):
            kmer = np.int64(kmers[i])
            owner = np.uint64(row) << _OWNER_SHIFT | np.uint64(weights[i]) << _WEIGHT_SHIFT
            for strand in range((1 + (reverse_length > 0)) * (weights[i] != 0)):
                bucket = 2 * (kmer >> bits) + strand
                if placing:
                    entries[edges[bucket + 1]] = owner | np.uint64(kmer & (1 << bits) - 1)
                edges[bucket + 2 - placing] += 1
                kmer = reverse_complement(kmer, reverse_length)


@jit
def _fill_rows(grid: Floats, first: int, last: int, buckets: Buckets, factors: Floats) -> None:
    edges, entries = buckets
    for row in range(first, last):
        values = grid[row]
        values[:] = 0
        for entry in entries[edges[2 * row] : edges[2 * row + 2]]:
            weight = np.int64(entry >> _WEIGHT_SHIFT & _WEIGHT_MASK)
            values[entry & _COLUMN_MASK] += weight * factors[entry >> _OWNER_SHIFT]
        transform_rows(grid[row : row + 1])


@jit
def _read_rows(grid: Floats, first: int, last: int, buckets: Buckets, sums: Floats) -> None:
    edges, entries = buckets
    for row in range(first, last):
        transform_rows(grid[row : row + 1])
        values = grid[row]
        for entry in entries[edges[2 * row] : edges[2 * row + 1]]:
            weight = np.int64(entry >> _WEIGHT_SHIFT & _WEIGHT_MASK)
            sums[entry >> _OWNER_SHIFT] += weight * values[entry & _COLUMN_MASK]
