"""Leaving one row out equals fitting the same machine again without that row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor

import widemargin as wm
from tests.estimators.cases import scores, task
from widemargin.solvers.dual import leave_one_out
from widemargin.validation.leave_one_out import left_out_responses


def assert_equals_refits(machine, X, y, weights=None, rows=None, **fixed):
    respond = left_out_responses(machine.fit(X, y, weights), X, y, weights)
    found, labels = (
        respond("predict" if is_regressor(machine) else "decision_function"),
        respond("predict"),
    )
    for row in range(len(y)) if rows is None else rows:
        rest = np.arange(len(y)) != row
        other = clone(machine).set_params(**fixed)
        other.fit(X[rest], y[rest], None if weights is None else weights[rest])
        np.testing.assert_allclose(found[row], scores(other, X[[row]])[0], atol=1e-4)
        assert labels[row] == pytest.approx(other.predict(X[[row]])[0], abs=1e-4)


@pytest.mark.parametrize("n", [40, 230])
@pytest.mark.parametrize(
    ("name", "classes", "settings"),
    [
        ("SVC", 2, {}),
        ("SVC", 2, {"C": 1e-3}),  # No row is on the margin.
        ("SVC", 2, {"loss": "squared_hinge"}),
        ("SVC", 2, {"kernel": "linear"}),
        ("SVC", 2, {"cache_size": 0.01}),  # The matrix is not stored.
        ("SVC", 3, {}),
        ("SVC", 3, {"multi_class": "ovr"}),
        ("SVR", 2, {}),
        ("SVR", 2, {"cache_size": 0.01}),
        ("QuantileSVR", 2, {"quantile": 0.3}),
        ("NuSVC", 2, {}),
        ("LinearSVC", 3, {}),
    ],
)
def test_each_machine(n, name, classes, settings):
    machine, X, y = task(name, n, classes, tol=1e-10 if name == "LinearSVC" else 1e-7, **settings)
    machine.set_params(**{"gamma": 0.4} if hasattr(machine, "gamma") else {})
    assert_equals_refits(machine, X, y, rows=range(0, n, 1 + n // 20))


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_gamma_and_class_weights_are_those_of_all_rows(rng, name):
    machine, X, y = task(name, 50, class_weight="balanced", tol=1e-8)
    y[:8], weights = 0, rng.integers(0, 3, 50).astype(float)
    machine.fit(X, y, weights)
    fixed = {"gamma": machine.gamma_, "class_weight": dict(enumerate(machine.class_weight_))}
    assert_equals_refits(machine, X, y, weights, **fixed)


def test_the_only_row_of_a_class_goes_to_another():
    machine, X, y = task("SVC", 30, 2, C=100)
    X[0], y[0] = 9, 2
    assert machine.fit(X, y).predict(X[:1]) == 2
    other = wm.SVC(C=100, gamma=machine.gamma_).fit(X[1:], y[1:])
    assert left_out_responses(machine, X, y, None)("predict")[0] == other.predict(X[:1])


def test_only_support_vectors_are_solved_again(monkeypatch):
    (machine, X, y), solved, solve = task("SVC", 150), [], leave_one_out._leave_out
    monkeypatch.setattr(leave_one_out, "_leave_out", lambda *a: (solved.extend(a[2]), solve(*a)))
    left_out_responses(machine.fit(X, y), X, y, None)
    assert sorted(solved) == sorted(machine.support_)


def test_train_says_what_it_fixed_and_undoes_the_targets_scaling():
    _, X, y = task("SVR", 40)
    result = wm.train(pd.DataFrame(X).assign(y=100 * y), "y", folds="LOO", tune=False)
    assert any("scaling, gamma and class weights are fixed" in note for note in result.notes)
    rows, machine = result.model.encode(X), wm.SVR(gamma=result.model.estimator_.gamma_)
    machine.fit(rows[1:], ((y - y.mean()) / y.std())[1:])
    expected = 100 * (machine.predict(rows[:1])[0] * y.std() + y.mean())
    assert result.predictions.prediction[0] == pytest.approx(expected)
    assert result.predictions.fold.tolist() == list(range(1, 41))


@pytest.mark.parametrize(
    "options",
    [{"select": 2}, {"learn_widths": True}, {"threshold": "f1"}, {"tune": True, "gamma": 0.2}],
    ids=str,
)
def test_a_rows_label_plays_no_part_in_its_prediction(options):
    _, X, y = task("SVC", 14, features=6)
    found = []
    for label in (0, 1):
        y[3] = label
        result = wm.train(
            pd.DataFrame(X).assign(y=y), "y", folds="loo", **{"tune": False} | options
        )
        found.append(result.predictions.loc[3, ["prediction", "score"]].tolist())
    assert found[0] == found[1]


def test_with_groups_each_group_is_left_out():
    _, X, y = task("SVC", 24)
    table = pd.DataFrame(X).assign(y=y, patient=np.arange(24) // 4)
    result = wm.train(table, "y", folds="loo", groups="patient", tune=False)
    assert result.predictions.fold.tolist() == (table.patient + 1).tolist()
