"""Compiles the solvers into the wheel: for this processor, or for ``WIDEMARGIN_BUILD_CPUS``.

The wheel still installs anywhere. Where none of its code fits, the first call compiles.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PRECOMPILE = (sys.executable, "-B", "-m", "widemargin.runtime.native.precompile")


class Precompile(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._output = TemporaryDirectory()
        if version == "editable":
            return
        named = os.environ.get("WIDEMARGIN_BUILD_CPUS", "").split()
        for cpu in named or [""]:
            # Python finds the package in its working folder.
            environment = os.environ | {"PYTHONSAFEPATH": "", "WIDEMARGIN_CPU": cpu}
            command, source = [*_PRECOMPILE, self._output.name], Path(self.root, "src")
            if subprocess.run(command, cwd=source, env=environment, check=bool(named)).returncode:
                self.app.display_warning("Not all could be compiled. The rest is at first use.")
        build_data["force_include"][self._output.name] = "widemargin/runtime/native/precompiled"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._output.cleanup()
