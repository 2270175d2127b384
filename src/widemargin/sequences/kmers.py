"""The weight that a model gives each k-mer."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.fitted.model import check_count
from widemargin.kernels.base import Scaled
from widemargin.kernels.derived import Normalized
from widemargin.kernels.strings import StringKernel
from widemargin.kmers.bits import reverse_complement
from widemargin.kmers.counts import CountSpace, Pattern, Vocabulary
from widemargin.kmers.hamming import HammingSpace
from widemargin.kmers.positional import PositionalSpace, rows_of
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.inputs import Label
from widemargin.samples.strings import Alphabet, Codes, Strings
from widemargin.sequences.scorer import Scorer

_POSITIONAL_LENGTH = 3


def kmer_weights(
    model: BaseEstimator,
    *,
    k: int | None = None,
    top: int | None = None,
    label: Label | None = None,
) -> pd.DataFrame:
    """List what each k-mer adds to the score each time that it occurs.

    A score is the sum of its sequence's k-mer weights plus the intercept. A normalised kernel first
    divides that sum by the sequence's norm in feature space. A k-mer and its reverse complement
    share a row if the kernel reads both strands.

    K-mers of weight 0 are left out. ``GappedKmer`` and ``Mismatch`` on DNA list all the rest.
    ``Mismatch`` on proteins lists only the k-mers of the support vectors.

    Parameters
    ----------
    model : estimator
        A fitted model with a string kernel. It may be inside a search or a ``TableModel``. The
        kernel may be normalised or scaled.
    k : int, optional
        List only k-mers of this length. By default all lengths, but at most 3 for
        ``WeightedDegree``.
    top : int, optional
        List only this many: those with the largest absolute weights.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.

    Returns
    -------
    DataFrame
        The columns ``kmer`` and ``weight``, and for ``WeightedDegree`` also ``position``, from 0.
        It is sorted by descending weight.

    Raises
    ------
    TypeError
        The score is not a sum over k-mers, as under a product of kernels.
    ValueError
        The kernel has no k-mers of length ``k``.
    """
    check_count("k", k, may_be_none=True)
    check_count("top", top, may_be_none=True)
    kernel, support, weights = _base_kernel(Scorer.of(model, label))
    match space := kernel._space:
        case HammingSpace():
            lengths, listing = [space.length], _all_kmers
        case CountSpace():
            lengths, listing = sorted({pattern.span for pattern in space.patterns}), _support_kmers
        case PositionalSpace() if not len(support):
            return pd.DataFrame({"kmer": pd.Series(dtype=str), "position": 0, "weight": 0.0})
        case PositionalSpace():
            lengths = list(range(1, min(len(space.weights), support.starts[1] - 1) + 1))
            listing = _positional_kmers
        case _:
            raise TypeError(f"{kernel!r} has too many words to list. Use importance.")
    if k is not None and k not in lengths:
        raise ValueError(f"{kernel!r} has no words of {k} letters. Choose k from {lengths}.")
    if k is not None or isinstance(space, PositionalSpace):
        lengths = [k] if k else lengths[:_POSITIONAL_LENGTH]
    frames = []
    for length in lengths:
        words, columns = listing(kernel, support, weights, length)
        kept = _largest(columns["weight"], top)
        columns = {name: values[kept] for name, values in columns.items()}
        frames.append(pd.DataFrame({"kmer": _decoded(words[kept], kernel._alphabet), **columns}))
    frame = pd.concat(frames)
    frame = frame.iloc[_largest(frame["weight"].to_numpy(), top)]
    return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def _base_kernel(scorer: Scorer) -> tuple[StringKernel, Any, Floats]:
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


def _decoded(words: Codes, alphabet: Alphabet) -> Any:
    points = np.array([ord(alphabet.letter(c)) for c in range(1, int(words.max(initial=0)) + 1)])
    text = points.astype("<u4")[words - 1].tobytes().decode("utf-32-le", "surrogatepass")
    return [text[start : start + words.shape[1]] for start in range(0, len(text), words.shape[1])]


def _kmer_ids(strings: Strings, k: int, both_strands: bool = False) -> Indices:
    """For each code, a number for the k-mer that starts there, or -1."""
    return Vocabulary(CountSpace((Pattern(k, range(k), 1.0),), both_strands), strings).ids[0]


def _all_kmers(kernel: Any, support: Any, weights: Floats, k: int) -> tuple[Codes, dict[str, Any]]:
    table = kernel._space.smoothed(support, np.arange(len(support)), weights)
    numbers = np.arange(len(table))
    if kernel.both_strands:
        numbers = numbers[numbers <= reverse_complement(numbers, k)]
    digits = [(numbers >> 2 * place & 3).astype(np.uint8) + 1 for place in reversed(range(k))]
    return np.column_stack(digits), {"weight": table[numbers]}


def _support_kmers(
    kernel: Any, support: Any, weights: Floats, k: int
) -> tuple[Codes, dict[str, Any]]:
    patterns = tuple(pattern for pattern in kernel._space.patterns if pattern.span == k)
    space = CountSpace(patterns, kernel.both_strands)
    seen, places = np.unique(_kmer_ids(support, k, kernel.both_strands), return_index=True)
    places = places[seen >= 0]
    words = sliding_window_view(np.pad(support.codes, (0, k)), k)[places]
    if kernel.both_strands:
        complements = 5 - words[:, ::-1]
        first = np.arange(len(words)), np.argmax(words != complements, axis=1)
        words = np.where((words[first] <= complements[first])[:, None], words, complements)
    return words, {"weight": space.kmer_values(support, weights)(support).sum(axis=0)[places]}


def _positional_kmers(
    kernel: Any, support: Strings, weights: Floats, k: int
) -> tuple[Codes, dict[str, Any]]:
    space, letters = kernel._space, rows_of(support, support.codes)
    numbers = _kmer_ids(support, k)
    seen, firsts, ids = np.unique(numbers, return_index=True, return_inverse=True)
    places, known = letters.shape[1], np.flatnonzero(numbers >= 0)
    rows, positions = np.divmod(known, places)
    parts = weights[rows] * space.weights[k - 1], (ids[known], positions)
    table = sparse.csr_array(parts, shape=(len(seen), places))[:, : places - k]
    shifts, factors = space.shifts(places - k)
    table = (table @ sparse.diags_array(factors, offsets=shifts, shape=(places - k,) * 2)).tocoo()
    words = sliding_window_view(np.pad(support.codes, (0, k)), k)[firsts[table.row]]
    return words, {"position": table.col, "weight": table.data}
