"""How much memory a fit may spend."""

import math
import mmap
import weakref
from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from widemargin.runtime.arrays import CACHE_LINE

MEGABYTE = 2**20

_MOST_AUTOMATIC = 4096 * MEGABYTE
_HUGE_PAGES_FROM = 4 * MEGABYTE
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


def working_array(shape: tuple[int, ...], dtype: Any) -> Any:
    """``np.empty``, aligned to a cache line, in pages of the system's usual size.

    For a large array NumPy asks Linux for huge pages. A virtual machine hands those back to its
    host soon after they are freed, and getting them again can take longer than the fit.
    """
    if np.dtype(dtype).hasobject:  # NumPy releases objects only from memory of its own.
        return np.empty(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size >= _HUGE_PAGES_FROM:
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % CACHE_LINE)


class ArrayPool:
    """Lends large arrays again and again, as fresh pages cost more than a small problem's work."""

    def __init__(self) -> None:
        self._free: dict[str, list[Any]] = defaultdict(list)

    def clear(self) -> None:
        """Give back to the system what is not on loan."""
        self._free.clear()

    def lend(self, owner: object, purpose: str, size: int, dtype: type) -> Any:
        """An uninitialised vector, which comes back when ``owner`` is freed."""
        free, array = self._free[purpose], None
        with suppress(IndexError):
            array = free.pop()
        if array is None or array.size < size or array.dtype != dtype:
            array = working_array((size + size // 4,), dtype)  # Untouched pages cost nothing.
        weakref.finalize(owner, free.append, array)
        return array[:size]
