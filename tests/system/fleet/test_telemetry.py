"""hosts, stale, reap-stale, canary and placement, as far as one machine goes. See also engines/fleet/test_fleet.py."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from support import wait_for
from support.fleet import checks, columns, kill_together, without_engines
from support.hub import Hub, hub_helpers
from support.sandboxes import Sandbox, family, leftovers
from support.schemas import report
from support.waiting import read_line

once = pytest.mark.once
ID = "0123456789ab"


@pytest.fixture(autouse=True)
def _no_engines(cordon):
    without_engines(cordon)


def profile(cordon, placement):
    text = f"id: placed\nversion: 1\nplacement: {json.dumps(placement)}\n"
    cordon.write(cordon.home / ".config/cordon/profiles/placed.yaml", text)
    return ["--profile", "placed"]


@once
def test_hosts_measures_this_one_and_leaves_production_alone(cordon):
    cordon.config("hosts:\n  live: {ssh: live.test, production: true, labels: [eu]}\n")
    sandbox = Sandbox(cordon, "--name", "busy")
    local, live = report(cordon, "hosts")
    status, disk = local["status"], os.statvfs(cordon.state)
    assert (local["name"], local["state"], status["hostname"]) == ("local", "up", socket.gethostname())
    assert status["cpus"] == len(os.sched_getaffinity(0))
    assert status["memory"]["total_bytes"] == int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    assert status["disk"]["total_bytes"] == disk.f_blocks * disk.f_frsize
    assert status["counts"] == {"sandboxes": 1, "containers": None, "running_containers": None, "orphans": 0}
    assert columns(status["inventory"], "name", "sandbox", "standing") == [("busy", sandbox.id, "in_use")]
    assert (live["state"], live["labels"], live["status"]) == ("production", ["eu"], None)
    assert not (cordon.state / "ssh").exists()
    assert "busy" in cordon("hosts", "--inventory").ok().stdout
    assert [host["name"] for host in report(cordon, "hosts", "--on", "EU")] == ["live"]


def test_a_dead_keeper_is_found_and_then_reaped_and_a_live_one_is_not(cordon):
    living, dead = Sandbox(cordon), Sandbox(cordon)
    kill_together([dead.record()["keeper_pid"]])
    found = [("folder", dead.id, "orphaned"), ("sandbox", dead.id, "orphaned")]
    assert columns(report(cordon, "stale"), "kind", "sandbox", "standing") == found
    assert columns(report(cordon, "reap-stale"), "outcome") == [("would_remove",)] * 2
    assert "--apply" in cordon("reap-stale").ok().stderr
    assert columns(report(cordon, "stale"), "kind", "sandbox", "standing") == found
    assert columns(report(cordon, "reap-stale", "--apply"), "outcome") == [("removed",)] * 2
    assert report(cordon, "stale") == []
    assert not (cordon.state / "sandboxes" / dead.id).exists()
    assert dead.record()["state"] == "failed"
    living.exec("true").ok()


def private_folder_of_a_run(cordon):
    """The run lasts until its stdin is closed."""
    process = cordon.start_sh('echo "$TMPDIR"; exec cat', flags=["--tier", "basic"])
    folder = Path(read_line(process.stdout).strip()).parent
    cordon.at_exit(shutil.rmtree, folder, True)
    return process, folder


def test_the_private_folder_of_a_run_that_was_killed_with_its_cleaner_is_reaped(cordon):
    (_, in_use), (dead, left) = private_folder_of_a_run(cordon), private_folder_of_a_run(cordon)
    kill_together(family(dead.pid))
    assert columns(report(cordon, "stale"), "kind", "place", "name") == [("folder", str(left.parent), left.name)]
    assert report(cordon, "reap-stale", "--apply", env={"CORDON_STATE_DIR": cordon.root / "another"}) == []
    assert left.exists()
    assert columns(report(cordon, "reap-stale", "--apply"), "name", "outcome") == [(left.name, "removed")]
    assert (left.exists(), in_use.exists()) == (False, True)


@once
def test_what_is_only_old_is_listed_and_never_reaped(cordon):
    sandbox = Sandbox(cordon)
    stage = cordon.sh("echo work >new", flags=["--stage"]).ok().result["stage"]
    assert report(cordon, "stale") == []
    old = report(cordon, "stale", "--older-than", "0s")
    assert columns(old, "kind", "sandbox", "standing") == [("sandbox", sandbox.id, "in_use"), ("stage", stage, "kept")]
    assert report(cordon, "reap-stale", "--apply") == []
    sandbox.exec("true").ok()
    cordon("commit", stage).ok()
    assert (cordon.workspace / "new").read_text() == "work\n"


@once
def test_only_folders_of_cordons_own_are_reaped_and_no_link_is_followed(cordon):
    precious = cordon.write(cordon.root / "precious/file")
    orphans = [f"containers/cordon-{ID}", f"outputs/{ID}", f"sandboxes/{ID}"]
    for orphan in orphans:
        cordon.symlink(cordon.state / orphan / "link", precious.parent)
    others = [cordon.mkdir(cordon.state / name) for name in ("containers/mine", "outputs/notes", f"stages/{ID}")]
    others += [
        cordon.symlink(cordon.state / name, precious.parent) for name in ("outputs/ba9876543210", "pods/cordon-a")
    ]
    reaped = report(cordon, "reap-stale", "--apply")
    assert sorted(f"{resource['place']}/{resource['name']}" for resource in reaped) == orphans
    assert not any((cordon.state / orphan).exists() for orphan in orphans)
    assert all(path.exists() for path in (precious, *others))


@once
def test_an_engine_that_does_not_answer_is_not_taken_for_an_empty_one(cordon):
    cordon.env["DOCKER_HOST"] = f"unix://{cordon.root}/absent"
    assert "local: cannot list each container" in cordon("stale").expect(1).stderr
    assert report(cordon, "hosts")[0]["status"]["problems"]


def test_the_canary_passes_saves_its_report_and_leaves_nothing(cordon):
    before = set(cordon.home.iterdir())
    canary = report(cordon, "canary")
    passed = {name for name, status in checks(canary).items() if status == "passed"}
    assert passed >= {"work", "read_outside", "write_outside", "read_only_grant", "network", "timeout", "teardown"}
    assert ("memory_limit" in passed) == ("limit_memory" in cordon.capabilities("native"))
    assert (canary["passed"], canary["provider"]) == (True, "native")
    free = [canary[when]["memory"]["available_bytes"] for when in ("before", "after")]
    assert canary["deltas"]["memory_available_bytes"] == free[1] - free[0]
    assert canary["deltas"]["sandboxes"] == 0
    assert json.loads(Path(canary["saved_as"]).read_text()) == canary
    assert cordon("inspect", canary["sandbox"], "--json").json()["profile"] == "sandbox-canary"
    assert (leftovers(cordon), set(cordon.home.iterdir())) == ([], before)


@once
def test_the_canary_fails_where_there_are_no_walls(cordon):
    canary = report(cordon, "canary", "--mode", "disabled", status=1)
    failed = {name for name, status in checks(canary).items() if status == "failed"}
    assert failed >= {"read_outside", "write_outside", "read_only_grant", "network", "abstract_socket", "host_process"}
    assert not canary["passed"]


@once
def test_the_hub_gets_the_canarys_report(cordon):
    with Hub() as hub:
        cordon.config(f"hub: {hub.url}\n")
        canary = report(cordon, "canary")
        (sent,) = wait_for(
            lambda: [one for one in hub.progress() if one["event_type"] == "canary.report"], "the report"
        )
        wait_for(lambda: not hub_helpers(cordon), "the delivery process to end")
    assert sent["detail"].items() >= canary.items() and "passed on local" in sent["summary"]


@once
def test_the_canary_finds_the_holes_that_a_profile_makes(cordon):
    holes = "id: sandbox-canary\nversion: 1\nempty_workspace: true\nnet: full\nenv: [CORDON_CANARY_DECOY]\n"
    cordon.write(cordon.home / ".config/cordon/profiles/canary.yaml", holes)
    found = checks(report(cordon, "canary", status=1))
    assert (found["network"], found["environment"], found["read_outside"]) == ("failed", "failed", "passed")


@once
def test_a_sandbox_that_is_refused_fails_the_canary_and_old_reports_make_way(cordon):
    old = [cordon.write(cordon.state / f"canary/2001-01-01T00-00-00.{number:03}Z-local.json") for number in range(200)]
    cordon.config("min_tier: process\n")
    canary = report(cordon, "canary", "--tier", "basic", status=1)
    assert checks(canary) == {"create": "failed", "leftovers": "passed"}
    assert sorted((cordon.state / "canary").iterdir()) == [*old[1:], Path(canary["saved_as"])]


@once
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["hosts", "--on", "lvie"], "did you mean 'live'?"),
        (["reap-stale", "--apply", "--on", "$(reboot)"], "no host has the name or label '$(reboot)'"),
        (["stale", "--older-than", "soon"], "--older-than"),
        (["canary", "--on", "live"], "production"),
        (["canary", "--tier", "high"], "'high'"),
        (["explain", "--on", "elsewhere"], "no host has the name or label 'elsewhere'"),
        (["explain", "--on", "live"], "no host fits: live (--on): it is marked `production: true`"),
    ],
)
def test_bad_input_is_named_and_nothing_is_made(cordon, arguments, words):
    cordon.config("hosts:\n  live: {ssh: live.test, production: true}\n")
    assert words in cordon(*arguments).expect(125).stderr
    assert not list(cordon.state.glob("*"))


@once
def test_placement_falls_back_to_this_host_and_says_why(cordon):
    cordon.config("hosts:\n  live: {ssh: live.test, production: true, labels: [big]}\n")
    flags = profile(cordon, {"prefer": ["gpu", "big"], "fallback": ["Local", "live"]})
    plan = cordon("explain", *flags, "--json").json()
    verdicts = [(host["host"], host["asked_by"], host["taken"]) for host in plan["placement"]]
    assert verdicts == [("gpu", "prefer", False), ("live", "prefer", False), ("local", "fallback", True)]
    assert (plan["host"], plan["provider"]) == ("local", "native") and plan["paths"]
    assert "no host has that name or label" in cordon("explain", *flags).ok().stdout
    assert "placement" not in cordon("explain", *flags, "--json", env={"CORDON_HOST": "local"}).json()


@once
def test_a_long_list_of_hosts_that_do_not_fit_is_cut_and_counted(cordon):
    flags = profile(cordon, {"prefer": [f"absent-{number}" for number in range(100)]})
    message = cordon("explain", *flags).expect(125).stderr
    shown = message.count("(prefer)")
    assert "absent-0 (prefer): no host has" in message and message.endswith(f"; and {100 - shown} more\n")
