"""Threads, fork and spawn: no deadlock, one model, and no more threads than cores."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

import widemargin as wm
from widemargin.runtime.threads import thread_count

METHODS = sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
PATIENCE = 600  # Seconds. Only a deadlock takes that long, compilation included.


def data(rows=1500):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 3
    return rng.normal(size=(rows, 4)) + np.eye(3, 4)[y] * 3, y


def scores(name="SVC", n_jobs=2):
    X, y = data()
    return getattr(wm, name)(n_jobs=n_jobs).fit(X, y).decision_function(X)


def threads_in_use(n_jobs=None):
    """The most threads that were ever inside the kernel at once."""
    inside, most = set(), [0]

    def kernel(A, B):
        inside.add(threading.get_ident())
        values = A @ B.T
        most.append(len(inside))
        inside.discard(threading.get_ident())
        return values

    wm.SVC(kernel=kernel, n_jobs=n_jobs, C=0.01).fit(*data())
    return max(most)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_eight_threads_fit_one_model_and_leave_blas_as_it_was(name):
    expected = scores(name)
    before = threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(scores, [name] * 8, timeout=PATIENCE):
            assert_array_equal(result, expected)
    assert threadpool_info() == before


def test_threads_share_a_fitted_model():
    X, y = data()
    model = wm.SVC().fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(model.decision_function, np.split(X, [1, 5, 700, 710, 1400])))
    assert_allclose(np.vstack(parts), model.decision_function(X), atol=1e-10)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", METHODS)
def test_a_child_trains_and_predicts_after_its_parent_used_threads(method):
    X, y = data()
    model = wm.SVC(n_jobs=2).fit(X, y)
    expected = model.decision_function(X)
    with multiprocessing.get_context(method).Pool(1) as pool:
        child = pool.apply_async(wm.SVC(n_jobs=2).fit, (X, y)).get(PATIENCE)
        assert_allclose(pool.apply_async(model.decision_function, (X,)).get(PATIENCE), expected)
    assert_allclose(child.decision_function(X), expected)


def test_n_jobs_bounds_the_threads():
    assert threads_in_use(1) == 1
    assert threads_in_use(2) <= 2


def test_fits_in_eight_threads_share_one_set_of_helpers():
    seen = set()

    def kernel(A, B):
        seen.add(threading.current_thread())
        return A @ B.T

    with ThreadPoolExecutor(8, "caller") as pool:
        list(pool.map(lambda _: wm.SVC(kernel=kernel, C=0.01).fit(*data()), range(8)))
    assert sum(not thread.name.startswith("caller") for thread in seen) < thread_count()


def test_joblibs_workers_share_the_cores():
    counts = joblib.Parallel(2)(joblib.delayed(thread_count)() for _ in range(2))
    assert sum(counts) <= max(2, joblib.cpu_count())
