import threading

import numpy as np
import pytest

from widemargin.runtime.jit import jit
from widemargin.runtime.simd import EXP2_SINGLE_ERROR, exp2, lane_count, load, store
from widemargin.runtime.threads import (
    check_abandoned,
    permitted_cores,
    run_parallel,
    thread_count,
    using_threads,
)


@jit
def powers_of_two(values):
    out = np.empty_like(values)
    for at in range(0, len(values), lane_count(load(values, 0, 1))):
        store(out, at, exp2(load(values, at, 1)))
    return out


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, EXP2_SINGLE_ERROR), (np.float64, 1e-15)])
def test_the_vector_exponential_keeps_its_stated_error(dtype, error):
    powers = np.linspace(-70, 60, 2**18, dtype=dtype)
    np.testing.assert_allclose(powers_of_two(powers), np.exp2(powers.astype(float)), rtol=error)


def test_tiny_powers_do_not_wrap_around():
    found = powers_of_two(np.full(64, -1e30, np.float32))
    assert ((found >= 0) & (found < 1e-20)).all()


def test_nested_work_divides_the_threads():
    with using_threads(4):
        assert run_parallel(lambda _: thread_count(), 2) == [2, 2]
        assert run_parallel(lambda _: thread_count(), 9) == [1] * 9
        assert thread_count() == 4


def test_joblibs_share_of_the_cores_is_honoured(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert permitted_cores() == 1


def test_a_failure_ends_the_other_tasks():
    running = threading.Event()

    def task(index):
        if index:
            running.set()
            while True:
                check_abandoned()
        running.wait(30)
        raise KeyError("first")

    with using_threads(2), pytest.raises(KeyError, match="first"):
        run_parallel(task, 2)
