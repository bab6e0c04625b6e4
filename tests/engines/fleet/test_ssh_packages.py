"""The Python package's sandboxes on a real sshd host."""
# ruff: noqa: F811

import signal

import pytest

from support import read_line, wait_for
from support.build import scratch_folder
from support.packages import copy_python
from support.ssh_fixtures import alpha, hosts  # noqa: F401

pytestmark = pytest.mark.as_root

SCRIPT = """
import cordon
print(cordon.run(["id", "-un"], on="alpha").stdout, end="")
sandbox = cordon.Sandbox(on="alpha")
sandbox.files.write("/tmp/note", "far")
print(sandbox.exec("cat /tmp/note; echo ' away' >&2", shell=True, stderr=cordon.STDOUT).stdout, end="", flush=True)
sandbox.exec(["sleep", "1000"])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_sandbox_on_a_host_ends_with_its_interpreter(cordon, alpha, number):
    with scratch_folder() as folder:
        process = cordon.popen("python3", "-u", "-c", SCRIPT, env={"PYTHONPATH": copy_python(folder)})
        assert [read_line(process.stdout, 60) for _ in range(2)] == ["worker", "far away"]
        assert [record["state"] for record in alpha.cordon("list", "--json").json()] == ["active"]
        process.send_signal(number)
        wait_for(lambda: all(record["ended_at"] for record in alpha.cordon("list", "--json").json()), "its end")
        cordon("list").ok()
