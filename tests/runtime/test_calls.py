"""Values cross between Python and compiled code unchanged, and nothing is leaked on the way."""

import pickle
import sys
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from widemargin.runtime.dot import dot
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import as_matrix


class Scaled(NamedTuple):
    values: np.ndarray
    factor: float


@jit
def weighted_sum(matrix):
    total = 0.0
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * (10 * i + j + 1)
    return total


@jit
def everything(scaled, nested, negated: bool):
    count, (shift, mask) = nested
    values = np.empty(count)
    for i in range(count):
        values[i] = scaled.values[i] * scaled.factor + shift
    return values[1:], (as_matrix(values, 2, count // 2), mask), not negated, count, None


@jit
def allocate(count: int):
    return np.empty(count)


def unaligned(matrix):
    return np.frombuffer(b" " + matrix.tobytes(), matrix.dtype, offset=1).reshape(matrix.shape)


def test_each_kind_of_array_is_read_as_what_it_is():
    base = np.array([[1, 0, 3], [200, 5, 6]])
    floats = base.astype(float)
    arrays = [base.astype(dtype) for dtype in ("f8", "i8", "u8", "f4", "i4", "u1", "i1", "?")]
    arrays += [floats.T, floats[::-1, ::2], floats[:0], unaligned(floats), base.astype(np.longlong)]
    arrays += [np.broadcast_to(floats[0], (4, 3)), floats.astype(floats.dtype.newbyteorder("<"))]
    for array in arrays * 2:  # The second time, the code for every other kind is loaded too.
        i, j = np.indices(array.shape)
        assert weighted_sum(array) == pytest.approx((array.astype(float) * (10 * i + j + 1)).sum())


@pytest.mark.parametrize(
    "value", [np.ones((2, 2), ">f8"), np.ones((2, 2), complex), [[1.0]], "text", None]
)
def test_what_compiled_code_cannot_read_is_refused(value):
    weighted_sum(np.ones((2, 2)))
    with pytest.raises(TypeError, match="takes numbers, arrays"):
        weighted_sum(value)


def test_a_wrong_number_or_count_of_arguments_is_refused():
    allocate(1)
    for value in (1.5, 2**70):
        with pytest.raises(TypeError, match="does not convert"):
            allocate(value)
    with pytest.raises(TypeError, match="takes 1 arguments, not 2"):
        allocate(1, 2)


@pytest.mark.parametrize("factor", [2, 2.0, np.float32(2), np.int32(2)])
def test_tuples_go_in_and_come_out(factor):
    mask = np.array([True, False])
    given = Scaled(np.arange(4.0), factor), (np.int16(4), (0.5, mask)), np.True_
    tail, (matrix, same_mask), *rest = everything(*given)
    assert_array_equal(tail, [2.5, 4.5, 6.5], strict=True)
    assert_array_equal(matrix, [[0.5, 2.5], [4.5, 6.5]], strict=True)
    assert_array_equal(same_mask, mask, strict=True)
    assert rest == [False, 4, None]
    assert len(everything._entries) == 1


def test_calls_leak_no_memory_and_no_references():
    values, mask = np.arange(1000.0), np.ones(2, bool)
    arguments = Scaled(values, 1.0), (1000, (0.5, mask)), True
    everything(*arguments)
    references = sys.getrefcount(values), sys.getrefcount(mask)
    tracemalloc.start()
    for _ in range(1000):
        everything(*arguments)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 8000 < 3 * 7900 < peak  # The peak shows that the code's own array is traced.
    assert (sys.getrefcount(values), sys.getrefcount(mask)) == references


def test_errors_in_compiled_code_are_raised():
    with pytest.raises(ValueError, match="negative dimensions"):
        allocate(-1)
    with pytest.raises(MemoryError):
        allocate(2**57)


def test_a_compiled_function_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(dot)) is dot
