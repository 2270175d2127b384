"""Standard streams as Windows opens them: in the locale's encoding, and with LF made CRLF."""

import io
import sys

import pytest

from widemargin.cli.main import main


@pytest.fixture
def on_windows(run, fruit, monkeypatch):
    """Run the command on a model with a Polish label. Gives the bytes of both streams."""
    fruit.assign(fruit=fruit.fruit.replace("apple", "Łódź"), id="a\r\nb").to_csv("pl.csv")
    run("train", "pl.csv", "-t", "fruit", "-o", "m.wm", "--folds", 0, "--drop", "id")

    def call(*arguments, is_terminal=False):
        with monkeypatch.context() as patch:
            for name in ("stdout", "stderr"):
                stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
                stream.isatty = lambda: is_terminal
                patch.setattr(sys, name, stream)
            main(arguments)
            return [stream.detach().getvalue() for stream in (sys.stdout, sys.stderr)]

    return call


def test_redirected_output_is_utf8_and_keeps_its_line_ends(on_windows):
    out, _ = on_windows("predict", "m.wm", "pl.csv", "--keep", "id")
    assert "Łódź".encode() in out
    assert b'"a\r\nb"' in out
    assert "Łódź".encode() in on_windows("evaluate", "m.wm", "pl.csv")[0]
    assert "Ł.csv".encode() in on_windows("predict", "m.wm", "Ł.csv")[1]


def test_a_terminal_keeps_its_own_encoding(on_windows):
    assert b"\\u0141\xf3d" in on_windows("predict", "m.wm", "pl.csv", is_terminal=True)[0]
