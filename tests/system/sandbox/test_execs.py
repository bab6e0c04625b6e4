"""Commands in a long-lived sandbox: side by side, detached, listed and killed."""

import json
import random

import pytest

from support.sandboxes import Sandbox, Sleeper
from support.waiting import read_line, wait_for

MIB = 1 << 20


@pytest.fixture
def sandbox(cordon):
    return Sandbox(cordon)


def test_an_exec_has_its_own_input_variables_and_folder(cordon):
    cordon.mkdir("sub")
    sandbox = Sandbox(cordon, "--env", "A=sandbox", "--env", "B=sandbox")
    flags = ["--env", "B=exec", "--env", "C", "--cwd", cordon.workspace / "sub"]
    done = sandbox.sh('echo "$A $B $C $D"; pwd; cat; exit 7', flags=flags, input="in", env={"C": "mine", "D": "secret"})
    assert done.expect(7).stdout == f"sandbox exec mine \n{cordon.workspace}/sub\nin"
    assert (done.result["outcome"], done.result["exit_code"]) == ("exited", 7)
    assert sandbox.sh('echo "$B"').ok().stdout == "sandbox\n"


@pytest.mark.once
def test_large_binary_streams_pass_unchanged(sandbox):
    data = random.Random(1).randbytes(20 * MIB)
    assert sandbox.exec("cat", input=data).ok().output == data


@pytest.mark.once
def test_an_exec_can_have_the_terminal(sandbox):
    terminal = sandbox.cordon.terminal(*sandbox.exec_argv("sh"), rows=31, columns=97)
    terminal.send("stty size\n")
    terminal.expect("31 97")
    terminal.send("exit 3\n")
    assert terminal.wait() == 3 and terminal.settings() == terminal.first_settings


@pytest.mark.once
def test_a_refused_exec_still_writes_its_result(sandbox):
    assert sandbox.exec("true", flags=["--timeout", "never"]).expect(125).result["outcome"] == "refused"
    sandbox("destroy").ok()
    assert "destroyed" in sandbox.exec("true").expect(125).result["error"]


@pytest.mark.once
def test_many_execs_run_side_by_side(sandbox):
    running = [sandbox.start_sh("echo up; read line; echo $line") for _ in range(24)]
    assert [read_line(process.stdout) for process in running] == ["up"] * 24
    assert [entry["state"] for entry in sandbox.execs().values()] == ["running"] * 24
    assert [process.communicate(b"%d\n" % i, 30)[0] for i, process in enumerate(running)] == [
        b"%d\n" % i for i in range(24)
    ]


@pytest.mark.parametrize("cgroups", [True, False])
def test_a_timeout_or_kill_ends_one_whole_tree_and_no_other(cordon, cgroups):
    if not cgroups:
        cordon.degrade("no-cgroups")
    sandbox, spared, timed, killed = Sandbox(cordon), Sleeper(), Sleeper(), Sleeper()
    sandbox.sh(f"setsid {spared} &").ok()
    exec_id = sandbox.detach(f"(setsid {killed} &); {killed}")
    killed.await_count(2)
    assert sandbox.sh(f"(setsid {timed} &); {timed}", flags=["--timeout", "500ms"]).expect(124)
    timed.await_count(0)
    assert len(killed.pids()) == 2
    sandbox("kill", exec_id).ok()
    assert not killed.pids() and len(spared.pids()) == 1
    assert sandbox.execs()[exec_id]["result"]["outcome"] == "killed"
    sandbox("kill", exec_id).ok()


@pytest.mark.once
def test_what_an_exec_left_behind_is_listed_and_can_be_killed(sandbox):
    sleeper = Sleeper()
    sandbox.sh(f"{sleeper} &").ok()
    sleeper.await_count(1)
    [entry] = sandbox.execs().values()
    assert (entry["state"], entry["result"]["exit_code"]) == ("lingering", 0)
    sandbox("kill", entry["id"]).ok()
    assert not sleeper.pids() and not sandbox.execs()


