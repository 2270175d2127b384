"""The search with no grid, its time budget, and Ctrl-C."""

import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import make_classification, make_friedman1, make_moons
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin import kernels as K
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import planning
from widemargin.tables.trials import Trials
from widemargin.tuning import automatic, candidate_groups, path_search, search


def moons(n=240):
    return make_moons(n, noise=0.2, random_state=0)


def tuned(model, X, y, grid=None, **options):
    return wm.SVMSearchCV(model, grid, **{"cv": 3, **options}).fit(X, y)


def test_it_comes_near_a_full_grids_best_with_few_settings():
    X, y = moons()
    grid = {"C": 4.0 ** np.arange(-2, 6), "gamma": 4.0 ** np.arange(-4, 4)}
    found, full = tuned(wm.SVC(), X, y), GridSearchCV(svm.SVC(), grid, cv=3).fit(X, y)
    assert found.best_score_ >= full.best_score_ - 0.01
    assert len(found.cv_results_["params"]) <= 25


def test_ranges_follow_the_units_of_rows_and_targets():
    X, y = make_friedman1(150, 5, noise=0.5, random_state=0)
    plain, scaled = tuned(wm.SVR(), X, y), tuned(wm.SVR(), 1024 * X, 256 * y)
    factors = {"C": 256, "epsilon": 256, "gamma": 1024**-2}
    assert scaled.best_params_ == {n: factors[n] * v for n, v in plain.best_params_.items()}
    assert plain.best_score_ > 0.9


def test_it_finds_structure_far_finer_than_the_rows_spread(rng):
    X = rng.random((240, 1))
    assert tuned(wm.SVR(), X, np.sin(60 * X[:, 0])).best_score_ > 0.95


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (wm.NuSVC(), {"nu", "gamma"}),
        (wm.SVC(kernel="poly", coef0=1), {"C", "gamma"}),
        (wm.SVC(kernel=K.RBF(sigma=1.0)), {"C", "kernel__sigma"}),
        (wm.SVC(kernel=K.RBF() + K.Linear()), {"C"}),
        (wm.LinearSVC(), {"C"}),
        (wm.LowRankSVC(rank=20), {"C", "gamma"}),
        (wm.NuSVR(), {"C", "gamma"}),
        (wm.LinearSVR(), {"C", "epsilon"}),
        (wm.LowRankSVR(rank=20), {"C", "gamma", "epsilon"}),
        (make_pipeline(StandardScaler(), wm.SVC()), {"svc__C", "svc__gamma"}),
    ],
)
def test_every_machine_gets_the_score_that_a_plain_fit_gives(model, names):
    X, y = moons(120)
    found = tuned(model, X, y)
    assert set(found.best_params_) == names
    plain = cross_val_score(found.best_estimator_, X, y, cv=3).mean()
    assert found.best_score_ == pytest.approx(plain, abs=0.01)
    assert found.best_score_ >= cross_val_score(model, X, y, cv=3).mean() - 0.03


def test_strings_and_precomputed_kernels_get_the_same_range(rng):
    X = ["".join(rng.choice(list("ACGT"), 30)) for _ in range(120)]
    y, kernel = ["GAT" in text for text in X], K.Spectrum(3)
    found, stored = (
        tuned(wm.SVC(kernel=kernel), X, y),
        tuned(wm.SVC(kernel="precomputed"), kernel(X), y),
    )
    assert found.best_params_ == stored.best_params_
    assert found.best_score_ > 0.9


def test_lists_and_automatic_ranges_mix():
    found = tuned(wm.SVC(), *moons(), {"kernel": ["linear", "rbf"], "C": None, "gamma": None})
    assert found.best_params_["kernel"] == "rbf"
    assert {"C", "kernel"} in map(set, found.cv_results_["params"])
    fixed = tuned(wm.SVC(C=3), *moons(), {"gamma": None})
    assert (fixed.best_estimator_.C, list(fixed.best_params_)) == (3, ["gamma"])


def test_what_has_no_automatic_range_is_named():
    with pytest.raises(ValueError, match="Give a param_grid"):
        tuned(svm.SVC(), *moons())
    with pytest.raises(ValueError, match="None for 'degree'"):
        tuned(wm.SVC(), *moons(), {"degree": None})


def test_bad_data_gets_the_estimators_own_message():
    X, y = moons()
    with pytest.raises(ValueError, match="NaN"):
        tuned(wm.SVC(), X * np.nan, y)
    with pytest.raises(ValueError, match="greater than one"):
        tuned(wm.SVC(), X, 0 * y)


def test_saving_a_search_saves_its_best_table_model_and_its_scores(tmp_path, capsys):
    X, y = moons()
    table = pd.DataFrame({"a": 1000 * X[:, 0], "b": X[:, 1], "c": ["u", "v", None] * 80})
    found = tuned(wm.TableModel(), table, np.where(y, "up", "down"), verbose=1)
    assert "settings" in capsys.readouterr().err
    wm.save(found, tmp_path / "model.wm")
    loaded = wm.load(tmp_path / "model.wm")
    np.testing.assert_array_equal(loaded.decision_function(table), found.decision_function(table))
    np.testing.assert_array_equal(Trials.of(loaded).scores, found.cv_results_["mean_test_score"])


def test_a_search_that_was_not_refitted_has_nothing_to_save(tmp_path):
    with pytest.raises(ValueError, match="refit=True"):
        wm.save(tuned(wm.SVC(), *moons(), {"C": [1]}, refit=False), tmp_path / "model.wm")


