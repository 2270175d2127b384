"""Writing bigWig."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from widemargin.io.atomic import replacing
from widemargin.runtime.extras import import_extra

BIGWIG_SUFFIXES = (".bw", ".bigwig")


def write_bigwig(frames: Iterable[pd.DataFrame], sizes: dict[str, int], path: Path) -> int:
    """Write bedGraph's rows, which ascend on each chromosome and never overlap. Counts them."""
    pybigtools, count = import_extra("pybigtools", "bigWig", "genomics"), 0
    failures: list[BaseException] = []

    def rows() -> Iterator[Any]:
        nonlocal count
        try:
            for frame in frames:
                count += len(frame)
                yield from zip(*(frame[name].tolist() for name in frame), strict=True)
        except (Exception, KeyboardInterrupt) as error:  # The library would print it and go on.
            failures.append(error)

    first = next(rest := rows(), None)
    with replacing(path) as scratch:
        if first is not None:
            pybigtools.open(os.path.abspath(scratch), "w").write(sizes, chain([first], rest))
        if failures:
            raise failures[0]
        if first is None:
            raise ValueError("No window could be scored, and a bigWig file cannot be empty.")
    return count
