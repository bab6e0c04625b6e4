"""The Python and Node packages, made from the build under test."""

import fcntl
import os
import re
import shutil
import subprocess
import sys

import pytest

from .build import BUILD, REPOSITORY, SANITIZED, need_program
from .sandboxes import leftovers
from .waiting import seconds, wait_for

BINDINGS = REPOSITORY / "bindings"
CASES = REPOSITORY / "tests/bindings"


def assemble(language):
    if SANITIZED:
        pytest.skip("an interpreter cannot load a library that was built with a sanitizer")
    argv = [sys.executable, BINDINGS / "assemble.py", language]
    done = subprocess.run(argv, env=os.environ | {"CORDON_BUILD_DIR": str(BUILD)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def copy_python(folder):
    """Fills a folder for PYTHONPATH that any user can read."""
    assemble("python")
    shutil.copytree(BINDINGS / "python/cordon", folder / "cordon", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CASES / "python_cases.py", folder)
    subprocess.run([need_program("python3"), "-m", "compileall", "-q", folder], check=True)
    return _share(folder)


def copy_node(folder):
    """Fills the folder's node_modules."""
    need_program("npm")
    assemble("node")
    package = folder / "node_modules/cordon"
    for part in ("dist", "native"):
        shutil.copytree(BINDINGS / "node" / part, package / "bindings/node" / part, dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "package.json", package)
    return _share(folder)


def compile_node_programs(folder, cache):
    """Fills a folder with the package, and with the cases and the guide's examples as tsc --strict compiles them."""
    with open(cache / "node.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # One worker compiles for all.
        if not (cache / "node/node_cases.mjs").exists():
            _compile(copy_node(cache / "node"))
    return _share(shutil.copytree(cache / "node", folder, dirs_exist_ok=True))


def _compile(folder):
    shutil.copy(CASES / "node_cases.mts", folder)
    for number, example in enumerate(examples("node.md", "ts")):
        (folder / f"example_{number}.mts").write_text(example)
    tools = REPOSITORY / "node_modules"
    options = ["--strict", "--noEmitOnError", "--module", "node16", "--target", "es2022", "--lib", "esnext"]
    options += ["--skipLibCheck", "--typeRoots", tools / "@types", "--types", "node"]
    argv = [tools / ".bin/tsc", *options, *folder.glob("*.mts")]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def _share(folder):
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    return folder


def case_names(file, pattern):
    return re.findall(pattern, (CASES / file).read_text(), re.MULTILINE)


def examples(page, language):
    """Each block of a guide is a whole program."""
    return re.findall(rf"^```{language}\n(.*?)^```$", (REPOSITORY / "docs/guides" / page).read_text(), re.M | re.S)


def assert_nothing_left(cordon):
    wait_for(lambda: cordon("list", "--json").json() == [], "every sandbox to end")
    wait_for(lambda: not [*leftovers(cordon), *cordon.cgroups.pids()], "every process to end")


def assert_a_signal_leaves_nothing(cordon, argv, number):
    process = cordon.popen(*argv)
    wait_for((cordon.workspace / "started").exists)
    process.send_signal(number)
    assert process.wait(seconds(30)) == -number
    wait_for(lambda: cordon("list", "--json").json() == [], "the sandbox to end")
    process.stdin.close()  # A forked child lasts until now.
    assert_nothing_left(cordon)


def option_keys(cordon):
    """Those that a package must have, as the command's help lists them."""
    table = cordon("help", "--format", "markdown").ok().stdout.partition("Policy options\n")[2].partition("\n## ")[0]
    keys = {flag.replace("-", "_") for flag in re.findall(r"^\| \w+ \| `--([a-z-]+)", table, re.MULTILINE)}
    assert "from" in keys
    return keys - {"result"}