class Watched(wm.SVMSearchCV):
    """Records each batch of groups, and calls ``after`` with the number of settings finished."""

    def fit(self, *data, **params):
        backend = Backend()
        backend.run_groups = self.run_groups
        with planning(backend=backend):
            return super().fit(*data, **params)

    def run_groups(self, study, groups, report):
        self.seen = [*getattr(self, "seen", []), (study.splits, groups)]

        def heard(number, outcomes):
            report(number, outcomes)
            self.count = getattr(self, "count", 0) + 1
            self.after(self.count)

        Backend().run_groups(study, groups, heard)

    def after(self, count):
        pass


@pytest.fixture
def sampled(monkeypatch):
    """Data that counts as large, and so is first searched on a quarter of its rows."""
    monkeypatch.setattr(automatic, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(automatic, "_FEWEST_A_CLASS", 10)
    return make_classification(600, 6, n_informative=4, random_state=0)


def test_samples_keep_the_splitters_groups_apart_and_scores_come_from_all_rows(sampled):
    (X, y), groups = sampled, np.arange(600) % 9
    found = Watched(wm.SVC(), cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert len(found.seen[0][0][0][0]) < 110
    for splits, _ in found.seen:
        assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    plain = cross_val_score(found.best_estimator_, X, y, groups=groups, cv=GroupKFold(3))
    assert (found.n_samples_, found.stopped_) == (600, None)
    assert found.best_score_ == pytest.approx(plain.mean(), abs=0.002)


def test_a_hopeless_kernel_is_not_tried_on_all_rows(sampled):
    grid = {"gamma": [1e6, 0.1], "C": None}
    assert set(tuned(wm.SVC(), *sampled, grid).cv_results_["param_gamma"]) == {0.1}


@pytest.mark.parametrize("grid", [None, {"C": [1, 10], "gamma": [1, 2]}])
@pytest.mark.parametrize("model", [wm.SVC(), wm.LowRankSVC(rank=20)])
def test_no_time_at_all_still_gives_one_setting(model, grid):
    found = tuned(model, *moons(), grid, max_time=0)
    assert (len(found.cv_results_["params"]), found.stopped_) == (1, "max_time")
    assert found.score(*moons()) > 0.8


def test_a_budget_that_ends_on_a_sample_reports_that_sample(sampled, monkeypatch):
    clock = SimpleNamespace(
        now=time.time(), perf_counter=time.perf_counter, monotonic=time.monotonic
    )
    clock.time = lambda: clock.now
    for module in (automatic, candidate_groups, path_search, search):
        monkeypatch.setattr(module, "time", clock)
    found = Watched(wm.SVC(), cv=3, n_jobs=1, max_time=4.5)
    found.after = lambda count: setattr(clock, "now", clock.now + 1)
    found.fit(*sampled)
    assert (found.stopped_, found.n_samples_) == ("max_time", 150)
    assert 5 <= len(found.cv_results_["params"]) < 9
    assert found.best_estimator_.shape_fit_[0] == 600


@pytest.mark.parametrize("grid", [None, {"C": [1, 10], "gamma": [1, 2, 3]}])
def test_ctrl_c_keeps_the_best_setting_so_far(grid):
    def interrupt(count):
        if count == 4:
            raise KeyboardInterrupt

    found = Watched(wm.SVC(), grid, cv=3, n_jobs=1)
    found.after = interrupt
    with pytest.warns(UserWarning, match="interrupted"):
        found.fit(*moons())
    assert (len(found.cv_results_["params"]), found.stopped_) == (4, "interrupt")
    assert found.best_score_ == found.cv_results_["mean_test_score"].max()
    assert found.best_estimator_.certificate_.converged


def test_ctrl_c_in_the_refit_keeps_the_scores():
    def interrupt(progress):
        if hasattr(found, "cv_results_"):
            raise KeyboardInterrupt

    found = wm.SVMSearchCV(wm.SVC(callback=interrupt), {"C": [0.01, 10]}, cv=3)
    with pytest.raises(KeyboardInterrupt):
        found.fit(*moons())
    assert found.best_params_ == {"C": 10}
    assert not hasattr(found, "best_estimator_")


def test_nu_has_an_automatic_range_under_a_code_given_as_an_array():
    X, y = make_classification(90, n_informative=4, n_classes=3, class_sep=2, random_state=0)
    machine = wm.NuSVC(multi_class=2 * np.eye(3, dtype=int) - 1)
    assert wm.SVMSearchCV(machine, {"nu": None}, cv=3).fit(X, y).best_score_ > 0.5


@pytest.mark.filterwarnings("error")  # Of the widths that are tried and rejected.
def test_ranges_are_measured_behind_each_targets_preprocessing():
    X, y = moons(120)
    model = make_pipeline(StandardScaler(), wm.SVC())
    several = tuned(wm.MultiTarget(model), 1000 * X, np.column_stack([y, y]))
    assert several.best_score_ == pytest.approx(tuned(model, 1000 * X, y).best_score_)


def test_ranges_do_not_depend_on_how_far_apart_the_targets_lie():
    X, y = make_friedman1(90, 5, random_state=0)
    targets, alone = np.column_stack([y, y + 1e5]), tuned(wm.SVR(), X, y, {"epsilon": None})
    found = tuned(wm.MultiTarget(wm.SVR()), X, targets, {"estimator__epsilon": None})
    assert found.best_score_ == pytest.approx(alone.best_score_, abs=1e-6)


def test_nu_starts_where_the_rarest_label_allows():
    X, y = moons(150)
    labels = np.column_stack([y, np.arange(150) % 50 == 0])
    grid = {"estimator__nu": None}
    found = tuned(wm.MultiTarget(wm.NuSVC(gamma=30)), X, labels, grid)
    assert found.best_params_["estimator__nu"] <= 2 / 50
