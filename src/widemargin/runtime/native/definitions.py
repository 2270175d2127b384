"""What compiled code is made from, and a digest that changes whenever any of it does."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def _file_digest(path: str | Path) -> str:
    return hashlib.blake2b(Path(path).read_bytes(), digest_size=12).hexdigest()


_COMPILER = [_file_digest(path) for path in sorted(Path(__file__).parent.glob("*.py"))]


class Definition:
    """A function that compiled code can call. Numba learns of it only when it has to compile."""

    is_task = False

    def __init__(self, *functions: Callable[..., Any], **options: bool) -> None:
        self.functions, self.options = functions, options
        # Read at import: by the first call the file may no longer be what this process runs.
        self._sources = [_file_digest(f.__globals__["__file__"]) for f in functions]

    def define(self, compiler: ModuleType) -> Any:
        """Numba's own object for this."""
        raise NotImplementedError

    @cached_property
    def for_numba(self) -> Any:
        return self.define(import_module(f"{__package__}.compiler"))

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks an object that it finds in compiled code."""
        return import_module(f"{__package__}.compiler").type_of(self.for_numba)

    @cached_property
    def source_digest(self) -> str:
        """Of the files of this function and its callees, the constants they use, and the compiler.

        It is the same under every version of Python and of Numba.
        """
        reached, waiting = {self}, [self]
        while waiting:
            callees = {v for v in waiting.pop()._used.values() if isinstance(v, Definition)}
            waiting += callees - reached
            reached |= callees
        return digest(_COMPILER, sorted(each._own_digest for each in reached))

    @cached_property
    def _used(self) -> dict[str, Any]:
        return {name: value for function in self.functions for name, value in _used_by(function)}

    @cached_property
    def _own_digest(self) -> str:
        constants = ((name, _describe(value)) for name, value in self._used.items())
        return digest(self._sources, self.options, sorted(item for item in constants if item[1]))


def _used_by(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """The globals that ``function`` names, those of our modules that it names, and its closure."""
    names, own = set(_names(function.__code__)), function.__globals__
    modules = [own[name] for name in names if isinstance(own.get(name), ModuleType)]
    for space in (own, *(vars(m) for m in modules if m.__name__.startswith(_PACKAGE))):
        yield from ((f"{space['__name__']}.{name}", space[name]) for name in names & space.keys())
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: Any) -> Any:
    """What Numba would build into the code. None for a function, or what cannot affect it."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return [_describe(item) for item in value]
    if isinstance(value, type):
        return getattr(value, "_fields", value.__name__)
    return repr(value) if isinstance(value, int | float | str) else None
