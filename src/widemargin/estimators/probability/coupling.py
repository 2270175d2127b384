"""Classes' probabilities from those of their pairs, after Wu, Lin and Weng (JMLR 5, 2004)."""

import numpy as np

from widemargin.runtime.arrays import Floats, slices

MIN_PROB = 1e-7  # LIBSVM's. Coupling needs each pair's to be strictly between 0 and 1.

_ROUGHNESS = 0.005  # LIBSVM stops at a violation of this, over the number of classes.
_ENTRIES_AT_ONCE = 2**20


def couple(wins: Floats, count: int, as_libsvm: bool = False) -> Floats:
    """(rows, classes) by their second method: exactly, or with LIBSVM's error of about 0.005."""
    minimise = _iterate if as_libsvm else _solve
    parts = slices(len(wins), max(1, _ENTRIES_AT_ONCE // count**2))
    return np.concatenate([minimise(_quadratic_form(wins[part], count)) for part in parts])


def _quadratic_form(wins: Floats, count: int) -> Floats:
    """For each row, the ``Q`` whose ``p @ Q @ p`` is least on the simplex at the answer."""
    first, second = np.triu_indices(count, 1)
    beats = np.zeros((len(wins), count, count))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    form = -beats * beats.transpose(0, 2, 1)
    form[:, range(count), range(count)] = np.square(beats).sum(axis=1)
    return form


def _solve(form: Floats) -> Floats:
    form += 1  # This changes nothing on the simplex, and makes the matrix non-singular.
    shares = np.maximum(np.linalg.solve(form, np.ones((*form.shape[:2], 1)))[..., 0], 1e-300)
    return shares / shares.sum(axis=1, keepdims=True)


def _iterate(form: Floats) -> Floats:
    """Their Algorithm 2, stopped where LIBSVM stops it."""
    count = form.shape[1]
    shares = np.full(form.shape[:2], 1 / count)
    for _ in range(max(100, count)):
        slopes = np.einsum("rij,rj->ri", form, shares)
        violations = np.abs(slopes - (shares * slopes).sum(axis=1, keepdims=True)).max(axis=1)
        if not (unsettled := violations >= _ROUGHNESS / count).any():
            break
        for own in range(count):
            level = (shares * slopes).sum(axis=1)
            step = unsettled * (level - slopes[:, own]) / form[:, own, own]
            shares[:, own] += step
            slopes += step[:, None] * form[:, own]
            shares /= 1 + step[:, None]
            slopes /= 1 + step[:, None]
    return shares
