"""How much memory a fit may spend."""

import weakref
from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from widemargin.runtime.arrays import CACHE_LINE

MEGABYTE = 2**20

_MOST_AUTOMATIC = 4096 * MEGABYTE
_IF_UNKNOWN = 8192 * MEGABYTE


@cache
def machine_bytes() -> int:
    """This machine's memory, or the limit of its container or batch job if that is less."""
    import proclimits  # Here, so that a command which needs no memory does not wait for it.

    # Its `memory_budget` would drop a limit wherever the memory in use cannot be read.
    found = proclimits.describe()
    sizes = found.machine_memory_bytes, found.raw_memory_limit
    return min(filter(None, sizes), default=_IF_UNKNOWN)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs ``size`` bytes, if the machine has fewer."""
    if size > machine_bytes():
        raise ValueError(
            f"{what} would take {size / 1e9:,.0f} GB, and this machine has "
            f"{machine_bytes() / 1e9:,.0f} GB. {remedy}"
        )


def cache_bytes(cache_size: float | str) -> int:
    """``cache_size`` in bytes. ``"auto"`` is an eighth of the memory, and at most 4 GB."""
    if isinstance(cache_size, str):
        return min(machine_bytes() // 8, _MOST_AUTOMATIC)
    return int(min(cache_size * MEGABYTE, machine_bytes()))


class ArrayPool:
    """Lends large arrays again and again, as fresh pages cost more than a small problem's work."""

    def __init__(self) -> None:
        self._free: dict[str, list[Any]] = defaultdict(list)

    def clear(self) -> None:
        """Give back to the system what is not on loan."""
        self._free.clear()

    def lend(self, owner: object, purpose: str, size: int, dtype: type) -> Any:
        """An uninitialised, aligned vector, which comes back when ``owner`` is freed."""
        free, array = self._free[purpose], None
        with suppress(IndexError):
            array = free.pop()
        if array is None or array.size < size or array.dtype != dtype:
            array = np.empty(size + size // 4 + CACHE_LINE, dtype)  # Untouched pages cost nothing.
            array = array[-array.ctypes.data % CACHE_LINE // array.itemsize :]
        weakref.finalize(owner, free.append, array)
        return array[:size]
