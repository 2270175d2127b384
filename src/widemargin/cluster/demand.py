"""Showing an adaptive cluster the work that it cannot see.

Dask sizes such a cluster by its tasks, and a call to an actor is not a task. So we submit tasks
that stand for the work. They need a resource that no worker has, and never run.
"""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Future, SchedulerPlugin

_NOWHERE = {"widemargin-placeholder": 1}
_THREAD = "widemargin-thread"  # The name of a task that stands for one busy thread.
_LOOK_EVERY = 1.0  # Seconds. An adaptive cluster decides no more often, by default.
_MOST_WORKERS = 64  # With more, the client is the bottleneck.
# Kernel values take a time of rows^2 / workers, and messages one of rows * workers. By the
# projection in docs/cluster.md, their sum is least at sqrt(rows / this) workers.
_BALANCED_ROWS = 2500


def useful_workers(n_rows: int) -> int:
    """The number of workers that would solve one problem soonest."""
    return min(_MOST_WORKERS, math.ceil(math.sqrt(n_rows / _BALANCED_ROWS)))


def threads_by_worker(client: Client) -> dict[str, int]:
    """The number of threads of each worker."""
    if client.status == "running":
        with suppress(OSError):
            return client.nthreads()
    raise ConnectionError(
        "The connection to the Dask scheduler was lost. To be able to resume a fit after that, "
        "run it under `checkpointing`."
    )


class _ActorsAreWork(SchedulerPlugin):
    """It stays on the scheduler, where other clients may be relying on it."""

    name, idempotent = "widemargin", True

    async def start(self, scheduler: Any) -> None:
        # Dask wants one thread for each target duration of waiting work.
        duration = dask.config.get("distributed.adaptive.target-duration")
        dask.config.set({f"distributed.scheduler.default-task-durations.{_THREAD}": duration})

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        """The scheduler refuses to retire an actor's worker, but ``Adaptive`` closes it anyway."""
        return [worker for worker in workers if not worker.actors]


@contextmanager
def keeping_workers(client: Client) -> Iterator[None]:
    """In this block an adaptive cluster wants one worker at least, and retires none with actors."""
    client.register_plugin(_ActorsAreWork())
    first = client.submit(int, key=f"widemargin-first-{uuid4().hex}", resources=_NOWHERE)
    try:
        yield
    finally:
        del first  # A traceback would keep it alive.


class Demand:
    """A request for more workers, under ``keeping_workers``. A fixed cluster ignores it."""

    def __init__(self, client: Client) -> None:
        self._client, self._next_look = client, 0.0
        self._tasks: list[Future] = []

    def newcomers(self, members: Collection[str], wanted: int) -> list[str]:
        """Ask for ``wanted`` workers in all. Now and then, give those that are not ``members``."""
        wanted = min(wanted, _MOST_WORKERS)
        if len(members) >= wanted:
            self.withdraw()
            return []
        if time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + _LOOK_EVERY
        threads = threads_by_worker(self._client)
        count = wanted * max(threads.values(), default=1) - 1  # The block has asked for the first.
        # A scheduler with a `no-workers-timeout` fails those that have waited for long.
        self._tasks = [task for task in self._tasks if not task.done()][:count]
        if keys := [f"{_THREAD}-{uuid4().hex}" for _ in range(count - len(self._tasks))]:
            self._tasks += self._client.map(len, [()] * len(keys), key=keys, resources=_NOWHERE)
        return sorted(threads.keys() - members)

    def withdraw(self) -> None:
        self._tasks, self._next_look = [], 0.0
