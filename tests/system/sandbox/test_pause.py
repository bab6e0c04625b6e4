"""Pausing: each way of stopping the processes, the TTLs, and what else is asked of a paused sandbox."""

import os
import signal
from datetime import datetime
from pathlib import Path

import pytest

from support import need_program, read_line, seconds, wait_for
from support.pausing import Counters, Restless, let_time_pass
from support.sandboxes import Sandbox, Sleeper, leftovers, wake_ups
from support.waiting import alive

DAY = 86400


@pytest.fixture(params=["no cgroup", "cgroup v2"])
def host(request, cordon):
    cordon.helper("restless")
    if request.param == "no cgroup":
        cordon.degrade("no-cgroups")
    elif os.geteuid() != 0:
        pytest.skip("only root can hand a cgroup to a test")
    elif Path("/sys/fs/cgroup/unified").is_dir():
        for folder in {path.resolve() for path in Path("/sys/fs/cgroup").iterdir()} - {Path("/sys/fs/cgroup/unified")}:
            cordon.degrade("bind", cordon.mkdir("../empty"), folder)
    return request.param


def frozen_cgroups(cordon):
    states = [folder / "cgroup.freeze" for folder in cordon.cgroups.children()]
    return [state for state in states if state.exists() and state.read_text() == "1\n"]


def with_profile(cordon, ttl, *flags, more=""):
    cordon.write(cordon.home / ".config/cordon/profiles/timed.yaml", f"id: timed\nversion: 1\nttl: {ttl}\n{more}")
    return Sandbox(cordon, "--profile", "timed", *flags)


def span(record, start, end):
    return (datetime.fromisoformat(record[end]) - datetime.fromisoformat(record[start])).total_seconds()


@pytest.mark.once
@pytest.mark.parametrize("mode", ["timer", "undumpable-timer"])
def test_a_stop_signal_alone_would_not_hold_the_helper(cordon, mode):
    process = cordon.popen(cordon.helper("restless"), mode)
    read_line(process.stdout)
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: int(read_line(process.stdout)) > 30, "it to go on")


def test_nothing_runs_or_wakes_while_it_is_paused(cordon, host):
    sandbox = Sandbox(cordon, "--memory", "256M", "--best-effort-limits")
    restless = Restless(sandbox, "plain", "runner", "threads", "vforks", "debugged", "signals")
    sandbox("pause").ok()
    assert bool(frozen_cgroups(cordon)) == (host == "cgroup v2")
    assert not restless.moving()
    processes = sandbox.processes()

    def stays_asleep():
        before = wake_ups(processes)
        let_time_pass(0.4)
        return wake_ups(processes) == before

    wait_for(stays_asleep, "a time in which nothing wakes")
    sandbox("resume").ok()
    restless.await_progress()


def test_many_pauses_lose_no_signal_and_no_process(cordon, host):
    sandbox = Sandbox(cordon)
    restless = Restless(sandbox, "signals", "vforks", "debugged")
    for _ in range(30):
        sandbox("pause").ok()
        sandbox("resume").ok()
    restless.await_progress()


@pytest.mark.once
def test_real_programs_stand_still_and_go_on(cordon):
    for program in ("node", "strace", "script"):
        need_program(program)
    cordon.degrade("no-cgroups")
    node = """node -e 'setInterval(() => console.log(child_process.execSync("true").length), 30)'"""
    job = "sh -c 'while :; do echo; sleep 0.03; done'; exit"
    cordon.write("job", job)
    scripts = {"node": node, "traced": f"strace -f -o /dev/null {node}", "job": "script -qc 'bash -i job' /dev/null"}
    sandbox = Sandbox(cordon)
    counters = Counters(sandbox, scripts)
    for _ in range(2):
        sandbox("pause").ok()
        assert not counters.moving()
        sandbox("resume").ok()
        counters.await_progress()


def test_a_process_that_cannot_be_traced_is_held_or_else_killed(cordon, host):
    cordon.write("../program", (cordon.programs / "restless").read_bytes(), 0o755)
    sandbox = Sandbox(cordon, "--empty-workspace", "--mount", "../program:/opt/restless", "--cwd", "/opt")
    restless = Restless(sandbox, "undumpable", "undumpable-timer")
    sandbox("pause").ok()
    wait_for(lambda: not restless.moving(), "both to stand still")
    sandbox("resume").ok()
    if host == "no cgroup":
        assert sandbox.await_exec(restless.execs.pop("undumpable-timer"))["result"]["exit_code"] != 0
    restless.await_progress()


