"""Each private name of another library still does what we rely on, and no other is imported."""

import ast
import subprocess
import sys
from numbers import Real
from pathlib import Path
from typing import ClassVar

import numba
import numpy as np
import pandas as pd
import pytest
from llvmlite import ir
from scipy import sparse
from sklearn import config_context, get_config, svm
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV

from widemargin.runtime import compat

X, y = np.arange(8.0).reshape(4, 2), np.array([0, 0, 0, 1])
TESTED = set()


def covers(*names):
    TESTED.update(names)
    return lambda test: test


def search(**options):
    return GridSearchCV(DummyClassifier(), {}, **options)


def outcome(score, error=None):
    return {"test_scores": score, "fit_error": error, "fit_time": 1.0, "score_time": 2.0}


def increment(value):
    return value + 1


@covers("Hidden", "Interval", "StrOptions")
def test_an_estimator_checks_its_parameter_constraints():
    class Machine(BaseEstimator):
        _parameter_constraints: ClassVar = {
            "C": [
                compat.Interval(Real, 0, None, closed="right"),
                compat.StrOptions({"auto"}),
                compat.Hidden(compat.StrOptions({"old"})),
            ]
        }

        def __init__(self, C):
            self.C = C

    for valid in (1, np.inf, "auto", "old"):
        Machine(valid)._validate_params()
    for invalid in (0, "other"):
        with pytest.raises(ValueError, match=r"'C' parameter.*auto") as caught:
            Machine(invalid)._validate_params()
        assert "old" not in str(caught.value)


@covers("validate_params")
def test_a_function_checks_its_arguments():
    checked = compat.validate_params({"value": [Real]}, prefer_skip_nested_validation=True)
    assert checked(increment)(1) == 2
    with pytest.raises(ValueError, match="'value' parameter"):
        checked(increment)("1")


@covers("align_sparse")
def test_sparse_results_are_matrices_by_default():
    assert type(compat.align_sparse(sparse.csc_array(X))) is sparse.csc_matrix
    assert compat.align_sparse(X) is X


@pytest.mark.skipif(
    "sparse_interface" not in get_config(), reason="The setting is new in scikit-learn 1.9."
)
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_sparse_results_follow_the_configuration(interface):
    with config_context(sparse_interface=interface):
        for given in (sparse.csr_array(X), sparse.csr_matrix(X)):
            assert isinstance(compat.align_sparse(given), getattr(sparse, interface))
        assert compat.align_sparse(X) is X


@covers("safe_indexing", "num_samples")
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_rows_of_any_form_are_taken_by_position(form):
    taken = compat.safe_indexing(form(X), np.array([3, 1]))
    assert compat.num_samples(taken) == 2
    np.testing.assert_array_equal(taken.toarray() if sparse.issparse(taken) else taken, X[[3, 1]])


@covers("safe_split")
def test_a_precomputed_kernel_keeps_the_training_columns():
    K, test, train = X @ X.T, np.array([3]), np.array([0, 2])
    rows, labels = compat.safe_split(svm.SVC(kernel="precomputed"), K, y, test, train)
    assert (rows.tolist(), labels.tolist()) == ([K[3, train].tolist()], [1])
    assert compat.safe_split(svm.SVC(), X, None, test, train)[0].tolist() == [[6, 7]]


@covers("check_method_params")
def test_only_arguments_with_a_value_for_each_row_are_split():
    params = {"weights": [5, 6, 7, 8], "pair": [1, 2], "none": None}
    assert compat.check_method_params(X, params, [2]) == params | {"weights": [7]}


@covers("checked_score")
def test_a_scorer_that_fails_gives_the_error_score():
    scorer = get_scorer("accuracy")
    assert compat.checked_score(DummyClassifier().fit(X, y), X, y, scorer, {}, -1) == 0.75
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert compat.checked_score(DummyClassifier(), X, y, scorer, {}, -1) == -1


@covers("insert_error_scores")
def test_a_failed_fit_gets_a_score_for_each_metric():
    outcomes = [outcome(-1, "Traceback"), outcome({"a": 1, "b": 2})]
    compat.insert_error_scores(outcomes, -1)
    assert outcomes[0]["test_scores"] == {"a": -1, "b": -1}


