"""Explicit vector instructions for compiled code.

``load`` and ``splat`` give a value that spans some hardware registers. Arithmetic operators work on
it lane by lane. LLVM lowers each operation to what the processor has, so the same source serves
AVX-512, AVX2, NEON and SSE2. Offsets count elements from the start of a contiguous array of any
shape. An array that compiled code makes starts on a cache line, so no load need straddle two.
"""

from typing import Any

from widemargin.runtime.jit import intrinsic
from widemargin.runtime.native.levels import LEVEL

# Of the code that is loaded, which may be for a plainer processor than this one.
REGISTER_BYTES = LEVEL.register_bytes
REGISTER_COUNT = LEVEL.register_count
HAS_PAIR_PRODUCTS = LEVEL.architecture == "x86_64"
HAS_BYTE_PRODUCTS = "avx512vnni" in LEVEL.features

SQUARE = 8  # The side of what ``transpose`` moves.
EXP2_SINGLE_ERROR = 4e-7  # Relative, rounding included.

Lanes = Any


@intrinsic
def load(array: Any, offset: Any, registers: int) -> Lanes:
    """As many elements from ``offset`` on as fill ``registers``, which must be a constant."""


@intrinsic
def store(array: Any, offset: Any, lanes: Lanes) -> None:
    """Write ``lanes``, which must be of the array's type, from ``offset`` on."""


@intrinsic
def add_to(array: Any, offset: Any, lanes: Lanes) -> None:
    """Add ``lanes``, likewise, to what is there."""


@intrinsic
def transpose(target: Any, offset: Any, stride: Any, source: Any, starts: Any, first: Any) -> None:
    """``target[offset + j * stride + i] = source[starts[i] + first + j]``, for a ``SQUARE``."""


@intrinsic
def prefetch_to_read(array: Any, offset: Any) -> None:
    """Start loading an element that will soon be used. An offset past the end is harmless."""


@intrinsic
def prefetch_to_write(array: Any, offset: Any) -> None:
    """Likewise, for one that will be written."""


@intrinsic
def splat(value: Any, like: Lanes) -> Lanes:
    """``value``, converted, in every lane of a vector of ``like``'s type."""


@intrinsic
def converted(lanes: Lanes, like: Any) -> Lanes:
    """The same lanes in the element type of the array ``like``."""


@intrinsic
def lane_count(lanes: Lanes) -> Any:
    """A constant."""


@intrinsic
def lane_numbers(like: Lanes) -> Lanes:
    """0, 1, 2, ... in a vector of ``like``'s type."""


@intrinsic
def fma(a: Lanes, b: Lanes, total: Lanes) -> Lanes:
    """``a * b + total``. An int32 lane counts as two int16, whose products are both added.

    With ``HAS_PAIR_PRODUCTS`` that does twice the work of a float32 instruction. A uint32 lane
    counts as four bytes, unsigned in ``a`` and signed in ``b``: with ``HAS_BYTE_PRODUCTS``, four
    times the work.
    """


@intrinsic
def absolute(lanes: Lanes) -> Lanes:
    """Of floats."""


@intrinsic
def sqrt(lanes: Lanes) -> Lanes:
    """Correctly rounded."""


@intrinsic
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """``b`` where either is NaN."""


@intrinsic
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """``b`` where either is NaN."""


@intrinsic
def where_greater(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """``np.where(a > b, then, otherwise)``."""


@intrinsic
def exp2(power: Lanes) -> Lanes:
    """``2**power`` for ``power <= 64``. Results never go subnormal, which CPUs handle slowly."""


@intrinsic
def least_lane(lanes: Lanes) -> Any:
    """The smallest."""


@intrinsic
def lane_sum(lanes: Lanes) -> Any:
    """Added by halves."""


@intrinsic
def add_unordered(total: float, term: float) -> Any:
    """``total + term``, in a sum that may be reordered, and so can be vectorised."""


@intrinsic
def popcount(integer: Any) -> Any:
    """How many bits of an unsigned integer are set, in that integer's type."""


@intrinsic
def as_matrix(values: Any, height: int, width: int) -> Any:
    """The start of a contiguous vector, as a matrix. ``reshape`` would need Numba at run time."""