@pytest.mark.parametrize("victim", ["keeper", "all of Cordon"])
def test_a_kill_leaves_nothing_frozen(cordon, host, victim):
    sandbox, sleeper = Sandbox(cordon), Sleeper()
    sandbox.detach(f"{sleeper}")
    sleeper.await_count(1)
    sandbox("pause").ok()
    processes = sandbox.processes()
    cleaners = [
        pid for pid in cordon.cgroups.pids() if Path(f"/proc/{pid}/cmdline").read_text().startswith("cordon-cl")
    ]
    for pid in (cleaners if victim != "keeper" else []) + processes[:1]:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not any(map(alive, processes)), "every process to end")
    assert sandbox.record()["state"] == "failed"
    wait_for(lambda: not leftovers(cordon), "the clean-up")


def test_a_copy_under_way_waits_and_a_caller_that_leaves_ends_its_exec(cordon, host):
    sandbox, sleeper = Sandbox(cordon), Sleeper()
    copy = cordon.start("cp", "-", f"{sandbox.id}:/tmp/copied")
    caller = sandbox.start_sh(f"{sleeper}")
    sleeper.await_count(1)
    copy.stdin.write(bytes(4 << 20))  # It is under way once it has taken more than a pipe holds.
    sandbox("pause").ok()
    caller.kill()
    copy.stdin.close()
    let_time_pass()
    assert copy.poll() is None
    sandbox("resume").ok()
    assert copy.wait(60) == 0
    sleeper.await_count(0)
    assert sandbox.sh("wc -c </tmp/copied").ok().stdout == f"{4 << 20}\n"


@pytest.mark.once
def test_what_needs_its_processes_is_refused_and_the_rest_is_served(cordon):
    sandbox = Sandbox(cordon, "--allow-host", "a.test")
    exec_id = sandbox.detach("echo said; sleep 600")
    wait_for(lambda: sandbox("logs", exec_id).stdout)
    sandbox("resume").ok()
    for _ in range(2):
        sandbox("pause", "--actor", "agt").ok()
    for refused in [sandbox.exec("true"), cordon("cp", f"{sandbox.id}:/etc/passwd", "-"), sandbox("kill", exec_id)]:
        assert f"`cordon resume {sandbox.id}`" in refused.expect(125).stderr
    assert sandbox("logs", exec_id).ok().stdout == "said\n" and sandbox.execs()[exec_id]["state"] == "running"
    sandbox("revoke", "a.test").ok()
    assert [record["id"] for record in cordon("list", "--state", "paused", "--json").json()] == [sandbox.id]
    sandbox("resume").ok()
    events = [(event["event"], event["state"], event["actor"]) for event in sandbox("events", "--json").json()]
    assert events[-3:] == [("paused", "paused", "agt"), ("revoked", "paused", "adm"), ("resumed", "active", "adm")]
    sandbox("destroy").ok()
    assert "destroyed" in sandbox("pause").expect(125).stderr and "destroyed" in sandbox("resume").expect(125).stderr


@pytest.mark.once
def test_the_ttl_stands_still_and_can_be_set_meanwhile(cordon):
    sandbox = Sandbox(cordon, "--ttl", "1h")
    sandbox("pause").ok()
    left_ms = sandbox.record()["ttl_left_ms"]
    let_time_pass()
    sandbox("resume").ok()
    resumed = sandbox.record()
    assert 3_000_000 < left_ms <= 3_600_000 and span(resumed, "created_at", "expires_at") > 3600 + seconds(0.3)
    sandbox("pause").ok()
    record = sandbox.record()
    assert 30 * DAY <= span(record, "created_at", "expires_at") < 30 * DAY + 600
    sandbox("extend", "--ttl", "2h").ok()
    assert sandbox.record()["ttl_left_ms"] == 7_200_000
    sandbox("resume").ok()
    record = sandbox.record()
    assert record["state"] == "ready" and "ttl_left_ms" not in record
    assert 7200 < span(record, "created_at", "expires_at") < 7800
    sandbox("pause").ok()
    sandbox("extend", "--ttl", "10ms").ok()
    let_time_pass()
    sandbox("resume").ok()
    assert sandbox.await_state("destroyed")["cause"] == "its TTL ran out"


