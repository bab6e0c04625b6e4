"""Cordon on Debian's own kernel under systemd: Landlock ABI 2, cgroup v2, swap, and a user who has only logged in."""

import json
import re
import shlex

import pytest

from support.build import REPOSITORY
from support.machine import CHECKOUT, USER, Machine

HOG = "perl -e '$held = q(x) x (200 << 20)'"
CGROUPS = "/sys/fs/cgroup"


def until(condition):
    """Shell code that goes on once the condition holds."""
    return f"tries=0; until {condition}; do [ $((tries += 1)) -lt 600 ] || exit 1; sleep 0.2; done"


def in_project(*lines):
    return "\n".join(['cd "$(mktemp -d -p /var/tmp)" || exit', *lines])


def hog(prefix=""):
    """Prints the result of a command that wants more memory than it may have. There is swap enough for all of it."""
    return in_project(f"({prefix} exec cordon run --memory 48M --result result -- {HOG}) >&2", "cat result")


def result_of(done):
    return json.loads(done.ok().stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def machine():
    with Machine.boot() as booted:
        yield booted
        booted.sh(until(f"! find {CGROUPS} -name 'cordon*' | grep -q ."), user=None).ok()


@pytest.fixture
def delegated(machine):
    """An empty cgroup, marked as systemd marks those that it has delegated."""
    box = f"{CGROUPS}/box"
    mark = f"import os; os.setxattr('{box}', 'trusted.delegate', b'1')"
    machine.sh(f'mkdir {box} && python3 -IS -c "{mark}"', user=None).ok()
    yield box
    machine.sh(f"echo 1 >{box}/cgroup.kill; {until(f'rmdir {box}')}", user=None).ok()


def test_the_machine_is_the_host_that_it_stands_for(machine):
    facts = machine.sh(f"cat /proc/self/cgroup; stat -fc %T {CGROUPS}; tail -n +2 /proc/swaps; id -un").ok().stdout
    own, kind, swap, user = facts.splitlines()
    assert "/session-" in own
    assert (kind, swap.split()[1], user) == ("cgroup2fs", "partition", USER)


@pytest.mark.parametrize("name", ["landlock", "filters"])
def test_unit_tests_that_depend_on_the_kernel(machine, name):
    assert "SKIPPED" not in machine.sh(f"build/tests/test_{name}").ok().stdout


@pytest.mark.parametrize("provider", ["native", "landlock"])
def test_conformance(machine, provider):
    print(machine.pytest("tests/conformance", "-m", "core", env={"CORDON_TEST_PROVIDERS": provider}))


def test_limits(machine):
    print(machine.pytest("tests/system/sandbox/test_limits.py", env={"CI": "1"}))


def test_ceilings(machine):
    """Those that lean on the kernel: its tmpfs, its /proc, and its count of a user namespace's processes."""
    chosen = "disk_limit_is_one or segments_do_not or shared_count or small_allowance or kill_the_sandbox_first"
    print(machine.pytest("tests/system/sandbox/test_default_limits.py", "-k", chosen, user="root"))


def test_no_program_that_cordon_starts_has_its_apparmor_profile(machine):
    """This AppArmor is too old for the right that the profile grants, so the label is what is looked at."""
    shipped = (REPOSITORY / "packaging/apparmor/cordon").read_text()
    profile = re.sub(r"abi <.*|userns,", "", shipped)
    profile = re.sub(r"/usr/\{,local/\}(bin|libexec/cordon)", f"{CHECKOUT}/build", profile)
    label = "cat /proc/self/attr/apparmor/current"
    script = in_project(
        f"cordon run -- {label}",
        f"cordon run --tier basic -- {label}",
        f"cordon run --provider bubblewrap -- {label}",
        f"cordon run --mode disabled -- {label}",
        "id=$(cordon create --mode disabled) || exit",
        f"cordon exec $id -- sh -c '{label}'",
        "cat /proc/$(pgrep -u $(id -u) -x cordon-keeper)/attr/apparmor/current; cordon destroy $id >/dev/null",
    )
    machine.sh(f"printf %s {shlex.quote(profile)} | apparmor_parser --replace", user=None).ok()
    try:
        said = machine.sh(f"{{ {script}\n}} 2>/dev/null").ok().stdout
    finally:
        machine.sh(f"printf %s {shlex.quote(profile)} | apparmor_parser --remove", user=None).ok()
    assert said.splitlines() == ["unconfined"] * 5 + ["cordon (unconfined)"]


def test_a_scope_is_not_promised_where_cgroups_are_read_only(machine):
    print(machine.pytest("tests/conformance/test_degraded_hosts.py", "-k", "without_a_cgroup"))


@pytest.mark.parametrize("account", [USER, "root"])
def test_a_login_gets_a_scope_that_vanishes(machine, account):
    result = result_of(machine.sh(hog(), account))
    assert result["outcome"] == "out_of_memory"
    assert "cgroup v2 in a systemd scope" in result["enforcement"]["limits"]["detail"]
    manager = "systemctl --user" if account == USER else "systemctl"
    machine.sh(until(f"! {manager} list-units --all 'cordon-*' | grep -q cordon-"), account).ok()


def test_a_long_lived_sandbox_survives_an_exec_that_runs_out_of_memory(machine):
    script = in_project(
        "id=$(cordon create --memory 48M --pids 32) || exit",
        f"cordon exec $id --result result -- {HOG}",
        "cordon exec $id -- true && cordon destroy $id && cat result",
    )
    assert result_of(machine.sh(script))["outcome"] == "out_of_memory"


def test_a_program_that_reaps_every_child_still_gets_a_scope(machine):
    print(machine.pytest("tests/system/api/test_library.py", "-k", "reap and memory", env={"CI": "1"}))


def test_the_root_cgroup_needs_no_scope(machine):
    result = result_of(machine.sh(hog(f"echo 0 >{CGROUPS}/cgroup.procs;"), user=None))
    assert result["outcome"] == "out_of_memory"
    assert "scope" not in result["enforcement"]["limits"]["detail"]


def as_it_was(box):
    return until(f'[ -z "$(cat {box}/cgroup.subtree_control; find {box} -mindepth 1 -type d)" ]')


def test_a_delegated_cgroup_is_used_and_left_as_it_was(machine, delegated):
    result = result_of(machine.sh(hog(f"echo 0 >{delegated}/cgroup.procs;"), user=None))
    assert result["outcome"] == "out_of_memory"
    assert "scope" not in result["enforcement"]["limits"]["detail"]
    machine.sh(as_it_was(delegated), user=None).ok()


def test_a_delegated_cgroup_is_left_as_it_was_after_sigkill(machine, delegated):
    script = in_project(
        f"(echo 0 >{delegated}/cgroup.procs; exec cordon run --pids 9 -- sh -c 'touch started; exec sleep 600') &",
        until("[ -e started ]"),
        f"grep -q pids {delegated}/cgroup.subtree_control && kill -9 $! || exit",
        as_it_was(delegated),
    )
    machine.sh(script, user=None).ok()


def test_a_bystander_in_a_delegated_cgroup_is_never_moved(machine, delegated):
    result = result_of(machine.sh(hog(f"echo 0 >{delegated}/cgroup.procs; sleep 600 &"), user=None))
    assert "scope" in result["enforcement"]["limits"]["detail"]
    assert len(machine.sh(f"cat {delegated}/cgroup.procs", user=None).ok().stdout.split()) == 1


def test_a_user_without_a_manager_is_told_how_to_get_one(machine):
    script = in_project("chown 4321 .", "HOME=$PWD/home setpriv --reuid 4321 --regid 4321 --clear-groups \\",
                        "cordon run --memory 64M -- true")  # fmt: skip
    assert "loginctl enable-linger" in machine.sh(script, user=None).expect(125).stdout


def test_a_controller_that_is_not_delegated_is_named(machine):
    drop_in = "/run/systemd/system/user-4322.slice.d/less.conf"
    machine.sh(
        f"printf '[Slice]\\nDisableControllers=cpu\\n' | install -D -m 644 /dev/stdin {drop_in} && "
        "systemctl daemon-reload && useradd --create-home --uid 4322 frugal",
        user=None,
    ).ok()
    refusal = machine.sh(in_project("cordon run --memory 64M -- true && cordon run --cpus 1 -- true"), "frugal")
    assert "does not delegate the cpu controller" in refusal.expect(125).stdout
