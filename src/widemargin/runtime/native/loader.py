"""Links an object file into this process, as a built-in function of Python's."""

import ctypes
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np
from llvmlite import binding

from widemargin.runtime.native.levels import require_runnable, target_machine

ENTRY = "widemargin_entry"  # The one symbol that an object file exports.

# It takes the arguments as one tuple, and gives NotImplemented if they are not of its types.
Entry = Callable[[tuple[Any, ...]], Any]

_METH_O = 8


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_MethodDefinition), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_loaded: list[object] = []  # Never freed: another thread may be running the code.


def _raise(exception: bytes) -> NoReturn:
    """Numba stores each exception that the code can raise as a pickle, in the object file."""
    kind, arguments, _ = pickle.loads(exception)
    raise kind(*arguments)


# The Python objects that an entry point needs. It finds them by their place here.
HELPERS = {"empty": np.empty, "raise": _raise, "mismatch": NotImplemented}


def load(code: bytes) -> Entry:
    _check_processor()
    # An engine of its own, since every object file has the same symbol.
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    method = _MethodDefinition(ENTRY.encode(), engine.get_function_address(ENTRY), _METH_O, None)
    _loaded.append((engine, method))
    return _new_function(method, tuple(HELPERS.values()), None)


_check_processor = cache(require_runnable)
