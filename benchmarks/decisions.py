"""Costs, thresholds and intervals on unseen rows, and the speed of validation and of wide tables.

python -m benchmarks.decisions [PART ...]
"""

import argparse
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import kstest
from sklearn import model_selection, svm
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from benchmarks.accuracy import TABLES, Split
from benchmarks.measuring import timed


def _splits(name, count):
    load, measure = TABLES[name]
    X, y = load()
    return (Split(X, y, measure, len(y) * 7 // 10, seed) for seed in range(count))


def _least(function, *arguments, repeats=3):
    return min(timed(function, *arguments)[0] for _ in range(repeats))


def costs():
    """German credit: class 2 is a bad risk."""

    def cost(truth, predicted):
        return np.mean(5 * ((truth == 2) & (predicted == 1)) + ((truth == 1) & (predicted == 2)))

    found = []
    for split in _splits("german", 10):
        model, X = split.train(cost={(2, 1): 5}).model, split.X_test
        scoring = make_scorer(cost, greater_is_better=False)
        peer = model_selection.TunedThresholdClassifierCV(clone(model), scoring=scoring)
        answers = {
            "cost={(2, 1): 5}": model.predict(X),
            "TunedThresholdClassifierCV": peer.fit(split.X, split.y).predict(X),
            "refusing everyone": np.full(len(X), 2),
            "no cost given": split.train().model.predict(X),
        }
        found.append({name: cost(split.y_test, own) for name, own in answers.items()})
    print(pd.DataFrame(found).mean().round(3).to_string())


def recall():
    found = [
        wm.evaluate(
            split.train(threshold="recall=0.9").model, split.X_test.assign(target=split.y_test)
        )
        for split in _splits("mammography", 10)
    ]
    print(pd.DataFrame(found)[["recall", "precision"]].agg(["mean", "min", "max"]).round(3))


def intervals():
    for name in ("california", "abalone"):
        parts = []
        for split in _splits(name, 3):
            model = split.train(interval=0.9).model
            (lower, upper), truth = model.predict_interval(split.X_test).T, split.y_test.to_numpy()
            fifth = pd.qcut(model.predict(split.X_test), 5, labels=False)
            inside = (lower <= truth) & (truth <= upper)
            parts.append(pd.DataFrame({"fifth": fifth, "coverage": inside, "width": upper - lower}))
        print(name, "coverage of each split:", *(f"{part.coverage.mean():.3f}" for part in parts))
        print(pd.concat(parts).groupby("fifth").mean().T.round(3).to_string())


def _wide_noise(seed):
    X = np.random.default_rng(seed).normal(size=(60, 20_000))
    return pd.DataFrame(X).add_prefix("gene").assign(y=np.tile(["ill", "well"], 30))


def noise(seeds=20):
    """60 x 20,000 with selection and tuning."""
    train = partial(wm.train, target="y", select=20, permutations=9)
    found = pd.DataFrame(train(_wide_noise(seed), seed=seed).scores for seed in range(seeds))
    print(found[["accuracy", "roc_auc", "p_value"]].agg(["mean", "sem"]).round(3))
    spread = found.p_value - np.random.default_rng(0).uniform(0, 0.1, seeds)  # They come in tenths.
    print(sorted(found.p_value), f"Kolmogorov-Smirnov p: {kstest(spread, 'uniform').pvalue:.2f}")


def wide():
    with tempfile.TemporaryDirectory() as folder:
        table = _wide_noise(0)
        counts = table.iloc[:, :-1].mul(2).add(5).rpow(2).astype(int).assign(y=table.y)
        for title, each in {
            "4 decimals": table.round(4),
            "17 digits": table,
            "counts": counts,
        }.items():
            each.to_csv(path := f"{folder}/genes.csv", index=False)
            ours = _least(partial(wm.train, path, "y", tune=False, output=f"{folder}/m.wm"))
            theirs = _least(pd.read_csv, path)
            print(
                f"{title}: train {ours:.2f} s, read_csv {theirs:.2f} s, ratio {ours / theirs:.1f}"
            )


def validation():
    """1,000 rows of 20 features, with classes that overlap more and less."""
    peer = make_pipeline(StandardScaler(), svm.SVC())
    for apart in (1, 3):
        X, y = make_classification(1000, 20, class_sep=apart, random_state=0)
        train = partial(wm.train, pd.DataFrame(X).assign(y=y), "y", tune=False)
        loo = partial(model_selection.cross_val_score, cv=model_selection.LeaveOneOut(), n_jobs=-1)
        permuted = partial(model_selection.permutation_test_score, n_permutations=200, n_jobs=-1)
        scaled = StandardScaler().fit_transform(X)
        pairs = {
            "leave-one-out": (partial(train, folds="loo"), partial(loo, svm.SVC(), scaled, y)),
            "200 permutations": (partial(train, permutations=200), partial(permuted, peer, X, y)),
        }
        for title, calls in pairs.items():
            ours, theirs = (_least(call, repeats=2) for call in calls)
            print(f"class_sep {apart}, {title}: {ours:.2f} s, {theirs:.1f} s, {theirs / ours:.0f}x")


def targets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 384))
    Y = np.tanh(X @ rng.normal(size=(384, 10)) / 20) + rng.normal(0, 0.2, (5000, 10))
    for machine, y in (wm.SVR(), Y), (wm.SVC(), Y > 0):
        one, ten = _least(machine.fit, X, y[:, 0]), _least(wm.MultiTarget(machine).fit, X, y)
        print(f"{machine}: one {one:.2f} s, ten {ten:.2f} s, ratio {ten / one:.1f}")


PARTS = {f.__name__: f for f in (costs, recall, intervals, noise, wide, validation, targets)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        print(f"\n{name}", flush=True)
        PARTS[name]()


if __name__ == "__main__":
    main()
