"""The folds that LIBSVM draws on Linux, so that a cross-validation gives the same figure."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from widemargin.runtime.arrays import Indices


def _rand(seed: int) -> Iterator[int]:
    """glibc's ``rand()``: a lagged Fibonacci generator, started by a Lehmer one."""
    start = [(seed or 1) * 16807**power % (2**31 - 1) for power in range(31)]
    recent = deque(start + start[:3], maxlen=31)
    warming = 310
    while True:
        recent.append((recent[0] + recent[-3]) % 2**32)
        if (warming := warming - 1) < 0:
            yield recent[-1] >> 1


def fold_numbers(groups: Indices, count: int, seed: int = 1) -> Indices:
    """Each row's fold. Each group, such as a class, is shuffled and cut into ``count`` parts."""
    if count >= len(groups):
        return np.arange(len(groups))
    folds, random = np.empty(len(groups), np.int64), _rand(seed)
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(groups == group).tolist()
        for place in range(len(rows)):
            other = place + next(random) % (len(rows) - place)
            rows[place], rows[other] = rows[other], rows[place]
        folds[rows] = np.repeat(
            np.arange(count), np.diff(np.arange(count + 1) * len(rows) // count)
        )
    return folds
