"""Clusters under ``adapt``. Their workers are threads of this process, which start at once."""

import logging
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

import widemargin as wm

cluster = pytest.importorskip("widemargin.cluster", exc_type=ImportError)
da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")

from widemargin.cluster.jobs import spread_rows  # noqa: E402
from widemargin.cluster.shard import Shard  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # As for a lost worker.

PATIENCE = 30
ARRIVED = set()


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setattr("widemargin.cluster.demand._LOOK_EVERY", 0)
    monkeypatch.setattr("widemargin.cluster.demand._BALANCED_ROWS", 100)
    monkeypatch.setattr("widemargin.cluster.actors._POLL", 0.02)
    ARRIVED.clear()

    def client_of(workers, threads=1):
        machines = distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            memory_limit=distributed.system.MEMORY_LIMIT,  # With none, Dask retires no worker.
        )
        stack.enter_context(machines)
        return stack.enter_context(distributed.Client(machines, set_as_default=False))

    with ExitStack() as stack:
        yield client_of


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def with_actors(client):
    return sum(bool(worker.actors) for worker in list(client.cluster.scheduler.workers.values()))


def wait_for_three():
    """A job that cannot end until two more workers have joined in."""
    ARRIVED.add(threading.get_ident())
    wait_until(lambda: len(ARRIVED) >= 3)
    return 1.0


@pytest.mark.parametrize(("store", "threads"), [(np.asarray, 1), (da.from_array, 2)])
def test_a_fit_grows_a_cluster_from_nothing_and_gives_it_back(start, rings, store, threads):
    client, (X, y), used = start(0, threads), rings, []
    client.cluster.adapt(minimum=0, maximum=3, interval="20ms")

    def each_round(_):
        used.append(with_actors(client))
        wait_until(lambda: len(client.nthreads()) == 3)

    with cluster.connect(client, timeout=PATIENCE):
        grown = wm.SVC(C=5, callback=each_round).fit(store(X), y).certificate_
    assert used[-1] == 3
    assert grown.converged
    assert grown.dual == pytest.approx(wm.SVC(C=5).fit(X, y).certificate_.dual, rel=1e-5)
    wait_until(lambda: not client.nthreads())


def test_workers_with_rows_are_not_retired(start, rings):
    client, counts = start(3), []
    adaptive = client.cluster.adapt(minimum=0, interval="1h", wait_count=1)

    def each_round(_):
        client.sync(adaptive.adapt)
        counts.append(len(client.nthreads()))

    with pytest.MonkeyPatch.context() as patch, cluster.connect(client):
        patch.setattr("widemargin.cluster.demand._BALANCED_ROWS", 10**6)  # It asks for only one.
        wm.SVC(callback=each_round).fit(*rings)
    assert set(counts) == {3}


def test_a_fit_stays_put_if_its_rows_cannot_be_read_again(start, rings, monkeypatch):
    client, (X, y), checksums = start(1), rings, Shard.checksums

    def each_round(_):
        monkeypatch.setattr(Shard, "checksums", lambda shard: checksums(shard) + 1)
        client.cluster.scale(2)
        client.wait_for_workers(2, PATIENCE)

    with pytest.warns(RuntimeWarning, match="goes on without") as caught, cluster.connect(client):
        stayed = wm.SVC(callback=each_round).fit(da.from_array(X), y).certificate_
    assert len(caught) == 1
    assert stayed.dual == pytest.approx(wm.SVC().fit(X, y).certificate_.dual, rel=1e-5)


@pytest.fixture
def one_to_three(start, monkeypatch):
    # Jobs reach the workers as copies, so they find the shared set through a module.
    monkeypatch.setattr(cluster, "wait_for_three", wait_for_three, raising=False)
    client = start(1)
    client.cluster.adapt(minimum=1, maximum=3, interval="20ms")
    with cluster.connect(client):
        yield client


def test_a_search_takes_in_workers_while_its_settings_run(one_to_three, rings):
    search = wm.SVMSearchCV(wm.SVC(), {"gamma": [0.1, 0.3, 1]}, cv=2, refit=False)
    search.set_params(scoring=lambda *_: cluster.wait_for_three())
    search.fit(rings[0][:100], rings[1][:100])
    assert list(search.cv_results_["mean_test_score"]) == [1, 1, 1]


def test_prediction_takes_in_workers(one_to_three):
    X = np.arange(150_000)
    found = spread_rows(one_to_three, lambda rows: {"x": rows * cluster.wait_for_three()}, X)
    assert np.array_equal(found["x"], X)
