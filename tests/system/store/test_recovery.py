"""Whatever is killed, and whenever, the next command tells the truth and nothing is left. Likewise on a full disk."""

import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import time
from pathlib import Path

import pytest

from support.api import Server
from support.build import unavailable
from support.fleet import kill_together
from support.sandboxes import Sandbox, Sleeper, family, keepers, leftovers
from support.waiting import wait_for

SEED = int(os.environ.get("CORDON_TEST_SEED", "1"))
ROUNDS = int(os.environ.get("CORDON_TEST_KILLS", "40"))


def await_nothing_left(cordon, sleeper):
    wait_for(lambda: not (keepers(cordon) or sleeper.pids() or cordon.cgroups.pids()), "the processes to end")
    assert not any(record["reachable"] for record in cordon("list", "--json").json())
    assert not leftovers(cordon)


def test_a_killed_keeper_takes_its_sandbox_along(cordon):
    sandbox, sleeper = Sandbox(cordon, "--name", "web"), Sleeper()
    caller = sandbox.start_sh(f"setsid {sleeper} & {sleeper}")
    sleeper.await_count(2)
    os.kill(sandbox.record()["keeper_pid"], signal.SIGKILL)
    assert caller.wait(30) == 125
    await_nothing_left(cordon, sleeper)
    record = sandbox.record()
    assert (record["state"], record["reachable"]) == ("failed", False) and "supervisor process was killed" in record[
        "cause"
    ]
    assert "has failed" in cordon("exec", "web", "--", "true").expect(125).stderr
    Sandbox(cordon, "--name", "web")


def test_what_is_left_when_all_are_killed_at_once_is_reclaimed(cordon):
    sandbox, sleeper = Sandbox(cordon), Sleeper()
    sandbox.sh(f"setsid {sleeper} &").ok()
    kill_together(sandbox.processes()[::-1])
    await_nothing_left(cordon, sleeper)


def test_a_private_folder_is_reclaimed_when_its_cleaner_was_killed_too(cordon):
    living, dead = Sandbox(cordon, "--tier", "basic"), Sandbox(cordon, "--tier", "basic")
    in_use, left = (Path(each.sh('printf %s "$TMPDIR"').ok().stdout).parent for each in (living, dead))
    cordon.at_exit(shutil.rmtree, left, True)
    kill_together(dead.processes())
    assert left.exists()
    cordon("list").ok()
    assert (left.exists(), in_use.exists()) == (False, True)


@pytest.mark.once
def test_a_killed_guest_fails_its_sandbox(cordon):
    sandbox = Sandbox(cordon)
    for pid in sandbox.processes():
        if os.readlink(f"/proc/{pid}/exe").endswith("cordon-guest"):
            os.kill(pid, signal.SIGKILL)
            break
    assert sandbox.await_state("failed")["cause"]
    await_nothing_left(cordon, Sleeper())


@pytest.mark.once
@pytest.mark.parametrize("command", [["list"], ["events"], ["inspect", "web"], ["destroy", "web"], ["create"]])
def test_after_a_restart_the_next_command_reclaims(cordon, command):
    """A copy of the state folder is what a restart leaves: every file, and no process or lock."""
    sandbox = Sandbox(cordon, "--name", "web")
    copy = cordon.root / "restarted"
    cordon.outside("cp", "-a", cordon.state, copy).ok()
    done = cordon(*command, env={"CORDON_STATE_DIR": copy}).ok()
    if command == ["create"]:
        cordon.at_exit(lambda: cordon("destroy", done.stdout.strip(), env={"CORDON_STATE_DIR": copy}))
    assert not (copy / "sandboxes" / sandbox.id).exists() and not list(copy.glob("names/*"))
    record = cordon("inspect", "web", "--json", env={"CORDON_STATE_DIR": copy}).json()
    assert record["state"] == ("destroyed" if command[0] == "destroy" else "failed")


def kill_one(cordon, client, chance):
    """One of Cordon's processes: the command, a keeper, or a guest, slot or cleaner."""
    victims = [client.pid]
    for pid in {pid for keeper in keepers(cordon) for pid in family(keeper)}:
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/exe").startswith(str(cordon.programs)):
                victims.append(pid)
    with contextlib.suppress(ProcessLookupError):
        os.kill(chance.choice(sorted(victims)), signal.SIGKILL)


def settled_and_true(cordon):
    """A record may lag behind a kill by as long as the kernel takes to end the process."""
    for record in cordon("list", "--json").json():
        works = cordon("exec", record["id"], "--", "true").returncode == 0
        if works != record["reachable"] or record["state"] not in ("ready", "active", "failed"):
            return False
    return True


