"""Hatchling's hook, which builds the native parts of a wheel."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # pip isolates a build with these, which would hide Meson's modules from the system's Meson too.
        env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
        subprocess.run([sys.executable, Path(self.root, "bindings/assemble.py"), "python"], env=env, check=True)
        # The library is loaded with ctypes, so one wheel serves every version of Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
