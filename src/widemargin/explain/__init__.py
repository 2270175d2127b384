"""Why a model gave a row its score, what it relies on, and which labels look wrong.

Each function takes a fitted machine: alone, in a ``TableModel``, in a search, or as the last step
of a pipeline. A *score* is the model's ``decision_function``, or its prediction if it is a
regression. With more than two classes it is one class's: that class against the rest, or, for a
model of pairs of classes, the mean of its margins over the others. If ``train`` was given a
``positive`` class, the score is that class's.
"""

from widemargin.explain.label_issues import margins, mislabeled
from widemargin.explain.overall import importance, top_words
from widemargin.explain.rows import Explanation, predictions

__all__ = ["Explanation", "importance", "margins", "mislabeled", "predictions", "top_words"]
