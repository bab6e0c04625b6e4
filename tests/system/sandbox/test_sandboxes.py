"""The life of a long-lived sandbox: its record, its events, its TTL and its end."""

import ctypes
import json
import os
import re
import signal
import socket
import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from support.sandboxes import Sandbox, Sleeper, keepers, leftovers, wake_ups
from support.waiting import alive, read_line, wait_for

PTRACE_ATTACH = 16
LIFE = ["requested", "provisioning", "ready", "active", "destroying", "destroyed"]


def seconds_of(record, field):
    return datetime.fromisoformat(record[field].replace("Z", "+00:00")).timestamp()


def refused(done, words):
    assert words in done.expect(125).stderr and not done.stdout


def test_create_prints_the_id_alone_and_the_record_has_every_field(cordon):
    sandbox = Sandbox(cordon, "--name", "web", "--actor", "agt", "--metadata", "task=a b")
    assert re.fullmatch(r"[0-9a-f]{12}\n", sandbox.created.stdout)
    [record] = cordon("list", "--json").json()
    expected = {"schema_version": 1, "id": sandbox.id, "name": "web", "state": "ready", "profile": None,
                "host": "local", "actor": "agt", "tier": "process", "provider": "native", "staged": False,
                "reachable": True, "metadata": {"task": "a b"}}  # fmt: skip
    assert expected.items() <= record.items() <= sandbox.record().items()
    assert 3600 <= seconds_of(record, "expires_at") - seconds_of(record, "created_at") < 3700
    assert sandbox.record()["enforcement"]["filesystem"]["status"] == "active"
    assert sandbox.id in cordon("list").ok().stdout and "native" in sandbox("inspect").ok().stdout


def test_each_change_of_state_is_an_event_with_its_actor(cordon):
    sandbox = Sandbox(cordon, "--actor", "agt")
    sandbox.exec("true").ok()
    sandbox.exec("true").ok()
    assert sandbox.record()["state"] == "active"
    sandbox("destroy", "--actor", "atm").ok()
    events = sandbox("events", "--json").json()
    assert [event["state"] for event in events] == LIFE
    assert [event["actor"] for event in events] == ["agt"] * 4 + ["atm"] * 2
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)
    assert cordon("events", "--json", "--after", events[3]["sequence"]).json() == events[4:]
    assert [line.split()[3] for line in cordon("events").ok().stdout.splitlines()] == LIFE


@pytest.mark.once
def test_events_can_be_followed_to_the_end(cordon):
    sandbox = Sandbox(cordon)
    follower = cordon.start("events", sandbox.id, "--follow", "--json")
    assert [json.loads(read_line(follower.stdout))["state"] for _ in range(3)] == LIFE[:3]
    sandbox("destroy").ok()
    assert [json.loads(read_line(follower.stdout))["state"] for _ in range(2)] == LIFE[4:]
    assert follower.wait(30) == 0


def test_destroy_ends_everything_and_can_be_repeated(cordon):
    sandbox, sleeper = Sandbox(cordon, "--name", "web"), Sleeper()
    sandbox.sh(f"setsid {sleeper} &").ok()
    running = sandbox.start_sh(f"{sleeper}; true", flags=["--result", cordon.root / "result"])
    sleeper.await_count(2)
    processes = sandbox.processes()
    sandbox("destroy").ok()
    assert not sleeper.pids() and not leftovers(cordon)
    wait_for(lambda: not any(map(alive, processes)), "Cordon's own processes to end")
    assert running.wait(30) == 137 and json.loads((cordon.root / "result").read_text())["outcome"] == "killed"
    sandbox("destroy").ok()
    assert sandbox.events() == LIFE
    assert cordon("list", "--json").json() == []
    [record] = cordon("list", "--all", "--json").json()
    assert (record["state"], record["end_reason"], record["reachable"]) == ("destroyed", "destroyed", False)
    refused(sandbox.exec("true"), "has been destroyed")


@pytest.mark.once
def test_a_protected_path_that_appears_after_the_last_exec_is_reported_at_the_end(cordon):
    cordon.degrade("no-listener")
    sandbox = Sandbox(cordon)
    sandbox.sh("(until [ -e go ]; do sleep 0.02; done; echo /elsewhere >.git/commondir) &").ok()
    cordon.write("go")
    wait_for((cordon.workspace / ".git/commondir").exists)
    assert "commondir" in sandbox("destroy").ok().stderr and "set aside" in sandbox.record()["warnings"][0]


@pytest.mark.once
def test_a_stopped_keeper_is_still_destroyed(cordon):
    sandbox = Sandbox(cordon)
    os.kill(sandbox.record()["keeper_pid"], signal.SIGSTOP)
    sandbox("destroy").ok()
    assert sandbox.record()["state"] == "destroyed" and not leftovers(cordon)


