"""Rows that remember the data frame that they came from, for kernels that read its columns."""

from typing import Any

import numpy as np

from widemargin.runtime.compat import safe_indexing


class FrameRows(np.ndarray):
    """A frame's cells as an array. A selection of its rows keeps those rows of ``frame``.

    Any other array that is made from it, and one that is written to, has no ``frame``.
    """

    frame: Any = None

    @classmethod
    def of(cls, frame: Any) -> "FrameRows":
        rows = np.asarray(frame).view(cls)
        rows.frame = frame
        return rows

    def __getitem__(self, index: Any) -> Any:
        cells = super().__getitem__(index)
        if self.frame is not None and isinstance(index, slice | np.ndarray) and cells.ndim == 2:
            places = index if isinstance(index, np.ndarray) else np.arange(len(self))[index]
            cells.frame = safe_indexing(self.frame, places)
        return cells

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self.frame = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.frame is None:
            return np.asarray(self).__reduce_ex__(protocol)
        return self.of, (self.frame,)

    def __deepcopy__(self, memo: Any) -> Any:
        return self[np.arange(len(self))]
