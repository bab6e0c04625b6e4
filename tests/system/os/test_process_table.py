"""What the host's other processes, and other sandboxes, can tell of a sandbox's processes."""

import pytest

from support.providers import LOCAL

# Runs the command as a subreaper, and prints how many processes were left to it.
SUBREAPER = """
import ctypes, os, subprocess, sys
assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0
for _ in range(20):
    subprocess.run(sys.argv[1:], check=True)
left = 0
try:
    while os.waitpid(-1, 0x40000000):  # __WALL
        left += 1
except ChildProcessError:
    print(left)
"""


@pytest.mark.parametrize("provider", LOCAL)
def test_a_run_leaves_no_process_to_a_subreaper(cordon, provider):
    argv = cordon.use(LOCAL[provider]).run_argv("true")
    assert cordon.outside("/usr/bin/python3", "-IS", "-c", SUBREAPER, *argv).ok().stdout == "0\n"


@pytest.mark.once
@pytest.mark.parametrize("flags", [["--stage"], ["--allow-host", "ok.test"], ["--result", "/dev/null"]], ids=str)
def test_nor_does_one_that_lasts_or_has_helpers(cordon, flags):
    argv = cordon.run_argv("sleep", "0.02", flags=flags)
    assert cordon.outside("/usr/bin/python3", "-IS", "-c", SUBREAPER, *argv).ok().stdout == "0\n"


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_sandboxes_do_not_use_the_same_process_ids(cordon, provider):
    """By chance, so some may."""
    cordon.use(LOCAL[provider])
    assert len({cordon.sh("echo $$").ok().stdout for _ in range(10)}) >= 4
