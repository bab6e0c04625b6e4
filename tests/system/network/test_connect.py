"""A connect through the gate ends as it would outside: port checks and wait-for-it loops tell the truth."""

import errno
import os
import socket

import pytest

from support import Listener, free_port, need_program, read_line, seconds, wait_for
from support.network import allow, greetings, need_ipv6, own_network, python, python_argv, read_all

pytestmark = pytest.mark.once

IP_MINTTL = 21

# Each takes a host and a port, and prints "up", "refused" or "timeout".
PYTHON = """
import socket, sys
try:
    socket.create_connection((sys.argv[1], sys.argv[2]), float(sys.argv[3]) or None).close()
    print("up")
except ConnectionRefusedError:
    print("refused")
except TimeoutError:
    print("timeout")
"""
NODE = """
const end = (word) => { console.log(word); socket.destroy(); };
const [host, port, limit] = process.argv.slice(1);
const socket = require("net").connect({ host, port, family: 4, timeout: limit * 1000 }, () => end("up"));
socket.on("timeout", () => end("timeout"));
socket.on("error", (error) => end(error.code == "ECONNREFUSED" ? "refused" : error));
"""
BASH = """
said=$(timeout "$3" bash -c ": </dev/tcp/$1/$2" 2>&1)
case $?$said in 0) echo up ;; 124) echo timeout ;; *refused*) echo refused ;; esac
"""
NC = """
said=$(timeout "$3" busybox nc "$1" "$2" -e true 2>&1)
case $?$said in 0) echo up ;; 124) echo timeout ;; *refused*) echo refused ;; esac
"""
CHECKS = {
    "python": ["python3", "-c", PYTHON],
    "node": ["node", "-e", NODE],
    "bash": ["bash", "-c", BASH, "check"],
    "busybox": ["sh", "-c", NC, "check"],
}


def bound(address="127.0.0.1"):
    """Refuses connections, and keeps its port from everyone else."""
    holder = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    holder.bind((address, 0))
    return holder, holder.getsockname()[1]


def set_silent(listener, silent):
    """A silent listener drops every SYN, as a firewall would."""
    listener.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255 if silent else 0)


def count_waiting(listener):
    listener.setblocking(False)
    for count in range(1000):
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count
    return None


@pytest.mark.parametrize("client", CHECKS)
def test_a_port_check_gets_what_it_would_outside(cordon, client):
    need_program(client)
    (up, up_port), (down, down_port), (silent, silent_port) = bound(), bound(), bound()
    with up, down, silent:
        up.listen()
        silent.listen()
        set_silent(silent, True)
        ports = (up_port, down_port, silent_port)
        flags = [word for port in ports for word in ("--host-port", port, *allow("api.test", port))]
        script = 'host=$1; shift; "$@" $host {} 0; "$@" $host {} 0; "$@" $host {} 0.3'.format(*ports)
        argv = lambda host: ["sh", "-c", script, "sh", host, *CHECKS[client]]  # noqa: E731
        assert cordon.outside(*argv("127.0.0.1")).ok().stdout.split() == ["up", "refused", "timeout"]
        assert count_waiting(up) == 1
        for host in ("localhost", "api.test"):
            assert cordon.run(*argv(host), flags=flags).ok().stdout.split() == ["up", "refused", "timeout"]
            assert count_waiting(up) == 1


@pytest.mark.as_root
@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_a_server_that_is_down_refuses_under_every_kind_of_address_rule(cordon, provider):
    need_ipv6()
    hosts = ["192.0.2.1", "198.51.100.1", "2001:db8::1", "2001:db8:1::1", "::1", "::ffff:192.0.2.1"]
    rules = ["192.0.2.1", "198.51.100.0/24", "[2001:db8::1]", "[2001:db8:1::/64]"]
    flags = ["--provider", provider, "--host-port", "81"]
    flags += [word for rule in rules for word in ("--allow-host", f"{rule}:80")]
    targets = [(host, 81 if host == "::1" else 80) for host in hosts]
    with own_network(*hosts[:2], *(f"{host}/128 nodad" for host in hosts[2:4])):
        assert greetings(cordon, *targets, flags=flags).greetings == ["ConnectionRefusedError"] * 6
        with Listener(("0.0.0.0", 80)) as four, Listener(("::", 80)) as six, Listener(("::1", 81)) as local:
            assert greetings(cordon, *targets, flags=flags).greetings == ["hello"] * 6
            assert (four.connections, six.connections, local.connections) == (3, 2, 1)