@covers("report_failures")
def test_failed_fits_warn_unless_all_failed():
    with pytest.warns(FitFailedWarning, match="1 fits failed out of a total of 2"):
        compat.report_failures([outcome(0, "Traceback"), outcome(1)], 0)
    with pytest.raises(ValueError, match="All the 1 fits failed"):
        compat.report_failures([outcome(0, "Traceback")], 0)


@covers("check_refit")
def test_several_metrics_need_one_to_refit_by():
    compat.check_refit(search(refit="a"), {"a": 1})
    with pytest.raises(ValueError, match="refit must be set"):
        compat.check_refit(search(refit=True), {"a": 1})


@covers("format_results", "select_best_index")
def test_outcomes_become_a_table_with_a_best_row():
    outcomes = [outcome(score) | {"converged": True} for score in (1, 2, 3, 5)]
    table = compat.format_results(search(), [{"C": 1}, {"C": 2}], 2, outcomes)
    assert table["mean_test_score"].tolist() == [1.5, 4]
    assert table["param_C"].tolist() == [1, 2]
    assert compat.select_best_index(True, "score", table) == 1
    assert compat.select_best_index(lambda _: 0, "score", table) == 0


@covers("route_params")
def test_groups_go_to_the_splitter_and_weights_to_the_fit_and_the_scorer():
    params = {"groups": [1], "sample_weight": [2]}
    routed = compat.route_params(search(), params, check_scoring(DummyClassifier()))
    assert dict(routed.splitter.split) == {"groups": [1]}
    assert dict(routed.estimator.fit) == dict(routed.scorer.score) == {"sample_weight": [2]}


def test_weights_go_only_to_the_metrics_that_take_them():
    scoring = {"weighted": "accuracy", "plain": make_scorer(lambda y, z: np.mean(y == z))}
    model, params = DummyClassifier().fit(X, y), {"sample_weight": [1, 1, 1, 3]}
    scorer = check_scoring(model, scoring)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        routed = compat.route_params(search(scoring=scoring, refit=False), params, scorer)
    assert scorer(model, X, y, **routed.scorer.score) == {"weighted": 0.5, "plain": 0.75}


@covers("with_callbacks")
def test_a_fit_needs_no_callbacks():
    assert compat.with_callbacks(lambda _, value: value + 1)(search(), 1) == 2
    assert not compat.has_callbacks(search())
    has_context = compat.init_callback_context(search(), max_subtasks=2) is not None
    assert has_context == hasattr(GridSearchCV, "set_callbacks")


@covers("init_callback_context", "has_callbacks")
def test_a_search_has_callbacks_and_a_context_for_them():
    callback = pytest.importorskip("sklearn.callback", reason="New in scikit-learn 1.9.")
    assert compat.has_callbacks(search().set_callbacks(callback.ProgressBar()))
    context = compat.init_callback_context(search(), max_subtasks=2)
    assert isinstance(context, callback.CallbackContext)
    assert context.max_subtasks == 2


@covers("text_dtype")
@pytest.mark.filterwarnings("error")
def test_text_is_arrows_with_nan_for_no_value():
    text = pd.Series([1, None, "é"], dtype=object).astype(compat.text_dtype())
    assert text.tolist() == ["1", np.nan, "é"]
    assert (text == "1").dtype == bool
    assert isinstance(text.array, pd.arrays.ArrowStringArray)


@covers("libsvm_state")
def test_scikit_learns_machines_keep_what_the_conversion_reads():
    model = svm.SVC(gamma="auto").fit(X, y)
    assert (
        compat.libsvm_state(model, "gamma"),
        len(compat.libsvm_state(model, "probA")),
        len(compat.libsvm_state(model, "probB")),
    ) == (0.5, 0, 0)
    model = svm.SVC(kernel=lambda A, B: A @ B.T).fit(X, y)
    np.testing.assert_array_equal(compat.libsvm_state(model, "X"), X)


