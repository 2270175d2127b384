"""What the command prints. Users' text is never read as markup or as terminal codes."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, TextIO

from widemargin.io.data.output import check_table_output, printable
from widemargin.runtime.native.watch import watching_compilation
from widemargin.workflow.log import STEP
from widemargin.workflow.options import ConvertOptions, ExplainOptions, PredictOptions, TrainOptions

# The library names an argument as `skip_lines`, and the command's users know it as --skip-lines.
_GROUPS = (TrainOptions, PredictOptions, ExplainOptions, ConvertOptions)
_FLAGS = {field.name: field.name.replace("_", "-") for group in _GROUPS for field in fields(group)}
_FLAGS |= {"columns": "column", "range_path": "range", "relative": "relative"}
_FLAGS |= {"regions": "regions", "hypothetical": "hypothetical"}
_ARGUMENT = re.compile(rf"`({'|'.join(_FLAGS)})(?:='?([\w.-]+)'?)?`")
_KIND = re.compile(r"`columns=\{(['\"])(.*?)\1: '([\w-]+)'\}`")


class LastingStream:
    """A stream whose reader may leave, as ``head`` does. What is written after that is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def say(text: str = "") -> None:
    """Print a result."""
    LastingStream(sys.stdout).write(printable(text) + "\n")


def say_json(facts: dict[str, Any]) -> None:
    """Print one object. JSON has no NaN, so a figure that is unknown is null."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    known = json.loads(json.dumps(facts, default=plain), parse_constant=_number_or_null)
    say(json.dumps(known, indent=2))


def _number_or_null(word: str) -> str | None:
    return None if word == "NaN" else word


def note(text: str, heading: str = "Note") -> None:
    """Print a remark on standard error, out of the way of piped results."""
    print(printable(f"{heading}: {_with_flags(text)}"), file=sys.stderr, flush=True)


def show(text: str, heading: str) -> None:
    """Print one of the library's steps, notes or warnings."""
    if heading == STEP:
        say(_with_flags(text))
    else:
        note(text, heading)


def write_result(table: Any, output: Path | None, what: str = "rows") -> None:
    """Write a data frame to ``output`` and say so, or else print it."""
    from widemargin.io.data.writers import write_table

    write_table(table, output)
    if output is not None:
        say(f"Wrote {len(table):,} {what} to {output}.")


@contextmanager
def loaded(model: Path, output: Path | None, *inputs: Path | None) -> Iterator[Any]:
    """The model, once it is known that its table of results can be written to ``output``."""
    from widemargin.io.model_file import load

    check_table_output(output, model, *inputs)
    with announcing_compilation():
        yield load(model)


def on_terminal() -> bool:
    """Whether anyone would see a progress bar."""
    return sys.stderr.isatty()


def announcing_compilation() -> AbstractContextManager[object]:
    """Say so, once, if some code was not precompiled."""
    return watching_compilation(
        lambda: note("Compiling for this processor. Later runs reuse the result and start sooner.")
    )


def _with_flags(text: str) -> str:
    def flag(match: re.Match[str]) -> str:
        name, value = _FLAGS[match[1]], match[2]
        if value in (None, "True", "False"):
            return f"--{'no-' * (value == 'False')}{name}"
        return f"--{name} {value}"

    def kind(match: re.Match[str]) -> str:
        if match[3] == "drop":
            return f"--drop {shlex.quote(match[2])}"
        return f"--column {shlex.quote(f'{match[2]}={match[3]}')}"

    return _KIND.sub(kind, _ARGUMENT.sub(flag, text))
