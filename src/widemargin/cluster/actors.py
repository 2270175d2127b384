"""One object on each worker, kept there as a Dask actor and called directly."""

import asyncio
import copy
import pickle
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client, Future, get_worker, wait

from widemargin.cluster.demand import Demand, threads_by_worker
from widemargin.runtime.compat import actor_keys
from widemargin.runtime.notes import warn
from widemargin.runtime.threads import serial_blas, until_abandoned, using_threads

Call = tuple[Any, ...]  # A method's name, and its arguments.

_POLL = 0.2  # Seconds between looks at whether the workers are still there.
_WAIT_FOR_WORKERS = 300.0
_MOST_LOSSES_IN_A_ROW = 4


class WorkerLost(ConnectionError):
    """What that worker held is gone."""


class LostWorkers:
    """Tells the user of each lost worker, and gives up if nothing gets done between them."""

    def __init__(self) -> None:
        self.in_a_row = 0

    def add(self, loss: WorkerLost) -> None:
        self.in_a_row += 1
        if self.in_a_row >= _MOST_LOSSES_IN_A_ROW:
            raise ConnectionError(
                f"Workers were lost {self.in_a_row} times in a row. Look in their logs for a lack "
                "of memory, and check that this machine can reach their addresses."
            ) from loss
        warn(f"{loss} Its work is being redone.", RuntimeWarning)


def find_workers(client: Client, patience: float = _WAIT_FOR_WORKERS) -> list[str]:
    deadline = time.monotonic() + patience
    while not (workers := threads_by_worker(client)):
        if time.monotonic() > deadline:
            address = client.scheduler.address
            raise ConnectionError(
                f"The scheduler at {address} has had no workers for {patience:g} seconds. Start "
                f"some with `dask worker {address}`. If they are on their way, give `connect` a "
                "longer timeout."
            )
        time.sleep(_POLL)
    return sorted(workers)


class Host:
    """The actor. Calls and replies are pickled here, so that a broadcast is pickled only once."""

    def __init__(self, threads: int, kind: type, *arguments: Any) -> None:
        worker = get_worker()
        self._address, self._threads, key = worker.address, threads, worker.get_current_task()
        # True once the client has let go of this actor, or has died.
        self._is_released = lambda: key not in actor_keys(worker)
        self._object = kind(*arguments)

    def run(self, message: bytes) -> bytes:
        """Make each call, and return the last one's result. Only a lost worker raises."""
        result = None
        try:
            with using_threads(self._threads), serial_blas, until_abandoned(self._is_released):
                for name, *arguments in pickle.loads(message):
                    result = getattr(self._object, name)(*arguments)
            return cloudpickle.dumps((result, None))
        except Exception as error:
            error.add_note(f"On the worker {self._address}:\n{traceback.format_exc()}")
            return cloudpickle.dumps((None, error))


