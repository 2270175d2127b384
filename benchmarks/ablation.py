"""What each fast path gains: one workload that takes it, fitted with it and without it.

python -m benchmarks.ablation
"""

from math import inf
from unittest.mock import patch

from benchmarks.scaling import estimator, fitter, interleaved
from benchmarks.workloads import ALL

# A path, its workload, and the setting that turns it off.
PATHS = [
    ("Fused tiles", "ijcnn1", "gram.build.FUSED_KERNELS", ()),
    ("Integer tiles", "fashion-0v6", "gram.layouts.HAS_PAIR_PRODUCTS", False),
    ("Sparse tiles for an array", "w8a", "gram.layouts.SPARSE_BELOW", 0),
    ("The column cache", "fashion-0v6", "gram.vector._CACHE_FROM", inf),
    ("No cache for narrow rows", "a9a", "gram.vector._CACHE_FROM", 0),
    ("A stored triangle", "sector", "estimators.exact.classification.SMALL_ROWS", 0),
    ("Merging duplicates", "w8a", "solvers.dual.duplicates._FEWEST_ROWS", inf),
    ("Shrinking", "ijcnn1", "solvers.dual.gradient._SHRINK_TO", 0),
    ("Sampled working sets", "a9a", "solvers.dual.decomposition._WIDEST_STRIDE", 1),
    ("Over-relaxation", "noisy-C1000", "solvers.dual.decomposition._OVER_RELAXATION", 1.0),
]


def main():
    for path, name, setting, off in PATHS:
        fit = fitter(estimator(name), *ALL[name].load()[:2])
        with_it, without = interleaved([fit, patch(f"widemargin.{setting}", off)(fit)], 5)
        print(f"{path}, {name}: {with_it:.2f} s, {without:.2f} s without, {without / with_it:.2f}x")


if __name__ == "__main__":
    main()
