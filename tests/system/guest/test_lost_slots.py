"""A slot may die at any moment, and its exec's result says whether the command ran."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.sandboxes import Sandbox, family
from support.waiting import alive, process_state, wait_for


def guest_of(sandbox):
    return next(pid for pid in sandbox.processes() if b"cordon-guest" in Path(f"/proc/{pid}/cmdline").read_bytes())


@pytest.mark.once
def test_an_exec_sent_to_a_slot_that_has_just_died_is_reported_as_not_run(cordon):
    sandbox, report = Sandbox(cordon), cordon.root / "result.json"
    sandbox.exec("true").ok()
    guest, slot = family(guest_of(sandbox))
    # While the guest is stopped, the keeper cannot hear of the death.
    os.kill(guest, signal.SIGSTOP)
    wait_for(lambda: process_state(guest) == "T", "the guest to stop")
    os.kill(slot, signal.SIGKILL)
    wait_for(lambda: not alive(slot), "the slot to die")
    caller = sandbox.start_sh("touch ran", flags=["--result", report])
    wait_for(lambda: any(each["state"] == "running" for each in sandbox.execs().values()), "the exec to be sent")
    os.kill(guest, signal.SIGCONT)
    assert b"did not run" in caller.communicate()[1] and caller.returncode == 125
    result = json.loads(report.read_text())
    assert (result["outcome"], result["signal"]) == ("failed", None) and not (cordon.workspace / "ran").exists()
    sandbox.exec("true").ok()


@pytest.mark.once
def test_a_command_that_kills_its_slot_at_once_is_reported_as_run(cordon):
    done = Sandbox(cordon).sh("kill -9 $PPID; sleep 600")
    assert done.returncode in (125, 137) and "did not run" not in done.stderr
