"""Write the tables of docs/command.md from the command's own definitions.

python -m scripts.command_reference
"""

from pathlib import Path

import typer

from widemargin.cli.app import application

PAGE = Path(__file__).parents[1] / "docs" / "command.md"
MARK = "<!-- Written by `python -m scripts.command_reference` from here on. -->"


def commands(group, prefix="widemargin"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spelling(parameter):
    if is_argument(parameter):
        return parameter.name.upper()
    names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    if parameter.is_flag:
        return names
    kind = parameter.bare_type()
    choices = "|".join(getattr(parameter.type_descriptor.annotation, "__members__", ()))
    return f"{names} {parameter.metavar or choices or {'int': 'N'}.get(kind, kind.upper())}"


def row(parameter):
    meaning = (parameter.help or "").replace("*", r"\*").replace("<", "&lt;")
    if parameter.required and not is_argument(parameter):
        meaning += " Required."
    elif parameter.default and parameter.default is not True:
        meaning += f" By default `{parameter.default}`."
    return f"| `{spelling(parameter).replace('|', ' or ')}` | {meaning.strip()} |"


def reference():
    lines, first_uses = [], {}
    for name, command in commands(typer.main.get_command(application())):
        arguments = [p for p in command.params if is_argument(p)]
        words = [spelling(p) if p.required else f"[{spelling(p)}]" for p in arguments]
        lines += [f"## {name.partition(' ')[2]}", f"`{' '.join([name, '[OPTIONS]', *words])}`"]
        lines.append(command.help.replace("\b\n", "").strip())
        if not command.params:  # It reads its arguments as LIBSVM does.
            lines[-1] += " Its flags are in its `--help`."
        panels, repeated = {}, {}
        for parameter in command.params:
            if getattr(parameter, "hidden", False):
                continue
            first = first_uses.setdefault(row(parameter), name.partition(" ")[2])
            if parameter.rich_help_panel and f"widemargin {first}" != name:
                repeated.setdefault(first, []).append(f"`{max(parameter.opts, key=len)}`")
            else:
                panels.setdefault(parameter.rich_help_panel or "", []).append(parameter)
        for panel, parameters in sorted(panels.items(), key=lambda item: bool(item[0])):
            table = "\n".join([f"| {panel or 'Argument'} | Meaning |", "|---|---|"])
            lines.append(table + "".join(f"\n{row(parameter)}" for parameter in parameters))
        for first, flags in repeated.items():
            lines.append(f"As in [`{first}`](#{first.replace(' ', '-')}): {', '.join(flags)}.")
    return "\n\n".join(lines) + "\n"


if __name__ == "__main__":
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(f"{introduction}{MARK}\n\n{reference()}", encoding="utf-8")
