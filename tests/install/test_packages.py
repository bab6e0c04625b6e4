"""A wheel, a tarball and an installation of each from a git URL work away from the checkout, with nothing else."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import BUILD, REPOSITORY
from support.build import need_program, scratch_folder
from support.packages import assert_nothing_left

pytestmark = pytest.mark.once

# Each prints the output of a run and of an exec, and the program that supervises the sandbox.
PYTHON = """
import cordon, os
print(cordon.run(["echo", "run"]).stdout, end="")
with cordon.Sandbox() as sandbox:
    print(sandbox.exec(["echo", "exec"]).stdout, end="")
    print(os.readlink(f"/proc/{sandbox.inspect()['keeper_pid']}/exe"))
"""
NODE = """
import { readlinkSync } from "node:fs";
import { Sandbox, run } from "cordon";
process.stdout.write((await run("echo", ["run"])).stdout);
const sandbox = await Sandbox.create();
process.stdout.write((await sandbox.exec("echo", ["exec"])).stdout);
console.log(readlinkSync(`/proc/${(await sandbox.inspect()).keeper_pid}/exe`));
"""
C_LIBRARY = r"lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux.*"


def call(*argv, cwd=REPOSITORY, **variables):
    env = {
        name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL", "CORDON_BUILD_DIR")
    }
    done = subprocess.run(argv, cwd=cwd, env=env | variables, umask=0o022, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def made(target, pattern):
    for old in BUILD.glob(pattern):
        old.unlink()
    call("make", f"BUILD={os.path.relpath(BUILD, REPOSITORY)}", target)
    (path,) = BUILD.glob(pattern)
    return path


@pytest.fixture(scope="module")
def git_url():
    """Of a repository that has the sources as they are now, and nothing that was built."""
    with scratch_folder() as folder:
        for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
            if (REPOSITORY / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(REPOSITORY / name, folder / name)
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"]
        for words in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Everything"]):
            call(*git, *words, cwd=folder)
        yield f"git+file://{folder}"


@pytest.fixture(scope="module")
def same_flags():
    """With the flags of the build under test, ccache has nearly every object already."""
    options = {
        row["name"]: row["value"] for row in json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    }
    flags = " ".join(f"-D{name}={json.dumps(options[name])}" for name in ("debug", "werror"))
    return {"MESON_OPTIONS": flags, "CCACHE_NOHASHDIR": "1"}


def assert_self_contained(cordon, done, native, library):
    assert done.ok().stdout.splitlines() == ["run", "exec", str(native / "cordon")]
    programs = {path.name for path in BUILD.glob("cordon*") if path.is_file() and os.access(path, os.X_OK)}
    assert {path.name for path in native.iterdir()} == programs | {library}
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", call("readelf", "--dynamic", *native.iterdir(), LC_ALL="C"))
    assert needed and [name for name in needed if not re.fullmatch(C_LIBRARY, name)] == []
    assert_nothing_left(cordon)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs(request, cordon, same_flags, source):
    pip = need_program("pip")
    what = made("wheel", "cordon-*.whl") if source == "wheel" else request.getfixturevalue("git_url")
    site = cordon.workspace / "site"  # As a virtual environment often is.
    call(pip, "install", "--target", site, what, cwd=cordon.root, **same_flags)
    cordon.env["PYTHONPATH"] = cordon.own(site)
    assert_self_contained(cordon, cordon.outside("python3", "-c", PYTHON), site / "cordon/_native", "libcordon.so")
    assert (site / "cordon/py.typed").exists()
    assert cordon.outside("python3", "-m", "cordon", "run", "--", "echo", "hi").ok().stdout == "hi\n"


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_npm_installs(request, cordon, same_flags, source):
    npm, node = need_program("npm"), need_program("node")
    what = made("tarball", "cordon-*.tgz") if source == "tarball" else request.getfixturevalue("git_url")
    cordon.write("package.json", "{}")
    # A tarball must need no script, since many users allow none.
    scripts = ["--ignore-scripts"] * (source == "tarball")
    call(npm, "install", "--no-audit", "--no-fund", *scripts, what, cwd=cordon.workspace, **same_flags)
    package = cordon.own("node_modules") / "cordon/bindings/node"
    assert cordon.outside("node_modules/.bin/cordon", "run", "--", "echo", "hi").ok().stdout == "hi\n"
    if source == "tarball":  # As some package managers leave them.
        for path in package.glob("native/*"):
            path.chmod(0o644)
    done = cordon.outside(node, "--input-type=module", "-e", NODE)
    assert_self_contained(cordon, done, package / "native", "cordon.node")
    assert (package / "dist/index.d.ts").exists()
