"""A DNA string's inner product with itself, from the pairs of its own k-mers that are near.

The string is laid against itself at 64 offsets at once, one in each bit of a uint64. Five
such integers are the binary digits of 64 counters, which follow the mismatches in a sliding window.
The string is read as a ring: a k-mer that wraps around holds the closing 0, and has no weight.
"""

import numpy as np

from widemargin.kmers.bits import lowest_bit, reverse_complement
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import popcount
from widemargin.samples.rows import Storage
from widemargin.samples.strings import Codes

Strand = tuple[Codes, Indices, Codes]  # Its letters, its k-mers and their weights.
_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


@jit
def self_products(
    storage: Storage, rows: Indices, space: tuple[int, bool, Floats], diagonal: Floats
) -> None:
    all_weights, all_kmers, starts = storage
    length, both_strands, similarity = space
    for row in rows:
        span = slice(starts[row], starts[row + 1])
        kmers, weights = all_kmers[span], all_weights[span]
        size = len(kmers)
        letters, reverse_letters = np.empty(size, np.uint8), np.empty(size, np.uint8)
        for i in range(size):
            letters[i] = kmers[i] >> 2 * (length - 1)
            reverse_letters[size - 1 - i] = 3 - letters[i]
        forward = letters, kmers, weights
        diagonal[row] = _near_sum(forward, forward, length, similarity)
        if both_strands:
            reverse_kmers, reverse_weights = np.zeros(size, np.uint32), np.zeros(size, np.uint8)
            for i in range(size - length):
                reverse_kmers[size - length - i] = reverse_complement(np.int64(kmers[i]), length)
                reverse_weights[size - length - i] = weights[i]
            reverse = reverse_letters, reverse_kmers, reverse_weights
            diagonal[row] += _near_sum(forward, reverse, length, similarity)


@jit
def _near_sum(strand: Strand, other: Strand, length: int, similarity: Floats) -> float:
    letters, kmers, weights = strand
    other_letters, other_kmers, other_weights = other
    size = len(letters)
    lows, highs = np.empty(2 * size, np.uint64), np.empty(2 * size, np.uint64)
    low = high = _NONE
    for j in range(2 * size - 1, -1, -1):  # The two bits of each of the 64 letters from j on.
        letter = np.uint64(other_letters[j if j < size else j - size])
        low, high = low << _ONE | letter & _ONE, high << _ONE | letter >> _ONE
        lows[j], highs[j] = low, high

    # A counter starts so high that its top digit is set just when two k-mers are too far apart.
    start = 16 - len(similarity)
    mismatches, total = np.zeros(size + length, np.uint64), 0.0
    for first in range(0, size, 64):
        a, b = _ALL if start & 1 else _NONE, _ALL if start & 2 else _NONE
        c, d, far = _ALL if start & 4 else _NONE, _ALL if start & 8 else _NONE, _NONE
        offsets = _ALL >> np.uint64(max(0, 64 - (size - first)))
        low_ahead, high_ahead, entered = lows[first:], highs[first:], mismatches[length:]
        for i in range(size):
            letter = np.uint64(letters[i])
            low, high = _ALL * (letter & _ONE), _ALL * (letter >> _ONE)
            entering = (low_ahead[i] ^ low) | (high_ahead[i] ^ high)
            entered[i], leaving = entering, mismatches[i]
            carry = entering ^ leaving  # It goes up or down: a borrow is a carry, inverted.
            a, carry = a ^ carry, carry & (a ^ leaving)
            b, carry = b ^ carry, carry & (b ^ leaving)
            c, carry = c ^ carry, carry & (c ^ leaving)
            d, far = d ^ carry, far ^ carry & (d ^ leaving)
            near, here = offsets & ~far, i + 1 - length
            while near and here >= 0:
                there = here + first + np.int64(lowest_bit(near))
                u, v = np.uint64(here), np.uint64(there if there < size else there - size)
                weight = np.int64(weights[u]) * np.int64(other_weights[v])
                if weight:
                    bits = np.uint32(kmers[u] ^ other_kmers[v])
                    distance = popcount(np.uint32((bits | bits >> 1) & 0x55555555))
                    total += weight * similarity[distance]
                near &= near - _ONE
    return total
