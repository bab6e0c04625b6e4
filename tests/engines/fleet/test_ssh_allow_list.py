"""Changing the allow-list of a sandbox or a run on a real sshd host."""
# ruff: noqa: F811

import json
import re

import pytest

from support import need_program, read_line, seconds, wait_for
from support.sandboxes import Sandbox
from support.ssh_fixtures import alpha, await_clean, hosts  # noqa: F401

pytestmark = [pytest.mark.as_root, pytest.mark.usefixtures("alpha")]

ON = ("--on", "alpha")


def test_the_changes_to_a_sandbox_on_a_host_are_in_the_events_here(cordon):
    sandbox = Sandbox(cordon, *ON)
    sandbox.exec("getent", "hosts", "a.test").expect(2)
    sandbox("allow", "a.test").ok()
    sandbox.exec("getent", "hosts", "a.test").ok()
    assert "no rule allowed b.test" in sandbox("revoke", "b.test").ok().stderr
    assert sandbox.events()[-3:] == ["denied", "allowed", "revoked"]
    assert [change["host"] for change in sandbox.record()["network_changes"]] == ["a.test", "b.test"]


def test_a_question_from_a_run_on_a_host_is_answered_from_here(cordon, alpha):
    report = cordon.root / "result.json"
    script = f"{need_program('curl')} -s a.test; echo $? >status"
    process = cordon.start_sh(script, flags=[*ON, "--ask", "--name", "far", "--result", report])
    run_id = re.search(r"no: cordon revoke (\w+) a.test", read_line(process.stderr))[1]
    wait_for(lambda: cordon("list", "--json").json(), "the record")
    assert [(record["id"], record["host"]) for record in cordon("list", "--json").json()] == [(run_id, "alpha")]
    assert cordon("inspect", "far", "--json").json()["network_questions"][0]["host"] == "a.test"
    cordon("revoke", "far", "a.test").ok()
    process.communicate(timeout=seconds(60))
    assert (cordon.workspace / "status").read_text() == "7\n"
    assert json.loads(report.read_bytes())["network_changes"][0]["action"] == "revoke"
    events = [event["event"] for event in cordon("events", run_id, "--json").json()]
    assert events == ["active", "asked", "revoked", "denied", "destroyed"]
    assert not cordon("list", "--json").json()
    await_clean(alpha)


def test_a_killed_run_on_a_host_leaves_the_list(cordon, alpha):
    process = cordon.start_sh("read line", flags=[*ON, "--ask"])
    wait_for(lambda: cordon("list", "--json").json(), "the record")
    process.kill()
    wait_for(lambda: not cordon("list", "--json").json(), "the record's end")
    await_clean(alpha)
