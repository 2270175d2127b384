import gc
import os
from pathlib import Path

import numpy as np
import pytest

FIXTURES = "command", "compiled", "models", "peers", "sequences"
pytest_plugins = [f"tests.fixtures.{name}" for name in FIXTURES]


def pytest_collection_finish():
    gc.freeze()  # Or else each full collection walks through all libraries and all tests.


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets. Tests that need it are skipped without it."""
    folder = Path(os.environ.get("WIDEMARGIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no data sets at {folder}: set WIDEMARGIN_DATA")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rings():
    """Overlapping classes, so that a fit takes many rounds, and sets rows aside."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    return X, np.linalg.norm(X, axis=1) + rng.normal(0, 0.3, len(X)) > 1.8
