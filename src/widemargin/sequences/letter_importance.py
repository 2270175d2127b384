"""Dividing a sequence's score among its letters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.kernels.base import Kernel, Power, Product, Scaled, Sum
from widemargin.kernels.derived import Exp, Normalized
from widemargin.kernels.gapped import GappedKmer
from widemargin.kernels.strings import StringKernel
from widemargin.runtime.arrays import Floats, Indices, slices
from widemargin.runtime.inputs import Label, SamplesLike
from widemargin.samples.strings import as_strings, spans_of_about
from widemargin.sequences.scorer import Scorer
from widemargin.tables.lenient_kernels import Lenient

_LETTERS_AT_ONCE = 2**21
_PAIRS_AT_ONCE = 2**22


def importance(
    model: BaseEstimator,
    sequences: SamplesLike,
    *,
    label: Label | None = None,
    hypothetical: bool = False,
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
    hypothetical : bool, default=False
        Give each of A, C, G and T the importance that it would have at each position, as
        ``gkmexplain -m 1`` does. It needs the kernel ``GappedKmer``, and leaves out the intercept.

    Returns
    -------
    list of ndarray
        For each sequence, a value for each letter. They sum to its score. If
        ``hypothetical``, a row of four values for each letter.

    Raises
    ------
    TypeError
        The model's input is not one sequence, or its kernel is one of your own.
    """
    scorer, strings = Scorer.of(model, label), as_strings(sequences)
    if hypothetical:
        return list(importance_by_base(scorer, strings))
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


def importance_by_base(
    scorer: Scorer, strings: list[str], every: bool = True, reaches_further: bool = False
) -> Iterator[Floats]:
    """``HammingSpace.by_base`` of each string.

    If it ``reaches_further``, pairs count too that only the change of a base would bring near.
    """
    if not isinstance(kernel := scorer.kernel, GappedKmer):
        raise TypeError(
            f"Hypothetical importance needs the kernel GappedKmer, and this model's is {kernel!r}. "
            "Use plain importance or mutagenesis."
        )
    support, space, samples = scorer.encoded_support, kernel._space, kernel._encode(strings)
    wider = replace(space, similarity=space.similarity + (0.0,) * reaches_further)
    for span in spans_of_about(samples.starts, _LETTERS_AT_ONCE):
        part = samples.take(np.arange(span.start, span.stop))
        pieces = [(part, scorer.weights)]
        for some, weights in (
            pieces if kernel._linear else _radial(kernel, part, support, scorer.weights)
        ):
            shares = wider.by_base(some, support, weights, every)
            yield from (piece[:-1] for piece in np.split(shares, some.starts[1:-1]))


def _radial(
    kernel: GappedKmer, samples: Any, support: Any, weights: Floats
) -> Iterator[tuple[Any, Floats]]:
    """Some samples at a time, and for each the weights of the linear kernel that equal its own."""
    for span in slices(len(samples), 1 + _PAIRS_AT_ONCE // (1 + len(support))):
        some = samples.take(np.arange(len(samples))[span])
        yield some, weights * _slopes(kernel, kernel._space.block(some, support))


def _slopes(kernel: Any, values: Floats) -> Floats:
    """Each support vector's term, less its value with no match, is divided as its inner kernel."""
    rise = kernel._transform(values) - kernel._transform(np.zeros(1))
    return np.divide(rise, values, np.zeros(values.shape), where=values != 0)


def _evenly(total: Any, sizes: Indices) -> Floats:
    return np.repeat(total / np.maximum(1, sizes - 1), sizes)


def _attribute(
    kernel: Kernel, samples: Any, sizes: Indices, support: Any, weights: Floats
) -> Floats:
    """``kernel(samples, support) @ weights`` by letter. Each sample ends in a spare entry."""
    if isinstance(kernel, StringKernel) and kernel._linear:
        return kernel._space.importance(samples, support, weights)
    if isinstance(kernel, GappedKmer):
        parts = _radial(kernel, samples, support, weights)
        shares = np.concatenate([kernel._space.importance(some, support, w) for some, w in parts])
        return shares + _evenly(kernel._transform(np.zeros(1))[0] * weights.sum(), sizes)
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
    if not isinstance(kernel, Exp | Power):
        raise TypeError(
            f"The score of {kernel!r} cannot be divided among letters. Try mutagenesis."
        )
    slopes = _slopes(kernel, kernel.kernel._block(one, support)[0])
    shares = _attribute(kernel.kernel, one, size, support, weights * slopes)
    return shares + _evenly(kernel._transform(np.zeros(1))[0] * weights.sum(), size)


def by_letter(names: list[str], strings: list[str], frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table from each sequence's frame, with a row for each letter. Positions count from 0."""
    lengths = list(map(len, strings))
    letters = {
        "name": np.repeat(np.array(names, dtype=object), lengths),
        "position": np.concatenate(list(map(np.arange, lengths))),
        "letter": list("".join(strings)),
    }
    return pd.concat([pd.DataFrame(letters), pd.concat(frames, ignore_index=True)], axis=1)
