"""What each fast path gains: one workload that takes it, fitted with it and without it.

python -m benchmarks.ablation
"""

from math import inf
from unittest.mock import patch

from benchmarks.scaling import estimator, fitter, interleaved
from benchmarks.workloads import ALL
from widemargin.gram.base import BaseGram
from widemargin.solvers.dual.heuristics import HEURISTICS


def _heuristics(**changes):
    return "solvers.dual.decomposition.HEURISTICS", HEURISTICS._replace(**changes)


# A path, its workload, and the setting that turns it off.
PATHS = [
    ("Compiled rounds", "letter", "gram.fused.FusedGram.compiled_on", BaseGram.compiled_on),
    ("Fused tiles", "ijcnn1", "gram.build.FUSED_KERNELS", ()),
    ("Integer tiles", "fashion-0v6", "gram.layouts.HAS_PAIR_PRODUCTS", False),
    ("Byte tiles", "fashion-0v6", "gram.layouts.HAS_BYTE_PRODUCTS", False),
    ("Rounded rows", "embedded-1536", "gram.rounded.HAS_PAIR_PRODUCTS", False),
    ("Binary tiles", "a9a", "gram.layouts._WIDEST_BINARY", 0),
    ("Sparse tiles for an array", "w8a", "gram.layouts.SPARSE_BELOW", 0),
    ("The column cache", "embedded-binary", "gram.vector._CACHE_FROM", inf),
    ("No cache for narrow rows", "a9a", "gram.vector._CACHE_FROM", 0),
    ("Whole matrices for pairs", "clusters-30", "gram.class_blocks._MOST_ROWS", 0),
    ("A stored triangle", "sector", "estimators.exact.classification.SMALL_ROWS", 0),
    ("Merging duplicates", "w8a", "solvers.dual.duplicates._FEWEST_ROWS", inf),
    ("Shrinking", "ijcnn1", *_heuristics(shrink_to=0)),
    ("Sampled working sets", "a9a", *_heuristics(widest_stride=1)),
    ("Over-relaxation", "noisy-C1000", *_heuristics(over_relaxation=1)),
]


def main():
    for path, name, setting, off in PATHS:
        fit = fitter(estimator(name), *ALL[name].load()[:2])
        with_it, without = interleaved([fit, patch(f"widemargin.{setting}", off)(fit)], 5)
        print(f"{path}, {name}: {with_it:.2f} s, {without:.2f} s without, {without / with_it:.2f}x")


if __name__ == "__main__":
    main()
