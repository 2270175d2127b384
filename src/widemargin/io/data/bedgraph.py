"""Writing bedGraph."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from widemargin.io.data.output import printable
from widemargin.io.streams import write_lines


def write_bedgraph(frames: Iterable[pd.DataFrame], path: Path | None) -> int:
    """Write rows of name, start, end and score, by default to standard output. Counts them."""
    count = 0

    def texts() -> Iterator[str]:
        nonlocal count
        for frame in frames:
            count += len(frame)
            rows = zip(*(frame[name].tolist() for name in frame), strict=True)
            yield "".join([f"{n}\t{start}\t{end}\t{score:.6g}\n" for n, start, end, score in rows])

    if path is None:
        sys.stdout.writelines(map(printable, texts()) if sys.stdout.isatty() else texts())
    else:
        write_lines(path, texts())
    return count
