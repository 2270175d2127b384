"""Results from the literature, on the public data sets."""

import pytest

from benchmarks import data, published


@pytest.fixture(autouse=True)
def _data_sets(data_dir, monkeypatch):
    monkeypatch.setattr(data, "DATA", data_dir)


def test_the_libsvm_guides_accuracies():
    measured = [accuracy for _, _, accuracy in published.guide_rows()]
    assert measured == pytest.approx([66.925, 96.15, 96.875], abs=0.1)


@pytest.mark.slow
def test_usps_one_against_the_rest():
    cubic, network = published.usps_errors()
    assert cubic <= 4.5
    assert network <= 6.0
