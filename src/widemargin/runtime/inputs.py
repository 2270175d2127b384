"""Names for the types that public functions take and give."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

FilePath: TypeAlias = str | os.PathLike[str]
Label: TypeAlias = str | int | float | bool | np.generic
SparseMatrix: TypeAlias = Union["sparse.sparray", "sparse.spmatrix"]
# Rows of numbers, or strings for a string kernel.
SamplesLike: TypeAlias = Union[ArrayLike, "pd.DataFrame", SparseMatrix, Sequence[str]]
RandomState: TypeAlias = int | np.random.RandomState | None
