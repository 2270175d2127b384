"""Compiles one function for one signature into an object file that does not depend on Numba."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import overload

from widemargin.runtime.compat import (
    COUNTS_REFERENCES,
    WITHOUT_WRAPPERS,
    compiler_lock,
    cpu_target,
)
from widemargin.runtime.native import intrinsics, task_intrinsics
from widemargin.runtime.native.definitions import Definition
from widemargin.runtime.native.entry_point import wrapper_module
from widemargin.runtime.native.levels import target_machine
from widemargin.runtime.native.loader import ENTRY

_SIMPLE = {
    "bool": types.boolean,
    "int": types.int64,
    "float": types.float64,
    "function": types.voidptr,
}
_NUMBAS_OWN = re.compile("numba|nrt_", re.IGNORECASE)


def _jit_options(counts_references: bool = True, **options: bool) -> dict[str, Any]:
    """Both are always named, or else a function would take the setting of its first caller."""
    return {
        "error_model": "numpy",
        COUNTS_REFERENCES: counts_references,
        "forceinline": False,
        **options,
    }


def dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    if numba.config.DISABLE_JIT:
        raise RuntimeError("widemargin has to compile some code. Unset NUMBA_DISABLE_JIT.")
    return numba.njit(**WITHOUT_WRAPPERS, **_jit_options(**options))(function)


def overloaded(choose: Callable[..., int], *functions: Any, **options: bool) -> Any:
    def either(*arguments: Any) -> None:
        """Only a name, under which Numba keeps them."""

    register = overload(either, strict=False, jit_options=_jit_options(**options))
    register(lambda *arguments: functions[choose(*arguments)])
    return either


def intrinsic(name: str) -> Any:
    return getattr(intrinsics, name, None) or getattr(task_intrinsics, name)


def type_of(defined: Any) -> Any:
    cpu_target.typing_context.refresh()  # It has not yet heard of what was just defined.
    return cpu_target.typing_context.resolve_value_type(defined)


def object_code(definition: Definition, signature: str) -> tuple[bytes, list[str]]:
    """The object file, and any of Numba's C functions that it calls.

    Code that calls one must not be stored: a process without Numba would abort on loading it.
    """
    kinds = tuple(map(_numba_type, json.loads(signature)))
    with compiler_lock, _interruptible():
        compiled = definition.for_numba
        compiled.compile(kinds)
        wrapper = wrapper_module(compiled.overloads[kinds], definition.is_task)
        module = binding.parse_assembly(str(wrapper))
        module.link_in(binding.parse_assembly(intrinsics.revealed(compiled.inspect_llvm(kinds))))
        machine = target_machine()
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        _keep_only_entry(module, machine)
        outside = (value.name for value in module.functions if value.is_declaration)
        return machine.emit_object(module), list(filter(_NUMBAS_OWN.match, outside))


@contextmanager
def _interruptible() -> Iterator[None]:
    """A callback of LLVM's swallows a Ctrl-C, and the compilation then fails in this way."""
    try:
        yield
    except RuntimeError as error:
        if str(error).startswith("no compiled object yet"):
            raise KeyboardInterrupt from error
        raise


def _numba_type(spelt: Any) -> Any:
    if isinstance(spelt, list):
        return types.BaseTuple.from_types([_numba_type(item) for item in spelt])
    if isinstance(spelt, dict):
        [(name, items)] = spelt.items()
        return types.BaseTuple.from_types([_numba_type(item) for item in items], resolve_name(name))
    if spelt in _SIMPLE:
        return _SIMPLE[spelt]
    dtype, _, axes = spelt.partition("[")
    element = numba.from_dtype(np.dtype(dtype))
    return types.Array(element, axes.count(",") + 1, "C" if "::1" in axes else "A")


def _keep_only_entry(module: Any, machine: Any) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY:
            value.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    options = binding.create_pipeline_tuning_options()
    passes.run(module, binding.create_pass_builder(machine, options))
