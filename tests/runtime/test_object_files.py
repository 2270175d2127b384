"""Stored code is used wherever it can be read, and never when it is stale or damaged."""

import errno
import importlib
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from widemargin.runtime.jit import jit
from widemargin.runtime.native import signatures, store
from widemargin.runtime.native.watch import watching_compilation

FACTOR = 0x1122334455


def multiple(value):
    return value * FACTOR


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def is_stored(value=3):
    """Calls the function as a new process would, and says whether that needed no compiling."""
    with watching_compilation() as watch:
        assert jit(multiple)(value) == value * FACTOR
    return not watch.seconds


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "other code": lambda content: content.replace(FACTOR.to_bytes(5, "little"), b"12345") + b" ",
    "one bit": lambda content: content[:-40] + bytes([content[-40] ^ 1]) + content[-39:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again(damage, tmp_path):
    assert not is_stored()
    [file] = tmp_path.rglob("*.o")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert not is_stored()
    assert is_stored()


def test_the_code_of_another_signature_is_never_run(tmp_path):
    is_stored(3)
    [for_integers] = tmp_path.rglob("*.o")
    is_stored(0.5)
    [for_floats] = set(tmp_path.rglob("*.o")) - {for_integers}
    for_floats.write_bytes(for_integers.read_bytes())
    assert not is_stored(0.5)
    assert is_stored(3)


def test_a_full_disk_does_not_end_the_call(monkeypatch, tmp_path):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", fail)
    assert not is_stored()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_folder_that_refuses_files_is_asked_once_and_still_read(monkeypatch, tmp_path):
    """As on Windows, where ``os.access`` says that an administrator's folder can be written to."""
    installed, own = tmp_path / "installed", tmp_path / "own"
    monkeypatch.setattr(store, "cache_folders", lambda: [installed, own])
    is_stored(3)
    refusals, write = [], Path.write_bytes

    def refuse(path, content):
        if installed in path.parents:
            refusals.append(path)
            raise PermissionError(errno.EACCES, "Access is denied")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert is_stored(3)
    assert not is_stored(0.5)
    assert is_stored(0.5)
    assert len(refusals) == len(list(own.rglob("*.o"))) == 1


def test_code_that_needs_numba_at_run_time_works_but_is_not_stored(tmp_path):
    def second_row(values):
        return values.reshape(2, -1)[1].sum()

    assert jit(second_row)(np.arange(4.0)) == 5
    assert not list(tmp_path.rglob("*.o"))


SOURCES = {
    "settings": "SHIFT = 100",
    "callee": "from widemargin.runtime.jit import jit\n@jit\ndef double(x): return 2 * x",
    "caller": (
        "from widemargin.runtime.jit import jit\nfrom callee import double\n"
        "from settings import SHIFT\n@jit\ndef call(x): return double(x) + SHIFT + 10"
    ),
}


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [("caller", "10", "20", 122), ("callee", "2 *", "3 *", 113), ("settings", "100", "200", 212)],
)
def test_an_edit_takes_effect_at_once(module, old, new, expected, tmp_path, monkeypatch):
    def imported_afresh():
        for name in SOURCES:
            monkeypatch.delitem(sys.modules, name, raising=False)
        return importlib.import_module("caller").call

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    running = imported_afresh()
    file = tmp_path / f"{module}.py"
    times = file.stat()
    file.write_text(SOURCES[module].replace(old, new))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert running(1) == 112  # Compiled after the edit, from the code that it had imported.
    assert imported_afresh()(1) == expected


class Pair(NamedTuple):
    first: int
    second: int


def test_reordering_a_named_tuples_fields_takes_effect(monkeypatch):
    def first(pair):
        return pair.first

    assert jit(first)(Pair(1, 2)) == 1
    swapped = NamedTuple("Pair", [("second", int), ("first", int)])  # noqa: UP014
    monkeypatch.setitem(globals(), "Pair", swapped)
    assert jit(first)(swapped(1, 2)) == 2


def test_the_list_of_precompiled_calls_is_sorted_and_has_no_repeats():
    calls = signatures.precompiled_calls()
    assert calls == sorted(set(calls))


def test_a_ctrl_c_that_llvm_has_swallowed_is_still_a_ctrl_c():
    def as_numba_fails(_):
        raise RuntimeError("no compiled object yet for <Library 'multiple'>")

    compiled = jit(multiple)
    compiled.for_numba = SimpleNamespace(compile=as_numba_fails)
    with pytest.raises(KeyboardInterrupt):
        compiled(3)
