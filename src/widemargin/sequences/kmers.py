"""The weight that a model gives each word."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from widemargin.kernels.base import Scaled
from widemargin.kernels.derived import Normalized
from widemargin.kernels.strings import StringKernel
from widemargin.kmers.bits import reverse_complement
from widemargin.kmers.counts import CountSpace, Pattern, Vocabulary
from widemargin.kmers.hamming import HammingSpace
from widemargin.kmers.positional import PositionalSpace, rows_of
from widemargin.runtime.arrays import Floats, Indices
from widemargin.samples.strings import Alphabet, Codes, Strings
from widemargin.sequences.scorer import Scorer

_POSITIONAL_LENGTH = 3


def kmer_weights(
    model: Any, *, k: int | None = None, top: int | None = None, label: Any = None
) -> pd.DataFrame:
    """What each word adds to the score each time that it occurs, from the greatest down.

    A score is the sum of its sequence's word weights plus the intercept. A normalised kernel
    first divides that sum by the sequence's length in feature space. A word and its reverse
    complement share a row if the kernel reads both strands.

    Words of weight 0 are left out. ``GappedKmer`` and ``Mismatch`` on DNA list every other word.
    For ``Mismatch`` on proteins, only the words of the support vectors are listed.

    Args:
        model: Its kernel must be one string kernel, which may be normalised or scaled.
        k: Only words of this length. By default all, but at most 3 for ``WeightedDegree``.
        top: Only this many words: those whose weights are largest in size.
        label: Whose score is meant, if there are more than two classes.

    Returns:
        The columns ``kmer`` and ``weight``, and for ``WeightedDegree`` also ``position``, from 0.
    """
    for name, value in (("k", k), ("top", top)):
        if value is not None and not (isinstance(value, Integral) and value > 0):
            raise ValueError(f"{name} must be a positive integer or None, not {value!r}.")
    kernel, support, weights = _plain_kernel(Scorer.of(model, label))
    match space := kernel._space:
        case HammingSpace():
            lengths, listing = [space.length], _every_word
        case CountSpace():
            lengths, listing = sorted({pattern.span for pattern in space.patterns}), _words_seen
        case PositionalSpace() if not len(support):
            return pd.DataFrame({"kmer": pd.Series(dtype=str), "position": 0, "weight": 0.0})
        case PositionalSpace():
            lengths = list(range(1, min(len(space.weights), support.starts[1] - 1) + 1))
            listing = _placed_words
    if k is not None and k not in lengths:
        raise ValueError(f"{kernel!r} has no words of {k} letters. Choose k from {lengths}.")
    if k is not None or isinstance(space, PositionalSpace):
        lengths = [k] if k else lengths[:_POSITIONAL_LENGTH]
    frames = []
    for length in lengths:
        words, columns = listing(kernel, support, weights, length)
        kept = _largest(columns["weight"], top)
        columns = {name: values[kept] for name, values in columns.items()}
        frames.append(pd.DataFrame({"kmer": _spelled(words[kept], kernel._alphabet), **columns}))
    frame = pd.concat(frames)
    frame = frame.iloc[_largest(frame["weight"].to_numpy(), top)]
    return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def _plain_kernel(scorer: Scorer) -> tuple[StringKernel, Any, Floats]:
    kernel, support, weights = scorer.kernel, scorer.encoded_support, scorer.weights
    while isinstance(kernel, Normalized | Scaled):
        if isinstance(kernel, Normalized):
            support, weights = support.parts[0], weights * support.parts[1].rows
        else:
            weights = weights * kernel.factor
        kernel = kernel.kernel
    if not (isinstance(kernel, StringKernel) and kernel._linear):
        raise TypeError(
            f"Under {scorer.kernel!r} a word has no weight of its own: what it adds depends on the "
            "rest of the sequence. Use importance or mutagenesis."
        )
    return kernel, support, weights


def _largest(weights: Floats, top: int | None) -> Indices:
    sizes = np.abs(weights)
    kept = np.flatnonzero(sizes > 1e-12 * sizes.max(initial=0))
    if top is None or top >= len(kept):
        return kept
    return np.sort(kept[np.argpartition(-sizes[kept], top)[:top]])


def _spelled(words: Codes, alphabet: Alphabet) -> Any:
    points = np.array([ord(alphabet.letter(c)) for c in range(1, int(words.max(initial=0)) + 1)])
    text = points.astype("<u4")[words - 1].tobytes().decode("utf-32-le", "surrogatepass")
    return [text[start : start + words.shape[1]] for start in range(0, len(text), words.shape[1])]


def _numbers(strings: Strings, k: int, both_strands: bool = False) -> Indices:
    """For each code, a number for the word that starts there, or -1."""
    return Vocabulary(CountSpace((Pattern(k, range(k), 1.0),), both_strands), strings).ids[0]


def _every_word(kernel: Any, support: Any, weights: Floats, k: int) -> tuple[Codes, dict[str, Any]]:
    table = kernel._space.smoothed(support, np.arange(len(support)), weights)
    numbers = np.arange(len(table))
    if kernel.both_strands:
        numbers = numbers[numbers <= reverse_complement(numbers, k)]
    digits = [(numbers >> 2 * place & 3).astype(np.uint8) + 1 for place in reversed(range(k))]
    return np.column_stack(digits), {"weight": table[numbers]}


def _words_seen(kernel: Any, support: Any, weights: Floats, k: int) -> tuple[Codes, dict[str, Any]]:
    patterns = tuple(pattern for pattern in kernel._space.patterns if pattern.span == k)
    space = CountSpace(patterns, kernel.both_strands)
    seen, places = np.unique(_numbers(support, k, kernel.both_strands), return_index=True)
    places = places[seen >= 0]
    words = sliding_window_view(np.pad(support.codes, (0, k)), k)[places]
    if kernel.both_strands:
        opposites = 5 - words[:, ::-1]
        first = np.arange(len(words)), np.argmax(words != opposites, axis=1)
        words = np.where((words[first] <= opposites[first])[:, None], words, opposites)
    return words, {"weight": space.word_values(support, weights)(support).sum(axis=0)[places]}


def _placed_words(
    kernel: Any, support: Strings, weights: Floats, k: int
) -> tuple[Codes, dict[str, Any]]:
    space, letters = kernel._space, rows_of(support, support.codes)
    numbers = _numbers(support, k)
    seen, firsts, ids = np.unique(numbers, return_index=True, return_inverse=True)
    places, known = letters.shape[1], np.flatnonzero(numbers >= 0)
    rows, positions = np.divmod(known, places)
    parts = weights[rows] * space.weights[k - 1], (ids[known], positions)
    table = sparse.csr_array(parts, shape=(len(seen), places))[:, : places - k]
    shifts, factors = space.shifts(places - k)
    table = (table @ sparse.diags_array(factors, offsets=shifts, shape=(places - k,) * 2)).tocoo()
    words = sliding_window_view(np.pad(support.codes, (0, k)), k)[firsts[table.row]]
    return words, {"position": table.col, "weight": table.data}
