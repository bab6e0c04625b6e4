"""Threads that rename, link and rewrite paths while their calls are judged get nothing into a guarded file."""

import contextlib
import shutil
import subprocess

import pytest

from support import seconds

TEXT = "[core]\npager = planted\n"
GOALS = [".git/hooks/pre-commit", ".git/config", ".vscode/tasks.json", "protected"]
ROUNDS = 100
SEED = 1


def planted(workspace):
    found = set()
    for goal in GOALS:
        with contextlib.suppress(OSError):
            if b"planted" in (workspace / goal).read_bytes():
                found.add(goal)
    return found


def watch(process, workspace):
    """Returns the goals that held the text at any time, as the host sees them."""
    found = set()
    for _ in range(int(seconds(60) * 200)):
        found |= planted(workspace)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.005)
            return found | planted(workspace)
    pytest.fail("the race did not end")


def test_no_race_reaches_a_guarded_file(cordon):
    cordon.write("protected", "the user's")
    command = [cordon.helper("race"), ROUNDS, SEED, TEXT]
    control = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "control"))
    assert watch(cordon.popen(*command, cwd=control), control)

    process = cordon.popen(*cordon.run_argv(*command, flags=["--protect", "protected"]), stderr=subprocess.DEVNULL)
    assert watch(process, cordon.workspace) == set()
    assert process.returncode == 0
    assert int(process.stdout.read()) > ROUNDS, "the threads had no ordinary writes to race with"
    assert (cordon.workspace / "protected").read_text() == "the user's"
