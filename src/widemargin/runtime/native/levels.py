"""The kinds of processor that code is compiled for, and the one whose code this process runs."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

PRECOMPILED = Path(__file__).with_name("precompiled")


class Level(NamedTuple):
    """``features`` are all that LLVM may use beyond the architecture's baseline.

    ``additions`` tells LLVM of those that ``cpu`` does not imply.
    """

    name: str
    architecture: str
    cpu: str
    features: frozenset[str] = frozenset()
    register_bytes: int = 16
    register_count: int = 16
    additions: str = ""

    @property
    def folder(self) -> str:
        return f"{sys.platform}-{self.architecture}-{self.name}"

    @property
    def triple(self) -> str:
        return "-".join([self.architecture, *_HOST_TRIPLE[1:]])


_HOST_TRIPLE = binding.get_process_triple().split("-")
_HOST = {"arm64": "aarch64"}.get(_HOST_TRIPLE[0], _HOST_TRIPLE[0])  # Apple's name for it.

# The levels of the x86-64 psABI.
_V2 = frozenset({"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_VNNI = _V4 | {"avx512vnni"}

# The best first.
RELEASED = (
    Level("x86-64-v4-vnni", "x86_64", "x86-64-v4", _VNNI, 64, 32, "+avx512vnni,+fast-dpwssd"),
    Level("x86-64-v4", "x86_64", "x86-64-v4", _V4, 64, 32),
    Level("x86-64-v3", "x86_64", "x86-64-v3", _V3, 32),
    Level("x86-64-v2", "x86_64", "x86-64-v2", _V2),
    Level("aarch64", "aarch64", "generic", register_count=32),  # Every one has NEON.
)
LEVELS = {level.name: level for level in (*RELEASED, Level("generic", _HOST, "generic"))}


def runnable_levels() -> list[Level]:
    """Those whose every instruction this processor has, the best first."""
    features = set()
    with suppress(RuntimeError):  # LLVM cannot tell on this system.
        features = {name for name, has in binding.get_host_cpu_features().items() if has}
    own = (level for level in LEVELS.values() if level.architecture == _HOST)
    return [level for level in own if level.features <= features]


def choose_level() -> Level:
    """The best runnable level that is precompiled, or else the best. ``WIDEMARGIN_CPU`` names one.

    A named level need not be runnable, since a wheel is compiled for other processors too.
    """
    if name := os.environ.get("WIDEMARGIN_CPU"):
        if name not in LEVELS:
            raise ValueError(f"WIDEMARGIN_CPU={name!r} is none of: {', '.join(LEVELS)}.")
        return LEVELS[name]
    levels = runnable_levels()
    return next((level for level in levels if (PRECOMPILED / level.folder).is_dir()), levels[0])


LEVEL = choose_level()


def require_runnable() -> None:
    if LEVEL not in runnable_levels():
        raise ValueError(
            f"This processor cannot run the code for WIDEMARGIN_CPU={LEVEL.name}. Unset it, or "
            f"set it to {runnable_levels()[0].name}."
        )


def target_machine() -> binding.TargetMachine:
    """With the options of Numba's own JIT, under which an object file loads at any address."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    relocation = {"x86_64": "static", "powerpc64le": "pic"}.get(LEVEL.architecture, "default")
    return binding.Target.from_triple(LEVEL.triple).create_target_machine(
        LEVEL.cpu, LEVEL.additions, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )
