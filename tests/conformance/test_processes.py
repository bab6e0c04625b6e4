"""Other processes and the kernel's riskier parts are out of reach, and nothing outlives the sandbox."""

import contextlib
import os
import platform
import signal
import time
from pathlib import Path

import pytest

from support import alive, read_line, seconds, wait_for


def lingering(box):
    """The host's processes that `./probe linger` left for this test."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes() == f"./probe\0linger\0{box.root.name}\0".encode():
                found.append(int(path.parent.name))
    return found


def end_lingering(box):
    for pid in lingering(box):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def leftovers(box):
    mounts = [line for line in Path("/proc/self/mountinfo").read_text().splitlines() if box.root.name in line]
    return [*lingering(box), *box.cgroups.pids(), *box.cgroups.children(), *mounts]


@pytest.fixture
def bystander(box):
    """A process of the same user, outside."""
    process = box.popen("./probe", "signals")
    assert read_line(process.stdout) == "ready"
    return process


@pytest.mark.core
@pytest.mark.declares("host_signals")
@pytest.mark.any_kernel
def test_a_host_process_cannot_be_signalled_or_traced(box, bystander):
    box.outside("sh", "-c", f"kill -USR1 {bystander.pid}").ok()
    assert read_line(bystander.stdout) == "got USR1"
    box.sh(f"! kill -TERM {bystander.pid} && ! ./probe trace {bystander.pid}").ok()
    bystander.send_signal(signal.SIGUSR2)
    assert bystander.communicate(timeout=seconds(30))[0] == b"ok\n"


@pytest.mark.core
@pytest.mark.declares("pid_isolation")
def test_a_host_process_cannot_be_seen(box, bystander):
    listing = "cat /proc/[0-9]*/cmdline 2>/dev/null; true"
    assert "./probe\0signals" in box.outside("cat", f"/proc/{bystander.pid}/cmdline").stdout
    seen = box.sh(listing).ok().stdout
    assert listing in seen
    assert "./probe\0signals" not in seen


@pytest.mark.core
@pytest.mark.declares("shielded_guest")
@pytest.mark.any_kernel
def test_the_guest_cannot_be_traced_read_stopped_or_killed(box):
    script = """./probe trace $PPID; ./probe open /proc/$PPID/mem; ./probe open /proc/$PPID/environ
        for name in STOP TERM KILL; do kill -$name $PPID; done 2>/dev/null; exit 7"""
    done = box.sh(script).expect(7)
    assert len(done.stdout.split()) == 3
    assert "ok" not in done.stdout


@pytest.mark.core
@pytest.mark.declares("syscall_filter")
@pytest.mark.any_kernel
def test_the_command_has_no_privileges_and_can_gain_none(box):
    for way in ("unshare", "clone"):
        if box.outside("./probe", "user-namespace", way).returncode == 0:
            box.run("./probe", "user-namespace", way).expect(1)
    if box.run("test", "-r", "/proc/self/status").returncode == 0:
        lines = box.run("cat", "/proc/self/status").stdout.splitlines()
        status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
        assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
        assert status.get("NoNewPrivs", "1") == "1"


@pytest.mark.declares("syscall_filter")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the probe knows the other ABIs of x86-64 only")
def test_the_x32_abi_is_refused(box):
    if box.outside("./probe", "x32").returncode != 0:
        pytest.skip("this kernel has no x32 ABI")
    assert box.run("./probe", "x32").returncode in (1, 128 + signal.SIGSYS)


@pytest.mark.core
@pytest.mark.declares("syscall_filter")
def test_new_system_calls_look_absent_so_that_runtimes_fall_back(box):
    assert box.outside("./probe", "call", "clone3").stdout == "EINVAL\n"
    assert box.sh("for call in clone3 io_uring_setup future; do ./probe call $call; done").stdout == "ENOSYS\n" * 3


@pytest.mark.declares("syscall_filter")
def test_system_calls_off_the_list_never_reach_the_kernel(box):
    assert box.outside("./probe", "call", "perf_event_open").stdout not in ("EPERM\n", "ok\n")
    answers = box.sh("for call in bpf keyctl open_by_handle_at perf_event_open; do ./probe call $call; done").stdout
    assert len(answers.split()) == 4
    assert set(answers.split()) <= {"EPERM", "ENOSYS"}


@pytest.mark.core
def test_a_background_process_that_keeps_the_streams_open_does_not_hold_the_run(box):
    assert box.sh("sleep 600 & echo started").ok().stdout == "started\n"


def test_the_probe_does_outlive_its_parent_with_no_sandbox(cordon):
    cordon.helper("probe")
    cordon.at_exit(end_lingering, cordon)
    cordon.outside("./probe", "linger", cordon.root.name).ok()
    wait_for(lambda: len(lingering(cordon)) == 1, "the grandchild")


@pytest.mark.core
@pytest.mark.local
@pytest.mark.declares("whole_tree_kill")
@pytest.mark.parametrize("end", ["exit", "timeout", "sigterm", "sigkill", "sigkill-of-the-group"])
def test_a_grandchild_in_its_own_session_ends_with_the_sandbox(box, declared, end):
    box.at_exit(end_lingering, box)
    flags = ["--timeout", f"{seconds(2000):.0f}ms"] if end == "timeout" else []
    flags += ["--memory", "256M"] if "limit_memory" in declared else []
    process = box.start_sh('./probe linger "$1"; read line', box.root.name, flags=flags)
    assert read_line(process.stdout) == "ok"
    pids = lingering(box)
    assert pids or end == "timeout"
    {
        "exit": process.stdin.close,
        "timeout": lambda: None,
        "sigterm": process.terminate,
        "sigkill": process.kill,
        "sigkill-of-the-group": lambda: os.killpg(process.pid, signal.SIGKILL),
    }[end]()
    process.wait(seconds(30))
    assert "sigkill" in end or not any(map(alive, pids)), "the status came before the tree was dead"
    wait_for(lambda: not leftovers(box), "every process, cgroup and mount to go")


@pytest.mark.local
@pytest.mark.any_kernel
@pytest.mark.declares("whole_tree_kill")
def test_a_grandchild_ends_even_if_the_command_first_tries_to_kill_the_guest(box):
    box.at_exit(end_lingering, box)
    assert box.sh('./probe linger "$1"; kill -KILL $PPID', box.root.name).stdout == "ok\n"
    wait_for(lambda: not leftovers(box), "every process, cgroup and mount to go")


@pytest.mark.local
@pytest.mark.declares("whole_tree_kill")
def test_nothing_is_left_whenever_cordon_is_killed(box, declared):
    box.at_exit(end_lingering, box)
    flags = ["--memory", "256M"] if "limit_memory" in declared else []
    started = time.monotonic()
    box.run("true", flags=flags).ok()
    launch_s = time.monotonic() - started
    for step in range(24):
        process = box.start_sh('./probe linger "$1"; exec sleep 600', box.root.name, flags=flags)
        time.sleep(launch_s * step / 20)
        process.kill()
        process.wait()
    wait_for(lambda: not leftovers(box), "every process, cgroup and mount to go")


@pytest.mark.local
@pytest.mark.declares("private_temp")
@pytest.mark.parametrize("end", ["exit", "sigkill"])
def test_the_private_folders_go_with_the_sandbox(box, end):
    name = f"{box.root.name}-made-inside"
    process = box.start_sh('for d in ~ "${TMPDIR:-/tmp}"; do touch "$d/$1" && echo "$d/$1"; done; read line', name)
    made = [Path(read_line(process.stdout)) for _ in range(2)]
    (process.stdin.close if end == "exit" else process.kill)()
    wait_for(lambda: not any(path.exists() for path in made), "the private folders to go")
