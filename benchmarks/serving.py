"""One record, long files, ONNX Runtime on raw rows, and training on more than the client holds.

python -m benchmarks.serving [PART ...] [--onnx-python PYTHON]

That Python needs onnxruntime and pandas, and had best lack widemargin. Memory is read as on Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
import warnings
from contextlib import closing
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd

import widemargin as wm
from benchmarks.data import DATA
from benchmarks.loopback import Loopback
from benchmarks.measuring import timed

TABLES = {
    "adult": ("adult.data.xz", "c15", {"names": [f"c{n}" for n in range(1, 16)]}),
    "penguins": ("penguins-raw.csv", "Species", {}),
    "california": ("california_housing.csv.xz", "median_house_value", {}),
}
RUN_ONNX = """
import sys, onnxruntime, pandas as pd
session, table = onnxruntime.InferenceSession("m.onnx"), pd.read_csv("rows.csv", dtype=str)
feed = {
    i.name: table[i.name].fillna("").to_numpy(object) if "string" in i.type
    else table[i.name].to_numpy(float) for i in session.get_inputs()
}
pd.Series(session.run(["prediction"], feed)[0]).to_csv("out.csv", index=False)
"""
# Its own peak: a child's figure from wait4 would include this process's before the exec.
RUN_COMMAND = """
import sys
from benchmarks.measuring import peak_megabytes
from widemargin.cli.main import main
status = main(sys.argv[1:])
print(peak_megabytes())
sys.exit(status)
"""


def _raw(name):
    file, target, settings = TABLES[name]
    table = pd.read_csv(DATA / "tables" / file, **settings)
    return table.drop(columns="Comments", errors="ignore"), target


def _command(*arguments):
    """Its seconds, its peak megabytes and what it printed."""
    program = [sys.executable, "-c", RUN_COMMAND, *map(str, arguments)]
    seconds, done = timed(
        lambda: subprocess.run(program, stdout=subprocess.PIPE, text=True, check=True)
    )
    *lines, peak = done.stdout.splitlines()
    return seconds, float(peak), lines


def onnx(folder, options):
    for name in TABLES:
        table, target = _raw(name)
        model = wm.train(
            table.sample(min(len(table), 3000), random_state=0), target, kernel="auto"
        ).model
        wm.io.write_onnx(model, folder / "m.onnx")
        table.to_csv(folder / "rows.csv", index=False)
        subprocess.run([options.onnx_python, "-I", "-c", RUN_ONNX], cwd=folder, check=True)
        found, expected = pd.read_csv(folder / "out.csv").iloc[:, 0], model.predict(table)
        if expected.dtype.kind == "f":
            verdict = (
                f"differ by {np.abs(found - expected).max() / expected.std():.1e} of their spread"
            )
        else:
            verdict = f"{(found != expected).sum()} differ"
        kind = f"{model.estimator_.kernel}, {model.scale}"
        print(f"{name} ({kind}): {len(table):,} predictions, {verdict}")


def record(folder, options):
    table, target = _raw("adult")
    model = wm.train(table, target, folds=0).model
    records, rows = table[:500].to_dict("records"), model.encode(table[:500])
    assert [model.predict_one(each) for each in records] == model.predict(table[:500]).tolist()
    calls = {
        "the bare SVM": lambda: [model.estimator_.predict(row[None]) for row in rows],
        "predict_one": lambda: [model.predict_one(each) for each in records],
    }
    for name, call in calls.items():
        print(f"{name}: {min(timeit.repeat(call, number=1, repeat=7)) / 500 * 1e3:.3f} ms")


def files(folder, options):
    """The exact machines learn from 3,000 rows. The ratio is to twice read_csv plus the model."""
    print("| Table | MB | Peak, 300,000 | Peak, 3 million | Seconds | read_csv | Model | Ratio |")
    for name, machine in product(("adult", "california"), ("linear", "exact")):
        table, target = _raw(name)
        rows = table if machine == "linear" else table.sample(3000, random_state=0)
        model = wm.train(rows, target, folds=0, machine=machine, output=folder / "m.wm").model
        peaks = []
        for count in (300_000, 3_000_000):
            header, *lines = table.to_csv(index=False).splitlines(keepends=True)
            (path := folder / "t.csv").write_text(header + "".join(islice(cycle(lines), count)))
            runs = [
                _command("predict", folder / "m.wm", path, "-o", folder / "p.csv") for _ in range(2)
            ]
            seconds, peak, _ = min(runs)
            peaks.append(peak)
        reading, frame = min((timed(pd.read_csv, path) for _ in range(2)), key=lambda run: run[0])
        own = sum(timed(model.predict, frame[i : i + 300_000])[0] for i in range(0, count, 300_000))
        figures = f"{seconds:.1f} | {reading:.1f} | {own:.1f} | {seconds / (2 * reading + own):.2f}"
        sizes = " | ".join(f"{size:.0f}" for size in (path.stat().st_size / 2**20, *peaks))
        print(f"| {name}, {machine} | {sizes} | {figures} |")


def large(folder, options):
    (parts := folder / "parts").mkdir()
    rng, size = np.random.default_rng(0), 200_000
    for number in range(options.gigabytes * 10**9 // (size * 8 * 40) + 1):
        table = pd.DataFrame(rng.normal(size=(size, 40))).add_prefix("x")
        table["y"] = table.x0 + table.x1 * table.x2 + rng.normal(size=size) / 2 > 0
        table.to_parquet(parts / f"part.{number}.parquet", use_dictionary=False)
    total = sum(map(os.path.getsize, parts.iterdir())) / 2**20
    with closing(Loopback(folder)) as servers:
        servers.start(workers=2)
        for machine in ("linear",), ("low-rank", "--rank", 200):
            given = "-t", "y", "-o", folder / "m.wm", "--scheduler", servers.address, "--machine"
            seconds, peak, lines = _command("train", parts, *given, *machine)
            print(f"{machine[0]}: {total:,.0f} MB of files, client {peak:.0f} MB, {seconds:.0f} s")
            print(*(f"  {line}" for line in (lines[0], *lines[-3:-1])), sep="\n")


PARTS = {part.__name__: part for part in (onnx, record, files, large)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--onnx-python", default=sys.executable)
    parser.add_argument("--gigabytes", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), options)


if __name__ == "__main__":
    main()
