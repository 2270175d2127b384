"""A weighted sum of strings as one trie for each position, which scores a string in a single pass.

The top levels of each trie are a flat table, read with one look-up. Below them are linked nodes.
A node that only one k-mer passes through points into that k-mer's text in place of having children.
"""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.jit import jit
from widemargin.runtime.threads import run_in_slices, run_parallel, thread_count
from widemargin.samples.strings import Codes

_LETTER, _CHILD, _SIBLING, _TEXT = range(4)  # A node's fields. Node 0 stands for none.
_STEPS_A_TASK = 2**21
_MOST_NODES_A_TASK = 2**21
_LARGEST_TOP = 2**15
_ROWS_AT_ONCE = 2048

Tries = tuple[Floats, Indices, Indices, Floats]  # Top sums, top nodes, nodes and nodes' weights.
Shape = tuple[int, int, Floats]  # Branches of a node, depth of the top table, each level's weight.


def by_position(letters: Codes) -> Codes:
    """The transpose, in which the same letter of every string lies together."""
    transposed = np.empty(letters.shape[::-1], letters.dtype)
    for start in range(0, len(letters), _ROWS_AT_ONCE):
        transposed[:, start : start + _ROWS_AT_ONCE] = letters[start : start + _ROWS_AT_ONCE].T
    return transposed


