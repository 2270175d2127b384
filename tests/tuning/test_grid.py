"""With a grid, the search must give what ``GridSearchCV`` gives by fitting each model afresh."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context, get_config, svm
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin import kernels as K
from widemargin.estimators.fitting.backend import Backend
from widemargin.estimators.fitting.plan import planning
from widemargin.tuning import sweeps

COSTS = {"C": [10.0, 0.1, 1.0, 1000.0]}
GRID = {**COSTS, "gamma": [0.05, 0.5]}
TIGHT = {"tol": 1e-7}


def classes(n=330, count=2):
    return make_classification(n, 6, n_informative=4, n_classes=count, flip_y=0.05, random_state=0)


def quantities(n=330):
    return make_friedman1(n, 5, noise=0.5, random_state=0)


def assert_same(model, grid, X, y, fit=None, peer=None, atol=1e-5, **options):
    options = {"cv": 3, **options}
    ours = wm.SVMSearchCV(model, grid, **options).fit(X, y, **fit or {})
    peer, routing = model if peer is None else peer, get_config()["enable_metadata_routing"]
    # GridSearchCV 1.6 weights its scores only if it is asked to through metadata routing.
    asks = "sample_weight" in (fit or {}) and not routing
    with config_context(enable_metadata_routing=routing or asks):
        if asks:
            peer = clone(peer).set_fit_request(sample_weight=True)
            peer.set_score_request(sample_weight=True)
        theirs = ms.GridSearchCV(peer, grid, **options).fit(X, y, **fit or {})
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, values in theirs.cv_results_.items():
        if key.startswith(("split", "mean_test", "mean_train")):
            np.testing.assert_allclose(ours.cv_results_[key], values, 1e-5, atol, err_msg=key)
    assert ours.stopped_ is None
    return ours, theirs


@pytest.mark.parametrize("count", [2, 4])
def test_scores_equal_scikit_learns_own_svc(count):
    X, y = classes(330 * count // 2, count)
    ours, theirs = assert_same(wm.SVC(**TIGHT), GRID, X, y, peer=svm.SVC(**TIGHT))
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.best_estimator_.certificate_.converged


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (wm.SVC(**TIGHT), {**COSTS, "gamma": ["scale", "auto"]}),
        (wm.SVC(gamma=0.2, class_weight="balanced", multi_class="ovr", **TIGHT), COSTS),
        (wm.SVC(gamma=0.2, loss="squared_hinge", multi_class="ecoc", **TIGHT), COSTS),
        (wm.SVC(gamma=2.0, **TIGHT), {"C": [np.inf, 100.0, 1000.0]}),
        (wm.SVC(gamma=0.2, slack_power=2, **TIGHT), {"C": [0.01, 1.0]}),
        (wm.SVC(**TIGHT), [{"kernel": ["linear", "poly"], "C": [0.1, 1]}, {"gamma": [0.1]}]),
        (
            wm.SVC(kernel=K.RBF() + K.Linear(), **TIGHT),
            {"C": [0.1, 1], "kernel__k1__gamma": [1, 2]},
        ),
        (wm.SVC(kernel=lambda A, B: (A @ B.T + 1) ** 2, **TIGHT), {"C": [0.01, 0.1]}),
        (wm.NuSVC(gamma=0.2, **TIGHT), {"nu": [0.3, 0.6, 0.45]}),
    ],
)
def test_kernel_classifiers(model, grid):
    X, y = classes(count=3)
    scoring = {"right": "accuracy", "f1": "f1_macro", "top": "top_k_accuracy"}
    assert_same(model, grid, X, y, scoring=scoring, refit="f1", return_train_score=True)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (wm.SVR(**TIGHT), {"C": [1, 100], "epsilon": [0.1, 2], "gamma": ["scale", 2.0]}),
        (wm.SVR(kernel="linear", **TIGHT), {"C": [0.1, 10]}),
        (wm.NuSVR(gamma=1.0, **TIGHT), {"C": [1, 100], "nu": [0.2, 0.7]}),
    ],
)
def test_kernel_regressors(model, grid):
    assert_same(model, grid, *quantities())


def test_equal_scores_count_half_in_auroc():
    X, y = classes()
    model = wm.SVC(loss="squared_hinge", **TIGHT)  # The hinge would put distinct rows at 1 too.
    assert_same(model, {"C": [1.0]}, np.sign(X[:, :2]), 3 * y + 2, scoring="roc_auc")


def test_one_class():
    X, y = classes()
    model, grid = wm.OneClassSVM(gamma=0.1, **TIGHT), {"nu": [0.1, 0.5]}
    assert_same(model, grid, X, y, scoring="roc_auc")
    assert_same(model, grid, X, None, scoring=lambda model, X: model.score_samples(X).mean())


def test_probabilities():
    X, y = classes(count=3)
    model = wm.SVC(gamma=0.1, probability=True, **TIGHT)
    for cv in (3, ms.ShuffleSplit(2, random_state=0)):  # Calibration is only as exact as 0.1.
        assert_same(model, {"C": [1, 10]}, X, y, scoring="neg_log_loss", cv=cv, atol=5e-3)


@pytest.mark.parametrize("multi_class", ["ovo", "ecoc", [[1, 0, 1], [-1, 1, 0], [0, -1, -1]]])
@pytest.mark.parametrize("wanted", [True, np.True_], ids=["bool", "numpy"])
def test_a_candidate_with_probabilities_is_scored_as_it_will_predict(multi_class, wanted):
    X, y = make_classification(
        240, 6, n_informative=4, n_classes=3, weights=[0.8, 0.12], random_state=0
    )
    model = wm.SVC(gamma=0.1, probability=wanted, multi_class=multi_class, **TIGHT)
    grid = {"C": [0.01, 1], "class_weight": [None, "balanced"]}
    scoring = ["balanced_accuracy", "neg_log_loss"]
    assert_same(model, grid, X, y, scoring=scoring, refit=False, atol=1e-3)


def by_name(A, B):
    return (
        np.exp(-np.square(A["a"].to_numpy()[:, None] - B["a"].to_numpy()))
        + A[["c"]].to_numpy() @ B[["c"]].to_numpy().T
    )


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.score(X, y)])
@pytest.mark.parametrize("scaled", [False, True])
def test_a_kernel_that_reads_columns_by_name_gets_frames(scoring, scaled):
    X, y = classes(120)
    X, grid = pd.DataFrame(X, columns=list("abcdef")), {"C": [0.1, 1]}
    model, peer = wm.SVC(kernel=by_name, **TIGHT), svm.SVC(kernel=by_name, **TIGHT)
    if scaled:
        scaler, grid = StandardScaler().set_output(transform="pandas"), {"svc__C": grid["C"]}
        model, peer = make_pipeline(scaler, model), make_pipeline(scaler, peer)
    assert_same(model, grid, X, y, peer=peer, scoring=scoring, error_score="raise")
    assert wm.SVMSearchCV(model, cv=2, error_score="raise").fit(X, y).score(X, y) > 0.6


def test_sparse_rows_and_a_cache_too_small_for_them(rng):
    X = sparse.random(400, 300, 0.3, "csr", random_state=0)
    y = np.asarray(X @ rng.standard_normal(300) > 0)
    for size in ("auto", 0.05):
        assert_same(wm.SVC(gamma=0.03, cache_size=size, **TIGHT), COSTS, X, y, scoring="roc_auc")


def inspecting(model, X, y):
    """A scorer of the user's own, which reads the fitted attributes."""
    machine = model[-1] if isinstance(model, Pipeline) else getattr(model, "estimator_", model)
    return {
        "score": model.score(X, y),
        "vectors": machine.support_.sum(),
        "rows": machine.shape_fit_[0],
        "dual": machine.certificate_.dual,
    }


