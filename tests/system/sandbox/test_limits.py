"""Limits on the whole process tree, and what is left of their cgroups after each way of ending."""

import contextlib
import dataclasses
import os
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import unavailable
from support.traces import cgroups_of, cleaners_of, processes_with
from support.waiting import alive, process_state, read_line, seconds, wait_for

MIB = 1 << 20
PYTHON = ["/usr/bin/python3", "-IS", "-c"]
LIMITS = ["--memory", "256M", "--pids", "64"]
SPIN = "while :; do :; done"

# Tries for 40 children, and prints how many it got.
COUNT_FORKS = """
import os, signal
children = []
for _ in range(40):
    try:
        children.append(os.fork() or signal.pause())
    except BlockingIOError:
        break
print(len(children))
for child in children:
    os.kill(child, 9)
"""


@pytest.fixture(autouse=True)
def cgroups_are_on_offer(cordon):
    if not {"limit_memory", "limit_cpus", "limit_pids"} <= cordon.capabilities("native"):
        unavailable("this user can make no cgroups here")


@dataclasses.dataclass
class Running:
    keeper: subprocess.Popen
    cleaners: list
    marker: str
    cgroups: list

    def left(self):
        return [*processes_with(self.marker), *filter(Path.exists, self.cgroups), *filter(alive, self.cleaners)]


def start_sleeper(cordon, flags=()):
    """A limited sandbox with a process in a session of its own. It ends when its stdin does."""
    marker = f"600.{secrets.randbelow(10**12)}"
    keeper = cordon.start_sh(f"setsid sleep {marker} >&- 2>&- & echo started; read line", flags=[*LIMITS, *flags])
    assert read_line(keeper.stdout) == "started"
    sleeper = wait_for(lambda: processes_with(marker), "the sleeper")[0]
    running = Running(keeper, cleaners_of(cordon, keeper.pid), marker, cgroups_of(sleeper))
    assert running.cgroups and running.cleaners
    return running


def test_memory_beyond_the_limit_is_named_and_not_swapped(cordon):
    done = cordon.run(*PYTHON, "print('before', flush=True); b'x' * (200 << 20)", flags=["--memory", "48M"])
    assert (done.returncode, done.stdout, done.result["outcome"]) == (137, "before\n", "out_of_memory")
    assert done.result["enforcement"]["limits"]["status"] == "active"


def test_memory_within_the_limit_is_measured(cordon):
    done = cordon.run(*PYTHON, "b'x' * (40 << 20)", flags=["--memory", "200M"]).ok()
    assert 40 * MIB <= done.result["peak_memory_bytes"] <= 200 * MIB


def test_memory_is_limited_over_all_processes_together(cordon):
    script = "import os\nheld = b'x' * (40 << 20)\nif os.fork(): assert os.wait()[1] == 0\nelse: b'y' * (40 << 20)"
    cordon.run(*PYTHON, script, flags=["--memory", "200M"]).ok()
    assert "memory" in cordon.run(*PYTHON, script, flags=["--memory", "64M"]).result["limits_hit"]


def test_files_in_tmp_count_as_memory(cordon):
    done = cordon.sh("exec head -c 100M /dev/zero >/tmp/big", flags=["--memory", "32M"])
    assert done.returncode != 0
    assert done.result["peak_memory_bytes"] <= 33 * MIB


def test_address_space_is_not_memory(cordon):
    cordon.run(*PYTHON, "import mmap; mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0)", flags=["--memory", "64M"]).ok()


def test_processes_stop_at_the_limit(cordon):
    assert cordon.run(*PYTHON, COUNT_FORKS).ok().stdout == "40\n"
    assert cordon.run(*PYTHON, COUNT_FORKS, flags=["--pids", "10"]).ok().stdout == "9\n"


def test_cpus_are_shared_by_the_whole_tree(cordon):
    result = cordon.sh(f"({SPIN}) & {SPIN}", flags=["--cpus", "0.2", "--timeout", "1500ms"]).expect(124).result
    assert 0 < result["cpu_ms"] <= 0.2 * result["wall_ms"] + seconds(100)


def test_cpu_time_is_summed_over_the_whole_tree(cordon):
    done = cordon.sh(f"(setsid sh -c '{SPIN}' &); exec sleep 600", flags=["--cpu-time", "500ms"])
    assert done.result["outcome"] == "cpu_limit"
    assert done.result["cpu_ms"] >= 500


@pytest.mark.parametrize("flags", [["--cpus", "0.01"], ["--cpus", "8192"], ["--pids", "4000000"], ["--memory", "900G"]])
def test_extreme_limits_are_taken(cordon, flags):
    running = cordon.run("true", flags=[*flags, "--timeout", "1s"])
    assert running.result["outcome"] in ("exited", "timeout"), running


def test_the_command_cannot_lift_its_limits(cordon):
    script = (
        "read folders; for folder in $folders; do echo 0 >$folder/../cgroup.procs; echo max >$folder/pids.max; done"
    )
    marker = secrets.token_hex(8)
    keeper = cordon.start_sh(f'echo $$; {script}; exec "$@"', *PYTHON, COUNT_FORKS, marker,
                             flags=["--pids", "10", "--read", "/sys/fs/cgroup"])  # fmt: skip
    read_line(keeper.stdout)
    folders = [folder for pid in processes_with(marker) for folder in cgroups_of(pid)]
    assert folders
    assert keeper.communicate(" ".join(map(str, folders)).encode() + b"\n", seconds(60))[0] == b"9\n"


