"""A processor gets the best code that it can run, and tile widths follow that code."""

import os
import subprocess
import sys

import pytest
from llvmlite import binding

from widemargin.runtime.native import levels

V2, V3, V4 = (levels.LEVELS[f"x86-64-v{number}"] for number in (2, 3, 4))


@pytest.fixture
def choose(tmp_path, monkeypatch):
    def choose(features, shipped=(), architecture="x86_64"):
        def host_features():
            if features is None:
                raise RuntimeError("failed to get host cpu features.")
            return dict.fromkeys(V4.features, False) | dict.fromkeys(features, True)

        monkeypatch.delenv("WIDEMARGIN_CPU", raising=False)
        monkeypatch.setattr(binding, "get_host_cpu_features", host_features)
        monkeypatch.setattr(levels, "PRECOMPILED", tmp_path)
        monkeypatch.setattr(levels, "_HOST", architecture)
        monkeypatch.setitem(levels.LEVELS, "generic", levels.Level("generic", architecture, ""))
        for level in shipped:
            (tmp_path / level.folder).mkdir(exist_ok=True)
        return levels.choose_level()

    return choose


@pytest.mark.parametrize("lacking", sorted(V4.features))
def test_one_missing_instruction_rules_a_level_out(lacking, choose):
    expected = (
        "generic" if lacking in V2.features else V2.name if lacking in V3.features else V3.name
    )
    assert choose(V4.features - {lacking}, levels.RELEASED).name == expected


def test_vnni_code_needs_its_own_flag_and_all_of_avx512(choose):
    assert choose(V4.features, levels.RELEASED) == V4
    assert choose(V4.features | {"avx512vnni"}, levels.RELEASED).name == "x86-64-v4-vnni"
    assert choose(V3.features | {"avx512vnni"}, levels.RELEASED) == V3


def test_shipped_code_is_preferred_to_compiling_better_code(choose):
    assert choose(V4.features) == V4
    assert choose(V4.features, [V2]) == V2
    assert choose(V4.features, [V3]) == V3


def test_shipped_code_for_a_better_processor_is_left_alone(choose):
    assert choose(V3.features, [V4]) == V3


@pytest.mark.parametrize("features", [None, ()])
def test_arm_has_32_registers_though_llvm_reports_no_features(features, choose):
    assert choose(features, architecture="aarch64").register_count == 32


def run_with(cpu, script):
    environment = os.environ | {"WIDEMARGIN_CPU": cpu}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_widths_follow_the_level_and_a_foreign_level_is_never_run():
    foreign = V4 if levels.LEVEL.architecture == "aarch64" else levels.LEVELS["aarch64"]
    script = (
        "from widemargin.runtime import simd; print(simd.REGISTER_BYTES, simd.REGISTER_COUNT);"
        "from widemargin.runtime.native.loader import load; load(b'')"
    )
    result = run_with(foreign.name, script)
    assert result.stdout.split() == [str(foreign.register_bytes), "32"]
    assert f"cannot run the code for WIDEMARGIN_CPU={foreign.name}" in result.stderr


def test_an_unknown_level_is_refused(monkeypatch):
    monkeypatch.setenv("WIDEMARGIN_CPU", "pentium")
    with pytest.raises(ValueError, match="'pentium' is none of: x86-64-v4-vnni, x86-64-v4, "):
        levels.choose_level()
