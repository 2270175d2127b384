"""Reading and writing files, compressed or not. What is read whole has a size limit."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from widemargin.io.atomic import replacing
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.memory import MEGABYTE, machine_bytes

Chunks = Iterable[bytes | int]  # After lines that were left out, a number gives the next one's.

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_CHUNK = 4 * MEGABYTE
_LONGEST_LINE = 64 * MEGABYTE
_ALWAYS_FITS = 16 * MEGABYTE  # So that a small job does not wait to learn the machine's memory.


def _ignore(share: float) -> None:
    pass


@dataclass(frozen=True)
class Chunking:
    """Reading a file in parts, with no limit on its size. ``report`` gets the share done."""

    most_rows: int = 2**16
    most_cells: int = 2**22
    report: Callable[[float], object] = _ignore

    def rows(self, width: int) -> int:
        return max(1, min(self.most_rows, self.most_cells // max(1, width)))


@dataclass(frozen=True)
class NamedPath:
    """A path that messages call by another name: the one that the user knows."""

    location: Path
    name: str

    def __fspath__(self) -> str:
        return str(self.location)

    def __str__(self) -> str:
        return self.name


@contextmanager
def reopenable(path: FilePath, is_whole: bool) -> Iterator[FilePath]:
    """``-`` is standard input, which is copied to disk. So is a pipe that is read in parts."""
    is_input = os.fspath(path) == "-"
    if not (is_input or (Path(path).is_fifo() and not is_whole)):
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = NamedPath(Path(folder, Path(path).name), "standard input" if is_input else str(path))
        with (
            nullcontext(sys.stdin.buffer) if is_input else open(path, "rb") as source,
            open(copy, "wb") as file,
        ):
            while block := source.read(_CHUNK):
                file.write(block)
                if is_whole:
                    check_size(copy, file.tell())
        yield copy


def format_suffix(path: FilePath) -> str:
    """The lower-case ending that names the format: ``.csv`` for ``Data.CSV.gz``."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


def is_compressed(path: FilePath) -> bool:
    return Path(path).suffix.lower() in _OPENERS


def check_size(path: FilePath, size: int) -> None:
    """Refuse a file that unpacks to more than a quarter of the machine's memory."""
    if size > _ALWAYS_FITS and size > (most := machine_bytes() // 4):
        raise ValueError(
            f"{path} holds more than {most // MEGABYTE:,} MB of data, which is a quarter of this "
            "machine's memory and the most that is read at once. Take a sample of it. Or, to train "
            "on all of it, give `workers` or `scheduler`, with Parquet files or uncompressed text."
        )


@contextmanager
def writing(path: FilePath, *, is_costly: bool = False) -> Iterator[BinaryIO]:
    """A file that takes ``path``'s place as in ``replacing``, compressed as its name asks."""
    suffix = Path(path).suffix.lower()
    with replacing(path, is_costly=is_costly) as scratch, scratch.open("wb") as file:
        compressed: Any = nullcontext(file)
        if suffix == ".gz":  # It stores a name to unpack under, by default the scratch file's.
            compressed = gzip.GzipFile(Path(path).name, "wb", fileobj=file)
        elif suffix in _OPENERS:
            compressed = _OPENERS[suffix](file, "wb")
        with compressed as opened:
            yield opened


def write_lines(path: FilePath, lines: Iterable[str], *, is_costly: bool = False) -> None:
    """``writing``, of UTF-8 text. The ``lines`` have their own ends, which stay as they are."""
    with (
        writing(path, is_costly=is_costly) as file,
        io.TextIOWrapper(file, "utf-8", newline="") as text,
    ):
        text.writelines(lines)


@contextmanager
def _unpacking(path: FilePath, encoding: str = "utf-8") -> Iterator[Any]:
    """Gives bytes, or text if they are not UTF-8."""
    with _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as file:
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


def read_chunks(
    path: FilePath, encoding: str = "utf-8", chunking: Chunking | None = None
) -> Iterator[bytes]:
    """The file unpacked, as UTF-8, a few megabytes at a time. Each chunk ends where a line does."""
    size, total = os.stat(path).st_size, 0
    if chunking is None:
        check_size(path, size)
    with _unpacking(path, encoding) as file:
        while chunk := file.read(_CHUNK):
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise ValueError(
                    f"{path} has a line of over {_LONGEST_LINE // MEGABYTE} MB, the longest "
                    "that is read. Each row must have a line of its own."
                )
            chunk = chunk + rest if isinstance(chunk, bytes) else (chunk + rest).encode()
            if chunking is None:
                check_size(path, total := total + len(chunk))
            elif size:
                chunking.report(os.lseek(file.fileno(), 0, os.SEEK_CUR) / size)
            yield chunk


def count_lines(chunk: bytes) -> int:
    """Of those that end in it, in any of the three ways."""
    lone_returns = chunk.count(b"\r") - chunk.count(b"\r\n") if b"\r" in chunk else 0
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))) + lone_returns


def numbered(chunks: Chunks) -> Iterator[tuple[int, bytes]]:
    """Each chunk, after the number of its first line."""
    line = 1
    for chunk in chunks:
        if isinstance(chunk, int):
            line = chunk
        else:
            yield line, chunk
            line += count_lines(chunk)


def checked_utf8(path: FilePath, line: int, chunk: bytes) -> bytes:
    """Without byte-order marks, of which files that were joined end to end have one each."""
    if chunk.isascii():
        return chunk
    try:
        chunk.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path}, line {line + count_lines(chunk[: error.start])}: this is not utf-8 text. "
            "Save the file as UTF-8, or give its `encoding`: cp1252 for Excel's plain CSV, utf-16 "
            "for its Unicode text."
        ) from None
    return chunk.replace("\ufeff".encode(), b"")


def whole_utf8(path: FilePath, chunks: Chunks) -> bytes:
    """All the chunks, each as ``checked_utf8`` gives it."""
    return b"".join(checked_utf8(path, line, chunk) for line, chunk in numbered(chunks))
