"""Splitting many classes into binary problems, and joining their decisions again."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.memory import require_memory
from widemargin.runtime.threads import serial_blas

MOST_PAIRED_CLASSES = 1000

_CANDIDATE_CODES = 200


def choose_code(multi_class: Any, n_classes: int, n_rows: int, make_rng: Any) -> Indices | None:
    """Classes by problems, of -1, 0 and 1. None for one against one, or for just two classes."""
    if not isinstance(multi_class, str):
        return _checked_code(multi_class, n_classes)
    if multi_class == "ovo" and n_classes > MOST_PAIRED_CLASSES:
        raise ValueError(
            f"{n_classes:,} classes make {math.comb(n_classes, 2):,} problems one against one, and "
            f"the limit is {MOST_PAIRED_CLASSES:,} classes. Use multi_class='ecoc', which needs "
            f"{_code_length(n_classes)}, or SVR if the target is a quantity."
        )
    if multi_class == "ovo" or n_classes == 2:
        return None
    if multi_class == "ecoc":
        return _generated_code(n_classes, make_rng())
    remedy = f"Use multi_class='ecoc', which needs {_code_length(n_classes)} problems."
    require_memory(100 * n_classes * n_rows, f"{n_classes:,} problems on {n_rows:,} rows", remedy)
    return one_against_rest(n_classes)


def one_against_rest(n_classes: int) -> Indices:
    return 2 * np.eye(n_classes, dtype=np.int8) - 1


def _code_length(n_classes: int) -> int:
    """Allwein, Schapire and Singer's length for dense random codes."""
    return min(math.ceil(10 * math.log2(n_classes)), 2 ** min(n_classes - 1, 30) - 1)


def _generated_code(n_classes: int, rng: Any) -> Indices:
    length = _code_length(n_classes)
    if length == 2 ** (n_classes - 1) - 1:  # Every way to split the classes.
        bits = np.arange(1, length + 1) >> np.arange(n_classes)[:, None] & 1
        return (2 * bits - 1).astype(np.int8)

    def draw() -> Indices:
        columns: dict[bytes, Any] = {}
        while len(columns) < length:
            drawn = (2 * rng.randint(0, 2, (length - len(columns), n_classes)) - 1).astype(np.int8)
            drawn = drawn[np.ptp(drawn, axis=1) > 0]
            keys = map(np.ndarray.tobytes, drawn * drawn[:, :1])  # A mirror image is a repeat.
            columns.update(zip(keys, drawn, strict=True))
        return np.array(list(columns.values())).T.copy()

    def closeness(code: Indices) -> tuple[float, int]:
        rows = code[:2000].astype(np.float32)
        agreement = rows @ rows.T
        np.fill_diagonal(agreement, -np.inf)
        return agreement.max(), int((agreement == agreement.max()).sum())

    tries = max(1, min(_CANDIDATE_CODES, 2**22 // n_classes**2))
    with serial_blas:
        return min((draw() for _ in range(tries)), key=closeness)


def _checked_code(given: Any, n_classes: int) -> Indices:
    code = np.asarray(given)
    if code.ndim != 2 or len(code) != n_classes or not np.isin(code, (-1, 0, 1)).all():
        raise ValueError(
            f"A code for multi_class needs a row for each of the {n_classes} classes, holding "
            f"only -1, 0 and 1. This one has shape {code.shape}."
        )
    code = code.astype(np.int8)
    if len(one_sided := np.flatnonzero((code.max(axis=0) < 1) | (code.min(axis=0) > -1))):
        raise ValueError(f"Column {one_sided[0]} of the code needs both a -1 and a 1.")
    if len(np.unique(code, axis=0)) < n_classes:
        raise ValueError("Two classes have the same row in the code, so nothing tells them apart.")
    return code


@lru_cache(8)
def pairs(n_classes: int) -> tuple[Indices, Indices]:
    """Each pair's positive and negative class. With two classes the second is the positive one."""
    first, second = np.triu_indices(n_classes, 1)
    return (second, first) if n_classes == 2 else (first, second)


def as_matrix(code: Indices | None, n_classes: int) -> sparse.csc_array:
    """Each class's side, -1, 0 or 1, in each problem, under one against one too."""
    if code is None:
        classes = np.column_stack(pairs(n_classes)).ravel()
        signs, starts = np.tile([1.0, -1.0], len(classes) // 2), np.arange(0, len(classes) + 1, 2)
    else:
        counts, entries = np.count_nonzero(code, axis=0), np.flatnonzero(flat := code.T.ravel())
        classes, signs = entries % n_classes, flat[entries].astype(np.float64)
        starts = np.append(0, np.cumsum(counts))
    return sparse.csc_array((signs, classes, starts), shape=(n_classes, len(starts) - 1))


def side_totals(matrix: sparse.csc_array, totals: Floats) -> Floats:
    """(problems, 2): the classes' ``totals``, summed over the positive and the negative side."""
    values, starts = totals[matrix.indices], matrix.indptr[:-1]
    sides = (matrix.data > 0, matrix.data < 0)
    return np.column_stack([np.add.reduceat(values * side, starts) for side in sides])


def members(
    code: Indices | None, n_classes: int, labels: Indices, number: int
) -> tuple[Indices, Mask]:
    """The places among ``labels`` of one problem's rows, and which of those are positive."""
    if code is None:
        positive, negative = (side[number] for side in pairs(n_classes))
        places = np.flatnonzero((labels == positive) | (labels == negative))
        return places, labels[places] == positive
    signs = code[:, number]
    places = np.flatnonzero(signs[labels])
    return places, signs[labels[places]] > 0


def tally(classes: Indices, n_classes: int, values: Floats | None = None) -> Floats:
    """For each row, how often each class is named, or the sum of the ``values`` in its columns."""
    n = len(classes if values is None else values)
    places = (classes + n_classes * np.arange(n)[:, None]).ravel()
    sums = np.bincount(places, None if values is None else values.ravel(), n * n_classes)
    return sums.reshape(-1, n_classes)


def votes(values: Floats, n_classes: int) -> Indices:
    """How many of its pairs each class wins."""
    return tally(np.where(values > 0, *pairs(n_classes)), n_classes)


def vote_scores(values: Floats, n_classes: int) -> Floats:
    """Votes, plus less than a third of one for the summed decision values: it only breaks ties."""
    positive, negative = pairs(n_classes)
    total = tally(positive, n_classes, values) - tally(negative, n_classes, values)
    return votes(values, n_classes) + total / (3 * (np.abs(total) + 1))


def code_scores(values: Floats, code: Indices) -> Floats:
    """Loss-based decoding: minus the mean hinge loss that each class's code word would have.

    One against the rest has that order in its decision values themselves.
    """
    if code.shape[0] == code.shape[1] and np.array_equal(code, one_against_rest(len(code))):
        return values
    losses = np.maximum(0, 1 - values) @ (code > 0).T + np.maximum(0, 1 + values) @ (code < 0).T
    return -(losses + np.count_nonzero(code == 0, axis=1)) / code.shape[1]
