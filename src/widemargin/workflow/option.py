"""How an option is declared once, as a flag of the command and as a keyword in Python."""

import dataclasses
import difflib
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping
from inspect import Parameter, cleandoc, signature
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin

from widemargin.runtime.notes import warn

Function = TypeVar("Function", bound=Callable[..., Any])

_KEYWORD = Parameter.KEYWORD_ONLY
_TYPES: dict[Any, tuple[type, str]] = {
    bool: (bool, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "a string"),
}


def option(text: str, metavar: str = "", default: Any = None, **flag: Any) -> Any:
    """A field of ``Options``. ``flag`` has Typer's settings, and these of ours.

    ``short`` is a second flag, such as -t. ``also`` names what else Python may give.
    """
    return dataclasses.field(default=default, metadata={"help": text, "metavar": metavar, **flag})


@dataclasses.dataclass
class Options:
    """A group of options. Each field's type is the command's, and ``title`` heads them in help.

    Help lists those named in ``common`` first, whatever their group.
    """

    common: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From Python's keywords, checked as the command checks its flags."""
        fields = {field.name: field for field in dataclasses.fields(cls)}
        if unknown := [name for name in keywords if name not in fields]:
            close = difflib.get_close_matches(unknown[0], fields, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(fields)}."
            raise TypeError(f"There is no option {unknown[0]!r}. {advice}")
        return cls(**{n: _checked(fields[n], v) for n, v in keywords.items() if v is not None})

    def refuse(self, names: Iterable[str], why: str) -> None:
        """Raise for the first of these options that is given. ``why`` follows its name."""
        if given := self._given(names):
            raise ValueError(f"`{given[0]}` {why}")

    def warn_if_given(self, names: Iterable[str], why: str) -> None:
        """For options that have no effect here, but that version 0.1 did not refuse."""
        for name in self._given(names):
            warn(f"`{name}` is ignored, as {why}.")

    def _given(self, names: Iterable[str]) -> list[str]:
        """Those that differ from their defaults. The command gives some defaults as text."""
        values = ((name, getattr(self, name), getattr(type(self), name)) for name in names)
        return [
            name
            for name, value, default in values
            if value != default and value != [] and (default is None or value != str(default))
        ]


def given_type(field: dataclasses.Field[Any]) -> Any:
    """Without its ``| None``."""
    return get_args(field.type)[0] if type(None) in get_args(field.type) else field.type


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind, low, high = given_type(field), field.metadata.get("min"), field.metadata.get("max")
    if get_origin(kind) is Literal and value not in get_args(kind):
        raise ValueError(f"{field.name} must be one of {', '.join(get_args(kind))}, not {value!r}.")
    if kind is str and field.metadata["metavar"] == "COLUMN":
        if not isinstance(value, Hashable):
            raise TypeError(f"{field.name} takes a column's name or position, not a {type(value)}.")
        return str(value)
    if kind in _TYPES and "also" not in field.metadata and not isinstance(value, _TYPES[kind][0]):
        raise TypeError(f"{field.name} must be {_TYPES[kind][1]}, not {value!r}.")
    if low is not None and not low <= value <= (value if high is None else high):
        limits = f"{low} or more" if high is None else f"from {low} to {high}"
        raise ValueError(f"{field.name} must be {limits}, not {value!r}.")
    if get_origin(kind) is list and not isinstance(value, Mapping):
        if field.name == "target" and hasattr(value, "iloc"):
            raise TypeError(f"{field.name} takes a column's name or position, not a {type(value)}.")
        is_one = isinstance(value, str) or not isinstance(value, Iterable)
        return [str(item) for item in ([value] if is_one else value)]
    return kind(value) if kind in (Path, float) else value


def pairs(given: Any, usage: str, split: Any = str.rpartition) -> list[tuple[Any, Any]]:
    """The items of a mapping, or of the command's ``NAME=VALUE`` words."""
    if isinstance(given, Mapping):
        return list(given.items())
    if odd := [word for word in given or () if "=" not in str(word)]:
        raise ValueError(f"{usage}, not {odd[0]!r}.")
    parts = (split(word, "=") for word in given or ())
    return [(name.strip(), value.strip()) for name, _, value in parts]


def as_parameter(field: dataclasses.Field[Any], annotation: Any) -> Parameter:
    return Parameter(field.name, _KEYWORD, default=field.default, annotation=annotation)


def with_keywords(group: type[Options]) -> Callable[[Function], Function]:
    """Show ``help`` and editors the fields of ``group`` in place of a function's ``**options``."""

    def decorate(function: Any) -> Any:
        own = signature(function)
        fields = [field for field in dataclasses.fields(group) if field.name not in own.parameters]
        parameters = [*own.parameters.values()][:-1] + [as_parameter(f, f.type) for f in fields]
        function.__signature__ = own.replace(parameters=parameters)
        entries = "\n".join(map(_numpydoc_entry, fields))
        function.__doc__ = cleandoc(function.__doc__ or "").replace("**options", entries)
        return function

    return decorate


def _numpydoc_entry(field: dataclasses.Field[Any]) -> str:
    kind = given_type(field)
    name = {Path: "path", list[str]: "str or list of str"}.get(kind, kind.__name__)
    if get_origin(kind) is Literal:
        name = "{" + ", ".join(map(repr, get_args(kind))) + "}"
    types = " or ".join([name, *field.metadata.get("also", ())])
    meaning = textwrap.fill(field.metadata["help"].removesuffix(" Repeatable."), 92)
    return f"{field.name} : {types}, default={field.default!r}\n{textwrap.indent(meaning, '    ')}"
