"""Each part of a job is done exactly once, whoever takes it, and failures reach the leader."""

import pickle

import numpy as np
import pytest

from widemargin.runtime.jit import jit
from widemargin.runtime.tasks import Task
from widemargin.runtime.team import run_in_parts, working_as_team
from widemargin.runtime.threads import using_threads


@Task
def add(amounts, job, start: int, stop: int):
    counts, room = job
    scratch = np.empty(room, np.int64)
    for item in range(start, stop):
        scratch[item % room] = amounts[item]
        counts[item] += scratch[item % room]
    counts[start] += scratch.ctypes.data == 0  # Or else the compiler would not allocate at all.


@jit
def repeat(team, task, counts, room: int, times: int, work: float):
    for _ in range(times):
        run_in_parts(team, task, (counts, room), len(counts), 7, work)


def bound_task():
    counts = np.zeros(1000, np.int64)
    return add.bind(np.arange(1000), (counts, 0)), counts


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("work", [1.0, 1e5, 1e9])
def test_every_item_is_done_once_in_each_job(threads, work):
    task, counts = bound_task()
    with using_threads(threads), working_as_team() as team:
        repeat(team, task, counts, 10, 200, work)
    np.testing.assert_array_equal(counts, 200 * np.arange(1000))


def test_a_failed_part_is_raised_by_the_leader():
    task, counts = bound_task()
    with using_threads(3), working_as_team() as team, pytest.raises(MemoryError):
        repeat(team, task, counts, 2**57, 1, 1e6)


def test_a_poll_that_raises_ends_the_work_between_jobs():
    def interrupt():
        raise KeyboardInterrupt

    task, counts = bound_task()
    with using_threads(2), working_as_team() as team, pytest.raises(KeyboardInterrupt):
        repeat(team._replace(poll=interrupt), task, counts, 10, 1, 1e8)
    assert counts[1] == 1
    assert counts[-1] == 0


def test_a_closure_cannot_be_sent_to_another_process():
    with pytest.raises(TypeError, match="cannot leave its process"):
        pickle.dumps(bound_task()[0])


def test_a_task_refuses_a_job_of_other_types():
    with working_as_team() as team, pytest.raises(TypeError, match="other types"):
        repeat(team, bound_task()[0], np.zeros(9, np.float32), 1, 1, 1.0)
