"""An allow-list, through whatever channel the provider has. The client is busybox's nc."""

import contextlib
import hashlib
import random
import socket

import pytest

from support import Listener, free_port, read_line, seconds, wait_for
from support.network import Proxy, Server, allow, read_all, remedies

pytestmark = pytest.mark.declares("network_allow_list")


@pytest.mark.core
def test_an_allowed_name_is_reached_and_a_denied_one_is_reported(box, nc):
    with Listener() as server, Listener() as other:
        flags = [*allow("*.ok.test", server.port), "--deny-host", "bad.ok.test"]
        names = "a.ok.test A.OK.TEST. ok.test notok.test a.ok.test.no.test bad.ok.test"
        script = f"for name in {names}; do {nc} $name {server.port} || echo no; done; {nc} a.ok.test {other.port}"
        done = box.sh(script, flags=flags).expect(1)
        assert done.stdout.split() == ["hello"] * 2 + ["no"] * 4
        assert (server.connections, other.connections) == (2, 0)
    assert set(remedies(done)) >= set(names.split()[2:])
    assert "network" in done.result["denials_observed"]
    assert done.result["enforcement"]["network"]["status"] == "active"


@pytest.mark.once
def test_a_server_that_is_down_refuses_the_connect(box, nc, provider):
    if provider.name in ("gvisor", "compose", "kubernetes"):
        pytest.skip("the guest has no raw socket there, and accepts a client first")
    with Listener() as up, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        ports = (up.port, down.getsockname()[1])
        flags = [word for port in ports for word in ("--host-port", port, *allow("ok.test", port))]
        checks = (f"{nc} {host} {port} -e true 2>&1 && echo up" for host in ("127.0.0.1", "ok.test") for port in ports)
        done = box.sh("; ".join(checks), flags=flags).expect(1)
        assert [line.split()[-1] for line in done.stdout.splitlines()] == ["up", "refused"] * 2
        wait_for(lambda: up.connections == 2, "one connection for each check")


def test_the_usual_ports_can_be_allowed(box, nc):
    """They are low ones, which the guest needs the provider's leave to listen on."""
    with Listener() as server, Proxy(server.port) as proxy:
        script = f"{nc} ok.test 80; {nc} ok.test 443"
        done = box.sh(script, flags=["--allow-host", "ok.test"], env={"HTTPS_PROXY": proxy.url})
    assert done.ok().stdout == "hello\nhello\n"


def test_bytes_and_a_half_close_pass_each_way(box, nc):
    data = random.Random(1).randbytes(4 << 20)
    box.write("data", data)
    with Server(lambda connection: connection.sendall(read_all(connection)[::-1])) as server:
        done = box.sh(f"{nc} ok.test {server.port} <data | md5sum", flags=allow("ok.test", server.port))
    assert done.ok().stdout.split()[0] == hashlib.md5(data[::-1]).hexdigest()


def test_a_server_on_localhost_can_have_a_port_that_also_leads_outward(box, nc):
    with Listener() as server:
        script = f"{nc} ok.test {server.port} && ./probe talk {server.port}"
        assert box.sh(script, flags=allow("ok.test", server.port)).ok().stdout == "hello\nok\n"


def test_a_published_server_is_reached_from_the_host(box, nc):
    port = free_port()
    run = box.start_sh(f"echo started; {nc} -l -p 8000 -e echo inside; read line", flags=["--publish", f"{port}:8000"])
    assert read_line(run.stdout, 120) == "started"

    def answer():
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port), seconds(30)) as c:
            return read_all(c)

    assert wait_for(answer, "the server inside") == b"inside\n"