@pytest.mark.as_root
def test_a_keeper_that_never_answers_is_unreachable_and_then_killed(cordon):
    sandbox, sleeper = Sandbox(cordon), Sleeper()
    sandbox.sh(f"{sleeper} &").ok()
    keeper = sandbox.await_state("active")["keeper_pid"]
    if ctypes.CDLL(None).ptrace(PTRACE_ATTACH, keeper, 0, 0) != 0:  # Holds it where SIGCONT cannot.
        pytest.skip("this host allows no tracing")
    os.waitpid(keeper, 0)
    inspection = cordon.start("inspect", sandbox.id, "--json")
    sandbox("destroy").ok()
    os.waitpid(keeper, 0)
    assert not json.loads(inspection.communicate(timeout=30)[0])["reachable"]
    sleeper.await_count(0)
    assert sandbox.record()["state"] == "destroyed"


@pytest.mark.once
def test_a_keeper_that_is_told_to_stop_destroys_its_sandbox(cordon):
    sandbox = Sandbox(cordon)
    os.kill(sandbox.record()["keeper_pid"], signal.SIGTERM)
    assert "SIGTERM" in sandbox.await_state("destroyed")["cause"]


@pytest.mark.once
def test_a_name_or_a_prefix_serves_as_the_id(cordon):
    sandbox = Sandbox(cordon, "--name", "web")
    sandbox.sh("echo here >/tmp/mark").ok()
    for handle in ("web", sandbox.id[:5]):
        assert cordon("exec", handle, "--", "cat", "/tmp/mark").ok().stdout == "here\n"
    cordon("destroy", "web").ok()
    cordon("destroy", "web").ok()
    successor = Sandbox(cordon, "--name", "web")
    assert cordon("inspect", "web", "--json").json()["id"] == successor.id != sandbox.id


@pytest.mark.once
def test_an_ambiguous_prefix_is_refused(cordon):
    by_digit = {}
    while (sandbox := Sandbox(cordon)).id[0] not in by_digit:
        by_digit[sandbox.id[0]] = sandbox
    refused(cordon("destroy", sandbox.id[0]), "ambiguous")
    assert sandbox.record()["state"] == "ready"


@pytest.mark.once
def test_of_those_who_race_for_a_name_one_wins(cordon):
    cordon.at_exit(cordon, "destroy", "web")
    with ThreadPoolExecutor(8) as pool:
        attempts = list(pool.map(lambda _: cordon("create", "--name", "web"), range(8)))
    assert sorted(done.returncode for done in attempts) == [0] + [125] * 7
    assert all("is taken" in done.stderr for done in attempts if done.returncode)
    assert len(cordon("list", "--all", "--json").json()) == 1


@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--name", "../escape"], "name"),
        (["--name", "0123456789ab"], "taken for an id"),
        (["--ttl", "0"], "ttl"),
        (["--ttl", "soon"], "soon"),
        (["--ttl", "4000d"], "3650d"),
        (["--actor", "me"], "adm"),
        (["--on", "far"], "'far'"),
        (["--input", "a=b"], "input"),
        (["--metadata", "bare"], "KEY=VALUE"),
    ],
)
def test_a_bad_request_is_named_and_leaves_nothing(cordon, flags, words):
    refused(cordon("create", *flags), words)
    assert cordon("list", "--all", "--json").json() == [] and not leftovers(cordon)


@pytest.mark.once
def test_an_unknown_id_is_named_by_every_verb(cordon):
    for verb, *rest in (["exec", "--", "true"], ["inspect"], ["ps"], ["logs", "1"], ["kill", "1"], ["events"],
                        ["extend", "--ttl", "1m"], ["destroy"]):  # fmt: skip
        for handle in ("0123456789ab", "../x"):
            refused(cordon(verb, handle, *rest), f"there is no sandbox '{handle}'")


def test_a_failed_create_leaves_only_a_failed_record(cordon):
    done = cordon("create", "--name", "web", "--workspace", cordon.root / "missing")
    refused(done, "missing")
    [record] = cordon("list", "--json").json()
    assert (record["state"], record["reachable"]) == ("failed", False) and record["cause"] in done.stderr
    assert not leftovers(cordon) and not keepers(cordon)
    refused(cordon("exec", record["id"], "--", "true"), "has failed")
    Sandbox(cordon, "--name", "web")
    cordon("destroy", record["id"]).ok()
    assert [entry["state"] for entry in cordon("list", "--json").json()] == ["ready"]


def test_a_staged_create_that_fails_keeps_neither_a_stage_nor_its_name(cordon):
    refused(cordon("create", "--stage", "--name", "web", "--provider", "landlock"), "stage")
    (record,) = cordon("list", "--json").json()
    assert (record["state"], record["staged"]) == ("failed", False)
    Sandbox(cordon, "--name", "web")


