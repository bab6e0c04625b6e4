"""A paused sandbox stands still under every provider that says it can, and goes on as it was."""

import os
import signal

import pytest

from support import read_line, seconds, wait_for
from support.pausing import Restless, let_time_pass
from support.sandboxes import Sandbox, keepers, leftovers

pytestmark = pytest.mark.declares("pause")


@pytest.fixture
def sandbox(box):
    box.helper("restless")
    return Sandbox(box)


@pytest.mark.core
def test_no_process_gets_past_a_pause_and_all_go_on_after_it(sandbox):
    restless = Restless(sandbox, "timer", "threads", "vforks", "debugged", "undumpable")
    sandbox("pause").ok()
    assert sandbox.record()["state"] == "paused"
    assert not restless.moving()
    assert "cordon resume" in sandbox.exec("true").expect(125).stderr
    sandbox("resume").ok()
    restless.await_progress()
    assert sandbox.events()[-3:] == ["active", "paused", "resumed"]


@pytest.mark.declares("whole_tree_kill")
def test_a_process_that_forks_and_exits_without_end_is_caught(sandbox):
    restless = Restless(sandbox, "runner")
    sandbox("pause").ok()
    assert not restless.moving()
    sandbox("resume").ok()
    restless.await_progress()


def test_processes_are_not_told_and_one_that_was_stopped_stays_so(sandbox):
    witness = sandbox.start_sh("./restless witness")
    assert read_line(witness.stdout) == "ready"
    sandbox("pause").ok()
    sandbox("resume").ok()
    let_time_pass(0.1)
    assert witness.communicate(timeout=60)[0] == b"continued 0, children changed 0, stopped child woke 0\n"


def test_a_timeout_stands_still_and_then_runs_on(sandbox):
    waiting = sandbox.start_sh(
        "echo up; read word; echo $word; sleep 600", flags=["--timeout", f"{seconds(1500):.0f}ms"]
    )
    assert read_line(waiting.stdout) == "up"
    sandbox("pause").ok()
    let_time_pass(2)
    sandbox("resume").ok()
    assert waiting.communicate(b"alive\n", 60)[0] == b"alive\n"
    assert waiting.returncode == 124


@pytest.mark.core
@pytest.mark.parametrize("ending", ["destroy", "keeper killed"])
def test_a_paused_sandbox_ends_whole(box, sandbox, ending):
    running = sandbox.start_sh("echo up; sleep 600")
    assert read_line(running.stdout) == "up"
    sandbox("pause").ok()
    if ending == "destroy":
        sandbox("destroy").ok()
    else:
        os.kill(sandbox.record()["keeper_pid"], signal.SIGKILL)
    running.communicate(timeout=60)  # The pipes close only once nothing inside holds them.
    wait_for(lambda: not keepers(box), "the keeper to end")
    assert sandbox.record()["end_reason"] == ("destroyed" if ending == "destroy" else "failed")
    wait_for(lambda: not leftovers(box), "the clean-up")


def test_the_end_of_the_ttl_pauses_a_sandbox_that_asks_for_it(box):
    sandbox = Sandbox(box, "--auto-pause")
    sandbox.sh("echo kept >note").ok()
    sandbox("extend", "--ttl", "50ms").ok()
    assert sandbox.await_state("paused")["auto_paused"]
    sandbox("resume").ok()
    assert sandbox.exec("cat", "note").ok().stdout == "kept\n"
