"""Denials on real sshd hosts."""

import pytest

from support import read_line, wait_for
from support.sandboxes import Sandbox
from support.ssh_fixtures import alpha, hosts  # noqa: F401

pytestmark = [pytest.mark.as_root, pytest.mark.usefixtures("alpha")]

FLAGS = ("--on", "alpha", "--allow-host", "ok.test")
SCRIPT = "getent hosts no.test; read line"


@pytest.mark.parametrize("verb", ["run", "exec"])
def test_a_denial_on_a_host_is_told_here_while_the_command_runs(cordon, verb):
    sandbox = Sandbox(cordon, *FLAGS) if verb == "exec" else None
    process = sandbox.start_sh(SCRIPT) if sandbox else cordon.start_sh(SCRIPT, flags=FLAGS)
    assert read_line(process.stderr).startswith("cordon: network denied: no.test")
    if sandbox:
        wait_for(lambda: "denied" in sandbox.events(), "the event")
    assert b"no.test" not in process.communicate(b"\n")[1] and process.returncode == 0
