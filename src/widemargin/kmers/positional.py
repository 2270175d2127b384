"""The weighted degree kernel: k-mers that match at the same position in two strings, or nearly.

In this file a *word* is a machine word of 64 bits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.kmers.space import Table
from widemargin.kmers.tries import PositionTries, by_position
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import popcount
from widemargin.runtime.threads import run_in_slices
from widemargin.samples.strings import Codes, Ranks, SequenceError, Strings

_TILE = 256  # Columns compared at once, so that their scratch stays in the first-level cache.
_LEVELS = 5  # k-mers up to this length are counted without branches. Longer matches are rare.
_FIELD = 12  # Bits for each of those counts, in one integer.
_MOST_UNPACKED = 63  # Machine words whose matches are sure to fit in a field.
_WORD_PAIRS_A_TASK = 2**18


def rows_of(strings: Strings, codes: Codes) -> Codes:
    """``codes``, laid out like those of ``strings``, as a matrix whose last column is 0."""
    return codes.reshape(len(strings), strings.starts[1] if len(strings) else 1)


def require_same_length(A: Strings, B: Strings) -> None:
    if len(A) and len(B) and A.starts[1] != B.starts[1]:
        raise SequenceError(0, None, wrong_length(A.starts[1] - 1, B.starts[1] - 1))


def wrong_length(length: int, usual: int) -> str:
    return (
        f"has {length} letters, where those that it is compared with have {usual}. WeightedDegree "
        "needs one length: cut them all to the same window, or use a kernel that takes any length."
    )


@dataclass(frozen=True)
class PositionalSpace:
    """A shared k-mer adds ``weights[k - 1]``, over ``2 s`` if moved by ``s``."""

    weights: tuple[float, ...]
    shift: int = 0

    def encode(self, strings: Strings) -> Strings:
        return strings

    def shifts(self, length: int) -> tuple[Indices, Floats]:
        most = min(self.shift, length - 1)
        shifts = np.arange(-most, most + 1)
        return shifts, 1 / np.maximum(1, 2 * np.abs(shifts))

    def block(self, A: Strings, B: Strings) -> Floats:
        require_same_length(A, B)
        ranks = Ranks(B.codes)
        right = bit_planes(rows_of(B, ranks(B.codes)), ranks.base)
        left = right if A is B else bit_planes(rows_of(A, ranks(A.codes)), ranks.base)
        return self.compare(left, right)

    def compare(
        self, left: Indices, right: Indices, out: Any = None, slots: Indices | None = None
    ) -> Floats:
        """The Gram matrix of two sets of bit planes, in rows ``slots`` of ``out`` if given."""
        block = np.empty((len(left), len(right))) if out is None else out
        slots = np.arange(len(left)) if slots is None else slots
        if not len(left) or not len(right):
            return block
        columns = np.ascontiguousarray(right.transpose(1, 2, 0))
        shifts, factors = self.shifts(64 * left.shape[1])
        weights = np.array(self.weights + (0.0,) * (_LEVELS - len(self.weights)))

        def fill(part: slice) -> None:
            # The longest rows of a triangle go first, so that the threads finish together.
            rows, space = (
                (len(left) - part.stop, len(left) - part.start),
                (shifts, factors, weights),
            )
            _compare(left, rows, columns, space, left is right, (block, slots))

        cost = len(right) * left.shape[1] * len(shifts)
        run_in_slices(fill, len(left), 8 * (1 + _WORD_PAIRS_A_TASK // (8 * cost)))
        return block

    def diag(self, A: Strings) -> Floats:
        letters, diagonal = rows_of(A, A.codes), np.zeros(len(A))
        shifts, factors = self.shifts(letters.shape[1])
        by_run = np.cumsum((0.0, *self.weights))
        run_in_slices(
            lambda part: _self_products(letters[part], shifts, factors, by_run, diagonal[part]),
            len(A),
            1 + 2**20 // (letters.shape[1] * max(1, len(shifts))),
        )
        return diagonal

    def tries(self, letters: Codes, weights: Floats, base: int, queries: float) -> PositionTries:
        shifts = self.shifts(letters.shape[1] - 1)
        return PositionTries(letters, weights, base, np.array(self.weights), *shifts, queries)

    def table(self, support: Strings, weights: Matrix) -> Table:
        ranks = Ranks(support.codes)
        letters = rows_of(support, ranks(support.codes))
        columns = weights.tocsc()
        spans = map(slice, columns.indptr, columns.indptr[1:])
        outputs = [
            self.tries(letters[columns.indices[span]], columns.data[span], ranks.base, np.inf)
            for span in spans
        ]
        for tries in outputs:
            tries.keep()

        def evaluate(samples: Strings) -> Floats:
            require_same_length(samples, support)
            if not len(samples) or not len(support):
                return np.zeros((len(samples), len(outputs)))
            queries = by_position(rows_of(samples, ranks(samples.codes)))
            return np.column_stack([tries(queries, np.arange(len(samples))) for tries in outputs])

        return evaluate

    def importance(self, samples: Strings, support: Strings, weights: Floats) -> Floats:
        require_same_length(samples, support)
        letters, others = rows_of(samples, samples.codes), rows_of(support, support.codes)
        shifts, factors = self.shifts(letters.shape[1])
        degree = min(len(self.weights), letters.shape[1])
        each = np.array(self.weights[:degree]) / np.arange(1, degree + 1)
        importance = np.zeros(letters.shape)

        def fill(part: slice) -> None:
            runs = np.zeros((letters.shape[1], degree + 1))
            _weigh_runs(letters[part.start], others, weights, shifts, factors, runs)
            # A run holds a k-mer of every length up to its own, and each covers its own letters.
            kmers = np.cumsum(runs[:, :0:-1], axis=1)[:, ::-1] * each
            for offset, values in enumerate(np.cumsum(kmers[:, ::-1], axis=1).T[::-1]):
                importance[part.start] += np.roll(values, offset)

        run_in_slices(fill, len(letters), 1)
        return importance.ravel()


def bit_planes(letters: Codes, base: int) -> Indices:
    """For each row and machine word: which letters are known, then each bit of their ranks.

    With ``n`` machine words, letter ``i`` is bit ``i // n`` of word ``i % n``. So its successor is
    the same bit of the next word, and no match has to be carried across words.
    """
    words = max(1, -(-(letters.shape[1] - 1) // 64))
    planes = np.zeros((len(letters), words, 1 + max(0, base - 2).bit_length()), np.uint64)
    size = 1 + 2**19 // letters.shape[1]
    run_in_slices(lambda part: _fill_planes(letters[part], planes[part]), len(letters), size)
    return planes


@jit
def _fill_planes(letters: Codes, planes: Indices) -> None:
    _, words, count = planes.shape
    line = np.zeros(64, np.uint64)
    one = np.uint64(1)
    for row in range(len(letters)):
        for word in range(words):
            spaced = letters[row, word : letters.shape[1] - 1 : words]
            for bit in range(len(spaced)):
                letter = np.uint64(spaced[bit])
                line[bit] = letter + letter - np.uint64(letter > 0)  # Rank less 1, then "known".
            for plane in range(count):
                packed = np.uint64(0)
                for bit in range(len(spaced)):
                    packed |= (line[bit] >> np.uint64(plane) & one) << np.uint64(bit)
                planes[row, word, plane] = packed


@jit
def _shifted(planes: Indices, shift: int, moved: Indices) -> None:
    """The planes of the string that has letter ``i + shift`` at ``i``."""
    for word in range(len(planes)):
        bits, source = divmod(word + shift, len(planes))
        for plane in range(planes.shape[1]):
            value, by = planes[source, plane], np.uint64(abs(bits))
            value = value >> by if bits >= 0 else value << by
            moved[word, plane] = value if by < 64 else np.uint64(0)


@jit
def _add_matches(
    matches: Indices, words: int, weights: Floats, factor: float, scratch: Indices, sums: Floats
) -> None:
    """Add each column's weighted count of k-mers. Bit by bit, ``matches`` marks equal letters."""
    size, one, field = len(sums), np.uint64(1), np.uint64(_FIELD)
    counts, longer = scratch[0], scratch[1]
    for word in range(words, words + _LEVELS):
        source, target = matches[word - words], matches[word]
        for j in range(size):
            target[j] = source[j] >> one
    for first in range(0, words, _MOST_UNPACKED):
        counts[:size] = 0
        for word in range(first, min(words, first + _MOST_UNPACKED)):
            a, b, c = matches[word], matches[word + 1], matches[word + 2]
            d, e, f = matches[word + 3], matches[word + 4], matches[word + 5]
            for j in range(size):
                two = a[j] & b[j]
                three = two & c[j]
                four = three & d[j]
                five = four & e[j]
                packed = (popcount(five) << field | popcount(four)) << field | popcount(three)
                counts[j] += (packed << field | popcount(two)) << field | popcount(a[j])
                longer[j] = five & f[j]
            for j in range(size if len(weights) > _LEVELS else 0):
                run = longer[j]
                if run:
                    total, source, bits = 0.0, (word + _LEVELS) % words, (word + _LEVELS) // words
                    for level in range(_LEVELS, len(weights)):
                        total += weights[level] * np.int64(popcount(run))
                        source += 1
                        if source == words:
                            source, bits = 0, bits + 1
                        run &= matches[source, j] >> np.uint64(bits & 63)
                        if run == 0 or bits >= 64:
                            break
                    sums[j] += factor * total
        mask = np.uint64(2**_FIELD - 1)
        w0, w1, w2, w3, w4 = weights[0], weights[1], weights[2], weights[3], weights[4]
        for j in range(size):
            low, high = np.uint32(counts[j]), np.uint32(counts[j] >> np.uint64(2 * _FIELD))
            top = np.int32(counts[j] >> np.uint64(4 * _FIELD))
            total = w0 * np.int32(low & mask) + w1 * np.int32(low >> field & mask)
            total += w2 * np.int32(high & mask) + w3 * np.int32(high >> field & mask)
            sums[j] += factor * (total + w4 * top)


