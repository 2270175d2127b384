"""A check of optimality that shares no code with the solver.

It reads a model's public attributes, and recomputes every gradient in float64 with scikit-learn's
kernel functions.
"""

from itertools import combinations

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_kernels

_ENTRIES_A_CHUNK = 2**24


def violation(model, X, y):
    """LIBSVM's maximal violating pair, in the worst problem. ``gamma`` must be a number."""
    X, coef = X.astype(np.float64, copy=False), model.dual_coef_
    coef = coef.toarray() if sparse.issparse(coef) else coef
    if hasattr(model, "classes_"):
        return _of_classifier(model, X, np.searchsorted(model.classes_, y), coef)
    beta = np.zeros(X.shape[0])
    beta[model.support_] = coef[0]
    product = _products(model, X, coef.T)[:, 0]
    if type(model).__name__ == "OneClassSVM":
        return _of_group(product, beta, 0, 1, model.nu * len(beta))
    sides = np.repeat([1, -1], len(beta))
    gradient = np.tile(product - y, 2) + sides * model.epsilon
    beta = np.concatenate([np.maximum(beta, 0), np.minimum(beta, 0)])
    return _of_group(gradient, beta, *_box(sides, model.C))


def _of_classifier(model, X, labels, coef):
    pairs = list(combinations(range(len(model.classes_)), 2))
    coef = -coef if len(pairs) == 1 else coef  # Now a pair's first class is always positive.
    owners = labels[model.support_]
    members = [np.flatnonzero(labels == label) for label in range(len(model.classes_))]

    def weights(first, second):
        return coef[second - 1] * (owners == first) + coef[first] * (owners == second)

    products = {}
    for label, rows in enumerate(members):
        own = [pair for pair in pairs if label in pair]
        sums = _products(model, X[rows], np.column_stack([weights(*pair) for pair in own]))
        products.update({(pair, label): sums[:, k] for k, pair in enumerate(own)})

    worst = 0.0
    for pair in pairs:
        beta = np.zeros(len(labels))
        beta[model.support_] = weights(*pair)
        beta = np.concatenate([beta[members[label]] for label in pair])
        signs = np.repeat([1, -1], [len(members[label]) for label in pair])
        gradient = np.concatenate([products[pair, label] for label in pair]) - signs
        if type(model).__name__ == "NuSVC":  # Each class has its own sum. C is the scale of both.
            C = np.abs(beta).sum() / (model.nu * len(beta))
            for side in (signs > 0, signs < 0):
                total = signs[side][0] * np.abs(beta).sum() / 2
                box = _box(signs[side], C)
                worst = max(worst, _of_group(gradient[side], beta[side], *box, total))
        else:
            worst = max(worst, _of_group(gradient, beta, *_box(signs, model.C)))
    return worst


def _box(signs, C):
    return np.minimum(signs * C, 0), np.maximum(signs * C, 0)


def _of_group(gradient, beta, lower, upper, total=0.0):
    rounding = 1e-11 * np.max(np.subtract(upper, lower))
    inside = (beta >= lower - rounding).all() and (beta <= upper + rounding).all()
    if not inside or abs(beta.sum() - total) > rounding * len(beta):
        return np.inf
    falling = gradient[beta > lower + rounding].max(initial=-np.inf)
    return max(0.0, falling - gradient[beta < upper - rounding].min(initial=np.inf))


def _products(model, X, weights):
    used = np.flatnonzero(weights.any(axis=1))
    support, weights = model.support_vectors_[used], weights[used]
    shape = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    step = max(1, _ENTRIES_A_CHUNK // len(used))
    chunks = (X[start : start + step] for start in range(0, X.shape[0], step))
    blocks = (
        pairwise_kernels(A, support, model.kernel, filter_params=True, **shape) for A in chunks
    )
    return np.concatenate([block @ weights for block in blocks])
