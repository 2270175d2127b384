"""Object files on disk: those that came with the package, and a cache of those compiled later.

A file's name is a digest of all that its code depends on, so stale code is never found. A file is
a line that says what it is for, the code, and a checksum: garbled code would crash the process, or
compute something else.
"""

import os
import secrets
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from widemargin.runtime.native.definitions import digest
from widemargin.runtime.native.levels import LEVEL, PRECOMPILED

CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"

_CHECKSUM_SIZE = 4


class Key(NamedTuple):
    name: str
    signature: str
    source_digest: str

    @property
    def path(self) -> Path:
        """Below a folder of object files."""
        return Path(LEVEL.folder, f"{digest(*self, LEVEL.folder, CHECKS_BOUNDS)}.o")

    def checksum(self, content: bytes) -> bytes:
        """It covers the file's name too, so that no file can stand in for another."""
        return zlib.crc32(self.path.name.encode() + content).to_bytes(_CHECKSUM_SIZE, "little")


def cache_folders() -> list[Path]:
    """All are read. The first that can be written to gets what is compiled."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "widemargin")]
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).with_name("__pycache__"), Path(users, "widemargin")]


def find(key: Key) -> bytes | None:
    for folder in (PRECOMPILED, *cache_folders()):
        with suppress(OSError):
            content = (folder / key.path).read_bytes()
            body, checksum = content[:-_CHECKSUM_SIZE], content[-_CHECKSUM_SIZE:]
            if checksum == key.checksum(body):
                return body.partition(b"\n")[2]
    return None


def keep(key: Key, code: bytes) -> None:
    """Without a writable folder, or on a full disk, the next process compiles again."""
    for folder in cache_folders():
        with suppress(OSError):
            return write(folder, key, code)


def write(folder: Path, key: Key, code: bytes) -> None:
    path, body = folder / key.path, f"{key.name} {key.signature}\n".encode() + code
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not by ``tempfile``: on Windows it tries two billion names in a folder that refuses them.
    scratch = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        scratch.write_bytes(body + key.checksum(body))
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
