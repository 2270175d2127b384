"""Writing a file so that a failure leaves the old one untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the ``OSError`` that ``replacing`` would, before there is any work to lose."""
    if not _is_stream(path):
        _new_scratch(path).unlink()


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe or a device cannot be replaced."""
    return Path(path).exists() and not Path(path).is_file()


def _new_scratch(path: str | os.PathLike[str]) -> Path:
    target = Path(path).resolve()
    # The name ends like the target's, for writers that choose a format by it. All of the target's
    # name might not fit.
    scratch = target.with_name(f".{secrets.token_hex(4)}-{target.name[-60:]}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    return scratch


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path to write to, which takes ``path``'s place if the block succeeds."""
    if _is_stream(path):
        yield Path(path)
        return
    target, scratch = Path(path).resolve(), _new_scratch(path)
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
