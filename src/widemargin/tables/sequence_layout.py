"""Whether sequences of one length are aligned on a site, or only share adapters."""

from collections import Counter
from enum import Enum, auto

import numpy as np

from widemargin.runtime.arrays import Floats, Mask
from widemargin.samples.strings import Alphabet, Codes, Ranks

# How far a position's letters must be from the usual mix, in total variation. A base that is fixed
# in a fifth of the sequences, such as those of one class, is this far.
_CONSERVED = 0.15
_ENOUGH_RECORDS = 2000  # More would not narrow the margin for chance.
_CONSTANT = 0.9  # The share of one letter. Adapters have sequencing errors.
_LONGEST_SITE = 3  # Constant letters at one end that are a site, such as a PAM, and no flank.
_LONGEST_GUIDE = 32  # In a longer sequence they are a flank too, such as a start codon.
_SHORTEST_INSERT = 16  # With fewer letters that vary, a motif has no room to move.
_RARE = 0.001  # A letter with a smaller share is a stray one.
_WORD = 8
_SAMPLE = 500


class SequenceLayout(Enum):
    ALIGNED = auto()
    FLANKED = auto()  # Constant flanks, with no conserved position between them.
    FREE = auto()


def layout_of(strings: list[str], alphabet: str | None) -> SequenceLayout:
    """Of strings of one length. Letters outside the alphabet, such as padding, are no evidence."""
    letters = Alphabet.named(alphabet).encode(strings).codes.reshape(len(strings), -1)[:, :-1]
    seen = Ranks(letters.ravel()).codes
    counts = np.array([(letters == letter).sum(axis=0) for letter in seen], float)
    if not (len(counts) and _has_conserved_position(counts)):
        return SequenceLayout.FREE
    varies = ~(_in_constant_ends(counts) | _in_common_words(letters))
    edges = np.flatnonzero(np.diff(varies, prepend=False, append=False)).reshape(-1, 2)
    start, stop = max(edges.tolist(), key=lambda edge: edge[1] - edge[0], default=(0, 0))
    # Beside an insert only barcodes vary, and they can be longer outside a pair of adapters. A
    # constant core with two arms is a site.
    share = (stop - start) / max(1, varies.sum())
    is_enclosed = start > 0 and stop < len(varies)
    is_insert = stop - start >= _SHORTEST_INSERT and (
        share > 0.55 if is_enclosed else share >= 2 / 3
    )
    if is_insert and not _has_conserved_position(counts[:, start:stop]):
        return SequenceLayout.FLANKED
    return SequenceLayout.ALIGNED


def _has_conserved_position(counts: Floats) -> bool:
    """``counts`` has a row for each letter and a column for each position."""
    totals = np.maximum(1, counts.sum(axis=0))
    usual = counts.sum(axis=1, keepdims=True) / totals.sum()
    distances = np.abs(counts / totals - usual).sum(axis=0) / 2
    chance = np.sqrt(np.count_nonzero(usual > _RARE) / np.minimum(totals, _ENOUGH_RECORDS))
    return bool((distances > _CONSERVED + chance).any())


def _in_constant_ends(counts: Floats) -> Mask:
    is_constant = counts.max(axis=0) >= _CONSTANT * counts.sum(axis=0)
    head = np.logical_and.accumulate(is_constant)
    tail = np.logical_and.accumulate(is_constant[::-1])[::-1]
    is_site = (head | tail).sum() <= _LONGEST_SITE and len(head) <= _LONGEST_GUIDE
    return (head | tail) & ((head[0] and tail[-1]) or not is_site)


def _in_common_words(letters: Codes) -> Mask:
    """Where most records have one of a few words: an adapter, or those of several libraries."""
    sample = letters[np.random.default_rng(0).permutation(len(letters))[:_SAMPLE]]
    inside = np.zeros(letters.shape[1], bool)
    for start in range(letters.shape[1] - _WORD + 1):
        counts = Counter(map(bytes, sample[:, start : start + _WORD])).values()
        if sum(n for n in counts if n >= max(3, 0.1 * len(sample))) >= 0.7 * len(sample):
            inside[start : start + _WORD] = True
    return inside
