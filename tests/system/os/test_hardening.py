"""What keepers, `cordon run` and look-ups give up once they have started, as /proc shows it."""

import os
from pathlib import Path

import pytest

from support.build import SANITIZED
from support.sandboxes import Sandbox
from support.waiting import read_line, wait_for

CHOWN_TO_KILL, SYS_PTRACE, SYS_RESOURCE, LEASE = 0x3F, 1 << 19, 1 << 24, 1 << 28
KEPT = CHOWN_TO_KILL | SYS_PTRACE | SYS_RESOURCE | LEASE


def status(task):
    return dict(line.split(":\t", 1) for line in Path(task, "status").read_text().splitlines() if ":\t" in line)


def filters(task):
    return int(status(task)["Seccomp_filters"])


def assert_hardened(pid, uid):
    own = status("/proc/self")
    for task in Path(f"/proc/{pid}/task").iterdir():
        if not SANITIZED:
            wait_for(lambda task=task: filters(task) == int(own["Seccomp_filters"]) + 1, "the filter")
        fields = status(task)
        kept = KEPT & int(own["CapPrm"], 16) if uid == 0 else 0
        assert (fields["NoNewPrivs"], int(fields["CapPrm"], 16), int(fields["CapAmb"], 16)) == ("1", kept, 0)


def test_a_keeper_hardens_itself_and_still_works(cordon):
    sandbox = Sandbox(cordon, "--stage")
    assert_hardened(sandbox.record()["keeper_pid"], cordon.uid)
    sandbox.sh("mkdir closed && echo a >closed/file && chmod 500 closed").ok()
    terminal = cordon.terminal(*sandbox.exec_argv("sh", "-c", 'echo "on $(tty)" >"$(tty)"'))
    terminal.expect(r"on /dev/pts/\d")
    assert terminal.wait() == 0
    sandbox("destroy").ok()
    sandbox("commit").ok()
    assert (cordon.workspace / "closed/file").read_text() == "a\n"


def test_every_thread_of_a_run_is_hardened(cordon):
    run = cordon.start_sh("echo ready; read line; exit 7")
    read_line(run.stdout)
    wait_for(lambda: len(os.listdir(f"/proc/{run.pid}/task")) >= 2, "the keeper's thread")
    assert_hardened(run.pid, cordon.uid)
    run.stdin.close()
    assert run.wait() == 7


@pytest.mark.as_root
def test_a_command_without_isolation_keeps_what_it_had(cordon):
    script = "grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status"
    expected = cordon.outside("sh", "-c", script).ok().stdout
    assert cordon.sh(script, flags=["--mode", "disabled"]).ok().stdout == expected
    assert Sandbox(cordon, "--mode", "disabled").sh(script).ok().stdout == expected


def test_a_look_up_hardens_itself_before_it_asks(cordon):
    """Its reply goes to a pipe that is full, which holds it for inspection. An address needs no server."""
    reader, writer = os.pipe()
    try:
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 21))
        os.set_blocking(writer, True)
        helper = cordon.programs / "cordon-helper-dynamic"
        lookup = cordon.popen("bash", "-c", 'exec -a cordon-lookup "$0" 127.0.0.1', helper, stdout=writer)
        task = f"/proc/{lookup.pid}"
        wait_for(lambda: status(task)["NoNewPrivs"] == "1" and int(status(task)["CapPrm"], 16) == 0, "the drop")
        wait_for(lambda: SANITIZED or filters(task) == filters("/proc/self") + 1, "the filter")
        wait_for(lambda: os.stat(f"{task}/status").st_uid == 0, "/proc to close")
    finally:
        os.close(reader)
        os.close(writer)
