"""The entry point, and how failures reach the user."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr

from widemargin.cli.app import application
from widemargin.cli.console import LastingStream, note, show
from widemargin.workflow.log import listening

_COLLECTION_THRESHOLDS = 20_000, 50


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    words = sys.argv[1:] if arguments is None else arguments
    return run(lambda: application(*words[:1])(arguments, prog_name="widemargin"))


def run(command: Callable[[], object]) -> int:
    """Call ``command``. Bad input becomes one message and a non-zero status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                # Windows would use its locale's encoding, and double the CR of a CRLF in a cell.
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")  # A label must not end a finished fit.
    # Collecting among the libraries' objects, as they load and at exit, is a fifth of a start.
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    atexit.register(gc.freeze)
    try:
        with redirect_stderr(LastingStream(sys.stderr)), listening(show, shows_warnings=False):
            command()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        if os.environ.get("WIDEMARGIN_TRACEBACK"):
            raise
        note(_describe(error), "Error")
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)
