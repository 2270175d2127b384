"""Names for array types, and read-only views."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # float64, unless a docstring says otherwise.
Indices: TypeAlias = NDArray[Any]  # int64.
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # A NumPy array or a SciPy CSR matrix.


def read_only(array: Any) -> Any:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view
