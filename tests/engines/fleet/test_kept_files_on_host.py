"""What a sandbox on a real sshd host leaves in its private home."""
# ruff: noqa: F811

import re
from pathlib import Path

import pytest

from support.sandboxes import Sandbox
from support.ssh_fixtures import alpha, hosts  # noqa: F401

pytestmark = pytest.mark.as_root


def test_the_files_are_kept_on_the_host_and_named_here(cordon, alpha):
    script = "echo notes >~/notes; touch ../beside"
    sandbox = Sandbox(cordon, "--on", "alpha")
    sandbox.sh(script).expect(1)
    for said in (cordon.sh(script, flags=["--on", "alpha"]).expect(1).stderr, sandbox("destroy").ok().stderr):
        (copy,) = re.findall(r"a copy is kept on \S+ for 7 days: (.*)", said)
        assert Path(copy).is_relative_to(alpha.home)
        assert Path(copy, "notes").read_text() == "notes\n"
