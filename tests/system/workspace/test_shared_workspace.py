"""Sandboxes that change one folder at the same time."""

import fcntl

import pytest

from support import read_line, seconds

# It keeps its guard busy with the folder, so that what that knows of it is never old.
PLANT_ONCE_COMPLETE = """
import os, time
deadline = time.monotonic() + 60
print("ready", flush=True)
while not os.path.exists("HEAD") and time.monotonic() < deadline:
    open("busy", "w").close()
open("config", "w").write("[core]\\npager = planted\\n")
"""


@pytest.mark.parametrize("workspace", [".", "a"])
def test_one_cannot_plant_in_a_repository_that_another_has_just_completed(cordon, workspace):
    for name in ("objects", "refs"):
        folder = cordon.mkdir(f"a/x/{name}").parent
    process = cordon.start_sh('exec python3 -c "$1"', PLANT_ONCE_COMPLETE, cwd=folder)
    assert read_line(process.stdout) == "ready"
    flags = ["--workspace", cordon.workspace / workspace]
    cordon.sh("echo 'ref: refs/heads/main' >HEAD", cwd=folder, flags=flags).ok()
    errors = process.communicate(timeout=seconds(60))[1].decode()
    assert "held: a/x/config" in errors
    assert cordon.outside("git", "config", "core.pager", cwd=folder).stdout == ""


def test_several_get_all_their_work_done(cordon):
    script = 'mkdir "$1"; for n in $(seq 300); do echo $n >"$1/$n"; done'
    processes = [cordon.start_sh(script, name) for name in "abcd"]
    assert [process.communicate(timeout=seconds(60))[1] for process in processes] == [b""] * 4
    assert [len(list((cordon.workspace / name).iterdir())) for name in "abcd"] == [300] * 4


@pytest.mark.once
def test_a_change_is_refused_and_named_if_its_turn_never_comes(cordon):
    cordon.sh("touch first").ok()
    with (cordon.state / "locks").open("r+") as locks:
        fcntl.lockf(locks, fcntl.LOCK_EX)
        done = cordon.sh("cat first && touch /tmp/private && echo free && echo text >second")
    assert done.stdout == "free\n" and done.returncode != 0
    assert "another sandbox in this folder was suspended" in done.stderr
    assert not (cordon.workspace / "second").exists()
    cordon.sh("touch second").ok()
