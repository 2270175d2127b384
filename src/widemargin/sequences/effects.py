"""What changing a sequence does to its score."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.runtime.inputs import Label, SamplesLike
from widemargin.samples.strings import as_strings
from widemargin.sequences.scorer import Scorer

_LETTERS_AT_ONCE = 2**21


def mutagenesis(model: BaseEstimator, sequence: str, *, label: Label | None = None) -> pd.DataFrame:
    """Compute the change in score for every substitution of one letter.

    Each mutant is scored in full (in silico mutagenesis).

    Parameters
    ----------
    model : estimator
        A fitted model with a string kernel. It may be inside a search or a ``TableModel``.
    sequence : str
        The reference sequence.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.

    Returns
    -------
    DataFrame
        A row for each position, from 0, and a column for each letter of the alphabet.

    Raises
    ------
    TypeError
        The model's input is not one sequence, or ``sequence`` is not a string.
    """
    return substitution_effects(Scorer.of(model, label), sequence)


def substitution_effects(scorer: Scorer, sequence: str) -> pd.DataFrame:
    if not isinstance(sequence, str):
        raise TypeError(
            f"mutagenesis takes one sequence, as a str, not a {type(sequence).__name__}."
        )
    reference, letters = scorer([sequence])[0], scorer.alphabet.letters or ""
    codes = scorer.alphabet.encode([sequence]).codes[:-1]
    changes = np.argwhere(codes[:, None] != 1 + np.arange(len(letters)))
    effects = np.zeros((len(sequence), len(letters)))
    size = 1 + _LETTERS_AT_ONCE // (1 + len(sequence))
    for start in range(0, len(changes), size):
        batch = changes[start : start + size]
        mutants = [sequence[:at] + letters[new] + sequence[at + 1 :] for at, new in batch.tolist()]
        effects[tuple(batch.T)] = scorer(mutants) - reference
    return pd.DataFrame(effects, pd.RangeIndex(len(sequence), name="position"), list(letters))


def allele_scores(
    model: BaseEstimator,
    reference: SamplesLike,
    alternative: SamplesLike,
    *,
    label: Label | None = None,
) -> pd.DataFrame:
    """Score the two alleles of each variant.

    Parameters
    ----------
    model : estimator
        A fitted model with a string kernel. It may be inside a search or a ``TableModel``.
    reference, alternative : list or Series of str
        For each variant, a sequence that holds the allele and its flanks.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.

    Returns
    -------
    DataFrame
        A row for each variant, with the scores ``reference`` and ``alternative``, and ``delta``,
        which is the second minus the first.

    Raises
    ------
    TypeError
        The model's input is not one sequence.
    ValueError
        The two lists differ in length.
    """
    references, alternatives = as_strings(reference), as_strings(alternative)
    if len(references) != len(alternatives):
        raise ValueError(
            f"There are {len(references)} reference sequences and {len(alternatives)} alternative "
            "ones. Give one of each for every variant."
        )
    scorer = Scorer.of(model, label)
    before, after = scorer(references), scorer(alternatives)
    index = reference.index if isinstance(reference, pd.Series) else None
    return pd.DataFrame({"reference": before, "alternative": after, "delta": after - before}, index)
