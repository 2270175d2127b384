"""What a second thread gains, beside what it gains in the bare tiles, and each fit's serial share.

    python -m benchmarks.threads [suite|second|WORKLOAD ...] [--repeats 3]

The serial share is of a fit on one thread. It is the time outside compiled code, which holds the
GIL. With one problem it is also the time that the compiled rounds spend between shared jobs, which
a second thread samples. Several problems run side by side, so their rounds do not count.
"""

import argparse
import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from benchmarks.contenders import warm_up
from benchmarks.measuring import timed
from benchmarks.scaling import estimator, fitter, interleaved, tile_product
from benchmarks.workloads import ALL, GROUPS
from widemargin.runtime import team
from widemargin.runtime.jit import Compiled
from widemargin.runtime.threads import using_threads
from widemargin.solvers.dual import decomposition

_SHORTEST = 0.3  # Seconds, on one thread.


def on_threads(count, call):
    def limited():
        with using_threads(count):
            call()

    return limited


@contextmanager
def sampling(board, in_job):
    has_ended = threading.Event()

    def sample():
        while not has_ended.wait(0.0002):
            in_job.append(board[team._FINISHED] < board[team._POSTED])

    threading.Thread(target=sample).start()
    try:
        yield
    finally:
        has_ended.set()


def serial_share(fit, has_one_problem):
    compiled, between_jobs, call, rounds = [], [], Compiled.__call__, decomposition.run_rounds

    def timed_call(*arguments):
        seconds, result = timed(call, *arguments)
        compiled.append(seconds)
        return result

    def sampled_rounds(gradient, *others):
        in_job, started = [], time.perf_counter()
        with sampling(gradient.team.board, in_job):
            result = rounds(gradient, *others)
        between_jobs.append((time.perf_counter() - started) * (1 - np.mean(in_job)))
        return result

    with (
        patch.object(Compiled, "__call__", timed_call),
        patch.object(decomposition, "run_rounds", sampled_rounds if has_one_problem else rounds),
    ):
        seconds, _ = timed(fit)
    return (seconds - sum(compiled) + sum(between_jobs)) / seconds


def compare(name, repeats):
    X, y, _, _ = ALL[name].load()
    models = [estimator(name, n_jobs=count) for count in (1, 2)]
    warm_up(models[1], X, y, X)
    fits = [fitter(model, X, y) for model in models]
    bare = tile_product(
        X[:20_000], models[0].gamma, int(1e10 / len(y[:20_000]) / (X.shape[1] + 20))
    )
    calls = [*fits, *(on_threads(count, bare) for count in (1, 2))]
    one, two, bare_one, bare_two = interleaved(calls, repeats)
    if one >= _SHORTEST:
        gain, most = one / two, bare_one / bare_two
        share = serial_share(fits[0], len(models[0].intercept_) == 1)
        cells = f"{one:.2f} | {gain:.2f} | {most:.2f} | {gain / most:.0%} | {share:.0%}"
        print(f"| {name} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["suite", "second"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Workload | One thread, s | Gain | Tiles' gain | Share of that | Serial share |")
    print("|---|---|---|---|---|---|")
    for name in (each for asked in options.names for each in GROUPS.get(asked, [asked])):
        compare(name, options.repeats)


if __name__ == "__main__":
    main()