def test_a_wait_for_it_loop_ends_when_the_server_comes_up_and_connects_once(cordon):
    server, port = bound()
    loop = f"until (: </dev/tcp/localhost/{port}) 2>/dev/null; do echo waiting; read -r; done; echo up"
    with server:
        run = cordon.popen(*cordon.run_argv("bash", "-c", loop, flags=["--host-port", port]))
        for _ in range(3):
            assert read_line(run.stdout) == "waiting"
            os.write(run.stdin.fileno(), b"\n")
        assert read_line(run.stdout) == "waiting"
        server.listen()
        assert run.communicate(b"\n", seconds(30))[0] == b"up\n"
        assert count_waiting(server) == 1


def attempts_on(port):
    """How many sockets of this network are in SYN_SENT towards the port."""
    with open("/proc/net/tcp") as table:
        return sum(line.split()[2].endswith(f":{port:04X}") and line.split()[3] == "02" for line in table)


def test_a_slow_server_holds_up_only_its_own_client_and_an_abandoned_attempt_is_dropped(cordon):
    script = """
        import errno, select
        slow, abandoned = socket.socket(), socket.socket()
        for client in (slow, abandoned):
            client.setblocking(False)
            assert client.connect_ex(("127.0.0.1", int(sys.argv[1]))) == errno.EINPROGRESS
        print(greeting("127.0.0.1", sys.argv[2]), select.select([], [slow, abandoned], [], 0)[1])
        input()
        abandoned.close()
        select.select([], [slow], [])
        print(slow.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
    """
    slow, port = bound()
    with slow, Listener() as quick:
        slow.listen()
        set_silent(slow, True)
        flags = ["--host-port", port, "--host-port", quick.port]
        run = cordon.popen(*cordon.run_argv(*python_argv(script, port, quick.port), flags=flags))
        assert read_line(run.stdout) == "hello []"
        wait_for(lambda: attempts_on(port) == 2, "the gate to dial")
        os.write(run.stdin.fileno(), b"\n")
        wait_for(lambda: attempts_on(port) == 1, "the gate to drop the abandoned attempt")
        set_silent(slow, False)
        assert read_line(run.stdout) == "0"
        assert count_waiting(slow) == 1


def test_a_client_with_the_highest_hop_limit_makes_one_connection_too(cordon):
    script = """
        client = socket.socket()
        client.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 255)
        client.connect(("127.0.0.1", int(sys.argv[1])))
        print(client.makefile().readline().strip(), greeting("127.0.0.1", sys.argv[1]))
    """
    with Listener() as server:
        assert python(cordon, script, server.port, flags=["--host-port", server.port]).ok().stdout == "hello hello\n"
        assert server.connections == 2


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_published_port_is_open_only_while_its_server_listens(cordon, host):
    need_ipv6()
    script = """
        while input("closed\\n"):
            with socket.create_server((sys.argv[1], 8000), family=socket.getaddrinfo(sys.argv[1], 0)[0][0]) as server:
                print("open")
                server.accept()[0].sendall(b"inside")
                input()
    """
    port = free_port()
    run = cordon.popen(*cordon.run_argv(*python_argv(script, host), flags=["--publish", f"{port}:8000"]))

    def is_refused():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == errno.ECONNREFUSED

    assert read_line(run.stdout) == "closed" and is_refused()
    for _ in range(2):
        assert "in use" in cordon.run("true", flags=["--publish", port]).expect(125).stderr
        os.write(run.stdin.fileno(), b"serve\n")
        assert read_line(run.stdout) == "open"
        with socket.create_connection(("127.0.0.1", port), seconds(30)) as connection:
            assert read_all(connection) == b"inside"
        os.write(run.stdin.fileno(), b"\n")
        assert read_line(run.stdout) == "closed"
        wait_for(is_refused, "the port to close")
