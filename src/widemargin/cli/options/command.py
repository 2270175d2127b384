"""Options that several commands share, declared once as the fields of a dataclass."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand, TyperOption

from widemargin.cli.console import note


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


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass argument of ``command`` as one option for each of its fields."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        built = {
            name: group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**values, **built)

    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathered
