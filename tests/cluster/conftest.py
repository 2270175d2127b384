from contextlib import closing

import pytest


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """One scheduler and two workers."""
    from benchmarks.loopback import Loopback

    with closing(Loopback(tmp_path_factory.mktemp("dask"))) as started:
        started.start(workers=2)
        yield started
