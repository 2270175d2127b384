"""Long, deep and extreme kernels work, or meet a stated limit."""

import pickle
from functools import reduce
from operator import mul

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.base import clone

import widemargin as wm
from tests.estimators.cases import blobs, gaussian
from widemargin import kernels as K
from widemargin.kernels.expression import parse_kernel

WIDTHS = np.linspace(0.01, 4, 400).round(2).tolist()


def nested(wrap, times, kernel):
    return reduce(lambda inner, _: wrap(inner), range(times), kernel)


def many_gaussians(A):
    return sum(gaussian(A, A, gamma) for gamma in WIDTHS)


def cosine(A):
    return 1 - cdist(A, A, "cosine")


LARGE = {
    "sum": (lambda: sum(map(K.RBF, WIDTHS)), many_gaussians),
    "typed sum": (lambda: parse_kernel("+".join(f"RBF({g})" for g in WIDTHS)), many_gaussians),
    "product": (lambda: reduce(mul, [K.RBF(0.00125)] * 400), lambda A: gaussian(A, A)),
    "normalised": (lambda: nested(K.Normalized, 199, K.Linear()), cosine),
    "typed normalised": (lambda: parse_kernel("Normalized(" * 14 + "Linear" + ")" * 14), cosine),
    "from the right": (
        lambda: nested(lambda k: K.Linear() + k, 199, K.Linear()),
        lambda A: 200 * A @ A.T,
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_kernel_trains_prints_and_is_kept(name, tmp_path):
    make, formula = LARGE[name]
    X, y = blobs(20)
    model = clone(wm.SVC(kernel=make())).fit(X, y)
    expected = wm.SVC(kernel="precomputed").fit(formula(X), y).decision_function(formula(X))
    wm.save(model, tmp_path / "model.wm")
    for each in (wm.load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.decision_function(X), expected, atol=1e-6)
    assert len(repr(model.kernel)) < 1000
    assert repr(model).startswith("SVC(kernel=")


def test_a_long_sum_of_string_kernels(rng):
    X, y = ["".join(rng.choice(list("ACGT"), 20)) for _ in range(10)], [0, 1] * 5
    long, short = (
        wm.SVC(kernel=k).fit(X, y) for k in (sum([K.Spectrum(2)] * 80), 80 * K.Spectrum(2))
    )
    assert_allclose(long.decision_function(X), short.decision_function(X), atol=1e-6)


def test_a_long_sum_keeps_its_terms_in_order_and_a_short_one_its_names():
    terms = list(map(K.RBF, WIDTHS))
    assert [part for part in sum(terms)._walk() if isinstance(part, K.RBF)] == terms
    assert sum(terms[:30]).get_params()["k1__" * 29 + "gamma"] == WIDTHS[0]


def test_the_work_does_not_double_with_each_level():
    asked = []

    class Counted(K.Kernel):
        @property
        def _input(self):
            asked.append("input")
            return "vectors"

        def get_params(self, deep=True):
            asked.append("parameters")
            return {}

    kernel = nested(lambda inner: K.Normalized(inner + K.Linear()), 6, Counted())
    assert kernel._input == "vectors"
    assert "Counted()" in repr(kernel)
    assert "SVC" in repr(wm.SVC(kernel=kernel))
    assert asked.count("input") == 1
    assert len(asked) < 30


def holding_itself():
    kernel = K.Normalized(K.Linear())
    return kernel.set_params(kernel=kernel)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nested(K.Normalized, 200, K.Linear()), "at most 200 deep"),
        (lambda: nested(lambda k: 2 * k, 2000, K.Linear()), "at most 200 deep"),
        (lambda: nested(lambda k: k + k, 40, K.Linear()), "at most 10,000 parts"),
        (holding_itself, "at most 200 deep"),
        (lambda: 10**400 * K.Linear(), r"factor can be at most 1.8e\+308 in size, not 1.0e\+400"),
        (lambda: K.Linear() ** 10**5000, "exponent can be at most"),
        (lambda: K.RBF(10**400), "gamma can be at most"),
        (lambda: K.RBF(sigma=1e200), "sigma can be at most"),
        (lambda: K.Sigmoid(1, -(10**400)), "coef0 can be at most"),
        (lambda: K.Sigmoid(1, -np.inf), "coef0 must be a finite"),
        (lambda: K.WeightedDegree(3, shift=10**30), "shift can be at most"),
        (lambda: K.MixedSpectrum(2, [1, 10**400]), "weights must be"),
        (lambda: parse_kernel("1" + "0" * 400 + "*RBF"), "factor can be at most"),
        (lambda: parse_kernel("RBF" + "*2" * 400), "at most 200 deep"),
        (lambda: parse_kernel("Exp(" * 400 + "RBF" + ")" * 400), "too many nested"),
        (lambda: parse_kernel("RBF" + "**2" * 3000), "nested too deeply"),
        (lambda: parse_kernel("-" * 9000 + "RBF"), "nested too deeply"),
    ],
)
def test_a_limit_is_stated(make, cause):
    with pytest.raises(ValueError, match=cause):
        wm.SVC(kernel=make()).fit(*blobs(20))
