"""Compiled functions that compiled code can call without knowing which they are.

A task is ``function(fixed, arguments, start, stop)``. Python binds ``fixed`` into a closure, and
compiled code supplies the rest. So the solver is compiled once, whatever kind of rows it is given.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from widemargin.runtime.jit import Compiled, intrinsic, jit_in_place


class Closure(np.ndarray):
    """Words that hold the addresses of the arrays in ``fixed``, which it keeps alive."""

    fixed: Any

    def __reduce__(self) -> NoReturn:
        raise TypeError("A closure holds addresses, so it cannot leave its process.")


class Task(Compiled):
    """A decorator. Python can call the function too, with all four arguments."""

    is_task = True

    def bind(self, fixed: Any, example: tuple[Any, ...]) -> Closure:
        """``example`` has the types of the ``arguments`` that compiled code will give."""
        closure = self(fixed, example, 0, -1).view(Closure)  # The entry point's sign to bind.
        closure.fixed = fixed
        return closure


@jit_in_place
def call_task(closure: Closure, arguments: tuple[Any, ...]) -> None:
    """Call a task that has no use for ``start`` and ``stop``."""
    zero: Any = np.int64(0)  # For a literal, Numba would compile the callee a second time.
    call_part(closure, arguments, zero, zero)


@jit_in_place
def call_part(closure: Closure, arguments: tuple[Any, ...], start: int, stop: int) -> None:
    check_status(invoke(address_of_closure(closure, arguments), address_of(arguments), start, stop))


@jit_in_place
def address_of_closure(closure: Closure, arguments: tuple[Any, ...]) -> Any:
    if closure[1] != _type_code_of(arguments):
        raise TypeError("A task was bound for arguments of other types.")
    return np.int64(closure.ctypes.data)


@jit_in_place
def check_status(status: int) -> None:
    if status < 0:
        _raise_python_error()
    if status > 0:  # Unless indices are checked, nothing else can fail.
        raise MemoryError("A compiled task could not get its memory.")


@intrinsic
def invoke(closure: int, arguments: int, start: int, stop: int) -> Any:
    """Call by addresses. Returns a status for ``check_status``, and never raises."""


@intrinsic
def address_of(value: Any) -> Any:
    """Of a copy that lasts until the calling function returns."""


@intrinsic
def _type_code_of(value: Any) -> Any:
    """A constant."""


@intrinsic
def _raise_python_error() -> None:
    """Pass on the exception that a callback has set."""


@intrinsic
def call_python(function: Callable[..., object], numbers: tuple[Any, ...]) -> bool:
    """Take the GIL and call ``function``. If that raises, the callers' own arrays are not freed."""
    return bool(function(*numbers))
