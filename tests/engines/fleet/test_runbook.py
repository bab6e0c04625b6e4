"""The runbook's own config, profile and commands, against a real sshd host with Docker and Compose."""

import re

import pytest

from support import REPOSITORY, engines, wait_for
from support.fleet import columns, cordon_pids, kill_together, without_engines
from support.schemas import report
from support.ssh_hosts import ACCOUNT, register, ssh_host

pytestmark = pytest.mark.as_root

SCRIPTS = "Move ssh-and-compose scripts to a profile"
STACK = f"""
services:
  app: {{image: "{engines.IMAGE}", command: sleep 600, network_mode: none}}
"""


def blocks(heading, language):
    guides = "".join((REPOSITORY / "docs/guides" / name).read_text() for name in ("hosts.md", "operations.md"))
    section = guides.split(f"\n## {heading}\n")[1].split("\n#")[0]
    return [text for _, text in re.findall(rf"^( *)```{language}\n(.*?)^\1```", section, re.DOTALL | re.MULTILINE)]


def follow(cordon, commands):
    path = f"{cordon.programs}:{cordon.env['PATH']}"
    return cordon.outside("sh", "-exc", commands, env={"PATH": path}, timeout=600).ok()


@pytest.fixture
def host(programs, cordon, docker_engine):
    shared = {"env": docker_engine.env, "shared": [docker_engine.folder]}
    with ssh_host(programs, "build1", user="root", **shared) as running:
        register(without_engines(cordon), running)
        (config,) = blocks("Add a host", "yaml")
        cordon.config(config.replace("ci@build1.example.com", f"{ACCOUNT}@build1.test").replace("example.com", "test"))
        cordon.write("compose.yaml", STACK)
        cordon.write("e2e.sh", "#!/bin/sh\nmkdir reports && echo fine >reports/result\n", 0o755)
        cordon.write(cordon.home / ".config/cordon/profiles/shop-e2e.yaml", *blocks(SCRIPTS, "yaml"))
        yield running
        wait_for(lambda: not docker_engine.containers() and not running.leftovers(), "the host to be clean", 120)


def test_a_host_is_added_tested_used_and_reaped(cordon, host):
    assert "Linux" in follow(cordon, *blocks("Add a host", "sh")).stdout
    assert "passed on build1" in follow(cordon, *blocks("Run the canary", "sh")).stderr
    follow(cordon, blocks(SCRIPTS, "sh")[1])
    assert (cordon.workspace / "reports/result").read_text() == "fine\n"
    follow(cordon, *blocks("Reap", "sh"))


def test_a_stack_that_a_power_cut_left_on_a_host_is_reaped(cordon, host, docker_engine):
    cordon("create", "--profile", "shop-e2e", "--name", "e2e", timeout=300).ok()
    inventory = report(cordon, "hosts", "--on", "build1")[0]["status"]["inventory"]
    assert columns(inventory, "kind", "standing") == [("sandbox", "in_use"), ("stack", "in_use")]
    assert report(cordon, "reap-stale", "--apply") == []
    kill_together(cordon_pids(host))
    assert ("build1", "stack", "orphaned") in columns(report(cordon, "stale"), "host", "kind", "standing")
    follow(cordon, *blocks("Reap", "sh"))
    assert not docker_engine.containers() and report(cordon, "stale") == []
    assert cordon("inspect", "e2e", "--json").json()["state"] == "failed"
