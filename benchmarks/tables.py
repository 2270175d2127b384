"""``widemargin train`` on raw public files, with no option but the target.

python -m benchmarks.tables [NAME ...]
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.data import DATA
from benchmarks.measuring import timed
from widemargin.cli.main import main as command

# The training file, its target, and the test file if there is one.
CASES = {
    "penguins": ("tables/penguins.csv", "species", None),
    "penguins-raw": ("tables/penguins-raw.csv", "Species", None),
    "german": ("tables/german_credit.csv", "last", None),
    "svmguide1": ("vectors/svmguide1", None, "vectors/svmguide1.t.xz"),
    "adult": ("tables/adult.data.xz", "last", "tables/adult.test.xz"),
    "california": ("tables/california_housing.csv.xz", "median_house_value", "a shuffled fifth"),
    "r8": ("text/r8_train.tsv.xz", "first", "text/r8_test.tsv.xz"),
    "sms": ("text/sms_spam.tsv.xz", "first", None),
}


def run(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if command([str(argument) for argument in arguments]):
            raise SystemExit(output.getvalue())
    return output.getvalue()


def measure(train, target, test, folder):
    train, model, score = DATA / train, folder / "model.wm", ""
    if test == "a shuffled fifth":
        parts = train_test_split(pd.read_csv(train), test_size=0.2, random_state=0)
        train, test = folder / "train.csv", folder / "test.csv"
        for part, path in zip(parts, (train, test), strict=True):
            part.to_csv(path, index=False)
    seconds, said = timed(
        run, "train", train, "-o", model, *(["--target", target] if target else [])
    )
    if test:
        loose = ["--loose-labels"] * test.startswith("tables/adult")  # They end in a full stop.
        score = run("evaluate", model, DATA / test, *loose).split()[1]
    rows, chosen, held_out = (
        re.search(pattern, said)[1]
        for pattern in (r"([\d,]+) rows", r"Tuned: (.*), the best", r"Held-out \w+: ([\d.%]+)")
    )
    return rows, chosen, held_out, score, f"{seconds:.1f}"


def main(names):
    print("| Data | Rows | Tuned | Held out | Test | Seconds |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or CASES:
            print("|", " | ".join([name, *measure(*CASES[name], Path(folder))]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
