"""`cordon allow`, `cordon revoke` and --ask, through whatever channel the provider has. The client is busybox's nc."""

import pytest

from support import Listener, read_line, seconds, wait_for
from support.network import Server, allow, read_all
from support.sandboxes import Sandbox

pytestmark = pytest.mark.declares("network_allow_list")

PINS = ["--resolve", "*.ok.test=127.0.0.1"]


@pytest.mark.core
def test_a_host_is_allowed_and_revoked_while_the_sandbox_runs(box, nc):
    with Listener() as first, Listener() as second:
        sandbox = Sandbox(box, "--allow-host", f"a.ok.test:{first.port}", *PINS)
        script = f"for t in 'a.ok.test {first.port}' 'a.ok.test {second.port}' 'b.ok.test {second.port}'; do"
        script += f" {nc} $t || echo no; done"
        assert sandbox.sh(script).stdout.split() == ["hello", "no", "no"]
        sandbox("allow", f"*.ok.test:{second.port}").ok()
        assert sandbox.sh(script).stdout.split() == ["hello", "hello", "hello"]
        sandbox("revoke", "a.ok.test").ok()
        assert sandbox.sh(script).stdout.split() == ["no", "no", "hello"]
        assert (first.connections, second.connections) == (2, 3)


def test_revoking_ends_an_open_connection(box, nc):
    resets = []

    def greet_and_wait(connection):
        connection.sendall(b"hello\n")
        try:
            read_all(connection)
        except ConnectionResetError as error:
            resets.append(error)

    with Server(greet_and_wait) as server:
        sandbox = Sandbox(box, *allow("a.ok.test", server.port))
        client = sandbox.start_sh(f"{nc} a.ok.test {server.port}; echo ended")
        assert read_line(client.stdout) == "hello"
        assert "ended 1 open connection" in sandbox("revoke", "a.ok.test").ok().stderr
        assert read_line(client.stdout) == "ended"
        wait_for(lambda: resets, "the reset of the server's end")


def test_a_sandbox_with_no_allow_list_can_be_given_one(box, nc, provider):
    if provider.name == "kubernetes":
        pytest.skip("whether a pod may listen on low ports unasked is up to its cluster")
    with Listener() as server:
        sandbox = Sandbox(box, *PINS)
        (denial,) = sandbox.sh(f"{nc} a.ok.test {server.port}").expect(1).result["denials"]
        assert (denial["remedy"], denial["remedy_now"]) == (
            "--allow-host a.ok.test",
            f"cordon allow {sandbox.id} a.ok.test",
        )
        sandbox("allow", f"a.ok.test:{server.port}").ok()
        assert sandbox.sh(f"{nc} a.ok.test {server.port}").ok().stdout == "hello\n"
        assert server.connections == 1


def test_a_connection_waits_for_the_answer(box, nc):
    with Listener() as server:
        sandbox = Sandbox(box, "--ask", *PINS, "--allow-host", f"other.ok.test:{server.port}")
        for name, verb, outcome in (("no.ok.test", "revoke", b""), ("yes.ok.test", "allow", b"hello\n")):
            client = sandbox.start_sh(f"{nc} {name} {server.port}")
            wait_for(lambda: "network_questions" in sandbox.record(), "the question")
            (question,) = sandbox.record()["network_questions"]
            assert (question["host"], server.connections, client.poll()) == (f"{name}:{server.port}", 0, None)
            sandbox(verb, question["host"]).ok()
            assert client.communicate(timeout=seconds(30))[0] == outcome
        assert server.connections == 1
