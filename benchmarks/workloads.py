"""The problems that the kernel machines are timed on. Kernels are Gaussian unless one is named."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from benchmarks import data, embeddings


@dataclass(frozen=True)
class Workload:
    """``load`` gives training rows, their targets, rows to predict and theirs."""

    load: Callable[[], tuple]
    parameters: dict = field(default_factory=dict)
    machine: str = "SVC"


def _file(name, dense=True):
    return partial(data.split, name, dense)


def _standardised(name):
    return lambda: data.standardised(*data.split(name))


def _briefly(name, dense=True):
    """With few rows to predict, where the peers would take a minute over the test file."""

    def load():
        X, y, X_test, y_test = data.split(name, dense)
        return X, y, X_test[:500], y_test[:500]

    return load


def _cod_rna():
    X, y, X_test, y_test = data.standardised(*data.split("cod-rna"))
    return X, y, X_test[::20].copy(), y_test[::20]


def _in_float32(load):
    return lambda: tuple(part.astype(np.float32) if part.ndim == 2 else part for part in load())


def _abalone():
    X, y = data.vectors("abalone_scale")
    return X.toarray(), y, X.toarray(), y


def _continuous():
    """Wide, dense and off any lattice: none of the tricks for pixels or zeros applies."""
    X, y, X_test, y_test = data.noisy(15_000, 20, flipped=0.02, seed=1)
    mixing = np.random.default_rng(2).standard_normal((20, 300)) / np.sqrt(300)
    return X @ mixing, y, X_test @ mixing, y_test


SUITE = {
    "a9a": Workload(_file("a9a"), {"C": 1, "gamma": 0.05}),
    "ijcnn1": Workload(_file("ijcnn1"), {"C": 32, "gamma": 2}),
    "w8a": Workload(_file("w8a"), {"C": 8, "gamma": 0.05}),
    "fashion-0v6": Workload(partial(data.fashion, [0, 6]), {"C": 10, "gamma": 0.01}),
    "fashion": Workload(data.fashion, {"C": 10, "gamma": 0.01}),
    "usps": Workload(_file("usps"), {"C": 8, "gamma": 1 / 128}),
    "letter": Workload(_file("letter.scale"), {"C": 16, "gamma": 2}),
    "shuttle": Workload(_standardised("shuttle"), {"C": 100, "gamma": 1}),
    "california": Workload(data.california, {"C": 10, "gamma": 0.5, "epsilon": 0.1}, "SVR"),
}

_clusters, _embedded = (partial(partial, make) for make in (data.clusters, data.like_embeddings))
SECOND = {
    "clusters-5": Workload(_clusters(2000, 20, 5, 3), {"C": 3, "gamma": 0.04}),
    "clusters-12": Workload(_clusters(8000, 40, 12, 4.5), {"C": 10, "gamma": 0.016}),
    "clusters-30": Workload(_clusters(15_000, 128, 30, 6), {"C": 3, "gamma": 0.006}),
    "splice": Workload(data.splice, {"C": 4, "gamma": 0.02}),
    "mammography": Workload(data.mammography, {"C": 100, "gamma": 0.5}),
    "noisy-10000": Workload(partial(data.noisy, 10_000, 16, 0.15, 5), {"C": 10, "gamma": 0.06}),
    "noisy-20000": Workload(
        _in_float32(partial(data.noisy, 20_000, 50, 0.05, 6)), {"C": 1, "gamma": 0.02}
    ),
    "friedman": Workload(
        partial(data.friedman, 12_000), {"C": 3, "gamma": 0.1, "epsilon": 0.02}, "SVR"
    ),
    "regression-256": Workload(
        _embedded(8000, 256, 0), {"C": 1, "gamma": 1, "epsilon": 0.02}, "SVR"
    ),
    "r8-minilm": Workload(embeddings.r8, {"C": 10, "gamma": 1}),
    "embedded-384": Workload(_embedded(16_000, 384, 2, np.float32), {"C": 3, "gamma": 1}),
    "embedded-768": Workload(_embedded(10_000, 768, 10), {"C": 10, "gamma": 1}),
    "embedded-1536": Workload(_embedded(6000, 1536, 5, np.float32), {"C": 1, "gamma": 1}),
    "cod-rna": Workload(_cod_rna, {"C": 10, "gamma": 0.5}),
    "flights": Workload(partial(data.flights, 300_000), {"C": 1, "gamma": 0.11}),
}

AWKWARD = {
    "noisy-C1000": Workload(partial(data.noisy, 6000), {"C": 1000, "gamma": 0.1}),
    "a9a-cubic": Workload(_file("a9a"), {"kernel": "poly", "gamma": 0.05, "coef0": 1}),
    "reuters": Workload(_file("reuters_moneyfx", False), {"C": 10, "gamma": 1}),
    "sector": Workload(_briefly("sector.scale", False), {"C": 10, "gamma": 1}),
    "embedded-binary": Workload(_embedded(8000, 1536, 2), {"C": 10, "gamma": 1}),
    "a9a-nu": Workload(_file("a9a"), {"nu": 0.38, "gamma": 0.05}, "NuSVC"),
    "ijcnn1-one-class": Workload(_briefly("ijcnn1"), {"nu": 0.1, "gamma": 2}, "OneClassSVM"),
}

# Never used in tuning.
OUTSIDE = {
    "abalone": Workload(_abalone, {"C": 32, "gamma": 1, "epsilon": 0.5}, "SVR"),
    "continuous-300": Workload(_continuous, {"C": 10, "gamma": 0.05}),
    "fashion-2v4": Workload(partial(data.fashion, [2, 4]), {"C": 3, "gamma": 0.02}),
    "noisy-30000": Workload(partial(data.noisy, 30_000, 25, 0.03, 3), {"C": 2, "gamma": 0.04}),
}

LINEAR = {"a9a-linear": Workload(_file("a9a"), {"kernel": "linear"})}

GROUPS = {
    "suite": SUITE,
    "second": SECOND,
    "awkward": AWKWARD,
    "outside": OUTSIDE,
    "linear": LINEAR,
}
ALL = {name: workload for group in GROUPS.values() for name, workload in group.items()}
