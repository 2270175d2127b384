"""``QuantileSVR`` beside a general QP solver, and the quantile's own property."""

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

import widemargin as wm
from tests.estimators.cases import gaussian, task
from tests.estimators.exact.test_optimality import QP_SIZES, assert_optimum, quadratic_programme


@QP_SIZES
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.8])
def test_the_optimum(n, quantile):
    _, X, y = task("SVR", n)
    K, C = gaussian(X, X), 2
    # The coefficients are a + low, for a from 0 to C, and sum to zero.
    low = np.full(n, C * (quantile - 1))
    value, _ = quadratic_programme(K, K @ low - y, C, np.ones(n), -low.sum())
    optimum = -(value + low @ K @ low / 2 - y @ low)
    model = wm.QuantileSVR(quantile=quantile, C=C, gamma=0.5, tol=1e-8).fit(X, y)
    assert_optimum(model, optimum)
    coef, support = model.dual_coef_[0], model.support_
    loss = n * mean_pinball_loss(y, model.predict(X), alpha=quantile)
    assert coef @ K[np.ix_(support, support)] @ coef / 2 + C * loss == pytest.approx(optimum)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_that_share_of_the_weight_lies_below(rng, kernel):
    _, X, y = task("SVR", 2500)
    weights = rng.integers(0, 3, len(y))
    model = wm.QuantileSVR(quantile=0.9, kernel=kernel).fit(X, y, weights)
    errors = y - model.predict(X)
    assert model.certificate_.converged
    assert np.average(errors < -0.01, weights=weights) <= 0.9
    assert np.average(errors < 0.01, weights=weights) >= 0.9


def test_it_is_saved_and_searched(tmp_path):
    _, X, y = task("SVR", 100)
    search = wm.SVMSearchCV(wm.QuantileSVR(quantile=0.3)).fit(X, y)
    wm.save(search, tmp_path / "m.wm")
    np.testing.assert_array_equal(wm.load(tmp_path / "m.wm").predict(X), search.predict(X))
