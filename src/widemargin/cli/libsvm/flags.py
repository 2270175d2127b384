"""LIBSVM's way of giving flags: one letter each, with their values, before the files."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from widemargin.cli.console import say


class FlagType(NamedTuple):
    """What a flag's value must be. ``read`` returns None for any other."""

    description: str
    read: Callable[[str], Any]


def number(description: str, allows: Callable[[float], bool], to: type = float) -> FlagType:
    def read(word: str) -> Any:
        try:
            value = float(word)
        except ValueError:
            return None
        return to(value) if math.isfinite(value) and to(value) == value and allows(value) else None

    return FlagType(description, read)


def up_to(most: int) -> FlagType:
    return number(f"a whole number from 0 to {most}", lambda value: 0 <= value <= most, int)


NUMBER = number("a number", lambda _: True)
POSITIVE = number("a number above 0", lambda value: value > 0)
NOT_NEGATIVE = number("a number of 0 or more", lambda value: value >= 0)
FILE = FlagType("a file's name", Path)


class Flag(NamedTuple):
    """One option.

    Attributes
    ----------
    repeats : bool
        Marks -w, whose word goes on with a label and which gives a dictionary.
    only_with : tuple or None
        An earlier flag of the table, and those of its values with which this one is used. With
        others it may have any value, as in LIBSVM.
    """

    values: str
    meaning: str
    kind: FlagType = NUMBER
    default: Any = None
    repeats: bool = False
    only_with: tuple[str, Collection[int]] | None = None


QUIET = Flag("", "Print nothing but errors and warnings", default=False)


def parse(
    words: Sequence[str], command: str, flags: Mapping[str, Flag], files: str
) -> tuple[dict[str, Any], list[Path]]:
    """Each flag's value by its letter, and the files. Those in ``files``' brackets are optional."""
    usage = f"Usage: widemargin {command} [options] {files}"
    if not words or "--help" in words:
        _show_help(usage, flags)
        raise SystemExit(0 if words else 1)
    rest, given = list(words), defaultdict(list)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if (flag := flags.get(word[1:2])) is None or bool(word[2:]) != flag.repeats:
            raise ValueError(f"{command} has no option {word}. See widemargin {command} --help.")
        given[word[1]].append((word, [rest.pop(0) if rest else "" for _ in flag.values.split()]))
    values: dict[str, Any] = {}
    for letter, flag in flags.items():
        values[letter] = {} if flag.repeats else flag.default
        try:
            values[letter] = _read(flag, given[letter]) if given[letter] else values[letter]
        except ValueError:
            if flag.only_with is None or values[flag.only_with[0]] in flag.only_with[1]:
                raise
    most = len(files.split())
    if not most - files.count("[") <= len(rest) <= most:
        raise ValueError(f"Give the options first, and then the files. {usage}")
    return values, [Path(word) for word in rest]


def _read(flag: Flag, uses: list[tuple[str, list[str]]]) -> Any:
    """From each use's own word and those after it. The last counts, unless the flag repeats."""
    if not flag.repeats:
        name, words = uses[-1]
        values = [_value(name, flag.kind, word) for word in words]
        return values[0] if len(values) == 1 else values or True
    factors: dict[float, float] = {}
    for name, (word,) in uses:
        label = _value(f"The label in {name}", NUMBER, name[2:])
        factors[label] = factors.get(label, 1.0) * _value(name, flag.kind, word)
    return factors


def _value(name: str, kind: FlagType, word: str) -> Any:
    if not word or (value := kind.read(word)) is None:
        raise ValueError(f"{name} must be {kind.description}, not {word!r}.")
    return value


def _show_help(usage: str, flags: Mapping[str, Flag]) -> None:
    say(usage)
    for letter, flag in flags.items():
        default = f" (default {flag.default:g})" if flag.values and flag.default is not None else ""
        name = f"-{letter}{'LABEL' * flag.repeats} {flag.values}"
        say(f"  {name:<16}{flag.meaning}{default}")
