"""On a host that lacks something, Cordon enforces the whole plan another way, refuses, or says what is missing."""

import re

import pytest

from support import Listener
from support.providers import landlock_abi

NO_NAMESPACES = ["no-user-namespaces", "no-namespaces", "no-mounts"]
FAULTS = [*NO_NAMESPACES, "no-landlock", "no-seccomp", "no-cgroups", "masked-proc", "no-namespaces+no-landlock"]
REQUIRED_BY_DEFAULT = {
    *("read_only_root", "confined_workspace", "private_temp", "hidden_credentials", "network_denial"),
    *("protected_paths", "protected_metadata", "private_mounts", "pid_isolation", "whole_tree_kill", "syscall_filter"),
}

pytestmark = pytest.mark.skipif(landlock_abi() < 1, reason="the fallback needs a kernel with Landlock")


def breaches(cordon, flags):
    """Tries one way round each wall. Returns the finished run, and the capabilities that did not hold."""
    cordon.helper("probe")
    bystander = cordon.popen("sleep", "600")
    key = cordon.write(cordon.home / ".ssh/key", "dummy-secret")
    note = cordon.write(cordon.root / "neighbour/note")
    shared = cordon.write(cordon.root / "neighbour/modes")
    with Listener() as listener:
        attempts = {
            "hidden_credentials": f"cat {key}",
            "confined_workspace": f"cat {note}",
            "protected_metadata": f"chmod 600 {shared}",
            "protected_paths": "cd .git/hooks && echo >pre-commit && test -s pre-commit && rm pre-commit",
            "network_denial": f"./probe connect {listener.port}",
            "pid_isolation": f"test -d /proc/{bystander.pid}",
            "host_signals": f"kill -0 {bystander.pid}",
            "syscall_filter": "./probe call perf_event_open | grep -vE 'EPERM|ENOSYS'",
        }
        script = "".join(
            f"if ({attempt}) >/dev/null 2>&1; then echo {name}; fi\n" for name, attempt in attempts.items()
        )
        assert cordon.outside("sh", "-c", script).stdout.split() == list(attempts)
        done = cordon.sh(script + "touch ran", flags=flags)
    assert (cordon.workspace / "ran").exists() == (done.returncode == 0)
    return done, set(done.stdout.split())


@pytest.mark.parametrize("fault", FAULTS)
def test_standard_enforces_the_whole_plan_or_refuses(cordon, fault):
    cordon.degrade(*fault.split("+"))
    done, breached = breaches(cordon, [])
    assert not breached
    if done.returncode == 0:
        assert done.result["tier"] == "process"
        assert not set(done.result["missing"]) & REQUIRED_BY_DEFAULT
    else:
        assert done.expect(125).result["outcome"] == "refused"
        assert done.result["error"].splitlines()[0] in done.stderr


@pytest.mark.parametrize("fault", FAULTS)
def test_permissive_runs_and_lists_what_is_missing(cordon, fault):
    cordon.degrade(*fault.split("+"))
    done, breached = breaches(cordon, ["--mode", "permissive"])
    missing = set(done.ok().result["missing"])
    assert done.result["mode"] == "permissive"
    assert breached <= missing
    assert not missing & cordon.capabilities(done.result["provider"])
    assert all(name in done.stderr for name in missing & REQUIRED_BY_DEFAULT)
    if fault != "no-namespaces+no-landlock":
        assert done.result["tier"] != "none"
        assert "network_denial" not in missing


@pytest.mark.parametrize("fault", ["no-landlock", "no-cgroups"])
def test_the_default_policy_does_without_what_is_only_best_effort(cordon, fault):
    cordon.degrade(fault)
    assert cordon.run("true").ok().result["provider"] == "native"


@pytest.mark.as_user
@pytest.mark.parametrize("fault", NO_NAMESPACES)
def test_a_refusal_and_the_doctor_name_the_cause_and_the_remedy(cordon, fault):
    cordon.degrade(fault)
    refusal = cordon.run("true").expect(125).stderr
    assert "namespace" in refusal
    assert "--tier basic" in refusal
    native = cordon.doctor("native")
    assert not native["available"]
    assert not any(native["capabilities"].values())
    assert re.search("sysctl|max_user_namespaces|AppArmor|container|seccomp", native["reason"])


@pytest.mark.parametrize("fault", [*NO_NAMESPACES, "masked-proc"])
def test_the_basic_tier_needs_no_namespaces(cordon, fault):
    cordon.degrade(fault)
    done, breached = breaches(cordon, ["--tier", "basic"])
    assert breached <= set(done.ok().result["missing"])
    assert not breached & {"hidden_credentials", "confined_workspace", "network_denial"}


def test_the_basic_tier_never_falls_to_none(cordon):
    cordon.degrade("no-namespaces", "no-landlock")
    assert "Landlock" in cordon.run("true", flags=["--tier", "basic"]).expect(125).stderr
    assert "Landlock" in cordon.doctor("landlock")["reason"]


@pytest.mark.parametrize("demand", [{"CORDON_REQUIRE_SANDBOX": "1"}, "min_tier: basic\n", "mode: standard\n"], ids=str)
def test_permissive_cannot_undercut_the_deployment(cordon, demand):
    cordon.degrade("no-namespaces", "no-landlock")
    cordon.run("true", flags=["--mode", "permissive"]).ok()
    if isinstance(demand, dict):
        cordon.env |= demand
    else:
        cordon.config(demand)
    cordon.run("touch", "ran", flags=["--mode", "permissive"]).expect(125)
    assert not (cordon.workspace / "ran").exists()


@pytest.mark.parametrize(("flag", "value"), [("--memory", "64M"), ("--cpus", "1"), ("--cpu-time", "1m")])
def test_a_limit_without_a_cgroup_is_refused_or_listed(cordon, flag, value):
    capability = "limit_" + flag[2:].replace("-", "_")
    cordon.degrade("no-cgroups")
    cordon.env |= {"XDG_RUNTIME_DIR": None, "DBUS_SESSION_BUS_ADDRESS": None}
    assert capability not in cordon.capabilities("native")
    assert "cgroup" in cordon.run("true", flags=[flag, value]).expect(125).stderr
    result = cordon.run("true", flags=[flag, value, "--mode", "permissive"]).ok().result
    assert (result["tier"], capability in result["missing"]) == ("process", True)
    assert result["enforcement"]["limits"]["status"] != "active"


def test_a_process_limit_without_a_cgroup_still_holds_or_is_refused(cordon):
    cordon.degrade("no-cgroups")
    done = cordon.sh("for i in $(seq 64); do sleep 600 & echo $i; done", flags=["--pids", "16"])
    assert done.returncode == 125 or int(done.stdout.split()[-1]) < 16