@pytest.mark.once
def test_the_idle_ttl_stands_still_and_then_runs_on(cordon):
    sandbox = with_profile(cordon, f"{{idle: {seconds(2000):.0f}ms}}")
    sandbox("pause").ok()
    let_time_pass(2.2)
    sandbox("resume").ok()
    assert "idle" in sandbox.await_state("destroyed")["cause"]


@pytest.mark.once
def test_idleness_pauses_it_again_and_again_with_auto_pause(cordon):
    sandbox = with_profile(cordon, "{idle: 100ms}", "--auto-pause")
    for _ in range(2):
        assert sandbox.await_state("paused")["ttl_left_ms"] > 3_000_000
        sandbox("resume").ok()
    paused = next(event for event in sandbox("events", "--json").json() if event["event"] == "paused")
    assert (paused["actor"], paused["detail"]) == ("atm", "it was idle for 100ms")


@pytest.mark.once
def test_no_pause_outlasts_the_profiles_maximum_and_the_teardown_still_runs(cordon):
    ttl = f"{{default: 100ms, max: {seconds(2000):.0f}ms}}"
    sandbox = with_profile(cordon, ttl, "--auto-pause", more="teardown: [touch torn-down]\n")
    record = sandbox.await_state("destroyed")
    assert (record["end_reason"], record["cause"]) == ("expired", "it was paused for as long as it may be")
    assert "paused" in sandbox.events() and (cordon.workspace / "torn-down").exists()


@pytest.mark.once
def test_a_run_of_one_command_cannot_be_paused(cordon):
    running = cordon.start_sh("echo up; read word")
    assert read_line(running.stdout) == "up"
    (record,) = wait_for(lambda: cordon("list", "--json").json())
    assert "cordon create" in cordon("pause", record["id"]).expect(125).stderr
    assert "auto-pause" in cordon.run("true", flags=["--auto-pause"]).expect(125).stderr


@pytest.mark.parametrize("fault", ["no-namespaces", "masked-proc", "no-seccomp", "no-listener"])
def test_a_poorer_host_can_pause_too(cordon, fault):
    cordon.helper("restless")
    cordon.degrade("no-cgroups", fault)
    sandbox = Sandbox(cordon, "--mode", "permissive")
    restless = Restless(sandbox, "timer", "threads")
    sandbox("pause").ok()
    assert not restless.moving()
    sandbox("resume").ok()
    restless.await_progress()


@pytest.mark.once
def test_a_paused_sandbox_shows_its_stage_and_a_snapshot_leaves_it_paused(cordon):
    cordon.helper("restless")
    sandbox = Sandbox(cordon, "--stage")
    sandbox.sh("echo staged >note").ok()
    restless = Restless(sandbox, "plain")
    sandbox("pause").ok()
    assert "+staged" in sandbox("diff").ok().stdout
    sandbox("snapshot").ok()
    assert sandbox.record()["state"] == "paused" and not restless.moving()
    sandbox("resume").ok()
    restless.await_progress()


def test_requests_that_meet_a_snapshot_wait_and_those_that_meet_a_pause_are_refused_whole(cordon, host):
    sandbox = Sandbox(cordon, "--empty-workspace")
    sandbox.sh("for i in $(seq 300); do echo $i >$i; done").ok()

    def beside(*verbs):
        script = f'for i in $(seq 8); do for verb in {" ".join(verbs)}; do "$0" $verb "$1" || exit; done; done'
        return cordon.popen("sh", "-c", script, cordon.program, sandbox.id)

    others = [beside("snapshot")]
    while others[0].poll() is None:
        assert sandbox.exec("cat", input="typed").ok().stdout == "typed"
        assert cordon("cp", f"{sandbox.id}:7", "-").ok().stdout == "7\n"
    others += [beside("snapshot"), beside("pause", "resume"), beside("pause", "resume")]
    while any(other.poll() is None for other in others):
        done = sandbox.exec("echo", "ran")
        assert done.stdout == "ran\n" or "cordon resume" in done.expect(125).stderr
    assert [other.returncode for other in others] == [0] * 4
    sandbox.exec("true").ok()
