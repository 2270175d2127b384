"""Compiles every call in ``signatures.txt``, on all cores.

python -m widemargin.runtime.native.precompile [FOLDER]

A wheel's build names the folder. Without one, the code goes to the cache. What the cache already
holds is not compiled again.
"""

import gc
import os
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name

from widemargin.runtime.compat import stop_numbas_jit
from widemargin.runtime.native import store
from widemargin.runtime.native.levels import LEVEL, LEVELS
from widemargin.runtime.native.signatures import precompiled_calls
from widemargin.runtime.threads import permitted_cores

_MOST_WORKERS = 8  # Each holds its own Numba, and compiles the shared callees again.


def precompile(folder: Path | None) -> None:
    # Numba's optimiser chooses vector widths for the processor that it is told of.
    is_native = LEVEL.architecture == LEVELS["generic"].architecture
    os.environ.update(NUMBA_CPU_NAME=LEVEL.cpu if is_native else "generic", NUMBA_CPU_FEATURES="")
    batches = defaultdict(list)
    for name, signature in precompiled_calls():
        key = resolve_name(name).key(signature)
        if (code := store.find(key)) is None:
            batches[_package_of(name)].append((name, signature))
        elif folder:
            store.write(folder, key, code)
    with ProcessPoolExecutor(min(permitted_cores(), _MOST_WORKERS), get_context("spawn")) as pool:
        list(pool.map(partial(_compile, folder), batches.values()))


def _package_of(name: str) -> str:
    """Functions of one package share callees, so one process compiles them."""
    return name.partition(":")[0].rpartition(".")[0]


def _compile(folder: Path | None, calls: list[tuple[str, str]]) -> None:
    from widemargin.runtime.native.compiler import object_code

    # Making code for the host takes time, and leaves the host's own instructions in the IR.
    stop_numbas_jit()
    gc.set_threshold(100_000)  # Numba makes millions of small objects.
    for name, signature in calls:
        function = resolve_name(name)
        code, helpers = object_code(function, signature)
        if helpers:
            raise TypeError(f"{name} would need Numba at run time, for {helpers}. Write a loop.")
        keep = partial(store.write, folder) if folder else store.keep
        keep(function.key(signature), code)


if __name__ == "__main__":
    precompile(Path(sys.argv[1]) if sys.argv[1:] else None)
