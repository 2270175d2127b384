"""An index of DNA k-mers that finds those within a Hamming distance of a given one.

If two k-mers differ in at most ``radius`` letters, then either their high halves differ in at most
``radius // 2``, or their low halves differ in fewer than the rest of ``radius``. So each k-mer is
in two buckets, one for each half, and a search reads only the buckets near its own halves. There
it compares the other half with 64 entries at once, one in each bit of a uint64.
"""

from functools import cache
from typing import Any

import numpy as np

from widemargin.kmers.bits import lowest_bit, reverse_complement
from widemargin.kmers.walsh import nonzero_digits
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit, jit_in_place, jit_inline
from widemargin.runtime.simd import popcount
from widemargin.samples.rows import Storage

# Each bucket's first word, the words' bit planes, the entries, and what ``probes`` gives.
Index = tuple[Indices, Indices, Indices, Any]

_PLANES = 13  # Two for each of a half's six letters, and one that marks the entries in use.
# An entry packs a k-mer, its weight, and above those its string's row.
_WEIGHT_SHIFT, _OWNER_SHIFT = np.uint64(24), np.uint64(32)
_KMER_MASK, _WEIGHT_MASK = np.uint64(2**24 - 1), np.uint64(0xFF)
_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


@cache
def probes(length: int, radius: int) -> tuple[int, int, Indices, Indices]:
    """The bits of a low half, the radius, and the changes to try in the low and the high half."""
    low, high = length // 2, length - length // 2
    near_low = np.flatnonzero(nonzero_digits(low) < radius - radius // 2)
    near_high = np.flatnonzero(nonzero_digits(high) <= radius // 2)
    return 2 * low, radius, near_low, near_high


def build_index(storage: Storage, length: int, both_strands: bool, radius: int) -> Index:
    bits = 2 * (length // 2)
    places = np.zeros((1 << bits) + (1 << 2 * length - bits), np.int64)
    _place(storage, length, both_strands, places, np.empty(0, np.uint64))
    edges = np.append(0, np.cumsum(-(-places // 64)))
    entries, planes = np.zeros(64 * edges[-1], np.uint64), np.empty((edges[-1], _PLANES), np.uint64)
    _place(storage, length, both_strands, 64 * edges[:-1], entries)
    _fill_planes(entries, edges[1 << bits], bits, planes)
    return edges, planes, entries, probes(length, radius)


@jit
def _place(
    storage: Storage, length: int, both_strands: bool, places: Indices, entries: Indices
) -> None:
    """Put each k-mer at the next place of its two buckets. With no ``entries``, only count."""
    weights, kmers, starts = storage
    bits = 2 * (length // 2)
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            kmer = np.int64(kmers[i])
            owner = np.uint64(row) << _OWNER_SHIFT | np.uint64(weights[i]) << _WEIGHT_SHIFT
            for _ in range((1 + both_strands) * (weights[i] != 0)):
                for bucket in (kmer & (1 << bits) - 1, (1 << bits) + (kmer >> bits)):
                    if len(entries):
                        entries[places[bucket]] = owner | np.uint64(kmer)
                    places[bucket] += 1
                kmer = reverse_complement(kmer, length)


@jit
def _fill_planes(entries: Indices, first_high: int, bits: int, planes: Indices) -> None:
    halves = np.empty(64, np.uint64)
    for word in range(len(planes)):
        for lane in range(64):
            entry = entries[64 * word + lane]
            kmer = np.int64(entry & _KMER_MASK)
            other = kmer >> bits if word < first_high else kmer & (1 << bits) - 1
            halves[lane] = other | np.int64(entry != 0) << _PLANES - 1
        for plane in range(_PLANES):
            gathered = _NONE
            for lane in range(64):
                gathered |= (halves[lane] >> np.uint64(plane) & _ONE) << np.uint64(lane)
            planes[word, plane] = gathered


@jit_inline
def _spread(number: Any, bit: int) -> Any:
    return _ALL * np.uint64(number >> bit & 1)


@jit_inline
def _differs(planes: Indices, word: Any, half: Any, letter: int) -> Any:
    low = planes[word, 2 * letter] ^ _spread(half, 2 * letter)
    return low | planes[word, 2 * letter + 1] ^ _spread(half, 2 * letter + 1)


@jit_inline
def _added(a: Any, b: Any, c: Any) -> Any:
    """The sum of three bits, and its carry."""
    return a ^ b ^ c, a & b | (a ^ b) & c


@jit_inline
def _exceeds(ones: Any, twos: Any, fours: Any, limit: Any) -> Any:
    """A count is above ``limit`` just if adding ``7 - limit`` to it overflows three bits."""
    carry = _added(twos, _spread(7 - limit, 1), ones & _spread(7 - limit, 0))[1]
    return _added(fours, _spread(7 - limit, 2), carry)[1]


@jit_inline
def _search(index: Index, bucket: Any, half: Any, least: int, most: int, found: Any, n: Any) -> Any:
    """Add a bucket's entries whose other half is from ``least`` to ``most`` away from ``half``."""
    edges, planes = index[0], index[1]
    for word in range(np.uint64(edges[bucket]), np.uint64(edges[bucket + _ONE])):
        a, b = _added(
            _differs(planes, word, half, 0),
            _differs(planes, word, half, 1),
            _differs(planes, word, half, 2),
        )
        c, d = _added(
            _differs(planes, word, half, 3),
            _differs(planes, word, half, 4),
            _differs(planes, word, half, 5),
        )
        twos, fours = _added(b, d, a & c)
        near = planes[word, _PLANES - 1] & ~_exceeds(a ^ c, twos, fours, min(most, 7))
        if least:
            near &= _exceeds(a ^ c, twos, fours, least - 1)
        place, first = np.uint64(n), np.uint64(64) * word
        n += np.int64(popcount(near))
        while True:  # Writing too many costs less than a loop whose length is never foreseen.
            for step in range(6):
                found[place + np.uint64(step)] = first + lowest_bit(near)
                near &= near - _ONE
            if not near:
                break
            place += np.uint64(6)
    return n


@jit_in_place
def _find(index: Index, kmer: Any, found: Indices) -> int:
    """Write the places of the entries near ``kmer`` to the start of ``found``, and count them."""
    bits, radius, near_low, near_high = index[3]
    low, high, count = kmer & (1 << bits) - 1, kmer >> bits, 0
    for change in near_high:
        bucket, most = np.uint64((1 << bits) + (high ^ change)), radius - _distance(change)
        count = _search(index, bucket, low, 0, most, found, count)
    for change in near_low:  # It leaves out the pairs that the first loop found.
        most = radius - _distance(change)
        count = _search(index, np.uint64(low ^ change), high, radius // 2 + 1, most, found, count)
    return count


@jit_inline
def _mismatches(difference: Any) -> Any:
    """Of the XOR of two k-mers: the low bit of each letter in which they differ."""
    return np.uint64(difference | difference >> 1) & np.uint64(0x555555)


@jit_inline
def _distance(difference: Any) -> Any:
    return np.int64(popcount(_mismatches(difference)))


@jit
def add_near_pairs(
    storage: Storage, rows: Indices, index: Index, similarity: Floats, block: Floats
) -> None:
    """Add each of ``rows``' products with the indexed strings to that row of ``block``."""
    weights, kmers, starts = storage
    entries, found = index[2], np.empty(len(index[2]) + 8, np.uint64)
    for row in rows:
        sums = block[row]
        for i in range(starts[row], starts[row + 1]):
            kmer, own = np.int64(kmers[i]), np.int64(weights[i])
            for j in range(_find(index, kmer, found) if own else 0):
                entry = entries[found[j]]
                weight = own * np.int64(entry >> _WEIGHT_SHIFT & _WEIGHT_MASK)
                distance = _distance(kmer ^ np.int64(entry & _KMER_MASK))
                sums[entry >> _OWNER_SHIFT] += weight * similarity[np.uint64(distance)]


@jit
def add_letter_shares(
    storage: Storage,
    rows: Indices,
    index: Index,
    space: tuple[int, Floats],
    factors: Floats,
    shares: Floats,
) -> None:
    """Add to ``shares``, which has a column for each base, what ``by_base`` describes.

    ``factors`` weights the indexed strings, with a row for each of ``rows`` or one for all.
    """
    (weights, kmers, starts), (length, each) = storage, space
    entries, found = index[2], np.empty(len(index[2]) + 8, np.uint64)
    lost, gained = np.empty(length), np.empty(4 * length)
    for r in range(len(rows)):
        factor = factors[min(r, len(factors) - 1)]
        for i in range(starts[rows[r]], starts[rows[r] + 1]):
            if not weights[i]:
                continue
            kmer, total = np.int64(kmers[i]), 0.0
            lost[:], gained[:] = 0, 0
            for j in range(_find(index, kmer, found)):
                entry = entries[found[j]]
                weight = np.int64(entry >> _WEIGHT_SHIFT & _WEIGHT_MASK)
                value = weight * factor[entry >> _OWNER_SHIFT]
                differing = _mismatches(kmer ^ np.int64(entry & _KMER_MASK))
                distance = np.int64(popcount(differing))
                share, if_matched = value * each[distance], value * each[distance - (distance > 0)]
                total += share
                while differing:
                    bit = lowest_bit(differing)
                    lost[bit >> _ONE] += share
                    gained[bit + bit + (entry >> bit & np.uint64(3))] += if_matched
                    differing &= differing - _ONE
            for digit in range(length):
                gained[4 * digit + (kmer >> 2 * digit & 3)] = total - lost[digit]
                for base in range(4):
                    shares[i + length - 1 - digit, base] += weights[i] * gained[4 * digit + base]
