"""LinearSVC against scikit-learn and liblinear-multicore: the time to a relative gap of 1e-4.

    python -m benchmarks.linear [--data NAME ...] [--loss LOSS ...] [--plan FILE] [--no-timing]

Every model is judged by one formula: its objective must be within 1e-4 of a lower bound on the
optimum, from a fit at ``tol=1e-7``. Ours runs at its default ``tol`` and must also prove its gap.

The peers cannot aim at a gap. So first each of their solvers is tried at ever finer tolerances, to
find the loosest that gets there; ``--plan`` keeps what that search found. A solver that has not got
there when one fit takes ``--cap`` seconds of processor time is timed at its last tolerance, as if
it had. One that fails at every tolerance never arrives.

Then the libraries take turns, each in a process of its own, from the same matrix and on all
cores. A library's time is the median of its best solver.
"""

import argparse
import itertools
import json
import math
import multiprocessing
import os
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.data import vectors
from benchmarks.measuring import timed

WIDE = "60x20000"
DATA = ["a9a", "ijcnn1", "w8a", "reuters_moneyfx", "sector.scale", WIDE]
LOSSES = ["squared_hinge", "hinge"]
GAP = 1e-4
ROUNDS, ENOUGH_SECONDS = 7, 3
TOLERANCES = [1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def fit_widemargin(X, y, loss, tol=GAP):
    import widemargin

    model = widemargin.LinearSVC(loss=loss, tol=tol).fit(X, y)
    assert model.certificate_.converged
    return model


def fit_scikit_learn(X, y, loss, dual, tol):
    from sklearn.svm import LinearSVC

    return LinearSVC(loss=loss, dual=dual, tol=tol, max_iter=10**6, random_state=0).fit(X, y)


def fit_multicore(X, y, loss, dual, tol):
    from liblinear.liblinearutil import train

    solver = 3 if loss == "hinge" else 1 if dual else 2
    return train(y, X, f"-s {solver} -e {tol} -B 1 -m {CORES} -q")


def weights_of(model):
    """Each problem's weights, the intercept last, and its positive class."""
    if hasattr(model, "coef_"):
        return np.column_stack([model.coef_, model.intercept_]), model.classes_[-len(model.coef_) :]
    labels = model.get_labels()[: 1 if model.nr_class == 2 else None]
    flat = np.ctypeslib.as_array(model.w, (model.nr_feature + 1, len(labels)))
    return flat.T.copy(), np.array(labels)


def objective(model, X, y, loss):
    weights, positives = weights_of(model)
    margins = np.where(y[:, None] == positives, 1, -1) * (X @ weights[:, :-1].T + weights[:, -1])
    return np.sum(weights**2) / 2 + np.sum(np.maximum(0, 1 - margins) ** (1 + (loss != "hinge")))


PEERS = {"scikit-learn": fit_scikit_learn, "liblinear-multicore": fit_multicore}


def wide_rows():
    """Like gene expression: 60 dense rows of 20,000 features, of which 50 follow the class."""
    y = np.arange(60) % 2
    X = np.random.default_rng(0).standard_normal((60, 20_000))
    X[:, :50] += y[:, None]
    return X, y


@cache
def loaded(name):
    warnings.simplefilter("ignore")
    return wide_rows() if name == WIDE else vectors(name)


def lower_bound(name, loss):
    return sum(part.dual for part in fit_widemargin(*loaded(name), loss, 1e-7).certificate_)


def search(peer, name, loss, bound, cap):
    """``[dual, tol, whether it reaches the gap]`` for each solver that is worth timing."""
    X, y = loaded(name)
    found, fastest = [], math.inf
    tall = X.shape[0] > 10 * X.shape[1]
    for dual in [True] if loss == "hinge" else [not tall, tall]:
        for tol in TOLERANCES:
            started = time.process_time()
            model = PEERS[peer](X, y, loss, dual, tol)
            seconds = time.process_time() - started
            reached = bool(objective(model, X, y, loss) / bound - 1 <= GAP)
            if seconds > 2 * fastest:
                break
            if reached or seconds > cap:
                found.append([dual, tol, reached])
                fastest = min(fastest, seconds)
                break
    return found


def time_ours(name, loss, bound):
    X, y = loaded(name)
    seconds, model = timed(fit_widemargin, X, y, loss)
    assert -1e-12 <= objective(model, X, y, loss) / bound - 1 <= GAP  # Exact fits round below.
    return seconds


def time_peer(peer, name, loss, dual, tol):
    return timed(PEERS[peer], *loaded(name), loss, dual, tol)[0]


def take_turns(pools, name, loss, found):
    """Our seconds, and for each peer its best solver's seconds and whether it reached the gap."""
    jobs = {("widemargin", True): (time_ours, name, loss, found["bound"])}
    for peer in PEERS:
        for dual, tol, reached in found[peer]:
            jobs[peer, reached, dual] = (time_peer, peer, name, loss, dual, tol)
    times = {key: [] for key in jobs}
    started = time.perf_counter()
    for _ in range(ROUNDS):
        for key, job in jobs.items():
            times[key].append(pools[key[0]].submit(*job).result())
        if time.perf_counter() - started > ENOUGH_SECONDS:
            break
    medians = [(key[0], statistics.median(taken), key[1]) for key, taken in times.items()]
    best = [min((m[1:] for m in medians if m[0] == p), default=(math.inf, False)) for p in PEERS]
    return medians[0][1], best


def cell(seconds, reached):
    return "never" if math.isinf(seconds) else f"{'' if reached else '> '}{seconds:.3g}"


def complete_plan(pools, cases, path, cap):
    plan = json.loads(path.read_text()) if path and path.exists() else {}
    for name, loss in cases:
        found = plan.setdefault(f"{name} {loss}", {})
        if "bound" not in found:
            found["bound"] = pools["widemargin"].submit(lower_bound, name, loss).result()
        for peer in PEERS.keys() - found.keys():
            found[peer] = pools[peer].submit(search, peer, name, loss, found["bound"], cap).result()
            if path:
                path.write_text(json.dumps(plan))
    return plan


def warm_up(library, name):
    """Load the data, the library and, for us, the compiled code."""
    X, y = loaded(name)
    some = X[:1000], np.arange(min(1000, len(y))) % 2
    if library in PEERS:
        PEERS[library](*some, "hinge", True, 1)
    else:
        fit_widemargin(X, y == y[0], "hinge")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", default=DATA)
    parser.add_argument("--loss", nargs="+", default=LOSSES, choices=LOSSES)
    parser.add_argument("--cap", type=float, default=30.0)
    parser.add_argument("--plan", type=Path)
    parser.add_argument("--timing", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    pools = {library: ProcessPoolExecutor(1, spawn) for library in ["widemargin", *PEERS]}
    cases = list(itertools.product(options.data, options.loss))
    plan = complete_plan(pools, cases, options.plan, options.cap)
    if not options.timing:
        return
    print("| Data | Loss | widemargin, s | scikit-learn, s | liblinear-multicore, s | Ratio |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name, loss in cases:
        for warming in [pool.submit(warm_up, library, name) for library, pool in pools.items()]:
            warming.result()
        seconds, others = take_turns(pools, name, loss, plan[f"{name} {loss}"])
        best, reached = min(others)
        ratios.append(best / seconds)
        cells = " | ".join(cell(*outcome) for outcome in others)
        ratio = f"{'' if reached else '> '}{ratios[-1]:.1f}"
        print(f"| {name} | {loss} | {seconds:.3g} | {cells} | {ratio} |", flush=True)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
