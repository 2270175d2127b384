"""Lays rows out for a kernel of the form ``transform(factor * x.z + offset(x) + offset(z))``."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.gram.panels import COLUMNS, PANEL, BinaryRows, ByteRows, DenseRows, SparseRows
from widemargin.gram.tiles import EXP2, TANH
from widemargin.kernels.vector import RBF, Linear, Polynomial, Sigmoid, VectorKernel
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.simd import HAS_BYTE_PRODUCTS, HAS_PAIR_PRODUCTS
from widemargin.runtime.threads import check_abandoned, run_in_slices, thread_count
from widemargin.samples.quantizer import Quantizer
from widemargin.samples.vectors import SPARSE_BELOW, Vectors

_LOG2_E = math.log2(math.e)
_QUANTIZE_FROM = 32  # Features. With fewer, the exponential costs more than the dot product.
_FEW_VALUES = 2**15  # Looking for a better layout costs more than it can gain.
_WIDEST_BINARY, _MOST_ONES = 2048, 127  # A panel then stays in cache, and a distance in a byte.
_CENTRE_IN_TILES_FROM = 32  # Features. With fewer, that costs more than a centred copy does.
_NO_CENTRE = np.empty(0)
TRANSFORM_COST = 16  # In multiply-adds.
_WORK_A_TASK, _WORK_TO_SHARE = 2e8, 5e6  # Multiply-adds: some 10 ms, and 0.2 ms.
_LONGEST_PANEL = 4e9  # Likewise, some 0.1 s. Each further call must pack the panel again.
_TASKS_A_THREAD = 12  # So that none waits long for another's last.


class KernelParams(NamedTuple):
    """``offset(x) = norm_factor * |x|^2 + constant / 2``."""

    transform: int
    factor: float
    norm_factor: float = 0.0
    constant: float = 0.0

    @classmethod
    def of(cls, kernel: VectorKernel) -> "KernelParams":
        if type(kernel) is RBF:
            return cls(EXP2, 2 * _LOG2_E * kernel._gamma, -_LOG2_E * kernel._gamma)
        if type(kernel) is Sigmoid:
            return cls(TANH, 2 * _LOG2_E * kernel.gamma, 0.0, 2 * _LOG2_E * kernel.coef0)
        if type(kernel) is Polynomial:
            return cls(int(kernel.degree), float(kernel.gamma), 0.0, float(kernel.coef0))
        if type(kernel) is Linear:
            return cls(1, 1.0)
        raise TypeError(f"The fused tiles have no formula for {type(kernel).__name__}.")

    def offsets(self, squared_norms: Floats) -> Floats:
        return self.norm_factor * squared_norms + self.constant / 2

    def apply_kernel(self, arguments: Floats) -> Floats:
        if self.transform == EXP2:
            return np.exp2(arguments)
        if self.transform == TANH:
            return np.tanh(arguments / (2 * _LOG2_E))
        return arguments**self.transform


class TileLayout:
    """How one set of rows is laid out for the tiles, and how other rows are made to match it."""

    def __init__(self, kernel: VectorKernel, vectors: Vectors) -> None:
        self.params = self._params_of(kernel)
        self.vectors = vectors.densify_if_full()
        self._laid_out: dict[type, Any] = {}

    @staticmethod
    def _params_of(kernel: Any) -> KernelParams:
        return KernelParams.of(kernel)

    @cached_property
    def centre(self) -> Floats:
        gaussian = self.params.transform == EXP2  # The only one that a shift leaves unchanged.
        return self.vectors.centre() if gaussian else np.zeros(self.vectors.width)

    @cached_property
    def centred(self) -> Vectors:
        return self.vectors.shifted(self.centre)

    @cached_property
    def squared_norms(self) -> Floats:
        """Of the centred rows."""
        vectors = self.vectors
        return (
            self.centred.squared_norms if vectors.is_sparse else vectors.distances_to(self.centre)
        )

    @property
    def offsets(self) -> Floats:
        return self.params.offsets(self.squared_norms)

    @cached_property
    def scaled_norms(self) -> Floats:
        """Scaled squared norms: ``sqrt(norms[i] * norms[j])`` bounds ``factor * x_i.x_j``."""
        return self.params.factor * self.squared_norms

    @cached_property
    def is_sparse(self) -> bool:
        vectors = self.vectors
        size = len(vectors) * vectors.width
        if vectors.is_sparse or size < _FEW_VALUES:
            return vectors.is_sparse
        return vectors.sample().nonzeros < SPARSE_BELOW * len(vectors.sample()) * vectors.width

    @cached_property
    def _quantized(self) -> tuple[Callable[[Vectors], Any], Any] | None:
        """A function that lays rows out in integers, or gives None, and these rows so laid out."""
        tried = ((encode, encode(self.vectors)) for encode in self._integer_encoders())
        return next(((encode, rows) for encode, rows in tried if rows), None)

    def _integer_encoders(self) -> Iterator[Callable[[Vectors], Any]]:
        """Those that may suit the rows, the fastest first."""
        vectors = self.vectors
        if self.params.transform != EXP2 or len(vectors) * vectors.width < _FEW_VALUES:
            return
        if self.is_sparse:
            if vectors.width <= _WIDEST_BINARY and vectors.nonzeros:
                yield partial(_binary_rows, self.params, float(vectors.csr().data[0]))
        elif HAS_PAIR_PRODUCTS and vectors.width >= _QUANTIZE_FROM:
            for in_bytes in (True, False) if HAS_BYTE_PRODUCTS else (False,):
                if quantizer := Quantizer.guess(vectors.matrix, in_bytes):
                    yield partial(_quantized_rows, self.params, quantizer)

    @property
    def is_quantized(self) -> bool:
        """Whether the rows are quantized, so that their distances are exact integers."""
        return self._quantized is not None

    @cached_property
    def terms(self) -> float:
        """The cost of a dot product, in a dense row's multiply-adds."""
        if self.is_sparse:  # Each of its multiply-adds needs a load of its own.
            per_nonzero = 0.5 if self.is_quantized else 2
            return per_nonzero * self.vectors.nonzeros / max(1, len(self.vectors))
        return float(self._quantized[1].values.shape[1] if self._quantized else self.vectors.width)

    def rows(self, dtype: type) -> Any:
        if self._quantized:
            return self._quantized[1]
        matrix, factor = self.vectors.matrix, self.params.factor
        is_shifted = dtype is np.float64 and not self.is_sparse and self.params.transform == EXP2
        if is_shifted and (matrix.dtype != dtype or matrix.shape[1] >= _CENTRE_IN_TILES_FROM):
            return DenseRows(np.ascontiguousarray(matrix), self.offsets, factor, 1.0, self.centre)
        return self.float_rows(dtype)

    @property
    def storage(self) -> Any:
        """The float64 rows, as ``samples.rows`` reads them."""
        rows = self.float_rows(np.float64)
        return (rows.values, rows.features, rows.starts) if self.is_sparse else rows.values

    def float_rows(self, dtype: type) -> Any:
        """Centred, and in ``dtype`` even if they could be integers."""
        if dtype not in self._laid_out:
            self._laid_out[dtype] = self._in_floats(self.vectors, dtype)
        return self._laid_out[dtype]

    def pair_with(self, others: Vectors, dtype: type) -> tuple[Any, Any]:
        """``others`` and this layout's own rows, in forms that the tiles can multiply."""
        others = Vectors(others.csr() if self.is_sparse else others.dense())
        if self._quantized and (rows := self._quantized[0](others)):
            return rows, self._quantized[1]
        return self._in_floats(others, dtype), self.float_rows(dtype)

    def rows_a_task(self, rows: int, cols: int) -> int:
        """Whole panels: enough to be worth a thread, few enough to share and to interrupt."""
        work_a_row = (cols + 16) * (self.terms + TRANSFORM_COST)
        share = max(rows / (_TASKS_A_THREAD * thread_count()), _WORK_TO_SHARE / work_a_row)
        return PANEL * math.ceil(min(share, _WORK_A_TASK / work_a_row) / PANEL)

    def run_tasks(self, task: Callable[[slice, slice], None], rows: int, cols: int) -> None:
        """``task(some rows, some columns)``. Columns are divided only if one panel takes long."""
        tile_work = PANEL * COLUMNS * (self.terms + TRANSFORM_COST)
        most = COLUMNS * math.ceil(_LONGEST_PANEL / tile_work)

        def along_columns(part: slice) -> None:
            task(part, slice(most))
            for start in range(most, cols, most):
                check_abandoned()
                task(part, slice(start, start + most))

        run_in_slices(along_columns, rows, self.rows_a_task(rows, cols))

    def _in_floats(self, vectors: Vectors, dtype: type) -> DenseRows | SparseRows:
        factor = self.params.factor
        if not self.is_sparse:
            values, squared_norms = vectors.shifted_array(self.centre, dtype)
            offsets: Floats = self.params.offsets(squared_norms).astype(dtype)
            return DenseRows(values, offsets, factor, 1.0, _NO_CENTRE)
        vectors = self.centred if vectors is self.vectors else vectors.shifted(self.centre)
        offsets = self.params.offsets(vectors.squared_norms).astype(dtype)
        matrix = vectors.csr()
        if self._features is not None:
            matrix = sparse.csr_array(matrix[:, self._features])
        return sparse_rows(matrix, offsets, factor)

    @cached_property
    def _features(self) -> Any:
        """The columns in use, if they are so few that a table over all columns would be waste."""
        if self.vectors.width <= max(self.centred.nonzeros, _FEW_VALUES):
            return None
        return np.unique(self.centred.csr().indices)


