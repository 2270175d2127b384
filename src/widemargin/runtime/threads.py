"""Our own thread pool. Numba's ``parallel=True`` kills forked children and can abort under threads.

Each thread has a budget of cores. ``run_parallel`` divides it among the tasks that it starts, so
nested calls never multiply threads.
"""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from operator import call
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


class _Abandoned(BaseException):
    """Unwinds a task whose caller has failed or was interrupted."""


class _Context(threading.local):
    budget: int | None = None
    callers: tuple[Callable[[], object], ...] = ()  # For each: whether it has given up.


_context = _Context()


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    """Fits in several of the user's threads share it. None waits for a place: each works too."""
    return ThreadPoolExecutor(size, thread_name_prefix="widemargin")


@cache
def _cores() -> int:
    return int(joblib.cpu_count())  # Honours affinity masks and cgroup quotas.


def permitted_cores() -> int:
    """The cores that this process may use. joblib's workers get their share in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(_cores(), int(share)) if share.isdecimal() and int(share) > 0 else _cores()


def thread_count() -> int:
    """The cores that the calling thread may spread its work over."""
    return _context.budget or permitted_cores()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Set the budget: ``None`` keeps it, and negative values count back from it as in joblib."""
    outer = _context.budget
    if n_jobs:
        _context.budget = n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs)
    try:
        yield
    finally:
        _context.budget = outer


def check_abandoned() -> None:
    """Leave the running task if its caller has given up. Long loops call this between steps."""
    if any(map(call, _context.callers)):
        raise _Abandoned


@contextmanager
def until_abandoned(has_given_up: Callable[[], object]) -> Iterator[None]:
    """Leave the block at the first ``check_abandoned`` at which ``has_given_up()``."""
    outer = _context.callers
    _context.callers = (*outer, has_given_up)
    try:
        yield
    except _Abandoned:
        if any(map(call, outer)):  # An enclosing block is to be left too.
            raise
    finally:
        _context.callers = outer


def run_parallel(task: Callable[[int], Result], count: int) -> list[Result]:
    """``[task(0), ..., task(count - 1)]``, taken in order by this thread and the pool's.

    Ctrl-C is felt between tasks, so each must be short or call ``check_abandoned``.
    """
    budget = thread_count() if count > 1 else 1
    workers = min(budget, count)
    results: list[Any] = [None] * count
    if workers <= 1:
        for index in range(count):
            check_abandoned()
            results[index] = task(index)
        return results

    tickets = itertools.count()
    failures: list[BaseException] = []
    enclosing = _context.callers

    def work() -> None:
        outer = _context.budget, _context.callers
        _context.budget, _context.callers = budget // workers, (*enclosing, failures.__len__)
        try:
            while (index := next(tickets)) < count:
                check_abandoned()
                results[index] = task(index)
        except BaseException as failure:
            failures.append(failure)
        finally:
            _context.budget, _context.callers = outer

    try:
        pool = _pool(max(budget, permitted_cores()) - 1)
        helpers = [pool.submit(work) for _ in range(workers - 1)]
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    except BaseException as interruption:
        failures.append(interruption)
    if failures:
        raise failures[0]
    return results


def start_helpers(work: Callable[[], None], count: int) -> None:
    """Have the pool call ``work`` in each of ``count`` threads, whenever they are free."""
    for _ in range(count):
        _pool(max(count + 1, permitted_cores()) - 1).submit(work)


def run_in_slices(task: Callable[[slice], Result], total: int, size: int) -> list[Result]:
    """``run_parallel`` over consecutive slices of ``range(total)``, each of at most ``size``."""
    return run_parallel(
        lambda index: task(slice(index * size, min(total, (index + 1) * size))), -(-total // size)
    )


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside: its setting is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._controller: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._limit.restore_original_limits()

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()


serial_blas = _SerialBlas()


def _after_fork() -> None:
    _pool.cache_clear()  # The child has the pool's records but none of its threads.
    _cores.cache_clear()
    serial_blas.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
