"""One kernel cache for each set of classes, which every fold and every C reads."""

import threading

import numpy as np

from widemargin.estimators.fitting.training import subset_of
from widemargin.gram.base import SubsetGram
from widemargin.runtime.arrays import Indices
from widemargin.solvers.protocol import Gram


class SharedGram:
    """Keeps one matrix for each set of classes. A problem's rows are a view of it.

    A ``Gram``'s own ``subset`` would start an empty cache. ``labels`` has each row's class, counted
    from 0, and ``used`` the rows that any fold trains on, ascending.
    """

    def __init__(self, whole: Gram, labels: Indices, used: Indices) -> None:
        self._whole, self._labels, self._used = whole, labels, used
        self._counts = np.bincount(labels[used])
        self._members: dict[bytes, Indices] = {}
        self._kept: dict[bytes, Gram] = {}
        self._lock = threading.Lock()

    def members(self, rows: Indices) -> tuple[bytes, Indices]:
        """A key for the classes of ``rows``, and the rows of their matrix."""
        present = np.bincount(self._labels[rows], minlength=len(self._counts)) > 0
        if (key := present.tobytes()) not in self._members:
            self._members[key] = self._used[present[self._labels[self._used]]]
        return key, self._members[key]

    def of(self, rows: Indices) -> Gram:
        """The kernel matrix of ``rows``, which ascend."""
        key, members = self.members(rows)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = subset_of(self._whole, members, self._share(len(members)))
        gram = self._kept[key]
        return gram if len(rows) == len(members) else SubsetGram(gram, members.searchsorted(rows))

    def _share(self, size: int) -> float:
        """Of the memory: this matrix's entries, over those of all pairs of classes."""
        total, squares = len(self._used) ** 2, float(self._counts @ self._counts)
        return size**2 / (total + max(0, len(self._counts) - 2) * squares)
