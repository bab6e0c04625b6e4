"""Containers and stacks on a host whose engine the caller does not have."""

import json
from pathlib import Path

import pytest

from support import wait_for
from support.engines import IMAGE
from support.sandboxes import Sandbox
from support.ssh_fixtures import await_clean
from support.ssh_hosts import register, ssh_host
from support.terminal import Terminal

pytestmark = pytest.mark.as_root


@pytest.fixture
def docked(programs, docker_engine, cordon):
    with ssh_host(programs, "alpha", env=docker_engine.env, shared=[docker_engine.folder]) as host:
        register(cordon, host)
        yield host
        await_clean(host)
        wait_for(lambda: not docker_engine.containers(), "the containers to be removed")


def test_a_container_has_the_workspace_at_the_callers_path(cordon, docked):
    done = cordon.sh("pwd >where", flags=["--on", "alpha", "--image", IMAGE], timeout=180).ok()
    assert done.result["provider"] == "docker"
    assert (cordon.workspace / "where").read_text() == f"{cordon.workspace}\n"


def test_a_stack_comes_up_on_a_host(cordon, docked):
    idle = {"image": IMAGE, "command": "sleep 3600"}
    services = {
        "app": idle | {"working_dir": "/src", "volumes": [".:/src"]},
        "db": idle | {"environment": {"ROLE": "db"}},
    }
    stack = cordon.write("stack/compose.yaml", json.dumps({"services": services}))
    cordon.write("stack/note", "from the caller\n")
    elsewhere = cordon.write(cordon.root / "compose.yaml", stack.read_text())
    assert "outside the workspace" in cordon("create", "--on", "alpha", "--compose", elsewhere).expect(125).stderr

    sandbox = Sandbox(cordon, "--on", "alpha", "--compose", stack, "--service", "app", "--stage", timeout=300)
    assert sandbox.sh("pwd; cat note; echo made >new").ok().stdout == "/src\nfrom the caller\n"
    assert sandbox.sh("echo $ROLE", flags=["--service", "db"]).ok().stdout == "db\n"
    assert Path(sandbox.record()["remote"]["workspace"]).is_relative_to(docked.home)
    sandbox("destroy", timeout=300).ok()
    sandbox("commit").ok()
    assert (cordon.workspace / "stack/new").read_text() == "made\n"


def test_a_container_on_a_host_cannot_reach_the_clipboard_through_a_second_terminal(cordon, docked):
    script = r"printf '<\033]52;c;ZHVtbXk=\007plain>' >&2"
    argv = cordon.run_argv("sh", "-c", script, flags=["--on", "alpha", "--image", IMAGE])
    with Terminal(lambda device: None, 24, 80) as second:
        assert cordon.terminal(*argv, stderr=second.device).wait(180) == 0
        assert second.expect("<.*>")[0] == "<plain>"
