"""Writing a file so that a failure leaves the old one untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    with _naming(path, scratch):
        scratch.touch(exist_ok=False)
    return scratch


@contextmanager
def _naming(path: str | os.PathLike[str], scratch: Path) -> Iterator[None]:
    """The user knows of ``path``, and has never heard of the scratch file."""
    try:
        yield
    except OSError as error:
        if error.filename not in (scratch, str(scratch)):
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def replacing(path: str | os.PathLike[str], *, is_costly: bool = False) -> Iterator[Path]:
    """Give a scratch path to write to, which takes ``path``'s place if the block succeeds.

    Windows cannot replace a file that another program has open. What ``is_costly`` to make again
    is then kept under another name, which the error gives.
    """
    if _is_stream(path):
        yield Path(path)
        return
    target, scratch = Path(path).resolve(), _new_scratch(path)
    try:
        with _naming(path, scratch):
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            try:
                scratch.replace(target)
            except PermissionError as error:
                error.strerror = f"{error.strerror}. Another program may have it open"
                if is_costly:
                    kept = scratch.rename(scratch.with_name(f"new-{scratch.name[1:]}"))
                    error.strerror += f". The new file was saved as {kept}"
                raise
    finally:
        with suppress(OSError):  # It has been moved, or there is a worse error to report.
            scratch.unlink()
