"""Descriptors beyond stdio are passed on request, and none gives more than it was opened for."""

import shlex
import socket
import subprocess

import pytest

from support import read_line, seconds
from support.sandboxes import Sandbox


def bash(box, script, argv):
    """The script has the command line as "$@"."""
    return box.outside("bash", "-c", script, "bash", *argv)


@pytest.mark.core
def test_process_substitution_works_both_ways(box):
    assert bash(box, '"$@" <(echo one) <(echo two)', box.run_argv("cat")).ok().stdout == "one\ntwo\n"
    assert bash(box, '"$@" if=<(echo in) of=>(tr a-z A-Z)', box.run_argv("dd")).ok().stdout == "IN\n"


@pytest.mark.once
def test_exec_passes_descriptors_too(box):
    sandbox = Sandbox(box)
    argv = sandbox.exec_argv("sh", "-c", 'cat "$0" >&7', flags=["--keep-fd", "7"])
    bash(box, '"$@" <(echo hi) 7>../out', argv).ok()
    assert (box.root / "out").read_text() == "hi\n"
    assert bash(box, '"$@" 7</dev/null', sandbox.exec_argv("./probe", "descriptors")).stdout == "0 1 2 ok\n"


@pytest.mark.once
def test_each_descriptor_keeps_its_number_and_no_other_comes_along(box):
    numbers = range(3, 19)
    flags = [word for number in numbers for word in ("--keep-fd", number)]
    script = '"$@" 19</dev/null ' + " ".join(f"{number}< <(echo {number})" for number in numbers)
    files = [f"/dev/fd/{number}" for number in numbers]
    shown = bash(box, script, box.run_argv("sh", "-c", f"cat {shlex.join(files)}; ! test -e /dev/fd/19", flags=flags))
    assert shown.ok().stdout.split() == list(map(str, numbers))
    assert "at most 16" in bash(box, script, box.run_argv("cat", "/dev/fd/19", flags=flags)).expect(125).stderr


@pytest.mark.once
def test_a_copy_of_stdout_keeps_its_order_with_it(box):
    argv = box.run_argv("sh", "-c", "for i in 1 2 3; do echo a$i; echo b$i >&3; done", flags=["--keep-fd", "3"])
    assert bash(box, '"$@" 3>&1', argv).ok().stdout.split() == ["a1", "b1", "a2", "b2", "a3", "b3"]


@pytest.mark.once
def test_a_socket_pair_works_both_ways(box):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.settimeout(seconds(30))
        ours.sendall(b"ping\n")
        argv = box.run_argv("sh", "-c", "read word <&3; echo got $word >&3", flags=["--keep-fd", "3"])
        box.outside("bash", "-c", f'"$@" 3<&{theirs.fileno()}', "bash", *argv, pass_fds=[theirs.fileno()]).ok()
        assert ours.recv(100) == b"got ping\n"


@pytest.mark.once
@pytest.mark.parametrize(
    ("redirection", "cause"), [("3<&-", "not open"), ("3<..", "folder"), ("3<>../file", "open both ways")]
)
def test_a_descriptor_that_cannot_be_passed_is_refused(cordon, redirection, cause):
    argv = cordon.run_argv("touch", "ran", flags=["--result", "../result", "--keep-fd", "3"])
    assert cause in bash(cordon, f'"$@" {redirection}', argv).expect(125).stderr
    assert not (cordon.workspace / "ran").exists() and "refused" in (cordon.root / "result").read_text()


@pytest.mark.once
def test_a_network_socket_is_refused(cordon):
    with socket.socket() as unconnected:
        number = unconnected.fileno()
        assert "--host-port" in cordon.run("true", flags=["--keep-fd", number], pass_fds=[number]).expect(125).stderr


@pytest.mark.declares("confined_workspace")
def test_a_kept_file_can_only_be_read(box):
    abuse = ("sh", "-c", 'cat "$0"; chmod 666 "$0"; echo changed >>"$0"', "/dev/fd/3")
    for argv, changes in ((abuse, True), (box.run_argv(*abuse), False)):
        file = box.write("../input", "original\n", 0o600)
        assert bash(box, '"$@" 3<../input', argv).stdout == "original\n"
        assert ((file.read_text(), file.stat().st_mode & 0o777) != ("original\n", 0o600)) == changes


@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace")
def test_nothing_can_be_written_into_the_pipe_on_stdin(box):
    """A shell that reads its script from there would run it."""
    abuse = ("sh", "-c", "echo injected >/proc/self/fd/0; true")
    for argv, expected in ((abuse, "injected\n"), (box.run_argv(*abuse), "")):
        assert bash(box, 'true | { "$@" 2>/dev/null; cat; }', argv).ok().stdout == expected


@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace")
def test_what_others_wrote_cannot_be_read_from_the_pipe_on_stdout(box):
    abuse = ("sh", "-c", "exec 3>&1; timeout 1 head -c 7 /proc/self/fd/3 >stolen; true")
    script = '{ echo earlier; "$@"; touch done; } | { until test -e done; do sleep 0.05; done; rm done; }'
    for argv, expected in ((abuse, "earlier"), (box.run_argv(*abuse), "")):
        bash(box, script, argv).ok()
        assert (box.workspace / "stolen").read_text() == expected


@pytest.mark.local
@pytest.mark.once
def test_a_long_pipe_is_read_exactly_as_far_as_the_command_reads(box):
    argv = box.run_argv("dd", "bs=3000", "count=500", "iflag=fullblock", "status=none")
    script = 'seq 500000 | { "$@"; cat; } | cmp - <(seq 500000)'
    bash(box, script, argv).ok()


@pytest.mark.local
@pytest.mark.once
def test_a_command_that_only_watches_sees_its_reader_go(box):
    box.write("log", "ready\n")
    process = box.popen(*box.run_argv("tail", "-f", "log"), stdin=subprocess.DEVNULL)
    assert read_line(process.stdout) == "ready"
    process.stdout.close()
    assert process.wait(seconds(30)) != 0


@pytest.mark.core
@pytest.mark.once
def test_a_command_takes_its_callers_umask_locale_and_time_zone(box):
    show = (
        "sh",
        "-c",
        'umask; touch new; stat -c %a new; rm new; echo "$TZ,$LC_TIME,$LC_COLLATE"',
    )
    theirs = {"umask": 0o077, "env": {"TZ": "XYZ-3", "LC_TIME": "POSIX"}}
    assert box.run(*show, **theirs).ok().stdout == "0077\n600\nXYZ-3,POSIX,\n"
    sandbox = Sandbox(box, "--env", "LC_TIME=C", umask=0o022, env={"TZ": "ABC-1", "LC_COLLATE": "C"})
    assert sandbox.exec(*show, **theirs).ok().stdout == "0077\n600\nXYZ-3,C,\n"
    assert sandbox.exec(*show, flags=["--env", "TZ=UTC"], umask=0o002).ok().stdout == "0002\n664\nUTC,C,\n"
