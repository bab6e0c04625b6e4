"""Options that each work alone also work together, in a run and in a long-lived sandbox."""

import itertools
import os

import pytest

from support import Listener
from support.network import allow

pytestmark = pytest.mark.once

CHECKS = """if True:
    import os, socket, sys
    named, forwarded, *options = sys.argv[1:]
    os.rename("folder", "moved")
    assert open("moved/inner/file").read() == "kept"
    assert os.getxattr("moved/inner", "user.note") == b"kept"
    os.chmod("moved", 0o2775)
    assert os.stat("moved").st_mode & 0o7777 == 0o2775
    if "allow-host" in options:
        assert socket.create_connection(("api.test", int(named))).recv(5) == b"hello"
        socket.create_server(("0.0.0.0", int(named)))
    if "host-port" in options:
        assert socket.create_connection(("127.0.0.1", int(forwarded))).recv(5) == b"hello"
"""
OPTIONS = ("stage", "allow-host", "host-port", "limits", "allow-command")


@pytest.fixture
def combine(cordon):
    """Gives the flags for some options, and a command that checks each."""
    os.setxattr(cordon.write("folder/inner/file", "kept").parent, "user.note", b"kept")
    with Listener() as named, Listener() as forwarded:
        flags = {
            "stage": ["--stage", "--stage-method", "overlay"],
            "allow-host": allow("api.test", named.port),
            "host-port": ["--host-port", forwarded.port],
            "limits": ["--pids", "64", "--timeout", "5m"],
            "allow-command": ["--allow-command", "/usr/bin/python3"],
        }
        yield lambda options: (
            [flag for option in options for flag in flags[option]],
            ["/usr/bin/python3", "-c", CHECKS, named.port, forwarded.port, *options],
        )


@pytest.mark.parametrize("options", itertools.combinations(OPTIONS, 2), ids="+".join)
def test_each_pair_works(cordon, combine, options):
    flags, command = combine(options)
    cordon.run(*command, flags=flags).ok()
    assert (cordon.workspace / "folder").exists() == ("stage" in options)


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_all_work_in_an_exec(cordon, combine, provider):
    flags, command = combine(OPTIONS if provider == "native" else ("allow-host", "host-port"))
    cordon.at_exit(cordon.destroy_all)
    sandbox = cordon("create", "--provider", provider, *flags).ok().stdout.strip()
    cordon("exec", sandbox, "--", *command).ok()


def test_without_a_listener_a_staged_folder_can_still_be_renamed(cordon):
    cordon.write("folder/file")
    cordon.degrade("no-listener")
    flags = ["--stage", "--allow-host", "example.com"]
    cordon.run("/usr/bin/python3", "-c", "import os; os.rename('folder', 'moved')", flags=flags).ok()
    assert (cordon.workspace / "folder/file").exists()


def test_renames_that_arrive_during_a_rebuild_all_succeed(cordon):
    for folder, name in itertools.product(range(8), range(20)):
        cordon.write(f"d{folder}/sub/{name}")
    script = """if True:
        import os
        from concurrent.futures import ThreadPoolExecutor
        list(ThreadPoolExecutor(8).map(lambda n: os.rename(f"d{n}", f"e{n}"), range(8)))
        print(sum(len(os.listdir(f"e{n}/sub")) for n in range(8)))
    """
    flags = ["--stage", "--stage-method", "overlay", "--allow-host", "example.com"]
    assert cordon.run("/usr/bin/python3", "-c", script, flags=flags).ok().stdout == "160\n"
