"""What a profile does to a long-lived sandbox: inputs, set-up, readiness, outputs, teardown and TTLs."""

import json
import time
from pathlib import Path

import pytest

from support.sandboxes import Sandbox, Sleeper, keepers, leftovers
from support.waiting import read_line, wait_for

pytestmark = pytest.mark.once


def profile(cordon, **keys):
    cordon.write(cordon.home / ".config/cordon/profiles/job.yaml", json.dumps({"id": "job", "version": "2"} | keys))
    return "--profile", "job"


def failure(cordon, *flags):
    done = cordon("create", *flags).expect(125)
    [record] = cordon("list", "--json").json()
    assert record["state"] == "failed" and record["cause"] in done.stderr
    assert not leftovers(cordon) and not keepers(cordon)
    return done.stderr


def test_set_up_runs_inside_in_order_with_the_inputs_as_text(cordon):
    flags = profile(
        cordon,
        inputs={"word": {"type": "string", "required": True}, "count": {"type": "integer", "default": 3}},
        setup=['echo "$CORDON_INPUT_WORD" >/tmp/log', 'echo "$CORDON_INPUT_COUNT" >>/tmp/log'],
    )
    sandbox = Sandbox(cordon, *flags, "--input", "word=$(touch planted); x")
    assert (sandbox.record()["state"], sandbox.record()["profile"], sandbox.record()["profile_version"]) == (
        "ready",
        "job",
        "2",
    )
    assert sandbox.exec("cat", "/tmp/log").ok().stdout == "$(touch planted); x\n3\n"
    assert "word" in cordon("create", *flags).expect(125).stderr
    assert "count" in cordon("create", *flags, "--input", "word=a", "--input", "count=many").expect(125).stderr


def test_create_waits_for_a_service_that_the_set_up_left_running(cordon):
    service = "(until [ -e /tmp/asked ]; do sleep 0.02; done; echo noise >&2; touch /tmp/up; sleep 600) &"
    sandbox = Sandbox(cordon, *profile(cordon, setup=[service], readiness="test -e /tmp/up || ! touch /tmp/asked"))
    sandbox.exec("test", "-e", "/tmp/up").ok()
    assert [(entry["label"], entry["state"]) for entry in sandbox.execs().values()] == [("setup", "lingering")]


def test_a_failed_set_up_is_quoted_and_torn_down(cordon):
    sleeper = Sleeper()
    setup = [f"{sleeper} &", "echo no such package >&2; exit 4", "touch too-far"]
    said = failure(cordon, *profile(cordon, setup=setup, teardown=["touch torn-down"]))
    assert "setup command 2" in said and "exited with 4: no such package" in said
    assert not sleeper.pids() and (cordon.workspace / "torn-down").exists()
    assert not (cordon.workspace / "too-far").exists()


def test_a_sandbox_that_never_becomes_ready_fails(cordon):
    assert "not ready within 300ms" in failure(
        cordon, *profile(cordon, readiness={"command": "false", "timeout": "300ms"})
    )


@pytest.mark.parametrize("how", ["destroy", "creator killed"])
def test_a_set_up_that_hangs_can_be_given_up(cordon, how):
    sleeper = Sleeper()
    creator = cordon.start("create", "--name", "web", *profile(cordon, setup=[str(sleeper)]))
    sleeper.await_count(1)
    assert cordon("inspect", "web", "--json").json()["state"] == "provisioning"
    assert "not ready yet" in cordon("exec", "web", "--", "true").expect(125).stderr
    if how == "destroy":
        cordon("destroy", "web").ok()
        assert creator.wait(30) == 125
    else:
        creator.kill()
    wait_for(lambda: not keepers(cordon), "the keeper to end")
    assert cordon("inspect", "web", "--json").json()["state"] == ("destroyed" if how == "destroy" else "failed")
    assert not sleeper.pids() and not leftovers(cordon)


