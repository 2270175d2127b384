"""The one decorator that compiles: lazy, cached on disk, serial, GIL released, strict floats."""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import is_jitted

from widemargin.runtime.compat import WITHOUT_REFERENCE_COUNTS
from widemargin.runtime.compile_cache import CheckedCache

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = __name__.partition(".")[0]
_COMPILING_DECORATORS = {"jit", "jit_in_place", "intrinsic", "overload"}


def jit(function: Function) -> Function:
    """Compile ``function`` on its first call. Division by zero follows NumPy and never raises."""
    return _compile(function)


def jit_in_place(function: Function) -> Function:
    """``jit`` for a function that makes no array and returns none.

    It counts no references. Those counts can cost more than the work in a loop over short rows.
    """
    return _compile(function, **WITHOUT_REFERENCE_COUNTS)


def _compile(function: Function, **options: bool) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    if not is_jitted(compiled):  # NUMBA_DISABLE_JIT is set.
        return function
    # Numba's cache notices edits to the function's own file only, and names its entries after the
    # function. Putting the callees' sources into that name makes an edit to them a cache miss.
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_digest_of_callees(function.__module__):08x}"
    with suppress(RuntimeError):  # No folder is writable: compile in every process.
        compiled._cache = CheckedCache(function)
    function.__qualname__ = name
    return cast(Function, compiled)


@cache
def _digest_of_callees(module: str) -> int:
    digest = 0
    for callee in sorted(set(_compiled_imports(module))):
        source = Path(sys.modules[callee].__file__ or "").read_bytes()
        digest = zlib.crc32(source, digest ^ _digest_of_callees(callee))
    return digest


def _compiled_imports(module: str) -> Iterator[str]:
    """Our other modules that hold compiled code, and from which ``module`` imports a name."""
    for value in list(vars(sys.modules[module]).values()):
        home = getattr(value, "__module__", None) or ""
        ours = home != module and home.startswith(f"{_PACKAGE}.")
        if ours and vars(sys.modules[home]).keys() & _COMPILING_DECORATORS:
            yield home
