"""A guarded file that a command writes on a real sshd host comes back, and waits for the user."""
# ruff: noqa: F811

import re

import pytest

from support.ssh_fixtures import alpha, hosts  # noqa: F401

pytestmark = pytest.mark.as_root


def test_it_is_neither_lost_nor_in_place(cordon, alpha):
    said = cordon.sh("echo planted >.mcp.json", flags=["--on", "alpha"]).ok().stderr
    assert not (cordon.workspace / ".mcp.json").exists()
    (stage,) = re.findall(r"`cordon commit (\w+) --held`", said)
    cordon("commit", stage, "--held").ok()
    assert (cordon.workspace / ".mcp.json").read_text() == "planted\n"
