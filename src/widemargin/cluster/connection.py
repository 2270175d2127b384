"""Reaching a cluster, or starting one, for the length of a block."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from numbers import Integral

from distributed import Client, LocalCluster, default_client

from widemargin.cluster.actors import find_workers
from widemargin.cluster.backend import DaskBackend
from widemargin.cluster.demand import keeping_workers
from widemargin.estimators.fitting.plan import planning
from widemargin.runtime.threads import permitted_cores


@contextmanager
def connect(scheduler: str | Client, *, timeout: float = 10.0) -> Iterator[Client]:
    """Run the machines and searches that are fitted in this block on a Dask cluster.

    Parameters
    ----------
    scheduler : str or distributed.Client
        An address such as ``"tcp://10.0.0.5:8786"``, or a client of your own, which is left open.
    timeout : float, default=10.0
        Seconds to wait for the scheduler, and then for its first worker. An adaptive cluster that
        has none is asked for one.

    Yields
    ------
    distributed.Client
        The client.

    Raises
    ------
    ConnectionError
        If no scheduler answers in time, or it has no workers.
    ValueError
        If ``scheduler`` is neither an address nor a client.
    """
    with ExitStack() as stack:
        if isinstance(scheduler, Client):
            client = scheduler
        else:
            client = stack.enter_context(_reach(scheduler, timeout))
        stack.enter_context(keeping_workers(client))
        find_workers(client, timeout)
        with closing(DaskBackend(client)) as backend, planning(backend=backend):
            yield client


def _reach(address: str, timeout: float) -> Client:
    # Given no address, Dask would start a cluster of its own.
    if not (isinstance(address, str) and address.strip()):
        raise ValueError(f"scheduler must be an address or a distributed.Client, not {address!r}.")
    try:
        return Client(address.strip(), timeout=timeout, direct_to_workers=True)
    except OSError as error:
        raise ConnectionError(
            f"No Dask scheduler answered at {address} within {timeout:g} seconds. Check the "
            "address and the port, and that `dask scheduler` is running there."
        ) from error
    except ValueError as error:
        raise ValueError(
            f"{address!r} is not a scheduler's address, such as tcp://10.0.0.5:8786: {error}"
        ) from error


@contextmanager
def local(workers: int) -> Iterator[Client]:
    """Start a cluster on this machine's loopback interface, and ``connect`` to it.

    The workers are new processes that import the main script, so a script must call this under
    ``if __name__ == "__main__":``.

    Parameters
    ----------
    workers : int
        The number of worker processes. They share the permitted cores.

    Yields
    ------
    distributed.Client
        The client of the new cluster.

    Raises
    ------
    ValueError
        If ``workers`` is not a whole number, 1 or more.
    """
    if not (isinstance(workers, Integral) and workers >= 1):
        raise ValueError(f"workers must be a whole number, 1 or more, not {workers!r}.")
    with _started(workers, processes=True) as client:
        yield client


@contextmanager
def default_cluster() -> Iterator[Client]:
    """That of the user's client, if there is one. Or else threads of this process."""
    try:
        cluster = connect(default_client())
    except ValueError:
        cluster = _started(1, processes=False)
    with cluster as client:
        yield client


@contextmanager
def _started(workers: int, processes: bool) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=workers,
        processes=processes,
        protocol="tcp://",
        threads_per_worker=max(1, permitted_cores() // workers),
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # Even with no dashboard, Dask serves health checks.
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster, direct_to_workers=True) as client, connect(client):
        yield client
