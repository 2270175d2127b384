"""The decorators that compile: serial, with the GIL released, and with strict floating point.

A compiled function takes numbers, arrays of numbers and tuples of these, all by position. It can
return them too, but arrays come back as copies, so a large result is better written into an
argument. Nothing stops it writing to an array that is marked read-only.
"""

from collections.abc import Callable
from functools import update_wrapper
from types import MethodType, ModuleType
from typing import Any, TypeVar, cast

from widemargin.runtime.native import store
from widemargin.runtime.native.definitions import Definition, digest
from widemargin.runtime.native.loader import Entry, load
from widemargin.runtime.native.signatures import field_names, name_of, signature_of
from widemargin.runtime.native.watch import compiling

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Run ``function`` as machine code. Division by zero follows NumPy and never raises."""
    return cast(Function, Compiled(function))


def jit_in_place(function: Function) -> Function:
    """``jit`` for a function that makes no array and returns none.

    It counts no references. Those counts can cost more than the work in a loop over short rows.
    """
    return cast(Function, Compiled(function, counts_references=False))


def jit_inline(function: Function) -> Function:
    """``jit_in_place`` for a part of a hot loop, which is copied into each caller."""
    return cast(Function, Compiled(function, counts_references=False, forceinline=True))


def jit_generic(function: Function) -> Function:
    """``jit`` for a function whose first argument may be any Python object instead of a tuple.

    Such an object's method of the same name does the work. If it has none, the function itself
    runs, as Python. So one algorithm can drive both compiled code and Python's objects.
    """
    return cast(Function, _Generic(function))


def by_type(choose: Callable[..., int], *functions: Any, **options: bool) -> Any:
    """For compiled code: the function at the place that ``choose`` gives for the Numba types."""
    return _ByType(choose, *functions, **options)


def intrinsic(declaration: Function) -> Function:
    """For compiled code: the instructions of this name in ``native/``. Python runs the body."""
    return cast(Function, _Intrinsic(declaration))


class Compiled(Definition):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, **options)
        update_wrapper(self, function)
        self._entries: dict[str, Entry] = {}
        self._tried_in_turn: tuple[Entry, ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        for entry in self._tried_in_turn:
            if (result := entry(arguments)) is not NotImplemented:
                return result
        signature = signature_of(self.functions[0], arguments)
        if signature not in self._entries:
            key = self.key(signature)
            self._entries[signature] = load(store.find(key) or self._compile(key))
            self._tried_in_turn = tuple(self._entries.values())
        if (result := self._entries[signature](arguments)) is NotImplemented:
            raise TypeError(f"An argument of {name_of(self)} does not convert to {signature}.")
        return result

    def __get__(self, instance: Any, _: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.functions[0].__qualname__

    def key(self, signature: str) -> store.Key:
        sources = digest(self.source_digest, field_names(signature))
        return store.Key(name_of(self.functions[0]), signature, sources)

    def define(self, compiler: ModuleType) -> Any:
        return compiler.dispatcher(*self.functions, **self.options)

    def _compile(self, key: store.Key) -> bytes:
        from widemargin.runtime.native import compiler

        with compiler.compiler_lock:
            if code := store.find(key):  # Another thread compiled it while this one waited.
                return code
            with compiling():
                code, helpers = compiler.object_code(self, key.signature)
            if not helpers:
                store.keep(key, code)
            return code


class _Generic(Compiled):
    def __call__(self, *arguments: Any) -> Any:
        [function], (first, *others) = self.functions, arguments
        if isinstance(first, tuple):
            return super().__call__(*arguments)
        method = getattr(first, function.__name__, None)
        return method(*others) if method else function(*arguments)


class _ByType(Definition):
    def define(self, compiler: ModuleType) -> Any:
        return compiler.overloaded(*self.functions, **self.options)


class _Intrinsic(Definition):
    def __call__(self, *arguments: Any) -> Any:
        return self.functions[0](*arguments)

    def define(self, compiler: ModuleType) -> Any:
        return compiler.intrinsic(self.functions[0].__name__)
