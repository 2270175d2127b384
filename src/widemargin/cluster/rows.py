"""The client's handle on rows that are distributed to the workers in turn."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from distributed import Client

from widemargin.cluster.actors import ActorGroup, LostWorkers, WorkerLost, find_workers
from widemargin.cluster.demand import Demand, useful_workers
from widemargin.cluster.moments import Moments
from widemargin.cluster.partitions import Partitions, is_lazy
from widemargin.cluster.shard import Shard, stack
from widemargin.kernels.base import Input
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.notes import warn

Result = TypeVar("Result")

_LEAST_GROWTH = 1.5  # A move costs the kernel caches and the gradient, so a few more do not pay.


class ShardedRows:
    """Row ``i`` is on worker ``i % count``, so that sorted data is shared as evenly as any.

    If a worker is lost, ``source`` is distributed again to those that are left. So it is when
    enough new ones have joined.

    It is a Dask collection, or checked rows in this process's memory. Each distribution replaces
    ``actors``, and empties ``holding``: what those actors have been told to prepare.
    """

    def __init__(self, client: Client, source: Any, takes: Input) -> None:
        self._client, self._source, self._takes = client, source, takes
        self.is_lazy = is_lazy(source)
        self._is_distributed = self._is_retrying = False
        self._recent: Matrix = None
        self._place_of: dict[int, int] = {}  # Where each row is among the recent ones.
        self.shape: tuple[int, ...] = () if self.is_lazy else source.shape
        self.checksums: Any = None
        self.actors: Any = None
        self.count = 0
        self.holding: dict[str, object] = {}
        self._demand, self._may_grow = Demand(client), True

    def with_retries(self, action: Callable[[], Result]) -> Result:
        """Do ``action`` with the rows in place, from its start again whenever a worker is lost."""
        if self._is_retrying:
            return action()
        losses, self._is_retrying = LostWorkers(), True
        try:
            while True:
                try:
                    if not self._is_distributed:
                        self._distribute()
                    if self._may_grow:
                        self._grow()
                    return action()
                except WorkerLost as loss:
                    self.close()
                    losses.add(loss)
        finally:
            self._is_retrying = False

    def stop_growing(self) -> None:
        self._may_grow = False
        self._demand.withdraw()

    def _grow(self) -> None:
        wanted = useful_workers(self.shape[0])
        newcomers = self._demand.newcomers(self.actors.workers, wanted)
        if not newcomers or self.count + len(newcomers) < min(wanted, _LEAST_GROWTH * self.count):
            return
        # The present actors stay until the new ones are ready, since the fit can do without those.
        spare, before = self.actors, (self.count, self.shape)
        try:
            self._distribute()
            self.holding = {}
        except Exception as error:
            spare, self.actors, (self.count, self.shape) = self.actors, spare, before
            if not isinstance(error, WorkerLost):
                self.stop_growing()
                warn(f"The fit goes on without the workers that joined. {error}", RuntimeWarning)
        finally:
            if spare is not self.actors:
                spare.close()

    def close(self) -> None:
        self._demand.withdraw()
        if self.actors is not None:
            self.actors.close()
        self._is_distributed, self.holding = False, {}

    def _distribute(self) -> None:
        workers, partitions = find_workers(self._client), None
        if self.is_lazy:
            partitions = Partitions(self._client, self._source, self._takes)
            self.shape, self.head = partitions.shape, partitions.head
            workers = find_workers(self._client)  # Reading may have made the cluster adapt.
        workers = workers[: self.shape[0]]
        self.count = count = len(workers)
        members = range(count)
        pieces = [partitions.pieces(m, count) if partitions else [] for m in members]
        del partitions  # Dask can then drop each one as soon as it has been cut up.
        arguments = [(m, count, *pieces[m]) for m in members]
        try:
            self.actors = ActorGroup(self._client, workers, Shard, arguments)
        finally:
            # Left to the garbage collector, they would take memory and keep their workers on.
            for piece in chain(*pieces):
                piece.release()
        if self.is_lazy:
            self._check_unchanged(self.interleave(self.actors.ask_all(members, ("checksums",))))
        else:
            for member in members:  # One at a time, so that the client holds no second copy.
                self.actors.ask_each({member: ("load", self._source[member::count])})
        self._is_distributed = True

    def _check_unchanged(self, checksums: Any) -> None:
        if self.checksums is not None and not np.array_equal(checksums, self.checksums):
            raise ValueError(
                "X was read again when the workers changed, and gave other rows or another order. "
                "Write it to Parquet files first, and leave those unchanged during the fit."
            )
        self.checksums = checksums

    def interleave(self, parts: list[Any]) -> Any:
        """One value for each row, from each worker's values."""
        whole = np.empty(self.shape[0], parts[0].dtype)
        for member, part in enumerate(parts):
            whole[member :: self.count] = part
        return whole

    def places_by_owner(self, index: Indices) -> dict[int, Indices]:
        """For each worker that has some of these rows, their places in ``index``."""
        owners = index % self.count
        order, counts = np.argsort(owners, kind="stable"), np.bincount(owners)
        spans = enumerate(np.split(order, np.cumsum(counts)))
        return {member: places for member, places in spans if len(places)}

    def __getitem__(self, index: Indices) -> Matrix:
        """The last rows fetched are kept, since a block's rows are soon wanted again."""
        if not self.is_lazy:
            return self._source[index]
        if not len(index):
            return self[np.zeros(1, np.int64)][:0]
        wanted = index.tolist()
        if missing := set(wanted).difference(self._place_of):
            self.keep(set(wanted), self.with_retries(lambda: self._fetch(missing)))
        return self._recent[np.array([self._place_of[name] for name in wanted])]

    def _fetch(self, missing: set[int]) -> list[tuple[Indices, Matrix]]:
        index = np.array(sorted(missing))
        own = {member: index[places] for member, places in self.places_by_owner(index).items()}
        pieces = self.actors.ask_each({m: ("take", rows // self.count) for m, rows in own.items()})
        return list(zip(own.values(), pieces, strict=True))

    def keep(self, old: set[int], new: list[tuple[Indices, Matrix]]) -> None:
        """Of the recent rows keep only ``old``, and add these, each batch with its places."""
        if held := list(old.intersection(self._place_of)):
            new = [(np.array(held), self._recent[[self._place_of[h] for h in held]]), *new]
        names, pieces = zip(*new, strict=True)
        self._recent = stack(list(pieces))
        self._place_of = {name: place for place, name in enumerate(np.concatenate(names).tolist())}

    def column_moments(self, weights: Floats) -> Moments:
        def pool() -> Moments:
            own = {m: w for m in range(self.count) if (w := weights[m :: self.count]).any()}
            replies = self.actors.ask_each({m: ("moments", w) for m, w in own.items()})
            pairs = zip(own.values(), replies, strict=True)
            return Moments.pooled([Moments(w.sum(), *reply) for w, reply in pairs])

        return self.with_retries(pool)
