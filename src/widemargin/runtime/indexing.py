"""NumPy's indexing by arrays, as loops: Numba takes seconds to compile its own general forms."""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import Indices, Mask
from widemargin.runtime.jit import jit


@jit
def take(values: Any, index: Indices) -> Any:
    """``values[index]``."""
    taken = np.empty(len(index), values.dtype)
    for k in range(len(index)):
        taken[k] = values[np.uint64(index[k])]
    return taken


@jit
def compress(values: Any, mask: Mask) -> Any:
    """``values[mask]``."""
    kept, count = np.empty(len(values) + 1, values.dtype), 0
    for k in range(len(values)):
        kept[count] = values[k]
        count += mask[k]
    return kept[:count]


@jit
def padded(size: int, multiple: int) -> int:
    return size + -size % multiple
