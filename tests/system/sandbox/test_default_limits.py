"""What bounds a sandbox that states no limit, or whose host has no cgroups. What is really used is small."""

import os
import resource
import signal
from pathlib import Path

import pytest

from support.providers import LOCAL
from support.sandboxes import Sandbox, Sleeper, family, wake_ups
from support.waiting import process_state, read_line, seconds, wait_for

MIB = 1 << 20
RAM = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
PYTHON = ["/usr/bin/python3", "-IS", "-c"]
WALLED = ["native", "bubblewrap", "landlock"]
WATCHED = ["--best-effort-limits", "--memory", "64M", "--timeout", f"{seconds(30):.0f}s"]

PRELUDE = """
import ctypes, mmap, os, signal, threading, time
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
PIECE = b"x" * (8 << 20)
def segment():
    address = ctypes.c_void_p(libc.shmat(libc.shmget(0, len(PIECE), 0o600), None, 0))
    ctypes.memmove(address, PIECE, len(PIECE))
    libc.shmdt(address)
def mapping():
    shared = mmap.mmap(-1, len(PIECE))
    shared.write(PIECE)
    return shared
def child():
    if not os.fork():
        held = b"y" * len(PIECE)
        time.sleep(60)
"""
# Each takes 128 MiB, and keeps it.
HOGS = {
    "one process": "held = PIECE * 16",
    "shared mappings": "held = [mapping() for _ in range(16)]",
    "memfds": "[os.write(os.memfd_create('m'), PIECE) for _ in range(16)]",
    "detached segments": "[segment() for _ in range(16)]",
    "undumpable": "libc.prctl(4, 0, 0, 0, 0); held = PIECE * 16",
    "no first thread": "held = []; threading.Timer(0.1, lambda: (held.append(PIECE * 16), time.sleep(60))).start(); "
    "libc.pthread_exit(None)",
    "many processes": "[child() for _ in range(16)]; os.wait(); os._exit(1)",
}


@pytest.fixture
def bare_host(cordon):

    cordon.degrade("no-cgroups")
    return cordon


def hog(name):
    return [*PYTHON, f"{PRELUDE}\n{HOGS[name]}\ntime.sleep(60)"]


def test_the_private_folders_share_half_of_the_memory_and_a_count_of_inodes(cordon):
    script = 'stat -f -c "%i %S %b %c" /tmp /var/tmp /dev/shm "$HOME"'
    ((_, block, blocks, inodes),) = {tuple(line.split()) for line in cordon.sh(script).ok().stdout.splitlines()}
    assert RAM // 2 - MIB <= int(block) * int(blocks) <= RAM // 2
    assert int(inodes) * 1024 < RAM // 4


def test_the_hosts_root_is_gone_from_the_mount_namespace(cordon):
    """The private folders' tmpfs is first mounted in it."""
    points = cordon.run("cut", "-d", " ", "-f5", "/proc/self/mountinfo").ok().stdout.split()
    assert points.count("/") == 1
    above, root = cordon.run("stat", "-c", "%d %i", "/..", "/").ok().stdout.splitlines()
    assert above == root


@pytest.mark.parametrize("provider", WALLED)
def test_the_kernel_would_kill_the_sandbox_first(cordon, provider):
    assert cordon.use(LOCAL[provider]).run("cat", "/proc/self/oom_score_adj").ok().stdout == "1000\n"


@pytest.mark.as_user
def test_a_score_that_the_command_lowers_is_put_back(bare_host):
    score = "/proc/$$/oom_score_adj"
    script = f'echo 0 >{score} || exit; until [ "$(cat {score})" = 1000 ]; do sleep 0.05; done'
    bare_host.sh(script, flags=WATCHED).ok()


@pytest.mark.once
def test_memory_is_watched_by_default_and_no_address_space_is_taken(bare_host):
    done = bare_host.run(*PYTHON, "import resource; print(*resource.getrlimit(resource.RLIMIT_AS))").ok()
    assert done.stdout.split() == list(map(str, resource.getrlimit(resource.RLIMIT_AS)))
    assert f"memory watched at {RAM // 4 * 3 // MIB}M" in done.result["enforcement"]["limits"]["detail"]


