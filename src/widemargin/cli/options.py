"""The command's arguments, and the library's options as its flags."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args, get_origin

import typer
from typer.core import TyperCommand, TyperOption

from widemargin.cli.console import note
from widemargin.io.data import FORMATS
from widemargin.workflow.option import Options, as_parameter, given_type

ModelPath = Annotated[Path, typer.Argument(help="A model that train wrote.", show_default=False)]
_FORMATS = f"{FORMATS} - is standard input."
DataPath = Annotated[Path, typer.Argument(help=_FORMATS, show_default=False)]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print one JSON object.", rich_help_panel="For scripts")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write. By default standard output.")
]


class Command(TyperCommand):
    """Says so when an option that takes one value is repeated: only the last counts."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, rest = list(args), super().parse_args(ctx, args)
        collector = copy.copy(self)
        collector.params = [copy.copy(parameter) for parameter in self.params]
        singles = [p for p in collector.params if isinstance(p, TyperOption) and not p.multiple]
        for option in singles:
            option.multiple = True
        values = collector.make_parser(ctx).parse_args(given)[0]
        for option in singles:
            *earlier, last = values.get(option.name or "") or [None]
            if ignored := [str(value) for value in earlier if value != last]:
                note(
                    f"{option.opts[0]} takes one value, so {last} is used and "
                    f"{', '.join(ignored)} is dropped.",
                    "Warning",
                )
        return rest


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the argument ``options`` of ``command``, if any, as a flag for each field."""
    own = dict(inspect.signature(command).parameters)
    if "options" not in own:
        return command
    group = own.pop("options").annotation
    by_name = {field.name: field for field in dataclasses.fields(group)}
    fields = [by_name[name] for name in dict.fromkeys([*group.common, *by_name])]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        values = {k: v.value if isinstance(v, StrEnum) else v for k, v in values.items()}
        options = group(**{field.name: values.pop(field.name) for field in fields})
        command(**values, options=options)

    last = [own.pop("as_json")] if "as_json" in own else []
    flat = [*own.values(), *(_flag(group, field) for field in fields), *last]
    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathered


def _flag(group: type[Options], field: dataclasses.Field[Any]) -> inspect.Parameter:
    settings = {k: value for k, value in field.metadata.items() if k != "also" and value != ""}
    name = field.name.replace("_", "-")
    is_switch = field.type in (bool, bool | None) and field.default is not False
    names = [f"--{name}" + f"/--no-{name}" * is_switch, *filter(None, [settings.pop("short", "")])]
    home = next(base for base in group.__mro__ if field.name in inspect.get_annotations(base))
    panel = None if field.name in group.common else vars(home).get("title")
    flag = typer.Option(*names, rich_help_panel=panel, **settings)
    kind: Any = field.type
    if get_origin(given := given_type(field)) is Literal:  # Which Typer knows only from 0.19 on.
        kind = cast(Any, StrEnum)(field.name, {choice: choice for choice in get_args(given)})
    return as_parameter(field, Annotated[kind, flag])
