"""A search computes a costly string kernel once, and scores as if it had not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import widemargin as wm
from tests.tuning.test_grid import TIGHT, assert_same
from widemargin import kernels as K
from widemargin.tuning import automatic, tabulated

GAPPED = K.Normalized(K.GappedSpectrum(8, 4, alphabet="protein"))
GRID = {"estimator__C": [0.1, 10]}


@pytest.fixture
def proteins(rng):
    """Their labels say whether they hold a motif."""
    letters, labels = rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), (90, 30)), np.arange(90) % 2
    letters[labels == 1, 5:20:2] = list("WHCMYFWH")
    return pd.DataFrame({"sequence": ["".join(row) for row in letters]}), labels


@pytest.fixture
def built(monkeypatch):
    """The number of strings in each matrix that is computed."""
    sizes, build = [], tabulated.build_gram

    def counting(kernel, samples, budget):
        sizes.append(len(samples))
        return build(kernel, samples, budget)

    monkeypatch.setattr(tabulated, "build_gram", counting)
    return sizes


@pytest.mark.parametrize("machine", [wm.SVC, wm.SVR])
@pytest.mark.parametrize("kernel", [GAPPED, K.Mismatch(3, 1, "protein")], ids=repr)
def test_scores_are_those_of_separate_fits(proteins, built, machine, kernel):
    model = wm.TableModel(machine(kernel=kernel, **TIGHT))
    ours, _ = assert_same(model, GRID, *proteins, return_train_score=True)
    assert built == [90]
    assert type(ours.best_estimator_.estimator_.kernel) is type(kernel)


def test_the_rounds_of_an_automatic_search_share_one_matrix(proteins, built):
    wm.SVMSearchCV(wm.SVC(kernel=GAPPED)).fit(proteins[0]["sequence"].tolist(), proteins[1])
    assert built == [90]


def test_a_sample_needs_only_its_own_rows(proteins, built, monkeypatch):
    table, y = pd.concat([proteins[0] + tail for tail in "ACDE"]), np.tile(proteins[1], 4)
    monkeypatch.setattr(automatic, "_FEWEST_ROWS", 80)
    monkeypatch.setattr(automatic, "_FEWEST_A_CLASS", 40)
    split = np.arange(300), np.arange(300, 360)
    wm.SVMSearchCV(wm.TableModel(wm.SVC(kernel=GAPPED)), cv=[split]).fit(table, y)
    assert built[0] < 150
    assert built[1:] == [360]


def test_nested_searches_share_it_too(proteins, built):
    wm.train(proteins[0].assign(y=proteins[1]), "y", kernel=GAPPED, folds=3)
    assert built == [90]


def test_where_it_cannot_be_shared(proteins, built):
    table, y = proteins
    # Under the hinge, a small C leaves the intercept free within a range.
    machine = wm.SVC(kernel=GAPPED, loss="squared_hinge", **TIGHT)
    assert_same(wm.TableModel(machine), GRID, table.assign(x=np.sin(np.arange(90))), y)
    halves = FunctionTransformer(lambda X: X["sequence"].str[:15])
    assert_same(make_pipeline(halves, machine), {"svc__C": [0.1, 10]}, table, y)
    assert_same(wm.TableModel(machine.set_params(cache_size=0.05)), GRID, table, y)
    assert not built


def test_the_oldest_matrices_make_room(proteins):
    strings, kept = proteins[0]["sequence"].tolist(), {}
    kernels = [K.Mismatch(k, 1, "protein") for k in (2, 3, 4)]
    for kernel in kernels:
        tabulated.tabulated(kernel, strings, kept, budget=2 * 8 * 90**2)
    assert [table.kernel for table in kept.values()] == kernels[1:]
