"""A one-shot run can be found by its id or name while it runs."""

import signal
import subprocess

from support import read_line, seconds, wait_for


def listed(cordon, *flags):
    return cordon("list", "--json", *flags).json()


def start(cordon, *flags, script="true"):
    process = cordon.start_sh(f"{script}; echo up; read line", flags=flags)
    assert read_line(process.stdout) == "up"
    return process


def children(process):
    return subprocess.run(["ps", "-o", "args=", "--ppid", str(process.pid)], capture_output=True, text=True).stdout


def finish(process):
    process.communicate(b"\n", seconds(30))
    return process.returncode


def test_a_run_is_listed_while_it_runs_under_the_id_of_its_step(cordon):
    process = start(cordon, script="echo new >made")
    wait_for(lambda: listed(cordon), "the run's record")
    (record,) = listed(cordon)
    assert (record["state"], record["one_shot"], record["workspace"]) == ("active", True, str(cordon.workspace))
    assert cordon("inspect", record["id"], "--json").json()["command"][:2] == ["sh", "-c"]
    follower = cordon.start("events", record["id"], "--follow")
    assert read_line(follower.stdout).split()[-1] == "active"
    assert finish(process) == 0
    assert follower.communicate(timeout=seconds(30))[0].split()[-1] == b"destroyed"
    assert not listed(cordon) and not list((cordon.state / "sandboxes").iterdir())
    assert [step["id"] for step in cordon("steps", "--json").json()] == [record["id"]]


def test_a_name_reaches_the_run_and_later_its_changes(cordon):
    process = start(cordon, "--name", "work", script="echo new >made")
    assert "a run of one command" in cordon("exec", "work", "--", "true").expect(125).stderr
    assert "a run of one command" in cordon("cp", "work:made", "-").expect(125).stderr
    cordon("destroy", "work", "--actor", "agt").ok()
    assert finish(process) == 128 + signal.SIGKILL
    assert cordon("events", "work", "--json").json()[-1]["actor"] == "agt"
    assert "has ended" in cordon("allow", "work", "a.test").expect(125).stderr
    cordon("undo", "work").ok()
    assert not (cordon.workspace / "made").exists()


def test_a_name_that_is_taken_stays_with_the_first_run(cordon):
    process = start(cordon, "--name", "work")
    (first,) = listed(cordon)
    assert f"taken by sandbox {first['id']}" in cordon.run("true", flags=["--name", "work"]).ok().stderr
    assert cordon("inspect", "work", "--json").json()["id"] == first["id"]
    assert finish(process) == 0


def test_a_staged_run_has_its_stage_s_id(cordon):
    process = start(cordon, "--stage", script="echo new >made")
    wait_for(lambda: listed(cordon, "--state", "active"), "the run's record")
    (record,) = listed(cordon)
    assert record["staged"] and finish(process) == 0
    assert [event["event"] for event in cordon("events", "--json").json()] == ["active", "destroyed"]
    cordon("commit", record["id"]).ok()
    assert (cordon.workspace / "made").read_text() == "new\n"


def test_a_killed_run_leaves_nothing_and_frees_its_name(cordon):
    process = start(cordon, "--name", "work")
    wait_for(lambda: "cordon-cleaner" in children(process), "the cleaner")
    cordon("inspect", "work").ok()  # By its answer, the keeper has also told the cleaner of the folder.
    assert list((cordon.state / "sandboxes").iterdir())
    process.kill()
    wait_for(lambda: not list((cordon.state / "sandboxes").iterdir()), "the cleaner")
    assert not listed(cordon)
    assert "was killed" in listed(cordon, "--all")[0]["cause"]
    assert cordon.run("true", flags=["--name", "work"]).ok().stderr == ""
