"""cordon_sandbox_connect leads to the sandbox's own loopback, and never to the host's."""

import random

import pytest

from support import read_line, wait_for
from support.sandboxes import Sandbox
from support.servers import Listener


def connect(sandbox, port, **options):
    return sandbox.cordon.outside(sandbox.cordon.programs / "connect_port", sandbox.id, port, **options)


def first_answer(sandbox, port, **options):
    """Once the server inside has started."""

    def attempt():
        done = connect(sandbox, port, **options)
        return None if "nothing in the sandbox listens" in done.stderr else done.ok()

    return wait_for(attempt, "the server inside").output


@pytest.mark.core
@pytest.mark.declares("private_loopback")
def test_bytes_cross_both_ways_and_a_half_close_is_passed_on(box, nc):
    sandbox = Sandbox(box)
    assert "nothing in the sandbox listens on port 8000" in connect(sandbox, 8000).expect(1).stderr
    # Nothing comes back before the end of the input.
    sandbox.detach(f"{nc} -l -p 8000 -e sh -c 'cat >/tmp/all; cat /tmp/all'")
    sent = random.Random(1).randbytes(3 << 20)
    assert first_answer(sandbox, 8000, input=sent) == sent


@pytest.mark.declares("private_loopback")
def test_a_connection_ends_with_its_sandbox(box, nc):
    sandbox = Sandbox(box)
    sandbox.detach(f"{nc} -ll -p 8000 -e sh -c 'echo hello; cat'")
    assert first_answer(sandbox, 8000, input=b"") == b"hello\n"
    held = box.popen(box.programs / "connect_port", sandbox.id, 8000)
    assert read_line(held.stdout) == "hello"
    sandbox("destroy").ok()
    wait_for(lambda: held.poll() is not None, "the connection's end")
    assert "destroyed" in connect(sandbox, 8000).expect(1).stderr


@pytest.mark.local
def test_the_hosts_services_are_out_of_reach(box, declared, nc):
    with Listener() as service:
        assert box.outside("sh", "-c", f"{nc} 127.0.0.1 {service.port}", input=b"").ok().stdout == "hello\n"
        own = "nothing in the sandbox listens" if "private_loopback" in declared else "no ports of its own"
        cases = [([], own), (["--net", "full"], "no ports of its own")]
        if "network_allow_list" in declared:
            cases += [(["--host-port", service.port], "leads out of the sandbox")]
        for flags, words in cases:
            done = connect(Sandbox(box, *flags), service.port).expect(1)
            assert words in done.stderr and not done.output


@pytest.mark.local
@pytest.mark.declares("network_allow_list")
def test_a_port_that_is_allowed_later_is_refused_from_then_on(box):
    sandbox = Sandbox(box)
    with Listener() as service:
        sandbox("allow", f"127.0.0.1:{service.port}").ok()
        assert "leads out of the sandbox" in connect(sandbox, service.port).expect(1).stderr
    for port in (0, 65536):
        assert "from 1 to 65535" in connect(sandbox, port).expect(1).stderr
