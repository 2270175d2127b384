"""One class's score, as a mixture of a fitted classifier's binary problems."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin.estimators.linear.base import BaseLinearSVM
from widemargin.estimators.multiclass.strategies import as_matrix, one_against_rest
from widemargin.runtime.arrays import Floats


def code_of(classifier: Any) -> sparse.csr_array:
    """Each class's side, -1, 0 or 1, in each binary problem."""
    count = len(classifier.classes_)
    if isinstance(classifier, BaseLinearSVM):
        return sparse.csr_array(as_matrix(one_against_rest(count) if count > 2 else None, count))
    return sparse.csr_array(as_matrix(classifier._code, count))


def class_mixture(code: sparse.csr_array, place: int) -> Floats:
    """How much of each problem goes into the score of the class at ``place``."""
    signs = code[[place]].toarray()[0]
    has_one_each = ((code > 0).sum(axis=0) == 1).all() and (signs > 0).sum() == 1
    if len(signs) > 1 and has_one_each and signs.all():  # Each class is against the rest.
        return (signs > 0).astype(np.float64)
    return signs / np.abs(signs).sum()
