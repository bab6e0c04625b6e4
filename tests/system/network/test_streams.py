"""A connection through the gate behaves as a direct one does, also under load."""

import hashlib
import os
import queue
import random
import resource
import signal
import socket
import struct
import threading
import time

import pytest

from support import Listener, alive, read_line, seconds, wait_for
from support.network import Server, allow, greetings, need_ipv6, python, python_argv, read_all
from support.sandboxes import descendants_named
from support.traces import cleaners_of

pytestmark = pytest.mark.once

BLOCK_BYTES = 1 << 20
BULK_BLOCKS = 200
BUSY_BYTES = 24 << 20  # Well beyond what gets a connection a splicer.


def through(cordon, server, script, **options):
    """The script finds the server at `SERVER`."""
    script = f"        SERVER = ('api.test', {server.port})\n{script}"
    return python(cordon, script, flags=allow("api.test", server.port), **options).ok()


def test_a_client_that_half_closes_still_hears_the_answer(cordon):
    script = """
        connection = connect(*SERVER)
        connection.sendall(b"question")
        connection.shutdown(socket.SHUT_WR)
        print(read_all(connection))
    """
    with Server(lambda connection: connection.sendall(read_all(connection).upper())) as server:
        assert through(cordon, server, script).stdout == "b'QUESTION'\n"


def test_a_server_that_half_closes_still_hears_the_client(cordon):
    heard = queue.Queue()

    def serve(connection):
        connection.shutdown(socket.SHUT_WR)
        heard.put(read_all(connection))

    with Server(serve) as server:
        through(cordon, server, "        c = connect(*SERVER); read_all(c); c.sendall(b'afterwards')")
        assert heard.get(timeout=seconds(30)) == b"afterwards"


def test_a_slow_stream_arrives_piece_by_piece(cordon):
    def serve(connection):
        for number in range(5):
            time.sleep(0.1)
            connection.sendall(b"%d" % number)
            connection.recv(1)  # Nothing more is sent until this piece has arrived.

    script = """
        connection = connect(*SERVER)
        while piece := connection.recv(100):
            print(piece.decode())
            connection.sendall(b".")
    """
    with Server(serve) as server:
        assert through(cordon, server, script).stdout.split() == list("01234")


def test_200_mb_pass_each_way_at_once(cordon):
    script = f"""
        import hashlib, random, threading
        connection, block, received = connect(*SERVER), random.Random(1).randbytes({BLOCK_BYTES}), hashlib.md5()
        def send():
            for number in range({BULK_BLOCKS}):
                connection.sendall(b"%d" % number + block)
            connection.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        while data := connection.recv(1 << 20):
            received.update(data)
        print(received.hexdigest())
    """
    block, expected = random.Random(1).randbytes(BLOCK_BYTES), hashlib.md5()
    for number in range(BULK_BLOCKS):
        expected.update(b"%d" % number + block)
    with Listener(greeting=b"") as echo:
        assert through(cordon, echo, script, timeout=180).stdout.strip() == expected.hexdigest()


def _echo_line(connection):
    connection.sendall(connection.makefile("rb").readline())
    connection.recv(1)


MANY = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        def works(connection, number):
            try:
                connection.sendall(b"%d\\n" % number)
                return connection.recv(100) == b"%d\\n" % number
            except OSError:
                return False
        def try_one(number):
            try:
                held.append(connect(*SERVER))
            except OSError:
                return False
            return works(held[-1], number)
        held = []