def sparse_rows(matrix: Matrix, offsets: Floats, factor: float) -> SparseRows:
    """In the type of ``offsets``."""
    return SparseRows(
        np.require(matrix.data, offsets.dtype, ["C", "A", "W"]),
        offsets,
        factor,
        matrix.indices.astype(np.uint32),
        matrix.indptr.astype(np.uint64),
        matrix.shape[1],
        int(np.diff(matrix.indptr).max(initial=0)),
    )


def is_integer(rows: Any) -> bool:
    """Whether the tiles find these rows' distances exactly."""
    return isinstance(rows, BinaryRows | ByteRows) or rows.offsets.dtype == np.int32


def _quantized_rows(params: KernelParams, quantizer: Quantizer, vectors: Vectors) -> Any:
    if (encoded := quantizer.encode(vectors.dense())) is None:
        return None
    (levels, norms), unit = encoded, params.norm_factor * quantizer.step**2
    if levels.dtype == np.int16:
        return DenseRows(levels.view(np.int32), -norms, 2.0, -unit, _NO_CENTRE)
    column_norms = norms + 256 * levels.sum(axis=1, dtype=np.int32)
    return ByteRows(levels.view("u4"), norms.view("u4"), column_norms.view("u4"), unit)


def _binary_rows(params: KernelParams, value: float, vectors: Vectors) -> BinaryRows | None:
    matrix = vectors.csr()
    if not ((matrix.data == value).all() and np.diff(matrix.indptr).max(initial=0) <= _MOST_ONES):
        return None
    places = matrix.indices.astype(np.uint16), matrix.indptr.astype(np.uint64)
    return BinaryRows(*places, vectors.width, params.norm_factor * value**2)