@covers("set_libsvm_state", "set_sigmoid")
def test_scikit_learns_machines_can_be_given_a_fit():
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator

    trained, model = svm.SVC(gamma=0.5).fit(X, y), svm.SVC(gamma=0.5)
    parts = trained.support_vectors_, -trained.dual_coef_, -trained.intercept_, trained.n_support_
    compat.set_libsvm_state(model, *parts, True)
    model.classes_, model.fit_status_ = trained.classes_, 0
    np.testing.assert_allclose(values := model.decision_function(X), trained.decision_function(X))
    calibrated = CalibratedClassifierCV(FrozenEstimator(trained)).fit(
        np.tile(X, (5, 1)), np.tile(y, 5)
    )
    compat.set_sigmoid(calibrated, -2.0, 0.5)
    np.testing.assert_allclose(
        calibrated.predict_proba(X)[:, 1], 1 / (1 + np.exp(0.5 - 2 * values))
    )


@covers("cgutils")
def test_llvm_functions_are_declared_once_and_bounds_can_be_checked():
    module, kind = ir.Module(), ir.FunctionType(ir.VoidType(), [compat.cgutils.voidptr_t])
    first = compat.cgutils.get_or_insert_function(module, kind, "f")
    assert compat.cgutils.get_or_insert_function(module, kind, "f") is first
    assert callable(compat.cgutils.do_boundscheck)


@covers("compiler_lock")
def test_the_compilers_lock_can_be_taken_twice():
    with compat.compiler_lock, compat.compiler_lock:
        assert compat.compiler_lock.is_locked()


@covers("cpu_target")
def test_the_typing_context_knows_functions():
    compat.cpu_target.typing_context.refresh()
    assert isinstance(
        compat.cpu_target.typing_context.resolve_value_type(len), numba.types.Function
    )


@covers("meminfo_type")
def test_an_arrays_record_has_a_count_first_and_its_data_fourth():
    assert [isinstance(field, ir.IntType) for field in compat.meminfo_type] == [1, 0, 0, 0, 1]


@covers("stop_numbas_jit")
def test_without_its_jit_numba_leaves_the_ir_portable():
    script = (
        "import numba, numpy; from widemargin.runtime import compat; compat.stop_numbas_jit();"
        "print(*numba.njit('f8()')(lambda: numpy.ones(9).sum()).inspect_llvm().values())"
    )
    assembly = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "atomicrmw" in assembly
    assert "llvm.x86" not in assembly


@covers("WITHOUT_WRAPPERS")
def test_wrappers_can_be_left_out():
    compiled = numba.njit("int64(int64)", **compat.WITHOUT_WRAPPERS)(lambda value: value)
    assert "PyArg_" not in "".join(compiled.inspect_llvm().values())


@covers("COUNTS_REFERENCES")
def test_reference_counts_can_be_turned_off():
    compiled = numba.njit(**{compat.COUNTS_REFERENCES: False})(lambda array: array[0])
    assert compiled(np.ones(1)) == 1
    assert "NRT_incref" not in "".join(compiled.inspect_llvm().values())


@covers("actor_keys")
def test_a_worker_lists_its_actors():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "n_workers": 1, "protocol": "tcp", "host": "127.0.0.1"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
    ):
        actor = client.submit(BaseEstimator, actor=True)
        actor.result()
        assert list(compat.actor_keys(cluster.workers[0])) == [actor.key]


def test_every_entry_has_a_test():
    own = [n for n, v in vars(compat).items() if getattr(v, "__module__", "") == compat.__name__]
    functions = [name for name in own if not name.startswith("_")]
    entries = {*compat.PRIVATE_NAMES, *functions, "COUNTS_REFERENCES", "WITHOUT_WRAPPERS"}
    assert entries == TESTED


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_private(name):
    parts = name.split(".")
    if parts[0] == "widemargin" or (parts[0] in sys.stdlib_module_names and len(parts) == 1):
        return False
    is_internal = name.startswith(("numba.core", "distributed.utils"))
    return is_internal or any(part.startswith("_") and not part.endswith("__") for part in parts)


def test_no_source_file_imports_a_private_name_of_another_library():
    assert is_private("sklearn.utils._safe_indexing")
    files = list(Path(compat.__file__).parents[1].rglob("*.py"))
    assert len(files) > 100
    assert [(f.name, name) for f in files for name in imported_names(f) if is_private(name)] == []
