import re

import typer

from scripts.command_reference import PAGE, commands
from widemargin.cli.app import application


def test_the_manual_has_every_command_and_option_and_no_other():
    page, remedy = PAGE.read_text(encoding="utf-8"), "run python -m scripts.command_reference"
    found = dict(commands(typer.main.get_command(application())))
    assert set(re.findall(r"^`(widemargin [a-z -]+) \[OPTIONS", page, re.M)) == set(found), remedy
    options = {n for c in found.values() for p in c.params for n in (*p.opts, *p.secondary_opts)}
    written = " ".join(re.findall(r"^\| `(-[^`]+)`", page, re.M))
    assert set(re.findall(r"(?<!\S)-[\w-]+", written)) == {n for n in options if n[0] == "-"}, (
        remedy
    )
