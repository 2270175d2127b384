"""Runs the tests that scikit-learn installs for ``sklearn.svm``, on our classes.

python tests/estimators/sklearn_suite.py [pytest's options]
"""

import re
import sys
import tempfile

import pytest
import sklearn.svm

import widemargin

SWAPPED = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "l1_min_c")

# Each reason is a row of docs/differences.md. The patterns match the start of a test's name.
EXPECTED = {
    "Private names": ["tweak_params", "gamma_scale", "svc_raises_error_internal_representation"],
    "`probability`": ["probability_raises_futurewarning", "svc_nusvc_probA_probB_deprecated"],
    "A negative `sample_weight`": [
        "negative_weight.*(just_one|label-1)",
        "negative_sample_weights.*are-negative",
    ],
    "Messages": ["negative_sample_weights.*are-zero", "svc_nonfinite_params"],
    "64-bit sparse indices": ["bad_input", "sparse_precomputed"],
    "A callable kernel": ["svr_errors", "custom_kernel_not_array_input"],
    "`nu` so small": [r"n_iter_libsvm.*-4-NuSVC"],
    "`n_iter_`, `max_iter`": ["timeout", "(libsvm|linear_svm)_convergence_warnings"],
    "Exact zeros and ties": [
        "libsvm_parameters",
        "svc_ovr_tie_breaking",
        r"svc\[.*linear-X_train1",
    ],
}


class Swap:
    def pytest_configure(self):
        for name in SWAPPED:
            setattr(sklearn.svm, name, getattr(widemargin, name))
        sklearn.svm._bounds.l1_min_c = widemargin.l1_min_c

    def pytest_collection_modifyitems(self, items):
        for item in items:
            for reason, patterns in EXPECTED.items():
                if any(re.match(f"test_{pattern}", item.name) for pattern in patterns):
                    item.add_marker(pytest.mark.xfail(reason=reason))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        options = ["--pyargs", "sklearn.svm.tests", "-p", "no:cacheprovider", "--rootdir", folder]
        sys.exit(pytest.main([*options, *sys.argv[1:]], [Swap()]))
