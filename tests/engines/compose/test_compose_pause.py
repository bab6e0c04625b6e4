"""A pause holds what a stack's services run by themselves too."""

import os
import signal

import pytest

from support import stacks, wait_for
from support.pausing import let_time_pass
from support.sandboxes import Sandbox
from support.stacks import stack_parts, write_stack

pytestmark = pytest.mark.once


def test_every_service_stands_still_and_none_outlives_its_keeper(docker_engine, cordon):
    beating = {"command": ["sh", "-c", "while :; do echo >>/tmp/beats; sleep 0.02; done"], "tmpfs": "/tmp:mode=1777"}
    write_stack(cordon.use(stacks.provider(docker_engine)), app={}, worker=beating)
    sandbox = Sandbox(cordon, "--service", "app", timeout=180)
    pid = stacks.inspect_service(docker_engine, "worker")["State"]["Pid"]

    def beats():
        return os.stat(f"/proc/{pid}/root/tmp/beats").st_size

    wait_for(lambda: os.path.exists(f"/proc/{pid}/root/tmp/beats"))
    sandbox("pause").ok()
    before = beats()
    let_time_pass()
    assert beats() == before
    sandbox("resume").ok()
    wait_for(lambda: beats() > before)
    sandbox.exec("true", flags=["--service", "worker"]).ok()
    sandbox("pause").ok()
    os.kill(sandbox.record()["keeper_pid"], signal.SIGKILL)
    wait_for(lambda: not stack_parts(docker_engine), "the stack to go", 180)
