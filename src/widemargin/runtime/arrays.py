"""Names for array types, and a few small helpers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # float64, unless a docstring says otherwise.
Indices: TypeAlias = NDArray[Any]  # int64.
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # A NumPy array or a SciPy CSR matrix.

CACHE_LINE = 64  # Bytes.


def serial_dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("i,i", a, b))  # Not BLAS, whose threads would spin beside ours.


def slices(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most ``size`` that cover ``range(total)``."""
    return [slice(start, start + size) for start in range(0, total, size)]


def read_only(array: Any) -> Any:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def spread_over(n: int, most: int) -> Indices:
    """At most ``most`` of ``range(n)``, evenly spaced from 0."""
    return np.arange(0, n, -(-n // most))
