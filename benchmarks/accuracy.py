"""``kernel="auto"`` beside gradient boosting and the Gaussian search, on test rows of real tables.

    python -m benchmarks.accuracy [TABLE ...] [--sizes small large] [--rivals tuned noise ...]

Scores are auROC, R2 or, with many classes, accuracy. A table has five splits with up to 2,000
training rows and, if it has more, two with up to 30,000. Each rival's column gives its mean score,
our lead over it, and two standard errors of that lead. ``printed`` is the score that ``train`` gave
for itself, and ``noise`` is ours with twenty more columns of noise. With ``--beside PROGRAM``, the
last column has the seconds that another version's ``widemargin train`` takes on the first split.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import loguniform
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterSampler, cross_val_score, train_test_split

import widemargin as wm
from benchmarks import data
from benchmarks.measuring import timed

SIZES = {"small": (2000, 5), "large": (30_000, 2)}  # The most training rows, and the splits.
_MOST_TEST_ROWS, _NOISE_COLUMNS = 10_000, 20
_BOOSTING = {
    "learning_rate": loguniform(0.02, 0.3),
    "max_iter": [100, 300, 1000],
    "max_leaf_nodes": [4, 8, 16, 31, 64, 128],
    "min_samples_leaf": [2, 5, 10, 20, 50],
    "l2_regularization": loguniform(1e-3, 10),
    "max_features": [0.3, 0.6, 1.0],
}


def _table(file, target=-1, **options):
    table = pd.read_csv(data.DATA / "tables" / file, **options).rename(columns=str)
    return table, table.pop(table.columns[target] if isinstance(target, int) else target)


def _vectors(name):
    X, y = data.vectors(name)
    return pd.DataFrame(X.toarray()).rename(columns=str), pd.Series(y)


def _flights():
    """Whether a flight arrives over 15 minutes late, from its timetable alone."""
    table, delay = _table("nycflights13.csv.xz", "arr_delay")
    known = ["month", "day", "sched_dep_time", "sched_arr_time", "carrier", "origin", "distance"]
    return table.loc[delay.notna(), known], (delay.dropna() > 15).astype(int)


_bare = partial(_table, header=None)
TABLES = {
    "abalone": (partial(_vectors, "abalone_scale"), "r2"),
    "adult": (partial(_bare, "adult.data.xz", skipinitialspace=True), "roc_auc"),
    "boston": (partial(_bare, "housing.data.xz", sep=r"\s+"), "r2"),
    "california": (partial(_table, "california_housing.csv.xz", "median_house_value"), "r2"),
    "cod-rna": (partial(_vectors, "cod-rna"), "roc_auc"),
    "flights": (_flights, "roc_auc"),
    "german": (partial(_bare, "german_credit.csv"), "roc_auc"),
    "letter": (partial(_vectors, "letter.scale"), "accuracy"),
    "mammography": (partial(_bare, "mammography.csv.xz"), "roc_auc"),
    "oil-spill": (partial(_bare, "oil-spill.csv.xz"), "roc_auc"),
    "svmguide1": (partial(_vectors, "svmguide1"), "roc_auc"),
    "wine": (partial(_table, "winequality-red.csv", sep=";"), "r2"),
}


class Split:
    def __init__(self, X, y, measure, rows, seed):
        self.measure, self.seed = measure, seed
        self.task = "regression" if measure == "r2" else "classification"
        sizes = {"train_size": rows, "test_size": min(len(y) - rows, _MOST_TEST_ROWS)}
        classes = None if measure == "r2" else y
        parts = train_test_split(X, y, **sizes, stratify=classes, random_state=seed)
        self.X, self.X_test, self.y, self.y_test = parts

    def score(self, model, change=lambda X: X):
        return get_scorer(self.measure)(model, change(self.X_test), self.y_test)

    def train(self, change=lambda X: X, **options):
        return wm.train(change(self.X).assign(target=self.y), "target", task=self.task, **options)

    def seconds_of(self, program):
        with tempfile.TemporaryDirectory() as folder:
            self.X.assign(target=self.y).to_parquet(f"{folder}/rows.parquet", index=False)
            words = [program, "train", "rows.parquet", "--task", self.task, "-o", "model.wm"]
            run = partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
            return min(timed(run)[0] for _ in range(2))  # The first may have compiled.

    def with_noise(self, X):
        noise = np.random.default_rng([self.seed, len(X)]).normal(size=(_NOISE_COLUMNS, len(X)))
        return X.assign(**{f"noise {i}": column for i, column in enumerate(noise)})

    def with_categories(self, X):
        words = self.X.select_dtypes(exclude="number")
        known = {name: sorted(cells.dropna().unique()) for name, cells in words.items()}
        return X.assign(
            **{n: pd.Categorical(X[n].where(X[n].isin(own)), own) for n, own in known.items()}
        )

    def boosting(self, seconds=0):
        """At its defaults, or the best of those and of the random settings that fit the time."""
        is_numeric, X = self.measure == "r2", self.with_categories(self.X)
        kind = HistGradientBoostingRegressor if is_numeric else HistGradientBoostingClassifier
        deadline, best = time.perf_counter() + seconds, (-np.inf, {})
        for settings in [{}, *ParameterSampler(_BOOSTING, 1000, random_state=self.seed)]:
            if time.perf_counter() >= deadline:
                break
            model = kind(**settings, random_state=0)
            score = cross_val_score(model, X, self.y, scoring=self.measure, cv=3).mean()
            best = max(best, (score, settings), key=lambda pair: pair[0])
        return self.score(kind(**best[1], random_state=0).fit(X, self.y), self.with_categories)


# Each takes the split, our result, and our seconds.
RIVALS = {
    "boosting": lambda split, *_: split.boosting(),
    "tuned": lambda split, _, seconds: split.boosting(seconds),
    "gaussian": lambda split, *_: split.score(split.train().model),
    "noise": lambda split, *_: split.score(
        split.train(split.with_noise, kernel="auto").model, split.with_noise
    ),
    "printed": lambda split, result, _: result.scores[split.measure],
}


def compare(name, size, rivals, most_splits, program):
    """Print the table's line, and return our mean lead over each rival."""
    (load, measure), (most, splits) = TABLES[name], SIZES[size]
    X, y = load()
    if (rows := min(most, len(y) * 3 // 4)) < 2 * SIZES["small"][0] and size == "large":
        return None
    found = []
    for seed in range(min(splits, most_splits)):
        split = Split(X, y, measure, rows, seed)
        seconds, result = timed(partial(split.train, kernel="auto"))
        theirs = [RIVALS[rival](split, result, seconds) for rival in rivals]
        found.append([seconds, split.score(result.model), *theirs])
    seconds, ours, *theirs = np.transpose(found)
    cells = [name, f"{rows:,}", f"{seconds.mean():.0f}", f"{ours.mean():.3f}"]
    for scores in theirs:
        lead = pd.Series(ours - scores)
        cells.append(f"{scores.mean():.3f} ({lead.mean():+.3f} ± {2 * lead.sem():.3f})")
    if program:
        cells.append(f"{Split(X, y, measure, rows, 0).seconds_of(program):.0f}")
    print("|", " | ".join(cells), "|", flush=True)
    return [np.mean(ours - scores) for scores in theirs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--splits", type=int, default=5, help="at most so many")
    parser.add_argument("--beside", metavar="PROGRAM", help="another version's command")
    options = parser.parse_args()
    headings = ["Table", "Rows", "Seconds", "auto", *options.rivals]
    headings += ["Its seconds"] * bool(options.beside)
    warnings.simplefilter("ignore")
    for size in options.sizes:
        print("\n|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
        settings = size, options.rivals, options.splits, options.beside
        leads = [compare(name, *settings) for name in options.tables]
        if leads := [each for each in leads if each]:
            print("| Mean lead | | | |", *(f"{lead:+.3f} |" for lead in np.mean(leads, axis=0)))


if __name__ == "__main__":
    main()
