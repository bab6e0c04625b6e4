"""What a provider says of itself, before a run and after it, and the limits that it declares."""

import pytest

from support import Listener, seconds

AREAS = {"filesystem", "network", "processes", "syscalls", "limits", "watchdog"}
STATUSES = {"active", "ready", "unsupported", "failed", "unverified", "disabled"}
TIERS = {"host": "none", "landlock": "basic", "native": "process", "bubblewrap": "process", "qemu": "vm"}

BASIC = {"read_only_root", "confined_workspace", "private_temp", "hidden_credentials", "network_denial"}
PROCESS = {"protected_paths", "protected_metadata", "private_mounts", "pid_isolation", "whole_tree_kill"}
BEST_EFFORT = {"root_only_files", "private_loopback", "host_socket_files", "host_abstract_sockets", "host_signals"}
WANTED_BY_DEFAULT = BASIC | PROCESS | BEST_EFFORT | {"syscall_filter", "guarded_workspace", "undo"}

ASKED_FOR_BY = {
    "confined_workspace": ["--read", "../shared"],
    "hidden_credentials": ["--deny", "../shared"],
    "protected_paths": ["--protect", "kept"],
    "private_mounts": ["--mount", "../shared:/mnt/shared"],
    "staged_workspace": ["--stage"],
    "network_denial": ["--net", "none"],
    "network_allow_list": ["--allow-host", "ok.test"],
    "network_address_rules": ["--allow-host", "127.0.0.1:9"],
    "host_network": ["--net", "full"],
    "command_allow_list": ["--allow-command", "sh"],
    "nested_sandboxes": ["--nested"],
    "kept_home": ["--keep-home", "agent"],
    "caches": ["--caches"],
    "private_root": ["--private-root"],
    "limit_memory": ["--memory", "256M"],
    "limit_cpus": ["--cpus", "1"],
    "limit_pids": ["--pids", "64"],
    "limit_disk": ["--disk", "256M", "--empty-workspace"],
    "limit_open_files": ["--open-files", "64"],
    "limit_cpu_time": ["--cpu-time", "5m"],
    "limit_energy": ["--energy", "5000J"],
    "limit_output": ["--max-output", "1M"],
    "limit_timeout": ["--timeout", "5m"],
}


@pytest.mark.core
@pytest.mark.any_kernel
def test_a_provider_declares_at_least_what_its_tier_promises(provider, declared):
    """Without this, a provider could pass the suite by declaring nothing."""
    tier = TIERS.get(provider.name, "container")
    if tier == "none":
        assert not declared & (WANTED_BY_DEFAULT - {"private_temp", "root_only_files"})
    else:
        assert declared >= BASIC | (set() if tier == "basic" else PROCESS)
    assert declared >= {"limit_timeout", "limit_output"}


@pytest.mark.core
@pytest.mark.any_kernel
def test_the_result_names_what_was_used_and_exactly_what_was_missing(box, provider, declared):
    result = box.run("true").ok().result
    assert (result["outcome"], result["exit_code"]) == ("exited", 0)
    assert (result["provider"], result["tier"]) == (provider.name, TIERS.get(provider.name, "container"))
    assert result["schema_version"] >= 1
    assert set(result["missing"]) & WANTED_BY_DEFAULT == WANTED_BY_DEFAULT - declared
    assert set(result["enforcement"]) == AREAS
    assert all(entry["status"] in STATUSES and entry["detail"] for entry in result["enforcement"].values())
    active = {area for area, entry in result["enforcement"].items() if entry["status"] == "active"}
    assert ("filesystem" in active) == ("confined_workspace" in declared)
    assert ("network" in active) == ("network_denial" in declared)
    assert ("syscalls" in active) == ("syscall_filter" in declared)


@pytest.mark.parametrize("capability", ASKED_FOR_BY)
def test_what_is_asked_for_is_given_if_declared_and_else_refused(box, declared, capability):
    box.mkdir("../shared")
    box.write("kept")
    done = box.sh("echo ran", flags=ASKED_FOR_BY[capability])
    if capability in declared:
        assert done.ok().stdout == "ran\n"
        assert capability not in done.result["missing"]
    elif "disabled" in box.flags and capability != "staged_workspace":
        # The operator has opted out, and is told of what. Only a write meant for a stage must never reach the host.
        assert capability in done.ok().result["missing"]
        assert capability in done.stderr
    else:
        assert done.expect(125).stdout == ""
        assert done.result["outcome"] == "refused"
        assert done.result["error"] and done.stderr


@pytest.mark.local
def test_an_image_is_refused_by_a_provider_that_has_no_root_of_its_own(box, declared):
    assert "image_root" not in declared
    assert box.sh("echo ran", flags=["--image", "example.test/none"]).expect(125).stdout == ""


@pytest.mark.core
@pytest.mark.declares("limit_timeout")
def test_a_timeout_ends_the_command_and_keeps_its_output(box):
    done = box.sh("trap '' TERM; echo so far; sleep 600", flags=["--timeout", f"{seconds(2000):.0f}ms"]).expect(124)
    assert (done.stdout, done.result["outcome"]) == ("so far\n", "timeout")
    assert done.result["enforcement"]["watchdog"]["status"] == "active"


