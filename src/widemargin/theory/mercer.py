"""Mercer's conditions on a sample: symmetry, and no negative eigenvalue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from widemargin.gram.base import require_finite
from widemargin.kernels.base import BuiltIn, Kernel
from widemargin.kernels.frames import as_kernel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.inputs import SamplesLike
from widemargin.samples.base import as_rows
from widemargin.samples.frames import FrameRows

_MOST_ROWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class MercerCheck:
    """The result of ``check_mercer``. It is true unless ``refuted``.

    Attributes
    ----------
    symmetric : bool
        Whether ``k(x, z)`` equals ``k(z, x)``, up to rounding.
    least_eigenvalue : float
        The least eigenvalue of the Gram matrix, or of its symmetric part.
    witness : ndarray, tuple of int or None
        None unless refuted. If not ``symmetric``, two positions ``(i, j)`` at which ``K[i, j] !=
        K[j, i]``. Otherwise a weight ``c`` for each sample, with ``c @ K @ c < 0``.
    n_samples : int
        How many samples were used.
    refuted : bool
        Whether the samples show that the function is not a kernel.
    """

    symmetric: bool
    least_eigenvalue: float
    witness: Floats | tuple[int, int] | None
    n_samples: int

    @property
    def refuted(self) -> bool:
        """Whether the sample shows that this is no kernel. A sample cannot prove that it is one."""
        return self.witness is not None

    def __bool__(self) -> bool:
        return not self.refuted

    def __repr__(self) -> str:
        if not self.symmetric:
            return f"Not a kernel: k(x, z) differs from k(z, x) for the samples {self.witness}."
        if self.refuted:
            return (
                "Not a kernel: it is not positive semi-definite. With c = witness, c @ K @ c is "
                f"{self.least_eigenvalue:.3g}."
            )
        return (
            f"Not refuted: symmetric and positive semi-definite on {self.n_samples:,} samples "
            f"(least eigenvalue {self.least_eigenvalue:.3g}). Other samples could still refute it."
        )


def check_mercer(
    kernel: Kernel | Callable[..., ArrayLike] | Literal["precomputed"], X: SamplesLike
) -> MercerCheck:
    """Test whether a kernel is symmetric and positive semi-definite on some samples.

    Parameters
    ----------
    kernel : Kernel, callable or "precomputed"
        A callable takes two sets of samples, as in a fit, and returns their kernel matrix.
    X : array-like, sparse matrix, data frame or list of str
        The samples, or the square matrix if precomputed. Of more than 2,000 samples, a fixed random
        2,000 are used.

    Returns
    -------
    MercerCheck
        Samples can refute a kernel, but cannot prove it.

    Raises
    ------
    TypeError
        ``kernel`` is none of the above.
    ValueError
        ``X`` is empty, or the kernel matrix is not square or not finite.

    Examples
    --------
    >>> wm.theory.check_mercer("precomputed", [[1.0, 2.0], [2.0, 1.0]]).refuted
    True
    """
    rows = as_rows(X)
    n = rows.shape[0]
    if not n:
        raise ValueError("X has no samples. At least one is needed.")
    chosen = np.sort(np.random.default_rng(0).permutation(n)[:_MOST_ROWS])
    if callable(kernel):
        part = rows[chosen]
        if isinstance(X, pd.DataFrame) and isinstance(kernel, BuiltIn):  # OnColumns needs names.
            part = X.iloc[chosen]
        elif hasattr(X, "columns") and not isinstance(kernel, Kernel):  # As in a fit.
            part = FrameRows.of(X)[chosen]
            kernel = as_kernel(kernel, part)
        matrix: Any = kernel(part, part)
    elif not (isinstance(kernel, str) and kernel == "precomputed"):
        raise TypeError(
            f"check_mercer needs a kernel object, a function or 'precomputed', not {kernel!r}."
        )
    else:
        matrix = rows[chosen][:, chosen] if rows.shape == (n, n) else rows
    matrix = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
    if matrix.shape != (len(chosen),) * 2:
        raise ValueError(f"A kernel matrix must be square, but this one has shape {matrix.shape}.")
    return check_matrix(matrix, chosen, n)


def check_matrix(matrix: Floats, chosen: Indices, n: int) -> MercerCheck:
    """``matrix`` is the kernel between the ``chosen`` ones of ``n`` samples."""
    rounding = 1e-5 if matrix.dtype == np.float32 else 1e-10
    matrix = require_finite(matrix.astype(np.float64))
    skew = np.abs(matrix - matrix.T)
    symmetric = bool(skew.max() <= rounding * np.abs(matrix).max())
    (least,), vector = linalg.eigh((matrix + matrix.T) / 2, subset_by_index=(0, 0))
    witness: Any = None
    if not symmetric:
        witness = tuple(chosen[list(divmod(skew.argmax(), len(skew)))].tolist())
    elif least < -rounding * np.linalg.norm(matrix):
        witness = np.zeros(n)
        witness[chosen] = vector[:, 0]
    return MercerCheck(symmetric, float(least), witness, len(chosen))