@jit
def _compare(
    left: Indices, rows: tuple[int, int], columns: Indices, space: Any, symmetric: bool, out: Any
) -> None:
    (first, last), (shifts, factors, weights), (block, slots) = rows, space, out
    words, planes, width = columns.shape
    matches = np.empty((words + _LEVELS, _TILE), np.uint64)
    scratch, moved = np.empty((2, _TILE), np.uint64), np.empty((words, planes), np.uint64)
    width = last if symmetric else width
    for start in range(0, width, _TILE):
        stop = min(width, start + _TILE)
        for row in range(first, last):
            sums = block[slots[row], start:stop]
            sums[:] = 0
            for s in range(len(shifts)):
                _shifted(left[row], shifts[s], moved)
                for word in range(words):
                    match, mine, theirs = matches[word], moved[word, 0], columns[word, 0, start:]
                    for j in range(stop - start):
                        match[j] = mine & theirs[j]
                    for plane in range(1, planes):
                        mine, theirs = moved[word, plane], columns[word, plane, start:]
                        for j in range(stop - start):
                            match[j] &= ~(mine ^ theirs[j])
                _add_matches(matches, words, weights, factors[s], scratch, sums)
        if symmetric:
            for column in range(start, stop):
                for row in range(max(first, column + 1), last):
                    block[column, row] = block[row, column]


