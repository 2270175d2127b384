"""Every private name of another library that we use. ``tests/runtime/test_compat.py`` tests each.

They are imported on first use, as the command must start without loading those libraries.

Two uses cannot pass through this module. They are tested with the rest:

- The estimators declare scikit-learn's ``_parameter_constraints``, and call ``_validate_params``.
- ``compile_cache.py`` overrides methods of Numba's two cache classes, and ``jit.py`` sets a
  compiled function's ``_cache``.
"""

from collections.abc import Container
from pkgutil import resolve_name
from typing import Any

PRIVATE_NAMES = {
    "Hidden": "sklearn.utils._param_validation:Hidden",
    "Interval": "sklearn.utils._param_validation:Interval",
    "StrOptions": "sklearn.utils._param_validation:StrOptions",
    "validate_params": "sklearn.utils._param_validation:validate_params",
    "align_sparse": "sklearn.utils._sparse:_align_api_if_sparse",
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
    "init_callback_context": "sklearn.model_selection:GridSearchCV._init_callback_context",
    "route_params": "sklearn.model_selection:GridSearchCV._get_routed_params_for_fit",
    "select_best_index": "sklearn.model_selection:GridSearchCV._select_best_index",
    "cgutils": "numba.core:cgutils",
    "numba_event": "numba.core:event",
    "FunctionCache": "numba.core.caching:FunctionCache",
    "IndexDataCacheFile": "numba.core.caching:IndexDataCacheFile",
}
WITHOUT_REFERENCE_COUNTS = {"_nrt": False}  # Options of Numba's njit.


def __getattr__(name: str) -> Any:
    if name not in PRIVATE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(PRIVATE_NAMES[name])


def has_callbacks(estimator: Any) -> bool:
    """Whether scikit-learn's ``set_callbacks`` has given it any."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def libsvm_state(model: Any, name: str) -> Any:
    """What a fitted machine of scikit-learn's keeps to itself: gamma, X, probA or probB."""
    return getattr(model, "_BaseLibSVM__Xfit" if name == "X" else f"_{name}")


def actor_keys(worker: Any) -> Container[Any]:
    """The keys of the actors that a Dask worker holds."""
    return worker.state.actors
