"""How the kernel machines' cost follows size and cache, and how near it is to the floor.

python -m benchmarks.scaling [small] [row] [precision] [warm] [cache] [growth] [memory] [floor]
"""

import argparse
import multiprocessing
import pickle
from copy import copy
from itertools import combinations
from statistics import median

import numpy as np
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.utils import shuffle

import widemargin as wm
from benchmarks import data
from benchmarks.contenders import warm_up
from benchmarks.measuring import measured, timed
from benchmarks.workloads import ALL, SECOND, SUITE
from widemargin.gram.vector import vector_gram
from widemargin.kernels import RBF
from widemargin.samples.vectors import Vectors


def interleaved(calls, repeats):
    """The median seconds of each call, after one untimed round."""
    rounds = [[timed(call)[0] for call in calls] for _ in range(repeats + 1)]
    return [median(times[1:]) for times in zip(*rounds, strict=True)]


def estimator(name, library=wm, **changes):
    workload = ALL[name]
    return getattr(library, workload.machine)(**workload.parameters, **changes)


def fitter(model, X, y):
    return lambda: model.fit(X, y)


def small():
    heart, labels = data.vectors("heart_scale")
    sets = {
        "heart_scale": (heart.toarray(), labels),
        "heart_scale, sparse": (heart, labels),
        "iris": load_iris(return_X_y=True),
    }
    for name, (X, y) in sets.items():
        ours, theirs = interleaved([fitter(each.SVC(), X, y) for each in (wm, svm)], 101)
        print(f"{name}: fit {1e3 * ours:.2f} ms, {ours / theirs:.2f}x scikit-learn's time")


def row():
    """One row. Both libraries are trained on at most 5,000 rows, which scikit-learn can afford."""
    for name in ("a9a", "ijcnn1", "fashion-0v6", "letter", "california", "reuters"):
        X, y, X_test, _ = ALL[name].load()
        step, first = 1 + len(y) // 5000, X_test[:1]
        models = [estimator(name, each).fit(X[::step], y[::step]) for each in (wm, svm)]
        ours, theirs = interleaved([lambda m=m, x=first: m.predict(x) for m in models], 101)
        print(f"{name}: one row {1e3 * ours:.2f} ms, {ours / theirs:.2f}x scikit-learn's time")


def tile_product(X, gamma, columns):
    """A call that computes and sums ``columns`` whole kernel columns, as the search does."""
    gram, rows = vector_gram(RBF(gamma), Vectors.of(X), 0), np.arange(len(X))
    source, cols = getattr(gram, "source", gram), rows[:columns]
    return lambda: source.approx_matvec(rows, cols, np.ones(len(cols)))


def precision():
    """Each time with a model that has never predicted, so float32 pays for its trial."""
    for name, workload in SUITE.items():
        X, y, X_test, _ = workload.load()
        stored = pickle.dumps(estimator(name).fit(X, y))

        def seconds(precision, stored=stored, X_test=X_test):
            return timed(pickle.loads(stored).set_params(precision=precision).predict, X_test)[0]

        rounds = [(seconds("float64"), seconds("float32")) for _ in range(9)]
        double, single = map(median, zip(*rounds, strict=True))
        print(f"{name}: {double:.3f} s; float32 takes {single / double:.2f}x that")


def warm():
    """A warm start after the last 5% of the shuffled rows have been added."""
    for name in ("a9a", "ijcnn1", "fashion-0v6", "letter", "california", "embedded-384"):
        X, y = shuffle(*ALL[name].load()[:2], random_state=0)
        first = int(len(y) / 1.05)
        earlier = estimator(name, warm_start=True).fit(X[:first], y[:first])
        fits = [fitter(estimator(name), X, y), lambda m=earlier, X=X, y=y: copy(m).fit(X, y)]
        cold, again = interleaved(fits, 3)
        print(f"{name}: {cold:.2f} s, {again:.2f} s from a warm start, {cold / again:.1f}x")


def cache():
    """A fit would fill a float32 column for each support vector. Narrow rows use no cache."""
    for name in ("embedded-binary",):
        X, y, _, _ = ALL[name].load()
        model = estimator(name).fit(X, y)
        wanted = 4 * max(rows * support for rows, support in problem_sizes(model, y)) / 2**20
        tenth = estimator(name, cache_size=wanted / 10)
        ample, scant = interleaved([fitter(model, X, y), fitter(tenth, X, y)], 3)
        print(
            f"{name}: {ample:.2f} s; with {wanted / 10:.1f} MB {scant:.2f} s, {scant / ample:.2f}x"
        )


def problem_sizes(model, y):
    """The rows and the support vectors of each binary problem."""
    if not hasattr(model, "classes_"):
        return [(len(y), len(model.support_))]
    counts = np.unique(y, return_counts=True)[1]
    used = np.split(model.dual_coef_ != 0, np.cumsum(model.n_support_)[:-1], axis=1)
    pairs = combinations(range(len(counts)), 2)
    return [(counts[a] + counts[b], used[a][b - 1].sum() + used[b][a].sum()) for a, b in pairs]


def floor():
    """The floor is one kernel value for each row and support vector, at the tile loop's rate."""
    for name in [*SUITE, *(each for each in SECOND if each != "flights")]:
        X, y, _, _ = ALL[name].load()
        model = estimator(name)
        warm_up(model, X, y, X)
        seconds, _ = timed(model.fit, X, y)
        entries = sum(rows * support for rows, support in problem_sizes(model, y))
        sample = X[:12_000]
        rate = len(sample) * 2000 / interleaved([tile_product(sample, model.gamma, 2000)], 3)[0]
        cost = f"{entries / 1e6:.0f} million values at {rate / 1e6:.0f} million a second"
        print(
            f"{name}: {cost} is {entries / rate:.2f} s; the fit is {seconds * rate / entries:.1f}x"
        )


def _fit_alone(make, rows, parameters):
    X, y = make(rows)[:2]
    model = wm.SVC(**parameters)
    warm_up(model, X, y, X)
    seconds, megabytes = measured(model.fit, X, y)
    assert model.certificate_.converged
    return seconds, megabytes, len(model.support_), X.nbytes / 2**20


def in_new_process(*arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_fit_alone, arguments)


def growth():
    for rows in (20_000, 50_000, 100_000, 200_000):
        seconds, megabytes, support, _ = in_new_process(data.noisy, rows, {"gamma": 0.1})
        each = f"{1e9 * seconds / rows / support:.2f} ns for each row and support vector"
        print(f"{rows:,} rows: {seconds:.2f} s, +{megabytes:.0f} MB, {support:,} vectors, {each}")


def wide_rows(rows):
    """Distinct rows, in classes that are nearly apart."""
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], rows)
    return rng.standard_normal((rows, 123)) + 0.3 * y[:, None], y


def memory():
    """Ten times a9a's rows, at its width."""
    parameters = {"gamma": 0.002}
    seconds, megabytes, support, size = in_new_process(wide_rows, 325_610, parameters)
    copies = f"{megabytes / size:.1f} copies of the {size:.0f} MB of rows"
    print(f"{seconds:.1f} s, {support:,} vectors, +{megabytes:.0f} MB: {copies}")


PARTS = {
    part.__name__: part for part in (small, row, precision, warm, cache, growth, memory, floor)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    for name in parser.parse_args().parts:
        print(f"# {name}", flush=True)
        PARTS[name]()
