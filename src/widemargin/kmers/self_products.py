"""A DNA string's inner product with itself, from the pairs of its own k-mers that are near.

The string is laid against itself at 64 offsets at once, one in each bit of a uint64. Five
such integers are the binary digits of 64 counters, which follow the mismatches in a sliding window.
The string is read as a ring: a k-mer that wraps around holds the closing 0, and has no weight.

Alleles and mutants differ from the string before them in a few k-mers, and only the pairs of those
are counted again. The counts are whole numbers, so the result is the same to the last digit.
"""

import numpy as np

from widemargin.kmers.bits import lowest_bit, reverse_complement
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit, jit_in_place
from widemargin.runtime.simd import popcount
from widemargin.samples.rows import Storage
from widemargin.samples.strings import Codes

# Its k-mers, their weights, and for each strand the two bits of the 64 letters from each place on.
String = tuple[Indices, Codes, Indices]
# The k-mers' length, how many strands count, scratch, and the weight of the pairs at each distance.
Tally = tuple[int, int, Indices, Indices]

_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


@jit
def self_products(
    storage: Storage, rows: Indices, space: tuple[int, bool, Floats], diagonal: Floats
) -> None:
    (weights, kmers, starts), (length, both_strands, similarity) = storage, space
    longest = 0
    for row in rows:
        longest = max(longest, starts[row + 1] - starts[row])
    planes, counts = np.empty((2, 4, 2 * longest), np.uint64), np.zeros(len(similarity), np.int64)
    tally = length, 1 + both_strands, np.zeros(longest + length, np.uint64), counts
    earlier = kmers[:0], weights[:0], planes[1]
    for r in range(len(rows)):
        span = slice(starts[rows[r]], starts[rows[r] + 1])
        string = kmers[span], weights[span], planes[r % 2]
        _fill_planes(string, length)
        size, (first, last) = len(string[0]), _difference(string, earlier)
        if 4 * (last - first + length) < size:
            for strand in range(tally[1]):
                _count(earlier, strand, first, last, -1, tally)
                _count(string, strand, first, last, 1, tally)
        else:
            counts[:] = 0
            for weight in string[1]:
                counts[0] += np.int64(weight) * np.int64(weight)
            for strand in range(tally[1]):
                _count(string, strand, 0, size, 1, tally)
        total, earlier = 0.0, string
        for distance in range(len(counts)):
            total += counts[distance] * similarity[distance]
        diagonal[rows[r]] = total


@jit_in_place
def _difference(string: String, other: String) -> tuple[int, int]:
    """The span of k-mers outside which the two are the same."""
    (kmers, weights, _), (others, other_weights, _) = string, other
    first, last = 0, len(kmers)
    if len(others) == last:
        while first < last and _is_same(kmers, weights, others, other_weights, first):
            first += 1
        while first < last and _is_same(kmers, weights, others, other_weights, last - 1):
            last -= 1
    return first, last


@jit_in_place
def _is_same(kmers: Indices, weights: Codes, others: Indices, their: Codes, place: int) -> bool:
    i = np.uint64(place)
    return bool(weights[i] == their[i] and (kmers[i] == others[i] or weights[i] == 0))


@jit_in_place
def _fill_planes(string: String, length: int) -> None:
    kmers, _, planes = string
    size, shift = len(kmers), np.uint64(2 * (length - 1))
    low = high = reverse_low = reverse_high = _NONE
    for turn in range(size + min(size, 64)):  # The first 64 letters only fill the registers.
        j = np.uint64(size + min(size, 64) - 1 - turn)
        i = j if j < size else j - np.uint64(size)
        letter, opposite = np.uint64(kmers[i]) >> shift, ~kmers[np.uint64(size - 1) - i] >> shift
        low, high = low << _ONE | letter & _ONE, high << _ONE | letter >> _ONE
        reverse_low = reverse_low << _ONE | np.uint64(opposite) & _ONE
        reverse_high = reverse_high << _ONE | np.uint64(opposite) >> _ONE & _ONE
        planes[0, j], planes[1, j], planes[2, j], planes[3, j] = (
            low,
            high,
            reverse_low,
            reverse_high,
        )
    for plane in range(4):
        first_turn, second_turn = planes[plane, :size], planes[plane, size:]
        for k in range(size):
            second_turn[k] = first_turn[k]


@jit_in_place
def _count(string: String, strand: int, first: int, last: int, sign: int, tally: Tally) -> None:
    """Add the pairs, in either order, that have a k-mer from ``first`` to ``last``.

    For the whole of its own strand, that leaves out each k-mer's pair with itself.
    """
    (kmers, weights, planes), (length, _, mismatches, counts) = string, tally
    size, shift = len(kmers), np.uint64(2 * (length - 1))
    # Opposite offsets find the same pairs, so half of them are enough.
    is_halved = strand == 0 and last - first == size
    end = size // 2 + 1 if is_halved else size
    # A counter starts so high that its top digit is set just when two k-mers are too far apart.
    start, own, entered = 16 - len(counts), kmers[first : last + length - 1], mismatches[length:]
    for offset in range(np.int64(is_halved), end, 64):
        a, b = _ALL if start & 1 else _NONE, _ALL if start & 2 else _NONE
        c, d, far = _ALL if start & 4 else _NONE, _ALL if start & 8 else _NONE, _NONE
        lanes = _ALL >> np.uint64(max(0, 64 - (end - offset)))
        lows, highs = planes[2 * strand, first + offset :], planes[2 * strand + 1, first + offset :]
        for i in range(len(own)):
            letter = np.uint64(own[i]) >> shift
            entering = (lows[i] ^ _ALL * (letter & _ONE)) | (highs[i] ^ _ALL * (letter >> _ONE))
            entered[i], leaving = entering, mismatches[i]
            carry = entering ^ leaving  # It goes up or down: a borrow is a carry, inverted.
            a, carry = a ^ carry, carry & (a ^ leaving)
            b, carry = b ^ carry, carry & (b ^ leaving)
            c, carry = c ^ carry, carry & (c ^ leaving)
            d, far = d ^ carry, far ^ carry & (d ^ leaving)
            near = lanes & ~far if i + 1 >= length else _NONE
            while near:
                here, apart = first + i + 1 - length, offset + np.int64(lowest_bit(near))
                near &= near - _ONE
                there = here + apart if here + apart < size else here + apart - size
                there = size - length - there if strand else there
                if there < 0 or not (weights[here] and weights[there]):
                    continue
                other = np.int64(kmers[there])
                bits = np.int64(kmers[here]) ^ (
                    reverse_complement(other, length) if strand else other
                )
                is_found_twice = 2 * apart == size if is_halved else first <= there < last
                weight = sign * (2 - is_found_twice) * np.int64(weights[here]) * weights[there]
                counts[popcount(np.uint64((bits | bits >> 1) & 0x55555555))] += weight
