"""Opening data files, compressed or not, within a size limit."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from widemargin.runtime.inputs import FilePath
from widemargin.runtime.memory import MEGABYTE, machine_bytes

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 4 * MEGABYTE
_LONGEST_LINE = 64 * MEGABYTE


def format_suffix(path: FilePath) -> str:
    """The lower-case ending that names the format: ``.csv`` for ``Data.CSV.gz``."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


def check_size(path: FilePath, size: int) -> None:
    """Refuse a file that unpacks to more than a quarter of the machine's memory."""
    if size > (most := machine_bytes() // 4):
        raise ValueError(
            f"{path} holds more than {most // MEGABYTE:,} MB of data, which is a quarter of this "
            "machine's memory and the most that is read. Split the file, or take a sample of it."
        )


def open_file(path: FilePath, mode: str, **settings: Any) -> Any:
    """``open``, through the compression that the name's ending asks for."""
    return _OPENERS.get(Path(path).suffix.lower(), open)(path, mode, **settings)


@contextmanager
def _unpacking(path: FilePath, encoding: str = "utf-8") -> Iterator[Any]:
    """Gives bytes, or text if they are not UTF-8."""
    with open_file(path, "rb") as file:
        try:
            yield file if encoding == "utf-8" else io.TextIOWrapper(file, encoding, newline="")
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"{path} is not {encoding} text ({error}). Give its `encoding`: cp1252 for Excel's "
                "plain CSV, utf-16 for its Unicode text."
            ) from None
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is cut short or cannot be unpacked: {error}.") from error


def read_blocks(path: FilePath) -> Iterator[bytes]:
    """The file's bytes, unpacked, with no limit on size or lines: for callers that stream."""
    with _unpacking(path) as file:
        while block := file.read(_CHUNK):
            yield block


def read_chunks(path: FilePath, encoding: str = "utf-8") -> Iterator[bytes]:
    """The file unpacked, as UTF-8, a few megabytes at a time. Each chunk ends where a line does."""
    check_size(path, os.stat(path).st_size)
    total = 0
    with _unpacking(path, encoding) as file:
        while chunk := file.read(_CHUNK):
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise ValueError(
                    f"{path} has a line of over {_LONGEST_LINE // MEGABYTE} MB, the longest "
                    "that is read. Each row must have a line of its own."
                )
            chunk = chunk + rest if isinstance(chunk, bytes) else (chunk + rest).encode()
            check_size(path, total := total + len(chunk))
            yield chunk
