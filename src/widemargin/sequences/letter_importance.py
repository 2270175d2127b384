"""Dividing a sequence's score among its letters."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.kernels.base import Kernel, Power, Product, Scaled, Sum
from widemargin.kernels.derived import Exp, Normalized
from widemargin.kernels.gapped import GappedKmer
from widemargin.kernels.strings import StringKernel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.inputs import Label, SamplesLike
from widemargin.samples.strings import as_strings, spans_of_about
from widemargin.sequences.scorer import Scorer
from widemargin.tables.lenient_kernels import Lenient

_LETTERS_AT_ONCE = 2**21


def importance(
    model: BaseEstimator, sequences: SamplesLike, *, label: Label | None = None
) -> list[Floats]:
    """Divide each sequence's score among its letters.

    What a k-mer adds by matching a k-mer of a support vector is divided equally among the letters
    that match, as in GkmExplain. The intercept is spread evenly over the sequence.

    Parameters
    ----------
    model : estimator
        A fitted model with a string kernel. It may be inside a search or a ``TableModel``.
    sequences : list or Series of str
        The sequences to explain.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.

    Returns
    -------
    list of ndarray
        For each sequence, a value for each letter. They sum to its score.

    Raises
    ------
    TypeError
        The model's input is not one sequence, or its kernel is one of your own.
    """
    scorer, strings = Scorer.of(model, label), as_strings(sequences)
    kernel, samples = scorer.kernel, scorer.kernel._encode(strings)
    lenient = [each for each in scorer.string_kernels if isinstance(each, Lenient)]
    encoded = lenient[0].usable(strings) if lenient else strings
    sizes = np.array([len(string) + 1 for string in encoded], np.int64)
    results = []
    for span in spans_of_about(np.append(0, np.cumsum(sizes)), _LETTERS_AT_ONCE):
        part = samples.take(np.arange(span.start, span.stop))
        shares = _attribute(kernel, part, sizes[span], scorer.encoded_support, scorer.weights)
        shares += _evenly(scorer.intercept, sizes[span])
        results += [piece[:-1] for piece in np.split(shares, np.cumsum(sizes[span])[:-1])]
    return [  # A string that was replaced has no k-mers, so its letters share the score evenly.
        shares if len(shares) == len(string) else np.full(len(string), shares.sum()) / len(string)
        for shares, string in zip(results, strings, strict=True)
    ]


def _evenly(total: Any, sizes: Indices) -> Floats:
    return np.repeat(total / np.maximum(1, sizes - 1), sizes)


def _attribute(
    kernel: Kernel, samples: Any, sizes: Indices, support: Any, weights: Floats
) -> Floats:
    """``kernel(samples, support) @ weights`` by letter. Each sample ends in a spare entry."""
    if isinstance(kernel, StringKernel) and kernel._linear:
        return kernel._space.importance(samples, support, weights)
    if isinstance(kernel, Scaled):
        return _attribute(kernel.kernel, samples, sizes, support, weights * kernel.factor)
    if isinstance(kernel, Normalized):
        weights = weights * support.parts[1].rows
        shares = _attribute(kernel.kernel, samples.parts[0], sizes, support.parts[0], weights)
        return shares * np.repeat(samples.parts[1].rows, sizes)
    if isinstance(kernel, Sum):
        terms = zip((kernel.k1, kernel.k2), samples.parts, support.parts, strict=True)
        return np.add(*(_attribute(term, a, sizes, b, weights) for term, a, b in terms))
    each = [samples.take(np.array([row])) for row in range(len(samples))]
    return np.concatenate(
        [
            _attribute_nonlinear(kernel, one, sizes[[row]], support, weights)
            for row, one in enumerate(each)
        ]
    )


def _attribute_nonlinear(
    kernel: Kernel, one: Any, size: Indices, support: Any, weights: Floats
) -> Floats:
    """For a kernel that is not linear in its parts, and so weights them anew for each sample."""
    if isinstance(kernel, Product):
        first = kernel.k1, one.parts[0], support.parts[0]
        second = kernel.k2, one.parts[1], support.parts[1]
        halves = (
            _attribute(factor, a, size, b, weights * other._block(c, d)[0] / 2)
            for (factor, a, b), (other, c, d) in ((first, second), (second, first))
        )
        return np.add(*halves)
    transform: Callable[[Floats], Floats]
    if isinstance(kernel, GappedKmer):
        values, transform = kernel._space.block(one, support)[0], kernel._transform
    elif isinstance(kernel, Exp | Power):
        values, transform = kernel.kernel._block(one, support)[0], kernel._transform
    else:
        raise TypeError(
            f"The score of {kernel!r} cannot be divided among letters. Try mutagenesis."
        )
    # Each support vector's term, less its value with no match, is divided as its inner kernel is.
    floor = transform(np.zeros(1))[0]
    slopes = np.divide(transform(values) - floor, values, np.zeros(len(values)), where=values != 0)
    if isinstance(kernel, GappedKmer):
        shares = kernel._space.importance(one, support, weights * slopes)
    else:
        shares = _attribute(kernel.kernel, one, size, support, weights * slopes)
    return shares + _evenly(floor * weights.sum(), size)


def by_letter(names: list[str], strings: list[str], frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table from each sequence's frame, with a row for each letter. Positions count from 0."""
    lengths = list(map(len, strings))
    letters = {
        "name": np.repeat(np.array(names, dtype=object), lengths),
        "position": np.concatenate(list(map(np.arange, lengths))),
        "letter": list("".join(strings)),
    }
    return pd.concat([pd.DataFrame(letters), pd.concat(frames, ignore_index=True)], axis=1)
