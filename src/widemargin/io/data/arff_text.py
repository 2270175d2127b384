"""Weka's and OpenML's ARFF format, dense or sparse."""

import re

import pandas as pd

from widemargin.io.streams import Chunks, check_size, whole_utf8
from widemargin.runtime.compat import text_dtype
from widemargin.runtime.inputs import FilePath

_START = re.compile(rb"(\xef\xbb\xbf)?(\s*+%[^\r\n]*+)*+\s*+@relation\b", re.IGNORECASE)
_TYPED = re.compile(r"""(?i)(@attribute\s+(?>'[^']*'|"[^"]*"|\S+)\s+)(date|integer)\b""")


def looks_like_arff(start: bytes) -> bool:
    return _START.match(start) is not None


def parse_arff(path: FilePath, chunks: Chunks) -> pd.DataFrame:
    """Nominal attributes are categories, whatever their values look like."""
    import arff

    lines = [line.decode().strip() for line in whole_utf8(path, chunks).splitlines()]
    if not any(lines):
        raise ValueError(f"{path} is empty.")
    start = next((n for n, line in enumerate(lines, 1) if line[:5].lower() == "@data"), len(lines))
    lines[:start] = map(_for_the_library, lines[:start])
    numbers = [n for n, line in enumerate(lines[start:], start + 1) if line[:1] not in ("", "%")]
    check_size(path, 32 * len(numbers) * sum(line.startswith("@") for line in lines[:start]))
    try:
        found = arff.load(lines)
    except (arff.ArffException, ValueError, LookupError, OverflowError) as error:
        raise ValueError(f"{path} cannot be read as ARFF: {_cause(error)}") from None
    if not found["data"]:
        raise ValueError(f"{path} has a header and no rows below it.")
    frame = pd.DataFrame(found["data"], pd.Index(numbers, name="line"), dtype=object)
    for place, (_, kind) in enumerate(found["attributes"]):
        if isinstance(kind, list):
            frame[place] = frame[place].astype(text_dtype()).astype("category")
        else:
            frame[place] = frame[place].astype(text_dtype() if kind == "STRING" else float)
    return frame.set_axis([name for name, _ in found["attributes"]], axis=1)


def _for_the_library(line: str) -> str:
    """It wants one space after a keyword, and has no dates.

    It also cuts the fraction off an ``integer``, which to Weka is any number.
    """
    line = re.sub(r"^(@\w+)\s+", r"\1 ", line)
    if typed := _TYPED.match(line):
        return typed[1] + ("string" if typed[2].lower() == "date" else "numeric")
    return line


def _cause(error: Exception) -> str:
    """The library formats its message, with the row's text in it, as a template."""
    if not hasattr(error, "line"):
        return f"{error}."
    template = str(getattr(error, "message", ""))
    return template.replace("%d", str(error.line), 1)[:300]
