"""The types that a compiled function is called with, as JSON, and the list of those precompiled.

A number is ``"bool"``, ``"int"`` or ``"float"``. An array is spelt as in Numba: ``"f8[:, ::1]"`` is
C-ordered, and ``"f8[:, :]"`` is not. A tuple is a list, and a named tuple maps its class to one.
A function, which compiled code can call back, is ``"function"``.
"""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

TABLE = Path(__file__).with_name("signatures.txt")

_NUMBERS = {bool: (bool, np.bool_), int: (int, np.integer), float: (float, np.floating)}


def name_of(definition: Any) -> str:
    """What ``pkgutil.resolve_name`` finds a function or class by."""
    return f"{definition.__module__}:{definition.__qualname__}"


def signature_of(function: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    if len(arguments) != len(names):
        raise TypeError(f"{name_of(function)} takes {len(names)} arguments, not {len(arguments)}.")
    return json.dumps(_types(arguments, map(function.__annotations__.get, names)))


def _types(values: tuple[Any, ...], annotations: Iterable[Any]) -> list[Any]:
    """A number takes the type that it is declared with, so ``tol=1`` needs no code of its own."""
    return [
        declared.__name__ if declared in _NUMBERS else _type(value)
        for value, declared in zip(values, annotations, strict=True)
    ]


def _type(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        axes = [":"] * (value.ndim - 1) + ["::1" if value.flags.c_contiguous else ":"]
        if value.dtype.isnative:
            return f"{value.dtype.str[1:]}[{', '.join(axes)}]"
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name_of(type(value)): _types(value, type(value).__annotations__.values())}
    if isinstance(value, tuple):
        return [_type(item) for item in value]
    for number, classes in _NUMBERS.items():
        if isinstance(value, classes):
            return number.__name__
    if callable(value):
        return "function"
    raise TypeError(f"Compiled code takes numbers, arrays of numbers and tuples, not {value!r}.")


def field_names(signature: str) -> list[tuple[str, ...]]:
    """Of its named tuples. Compiled code knows a field only by its place."""
    return [resolve_name(name)._fields for name in re.findall(r'\{"(.+?)"', signature)]


def precompiled_calls() -> list[tuple[str, str]]:
    """The name and signature of each call that a wheel holds code for."""
    lines = TABLE.read_text("utf-8").splitlines()
    return [line.partition(" ")[::2] for line in lines if not line.startswith("#")]
