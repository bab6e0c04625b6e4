"""The broker with every local provider, with unusual programs, and on hosts that keep it from reading its commands."""

import os
import platform
import shutil
import subprocess

import pytest

from support.build import REPOSITORY, need_program, unavailable
from support.providers import LOCAL, landlock_abi

pytestmark = pytest.mark.skipif(landlock_abi() < 2, reason="the guarded workspace takes Landlock ABI 2")

BY_BROKER = {"guarded_workspace", "rules_by_name", "undo"}
PLANT = "echo text >file && mkdir -p .vscode && echo {} >.vscode/tasks.json && echo true >.git/hooks/pre-commit"
PLANTED = (".vscode/tasks.json", ".git/hooks/pre-commit")


def planted(cordon):
    return [name for name in PLANTED if (cordon.workspace / name).exists()]


@pytest.mark.parametrize("provider", ["landlock", "bubblewrap"])
def test_other_providers_hold_guarded_files_and_can_undo(cordon, provider):
    cordon.use(LOCAL[provider])
    assert cordon.capabilities(provider) >= BY_BROKER
    cordon.sh(f'{PLANT} && echo text >"${{TMPDIR:-/tmp}}/a" && mv "${{TMPDIR:-/tmp}}/a" moved').ok()
    assert ((cordon.workspace / "moved").read_text(), planted(cordon)) == ("text\n", [])
    cordon("undo").ok()
    assert os.listdir(cordon.workspace) == [".git"]
    cordon.outside("sh", "-c", PLANT).ok()
    assert len(planted(cordon)) == len(PLANTED)


@pytest.mark.parametrize("flag", ["--protect", "--read"])
def test_without_namespaces_part_of_the_workspace_can_be_read_only(cordon, flag):
    path = cordon.write("folder/kept/file", "first")
    script = """for change in 'echo more >>folder/kept/file' 'rm folder/kept/file' 'chmod 600 folder/kept/file' \
        'ln folder/kept/file link && echo more >>link' 'mv folder moved && echo more >>moved/kept/file' 'touch folder/x'
        do sh -c "$change" 2>&- && echo "$change"; done; exit 0"""
    assert cordon.use(LOCAL["landlock"]).sh(script, flags=[flag, path.parent]).ok().stdout == "touch folder/x\n"
    assert path.read_text() == "first"


@pytest.mark.once
def test_a_private_folder_in_the_workspace_is_guarded(cordon):
    """A repository that is made there could be added to the workspace's, whose `git status` would then look into it."""
    script = 'cd "$TMPDIR" && pwd && git init --quiet --template= && git config core.fsmonitor ./x; cat .git/config'
    for place in ("/dev/shm", "/tmp"):
        cordon.degrade("bind", cordon.workspace, place)
    done = cordon.use(LOCAL["landlock"]).sh(script, flags=["--workspace", "/dev/shm"]).ok()
    assert done.stdout.startswith("/dev/shm/") and "[core]" in done.stdout
    assert "fsmonitor" not in done.stdout


def with_ptrace_scope(cordon, scope):
    cordon.write(cordon.root / "kernel/yama/ptrace_scope", f"{scope}\n")
    cordon.degrade("bind", cordon.root / "kernel", "/proc/sys/kernel")


@pytest.mark.once
@pytest.mark.parametrize("scope", [1, 2, 3])
def test_yama_decides_whether_there_is_a_broker(cordon, scope):
    with_ptrace_scope(cordon, scope)
    assert cordon.capabilities("landlock") & BY_BROKER == (BY_BROKER if scope == 1 else set())
    done = cordon.use(LOCAL["landlock"]).run("touch", "file").ok()
    assert ("ptrace_scope" in str(done.result)) == (scope > 1)


@pytest.mark.once
@pytest.mark.parametrize(("fault", "has_broker"), [("no-pidfd-getfd", False), ("no-process-vm", True)])
@pytest.mark.parametrize("provider", ["native", "landlock"])
def test_under_an_outer_filter_the_workspace_can_still_be_written(cordon, provider, fault, has_broker):
    cordon.use(LOCAL[provider]).degrade(fault)
    assert cordon.capabilities(provider) & BY_BROKER == (BY_BROKER if has_broker else set())
    bind = "import socket; socket.socket(socket.AF_UNIX).bind('socket')"
    cordon.sh('echo text >file && chmod 600 file && python3 -c "$1"', bind).ok()


@pytest.mark.once
def test_a_32_bit_program_changes_attributes_as_outside(cordon):
    if platform.machine() != "x86_64":
        pytest.skip("the calls are those of i386")
    program = cordon.workspace / "calls"
    source = REPOSITORY / "tests/helpers/attribute_calls.c"
    if subprocess.run([need_program("gcc"), "-m32", "-D_GNU_SOURCE", "-static", "-o", program, source]).returncode:
        unavailable("gcc cannot build a 32-bit program")
    outside = cordon.outside(program, cwd=cordon.mkdir("outside")).ok().stdout
    assert "size 4294967301" in outside and "times 4294967296.6 90.7" in outside
    assert cordon.sh('mkdir inside && cd inside && "$1"', program).ok().stdout == outside


@pytest.mark.once
def test_a_process_that_asks_not_to_be_dumpable_can_still_write(cordon):
    """As ssh-agent and gpg do."""
    script = """import ctypes, os
assert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0
open("new", "w").write("text"); os.chmod("new", 0o600); os.rename("new", "file")"""
    cordon.run("python3", "-c", script).ok()
    assert (cordon.workspace / "file").read_text() == "text"


@pytest.mark.as_user
def test_a_program_that_cannot_be_read_changes_nothing_in_the_workspace(cordon):
    """The kernel closes its memory to the broker, and so its changes fail. They never go unseen."""
    cordon.own(shutil.copy(need_program("tee"), cordon.workspace)).chmod(0o111)
    done = cordon.sh("echo text | ./tee /tmp/file file >/dev/null; cat /tmp/file").ok()
    assert (done.stdout, (cordon.workspace / "file").exists()) == ("text\n", False)
    assert "Permission denied" in done.stderr
    cordon.outside("./tee", "file").ok()
