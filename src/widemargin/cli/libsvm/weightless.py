"""Classes that ``-w`` gives no weight. LIBSVM lists them, and lets them lose every pair."""

from dataclasses import replace

import numpy as np

from widemargin.io.foreign.pairwise import INFINITE_RHO, Pairwise
from widemargin.runtime.arrays import Floats


def with_weightless(model: Pairwise, labels: Floats, with_sigmoids: bool) -> Pairwise:
    """The model of all ``labels``, from one whose own are the ascending places of some of them."""
    count = len(labels)
    weighted = np.isin(np.arange(count), model.labels)
    first, second = (weighted[side] for side in np.triu_indices(count, 1))

    def by_pair(values: Floats, others: Floats | float) -> Floats:
        filled = np.full(len(first), others)
        filled[first & second] = values
        return filled

    counts, coef = np.zeros(count, np.int64), np.zeros((count - 1, len(model.index)))
    counts[weighted] = model.counts
    owners = np.repeat(np.arange(count), counts)
    for own in np.unique(owners):
        coef[np.ix_(np.delete(weighted, own), owners == own)] = model.coef[:, owners == own]
    rho = by_pair(model.rho, INFINITE_RHO * (second.astype(np.float64) - first))
    model = replace(model, labels=labels, counts=counts, coef=coef, rho=rho)
    if not with_sigmoids:
        return model
    # LIBSVM's own slope of 0 makes NaN of an infinite rho, and can then elect a weightless class.
    return replace(model, slopes=by_pair(model.slopes, -1.0), shifts=by_pair(model.shifts, 0.0))
