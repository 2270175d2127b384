"""Working with models of DNA and proteins: what they learned, and where it applies.

Each function takes a fitted model with a string kernel, alone, in a search or in a ``TableModel``.
A *score* is the model's ``decision_function``, or its prediction if it is a regression. With more
than two classes, ``label`` says whose score is meant: that class against the rest, or, for a model
of pairs of classes, the mean of its margins over the others. If ``train`` was given a ``positive``
class, the score is that class's.
"""

from widemargin.sequences.effects import allele_scores, mutagenesis
from widemargin.sequences.kmers import kmer_weights
from widemargin.sequences.letter_importance import importance
from widemargin.sequences.residues import ResidueLabeler
from widemargin.sequences.scanning import scan
from widemargin.sequences.variants import score_variants

__all__ = [
    "ResidueLabeler",
    "allele_scores",
    "importance",
    "kmer_weights",
    "mutagenesis",
    "scan",
    "score_variants",
]