@pytest.mark.needs_cgroups
def test_a_long_lived_sandbox_has_its_default_limits_in_its_cgroup(cordon):
    Sandbox(cordon)
    files = ("memory.limit_in_bytes", "memory.max", "pids.max")
    values = {
        (path / name).read_text() for path in cordon.cgroups.children() for name in files if (path / name).exists()
    }
    assert {f"{RAM // 4 * 3 // MIB * MIB}\n", "8192\n"} <= values


@pytest.mark.once
def test_a_limit_without_cgroups_is_refused_with_a_remedy_that_works(bare_host):
    limits = ["--memory", "64M", "--cpus", "1"]
    assert "--best-effort-limits" in bare_host.run("true", flags=limits).expect(125).stderr
    done = bare_host.run("nproc", flags=[*limits, "--best-effort-limits"]).ok()
    assert done.stdout == "1\n"
    assert {"limit_memory", "limit_cpus"} <= set(done.result["missing"])
    assert done.result["enforcement"]["limits"]["status"] != "active"


@pytest.mark.once
@pytest.mark.parametrize("way", HOGS)
def test_memory_is_found_however_it_is_held(bare_host, way):
    done = bare_host.run(*hog(way), flags=WATCHED)
    assert (done.result["outcome"], done.result["limits_hit"]) == ("out_of_memory", ["memory"]), done
    assert "--memory" in done.stderr


@pytest.mark.parametrize("provider", WALLED)
def test_files_and_processes_count_together(bare_host, provider):
    script = 'head -c 20M /dev/zero | tee "${TMPDIR:-/tmp}/a" >"$HOME/b"; exec "$@"'
    command = [*PYTHON, "import time; held = b'x' * (40 << 20); time.sleep(60)"]
    assert bare_host.use(LOCAL[provider]).sh(script, *command, flags=WATCHED).result["outcome"] == "out_of_memory"


@pytest.mark.once
def test_pages_that_are_shared_count_once(bare_host):
    script = """if True:
        import mmap, os, time
        held = b"x" * (20 << 20)
        with open("/dev/shm/f", "w+b") as file:
            file.truncate(20 << 20)
            mapped = mmap.mmap(file.fileno(), 0)
        mapped.write(held)
        for _ in range(6):
            if not os.fork():
                mapped.find(b"y", 0), time.sleep(0.7), os._exit(0)
        assert [os.wait()[1] for _ in range(6)] == [0] * 6
    """
    assert bare_host.run(*PYTHON, script, flags=WATCHED).ok().result["limits_hit"] == []


@pytest.mark.once
@pytest.mark.parametrize("meanwhile", ["true", "touch made"])
def test_the_watch_goes_on_while_cordon_is_suspended(bare_host, meanwhile):
    """A change to the workspace waits for Cordon to record it, which must not hold up the watch."""
    afterwards = Sleeper()
    script = f'echo; until [ -e go ]; do sleep 0.05; done; {meanwhile} & "$@"; [ $? = 137 ] && {afterwards}'
    run = bare_host.start_sh(script, *hog("one process"), flags=WATCHED)
    read_line(run.stdout)
    (guest,) = [pid for pid in family(run.pid) if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"cordon-guest")]
    before = wake_ups([guest])
    wait_for(lambda: wake_ups([guest]) > before + 2, "the watch to begin")
    run.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_state(run.pid) == "T", "the stop")
    bare_host.write("go")
    wait_for(afterwards.pids, "the hog to be killed", timeout=10)


@pytest.mark.once
def test_the_timeout_holds_while_a_change_waits_for_a_suspended_cordon(cordon):
    sleeper = Sleeper()
    script = f"{sleeper} & until [ -e go ]; do sleep 0.02; done; touch made"
    run = cordon.start_sh(script, flags=["--timeout", f"{seconds(1000):.0f}ms"])
    sleeper.await_count(1)
    run.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_state(run.pid) == "T", "the stop")
    cordon.write("go")
    sleeper.await_count(0)