def test_a_run_without_limits_makes_no_cgroup(cordon):
    marker = secrets.token_hex(8)
    keeper = cordon.start_sh("echo started; read line", marker)
    assert read_line(keeper.stdout) == "started"
    assert not [path for pid in processes_with(marker) for path in cgroups_of(pid)]


def held_by(pid):
    with contextlib.suppress(FileNotFoundError):
        links = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
        return len(links) == 5 and {"pidfd" if "pidfd" in link else link.partition(":")[0] for link in links}


def test_the_cleaner_is_asleep_and_holds_nothing_of_the_callers(cordon):
    (cleaner,) = start_sleeper(cordon).cleaners
    assert os.getsid(cleaner) == cleaner
    wait_for(lambda: os.readlink(f"/proc/{cleaner}/cwd") == "/", "the cleaner to leave the workspace")
    wait_for(lambda: held_by(cleaner) == {"/dev/null", "socket", "pidfd"}, "the cleaner to finish sweeping")
    assert [os.readlink(f"/proc/{cleaner}/fd/{fd}") for fd in range(3)] == ["/dev/null"] * 3
    assert Path(f"/proc/{cleaner}/environ").read_bytes() == b""


def test_a_clean_exit_leaves_nothing(cordon):
    running = start_sleeper(cordon)
    running.keeper.communicate(b"\n", seconds(60))
    assert running.keeper.returncode == 0
    assert not any(map(process_state, running.cleaners))
    wait_for(lambda: not running.left(), "systemd to remove the scope")


@pytest.mark.parametrize("flags", [[], ["--tier", "basic"]], ids=["process", "basic"])
def test_sigkill_of_the_whole_process_group_leaves_nothing(cordon, flags):
    running = start_sleeper(cordon, flags)
    os.killpg(running.keeper.pid, signal.SIGKILL)
    wait_for(lambda: not running.left(), "the cleaner to clean up")


def test_a_tree_that_keeps_forking_is_still_ended(cordon):
    """Each process starts the next and ends, so that any list of them is out of date at once."""
    marker = secrets.token_hex(8)
    relay = "import os, time\nend = time.time() + 120\nprint(flush=True)\nwhile time.time() < end:\n"
    relay += "    try: os.fork() and os._exit(0)\n    except OSError: pass\n    else: os.setsid()"
    keeper = cordon.start_sh('read line; "$@" & read line', *PYTHON, relay, marker, flags=[*LIMITS, "--tier", "basic"])
    cgroups = wait_for(lambda: [path for pid in processes_with(marker) for path in cgroups_of(pid)], "the cgroups")
    os.write(keeper.stdin.fileno(), b"\n")
    read_line(keeper.stdout)
    keeper.kill()
    wait_for(lambda: not any(map(Path.exists, cgroups)), "the cgroups to be emptied and removed")


def test_the_next_run_sweeps_up_after_a_dead_cleaner_and_spares_the_living(cordon):
    living, dead = start_sleeper(cordon), start_sleeper(cordon)
    (cleaner,) = dead.cleaners
    os.kill(cleaner, signal.SIGKILL)
    wait_for(lambda: not alive(cleaner), "the cleaner to die")
    dead.keeper.kill()
    dead.keeper.wait()
    wait_for(lambda: cordon.run("true", flags=LIMITS).ok() and not dead.left(), "a sweep")
    assert processes_with(living.marker)
    assert all(map(Path.exists, living.cgroups))


def test_sigkill_at_any_moment_of_the_start_leaves_no_cgroup(cordon):
    if not cordon.cgroups.folders:
        pytest.skip("without root, the test has no cgroups of its own to look into")
    for delay_ms in range(20):
        cordon.outside("timeout", "--signal=KILL", f"{0.0005 * (delay_ms + 1):f}",
                       *cordon.run_argv("sleep", "600", flags=LIMITS))  # fmt: skip
    wait_for(lambda: not cordon.cgroups.children() and not cordon.cgroups.pids(), "the cleaners to clean up")


def test_runs_side_by_side_do_not_sweep_each_other_away(cordon):
    argv = cordon.run_argv("true", flags=LIMITS)
    loop = 'for round in 1 2 3 4 5; do "$@" || exit; done'
    for process in [cordon.popen("sh", "-c", loop, "sh", *argv) for _ in range(4)]:
        errors = process.communicate(timeout=seconds(120))[1]
        assert process.returncode == 0, errors


@pytest.mark.as_root
def test_a_mount_from_outside_the_cgroup_namespace_is_no_way_out_of_the_callers_limits(cordon):
    cordon.wrapper = ["unshare", "--cgroup"]
    assert "no cgroup can be made" in cordon.run("true", flags=["--memory", "64M"]).expect(125).stderr


@pytest.mark.as_root
def test_cgroups_are_found_wherever_they_are_mounted(cordon):
    move = 'mount --move /sys/fs/cgroup "$0" && exec "$@"'
    cordon.wrapper = ["unshare", "--mount", "sh", "-c", move, cordon.mkdir("../moved cgroups")]
    if not (cordon.cgroups.folders and any((folder / "pids.max").exists() for folder in cordon.cgroups.folders)):
        pytest.skip("the test's own cgroup has no pids controller")
    assert cordon.run(*PYTHON, COUNT_FORKS, flags=["--pids", "10"]).ok().stdout == "9\n"
