"""The keeper of a one-shot run is suspended with `cordon run`, and the budgets hold all the same."""

import json
import os
import signal

import pytest

from support.sandboxes import Sleeper, descendants_named
from support.waiting import process_state, seconds, wait_for

BUDGETS = {"cpu_limit": ["--cpu-time", "300ms"], "energy_limit": ["--energy", "3J"]}


def suspended_run(cordon, flags, script, sleeper):
    """The script starts once Cordon has stopped."""
    os.mkfifo(cordon.workspace / "go")
    go = cordon.own("go")
    script = f"{sleeper} & read go <go; {script}"
    process = cordon.start_sh(script, flags=[*flags, "--result", cordon.root / "result.json"])
    sleeper.await_count(1)
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_state(process.pid) == "T", "cordon to stop")
    go.write_text("\n")
    return process


def outcome_after_resuming(cordon, process):
    process.send_signal(signal.SIGCONT)
    process.communicate()
    return json.loads((cordon.root / "result.json").read_text())["outcome"]


@pytest.mark.needs_cgroups
@pytest.mark.parametrize("outcome", BUDGETS)
def test_a_budget_is_enforced_while_cordon_is_suspended(cordon, outcome):
    sleeper = Sleeper()
    process = suspended_run(cordon, BUDGETS[outcome], "while :; do :; done", sleeper)
    wait_for(lambda: not sleeper.pids(), "the command to be killed", timeout=120)
    assert process_state(process.pid) == "T"
    assert outcome_after_resuming(cordon, process) == outcome


@pytest.mark.once
@pytest.mark.needs_cgroups
def test_suspension_alone_spends_nothing(cordon):
    sleeper = Sleeper()
    process = suspended_run(cordon, BUDGETS["cpu_limit"], "sleep 0.6", sleeper)
    sleeper.await_count(0)
    assert outcome_after_resuming(cordon, process) == "exited"


@pytest.mark.needs_cgroups
def test_a_run_fails_when_its_meter_is_killed(cordon):
    sleeper, report = Sleeper(), cordon.root / "result.json"
    process = cordon.start_sh(str(sleeper), flags=[*BUDGETS["cpu_limit"], "--result", report])
    sleeper.await_count(1)
    (meter,) = wait_for(lambda: descendants_named(process.pid, "cordon-meter"), "the meter to take its name")
    os.kill(meter, signal.SIGKILL)
    assert process.wait(seconds(30)) == 125 and not sleeper.pids()
    result = json.loads(report.read_text())
    assert result["outcome"] == "failed" and "cordon-meter" in result["error"]