@jit
def _self_products(
    letters: Codes, shifts: Indices, factors: Floats, by_run: Floats, diagonal: Floats
) -> None:
    """``by_run[r]`` is what a letter adds when it ends a run of ``r`` matches."""
    longest = np.uint64(len(by_run) - 1)
    for row in range(len(letters)):
        for s in range(len(shifts) // 2, len(shifts)):  # Opposite shifts give the same sum.
            here, ahead = letters[row], letters[row, shifts[s] :]
            run, total = np.uint64(0), 0.0
            for i in range(len(ahead)):
                run = (run + np.uint64(1)) * np.uint64((here[i] == ahead[i]) & (here[i] != 0))
                total += by_run[min(run, longest)]
            diagonal[row] += total * factors[s] * (2 if shifts[s] else 1)


@jit
def _weigh_runs(
    letters: Codes, others: Codes, weights: Floats, shifts: Indices, factors: Floats, runs: Floats
) -> None:
    """``runs[i, r]``: the weight of the strings that match just ``r`` letters from ``i`` on."""
    length, longest = len(letters), runs.shape[1] - 1
    for row in range(len(others)):
        for s in range(len(shifts)):
            run, weight = 0, weights[row] * factors[s]
            for i in range(min(length, length - shifts[s]) - 1, max(0, -shifts[s]) - 1, -1):
                run = (run + 1) * ((letters[i] == others[row, i + shifts[s]]) & (letters[i] != 0))
                runs[i, min(run, longest)] += weight