@pytest.mark.parametrize("options", [{}, {"scoring": inspecting, "refit": "score"}])
def test_precomputed(options):
    X, y = classes(count=3)
    model, cv = wm.SVC(kernel="precomputed", **TIGHT), ms.ShuffleSplit(2, random_state=0)
    assert_same(model, COSTS, K.RBF(0.2)(X), y, cv=cv, return_train_score=True, **options)


def test_string_kernels(rng):
    X = ["".join(rng.choice(list("ACGT"), 30)) for _ in range(330)]
    y = ["yes" if "GAT" in text else "no" for text in X]
    model = wm.SVC(kernel=K.Normalized(K.Spectrum(3)), **TIGHT)
    assert_same(model, {"C": [1, 10], "kernel__kernel__k": [2, 3]}, X, y, scoring="roc_auc")


@pytest.mark.parametrize(
    "cv",
    [
        ms.GroupKFold(3),
        ms.PredefinedSplit(np.arange(60) // 45 - 1),
        ms.LeaveOneOut(),
        ms.TimeSeriesSplit(2),
        ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=4, random_state=0),
        [(np.arange(80) % 40, np.arange(40, 60))],  # Rows that are drawn twice.
        [(np.arange(60) < 40, np.arange(60) >= 40)],
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splitters(cv):
    X, y = classes(60, 3)
    assert_same(wm.SVC(gamma=0.2), {"C": [1, 10]}, X, y, {"groups": np.arange(60) % 7}, cv=cv)


def test_a_class_that_a_fold_never_trains_on():
    X, y = classes(90, 3)
    order = np.argsort(y)
    assert_same(wm.SVC(gamma=0.2), COSTS, X[order], y[order], cv=ms.KFold(2))


def test_sample_weights_reach_fits_and_scores(rng):
    (X, y), weights = classes(), rng.integers(0, 4, 330)
    for gamma in (0.2, "scale"):
        assert_same(wm.SVC(gamma=gamma, **TIGHT), COSTS, X, y, {"sample_weight": weights})
    pipeline = make_pipeline(StandardScaler(), wm.SVC(**TIGHT))
    assert_same(pipeline, {"svc__C": [1, 10]}, X, y, {"svc__sample_weight": weights})
    both = {"svc__sample_weight": weights, "standardscaler__sample_weight": weights**4}
    assert_same(pipeline, {"svc__C": [1, 10]}, X, y, both)


def test_metadata_routing(rng):
    (X, y), fit = classes(), {"sample_weight": rng.random(330)}
    with config_context(enable_metadata_routing=True):
        model = wm.SVC(gamma=0.2, **TIGHT).set_fit_request(sample_weight=True)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=False)
        assert_same(model, COSTS, X, y, fit, scoring=scorer)


@pytest.mark.parametrize("options", [{}, {"scoring": inspecting, "refit": "score"}])
def test_pipelines_are_fitted_inside_each_fold(options):
    X, y = classes()
    frame = pd.DataFrame(X).add_prefix("x")
    first = make_column_transformer((StandardScaler(), ["x0", "x1"]), remainder="passthrough")
    model = Pipeline([("first", first), ("pick", SelectKBest(k=3)), ("svm", wm.SVC(**TIGHT))])
    grid = {"pick": [SelectKBest(k=2), "passthrough"], "svm__C": [1, 10], "svm__gamma": [0.1, 1]}
    ours, _ = assert_same(model, grid, frame, y, **options)
    assert list(ours.feature_names_in_) == list(frame)


def test_a_grid_can_swap_the_machine_for_any_estimator():
    grid = {"svc": [wm.SVC(**TIGHT), svm.SVC(kernel="linear")], "svc__C": [0.1, 1]}
    assert_same(make_pipeline(StandardScaler(), wm.SVC()), grid, *classes())


@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", inspecting])
def test_table_models_are_scored_in_the_targets_units(scoring, rng):
    X, y = quantities()
    table = pd.DataFrame(X).add_prefix("x").assign(colour=rng.choice(["red", "blue", None], 330))
    kernel = K.OnColumns(K.RBF(0.3), ["x0", "x1", "colour"]) + K.Linear()
    grid = {
        "estimator__C": [0.3, 3],
        "estimator__kernel": ["rbf", kernel],
        "scale": ["auto", "none"],
    }
    model = wm.TableModel(wm.SVR(**TIGHT))
    assert_same(model, grid, table, 1000 * y, scoring=scoring, refit="score")


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_failed_fits():
    X, y = classes()
    for model, grid in [(wm.NuSVC(gamma=0.2), {"nu": [0.4, 1.0]}), (wm.SVC(), {"C": [1, -1, "x"]})]:
        with pytest.warns(FitFailedWarning, match="fits failed out of"):
            ours, _ = assert_same(model, grid, X[:101], y[:101])
        assert ours.best_index_ == 0
        with pytest.raises(ValueError, match=r"infeasible|'C' parameter"):
            wm.SVMSearchCV(model, grid, error_score="raise").fit(X[:101], y[:101])


def test_bad_input_is_named_and_leaves_the_search_as_it_was():
    X, y = classes(60)
    search = wm.SVMSearchCV(wm.SVC(gamma=1.0), COSTS).fit(X, y)
    best = search.best_estimator_
    with pytest.raises(ValueError, match="NaN"):
        search.fit(X * np.nan, y)
    assert search.best_estimator_ is best
    with pytest.raises(ValueError, match="Invalid parameter 'cost'"):
        wm.SVMSearchCV(wm.SVC(), {"cost": [1]}).fit(X, y)
    with pytest.raises(ValueError, match="No fits were performed"):
        wm.SVMSearchCV(wm.SVC(), COSTS, cv=[]).fit(X, y)


def test_fits_that_fall_short_are_reported():
    with pytest.warns(ConvergenceWarning, match="5 of the search's 5 fits"):
        wm.SVMSearchCV(wm.SVC(max_iter=3), {"C": [1]}, refit=False).fit(*classes())


def test_a_kernel_value_is_computed_about_once_for_all_folds_pairs_and_costs():
    X, y = classes(1200, 3)
    computed = []

    def kernel(A, B):
        computed.append(len(A) * len(B))
        return K.RBF(0.2)(A, B)

    grid = {"C": [0.1, 1, 10, 100]}
    wm.SVMSearchCV(wm.SVC(kernel=kernel), grid, refit=False).fit(X, y)
    shared = sum(computed)
    computed.clear()
    ms.GridSearchCV(wm.SVC(kernel=kernel), grid, refit=False).fit(X, y)
    assert shared < 3 * len(X) ** 2
    assert shared < sum(computed) / 5


class Elsewhere(Backend):
    def run_groups(self, study, groups, report):
        for group in groups:
            their_study, their_group = pickle.loads(pickle.dumps((study, group)))
            their_group.run(their_study, report)


def test_results_do_not_depend_on_where_groups_run():
    X, y = classes()
    searches = [wm.SVMSearchCV(wm.SVC(), GRID, n_jobs=n).fit(X, y) for n in (1, 3)]
    with planning(backend=Elsewhere()):
        searches.append(wm.SVMSearchCV(wm.SVC(), GRID).fit(X, y))
    first, *rest = (search.cv_results_["mean_test_score"] for search in searches)
    np.testing.assert_array_equal([first, first], rest)


@pytest.mark.parametrize(
    "model",
    [wm.LinearSVC(**TIGHT), wm.LinearSVC("l1", **TIGHT), wm.LowRankSVC(rank=30, **TIGHT)],
)
def test_linear_and_low_rank_machines(model):
    X, y = classes(count=3)
    assert_same(model, {"C": [1, 0.01, 0.1]}, X, y, scoring="top_k_accuracy")


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("model", [wm.SVC(gamma=0.2, **TIGHT), wm.SVR(gamma=0.2, **TIGHT)])
def test_stored_matrices_and_the_general_solver_agree_with_plain_fits(model, stored, monkeypatch):
    """The sweep is given up silently if it fails, so this also checks that it ran."""
    swept, run = [], sweeps.Sweep.run
    monkeypatch.setattr(sweeps.Sweep, "run", lambda *given: swept.append(run(*given)) or swept[-1])
    monkeypatch.setattr(sweeps, "_MOST_ROWS", 4096 * stored)
    assert_same(model, COSTS, *classes(480, 3), scoring="r2")
    assert len(swept) == stored


def test_a_problem_too_hard_for_the_stored_loop_is_finished_by_the_general_solver():
    X, y = classes(360)
    model, grid = wm.SVC(kernel="poly", gamma=1.0, degree=2, tol=1e-5), {"C": [0.01, 1e4]}
    assert_same(model, grid, X[:, :3], y, scoring="roc_auc", atol=1e-3)


def test_training_rows_without_weight_may_hold_anything():
    X, y = classes()
    weights = np.ones(len(y))
    X[:5], weights[:5] = 1e200, 0
    cv = [(np.arange(200), np.arange(200, len(y)))]
    assert_same(wm.SVC(**TIGHT), COSTS, X, y, fit={"sample_weight": weights}, cv=cv)


def test_max_time_stops_our_machine_inside_another_librarys_wrapper(monkeypatch):
    rounds, now = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 1000 * len(rounds))
    grid = {"estimator__callback": [None, lambda progress: rounds.append(progress)]}
    model = OneVsRestClassifier(wm.SVC(C=100))
    search = wm.SVMSearchCV(model, grid, cv=2, n_jobs=1, max_time=500).fit(*classes(900, 3))
    assert (len(rounds), search.stopped_) == (1, "max_time")
    assert search.cv_results_["params"] == [{"estimator__callback": None}]
    assert search.best_estimator_.estimators_[0].certificate_.converged


def test_a_tables_target_may_have_a_unit():
    X, y = quantities(90)
    masses = pd.Series([f"{value:.2f} kg" for value in y])
    ours, _ = assert_same(wm.TableModel(wm.SVR(**TIGHT)), {"estimator__C": [1, 10]}, X, masses)
    assert ours.best_score_ > 0.5


def test_the_default_machine_of_sequences_beside_numbers(rng):
    X, y = classes(90)
    table = pd.DataFrame({"dna": list(map("".join, rng.choice(list("ACGT"), (90, 40))))})
    table["x"] = X[:, 0]
    search = wm.SVMSearchCV(wm.TableModel(), {"estimator__C": [1.0]}, error_score="raise")
    expected = wm.TableModel().fit(table, y).decision_function(table)
    np.testing.assert_allclose(search.fit(table, y).decision_function(table), expected)
