"""libcordon in somebody else's process. The programs are library_user.c and unruly_host.c in tests/helpers."""

import threading

import pytest

from support import read_line, seconds, wait_for

SCENARIOS = [
    "inputs-and-outputs",
    "large-streams",
    "descriptors",
    "many-threads",
    "thread-that-ends",
    "kill-and-timeout",
    "shutdown-leaves-nothing",
    "host-is-left-alone",
    "refusals",
    "out-of-descriptors",
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_library_does_its_work_silently_and_leaves_nothing(cordon, scenario):
    cordon.write("../data/file", "mounted")
    done = cordon.outside(cordon.programs / "library_user", scenario, timeout=180).ok()
    assert (done.stdout, done.stderr) == ("", "")
    wait_for(lambda: not cordon.cgroups.pids() and not cordon.cgroups.children(), "its processes and cgroups to go")


@pytest.mark.parametrize(
    "options",
    [
        "provider native",
        "provider bubblewrap",
        "provider landlock tier basic",
        "allow_host example.test",
        "stage true",
        pytest.param("memory 256M pids 64", marks=pytest.mark.needs_cgroups),
    ],
)
def test_the_host_may_reap_every_child_and_interrupt_every_call(cordon, options):
    cordon.at_exit(cordon.destroy_all)
    done = cordon.outside(cordon.programs / "unruly_host", *options.split(), timeout=180).ok()
    assert (done.stdout, done.stderr) == ("", "")
    wait_for(lambda: not cordon.cgroups.pids() and not cordon.cgroups.children(), "its processes and cgroups to go")


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_the_command_outlives_the_thread_that_started_it(cordon, provider):
    started = []

    def start():
        started.append(cordon.start_sh("echo ready; exec cat", flags=["--provider", provider]))
        read_line(started[0].stdout)

    thread = threading.Thread(target=start)
    thread.start()
    thread.join()
    assert started[0].communicate(b"alive", seconds(30))[0] == b"alive"
    assert started[0].returncode == 0