@pytest.mark.core
@pytest.mark.declares("limit_memory")
def test_the_memory_limit_binds_a_child_and_is_named(box):
    hog = "dd if=/dev/zero of=/dev/null bs={}M count=1 & wait $!"
    box.sh(hog.format(8), flags=["--memory", "128M"]).ok()
    assert box.sh(hog.format(256), flags=["--memory", "128M"]).expect(137).result["outcome"] == "out_of_memory"


@pytest.mark.core
@pytest.mark.declares("limit_pids")
def test_the_process_limit_holds(box):
    done = box.sh(
        "i=0; while [ $i -lt 64 ]; do sleep 600 >/dev/null 2>&1 & i=$((i + 1)); echo $i; done", flags=["--pids", "24"]
    )
    assert done.returncode != 0
    assert 1 <= int(done.stdout.split()[-1]) < 24


@pytest.mark.core
@pytest.mark.declares("limit_cpus")
def test_the_cpu_share_holds(box):
    flags = ["--cpus", "0.1", "--timeout", f"{seconds(1500):.0f}ms"]
    result = box.sh("while :; do :; done", flags=flags).expect(124).result
    assert result["cpu_ms"] < 0.2 * result["wall_ms"] + 100


@pytest.mark.core
@pytest.mark.declares("limit_disk")
def test_the_disk_limit_holds_over_all_folders(box):
    script = "dd if=/dev/zero of=a bs=1M count={0} && dd if=/dev/zero of=/tmp/b bs=1M count={0}"
    flags = ["--disk", "32M", "--empty-workspace"]
    box.sh(script.format(8), flags=flags).ok()
    assert "No space left" in box.sh(script.format(20), flags=flags).expect(1).stderr


@pytest.mark.declares("limit_cpu_time")
def test_cpu_time_is_counted_over_all_processes(box):
    short_lived = "while :; do sh -c 'i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done'; done"
    assert box.sh(short_lived, flags=["--cpu-time", "300ms"]).result["outcome"] == "cpu_limit"


@pytest.mark.declares("limit_energy")
def test_an_energy_budget_ends_the_command(box):
    done = box.sh("while :; do :; done", flags=["--energy", "2J", "--timeout", f"{seconds(50):.0f}s"])
    assert done.result["outcome"] == "energy_limit"


@pytest.mark.declares("limit_open_files")
def test_the_limit_on_open_files_cannot_be_raised(box):
    assert box.sh("ulimit -n 500 2>/dev/null; ulimit -n", flags=["--open-files", "50"]).ok().stdout == "50\n"


@pytest.mark.declares("limit_output")
def test_output_stops_at_its_limit(box):
    done = box.run("yes", flags=["--max-output", "64K"])
    assert (done.output, done.result["outcome"]) == (b"y\n" * 32768, "output_limit")


@pytest.mark.declares("command_allow_list")
def test_only_allowed_programs_start_at_any_depth(box):
    script = "sh -c './probe pair'"
    assert box.sh(script, flags=["--allow-command", "sh", "--allow-command", "./probe"]).ok().stdout == "ok\n"
    assert box.sh(script, flags=["--allow-command", "sh"]).expect(126).stdout == ""


@pytest.mark.declares("namespace_denial")
def test_no_namespace_can_be_made_unless_that_is_asked_for(box, declared):
    script = "command -v unshare >/dev/null && ! unshare -r -m mount -t tmpfs none /tmp"
    box.sh(script).ok()
    if "nested_sandboxes" in declared:
        assert "namespace_denial" in box.sh(script, flags=["--nested"]).expect(1).result["missing"]


@pytest.mark.declares("private_root")
def test_a_private_root_has_a_root_whose_writes_stay_inside(box):
    elsewhere = box.mkdir("../elsewhere")
    script = 'mkdir -p "$1" && touch "$1/made" && chown 5:6 "$1/made" && stat -c %u:%g "$1/made"'
    flags = ["--private-root", "--empty-workspace", "--home", "/home/user"]
    assert box.run("sudo", "sh", "-c", script, "sh", elsewhere, flags=flags).ok().stdout == "5:6\n"
    assert not list(elsewhere.iterdir())


@pytest.mark.declares("network_allow_list")
def test_an_allow_list_opens_only_what_it_names(box):
    with Listener() as named, Listener() as other:
        flags = ["--host-port", named.port]
        box.run("./probe", "connect", named.port, flags=flags).ok()
        box.run("./probe", "connect", other.port, flags=flags).expect(1)
        assert (named.connections, other.connections) == (1, 0)


@pytest.mark.declares("network_address_rules")
def test_an_address_rule_opens_only_its_address_and_port(box):
    with Listener() as named, Listener() as other:
        flags = ["--allow-host", f"127.0.0.1:{named.port}"]
        box.run("./probe", "connect", named.port, flags=flags).ok()
        box.run("./probe", "connect", other.port, flags=flags).expect(1)
        assert (named.connections, other.connections) == (1, 0)


@pytest.mark.declares("staged_workspace")
def test_a_staged_run_leaves_the_workspace_as_it_was(box):
    kept = box.write("kept", "before")
    assert box.sh("echo after >kept && cat kept && touch new", flags=["--stage"]).ok().stdout == "after\n"
    assert kept.read_text() == "before"
    assert not (box.workspace / "new").exists()
