"""Every private name of another library that we use, and every branch on a library's version.

``tests/runtime/test_compat.py`` tests each. They are imported on first use, as the command must
start without loading those libraries.

Two uses cannot pass through this module. They are tested with the rest:

- The estimators declare scikit-learn's ``_parameter_constraints``, and call ``_validate_params``.
- ``native/entry_point.py`` calls a compile result through Numba's target context, and stands in for
  two functions of Numba's allocator. ``tests/runtime/test_calls.py`` tests these.
"""

from collections.abc import Callable, Container
from functools import cache, partial
from importlib.util import find_spec
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from widemargin.runtime.notes import warn

PRIVATE_NAMES = {
    "Hidden": "sklearn.utils._param_validation:Hidden",
    "Interval": "sklearn.utils._param_validation:Interval",
    "StrOptions": "sklearn.utils._param_validation:StrOptions",
    "validate_params": "sklearn.utils._param_validation:validate_params",
    "safe_indexing": "sklearn.utils:_safe_indexing",
    "safe_split": "sklearn.utils.metaestimators:_safe_split",
    "check_method_params": "sklearn.utils.validation:_check_method_params",
    "num_samples": "sklearn.utils.validation:_num_samples",
    # With these, SVMSearchCV's results, warnings and errors are GridSearchCV's own.
    "checked_score": "sklearn.model_selection._validation:_score",
    "insert_error_scores": "sklearn.model_selection._validation:_insert_error_scores",
    "report_failures": "sklearn.model_selection._validation:_warn_or_raise_about_fit_failures",
    "check_refit": "sklearn.model_selection:GridSearchCV._check_refit_for_multimetric",
    "format_results": "sklearn.model_selection:GridSearchCV._format_results",
    "select_best_index": "sklearn.model_selection:GridSearchCV._select_best_index",
    "cgutils": "numba.core:cgutils",
    "compiler_lock": "numba.core.compiler_lock:global_compiler_lock",
    "cpu_target": "numba.core.registry:cpu_target",
    "meminfo_type": "numba.core.runtime.nrtdynmod:_meminfo_struct_type",
}
# Options of Numba's njit.
COUNTS_REFERENCES = "_nrt"
WITHOUT_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def __getattr__(name: str) -> Any:
    if name not in PRIVATE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(PRIVATE_NAMES[name])


def align_sparse(X: Any) -> Any:
    """A sparse ``X`` as the kind that ``sparse_interface`` asks for: a matrix, before 1.9."""
    from scipy import sparse
    from sklearn import get_config

    if not sparse.issparse(X):
        return X
    kind = get_config().get("sparse_interface", "spmatrix").removeprefix("sp")
    wanted = getattr(sparse, f"{X.format}_{kind}")
    return X if isinstance(X, wanted) else wanted(X)


def route_params(search: Any, params: dict[str, Any], scorer: Any) -> Any:
    """What a search's splitter, estimator and scorer each get of the arguments of ``fit``."""
    from sklearn import get_config

    routed = search._get_routed_params_for_fit(params)
    is_done = hasattr(search, "_check_scorers_accept_sample_weight")
    if is_done or get_config()["enable_metadata_routing"] or params.get("sample_weight") is None:
        return routed
    # scikit-learn 1.6 keeps the weights from the scorer, and so would choose another setting.
    metrics = getattr(scorer, "_scorers", {"score": scorer})
    for name, metric in metrics.items():
        if _accepts_weights(metric):
            routed.scorer.score["sample_weight"] = params["sample_weight"]
        else:
            warn(f"The scoring {metric} does not support sample_weight, so it is not weighted.")
            metrics[name] = partial(_score_unweighted, metric)  # All get the same arguments.
    return routed


def _score_unweighted(scorer: Any, *args: Any, sample_weight: Any = None) -> Any:
    return scorer(*args)


def _accepts_weights(scorer: Any) -> bool:
    function = scorer._estimator.score if hasattr(scorer, "_estimator") else scorer
    return "sample_weight" in signature(getattr(scorer, "_score_func", function)).parameters


def with_callbacks(fit: Callable[..., Any]) -> Callable[..., Any]:
    """scikit-learn's decorator, which tears callbacks down. Before 1.9 there are none."""
    if find_spec("sklearn.callback") is None:
        return fit
    return resolve_name("sklearn.callback:with_callbacks")(fit)


def init_callback_context(search: Any, max_subtasks: int) -> Any:
    """The root of a search's tasks, or None if scikit-learn has no callbacks."""
    if not hasattr(search, "_init_callback_context"):
        return None
    return search._init_callback_context(max_subtasks=max_subtasks)


def has_callbacks(estimator: Any) -> bool:
    """Whether scikit-learn's ``set_callbacks`` has given it any."""
    return bool(getattr(estimator, "_skl_callbacks", None))


@cache
def text_dtype() -> Any:
    """pandas 3's ``str``: Arrow's strings, with NaN for no value.

    In pandas 2, ``astype("str")`` gives objects, and makes the word "nan" of an empty cell.
    """
    import pandas as pd

    if "na_value" in signature(pd.StringDtype).parameters:
        return pd.StringDtype("pyarrow", na_value=float("nan"))
    return pd.StringDtype("pyarrow_numpy")


def libsvm_state(model: Any, name: str) -> Any:
    """What a fitted machine of scikit-learn's keeps to itself: gamma, X, probA or probB."""
    return getattr(model, "_BaseLibSVM__Xfit" if name == "X" else f"_{name}")


def set_libsvm_state(
    model: Any, support: Any, coef: Any, intercepts: Any, counts: Any, is_reversed: bool
) -> None:
    """Make a machine of scikit-learn's a fitted one, from LIBSVM's arrays."""
    import numpy as np
    from scipy import sparse

    is_function, (count, width) = callable(model.kernel), support.shape
    model._sparse = sparse.issparse(support) and not is_function
    coef, sign = np.ascontiguousarray(coef), -1 if is_reversed else 1
    if model._sparse:  # Its code reads the coefficients as if all were stored.
        support, parts = sparse.csr_matrix(support), np.arange(len(coef) + 1) * count
        coef = sparse.csr_matrix((coef.ravel(), np.tile(np.arange(count), len(coef)), parts))
        support.indices, support.indptr = (
            a.astype(np.int32) for a in (support.indices, support.indptr)
        )
    elif not is_function:
        support = np.ascontiguousarray(support, np.float64)
    model.support_, model._n_support = np.arange(count, dtype=np.int32), counts.astype(np.int32)
    model.support_vectors_ = np.empty((0, 0)) if is_function else support
    model._BaseLibSVM__Xfit, model.shape_fit_ = support, (count, width)
    model._dual_coef_, model._intercept_ = coef, intercepts
    model.dual_coef_, model.intercept_ = sign * coef, sign * intercepts
    model._probA = model._probB = np.empty(0)
    model._gamma = 0.0 if isinstance(model.gamma, str) else model.gamma
    model._effective_probability = False


def set_sigmoid(model: Any, a: float, b: float) -> None:
    """Give Platt's A and B to a fitted ``CalibratedClassifierCV`` of two classes."""
    (calibrator,) = model.calibrated_classifiers_[0].calibrators
    calibrator.a_, calibrator.b_ = a, b


def stop_numbas_jit() -> None:
    """From now on Numba makes LLVM's IR and no machine code, so nothing it compiles can run."""
    codegen = __getattr__("cpu_target").target_context.codegen()
    codegen._add_module = codegen.set_env = lambda *_: None


def actor_keys(worker: Any) -> Container[Any]:
    """The keys of the actors that a Dask worker holds."""
    return worker.state.actors