class ActorGroup:
    """``kind(*arguments[i])`` on ``workers[i]``. The arguments may hold Dask futures."""

    def __init__(
        self, client: Client, workers: Sequence[str], kind: type, arguments: Sequence[Call] = ()
    ) -> None:
        self._client, self._kind = client, kind
        self.workers: list[str] = []
        self._held: list[Future] = []
        self._actors: list[Any] = []
        self.add(workers, arguments)

    def add(self, workers: Sequence[str], arguments: Sequence[Call] = ()) -> range:
        """Take in more workers. Returns their numbers as members."""
        members = range(len(self.workers), len(self.workers) + len(workers))
        threads, submit = threads_by_worker(self._client), self._client.submit
        self.workers += workers
        self._held += [
            submit(Host, threads.get(w, 1), self._kind, *own, workers=[w], actor=True, pure=False)
            for w, own in zip(workers, arguments or [()] * len(workers), strict=True)
        ]
        try:
            self._actors += [self._actor(member) for member in members]
        except BaseException:
            self.close()
            raise
        return members

    def _actor(self, member: int) -> Any:
        held = self._held[member]
        while held.status not in ("finished", "error"):
            # A task that is tied to a worker which has gone would wait for ever.
            if held.cancelled() or self.workers[member] not in threads_by_worker(self._client):
                raise self._loss(member)
            with suppress(TimeoutError, futures.CancelledError), self._client.as_current():
                wait(held, _POLL)
        if held.status == "error" and self.workers[member] not in threads_by_worker(self._client):
            raise self._loss(member)
        with self._client.as_current():  # A copy binds to this client, and not to the default one.
            return copy.copy(held.result())

    def _loss(self, member: int) -> WorkerLost:
        return WorkerLost(f"The worker {self.workers[member]} was lost.")

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(self._held)
        self._held, self._actors = [], []

    def ask_all(self, members: Iterable[int], *calls: Call) -> list[Any]:
        message = cloudpickle.dumps(calls)
        return self._collect({member: self._send(member, message) for member in members})

    def ask_each(self, calls: dict[int, Call]) -> list[Any]:
        return self._collect({m: self._send(m, cloudpickle.dumps([c])) for m, c in calls.items()})

    def map(
        self, calls: dict[int, Call], recruit: Callable[[int], object]
    ) -> Iterator[tuple[int, Any]]:
        """Give each call to the next member that is free. Yields its key and result when done.

        ``recruit`` is often told how many calls are unfinished, and may ``add`` members.
        """
        waiting, keys = deque(calls), {}
        sent: dict[int, futures.Future[bytes]] = {}
        while waiting or sent:
            for member in range(len(self.workers)):
                if waiting and member not in sent:
                    keys[member] = waiting.popleft()
                    sent[member] = self._send(member, cloudpickle.dumps([calls[keys[member]]]))
            recruit(len(waiting) + len(sent))
            for member, result in self._replies(sent):
                yield keys[member], result

    def _send(self, member: int, message: bytes) -> futures.Future[bytes]:
        try:
            reply = self._actors[member].run(message)
        except RuntimeError as error:  # Dask already knows.
            raise self._loss(member) from error

        async def receive() -> bytes:
            return await reply

        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(receive(), loop.asyncio_loop)

    def _collect(self, sent: dict[int, futures.Future[bytes]]) -> list[Any]:
        results = dict.fromkeys(sent)
        while sent:
            results.update(self._replies(sent))
        return list(results.values())

    def _replies(self, sent: dict[int, futures.Future[bytes]]) -> Iterator[tuple[int, Any]]:
        """Wait a short time for any replies, and take them out of ``sent``."""
        futures.wait(sent.values(), _POLL, futures.FIRST_COMPLETED)
        for member, reply in list(sent.items()):
            is_done = reply.done()
            if is_done and reply.exception() is None:
                result, error = pickle.loads(sent.pop(member).result())
                if error is not None:
                    raise error
                yield member, result
            elif is_done or self._held[member].status != "finished":
                raise self._loss(member)


class _PoolMember:
    def load(self, function: Callable[..., Any]) -> None:
        self._function = function

    def run(self, *arguments: Any) -> Any:
        return self._function(*arguments)


class Pool:
    """Independent calls of one ``function``. It is sent to each worker once, with its data."""

    def __init__(self, client: Client, function: Callable[..., Any]) -> None:
        self._client, self._function = client, function
        self._group: ActorGroup | None = None
        self._demand = Demand(client)

    def run(self, jobs: Sequence[Any], report: Callable[[int, Any], object]) -> None:
        """Call it on each job. ``report`` gets each one's place and result, as they finish."""
        left, losses = {place: ("run", job) for place, job in enumerate(jobs)}, LostWorkers()
        while left:
            try:
                for place, result in self._ready().map(dict(left), self._recruit):
                    del left[place]
                    losses.in_a_row = 0
                    report(place, result)
            except BaseException as error:
                self.close()  # That also ends the jobs that are running.
                if not isinstance(error, WorkerLost):
                    raise
                losses.add(error)
        self._demand.withdraw()

    def _ready(self) -> ActorGroup:
        if self._group is None:
            self._group = ActorGroup(self._client, [], _PoolMember)
            self._enlist(find_workers(self._client))
        return self._group

    def _recruit(self, n_jobs: int) -> None:
        members = self._ready().workers
        if newcomers := self._demand.newcomers(members, n_jobs):
            self._enlist(newcomers[: n_jobs - len(members)])

    def _enlist(self, workers: Sequence[str]) -> None:
        group = self._ready()
        group.ask_all(group.add(workers), ("load", self._function))

    def close(self) -> None:
        self._demand.withdraw()
        if self._group is not None:
            self._group.close()
        self._group = None
