"""Writing bedGraph."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from widemargin.io.atomic import replacing
from widemargin.io.data.output import printable
from widemargin.io.streams import open_file


def write_bedgraph(frames: Iterable[pd.DataFrame], path: Path | None) -> int:
    """Write rows of name, start, end and score, by default to standard output. Counts them."""
    count, file = 0, sys.stdout
    with ExitStack() as stack:
        if path is not None:
            scratch = stack.enter_context(replacing(path))
            file = stack.enter_context(open_file(scratch, "wt", encoding="utf-8"))
        for frame in frames:
            rows = zip(*(frame[name].tolist() for name in frame), strict=True)
            text = "".join([f"{n}\t{start}\t{end}\t{score:.6g}\n" for n, start, end, score in rows])
            file.write(printable(text) if file.isatty() else text)
            count += len(frame)
    return count
