"""Times the kernel machines beside their peers, and checks that each of our fits is optimal.

python -m benchmarks.suite [suite|second|awkward|outside|linear|WORKLOAD ...] [--chart FILE]
"""

import argparse
import pickle
import sys
import tempfile
from dataclasses import dataclass
from statistics import geometric_mean, median

import numpy as np
from scipy import sparse

from benchmarks.contenders import HAS_INTELEX, INTELEX, OURS, SKLEARN, Contender, Entry
from benchmarks.workloads import ALL, GROUPS

TOL = 1e-3
PRECISIONS = ("float64", "float32")
_CONTENDING = 1.25  # A peer this many times slower than the fastest is stopped, or not run again.
_PATIENCE = 10  # Seconds that every peer is allowed.
_LONG = 20  # A fit of more seconds than this is timed once.
_VERY_LONG = 60  # After a peer's fit of more seconds, the others are stopped once they have lost.


@dataclass
class Result:
    """``runs`` has those of each entry that finished, ``stopped`` the others' limits."""

    runs: dict
    stopped: dict

    @property
    def ours(self):
        return self.runs[Entry(OURS)]

    def fit(self, entry):
        return median(run.fit for run in self.runs[entry])

    @property
    def fastest_peer(self):
        return min((entry for entry in self.runs if entry.library != OURS), key=self.fit)

    @property
    def fit_ratio(self):
        return self.fit(self.fastest_peer) / self.fit(Entry(OURS))

    def predict(self, precision):
        """Our seconds and the fastest peer's. A float64 peer also counts against float32."""
        times = {
            entry: median(run.predict.get(precision) or run.predict["float64"] for run in runs)
            for entry, runs in self.runs.items()
            if precision == "float32" or entry.precision == "float64"
        }
        return times.pop(Entry(OURS)), min(times.values(), default=np.nan)


def peers(X, machine):
    """Each peer, and whether it must finish because it is likely to be the fastest to predict."""
    has_intelex = HAS_INTELEX and machine != "OneClassSVM"  # It has no such machine.
    entries = [Entry(INTELEX, precision) for precision in PRECISIONS[::-1] if has_intelex]
    found = [(entry, True) for entry in entries] + [(Entry(SKLEARN), not has_intelex)]
    if not sparse.issparse(X) and np.count_nonzero(X) < 0.3 * X.size:
        found += [
            (Entry(e.library, e.precision, True), False) for e in [*entries[:1], found[-1][0]]
        ]
    return found


def time_limit(best, must_finish):
    """The seconds that a peer's fit is allowed, given the fastest peer's so far."""
    if _VERY_LONG < best < np.inf:
        return best
    return None if must_finish else max(_PATIENCE, _CONTENDING * best)


def race(workload, repeats, whole):
    loaded = workload.load()
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(loaded, file)
        file.flush()
        parameters = {**workload.parameters, "tol": TOL}
        ours = Contender(Entry(OURS), workload.machine, parameters, file.name)
        ours.run()
        finished, stopped, best = [], {}, np.inf
        for entry, must_finish in peers(loaded[0], workload.machine):
            peer = Contender(entry, workload.machine, parameters, file.name)
            limit = None if whole else time_limit(best, must_finish)
            if peer.run(limit):
                finished.append(peer)
                best = min(best, peer.runs[0].fit)
            else:
                stopped[entry] = limit
    again = [peer for peer in finished if peer.runs[0].fit < min(_CONTENDING * best, _LONG)]
    for _ in range(repeats - 1):
        for contender in (ours, *again):
            contender.run()
    for contender in (ours, *finished):
        contender.close()
    return Result({each.entry: each.runs for each in (ours, *finished)}, stopped)


def describe(name, result):
    worst = max(run.violation for run in result.ours)
    verdict = "optimal" if worst <= TOL else "NOT OPTIMAL"
    print(f"{name}: {result.fit_ratio:.1f}x {result.fastest_peer}; {verdict} ({worst:.1e})")
    for entry, runs in result.runs.items():
        memory = max(run.megabytes for run in runs)
        times = (f"{median(run.predict[p] for run in runs):.3f} s in {p}" for p in runs[0].predict)
        fit = f"fit {result.fit(entry):7.2f} s ({len(runs)} runs), +{memory:4.0f} MB"
        print(f"  {entry!s:23} {fit}, predict {', '.join(times)}")
    for entry, limit in result.stopped.items():
        print(f"  {entry!s:23} fit stopped at {limit:.0f} s")
    sys.stdout.flush()


def summarise(results):
    print(f"Geometric means over {len(results)} workloads, against the fastest peer:")
    print(f"  fit {geometric_mean(result.fit_ratio for result in results):.1f}x")
    for precision in PRECISIONS:
        ratios = [theirs / ours for ours, theirs in (r.predict(precision) for r in results)]
        timed = [ratio for ratio in ratios if not np.isnan(ratio)]
        print(f"  predict in {precision} {geometric_mean(timed):.1f}x, over {len(timed)}")
    if not HAS_INTELEX:
        print("scikit-learn-intelex is not installed, so these are not the targets' ratios.")


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.9 + 0.36 * len(results)), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(results), [r.fit_ratio for r in results.values()], color="#2a6f97")
    labels = (
        f"{r.fit_ratio:.1f}x  ({r.fit(Entry(OURS)):.2g} s against {r.fit(r.fastest_peer):.2g} s)"
        for r in results.values()
    )
    ax.bar_label(bars, list(labels), padding=4, fontsize=9)
    ax.axvline(1, color="#c44536", linewidth=1)
    ax.set(xlabel="Fit: times as fast as the fastest peer (the line is 1)")
    ax.set_xlim(0, 1.55 * max(r.fit_ratio for r in results.values()))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["suite"], help=", ".join([*GROUPS, *ALL]))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--whole", action="store_true", help="let the slower peers finish")
    parser.add_argument("--chart", help="draw the ratios into this picture file")
    options = parser.parse_args()
    results = {}
    for asked in options.names:
        for name in GROUPS.get(asked, [asked]):
            results[name] = race(ALL[name], options.repeats, options.whole)
            describe(name, results[name])
        if asked in GROUPS:
            summarise([results[name] for name in GROUPS[asked]])
    if options.chart:
        draw(results, options.chart)
    return any(run.violation > TOL for result in results.values() for run in result.ours)


if __name__ == "__main__":
    sys.exit(main())
