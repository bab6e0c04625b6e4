"""While splice waits for a socket it holds the lock of its pipe. That stalls the command, and nobody else."""

import signal

import pytest

from support import seconds, wait_for
from support.sandboxes import Sandbox

# Each leaves the keeper something to do at the pipe. The alarm bounds the stall of a keeper that is not safe from it.
HOLD = {
    "stdout": "os.write(1, b'x' * 60000); held(); os.splice(quiet.fileno(), 1, 1)",
    "stdin": "fill(quiet); os.read(0, 1); held(); os.splice(0, quiet.fileno(), 1)",
}
SCRIPT = """if True:
    import contextlib, os, signal, socket, threading
    def fill(end):
        with contextlib.suppress(BlockingIOError):
            while True:
                end.send(bytes(4096), socket.MSG_DONTWAIT)
    def held():
        threading.Timer(0.2, lambda: open("held", "w").close()).start()
    quiet, other = socket.socketpair()
    signal.alarm(%d)
    %s
"""

pytestmark = pytest.mark.once


def holder(stream):
    return ["/usr/bin/python3", "-c", SCRIPT % (seconds(60), HOLD[stream])]


def start(cordon, argv):
    process = cordon.popen(*argv)
    process.stdin.write(b"early")
    process.stdin.flush()
    wait_for((cordon.workspace / "held").exists, "the lock to be held")
    return process


@pytest.mark.parametrize("stream", HOLD)
@pytest.mark.parametrize("flags", [[], ["--max-output", "1G"]], ids=["plain", "counted"])
def test_a_run_still_takes_signals_and_its_caller_is_not_stalled(cordon, stream, flags):
    process = start(cordon, cordon.run_argv(*holder(stream), flags=flags))
    process.stdin.write(b"late")
    process.stdin.flush()
    process.terminate()
    output = process.communicate(timeout=seconds(20))[0]
    assert process.returncode == 128 + signal.SIGTERM
    assert output == (b"x" * 60000 if stream == "stdout" else b"")


@pytest.mark.parametrize("stream", HOLD)
def test_a_keeper_still_serves_others_when_it_has_to_close_the_pipe(cordon, stream):
    sandbox = Sandbox(cordon)
    process = start(cordon, sandbox.exec_argv(*holder(stream)))
    process.stdin.close()
    process.stdout.close()
    assert sandbox.exec("echo", "served", timeout=20).ok().stdout == "served\n"
    sandbox("destroy", timeout=10).ok()


def test_exec_ends_although_what_it_left_running_holds_the_lock(cordon):
    sandbox = Sandbox(cordon)
    script = 'exec 3<&0; "$@" <&3 & until test -e held; do sleep 0.05; done'
    process = start(cordon, sandbox.exec_argv("sh", "-c", script, "sh", *holder("stdin")))
    assert process.wait(seconds(20)) == 0
