"""Tells those who ask when code has to be compiled, and how long that takes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Watch:
    on_start: Callable[[], object]
    seconds: float = 0.0


_watches: list[Watch] = []


@contextmanager
def watching_compilation(on_start: Callable[[], object] = lambda: None) -> Iterator[Watch]:
    """Call ``on_start`` before the first compilation in any thread, and add up their time."""
    _watches.append(watch := Watch(on_start))
    try:
        yield watch
    finally:
        _watches.remove(watch)


@contextmanager
def compiling() -> Iterator[None]:
    """Only one thread at a time may be inside."""
    watches, started = list(_watches), time.perf_counter()
    for watch in watches:
        if not watch.seconds:
            watch.on_start()
    try:
        yield
    finally:
        for watch in watches:
            watch.seconds += time.perf_counter() - started
