"""
What each release leaves in tests/releases for later ones to be held to. `make record-release` runs this module.

interface.txt   see interface.py
state.tar.gz    a state folder in use, with a signing key and a token that protect nothing, and the stages' workspace
reports.json    what that release said of it
receipt.json    signed with that key, which key.pem has the public half of
"""

import json
import os
import shutil
import struct
import subprocess

from .build import REPOSITORY, copy_programs, scratch_folder
from .interface import interface
from .runner import Cordon
from .sandboxes import Sandbox
from .stages import METHODS, stage

RELEASES = REPOSITORY / "tests/releases"
BEFORE = {"changed": "old\n", "deleted": "old\n", "replaced/old": "old\n"}
SCRIPT = "echo new >changed; rm -r deleted replaced; mkdir replaced; echo new >replaced/new; ln -s changed link"
AFTER = {"changed": "new\n", "link": "new\n", "replaced/new": "new\n"}
TAR = ["tar", "--xattrs", "--xattrs-include=user.*", "--sort=name"]


def reports(cordon):
    said = {verb: cordon(verb, *flags, "--json").json() for verb, *flags in [("list", "--all"), ("events",)]}
    said["tokens"] = cordon("token", "list", "--json").json()
    said["diffs"] = {each["id"]: cordon("diff", each["id"]).ok().stdout for each in said["list"] if each["staged"]}
    steps = cordon("steps", "--json").json()
    said["steps"] = {each["id"]: cordon("diff", each["id"]).ok().stdout for each in steps}
    return said


def _use(cordon, folder):
    """Leaves one of each thing that a state folder holds, and returns the token."""
    shutil.rmtree(cordon.workspace / ".git")
    for name, text in BEFORE.items():
        cordon.write(name, text)
    cordon.write("undone", "old\n")
    cordon.sh("rm undone; echo {} >.mcp.json").ok()
    for method in METHODS:
        stage(cordon, SCRIPT, method=method)
    sandbox = Sandbox(cordon, "--name", "work", "--profile", "base", "--metadata", "team=tools")
    sandbox.exec("echo", "hello", flags=["--receipt", cordon.root / "receipt.json"]).ok()
    sandbox("extend", "--ttl", "10m").ok()
    sandbox("destroy").ok()
    shutil.copy(cordon.root / "receipt.json", folder)
    (folder / "key.pem").write_text(cordon("key").ok().stdout)
    return cordon("token", "create", "agent", "--quota", "3").ok().stdout.strip()


def record():
    with scratch_folder() as scratch:
        programs = copy_programs(scratch / "bin")
        with Cordon.world(programs, "root") as cordon:
            folder = RELEASES / cordon("--version").ok().stdout.split()[-1]
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "interface.txt").write_text("".join(fact + "\n" for fact in sorted(interface(cordon))))
        with Cordon.world(programs, "root") as cordon:
            token = _use(cordon, folder)
            said = reports(cordon) | {"token": token, "workspace": str(cordon.workspace)}
            (folder / "reports.json").write_text(json.dumps(said, indent=2) + "\n")
            pack = ["--format=posix", "--exclude=stages/*/*/work", "-czf", folder / "state.tar.gz", "state", "project"]
            subprocess.run([*TAR, *pack], cwd=cordon.root, check=True)


def _identity(folder):
    """As a stage's description has it: the path, the inode and the time of birth."""
    born = subprocess.run(["stat", "--format=%.9W", folder], text=True, capture_output=True, check=True).stdout
    return os.fsencode(folder), struct.pack(">QQI", folder.stat().st_ino, *map(int, born.split(".")))


def restore(cordon, release):
    """Unpacks the state folder. Stages and steps know their workspace by more than its name, so they are told of it."""
    shutil.rmtree(cordon.workspace)
    cordon.outside(*TAR, "-xz", input=(release / "state.tar.gz").read_bytes(), cwd=cordon.root).ok()
    said = json.loads((release / "reports.json").read_text())
    path, identity = _identity(cordon.workspace)
    cordon.config("undo_max_age: 3650d\n")
    for description in cordon.state.glob("stages/*/stage"):
        head, _, tail = description.read_bytes().partition(os.fsencode(said["workspace"]) + b"\0")
        description.write_bytes(head + path + b"\0" + identity + tail[len(identity) :])
    for description in cordon.state.glob("steps/*/description"):
        head, command, tail = description.read_bytes().split(os.fsencode(said["workspace"]) + b"\0")
        description.write_bytes((path + b"\0").join([head, command, identity + tail[len(identity) :]]))
    return said


if __name__ == "__main__":
    record()
