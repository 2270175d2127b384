"""Loaders for the public data sets that the benchmarks use."""

import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file, make_friedman1
from sklearn.preprocessing import StandardScaler

DATA = Path(os.environ.get("WIDEMARGIN_DATA", "../shared/data"))
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.


def vectors(name, n_features=None):
    """A LIBSVM text file of ``vectors/``, as a CSR matrix and its labels."""
    path = DATA / "vectors" / name
    with path.open("rb") if path.exists() else lzma.open(f"{path}.xz") as file:
        X, y = load_svmlight_file(file, n_features=n_features)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def split(name, dense=True):
    """Training rows, their labels, test rows and their labels."""
    X, y = vectors(name)
    X_test, y_test = vectors(f"{name}.t", X.shape[1])
    return (X.toarray(), y, X_test.toarray(), y_test) if dense else (X, y, X_test, y_test)


def standardised(X, y, X_test, y_test):
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(X_test), y_test


def fashion(classes=range(10)):
    parts = []
    for part in ("train", "t10k"):
        with gzip.open(FASHION / f"{part}-images-idx3-ubyte.gz") as file:
            pixels = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)
        with gzip.open(FASHION / f"{part}-labels-idx1-ubyte.gz") as file:
            labels = np.frombuffer(file.read(), np.uint8, offset=8)
        chosen = np.isin(labels, classes)
        parts += [pixels[chosen] / 255, labels[chosen].astype(float)]
    return tuple(parts)


def california():
    """Complete rows and numeric columns. It has no test file: the training rows are predicted."""
    table = pd.read_csv(DATA / "tables" / "california_housing.csv.xz").dropna()
    y = table.pop("median_house_value").to_numpy() / 1e5
    X = np.ascontiguousarray(table.select_dtypes("number"))
    return standardised(X, y, X, y)


def noisy(rows, features=10, flipped=0.1, seed=0):
    """Gaussian rows split by a curved surface, with a share of the labels flipped."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows + 10_000, features))
    y = np.sign(X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.5 * X[:, 3])
    y[rng.random(len(y)) < flipped] *= -1
    return _held_out(X, y, rows)


def _held_out(X, y, rows):
    return X[:rows], y[:rows], X[rows:], y[rows:]


def flights(rows):
    """Whether a flight arrives over 15 minutes late, from what is known as it leaves."""
    table = pd.read_csv(DATA / "tables" / "nycflights13.csv.xz").dropna(subset="arr_delay")
    table = table.sample(rows + 5000, random_state=0)
    known = ["month", "day", "sched_dep_time", "sched_arr_time", "dep_delay", "distance"]
    X = np.ascontiguousarray(pd.get_dummies(table[[*known, "origin"]]), float)
    return standardised(*_held_out(X, np.where(table.arr_delay > 15, 1.0, -1.0), rows))


def mammography():
    table = pd.read_csv(DATA / "tables" / "mammography.csv.xz", header=None)
    X, y = np.ascontiguousarray(table.iloc[:, :-1]), pd.factorize(table.iloc[:, -1])[0]
    return standardised(X, y.astype(float), X, y)


def splice():
    """Sixty letters of DNA, one-hot, in three classes."""
    table = pd.read_csv(DATA / "sequences" / "uci_splice.data.xz", header=None)
    letters = np.array([list(sequence.strip()) for sequence in table[2]])
    X = (letters[:, :, None] == np.array(list("ACGT"))).reshape(len(table), -1).astype(float)
    y = pd.factorize(table[0])[0].astype(float)
    return X, y, X, y


def clusters(rows, features, classes, spread, seed=0):
    """Each class is three Gaussian clusters, whose centres lie ``spread`` from the origin."""
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((3 * classes, features)) * spread / np.sqrt(features)
    cluster = rng.integers(len(centres), size=rows + 2000)
    X = centres[cluster] + rng.standard_normal((len(cluster), features))
    return _held_out(X, (cluster % classes).astype(float), rows)


def like_embeddings(rows, features, classes, dtype=np.float64, seed=0):
    """Unit vectors of full rank with a falling spectrum. A noisy function of them is the target.

    With no ``classes`` it is a number.
    """
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((rows + 2000, 48))
    mixing = rng.standard_normal((48, features)) / np.sqrt(np.arange(1, 49))[:, None]
    X = np.tanh(hidden @ mixing / 2) + 0.3 * rng.standard_normal((len(hidden), features)) + 0.2
    scores = np.tanh(hidden[:, :12] @ rng.standard_normal((12, 32)) / 3)
    scores = scores @ rng.standard_normal((32, classes or 1)) / 4
    scores += 0.15 * rng.standard_normal(scores.shape)
    y = scores.argmax(axis=1).astype(float) if classes else scores[:, 0]
    return _held_out((X / np.linalg.norm(X, axis=1, keepdims=True)).astype(dtype), y, rows)


def friedman(rows):
    X, y = make_friedman1(rows + 2000, noise=1.0, random_state=0)
    return standardised(*_held_out(X, y / y.std(), rows))