"""


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if before[1] < 8192:
        pytest.skip("the hard limit on open files is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_500_connections_at_once_under_the_usual_limit_on_open_files(cordon, many_descriptors):
    cordon.wrapper = ["prlimit", "--nofile=1024:4096"]
    script = f"""{MANY}
        held = [connect(*SERVER) for _ in range(500)]
        print(sum(works(connection, number) for number, connection in enumerate(held)))
    """
    with Server(_echo_line) as server:
        assert through(cordon, server, script).stdout == "500\n"


@pytest.mark.parametrize(("limit", "cause"), [(8192, "2048 at once"), (300, "300 open files")])
def test_connections_beyond_the_cap_are_refused_and_the_rest_go_on(cordon, many_descriptors, limit, cause):
    cordon.wrapper = ["prlimit", f"--nofile={limit}"]
    script = f"""{MANY}
        import time
        count = next(number for number in range(3000) if not try_one(number))
        for connection in held:
            connection.close()
        print(count, any(try_one(0) or time.sleep(0.1) for _ in range(200)))
    """
    with Server(_echo_line) as server:
        done = through(cordon, server, script, timeout=180)
    count, recovered = done.stdout.split()
    assert (int(count) == 2048 if limit > 2048 else 50 < int(count) < 150) and recovered == "True"
    assert cause in done.stderr


def test_clients_killed_mid_transfer_leave_nothing_behind(cordon):
    ended = queue.Queue()

    def flood(connection):
        try:
            for _ in range(1000):
                connection.sendall(bytes(BLOCK_BYTES))
        except OSError:
            ended.put("cut off")

    script = """
        import os, signal
        input()
        input("ready\\n")
        for _ in range(20):
            if not os.fork():
                connection = connect("api.test", sys.argv[1])
                connection.sendall(connection.recv(1000))
                os.kill(os.getpid(), signal.SIGKILL)
            os.wait()
        input("killed\\n")
        print(len(connect("api.test", sys.argv[1]).recv(1)))
    """
    with Server(flood) as server:
        run = cordon.popen(*cordon.run_argv(*python_argv(script, server.port), flags=allow("api.test", server.port)))

        def sockets():
            with os.scandir(f"/proc/{run.pid}/fd") as entries:
                return sum(_is_socket(entry) for entry in entries)

        # The relay of stdin and the cleaner have sockets too.
        os.write(run.stdin.fileno(), b"\n")
        assert read_line(run.stdout) == "ready"
        wait_for(lambda: cleaners_of(cordon, run.pid), "the cleaner")
        before = sockets()
        os.write(run.stdin.fileno(), b"\n")
        assert read_line(run.stdout) == "killed"
        assert [ended.get(timeout=seconds(30)) for _ in range(20)] == ["cut off"] * 20
        wait_for(lambda: sockets() <= before, "the gate to close its sockets")
        assert run.communicate(b"\n", seconds(30))[0] == b"1\n"


def _is_socket(entry):
    try:
        return os.readlink(entry).startswith("socket:")
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("size", [1, BUSY_BYTES])
def test_a_servers_reset_is_not_taken_for_the_end(cordon, size):
    def serve(connection):
        connection.makefile("rb").read(size)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    script = f"""
        connection = connect(*SERVER)
        connection.sendall(bytes({size}))
        try:
            read_all(connection)
        except ConnectionResetError:
            print("reset")
    """
    with Server(serve) as server:
        assert through(cordon, server, script).stdout == "reset\n"


def test_the_commands_first_and_last_act_may_be_a_write(cordon):
    heard = queue.Queue()
    with Server(lambda connection: heard.put(read_all(connection))) as server:
        for target, flags in (
            ("api.test", allow("api.test", server.port)),
            ("127.0.0.1", ["--host-port", server.port]),
        ):
            for _ in range(10):
                cordon.run("bash", "-c", f"echo gone >/dev/tcp/{target}/{server.port}", flags=flags).ok()
                assert heard.get(timeout=seconds(30)) == b"gone\n"


def test_an_upload_outlasts_the_command_that_wrote_it(cordon):
    heard = queue.Queue()
    with Server(lambda connection: heard.put(len(read_all(connection)))) as server:
        script = f"exec head -c 30000000 /dev/zero >/dev/tcp/api.test/{server.port}"
        cordon.run("bash", "-c", script, flags=allow("api.test", server.port)).ok()
        assert heard.get(timeout=seconds(30)) == 30000000


def test_urgent_data_does_not_end_a_busy_connection(cordon):
    def serve(connection):
        connection.sendall(bytes(BUSY_BYTES))
        connection.send(b"!", socket.MSG_OOB)
        connection.sendall(b"after")

    with Server(serve) as server:
        done = through(cordon, server, "        print(read_all(connect(*SERVER)).lstrip(bytes(1)))")
    assert done.stdout == "b'after'\n"


def splicers(pid):
    return descendants_named(pid, "cordon-splicer")


def _start_busy(cordon, server, count):
    """Each connection echoes BUSY_BYTES. After a line of input, each is asked once more, and then they are closed."""
    script = f"""
        def echo(connection, size):
            connection.sendall(bytes(size))
            return len(connection.recv(size, socket.MSG_WAITALL))
        held = [socket.create_connection(("api.test", sys.argv[1])) for _ in range({count})]
        for connection in held:
            connection.settimeout(None)
            for _ in range({BUSY_BYTES >> 17}):
                echo(connection, 1 << 16)
        input("busy\\n")
        try:
            print(sum(echo(connection, 1) for connection in held))
        except ConnectionError:
            print("reset")
        for connection in held:
            connection.close()
        input()
    """
    run = cordon.popen(*cordon.run_argv(*python_argv(script, server.port), flags=allow("api.test", server.port)))
    assert read_line(run.stdout) == "busy"
    return run


def test_only_so_many_busy_connections_get_a_splicer_and_each_ends_with_its_own(cordon):
    with Listener(greeting=b"") as echo:
        run = _start_busy(cordon, echo, 10)
        assert len(splicers(run.pid)) == 8
        os.write(run.stdin.fileno(), b"\n")
        assert read_line(run.stdout) == "10"
        wait_for(lambda: not splicers(run.pid), "the splicers to end")


def test_a_splicer_that_dies_resets_its_connection(cordon):
    with Listener(greeting=b"") as echo:
        run = _start_busy(cordon, echo, 1)
        (splicer,) = splicers(run.pid)
        os.kill(splicer, signal.SIGKILL)
        assert run.communicate(b"\n\n", seconds(30))[0] == b"reset\n"


def test_a_splicer_does_not_outlive_its_keeper(cordon):
    """The server holds on to its end, so only the keeper's death can end the splicer."""
    over = threading.Event()

    def serve(connection):
        while data := connection.recv(1 << 16):
            connection.sendall(data)
        over.wait(seconds(60))

    with Server(serve) as server:
        run = _start_busy(cordon, server, 1)
        (splicer,) = splicers(run.pid)
        run.kill()
        wait_for(lambda: not alive(splicer), "the splicer to end", 20)
        over.set()


def test_a_server_on_ipv6_is_reached_by_name_and_by_host_port(cordon):
    need_ipv6()
    with Listener(("::1", 0)) as server:
        flags = [*allow("six.test", server.port, "::1"), "--host-port", server.port]
        targets = [(host, server.port) for host in ("six.test", "::1", "127.0.0.1")]
        assert greetings(cordon, *targets, flags=flags).greetings == ["hello"] * 3


def test_an_address_that_refuses_gives_way_to_the_next(cordon):
    with Listener() as server:
        flags = [*allow("api.test", server.port, "127.0.0.2"), "--resolve", "api.test=127.0.0.1"]
        assert greetings(cordon, ("api.test", server.port), flags=flags).greetings == ["hello"]