class PositionTries:
    """The tries of ``letters``, whose rows end in 0, sized for about ``queries`` to score."""

    def __init__(
        self,
        letters: Codes,
        weights: Floats,
        base: int,
        level_weights: Floats,
        shifts: Indices,
        factors: Floats,
        queries: float,
    ) -> None:
        length, kmers = letters.shape[1] - 1, len(letters) * len(shifts)
        level_weights = level_weights[:length]
        largest = min(_LARGEST_TOP, 32 * kmers if queries < np.inf else 4 * kmers, queries)
        depth = 1
        while depth < len(level_weights) and max(2, base) ** (depth + 1) <= largest:
            depth += 1
        self._text = letters.ravel()
        self._shape = base, depth, level_weights
        self._source = length, weights, shifts, factors
        nodes_a_position = 1 + kmers * len(level_weights)
        size = min(_MOST_NODES_A_TASK // nodes_a_position, -(-length // (4 * thread_count())), 16)
        self._firsts = range(0, length, max(1, size))
        self._kept: list[Tries] | None = None

    def keep(self) -> None:
        """Build every trie now. Otherwise each is built when it is needed, and dropped."""

        def trimmed(group: int) -> Tries:
            top_sums, top_nodes, nodes, node_weights = self._build(group)
            return top_sums, top_nodes, nodes.copy(), node_weights.copy()

        self._kept = run_parallel(trimmed, len(self._firsts))

    def _build(self, group: int) -> Tries:
        first = self._firsts[group]
        count = min(self._firsts.stop - first, self._firsts.step)
        (_, weights, shifts, _), (base, depth, level_weights) = self._source, self._shape
        most = 1 + count * len(weights) * len(shifts) * (1 + len(level_weights) - depth)
        top = np.zeros((count, base**depth)), np.zeros((count, base**depth), np.int32)
        nodes, node_weights = np.empty((most, 4), np.int32), np.empty(most)
        used = _build(self._text, self._source, self._shape, first, (*top, nodes, node_weights))
        return *top, nodes[:used], node_weights[:used]

    def __call__(self, queries: Codes, rows: Indices) -> Floats:
        """The inner product with these ``rows`` of ``queries``, which is laid out by position."""
        groups = len(self._firsts)
        size = _STEPS_A_TASK // self._firsts.step

        def add_group(group: int, sums: Floats) -> None:
            tries = self._build(group) if self._kept is None else self._kept[group]
            fixed = tries, self._shape, self._text, self._firsts[group], queries
            run_in_slices(lambda part: _score(*fixed, rows[part], sums[part]), len(rows), size)

        def add_groups(part: slice) -> Floats:
            sums = np.zeros(len(rows))
            for group in range(part.start, part.stop):
                add_group(group, sums)
            return sums

        small = self._kept is not None and len(rows) * self._firsts.stop < 2**15
        share = groups if small else -(-groups // (2 * thread_count()))
        return sum(run_in_slices(add_groups, groups, max(1, share)), np.zeros(len(rows)))


@jit
def _build(text: Codes, source: Any, shape: Shape, first: int, tries: Tries) -> int:
    """Fill the ``tries`` of the positions from ``first`` on. Return the nodes used."""
    length, weights, shifts, factors = source
    base, depth, level_weights = shape
    top_sums, top_nodes, nodes, node_weights = tries
    size, last, used = base**depth, first + len(top_sums), 1
    upper_size = 1 + (size - 1) // max(1, base - 1) + depth
    upper = np.empty(upper_size)  # The levels above the top table's, in the order of a heap.
    for position in range(first, last):
        sums, roots = top_sums[position - first], top_nodes[position - first]
        upper[:] = 0
        for s in range(len(shifts)):
            if not 0 <= position + shifts[s] < length:
                continue
            for row in range(len(weights)):
                weight = weights[row] * factors[s]
                start = row * (length + 1) + position + shifts[s]
                key = place = level = 0
                while level < depth and text[start + level]:
                    key = key * base + text[start + level]
                    if level + 1 < depth:
                        place = place * base + text[start + level] + 1
                        upper[place] += weight * level_weights[level]
                    level += 1
                if level < depth:
                    continue
                sums[key] += weight * level_weights[depth - 1]
                if depth == len(level_weights):
                    continue
                if roots[key] == 0:
                    roots[key] = used
                    used = _add_leaf(nodes, node_weights, used, 0, 0, start + depth, weight)
                else:
                    rest = len(level_weights) - depth
                    used = _insert(
                        nodes, node_weights, used, roots[key], text, start + depth, rest, weight
                    )
        # Each entry of the top table gets the sum over the levels above it as well.
        parents = 0
        for level in range(depth - 1):
            parents += base**level
        for place in range(parents):
            for letter in range(base):
                upper[place * base + letter + 1] += upper[place]
        for key in range(size // base):
            for letter in range(base):
                sums[key * base + letter] += upper[parents + key]
    return used


@jit
def _add_leaf(
    nodes: Indices, weights: Floats, used: int, letter: Any, sibling: Any, rest: Any, weight: float
) -> int:
    nodes[used, _LETTER], nodes[used, _CHILD] = letter, 0
    nodes[used, _SIBLING], nodes[used, _TEXT] = sibling, rest
    weights[used] = weight
    return used + 1


@jit
def _insert(
    nodes: Indices,
    weights: Floats,
    used: int,
    node: Any,
    text: Codes,
    start: int,
    levels: int,
    weight: float,
) -> int:
    """Add the k-mer at ``start`` below ``node``. A leaf in its way moves down one level."""
    for place in range(start, start + levels):
        rest = nodes[node, _TEXT]
        if rest:
            nodes[node, _TEXT] = 0
            if text[rest]:
                nodes[node, _CHILD] = used
                used = _add_leaf(nodes, weights, used, text[rest], 0, rest + 1, weights[node])
        weights[node] += weight
        if not text[place]:
            return used
        child = nodes[node, _CHILD]
        while child and nodes[child, _LETTER] != text[place]:
            child = nodes[child, _SIBLING]
        if not child:
            sibling, nodes[node, _CHILD] = nodes[node, _CHILD], used
            return _add_leaf(nodes, weights, used, text[place], sibling, place + 1, weight)
        node = child
    weights[node] += weight
    return used


@jit
def _score(
    tries: Tries, shape: Shape, text: Codes, first: int, queries: Codes, rows: Indices, sums: Floats
) -> None:
    top_sums, top_nodes, nodes, node_weights = tries
    base, depth, level_weights = shape
    end = len(queries) - 1  # The row of zeros.
    keys = np.zeros(len(rows), np.uint32)
    deeper, below = np.empty(len(rows) + 1, np.uint32), np.empty(len(rows) + 1, np.uint32)
    for level in range(depth - 1):
        entering = queries[min(end, first + level)]
        for r in range(len(rows)):
            keys[r] = keys[r] * base + entering[np.uint64(rows[r])]
    highest = base ** (depth - 1)
    for trie in range(len(top_sums)):
        position, top, roots = first + trie, top_sums[trie], top_nodes[trie]
        entering, leaving = queries[min(end, position + depth - 1)], queries[position]
        found = np.uint64(0)
        for r in range(len(rows)):  # No branch: whether a k-mer goes deeper cannot be foreseen.
            row = np.uint64(rows[r])
            key = np.uint32(keys[r] * base + entering[row])
            keys[r] = key - highest * leaving[row]
            sums[r] += top[key]
            deeper[found], below[found] = r, roots[key]
            found += np.uint64(roots[key] != 0)
        for hit in range(found):
            row, node, total = np.uint64(rows[deeper[hit]]), below[hit], 0.0
            rest = np.uint32(nodes[node, _TEXT])
            for level in range(depth, len(level_weights)):
                letter = queries[np.uint64(position + level), row]
                if rest:
                    if text[rest] != letter or not letter:
                        break
                    rest = np.uint32(rest + 1)
                else:
                    node = np.uint32(nodes[node, _CHILD])
                    while node and nodes[node, _LETTER] != letter:
                        node = np.uint32(nodes[node, _SIBLING])
                    if not node:
                        break
                    rest = np.uint32(nodes[node, _TEXT])
                total += level_weights[np.uint64(level)] * node_weights[node]
            sums[deeper[hit]] += total
