"""The kernels that scikit-learn's ``SVC`` lacks, beside that ``SVC`` on their precomputed matrix.

python -m benchmarks.kernels [--rows 20000] [KERNEL ...]
"""

import argparse
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import chi2_kernel, euclidean_distances
from sklearn.preprocessing import minmax_scale
from sklearn.utils import gen_batches
from sklearn.utils.parallel import Parallel, delayed

import widemargin as wm
from benchmarks import data
from benchmarks.contenders import warm_up
from benchmarks.measuring import timed

C = 4


def _city_blocks(A, B):
    return pairwise_distances(A, B, metric="manhattan")


def _tanimoto(A, B, _):
    dots = A @ B.T
    return dots / (np.square(A).sum(axis=1)[:, None] + np.square(B).sum(axis=1) - dots)


# scikit-learn's own functions, as far as it has them.
FORMULAS = {
    "laplacian": lambda A, B, gamma: np.exp(-gamma * _city_blocks(A, B)),
    "exponential": lambda A, B, gamma: np.exp(-gamma * euclidean_distances(A, B)),
    "chi2": lambda A, B, gamma: chi2_kernel(A, B, gamma=gamma),
    "intersection": lambda A, B, _: (A.sum(1)[:, None] + B.sum(1) - _city_blocks(A, B)) / 2,
    "tanimoto": _tanimoto,
}


def matrix(name, X, gamma):
    """On all cores, in pieces that stay in the processor's cache."""
    whole = np.empty((len(X), len(X)))

    def fill(part):
        whole[part] = FORMULAS[name](X[part], X, gamma)

    Parallel(-1, prefer="threads")(delayed(fill)(part) for part in gen_batches(len(X), 64))
    return whole


def objective(model, kernel):
    coef, support = model.dual_coef_[0], model.support_
    return np.abs(coef).sum() - coef @ kernel[np.ix_(support, support)] @ coef / 2


def compare(name, X, y):
    ours = wm.SVC(kernel=name, C=C)
    warm_up(ours, X, y, X)
    seconds = np.median([timed(ours.fit, X, y)[0] for _ in range(3)])
    building, kernel = timed(matrix, name, X, getattr(ours, "gamma_", None))
    fitting, theirs = timed(svm.SVC(kernel="precomputed", C=C, cache_size=2000).fit, kernel, y)
    apart = objective(ours, kernel) / objective(theirs, kernel) - 1
    cells = f"{seconds:.2f} | {building:.1f} + {fitting:.1f} | {(building + fitting) / seconds:.1f}"
    return f"{cells} | {apart:+.0e}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(FORMULAS))
    parser.add_argument("--rows", type=int, default=20_000)
    options = parser.parse_args()
    sets = {"ijcnn1": partial(data.split, "ijcnn1"), "noisy": partial(data.noisy, options.rows, 16)}
    print("| Kernel | Data | Fit, s | Matrix + scikit-learn, s | Ratio | Objectives differ by |")
    print("|---|---|---|---|---|---|")
    for title, load in sets.items():
        X, y = (part[: options.rows] for part in load()[:2])
        for name in options.kernels:
            print(f"| {name} | {title} | {compare(name, minmax_scale(X), y)} |", flush=True)


if __name__ == "__main__":
    main()
