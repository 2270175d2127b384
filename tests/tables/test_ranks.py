import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata

import widemargin as wm
from widemargin.fitted.model import FittedModel


def fitted(X, y=None):
    y = np.arange(X.shape[0]) % 2 if y is None else y
    return wm.TableModel(wm.SVC(), scale="rank").fit(X, y)


def expected_ranks(X):
    return ((rankdata(X, axis=0) - 0.5) / len(X) - 0.5) * np.sqrt(12)


@pytest.mark.parametrize(("rows", "error"), [(400, 1e-12), (5000, 0.004)])
def test_ranks_are_mean_ranks(rng, rows, error):
    X = np.column_stack([rng.lognormal(0, 3, rows), rng.poisson(1, rows), np.ones(rows)])
    np.testing.assert_allclose(fitted(X).encode(X), expected_ranks(X), atol=error)


def test_new_values_are_interpolated_and_stop_at_the_ends():
    model = fitted(np.array([[1.0], [2], [4], [100]]))
    ranks = model.encode([[-1e9], [1], [3], [100], [1e300]])[:, 0] / np.sqrt(12) + 0.5
    np.testing.assert_allclose(ranks, [0.125, 0.125, 0.5, 0.875, 0.875])


def test_sparse_rows_stay_sparse(rng):
    X = rng.normal(size=(200, 30)) * (rng.random((200, 30)) < 0.1)
    X[0], X[:, 3] = 0, 0
    rows = fitted(sparse.csr_array(X)).encode(sparse.csr_array(X))
    assert rows.nnz == np.count_nonzero(X)
    np.testing.assert_allclose(rows.toarray(), expected_ranks(X) - expected_ranks(X)[0], atol=1e-12)


def test_a_saved_model_has_its_ranks_and_shows_the_users_values(rng, tmp_path):
    table = pd.DataFrame({"income": np.rint(rng.lognormal(6, 1, 90)), "town": ["a", "b", "c"] * 30})
    model = fitted(table, table.income > 400)
    wm.save(model, tmp_path / "model.wm")
    again = wm.load(tmp_path / "model.wm")
    np.testing.assert_array_equal(again.decision_function(table), model.decision_function(table))
    cells = FittedModel(again).feature_groups(False).cells(again.encode(table[:1]))
    assert cells == {"income": f"{table.income[0]:.0f}", "town": "a"}


def test_libsvms_format_refuses_them(rng, tmp_path):
    with pytest.raises(ValueError, match="cannot hold ranks"):
        wm.io.write_libsvm_model(fitted(rng.normal(size=(30, 2))), tmp_path / "out")