@pytest.mark.once
def test_a_long_lived_sandbox_outlives_its_hog(bare_host):
    sandbox = Sandbox(bare_host, *WATCHED)
    assert sandbox.exec(*hog("one process")).expect(137).result["outcome"] == "out_of_memory"
    after = sandbox.exec(*PYTHON, "import time; held = b'x' * (30 << 20); time.sleep(0.3)").ok()
    assert after.result["limits_hit"] == []


@pytest.mark.once
def test_segments_do_not_pile_up_from_one_exec_to_the_next(bare_host):
    sandbox = Sandbox(bare_host, *WATCHED)
    for _ in range(3):
        sandbox.exec(*hog("detached segments")).expect(137)
    segments = sandbox.exec("cat", "/proc/sysvipc/shm").ok().stdout.splitlines()[1:]
    assert len(segments) < 16


FORKS = "i=0; while [ $i -lt 60 ]; do sleep 60 >/dev/null 2>&1 & i=$((i + 1)); done; wait"


@pytest.mark.parametrize("provider", WALLED)
def test_processes_are_held_without_cgroups_and_the_flag_is_named(bare_host, provider):
    done = bare_host.use(LOCAL[provider]).sh(FORKS, flags=[*WATCHED, "--memory", "1G", "--pids", "20"])
    assert done.returncode not in (0, 124) and done.result["limits_hit"] == ["pids"], done
    assert "--pids" in done.stderr


@pytest.mark.as_user
def test_a_sandbox_leaves_half_of_a_small_allowance_of_processes(cordon):
    cordon.wrapper = ["prlimit", "--nproc=80"]
    done = cordon.sh(FORKS, flags=["--timeout", f"{seconds(30):.0f}s"])
    assert done.result["limits_hit"] == ["pids"], done


@pytest.mark.as_user
def test_the_basic_tier_has_a_cap_on_processes_too(cordon):
    done = cordon.use(LOCAL["landlock"]).run("prlimit", "--nproc", "--noheadings", "--output=HARD").ok()
    tasks = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    assert int(done.stdout) <= 8192 + 2 * tasks + 1000


DISK = ["--empty-workspace", "--disk", "16M"]


def test_the_disk_limit_is_one_for_every_folder_and_is_named(cordon):
    script = "for file in ./a /tmp/b /var/tmp/c /dev/shm/d ~/e; do head -c 5M /dev/zero >$file || exit; echo; done"
    done = cordon.sh(script, flags=DISK).expect(1)
    assert (done.stdout, done.result["limits_hit"]) == ("\n" * 3, ["disk"])
    assert "No space left" in done.stderr and "--disk" in done.stderr
    assert "disk 16M" in done.result["enforcement"]["limits"]["detail"]


@pytest.mark.once
def test_empty_files_are_bounded_too(cordon):
    done = cordon.run(*PYTHON, "for n in range(20000): open(f'/tmp/{n}', 'w').close()", flags=DISK).expect(1)
    assert done.result["limits_hit"] == ["disk"]


@pytest.mark.once
def test_a_full_sandbox_can_be_emptied(cordon):
    sandbox = Sandbox(cordon, *DISK)
    assert sandbox.sh("head -c 32M /dev/zero >big").expect(1).result["limits_hit"] == ["disk"]
    assert sandbox.sh("rm big && head -c 8M /dev/zero >small").ok().result["limits_hit"] == []


@pytest.mark.once
@pytest.mark.parametrize("flags", [[], ["--stage"], ["--empty-workspace", "--write", "."]], ids=str)
def test_a_disk_limit_is_refused_where_the_hosts_folders_can_be_written(cordon, flags):
    assert "--empty-workspace" in cordon.run("true", flags=["--disk", "16M", *flags]).expect(125).stderr


@pytest.mark.once
@pytest.mark.parametrize("provider", ["bubblewrap", "landlock"])
def test_a_disk_limit_is_watched_where_no_file_system_holds_it(cordon, provider):
    script = 'head -c 10M /dev/zero | tee "${TMPDIR:-/tmp}/a" >"$HOME/b"; exec sleep 60'
    done = cordon.use(LOCAL[provider]).sh(script, flags=[*DISK, "--best-effort-limits"])
    assert done.result["limits_hit"] == ["disk"] and "limit_disk" in done.result["missing"], done
