"""People's own tools, for the tests that run them."""

import os
import shutil
from pathlib import Path

import pytest

from .build import SYSTEM_PATH


def need_tool(box, name):
    """Where it is not the system's, the runner gets the tester's own installation, if its user can reach that."""
    if not shutil.which(name, path=SYSTEM_PATH) and (found := shutil.which(name)):
        box.env["PATH"] += f":{Path(found).parent}"
    if name == "cargo" and (rustup := Path(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"))).exists():
        box.env["RUSTUP_HOME"] = rustup
    if box.outside(name, "version" if name == "go" else "--version").returncode != 0:
        pytest.skip(f"{name} is not installed for this user")
