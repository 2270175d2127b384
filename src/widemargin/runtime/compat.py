"""Every private name of another library that we use. ``tests/runtime/test_compat.py`` tests each.

They are imported on first use, as the command must start without loading those libraries.
"""

from importlib import import_module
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
    "cgutils": "numba.core:cgutils",
    "numba_event": "numba.core:event",
    "FunctionCache": "numba.core.caching:FunctionCache",
    "IndexDataCacheFile": "numba.core.caching:IndexDataCacheFile",
    "get_host_cpu_features": "numba.core.codegen:get_host_cpu_features",
}
WITHOUT_REFERENCE_COUNTS = {"_nrt": False}  # Options of Numba's njit.


def __getattr__(name: str) -> Any:
    if name not in PRIVATE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, private = PRIVATE_NAMES[name].partition(":")
    return getattr(import_module(module), private)
