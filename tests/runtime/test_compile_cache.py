"""A damaged file in the compile cache is compiled again, and then serves again."""

import errno
import os

import numba
import pytest

from widemargin.runtime.jit import jit

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")

FACTOR = 0x1122334455


def multiple(value):
    return value * FACTOR


@pytest.fixture
def is_cached(tmp_path, monkeypatch):
    """Calls the function as a new process would, and says whether the cache had it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def call(value=3):
        compiled = jit(multiple)
        assert compiled(value) == value * FACTOR
        return bool(compiled.stats.cache_hits)

    return call


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "one bit": lambda content: content[:-40] + bytes([content[-40] ^ 1]) + content[-39:],
}


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again(damage, ending, is_cached, tmp_path):
    assert not is_cached()
    [file] = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert not is_cached()
    assert is_cached()


def test_garbled_machine_code_is_never_run(is_cached, tmp_path):
    is_cached()
    [file] = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes().replace(FACTOR.to_bytes(5, "little"), b"12345"))
    assert not is_cached()


def test_the_code_of_another_signature_is_never_run(is_cached, tmp_path):
    is_cached(3)
    is_cached(0.5)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert not is_cached(0.5)
    assert is_cached(3)


def test_a_full_disk_does_not_end_the_call(is_cached, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert not is_cached()
