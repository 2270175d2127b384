"""``MultiTarget`` gives what a separate fit for each target gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

import widemargin as wm
from widemargin import kernels as K
from widemargin.gram.fused import FusedGram

MACHINES = [
    wm.SVR(tol=1e-6),
    wm.SVR(kernel="linear", loss="squared_epsilon_insensitive", tol=1e-6),
    wm.SVR(tol=1e-6, cache_size=0.1),
    wm.NuSVR(tol=1e-6),
    wm.QuantileSVR(tol=1e-6),
    wm.LinearSVR(),
    wm.SVC(tol=1e-6, class_weight="balanced"),
    wm.SVC(tol=1e-6, probability=True),
    wm.SVC(kernel=K.RBF(0.3) + K.Linear(), tol=1e-6),
    wm.LowRankSVC(rank=20),
]


def problem(rng, is_numeric, n=300):
    X = rng.normal(size=(n, 4))
    Y = np.sin(X[:, :3]) + rng.normal(0, 0.3, (n, 3))
    return X, Y if is_numeric else (Y > 0.2).astype(int)


@pytest.mark.parametrize("form", [np.asarray, lambda X: sparse.csr_array(X * (X > 0.3))])
@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_it_equals_separate_fits(rng, tmp_path, machine, form):
    X, Y = problem(rng, is_regressor(machine))
    X, weights = form(X), rng.integers(0, 3, len(Y))
    model = wm.MultiTarget(machine).fit(X, Y, weights)
    kind = MultiOutputRegressor if is_regressor(machine) else MultiOutputClassifier
    peer = kind(machine).fit(X, Y, weights)
    assert model.certificate_.converged
    assert len(model.certificate_) == 3
    wm.save(model, tmp_path / "m.wm")
    for each in (model, wm.load(tmp_path / "m.wm"), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.predict(X), peer.predict(X), atol=1e-4)
        assert each.score(X, Y) == pytest.approx(peer.score(X, Y), abs=1e-5)
        if not is_regressor(machine):
            values = np.column_stack([own.decision_function(X) for own in peer.estimators_])
            assert_allclose(each.decision_function(X), values, atol=1e-4)
        if hasattr(peer, "predict_proba"):
            assert_allclose(each.predict_proba(X), peer.predict_proba(X), atol=1e-2)


def test_each_kernel_value_is_computed_about_once(rng, monkeypatch):
    (X, Y), sizes, block = problem(rng, True, 1000), [], FusedGram.block

    def counting(gram, rows, cols):
        sizes.append(len(rows) * len(cols))
        return block(gram, rows, cols)

    monkeypatch.setattr(FusedGram, "block", counting)
    monkeypatch.setattr(FusedGram, "compiled", None)
    wm.MultiTarget(wm.SVR()).fit(X, Y)
    assert 0.5 < sum(sizes) / 1000**2 < 1


def test_targets_keep_their_own_labels(rng):
    X, Y = problem(rng, True)
    Y = pd.DataFrame({"a": Y[:, 0] > 0, "b": np.array(list("xyz"))[Y.argmax(axis=1)]})
    model = wm.MultiTarget(wm.SVC()).fit(X, Y)
    assert [own.tolist() for own in model.classes_] == [[False, True], list("xyz")]
    assert_array_equal(model.predict(X)[:, 1], wm.SVC().fit(X, Y.b).predict(X))
    assert [own.shape for own in model.decision_function(X)] == [(300,), (300, 3)]


def test_sequences(rng):
    X = ["".join(rng.choice(list("ACGT"), 20)) for _ in range(60)]
    Y = [["AA" in each, "CG" in each] for each in X]
    machine = wm.SVC(kernel=K.Spectrum(2))
    assert_array_equal(wm.MultiTarget(machine).fit(X, Y).predict(X), Y)


def test_inside_a_table_model_and_a_search(rng):
    X, Y = problem(rng, True, 150)
    X, Y = pd.DataFrame(X).assign(kind=["u", "v"] * 75), Y * [1, 100, 0.01] + 50
    model = wm.TableModel(wm.MultiTarget(wm.SVR())).fit(X, Y)
    alone = [wm.TableModel(wm.SVR()).fit(X, y).predict(X) for y in Y.T]
    assert_allclose(model.predict(X), np.column_stack(alone), atol=1e-6)
    search = wm.SVMSearchCV(clone(model), cv=3).fit(X, Y)
    assert "estimator__estimator__gamma" in search.best_params_
    assert search.best_score_ > 0.6


def test_a_bad_target_is_named(rng):
    X, Y = problem(rng, False)
    with pytest.raises(ValueError, match="Target 'rare'"):
        wm.MultiTarget(wm.SVC()).fit(X, pd.DataFrame({"usual": Y[:, 0], "rare": 0}))
    with pytest.raises(ValueError, match="two dimensions"):
        wm.MultiTarget(wm.SVC()).fit(X, Y[:, 0])


def test_a_function_of_frames_gets_the_columns_types_in_prediction(rng):
    def same_colour(A, B):
        return 1.0 * np.equal.outer(*(frame["colour"].cat.codes.to_numpy() for frame in (A, B)))

    X = pd.DataFrame({"colour": pd.Categorical(rng.choice(["red", "green", "blue"], 60))})
    Y = np.column_stack([X["colour"] == "red", X["colour"] == "blue"])
    assert_array_equal(wm.MultiTarget(wm.SVC(kernel=same_colour)).fit(X, Y).predict(X), Y)
