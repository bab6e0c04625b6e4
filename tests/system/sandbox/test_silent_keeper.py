"""No caller waits for good on a keeper that has been stopped, or that does not answer."""

import ctypes
import os
import signal
import subprocess

import pytest

from support import read_line, seconds
from support.sandboxes import Sandbox

PTRACE_ATTACH, PTRACE_DETACH = 16, 17

pytestmark = pytest.mark.once


def test_a_stopped_keeper_is_continued_by_whoever_needs_it(cordon):
    sandbox = Sandbox(cordon)
    keeper = sandbox.record()["keeper_pid"]
    cordon.write("file", "text")
    for arguments, status in (
        (["exec", sandbox.id, "--timeout", "1s", "--", "sleep", "100"], 124),
        (["exec", sandbox.id, "--detach", "--", "true"], 0),
        (["ps", sandbox.id], 0),
        (["cp", f"{sandbox.id}:file", "-"], 0),
    ):
        os.kill(keeper, signal.SIGSTOP)
        cordon(*arguments, timeout=20).expect(status)


def test_a_keeper_that_is_stopped_meanwhile_is_continued_too(cordon):
    sandbox = Sandbox(cordon)
    keeper = sandbox.record()["keeper_pid"]
    script = "echo ready; until test -e go; do sleep 0.05; done; echo done"
    follower = cordon.start("logs", sandbox.id, sandbox.detach(script), "--follow")
    assert read_line(follower.stdout) == "ready"
    os.kill(keeper, signal.SIGSTOP)
    cordon.write("go")
    assert follower.communicate(timeout=seconds(20))[0] == b"done\n"


@pytest.mark.as_root
def test_exec_gives_up_on_a_keeper_that_cannot_be_continued_and_the_command_never_runs(cordon):
    sandbox = Sandbox(cordon)
    keeper = sandbox.record()["keeper_pid"]
    libc = ctypes.CDLL(None)
    if libc.ptrace(PTRACE_ATTACH, keeper, 0, 0) != 0:
        pytest.skip("this host allows no tracing")
    os.waitpid(keeper, 0)
    try:
        with (cordon.root / "errors").open("w") as errors:
            streams = {"stdout": subprocess.DEVNULL, "stderr": errors}
            done = sandbox.exec("touch", "ran", flags=["--timeout", "1s"], timeout=20, **streams)
    finally:
        libc.ptrace(PTRACE_DETACH, keeper, 0, 0)
    assert done.expect(125).result["outcome"] == "failed"
    assert f"cordon destroy {sandbox.id}" in (cordon.root / "errors").read_text()
    sandbox.exec("true").ok()
    assert sandbox.detach("true") == "2" and not (cordon.workspace / "ran").exists()
