"""Shares a task among threads from inside compiled code, at a cost of about a microsecond.

The thread that runs the algorithm posts a job on a board, and works on it. Helpers take parts of
it by ticket. The leader waits only for parts that were taken, so a helper may come late or never.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Indices
from widemargin.runtime.jit import intrinsic, jit_in_place
from widemargin.runtime.tasks import (
    Closure,
    address_of,
    address_of_closure,
    call_python,
    check_status,
    invoke,
)
from widemargin.runtime.threads import check_abandoned, start_helpers, thread_count

# The board's places. Tickets count on from job to job, so a late helper cannot take a stale one.
_TAKEN, _POSTED, _FINISHED, _FAILURES, _IS_CLOSED, _THREADS, _WORK_DONE = range(7)
_CLOSURE, _ARGUMENTS, _FIRST_TICKET, _START, _STOP, _PART_SIZE = range(7, 13)

# Work is counted in multiply-adds of the float32 tiles: about forty to a nanosecond.
_LEAST_PART, _LARGEST_PART, _WORK_A_POLL = 5e5, 2e7, 1e9
_PARTS_A_THREAD = 12  # So that none waits long for another's last.
_SPINS, _NAP = 200_000, 50  # An idle thread looks this often, and then sleeps, in microseconds.


class Team(NamedTuple):
    """``poll`` is called between jobs, every few hundredths of a second. It may raise."""

    board: Indices
    poll: Callable[[], object]


EXAMPLE_TEAM = Team(np.empty(0, np.int64), check_abandoned)


@contextmanager
def working_as_team() -> Iterator[Team]:
    """The calling thread, and helpers up to its budget."""
    board = np.zeros(_PART_SIZE + 1, np.int64)
    board[_THREADS] = threads = thread_count()
    try:
        start_helpers(lambda: _help(board), threads - 1)
        yield Team(board, check_abandoned)
    finally:
        board[_IS_CLOSED] = 1


@jit_in_place
def run_in_parts(
    team: Team, task: Closure, arguments: tuple[Any, ...], total: int, step: int, work: float
) -> None:
    """Call ``task`` on slices of ``range(total)`` that start at multiples of ``step``.

    ``work`` is that of one item.
    """
    _lead(team, address_of_closure(task, arguments), address_of(arguments), total, step, work)


@jit_in_place
def _lead(team: Team, closure: int, arguments: int, total: int, step: int, work: float) -> None:
    if not total:
        return
    board = team.board
    threads = board[_THREADS]
    share = total if threads == 1 else max(total / (_PARTS_A_THREAD * threads), _LEAST_PART / work)
    size = step * max(1, math.ceil(min(share, _LARGEST_PART / work) / step))
    job_size = size * threads * max(4, int(_WORK_A_POLL / (size * work)))
    board[_CLOSURE], board[_ARGUMENTS], board[_PART_SIZE] = closure, arguments, size
    for start in range(0, total, job_size):
        stop = min(total, start + job_size)
        board[_FIRST_TICKET], board[_START], board[_STOP] = board[_POSTED], start, stop
        _atomic_add(board, _POSTED, -((start - stop) // size))
        while _do_a_part(board):
            pass
        # Nothing may raise before this wait is over: the helpers read this thread's stack.
        idle = 0
        while _atomic_load(board, _FINISHED) < board[_POSTED]:
            idle += 1
            if idle > 10 * _SPINS:  # The helper may be waiting for this very core.
                _sleep(_NAP)
        check_status(board[_FAILURES])
        count_work(team, (stop - start) * work / threads)


@jit_in_place
def count_work(team: Team, work: float) -> None:
    """Poll, if enough has been done since the last time."""
    team.board[_WORK_DONE] += int(work)
    if team.board[_WORK_DONE] > _WORK_A_POLL / 2:
        team.board[_WORK_DONE] = 0
        call_python(team.poll, ())


@jit_in_place
def _do_a_part(board: Indices) -> bool:
    """Return False if every part has been taken."""
    ticket = _atomic_load(board, _TAKEN)
    if ticket >= _atomic_load(board, _POSTED):
        return False
    if _compare_and_swap(board, _TAKEN, ticket, ticket + 1):
        start = board[_START] + (ticket - board[_FIRST_TICKET]) * board[_PART_SIZE]
        stop = min(board[_STOP], start + board[_PART_SIZE])
        if invoke(board[_CLOSURE], board[_ARGUMENTS], start, stop):
            _atomic_add(board, _FAILURES, 1)
        _atomic_add(board, _FINISHED, 1)
    return True


@jit_in_place
def _help(board: Indices) -> None:
    idle = 0
    while not _atomic_load(board, _IS_CLOSED):
        idle = 0 if _do_a_part(board) else idle + 1
        if idle > _SPINS:
            _sleep(_NAP * min(20, 1 + (idle - _SPINS) // 200))


@intrinsic
def _atomic_load(array: Indices, index: int) -> Any:
    """Like the next two, it is ordered with all of this thread's reads and writes."""


@intrinsic
def _atomic_add(array: Indices, index: int, amount: int) -> Any:
    """Returns the old value."""


@intrinsic
def _compare_and_swap(array: Indices, index: int, old: int, new: int) -> Any:
    """Write ``new`` only if ``old`` is there. Returns whether it was."""


@intrinsic
def _sleep(microseconds: int) -> None:
    """Without the GIL."""
