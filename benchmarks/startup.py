"""How long a new process takes, beside scikit-learn, in a read-only installation with no cache.

python -m benchmarks.startup [--repeats 7] [SOURCE ...]

A source is what pip installs. By default these are the wheel of ``make wheel``, and the last
commit by its ``git+file`` address.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.data import DATA
from benchmarks.measuring import timed

ROOT = Path(__file__).parents[1]
PYTHON = [sys.executable, "-c"]
COMMAND = [sys.executable, "site/bin/widemargin"]
IMPORT = [*PYTHON, "import sklearn.svm"]
DIGITS = (
    "from sklearn.datasets import load_digits; from {} import SVC;"
    "X, y = load_digits(return_X_y=True); SVC().fit(X, y).predict(X)"
)
PENGUINS, GUIDE = DATA.resolve() / "tables/penguins.csv", DATA.resolve() / "vectors/svmguide1"
SPLICE = DATA.resolve() / "sequences/C_elegans_acc_seq.csv"
TRAIN = ["train", PENGUINS, "-t", "species", "-o", "penguins.wm", "--no-tune"]
PREPARATION = [
    TRAIN,
    ["svm-train", GUIDE, "guide.model"],
    ["train", SPLICE, "-o", "dna.wm", "--folds", "0"],
]

# Each case's command, the one that it is compared with, and the most that their ratio may be.
CASES = {
    "Fit and predict digits": (
        [*PYTHON, DIGITS.format("widemargin")],
        [*PYTHON, DIGITS.format("sklearn.svm")],
        1.2,
    ),
    "train on penguins": ([*COMMAND, *TRAIN], IMPORT, 1.5),
    "predict penguins": ([*COMMAND, "predict", "penguins.wm", PENGUINS], IMPORT, 1.1),
    "svm-predict svmguide1": ([*COMMAND, "svm-predict", GUIDE, "guide.model", "out"], IMPORT, 1.1),
    "predict ten sequences": ([*COMMAND, "predict", "dna.wm", "ten.csv"], IMPORT, 1.5),
    "--help": ([*COMMAND, "--help"], IMPORT, 0.5),
}


def install(source, site):
    """This environment supplies the dependencies. Returns the seconds that pip took."""
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source]
    took = timed(partial(subprocess.run, check=True), command)[0]
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    return took


def seconds(command, folder):
    # No folder can be made below a device, even by root, who ignores permissions.
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    environment = os.environ | nowhere | {"PYTHONPATH": str(folder / "site")}
    run = partial(subprocess.run, cwd=folder, env=environment, capture_output=True, check=True)
    return timed(run, command)[0]


def measure(source, folder, repeats):
    print(f"\n{source}, installed in {install(source, folder / 'site'):.0f} s\n")
    (folder / "ten.csv").write_text("\n".join(SPLICE.read_text().splitlines()[:10]))
    for arguments in PREPARATION:
        seconds([*COMMAND, *arguments], folder)
    print("| A new process | Seconds | scikit-learn's | Ratio | Target |\n|---|---|---|---|---|")
    for title, (*commands, most) in CASES.items():
        rounds = [[seconds(command, folder) for command in commands] for _ in range(repeats)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {title} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | {most} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    wheels = sorted(ROOT.glob("build/release/*.whl"))
    if not (options.sources or wheels):
        parser.error("Run make wheel first, or name a source.")
    for source in options.sources or [*wheels, f"git+{ROOT.resolve().as_uri()}"]:
        with tempfile.TemporaryDirectory() as folder:
            measure(source, Path(folder), options.repeats)


if __name__ == "__main__":
    main()