@pytest.mark.once
def test_a_caller_that_is_killed_takes_only_its_command_along(sandbox):
    sleeper = Sleeper()
    caller = sandbox.start_sh(f"{sleeper} & {sleeper}")
    sleeper.await_count(2)
    caller.kill()
    sleeper.await_count(0)
    sandbox.exec("true").ok()


@pytest.mark.once
def test_an_attached_exec_can_be_killed_from_elsewhere(sandbox):
    caller = sandbox.start_sh("echo up; sleep 600")
    assert read_line(caller.stdout) == "up"
    [exec_id] = wait_for(sandbox.execs)
    assert "has no logs" in sandbox("logs", exec_id).expect(125).stderr
    sandbox("kill", exec_id).ok()
    assert caller.wait(30) == 137


def test_a_detached_exec_keeps_its_output_and_its_result(sandbox):
    exec_id = sandbox.detach("echo out; echo err >&2; exit 3", "--env", "KEY=secret", "--label", "build")
    entry = sandbox.await_exec(exec_id)
    assert (entry["argv"][0], entry["label"], entry["detached"], entry["result"]["exit_code"]) == (
        "sh",
        "build",
        True,
        3,
    )
    logs = sandbox("logs", exec_id).ok()
    assert (logs.stdout, logs.stderr) == ("out\n", "err\n")
    assert "exited 3" in sandbox("ps").ok().stdout
    assert "secret" not in json.dumps(entry) and sandbox("ps", "--env").json()[0]["env"]["KEY"] == "secret"


@pytest.mark.once
def test_logs_can_be_followed_and_a_signal_sent(sandbox):
    exec_id = sandbox.detach("trap 'echo bye; exit' TERM; echo up; while :; do sleep 0.05; done")
    follower = sandbox.cordon.start("logs", sandbox.id, exec_id, "--follow")
    assert read_line(follower.stdout) == "up"
    assert sandbox("logs", exec_id).ok().stdout == "up\n"
    assert "not a signal" in sandbox("kill", exec_id, "--signal", "LOUD").expect(125).stderr
    sandbox("kill", exec_id, "--signal", "sigterm").ok()
    assert follower.communicate(timeout=30)[0] == b"bye\n" and follower.returncode == 0


@pytest.mark.once
def test_logs_are_capped_and_a_stalled_follower_holds_nothing_up(sandbox):
    exec_id = sandbox.detach("echo up; until [ -e /tmp/go ]; do sleep 0.02; done; seq 1500000")
    assert read_line(sandbox.cordon.start("logs", sandbox.id, exec_id, "--follow").stdout) == "up"
    sandbox.exec("touch", "/tmp/go").ok()
    sandbox.await_exec(exec_id)
    whole = b"up\n" + b"".join(b"%d\n" % number for number in range(1, 1500001))
    logs = sandbox("logs", exec_id).ok()
    assert MIB <= len(logs.output) <= 1.1 * MIB and whole.endswith(logs.output)
    assert f"{len(whole) - len(logs.output)} bytes" in logs.stderr


@pytest.mark.once
def test_only_the_last_finished_execs_are_remembered(sandbox):
    ids = [sandbox.detach("true") for _ in range(70)]
    wait_for(lambda: len(sandbox.execs()) == 64, "the oldest to be forgotten")
    assert "has no logs" in sandbox("logs", ids[0]).expect(125).stderr
    sandbox("logs", ids[-1]).ok()


@pytest.mark.once
def test_a_missing_program_or_exec_is_named(sandbox):
    done = sandbox("exec", "--detach", "--", "no-such-program").expect(127)
    assert "no-such-program" in done.stderr and not done.stdout
    for verb in ("logs", "kill"):
        for exec_id in ("99", "x"):
            assert f"no exec '{exec_id}'" in sandbox(verb, exec_id).expect(125).stderr
