"""Cordon can be ended even while nobody reads the output that it relays."""

import contextlib
import os
import signal
import socket
import time

import pytest

from support import read_line, seconds


def socket_pair():
    return (end.detach() for end in socket.socketpair())


@pytest.mark.once
@pytest.mark.parametrize("make_ends", [socket_pair, os.pipe])
@pytest.mark.parametrize(("then", "status"), [("echo >&2; exec sleep 600", 143), ("trap '' TERM; echo >&2", 137)])
def test_sigterm_ends_a_run_whose_reader_has_stalled(cordon, make_ends, then, status):
    reader, writer = make_ends()
    with open(reader, "rb"), open(writer, "wb"):
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, bytes(4096))
        os.set_blocking(writer, True)
        process = cordon.start_sh(f"echo unread; {then}", stdout=writer)
        read_line(process.stderr)
        deadline = time.monotonic() + seconds(60)
        while process.poll() is None and time.monotonic() < deadline:
            process.send_signal(signal.SIGTERM)
            time.sleep(0.2)
        assert process.returncode == status


@pytest.mark.once
def test_many_small_writes_fit_in_a_pipe_that_is_read_only_at_the_end(cordon):
    process = cordon.start_sh("for line in $(seq 40); do echo $line; sleep 0.005; done")
    assert process.wait(seconds(30)) == 0
    assert process.stdout.read().split() == [b"%d" % line for line in range(1, 41)]


@pytest.mark.once
def test_a_reader_that_pauses_after_the_commands_end_gets_every_byte(cordon):
    process = cordon.start_sh("head -c 100000 /dev/zero; echo >&2")
    read_line(process.stderr)
    time.sleep(7)  # Longer than Cordon waits for a pipe that the command's side holds up.
    assert process.communicate(timeout=seconds(30))[0] == bytes(100000)
    assert process.returncode == 0
