"""What a fit leaves behind: support vectors, their weights, and intercepts."""

import operator
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram.build import Expansion, build_expansion
from widemargin.gram.single import SingleExpansion
from widemargin.gram.vector import DOT_KERNELS
from widemargin.kernels import Kernel, Linear
from widemargin.kernels.base import Input
from widemargin.runtime.arrays import Floats, Indices, Matrix, slices
from widemargin.samples.strings import SequenceError
from widemargin.samples.vectors import Vectors

_VALUES_A_CHUNK = 2**20  # A centred copy of all support vectors would take long to make.


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """``kernel(X, support) @ weights + intercepts``, with a column for each binary problem.

    Attributes
    ----------
    kernel
        None if precomputed: then ``X`` has a column for each training row.
    index
        Which training rows the support vectors are.
    support
        Those rows. Empty if precomputed.
    weights
        A CSR array, support vectors by problems.
    centre
        For a linear kernel whose weights sum to zero, the point that it is measured from.
    """

    kernel: Kernel | None
    index: Indices
    support: Matrix
    weights: sparse.csr_array
    intercepts: Floats
    centre: Floats | None = None
    precision: str = "float64"

    @property
    def takes(self) -> Input:
        return "vectors" if self.kernel is None else self.kernel._input

    @cached_property
    def hyperplanes(self) -> Matrix:
        """For the linear kernel, each problem's ``w`` as a row."""
        support = Vectors(self.support)
        if self.centre is None:
            return self.weights.T @ support.matrix
        step = max(1, _VALUES_A_CHUNK * len(support) // max(1, support.matrix.size))
        parts = slices(max(1, len(support)), step)
        sums = (self.weights[p].T @ support.take(p).shifted(self.centre).matrix for p in parts)
        return reduce(operator.add, sums)

    @cached_property
    def samples(self) -> Any:
        """The support vectors, encoded for the kernel."""
        return self.kernel._encode(self.support)  # type: ignore[union-attr]

    @cached_property
    def _expansion(self) -> Expansion:
        kernel: Any = self.kernel
        if self.precision == "float32" and type(kernel) in DOT_KERNELS:
            return SingleExpansion(kernel, self.samples, self.weights, self.intercepts)
        return build_expansion(kernel, self.samples, self.weights)

    def decision_values(self, rows: Matrix, first: int = 0) -> Floats:
        """(rows, problems), for checked rows. An error counts them from ``first``."""
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                values = self._sums(rows) + self.intercepts
        except SequenceError as error:
            raise SequenceError(first + error.index, error.string, error.problem) from None
        if not np.isfinite(values).all():
            row = first + int(np.isfinite(values).all(axis=1).argmin())
            raise ValueError(
                f"The kernel overflows or is NaN on sample {row}, so it has no prediction. Check "
                "that it is scaled as the training data was."
            )
        return values

    def _sums(self, rows: Matrix) -> Floats:
        if not len(self.index):
            return np.zeros((rows.shape[0], len(self.intercepts)))
        if self.kernel is None:
            sums = rows[:, self.index] @ self.weights
        elif type(self.kernel) is Linear:
            sums = rows @ self.hyperplanes.T
        else:
            sums = self._expansion(self.kernel._encode(rows))
        return sums.toarray() if sparse.issparse(sums) else np.asarray(sums)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: dict[str, Any], n_features: int | None) -> "KernelExpansion":
        """The inverse of ``__getstate__``, for data that cannot be trusted."""
        expansion = cls(**{**state, "weights": sparse.csr_array(state["weights"])})
        count, problems = expansion.weights.shape
        numbers = [expansion.weights.data, expansion.intercepts]
        numbers += [] if expansion.centre is None else [expansion.centre]
        consistent = (
            all(part.dtype == np.float64 and np.isfinite(part).all() for part in numbers)
            and expansion.intercepts.shape == (problems,)
            and expansion.index.shape == (count,)
            and expansion.index.dtype.kind == "i"
            and (expansion.index >= 0).all()
            and expansion.precision in ("float64", "float32")
            and (expansion.centre is None or expansion.centre.shape == (n_features,))
        )
        if expansion.kernel is None:
            consistent = consistent and (expansion.index < n_features).all()
        else:
            expansion.kernel._checked()
            consistent = consistent and expansion.support.shape[0] == count
            if expansion.takes == "vectors":
                consistent = consistent and expansion.support.dtype == np.float64
                consistent = consistent and expansion.support.shape[1:] == (n_features,)
                consistent = consistent and len(Vectors.of(expansion.support)) == count  # No NaN.
        if not consistent:
            raise ValueError("its support vectors, weights and intercepts do not fit together")
        return expansion