@pytest.mark.parametrize("ending", [["destroy"], ["extend", "--ttl", "1ms"]])
def test_outputs_are_collected_before_the_teardown(cordon, ending):
    flags = profile(cordon, outputs=["out/report", "missing", "dist"], teardown=["exit 9", "rm -r out dist"])
    sandbox = Sandbox(cordon, *flags)
    sandbox.sh("mkdir -p out dist/bin; echo 1 >out/report; echo 2 >dist/bin/tool; chmod 755 dist/bin/tool").ok()
    done = sandbox(*ending).ok()
    record = sandbox.await_state("destroyed")
    outputs = Path(record["outputs"])
    assert (outputs / "out/report").read_text() == "1\n" and (outputs / "dist/bin/tool").stat().st_mode & 0o100
    assert not (cordon.workspace / "dist").exists()
    assert "'missing'" in record["warnings"][0] and "teardown command 1" in record["warnings"][1]
    assert ending != ["destroy"] or (str(outputs) in done.stderr and "exited with 9" in done.stderr)


def test_an_output_that_is_a_link_leads_no_other_output_astray(cordon):
    outside = cordon.mkdir(cordon.root / "outside")
    sandbox = Sandbox(
        cordon, *profile(cordon, outputs=["out", "out/link/file"]), "--mount", f"{cordon.mkdir('real')}:{outside}:rw"
    )
    sandbox.sh(f"mkdir out && ln -s {outside} out/link && echo 1 >out/link/file").ok()
    assert "'out/link/file' was not collected" in sandbox("destroy").ok().stderr
    assert not list(outside.iterdir())


def test_the_profiles_maximum_bounds_the_whole_life(cordon):
    flags = profile(cordon, ttl={"default": "10m", "max": "1h"})
    assert "maximum" in cordon("create", *flags, "--ttl", "61m").expect(125).stderr
    sandbox = Sandbox(cordon, *flags)
    first = sandbox.record()["expires_at"]
    assert "maximum" in sandbox("extend", "--ttl", "2h").expect(125).stderr
    assert sandbox.record()["expires_at"] == first
    time.sleep(0.01)
    assert "extended only until" in sandbox("extend", "--ttl", "1h").ok().stderr
    assert sandbox.record()["expires_at"] > first


def test_an_idle_sandbox_expires_and_a_busy_one_does_not(cordon):
    flags = profile(cordon, ttl={"idle": "4s"})
    busy = Sandbox(cordon, *flags)
    command = busy.start_sh("echo up; cat")
    assert read_line(command.stdout) == "up"
    assert Sandbox(cordon, *flags).await_state("destroyed")["cause"] == "it was idle for 4s"
    assert busy.record()["state"] == "active"
    command.communicate(timeout=30)
    assert busy.await_state("destroyed")["end_reason"] == "expired"


def test_a_placement_elsewhere_is_refused(cordon):
    flags = profile(cordon, placement={"prefer": ["far"]})
    assert "no host fits: far" in cordon("create", *flags).expect(125).stderr
    assert Sandbox(cordon, *flags, "--on", "local").record()["host"] == "local"


@pytest.mark.parametrize("method", ["overlay", "copy"])
def test_a_stage_outlives_the_ttl_but_not_a_failed_set_up(cordon, method):
    flags = ["--stage", "--stage-method", method]
    failure(cordon, *flags, *profile(cordon, setup=["touch half-done; false"]))
    [failed] = cordon("list", "--json").json()
    assert not failed["staged"] and not (cordon.state / "stages" / failed["id"]).exists()

    sandbox = Sandbox(cordon, *flags)
    assert f"staged as {sandbox.id}" in sandbox.created.stderr
    sandbox.exec("touch", "work").ok()
    sandbox("extend", "--ttl", "1ms").ok()
    assert sandbox.await_state("destroyed")["staged"] and not (cordon.workspace / "work").exists()
    sandbox("commit").ok()
    assert (cordon.workspace / "work").exists() and not sandbox.record()["staged"]