def test_the_ttl_ends_a_sandbox_with_no_command_run(cordon):
    sandbox, sleeper = Sandbox(cordon), Sleeper()
    running = sandbox.start_sh(f"setsid {sleeper} & {sleeper}")
    sleeper.await_count(2)
    assert len(keepers(cordon)) == 1
    processes = sandbox.processes()
    sandbox("extend", "--ttl", "200ms", "--actor", "agt").ok()
    wait_for(lambda: not any(map(alive, processes)), "the sandbox to end")
    assert not leftovers(cordon) and running.wait(30) == 137
    events = [(event["event"], event["actor"]) for event in sandbox("events", "--json").json()]
    assert events[-4:] == [("extended", "agt"), ("expired", "atm"), ("destroying", "atm"), ("destroyed", "atm")]
    assert sandbox.record()["end_reason"] == "expired"
    refused(sandbox.exec("true"), "has expired")
    refused(sandbox("extend", "--ttl", "1h"), "has expired")


@pytest.mark.once
def test_extend_outlasts_the_first_ttl(cordon):
    sandbox = Sandbox(cordon, "--ttl", "3s")
    extended = sandbox("extend", "--ttl", "1h", "--json")
    Sandbox(cordon, "--ttl", "3s").await_state("destroyed")
    if "has expired" in extended.stderr:
        pytest.skip("this machine took over 3 s to run one command")
    assert 3500 < seconds_of(extended.json(), "expires_at") - time.time() <= 3600
    sandbox.exec("true").ok()
    refused(sandbox("extend"), "--ttl")


@pytest.mark.once
def test_lists_are_filtered(cordon):
    first, second = Sandbox(cordon, "--metadata", "job=1"), Sandbox(cordon, "--metadata", "job=2")
    second.exec("true").ok()
    second.await_state("active")
    assert [record["id"] for record in cordon("list", "--json", "--metadata", "job=1").json()] == [first.id]
    assert [record["id"] for record in cordon("list", "--json", "--state", "Active").json()] == [second.id]
    refused(cordon("list", "--state", "asleep"), "not a state")


def test_no_sandbox_reaches_a_keeper_or_the_state(cordon):
    sandbox = Sandbox(cordon, "--read", cordon.root)
    path = cordon.state / "sandboxes" / sandbox.id / "socket"
    assert stat.S_IMODE(cordon.state.stat().st_mode) == 0o700 and stat.S_IMODE(path.stat().st_mode) == 0o600
    script = f"test -S {path} || test -r {cordon.state}/cordon.db"
    cordon.outside("sh", "-c", script).ok()
    sandbox.sh(script).expect(1)
    assert sandbox.sh("ls /proc/$$/fd").ok().stdout.split()[:4] in (["0", "1", "2"], ["0", "1", "2", "3"])


@pytest.mark.as_user
@pytest.mark.skipif(os.geteuid() != 0, reason="it takes a second user")
def test_even_root_is_not_served_by_another_users_keeper(cordon):
    sandbox = Sandbox(cordon)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(cordon.state / "sandboxes" / sandbox.id / "socket"))
        assert connection.recv(1) == b""
    sandbox.exec("true").ok()


@pytest.mark.once
def test_a_long_or_relative_state_path_works(cordon):
    cordon.env["CORDON_STATE_DIR"] = "../" + "/".join(["long" * 50] * 4)
    sandbox = Sandbox(cordon, "--name", "web")
    cordon("exec", "web", "--", "true").ok()
    sandbox("destroy").ok()
    assert sandbox.events() == LIFE


@pytest.mark.once
def test_exec_does_not_wait_for_the_database(cordon):
    sandbox = Sandbox(cordon, "--name", "web")
    database = sqlite3.connect(cordon.state / "cordon.db", isolation_level=None)
    database.execute("BEGIN IMMEDIATE")
    cordon("exec", "web", "--", "true").ok()
    cordon("exec", sandbox.id, "--", "true").ok()
    assert database.execute("SELECT state FROM sandboxes").fetchall() == [("ready",)]
    database.close()
    sandbox.await_state("active")


@pytest.mark.once
def test_an_idle_sandbox_sleeps_and_holds_nothing_of_its_creators(cordon):
    sandbox = Sandbox(cordon)
    sandbox.exec("true").ok()
    sandbox.await_state("active")
    processes = sandbox.processes()

    def slept():
        before = wake_ups(processes)
        time.sleep(1.2)
        return wake_ups(processes) == before

    wait_for(slept, "a second without a wake-up")
    held = [
        os.readlink(f"/proc/{processes[0]}/fd/{fd}") for fd in sorted(os.listdir(f"/proc/{processes[0]}/fd"), key=int)
    ]
    assert held[:3] == ["/dev/null"] * 3 and not any("cordon.db" in path for path in held)
    assert os.readlink(f"/proc/{processes[0]}/cwd") == "/"


@pytest.mark.once
@pytest.mark.parametrize("scenario", ["life", "records", "input", "terminal", "lossless", "threads"])
def test_the_library(cordon, scenario):
    cordon.at_exit(cordon.destroy_all)
    cordon.outside(cordon.programs / "sandbox_api", scenario, timeout=120).ok()
