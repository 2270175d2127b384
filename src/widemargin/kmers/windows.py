"""Gapped k-mers on any alphabet, from the pairs of windows that match in enough letters.

The strings of one side are joined in a ring, which is cut into 64 arcs. A string of the other side
slides along all of them at once, one in each bit of a uint64. Six such integers are the binary
digits of 64 counters, which follow the matches in a window.
"""

from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from widemargin.kmers.bits import lowest_bit
from widemargin.kmers.space import Table
from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import run_in_slices
from widemargin.samples.strings import Codes, Ranks, Strings

LONGEST_WINDOW = 32

# The letters, each letter's masks, and for each place the string whose window ends there, or -1.
Ring = tuple[Codes, Indices, Indices]

_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)
_PAIRS_A_TASK = 2**28
_ROWS_A_BLOCK = 256


@dataclass(frozen=True)
class WindowSpace:
    """Two windows that match in ``m`` letters add ``m`` choose ``informative``."""

    length: int
    informative: int

    def encode(self, strings: Strings) -> Strings:
        return strings

    def block(self, A: Strings, B: Strings) -> Floats:
        return self._compared(A, B, np.empty(0))[0]

    def importance(self, samples: Strings, support: Strings, weights: Floats) -> Floats:
        parts = map(samples.part, slices(len(samples), _ROWS_A_BLOCK))
        return np.concatenate(
            [np.empty(0), *(self._compared(p, support, weights)[1] for p in parts)]
        )

    def table(self, support: Strings, weights: Matrix) -> Table:
        def add_up(samples: Strings) -> Floats:
            parts = map(samples.part, slices(len(samples), _ROWS_A_BLOCK))
            sums = (self.block(part, support) @ weights for part in parts)
            return np.concatenate([np.empty((0, weights.shape[1])), *sums])

        return add_up

    def diag(self, A: Strings) -> Floats:
        ranks, diagonal = Ranks(A.codes), np.zeros(len(A))
        job = (ranks(A.codes).astype(np.uint32), A.starts), ranks.base, self._shape, diagonal
        size = 1 + _PAIRS_A_TASK // 16 // int(1 + A.lengths.max(initial=0)) ** 2
        run_in_slices(lambda part: _self_products(*job, part.start, part.stop), len(A), size)
        return diagonal

    @property
    def _shape(self) -> tuple[int, int, Floats]:
        shared = [comb(m, self.informative) for m in range(self.informative, self.length + 1)]
        return self.length, self.informative, np.array(shared, np.float64)

    def _compared(self, A: Strings, B: Strings, weights: Floats) -> tuple[Floats, Floats]:
        """The block, and if ``B`` has ``weights``, the shares of ``A``'s letters."""
        block, shares = np.zeros((len(A), len(B))), np.zeros(len(A.codes) * bool(len(weights)))
        if not block.size:
            return block, np.zeros(len(A.codes))
        ranks, longest = Ranks(B.codes), int(A.lengths.max()) + 1
        arc = -(-len(B.codes) // 64)
        ring = (
            np.zeros(64 * arc, np.uint32),
            np.zeros((ranks.base, arc + longest), np.uint64),
            np.full(64 * arc, -1, np.int32),
        )
        _fill_ring(ranks(B.codes).astype(np.uint32), B.starts, self.length, ring)
        queries = ranks(A.codes).astype(np.uint32), A.codes != 0, A.starts
        job = queries, ring, self._shape, (weights, shares), block
        size = 1 + _PAIRS_A_TASK // (longest * len(B.codes))
        run_in_slices(lambda part: _compare_rows(*job, part.start, part.stop), len(A), size)
        return block, shares


@jit
def _fill_ring(letters: Codes, starts: Indices, length: int, ring: Ring) -> None:
    text, masks, owners = ring
    arc, run = len(text) // 64, 0
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            run = run + 1 if letters[i] else 0
            text[i], owners[i] = letters[i], row if run >= length else -1
    for lane in range(64):
        place = lane * arc
        for step in range(masks.shape[1]):
            masks[text[place], step] |= _ONE << np.uint64(lane)
            place = place + 1 if place + 1 < len(text) else 0
    masks[0] = 0  # A letter that the ring lacks matches nothing.


@jit
def _compare(
    query: Codes, known: Any, ring: Ring, shape: Any, wanted: tuple[Floats, Floats], sums: Floats
) -> None:
    (text, masks, owners), (length, informative, shared), (weights, shares) = ring, shape, wanted
    size, arc = len(query), len(text) // 64
    whole, run = np.empty(size, np.uint64), 0
    for i in range(size):
        run = run + 1 if known[i] else 0
        whole[i] = _ALL if run >= length else _NONE
    # A counter starts so high that its top digit is set just when enough letters match.
    start, matches = 32 - informative, np.zeros(size + length, np.uint64)
    entered = matches[length:]
    for first in range(arc):
        a, b = _ALL if start & 1 else _NONE, _ALL if start & 2 else _NONE
        c, d = _ALL if start & 4 else _NONE, _ALL if start & 8 else _NONE
        e, top = _ALL if start & 16 else _NONE, _NONE
        for i in range(size):
            entering = masks[query[i], np.uint64(first + i)]
            entered[i], leaving = entering, matches[i]
            carry = entering ^ leaving  # It goes up or down: a borrow is a carry, inverted.
            a, carry = a ^ carry, carry & (a ^ leaving)
            b, carry = b ^ carry, carry & (b ^ leaving)
            c, carry = c ^ carry, carry & (c ^ leaving)
            d, carry = d ^ carry, carry & (d ^ leaving)
            e, top = e ^ carry, top ^ carry & (e ^ leaving)
            near = top & whole[i]
            while near:
                lane = lowest_bit(near)
                near &= near - _ONE
                end = np.int64(lane) * arc + first + i
                end = end if end < len(text) else end % len(text)
                owner = owners[end]
                if owner < 0:
                    continue
                extra = np.int64(0)
                for digit in (e, d, c, b, a):
                    extra = 2 * extra + np.int64(digit >> lane & _ONE)
                sums[owner] += shared[extra]
                if len(weights):
                    share = weights[owner] * shared[extra] / (informative + extra)
                    for back in range(length):
                        shares[i - back] += share * (query[i - back] == text[end - back])


@jit
def _compare_rows(
    queries: Any,
    ring: Ring,
    shape: Any,
    wanted: tuple[Floats, Floats],
    block: Floats,
    first: int,
    last: int,
) -> None:
    (letters, known, starts), (weights, shares) = queries, wanted
    for row in range(first, last):
        span = slice(starts[row], starts[row + 1])
        _compare(letters[span], known[span], ring, shape, (weights, shares[span]), block[row])


@jit
def _self_products(
    strings: Any, base: int, shape: Any, diagonal: Floats, first: int, last: int
) -> None:
    (letters, starts), nothing = strings, np.empty(0)
    for row in range(first, last):
        own = letters[starts[row] : starts[row + 1]]
        arc, known = -(-len(own) // 64), np.empty(len(own), np.bool_)
        for i in range(len(own)):
            known[i] = own[i] != 0
        masks = np.zeros((base, arc + len(own)), np.uint64)
        ring = np.zeros(64 * arc, np.uint32), masks, np.full(64 * arc, -1, np.int32)
        ends = np.zeros(2, np.int64)
        ends[1] = len(own)
        _fill_ring(own, ends, shape[0], ring)
        _compare(own, known, ring, shape, (nothing, nothing), diagonal[row : row + 1])