def test_random_kills_leave_true_records_and_nothing_else(cordon, user):
    chance, sleeper = random.Random(f"{SEED}{user}"), Sleeper()
    cordon.at_exit(cordon, "destroy", "web")
    actions = {
        "create": ["create", "--name", "web"],
        "exec": ["exec", "web", "--", "sh", "-c", f"setsid {sleeper} &"],
        "detach": ["exec", "web", "--detach", "--", "sleep", sleeper.argument],
        "extend": ["extend", "web", "--ttl", "5ms"],
        "destroy": ["destroy", "web"],
    }
    for _ in range(ROUNDS):
        action = chance.choice(["create", *actions])
        if action != "create":
            cordon(*actions["create"]).ok()
            cordon(*actions["exec"]).ok()
        client = cordon.start(*actions[action])
        time.sleep(chance.uniform(0, 0.02) * chance.random())
        kill_one(cordon, client, chance)
        client.communicate(timeout=60)
        wait_for(lambda: settled_and_true(cordon), f"true records after a kill during {action}")
        ids = [record["id"] for record in cordon("list", "--json").json()]
        if ids:
            cordon("destroy", *ids).ok()
        await_nothing_left(cordon, sleeper)
    with contextlib.closing(sqlite3.connect(cordon.state / "cordon.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert {record["state"] for record in cordon("list", "--all", "--json").json()} <= {"destroyed", "failed"}


def lose_database(cordon, how):
    database = cordon.state / "cordon.db"
    if how == "emptied":
        database.write_bytes(b"")
    else:
        database.rename(cordon.root / "damaged.db")


@pytest.mark.once
@pytest.mark.parametrize("how", ["moved", "emptied"])
def test_sandboxes_and_stages_are_found_again_once_the_database_is_lost(cordon, how):
    api = Server(cordon).client()  # It keeps the old database open.
    served = api.create(metadata={"job": "7"})
    live = Sandbox(cordon, "--name", "web", "--metadata", "team=a")
    live("extend", "--ttl", "3h").ok()
    cordon.sh("echo kept >file", flags=["--stage", "--name", "draft"]).ok()
    Sandbox(cordon)("destroy").ok()
    before = cordon("list", "--json").json()
    lose_database(cordon, how)
    assert "is taken" in cordon("create", "--name", "web").expect(125).stderr
    assert cordon("list", "--json").json() == before and len(before) == 3
    assert api("GET", served).expect(200).json()["metadata"] == {"job": "7"}
    api("DELETE", served).expect(204)
    cordon("commit", "draft").ok()
    live("destroy").ok()
    assert live.events() == ["recovered", "destroying", "destroyed"]
    assert (cordon.workspace / "file").read_text() == "kept\n" and not list(cordon.state.glob("records/*"))


@pytest.mark.once
def test_they_are_found_even_with_no_copy_of_their_records(cordon):
    live = Sandbox(cordon, "--name", "web")
    stage = cordon.sh("echo kept >file", flags=["--stage"]).ok().result["stage"]
    lose_database(cordon, "moved")
    shutil.rmtree(cordon.state / "records")
    found = {each["id"]: (each["name"], each["reachable"], each["staged"]) for each in cordon("list", "--json").json()}
    assert found == {live.id: ("web", True, False), stage: (None, False, True)}
    cordon("commit", stage[:6]).ok()
    cordon("destroy", "web").ok()
    assert (cordon.workspace / "file").read_text() == "kept\n" and cordon("list", "--json").json() == []


@pytest.mark.once
def test_a_short_prefix_destroys_nothing(cordon):
    sandbox = Sandbox(cordon)
    assert "too short" in cordon("destroy", sandbox.id[:3]).expect(125).stderr and sandbox.record()["reachable"]
    cordon("destroy", sandbox.id[:4]).ok()


FULL_DISK = """
mount -t tmpfs -o size=2m,mode=700 tmpfs "$CORDON_STATE_DIR" || exit 77
fill() { cat /dev/zero >>"$CORDON_STATE_DIR/filler" 2>/dev/null; }
step() { name=$1; shift; "$cordon" "$@" >"$name.out" 2>"$name.err"; echo $? >"$name.status"; }
fill
step first create
rm "$CORDON_STATE_DIR/filler"
step kept create --name kept
step lost create --name lost
"$cordon" inspect lost | awk '$1 == "keeper_pid" { print $2 }' >keeper
fill
step create create
step exec exec kept -- echo works
step extend extend kept --ttl 2h
kill -9 "$(cat keeper)"
while [ -e "/proc/$(cat keeper)/fd/0" ]; do sleep 0.01; done
step list list --json
step destroy destroy kept
step after list --json
rm "$CORDON_STATE_DIR/filler"
step later inspect kept --json
step again create --name kept
step end destroy kept lost
ls -A "$CORDON_STATE_DIR/sandboxes" >left
"""


@pytest.mark.as_root
def test_a_full_disk_is_named_and_stops_neither_exec_nor_destroy(cordon):
    cordon.mkdir(cordon.state)
    done = cordon.outside("unshare", "--mount", "sh", "-c", FULL_DISK, env={"cordon": cordon.program})
    if done.returncode == 77 or "unshare" in done.stderr:
        unavailable("a tmpfs cannot be mounted here")

    def step(name):
        status, output, errors = (
            (cordon.workspace / f"{name}.{part}").read_text() for part in ("status", "out", "err")
        )
        return int(status), output, errors

    for name in ("first", "create", "extend"):
        assert step(name)[0] == 125 and "is full" in step(name)[2], step(name)
    assert step("exec")[:2] == (0, "works\n")
    assert {record["name"]: record["reachable"] for record in json.loads(step("list")[1])} == {
        "kept": True,
        "lost": False,
    }
    assert step("destroy")[0] == 0 and [record["name"] for record in json.loads(step("after")[1])] == ["lost"]
    assert json.loads(step("later")[1])["end_reason"] == "destroyed"
    assert step("again")[0] == step("end")[0] == 0 and not (cordon.workspace / "left").read_text()
